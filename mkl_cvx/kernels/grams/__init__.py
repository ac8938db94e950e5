"""Kernel values between sets of points, served in tiles."""

from mkl_cvx.kernels.grams.base import CombinedGrams, Grams, StoredGrams, StoredWindow
from mkl_cvx.kernels.grams.computed import ComputedGrams
from mkl_cvx.kernels.grams.scaling import ScaledGrams, Scaling, Shifts
from mkl_cvx.kernels.grams.screening import screen
from mkl_cvx.kernels.grams.stacks import read_cross, read_square

__all__ = [
    "CombinedGrams",
    "ComputedGrams",
    "Grams",
    "ScaledGrams",
    "Scaling",
    "Shifts",
    "StoredGrams",
    "StoredWindow",
    "read_cross",
    "read_square",
    "screen",
]
