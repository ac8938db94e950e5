"""The working-set method for the hinge.

1. Get near the optimum on a pilot sample.
2. Sweep all pairs: keep the band near the kink, and merge the rest.
3. Solve that band, which is in memory, exactly.
4. Sweep again for the true objective. Merging gave a lower bound, so the gap is proof.

If merged pairs crossed the kink, repeat from 2 with their groups split.
"""

from dataclasses import replace

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.band import solve_band
from mkl_cvx.solvers.job import Job
from mkl_cvx.solvers.merging import MOST_POINTS, Split, gather, radius_for, split
from mkl_cvx.solvers.smoothing import sharpen
from mkl_cvx.solvers.table import Table


def solve_hinge(job: Job, start: Floats, warm: bool) -> None:
    """Improve the job until it is certified or meets a limit."""
    kink, m = job.kink, job.space.n_rows
    # The pilot's error falls as 1 / sqrt(size), so this size balances steps 1 and 3.
    size = m ** (2 / 3) * job.size**0.5
    capacity = max(job.space.memory / (8 * 5 * (job.size + 2)), 1000 + 10 * job.size)
    width = kink * (0.1 if warm and start.any() else 2)
    memo = job.memo
    if m <= min(4 * size, capacity):
        with job.timing("sweeps"):
            table = memo.band = memo.band or job.table(job.space)
        x = solve_band(job, table, start, width, warm)
        job.offer(x, job.risk_on(table, x), preferred=True)
        return
    if memo.band is not None:
        job.evaluate(solve_band(job, memo.band, start, width / 5, warm))
        if job.certified:
            return

    with job.timing("pilot"):
        pilot = memo.pilot = memo.pilot or job.table(job.space._pilot(int(min(0.6 * size, capacity))))
        x, _ = sharpen(job, pilot, start, width, band=len(pilot) / 20)
    keep, others = 1.5 * size, []
    for _ in range(MOST_POINTS):
        keep = min(keep, 0.7 * capacity)
        radius = radius_for(pilot.margins(x), kink, max(keep / m * len(pilot), 1))
        memo.band = None  # make room for the next one
        table = memo.band = _sweep_band(job, [x, *others], radius, keep / m, capacity)
        y = solve_band(job, table, x, min(radius, kink) / 4, warm)
        before, value = job.objective, job.evaluate(y)
        job.record()
        # With no merged row across the kink, another sweep would have nothing to add.
        if job.certified or job.stop or value - job.value_on(table, y) <= job.tol / 100:
            return
        others.append(x if value < before else y)
        x, keep = job.x, 2 * keep
        del table


def _sweep_band(job: Job, points: list[Floats], radius: float, share: float, capacity: float) -> Table:
    """Condense the space around points[0], expecting ``share`` of the rows within the radius."""

    def work(block: Table) -> Split:
        part = split(block, job.kink, points, radius)
        if len(part.kept) > 50 + 4 * share * len(block):  # ties, as discrete features produce
            return replace(part, kept=part.kept.distinct())
        return part

    with job.timing("sweeps"):
        table = gather(job.sweep(work, "band"), job.kink, points, capacity)
    job.offer(points[0], job.risk_on(table, points[0]))
    job.record()
    return table
