"""Solve a hinge program on rows in memory: Newton's method to get near, then Clarabel."""

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.errors import UnboundedError
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.core.certificates import offer_polished, reduced_costs
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.merged import distinct
from mkl_cvx.solvers.core.points import check_bounded
from mkl_cvx.solvers.core.reduced import solve_table
from mkl_cvx.solvers.core.refinement import Round, refine
from mkl_cvx.solvers.core.step import working_kernels
from mkl_cvx.solvers.hinge.merging import Merging, radius_for
from mkl_cvx.solvers.hinge.smoothing import huber_multipliers, kink_of, sharpen

_BAND = 60
_MOST_ROWS = 5000
# Clarabel's last digits are worth a few milliseconds, which is about this many entries.
_CHEAP = 10_000


def solve_band(job: Job, table: Block, x: Floats, width: float, warm: bool) -> Floats:
    """Solve a table that is the whole space, merged or not, well inside the tolerance."""
    program, limits, kink, columns = job.program, job.limits, kink_of(job), None
    with limits.timing("newton"):
        band = _BAND + 2 * program.columns if program.quadratic is None else 0 if warm else _BAND
        x, width = sharpen(job, table, x, width, band)
        margins = table.margins(x)
        if program.quadratic is not None:
            near = Merging(kink, [x], width).condense(table, margins, traced=True)
            g = offer_polished(job, near, x, huber_multipliers(kink - near.margins(x), width))
            columns = working_kernels(x, reduced_costs(job, x, g), np.inf)
    best = program.penalty(x) + float(table.weights @ np.maximum(kink - margins, 0))
    check_bounded(job, x, best)
    keep = 2 * min(int(np.sum(np.abs(margins - kink) < width)), _BAND + 2 * program.columns) + 30
    proved = best - job.ledger.bound.value <= limits.tol / 2
    if limits.stop or (proved and (warm or keep * np.count_nonzero(x) > _CHEAP)):
        return x
    with limits.timing("clarabel"):
        return _finish(job, table, x, best, keep, columns)


def _finish(
    job: Job, table: Block, x: Floats, best: float, keep: int, columns: Ints | None
) -> Floats:
    """Solve small problems, adding rows and kernels until the gap closes."""
    kink, tol = kink_of(job), job.limits.tol

    def solve(points: list[Floats], number: int) -> Round:
        nonlocal table, keep, columns
        if number:
            table, keep = (
                distinct(table) if number == 1 else table,
                max(keep, min(2 * keep, _MOST_ROWS)),
            )
        margins = table.margins(points[0])
        merging = Merging(kink, points, radius_for(margins, kink, keep), capacity=keep + 1)
        job.limits.count()
        try:
            y, relaxed, g, _ = solve_table(
                job, merging.condense(table, margins, traced=True), points[0], columns
            )
        except UnboundedError:  # perhaps only because rows were merged
            if keep >= len(table):
                raise
            keep *= 8
            return solve(points, 0)
        if columns is not None:
            wanted = np.union1d(columns, working_kernels(y, reduced_costs(job, y, g), 0))
            relaxed, columns = relaxed if len(wanted) == len(columns) else -np.inf, wanted
        return Round(y, job.program.objective(table, y), relaxed)

    # Only steps in NumPy give exact zeros, so otherwise Clarabel's point wins a tie.
    return refine(job, solve, [(x, best)], tol / 2, tol / 100 if columns is None else 0.0)
