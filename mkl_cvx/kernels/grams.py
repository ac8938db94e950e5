"""p kernels between two sets of points, served in tiles whether stored or computed."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mkl_cvx._checks import integer, number
from mkl_cvx._sweep import sweep, thread_count
from mkl_cvx._typing import Floats, Index, Ints
from mkl_cvx.errors import TooLargeError
from mkl_cvx.kernels.base import Kernel
from mkl_cvx.kernels.points import Points
from mkl_cvx.kernels.tile import Tile

R = TypeVar("R")

DEFAULT_MEMORY = 1e9
MAX_SWEEP_VALUES = 2e11
MAX_DENSE_BYTES = 8e9
# From this many kernel values, loading the compiled loops pays for itself.
COMPILE_FROM = 2e8
# Below this many, starting threads costs more than they save.
_THREADS_FROM = 8e6


@dataclass(frozen=True)
class Resources:
    """What a sweep may use: bytes, and optionally a number of threads and the side of a tile."""

    memory: float = DEFAULT_MEMORY
    n_threads: int | None = None
    tile: int | None = None

    def __post_init__(self) -> None:
        number("memory (in bytes)", self.memory, 1e3)
        for name in ("n_threads", "tile"):
            if getattr(self, name) is not None:
                integer(name, getattr(self, name))

    def plan(self, p: int, values: float) -> tuple[int, int]:
        """The threads and the side of a tile; tiles in flight take a small part of memory."""
        threads = self.n_threads or (thread_count() if values >= _THREADS_FROM else 1)
        fitting = math.isqrt(int(self.memory / (8 * (p + 4) * 12 * threads)))
        return threads, self.tile or max(16, min(256, fitting))


class Grams(ABC):
    """The values K_k(x_i, z_j) for row points x and column points z.

    Methods put the kernel axis first. ``kernels`` picks some kernels by position; all by default.
    """

    names: list[str]
    shape: tuple[int, int]
    square: bool  # the row points are the column points
    compiled = False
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

    def take(self, rows: Ints, cols: Ints) -> "Grams":
        """The kernels between some points, copied. Pass one array twice for a square result."""
        square = self.square and rows is cols
        diagonal = self.diagonal(rows) if self.square else None
        return StoredGrams(self.block(rows, cols), self.names, square, diagonal)

    def map(
        self, function: Callable[[slice, slice], R], label: str
    ) -> Iterator[tuple[slice, slice, R]]:
        """Apply ``function(rows, cols)`` to each tile; to the upper ones only if square."""
        check_work(self.size / (2 if self.square else 1))
        threads, side = self.resources.plan(len(self.names), self.size)
        tiles = [
            (rows, cols)
            for rows in spans(self.shape[0], side)
            for cols in spans(self.shape[1], side, rows.start if self.square else 0)
        ]
        return sweep(lambda tile: (*tile, function(*tile)), tiles, len(tiles), label, threads)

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
        return StoredGrams(self.stack(), self.names, self.square)

    def _assemble(self, block: Callable[[slice, slice], Floats], lead: tuple[int, ...]) -> Floats:
        check_dense((*lead, *self.shape))
        out = np.empty((*lead, *self.shape))

        def fill(rows: slice, cols: slice) -> None:
            out[..., rows, cols] = values = block(rows, cols)
            if self.square and rows != cols:
                out[..., cols, rows] = values.swapaxes(-1, -2)

        for _ in self.map(fill, "kernels"):
            pass
        return out


class ComputedGrams(Grams):
    """Bound kernels, evaluated on points when asked."""

    def __init__(self, kernels: Sequence[Kernel], left: Points, right: Points) -> None:
        self.kernels, self.left, self.right = kernels, left, right
        self.names = [kernel.name for kernel in kernels]
        self.shape, self.square = (len(left), len(right)), left is right
        self.compiled = self.size >= COMPILE_FROM

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        return self._values(self._tile(rows, cols), kernels)

    def each(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Iterator[Floats]:
        tile = self._tile(rows, cols)
        out = np.empty(tile.shape)
        return (_write(kernel, tile, out) for kernel in self._chosen(kernels))

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self._values(Tile(self.left[i], self.right[j], paired=True), kernels)

    def diagonal(self, rows: Ints) -> Floats:
        points = self.left[rows]
        return self._values(Tile(points, points, paired=True), None)

    def take(self, rows: Ints, cols: Ints) -> Grams:
        left = self.left[rows]
        right = left if self.square and rows is cols else self.right[cols]
        return ComputedGrams(self.kernels, left, right)

    def stored(self, memory: float) -> Grams:
        if self.square or 8 * self.size > memory:
            return super().stored(memory)
        return StoredGrams(self.stack(), self.names, False, self.diagonal(np.arange(self.shape[0])))

    def _tile(self, rows: Index, cols: Index) -> Tile:
        return Tile(self.left[rows], self.right[cols], compiled=self.compiled)

    def _chosen(self, kernels: Ints | None) -> Sequence[Kernel]:
        return self.kernels if kernels is None else [self.kernels[k] for k in kernels]

    def _values(self, tile: Tile, kernels: Ints | None) -> Floats:
        chosen = self._chosen(kernels)
        out = np.empty((len(chosen), *tile.shape))
        for kernel, values in zip(chosen, out, strict=True):
            _write(kernel, tile, values)
        return out


@np.errstate(over="ignore", invalid="ignore")
def _write(kernel: Kernel, tile: Tile, out: Floats) -> Floats:
    kernel.write(tile, out)
    trusted = kernel.psd and kernel.sup < math.inf
    if not (trusted or np.isfinite(np.vdot(out, out))):
        raise ValueError(
            f"Kernel {kernel.name} gave NaN, infinite or overflowing values. "
            "Standardise the data, or correct the kernel."
        )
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

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        if isinstance(rows, slice) and isinstance(cols, slice):
            return self._read((rows, cols), kernels)
        a, b = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[cols]
        return self._read((a[:, None], b), kernels)

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self._read((i, j), kernels)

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

    def _read(self, where: tuple[Any, Any], kernels: Ints | None) -> Floats:
        matrices = self.matrices
        if isinstance(matrices, np.ndarray) and matrices.strides[0] == matrices.itemsize:
            # The kernels of a pair lie side by side: read them together, and leave them so.
            values = np.moveaxis(matrices, 0, -1)[where]
            values = values if kernels is None else values.take(kernels, axis=-1)
            is_view = np.may_share_memory(values, matrices)
            return np.moveaxis(np.array(values, float, order="C", copy=is_view or None), -1, 0)
        chosen = range(len(matrices)) if kernels is None else kernels
        out = np.empty((len(chosen), *matrices[0][where].shape))
        for values, k in zip(out, chosen, strict=True):
            values[...] = matrices[k][where]
        return out


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most ``step`` that cover [start, stop)."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def check_work(values: float) -> None:
    """Refuse a sweep over more kernel values than the limit."""
    if values > MAX_SWEEP_VALUES:
        raise TooLargeError(
            f"One pass needs {values:.3g} kernel values, about {values / 2e10:,.0f} minutes of one "
            f"core; the limit is {MAX_SWEEP_VALUES:.0e}. Sample the pairs with "
            "space.sample(1_000_000), or use fewer points or kernels."
        )


def check_dense(shape: tuple[int, ...]) -> None:
    """Refuse to build an array of kernel values past the limit."""
    if (needed := 8 * math.prod(shape)) > MAX_DENSE_BYTES:
        raise TooLargeError(
            f"{' x '.join(f'{n:,}' for n in shape)} kernel values need {needed / 1e9:,.1f} GB of "
            f"memory; the limit is {MAX_DENSE_BYTES / 1e9:g} GB. Use fewer points or kernels."
        )
