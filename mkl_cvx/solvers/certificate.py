"""The certificate: the best feasible point and the best lower bound that the solvers have found.

Solvers hand it points and multipliers, never a number. It evaluates each point on all rows. It has
each risk turn its multipliers into a linear lower bound, and minimises the terms over those bounds.
So a poor solver costs time, and never correctness.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import FalseBoundError, UnboundedError
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers import relaxation, unbounded
from mkl_cvx.solvers.conic.duality import ROUNDING
from mkl_cvx.solvers.conic.forms import Iterate
from mkl_cvx.solvers.conic.scaling import ConicScaling
from mkl_cvx.solvers.literal import Literal
from mkl_cvx.solvers.relaxation import Bound, Hint
from mkl_cvx.solvers.risks.base import Evaluation, LinearBound, Risk
from mkl_cvx.solvers.terms import Terms


class Point(NamedTuple):
    """A point whose epigraph variables equal their risks; its objective; and each risk's value."""

    x: Floats
    objective: float
    risks: Sequence[Evaluation] = ()
    rounding: float = 0.0


class Certificate:
    """lower_bound <= optimum <= objective.

    Attributes
    ----------
    best : Point
        Its objective is infinite until a feasible point is known.
    bound : Bound
    history : list
        The iteration, seconds, objective and lower bound, as the solvers went.
    """

    def __init__(self, terms: Terms, risks: Sequence[Risk], subject: str) -> None:
        self.terms, self.risks, self.subject = terms, risks, subject
        self.statement, self.limits = terms.statement, terms.limits
        self.best = Point(np.zeros(self.statement.size), math.inf)
        self.bound = Bound(0.0 if self.statement.nonnegative else -math.inf)
        self.has_point = False
        self.history: list[tuple[float, float, float, float]] = []
        self.relative = self.statement.on_points

    @property
    def objective(self) -> float:
        return self.best.objective

    @property
    def gap(self) -> float:
        return self.objective - self.bound.value

    @property
    def lower_bound(self) -> float:
        """The bound, capped so that the gap is no smaller than the objective's rounding error.

        `_audit` has checked that the cap hides no fault.
        """
        return min(self.bound.value, self.objective - self.best.rounding)

    @property
    def tol(self) -> float:
        """The gap that proves the best point optimal."""
        return self.limits.tol * self.unit(self.objective, [e.value for e in self.best.risks])

    @property
    def proved(self) -> bool:
        """Whether the gap meets the tolerance.

        The gap counts in absolute value, as a slightly infeasible point can lie below the bound.
        """
        return self.objective < math.inf and abs(self.gap) + self.best.rounding <= self.tol

    @property
    def done(self) -> bool:
        """Whether the optimum is proved, or a limit is reached."""
        return self.proved or self.limits.reached is not None

    @property
    def status(self) -> str:
        return "optimal" if self.proved else self.limits.reached or "inaccurate"

    @property
    def kind(self) -> str:
        """What the lower bound rests on."""
        if self.proved or self.bound.reduced_costs is not None:
            return "formula"
        return "trivial" if self.bound.value == 0 else "none"

    def unit(self, objective: float, risks: Sequence[float]) -> float:
        """What the tolerance is a share of.

        That is 1; but with a risk on points, the largest of the objective and its weighted risks.
        """
        if not (self.relative and objective < math.inf):
            return 1.0
        parts = (term.weight * risk for term, risk in zip(self.statement.risks, risks, strict=True))
        return max(abs(objective), *map(abs, parts), 1e-300)

    def evaluate(
        self, x: Floats, deadline: Deadline | None, known: Sequence[Evaluation] | None = None
    ) -> Point:
        """The objective at x on all rows. Machines that a solver fitted come as ``known``."""
        statement, x = self.statement, self.statement.clipped(x)
        pairs = zip(self.risks, statement.risks, strict=True)
        found = known or [risk.evaluate(term.at(x), deadline) for risk, term in pairs]
        objective = rounding = 0.0
        for term, each in zip(statement.risks, found, strict=True):
            if term.epigraph is not None:
                x[term.epigraph] = min(each.value, 1e300)
            if term.weight:
                objective += term.weight * each.value
            rounding += (term.weight or 1.0) * each.rounding
        return Point(x, objective + statement.penalty(x), found, rounding)

    def add_point(
        self,
        x: Floats,
        known: Sequence[Evaluation] | None = None,
        *,
        preferred: bool = False,
        late: bool = False,
    ) -> Point:
        """Evaluate a point, and keep it if it is feasible and better.

        Of two points with about the same objective, all-zero weights are kept first, and then a
        ``preferred`` point. A ``late`` point is evaluated even after the deadline.
        """
        point, best = self.evaluate(x, None if late else self.limits.deadline, known), self.best
        objective, unit = point.objective, self.tol / self.limits.tol
        rounding = 10 * ROUNDING * max(unit, min(abs(objective), 1e300))
        if not point.x[: self.statement.columns].any():
            margin = rounding
        else:
            margin = (
                preferred * self.tol / 100 if best.x[: self.statement.columns].any() else -rounding
            )
        # Where the loss overflows everywhere, a feasible point still beats none.
        better = (
            not self.has_point
            or objective + point.rounding < best.objective + best.rounding + margin
        )
        below = self.bound.value - min(objective, best.objective)
        if (better or below > 0) and self.statement.feasible(point.x):
            self._audit(point)
            if below > self.tol:
                better = abs(objective - self.bound.value) < abs(self.gap)  # see `proved`
            if better:
                self.best, self.has_point = point, True
        return point

    def add_multipliers(
        self,
        multipliers: Sequence[object],
        near: Floats,
        hint: Hint | None = None,
        *,
        quick: bool = False,
        thorough: bool = True,
    ) -> list[LinearBound]:
        """Keep the lower bound that each risk's multipliers prove, if it is better.

        ``near`` is the point that they go with. It and the ``hint`` only guide the search. A
        ``quick`` call tries no bound but one in closed form.
        """
        lines = [risk.linear_bound(u) for risk, u in zip(self.risks, multipliers, strict=True)]
        terms = self.statement.risks
        lines = [line.composed(term.argument) for line, term in zip(lines, terms, strict=True)]
        self._add_lines(lines, near, hint, quick, self.limits.deadline, thorough)
        return lines

    def add_cone_multipliers(self, literal: Literal, scaling: ConicScaling, end: Iterate) -> None:
        """Keep the lower bound that multipliers of the literal problem's cones prove."""
        self._keep(literal.bound(scaling, end, self.limits.deadline))

    def add_ray(self, ray: Floats | None) -> None:
        """Raise `UnboundedError` if the objective really falls without limit in a direction."""
        evaluate = partial(self.evaluate, deadline=None)
        if ray is not None and unbounded.confirmed(self.terms, evaluate, ray, self.bound.value):
            raise self._unbounded()

    def check_runaway(self, x: Floats, objective: float) -> None:
        """Try the direction of a point as a ray, if it lies very far out and is not proved.

        A finite bound does not rule that out: an objective such as -sqrt(t) has multipliers that
        are feasible but for rounding.
        """
        if objective < 0 and not abs(objective - self.bound.value) <= self.tol:
            ray = x - self.terms.origin
            if np.abs(ray / unbounded.units(self.terms)).max() > 1e6:
                self.add_ray(ray)

    def close(self) -> None:
        """End the solve. If there is no bound yet, try the one that the risks' floors give."""
        if self.bound.value == -math.inf:
            lines = [
                LinearBound(risk.floor, np.zeros(len(term.columns)), None, None)
                for risk, term in zip(self.risks, self.statement.risks, strict=True)
            ]
            self._add_lines(lines, self.best.x, None, False, self.limits.overtime())
        self.check_runaway(self.best.x, self.objective)
        self.record()

    def record(self, objective: float | None = None) -> None:
        """Add the present state, or some other objective, to the history and the progress bars."""
        limits, shown = self.limits, self.objective if objective is None else objective
        self.history.append((limits.iterations, limits.seconds, shown, self.lower_bound))
        limits.deadline.note = f", gap {self.gap:.1e}"

    def _add_lines(
        self,
        lines: list[LinearBound],
        near: Floats,
        hint: Hint | None,
        quick: bool,
        deadline: Deadline,
        thorough: bool = True,
    ) -> None:
        if not all(np.isfinite(line.constant + line.g.sum()) for line in lines):
            return
        floors = [risk.floor for risk in self.risks]
        relaxed = relaxation.Relaxation(self.terms, lines, floors, near)
        unit = self.unit(relaxed.value, relaxed.values)
        for bound in relaxed.bounds(hint, unit, deadline, thorough):
            self._keep(bound)
            # No bound from these lines can exceed their value at a feasible point.
            most = min(relaxed.value, self.objective)
            if quick or self.bound.value >= most - self.limits.tol * unit / 4:
                return

    def _keep(self, bound: Bound | None) -> None:
        if bound is not None and bound.value >= self.bound.value:
            self.bound = bound
            self._audit(self.best)

    def _audit(self, point: Point) -> None:
        """A bound can exceed an objective only by rounding, or by what a violation has gained."""
        if not (excess := self.bound.value - point.objective) > 0:
            return
        values = [abs(each.value) for each in point.risks]
        size = max(self.unit(point.objective, values), abs(point.objective), *values)
        gained = 10 * self.bound.sensitivity * self.statement.violation(point.x)
        if excess > 1e-10 * size + 100 * point.rounding + gained:
            self.check_runaway(point.x, point.objective)
            raise FalseBoundError(
                f"The lower bound {self.bound.value!r} lies above the objective "
                f"{point.objective!r} of feasible weights, for {self.subject}. If it has a term "
                "of your own, one of its closed forms is wrong; if not, please report this."
            )

    def _unbounded(self) -> UnboundedError:
        own = self.statement.size > self.statement.columns
        ending = ", and see that each variable of your own has one." if own else "."
        return UnboundedError(
            f"The objective of {self.subject} is unbounded: it falls without limit. Add a penalty "
            f"that grows, or a constraint{ending}"
        )
