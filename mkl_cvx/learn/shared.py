"""For the packages above: estimators that share their training kernels, and what a model reads."""

from typing import TypeVar

from numpy.typing import ArrayLike

from mkl_cvx._typing import Ints
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.learn.plan import plan
from mkl_cvx.learn.predictor import MKLPredictor
from mkl_cvx.learn.task import Sweep
from mkl_cvx.learn.training import Training

__all__ = [
    "Sweep",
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
    groups: ArrayLike | None = None,
    sweep: Sweep | None = None,
) -> P:
    """The same as ``estimator.fit(training.X, y, groups=groups)``, on kernels that are shared."""
    return estimator._fit(training.X, y, None, groups, training, sweep)


def place(estimator: MKLPredictor, positions: Ints) -> None:
    """Say which rows of a user's data it will be fitted on, so that ``task.index`` counts those."""
    estimator._positions = positions


def basis_of(model: MKLPredictor) -> Basis:
    """What a fitted model compares new points with: its schema, and the kernels in use."""
    return model._combination.basis
