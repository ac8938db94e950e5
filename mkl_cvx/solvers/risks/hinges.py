"""A sum of hinges on rows in memory, smoothed by the method of multipliers.

With slack r = target - a.x, a multiplier u in [0, 1] for each row, and a width h, the augmented
Lagrangian of sum c max(0, r) is

    sum c (v r - h (v - u)^2 / 2),    where v = clip(u + r / h, 0, 1).

Its gradient is -A'(c v), and only the rows with 0 < v < 1 have curvature. Setting u = v after each
minimisation makes the minimiser converge to that of the hinges themselves.

References
----------
Y. Yan and Q. Li, "An efficient augmented Lagrangian method for support vector machine",
arXiv:1912.06800, 2019.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.risks.base import Line

# Each update of the multipliers divides the width by at most this.
_SHRINK = 5
# Rows are screened out only if at most this share is left; otherwise copying them costs more.
_SCREENED_SHARE = 0.35
# Below this width, relative to the margins, their rounding errors would move the multipliers.
_NARROWEST = 1e-7


@dataclass(frozen=True)
class Hinges:
    """The smoothed hinges at x. The offsets of the ``rows`` are minus the targets.

    While steps are short, only the rows ``near`` the kink are updated. The others stay on their
    side of it, as they were in ``whole``, and so add a linear function: a ``constant``, and their
    part of g.
    """

    rows: Block
    x: Floats
    u: Floats
    width: float
    slack: Floats
    v: Floats
    g: Floats
    whole: "Hinges | None" = None
    near: Ints | None = None
    radius: float = np.inf
    constant: float = 0.0

    @staticmethod
    def at(rows: Block, x: Floats, u: Floats, width: float) -> "Hinges":
        """The hinges on all rows."""
        slack = -rows.margins(x)
        v = np.clip(u + slack / width, 0, 1)
        return Hinges(rows, x, u, width, slack, v, rows.row_sum(rows.weights * v))

    @property
    def unscreened_rows(self) -> Block:
        return (self.whole or self).rows

    @cached_property
    def curved(self) -> Ints:
        """The rows that have curvature."""
        return np.flatnonzero((self.v > 0) & (self.v < 1))

    @cached_property
    def mass(self) -> float:
        """The weight of the curved rows, or else of about one row."""
        weights = self.rows.weights
        return float(weights[self.curved].sum() + weights[:100].mean()) + 1e-300

    @cached_property
    def error(self) -> float:
        """How far the hinges lie above the linear bound that v proves, at x."""
        slack, v = self.slack[self.curved], self.v[self.curved]
        crossed = np.flatnonzero(np.abs(self.v - (self.slack > 0)) == 1)
        weights = self.rows.weights
        lost = weights[self.curved] @ (np.maximum(slack, 0) - v * slack)
        return float(lost + weights[crossed] @ np.abs(self.slack[crossed]))

    @cached_property
    def value(self) -> float:
        """The hinges' linear bound at x, less the proximal term."""
        proximal = self.width / 2 * self.rows.weights @ (self.v - self.u) ** 2
        alpha = self.rows.weights * self.v
        return float(self.constant + alpha @ targets(self.rows) - self.g @ self.x - proximal)

    def hessian(self, columns: Ints, damping: float) -> Floats:
        """A' diag(c) A / h over the curved rows.

        With ``damping``, the rows that would be curved next count too, by less the further off they
        are. If the curved rows are very many, a sample of them estimates the sum.
        """
        some, weights, w = self.curved, self.rows.weights, len(columns)
        if not damping:
            weights = weights[some]
        elif len(some) > 3 * w + 50:
            some = some[:: 1 + len(some) // (500 + min(20 * w, 2500))]
            weights = weights[some] * (self.mass / (weights[some].sum() + 1e-300))
        else:
            distance = np.abs(self.u + self.slack / self.width - 0.5) - 0.5
            count = min(len(some) + 2 * w + 20, len(distance))
            some = np.argpartition(distance, count - 1)[:count]
            off = distance[some]
            weights = weights[some] * np.where(off < 0, 1, damping / (1 + off.clip(0)) ** 2)
        scaled: Floats = self.rows.cells(some, columns)
        scaled *= np.sqrt(weights / self.width)[:, None]
        return scaled.T @ scaled

    def line(self, d: Floats) -> Line:
        """Along a step, only the rows whose multipliers change cost any work."""
        rows, h, change = self.rows, self.width, self.rows.product(d)
        if self.whole is not None and self._leaves_radius(change):
            return self.unscreened().line(d)
        start = self.u + self.slack / h
        moving = np.flatnonzero(np.clip(start - change / h, 0, 1) != self.v)
        start, rate, v = start[moving], change[moving] / h, self.v[moving]
        pulls, first = rows.weights[moving] * change[moving], -float(self.g @ d)

        def slope(t: float) -> float:
            return first - float(pulls @ (np.clip(start - t * rate, 0, 1) - v))

        def rise(t: float) -> float:
            new = np.clip(end := start - t * rate, 0, 1)
            return first * t + h * float(rows.weights[moving] @ ((new - v) * (end - (new + v) / 2)))

        def at(t: float) -> Hinges:
            new = self.v.copy()
            new[moving] = np.clip(start - t * rate, 0, 1)
            g = self._moved_g(new, moving[new[moving] != v])
            return replace(self, x=self.x + t * d, slack=self.slack - t * change, v=new, g=g)

        predicted = self.v[self.curved] - change[self.curved] / h
        allowed = np.clip(predicted, 0, 1)

        def multipliers() -> Floats:
            v = self.v.copy()
            v[self.curved] = allowed
            return self.scattered(v)

        return Line(
            slope,
            rise,
            at,
            multipliers,
            float(rows.weights[self.curved] @ np.abs(predicted - allowed)),
        )

    def updated(self, goal: float) -> "Hinges":
        """Set u = v and narrow the width. Then screen out the rows that lie far from the kink."""
        whole = self.unscreened()
        rows, slack, width = whole.rows, whole.slack, whole.width
        if self.error > goal:  # the error falls as the square of the width
            shrink = min(_SHRINK, (self.error / goal) ** 0.5)
            sizes = np.abs(slack[whole.curved]) + np.abs(targets(rows)[whole.curved])
            width = min(width, max(width / shrink, _NARROWEST * sizes.max(initial=0)))
        v = np.clip(whole.v + slack / width, 0, 1)
        g = whole._moved_g(v, np.flatnonzero(v != whole.v))
        new = Hinges(rows, self.x, whole.v, width, slack, v, g)
        # Keep at least 500 rows, as their drift is used to estimate that of the screened rows.
        distance, least = np.abs(slack), min(len(rows) - 1, 500 + 2 * len(whole.curved))
        radius = max(2 * whole.width, np.partition(distance, least)[least])
        near = np.flatnonzero(distance <= radius)
        if len(near) > _SCREENED_SHARE * len(rows):
            return new
        parts = new.u[near], width, slack[near], v[near], g
        alpha = rows.weights * v
        alpha[near] = 0
        constant = float(alpha @ targets(rows))
        return Hinges(rows.take(near), self.x, *parts, new, near, radius, constant)

    def unscreened(self) -> "Hinges":
        """The same model on all rows. Its slacks are computed anew, as steps add up rounding."""
        whole = self.whole or self
        slack = -whole.rows.margins(self.x)
        v = np.clip(whole.u + slack / whole.width, 0, 1)
        g = whole._moved_g(v, np.flatnonzero(v != whole.v))
        return replace(whole, x=self.x, slack=slack, v=v, g=g)

    def scattered(self, v: Floats) -> Floats:
        """Multipliers for all rows, from those of the rows that are not screened out."""
        if self.whole is None:
            return v
        every = self.whole.v.copy()
        every[self.near] = v
        return every

    def _leaves_radius(self, change: Floats) -> bool:
        """Whether the margins move so far from where rows were screened that some will cross."""
        assert self.whole is not None
        drift = np.abs(self.slack - change - self.whole.slack[self.near])
        return bool(np.count_nonzero(drift > self.radius) > 0.01 * len(drift))

    def _moved_g(self, v: Floats, changed: Ints) -> Floats:
        rows = self.rows
        if 5 * len(changed) < len(rows):
            alpha = rows.weights[changed] * (v[changed] - self.v[changed])
            return self.g + rows.take(changed).row_sum(alpha)
        return self.g + rows.row_sum(rows.weights * (v - self.v))


def targets(rows: Block) -> Floats:
    """The products a.x at which some rows of hinges are on their kinks."""
    assert rows.offsets is not None
    return -rows.offsets
