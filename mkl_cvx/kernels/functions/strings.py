"""A kernel for sequences."""

from dataclasses import dataclass, field
from itertools import chain
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import Matrix, View
from mkl_cvx.kernels.functions import measures
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.tile import Tile


@dataclass(frozen=True, repr=False)
class Spectrum(Kernel):
    """K(s, t) = sum over the words u of k letters of (count of u in s) (count of u in t).

    It reads one column or view of strings. ``Spectrum(k).normalized()`` evens out their lengths.

    Parameters
    ----------
    k : int, default 3
    match_case : bool, default False
        Tell capital letters from small ones.

    References
    ----------
    Leslie, Eskin and Noble, "The spectrum kernel: a string kernel for SVM protein classification",
    Pacific Symposium on Biocomputing (2002).

    Examples
    --------
    >>> Spectrum(2)(["gattaca"], ["attic", "cat"])
    array([[2., 2.]])
    """

    k: int = 3
    match_case: bool = False
    # The k-mers of the training points, which number the columns of the counts.
    vocabulary: list[str] = field(default_factory=list, kw_only=True, compare=False)

    psd = True
    _reads: ClassVar[tuple[str, ...]] = ("category",)
    reads_cells = True

    def __post_init__(self) -> None:
        self._set("k", integer("k", self.k))
        super().__post_init__()

    def bind(self, view: View) -> Self:
        bound = super().bind(view)
        if (count := len(bound.positions)) > 1:
            raise ValueError(f"Kernel {self.name} got {count} columns; choose one with columns=.")
        return bound

    def learn(self, points: TableView) -> Self:
        return self.changed(vocabulary=self._extended([], self._strings(points)))

    def write(self, tile: Tile, out: Floats) -> None:
        key = ("spectrum", self.k, self.match_case, self.positions)
        out[...] = tile.between(_common_dot, key, self._counts)

    def _counts(self, points: TableView) -> Matrix:
        from sklearn.feature_extraction.text import CountVectorizer

        # New k-mers match none of the training points', but do count in K(s, s).
        strings = self._strings(points)
        vocabulary = self._extended(self.vocabulary, strings) or [""]
        counter = CountVectorizer(analyzer=self._kmers, vocabulary=vocabulary, dtype=float)
        return csr_array(counter.transform(strings))

    def _extended(self, vocabulary: list[str], strings: list[str]) -> list[str]:
        return list(
            dict.fromkeys(chain(vocabulary, chain.from_iterable(map(self._kmers, strings))))
        )

    def _kmers(self, string: str) -> list[str]:
        return [string[start : start + self.k] for start in range(len(string) - self.k + 1)]

    def _strings(self, points: TableView) -> list[str]:
        cells = points.cells[self.positions[0]]
        cells = np.where(pd.isna(cells), "", cells)  # a blank matches nothing
        if others := [cell for cell in cells if not isinstance(cell, str)]:
            raise TypeError(f"Kernel {self.name} reads strings, but got {others[0]!r}.")
        return list(cells) if self.match_case else [cell.lower() for cell in cells]


def _common_dot(X: Matrix, Z: Matrix, paired: bool) -> Matrix:
    """Inner products of counts, one of which may have more columns, for k-mers of its own."""
    if X.shape[1] != Z.shape[1]:
        width = min(X.shape[1], Z.shape[1])
        X, Z = X[:, :width], Z[:, :width]
    if not paired and 10 * X.nnz > X.shape[0] * X.shape[1]:  # short k-mers fill their columns
        X, Z = X.toarray(), Z.toarray()
    return measures.dot(X, Z, paired)
