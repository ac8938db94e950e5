"""Feasible points, and the errors for programs that have no minimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import InfeasibleError, UnboundedError
from mkl_cvx.model.bound import BoundProgram
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.forms import ConicForm, matrix
from mkl_cvx.solvers.core.limits import Limits
from mkl_cvx.solvers.core.scaling import Scaling


class Region:
    """The feasible set of a program."""

    def __init__(self, program: BoundProgram) -> None:
        self.program = program
        self._forms: dict[bool, ConicForm] = {}

    def first_point(self, spread: Callable[[], Floats]) -> Floats:
        """Zero, or a feasible point near it, for which the size of each column is asked."""
        program, zero = self.program, np.zeros(self.program.size)
        # No tolerance here: beside a huge kernel, a lower bound of 1e-9 is no small matter.
        if program.violation(zero) == 0 and program.penalty(zero) < np.inf:
            return zero
        form, sizes = self._form(False), spread()
        widest = np.zeros(len(form.b))
        np.maximum.at(widest, form.A.row, np.abs(form.A.data))
        pushes = (widest > 0) & ((form.b < 0) | form.cones.rows_of("zero"))
        extent = float(np.max(np.abs(form.b[pushes]) / widest[pushes], initial=0)) or 1.0
        # Small kernels take the weight first, since that disturbs the margins least.
        preference = np.sqrt(np.clip(max(sizes.min(), 1 / extent) / (sizes + 1e-300), 1e-6, 1))
        for units in (extent * preference, np.full(len(sizes), extent), np.ones(len(sizes))):
            if (x := self.nearest(zero, units)) is not None:
                return x
        stated = program.stated
        terms = list(stated.constraints) or f"the domain of the penalty {stated.penalty!r}"
        raise InfeasibleError(
            f"The program is infeasible: no weights{' mu >= 0' * program.nonneg} satisfy {terms}. "
            "Loosen or drop a constraint."
        )

    def nearest(self, x: Floats, units: Floats, reach: float = 1.0) -> Floats | None:
        """The feasible point nearest to x in some units, about ``reach`` of them away; if found."""
        program = self.program
        # The penalty's cones can spoil the scaling, but a trace of it keeps to its domain.
        for penalised in (False, True):
            form, k = self._form(penalised), np.arange(program.size)
            scaling = Scaling.of(replace(form, P=0 * form.P, q=0 * form.q), units, 1.0)
            start = np.r_[x[: program.size], np.zeros(len(form.q) - program.size)]
            slopes = form.q * (1e-8 / max(1.0, float(np.abs(form.q * scaling.variables).max())))
            distance = matrix(scaling.variables[k] ** -2.0 / reach, k, k, form.P.shape)
            problem = replace(form.shifted(start), P=distance, q=slopes)
            found = signed(program, (start + scaling.solve(problem, Limits(1e-10), 1.0).v)[k])
            if program.feasible(found):
                return found
        return None

    def _form(self, penalised: bool) -> ConicForm:
        if penalised not in self._forms:
            terms = self.program.regularizer
            self._forms[penalised] = conic.canonical(terms.problem(penalised), terms.x)
        return self._forms[penalised]


def signed(program: BoundProgram, x: Floats) -> Floats:
    """A solver's point without the slightly negative weights that it leaves."""
    if program.nonneg:
        x[: program.p] = np.maximum(x[: program.p], 0)
    return x


def unbounded(program: BoundProgram) -> UnboundedError:
    """The error for a program whose objective has no floor."""
    stated, own = program.stated, program.size > program.columns
    ending = ", and see that each variable of your own has one." if own else "."
    return UnboundedError(
        f"The program is unbounded: the loss {stated.loss!r} with the penalty {stated.penalty!r} "
        f"falls without limit. Add a penalty that grows, or a constraint{ending}"
    )
