"""Training points with their kernels: computed once, and rescaled for each inner fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.labels import class_codes
from mkl_cvx.data.points import count_points
from mkl_cvx.execution import DEFAULT_MEMORY, check_dense
from mkl_cvx.kernels.bank import KernelBank, Kernels, as_bank, fit_copy, is_precomputed
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts

# A stack up to this size is kept in memory; a larger one is recomputed in tiles.
STACK_BYTES = DEFAULT_MEMORY / 2


@dataclass(frozen=True)
class Training:
    """Raw kernels between labelled points, with the statistics of exactly those points.

    ``y`` numbers the classes in order of appearance, and ``weights`` holds the class weight of
    each point. ``bank`` is fitted on the outermost training set.
    """

    bank: KernelBank
    raw: Grams
    scaling: Scaling
    shifts: Shifts
    y: Ints
    weights: Floats

    @classmethod
    def prepare(cls, kernels: KernelBank | Kernels, X: Data, y: Any) -> "Training":
        """Fit a copy of the bank."""
        bank = as_bank(kernels)
        if not is_precomputed(bank):  # fail before computing the kernels
            n = len(class_codes(y, count_points(X)))
            check_dense((n, n))
        bank, raw = fit_copy(bank, X, STACK_BYTES)
        codes = class_codes(y, raw.shape[0])
        return cls(bank, raw, bank.state_.scaling, bank.state_.shifts, codes, np.ones(len(codes)))

    @cached_property
    def grams(self) -> Grams:
        """The centred and normalised kernels."""
        return ScaledGrams(self.raw, self.shifts, self.shifts).stored(STACK_BYTES)

    def scaled(self, raw: Grams) -> Grams:
        """Centre and normalise raw kernels between other points and these."""
        raw = raw.stored(STACK_BYTES)
        return ScaledGrams(raw, self.scaling.shifts(raw), self.shifts).stored(STACK_BYTES)

    def folds(self, splits: list[tuple[Ints, Ints]]) -> Iterator[tuple["Training", Grams, Ints]]:
        """For each split: its training part, the kernels of the held-out points, and those."""
        for train, held_out in splits:
            raw = self.raw.take(train, train)
            scaling, shifts = Scaling.fit(raw, self.scaling.center, self.scaling.normalize)
            y, weights = self.y[train], self.weights[train]
            part = replace(self, raw=raw, scaling=scaling, shifts=shifts, y=y, weights=weights)
            yield part, part.scaled(self.raw.take(held_out, train)), held_out

    def combined(self, mu: Floats) -> tuple[Floats, float]:
        """The kernel sum_k mu_k K_k at a mean diagonal of 1, and the factor that took it there."""
        K = self.grams.combine(mu)
        size = np.abs(K.diagonal()).mean() or np.abs(K).max() or 1.0
        K /= size
        return K, float(1 / size)
