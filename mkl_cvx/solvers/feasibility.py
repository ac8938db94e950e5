"""The feasible set of the terms: a first point in it, and the projection onto it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.errors import InfeasibleError
from mkl_cvx.solvers.conic import duality
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate, matrix
from mkl_cvx.solvers.conic.scaling import ConicScaling
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.statement import Statement


class Region:
    """The feasible set of a statement's terms."""

    def __init__(self, statement: Statement, limits: Limits, infeasible: str) -> None:
        self.statement, self.limits, self.infeasible = statement, limits, infeasible

    def first_point(self, spread: Callable[[], Floats]) -> Floats:
        """Zero, or else a feasible point near it. ``spread`` gives the size of each column.

        If none is found, and infeasibility is not proved either, it returns the best try.
        """
        statement, zero = self.statement, np.zeros(self.statement.size)
        # No tolerance here: beside a huge kernel, a lower bound of 1e-9 is no small matter.
        if statement.violation(zero) == 0 and statement.penalty(zero) < np.inf:
            return zero
        form, sizes = statement.feasible_set.form, spread()
        widest = np.zeros(len(form.b))
        np.maximum.at(widest, form.A.row, np.abs(form.A.data))
        pushes = (widest > 0) & ((form.b < 0) | form.cones.rows_of("zero"))
        extent = float(np.max(np.abs(form.b[pushes]) / widest[pushes], initial=0)) or 1.0
        # Small kernels take the weight first, since that disturbs the margins least.
        smallest = max(sizes.min(initial=np.inf), 1 / extent)
        preference = np.sqrt(np.clip(smallest / (sizes + 1e-300), 1e-6, 1))
        tries = []
        for units in (extent * preference, np.full(len(sizes), extent), np.ones(len(sizes))):
            for penalised in (False, True):
                tries.append(self._projected(zero, units, 1.0, 1.0, penalised))
                if statement.feasible(tries[-1]):
                    return tries[-1]
        best = min(tries, key=statement.violation)
        if statement.penalty(best) == np.inf and not statement.domain:
            raise ValueError(
                "The penalty overflows at the smallest weights that meet the constraints. Rescale "
                "the penalty, or loosen a constraint."
            )
        # Cones are closed, so they cannot show that an open domain, as of a logarithm, is empty.
        if all(statement.penalty(x) == np.inf for x in tries) and not self.limits.reached:
            raise InfeasibleError(self.infeasible)
        return best

    def nearest(
        self, x: Floats, units: Floats, reach: float = 1.0, own: float = 1.0
    ) -> Floats | None:
        """The feasible point nearest to x, in the given ``units``; None if none is found.

        ``reach`` is the expected distance, which scales the cone program. ``own`` weighs the moves
        of the variables that no risk reads.
        """
        for penalised in (False, True):
            found = self._projected(x, units, reach, own, penalised)
            if self.statement.feasible(found):
                return found
        return None

    def repaired(self, x: Floats, units: Callable[[Floats], Floats]) -> Floats | None:
        """A solver's iterate if it is feasible, else its projection; None if that fails."""
        statement, x = self.statement, self.statement.clipped(x)
        size, violation = self._size(x), statement.violation(x)
        # The constraints' tolerance is absolute, and a huge kernel can gain much from it.
        if violation <= min(1e-10 * size, 1e-8) and statement.feasible(x):
            return x
        near = np.minimum(units(x), np.maximum(np.abs(x[: statement.columns]), min(size, 1)))
        reach = self._distance(x)
        # The other variables move no margin, so the penalty tells what moving them costs.
        y = self.nearest(x, near, reach, own=1e-6) if statement.size > statement.columns else None
        if (
            y is not None
            and statement.violation(y) < violation / 1e3
            and statement.penalty(y) < statement.penalty(x) + 1e-8 < np.inf
        ):
            return y
        found = (x, self.nearest(x, near, reach))
        feasible = [y for y in found if y is not None and statement.feasible(y)]
        return min(feasible, key=statement.violation, default=None)

    def without(self, x: Floats, small: Ints, scale: Floats, units: Floats) -> Floats | None:
        """A point near x, and as feasible, whose ``small`` entries are 0; or else None."""
        statement, p, y = self.statement, self.statement.columns, x.copy()
        rounding = max(1e-11 / max(1.0, scale.max()), 4e-16 * np.abs(x[:p]).sum())
        y[small], allowed = 0, max(statement.violation(x), rounding)
        if statement.violation(y) <= allowed:
            return y
        if (largest := np.abs(y[:p]).max()) == 0:
            return None
        spread = np.append(y[:p] * (np.abs(x[:p]).sum() / np.abs(y[:p]).sum()), y[p:])
        if statement.violation(spread) <= allowed:  # as on a simplex, with no cone program
            return spread
        units = np.minimum(units, largest)
        units[unused := np.flatnonzero(y[:p] == 0)] *= 1e-5  # the others make up for them
        if (moved := self.nearest(y, units, self._distance(y))) is None:
            return None
        moved[unused] = 0
        return moved if statement.violation(moved) <= 10 * allowed else None

    def _projected(
        self, x: Floats, units: Floats, reach: float, own: float, penalised: bool
    ) -> Floats:
        """Clarabel's projection of x. Raises `InfeasibleError` if it proves that there is none.

        If ``penalised``, a tiny multiple of the penalty keeps the result inside the penalty's
        domain. That is not the first choice, as the penalty's cones can spoil the scaling.
        """
        statement, k = self.statement, np.arange(self.statement.size)
        form = (statement.compiled if penalised else statement.feasible_set).form
        costs = np.where(k < statement.columns, 1.0, own) / reach
        scaling = ConicScaling.of(replace(form, P=0 * form.P, q=0 * form.q), units, 1.0)
        start = np.r_[x, np.zeros(len(form.q) - len(k))]
        slopes = form.q * (1e-8 / max(1.0, float(np.abs(form.q * scaling.variables).max())))
        distance = matrix(costs / scaling.variables[k] ** 2, k, k, form.P.shape)
        problem = replace(form.shifted(start), P=distance, q=slopes)
        end = scaling.solve(problem, 1e-13, self.limits.overtime())
        if end.infeasible and self._proves_empty(form, scaling, end):
            raise InfeasibleError(self.infeasible)
        return statement.clipped(start + end.v)

    def _proves_empty(self, form: ConicForm, scaling: ConicScaling, end: Iterate) -> bool:
        """Farkas' lemma: the multipliers give the objective 0 a positive lower bound."""
        zero = replace(form, P=sparse.coo_array(form.P.shape), q=0 * form.q, constant=0.0)
        ray = replace(end, v=0 * end.v, infeasible=False)
        found = duality.lower_bound(zero, scaling, ray, self.limits.overtime())
        return found is not None and found[0] > 0

    def _size(self, x: Floats) -> float:
        return float(np.abs(x[: self.statement.columns]).max(initial=0)) or 1.0

    def _distance(self, x: Floats) -> float:
        """How far x is from feasible, relative to its size."""
        return float(np.clip(self.statement.violation(x) / self._size(x), 1e-6, 1))
