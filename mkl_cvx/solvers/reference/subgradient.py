"""The reference solver: projected subgradient in plain NumPy.

It shares neither steps nor bounds with the other solvers; only the terms, and the ledger that
keeps the record.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats, Seed
from mkl_cvx.execution import check_dense
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.reference.tangents import Tangents
from mkl_cvx.solvers.solution import Solution, solution_of

_BATCH_STEPS = 20_000
_RECORD_EVERY = 25
_ANCHOR_EVERY = 100


@dataclass(frozen=True)
class Problem:
    """Minimise penalty(x[:p]) + c.loss(A x + offsets) over a convex set.

    ``project`` is the projection on that set in the norm sum_k metric_k x_k^2. ``fold`` turns
    A'alpha into a g for which alpha'A x <= g.|mu| throughout the set.
    """

    A: Any
    c: Floats
    offsets: Floats
    metric: Floats
    project: Callable[[Floats], Floats]
    fold: Callable[[Floats], Floats]


def solve_subgradient(job: Job, batch_size: int | None = None, random_state: Seed = 0) -> Solution:
    """Run until the gap meets the tolerance or a limit is reached."""
    require_subgradients(job, "subgradient")
    check_dense((len(job.rows), job.program.p))
    table, nonneg = job.rows.table(), job.program.nonneg
    problem = Problem(
        table.values,
        table.weights,
        table.margins(job.origin),
        kernel_metric(job, table.values, table.weights),
        lambda x: np.maximum(x, 0) if nonneg else x,
        lambda g: g if nonneg else np.abs(g),
    )
    descend(job, problem, batch_size, random_state)
    return solution_of(job, "subgradient")


def require_subgradients(job: Job, solver: str) -> None:
    """Refuse a program that a subgradient method cannot handle, before any work."""
    program, penalty = job.program, job.program.stated.penalty
    lacking = {
        f"the loss {program.loss!r}": not program.loss.offers("slope"),
        f"the penalty {penalty!r}": program.terms.gradient(np.ones(program.p)) is None
        or not (program.nonneg or all(part.symmetric for part in penalty.parts)),
        "constraints": bool(program.stated.constraints),
        "an intercept": program.intercept,
    }
    if any(lacking.values()):
        raise ValueError(
            f"The {solver} solver cannot handle {' or '.join(filter(lacking.get, lacking))}: it "
            'takes terms that offer a slope or a gradient. Use solver="auto" or "direct".'
        )


def kernel_metric(job: Job, A: Floats, c: Floats) -> Floats:
    """Each kernel's mean square, plus enough to tame the penalty of a tiny kernel."""
    lam = job.program.terms.lam
    return np.asarray(np.einsum("t,tk,tk->k", c, A, A) + max(lam, lam**2))


def descend(
    job: Job, problem: Problem, batch_size: int | None = None, random_state: Seed = 0
) -> None:
    """Offer the ledger points and bounds, starting from zero."""
    _offer(job, problem, np.zeros(len(problem.metric)))
    job.ledger.record()
    steepness = _steepness(job, problem) * problem.metric
    if batch_size is None:
        # Few pairs make a rougher objective, which needs more steps, but cheaper ones.
        job.limits.default_to(int(np.clip(1e9 / max(problem.A.size, 1), 1500, 10_000)))
        _full_batch(job, problem, steepness)
    else:
        job.limits.default_to(_BATCH_STEPS)
        rng = np.random.default_rng(random_state)
        _mini_batch(job, problem, steepness, integer("batch_size", batch_size), rng)


def _full_batch(job: Job, problem: Problem, steepness: Floats) -> None:
    """Take subgradients between the iterate and its average (Lan's scheme).

    A mean over many pairs is almost smooth, so this converges like an accelerated method at
    first; the steps then decay, as a rough objective requires.
    """
    x, average = np.zeros((2, len(steepness)))
    tangents = Tangents(job.program.loss, problem.c, problem.offsets)
    while not (job.limits.stop or job.ledger.certified):
        job.limits.count()
        t = job.limits.iterations
        share = 2 / (t + 1)
        query = average + share * (x - average)
        slopes = tangents.add(problem.A @ query)
        slope = penalty_slope(job, query) + (problem.c * slopes) @ problem.A
        x = problem.project(x - t / 2 / (1 + (t / 100) ** 1.5) * slope / steepness)
        average = average + share * (x - average)
        if t % _RECORD_EVERY == 0 or job.limits.stop:
            _report(job, problem, x, average, tangents)


def _mini_batch(
    job: Job, problem: Problem, steepness: Floats, size: int, rng: np.random.Generator
) -> None:
    """Random batches, preconditioned, with steps of 2 / (lam t) under L2, else of 1 / sqrt(t).

    A batch estimates only the change since the last full subgradient, which removes most noise.
    """
    form = job.program.terms.quadratic()
    l2 = 0.0 if form is None else form.l2
    loss, cumulative = job.program.loss, np.cumsum(problem.c)
    x, average = np.zeros((2, len(steepness)))
    tangents = Tangents(loss, problem.c, problem.offsets)
    while not (job.limits.stop or job.ledger.certified):
        anchor = tangents.add(problem.A @ x)
        full = (problem.c * anchor) @ problem.A
        for _ in range(_ANCHOR_EVERY):
            job.limits.count()
            t = job.limits.iterations
            batch = np.searchsorted(cumulative, rng.random(size) * cumulative[-1])
            rows = problem.A[batch]
            change = loss.slope(rows @ x + problem.offsets[batch]) - anchor[batch]
            slope = penalty_slope(job, x) + full + change @ rows / size
            damping = steepness + l2 * t / 2 if l2 else steepness * np.sqrt(1 + t / 1000)
            x = problem.project(x - slope / damping)
            average = average + 4 / (t + 3) * (x - average)
            if job.limits.stop:
                break
        _report(job, problem, x, average, tangents)


def penalty_slope(job: Job, x: Floats) -> Floats:
    """A subgradient of the penalty, with 0 for any entries of x beyond the weights."""
    slope = np.zeros_like(x)
    slope[: job.program.p] = job.program.terms.gradient(x[: job.program.p])
    return slope


def _steepness(job: Job, problem: Problem) -> float:
    """The top eigenvalue of A'CA in the metric, by power iteration, times the loss's curvature."""
    v, top, root = np.ones(len(problem.metric)), 0.0, np.sqrt(problem.metric)
    for _ in range(10):
        v = (problem.c * (problem.A @ (v / root))) @ problem.A / root
        top = float(np.linalg.norm(v))
        v /= top or 1
    loss = job.program.loss
    if loss.offers("curvature"):
        return 1 + top * float(loss.curvature(np.zeros(1))[0])
    return 1 + top / abs(loss.kink or 1)


def _offer(job: Job, problem: Problem, x: Floats) -> None:
    losses = job.program.loss.value(problem.A @ x + problem.offsets)
    job.ledger.offer_point(x, float(problem.c @ losses))


def _report(job: Job, problem: Problem, x: Floats, average: Floats, tangents: Tangents) -> None:
    # The average never returns to zero, so also try it on the iterate's kernels alone.
    for point in (average, np.where(x != 0, average, 0)):
        _offer(job, problem, point)
    g = problem.fold(-(problem.c * tangents.slopes) @ problem.A)
    sizes = np.abs(job.ledger.x[: job.program.p])
    if (bound := tangents.bound(job.program.terms, sizes, g)) is not None:
        job.ledger.offer_bound(bound)
    job.ledger.record()
