"""The default kernels for a table, and for each kind of view."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from mkl_cvx._typing import Data
from mkl_cvx.data.points import Columns, Schema
from mkl_cvx.data.tables import looks_like_sequences
from mkl_cvx.data.views import Views, about
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.counts import Cosine
from mkl_cvx.kernels.functions.given import FromDistances, Precomputed
from mkl_cvx.kernels.functions.standard import RBF, Linear, Overlap, Polynomial
from mkl_cvx.kernels.functions.strings import Spectrum
from mkl_cvx.kernels.grids import per_view

_MOST_SINGLE_COLUMNS = 500
_LONGEST_KMER = 6
# Text that differs in each of so many rows is taken for their names.
_FEWEST_NAMES = 20


def default_kernels(X: Data, views: Mapping[str, Columns] | None = None) -> list[Kernel]:
    """A bank that suits X, once the columns of its tables are standardised.

    A table gets, on its d numeric columns, a linear and a quadratic kernel and Gaussians with
    gamma = 4^k / d for k = -2, ..., 1; and an overlap kernel on its categorical columns. So does
    each group of columns in ``views``. Without views, up to 500 columns also get a kernel each:
    a Gaussian with gamma = 1/2, or an overlap kernel.

    Each view of a `Views` gets kernels by its kind: a table as above; counts, the cosines of
    their square roots, with and without idf; other sparse views, the cosine; sequences, the
    normalised spectra for k = 1, ..., 6; categories, the overlap; a Gram matrix, itself; and
    distances, `FromDistances` with gamma = 1/2, 1, 2, 4.

    Parameters
    ----------
    X : array or DataFrame of shape (n, d), or Views
    views : mapping from a name to positions or column names, optional
        Groups of the columns of a plain table.
    """
    if not isinstance(X, Views):
        return for_table(X, Schema.fit(X)[0], views)
    if views is not None:
        raise ValueError("X has its own views; leave out views=.")
    return [kernel for name in X.names if X.has(name).any() for kernel in for_view(X, name)]


def for_table(X: Data, schema: Schema, views: Mapping[str, Columns] | None = None) -> list[Kernel]:
    """The default kernels of a plain table."""
    _check_table(schema, X)
    if views is not None:
        return [k for view, columns in views.items() for k in _on_group(schema, columns, view)]
    kernels = _on_group(schema, None, None)
    if 1 < len(schema.kinds) <= _MOST_SINGLE_COLUMNS:
        for k, kind in enumerate(schema.kinds):
            kernel = RBF(0.5) if kind == "number" else Overlap()
            kernels.append(kernel.on([k], str(schema.label(k))))
    return kernels


def for_view(X: Views, name: str, schema: Any = None) -> list[Kernel]:
    """The default kernels of one view; a table's ``schema`` is learned if it is not given."""
    kernels: list[Kernel]
    match X.kinds[name]:
        case "counts":
            kernels = [Cosine(sqrt=True), Cosine(sqrt=True, idf=True)]
        case "sparse":
            kernels = [Cosine()]
        case "sequences":
            longest = max(len(text) for text in pd.DataFrame(X.view(name)).iloc[:, 0])
            kernels = [
                Spectrum(k + 1).normalized() for k in range(min(longest or 1, _LONGEST_KMER))
            ]
        case "categories":
            kernels = [Overlap()]
        case "gram":
            kernels = [Precomputed()]
        case "distances":
            kernels = [FromDistances(2.0**k) for k in range(-1, 3)]
        case _:
            with about(name, X.has(name)):
                schema = schema or Schema.fit(X.view(name))[0]
                _check_table(schema, X.view(name))
            return _on_group(schema, None, name)
    return [kernel.on(None, name) for kernel in kernels]


def _on_group(schema: Schema, columns: Columns, view: str | None) -> list[Kernel]:
    positions = schema.positions(columns, f"view {view!r}")
    numeric = [k for k in positions if schema.kinds[k] == "number"]
    categorical = [k for k in positions if schema.kinds[k] == "category"]
    kernels: list[Kernel] = []
    if numeric:
        kernels = [Linear(), Polynomial(2), *(RBF(4.0**k / len(numeric)) for k in range(-2, 2))]
        if categorical or view is not None:
            chosen = None if columns is None and not categorical else numeric
            kernels = per_view(kernels, {view or "numeric": chosen})
    if categorical:
        kernels.append(Overlap().on(categorical, view or "categorical"))
    return kernels


def _check_table(schema: Schema, X: Data) -> None:
    if "date" in schema.kinds:
        raise ValueError(
            f"Column {schema.label(schema.kinds.index('date'))!r} of X holds dates or times. "
            "Convert it to numbers, such as days since a start, or drop it."
        )
    if schema.flat or "object" in schema.kinds:
        raise ValueError(
            "The default kernels need a table of numbers and categories, but X holds other "
            "objects or rows of unequal length. Pass kernels=[function] to compare those. For "
            'sequences use Views({"name": strings}); for a stack of Gram matrices, '
            'KSpace.from_grams or kernels="precomputed".'
        )
    for k, categories in enumerate(schema.categories):
        if categories and not (isinstance(X, pd.DataFrame) and X.iloc[:, k].dtype == "category"):
            _check_text(schema.label(k), categories, pd.DataFrame(X).iloc[:, k])


def _check_text(label: Any, categories: list[Any], column: Any) -> None:
    words = pd.to_numeric(pd.Series(categories), errors="coerce").isna()
    if words.mean() < 0.5:
        raise ValueError(
            f"Column {label!r} of X is text that is mostly numbers"
            + (f", with {categories[words.argmax()]!r} among them" if words.any() else "")
            + ". Convert it to numbers, or give it dtype 'category'."
        )
    if looks_like_sequences(column) or len(categories) == len(column) >= _FEWEST_NAMES:
        warnings.warn(
            f"Column {label!r} is taken as {len(categories)} categories among {len(column)} rows, "
            "which tells next to nothing. If it holds sequences, make it a view of its own, as in "
            f"Views({{{str(label)!r}: X[{label!r}]}}), or use Spectrum. "
            "If it only names the rows, drop it.",
            stacklevel=4,
        )
