"""What a bank keeps of its training points."""

from dataclasses import dataclass

import numpy as np

from mkl_cvx._typing import Data
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts


@dataclass(frozen=True)
class BankState:
    """The training points with their kernels, and the statistics that centre and scale those."""

    basis: DataBasis | StackBasis
    scaling: Scaling
    shifts: Shifts
    has_statistics: bool

    def scaled(self, raw: Grams) -> Grams:
        """Apply the statistics to raw kernels whose columns are the training points."""
        left = self.shifts if raw.square else self.scaling.shifts(raw)
        return ScaledGrams(raw, left, self.shifts)

    def among(self, X: Data) -> tuple[Grams, bool | None]:
        """The fitted kernels among the points of X, and whether the bank was fitted on those.

        The answer is None when only some of them are training points.
        """
        basis = self.basis
        if isinstance(basis, StackBasis):
            raise ValueError("A fitted bank of precomputed kernels cannot compare new points.")
        points, training = basis.schema.encode(X), basis.points.numbers
        if "object" not in basis.schema.kinds and np.array_equal(points.numbers, training):
            return self.scaled(basis.training()), True
        seen = set(map(bytes, training))
        found = {bytes(row) in seen for row in points.numbers}
        unknown = len(found) > 1 or "object" in basis.schema.kinds
        return basis.among(points, self.scaling), None if unknown else found.pop()
