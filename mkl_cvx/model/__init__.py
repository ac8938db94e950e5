"""Losses, penalties and constraints, together called terms, and the `Program` that combines them.

A term is a cvxpy expression. Its class may add closed forms, such as its value or its conjugate in
NumPy, which make a solve faster.
"""

from mkl_cvx.model.check import check_term
from mkl_cvx.model.constraints import Bounds, Budget, Constraint, NormBall, Simplex
from mkl_cvx.model.loss import Loss
from mkl_cvx.model.losses import CVaR, Hinge, Logistic, Squared, SquaredHinge
from mkl_cvx.model.penalties import L1, L2, GroupLasso, Lp, Prior
from mkl_cvx.model.penalty import Penalty, Quadratic
from mkl_cvx.model.program import Program

__all__ = [
    "L1",
    "L2",
    "Bounds",
    "Budget",
    "CVaR",
    "Constraint",
    "GroupLasso",
    "Hinge",
    "Logistic",
    "Loss",
    "Lp",
    "NormBall",
    "Penalty",
    "Prior",
    "Program",
    "Quadratic",
    "Simplex",
    "Squared",
    "SquaredHinge",
    "check_term",
]
