"""p kernels between two sets of points, served in tiles whether stored or computed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.data.matrices import Matrices, as_slice, is_interleaved
from mkl_cvx.execution import Resources, check_dense, memory_left

R = TypeVar("R")
# The values of a tile, as matrices or stacks of them, each with its place among all.
_Layers: TypeAlias = Callable[[slice, slice], Iterable[tuple[int | slice, Floats]]]

# From this many kernel values, loading the compiled loops pays for itself.
COMPILE_FROM = 2e8


class Grams(ABC):
    """The values K_k(x_i, z_j) for row points x and column points z.

    Methods put the kernel axis first. ``kernels`` picks some kernels by position; all by default.
    A subclass writes `block` and `pairs`. Every other method has a default, which it may override
    with a quicker way to the same values; so callers never ask which class they have.
    """

    names: list[str]
    shape: tuple[int, int]
    square: bool  # the row points are the column points
    # Which kernels each point has, shape (p, n_rows) and (p, n_cols); None if all have all.
    # A kernel's value is 0 wherever either point lacks it.
    present: Bools | None = None
    present_columns: Bools | None = None
    compiled = False  # there are enough values to pay for loading the compiled loops
    held = False  # values are read, not computed, so listed pairs cost no more than a block's
    compact = False  # they are held on disk or in single precision, and want no second copy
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
        """Whether a block is best taken a matrix at a time, from `each`."""
        return False

    def each(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Iterator[Floats]:
        """The matrices of a block in turn. Each may overwrite the last, and so stay in cache."""
        return iter(self.block(rows, cols, kernels))

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        """A block of `combine`. Kernels of zero weight are not evaluated."""
        used = in_use(mu)
        return np.tensordot(mu[..., used], self.block(rows, cols, used), 1)

    def diagonal(self, rows: Ints) -> Floats:
        """K(x, x) for some row points, shape (p, len(rows))."""
        return self.pairs(rows, rows)

    def pending(self, points: Ints) -> list[Ints]:
        """Those of some row points that cost extra on first use, in parts for `prepare`."""
        return []

    def prepare(self, points: Ints) -> None:  # noqa: B027
        """Do that work now, where a deadline can stop it between parts."""

    def for_cluster(self, resources: Resources) -> "Grams":
        """The same kernels with all that work shared out, or every worker would do it all."""
        return self

    def row_sums(self, kernels: Ints | None = None) -> Floats:
        """sum_j K_k(x_i, z_j), shape (k, n_rows)."""
        total = np.zeros((len(self.names if kernels is None else kernels), self.shape[0]))
        for rows, cols, (across, down) in self.map(partial(self._line_sums, kernels), "centring"):
            total[:, rows] += across
            if self.square and rows != cols:
                total[:, cols] += down
        return total

    def roots(self) -> Floats | None:
        """A new (n, p) array U with K_k(x_i, x_j) = U[i, k] U[j, k], if one is known."""
        return None

    def take(self, rows: Ints, cols: Ints) -> "Grams":
        """The kernels between some points. Pass one array twice for a square result."""
        return Window(self, rows, cols)

    def map(
        self, function: Callable[[slice, slice], R], label: str
    ) -> Iterator[tuple[slice, slice, R]]:
        """Apply ``function(rows, cols)`` to each tile; to the upper ones only if square."""
        return self.resources.map_tiles(function, self, label)

    def stack(self) -> Floats:
        """Every value, shape (p, n_rows, n_cols)."""

        def layers(rows: slice, cols: slice) -> Iterable[tuple[int | slice, Floats]]:
            if self.streams(rows, cols):
                return enumerate(self.each(rows, cols))
            return [(slice(None), self.block(rows, cols))]

        return self._assemble(layers, len(self.names))

    def combine(self, mu: Floats) -> Floats:
        """sum_k mu_k K_k, (n_rows, n_cols); or m such sums in one pass, if mu has shape (m, p)."""

        def layers(rows: slice, cols: slice) -> Iterable[tuple[int | slice, Floats]]:
            return [(slice(None), self.combined_block(rows, cols, mu))]

        return self._assemble(layers, mu[..., 0].size).reshape(*mu.shape[:-1], *self.shape)

    def stored(self, memory: float) -> "Grams":
        """The same kernels evaluated once and kept, if they fit in ``memory`` bytes."""
        if not self._fits(memory):
            return self
        return StoredGrams(self.stack(), self.names, self.square, source=self)

    def _fits(self, memory: float) -> bool:
        """Whether every value fits in a budget, and in a third of what the process has left."""
        size = 8 * self.size
        return size <= memory and (size <= 1e7 or size <= memory_left() / 3)

    def _like(self, other: "Grams", rows: Index = slice(None), cols: Index = slice(None)) -> None:
        """Describe these as the kernels of ``other``, on some of its points."""
        self.names, self.compiled, self.width = other.names, other.compiled, other.width
        self.present, self.present_columns = (
            None if mask is None else mask[:, points]
            for mask, points in ((other.present, rows), (other.present_columns, cols))
        )

    def _line_sums(self, kernels: Ints | None, rows: slice, cols: slice) -> tuple[Floats, Floats]:
        if not self.streams(rows, cols):
            return _line_sums(self.block(rows, cols, kernels))
        sums = _line_sums
        if self.compiled:
            from mkl_cvx.kernels.compiled import line_sums as sums
        across, down = zip(*map(sums, self.each(rows, cols, kernels)), strict=True)
        return np.array(across), np.array(down)

    def _assemble(self, layers: _Layers, depth: int) -> Floats:
        check_dense((depth, *self.shape) if depth > 1 else self.shape)
        out = np.empty((depth, *self.shape))

        def fill(rows: slice, cols: slice) -> None:
            for k, values in layers(rows, cols):
                out[k, rows, cols] = values
                if self.square and rows != cols:
                    out[k, cols, rows] = values.swapaxes(-1, -2)

        for _ in self.resources.local.map_tiles(fill, self, "kernels"):
            pass
        return out


def in_use(mu: Floats) -> Ints:
    """The kernels that have weight, in mu of shape (p,) or in some row of (m, p)."""
    return np.flatnonzero(np.atleast_2d(mu).any(axis=0))


def _all_or(kernels: Ints | None) -> Index:
    return slice(None) if kernels is None else kernels


def _line_sums(K: Floats) -> tuple[Floats, Floats]:
    return K @ np.ones(K.shape[-1]), np.ones(K.shape[-2]) @ K


class CombinedGrams(Grams):
    """sum_k mu_k K_k, as a single kernel."""

    def __init__(self, parts: Grams, mu: Floats) -> None:
        self.parts, self.mu = parts, mu
        self.names, self.shape, self.square = ["combined"], parts.shape, parts.square

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        return self.parts.combined_block(rows, cols, self.mu)[None][_all_or(kernels)]

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        used = np.flatnonzero(self.mu)
        return self.mu[None, used][_all_or(kernels)] @ self.parts.pairs(i, j, used)

    def diagonal(self, rows: Ints) -> Floats:
        return self.mu[None] @ self.parts.diagonal(rows)


class Window(Grams):
    """Other kernels on some of their points, not copied."""

    def __init__(self, whole: Grams, rows: Ints, cols: Ints) -> None:
        self._like(whole, rows, cols)
        self.whole, self.rows, self.cols = whole, rows, cols
        self.shape, self.square = (len(rows), len(cols)), whole.square and rows is cols
        self.held, self.compact = whole.held, whole.compact

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        return self.whole.block(as_slice(self.rows[rows]), as_slice(self.cols[cols]), kernels)

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self.whole.pairs(self.rows[i], self.cols[j], kernels)

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        return self.whole.combined_block(as_slice(self.rows[rows]), as_slice(self.cols[cols]), mu)

    def diagonal(self, rows: Ints) -> Floats:
        return super().diagonal(rows) if self.square else self.whole.diagonal(self.rows[rows])


class StoredWindow(Window):
    """Stored matrices on some of their points. ``source`` is as for `StoredGrams`."""

    whole: "StoredGrams"

    def __init__(
        self, whole: "StoredGrams", rows: Ints, cols: Ints, source: Grams | None = None
    ) -> None:
        super().__init__(whole, rows, cols)
        self.source, self.square = source, self.square if source is None else source.square
        # Reading all of an array in order is quicker than picking half of it, as a fold would.
        self._wide = whole.array is not None and 2 * self.size >= whole.size

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        i, j = self.rows[rows], self.cols[cols]
        if self._wide and i.size and j.size:
            a, b = slice(i.min(), i.max() + 1), slice(j.min(), j.max() + 1)
            if (a.stop - a.start) * (b.stop - b.start) <= 4 * i.size * j.size:
                K = self.whole.combined_block(a, b, mu)
                return np.asarray(K.take(i - a.start, axis=-2).take(j - b.start, axis=-1))
        return super().combined_block(rows, cols, mu)

    def combine(self, mu: Floats) -> Floats:
        if not self._wide:
            return super().combine(mu)
        return self.whole.combine(mu).take(self.rows, axis=-2).take(self.cols, axis=-1)

    def row_sums(self, kernels: Ints | None = None) -> Floats:
        if self._wide and kernels is None:
            counts = np.bincount(self.cols, minlength=self.whole.shape[1]).astype(float)
            sums: Floats = _times(self.whole.stack(), counts)[:, self.rows]
            if np.isfinite(sums).all():  # what lies outside the window may be blank
                return sums
        return super().row_sums(kernels)

    def diagonal(self, rows: Ints) -> Floats:
        if self.square or self.source is None:
            return super().diagonal(rows)
        return self.source.diagonal(rows)

    def take(self, rows: Ints, cols: Ints) -> Grams:
        if self.source is not None:
            return super().take(rows, cols)
        left = self.rows[rows]
        return self.whole.take(left, left if self.square and rows is cols else self.cols[cols])

    def stored(self, memory: float) -> Grams:
        on_disk = isinstance(self.whole.matrices[0], np.memmap)
        if on_disk or (self._wide and self.source is None) or not self._fits(memory):
            return self
        values = self.block(slice(None), slice(None))
        return StoredGrams(values, self.names, self.square, source=self)


class StoredGrams(Grams):
    """Matrices in memory or on disk.

    ``source`` gives the same values, and knows what the matrices do not: which points lack a
    kernel, and K(x, x) of new points.
    """

    held = True

    def __init__(
        self, matrices: Matrices, names: list[str], square: bool, source: Grams | None = None
    ) -> None:
        if source is not None:
            self.present, self.present_columns = source.present, source.present_columns
        self.matrices, self.names, self.square, self.source = matrices, names, square, source
        first = matrices[0]
        self.shape = first.shape
        self.compact = isinstance(first, np.memmap) or first.dtype != np.float64
        # All the values, if they are one float64 array in memory.
        self.array = matrices if isinstance(matrices, np.ndarray) and not self.compact else None

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        if isinstance(rows, slice) and isinstance(cols, slice):
            return self._read((rows, cols), kernels)
        a, b = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[cols]
        return self._read((a[:, None], b), kernels)

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self._read((np.asarray(i, np.intp), np.asarray(j, np.intp)), kernels)

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        if self.array is None or not (isinstance(rows, slice) and isinstance(cols, slice)):
            return super().combined_block(rows, cols, mu)
        values, used = self.array[:, rows, cols], in_use(mu)
        if 4 * len(used) <= len(values):
            return np.tensordot(mu[..., used], values[used], 1)
        if values.flags.c_contiguous:
            return np.tensordot(mu, values, 1)
        # A product for each row, which copies nothing.
        return np.ascontiguousarray((mu @ values.swapaxes(0, 1)).swapaxes(0, -2))

    def combine(self, mu: Floats) -> Floats:
        if self.array is None:
            return super().combine(mu)
        return self.combined_block(slice(None), slice(None), mu)

    def row_sums(self, kernels: Ints | None = None) -> Floats:
        if self.array is None or kernels is not None:
            return super().row_sums(kernels)
        return _times(self.array, np.ones(self.shape[1]))

    def diagonal(self, rows: Ints) -> Floats:
        if self.square:
            return super().diagonal(rows)
        if self.source is None:
            raise ValueError("K(x, x) is unknown for the rows of matrices that are not square.")
        return self.source.diagonal(rows)

    def take(self, rows: Ints, cols: Ints) -> Grams:
        return StoredWindow(self, rows, cols)

    def stack(self) -> Floats:
        return super().stack() if self.array is None else self.array

    def stored(self, memory: float) -> Grams:
        return self

    def _read(self, where: tuple[Index, Index], kernels: Ints | None) -> Floats:
        matrices = self.matrices
        if self.array is not None and not isinstance(where[0], slice):
            # Taking from a flat array is several times faster than indexing two axes.
            p, flat = len(matrices), where[0] * matrices.shape[2] + where[1]
            if matrices.flags.c_contiguous and kernels is None:
                return np.asarray(matrices.reshape(p, -1).take(flat, axis=1))
            if (pairs := np.moveaxis(matrices, 0, -1)).flags.c_contiguous:
                values: Floats = pairs.reshape(-1, p).take(flat, axis=0)
                return np.moveaxis(values if kernels is None else values.take(kernels, -1), -1, 0)
        if is_interleaved(matrices):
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


def _times(matrices: Floats, v: Floats) -> Floats:
    """K_k v for each of p matrices, shape (p, n_rows), reading them in the order that they lie."""
    with np.errstate(invalid="ignore"):
        return (v @ np.moveaxis(matrices, 0, -1)).T if is_interleaved(matrices) else matrices @ v
