"""The keyword arguments of a space, checked before any kernel is computed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import listing, vector
from mkl_cvx._typing import Ints
from mkl_cvx.data.labels import class_codes
from mkl_cvx.data.matching import check_index
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.sources import AllPairs, ListedPairs, PairRule, Supply
from mkl_cvx.kspace.sources.pair_values import PairValues
from mkl_cvx.kspace.sources.rule import moderated

# An (n, n) matrix, or f(i, j) on two arrays of positions.
OnPairs: TypeAlias = ArrayLike | Callable[[Ints, Ints], ArrayLike]


class Limits(TypedDict, total=False):
    """The keyword arguments of `KSpace` that say what it may use."""

    memory: float
    n_threads: int | None
    tile: int | None
    max_work: float
    client: Any


class Options(Limits, total=False):
    """All keyword arguments of `KSpace`."""

    balanced: bool
    diagonal: bool
    point_weights: ArrayLike | None
    must_link: ArrayLike | None
    cannot_link: ArrayLike | None
    targets: OnPairs | None
    pair_weights: OnPairs | None


@dataclass(frozen=True)
class PairChoice:
    """Which pairs of n points count, and how; ``links`` is None for all pairs."""

    rule: PairRule
    balanced: bool
    diagonal: bool
    links: tuple[Any, Any] | None
    labels: Ints | None

    @classmethod
    def checked(
        cls,
        n: int,
        y: Any,
        balanced: bool = False,
        diagonal: bool = False,
        point_weights: ArrayLike | None = None,
        must_link: ArrayLike | None = None,
        cannot_link: ArrayLike | None = None,
        targets: OnPairs | None = None,
        pair_weights: OnPairs | None = None,
    ) -> "PairChoice":
        """Check the arguments of `KSpace` of the same names."""
        balanced, diagonal = flag("balanced", balanced), flag("diagonal", diagonal)
        given = {
            "labels y": y is not None,
            "targets": targets is not None,
            "must_link and cannot_link pairs": must_link is not None or cannot_link is not None,
        }
        ways = [way for way, used in given.items() if used]
        if len(ways) > 1:
            raise ValueError(
                f"Give either {ways[0]} or {ways[1]}, not both. To use both, build a space for "
                "each and join them with KSpace.concat."
            )
        if not ways:
            raise ValueError(
                "Give labels y, or targets=, or at least one must_link or cannot_link pair."
            )
        links = (must_link, cannot_link) if y is None and targets is None else None
        if links and diagonal:
            raise ValueError("diagonal=True needs labels y; links give no diagonal pairs.")
        labels = None if y is None else class_codes(y, n)
        v = None if point_weights is None else vector("point_weights", point_weights, n)
        rule = PairRule(
            # Narrow codes compare faster.
            None if labels is None else labels.astype(np.min_scalar_type(labels.max())),
            PairValues.checked("targets", targets, n, signed=True, diagonal=diagonal),
            None if v is None else moderated(v, diagonal),
            PairValues.checked("pair_weights", pair_weights, n, signed=False, diagonal=diagonal),
        )
        return cls(rule, balanced, diagonal, links, labels)

    def pairs(self, supply: Supply) -> AllPairs | ListedPairs:
        """The source of their rows."""
        if self.links is None:
            return AllPairs(supply, self.rule, self.balanced, self.diagonal)
        return ListedPairs.from_links(supply, *self.links, self.rule).normalized(self.balanced)

    def info(self, n_points: int, n_pairs: int) -> SpaceInfo:
        """The facts to report."""
        return SpaceInfo(
            n_points,
            n_pairs,
            balanced=self.balanced,
            diagonal=self.diagonal,
            point_weights=self.rule.point_weights is not None,
            links=self.links is not None,
            n_classes=None if self.labels is None else int(self.labels.max()) + 1,
            targets=self.rule.targets is not None,
            pair_weights=self.rule.pair_weights is not None,
        )


def check_names(method: str, options: Mapping[str, Any], known: type) -> None:
    """Refuse a keyword argument that is not one of the ``known`` options."""
    if unknown := [name for name in options if name not in known.__annotations__]:
        raise TypeError(
            f"{method} has no argument {listing(unknown)}; its options are "
            f"{', '.join(known.__annotations__)}."
        )


def check_order(X: Any, y: Any, options: Options) -> None:
    """Refuse pandas objects that are in another order than the labelled points."""
    check_index(X, y)
    for name in ("point_weights", "targets", "pair_weights"):
        check_index(X, options.get(name), name)


def flag(name: str, value: Any) -> bool:
    """A yes or a no. Any other value is truthy, and would be taken in silence for a yes."""
    if value is None or (isinstance(value, int | float | np.generic) and value in (0, 1)):
        return bool(value)
    hint = " For other shares than a half, use pair_weights=." if name == "balanced" else ""
    raise TypeError(f"{name} must be True or False, got {value!r}.{hint}")
