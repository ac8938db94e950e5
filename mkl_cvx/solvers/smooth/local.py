"""A loss near some margins: its slope and curvature, and the lines that provably lie below it."""

from typing import Protocol

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.model import Loss


class Local(Protocol):
    """Every array has an entry for each margin m."""

    values: Floats
    slopes: Floats
    curvatures: Floats

    def predicted(self, change: Floats) -> Floats:
        """The slopes expected after a change in the margins, kept to those that `below` takes."""

    def below(self, slopes: Floats) -> Floats:
        """For each s, a value at m of a line of slope s that lies below the loss everywhere."""

    def shortfall(self, weights: Floats) -> float:
        """The weighted sum of ``values - below(slopes)``."""


def is_smooth(loss: Loss) -> bool:
    """Whether a loss gives its own derivatives and conjugate."""
    return loss.offers("slope", "curvature", "conjugate")


def local(loss: Loss, margins: Floats, width: float) -> Local:
    """From what the loss offers; or else from its values a relative ``width`` to each side."""
    return _Exact(loss, margins) if is_smooth(loss) else _Chords(loss, margins, width)


class _Exact:
    def __init__(self, loss: Loss, margins: Floats) -> None:
        self.loss, self.margins, self.values = loss, margins, loss.value(margins)
        self.slopes, self.curvatures = loss.slope(margins), loss.curvature(margins)

    def predicted(self, change: Floats) -> Floats:
        return np.clip(self.slopes + self.curvatures * change, *self.loss.slope_range)

    def below(self, slopes: Floats) -> Floats:
        return slopes * self.margins - self.loss.conjugate(slopes)

    def shortfall(self, weights: Floats) -> float:
        return 0.0


class _Chords:
    """Three values of a convex function give lines that lie below it.

    With s the slope of the chord over m +- h, and d = f(m - h) - 2 f(m) + f(m + h), convexity
    gives f(z) >= f(m) - d / 2 - h |s' - s| + s' (z - m) for every z and each s' within d / 2h of s.
    """

    def __init__(self, loss: Loss, margins: Floats, width: float) -> None:
        self.h = h = np.maximum(np.abs(margins), 1.0)
        h *= width
        left, self.values, right = (loss.value(m) for m in (margins - h, margins, margins + h))
        self.slopes = (right - left) / (2 * h)
        bend = (left + right) - 2 * self.values
        noise = 1e-15 * np.abs(self.values) + loss.rounding
        self.bend = bend = np.where(bend > noise, bend, 0.0)
        self.curvatures = bend / (h * h)
        # A slope errs by rounding over h, which tilts its line. This covers a move of 10 |m| or 10.
        self.doubt = noise * (1 + 2 / width)

    def predicted(self, change: Floats) -> Floats:
        return np.asarray(self.slopes + self.curvatures * np.clip(change, -self.h / 2, self.h / 2))

    def below(self, slopes: Floats) -> Floats:
        return np.asarray(
            self.values - self.bend / 2 - self.h * np.abs(slopes - self.slopes) - self.doubt
        )

    def shortfall(self, weights: Floats) -> float:
        return float(weights @ self.bend / 2 + weights @ self.doubt)
