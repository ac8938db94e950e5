"""Rescale a conic program so that its variables, rows and objective are all near 1."""

from dataclasses import dataclass, replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers.conic import backend
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate, matrix


@dataclass(frozen=True)
class ConicScaling:
    """A unit for each variable, for each row and for the objective. Powers of 2 lose no digit.

    Clarabel can ``equilibrate`` the result again, which undoes more than it helps as a rule; and
    it can ``retry`` with other settings if it stalls.
    """

    variables: Floats
    rows: Floats
    objective: float
    equilibrate: bool = False
    retry: bool = True

    @staticmethod
    def of(form: ConicForm, known: Floats, magnitude: float, gain: float = 1.0) -> "ConicScaling":
        """From units for the first variables, where 0 is unknown, and the objective's size.

        A variable of unknown unit is as large as the cones that it is in, if its cost allows.
        """
        A, cone, units = form.A, form.cones.of_row, np.zeros(len(form.q))
        units[: len(known)] = known
        size, entry_cone, unknown = np.abs(A.data), cone[A.row], units == 0
        with np.errstate(divide="ignore"):
            affordable = np.minimum(
                magnitude / np.abs(form.q), np.sqrt(magnitude / np.abs(form.P.diagonal()))
            )
        sizes = np.zeros(len(form.cones.dims))
        np.maximum.at(sizes, cone, np.abs(form.b))
        for _ in range(4 if unknown.any() else 0):
            np.maximum.at(sizes, entry_cone, size * units[A.col])
            # By least squares, or one tiny entry of a dense column would make its unit huge.
            squares = np.bincount(A.col, size**2 * (sizes[entry_cone] > 0), len(units)) + 1e-300
            fitted = np.bincount(A.col, size * sizes[entry_cone], len(units)) / squares
            units = np.where(unknown, np.maximum(units, fitted), units)
            units = np.where(unknown, np.minimum(units, affordable), units)
        units = _power_of_two(units)
        np.maximum.at(sizes, entry_cone, size * units[A.col])
        objective = float(_power_of_two(np.array(magnitude / gain)))
        return ConicScaling(units, _power_of_two(sizes)[cone], objective)

    @staticmethod
    def literal(form: ConicForm) -> "ConicScaling":
        """None of ours, so that Clarabel sees the program as cvxpy would hand it over."""
        return ConicScaling(np.ones(len(form.q)), np.ones(len(form.b)), 1.0, equilibrate=True)

    def apply(self, form: ConicForm) -> ConicForm:
        P, A, units = form.P, form.A, self.variables
        return ConicForm(
            matrix(P.data * units[P.row] * units[P.col] / self.objective, P.row, P.col, P.shape),
            form.q * units / self.objective,
            matrix(A.data * units[A.col] / self.rows[A.row], A.row, A.col, A.shape),
            form.b / self.rows,
            form.cones,
            form.constant / self.objective,
        )

    def scaled(self, point: Iterate) -> Iterate:
        y = point.y * self.rows / self.objective
        return replace(point, v=point.v / self.variables, y=y, s=point.s / self.rows)

    def unscaled(self, point: Iterate) -> Iterate:
        y = point.y / self.rows * self.objective
        return replace(point, v=point.v * self.variables, y=y, s=point.s * self.rows)

    def solve(
        self, form: ConicForm, accuracy: float, deadline: Deadline, max_iter: int | None = None
    ) -> Iterate:
        """Hand Clarabel the rescaled program; return its iterate in the program's own units."""
        options = deadline.remaining, max_iter, self.equilibrate, self.retry
        return self.unscaled(backend.run(self.apply(form), accuracy, *options))


def _power_of_two(sizes: Floats) -> Floats:
    return np.exp2(np.round(np.log2(np.where(sizes > 0, sizes, 1))))
