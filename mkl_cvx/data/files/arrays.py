"""A file of named arrays as a source: NumPy, MATLAB, Matrix Market, or R's bare matrices."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.files.columns import Column, Masked
from mkl_cvx.data.files.formats.content import File, Matrix, Variable, Variables
from mkl_cvx.data.files.grid import Grid
from mkl_cvx.data.files.names import matching
from mkl_cvx.data.files.options import MAIN_VIEW
from mkl_cvx.data.files.sheet import Sheet
from mkl_cvx.data.files.source import Source
from mkl_cvx.data.matrices import looks_symmetric
from mkl_cvx.data.table_view import TableView

# What the collections of multi-view data call their labels and their features.
_LABELS = ("y", "label", "labels", "gt", "gnd", "truth", "truelabel", "target")
_FEATURES = ("K", "X", "fea", "data")


class Arrays(Source):
    """Variables, of which one or a numbered few are the features."""

    def __init__(self, file: File, found: Variables) -> None:
        super().__init__(file)
        self._content = found
        self._values: dict[str, Data] = found.values
        self._part = found.data or file.part
        self._taken = set(file.pick("drop", self._values) if not self._part else ())
        if self._part is not None and self._part not in self._values:
            raise self._choose(f"has no variable {self._part!r}")
        if self.how.header is False:  # arrays have none
            file.use("header")
        if file.across and not (found.omits_zeros or file.training):
            file.use("samples_across")
        if found.groups and (groups := self.take(found.groups)):
            self.groups = groups.keys("its group")
        if ids := next(filter(None, map(self.take, self.how.id)), None):
            ids.reject(ids.blank, "is missing; every sample needs its ID")
            self.ids = pd.Index(ids.cells, dtype=object, name=ids.name)

    def take(self, name: str) -> Column | None:
        found = matching(name, self._values)
        if found is None or not _is_vector(self._values[found]):
            return None
        self._taken.add(found)
        return self._vector(found, self._values[found])

    def lacks(self, name: str, purpose: str) -> ValueError:
        return ValueError(
            f"{self.file.path} has no variable {name!r} ({purpose}), only {listing(self._values)}."
        )

    def labels(self) -> Masked | None:
        """A vector, or a matrix with one column for each class or each output."""
        if (name := self._find_target()) is None:
            return None
        self._taken.add(name)
        self.file.pick("numeric", [name])
        y = self._values[name]
        if isinstance(y, pd.DataFrame):  # one of R's vectors
            self.targets = [self._vector(name, y)]
            return self.targets[0].labels()
        if isinstance(y, list):  # some collections repeat the labels for each view
            if any(not np.array_equal(y[0], other) for other in y):
                raise ValueError(f"{self}: the cells of {name!r} differ; save one vector.")
            y = y[0]
        y = np.atleast_1d(np.squeeze(self.file.dense(y)))
        if y.ndim == 2 and y.dtype.kind in "biuf":
            turn = self.role == "labels" and self.file.across and self.file.use("samples_across")
            y = y.T if turn or y.shape[0] < y.shape[1] else y
            one_hot = np.isin(y, (-1, 0, 1)).all() and (y == 1).sum(axis=1).max() == 1
            if self.how.regression:
                self.targets = [self._vector(name, output) for output in y.T]
                return np.ma.column_stack([column.labels() for column in self.targets])
            if one_hot:
                classes = np.where((y == 1).any(axis=1), y.argmax(axis=1) + 1, np.nan)
                self.targets = [self._vector(name, classes)]
                return self.targets[0].labels()
        if y.ndim != 1:
            raise ValueError(
                f"{self}: {name!r} has shape {y.shape}, but there must be one label for each "
                f"sample; name the labels with {self.how.option('target')}."
            )
        self.targets = [self._vector(name, y)]
        y = y.astype(str) if y.dtype.kind == "S" else y
        return np.ma.array(y, mask=self.targets[0].labels().mask, copy=True)

    def unlabelled(self) -> ValueError:
        option = self.how.option
        return ValueError(
            f"{self} has no variable {self.how.target or 'y'!r}; name the labels with "
            f"{option('target')}: {listing(self._values)}; or give their file as "
            f"{option('labels')}."
        )

    def stack(self, n: int | None, p: int | None = None) -> Floats | None:
        found = self._chosen()
        if found[0].ndim == 3:
            return self._as_stack(found[0], n, p)
        given = p is not None or found[0] is self._values.get("K")
        if (given or all(map(looks_symmetric, found))) and len({K.shape for K in found}) == 1:
            self.file.check_shape(*found[0].shape, len(found))
            return np.moveaxis(np.array([self.file.dense(K) for K in found]), 0, -1)
        return None

    def views(self, n: int | None) -> dict[str, Data]:
        found = self._chosen()
        if found[0].ndim == 3:
            raise ValueError(f"{self} holds a stack; give it as {self.how.option('gram')}.")
        found = _samples_down(found, n, self.file.across and bool(self.file.use("samples_across")))
        if len(found) > 1 or sparse.issparse(found[0]):
            return self._named([*map(_rowwise, found)])
        (table,) = self._as_table(Grid.of_numbers(found[0])).values()
        whole = table.shape == found[0].shape and not table.select_dtypes("category").size
        return {self.name: found[0] if whole and self.role != "data" else table}

    def matrices(self, n: int | None) -> dict[str, Data]:
        found = self._chosen()
        if found[0].ndim == 3:
            found = list(np.moveaxis(self._as_stack(found[0], n, None), -1, 0))
        elif found[0].shape == (n, 1):  # one new point, saved as a vector
            found = [vector.T for vector in found]
        return self._named([*map(self.file.dense, found)])

    def table(self, schema: TableView, needed: Sequence[Hashable], view: str) -> Data:
        found, d = self._named(self._chosen()), len(schema.kinds)
        X = found.get(view, found.get(self.name))
        if X is None or X.ndim != 2:
            raise ValueError(f"The model needs a table for {view!r}, which {self} does not hold.")
        # Views that agree only in their number of columns have the samples there.
        rows, columns = (len({each.shape[axis] for each in found.values()}) for axis in (0, 1))
        drop = self.how.drop if len(found) == 1 else ()
        if self.file.across or rows > 1 == columns or (X.shape[1] != d == X.shape[0] and not drop):
            X = X.T
        if schema.sparse and X.shape[1] == d:
            return _rowwise(X)
        return self._sheet(Grid.of_numbers(self.file.dense(X)), drop).table(schema, needed, view)

    def holds(self, view: str) -> bool:
        return re.fullmatch(rf"{re.escape(self._stem())}\d+", view) is not None

    def _choose(self, problem: str) -> ValueError:
        shapes = {
            name: (len(value),) if isinstance(value, list) else value.shape or (1,)
            for name, value in self._values.items()
        }
        return self.file.choose(shapes, problem)

    def _find_target(self) -> str | None:
        if self.role == "labels" and (self._part or len(self._values) == 1):
            return self._part or next(iter(self._values))
        if self._content.target or self.how.target:
            return self._content.target or matching(str(self.how.target), self._values)
        names = [name for name in self._values if name.lower() in _LABELS and name != self._part]
        names = [name for name in names if name == "y"] or names
        if len(names) > 1:
            raise self.unlabelled()
        return names[0] if names else None

    def _chosen(self) -> list[Matrix]:
        """The matrices, or the one stack, that stand for the samples."""
        free = {k: v for k, v in self._values.items() if k not in self._taken and _is_numeric(v)}
        stacks = [k for k, v in free.items() if not isinstance(v, list) and v.ndim == 3]
        free = {k: v for k, v in free.items() if k.lower() not in _LABELS}
        wide = [k for k, v in free.items() if not _is_vector(v)] or list(free)
        # A series, such as X1, X2, X3, may have members of one column.
        stems = {_stem_of(name) for name in wide}
        series = [k for k in self._values if k not in self._taken and {_stem_of(k)} == stems]
        usual = [name for name in _FEATURES if name in free]
        if self._part:
            names = [self._part]
        elif "K" not in free and len(stacks) == 1:
            names = stacks
        else:
            names = usual[:1] or sorted(series, key=lambda k: (len(k), k))
        numeric = names and all(_is_numeric(self._values[name]) for name in names)
        if not numeric or (len(names) > 1 and set(names) & set(stacks)):
            raise self._choose(
                "must hold one matrix, one stack or one cell array of numbers, or one named K or X"
            )
        found = [self._values[name] for name in names]
        found = [item for each in found for item in (each if isinstance(each, list) else [each])]
        return [item[:, None] if item.ndim == 1 else item for item in found]

    def _named(self, found: list[Matrix]) -> dict[str, Data]:
        if len(found) == 1:
            return {self.name: found[0]}
        return {f"{self._stem()}{k + 1}": view for k, view in enumerate(found)}

    def _stem(self) -> str:
        return "view" if self.name == MAIN_VIEW else self.name

    def _sheet(self, grid: Grid, drop: Sequence[str]) -> Sheet:
        how = replace(self.how, samples_across=False, id=(), drop=drop, drop_rows=(), sequences=())
        return Sheet(replace(self.file, how=how, role=self.role, name=self.name), grid)

    def _as_table(self, grid: Grid) -> dict[str, Data]:
        """One matrix is a table like any other, whose columns the options can name."""
        sheet = self._sheet(grid, self.how.drop)
        self.columns = sheet.columns
        return sheet.views(None)

    def _as_stack(self, K: Floats, n: int | None, p: int | None) -> Floats:
        """An (m, n, p) view of an array that was saved so, or as (p, m, n)."""
        orders = [K, np.moveaxis(K, 0, -1)]
        fitting = [S for S in orders if n in (None, S.shape[1]) and p in (None, S.shape[2])]
        if p is None and len(fitting) == 2:
            square = [S for S in fitting if S.shape[0] == S.shape[1]]
            fitting = [S for S in square if looks_symmetric(S[:, :, 0])] or square or fitting
        if not fitting:
            rows = "n" if p is None else "n_new"
            raise ValueError(
                f"The stack in {self} must have shape ({rows}, {n}, {p or 'p'}), or the kernels "
                f"first, for {n} {'labels' if p is None else 'training points'}; got {K.shape}."
            )
        return fitting[0]


def _stem_of(name: str) -> str:
    return re.sub(r"\d+$", "#", name)


def _is_numeric(value: Variable) -> bool:
    """Whether a variable is real numbers on one to three axes, or a list of such matrices."""
    if isinstance(value, list):
        return all(not isinstance(v, list) and _is_numeric(v) and v.ndim == 2 for v in value)
    kind = getattr(value, "dtype", np.dtype(object)).kind
    return kind in "biuf" and 1 <= value.ndim <= 3 and 0 not in value.shape


def _is_vector(value: Variable) -> bool:
    """Whether a variable is one row or one column."""
    if not isinstance(value, np.ndarray | pd.DataFrame):
        return False
    return bool(value.size == max(value.shape, default=1))


def _samples_down(views: list[Matrix], n: int | None, across: bool) -> list[Matrix]:
    """Matrices with a row for each sample. The n samples may have been saved as the columns."""
    if n is None and len(views) > 1 and len({view.shape[0] for view in views}) > 1:
        n = views[0].shape[1]
    across = across or (
        all(view.shape[1] == n for view in views) and any(view.shape[0] != n for view in views)
    )
    turned = [view.T if across else view for view in views]
    return [view.T if view.shape[0] != n == view.shape[1] else view for view in turned]


def _rowwise(X: Matrix) -> Matrix:
    """A sparse matrix in the form that is quick to slice; an array as it is."""
    return sparse.csr_array(X) if sparse.issparse(X) else X
