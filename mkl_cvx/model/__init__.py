"""Losses, penalties, constraints and the program; each term has a cvxpy form and a numeric twin."""

from mkl_cvx.model.constraints import Bounds, Budget, NormBall, Simplex
from mkl_cvx.model.losses import Hinge, Logistic, Squared, SquaredHinge
from mkl_cvx.model.penalties import L1, L2, GroupLasso, Lp, Prior
from mkl_cvx.model.program import Program

__all__ = [
    "L1",
    "L2",
    "Bounds",
    "Budget",
    "GroupLasso",
    "Hinge",
    "Logistic",
    "Lp",
    "NormBall",
    "Prior",
    "Program",
    "Simplex",
    "Squared",
    "SquaredHinge",
]
