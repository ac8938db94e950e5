"""Plots. Each takes optional matplotlib axes, and returns the axes that it drew on."""

from mkl_cvx.plots.curves import curve
from mkl_cvx.plots.learned import column_weights, path, view_weights, weights
from mkl_cvx.plots.pairs import kspace, margins
from mkl_cvx.plots.progress import convergence
from mkl_cvx.plots.ranks import critical_difference
from mkl_cvx.plots.scores import comparison, tradeoff
from mkl_cvx.plots.spread import shares

__all__ = [
    "column_weights",
    "comparison",
    "convergence",
    "critical_difference",
    "curve",
    "kspace",
    "margins",
    "path",
    "shares",
    "tradeoff",
    "view_weights",
    "weights",
]
