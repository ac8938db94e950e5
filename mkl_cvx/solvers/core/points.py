"""Tidy the points that iterative methods leave: feasible, with exact zeros, and not run off."""

from collections.abc import Callable

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.core.feasibility import signed, unbounded
from mkl_cvx.solvers.core.job import Job


def repaired(job: Job, x: Floats) -> Floats:
    """A feasible point in place of a solver's iterate; that iterate, if it is one."""
    program = job.program
    x = signed(program, x.copy())
    size = float(np.abs(x[: program.p]).max()) or 1.0
    # The constraints' tolerance is absolute, and a huge kernel can gain much from it.
    if program.feasible(x) and program.violation(x) <= 1e-10 * size:
        return x
    units = np.minimum(job.units.at(x), np.maximum(np.abs(x[: program.columns]), min(size, 1)))
    found = [y for y in (x, job.region.nearest(x, units)) if y is not None and program.feasible(y)]
    return min(found, key=program.violation, default=job.origin)


def snapped(job: Job, x: Floats, objective: Callable[[Floats], float]) -> Floats:
    """Zero the weights that an interior-point method leaves just off zero, if that is free."""
    program, p, scale = job.program, job.program.p, job.units.scale
    sizes, tried, allowed = np.abs(x[:p]) * scale[:p], 0, None
    for level in (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10):
        small = np.flatnonzero((sizes > 0) & (sizes < max(level * sizes.max(), level / 100)))
        if len(small) in (0, tried):
            continue
        if allowed is None:
            allowed = objective(x) + job.limits.accuracy(1.0)
            violation = max(
                program.violation(x), 1e-11 / max(1.0, scale.max()), 4e-16 * np.abs(x[:p]).sum()
            )
        y, tried = x.copy(), len(small)
        y[small] = 0
        if y[:p].sum() > 0 and program.nonneg and program.violation(y) > violation:
            y[:p] *= x[:p].sum() / y[:p].sum()  # a simplex wants its weight back
        if program.violation(y) <= violation and objective(y) <= allowed:
            return y
    return x


def check_bounded(job: Job, x: Floats, objective: float) -> None:
    """Raise if Newton's method has run off after an objective that has no floor."""
    if job.ledger.bound.value > -np.inf:
        return
    far = np.abs(x[: job.program.columns] / job.units.at(job.origin)).max() > 1e6
    if far and objective < -1e6 * max(1.0, abs(job.program.penalty(job.origin))):
        raise unbounded(job.program)
