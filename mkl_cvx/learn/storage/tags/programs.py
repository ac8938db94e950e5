"""Stored terms, programs and solutions."""

from mkl_cvx import model
from mkl_cvx.learn.storage.tags.tag import Tag
from mkl_cvx.model.penalties.base import Sum
from mkl_cvx.solvers import Solution

TAGS = {
    "model.L1": Tag(model.L1, "lam"),
    "model.L2": Tag(model.L2, "lam"),
    "model.Lp": Tag(model.Lp, "lam p"),
    "model.GroupLasso": Tag(model.GroupLasso, "lam groups"),
    "model.Prior": Tag(model.Prior, "lam weights"),
    "model.Bounds": Tag(model.Bounds, "lower upper"),
    "model.Budget": Tag(model.Budget, "cost limit"),
    "model.NormBall": Tag(model.NormBall, "radius p"),
    "model.Simplex": Tag(model.Simplex, "total"),
    "model.Hinge": Tag(model.Hinge, "margin"),
    "model.Logistic": Tag(model.Logistic),
    "model.Squared": Tag(model.Squared, "margin"),
    "model.SquaredHinge": Tag(model.SquaredHinge, "margin"),
    "model.Program": Tag(model.Program, "loss penalty constraints intercept", since_2="nonneg"),
    "model.Sum": Tag(Sum, "lam terms"),
    "Solution": Tag(
        Solution,
        "mu names objective risk lower_bound status certificate solver program pairs intercept "
        "iterations timings history w V",
        since_2="reduced_costs",
    ),
}
