"""A separable loss as hinges plus a smooth rest, and the lines that provably lie below it.

    f(m) = sum_k jumps_k max(0, kinks_k - m) + rest(m)

The built-in losses state their kink or their derivatives. A loss of the user's is known only by its
values, from which its kinks are found by bisection, and its derivatives by finite differences.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.model import Loss

# The step of a finite difference, relative to the margin. Its error, step^2, then about equals the
# rounding error, 1e-15 / step.
_STEP = 2e-5
_MOST_KINKS = 8


@dataclass(frozen=True)
class Pieces:
    """The hinges of a loss. Unless it is ``curved``, its rest is the line constant + slope m.

    For a loss that is not curved, the pieces are themselves lines below it. For a curved one they
    only guide the solver. ``unit`` is the size of a change of the margins that matters.
    """

    loss: Loss
    kinks: Floats
    jumps: Floats
    curved: bool = False
    constant: float = 0.0
    slope: float = 0.0
    unit: float = 1.0

    @staticmethod
    @np.errstate(all="ignore")
    def of(loss: Loss, unit: float = 1.0) -> "Pieces":
        """Split a loss."""
        if loss.kink is not None:
            return Pieces(loss, np.array([loss.kink]), np.ones(1), unit=unit)
        smooth = Pieces(loss, np.zeros(0), np.zeros(0), curved=True, unit=unit)
        return smooth if _has_derivatives(loss) else smooth._with_kinks()

    @cached_property
    def floor(self) -> float:
        """A value that the loss never falls below; perhaps minus infinity."""
        if self.loss.nonnegative:
            return 0.0
        u, constants = self.lines(np.zeros(1), np.ones(1))
        return float(constants[0]) if abs(u[0]) < 1e-300 else -np.inf

    def rest(self, margins: Floats) -> tuple[Floats, Floats, Floats]:
        """The value, the slope and the curvature of a curved loss's rest."""
        loss = self.loss
        if _has_derivatives(loss):
            return loss.value(margins), loss.slope(margins), loss.curvature(margins)
        h = _STEP * self._sizes(margins)
        left, middle, right = (self._rest(m) for m in (margins - h, margins, margins + h))
        slopes, bend = (right - left) / (2 * h), (left + right) - 2 * middle
        # The hinges are found only to some digits, so the rest is not smooth to the last one.
        noise = self._noise(margins, middle, slopes) + 1e-9 * self.jumps.sum() * h
        return middle, slopes, np.where(bend > noise, bend, 0.0) / (h * h)

    def slopes(self, margins: Floats) -> Floats:
        """A subgradient of the loss at each margin, or nearly one."""
        if self.loss.offers("slope"):
            return self.loss.slope(margins)
        rest = self.rest(margins)[1] if self.curved else self.slope
        return np.asarray(rest - self.jumps @ (margins < self.kinks[:, None]))

    @np.errstate(all="ignore")
    def lines(self, u: Floats, margins: Floats) -> tuple[Floats, Floats]:
        """Multipliers as near to u as the loss allows, and constants with f(m) >= constant - u m.

        The ``margins`` say where the loss has about these slopes. They only guide the search.
        """
        if not self.curved:
            order = np.argsort(-self.kinks)
            knots = np.cumsum([-self.slope, *self.jumps[order]])
            u = np.clip(u, knots[0], knots[-1])
            first = self.constant - self._overshoot
            return u, np.interp(u, knots, np.cumsum([first, *(self.jumps * self.kinks)[order]]))
        if self.loss.offers("slope", "conjugate"):
            slopes = np.clip(-u, *self.loss.slope_range)
            return -slopes, -self.loss.conjugate(slopes)
        slopes, constants, left = -u, np.empty(len(u)), np.arange(len(u))
        for reach in _STEP * 6.0 ** np.arange(9):
            found, constants[left] = self._between(-u[left], margins[left], reach)
            slopes[left], left = found, left[found != -u[left]]
            if not len(left):
                break
        return -slopes, constants

    @cached_property
    def _overshoot(self) -> float:
        """How far rounding has left the pieces above a loss that is not curved, at their kinks."""
        if self.loss.kink is not None or not len(kinks := self.kinks):
            return 0.0
        hinges = self.jumps @ np.maximum(kinks[:, None] - kinks, 0)
        above = self.constant + self.slope * kinks + hinges - self.loss.value(kinks)
        return float(above.max(initial=0))

    def _between(self, wanted: Floats, margins: Floats, reach: float) -> tuple[Floats, Floats]:
        """The mixtures of the tangents on both sides of the margins whose slopes are nearest."""
        h = reach * self._sizes(margins)
        (low, first, slack), (high, second, more) = (
            self._tangents(margins + side * h, h / 3) for side in (-1, 1)
        )
        share = np.where(high > low, np.clip((wanted - low) / (high - low), 0, 1), 0.0)
        values = first + low * h
        values = np.where(share > 0, values + share * (second - high * h - values), values)
        slopes = np.clip(wanted, low - slack, np.fmax(low, high) + more)
        return slopes, values - slopes * margins

    def _tangents(self, margins: Floats, h: Floats) -> tuple[Floats, Floats, Floats]:
        """The slopes and values of lines below the loss, and how far rounding blurs those slopes.

        With s the slope of the chord over m +- h, and d = f(m - h) - 2 f(m) + f(m + h), convexity
        gives f(z) >= f(m) - d / 2 + s (z - m) for every z. An error in s tilts that line, which is
        allowed for as far as the margin moves by ten times its size.
        """
        left, middle, right = (self.loss.value(m) for m in (margins - h, margins, margins + h))
        slopes, bend = (right - left) / (2 * h), np.maximum((left + right) - 2 * middle, 0)
        noise = self._noise(margins, middle, slopes)
        blur = noise / (5 * h)
        return slopes, middle - bend / 2 - noise - 20 * blur * self._sizes(margins), blur

    def _noise(self, margins: Floats, values: Floats, slopes: Floats) -> Floats:
        return 1e-15 * np.abs(values) + 4e-16 * np.abs(margins * slopes) + self.loss.rounding

    def _sizes(self, margins: Floats) -> Floats:
        return np.maximum(np.abs(margins - 1), self.unit)

    def _rest(self, margins: Floats) -> Floats:
        values = self.loss.value(margins)
        for kink, jump in zip(self.kinks, self.jumps, strict=True):
            values = values - jump * np.maximum(kink - margins, 0)
        return values

    def _with_kinks(self) -> "Pieces":
        """Find the jumps of the slope within 1e6 units of 1, by halving the cells of a grid."""

        def slopes(margins: Floats) -> Floats:
            h = 1e-7 * self._sizes(margins)
            ends = self.loss.value(np.concatenate([margins - h, margins + h])).reshape(2, -1)
            return np.asarray((ends[1] - ends[0]) / (2 * h))

        # The odd ends keep every round number off the edges.
        edges = 1 + self.unit * np.sinh(np.linspace(-14.5031, 14.5317, 600))
        low, high, at_edges = edges[:-1], edges[1:], slopes(edges)
        left, right, rises = at_edges[:-1], at_edges[1:], np.diff(at_edges)
        for _ in range(12):
            slope = slopes(middle := (low + high) / 2)
            first = slope - left > right - slope
            low, left = np.where(first, low, middle), np.where(first, left, slope)
            high, right = np.where(first, middle, high), np.where(first, slope, right)
        low, high = 2 * low - high, 2 * high - low
        left, right = slopes(low), slopes(high)
        noise = 1e-6 * np.abs(left) + 1e-7 * np.abs(self.loss.value(low)) / self._sizes(low)
        sharp = np.flatnonzero(right - left > 0.1 * rises + noise + 1e8 * self.loss.rounding)
        sharp = sharp[np.isfinite(rises[sharp])]
        sharp = np.sort(sharp[np.argsort((left - right)[sharp])[:_MOST_KINKS]])
        low, high, left, right = low[sharp], high[sharp], left[sharp], right[sharp]
        # A kink is where the tangents on its two sides meet.
        rise = self.loss.value(low) - self.loss.value(high) + right * (high - low)
        kinks = low + rise / (right - left)
        # Its jump does not shrink on a closer look, as that of |m|^1.1 does.
        near, far = (
            slopes(kinks + reach * self._sizes(kinks)) - slopes(kinks - reach * self._sizes(kinks))
            for reach in (1e-6, 1e-4)
        )
        kinks, jumps = kinks[near > 0.9 * far], near[near > 0.9 * far]
        if len(kinks) and rises.sum() - jumps.sum() < 1e-5 * rises.sum():
            return self._polygon(kinks)
        return Pieces(self.loss, kinks, jumps, curved=True, unit=self.unit)

    def _polygon(self, kinks: Floats) -> "Pieces":
        """Long chords give the pieces between sorted kinks to the last digit."""
        beyond = 3 * max(self.unit, np.abs(kinks - 1).max())
        ends = np.r_[kinks[0] - beyond, kinks, kinks[-1] + beyond]
        middles = (ends[:-1] + ends[1:]) / 2
        slopes, values, _ = self._tangents(middles, np.diff(ends) / 4)
        constants, jumps = values - slopes * middles, np.diff(slopes)
        kinks = -np.diff(constants) / jumps
        return Pieces(self.loss, kinks, jumps, False, constants[-1], slopes[-1], self.unit)


def balanced(pulls: Floats, fixed: float = 0.0) -> Floats:
    """Shares in [0, 1] with sum(shares pulls) + fixed = 0, as the multipliers of a free bias need.

    Only the heavier side gives way.
    """
    heavier = pulls * (excess := pulls.sum() + fixed) > 0
    return np.where(heavier, np.clip(1 - excess / (pulls[heavier].sum() or 1), 0, 1), 1.0)


def _has_derivatives(loss: Loss) -> bool:
    return loss.offers("slope", "curvature")
