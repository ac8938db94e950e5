"""The default kernels for a table, and for each kind of view."""

from collections.abc import Hashable, Mapping

import pandas as pd

from mkl_cvx._typing import Data
from mkl_cvx.data.matrices import spaced
from mkl_cvx.data.pairwise import Stack
from mkl_cvx.data.points import Points
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.tables import is_categorical, take_points
from mkl_cvx.data.view import Columns, View
from mkl_cvx.data.view_kinds import dense, has_dummies
from mkl_cvx.data.views import Views, as_views
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.counts import Cosine
from mkl_cvx.kernels.functions.given import FromDistances, Precomputed
from mkl_cvx.kernels.functions.standard import RBF, Linear, Overlap, Polynomial
from mkl_cvx.kernels.functions.strings import Spectrum
from mkl_cvx.kernels.grids import per_view

_MOST_SINGLE_COLUMNS = 500
_LONGEST_KMER = 6


def default_kernels(X: Data, views: Mapping[str, Columns] | None = None) -> list[Kernel]:
    """Kernels that suit X. A bank standardises their columns, after logarithms of skewed ones.

    A table gets, on its d numeric columns, a linear and a quadratic kernel and Gaussians with
    gamma = 4^k / d for k = -2, ..., 1; and an overlap kernel on its categorical columns. So does
    each group of columns in ``views``. Without views, up to 500 columns also get a kernel each:
    a Gaussian with gamma = 1/2, or an overlap kernel.

    Each view of a `Views` gets kernels by its kind: a table as above, with a kernel for each column
    only if most are dummies; counts, the cosines of their square roots, with and without idf; other
    sparse views, the cosine; sequences, the normalised spectra for k = 1, ..., 6; categories, the
    overlap; a Gram matrix, itself; and distances, `FromDistances` with gamma = 1/2, 1, 2, 4.

    These are chosen without the labels. The method "auto" takes no logarithms, and chooses each
    table's transform, column weights and single columns from the training rows; see `Mixture`.

    Parameters
    ----------
    X : array or DataFrame of shape (n, d), or Views
    views : mapping from a name to positions or column names, optional
        Groups of the columns of a plain table.

    Examples
    --------
    >>> [kernel.name for kernel in default_kernels([[1.0, 5.0], [2.0, 3.0]])][-3:]
    ['rbf(gamma=2)', 'rbf(gamma=0.5)[0]', 'rbf(gamma=0.5)[1]']
    """
    X = as_views(X)
    if views is not None and X.form != "table":
        raise ValueError("X has its own views; leave out views=.")
    schema = Points.fit(X)
    return [kernel for name in schema.views for kernel in for_view(X, name, schema, views)]


def on_all_columns(table: TableView, view: str | None) -> list[Kernel]:
    """The default kernels of a table, but for those on single columns."""
    return _on_group(table, None, view)


def on_one_column(table: TableView, k: int, view: str | None) -> Kernel:
    """The default kernel of a table's column."""
    kernel = (RBF(0.5) if table.kinds[k] == "number" else Overlap()).on([k], str(table.label(k)))
    return kernel if view is None else kernel.within(view)


def for_view(
    X: Views, name: str, schema: Points, groups: Mapping[str, Columns] | None = None
) -> list[Kernel]:
    """The default kernels of one view."""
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
        case "gram" if X.form == "stack":
            return _for_stack(X.view(name))
        case "gram":
            kernels = [Precomputed()]
        case "distances":
            kernels = [FromDistances(2.0**k) for k in range(-1, 3)]
        case _:
            with X.about(name):
                kernels = _for_table(X, name, schema.views[name], groups)
            return [kernel.changed(units="unskewed") for kernel in kernels]
    return [kernel.on(None, name) for kernel in kernels]


def _for_stack(stack: Stack) -> list[Kernel]:
    """A kernel for each matrix. Those of a dict are each a view of their own."""
    kernel = Precomputed()
    return [
        kernel.changed(columns=k, name=name, view=name if stack.keyed else None)
        for k, name in enumerate(stack.names)
    ]


def _for_table(
    X: Views, name: str, schema: View, groups: Mapping[str, Columns] | None
) -> list[Kernel]:
    assert isinstance(schema, TableView)
    table, view = X.view(name), name if X.form == "views" else None
    _check_table(schema, table)
    if groups is not None:
        return [k for group, columns in groups.items() for k in _on_group(schema, columns, group)]
    kernels = on_all_columns(schema, view)
    if not 1 < len(schema.kinds) <= _MOST_SINGLE_COLUMNS:
        return kernels
    if view is not None:
        # Among many dummy columns, a measurement is lost unless it has a kernel of its own.
        sample = schema.encode(dense(take_points(table, spaced(table.shape[0], 1000))))
        if not has_dummies(sample.numbers[:, schema.numeric]):
            return kernels
    return kernels + [on_one_column(schema, k, view) for k in range(len(schema.kinds))]


def _on_group(schema: TableView, columns: Columns, view: str | None) -> list[Kernel]:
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


def _check_table(schema: TableView, X: Data) -> None:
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
        if categories and not (isinstance(X, pd.DataFrame) and is_categorical(X.iloc[:, k])):
            _check_text(schema.label(k), categories)


def _check_text(label: Hashable, categories: list[Hashable]) -> None:
    words = pd.to_numeric(pd.Series(categories), errors="coerce").isna()
    if words.mean() < 0.5:
        raise ValueError(
            f"Column {label!r} of X is text that is mostly numbers"
            + (f", with {categories[words.argmax()]!r} among them" if words.any() else "")
            + ". Convert it to numbers, or give it dtype 'category'."
        )
