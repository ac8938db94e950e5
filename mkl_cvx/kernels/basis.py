"""The training side of a bank: what it takes to compare new points with the training points."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mkl_cvx._typing import Data, Ints
from mkl_cvx.data.names import distinct
from mkl_cvx.data.points import Points, Schema
from mkl_cvx.kernels.functions.base import Kernel
from mkl_cvx.kernels.functions.custom import as_kernels
from mkl_cvx.kernels.grams import ComputedGrams, Grams, StoredGrams
from mkl_cvx.kernels.grams.scaling import ScaledGrams, Scaling
from mkl_cvx.kernels.grams.stacks import read_cross


@dataclass(frozen=True)
class DataBasis:
    """Kernels bound to the columns of the training points."""

    kernels: list[Kernel]
    schema: Schema
    points: Points

    @classmethod
    def fit(cls, kernels: Any, X: Data, standardize: bool) -> "DataBasis":
        wrapped = as_kernels(kernels)
        names = distinct([kernel.name for kernel in wrapped])
        schema, points = Schema.fit(X, standardize)
        bound = [replace(k.bind(schema), name=name) for k, name in zip(wrapped, names, strict=True)]
        return cls(bound, schema, points)

    def training(self) -> Grams:
        """The raw kernels between the training points."""
        return ComputedGrams(self.kernels, self.points, self.points)

    def against(self, X: Data) -> Grams:
        """The raw kernels between new points and the training points."""
        return ComputedGrams(self.kernels, self.schema.encode(X), self.points)

    def among(self, points: Points, scaling: Scaling) -> Grams:
        """The kernels among new points, centred and normalised with the training statistics."""
        shifts = scaling.shifts(ComputedGrams(self.kernels, points, self.points))
        return ScaledGrams(ComputedGrams(self.kernels, points, points), shifts, shifts)

    def select(self, kernels: Ints) -> "DataBasis":
        return replace(self, kernels=[self.kernels[k] for k in kernels])


@dataclass(frozen=True)
class StackBasis:
    """The shape that precomputed stacks must have, and which of their kernels are read."""

    names: list[str]
    n_train: int
    used: Ints

    def against(self, K: Data) -> Grams:
        """The raw kernels between new points and the training points."""
        grams = read_cross(K, self.names, self.n_train)
        if np.array_equal(self.used, np.arange(len(self.names))):
            return grams
        matrices = [grams.matrices[k] for k in self.used]
        return StoredGrams(matrices, [self.names[k] for k in self.used], square=False)

    def select(self, kernels: Ints) -> "StackBasis":
        return replace(self, used=self.used[kernels])
