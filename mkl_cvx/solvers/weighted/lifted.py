"""The convex relaxation of the weighted variant, in which V_jk stands for w_j mu_k.

    minimise penalty(mu) + sum_ij c_ij loss(a_ij.V_j)   subject to 0 <= V_jk <= mu_k

A point x is mu, the intercept if any, and then V row by row. For the hinge, the pairs of each j
are merged into groups, which are split wherever they straddle the kink.
"""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import check_dense
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.feasibility import first_point, repaired, unbounded
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.core.restricted import gain_for, snap
from mkl_cvx.solvers.core.step import scaled_variable
from mkl_cvx.solvers.core.table import Table
from mkl_cvx.solvers.reference import subgradient
from mkl_cvx.solvers.solution import Solution
from mkl_cvx.solvers.weighted.point_weights import best_point_weights

_REMEDY = "Sample the pairs with space.sample(...), or use fewer points or kernels."


def solve_lifted(job: Job, solver: str, start: Solution | None) -> Solution:
    """Solve on a job whose space has w = 1; merging needs a weighted solution to ``start`` from."""
    rows, anchors = (
        job.table(job.space.blocks()),
        np.concatenate([b.points[1] for b in job.space.blocks()]),
    )
    if solver == "subgradient":
        subgradient.descend(job, _landscape(job, rows, anchors))
        stop = "inaccurate"
    else:
        stop = _solve_conic(job, rows, anchors, start)
    solution = job.solution(f"lifted ({solver})", job.stop or stop)
    w = best_point_weights(job.program, job.space, solution.mu, solution.intercept)
    return replace(solution, w=w, V=job.x[job.size :].reshape(-1, job.p))


def check_lifted(job: Job, solver: str, merging: bool) -> None:
    """Refuse what cannot be solved, before any work."""
    m = job.space.n_rows
    check_dense((m, 4 * (job.p + 2)))
    if solver == "subgradient":
        subgradient.require_subgradients(job)
    else:
        rows = min(m, 100 * job.space.n_points) if merging else m
        conic.check_size(rows, job.p, "The lifted program", _REMEDY)


def _solve_conic(job: Job, rows: Table, anchors: Ints, start: Solution | None) -> str:
    whole = Table(_lift(job, rows.values, anchors), rows.weights)
    origin = first_point(job)
    x = np.concatenate([origin, np.zeros(job.space.n_points * job.p)])
    job.offer(x, job.risk_on(whole, x))
    if start is None:
        return _solve_rows(job, whole, whole, job.max_iter)[1]
    assert start.w is not None
    x = np.concatenate(
        [start.mu, [start.intercept][: job.size - job.p], np.outer(start.w, start.mu).ravel()]
    )
    job.offer(x, job.risk_on(whole, x))
    present = rows.weights > 0
    rows, anchors = rows.take(np.flatnonzero(present)), anchors[present]
    groups, count, stop = anchors, 0, "inaccurate"
    while not (job.certified or job.stop):
        groups = _refine(
            groups, whole.margins(x)[present] - job.kink, anchors, keep=2 * job.iterations + 6
        )
        if count == (count := int(groups.max()) + 1):
            break
        merged, owners = rows.merged(groups), np.empty(count, dtype=np.intp)
        owners[groups] = anchors
        x, stop = _solve_rows(job, Table(_lift(job, merged.values, owners), merged.weights), whole)
    return stop


def _refine(groups: Ints, excess: Floats, anchors: Ints, keep: int) -> Ints:
    """Split groups at the kink, and give the ``keep`` pairs of each j nearest it their own."""
    order = np.lexsort((np.abs(excess), anchors))
    first = np.searchsorted(anchors[order], anchors[order])
    nearest = order[np.arange(len(order)) - first < keep]
    codes = 2 * groups + (excess < 0)
    codes[nearest] = -1 - nearest
    return np.unique(codes, return_inverse=True)[1]


def _solve_rows(
    job: Job, table: Table, whole: Table, max_iter: int | None = None
) -> tuple[Floats, str]:
    """Solve on lifted rows, merged or not; offer the job the point and the bounds."""
    n, p, scale = job.space.n_points, job.p, job.scale
    units = np.concatenate([scale, np.tile(scale[:p], n)])
    z, mu, weights = scaled_variable(job, scale)
    V = cp.Variable(n * p, nonneg=True)
    variables = cp.hstack([z, V])
    gain = gain_for(table)
    margins = (table.values @ sparse.diags_array(1 / units)) @ variables
    statement = job.program._state(mu, margins, table.weights, gain)
    caps = sparse.kron(np.ones((n, 1)), sparse.eye_array(p), format="csc") @ weights >= V
    problem = cp.Problem(statement.problem.objective, [*statement.problem.constraints, caps])
    with job.timing("clarabel"):
        outcome = job.minimize(problem, max_iter)
    if outcome.unbounded and job.lower == -np.inf:
        raise unbounded(job)
    job.iterations += 1 if max_iter is None else outcome.iterations
    found = variables.value / units

    def capped(head: Floats) -> Floats:
        return np.concatenate([head, np.minimum(found[job.size :], np.tile(head[:p], n))])

    head = repaired(job, found[: job.size])
    x = capped(snap(job, head, lambda head: job.value_on(table, capped(head))))
    job.offer(x, job.risk_on(whole, x), preferred=True)
    job.offer_clarabel_bound(outcome.dual / gain)
    if job.program.loss.has_dual:
        if statement.hinge is None:
            u = job.program.loss.pressure(table.margins(x))
        else:
            u = np.clip(statement.hinge.dual_value / np.maximum(gain * table.weights, 1e-300), 0, 1)
        dual = float(table.weights @ job.program.loss.dual(u))
        job.offer_multipliers(dual, _fold(job, table.pull(table.weights * u)))
    job.record()
    return x, outcome.stop


def _lift(job: Job, rows: Floats, anchors: Ints) -> Any:
    """The sparse matrix that maps x to the margins: row t multiplies V[anchors[t]]."""
    m, p = len(rows), job.p
    columns = job.size + p * anchors[:, None] + np.arange(job.size)
    columns[:, p:] = p  # the intercept
    layout = (rows.ravel(), columns.ravel(), job.size * np.arange(m + 1))
    return sparse.csr_array(layout, shape=(m, job.size + job.space.n_points * p), copy=True)


def _fold(job: Job, G: Floats) -> Floats:
    """At its best, V_jk is mu_k where G_jk > 0 and 0 elsewhere; so mu feels sum_j max(G_jk, 0)."""
    return np.asarray(np.maximum(G[job.size :], 0).reshape(-1, job.p).sum(axis=0))


def _landscape(job: Job, rows: Table, anchors: Ints) -> subgradient.Landscape:
    n, p = job.space.n_points, job.p
    metric = subgradient.kernel_metric(job, rows.values, rows.weights)

    def project(x: Floats) -> Floats:
        # mu_k rises to the weighted mean of itself and the V_jk above it.
        V = x[p:].reshape(n, p)
        means = (n * x[:p] + np.cumsum(-np.sort(-V, axis=0), axis=0)) / (n + np.arange(1, n + 1))[
            :, None
        ]
        mu = np.maximum(np.maximum(means.max(axis=0), x[:p]), 0)
        return np.concatenate([mu, np.clip(V, 0, mu).ravel()])

    return subgradient.Landscape(
        _lift(job, rows.values, anchors),
        rows.weights,
        np.concatenate([metric, np.tile(metric / n, n)]),
        project,
        lambda G: _fold(job, G),
    )
