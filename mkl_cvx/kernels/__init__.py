"""Kernel functions, their algebra, the fitted bank, and feature-space geometry."""

from mkl_cvx.kernels import geometry
from mkl_cvx.kernels.bank import KernelBank
from mkl_cvx.kernels.base import Kernel
from mkl_cvx.kernels.custom import Custom
from mkl_cvx.kernels.grids import (
    default_kernels,
    per_feature,
    per_view,
    rbf_grid,
    standard_kernels,
)
from mkl_cvx.kernels.standard import RBF, Laplacian, Linear, Overlap, Polynomial, Sigmoid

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
