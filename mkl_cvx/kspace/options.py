"""The keyword arguments of a space, checked before any kernel is computed."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import listing, vector
from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.groups import group_labels, joined
from mkl_cvx.data.labels import class_codes
from mkl_cvx.data.matching import check_index
from mkl_cvx.data.settled import Settled, settle
from mkl_cvx.execution import Deadline, Resources
from mkl_cvx.kspace.rule import PairRule, PairValues

# An (n, n) matrix, or f(i, j) on two arrays of positions.
OnPairs: TypeAlias = ArrayLike | Callable[[Ints, Ints], ArrayLike]


class ResourceOptions(TypedDict, total=False):
    """The keyword arguments of `KSpace` that say what it may use."""

    memory: float
    n_threads: int | None
    tile: int | None
    max_work: float
    client: Any


class SpaceOptions(ResourceOptions, total=False):
    """All keyword arguments of `KSpace`."""

    balanced: bool
    diagonal: bool
    point_weights: ArrayLike | None
    must_link: ArrayLike | None
    cannot_link: ArrayLike | None
    targets: OnPairs | None
    pair_weights: OnPairs | None
    groups: ArrayLike | None


def check_names(method: str, options: Mapping[str, object], known: type) -> None:
    """Refuse a keyword argument that is not one of the ``known`` options."""
    if unknown := [name for name in options if name not in known.__annotations__]:
        raise TypeError(
            f"{method} has no argument {listing(unknown)}; its options are "
            f"{', '.join(known.__annotations__)}."
        )


def settled(X: Data, y: object, options: SpaceOptions, stack: bool) -> Settled:
    """The points with their labels and groups. No pandas option may be in another order."""
    data = settle(X, y, task=None, groups=options.get("groups"), stack=stack)
    for name in ("point_weights", "targets", "pair_weights"):
        check_index(data.X, options.get(name), name)
    return data


def flag(name: str, value: object) -> bool:
    """True or False. Any other value is refused, as it would silently count as True."""
    if value is None or (isinstance(value, int | float | np.generic) and value in (0, 1)):
        return bool(value)
    hint = " For other shares than a half, use pair_weights=." if name == "balanced" else ""
    raise TypeError(f"{name} must be True or False, got {value!r}.{hint}")


def resources_of(options: Mapping[str, Any], time_limit: float | None = None) -> Resources:
    """What the `ResourceOptions` among some options allow."""
    limits = {name: options[name] for name in ResourceOptions.__annotations__ if name in options}
    return Resources(**limits, deadline=Deadline.after(time_limit))


def rule_of(n: int, y: object, options: SpaceOptions) -> PairRule:
    """Which pairs of n points the options choose, and how they count."""
    balanced, diagonal = (flag(name, options.get(name)) for name in ("balanced", "diagonal"))
    must, cannot = options.get("must_link"), options.get("cannot_link")
    targets, linked = options.get("targets"), must is not None or cannot is not None
    given = {
        "labels y": y is not None,
        "targets": targets is not None,
        "must_link and cannot_link pairs": linked,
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
    if linked and diagonal:
        raise ValueError("diagonal=True needs labels y; links give no diagonal pairs.")
    labels = None if y is None else class_codes(y, n)
    weights, W = options.get("point_weights"), options.get("pair_weights")
    groups = options.get("groups")
    v = None if weights is None else _rescaled(vector("point_weights", weights, n), diagonal)
    if labels is not None and v is not None and len(np.unique(labels[v > 0])) == 1:
        raise ValueError(
            "The points of positive weight are all of one class; give a point of another class a "
            "positive weight."
        )
    return PairRule(
        # Narrow codes compare faster.
        labels=None if labels is None else labels.astype(np.min_scalar_type(labels.max())),
        targets=PairValues.checked("targets", targets, n, signed=True, diagonal=diagonal),
        links=_links(must, cannot, n) if linked else None,
        point_weights=v,
        pair_weights=PairValues.checked("pair_weights", W, n, signed=False, diagonal=diagonal),
        groups=None if groups is None else joined(group_labels(groups, n)),
        balanced=balanced,
        diagonal=diagonal,
    )


def _rescaled(v: Floats, diagonal: bool) -> Floats:
    """Point weights scaled so that the heaviest pair has about 1, and no product overflows."""
    second, first = np.partition(np.append(v, 0), -2)[-2:]
    exponents = np.frexp([first, first if diagonal or not second else second])[1]
    return np.ldexp(v, -max(int(exponents.mean()), exponents[0] - 1000))  # a power of 2 is exact


def _links(must_link: object, cannot_link: object, n: int) -> tuple[Ints, Floats]:
    """The pairs, shape (2, m), and their signs."""
    must, cannot = _codes("must_link", must_link, n), _codes("cannot_link", cannot_link, n)
    if len(must) + len(cannot) == 0:
        raise ValueError("Give labels y, or at least one must_link or cannot_link pair.")
    if len(both := np.intersect1d(must, cannot)):
        pair = divmod(int(both[0]), n)
        raise ValueError(f"The pair {pair} is both must_link and cannot_link; drop one.")
    members = np.stack(np.divmod(np.append(must, cannot), n))
    return members, np.repeat([1.0, -1.0], [len(must), len(cannot)])


def _codes(name: str, links: object, n: int) -> Ints:
    """Distinct pairs, each coded as i n + j with i < j."""
    pairs = np.asarray(list(links) if isinstance(links, Iterable) else links)
    if links is None or pairs.size == 0:
        return np.empty(0, dtype=np.intp)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must be a sequence of pairs of point positions, such as [(0, 3)]."
        )
    i, j = np.sort(pairs.astype(np.intp), axis=1).T
    if (bad := (i < 0) | (j >= n) | (i == j)).any():
        raise ValueError(
            f"{name} has the pair {tuple(pairs[bad][0].tolist())}; "
            f"a pair needs two different positions from 0 to {n - 1}."
        )
    return np.unique(i * n + j)
