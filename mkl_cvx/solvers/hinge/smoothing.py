"""Get near the optimum of a hinge program by Newton's method on an ever sharper Huber hinge.

With r = kink - margin and half-width h, the Huber hinge has slope u = clip((r + h) / 2h, 0, 1),
so only the rows in the band |r| < h have curvature. As h shrinks, the rows far from the band
are merged, which makes the later steps nearly free.
"""

import numpy as np
from scipy.optimize import brentq

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.step import newton_step
from mkl_cvx.solvers.hinge.merging import Merging

_SHRINK = 5
_NARROWEST = 1e-8
_MOST_STEPS = 25
_LEAST_DAMPING = 1e-9


def kink_of(job: Job) -> float:
    """The k of a job whose loss is max(0, k - m)."""
    assert job.program.loss.kink is not None
    return job.program.loss.kink


def unit_of(job: Job) -> float:
    """The size of a margin that matters."""
    return abs(kink_of(job)) or 1.0


def sharpen(
    job: Job, table: Block, x: Floats, width: float, band: float
) -> tuple[Floats, float, Floats]:
    """Shrink the width until at most ``band`` rows lie in it, or it costs less than the tolerance.

    Returns the minimiser, the width and the margins.
    """
    kink = kink_of(job)
    slack = kink - table.margins(x)
    while True:
        x, slack = _minimize(job, table, x, slack, width)
        distance = np.abs(slack)
        inside = table.weights[distance < width]
        enough = len(inside) <= band or width * inside.sum() < job.limits.tol / 4
        if enough or width < _NARROWEST * unit_of(job) or job.limits.stop:
            return x, width, kink - slack
        radius, width = 1.5 * width, width / _SHRINK
        if len(table) > 1000 and 3 * np.count_nonzero(distance <= radius) < len(table):
            smaller = Merging(kink, [x], radius).condense(table, kink - slack)
            y, final, _ = sharpen(job, smaller, x, width, band)
            moved = kink - table.margins(y)
            crossed = np.count_nonzero((moved * slack < 0) & (distance > radius))
            if crossed == 0:
                return y, final, kink - moved
            if job.program.objective(table, y) < job.program.objective(table, x):
                x, slack = y, moved


def huber_multipliers(slack: Floats, width: float) -> Floats:
    """Minus the slope of the Huber hinge."""
    u = slack * (0.5 / width)
    u += 0.5
    return np.clip(u, 0, 1, out=u)


def _minimize(
    job: Job, table: Block, x: Floats, slack: Floats, width: float
) -> tuple[Floats, Floats]:
    weights = table.weights
    lightest = 1 / max(job.space.n_rows, len(table))
    alpha, g = np.zeros(len(table)), np.zeros(job.program.columns)
    damping = _LEAST_DAMPING
    for _ in range(_MOST_STEPS):
        band = np.flatnonzero(np.abs(slack) < width)
        mass = weights[band].sum() + lightest
        before, alpha = alpha, weights * huber_multipliers(slack, width)
        if 20 * len(band) < len(table) and 20 * len(moved := np.flatnonzero(alpha != before)) < len(
            table
        ):
            g = g + table.take(moved).row_sum(alpha[moved] - before[moved])
        else:
            g = table.row_sum(alpha)

        def hessian(columns: Ints, band: Ints = band, mass: float = mass) -> Floats:
            # A few dozen rows for each column estimate the curvature well enough.
            some = band[:: 1 + len(band) // (500 + 20 * len(columns))]
            share = weights[some] * (mass / (weights[some].sum() + lightest) / (2 * width))
            rows: Floats = table.cells(some, columns) * np.sqrt(share)[:, None]
            return rows.T @ rows

        y = newton_step(job, x, g, hessian, damping * mass / width)
        change = table.product(y - x)
        rise = job.program.penalty(y) - job.program.penalty(x)
        bend = job.program.quadratic.l2 * float((y - x) @ (y - x)) if job.program.quadratic else 0.0
        gain = float(alpha @ change) - rise + bend / 2
        if not gain > 0:
            break
        t = _step_length(slack, change, weights * change, width, rise, bend, gain)
        x = y if t == 1 else x + t * (y - x)
        slack = slack - t * change
        # Stop once the margins move by a small part of the width; damping shortens their moves.
        if job.limits.stop or gain < (1e-2 if damping < 1e-6 else 1e-3) * width * mass:
            break
        if t < 0.3:  # with fewer rows in the band than kernels, the model overshoots
            damping = float(np.clip(100 * damping, 1e-5, 0.1))
        else:
            damping = max(damping / 10, _LEAST_DAMPING)
    return x, slack


def _step_length(
    slack: Floats,
    change: Floats,
    weighted: Floats,
    width: float,
    rise: float,
    bend: float,
    gain: float,
) -> float:
    """Minimise along the step. A penalty that is not quadratic is replaced by its chord."""

    # SciPy keeps its function in a reference cycle, so the arrays reach it as arguments.
    def slope(t: float, slack: Floats, change: Floats, weighted: Floats) -> float:
        if t == 0:
            return -gain
        value = (
            rise + bend * (t - 0.5) - float(weighted @ huber_multipliers(slack - t * change, width))
        )
        return 0.0 if abs(value) < 0.2 * gain else value

    arrays = slack, change, weighted
    if slope(1.0, *arrays) <= 0:
        return 1.0
    return float(brentq(slope, 0, 1, arrays, xtol=1e-300, rtol=0.01, disp=False))
