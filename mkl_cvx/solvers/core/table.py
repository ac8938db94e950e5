"""Rows in the solvers' hands. A point x is mu, followed by the intercept if there is one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace import Block
from mkl_cvx.kspace.block import sparse_product, take_rows


@dataclass(frozen=True)
class Table:
    """m rows ``factors[t] * values[t]`` with weights c_t."""

    values: Floats
    weights: Floats
    factors: Floats | None = None

    @classmethod
    def of(cls, block: Block, intercept: bool) -> "Table":
        if intercept:
            return cls(np.column_stack([block.rows, block.signs]), block.weights)
        return cls(block.values, block.weights, block.factors)

    @classmethod
    def join(cls, tables: Iterable["Table"]) -> "Table":
        parts = list(tables)
        weights = np.concatenate([part.weights for part in parts])
        rows = np.empty((len(weights), parts[0].values.shape[1]))
        start = 0
        for part in parts:
            out = rows[start : (start := start + len(part))]
            np.multiply(
                part.values, 1.0 if part.factors is None else part.factors[:, None], out=out
            )
        return cls(rows, weights)

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def rows(self) -> Floats:
        return self.values if self.factors is None else self.values * self.factors[:, None]

    def by_column(self) -> "Table":
        """The same rows, laid out so that margins read only the kernels in use."""
        values = np.empty(self.values.shape, order="F")
        for start in range(0, len(self), 512):  # strips keep the transposition in cache
            values[start : start + 512] = self.values[start : start + 512]
        return Table(values, self.weights, self.factors)

    def margins(self, x: Floats) -> Floats:
        margins = sparse_product(self.values, x)
        if self.factors is not None:
            margins *= self.factors
        return margins

    def pull(self, alpha: Floats) -> Floats:
        """A'alpha."""
        return (alpha if self.factors is None else alpha * self.factors) @ self.values

    def take(self, index: Ints) -> "Table":
        factors = None if self.factors is None else self.factors[index]
        return Table(take_rows(self.values, index), self.weights[index], factors)

    def merged(self, groups: Ints) -> "Table":
        """One row for each group: the weighted mean of its rows, carrying their total weight.

        By Jensen's inequality this can only lower the risk, at every x and for any convex loss.
        """
        sums, weights = self.sums(groups)
        present = weights > 0
        return Table(sums[present] / weights[present, None], weights[present])

    def sums(self, groups: Ints) -> tuple[Floats, Floats]:
        """The weighted sum of the rows of each group, and its total weight."""
        m, weights = len(self), np.bincount(groups, self.weights).astype(float)
        members = sparse.csc_array(
            (self.weights, groups, np.arange(m + 1)), shape=(len(weights), m)
        )
        return members @ self.rows, weights

    def distinct(self) -> "Table":
        """Merge repeated rows."""
        if len(self) == 0:
            return self
        rows = self.rows
        direction = np.random.default_rng(0).normal(size=rows.shape[1])
        direction /= np.abs(rows).max(axis=0) + 1e-300
        return self.merged(np.unique(np.round(rows @ direction, 12), return_inverse=True)[1])
