"""Kernels that are read from others without a copy: rescaled, permuted, or only some of them."""

from collections.abc import Sequence

import numpy as np

from mkl_cvx._typing import Floats, Index, Ints
from mkl_cvx.kernels.grams import Grams


class _Derived(Grams):
    """Square kernels that are read from others."""

    def __init__(self, whole: Grams) -> None:
        self.whole, self.names, self.shape, self.square = whole, whole.names, whole.shape, True
        self.compiled, self.width, self.held = whole.compiled, whole.width, whole.held
        self.compact = whole.compact
        self.present = self.present_columns = whole.present


class RescaledGrams(_Derived):
    """factors[k] K_k."""

    def __init__(self, whole: Grams, factors: Floats) -> None:
        super().__init__(whole)
        self.factors = factors

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        values = self.whole.block(rows, cols, kernels)
        values *= self.factors[slice(None) if kernels is None else kernels, None, None]
        return values

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        values = self.whole.pairs(i, j, kernels)
        values *= self.factors[slice(None) if kernels is None else kernels, None]
        return values

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        return self.whole.combined_block(rows, cols, mu * self.factors)


class PermutedGrams(_Derived):
    """K_k(order[i], order[j]) for the ``moved`` kernels, and K_k(i, j) for the others."""

    def __init__(self, whole: Grams, moved: Sequence[int], order: Ints) -> None:
        super().__init__(whole)
        self.order, self.moved = order, np.isin(np.arange(len(whole.names)), moved)
        if whole.present is not None:
            present = np.where(self.moved[:, None], whole.present[:, order], whole.present)
            self.present = self.present_columns = present

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        values, (where, moved) = self.whole.block(rows, cols, kernels), self._among(kernels)
        if len(moved):
            values[where] = self.whole.block(self.order[rows], self.order[cols], moved)
        return values

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        values, (where, moved) = self.whole.pairs(i, j, kernels), self._among(kernels)
        if len(moved):
            values[where] = self.whole.pairs(self.order[i], self.order[j], moved)
        return values

    def _among(self, kernels: Ints | None) -> tuple[Ints, Ints]:
        """The moved ones of some kernels: their places among those, and among all."""
        kernels = np.arange(len(self.names)) if kernels is None else kernels
        where = np.flatnonzero(self.moved[kernels])
        return where, kernels[where]


class SelectedGrams(_Derived):
    """Some of the kernels of square `Grams`. Nothing is copied, and no other is evaluated."""

    def __init__(self, whole: Grams, chosen: Ints) -> None:
        super().__init__(whole)
        self.chosen, self.names = chosen, [whole.names[k] for k in chosen]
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
