"""p kernels between two sets of points, served in tiles whether stored or computed."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.execution import Resources, check_dense

R = TypeVar("R")

# From this many kernel values, loading the compiled loops pays for itself.
COMPILE_FROM = 2e8


class Grams(ABC):
    """The values K_k(x_i, z_j) for row points x and column points z.

    Methods put the kernel axis first. ``kernels`` picks some kernels by position; all by default.
    """

    names: list[str]
    shape: tuple[int, int]
    square: bool  # the row points are the column points
    # Which kernels each point has, shape (p, n_rows) and (p, n_cols); None if all have all.
    # A kernel's value is 0 wherever either point lacks it.
    present: Bools | None = None
    present_columns: Bools | None = None
    compiled = False
    width = 1  # about how many coordinates of each point a value is computed from
    resources = Resources()

    @property
    def size(self) -> int:
        return len(self.names) * self.shape[0] * self.shape[1]

    @abstractmethod
    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        """A new array of shape (k, len(rows), len(cols))."""

    @abstractmethod
    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        """A new array of the values at (i[t], j[t]), shape (k, len(i))."""

    def streams(self, rows: Index, cols: Index) -> bool:
        """Whether a block is best taken a matrix at a time, from `each`, by compiled loops."""
        return False

    def each(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Iterator[Floats]:
        """The matrices of a block in turn. Each may overwrite the last, and so stay in cache."""
        return iter(self.block(rows, cols, kernels))

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        """A block of sum_k mu_k K_k. Kernels of zero weight are not evaluated."""
        used = np.flatnonzero(mu)
        return np.tensordot(mu[used], self.block(rows, cols, used), 1)

    def diagonal(self, rows: Ints) -> Floats:
        """K(x, x) for some row points, shape (p, len(rows))."""
        return self.pairs(rows, rows)

    def roots(self) -> Floats | None:
        """A new (n, p) array U with K_k(x_i, x_j) = U[i, k] U[j, k], if one is known."""
        return None

    def take(self, rows: Ints, cols: Ints) -> "Grams":
        """The kernels between some points, copied. Pass one array twice for a square result."""
        square = self.square and rows is cols
        diagonal = self.diagonal(rows) if self.square else None
        part = StoredGrams(self.block(rows, cols), self.names, square, diagonal)
        return self._hand_on(part, rows, cols)

    def map(
        self, function: Callable[[slice, slice], R], label: str
    ) -> Iterator[tuple[slice, slice, R]]:
        """Apply ``function(rows, cols)`` to each tile; to the upper ones only if square."""
        return self.resources.map_tiles(function, self, label)

    def stack(self) -> Floats:
        """Every value, shape (p, n_rows, n_cols)."""
        return self._assemble(self.block, (len(self.names),))

    def combine(self, mu: Floats) -> Floats:
        """sum_k mu_k K_k, shape (n_rows, n_cols)."""
        return self._assemble(lambda rows, cols: self.combined_block(rows, cols, mu), ())

    def stored(self, memory: float) -> "Grams":
        """The same kernels evaluated once and kept, if they fit in ``memory`` bytes."""
        if 8 * self.size > memory:
            return self
        return self._hand_on(StoredGrams(self.stack(), self.names, self.square))

    def _hand_on(
        self, other: "Grams", rows: Index = slice(None), cols: Index = slice(None)
    ) -> "Grams":
        """Tell the same kernels, on some of the points, which of those have them."""
        other.present = None if self.present is None else self.present[:, rows]
        other.present_columns = (
            None if self.present_columns is None else self.present_columns[:, cols]
        )
        return other

    def _assemble(self, block: Callable[[slice, slice], Floats], lead: tuple[int, ...]) -> Floats:
        check_dense((*lead, *self.shape))
        out = np.empty((*lead, *self.shape))

        def fill(rows: slice, cols: slice) -> None:
            out[..., rows, cols] = values = block(rows, cols)
            if self.square and rows != cols:
                out[..., cols, rows] = values.swapaxes(-1, -2)

        for _ in self.resources.local.map_tiles(fill, self, "kernels"):
            pass
        return out


class CombinedGrams(Grams):
    """sum_k mu_k K_k, as a single kernel."""

    def __init__(self, parts: Grams, mu: Floats) -> None:
        self.parts, self.mu = parts, mu
        self.names, self.shape, self.square = ["combined"], parts.shape, parts.square

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        return self.parts.combined_block(rows, cols, self.mu)[None]

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        used = np.flatnonzero(self.mu)
        return self.mu[None, used] @ self.parts.pairs(i, j, used)


class StoredGrams(Grams):
    """Matrices in memory or on disk: a (p, a, b) array of any layout, or a list of (a, b)."""

    def __init__(
        self, matrices: Any, names: list[str], square: bool, diagonal: Floats | None = None
    ) -> None:
        self.matrices, self.names, self.square, self._diagonal = matrices, names, square, diagonal
        self.shape = matrices[0].shape
        self._points: tuple[Ints, Ints] | None = None  # the rows and columns that were taken

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        if isinstance(rows, slice) and isinstance(cols, slice) and self._points is None:
            return self._read((rows, cols), kernels)
        a, b = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[cols]
        return self._read((a[:, None], b), kernels)

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self._read((np.asarray(i, np.intp), np.asarray(j, np.intp)), kernels)

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        tile = isinstance(rows, slice) and isinstance(cols, slice)
        if not (tile and self.in_memory and 4 * np.count_nonzero(mu) > len(mu)):
            return super().combined_block(rows, cols, mu)
        values = self.matrices[:, rows, cols]
        return np.asarray(
            np.moveaxis(values, 0, -1) @ mu if self.interleaved else mu @ values.swapaxes(0, 1)
        )

    def diagonal(self, rows: Ints) -> Floats:
        if self._diagonal is not None:
            return self._diagonal[:, rows]
        if self.square:
            return super().diagonal(rows)
        raise ValueError(
            'normalize="diagonal" needs K(x, x) for each new point, which a precomputed '
            '(n_new, n_train, p) stack lacks. Use normalize="trace", or normalise the full stack '
            "yourself and use normalize=None."
        )

    def take(self, rows: Ints, cols: Ints) -> Grams:
        """The kernels between some points: a copy, or a window on matrices that are on disk."""
        if not isinstance(self.matrices[0], np.memmap):
            return super().take(rows, cols)
        part = copy.copy(self)
        a, b = self._points or map(np.arange, self.shape)
        part._points, part.shape = (a[rows], b[cols]), (len(rows), len(cols))
        part.square = self.square and rows is cols
        part._diagonal = self.diagonal(rows) if self.square or self._diagonal is not None else None
        return part

    def select(self, kernels: Ints, names: list[str]) -> "StoredGrams":
        """Some of the kernels, without a copy, as those of new points."""
        part = copy.copy(self)
        if not np.array_equal(kernels, np.arange(len(self.names))):
            part.matrices = [self.matrices[k] for k in kernels]
        part.names, part.square = [names[k] for k in kernels], False
        part._diagonal = None if self._diagonal is None else self._diagonal[kernels]
        return part

    def stack(self) -> Floats:
        return np.asarray(self.matrices) if self.in_memory else super().stack()

    def combine(self, mu: Floats) -> Floats:
        used = np.flatnonzero(mu)
        if not (self.in_memory and self.matrices.flags.c_contiguous):
            return super().combine(mu)
        if 4 * len(used) > len(mu):
            return np.tensordot(mu, self.matrices, 1)
        return np.tensordot(mu[used], self.matrices[used], 1)

    def stored(self, memory: float) -> Grams:
        return self

    @property
    def in_memory(self) -> bool:
        """Whether this is one float64 array that is not mapped from a file."""
        return type(self.matrices) is np.ndarray and self.matrices.dtype == np.float64

    @property
    def interleaved(self) -> bool:
        """Whether the kernels of a pair lie side by side, as in a C-ordered (n, n, p) stack."""
        matrices = self.matrices
        return isinstance(matrices, np.ndarray) and matrices.strides[0] == matrices.itemsize

    def _read(self, where: tuple[Any, Any], kernels: Ints | None) -> Floats:
        matrices = self.matrices
        if self._points is not None:
            where = (self._points[0][where[0]], self._points[1][where[1]])
        if self.in_memory and not isinstance(where[0], slice):
            # Taking from a flat array is several times faster than indexing two axes.
            p, flat = len(matrices), where[0] * matrices.shape[2] + where[1]
            if matrices.flags.c_contiguous and kernels is None:
                return np.asarray(matrices.reshape(p, -1).take(flat, axis=1))
            if (pairs := np.moveaxis(matrices, 0, -1)).flags.c_contiguous:
                values: Floats = pairs.reshape(-1, p).take(flat, axis=0)
                return np.moveaxis(values if kernels is None else values.take(kernels, -1), -1, 0)
        if self.interleaved:
            # Read the kernels of a pair together, and leave them side by side.
            values = np.moveaxis(matrices, 0, -1)[where]
            values = values if kernels is None else values.take(kernels, axis=-1)
            is_view = np.may_share_memory(values, matrices)
            return np.moveaxis(np.array(values, float, order="C", copy=is_view or None), -1, 0)
        chosen = range(len(matrices)) if kernels is None else kernels
        out = np.empty((len(chosen), *matrices[0][where].shape))
        for values, k in zip(out, chosen, strict=True):
            values[...] = matrices[k][where]
        return out
