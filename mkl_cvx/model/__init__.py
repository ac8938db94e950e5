"""Losses, penalties, constraints and the program; each term has a cvxpy form and a numeric twin."""

from mkl_cvx.model.check import check_term
from mkl_cvx.model.constraints.base import Constraint
from mkl_cvx.model.constraints.standard import Bounds, Budget, NormBall, Simplex
from mkl_cvx.model.losses.base import Loss
from mkl_cvx.model.losses.standard import Hinge, Logistic, Squared, SquaredHinge
from mkl_cvx.model.penalties.base import Penalty, Quadratic
from mkl_cvx.model.penalties.standard import L1, L2, GroupLasso, Lp, Prior
from mkl_cvx.model.program import Program

__all__ = [
    "L1",
    "L2",
    "Bounds",
    "Budget",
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
