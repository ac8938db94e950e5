"""The seam between the data and the solvers: a risk's value, its local model and its bounds."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline
from mkl_cvx.model import Loss
from mkl_cvx.solvers.arguments import Argument
from mkl_cvx.solvers.limits import Limits


class Evaluation(NamedTuple):
    """A risk's value, and how far rounding may have moved it. On points, also its machines."""

    value: float
    rounding: float = 0.0
    machines: tuple[Floats, Floats] | None = None


class LinearBound(NamedTuple):
    """risk(x) >= constant - g.x at every x, as some multipliers prove.

    ``sizes()`` is the total size of the terms in each entry of g, which excuses their rounding.
    ``duals(factor, space)`` gives the multipliers of a factor times the bound; it pickles.
    """

    constant: float
    g: Floats
    sizes: Callable[[], Floats] | None
    duals: Callable[[float, Any], Floats] | None

    def composed(self, argument: Argument) -> "LinearBound":
        """The bound in the columns of x that the risk's argument reads."""
        if argument.matrix is None:
            return self
        own, shifts = self.sizes or (lambda: np.abs(self.g)), self.g * argument.offset
        constant = self.constant - float(shifts.sum() + 1e-15 * np.abs(shifts).sum())
        g = argument.pulled(self.g)
        return LinearBound(constant, g, lambda: argument.pulled_sizes(own()), self.duals)


class Line(NamedTuple):
    """A model along a step d: its slope, its rise and itself at x + t d, for t in [0, 1].

    ``multipliers()`` are those that the quadratic model predicts at x + d. Where d minimises that
    model they are stationary exactly, so their bound errs only by the square of the step.
    That fails by the weight that had to be ``clipped`` to keep them within their limits.
    """

    slope: Callable[[float], float]
    rise: Callable[[float], float]
    at: Callable[[float], Any]
    multipliers: Callable[[], object]
    clipped: float = 0.0


class Model(ABC):
    """A risk with its kinks smoothed. Near x it is about value - g.d + d'Hd / 2 at x + d.

    Attributes
    ----------
    x, g : arrays with an entry for each of the risk's columns
    value : float
        Infinite where the loss overflows.
    error : float
        What the smoothing costs a bound.
    complete : bool
        Whether it accounts for every row, and not for a sample.
    resolution : float or None
        A step that gains less is not worth taking before the next update. None if there is
        nothing to update.
    curvature : float
        The size of H for columns of size 1, against which steps are damped.
    """

    x: Floats
    g: Floats
    value: float
    error: float
    resolution: float | None
    curvature: float
    complete: bool

    @abstractmethod
    def hessian(self, columns: Ints, damping: float) -> Floats:
        """H on some columns. A ``damping`` in (0, 1] allows an estimate that anticipates kinks."""

    @abstractmethod
    def line(self, d: Floats) -> Line:
        """The model along a step."""

    @abstractmethod
    def updated(self, goal: float, true_error: float) -> Self:
        """The next model at x, on the way to an error below a goal.

        ``true_error`` is what an attempt at a proof has just measured on all rows, or else 0.
        """


class Risk(ABC):
    """The data's part of a problem: a convex function of some columns.

    Attributes
    ----------
    loss : Loss
        A risk has a model only if its loss is separable.
    memory : float
        The bytes that a solver may take, beside what the space keeps.
    """

    loss: Loss
    limits: Limits
    memory: float

    @property
    @abstractmethod
    def floor(self) -> float:
        """A value that the risk never falls below; perhaps minus infinity."""

    @abstractmethod
    def spread(self) -> Floats:
        """For each column, how fast the margins change with its weight."""

    @abstractmethod
    def evaluate(self, x: Floats, deadline: Deadline | None = None) -> Evaluation:
        """The exact value at x."""

    @abstractmethod
    def model(self, x: Floats, warm: bool) -> Model:
        """The first model of a solve. A ``warm`` x is believed to be near the optimum."""

    @abstractmethod
    def linear_bound(self, multipliers: Any) -> LinearBound:
        """What some multipliers prove. They are first moved to where the loss allows them."""

    def knows(self, x: Floats) -> bool:
        """Whether `evaluate` costs next to nothing at x."""
        return False

    @abstractmethod
    def gradient(self, x: Floats) -> Floats:
        """A subgradient at x."""

    def estimate(self, x: Floats) -> float:
        """The value at x, roughly and cheaply; by default unknown."""
        return np.inf

    def guess(self) -> Floats | None:
        """Weights that make a better start than zero."""
        return None


def step_length(slope: Callable[[float], float], start: float, flat: float) -> float:
    """Where on [0, 1] a rising slope is within a share ``flat`` of its ``start`` from 0.

    It takes secant steps that keep off the ends of the bracket.
    """
    if not start < 0:
        return 0.0
    low, high, t = (0.0, start), (1.0, np.inf), 1.0
    for _ in range(40):
        value = slope(t)
        if abs(value) <= -flat * start or (t == 1 and value < 0):
            return t
        level = value > 0.9 * high[1]  # a secant crawls where the slope has levelled off
        low, high = ((t, value), high) if value < 0 else (low, (t, value))
        share = low[1] / (low[1] - high[1]) if high[1] < np.inf and not level else 0.0
        t = low[0] + (high[0] - low[0]) * float(np.clip(share, 1 / 3 if low[0] else 1 / 16, 0.9))
    return low[0]
