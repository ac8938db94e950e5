"""What every given matrix between points must be, whether it comes in a stack or as a view."""

from collections.abc import Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.execution import spans

# p real matrices of one shape, in memory or on disk: a (p, a, b) array of any layout, or a list.
Matrices: TypeAlias = Any

MOVE_AXIS = "If the stack is (p, n, n), pass np.moveaxis(K, 0, -1) or list(K)."
# A matrix from a file is rounded. Entries that differ by this share of the largest count as equal.
ROUNDING = 1e-4
# Published similarities reach ||K - K'|| / ||K|| = 2%, to the nearest per cent.
_SLIGHT = 0.025
# This many values are still in cache when they are read a second time.
_STRIP = 2**17


def check_training(
    matrices: Matrices, rows: Ints, columns: Ints, kind: str, names: Sequence[str] | None = None
) -> Floats:
    """Check the square part of each matrix at some rows and their columns.

    A "gram" and "distances" must be what their ``kind`` says, and an "uncentred" one a Gram matrix
    once it is centred; the others only finite and symmetric.
    Return ||K - K'|| / ||K|| for each, in the Frobenius norm: slight, or 0 for a symmetric one.
    """
    diagonal = entries_at(matrices, rows, columns)
    finite, asymmetric = probe_symmetry(matrices, rows, columns, diagonal)
    if not finite.all():
        require_finite(matrices, rows, columns, names)
        raise ValueError(f"{_subject(names, finite.argmin())} overflows; divide it by a constant.")
    asymmetry = np.zeros(len(matrices))
    for k in np.flatnonzero(asymmetric):
        hint = f" {MOVE_AXIS}" if len(rows) == len(matrices) else ""
        asymmetry[k] = _slight_asymmetry(matrices[k], rows, columns, _subject(names, k), hint)
    if kind == "distances":
        _check_distances(matrices[0], rows, columns, diagonal[0])
    elif kind in ("gram", "uncentred"):
        # A kernel has a positive diagonal, with K_ii + K_jj >= 2 K_ij; others get a closer look.
        beside = entries_at(matrices, rows, np.roll(columns, 1)).max(axis=1)
        for k in np.flatnonzero((diagonal.min(axis=1) <= 0) | (diagonal.max(axis=1) < beside / 2)):
            if not (kind == "uncentred" and _is_shifted(matrices[k], rows, columns, diagonal[k])):
                _check_diagonal(matrices[k], rows, columns, diagonal[k], _subject(names, k))
    return asymmetry


def asymmetry_note(asymmetry: Floats, names: Sequence[str]) -> str:
    """Say which of some named matrices were averaged with their transposes."""
    which = listing(name for name, size in zip(names, asymmetry, strict=True) if size)
    return (
        f"Slightly asymmetric (by up to {100 * asymmetry.max():.2g}%), and so averaged with its "
        f"transpose: {which}."
    )


def check_new(
    matrices: Matrices, rows: Ints, columns: Ints, kind: str, names: Sequence[str] | None = None
) -> None:
    """Check the entries between the rows of new points and the columns of the training points."""
    require_finite(matrices, rows, columns, names)
    if kind == "distances":
        _check_distances(matrices[0], rows, columns, np.zeros(1))


def require_finite(
    matrices: Matrices, rows: Ints, columns: Ints, names: Sequence[str] | None = None
) -> None:
    """Name the first entry that is NaN or infinite."""
    if is_interleaved(matrices):  # quick to read together, and slow one by one
        stack, height = np.moveaxis(matrices, 0, -1), _STRIP // (len(columns) * len(matrices))
        strips = (window(stack, rows[part], columns) for part in spans(len(rows), height or 1))
        if all(np.isfinite(strip).all() for strip in strips):
            return
    for k, matrix in enumerate(matrices):
        for part in _strips(rows, columns):
            if not (finite := np.isfinite(window(matrix, rows[part], columns))).all():
                i, j = np.argwhere(~finite)[0]
                raise ValueError(
                    f"{_subject(names, k)} contains NaN or infinity at row {rows[part][i]}, column "
                    f"{columns[j]}. Correct it. A point that lacks a matrix has its whole row and "
                    'column NaN, in Views({"name": Gram(K)}, missing="allow").'
                )


def probe_symmetry(
    matrices: Matrices, rows: Ints, columns: Ints, diagonal: Floats
) -> tuple[Bools, Bools]:
    """Which matrices are finite, and which have K v != K'v for a random v. It takes one pass."""
    n, p = len(rows), len(matrices)
    rng = np.random.default_rng(0)
    v = rng.uniform(1, 2, n) * rng.choice([-1, 1], n)
    whole = isinstance(as_slice(rows), slice) and isinstance(as_slice(columns), slice)
    with np.errstate(invalid="ignore", over="ignore"):
        if is_interleaved(matrices):
            left, right = _both_products(np.moveaxis(matrices, 0, -1), rows, columns, v)
        elif isinstance(matrices, np.ndarray) and whole and n * n <= _STRIP:
            left, right = np.zeros((2, p, n))
            for part in spans(p, _STRIP // n**2):
                some = np.asarray(matrices[part, as_slice(rows), as_slice(columns)], dtype=float)
                left[part], right[part] = v @ some, some @ v
        else:
            left, right = np.hstack(
                [_both_products(K[..., None], rows, columns, v) for K in matrices]
            )
        size = np.maximum(np.abs(diagonal), np.abs(left) / n).max(axis=1)
        # Values that were ever in single precision may differ from their mirror in the last digit.
        asymmetric = np.abs(left - right).max(axis=1) > 3e-7 * np.sqrt(n) * size
        return np.isfinite(left + right).all(axis=1), asymmetric


def looks_symmetric(matrix: Data) -> bool:
    """Whether a matrix is square, and at most slightly asymmetric in a sample of its rows.

    A point that lacks the view may have NaN in its row alone.
    """
    if matrix.shape[0] != matrix.shape[1]:
        return False
    probe = spaced(matrix.shape[0], 64)
    if sparse.issparse(matrix):
        matrix = sparse.csr_array(matrix)
        strips = matrix[probe].toarray(), matrix[:, probe].toarray()
    else:
        strips = matrix[probe], matrix[:, probe]
    rows, mirror = np.asarray(strips[0], float), np.asarray(strips[1], float).T
    known = np.isfinite(rows) & np.isfinite(mirror)
    if known.sum() == known[np.arange(len(probe)), probe].sum():
        return np.array_equal(np.isnan(rows), np.isnan(mirror))
    rows, mirror = (np.where(known, strip, 0.0) for strip in (rows, mirror))
    unit = np.abs(rows).max() or 1.0
    asymmetry, misplaced = _asymmetry(_row_sizes(rows / unit, mirror / unit))
    return asymmetry <= 2 * _SLIGHT and not misplaced.any()  # a sample can overstate the whole


def entries_at(matrices: Matrices, rows: Ints, columns: Ints) -> Floats:
    """The entries (rows[t], columns[t]) of each matrix, shape (p, len(rows))."""
    if isinstance(matrices, np.ndarray):
        return np.asarray(matrices[:, rows, columns], dtype=float)
    return np.array([matrix[rows, columns] for matrix in matrices], dtype=float)


def window(matrix: Data, rows: Ints, columns: Ints) -> Floats:
    """Some rows and columns of a matrix or of an (a, b, p) stack; not to be written to."""
    i, j = as_slice(rows), as_slice(columns)
    where = (i, j) if isinstance(i, slice) or isinstance(j, slice) else np.ix_(rows, columns)
    return np.asarray(matrix[where], dtype=float)


def as_slice(positions: Ints) -> slice | Ints:
    """Positions as a slice if they are consecutive, so that taking them copies nothing."""
    n = len(positions)
    if n and positions[-1] - positions[0] == n - 1 and (positions[1:] > positions[:-1]).all():
        return slice(int(positions[0]), int(positions[0]) + n)
    return positions


def is_interleaved(matrices: Matrices) -> bool:
    """Whether the entries of a pair lie side by side, as in a C-ordered (n, n, p) stack."""
    return isinstance(matrices, np.ndarray) and matrices.strides[0] == matrices.itemsize


def spaced(n: int, most: int) -> Ints:
    """Up to ``most`` evenly spaced positions below n."""
    return np.linspace(0, n - 1, min(n, most)).astype(np.intp)


def refuse_distances(diagonal: Floats, least: float, most: float, subject: str) -> None:
    """Refuse as a kernel a matrix with this diagonal and range, if it looks like distances."""
    if most > 0 and max(np.abs(diagonal).max(), -least) <= 1e-6 * most:
        raise ValueError(
            f"{subject} looks like distances: its diagonal is zero and nothing is negative. Pass "
            "Distances(D) as a view (--distances), or a kernel such as exp(-D / D.mean()). If "
            "these are similarities, restore their diagonal."
        )


def _both_products(K: Data, rows: Ints, columns: Ints, v: Floats) -> Floats:
    """K'v and K v for each kernel of an (a, b, p) stack, as (2, p, n), reading each tile once."""
    n, p = len(rows), K.shape[2]
    left, right = products = np.zeros((2, n, p))
    height = max(8, _STRIP // (n * p))  # with fewer rows, adding to K'v costs as much as reading
    for i, j in product(spans(n, height), spans(n, max(1, _STRIP // (height * p)))):
        tile = window(K, rows[i], columns[j])
        left[j] += (v[i] @ tile.reshape(len(tile), -1)).reshape(-1, p)
        right[i] += v[j] @ tile if p > 1 else tile[..., 0] @ v[j, None]
    return products.swapaxes(1, 2)


def _slight_asymmetry(matrix: Data, rows: Ints, columns: Ints, subject: str, hint: str) -> float:
    sizes = [
        _row_sizes(window(matrix, rows[part], columns), window(matrix, rows, columns[part]).T)
        for part in _strips(rows, columns)
    ]
    asymmetry, misplaced = _asymmetry(np.hstack(sizes))
    if asymmetry <= _SLIGHT and not misplaced.any():
        return asymmetry
    where = f", and row {rows[misplaced.argmax()]} is unlike its column" if misplaced.any() else ""
    raise ValueError(
        f"{subject} is not symmetric: it differs from its transpose by {asymmetry:.1%}{where}. Put "
        "its rows and columns in one order. If they are, use (K + K.T) / 2, or, if only one "
        f"triangle is filled, copy that to the other.{hint}"
    )


def _row_sizes(rows: Floats, mirror: Floats) -> Floats:
    """The norms of each row, of its difference from its mirror, and of its variation."""
    parts = rows, rows - mirror, rows - rows.mean(axis=1, keepdims=True)
    return np.array([np.linalg.norm(part, axis=1) for part in parts])


def _asymmetry(row_sizes: Floats) -> tuple[float, Bools]:
    """||K - K'|| / ||K||, and which rows differ from their mirror by half of their variation.

    The norm alone misses two swapped rows among thousands, and any order of a kernel near 1.
    """
    size, difference, variation = row_sizes
    allowed = np.maximum(variation, np.median(variation)) / 2 + ROUNDING * size.max()
    return float(np.linalg.norm(difference) / (np.linalg.norm(size) or 1)), difference > allowed


def _is_shifted(matrix: Data, rows: Ints, columns: Ints, diagonal: Floats) -> bool:
    """Whether a matrix is a kernel less a constant, as far as its least diagonals can tell."""
    probe = np.union1d(spaced(len(rows), 64), np.argsort(diagonal)[:64])
    K = window(matrix, rows[probe], columns[probe])
    centred = K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()
    eigenvalues = np.linalg.eigvalsh(centred + centred.T)
    lower = K[~np.eye(len(K), dtype=bool)].min(initial=0) < min(diagonal.min(), 0) / 2
    return bool(lower and eigenvalues[0] >= -1e-6 * eigenvalues[-1])


def _check_diagonal(
    matrix: Data, rows: Ints, columns: Ints, diagonal: Floats, subject: str
) -> None:
    """K(x, x) = ||phi(x)||^2 is not negative, and is 0 only if all of K(x, .) is."""
    least, most = _range(matrix, rows, columns)
    refuse_distances(diagonal, least, most, subject)
    size = max(most, -least)
    if diagonal.min() < -ROUNDING * size:
        raise ValueError(
            f"{subject} has a negative diagonal, {diagonal.min():g} at row "
            f"{rows[diagonal.argmin()]}, which no kernel has. Correct it, or clip the matrix's "
            "negative eigenvalues."
        )
    # With a diagonal of nothing but zeros it may be minus a distance, which centring mends.
    zero = rows[(diagonal <= 0) & (diagonal.max() > ROUNDING * size)]
    for part in _strips(zero, columns):
        sizes = np.abs(window(matrix, zero[part], columns)).max(axis=1)
        if sizes.max() > np.sqrt(ROUNDING) * size:
            raise ValueError(
                f"{subject} has 0 on its diagonal at row {zero[part][sizes.argmax()]}, but not in "
                "the rest of that row, which no kernel has. Restore that point's own similarity."
            )


def _check_distances(matrix: Data, rows: Ints, columns: Ints, diagonal: Floats) -> None:
    least, most = _range(matrix, rows, columns)
    if least < -ROUNDING * most:
        cause = "Distances cannot be negative"
    elif diagonal.max() > ROUNDING * most:
        cause = (
            f"A point's distance to itself must be 0, but the diagonal reaches {diagonal.max():g}"
        )
    else:
        return
    raise ValueError(f"{cause}. If this is a kernel, pass it as Gram(K) (--gram).")


def _range(matrix: Data, rows: Ints, columns: Ints) -> tuple[float, float]:
    strips = (window(matrix, rows[part], columns) for part in _strips(rows, columns))
    least, most = zip(*((strip.min(), strip.max()) for strip in strips), strict=True)
    return min(least), max(most)


def _strips(rows: Ints, columns: Ints) -> list[slice]:
    return spans(len(rows), max(1, 8 * _STRIP // len(columns)))


def _subject(names: Sequence[str] | None, k: int | np.intp) -> str:
    return "The matrix" if names is None else f"Kernel {names[int(k)]}"
