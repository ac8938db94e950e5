"""Several sources on the same points as one X, which every other form of X becomes."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import is_dataclass
from typing import NoReturn

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from mkl_cvx._checks import choice, listing
from mkl_cvx._typing import Bools, Data, Ints
from mkl_cvx.data.matching import (
    Labels,
    common_index,
    is_numbering,
    refuse_ids_in_columns,
    require_distinct,
)
from mkl_cvx.data.pairwise import Pairwise, Stack
from mkl_cvx.data.tables import count_points, take_points
from mkl_cvx.data.view_kinds import MATRICES, count_blanks, looks_pairwise, read_view

# The name of the one view that a plain table or a stack becomes.
ONLY_VIEW = "all"
_RECORDS = " If they are several records of one individual, list the records' labels as index=."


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
        The 0, 1, ... that pandas gives by default are labels only among the same numbers. Several
        records of one individual repeat its label here, and share its row of a labelled view.
        Beside a labelled `Gram` or `Distances`, a frame whose labels repeat lists such records.
    missing : "error", "allow" or "drop", default "error"
        What becomes of a point that lacks a view: its label is absent, its item is None, or all
        that its row holds is NaN. With "allow" it lies at the origin of that view's kernels. With
        "drop" it is left out, and a warning says how many were. Single blank cells need no option.

    Attributes
    ----------
    names : list of str
    index : pandas Index, or None if nothing carries labels
    kinds : dict from a view's name to its kind, which decides its default kernels
        "table", "counts", "sparse", "sequences", "categories", "objects", "gram" or "distances".
    kept : boolean array
        Which of the points that were given remain; ``y[X.kept]`` follows ``missing="drop"``.

    Examples
    --------
    >>> X = Views({"size": [[1.0], [2.5], [4.0]], "gene": ["acgt", None, "ttga"]}, missing="allow")
    >>> X[1:]
    <Views of 2 points: size (table), gene (sequences, 1 missing)>
    """

    # How X came: as "views", or as a plain "table" or a "stack" that `as_views` wrapped.
    form = "views"

    def __init__(
        self,
        views: Mapping[str, Data] | Sequence[Data],
        index: Labels = None,
        missing: str = "error",
    ) -> None:
        choice("missing", missing, ("error", "allow", "drop"))
        if isinstance(views, list | tuple):
            views = {f"view{k}": view for k, view in enumerate(views, 1)}
        if not (isinstance(views, Mapping) and views and all(isinstance(k, str) for k in views)):
            raise TypeError('views must map names to views, such as {"rna": frame}, or list them.')
        self.names, self.missing = list(views), missing
        self.kinds: dict[str, str] = {}
        self._data: dict[str, Data] = {}
        rows, labels = {}, {}
        for name, view in views.items():
            with _naming(name):
                self.kinds[name], self._data[name], rows[name] = read_view(view)
            if self.kinds[name] == "table" and looks_pairwise(self._data[name]):
                warnings.warn(
                    f"View {name!r} is square and symmetric, but is read as a table of features. "
                    "If it compares the points, pass it as Gram(K) or Distances(D).",
                    stacklevel=2,
                )
            labelled = isinstance(view, pd.DataFrame | pd.Series | Pairwise)
            labels[name] = view.index if labelled else None
        self._sizes = {name: data.shape[0] for name, data in self._data.items()}
        self._chosen = index is not None or (index := _records(views)) is not None
        self.index = common_index(labels, index, union=missing != "error")
        refuse_ids_in_columns(views, self.index)
        # pandas' default index, which a y with the same numbers in another order contradicts.
        self._numbering = next((own for own in labels.values() if own is not None), None)
        n = len(rows[self.names[0]] if self.index is None else self.index)
        # For each view, each point's row in it, or -1.
        self._rows = {name: self._match(name, labels[name], rows[name], n) for name in views}
        has = np.array([self.has(name) for name in views])
        self.kept: Bools = np.asarray(has.all(axis=0) | (missing != "drop"))
        if not self.kept.all():
            self._drop()
        elif len(bare := np.flatnonzero(~has.any(axis=0))):
            message = f"{len(bare)} points have none of the views: {self._named(bare)}."
            warnings.warn(message, stacklevel=2)

    @property
    def shape(self) -> tuple[int]:
        """(n,), by which scikit-learn knows to index this like an array."""
        return (len(self),)

    @property
    def groups(self) -> Ints | None:
        """Each record's individual, as a number; None if no label repeats."""
        repeats = self.index is not None and self.index.has_duplicates
        return pd.factorize(self.index)[0] if repeats else None

    @property
    def n_missing(self) -> dict[str, int]:
        """How many points lack each view."""
        return {name: int(np.sum(rows < 0)) for name, rows in self._rows.items()}

    @property
    def n_blank(self) -> dict[str, int]:
        """How many cells of each view are blank, among the points that have it."""
        tables = (name for name in self.names if self.kinds[name] not in MATRICES)
        counts = {name: count_blanks(self.view(name)) for name in tables if self.has(name).any()}
        return dict.fromkeys(self.names, 0) | counts

    def has(self, name: str) -> Bools:
        """Which points have a view, shape (n,)."""
        if name not in self._rows:
            raise KeyError(f"There is no view {name!r}; the views are {listing(self.names)}.")
        return self._rows[name] >= 0

    def lacks(self, name: str) -> Bools:
        """Which points lack a view; all of them, if there is none of that name."""
        return ~self.has(name) if name in self._rows else np.ones(len(self), bool)

    def view(self, name: str) -> Data:
        """One view of the points that have it, in their order. ``X[name]`` is the same."""
        has, data = self.has(name), self._data[name]
        rows = self._rows[name][has]
        whole = np.array_equal(rows, np.arange(self._sizes[name]))
        return data if whole else take_points(data, rows)

    @contextmanager
    def about(self, name: str) -> Iterator[None]:
        """Name a view in the errors that reading it raises, unless it is a table or a stack."""
        has = self.has(name)
        among = "" if has.all() else f", among the {has.sum()} points that have it"
        with _naming(name, among) if self.form == "views" else nullcontext():
            yield

    def __len__(self) -> int:
        return len(self._rows[self.names[0]])

    def __getitem__(self, key: Data) -> Data:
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
        part.kept = np.ones(len(where), bool)
        return part

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError(
            "Views are not one array. Pass them to an MKL estimator, to KSpace.from_data, or to a "
            "bank or model that was fitted on Views; or take one view, as X[name]."
        )

    def __repr__(self) -> str:
        notes = {name: f", {count} missing" * (count > 0) for name, count in self.n_missing.items()}
        views = ", ".join(f"{name} ({kind}{notes[name]})" for name, kind in self.kinds.items())
        return f"<Views of {len(self)} points: {views}>"

    @classmethod
    def _single(cls, data: Data) -> "Views":
        """A plain table or a stack. Its rows go by position, and every point has it."""
        X, n, stack = object.__new__(cls), count_points(data), isinstance(data, Stack)
        X.form, kind = ("stack", "gram") if stack else ("table", "table")
        X.names, X.kinds, X.missing = [ONLY_VIEW], {ONLY_VIEW: kind}, "error"
        X._data, X._rows, X.kept = {ONLY_VIEW: data}, {ONLY_VIEW: np.arange(n)}, np.ones(n, bool)
        X._sizes, X.index, X._numbering = {ONLY_VIEW: n}, data.index if stack else None, None
        return X

    def _match(self, name: str, labels: pd.Index | None, rows: Ints, n: int) -> Ints:
        records = self.index is not None and self.index.has_duplicates
        if records and self.index.equals(labels):
            pass  # a row for each record
        elif not is_numbering(labels, self.index):
            assert labels is not None
            assert self.index is not None
            require_distinct(labels, f"View {name!r}", _RECORDS)
            extra, found = labels[~labels.isin(self.index)], labels.get_indexer(self.index)
            # Rows to spare can hide no misspelt label if every point that was asked for is found.
            spare = (found >= 0).any() if records else self._chosen and (found >= 0).all()
            if len(extra) and not (spare or self.missing == "drop"):
                raise ValueError(
                    f"View {name!r} has {len(extra)} labels that match none of the points: "
                    f"{listing(extra)}. The points are {listing(self.index, 3)}. Correct or drop "
                    'those rows. Or give no index, and missing="allow" to keep all the samples; '
                    'or missing="drop" to keep only those that every view has.'
                )
            rows = np.where(found >= 0, rows[found], -1)
        elif len(rows) != n:
            raise ValueError(
                f"View {name!r} has {len(rows)} rows and no labels, but there are {n} points. "
                "Give it one row for each point, or label its rows with a pandas index."
            )
        if self.missing == "error" and len(lacking := np.flatnonzero(rows < 0)):
            raise ValueError(
                f"View {name!r} is missing for {len(lacking)} points: {self._named(lacking)}. "
                'Pass missing="allow" to keep them, or missing="drop" to keep only the samples '
                "that every view has."
            )
        return rows

    def _drop(self) -> None:
        gone = np.flatnonzero(~self.kept)
        counts = ", ".join(f"{n} lack {name!r}" for name, n in self.n_missing.items() if n)
        if len(gone) == len(self):
            raise ValueError(
                f'No point has every view ({counts}). Match the labels, or pass missing="allow".'
            )
        warnings.warn(
            f"{len(gone)} of {len(self)} points lack a view and are left out ({counts}): "
            f"{self._named(gone)}.",
            stacklevel=3,
        )
        part = self[self.kept]
        self._rows, self.index, self._numbering = part._rows, part.index, None

    def _named(self, points: Ints) -> str:
        return f"rows {listing(points)}" if self.index is None else listing(self.index[points])


def as_views(X: Data, stack: bool | Callable[[Data], Stack] = False) -> Views:
    """Any X as Views: a table, Views, what `read_data` returns, or Gram matrices if ``stack``.

    The matrices are those among the points, unless ``stack`` is another way to read them.
    """
    if _is_dataset(X):
        X, stack = X.X, stack or X.kernels == "precomputed"
    if isinstance(X, Views):
        return X
    if stack:
        return Views._single((stack if callable(stack) else Stack.square)(X))
    if issparse(X):
        raise TypeError(
            'X is a sparse matrix. Keep it sparse as Views({"name": X}), or pass X.toarray().'
        )
    return Views._single(X)


def unpack(X: Data, y: Data = None) -> tuple[Data, Data]:
    """X and y as they are or, from what `read_data` returns, its X and by default its y.

    A stack comes as Views, so that it needs no ``kernels="precomputed"``.
    """
    if not _is_dataset(X):
        return X, y
    return as_views(X) if X.kernels == "precomputed" else X.X, X.y if y is None else y


def _records(views: Mapping[str, Data]) -> pd.Index | None:
    """The repeated labels of a frame that stands beside a labelled matrix of the individuals."""
    if all(is_numbering(view.index) for view in views.values() if isinstance(view, Pairwise)):
        return None
    frames = (view for view in views.values() if isinstance(view, pd.DataFrame | pd.Series))
    return next((frame.index for frame in frames if frame.index.has_duplicates), None)


def _is_dataset(X: Data) -> bool:
    """The class itself lives with the readers of files, which import this module."""
    return is_dataclass(X) and hasattr(X, "X") and hasattr(X, "kernels")


@contextmanager
def _naming(view: str, among: str = "") -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        error.args = (f"View {view!r}{among}: {error}",)
        raise
