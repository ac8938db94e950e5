"""Some of a space's kernels, and some of its points: the arguments of ``select`` and ``where``."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Ints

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
