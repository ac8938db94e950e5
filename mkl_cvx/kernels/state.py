"""What a bank keeps of its training points."""

from dataclasses import dataclass

from mkl_cvx._typing import Data
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts
from mkl_cvx.kernels.grams.rank_one import scaled_training


@dataclass(frozen=True)
class BankState:
    """The training points with their kernels, and the statistics that centre and scale those."""

    basis: DataBasis | StackBasis
    scaling: Scaling
    shifts: Shifts
    has_statistics: bool

    def scaled(self, raw: Grams) -> Grams:
        """Apply the statistics to raw kernels whose columns are the training points."""
        if raw.square:
            return scaled_training(raw, self.scaling.center, self.shifts)
        return ScaledGrams(raw, self.scaling.shifts(raw), self.shifts)

    def among(self, X: Data) -> tuple[Grams, bool | None]:
        """The fitted kernels among the points of X, and whether the bank was fitted on those.

        The answer is None when only some of them are training points.
        """
        basis = self.basis
        if isinstance(basis, StackBasis):
            raise ValueError("A fitted bank of precomputed kernels cannot compare new points.")
        points = basis.encode(X, all_columns=True)
        new, training = basis.keys(points), basis.keys(basis.points)
        if new is not None and new == training:
            return self.scaled(basis.training()), True
        seen = set(training or ())
        found = {key in seen for key in new or ()}
        return basis.among(points, self.scaling), found.pop() if len(found) == 1 else None
