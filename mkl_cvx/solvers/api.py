"""`solve`: a program or a cvxpy problem in, a proved solution out."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, overload

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mkl_cvx._checks import choice, vector
from mkl_cvx._typing import Floats, Seed
from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.model import Program
from mkl_cvx.solvers import auto
from mkl_cvx.solvers.cvxpy_problems import ProblemSolution, forget, solve_problem
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.problem import ProgramProblem, Space
from mkl_cvx.solvers.solution import Solution, solution_of

S = TypeVar("S", Solution, ProblemSolution)

# The solvers that are held against each other.
CHECKED = ("auto", "direct", "subgradient")

_quiet = ContextVar("quiet", default=False)


@overload
def solve(
    program: Program,
    space: Space,
    solver: str = ...,
    tol: float = ...,
    *,
    max_iter: int | None = ...,
    time_limit: float | None = ...,
    batch_size: int | None = ...,
    random_state: Seed = ...,
    warm_start: Solution | ArrayLike | None = ...,
) -> Solution: ...
@overload
def solve(
    program: cp.Problem,
    *,
    solver: str = ...,
    tol: float = ...,
    max_iter: int | None = ...,
    time_limit: float | None = ...,
) -> ProblemSolution: ...
def solve(
    program: Program | cp.Problem,
    space: Space | None = None,
    solver: str = "auto",
    tol: float = 1e-7,
    *,
    max_iter: int | None = None,
    time_limit: float | None = None,
    batch_size: int | None = None,
    random_state: Seed = 0,
    warm_start: Solution | ArrayLike | None = None,
) -> Solution | ProblemSolution:
    """Solve a program on a space, or a cvxpy problem that holds risks, and prove the optimum.

    A program is: minimise penalty(mu) + sum_t c_t loss(a_t.mu + offset_t) over feasible mu.

    Parameters
    ----------
    program : Program or cvxpy.Problem
        A problem may be any DCP problem, with `risk` atoms in its objective and its constraints.
        Its variables and constraints get their values and dual values, as from cvxpy. When it is
        solved again, as after a ``Parameter`` has changed, it starts from its last solution.
    space : KSpace or PointSpace
        For a program only. On a `PointSpace` the same program is one-stage MKL.
    solver : str, default "auto"
        "auto" is "newton" if each loss treats each margin separately, and otherwise "direct",
        which hands the literal problem to Clarabel. After "newton" it goes on to "primal_dual" if
        thousands of kernels are in use, and to "direct" if a small problem has no proof yet.
        "subgradient" is the slow, independent reference. "pegasos" is the published stochastic
        method; it proves nothing.
    tol : float, default 1e-7
        The status is "optimal" only if the gap is at most tol. With a risk on a `PointSpace`, tol
        is a share of the objective.
    max_iter : int, optional
        Counts Newton steps on all rows, rounds of "primal_dual", Clarabel's iterations, or
        subgradient steps.
    time_limit : float, optional
        Seconds. After either limit the solution is feasible and its gap is valid.
    batch_size : int, optional
        Random rows in each step. "pegasos" takes 100 by default. With it, "subgradient" becomes a
        preconditioned, variance-reduced method, which still makes a full pass every 100 steps.
    random_state : int or generator, default 0
        Seeds those batches.
    warm_start : Solution or array of shape (p,), optional
        Start from these weights, found for any program with the same kernels.

    Returns
    -------
    Solution or ProblemSolution
        The second for a problem. An infeasible or unbounded problem has that status, while such
        a program raises `InfeasibleError` or `UnboundedError`.

    Warns
    -----
    sklearn.exceptions.ConvergenceWarning
        If the optimum is not proved.

    References
    ----------
    A. Kumar, A. Niculescu-Mizil, K. Kavukcuoglu and H. Daumé III, "A binary classification
    framework for two-stage multiple kernel learning", ICML, 2012.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> space = mkl.KSpace.from_rows([[1.0, 0.0], [0.0, -1.0]])
    >>> found = solve(mkl.Program(penalty=mkl.L2(1.0)), space)
    >>> found.status, found.mu.round(6)
    ('optimal', array([0.5, 0. ]))
    """
    choice("solver", solver, ("auto", *auto.SOLVERS))
    limits = Limits(tol, max_iter, time_limit, batch_size, random_state)
    if isinstance(program, cp.Problem):
        if space is not None or batch_size is not None or warm_start is not None:
            raise TypeError(
                "A cvxpy problem holds its spaces, and starts from its last solution by itself. "
                "Leave out space, batch_size and warm_start, and pass the other options by name."
            )
        return warn(solve_problem(program, solver, limits))
    if space is None:
        raise TypeError("solve needs a Program and a space, or a cvxpy Problem.")
    problem = ProgramProblem(program, space, limits)
    one = None if solver == "auto" else auto.named(solver, problem)
    if batch_size is not None and not (one and one.stochastic):
        raise ValueError(
            'batch_size applies to solver="subgradient" and "pegasos" on pairs only; see '
            "KSpace.sample too."
        )
    if warm_start is not None and one and not one.warm_starts:
        raise ValueError(f'warm_start does not apply to solver="{solver}"; use solver="auto".')
    start = None if warm_start is None else _start(problem, warm_start)
    return warn(solution_of(problem, auto.run(problem, one, start)))


def _start(problem: ProgramProblem, earlier: Solution | ArrayLike) -> Floats | None:
    """The point of some earlier weights, if it is any good."""
    p = problem.mu.size
    mu = earlier.mu if isinstance(earlier, Solution) else vector("warm_start", earlier, signed=True)
    if len(mu) != p:
        raise ValueError(
            f"warm_start has {len(mu)} weights, but the space has {p} kernels; start from weights "
            "for the same kernels."
        )
    x = problem.terms.origin.copy()
    x[:p] = mu
    if isinstance(earlier, Solution) and problem.intercept is not None:
        x[p] = earlier.intercept
    return problem.warm(x)


def _solve_method(
    problem: cp.Problem, warm_start: bool = True, verbose: bool = False, **options: Any
) -> Any:
    """``problem.solve(method="mkl")``, which returns the optimal value, as cvxpy's do."""
    if not warm_start:
        forget(problem)
    found = solve(problem, **options)
    if verbose:
        print(found)
    return problem.value


cp.Problem.register_solve("mkl", _solve_method)


@contextmanager
def quiet_solves() -> Iterator[None]:
    """Keep this thread's solves from warning, for a caller that reads their status itself."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def warn(solution: S) -> S:
    """Warn if a solution is not proved, or if its best weights are no weights at all."""
    if _quiet.get():
        return solution
    if solution.status not in ("optimal", "stationary", "infeasible", "unbounded"):
        outcome = (
            f"at a gap of {solution.gap:.2g}, so its weights are not proved optimal"
            if np.isfinite(solution.objective)
            else "with no feasible point of finite objective, so a constraint may be too tight"
        )
        remedy = (
            "Raise tol, rescale the kernels, or see that no weight can grow without limit"
            if solution.status == "inaccurate"
            else "Raise max_iter, time_limit or tol"
        )
        message = f'The solve ended "{solution.status}" {outcome}. {remedy}.'
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    elif isinstance(solution, Solution) and not solution.mu.any():
        warnings.warn(
            "Every kernel weight is zero, so an SVM on the result would predict a constant. "
            "Either lam is too large (for L1, lower it below mkl.lam_max(space)), or no kernel "
            "is larger on same-class pairs than on the others (standardise the data, centre "
            "the kernels, or balance the pairs).",
            ZeroWeightsWarning,
            stacklevel=3,
        )
    return solution
