"""A view that is given as matrices between the points: Gram matrices, or distances."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats, Index, Ints
from mkl_cvx.data.matching import as_text, is_numbering, locate
from mkl_cvx.data.matrices import ROUNDING, check_new, check_training, entries_at, spaced, window
from mkl_cvx.data.pairwise import Pairwise, Stack
from mkl_cvx.data.view import View


@dataclass(eq=False)
class MatrixView(View):
    """Points known by their rows in p matrices, and how to find the training points in new ones.

    Attributes
    ----------
    has : boolean array
        Which rows of the training X have the view.
    labels, columns
        Where those training points stood in their matrix.
    signature : array
        A sum of some entries for each of them, by which that matrix is recognised.
    names : list of p str, or None
        Those of a stack's matrices.
    asymmetry : array of shape (p,), or None
        That of each training matrix, if some were not symmetric.
    numbers : integer array of shape (n,)
        Which training point each of these points is, or -1.
    diagonal : array of shape (n, p)
        K(x, x), with NaN where it is unknown.
    given, training : Pairwise and integer array, or None
        The matrices, and the column of each training point in them. A model keeps neither.
    """

    kind: str
    has: Bools
    labels: list[str] | None
    columns: Ints
    signature: Floats
    names: list[str] | None
    asymmetry: Floats | None
    numbers: Ints
    diagonal: Floats
    given: Pairwise | None = None
    training: Ints | None = None

    @classmethod
    def fit(cls, data: Pairwise, kind: str) -> Self:
        _require_own_columns(data)
        checked = "uncentred" if kind == "gram" else kind
        asymmetry = check_training(data.matrices, data.rows, data.own, checked, data.names)
        signature, n = _signature(data, data.rows, data.own), len(data.rows)
        view = cls(
            kind,
            np.ones(n, bool),
            None,
            data.own,
            signature,
            data.names,
            asymmetry if asymmetry.any() else None,
            np.arange(n),
            np.empty(0),
        )
        return view._holding(data, data.own)._with(numbers=view.numbers)

    def located(self, has: Bools, index: pd.Index | None) -> Self:
        """Say which rows of X these training points are, and what labels all its rows have."""
        return replace(self, has=has, labels=None if index is None else list(as_text(index[has])))

    def encode(self, data: Data) -> Self:
        if not isinstance(data, Pairwise) or data.kind != self.kind:
            raise TypeError(f"It was trained as {self.kind.title()}(...); pass it as one again.")
        training = self._find(data)
        check_new(data.matrices, data.rows, training, self.kind, self.names)
        return self._holding(data, training)

    def take(self, index: Index) -> Self:
        given = None if self.given is None else self.given[index]
        return self._with(numbers=self.numbers[index], diagonal=self.diagonal[index], given=given)

    def __len__(self) -> int:
        return len(self.numbers)

    def keys(self) -> list[Hashable]:
        """For a training point, its number."""
        return list(self.numbers.tolist())

    def detached(self, matrices: bool) -> Self:
        if not matrices:
            return self._with(given=None, training=None)
        given, columns = self.against(self)
        return self.with_entries([window(K, given.rows, columns).copy() for K in given.matrices])

    def with_entries(self, matrices: list[Floats]) -> Self:
        """The same training points, with the matrices among them."""
        order, training = np.arange(len(self)), np.full(len(self.columns), -1)
        training[self.numbers] = order
        return self._with(given=Pairwise(matrices, order), training=training)

    @property
    def kinds(self) -> list[str]:  # type: ignore[override]
        return self._kinds

    def values(self, k: int, others: "MatrixView", paired: bool) -> Floats:
        """The entries of matrix k against other points: all or, if paired, t-th against t-th."""
        if paired and others is self:
            if np.isnan(self.diagonal[:, k]).any():
                raise ValueError(
                    'normalize="diagonal" needs K(x, x) for each new point, which a matrix against '
                    'the training points lacks. Use normalize="trace", or pass Views of '
                    "Gram(K, diagonal=...)."
                )
            return self.diagonal[:, k]
        given, columns = self.against(others)
        matrix, rows = given.matrices[k], given.rows
        return np.asarray(matrix[rows, columns], float) if paired else window(matrix, rows, columns)

    def against(self, others: "MatrixView") -> tuple[Pairwise, Ints]:
        """The matrices of these points, and the columns that other points have in them."""
        assert self.given is not None
        assert self.training is not None
        own = -1 if others.given is None else others.given.own
        columns = np.where(others.numbers >= 0, self.training[others.numbers], own)
        if (columns < 0).any():
            raise ValueError(
                "Kernels among new points are needed, but their precomputed matrix has no columns "
                "for them. Build one Views of all the points, and index it to get the new ones."
            )
        return self.given, columns

    @cached_property
    def _kinds(self) -> list[str]:
        return [self.kind] * (1 if self.names is None else len(self.names))

    def _find(self, given: Pairwise) -> Ints:
        n, (height, width) = len(self.columns), given.matrices[0].shape
        if self.labels is not None and given.columns is not None:
            wanted, header = as_text(self.labels), as_text(given.columns)
            if not is_numbering(given.columns) or wanted.isin(header).all():
                remedy = "It needs a column for each training point."
                return locate(wanted, header, "Its header", remedy)
        in_order = {n: np.arange(n), len(self.has): np.flatnonzero(self.has)}.get(width)
        if in_order is not None and ((given.own < 0).any() or width != height):
            self._refuse_two_orders(given)
            return in_order
        # Part of the matrix that training had, or the training points' own matrix once more.
        for columns in (self.columns, in_order) if width == height else ():
            if columns is not None and columns.max() < width:
                error = np.abs(_signature(given, columns, columns) - self.signature).max()
                if error <= ROUNDING * np.abs(self.signature).max():
                    return columns
        if in_order is not None and _is_asymmetric(given):  # the training points, measured again
            self._refuse_two_orders(given)
            return in_order
        found = f"is {(height, width)}" if (given.own < 0).any() else "compares other points"
        raise ValueError(
            f"The matrix must compare new points with the {len(self.has)} training points, in "
            f"their order or by label, as (n_new, {len(self.has)}); but it {found}."
        )

    def _refuse_two_orders(self, given: Pairwise) -> None:
        """Refuse to take columns by position where they may as well be in another order."""
        if self.labels is not None:
            steps = np.diff(self.columns)
            doubt = (steps < 0).any() and self.columns.max() < given.shape[1]
            cause = "In training, the matrix had its points in another order than X"
        elif not is_numbering(given.columns):
            found = as_text(given.columns).unique().get_indexer(as_text(self.columns))
            doubt = (found >= 0).all() and (np.diff(found) < 0).any()
            cause = "The columns are numbered out of order, and the training points had no labels"
        else:
            return
        if doubt and not isinstance(given, Stack):  # which is matched already
            raise ValueError(
                f"{cause}, so the order of the new columns is in doubt. Use DataFrames that label "
                "the training points, in training and now."
            )

    def _holding(self, given: Pairwise, training: Ints) -> Self:
        if self.asymmetry is not None and (given.own >= 0).all():
            given = given.averaged(self.asymmetry > 0)
        number = np.full(given.shape[1] + 1, -1)  # the last stands for "no column"
        number[training] = np.arange(len(training))
        if given.diagonal is None:
            diagonal = entries_at(given.matrices, given.rows, given.own).T
            diagonal[given.own < 0] = np.nan
        else:
            diagonal = given.diagonal[:, None]
        return self._with(
            numbers=number[given.own], diagonal=diagonal, given=given, training=training
        )


def _require_own_columns(given: Pairwise) -> None:
    if (given.own >= 0).all():
        return
    if is_numbering(given.columns):
        a, b = given.matrices[0].shape
        cause = f"it has shape {a, b}. Pass the matrix between the training points"
        if a == b:
            cause = (
                "it is far from its transpose. Put its rows and columns in one order. If they are, "
                "use (K + K.T) / 2, or, if only one triangle is filled, copy that to the other"
            )
        raise ValueError(f"For training, the matrix must be square and symmetric, but {cause}.")
    lacking = (given.rows if given.index is None else given.index)[given.own < 0]
    raise ValueError(
        f"The matrix has no column for the training points {listing(lacking)}; its header has "
        f"{listing(given.columns, 3)}. Write the labels alike on both axes."
    )


def _is_asymmetric(given: Pairwise) -> bool:
    probe = spaced(given.shape[1], 64)
    K = window(given.matrices[0], probe, probe)
    return bool(np.abs(K - K.T).max() > ROUNDING * np.abs(K).max())


def _signature(given: Pairwise, rows: Ints, columns: Ints) -> Floats:
    probe = columns[spaced(len(columns), 32)]
    return window(given.matrices[0], rows, probe) @ np.cos(np.arange(len(probe)))
