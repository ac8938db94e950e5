"""The standard kernels. Each also takes ``columns`` and ``name``; see `Kernel`."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.spatial.distance import cdist

from mkl_cvx._checks import integer, number, positive
from mkl_cvx._typing import Floats
from mkl_cvx.data.view_kinds import dense
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.tile import Tile


@dataclass(frozen=True, repr=False)
class Linear(Kernel):
    """K(x, z) = x.z.

    Examples
    --------
    >>> Linear()([[1, 2]], [[3, 4]])
    array([[11.]])
    """

    psd = True
    _weighable = True

    def write(self, tile: Tile, out: Floats) -> None:
        out[...] = tile.dot(self.positions)


class _WithGamma(Kernel):
    gamma: float | None
    _weighable = True

    def __post_init__(self) -> None:
        if self.gamma is not None:
            self._set("gamma", positive("gamma", self.gamma))
        super().__post_init__()

    @property
    def _gamma(self) -> float:
        return self.gamma or 1 / len(self.positions)


@dataclass(frozen=True, repr=False)
class Polynomial(_WithGamma):
    """K(x, z) = (gamma x.z + coef0)^degree.

    Parameters
    ----------
    degree : int, default 3
    gamma : float, optional
        One over the number of columns by default.
    coef0 : float, default 1
        A negative value can make the kernel indefinite.

    Examples
    --------
    >>> Polynomial(2, gamma=1)([[1, 2]], [[3, 4]])
    array([[144.]])
    """

    degree: int = 3
    gamma: float | None = None
    coef0: float = 1.0

    def __post_init__(self) -> None:
        self._set("degree", integer("degree", self.degree))
        self._set("coef0", number("coef0", self.coef0))
        super().__post_init__()

    @property
    def psd(self) -> bool:
        return self.coef0 >= 0

    def write(self, tile: Tile, out: Floats) -> None:
        np.multiply(tile.dot(self.positions), self._gamma, out=out)
        out += self.coef0
        if self.degree == 3:  # np.power has a fast path for squares only
            out *= out * out
        elif self.degree > 1:
            out **= self.degree


@dataclass(frozen=True, repr=False)
class RBF(_WithGamma):
    """K(x, z) = exp(-gamma ||x - z||_2^2).

    Parameters
    ----------
    gamma : float, optional
        1 / (2 s^2) for bandwidth s. One over the number of columns by default.

    Examples
    --------
    >>> RBF(0.5)([[0.0]], [[0.0], [1.0], [2.0]]).round(3)
    array([[1.   , 0.607, 0.135]])
    """

    gamma: float | None = None

    psd = True
    sup = 1.0

    def write(self, tile: Tile, out: Floats) -> None:
        tile.gaussian(self.positions, self._gamma, out)


@dataclass(frozen=True, repr=False)
class Laplacian(_WithGamma):
    """K(x, z) = exp(-gamma ||x - z||_1).

    Parameters
    ----------
    gamma : float, optional
        One over the number of columns by default.

    Examples
    --------
    >>> Laplacian(1)([[0, 0]], [[1, 1]]).round(3)
    array([[0.135]])
    """

    gamma: float | None = None

    psd = True
    sup = 1.0

    def write(self, tile: Tile, out: Floats) -> None:
        tile.decay(tile.cityblock(self.positions), self._gamma, out)

    def _column_factors(self, weights: Floats) -> Floats:
        return weights


@dataclass(frozen=True, repr=False)
class Sigmoid(_WithGamma):
    """K(x, z) = tanh(gamma x.z + coef0), which is in general indefinite.

    Parameters
    ----------
    gamma : float, optional
        One over the number of columns by default.
    coef0 : float, default 1

    Examples
    --------
    >>> Sigmoid(1, coef0=0)([[1.0]], [[-1.0], [1.0]]).round(3)
    array([[-0.762,  0.762]])
    """

    gamma: float | None = None
    coef0: float = 1.0

    sup = 1.0

    def __post_init__(self) -> None:
        self._set("coef0", number("coef0", self.coef0))
        super().__post_init__()

    def write(self, tile: Tile, out: Floats) -> None:
        np.tanh(self._gamma * tile.dot(self.positions) + self.coef0, out=out)


@dataclass(frozen=True, repr=False)
class Overlap(Kernel):
    """K(x, z) = the fraction of columns on which x and z are equal; for categorical columns.

    A blank category equals nothing.

    Examples
    --------
    >>> Overlap()([["red", "round"], ["red", "long"]])
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    psd = True
    sup = 1.0
    _reads: ClassVar[tuple[str, ...]] = ("number", "category")
    _weighable = True

    def write(self, tile: Tile, out: Floats) -> None:
        if self.column_weights is None:
            np.subtract(1, tile.hamming(self.positions), out=out)
        elif (weights := self.column_weights[list(self.positions)]).any():
            X, Z = (dense(points.columns(self.positions)) for points in (tile.left, tile.right))
            w = weights / weights.sum()
            out[...] = (X == Z) @ w if tile.paired else 1 - cdist(X, Z, "hamming", w=w)
        else:
            out[...] = 0

    def own_tile(self, tile: Tile) -> Tile:
        return tile.of(self.source)
