"""Losses on the margin m = s K_mu(x, z) of a pair."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import entr, expit

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats


class Loss(ABC):
    """A convex loss f, as a cvxpy expression and as its numeric twin.

    A loss may offer more, which buys speed and a certificate: `pressure` and `dual` if
    ``has_dual``, a `kink` if it is a hinge, and `curvature` if it is ``smooth``.
    """

    has_dual = False
    smooth = False
    pressure_range = (-np.inf, np.inf)

    @abstractmethod
    def expression(self, margins: Any) -> Any:
        """F of each margin, as a cvxpy expression."""

    @abstractmethod
    def value(self, margins: Floats) -> Floats:
        """F of each margin."""

    @property
    def kink(self) -> float | None:
        """k, if the loss is max(0, k - m)."""
        return None

    def pressure(self, margins: Floats) -> Floats:
        """Minus a subgradient, u = -f'(m): the multiplier of a pair over its weight."""
        raise NotImplementedError

    def curvature(self, margins: Floats) -> Floats:
        """f''(m)."""
        raise NotImplementedError

    def dual(self, pressure: Floats) -> Floats:
        """Min over m of f(m) + u m, for each u in ``pressure_range``."""
        raise NotImplementedError


@dataclass(frozen=True)
class Hinge(Loss):
    """f(m) = max(0, margin - m).

    Parameters
    ----------
    margin : float, default 1
    """

    margin: float = 1.0

    has_dual = True
    pressure_range = (0.0, 1.0)

    def __post_init__(self) -> None:
        positive("margin", self.margin)

    @property
    def kink(self) -> float:
        return self.margin

    def expression(self, margins: Any) -> Any:
        return cp.pos(self.margin - margins)

    def value(self, margins: Floats) -> Floats:
        return np.maximum(self.margin - margins, 0)

    def pressure(self, margins: Floats) -> Floats:
        return (margins < self.margin).astype(float)

    def dual(self, pressure: Floats) -> Floats:
        return self.margin * pressure


@dataclass(frozen=True)
class Squared(Loss):
    """f(m) = (margin - m)^2.

    Parameters
    ----------
    margin : float, default 1
    """

    margin: float = 1.0

    has_dual = smooth = True

    def __post_init__(self) -> None:
        positive("margin", self.margin)

    def expression(self, margins: Any) -> Any:
        return cp.square(self.margin - margins)

    def value(self, margins: Floats) -> Floats:
        return self.pressure(margins) ** 2 / 4

    def pressure(self, margins: Floats) -> Floats:
        return 2 * (self.margin - margins)

    def curvature(self, margins: Floats) -> Floats:
        return np.full_like(margins, 2)

    def dual(self, pressure: Floats) -> Floats:
        return self.margin * pressure - pressure**2 / 4


@dataclass(frozen=True)
class SquaredHinge(Squared):
    """f(m) = max(0, margin - m)^2.

    Parameters
    ----------
    margin : float, default 1
    """

    pressure_range = (0.0, np.inf)

    def expression(self, margins: Any) -> Any:
        return cp.square(cp.pos(self.margin - margins))

    def pressure(self, margins: Floats) -> Floats:
        return 2 * np.maximum(self.margin - margins, 0)

    def curvature(self, margins: Floats) -> Floats:
        return np.where(margins < self.margin, 2.0, 0.0)


@dataclass(frozen=True)
class Logistic(Loss):
    """f(m) = ln(1 + exp(-m))."""

    has_dual = smooth = True
    pressure_range = (0.0, 1.0)

    def expression(self, margins: Any) -> Any:
        return cp.logistic(-margins)

    def value(self, margins: Floats) -> Floats:
        return np.logaddexp(0, -margins)

    def pressure(self, margins: Floats) -> Floats:
        return np.asarray(expit(-margins))

    def curvature(self, margins: Floats) -> Floats:
        u = self.pressure(margins)
        return u * (1 - u)

    def dual(self, pressure: Floats) -> Floats:
        return np.asarray(entr(pressure) + entr(1 - pressure))
