"""The one place that calls Clarabel."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np

from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import thread_count

MAX_BYTES = 8e9
_STOPS = {"MaxTime": "time_limit", "MaxIterations": "iteration_limit"}


@dataclass(frozen=True)
class Outcome:
    """How a solve ended. The problem's variables hold its last iterate, feasible or not.

    ``dual`` is Clarabel's dual objective and ``gap`` its distance from the primal one. They are
    -inf and inf unless its dual point is feasible. ``stop`` is the status to report if the
    caller's own gap turns out too large.
    """

    dual: float
    gap: float
    stop: str
    iterations: int
    unbounded: bool = False


def minimize(
    problem: Any,
    accuracy: float = 1e-10,
    seconds: float = math.inf,
    max_iter: int | None = None,
    reach: float = 0.0,
) -> Outcome:
    """Solve a cvxpy minimisation with Clarabel.

    A dual point is feasible only up to a residual, which costs the bound that residual times the
    size of the optimum. If the optimum may be as far out as ``reach``, that much is deducted.
    """
    options = {
        "tol_gap_abs": accuracy,
        "tol_gap_rel": accuracy,
        "tol_feas": accuracy,
        "time_limit": max(seconds, 1e-6),
        "max_iter": max_iter or 200,
        "max_threads": thread_count(),
    }
    # Problem.solve would hide the dual objective, and discard the iterate of a stalled solve.
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, ignore_dpp=True, solver_opts={})
    if data["A"].nnz < 200_000:
        options["max_threads"] = 1  # waking threads costs more than a small factorisation
    raw = chain.solve_via_data(problem, data, warm_start=False, solver_opts=options)
    status = str(raw.status)
    iterate = SimpleNamespace(
        status="Solved",
        x=np.nan_to_num(raw.x),
        z=np.nan_to_num(raw.z),
        obj_val=0.0,
        solve_time=raw.solve_time,
        iterations=raw.iterations,
    )
    inverted = chain.invert(iterate, inverse)
    with np.errstate(all="ignore"):
        problem.unpack(inverted)
    stop = (
        "inaccurate"
        if status == "MaxIterations" and not max_iter
        else _STOPS.get(status, "inaccurate")
    )
    if status in _STOPS or "Infeasible" in status or not raw.r_dual <= 1e-8:
        return Outcome(-math.inf, math.inf, stop, raw.iterations, "DualInfeasible" in status)
    residual = data["c"] + data["A"].T @ iterate.z + (data["P"] @ iterate.x if "P" in data else 0)
    dual = raw.obj_val_dual - reach * float(np.abs(residual).max())
    # With obj_val = 0, what is left in opt_val is the objective's constant.
    return Outcome(dual + inverted.opt_val, abs(raw.obj_val - dual), stop, raw.iterations)


def check_size(rows: int, per_row: int, job: str, remedy: str) -> None:
    """Refuse a problem that cvxpy and Clarabel could not hold, before building it."""
    needed = rows * (320 * per_row + 1500)  # measured: bytes for each entry, and for each row
    if needed > MAX_BYTES:
        raise TooLargeError(
            f"{job} on {rows:,} rows x {per_row:,} needs about {needed / 1e9:,.0f} GB of memory; "
            f"the limit is {MAX_BYTES / 1e9:g} GB. {remedy}"
        )
