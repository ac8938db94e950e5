"""The built-in losses on the margin m of a row."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import entr, expit

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats
from mkl_cvx.model.losses.base import Loss


@dataclass(frozen=True)
class Hinge(Loss):
    """f(m) = max(0, margin - m).

    Parameters
    ----------
    margin : float, default 1
    """

    margin: float = 1.0

    nonnegative = True
    slope_range = (-1.0, 0.0)

    def __post_init__(self) -> None:
        positive("margin", self.margin)

    @property
    def kink(self) -> float:
        return self.margin

    def expression(self, margins: Any) -> Any:
        return cp.pos(self.margin - margins)

    def value(self, margins: Floats) -> Floats:
        return np.maximum(self.margin - margins, 0)

    def slope(self, margins: Floats) -> Floats:
        return -(margins < self.margin).astype(float)

    def conjugate(self, slopes: Floats) -> Floats:
        return self.margin * slopes


@dataclass(frozen=True)
class Squared(Loss):
    """f(m) = (margin - m)^2.

    Parameters
    ----------
    margin : float, default 1
    """

    margin: float = 1.0

    nonnegative = True

    def __post_init__(self) -> None:
        positive("margin", self.margin)

    def expression(self, margins: Any) -> Any:
        return cp.square(self.margin - margins)

    def value(self, margins: Floats) -> Floats:
        return (self.margin - margins) ** 2

    def slope(self, margins: Floats) -> Floats:
        return 2 * (margins - self.margin)

    def curvature(self, margins: Floats) -> Floats:
        return np.full_like(margins, 2)

    def conjugate(self, slopes: Floats) -> Floats:
        return self.margin * slopes + slopes**2 / 4


@dataclass(frozen=True)
class SquaredHinge(Squared):
    """f(m) = max(0, margin - m)^2.

    Parameters
    ----------
    margin : float, default 1
    """

    nonnegative = True
    slope_range = (-np.inf, 0.0)
    conjugate = Squared.conjugate  # the same formula, on fewer slopes

    def expression(self, margins: Any) -> Any:
        return cp.square(cp.pos(self.margin - margins))

    def value(self, margins: Floats) -> Floats:
        return np.maximum(self.margin - margins, 0) ** 2

    def slope(self, margins: Floats) -> Floats:
        return 2 * np.minimum(margins - self.margin, 0)

    def curvature(self, margins: Floats) -> Floats:
        return np.where(margins < self.margin, 2.0, 0.0)


@dataclass(frozen=True)
class Logistic(Loss):
    """f(m) = ln(1 + exp(-m))."""

    nonnegative = True
    slope_range = (-1.0, 0.0)

    def expression(self, margins: Any) -> Any:
        return cp.logistic(-margins)

    def value(self, margins: Floats) -> Floats:
        return np.logaddexp(0, -margins)

    def slope(self, margins: Floats) -> Floats:
        return np.asarray(-expit(-margins))

    def curvature(self, margins: Floats) -> Floats:
        s = self.slope(margins)
        return -s * (1 + s)

    def conjugate(self, slopes: Floats) -> Floats:
        return np.asarray(-entr(-slopes) - entr(1 + slopes))
