"""Rows that are exact copies of each other, and too detailed to be equal by chance."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.matrices import spaced
from mkl_cvx.data.pairwise import Pairwise
from mkl_cvx.data.tables import as_table
from mkl_cvx.data.views import Views

# A row is common, and never a copy, if chance would give it so many equals.
_COMMON = 0.1
# The other rows must repeat this many times as often as chance explains. The margin is wide
# because the estimate takes the columns to be independent.
_MARGIN = 30
# So many points, or columns, are enough to tell whether values are continuous.
_SAMPLE = 128


def copies(views: Views) -> Ints | None:
    """For each point, the position of the first of its copies; None if no point has any.

    Copies are equal in every view but those of objects. Rows of a discrete table are often equal
    too, but they are independent draws, and a model may rightly learn one from the other. So equal
    rows count only if their continuous measurements make a coincidence unlikely.
    """
    n = len(views)
    names = [
        name for name in views.names if views.kinds[name] != "objects" and views.has(name).any()
    ]
    parts = [(views.has(name), _plain(views.view(name))) for name in names]
    first = np.zeros(n, np.intp)
    for has, view in parts:
        equal = np.full(n, -1)
        equal[has] = _equal_rows(view)
        if (equal == np.arange(n)).all():
            return None
        first = _first_equal(first * (n + 1) + equal + 1)

    distinct, equals = first == np.arange(n), np.full(n, float(n))
    for has, view in parts:
        equals[has & distinct] *= _chance(view, np.flatnonzero(distinct[has]), n)
    rare = distinct & (equals < _COMMON)
    counts = np.bincount(first, minlength=n)
    # One row that is far more frequent than any other is a default, such as the imputed means.
    rare &= counts <= max(n**0.5, 5 * np.sort(counts)[-2])
    copied = rare & (counts > 1)
    if copied.sum() <= _MARGIN * equals[rare].sum():
        return None
    return np.where(copied[first], first, np.arange(n))


def _plain(view: Data) -> Data:
    """A view as matrices between points, a sparse matrix or a DataFrame."""
    if isinstance(view, Pairwise):
        return view
    if issparse(view):
        return csr_array(view)
    if isinstance(view, pd.DataFrame):
        all_sparse = view.size and all(isinstance(t, pd.SparseDtype) for t in view.dtypes)
        return csr_array(view.sparse.to_coo()) if all_sparse else view
    table, objects = as_table(view)
    return table.iloc[:, :0] if objects else table.infer_objects()


def _first_equal(keys: Data) -> Ints:
    """For each key, the position of its first occurrence."""
    codes = pd.factorize(np.asarray(keys))[0]
    return np.asarray(np.unique(codes, return_index=True)[1][codes])


def _row_hashes(numbers: Data) -> Ints:
    """A hash of each row, for which -0.0 is 0.0 and every NaN is the same."""
    cells = np.where(np.isnan(numbers), np.nan, numbers + 0.0)
    hashes = pd.util.hash_array(cells.ravel()).reshape(cells.shape)
    odd = 2 * np.random.default_rng(0).integers(2**62, size=cells.shape[1], dtype=np.uint64) + 1
    return np.asarray(hashes @ odd)


def _numbers(table: pd.DataFrame) -> Floats:
    real = [dtype.kind in "fiub" for dtype in table.dtypes]
    return np.asarray(table.loc[:, real].to_numpy(float, na_value=np.nan))


def _equal_rows(view: Data) -> Ints:
    """For each row of a view, the position of the first that is equal to it."""
    if isinstance(view, Pairwise):
        return _equal_in_matrices(view)
    if issparse(view):
        directions = np.random.default_rng(0).normal(size=(view.shape[1], 2))
        return _first_equal(_row_hashes(view.sorted_indices() @ directions))
    # A few columns tell most rows apart, so that only the rest are read whole.
    keys = _row_hashes(_numbers(view.iloc[:, :: -(-view.shape[1] // 4) or 1]))
    rows = np.flatnonzero(pd.Index(keys).duplicated(keep=False))
    first, alike = np.arange(len(view)), view.iloc[rows]
    if len(rows):
        others = (column for _, column in alike.items() if column.dtype.kind not in "fiub")
        cells = [_numbers(alike), *(pd.factorize(column.astype(str))[0] for column in others)]
        first[rows] = rows[_first_equal(_row_hashes(np.column_stack(cells)))]
    return first


def _equal_in_matrices(view: Pairwise) -> Ints:
    """Points i and j are equal if K_ii = K_ij = K_jj in every matrix, up to rounding."""
    rows, own, every = view.rows, view.own, np.arange(len(view.rows))
    if (own < 0).any():
        return every
    columns, keys = own[spaced(len(own), 8)], []
    for k in spaced(len(view.matrices), 8):
        values = np.asarray(view.matrices[k][np.ix_(rows, columns)], float)
        size = np.abs(values[np.isfinite(values)]).max(initial=1e-300)
        keys.append(np.round(values / size, 5))
        if len(keys) == 1 and len({row.tobytes() for row in keys[0] + 0.0}) == len(rows):
            return every  # as is usual, the first matrix tells all points apart
    first = _first_equal(_row_hashes(np.hstack(keys)))
    for K in view.matrices:
        if not len(i := np.flatnonzero(first != every)):
            break
        j, size = first[i], np.abs(K[rows[0], columns]).max()
        between, own_values = K[rows[i], own[j]], [K[rows[i], own[i]], K[rows[j], own[j]]]
        same = np.isclose(own_values, between, rtol=1e-6, atol=1e-7 * size).all(axis=0)
        first[i[~same]] = i[~same]
    return first


def _chance(view: Data, rows: Ints, n: int) -> Floats | float:
    """For each of some distinct rows, the chance that another point has its measurements."""
    if isinstance(view, pd.DataFrame):
        chance = np.ones(len(rows))
        numbers = _numbers(view.iloc[rows])
        for column in numbers[:, spaced(numbers.shape[1], _SAMPLE)].T if numbers.size else ():
            chance *= _chance_in_column(column)
        return chance
    some = rows[spaced(len(rows), _SAMPLE)]
    if issparse(view):
        filled = np.diff(view.indptr)[rows]
        return np.where(filled > 2, 0.0, 1.0) if _distinct_share(view[some].data) > 0.5 else 1.0
    i, j = (some[side] for side in np.triu_indices(len(some), 1))
    matrices = (view.matrices[k] for k in spaced(len(view.matrices), 8))
    continuous = any(_distinct_share(K[view.rows[i], view.own[j]]) > 0.995 for K in matrices)
    # Matrices hide how finely the points were measured, so a single equal pair proves nothing.
    return 1.5 / (_MARGIN * n * len(rows)) if continuous else 1.0


def _chance_in_column(values: Floats) -> Floats | float:
    """The share of the other rows that have each value, or at least that of one step of the scale.

    A column with few levels gives 1. Such columns are often so dependent that the product of their
    chances would be far too small. So do zeros and blanks.
    """
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    known = levels[np.isfinite(levels)]
    if len(known) <= np.clip(len(values) ** 0.5, 5, 50):
        return 1.0
    steps = np.diff(known / 2)
    step = steps.min() / np.median(steps) / len(known)
    measured = np.isfinite(values) & (values != 0)
    return np.where(measured, np.maximum((counts[codes] - 1) / len(values), step), 1.0)


@np.errstate(over="ignore")
def _distinct_share(values: Data) -> float:
    """In single precision, so that rounding errors make no new values; 0 if there are too few."""
    return len(np.unique(values.astype(np.float32))) / len(values) if len(values) > 20 else 0.0
