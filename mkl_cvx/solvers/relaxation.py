"""From a linear lower bound on each risk to a lower bound on the optimum.

A risk lies above that bound, its *line*, and above a constant, its *floor*. With each risk replaced
by the larger of the two, the problem has no rows left, and its minimum bounds the true one. That
minimum has a closed form for a quadratic penalty. Otherwise it is a small cone program, whose
multipliers `duality.lower_bound` checks.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers.conic import duality
from mkl_cvx.solvers.conic.duality import ROUNDING
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate, matrix
from mkl_cvx.solvers.conic.scaling import ConicScaling
from mkl_cvx.solvers.risks.base import LinearBound
from mkl_cvx.solvers.terms import Terms


class Bound(NamedTuple):
    """A lower bound, with the multipliers that prove it.

    Attributes
    ----------
    duals : for each risk, a function from its space to the multipliers of its rows; they pickle
    reduced_costs : the multipliers of x >= 0
    constraint_duals : a function that gives those of the constraints
    sensitivity : what the objective can gain from a unit of violation of the constraints
    """

    value: float
    duals: Sequence[Callable[[Any], Floats]] | None = None
    reduced_costs: Floats | None = None
    constraint_duals: Callable[[], list[Any]] | None = None
    sensitivity: float = 0.0


class Hint(NamedTuple):
    """Where a Newton step ended: an iterate of the terms' cones, and each risk's multiplier."""

    cones: Iterate
    prices: Floats


class Relaxation:
    """The problem with each risk replaced by the larger of its linear bound and its floor.

    At the point ``near``, ``value`` is its objective, and ``values`` are those of the replacements.
    """

    def __init__(
        self, terms: Terms, lines: Sequence[LinearBound], floors: Sequence[float], near: Floats
    ) -> None:
        self.terms, self.lines, self.floors, self.near = terms, lines, np.array(floors), near
        self.risks = risks = terms.statement.risks
        self.weights, x = np.array([risk.weight for risk in risks]), near.copy()
        self.values = [
            max(line.constant - float(line.g @ near[risk.columns]), floor)
            for line, risk, floor in zip(lines, risks, floors, strict=True)
        ]
        for risk, value in zip(risks, self.values, strict=True):
            if risk.epigraph is not None:
                x[risk.epigraph] = value
        self.value = terms.statement.penalty(x) + float(self.weights @ self.values)

    def bounds(
        self, hint: Hint | None, unit: float, deadline: Deadline, thorough: bool
    ) -> Iterator[Bound | None]:
        """Attempts at a bound, the cheapest first. The tolerance is a share of ``unit``."""
        yield (found := self._closed_form())
        if found is not None:
            return
        terms, form = self.terms, self._form()
        g = self._summed(
            [line.g for line in self.lines], self.weights if hint is None else hint.prices
        )
        magnitude = terms.magnitude(self.near, g, unit)
        scaling = ConicScaling.of(form, terms.units(self.near), magnitude)
        share = min(terms.limits.tol * unit / 8 / (magnitude + abs(self.value)), 1e-6)
        if hint is not None:
            yield self._by_cones(
                form, scaling, self._eased(self._from(hint), share), deadline, False
            )
        best = scaling.solve(form, terms.accuracy(magnitude / unit), deadline)
        yield self._by_cones(form, scaling, self._eased(best, share), deadline, thorough)
        if hint is not None:
            yield self._by_cones(form, scaling, self._from(hint), deadline, False)

    def _closed_form(self) -> Bound | None:
        """The minimum for a quadratic penalty; None for any other.

        Along a weight on which the penalty is linear, the minimum is finite only if g is at most
        that slope. The lines get the largest share that allows this, and the floors the rest.
        """
        if (form := self.terms.statement.quadratic) is None:
            return None
        g = self._summed([line.g for line in self.lines], self.weights)
        l2, linear = np.broadcast_to(form.l2, g.shape), np.broadcast_to(form.linear, g.shape)
        constant, over = (
            float(self.weights @ [line.constant for line in self.lines]),
            (l2 == 0) & (g > linear),
        )
        share, floor = float(np.min(linear[over] / g[over], initial=1)), 0.0
        if over.any():
            floor = sum(w * f for w, f in zip(self.weights, self.floors, strict=True) if w)
            if floor == -np.inf or linear[l2 == 0].min() < 0:
                return None
        excess = np.maximum(share * g - linear, 0)[l2 > 0]
        gain = float(excess @ (excess / l2[l2 > 0])) / 2
        parts = np.array([share * constant, (1 - share) * floor, form.constant, -gain])
        costs = np.maximum(l2 * self.near + linear - share * g, 0)
        value = float(parts.sum() - ROUNDING * np.abs(parts).sum())
        return Bound(value, self._duals(share * self.weights), costs, list)

    def _form(self) -> ConicForm:
        """The terms' cones, then a row for each line, then one for each finite floor.

        These rows bound the risk's epigraph variable, which is new if the risk had none.
        """
        base, count = self.terms.form, len(self.lines)
        added = [risk.epigraph is None for risk in self.risks]
        new = len(base.q) + np.cumsum(added) - 1
        above = np.array(
            [k if r.epigraph is None else r.epigraph for k, r in zip(new, self.risks, strict=True)]
        )
        floored = np.flatnonzero(self.floors > -np.inf)
        rows = [np.full(len(risk.columns), j) for j, risk in enumerate(self.risks)]
        A = matrix(
            -np.concatenate([*(line.g for line in self.lines), np.ones(count + len(floored))]),
            np.concatenate([*rows, np.arange(count + len(floored))]),
            np.concatenate([*(risk.columns for risk in self.risks), above, above[floored]]),
            (count + len(floored), len(base.q) + sum(added)),
        )
        A.eliminate_zeros()
        limits = -np.concatenate([[line.constant for line in self.lines], self.floors[floored]])
        form = base.limited(A, limits, np.zeros(sum(added)))
        return form.tilted(
            np.bincount(above.astype(np.intp), self.weights, len(form.q)).astype(float)
        )

    def _from(self, hint: Hint) -> Iterate:
        """The hint as an iterate of `_form`."""
        (cones, prices), values = hint, np.array(self.values)
        added, floored = [risk.epigraph is None for risk in self.risks], self.floors > -np.inf
        v, y = np.r_[cones.v, values[added]], np.r_[cones.y, prices, 0 * values[floored]]
        return Iterate(v, y, np.r_[cones.s, 0 * values, (values - self.floors)[floored]])

    def _eased(self, end: Iterate, share: float) -> Iterate:
        """With a share of each line's multiplier moved to its floor.

        That costs the bound little, and leaves the other multipliers room to become feasible.
        """
        first, y = len(self.terms.form.b), end.y.copy()
        floored = np.flatnonzero(self.floors > -np.inf)
        y[first + len(self.lines) :] += share * y[first + floored]
        y[first + floored] *= 1 - share
        return replace(end, y=y)

    def _by_cones(
        self,
        form: ConicForm,
        scaling: ConicScaling,
        end: Iterate,
        deadline: Deadline,
        thorough: bool,
    ) -> Bound | None:
        """What the multipliers of an iterate of `_form` prove."""
        first, statement = len(self.terms.form.b), self.terms.statement
        of_lines = slice(first, first + len(self.lines))
        sizes = self._summed(self._sizes, np.abs(end.y[of_lines]))
        if (found := duality.lower_bound(form, scaling, end, deadline, sizes, thorough)) is None:
            return None
        prices, y = found[1].y[of_lines], found[1].y[:first]
        costs = sign_multipliers(self.terms.form, y)[: statement.size]
        duals = list if statement.quadratic else partial(statement.duals, y)
        return Bound(found[0], self._duals(prices), costs, duals, float(np.abs(y).sum()))

    @cached_property
    def _sizes(self) -> list[Floats]:
        return [0 * line.g if line.sizes is None else line.sizes() for line in self.lines]

    def _duals(self, prices: Floats) -> list[Callable[[Any], Floats]] | None:
        pairs = zip(self.lines, prices.tolist(), strict=True)
        return [partial(line.duals, price) for line, price in pairs if line.duals] or None

    def _summed(self, parts: Sequence[Floats], factors: Floats) -> Floats:
        total = np.zeros(self.terms.statement.columns)
        for risk, part, factor in zip(self.risks, parts, factors, strict=True):
            total[risk.columns] += factor * part
        return total


def sign_multipliers(form: ConicForm, y: Floats) -> Floats:
    """For each variable, the multiplier of the inequalities that say only that it is at least 0."""
    A, alone = form.A, form.cones.rows_of("nonneg") & (form.b == 0)
    alone &= np.bincount(A.row, minlength=len(alone)) == 1
    signs = alone[A.row] & (A.data < 0)
    return np.bincount(A.col[signs], -(A.data * y[A.row])[signs], len(form.q)).astype(float)
