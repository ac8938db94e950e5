"""A program and a space in, a solution with its certificate out."""

from mkl_cvx.solvers.agreement import Agreement, cross_check
from mkl_cvx.solvers.api import quiet_solves as quiet_solves
from mkl_cvx.solvers.api import solve
from mkl_cvx.solvers.atom import risk
from mkl_cvx.solvers.cvxpy_problems import ProblemSolution
from mkl_cvx.solvers.path import Path, lam_max, solve_path
from mkl_cvx.solvers.solution import Solution
from mkl_cvx.solvers.svm import SVMSolution, svm_dual
from mkl_cvx.solvers.tracing import Trace, trace
from mkl_cvx.solvers.weighted.alternating import solve_weighted
from mkl_cvx.solvers.weighted.goodness import Goodness, similarity_goodness

__all__ = [
    "Agreement",
    "Goodness",
    "Path",
    "ProblemSolution",
    "SVMSolution",
    "Solution",
    "Trace",
    "cross_check",
    "lam_max",
    "risk",
    "similarity_goodness",
    "solve",
    "solve_path",
    "solve_weighted",
    "svm_dual",
    "trace",
]
