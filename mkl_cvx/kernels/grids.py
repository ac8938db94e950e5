"""Helpers that build the usual lists of kernels."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mkl_cvx._checks import positive
from mkl_cvx.data.points import Column, Columns
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.custom import as_kernels
from mkl_cvx.kernels.functions.standard import RBF, Polynomial


def rbf_grid(
    bandwidths: Iterable[float] = (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20), columns: Columns = None
) -> list[Kernel]:
    """Gaussians exp(-||x - z||^2 / (2 s^2)), one for each bandwidth s.

    Parameters
    ----------
    bandwidths : iterable of float
    columns : positions or names, optional
    """
    return [RBF(1 / (2 * positive("bandwidth", s) ** 2), columns=columns) for s in bandwidths]


def standard_kernels() -> list[Kernel]:
    """The 13 kernels of the MKL literature: `rbf_grid`, and (x.z + 1)^d for d = 1, 2, 3."""
    return [*rbf_grid(), *(Polynomial(degree, gamma=1) for degree in (1, 2, 3))]


def per_feature(
    kernels: Kernel | Sequence[Kernel], columns: int | Iterable[Column]
) -> list[Kernel]:
    """Each kernel on each single column.

    Parameters
    ----------
    kernels : Kernel or sequence of Kernel
    columns : int, or iterable of positions or names
        An int d stands for the first d columns.
    """
    single = [columns] if isinstance(columns, str) else columns
    chosen = range(single) if isinstance(single, int | np.integer) else single
    return per_view(kernels, {str(column): [column] for column in chosen})


def per_view(kernels: Kernel | Sequence[Kernel], views: Mapping[str, Columns]) -> list[Kernel]:
    """Each kernel on each named group of columns. A bank's ``groups_`` lists them by view.

    Parameters
    ----------
    kernels : Kernel or sequence of Kernel
    views : mapping from a name to positions or column names
    """
    listed = as_kernels(kernels)
    return [kernel.on(columns, view) for view, columns in views.items() for kernel in listed]
