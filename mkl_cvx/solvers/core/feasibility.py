"""Feasible points, and the errors for programs that have no minimum."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import InfeasibleError, UnboundedError
from mkl_cvx.model.bound import BoundProgram
from mkl_cvx.solvers.core.forms import ConicForm, matrix
from mkl_cvx.solvers.core.limits import Limits
from mkl_cvx.solvers.core.scaling import Scaling


def first_point(program: BoundProgram, details: Callable[[], tuple[ConicForm, Floats]]) -> Floats:
    """Zero if it is feasible, else a feasible point near it. Raises if there is none.

    Only then are ``details`` needed: the regulariser's form, and the size of each column.
    """
    zero = np.zeros(program.size)
    # No tolerance here: beside a huge kernel, a lower bound of 1e-9 is no small matter.
    if program.violation(zero) == 0 and program.penalty(zero) < np.inf:
        return zero
    form, spread = details()
    widest = np.zeros(len(form.b))
    np.maximum.at(widest, form.A.row, np.abs(form.A.data))
    pushes = (widest > 0) & ((form.b < 0) | form.cones.rows_of("zero"))
    extent = float(np.max(np.abs(form.b[pushes]) / widest[pushes], initial=0)) or 1.0
    # Small kernels take the weight first, since that disturbs the margins least.
    preference = np.sqrt(np.clip(max(spread.min(), 1 / extent) / (spread + 1e-300), 1e-6, 1))
    for units in (extent * preference, np.full(len(spread), extent), np.ones(len(spread))):
        if program.feasible(x := nearest(program, form, zero, units)):
            return x
    stated = program.stated
    terms = list(stated.constraints) or f"the domain of the penalty {stated.penalty!r}"
    raise InfeasibleError(
        f"The program is infeasible: no weights{' mu >= 0' * program.nonneg} satisfy {terms}. "
        "Loosen or drop a constraint."
    )


def nearest(program: BoundProgram, form: ConicForm, x: Floats, units: Floats) -> Floats:
    """Clarabel's idea of the feasible point that is nearest to x in some units."""
    scaling = Scaling.of(form, units, 1.0)
    k, sizes = np.arange(program.size), scaling.variables
    start = np.r_[x[: program.size], np.zeros(len(form.q) - program.size)]
    # A trace of the penalty keeps the point inside that one's domain.
    slopes = form.q * (1e-8 / max(1.0, float(np.abs(form.q * sizes).max())))
    distance = matrix(sizes[k] ** -2.0, k, k, form.P.shape)
    problem = replace(form.shifted(start), P=distance, q=slopes)
    return signed(program, (start + scaling.solve(problem, Limits(1e-10), 1.0).v)[: program.size])


def signed(program: BoundProgram, x: Floats) -> Floats:
    """A solver's point without the slightly negative weights that it leaves."""
    if program.nonneg:
        x[: program.p] = np.maximum(x[: program.p], 0)
    return x


def unbounded(program: BoundProgram) -> UnboundedError:
    """The error for a program whose objective has no floor."""
    stated = program.stated
    return UnboundedError(
        f"The program is unbounded: the loss {stated.loss!r} with the penalty {stated.penalty!r} "
        "falls without limit. Add a penalty that grows, or a constraint"
        + (
            ", and see that each variable of your own has one."
            if program.size > program.columns
            else "."
        )
    )
