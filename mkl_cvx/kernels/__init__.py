"""Kernel functions, their algebra, the fitted bank, and feature-space geometry."""

from mkl_cvx.kernels import geometry
from mkl_cvx.kernels.bank import KernelBank
from mkl_cvx.kernels.functions.base import Kernel
from mkl_cvx.kernels.functions.custom import Custom
from mkl_cvx.kernels.functions.standard import RBF, Laplacian, Linear, Overlap, Polynomial, Sigmoid
from mkl_cvx.kernels.grids import (
    default_kernels,
    per_feature,
    per_view,
    rbf_grid,
    standard_kernels,
)

__all__ = [
    "RBF",
    "Custom",
    "Kernel",
    "KernelBank",
    "Laplacian",
    "Linear",
    "Overlap",
    "Polynomial",
    "Sigmoid",
    "default_kernels",
    "geometry",
    "per_feature",
    "per_view",
    "rbf_grid",
    "standard_kernels",
]
