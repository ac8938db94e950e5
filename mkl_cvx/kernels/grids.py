"""Helpers that build the usual lists of kernels."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from mkl_cvx._checks import positive
from mkl_cvx.data.view import Column, Columns
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.custom import as_kernels
from mkl_cvx.kernels.functions.standard import RBF, Polynomial

_BANDWIDTHS = (0.5, 1, 2, 5, 7, 10, 12, 15, 17, 20)


def rbf_grid(bandwidths: Iterable[float] | None = None, columns: Columns = None) -> list[Kernel]:
    """Gaussians exp(-||x - z||^2 / (2 s^2)), one for each bandwidth s.

    Parameters
    ----------
    bandwidths : iterable of float, optional
        By default 0.5, 1, 2, 5, 7, 10, 12, 15, 17 and 20. Those are standard deviations, so a bank
        standardises the columns for them. Bandwidths of your own are in the units of X.
    columns : positions or names, optional

    Examples
    --------
    >>> rbf_grid([1, 0.5])
    [RBF(gamma=0.5), RBF(gamma=2.0)]
    """
    widths, units = (_BANDWIDTHS, "standard") if bandwidths is None else (bandwidths, None)
    gammas = (1 / (2 * positive("bandwidth", s) ** 2) for s in widths)
    return [RBF(gamma, columns=columns, units=units) for gamma in gammas]


def standard_kernels() -> list[Kernel]:
    """The 13 kernels of the MKL literature: `rbf_grid`, and (x.z + 1)^d for d = 1, 2, 3.

    A bank standardises the columns for them.

    References
    ----------
    Rakotomamonjy, Bach, Canu and Grandvalet, "SimpleMKL", JMLR 9 (2008).

    Examples
    --------
    >>> [kernel.name for kernel in standard_kernels()[9:11]]
    ['rbf(gamma=0.00125)', 'polynomial(degree=1, gamma=1)']
    """
    return [*rbf_grid(), *(Polynomial(d, gamma=1, units="standard") for d in (1, 2, 3))]


def per_feature(
    kernels: Kernel | Sequence[Kernel], columns: int | Iterable[Column]
) -> list[Kernel]:
    """Each kernel on each single column.

    Parameters
    ----------
    kernels : Kernel or sequence of Kernel
    columns : int, or iterable of positions or names
        An int d stands for the first d columns.

    Examples
    --------
    >>> [kernel.name for kernel in per_feature(RBF(0.5), ["age", "pay"])]
    ['rbf(gamma=0.5)[age]', 'rbf(gamma=0.5)[pay]']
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

    Examples
    --------
    >>> [kernel.name for kernel in per_view(RBF(), {"body": ["height", "weight"], "age": ["age"]})]
    ['rbf[body]', 'rbf[age]']
    """
    listed = as_kernels(kernels)
    return [kernel.on(columns, view) for view, columns in views.items() for kernel in listed]
