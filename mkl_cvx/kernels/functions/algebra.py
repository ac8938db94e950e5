"""Kernels made of kernels. Every operation keeps a kernel positive semi-definite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.polynomial.polynomial import polyval

from mkl_cvx._checks import integer, listing, number, vector
from mkl_cvx._typing import Floats
from mkl_cvx.data.points import Columns, Points, Schema
from mkl_cvx.kernels.functions.base import Kernel
from mkl_cvx.kernels.functions.tile import Tile


@dataclass(frozen=True, repr=False)
class Composite(Kernel):
    """A function of other kernels; it reads the columns that they read."""

    parts: tuple[Kernel, ...]

    @property
    def psd(self) -> bool:
        return all(part.psd for part in self.parts)

    def on(self, columns: Columns, view: str | None = None) -> Self:
        moved = super().on(columns, view)
        return replace(moved, parts=tuple(part.on(columns) for part in self.parts))

    def bind(self, schema: Schema) -> Self:
        parts = tuple(part.bind(schema) for part in self.parts)
        columns = sorted({k for part in parts for k in part.positions})
        return replace(self, parts=parts, columns=columns)

    def __repr__(self) -> str:
        return self._spell([repr(part) for part in self.parts])

    def _formula(self) -> str:
        return self._spell([part.name for part in self.parts])

    def _spell(self, parts: list[str]) -> str:
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Sum(Composite):
    """K_1 + K_2."""

    @property
    def sup(self) -> float:
        return sum(part.sup for part in self.parts)

    def write(self, tile: Tile, out: Floats) -> None:
        self.parts[0].write(tile, out)
        out += self.parts[1].values(tile)

    def _spell(self, parts: list[str]) -> str:
        return f"({parts[0]} + {parts[1]})"


@dataclass(frozen=True, repr=False)
class Product(Composite):
    """K_1 K_2."""

    @property
    def sup(self) -> float:
        bounds = [part.sup for part in self.parts]
        return math.prod(bounds) if all(bounds) else 0.0

    def write(self, tile: Tile, out: Floats) -> None:
        self.parts[0].write(tile, out)
        out *= self.parts[1].values(tile)

    def _spell(self, parts: list[str]) -> str:
        return f"({parts[0]} * {parts[1]})"


@dataclass(frozen=True, repr=False)
class Tensor(Product):
    """K_1(x_A, z_A) K_2(x_B, z_B) for disjoint column groups A and B."""

    def bind(self, schema: Schema) -> Self:
        bound = super().bind(schema)
        first, second = (set(part.positions) for part in bound.parts)
        if shared := [schema.label(k) for k in sorted(first & second)]:
            raise ValueError(
                f"Both factors of the tensor product {self.name} read {listing(shared)}. "
                "Give them disjoint columns, or use * for a plain product."
            )
        return bound

    def _spell(self, parts: list[str]) -> str:
        return f"({parts[0]} @ {parts[1]})"


@dataclass(frozen=True, repr=False)
class Scaled(Composite):
    """factor K, for factor >= 0."""

    factor: float

    def __post_init__(self) -> None:
        self._set("factor", number("A kernel's factor", self.factor, 0))
        super().__post_init__()

    @property
    def sup(self) -> float:
        return self.factor and self.factor * self.parts[0].sup

    def write(self, tile: Tile, out: Floats) -> None:
        self.parts[0].write(tile, out)
        out *= self.factor

    def _spell(self, parts: list[str]) -> str:
        return f"({self.factor!r} * {parts[0]})"


@dataclass(frozen=True, repr=False)
class Power(Composite):
    """K^degree, for a whole degree >= 0."""

    degree: int

    def __post_init__(self) -> None:
        self._set("degree", integer("A kernel's power", self.degree, 0))
        super().__post_init__()

    @property
    def sup(self) -> float:
        return self.parts[0].sup ** self.degree

    def write(self, tile: Tile, out: Floats) -> None:
        self.parts[0].write(tile, out)
        out **= self.degree

    def _spell(self, parts: list[str]) -> str:
        return f"({parts[0]} ** {self.degree})"


@dataclass(frozen=True, repr=False)
class Series(Composite):
    """sum_d coefficients[d] K^d, for coefficients >= 0."""

    coefficients: Sequence[float]

    def __post_init__(self) -> None:
        self._set("coefficients", tuple(vector("coefficients", self.coefficients).tolist()))
        super().__post_init__()

    @property
    def sup(self) -> float:
        return sum(c * self.parts[0].sup ** d for d, c in enumerate(self.coefficients) if c)

    def write(self, tile: Tile, out: Floats) -> None:
        out[...] = polyval(self.parts[0].values(tile), self.coefficients)

    def _spell(self, parts: list[str]) -> str:
        return f"{parts[0]}.series({list(self.coefficients)})"


@dataclass(frozen=True, repr=False)
class Normalized(Composite):
    """K(x, z) / sqrt(K(x, x) K(z, z)), and 0 where either diagonal value is not positive."""

    @property
    def sup(self) -> float:
        return 1.0 if self.psd else math.inf

    def write(self, tile: Tile, out: Floats) -> None:
        self.parts[0].write(tile, out)
        left = self._inverse_norms(tile.left)
        out *= left if tile.paired else left[:, None]
        out *= self._inverse_norms(tile.right)

    def _inverse_norms(self, points: Points) -> Floats:
        return inverse_root(self.parts[0].values(Tile(points, points, paired=True)))

    def _spell(self, parts: list[str]) -> str:
        return f"{parts[0]}.normalized()"


def inverse_root(values: Floats, floor: Floats | float = 0.0) -> Floats:
    """1 / sqrt(values), and 0 where a value is at or below the floor."""
    return 1 / np.sqrt(np.where(values > floor, values, np.inf))
