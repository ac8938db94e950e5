"""Kernel ridge regression, on real outputs or on one-hot classes."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.learn.machines.base import Machine, TrainingKernel


class Ridge(Machine):
    """Least squares with a free intercept; C is 1 / alpha of scikit-learn's ridge."""

    grid = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4)

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Any, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        classes = np.unique(y) if y.ndim == 1 else None
        Y = y if classes is None else 1.0 * (y[:, None] == classes)
        return (cls(classes, *ridge) for ridge in kernel.ridges(Y, Cs, weights))
