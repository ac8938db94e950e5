"""Centring and normalising in feature space, with statistics of the training points.

Every option has one form: K'(x, z) = (K(x, z) - offset(x) - offset(z)) factor(x) factor(z).
With m(x) the mean of K(x, .) over the training points and M the mean of m, centring sets
offset = m - M/2. The factor is a constant for "trace" and 1 / sqrt(K_c(x, x)) for "diagonal".
A point that lacks a kernel's view counts in none of its means, and has the factor 0.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.execution import Resources, spans
from mkl_cvx.kernels.functions.algebra import inverse_root
from mkl_cvx.kernels.grams.base import Grams, in_use

# Exact means cost n^2. Beyond this many points they come from a fixed random subset.
EXACT_UP_TO = 50_000
_REFERENCE_POINTS = 1_000
# Centring leaves this much of a constant kernel, relatively: rounding, not signal.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Scaling:
    """The statistics of p training kernels; each array has shape (p,)."""

    center: bool
    normalize: str | None
    grand_mean: Floats
    trace_factor: Floats
    floor: Floats

    @classmethod
    def fit(cls, raw: Grams, center: bool, normalize: str | None) -> tuple["Scaling", "Shifts"]:
        """Measure square training kernels; return the training points' shifts too."""
        chosen = reference_points(raw.shape[0])
        subset = raw if len(chosen) == raw.shape[0] else raw.take(chosen, chosen)
        subset.resources, present = raw.resources, subset.present
        count = _counts(present, len(chosen))
        diagonal = subset.diagonal(np.arange(len(chosen)))
        means = subset.row_sums() / count if center else np.zeros_like(diagonal)
        grand_mean, size, trace = (
            (values / count).sum(axis=1) for values in (means, np.abs(diagonal), diagonal)
        )
        floor = _ROUNDING * size * center
        factor = np.ones(len(diagonal))
        if normalize == "trace":
            factor = inverse_root(np.abs(trace - grand_mean), floor)
        scaling = cls(center, normalize, grand_mean, factor, floor)
        if subset is raw:
            return scaling, Shifts(scaling.table(means, diagonal, present))
        return scaling, scaling.shifts(raw)

    def shifts(self, raw: Grams) -> "Shifts":
        """The shifts of the row points of ``raw``, whose columns are the training points."""
        return _LazyShifts(self, raw)

    def training(self, raw: Grams, shifts: "Shifts") -> Grams:
        """The square kernels that these statistics and shifts were measured on, scaled."""
        everyone = np.arange(raw.shape[0])
        if len(everyone) > EXACT_UP_TO or (U := raw.roots()) is None:
            return ScaledGrams(raw, shifts, shifts)
        if self.center:
            U -= U.sum(axis=0) / np.ravel(_counts(raw.present, len(U)))
        U *= shifts.at(everyone)[1].T
        return RankOneGrams(U, raw)

    def table(self, means: Floats, diagonal: Floats | None, present: Bools | None = None) -> Floats:
        """Offsets and factors, shape (2, p, n), from m(x) and, for "diagonal", K(x, x)."""
        offsets = means - self.grand_mean[:, None] / 2
        factors = np.broadcast_to(self.trace_factor[:, None], offsets.shape)
        if self.normalize == "diagonal":
            assert diagonal is not None
            factors = inverse_root(diagonal - 2 * offsets, self.floor[:, None])
        return np.stack([offsets, factors if present is None else factors * present])

    def select(self, kernels: Ints) -> "Scaling":
        """The statistics of some kernels."""
        return replace(
            self,
            grand_mean=self.grand_mean[kernels],
            trace_factor=self.trace_factor[kernels],
            floor=self.floor[kernels],
        )

    def kappa(self, sup: Floats, psd: Floats) -> Floats:
        """Carry bounds on |K| over the whole domain through centring and normalising."""
        if self.normalize == "diagonal":
            return np.where(psd, 1.0, np.inf)
        if self.center:
            # For a PSD kernel, ||phi(x) - mean|| <= sqrt(sup) + sqrt(M).
            mean = np.abs(self.grand_mean)
            sup = np.where(psd, (np.sqrt(sup) + np.sqrt(mean)) ** 2, 3 * sup + mean)
        return np.where(self.trace_factor > 0, sup, 0.0) * self.trace_factor**2


class Shifts:
    """The offsets and factors of some points."""

    def __init__(self, table: Floats) -> None:
        self.table = table

    def at(self, points: Index, kernels: Ints | None = None) -> Floats:
        """Shape (2, k, len(points))."""
        table = self.table[:, :, points]
        return np.ascontiguousarray(table if kernels is None else table[:, kernels])

    def times(self, factors: Floats) -> "Shifts":
        """The shifts that, on both sides, make each scaled kernel ``factors[k]`` times as large."""
        offsets, own = self.at(slice(None))
        return Shifts(np.stack([offsets, own * np.sqrt(factors)[:, None]]))

    def pending(self, points: Ints) -> list[Ints]:
        """Those of some points whose shifts are still unknown, in parts that are quick to do."""
        return []


class _LazyShifts(Shifts):
    """Shifts computed on first use, so that a sample of pairs pays only for its own points."""

    def __init__(self, scaling: Scaling, raw: Grams) -> None:
        n = raw.shape[0]
        super().__init__(np.empty((n, 2, len(raw.names))).transpose(1, 2, 0))
        self._scaling, self._raw, self._known = scaling, raw, np.zeros(n, dtype=bool)
        self._reference = reference_points(raw.shape[1])
        present = None if raw.present_columns is None else raw.present_columns[:, self._reference]
        self._side = raw.resources.plan(len(raw.names), raw.size, raw.width)[1]
        self._count = _counts(present, len(self._reference))

    def at(self, points: Index, kernels: Ints | None = None) -> Floats:
        wanted = (
            np.arange(*points.indices(len(self._known))) if isinstance(points, slice) else points
        )
        for part in self.pending(wanted):
            self._compute(part)
        return super().at(points, kernels)

    def pending(self, points: Ints) -> list[Ints]:
        missing = np.unique(points[~self._known[points]])
        return [missing[part] for part in spans(len(missing), self._side)]

    def _compute(self, rows: Ints) -> None:
        raw, scaling, reference = self._raw, self._scaling, self._reference
        diagonal = raw.diagonal(rows) if scaling.normalize == "diagonal" else None
        sums = np.zeros((len(raw.names), len(rows)))
        if scaling.center:
            for part in spans(len(reference), self._side):
                sums += raw.block(rows, reference[part]).sum(axis=2)
        present = None if raw.present is None else raw.present[:, rows]
        self.table[:, :, rows] = scaling.table(sums / self._count, diagonal, present)
        self._known[rows] = True  # last, so that another thread never reads an unwritten entry


class ScaledGrams(Grams):
    """Kernels with the shifts of their row and column points applied."""

    def __init__(self, raw: Grams, left: Shifts, right: Shifts) -> None:
        self.raw, self.left, self.right = raw, left, right
        self._like(raw)
        self.shape, self.square = raw.shape, raw.square

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        left, right = self.left.at(rows, kernels), self.right.at(cols, kernels)
        K = self.raw.block(rows, cols, kernels)
        if not self.compiled:
            return _shift(K, left[..., None], right[:, :, None])
        from mkl_cvx.kernels.compiled import shift

        shift(K, left, right)
        return K

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        summed = partial(self.raw.combined_block, rows, cols)
        K = self._centred_sum(summed, rows, cols, mu)
        return super().combined_block(rows, cols, mu) if K is None else K

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        left, right = self.left.at(i, kernels), self.right.at(j, kernels)
        return _shift(self.raw.pairs(i, j, kernels), left, right)

    def diagonal(self, rows: Ints) -> Floats:
        shifts = self.left.at(rows)
        return _shift(self.raw.diagonal(rows), shifts, shifts)

    def combine(self, mu: Floats) -> Floats:
        every = slice(None)
        K = self._centred_sum(self.raw.combine, every, every, mu) if self.raw.held else None
        return super().combine(mu) if K is None else K

    def _centred_sum(
        self, summed: Callable[[Floats], Floats], rows: Index, cols: Index, mu: Floats
    ) -> Floats | None:
        """If each kernel has one factor, the raw values are summed first, and centred once."""
        used = in_use(mu)
        (left, a), (right, b) = self.left.at(rows, used), self.right.at(cols, used)
        if not (a.size and b.size) or np.ptp(a, axis=1).any() or np.ptp(b, axis=1).any():
            return None
        weights = np.zeros(mu.shape)
        weights[..., used] = mu[..., used] * a[:, 0] * b[:, 0]
        K = summed(weights)
        K -= (weights[..., used] @ left)[..., None]
        K -= (weights[..., used] @ right)[..., None, :]
        return K

    def take(self, rows: Ints, cols: Ints) -> Grams:
        left = Shifts(self.left.at(rows))
        right = left if self.square and rows is cols else Shifts(self.right.at(cols))
        return ScaledGrams(self.raw.take(rows, cols), left, right)

    def pending(self, points: Ints) -> list[Ints]:
        return self.left.pending(points)

    def prepare(self, points: Ints) -> None:
        self.left.at(points)

    def for_cluster(self, resources: Resources) -> Grams:
        if not self.pending(np.arange(self.shape[0])):
            return self
        p, parts = len(self.names), spans(self.shape[0], 128)
        executor = resources.executor(p, self.size, [self.raw, self.left], self.width)
        tables = resources.map(self.left.at, parts, len(parts), "centring", executor)
        shifts = Shifts(np.concatenate(list(tables), axis=2))
        return ScaledGrams(self.raw, shifts, shifts if self.square else self.right)


class RankOneGrams(Grams):
    """K_k(x_i, x_j) = U[i, k] U[j, k]: scaled linear kernels on single columns, as in genomics.

    A tile is one product, and sum_k mu_k K_k is a product of matrices that forms no kernel at all.
    """

    def __init__(self, U: Floats, raw: Grams) -> None:
        self._like(raw)
        self.U, self.shape, self.square, self.width = U, raw.shape, True, 1

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        # The kernels of a pair lie side by side, since there are many and a tile is narrow.
        return np.moveaxis(self._at(rows, kernels)[:, None] * self._at(cols, kernels), -1, 0)

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return (self._at(i, kernels) * self._at(j, kernels)).T

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        return (self.U[rows] * mu[..., None, :]) @ self.U[cols].T

    def _at(self, points: Index, kernels: Ints | None) -> Floats:
        if kernels is None:
            return self.U[points]
        if isinstance(points, slice):
            return self.U[points].take(kernels, axis=1)
        return self.U[np.ix_(points, kernels)]


def reference_points(n: int) -> Ints:
    """The training points that the statistics come from."""
    if n <= EXACT_UP_TO:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, _REFERENCE_POINTS, replace=False))


def _shift(K: Floats, left: Floats, right: Floats) -> Floats:
    """Each pass is over as few matrices as stay in cache."""
    step = max(1, 2**16 // max(1, K[:1].size)) if K.flags.c_contiguous else len(K)
    for part in spans(len(K), step):
        some, (a, f), (b, g) = K[part], left[:, part], right[:, part]
        some -= a
        some -= b
        if K.ndim == 3 and (f == f[:, :1]).all() and (g == g[..., :1]).all():
            some *= f[:, :1] * g[..., :1]
        else:
            some *= f
            some *= g
    return K


def _counts(present: Bools | None, n: int) -> Ints | int:
    """How many of n points have each kernel, as a divisor."""
    return n if present is None else np.maximum(present.sum(axis=1, keepdims=True), 1)
