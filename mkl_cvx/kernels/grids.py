"""Helpers that build the usual lists of kernels."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mkl_cvx._checks import positive
from mkl_cvx._typing import Data
from mkl_cvx.data.points import Column, Columns, Schema
from mkl_cvx.kernels.functions.base import Kernel
from mkl_cvx.kernels.functions.custom import as_kernels
from mkl_cvx.kernels.functions.standard import RBF, Linear, Overlap, Polynomial

_MOST_SINGLE_COLUMNS = 500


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


def default_kernels(X: Data, views: Mapping[str, Columns] | None = None) -> list[Kernel]:
    """A bank that suits standardised tabular data.

    Each view gets, on its d numeric columns, a linear and a quadratic kernel and Gaussians with
    gamma = 4^k / d for k = -2, ..., 1; and an overlap kernel on its categorical columns. Without
    views the whole table is one view, and, up to 500 columns, each column also gets a kernel of
    its own: a Gaussian with gamma = 1/2, or an overlap kernel.

    Parameters
    ----------
    X : array or DataFrame of shape (n, d)
    views : mapping from a name to positions or column names, optional
    """
    schema, _ = Schema.fit(X)
    _require_table(schema, X)
    if views is not None:
        return [k for view, columns in views.items() for k in _on_view(schema, columns, view)]
    kernels = _on_view(schema, None, None)
    if 1 < len(schema.kinds) <= _MOST_SINGLE_COLUMNS:
        for k, kind in enumerate(schema.kinds):
            kernels.append(
                (RBF(0.5) if kind == "number" else Overlap()).on([k], str(schema.label(k)))
            )
    return kernels


def _on_view(schema: Schema, columns: Columns, view: str | None) -> list[Kernel]:
    positions = schema.positions(columns, f"view {view!r}")
    numeric = [k for k in positions if schema.kinds[k] == "number"]
    categorical = [k for k in positions if schema.kinds[k] == "category"]
    kernels: list[Kernel] = []
    if numeric:
        kernels = [Linear(), Polynomial(2), *(RBF(4.0**k / len(numeric)) for k in range(-2, 2))]
        if categorical or view is not None:
            kernels = per_view(kernels, {view or "numeric": numeric})
    if categorical:
        kernels.append(Overlap().on(categorical, view or "categorical"))
    return kernels


def _require_table(schema: Schema, X: Data) -> None:
    if schema.flat or "object" in schema.kinds:
        raise ValueError(
            "The default kernels need a table of numbers and categories, but X holds other "
            "objects or rows of unequal length. Pass kernels=[function] to compare those."
        )
    for k, categories in enumerate(schema.categories):
        declared = isinstance(X, pd.DataFrame) and X.dtypes.iloc[k] == "category"
        if categories and not declared:
            words = pd.to_numeric(pd.Series(categories), errors="coerce").isna()
            if words.mean() < 0.5:
                raise ValueError(
                    f"Column {schema.label(k)!r} of X is text that is mostly numbers"
                    + (f", with {categories[words.argmax()]!r} among them" if words.any() else "")
                    + ". Convert it to numbers, or give it dtype 'category'."
                )
