"""Some of a space's kernels, and some of its points: the arguments of ``select`` and ``where``."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.base_kernels import BaseKernels

# One kernel or several, by name or by position.
Chosen: TypeAlias = str | int | slice | Iterable[str | int]


def positions(kernels: Chosen, names: list[str], argument: str = "kernels") -> Ints:
    """Where some kernels stand among the names, in the order given."""
    p = len(names)
    if isinstance(kernels, slice):
        kernels = range(p)[kernels]
    listed: list[Any] = (
        list(kernels)
        if isinstance(kernels, Iterable) and not isinstance(kernels, str)
        else [kernels]
    )
    if len(listed) == p and all(isinstance(key, bool | np.bool_) for key in listed):
        listed = np.flatnonzero(listed).tolist()
    by_name = {name: k for k, name in enumerate(names)}

    def position(key: object) -> int:
        if isinstance(key, Integral) and not isinstance(key, bool) and -p <= int(key) < p:
            return int(key) % p
        if isinstance(key, str) and key in by_name:
            return by_name[key]
        raise ValueError(
            f"{argument} must list kernels by position from 0 to {p - 1}, or by name "
            f"({listing(names, 3)}); got {listing([key])}."
        )

    found = np.array([position(key) for key in listed], np.intp)
    if not len(found):
        raise ValueError(f"{argument} must list one or more kernels, by position or by name.")
    return found


def distinct_positions(kernels: Chosen, names: list[str]) -> Ints:
    """The `positions` of kernels that may each be listed once."""
    found = positions(kernels, names)
    if len(twice := found[pd.Index(found).duplicated()]):
        raise ValueError(f"kernels lists {names[twice[0]]!r} twice; list each kernel once.")
    return found


def selected(kernels: BaseKernels, chosen: Ints) -> BaseKernels:
    """Some of the base kernels. A view that keeps none of its own is dropped."""
    grams, new = SelectedGrams(kernels.grams, chosen), {k: t for t, k in enumerate(chosen.tolist())}
    views = {view: sorted(new[k] for k in own if k in new) for view, own in kernels.views.items()}
    return replace(
        kernels,
        grams=grams,
        views={view: own for view, own in views.items() if own},
        kappa=None if kernels.kappa is None else kernels.kappa[chosen],
        indefinite=tuple(name for name in kernels.indefinite if name in grams.names),
    )


class SelectedGrams(Grams):
    """Some of the kernels of square `Grams`. Nothing is copied, and no other is evaluated."""

    def __init__(self, whole: Grams, chosen: Ints) -> None:
        self.whole, self.chosen, self.names = whole, chosen, [whole.names[k] for k in chosen]
        self.shape, self.square, self.width = whole.shape, True, whole.width
        self.compiled, self.held = whole.compiled, whole.held
        self.compact = whole.compact
        if whole.present is not None:
            self.present = self.present_columns = whole.present[chosen]

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        return self.whole.block(rows, cols, self._among_all(kernels))

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self.whole.pairs(i, j, self._among_all(kernels))

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        padded = np.zeros((*mu.shape[:-1], len(self.whole.names)))
        padded[..., self.chosen] = mu
        return self.whole.combined_block(rows, cols, padded)

    def pending(self, points: Ints) -> list[Ints]:
        return self.whole.pending(points)

    def prepare(self, points: Ints) -> None:
        self.whole.prepare(points)

    def _among_all(self, kernels: Ints | None) -> Ints:
        return self.chosen if kernels is None else self.chosen[kernels]


def checked_mask(mask: Any, n: int, what: str = "points") -> Bools:
    """A copy of a boolean mask of n things."""
    cells = np.ma.filled(mask.astype(object), np.nan) if np.ma.is_masked(mask) else np.array(mask)
    if cells.shape != (n,) or pd.api.types.infer_dtype(cells, skipna=False) != "boolean":
        raise ValueError(
            f"where needs True or False for each of the {n:,} {what}, but got {cells.dtype} of "
            f"shape {cells.shape}. For positions, pass np.isin(np.arange({n}), positions)."
        )
    return cells.astype(bool)


@dataclass(frozen=True, eq=False)
class Condition:
    """Which rows to keep: those whose points are all in a ``mask``, or pass a ``function``."""

    mask: Bools | None = None
    function: Any = None

    def __call__(self, *members: Ints) -> Bools:
        """For index arrays that broadcast to m entries, shape (m,)."""
        if self.mask is not None:
            inside = np.broadcast_arrays(*(self.mask[side] for side in members))
            return np.asarray(np.all(inside, axis=0).ravel())
        sides = [side.flatten() for side in np.broadcast_arrays(*members)]
        how = f"The function of where gets {len(sides)} arrays of positions, for many rows at once"
        try:
            keep = np.asarray(self.function(*sides))
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(
                f"{how}, and raised {error!r:.200}. Index NumPy arrays with them, as in "
                "site[i] == site[j], and join conditions with & and |."
            ) from error
        if keep.dtype != bool or keep.shape != sides[0].shape:
            raise ValueError(
                f"{how}, and must return True or False for each of the {len(sides[0]):,}; got "
                f"{keep.dtype} of shape {keep.shape}. For weights, use pair_weights=."
            )
        return keep

    def among(self, points: Ints, pairs: bool) -> Bools:
        """Which of some sorted points are in the mask, or in one of the ``pairs`` that are kept."""
        if self.mask is not None:
            return self.mask[points]
        if not pairs:
            return np.ones(len(points), bool)
        ends = np.stack(np.triu_indices(len(points), 1))
        return np.bincount(ends[:, self(*points[ends])].ravel(), minlength=len(points)) > 0
