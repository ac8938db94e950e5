"""Splits, runs, statistics and reports for a fair comparison of methods."""

from mkl_cvx.compare.api import compare
from mkl_cvx.compare.result import Comparison

__all__ = ["Comparison", "compare"]
