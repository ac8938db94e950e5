"""The reference solver's own lower bound, from the mean of the tangents that it has seen."""

from functools import partial

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.kspace import KSpace
from mkl_cvx.model import Loss, Penalty
from mkl_cvx.solvers.core.ledger import Bound


class Tangents:
    """Every tangent of the risk lies below it, and so does their mean: level + sum c slopes a.x."""

    def __init__(self, loss: Loss, weights: Floats, offsets: Floats) -> None:
        self.loss, self.weights, self.offsets = loss, weights, offsets
        self.slopes, self.level, self.count = np.zeros(len(weights)), 0.0, 0

    def add(self, products: Floats) -> Floats:
        """Take the tangent at the products A x, later ones counting for more; return its slopes."""
        margins = products + self.offsets
        slopes = self.loss.slope(margins)
        self.count += 1
        share = 4 / (self.count + 3)
        level = float(self.weights @ (self.loss.value(margins) - slopes * products))
        self.level += share * (level - self.level)
        self.slopes += share * (slopes - self.slopes)
        return slopes

    def bound(self, penalty: Penalty, mu: Floats, g: Floats) -> Bound | None:
        """The least of level + penalty - g.mu, by the conjugate of the penalty or of one part.

        The other parts then give way to their tangents at mu. A conjugate may ask to scale all
        else down, which is safe if that is never negative.
        """
        found, parts = [], penalty.parts
        splits = [(part, parts[:k] + parts[k + 1 :]) for k, part in enumerate(parts)]
        for kept, others in [(penalty, ()), *splits]:
            level, rest = self.level, g
            for other in others:
                slope = other.gradient(mu)
                assert slope is not None
                level, rest = level + other.value(mu) - float(slope @ mu), rest - slope
            shrink, value = kept.conjugate(rest) or (0.0, np.inf)
            if shrink == 1 or (self.loss.nonnegative and all(o.nonnegative for o in others)):
                found.append((shrink * level - value - 1e-14 * (abs(level) + abs(value)), shrink))
        value, shrink = max(found, default=(-np.inf, 0.0))
        if not value > -np.inf:
            return None
        return Bound(value, partial(_listed, -self.slopes), shrink * g, shrink)


def _listed(multipliers: Floats, _: KSpace) -> Floats:
    return multipliers
