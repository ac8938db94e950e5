"""Kernels that are evaluated on points when asked."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg.blas import daxpy

from mkl_cvx._typing import Bools, Floats, Index, Ints
from mkl_cvx.data.points import Points
from mkl_cvx.execution import spans
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.standard import RBF, Laplacian, Linear, Overlap, Polynomial, Sigmoid
from mkl_cvx.kernels.functions.tile import ColumnTiles, Tile
from mkl_cvx.kernels.grams import base
from mkl_cvx.kernels.grams.base import Grams
from mkl_cvx.kernels.grams.moments import has_few_moments, summed_by_moments

# These apply a formula to each entry of one measure, and so work on a stack of tiles too.
_STACKABLE = (Linear, Polynomial, RBF, Laplacian, Sigmoid, Overlap)
# In a tile of fewer pairs, a Python call for each kernel costs more than its values.
_SMALL_TILE = 8192
# Stacked tiles of this many values stay in cache.
_STACK_VALUES = 2**16
# Listed pairs copy their points, up to this many values at a time.
_COPIED_VALUES = 2**21


class KernelList:
    """Bound kernels. Those that are one formula on different single columns form a family."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels, self.names = kernels, [kernel.name for kernel in kernels]
        self._family, self._column = np.full((2, len(kernels)), -1)
        families: dict[tuple[object, ...], int] = {}
        for k, kernel in enumerate(kernels):
            plain = type(kernel) in _STACKABLE and kernel.column_weights is None
            if plain and len(kernel.positions) == 1:
                formula = (getattr(kernel, name, None) for name in ("gamma", "degree", "coef0"))
                key = (type(kernel), kernel.source, *formula)
                self._family[k] = families.setdefault(key, len(families))
                self._column[k] = kernel.positions[0]

    def present(self, points: Points) -> Bools | None:
        """Which kernels each point has, shape (p, n); None if all have all."""
        has = {view: points.has(view) for view in points.rows}
        if all(mask.all() for mask in has.values()):
            return None
        masks = ([has[view] for view in kernel.views] for kernel in self.kernels)
        return np.array([np.all(mask, axis=0) for mask in masks])

    def linear_columns(self, points: Points) -> Floats | None:
        """Each kernel's column, shape (n, p), if all are linear on one dense column."""
        if (self._family < 0).any():
            return None
        tile, order = Tile(points, points), np.argsort(self._family, kind="stable")
        families = np.split(order, np.flatnonzero(np.diff(self._family[order])) + 1)
        firsts = [self.kernels[members[0]] for members in families]
        if any(type(k) is not Linear or tile.of(k.source).left.sparse for k in firsts):
            return None
        out = np.empty((len(points), len(self.kernels)))
        for kernel, members in zip(firsts, families, strict=True):
            out[:, members] = tile.of(kernel.source).left.numbers[:, self._column[members]]
        return out

    @np.errstate(over="ignore", invalid="ignore")
    def values(self, tile: Tile, chosen: Ints) -> Floats:
        """Some kernels on a tile, shape (k, *tile.shape)."""
        out, size = np.empty((len(chosen), *tile.shape)), math.prod(tile.shape)
        family = self._family[chosen] if 0 < size < _SMALL_TILE else np.full(len(chosen), -1)
        order = np.argsort(family, kind="stable")
        for members in np.split(order, np.flatnonzero(np.diff(family[order])) + 1):
            if len(members) > 1 and family[members[0]] >= 0:
                for part in spans(len(members), _STACK_VALUES // size):
                    self._write_family(tile, chosen[members[part]], out, members[part])
            else:
                for t in members:
                    self.write(tile, chosen[t], out[t])
        return out

    def write(self, tile: Tile, k: int, out: Floats) -> Floats:
        """One kernel on a tile."""
        self.kernels[k].evaluate(tile, out)
        self._check(k, out)
        return out

    def _write_family(self, tile: Tile, members: Ints, out: Floats, places: Ints) -> None:
        kernel = self.kernels[members[0]]
        tiles = ColumnTiles(tile.of(kernel.source), self._column[members])
        adjacent = places[-1] - places[0] == len(places) - 1
        values = out[places[0] : places[-1] + 1] if adjacent else np.empty(tiles.shape)
        kernel.write(tiles, values)
        if not np.isfinite(np.vdot(values, values)):
            for k, matrix in zip(members, values, strict=True):
                self._check(k, matrix)
        if not adjacent:
            out[places] = values

    def _check(self, k: int, values: Floats) -> None:
        kernel = self.kernels[k]
        trusted = kernel.psd and kernel.sup < math.inf
        if not (trusted or np.isfinite(np.vdot(values, values))):
            raise ValueError(
                f"Kernel {kernel.name} gave NaN, infinite or overflowing values. "
                "Standardise the data, or correct the kernel."
            )


class ComputedGrams(Grams):
    """A list of kernels between two sets of points."""

    def __init__(self, kernels: KernelList, left: Points, right: Points) -> None:
        self.kernels, self.left, self.right, self.names = kernels, left, right, kernels.names
        self.shape, self.square = (len(left), len(right)), left is right
        self.compiled, self.width = self.size >= base.COMPILE_FROM, left.width
        self.present = kernels.present(left)
        self.present_columns = self.present if self.square else kernels.present(right)

    def block(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Floats:
        masks = _at(self.present, rows), _at(self.present_columns, cols)
        return self._values(self._tile(rows, cols), kernels, *masks)

    def streams(self, rows: Index, cols: Index) -> bool:
        if self.present is not None or self.present_columns is not None:
            return False
        return len(self.left.take(rows)) * len(self.right.take(cols)) >= _SMALL_TILE

    def each(self, rows: Index, cols: Index, kernels: Ints | None = None) -> Iterator[Floats]:
        if not self.streams(rows, cols):
            return super().each(rows, cols, kernels)
        tile = self._tile(rows, cols)
        out = np.empty(tile.shape)
        write = np.errstate(over="ignore", invalid="ignore")(self.kernels.write)
        return (write(tile, k, out) for k in self._chosen(kernels))

    def combined_block(self, rows: Index, cols: Index, mu: Floats) -> Floats:
        if mu.ndim > 1 or not self.streams(rows, cols):
            return super().combined_block(rows, cols, mu)
        used = np.flatnonzero(mu)
        total = np.zeros((len(self.left.take(rows)), len(self.right.take(cols))))
        for weight, K in zip(mu[used], self.each(rows, cols, used), strict=True):
            daxpy(K.ravel(), total.ravel(), a=weight)  # in place
        return total

    def pairs(self, i: Ints, j: Ints, kernels: Ints | None = None) -> Floats:
        return self._paired(i, j, kernels)

    def diagonal(self, rows: Ints) -> Floats:
        return self._paired(rows, None, None)

    def roots(self) -> Floats | None:
        U = self.kernels.linear_columns(self.left) if self.square else None
        return U if U is None or self.present is None else U * self.present.T

    def take(self, rows: Ints, cols: Ints) -> Grams:
        left = self.left.take(rows)
        right = left if self.square and rows is cols else self.right.take(cols)
        return ComputedGrams(self.kernels, left, right)

    def row_sums(self, kernels: Ints | None = None) -> Floats:
        if kernels is None and (U := self.roots()) is not None:
            U *= U.sum(axis=0)
            return U.T
        chosen, listed = self._chosen(kernels), self.kernels.kernels
        complete = self.square and self.present is None
        quick = np.array([complete and has_few_moments(listed[k], self.left) for k in chosen])
        if not quick.any():
            return super().row_sums(kernels)
        total = np.empty((len(chosen), self.shape[0]))
        if not quick.all():
            total[~quick] = super().row_sums(chosen[~quick])
        work, some = partial(summed_by_moments, self.left), [listed[k] for k in chosen[quick]]
        total[quick] = list(self.resources.map(work, some, len(some), "centring"))
        return total

    def _tile(self, rows: Index, cols: Index) -> Tile:
        return Tile(self.left.take(rows), self.right.take(cols), compiled=self.compiled)

    def _chosen(self, kernels: Ints | None) -> Ints:
        return np.arange(len(self.names)) if kernels is None else np.asarray(kernels, np.intp)

    def _paired(self, i: Ints, j: Ints | None, kernels: Ints | None) -> Floats:
        """The values at (i[t], j[t]); without j, those of the row points with themselves."""
        parts = []
        for part in spans(len(i), max(1, _COPIED_VALUES // self.left.width)):
            left, mask = self.left.take(i[part]), _at(self.present, i[part])
            right = left if j is None else self.right.take(j[part])
            other = None if j is None else _at(self.present_columns, j[part])
            parts.append(self._values(Tile(left, right, paired=True), kernels, mask, other))
        if len(parts) == 1:
            return parts[0]
        return np.hstack([np.empty((len(self._chosen(kernels)), 0)), *parts])

    def _values(
        self, tile: Tile, kernels: Ints | None, left: Bools | None, right: Bools | None
    ) -> Floats:
        """Some kernels on a tile, given which kernels its points have."""
        chosen = self._chosen(kernels)
        if left is None and right is None:
            return self.kernels.values(tile, chosen)
        both = np.ones((len(chosen), *tile.shape), bool)
        if left is not None:
            both &= left[chosen] if tile.paired else left[chosen, :, None]
        if right is not None:
            both &= right[chosen] if tile.paired else right[chosen, None, :]
        live, out = both.any(axis=tuple(range(1, both.ndim))), np.zeros(both.shape)
        out[live] = self.kernels.values(tile, chosen[live]) * both[live]
        return out


def _at(present: Bools | None, points: Index) -> Bools | None:
    return None if present is None else present[:, points]
