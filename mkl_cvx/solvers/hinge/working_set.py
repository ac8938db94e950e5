"""The working-set method for the hinge.

1. Get near the optimum on a pilot sample.
2. Sweep all pairs: keep the band near the kink, and merge the rest.
3. Solve that band, which is in memory, exactly.
4. Sweep again for the true objective. Merging gave a lower bound, so the gap is proof.
   Large jobs can often show that the band is exact at the result, and skip this sweep.

If merged pairs crossed the kink, repeat from 2 with their groups split.
"""

from dataclasses import replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.core.job import Band, Job
from mkl_cvx.solvers.core.table import Table
from mkl_cvx.solvers.hinge.band import solve_band
from mkl_cvx.solvers.hinge.ellipsoid import Ellipsoid, likely_region
from mkl_cvx.solvers.hinge.merging import (
    LEAST_RADIUS,
    MOST_POINTS,
    Split,
    gather,
    radius_for,
    split,
    split_compiled,
)
from mkl_cvx.solvers.hinge.smoothing import sharpen

# A gap below this, in units of the kink, marks a point that has little left to move.
_CLOSE = 1e-4


def solve_hinge(job: Job, start: Floats, warm: bool) -> None:
    """Improve the job until it is certified or meets a limit."""
    if job.memo.pilot is not None and job.objective - job.bound < _CLOSE * job.kink:
        y = _solve_around(job, [job.x], 0.25, warm)  # an uncertified point of a path
    else:
        y = propose(job, start, warm)
    others: list[Floats] = []
    for doubling in range(1, MOST_POINTS):
        assert job.memo.band is not None
        center, risk = job.memo.band.center, job.risk_on(job.memo.band.table, y)
        region = job.memo.band.exact
        if job.memo.pilot is None or (region and region.contains(y)):  # that is the true risk
            job.offer(y, risk, preferred=True)
            return
        expected, value = job.penalty(y) + risk, job.evaluate(y)
        job.record()
        # With no merged row across the kink, another sweep would have nothing to add.
        if job.certified or job.stop or value - expected <= job.tol / 100:
            return
        others.append(center if np.array_equal(job.x, y) else y)
        y = _solve_around(job, [job.x, *others], 2.0**doubling, warm)


def propose(job: Job, start: Floats, warm: bool, error: float = 0.05) -> Floats:
    """Steps 1 to 3: return a point that awaits step 4, having offered the job its bound.

    A warm start's margins are expected to be off by ``error`` times the kink.
    """
    memo, kink = job.memo, job.kink
    width = kink * (error if warm and start.any() else 2)
    if job.space.n_rows <= min(4 * _size(job), _capacity(job)):
        with job.timing("sweeps"):
            memo.band = memo.band or Band(job.table(job.space.blocks()).by_column(), start, np.inf)
        return solve_band(job, memo.band.table, start, width, warm)
    with job.timing("pilot"):
        size = int(min(0.6 * _size(job), _capacity(job)))
        pilot = memo.pilot = memo.pilot or job.table(job.space.sweeps.pilot(size)).by_column()
        if memo.band is not None:  # the last solve's band knows more than the pilot, if it holds
            x, narrow = sharpen(job, memo.band.table, start, width, band=len(memo.band.table) / 3)
        elif len(pilot) > 100_000:  # a pilot for the pilot
            few = Table(pilot.values[::20].copy(), pilot.weights[::20] * 20)
            start, width = sharpen(job, few, start, width, band=len(few) / 10)
    if memo.band is not None:
        if (crossing := _crossing(memo.band, pilot, x, kink)) == 0:
            return solve_band(job, memo.band.table, x, narrow / 5, warm)
        if crossing < 0.01:  # too worn to prove anything, but still a better guide than the pilot
            return _solve_around(job, [x], 1.0, warm)
    with job.timing("pilot"):
        x, _ = sharpen(job, pilot, start, width, band=len(pilot) / 20)
    return _solve_around(job, [x], 1.0, warm)


def _size(job: Job) -> float:
    """The pilot's error falls as 1 / sqrt(size), so this many rows balance steps 1 and 3."""
    return float(job.space.n_rows ** (2 / 3) * job.size**0.5)


def _capacity(job: Job) -> float:
    """The rows that one table may hold; the solver works with a few tables at a time."""
    return max(job.space.sweeps.memory / (8 * 5 * (job.size + 2)), 1000 + 10 * job.size)


def _crossing(band: Band, pilot: Table, x: Floats, kink: float) -> float:
    """The share of the pilot that is merged, yet crosses the kink by x or a little beyond."""
    before = pilot.margins(band.center) - kink
    after = pilot.margins(band.center + 1.5 * (x - band.center)) - kink
    return float(np.mean((before * after < 0) & (np.abs(before) > band.radius)))


def _solve_around(job: Job, points: list[Floats], widen: float, warm: bool) -> Floats:
    """Steps 2 and 3, with the band around points[0]."""
    pilot, kink, center = job.memo.pilot, job.kink, points[0]
    assert pilot is not None
    share = min(1.5 * widen * _size(job), 0.7 * _capacity(job)) / job.space.n_rows
    radius = radius_for(pilot.margins(center), kink, max(share * len(pilot), 1))
    region = None
    if _compiled_split_serves(job, points) and job.quadratic is not None and not warm:
        with job.timing("pilot"):
            region = likely_region(pilot, kink, job.quadratic.l2, center, share)
    job.memo.band = None  # make room for the next one
    with job.timing("sweeps"):
        if region is None:
            band = _band_by_radius(job, points, radius, share)
        else:
            band = _band_by_region(job, region)
    job.memo.band = band
    job.offer(center, job.risk_on(band.table, center))
    job.record()
    return solve_band(job, band.table, center, min(radius, kink) / 4, warm)


def _compiled_split_serves(job: Job, points: list[Floats]) -> bool:
    return job.space.sweeps.compiled and len(points) == 1


def _band_by_radius(job: Job, points: list[Floats], radius: float, share: float) -> Band:
    """Keep the rows near the kink at points[0], which should be about ``share`` of them."""
    kink, no_axes = job.kink, np.zeros((job.size, 0))

    def work(block: Table) -> Split:
        if _compiled_split_serves(job, points):
            part = split_compiled(block, kink, points[0], radius, no_axes)
        else:
            part = split(block, kink, points, radius)
        if len(part.kept) > 50 + 4 * share * len(block):  # ties, as discrete features produce
            return replace(part, kept=part.kept.distinct())
        return part

    return Band(gather(job.sweep(work, "band"), kink, points, _capacity(job)), points[0], radius)


def _band_by_region(job: Job, region: Ellipsoid) -> Band:
    """Keep the rows that can reach the kink from within a region."""
    kink, radius, counts = job.kink, LEAST_RADIUS * job.kink, []

    def work(block: Table) -> Split:
        part = split_compiled(block, kink, region.center, radius, region.axes)
        counts.append(len(part.kept))
        return part

    table = gather(job.sweep(work, "band"), kink, [region.center], _capacity(job))
    # Beside the one merged row, the table must hold every near row as it is.
    whole = len(table) == sum(counts) + 1 <= _capacity(job)
    return Band(table, region.center, radius, region if whole else None)
