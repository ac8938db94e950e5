"""Kernel functions, their algebra, the fitted bank, and feature-space geometry."""

from mkl_cvx.kernels import geometry
from mkl_cvx.kernels.bank import KernelBank
from mkl_cvx.kernels.defaults import default_kernels
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.counts import ChiSquared, Cosine, Intersection
from mkl_cvx.kernels.functions.custom import Custom
from mkl_cvx.kernels.functions.given import FromDistances, Precomputed
from mkl_cvx.kernels.functions.standard import RBF, Laplacian, Linear, Overlap, Polynomial, Sigmoid
from mkl_cvx.kernels.functions.strings import Spectrum
from mkl_cvx.kernels.grids import per_feature, per_view, rbf_grid, standard_kernels

__all__ = [
    "RBF",
    "ChiSquared",
    "Cosine",
    "Custom",
    "FromDistances",
    "Intersection",
    "Kernel",
    "KernelBank",
    "Laplacian",
    "Linear",
    "Overlap",
    "Polynomial",
    "Precomputed",
    "Sigmoid",
    "Spectrum",
    "default_kernels",
    "geometry",
    "per_feature",
    "per_view",
    "rbf_grid",
    "standard_kernels",
]
