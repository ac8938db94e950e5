"""`solve`: a program and a space in, a solution out."""

import warnings

from mkl_cvx._checks import choice
from mkl_cvx._typing import Seed
from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.kspace import KSpace
from mkl_cvx.model import Program
from mkl_cvx.solvers.auto import solve_auto
from mkl_cvx.solvers.core.job import Job
from mkl_cvx.solvers.direct import solve_direct
from mkl_cvx.solvers.reference.subgradient import solve_subgradient
from mkl_cvx.solvers.solution import Solution

SOLVERS = ("auto", "direct", "subgradient")


def solve(
    program: Program,
    space: KSpace,
    solver: str = "auto",
    tol: float = 1e-7,
    *,
    max_iter: int | None = None,
    time_limit: float | None = None,
    batch_size: int | None = None,
    random_state: Seed = 0,
) -> Solution:
    """Minimise penalty(mu) + sum_t c_t loss(a_t.mu) over mu >= 0, and prove how well.

    Parameters
    ----------
    program : Program
    space : KSpace
    solver : {"auto", "direct", "subgradient"}
        "auto" is the working-set method for the hinge, Newton's method for the smooth losses, and
        "direct" for a loss of your own. "direct" hands every row to Clarabel. "subgradient" is
        the slow, independent reference.
    tol : float, default 1e-7
        The status is "optimal" only if objective - lower_bound <= tol.
    max_iter : int, optional
        Counts small problems or Newton steps ("auto"), Clarabel's iterations ("direct"), or
        subgradient steps.
    time_limit : float, optional
        Seconds. After either limit the solution is feasible and its gap is valid.
    batch_size : int, optional
        For "subgradient": take Pegasos-style steps on so many random pairs, not on all.
    random_state : int or generator, default 0
        Seeds those batches.

    Returns
    -------
    Solution
    """
    choice("solver", solver, SOLVERS)
    if batch_size is not None and solver != "subgradient":
        raise ValueError('batch_size applies to solver="subgradient" only; see KSpace.sample too.')
    job = Job(program, space, tol, max_iter, time_limit)
    if solver == "subgradient":
        solution = solve_subgradient(job, batch_size, random_state)
    else:
        solution = solve_auto(job) if solver == "auto" else solve_direct(job)
    return warn_if_zero(solution)


def warn_if_zero(solution: Solution) -> Solution:
    """Warn when the best weights are no weights at all."""
    if solution.status in ("optimal", "stationary") and not solution.mu.any():
        warnings.warn(
            "Every kernel weight is zero, so an SVM on the result would predict a constant. "
            "Either lam is too large (for L1, lower it below mkl.lam_max(space)), or no kernel "
            "is larger on same-class pairs than on the others (standardise the data, centre "
            "the kernels, or balance the pairs).",
            ZeroWeightsWarning,
            stacklevel=3,
        )
    return solution
