"""For the packages above: estimators that share their training kernels, and what a model reads."""

from typing import Any, TypeVar

from mkl_cvx.learn.plan import plan
from mkl_cvx.learn.predictor import MKLPredictor
from mkl_cvx.learn.training import Training

__all__ = ["Training", "basis_of", "fit_prepared", "plan"]

P = TypeVar("P", bound=MKLPredictor)


def fit_prepared(
    estimator: P, training: Training, y: Any, sample_weight: Any = None, groups: Any = None
) -> P:
    """The same as ``estimator.fit(training.X, y, ...)``, on kernels that are already computed."""
    return estimator._fit(training.X, y, sample_weight, groups, training)


def basis_of(model: MKLPredictor) -> Any:
    """What a fitted model compares new points with: its schema, and the kernels in use."""
    return model._combination.basis
