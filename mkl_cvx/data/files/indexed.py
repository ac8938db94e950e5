"""LIBSVM's features as a source: columns go by their index, and those that are absent are zero."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.files.arrays import Arrays
from mkl_cvx.data.files.grid import Grid
from mkl_cvx.data.table_view import TableView

# With more columns than this, and a smaller share of values, a file is better off as a sparse view.
_WIDE, _SPARSE = 500, 0.2


class Indexed(Arrays):
    """A sparse matrix whose width the file does not say."""

    @property
    def _matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self._values["X"])

    def stack(self, n: int | None, p: int | None = None) -> Floats | None:
        listed = p == 1 and self._lists_kernels(n)
        return self.file.dense(self._matrix[:, 1:])[:, :, None] if listed else None

    def matrices(self, n: int | None) -> dict[str, Data]:
        X = self._matrix
        return {self.name: self.file.dense(X[:, 1:] if self._lists_kernels(n) else X)}

    def views(self, n: int | None) -> dict[str, Data]:
        X, option = self._matrix, self.how.option
        first = X[:, [0]].toarray().ravel()
        counts = len(first) > 2 and (first == np.arange(len(first)) + 1).all()
        if counts and not (self.role == "data" and "0" in self.how.drop):
            raise ValueError(
                f"Feature 0 of {self} is the row number, as for a precomputed kernel, but the rest "
                "is no square matrix. Train on the file of the training points; or, if these are "
                f"features, give it as the data file, with {option('drop', '0')}."
            )
        if self.role != "data":
            return {self.name: X}
        grid = replace(Grid.of_numbers(self.file.dense(X)), names=[*map(str, range(X.shape[1]))])
        if X.shape[1] > _WIDE and X.nnz < _SPARSE * grid.numbers.size:
            warnings.warn(
                f"{self} is mostly zeros, but is read as a dense table. Give it as "
                f"{option('features')} to keep it sparse, with kernels to suit.",
                stacklevel=2,
            )
        return self._as_table(grid if first.any() else grid.only(columns=slice(1, None)))

    def table(self, schema: TableView, needed: Sequence[Hashable], view: str) -> Data:
        X = self._matrix
        if schema.names is None:
            d = len(schema.kinds)
            if unseen := X[:, d:].count_nonzero():
                self.notes.append(f"{self}: {unseen} values of features past {d - 1} are ignored.")
            X = _widened(X, d)[:, :d]
            return X if schema.sparse else self.file.dense(X)
        names = [str(name) for name in schema.names]
        if not all(map(str.isdigit, names)):
            raise ValueError(f"The model was not trained on a LIBSVM file; give {self} as a CSV.")
        known = [*map(int, names)]
        dropped = {int(name) for name in self.how.drop if name.isdigit()}
        if extra := sorted(set(X.indices[X.data != 0].tolist()) - {*known} - dropped):
            raise ValueError(
                f"{self} has features that the training file lacked: {listing(extra)}. Check that "
                f"both count from the same index, or leave them out with {self.how.option('drop')}."
            )
        grid = Grid.of_numbers(self.file.dense(_widened(X, max(known) + 1)[:, known]))
        sheet = self._sheet(replace(grid, names=names), drop=())
        return sheet.table(schema, schema.names, view)

    def _lists_kernels(self, n: int | None) -> bool:
        """Whether this is the form for new points: any feature 0, then n kernel values."""
        return bool(self._matrix.shape[1] - 1 == n)


def _widened(X: sparse.csr_array, width: int) -> sparse.csr_array:
    """A sparse matrix with columns of zeros added, up to a width."""
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], max(width, X.shape[1])))
