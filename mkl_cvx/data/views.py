"""Several sources on the same points, as one X."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from mkl_cvx._checks import choice, listing
from mkl_cvx._typing import Bools, Data, Ints
from mkl_cvx.data.matching import (
    common_index,
    is_numbering,
    refuse_ids_in_columns,
    require_distinct,
)
from mkl_cvx.data.pairwise import Distances, Gram, Pairwise
from mkl_cvx.data.points import take_points
from mkl_cvx.data.view_kinds import looks_pairwise, read_view

__all__ = ["Distances", "Gram", "Views", "about"]


class Views:
    """Several views of n points. It is indexed by row like an array, and so can be any X.

    Parameters
    ----------
    views : mapping from a name to a view, or a list of views
        A view is a DataFrame, a Series, an array, a sparse matrix, a sequence of strings or of
        other objects, a `Gram` or a `Distances`. A list's views are named "view1", "view2", ...
    index : sequence of n labels, optional
        The order of the points, and so of y. Views that carry labels are matched to it, and the
        others must be in this order. By default it is the order of the first view with labels.
        The 0, 1, ... that pandas gives by default are labels only among the same numbers.
    missing : "error" or "allow", default "error"
        Whether a point may lack a view: its label is absent, its item is None, or all that its row
        holds is NaN. It then lies at the origin of that view's kernels.

    Attributes
    ----------
    names : list of str
    index : pandas Index, or None if nothing carries labels
    kinds : dict from a view's name to its kind, which decides its default kernels
        "table", "counts", "sparse", "sequences", "categories", "objects", "gram" or "distances".

    Examples
    --------
    >>> X = Views({"size": [[1.0], [2.5], [4.0]], "gene": ["acgt", None, "ttga"]}, missing="allow")
    >>> X[1:]
    <Views of 2 points: size (table), gene (sequences, 1 missing)>
    """

    def __init__(
        self, views: Mapping[str, Data] | Sequence[Data], index: Any = None, missing: str = "error"
    ) -> None:
        choice("missing", missing, ("error", "allow"))
        if isinstance(views, list | tuple):
            views = {f"view{k}": view for k, view in enumerate(views, 1)}
        if not (isinstance(views, Mapping) and views and all(isinstance(k, str) for k in views)):
            raise TypeError('views must map names to views, such as {"rna": frame}, or list them.')
        self.names, self.missing = list(views), missing
        self.kinds: dict[str, str] = {}
        self._data: dict[str, Data] = {}
        rows, labels = {}, {}
        for name, view in views.items():
            with about(name):
                self.kinds[name], self._data[name], rows[name] = read_view(view)
            if self.kinds[name] == "table" and looks_pairwise(self._data[name]):
                warnings.warn(
                    f"View {name!r} is square and symmetric, but is read as a table of features. "
                    "If it compares the points, pass it as Gram(K) or Distances(D).",
                    stacklevel=2,
                )
            labelled = isinstance(view, pd.DataFrame | pd.Series | Pairwise)
            labels[name] = view.index if labelled else None
        self.index = common_index(labels, index, union=missing == "allow")
        refuse_ids_in_columns(views, self.index)
        # pandas' default index, which a y with the same numbers in another order contradicts.
        self._numbering = next((own for own in labels.values() if own is not None), None)
        n = len(rows[self.names[0]] if self.index is None else self.index)
        # For each view, each point's row in it, or -1.
        self._rows = {name: self._match(name, labels[name], rows[name], n) for name in views}
        if len(bare := np.flatnonzero(~np.any([self.has(name) for name in views], axis=0))):
            message = f"{len(bare)} points have none of the views: {self._named(bare)}."
            warnings.warn(message, stacklevel=2)

    @property
    def shape(self) -> tuple[int]:
        """(n,), by which scikit-learn knows to index this like an array."""
        return (len(self),)

    @property
    def n_missing(self) -> dict[str, int]:
        """How many points lack each view."""
        return {name: int(np.sum(rows < 0)) for name, rows in self._rows.items()}

    def has(self, name: str) -> Bools:
        """Which points have a view, shape (n,)."""
        if name not in self._rows:
            raise KeyError(f"There is no view {name!r}; the views are {listing(self.names)}.")
        return self._rows[name] >= 0

    def view(self, name: str) -> Data:
        """One view of the points that have it, in their order. ``X[name]`` is the same."""
        has, data = self.has(name), self._data[name]
        rows = self._rows[name][has]
        return data if np.array_equal(rows, np.arange(data.shape[0])) else take_points(data, rows)

    def __len__(self) -> int:
        return len(self._rows[self.names[0]])

    def __getitem__(self, key: Any) -> Any:
        """Some points as Views; one point as a dict of its views; or, by name, one view."""
        if isinstance(key, str):
            return self.view(key)
        if isinstance(key, tuple) and len(key) == 2 and key[1] in (..., slice(None)):
            key = key[0]
        where = np.arange(len(self))[key]
        if where.ndim == 0:
            rows = {name: int(self._rows[name][where]) for name in self.names}
            return {k: take_points(self._data[k], i) if i >= 0 else None for k, i in rows.items()}
        part = copy.copy(self)
        part._rows = {name: rows[where] for name, rows in self._rows.items()}
        part.index, part._numbering = None if self.index is None else self.index[where], None
        return part

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TypeError(
            "Views are not one array. Pass them to an MKL estimator, to KSpace.from_data, or to a "
            "bank or model that was fitted on Views; or take one view, as X[name]."
        )

    def __repr__(self) -> str:
        notes = {name: f", {count} missing" * (count > 0) for name, count in self.n_missing.items()}
        views = ", ".join(f"{name} ({kind}{notes[name]})" for name, kind in self.kinds.items())
        return f"<Views of {len(self)} points: {views}>"

    def _match(self, name: str, labels: Any, rows: Ints, n: int) -> Ints:
        if not is_numbering(labels, self.index):
            require_distinct(labels, f"View {name!r}")
            if len(extra := labels[~labels.isin(self.index)]):
                raise ValueError(
                    f"View {name!r} has {len(extra)} labels that match none of the points: "
                    f"{listing(extra)}. The points are {listing(self.index, 3)}. Correct or drop "
                    'those rows; or give no index, and missing="allow", to keep them all.'
                )
            found = labels.get_indexer(self.index)
            rows = np.where(found >= 0, rows[found], -1)
        elif len(rows) != n:
            raise ValueError(
                f"View {name!r} has {len(rows)} rows and no labels, but there are {n} points. "
                "Give it one row for each point, or label its rows with a pandas index."
            )
        if self.missing == "error" and len(lacking := np.flatnonzero(rows < 0)):
            raise ValueError(
                f"View {name!r} is missing for {len(lacking)} points: {self._named(lacking)}. "
                'Add or drop them, or pass missing="allow".'
            )
        return rows

    def _named(self, points: Ints) -> str:
        return f"rows {listing(points)}" if self.index is None else listing(self.index[points])


@contextmanager
def about(view: str, has: Bools | None = None) -> Iterator[None]:
    """Name a view in the errors that reading it raises. ``has`` marks the points that are read."""
    try:
        yield
    except (TypeError, ValueError) as error:
        among = "" if has is None or has.all() else f", among the {has.sum()} points that have it"
        error.args = (f"View {view!r}{among}: {error}",)
        raise
