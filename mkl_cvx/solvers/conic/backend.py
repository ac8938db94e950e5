"""The one place that calls Clarabel, and that asks cvxpy for the matrices to call it with."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import Deadline, memory_left, thread_count
from mkl_cvx.solvers.conic.cones import Cones, Run, side_of
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate

# From this many entries, a solve may be too long to wait for.
_SLOW = 100_000
_MOST_BYTES = 8e9
# Clarabel's own regularisation swamps tiny multipliers, and its long steps jam in curved cones.
_RETRIES: tuple[dict[str, float], ...] = (
    {"static_regularization_constant": 1e-12, "dynamic_regularization_enable": False},
    {"max_step_fraction": 0.85, "min_switch_step_length": 1e-3, "min_terminate_step_length": 1e-8},
)


class Compiled:
    """A cvxpy minimisation as a ``form``, in which some plain variables stand at given places."""

    def __init__(self, problem: cp.Problem, places: list[tuple[cp.Variable, Ints]]) -> None:
        data, self._chain, self._inverse = _problem_data(problem)
        form, starts = _form(data, self._inverse), data[cp.settings.PARAM_PROB].var_id_to_col
        columns = np.full(len(form.q), -1)
        for variable, own in places:
            columns[starts[variable.id] + np.arange(variable.size)] = own
        columns[columns < 0] = np.arange(np.count_nonzero(columns >= 0), len(columns))
        self.form = form.moved(columns, len(columns))

    def duals(self, y: Floats, constraints: list[cp.Constraint]) -> list[Any]:
        """The form's multipliers as those of some of the problem's constraints."""
        found = self._chain.invert(_solved(np.zeros(len(self.form.q)), y), self._inverse).dual_vars
        return [found.get(constraint.id, np.zeros(constraint.shape)) for constraint in constraints]


def run(
    form: ConicForm,
    accuracy: float = 1e-10,
    seconds: float = math.inf,
    max_iter: int | None = None,
    equilibrate: bool = True,
    retry: bool = True,
) -> Iterate:
    """Solve with Clarabel. Its objectives are left out, as no proof may rest on them."""
    settings = clarabel.DefaultSettings()
    settings.equilibrate_enable = equilibrate
    settings.verbose = settings.chordal_decomposition_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = accuracy
    settings.max_iter = max_iter or 200
    # Waking threads costs more than a small factorisation.
    settings.max_threads = thread_count() if form.A.nnz >= 200_000 else 1
    cones = [cone for cones in form.cones.runs for cone in _clarabel_cones(cones)]
    P = form.P
    upper = P.row <= P.col
    P = sparse.csc_array((P.data[upper], (P.row[upper], P.col[upper])), shape=P.shape)
    deadline, ends = Deadline.after(seconds), []
    for changes in ({}, *_RETRIES * retry):
        for name, value in {**changes, "time_limit": max(deadline.remaining, 1e-6)}.items():
            setattr(settings, name, value)
        solver = clarabel.DefaultSolver(P, form.q, form.A.tocsc(), form.b, cones, settings)
        ends.append(_awaited(solver) if form.A.nnz + P.nnz >= _SLOW else solver.solve())
        stalled = str(ends[-1].status) in ("InsufficientProgress", "NumericalError", "AlmostSolved")
        if not stalled or _error(ends[-1]) < 1e-9 or deadline.remaining <= 0:
            break
    raw = min(ends, key=_error)
    status = str(raw.status)
    stops = {"MaxTime": "time_limit"} | ({"MaxIterations": "iteration_limit"} if max_iter else {})
    v, y, s = (np.clip(np.nan_to_num(part), -1e100, 1e100) for part in (raw.x, raw.z, raw.s))
    stop = stops.get(status, "inaccurate")
    return Iterate(
        v, y, s, stop, raw.iterations, "DualInfeasible" in status, "PrimalInfeasible" in status
    )


def minimize(
    problem: cp.Problem, seconds: float = math.inf, max_iter: int | None = None
) -> Iterate:
    """Solve a cvxpy minimisation, and leave the last iterate in its variables and constraints."""
    # Problem.solve would discard the iterate of a stalled solve.
    data, chain, inverse = _problem_data(problem)
    found = run(_form(data, inverse), seconds=seconds, max_iter=max_iter)
    with np.errstate(all="ignore"):
        problem.unpack(chain.invert(_solved(found.v, found.y), inverse))
    return found


def too_large(rows: int, per_row: int, job: str, remedy: str) -> TooLargeError | None:
    """The error for a problem that cvxpy and Clarabel could not hold."""
    if (needed := bytes_needed(rows, per_row)) <= (limit := min(_MOST_BYTES, memory_left())):
        return None
    return TooLargeError(
        f"{job} on {rows:,} rows x {per_row:,} needs about {needed / 1e9:,.0f} GB of memory; "
        f"the limit is {limit / 1e9:.3g} GB. {remedy}"
    )


def check_size(rows: int, per_row: int, job: str, remedy: str) -> None:
    """Refuse a problem that is `too_large`, before building it."""
    if error := too_large(rows, per_row, job, remedy):
        raise error


def bytes_needed(rows: int, per_row: int) -> float:
    """What a dense problem takes, as measured: bytes for each entry, and for each row."""
    return rows * (320 * per_row + 1500)


def _error(end: clarabel.DefaultSolution) -> float:
    """How far an iterate is from optimal, by Clarabel's own measures."""
    gap = abs(end.obj_val - end.obj_val_dual) / max(1.0, abs(end.obj_val))
    return float(np.nan_to_num(np.max([end.r_prim, end.r_dual, gap]), nan=np.inf))


def _solved(v: Floats, y: Floats) -> SimpleNamespace:
    """An iterate as cvxpy expects it from Clarabel."""
    return SimpleNamespace(status="Solved", x=v, z=y, obj_val=0.0, solve_time=0.0, iterations=0)


def _awaited(solver: clarabel.DefaultSolver) -> clarabel.DefaultSolution:
    """Solve on a thread, which Ctrl-C abandons. It ends with its present step."""
    abandoned, pool = threading.Event(), ThreadPoolExecutor(1)
    solver.set_termination_callback(lambda _: abandoned.is_set())
    try:
        solving = pool.submit(solver.solve)
        while not wait([solving], timeout=0.1).done:
            pass  # on Windows, Ctrl-C reaches only a wait that times out
        return solving.result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False)


def _problem_data(problem: cp.Problem) -> Any:
    return problem.get_problem_data(cp.CLARABEL, ignore_dpp=True, solver_opts={})


def _form(data: Any, inverse: Any) -> ConicForm:
    dims, size = data["dims"], len(data["c"])
    powers = [(alpha, 1 - alpha) for alpha in dims.p3d] + [tuple(alphas) for alphas in dims.pnd]
    runs = [Run("zero", 1, dims.zero), Run("nonneg", 1, dims.nonneg)]
    runs += [Run("soc", dim, len(list(same))) for dim, same in groupby(dims.soc)]
    runs += [Run("psd", side * (side + 1) // 2, 1) for side in dims.psd]
    runs += [Run("exp", 3, dims.exp)]
    runs += [Run("power", len(each) + 1, len(list(same)), each) for each, same in groupby(powers)]
    P, A = sparse.coo_array(data.get("P", (size, size))), sparse.coo_array(data["A"])
    idle = np.isposinf(data["b"])  # an infinite upper limit becomes 0 <= 1
    A.data[idle[A.row]] = 0
    P.eliminate_zeros()
    A.eliminate_zeros()
    cones = Cones(tuple(cones for cones in runs if cones.repeats))
    b, constant = np.where(idle, 1.0, data["b"]), float(inverse[-1][cp.settings.OFFSET])
    return ConicForm(P, data["c"], A, b, cones, constant)


def _clarabel_cones(cones: Run) -> list[Any]:
    kind, dim, repeats, powers = cones
    if kind in ("zero", "nonneg"):
        return [(clarabel.ZeroConeT if kind == "zero" else clarabel.NonnegativeConeT)(repeats)]
    if kind == "power":
        cone = clarabel.PowerConeT(powers[0]) if dim == 3 else clarabel.GenPowerConeT(powers, 1)
    elif kind == "psd":
        cone = clarabel.PSDTriangleConeT(side_of(dim))
    else:
        cone = clarabel.SecondOrderConeT(dim) if kind == "soc" else clarabel.ExponentialConeT()
    return [cone] * repeats
