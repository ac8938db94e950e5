"""Fill blank cells with their conditional means under a Gaussian model of the training rows.

The model is x = mean + W z + e, with z ~ N(0, I_r) and e ~ N(0, diag(noise)), so that a row costs
O(d r^2) however wide the table is. Each row's mean is moved towards its nearest training rows,
which follows clusters and curves that one Gaussian cannot. The filled rows are ordinary points, so
kernels on them stay positive semi-definite.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.standardizing import filled_with, moments, sample_rows, strips
from mkl_cvx.data.view import Matrix
from mkl_cvx.execution import spans

# The covariance of the standardised columns is shrunk by this share towards the identity.
_SHRINKAGE = 0.1
_MOST_FACTORS, _MOST_ROUNDS = 40, 8
# A fit costs about rounds n d r^2 operations. A wide table gets fewer rounds and factors, which
# its many columns make up for.
_WORK = 2e8
# Neighbours are sought among so many training rows. The nearest few weigh 1, the weight falls to 0
# by the last, and the overall mean weighs as much as a few more.
_DONORS, _NEAREST, _LAST, _PRIOR = 500, 4, 12, 2
# Temporary arrays hold this many values.
_VALUES = 2**16


@dataclass(frozen=True)
class Imputer:
    """A Gaussian on the numeric ``columns``; each array has an entry or a row for each of them.

    Values are filled within [low, high], the range that training had. ``idle`` marks the columns
    whose few training values showed no spread; they are constant for every point. ``donors`` are
    training rows, with their blanks. A table with more columns than rows has none, as the factors
    already span its rows.
    """

    columns: Ints
    mean: Floats
    loadings: Floats
    noise: Floats
    low: Floats
    high: Floats
    idle: Bools
    donors: Floats | None = None

    @classmethod
    def fit(cls, numbers: Floats, columns: Ints, jointly: bool = True) -> "Imputer":
        """Learn from an (n, d) matrix with NaN for blanks, by expectation maximisation.

        Unless ``jointly``, the columns are independent, and so each is filled with its mean.
        """
        X = numbers if len(columns) == numbers.shape[1] else numbers[:, columns]
        centre, spread, count = moments(X)
        low, high = (np.nan_to_num(end.reduce(X, axis=0)) for end in (np.fmin, np.fmax))
        idle, d = (spread == 0) & (count < len(X)), len(columns)
        if not jointly:
            return cls(columns, centre, np.zeros((d, 1)), np.ones(d), low, high, idle)
        scale = np.where(spread > 0, spread, 1.0)
        rows = sample_rows(X)
        Z: Matrix = np.empty(rows.shape, np.float32)  # which is twice as quick, and exact enough
        for j in strips(rows):
            Z[:, j] = (rows[:, j] - centre[j]) / scale[j]
        mean, loadings, noise = _factor_model(Z)
        mean, loadings, noise = centre + scale * mean, loadings * scale[:, None], noise * scale**2
        donors = sample_rows(X, _DONORS).copy() if len(X) >= max(d, 2 * _LAST) else None
        return cls(columns, mean, loadings, noise, low, high, idle, donors)

    def fill(self, numbers: Floats) -> None:
        """Fill the blanks of its ``columns`` in an (n, d) matrix, in place."""
        every = len(self.columns) == numbers.shape[1]
        X = numbers if every else numbers.take(self.columns, axis=1)
        X[:, self.idle] = self.low[self.idle]
        (d, r), model = self.loadings.shape, _Factors(self.loadings, self.noise)
        for part in spans(len(X), max(128, _VALUES // (d + r * r))):
            if np.isnan(rows := X[part]).any():
                mean = self.mean if self.donors is None else self._local_means(rows)
                model.fill(rows, mean, (self.low, self.high))
        if not every:
            numbers[:, self.columns] = X

    def _local_means(self, rows: Floats) -> Floats:
        """A weighted mean of the donors that are nearest to each row, in the cells that it has."""
        deviations, slopes, squares = self._donor_terms
        # Expected squared distances, less a constant for each row.
        distances = ~np.isnan(rows) @ squares.T - filled_with(rows - self.mean, 0) @ slopes.T
        nearest = np.sort(np.partition(distances, _LAST)[:, :_LAST])
        # The weights are continuous in the distances, so rounding decides no tie.
        full, none = nearest[:, _NEAREST - 1, None], nearest[:, -1, None] + 1e-3
        weights = ((none - distances) / (none - full)).clip(0, 1)
        return np.asarray(self.mean + weights @ deviations / (weights.sum(1)[:, None] + _PRIOR))

    @cached_property
    def _donor_terms(self) -> tuple[Floats, Floats, Floats]:
        """The filled donors' deviations u from the mean; 2 u and E u^2, in units of variance."""
        assert self.donors is not None
        model, donors = _Factors(self.loadings, self.noise), self.donors.copy()
        precisions = model.fill(donors, self.mean, (self.low, self.high))
        deviations = donors - self.mean
        unexplained = np.isnan(self.donors) * model.variances(precisions)
        variance = self.noise + np.square(self.loadings).sum(axis=1)
        return deviations, 2 * deviations / variance, (deviations**2 + unexplained) / variance


def fit_imputers(numbers: Floats, blocks: Ints, blank: Bools) -> list[Imputer]:
    """Imputers for the blocks of columns in which some are ``blank``; both have shape (d,)."""
    wanted = np.flatnonzero(np.isin(blocks, blocks[blank]))
    alone = np.bincount(blocks[wanted])[blocks[wanted]] == 1
    shared = np.unique(blocks[wanted[~alone]])
    imputers = [Imputer.fit(numbers, np.flatnonzero(blocks == block)) for block in shared]
    return [*imputers, Imputer.fit(numbers, wanted[alone], False)] if alone.any() else imputers


class _Factors:
    """The distribution of z, and so of a row's blanks, given the cells that the row has."""

    def __init__(self, loadings: Floats, noise: Floats) -> None:
        self.loadings, self.noise, self.weighted = loadings, noise, loadings / noise[:, None]

    def fill(self, X: Floats, mean: Floats, bounds: tuple[Floats, Floats] | None = None) -> Floats:
        """Fill X in place, a strip of columns at a time; return each row's precision of z.

        That is P = I + sum_j w_j w_j' / noise_j over the columns j that the row has, and the mean
        of z is P^-1 sum_j w_j (x_j - mean_j) / noise_j.
        """
        (n, d), r = X.shape, self.loadings.shape[1]
        a, b = np.triu_indices(r)
        parts = spans(d, max(32, _VALUES // max(n, len(a))))
        packed, evidence = np.zeros((n, len(a))), np.zeros((n, r))
        for j in parts:
            deviations = X[:, j] - mean[..., j]
            terms = self.weighted[j].T.copy()[a] * self.loadings[j].T.copy()[b]
            packed += ~np.isnan(deviations) @ terms.T
            evidence += filled_with(deviations, 0) @ self.weighted[j]
        precisions = np.empty((n, r, r))
        precisions[:, a, b] = precisions[:, b, a] = packed + (a == b)
        z = np.linalg.solve(precisions, evidence[..., None])[..., 0].astype(X.dtype)
        for j in parts:
            estimates = z @ self.loadings[j].T + mean[..., j]
            if bounds is not None:
                estimates = np.minimum(np.maximum(estimates, bounds[0][j]), bounds[1][j])
            X[:, j] = filled_with(X[:, j], estimates)
        return precisions

    def variances(self, precisions: Floats) -> Floats:
        """The conditional variance of a blank in each column, for a typical row; (d,)."""
        spread = self.loadings @ np.linalg.inv(precisions.mean(axis=0))
        return np.asarray(self.noise + np.einsum("dr,dr->d", spread, self.loadings))


def _factor_model(Z: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean, loadings and noise of standardised columns with blanks.

    Each round projects the filled rows on their leading r directions, which one step of subspace
    iteration updates. What that leaves of each column's variance is its noise.
    """
    (n, d), share = Z.shape, np.isnan(Z).mean(axis=0, dtype=Z.dtype)
    r = max(1, min(d, n // 3, _MOST_FACTORS, max(8, int(np.sqrt(_WORK / (2 * n * d))))))
    rounds = int(np.clip(2 * _WORK / (n * d * (r * r + 200)), 1, _MOST_ROUNDS))
    filled, unexplained = filled_with(Z, 0), np.ones(d)
    loadings = filled.T @ np.random.default_rng(0).normal(size=(n, r)).astype(Z.dtype)
    for step in range(rounds):
        filled -= (mean := filled.mean(axis=0))
        for _ in range(1 if step else 2):
            loadings = filled.T @ (np.linalg.qr(filled @ loadings)[0] / n**0.5)
        if step == 0:  # the zeros that stand for blanks have shrunk every covariance
            loadings /= np.sqrt(np.maximum(1 - share, 1 / n))[:, None]
        variance = np.einsum("nd,nd->d", filled, filled) / n + share * unexplained
        rest = np.maximum(variance - np.einsum("dr,dr->d", loadings, loadings), 0)
        kept = 1 - _SHRINKAGE
        model = _Factors(kept**0.5 * loadings, (kept * rest + _SHRINKAGE).astype(Z.dtype))
        if step == rounds - 1 or not share.any():
            break
        filled[...] = Z
        unexplained = model.variances(model.fill(filled, mean))
    return mean, model.loadings, model.noise
