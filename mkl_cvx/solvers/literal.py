"""A problem with its risks written out, as one cone program, and what its multipliers prove."""

from functools import partial
from itertools import zip_longest

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import Deadline
from mkl_cvx.kspace import PointSpace
from mkl_cvx.model.expressions import Node, rebuilt
from mkl_cvx.model.literal import Margins
from mkl_cvx.solvers.atom import Space
from mkl_cvx.solvers.conic import duality
from mkl_cvx.solvers.conic.forms import Iterate, matrix, times
from mkl_cvx.solvers.conic.scaling import ConicScaling
from mkl_cvx.solvers.relaxation import Bound, sign_multipliers
from mkl_cvx.solvers.statement import Statement


class Literal:
    """The cone program, ``form``, of a cvxpy problem that is ``original`` written out.

    Where the problem has a new variable in place of the original's, ``renamed`` maps their ids.
    """

    def __init__(self, problem: cp.Problem, renamed: dict[int, int], original: Statement) -> None:
        # cvxpy hides the multipliers of the margins. So each gets a shift, whose column in the
        # compiled problem gives its multiplier, and is then dropped.
        shifts: dict[int, cp.Variable] = {}

        def shifted(node: Node) -> Node | None:
            if isinstance(node, Margins):
                return node.args[0] + shifts.setdefault(id(node), cp.Variable(node.shape))
            return None

        objective = rebuilt(problem.objective.expr, shifted)
        self.statement = statement = Statement(objective, problem.constraints)
        self.original, self._whole = original, statement.compiled.form
        self._shifts = [statement.places[shift.id] for shift in shifts.values()]
        size = len(self._whole.q)
        self._kept = np.setdiff1d(np.arange(size), np.concatenate([[], *self._shifts]))
        count = len(self._kept)
        self.form = self._whole.composed(
            matrix(np.ones(count), self._kept, np.arange(count), (size, count)).tocsr()
        )
        # Where each entry of the original's x stands in the form, or -1.
        self.places = np.full(original.size, -1)
        for key, own in statement.places.items():
            if (places := original.places.get(renamed.get(key, key))) is not None:
                self.places[places] = np.searchsorted(self._kept, own)

    def point(self, v: Floats) -> Floats:
        """The original's entries in a vector of the form; 0 for those that it lacks."""
        return np.asarray(np.append(v, 0.0)[self.places])

    def units(self, columns: Floats) -> Floats:
        """Units for the form's variables, from those of the original's columns; 0 if unknown."""
        units = np.zeros(len(self.form.q) + 1)
        units[self.places[: len(columns)]] = columns
        return units[:-1]

    def alpha(self, end: Iterate) -> list[Floats]:
        """Minus the Lagrangian's slope along the margins of each risk, shape (rows, machines).

        The list is empty unless every risk is a summand of the objective.
        """
        whole, v = self._whole, np.zeros(len(self._whole.q))
        v[self._kept] = end.v
        slopes, shifts = times(whole.P, v) + whole.q + times(whole.A.T, end.y), iter(self._shifts)
        counts = [
            t.space.margins.signs.shape[1] if isinstance(t.space, PointSpace) else 1
            for t in self.original.risks
        ]
        if any(term.epigraph is not None for term in self.original.risks) or sum(counts) != len(
            self._shifts
        ):
            return []
        return [-np.column_stack([slopes[next(shifts)] for _ in range(count)]) for count in counts]

    def bound(self, scaling: ConicScaling, end: Iterate, deadline: Deadline) -> Bound | None:
        """What an iterate's multipliers prove."""
        if (found := duality.lower_bound(self.form, scaling, end, deadline)) is None:
            return None
        value, exact = found
        alpha, costs = self.alpha(exact), self.point(sign_multipliers(self.form, exact.y))
        size = float(np.abs(exact.y) @ np.abs(self.form.b))
        value -= self._cost_of_factors(alpha, self.point(exact.v), abs(value) + size)
        duals = [partial(_duals, each) for each in alpha] or None
        constraints = partial(self.statement.duals, exact.y)
        return Bound(value, duals, costs, constraints, float(np.abs(exact.y).sum()))

    def _cost_of_factors(self, alpha: list[Floats], x: Floats, size: float) -> float:
        """How much the optimum may have risen, to first order, by factoring the kernels on points.

        The factors leave out the eigenvalues below 1e-14 of the largest, and a large C gains from
        those. Without alpha, it uses ||alpha||^2 <= 4 C J, in which a risk J is below some size.
        """
        total = 0.0
        for term, each in zip_longest(self.original.risks, alpha):
            if isinstance(term.space, PointSpace):
                trace = np.einsum("kii->k", term.space.stack) @ np.abs(term.at(x))
                if each is None:
                    total += 2e-14 * trace * term.space.margins.costs.max() * size
                elif term.weight:
                    total += 1e-14 * trace * np.sum(each**2) / (2 * term.weight)
        return total


def _duals(alpha: Floats, space: Space) -> Floats:
    return space.scattered(alpha) if isinstance(space, PointSpace) else alpha[:, 0].copy()
