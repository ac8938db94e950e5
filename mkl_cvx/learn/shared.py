"""For the packages above: estimators that share their training kernels, and what a model reads."""

from collections.abc import Hashable
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from mkl_cvx._typing import Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.learn.plan import plan
from mkl_cvx.learn.predictor import MKLPredictor
from mkl_cvx.learn.training import Training

__all__ = [
    "Outcomes",
    "Training",
    "basis_of",
    "fit_prepared",
    "place",
    "plan",
]

P = TypeVar("P", bound=MKLPredictor)


def fit_prepared(
    estimator: P,
    training: Training,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    memory: dict[Hashable, Any] | None = None,
) -> P:
    """The same as ``estimator.fit(training.X, y, ...)``, on kernels that are already computed.

    Fits that differ only in lam or C can be given one ``memory``, an empty dict at first. They then
    share their inner folds, and each solve starts from the last one on the same points.
    """
    return estimator._fit(training.X, y, sample_weight, groups, training, memory)


def place(estimator: MKLPredictor, positions: Ints) -> None:
    """Say which rows of a user's data it will be fitted on, so that ``task.index`` counts those."""
    estimator._positions = positions


def basis_of(model: MKLPredictor) -> Basis:
    """What a fitted model compares new points with: its schema, and the kernels in use."""
    return model._combination.basis
