"""The points of a Gram or distance view, and how a model finds its training points in one."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.data.matching import as_text, is_numbering, locate
from mkl_cvx.data.pairwise import ROUNDING, Pairwise, refuse_distances, spaced
from mkl_cvx.execution import spans

_MIRROR = "use (K + K.T) / 2, or, if only one triangle is filled, copy that to the other."


@dataclass(frozen=True)
class MatrixPoints:
    """Points known by their rows in a matrix.

    ``numbers`` says which training point each one is, or -1, and ``training`` holds the column
    of each training point. A model keeps ``numbers`` and ``diagonal``, and not the matrix.
    """

    numbers: Ints
    diagonal: Floats
    given: Pairwise | None = None
    training: Ints | None = None

    width = 1

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Index) -> "MatrixPoints":
        given = None if self.given is None else self.given[index]
        return MatrixPoints(self.numbers[index], self.diagonal[index], given, self.training)

    def values(self, others: "MatrixPoints", paired: bool) -> Floats:
        """The entries against other points: all of them or, if paired, the t-th with the t-th."""
        if paired and others is self:
            if np.isnan(self.diagonal).any():
                raise ValueError(
                    "Normalising by the diagonal needs K(x, x) for each new point. "
                    'Pass Gram(K, diagonal=...), or use normalize="trace".'
                )
            return self.diagonal
        assert self.given is not None
        assert self.training is not None
        own = -1 if others.given is None else others.given.own
        columns = np.where(others.numbers >= 0, self.training[others.numbers], own)
        if (columns < 0).any():
            raise ValueError(
                "Kernels among new points are needed, but their matrix has no columns for them. "
                "Build one Views of all the points, and index it to get the new ones."
            )
        rows = self.given.rows if paired else self.given.rows[:, None]
        return np.asarray(self.given.matrix[rows, columns], dtype=float)

    def keys(self) -> list[Hashable]:
        """A value for each point, which for a training point is its number."""
        return list(self.numbers.tolist())

    def kept(self, cells: Collection[int]) -> "MatrixPoints":
        """What a model keeps."""
        return MatrixPoints(self.numbers, self.diagonal)


@dataclass(frozen=True)
class MatrixSchema:
    """The training points of a Gram or distance view.

    ``has`` marks those that have the view; ``labels`` and ``columns`` say where they stood in its
    matrix. ``signature`` is a sum of some entries for each, by which that matrix is known again.
    """

    kind: str
    has: Bools
    labels: list[str] | None
    columns: Ints
    signature: Floats

    @classmethod
    def fit(cls, given: Pairwise, has: Bools, index: Any) -> tuple["MatrixSchema", MatrixPoints]:
        """Check the matrix among the points that have it; ``index`` labels all the points."""
        if (given.own < 0).any():
            if is_numbering(given.columns):
                raise ValueError(
                    "For training, the matrix must be square and symmetric; got shape "
                    f"{given.matrix.shape}. If it is square, {_MIRROR}"
                )
            lacking = (given.rows if given.index is None else given.index)[given.own < 0]
            raise ValueError(
                f"The matrix has no column for the training points {listing(lacking)}; its header "
                f"has {listing(given.columns, 3)}. Write the labels alike on both axes."
            )
        _check_training(given)
        named = None if index is None else list(as_text(index[has]))
        schema = cls(given.kind, has, named, given.own, _signature(given, given.rows, given.own))
        points = schema._points(given, given.own)
        return schema, replace(points, numbers=np.arange(len(points)))

    def encode(self, given: Any, needed: Collection[int] | None = None) -> MatrixPoints:
        """Find the training points among the columns of a matrix for new points."""
        if getattr(given, "kind", None) != self.kind or not isinstance(given, Pairwise):
            raise TypeError(f"It was trained as {self.kind.title()}(...); pass it as one again.")
        training = self._find(given)
        for part in _strips(given):
            _entries(given, given.rows[part], training)
        return self._points(given, training)

    def _find(self, given: Pairwise) -> Ints:
        n, width = len(self.columns), given.shape[1]
        if self.labels is not None and given.columns is not None:
            wanted, header = as_text(self.labels), as_text(given.columns)
            if not is_numbering(given.columns) or wanted.isin(header).all():
                remedy = "It needs a column for each training point."
                return locate(wanted, header, "Its header", remedy)
        in_order = {n: np.arange(n), len(self.has): np.flatnonzero(self.has)}.get(width)
        if in_order is not None and ((given.own < 0).any() or width != len(given.matrix)):
            self._refuse_two_orders(given)
            return in_order
        # Part of the matrix that training had, or the training points' own matrix once more.
        for columns in (self.columns, in_order) if width == len(given.matrix) else ():
            if columns is not None and columns.max() < width:
                error = np.abs(_signature(given, columns, columns) - self.signature).max()
                if error <= ROUNDING * np.abs(self.signature).max():
                    return columns
        found = f"is {given.matrix.shape}" if (given.own < 0).any() else "compares other points"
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
        if doubt:
            raise ValueError(
                f"{cause}, so the order of the new columns is in doubt. Use DataFrames that label "
                "the training points, in training and now."
            )

    def _points(self, given: Pairwise, training: Ints) -> MatrixPoints:
        number = np.full(given.shape[1] + 1, -1)  # the last stands for "no column"
        number[training] = np.arange(len(training))
        diagonal = given.diagonal
        if diagonal is None:
            diagonal = np.where(given.own >= 0, given.matrix[given.rows, given.own], np.nan)
        return MatrixPoints(number[given.own], diagonal.astype(float), given, training)


def _strips(given: Pairwise) -> list[slice]:
    return spans(given.shape[0], max(1, 2**20 // given.shape[1]))


def _entries(given: Pairwise, rows: Ints, columns: Ints) -> Floats:
    values = np.asarray(given.matrix[np.ix_(rows, columns)], dtype=float)
    if not (finite := np.isfinite(values)).all():
        i, j = np.argwhere(~finite)[0]
        raise ValueError(
            f"The matrix contains NaN or infinity at row {rows[i]}, column {columns[j]}. Correct "
            "it, or make the whole row and column NaN for a point that lacks the view."
        )
    if given.kind == "distances" and values.min() < -ROUNDING * values.max():
        raise ValueError("Distances cannot be negative. If this is a kernel, pass it as Gram(K).")
    return values


def _check_training(given: Pairwise) -> None:
    least, most, lopsided = np.inf, -np.inf, 0.0
    for part in _strips(given):
        strip = _entries(given, given.rows[part], given.own)
        mirror = given.matrix[np.ix_(given.rows, given.own[part])].T
        least, most = min(least, strip.min()), max(most, strip.max())
        lopsided = max(lopsided, np.abs(strip - mirror).max())
    if lopsided > ROUNDING * max(most, -least):
        raise ValueError(f"The matrix is not symmetric; {_MIRROR}")
    diagonal = given.matrix[given.rows, given.own].astype(float)
    if given.kind == "gram":
        refuse_distances(diagonal, least, most, "The matrix")
    elif diagonal.max() > ROUNDING * most:
        raise ValueError(
            f"A point's distance to itself must be 0, but the diagonal reaches {diagonal.max():g}. "
            "If this is a kernel, pass it as Gram(K)."
        )


def _signature(given: Pairwise, rows: Ints, columns: Ints) -> Floats:
    probe = columns[spaced(len(columns), 32)]
    weights = np.cos(np.arange(len(probe)))
    return np.asarray(given.matrix[np.ix_(rows, probe)] @ weights, dtype=float)
