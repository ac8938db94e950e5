"""Kernels made of kernels. Every operation keeps a kernel positive semi-definite."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import ClassVar, Self

import numpy as np
from numpy.polynomial.polynomial import polyval

from mkl_cvx._checks import integer, listing, number, vector
from mkl_cvx._typing import Floats
from mkl_cvx.data.points import Points
from mkl_cvx.data.view import Columns, View
from mkl_cvx.kernels.functions.base import KernelBase, columns_read
from mkl_cvx.kernels.functions.tile import Tile


@dataclass(frozen=True, repr=False)
class Kernel(KernelBase):
    """A function K(x, z) of two points. Kernels are immutable.

    They combine by ``k1 + k2``, ``2.0 * k``, ``k1 * k2``, ``k ** 3``, ``k1 @ k2`` (the tensor
    product over disjoint columns), ``k.series(coefficients)`` and ``k.normalized()``.

    Parameters
    ----------
    columns : int, str, sequence of them, or slice, optional
        The columns that the kernel reads, by position or DataFrame name. All by default.
    name : str, optional
        The name shown beside the kernel's weight. By default it spells out the kernel.
    view : str, optional
        The view of a `Views` that the kernel reads. On a plain table it only names the kernel's
        group; see `per_view`.
    units : "given", "standard", "ranks" or "unskewed", optional
        The columns that its parameters presume in a `KernelBank`: as they came; with mean 0 and
        variance 1; or that after ranks, or after logarithms of the skewed ones. By default the
        bank decides.

    Examples
    --------
    >>> from mkl_cvx.kernels import RBF, Linear
    >>> kernel = RBF(1, columns=[0]) + 2 * Linear(columns=[1])
    >>> kernel([[0.0, 3.0]])
    array([[19.]])
    """

    __array_ufunc__: ClassVar[None] = None  # so that a NumPy scalar times a kernel is a kernel

    def normalized(self) -> "Kernel":
        """K(x, z) / sqrt(K(x, x) K(z, z)), and 0 where either diagonal value is 0."""
        return Normalized((self,))

    def series(self, coefficients: Sequence[float]) -> "Kernel":
        """The power series sum_d coefficients[d] K^d, for non-negative coefficients."""
        return Series((self,), coefficients)

    def __add__(self, other: "Kernel") -> "Kernel":
        if not isinstance(other, Kernel):
            return NotImplemented
        return Sum((self, other))

    def __radd__(self, other: int) -> "Kernel":
        return self if other == 0 else NotImplemented  # sum() starts from 0

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return Product((self, other))
        if not isinstance(other, Real):
            return NotImplemented
        return Scaled((self,), other)

    __rmul__ = __mul__

    def __matmul__(self, other: "Kernel") -> "Kernel":
        if not isinstance(other, Kernel):
            return NotImplemented
        return Tensor((self, other))

    def __pow__(self, degree: int) -> "Kernel":
        return Power((self,), degree)


@dataclass(frozen=True, repr=False)
class Composite(Kernel):
    """A function of other kernels; it reads what they read."""

    parts: tuple[Kernel, ...]

    @property
    def psd(self) -> bool:
        return all(part.psd for part in self.parts)

    def on(self, columns: Columns, view: str | None = None) -> Self:
        moved = super().on(columns, view)
        return replace(moved, parts=tuple(part.on(columns) for part in self.parts))

    def leaves(self) -> tuple[KernelBase, ...]:
        return tuple(leaf for part in self.parts for leaf in part.leaves())

    def attached(self, points: Points, standardize: bool | str) -> Self:
        own = {"view": self.view, "units": self.units, "column_weights": self.column_weights}
        shared = {name: value for name, value in own.items() if value is not None}
        parts = (part.changed(**shared) for part in self.parts)
        return self.changed(parts=tuple(part.attached(points, standardize) for part in parts))

    def fitted(self, points: Points) -> Self:
        return self.changed(parts=tuple(part.fitted(points) for part in self.parts))

    def bind(self, view: View) -> Self:
        return self.changed(parts=tuple(part.bind(view) for part in self.parts))

    def evaluate(self, tile: Tile, out: Floats) -> None:
        self.write(tile, out)  # its parts find their own views

    def __repr__(self) -> str:
        return self._spell([repr(part) for part in self.parts]) + self._shown_weights()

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
        self.parts[0].evaluate(tile, out)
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
        self.parts[0].evaluate(tile, out)
        out *= self.parts[1].values(tile)

    def _spell(self, parts: list[str]) -> str:
        return f"({parts[0]} * {parts[1]})"


@dataclass(frozen=True, repr=False)
class Tensor(Product):
    """K_1(x_A, z_A) K_2(x_B, z_B) for disjoint column groups A and B."""

    def attached(self, points: Points, standardize: bool | str) -> Self:
        def columns(part: Kernel) -> set[object]:
            read = ((view, k) for (view, _), ks in columns_read([part]).items() for k in ks)
            return set(read) if points.table is None else {points.table.label(k) for _, k in read}

        bound = super().attached(points, standardize)
        if shared := sorted(columns(bound.parts[0]) & columns(bound.parts[1]), key=str):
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
        self.parts[0].evaluate(tile, out)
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
        self.parts[0].evaluate(tile, out)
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
        self.parts[0].evaluate(tile, out)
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
