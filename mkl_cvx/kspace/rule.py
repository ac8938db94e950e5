"""The sign, offset and weight of each pair."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import tiles

# What the weights of same-class pairs, and of the others, are divided by.
Divisors: TypeAlias = tuple[float, float]

# A function is tested on this many pairs.
_PROBES = 512
# Values that were ever in single precision may differ from their transpose in the last digit.
_ROUNDING = 1e-6


class NoPairsError(ValueError):
    """No pair has a positive weight."""


@dataclass(frozen=True, eq=False)
class PairValues:
    """Symmetric, finite, and non-negative unless ``signed``; ``name`` is for messages."""

    name: str
    given: NDArray[Any] | Callable[[Ints, Ints], ArrayLike]
    signed: bool

    @classmethod
    def checked(
        cls, name: str, given: Any, n: int, *, signed: bool, diagonal: bool
    ) -> "PairValues | None":
        """Check every entry of a matrix that will be used, or some random values of a function."""
        if given is None:
            return None
        if callable(given):
            values, rng = cls(name, given, signed), np.random.default_rng(0)
            i = rng.integers(n, size=_PROBES)
            j = (i + rng.integers(1, max(n, 2), size=_PROBES)) % n
            values._check_elementwise(i, j)
            values._check_symmetric(i, j)
            return values
        if isinstance(given, pd.DataFrame) and _in_two_orders(given):
            raise ValueError(
                f"The columns of {name} are in another order than its rows; pass "
                f"{name}[{name}.index]."
            )
        if sparse.issparse(given):
            raise TypeError(f"{name} is sparse; pass .toarray(), or a function f(i, j).")
        matrix = np.ma.filled(given.astype(float), np.nan) if np.ma.is_masked(given) else given
        matrix = real_numbers(name, matrix)
        if matrix.shape != (n, n):
            raise ValueError(
                f"{name} must have shape ({n}, {n}), or be a function f(i, j) on arrays of "
                f"positions; got shape {matrix.shape}."
            )
        values = cls(name, matrix, signed)
        for rows, cols in tiles((n, n), 256, upper=True)[0]:
            i, j = np.ogrid[rows, cols]
            if rows == cols:
                i, j = np.add(np.triu_indices(len(i), int(not diagonal)), rows.start)
            values._check_symmetric(i, j)
        return values

    def __call__(self, i: Ints, j: Ints) -> Floats:
        """The values at index arrays that broadcast to m entries, shape (m,)."""
        shape = np.broadcast_shapes(i.shape, j.shape)
        if callable(self.given):
            i, j = (np.broadcast_to(index, shape).flatten() for index in (i, j))
            found = real_numbers(self.name, self.given(i, j)) if i.size else np.empty(0)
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

    def _check_elementwise(self, i: Ints, j: Ints) -> None:
        """Refuse a function that is written for one pair, or that mixes the pairs it is given."""
        assert callable(self.given)
        how = f"{self.name}(i, j) gets two arrays of positions, for many pairs (i[t], j[t]) at once"
        try:
            self.given(i.copy(), j.copy())
        except (TypeError, ValueError, LookupError) as error:
            raise ValueError(
                f"{how}, and raised {error!r:.200}. Wrap a function of one pair in np.vectorize."
            ) from error
        among_many, among_few = self(i, j), self(i[:3], j[:3])
        if np.abs(among_many[:3] - among_few).max() > _ROUNDING * np.abs(among_many).max():
            raise ValueError(
                f"{how}, but a pair's value changes with the others, or from call to call. Give "
                "each sum, norm or product an axis, such as np.linalg.norm(X[i] - X[j], axis=1)."
            )

    def _check_symmetric(self, i: Ints, j: Ints) -> None:
        one, other = self(i, j), self(j, i)
        if (asymmetric := np.abs(one - other) > _ROUNDING * np.abs(one).max(initial=0)).any():
            t = int(asymmetric.argmax())
            raise ValueError(
                f"{self.name} must be symmetric, but is {one[t]:.9g} at {_pair(i, j, t)} and "
                f"{other[t]:.9g} at {_pair(j, i, t)}. Average it with its transpose."
            )


@dataclass(frozen=True, eq=False)
class PairRule:
    """Signs from labels, targets T or links, and weights in proportion to v_i v_j W_ij.

    A pair within one of the ``groups`` has weight 0.
    Methods take index arrays that broadcast to m entries, and return shape (m,).
    """

    labels: Ints | None = None
    targets: PairValues | None = None
    links: tuple[Ints, Floats] | None = None
    point_weights: Floats | None = None
    pair_weights: PairValues | None = None
    groups: Ints | None = None
    balanced: bool = False
    diagonal: bool = False

    def describe(self, i: Ints, j: Ints, scale: Divisors) -> tuple[Floats, Floats, Floats | None]:
        """The weights, the signs, and the offsets if there are targets."""
        if self.targets is None:
            assert self.labels is not None
            same, offsets = (self.labels.take(i) == self.labels.take(j)).ravel(), None
        else:
            targets = self.targets(i, j)
            same, offsets = targets > 0, 1 - np.abs(targets)
        raw = self.weights(i, j)
        divisor = scale[0] if scale[0] == scale[1] else np.where(same, *scale)
        weights = np.full(len(same), 1 / divisor) if raw is None else raw / divisor
        return weights, (2 * same.view(np.int8) - 1).astype(float), offsets

    @np.errstate(over="ignore")
    def weights(self, i: Ints, j: Ints) -> Floats | None:
        """The weights before they are scaled; None if all are 1."""
        v, W, groups = self.point_weights, self.pair_weights, self.groups
        factors = [] if groups is None else [1.0 * (groups.take(i) != groups.take(j)).ravel()]
        factors += [] if v is None else [(v.take(i) * v.take(j)).ravel()]
        factors += [] if W is None else [W(i, j)]
        return reduce(np.multiply, factors) if factors else None

    def totals(self, n: int) -> Floats | None:
        """The weight of all same-class pairs and of the others, where that needs no sweep.

        Unless ``balanced``, only the sum of the two is meant.
        """
        if self.pair_weights is not None or (self.balanced and self.labels is None):
            return None
        labels = self.labels if self.balanced and self.labels is not None else np.zeros(n, np.intp)
        if self.groups is not None:
            return _between_groups(labels, self.groups) if self.point_weights is None else None
        v = self.point_weights
        per_class = np.bincount(labels, v).astype(float)
        if v is None:
            same = per_class @ (per_class + (1 if self.diagonal else -1)) / 2
        else:
            # Only sums of products: (sum v)^2 - sum v^2 would cancel beside one heavy point.
            ends = np.cumsum(np.bincount(labels))[:-1]
            classes = np.split(v[labels.argsort(kind="stable")], ends)
            same = sum(u[1:] @ np.cumsum(u)[:-1] for u in classes) + (v @ v if self.diagonal else 0)
        return np.array([same, per_class[1:] @ np.cumsum(per_class)[:-1]])


def _between_groups(labels: Ints, groups: Ints) -> Floats:
    """How many pairs from two groups are of the same class, and how many are not."""

    def pairs(keys: Ints) -> int:
        counts = np.unique(keys, return_counts=True)[1]
        return int(counts @ (counts - 1)) // 2

    same = pairs(labels) - pairs(groups * (int(labels.max()) + 1) + labels)
    return np.array([same, pairs(0 * groups) - pairs(groups) - same], dtype=float)


def unit_sum(weights: Floats, name: str) -> Floats:
    """Non-negative weights scaled to sum to 1."""
    if not (largest := weights.max()) > 0:
        raise ValueError(f"Every one of the {name} is zero; at least one must be positive.")
    scaled: Floats = weights / largest  # so that the sum cannot overflow
    return scaled / float(scaled.sum())


def divisors(total: Floats, balanced: bool) -> Divisors:
    """What to divide same-class and different-class weights by, given their totals."""
    same, different = total.tolist()
    if not np.isfinite(2 * (same + different)):
        raise ValueError("The weights of the pairs overflow when added; scale them down.")
    if same + different <= 0:
        raise NoPairsError(
            "Every pair has weight zero, or lies within one group; give more points or pairs a "
            "positive weight, or take a larger sample."
        )
    if balanced and min(same, different) <= 0:
        kind = "same-class" if same <= 0 else "different-class"
        raise ValueError(
            f"There is no {kind} pair of positive weight to balance; use balanced=False."
        )
    return (2 * same, 2 * different) if balanced else (same + different,) * 2


@np.errstate(over="ignore", invalid="ignore")
def totals(signs: Floats, weights: Floats) -> Floats:
    """The total weight of the same-class pairs, and of the others."""
    return np.array([np.sum(weights * (signs > 0)), np.sum(weights * (signs < 0))])


def real_numbers(name: str, values: object) -> NDArray[Any]:
    """An array of real numbers, copied only if it must be converted."""
    try:
        array = values if isinstance(values, np.memmap) else np.asarray(values)
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"got {array.dtype}")
        return array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}.") from None


def _in_two_orders(frame: pd.DataFrame) -> bool:
    return set(frame.index) == set(frame.columns) and not frame.index.equals(frame.columns)


def _pair(i: Ints, j: Ints, t: int) -> tuple[int, ...]:
    return tuple(int(index.flat[t]) for index in np.broadcast_arrays(i, j))
