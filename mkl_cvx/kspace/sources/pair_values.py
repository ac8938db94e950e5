"""A user's number for each pair of points, given as a matrix or as a function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import tiles

# A function's symmetry is tested on this many pairs.
_PROBES = 512
# Values that were ever in single precision may differ from their mirror in the last digit.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class PairValues:
    """Symmetric, finite, and non-negative unless ``signed``; ``name`` is for messages."""

    name: str
    given: np.ndarray[Any, Any] | Callable[[Ints, Ints], Any]
    signed: bool

    @classmethod
    def checked(cls, name: str, given: Any, n: int, *, signed: bool) -> "PairValues | None":
        """Check every entry of a matrix, or some random values of a function."""
        if given is None:
            return None
        if callable(given):
            values, rng = cls(name, given, signed), np.random.default_rng(0)
            i = rng.integers(n, size=_PROBES)
            values._check_mirror(i, (i + rng.integers(1, max(n, 2), size=_PROBES)) % n)
            return values
        if sparse.issparse(given):
            raise TypeError(f"{name} is sparse; pass .toarray(), or a function f(i, j).")
        matrix = np.ma.filled(given.astype(float), np.nan) if np.ma.is_masked(given) else given
        matrix = _numbers(name, matrix)
        if matrix.shape != (n, n):
            raise ValueError(
                f"{name} must have shape ({n}, {n}), or be a function f(i, j) on arrays of "
                f"positions; got shape {matrix.shape}."
            )
        values = cls(name, matrix, signed)
        for rows, cols in tiles((n, n), 256, upper=True)[0]:
            values._check_mirror(*np.ogrid[rows, cols])
        return values

    def __call__(self, i: Ints, j: Ints) -> Floats:
        """The values at index arrays that broadcast to m entries, shape (m,)."""
        shape = np.broadcast_shapes(i.shape, j.shape)
        if callable(self.given):
            i, j = (np.broadcast_to(index, shape).flatten() for index in (i, j))
            found = _numbers(self.name, self.given(i, j)) if i.size else np.empty(0)
            if found.shape not in (i.shape, ()):
                raise ValueError(
                    f"{self.name}(i, j) gets two arrays of {i.size} positions and must return one "
                    f"number for each pair (i[t], j[t]); got shape {found.shape}."
                )
            values = np.array(np.broadcast_to(found, i.shape), dtype=float)
        else:
            values = np.asarray(self.given[i, j], dtype=float).ravel()
        if not (good := np.isfinite(values) & (self.signed | (values >= 0))).all():
            t = int(good.argmin())
            raise ValueError(
                f"{self.name} must be finite{'' if self.signed else ' and non-negative'}, but is "
                f"{'NaN' if np.isnan(values[t]) else values[t]} at {_pair(i, j, t)}. To leave a "
                "pair out, give it a zero in pair_weights."
            )
        return values

    def _check_mirror(self, i: Ints, j: Ints) -> None:
        one, other = self(i, j), self(j, i)
        if (lopsided := np.abs(one - other) > _ROUNDING * np.abs(one).max()).any():
            t = int(lopsided.argmax())
            raise ValueError(
                f"{self.name} must be symmetric, but is {one[t]:.9g} at {_pair(i, j, t)} and "
                f"{other[t]:.9g} at {_pair(j, i, t)}. Average it with its transpose."
            )


def _numbers(name: str, values: Any) -> np.ndarray[Any, Any]:
    """An array of real numbers, copied only if it must be converted."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"got {array.dtype}")
        return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must give real numbers: {error}.") from None


def _pair(i: Ints, j: Ints, t: int) -> tuple[int, ...]:
    return tuple(int(index.flat[t]) for index in np.broadcast_arrays(i, j))
