"""The augmented Lagrangian of R_j(x) <= t_j, for the risks that are not simply in the objective.

For an excess e = R_j - t_j, a multiplier u >= 0 and a stiffness rho, it is

    (v^2 - u^2) / (2 rho),    where v = max(u + rho e, 0).

That is convex and finite everywhere. So a line search always makes progress, even while a sample
or the smoothing makes a constraint look infeasible.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.risks.base import Model
from mkl_cvx.solvers.statement import FEASIBLE, RiskTerm
from mkl_cvx.solvers.terms import Cut

# The softness stays this many times above the models' error and the tolerance. A stiffer constraint
# would cut short the steps along its boundary.
_SOFTER = 3
# It falls no faster than the error of the hinges does.
_SHRINK = 25


class Epigraphs(NamedTuple):
    """The constraints of some risks. Each array has an entry for each constraint.

    Attributes
    ----------
    risks, places : the risk's number, and where its t stands in x
    u : the multipliers
    scales : the sizes that the multipliers are expected to have
    softness : float
        What changing a multiplier by its scale costs the objective; rho is scale^2 / softness.
    """

    risks: Ints
    places: Ints
    u: Floats
    scales: Floats
    softness: float

    @staticmethod
    def first(terms: Sequence[RiskTerm], values: Floats, size: float) -> "Epigraphs":
        """The initial state: each multiplier's scale times its risk is an equal part of size."""
        risks = np.flatnonzero([term.epigraph is not None for term in terms])
        places = np.array([terms[j].epigraph for j in risks.tolist()], np.intp)
        scales = size / len(terms) / values[risks]
        u = scales * [not terms[j].weight for j in risks.tolist()]
        return Epigraphs(risks, places, u, scales, size / 10)

    @property
    def stiffness(self) -> Floats:
        return self.scales**2 / self.softness

    def added(self, weights: Floats, v: Floats) -> Floats:
        """Each risk's weight in the objective, plus its multiplier if it has one."""
        total = weights.copy()
        total[self.risks] += v
        return total

    def excesses(self, models: Sequence[Model], x: Floats, tol: float) -> Floats:
        """The values e + u / rho, with each limit tightened a little so the true risk meets it."""
        if not len(self.risks):
            return self.u
        values = np.array([models[j].value for j in self.risks])
        margins = np.minimum(tol / 20 / len(models) / self.scales, 1e-6 * np.abs(values))
        excesses = values + np.maximum(margins - FEASIBLE / 2, 0) - x[self.places]
        return np.asarray(excesses + self.u / self.stiffness)

    def multipliers(self, excesses: Floats) -> Floats:
        return self.stiffness * np.maximum(excesses, 0)

    def cuts(
        self, terms: Sequence[RiskTerm], models: Sequence[Model], excesses: Floats
    ) -> list[Cut]:
        """The constraints, with each risk linearised."""
        parts = zip(self.risks, self.places, excesses, self.stiffness, strict=True)
        return [
            Cut(place, terms[j].columns, terms[j].argument.pulled(models[j].g), excess, stiffness)
            for j, place, excess, stiffness in parts
        ]

    def error(self, v: Floats) -> float:
        """The error in the objective from violations: the sum of scales * |v - u| / rho."""
        return self.softness * float(np.sum(np.abs(v - self.u) / self.scales)) if len(v) else 0.0

    def updated(self, v: Floats, weights: Floats, errors: Floats, tol: float) -> "Epigraphs":
        """Set u = v, and stiffen as far as the models' errors allow."""
        # A constraint that is slack so far says nothing of its scale.
        scales = np.where(v > self.scales / 1000, np.maximum(v, self.scales / 2), self.scales)
        error = max(float(self.added(weights, scales) @ errors), tol)
        softness = max(_SOFTER * error, self.softness / _SHRINK)
        return self._replace(u=v, scales=scales, softness=softness)
