"""The reference solver: projected subgradient in plain NumPy.

It shares no optimisation code with the other solvers, only the terms and the record of a job.
Its lower bound is the dual formula at the average of its own subgradients.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats, Seed
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.solution import Solution

_BATCH_STEPS = 20_000
_RECORD_EVERY = 25
_ANCHOR_EVERY = 100


@dataclass(frozen=True)
class Landscape:
    """Minimise penalty(x[:p]) + c.loss(A x) over a convex set.

    ``project`` is the projection on that set in the norm sum_k metric_k x_k^2, and ``fold`` turns
    A'alpha into the g of the penalty's conjugate.
    """

    A: Any
    c: Floats
    metric: Floats
    project: Callable[[Floats], Floats]
    fold: Callable[[Floats], Floats]


def solve_subgradient(job: Job, batch_size: int | None = None, random_state: Seed = 0) -> Solution:
    """Run until the gap meets the tolerance or a limit is reached."""
    require_subgradients(job)
    A, c = job.space.rows()
    metric = kernel_metric(job, A, c)
    descend(
        job,
        Landscape(A, c, metric, lambda x: np.maximum(x, 0), lambda g: g),
        batch_size,
        random_state,
    )
    return job.solution("subgradient", job.stop or "inaccurate")


def require_subgradients(job: Job) -> None:
    """Refuse a program that this solver cannot handle, before any work."""
    program = job.program
    lacking = {
        f"the loss {program.loss!r}": not program.loss.has_dual,
        f"the penalty {job.stated.penalty!r}": program.penalty.gradient(np.ones(job.p)) is None,
        "constraints": bool(program.constraints),
        "an intercept": program.intercept,
    }
    if any(lacking.values()):
        raise ValueError(
            f"The subgradient solver cannot handle {' or '.join(filter(lacking.get, lacking))}: it "
            'takes built-in losses and penalties over mu >= 0. Use solver="auto" or "direct".'
        )


def kernel_metric(job: Job, A: Floats, c: Floats) -> Floats:
    """Each kernel's mean square, plus enough to tame the penalty of a tiny kernel."""
    lam = job.program.penalty.lam
    return np.asarray(np.einsum("t,tk,tk->k", c, A, A) + max(lam, lam**2))


def descend(
    job: Job, land: Landscape, batch_size: int | None = None, random_state: Seed = 0
) -> None:
    """Offer the job points and bounds, starting from zero."""
    job.offer(np.zeros(len(land.metric)), float(job.program.loss.value(np.zeros(1))[0]))
    job.record()
    steepness = _steepness(job, land) * land.metric
    if batch_size is None:
        # Few pairs make a rougher objective, which needs more steps, but cheaper ones.
        job.max_iter = job.max_iter or int(np.clip(1e9 / land.A.size, 1500, 10_000))
        _full_batch(job, land, steepness)
    else:
        job.max_iter = job.max_iter or _BATCH_STEPS
        rng = np.random.default_rng(random_state)
        _mini_batch(job, land, steepness, integer("batch_size", batch_size), rng)


def _full_batch(job: Job, land: Landscape, steepness: Floats) -> None:
    """Take subgradients between the iterate and its average (Lan's scheme).

    A mean over many pairs is almost smooth, so this converges like an accelerated method at
    first; the steps then decay, as a rough objective requires.
    """
    x, average = np.zeros((2, len(steepness)))
    mean_u = np.zeros(len(land.c))
    while not (job.stop or job.certified):
        t = job.iterations = job.iterations + 1
        share = 2 / (t + 1)
        query = average + share * (x - average)
        u = job.program.loss.pressure(land.A @ query)
        slope = _penalty_slope(job, query) - (land.c * u) @ land.A
        x = land.project(x - t / 2 / (1 + (t / 100) ** 1.5) * slope / steepness)
        average = average + share * (x - average)
        mean_u += 4 / (t + 3) * (u - mean_u)
        if t % _RECORD_EVERY == 0 or job.stop:
            _report(job, land, x, average, mean_u)


def _mini_batch(
    job: Job, land: Landscape, steepness: Floats, size: int, rng: np.random.Generator
) -> None:
    """Pegasos: random batches, and steps of 2 / (lam t) under L2, else of 1 / sqrt(t).

    A batch estimates only the change since the last full subgradient, which removes most noise.
    """
    form = job.program.penalty.quadratic()
    l2 = 0.0 if form is None else form.l2
    pressure, cumulative = job.program.loss.pressure, np.cumsum(land.c)
    x, average = np.zeros((2, len(steepness)))
    mean_u, rounds = np.zeros(len(land.c)), 0
    while not (job.stop or job.certified):
        anchor, rounds = pressure(land.A @ x), rounds + 1
        pull = (land.c * anchor) @ land.A
        mean_u += 4 / (rounds + 3) * (anchor - mean_u)
        for _ in range(_ANCHOR_EVERY):
            t = job.iterations = job.iterations + 1
            batch = np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
            rows = land.A[batch]
            slope = (
                _penalty_slope(job, x) - pull - (pressure(rows @ x) - anchor[batch]) @ rows / size
            )
            damping = steepness + l2 * t / 2 if l2 else steepness * np.sqrt(1 + t / 1000)
            x = land.project(x - slope / damping)
            average = average + 4 / (t + 3) * (x - average)
            if job.stop:
                break
        _report(job, land, x, average, mean_u)


def _penalty_slope(job: Job, x: Floats) -> Floats:
    slope = np.zeros_like(x)
    slope[: job.p] = job.program.penalty.gradient(x[: job.p])
    return slope


def _steepness(job: Job, land: Landscape) -> float:
    """The top eigenvalue of A'CA in the metric, by power iteration, times the loss's curvature."""
    v, top = np.ones(len(land.metric)), 0.0
    for _ in range(10):
        v = (land.c * (land.A @ (v / np.sqrt(land.metric)))) @ land.A / np.sqrt(land.metric)
        top = float(np.linalg.norm(v))
        v /= top or 1
    loss = job.program.loss
    return 1 + top * (float(loss.curvature(np.zeros(1))[0]) if loss.smooth else 1 / job.kink)


def _report(job: Job, land: Landscape, x: Floats, average: Floats, u: Floats) -> None:
    loss = job.program.loss
    # The average never returns to zero, so also try it on the iterate's kernels alone.
    for point in (average, np.where(x > 0, average, 0)):
        job.offer(point, float(land.c @ loss.value(land.A @ point)))
    u = np.clip(u, *loss.pressure_range)
    job.offer_multipliers(float(land.c @ loss.dual(u)), land.fold((land.c * u) @ land.A))
    job.record()
