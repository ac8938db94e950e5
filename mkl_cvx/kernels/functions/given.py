"""Kernels on the views that are given as matrices: `Gram` and `Distances`."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats
from mkl_cvx.data.matrix_view import MatrixView
from mkl_cvx.execution import spans
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.tile import Tile


@dataclass(frozen=True, repr=False)
class Precomputed(Kernel):
    """K(x, z) = the entry of a `Gram` view.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> (Precomputed() ** 2)(mkl.Views([mkl.Gram([[2, 1], [1, 2]])]))
    array([[4., 1.],
           [1., 4.]])
    """

    _reads: ClassVar[tuple[str, ...]] = ("gram",)

    def write(self, tile: Tile, out: Floats) -> None:
        out[...] = tile.entries(self.positions[0])


@dataclass(frozen=True, repr=False)
class FromDistances(Kernel):
    """K(x, z) = exp(-gamma d(x, z)^power / s) on a `Distances` view.

    s is the mean of d^power between the training points, so the unit of d does not matter.

    Parameters
    ----------
    gamma : float, default 1
    power : float, default 1
        With 1, the kernel is positive semi-definite for Euclidean, squared Euclidean, L1, Hamming,
        Jaccard, cosine and tree distances. With 2 it is the Gaussian, which needs Euclidean ones.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> FromDistances()(mkl.Views([mkl.Distances([[0, 12], [12, 0]])])).round(3)
    array([[1.   , 0.368],
           [0.368, 1.   ]])
    """

    gamma: float = 1.0
    power: float = 1.0
    scale: float = field(default=1.0, kw_only=True)  # s, once it is learned

    sup = 1.0
    _reads: ClassVar[tuple[str, ...]] = ("distances",)

    def __post_init__(self) -> None:
        self._set("gamma", positive("gamma", self.gamma))
        self._set("power", positive("power", self.power))
        super().__post_init__()

    def learn(self, points: MatrixView) -> Self:
        n = len(points)
        strips = (Tile(points.take(rows), points) for rows in spans(n, max(1, 2**20 // n)))
        total = sum(float(self._powers(strip).sum()) for strip in strips)
        return self.changed(scale=total / (n * (n - 1)) if total else 1.0, learned=True)

    def write(self, tile: Tile, out: Floats) -> None:
        tile.decay(self._powers(tile), self.gamma / self.scale, out)

    def _powers(self, tile: Tile) -> Floats:
        # Rounding may leave a distance of -1e-16.
        return np.maximum(tile.entries(self.positions[0]), 0.0) ** self.power

    def _formula(self) -> str:
        power = f", power={self.power:.4g}" * (self.power != 1)
        return f"from_distances(gamma={self.gamma:.4g}{power})"
