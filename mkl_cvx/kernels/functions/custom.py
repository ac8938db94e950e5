"""A user's function as a kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats
from mkl_cvx.data.points import Points, Schema
from mkl_cvx.kernels.functions.base import Kernel
from mkl_cvx.kernels.functions.tile import Tile

# A matrix function gives listed pairs as the diagonals of squares of this side.
_PAIRED_SIDE = 64


@dataclass(frozen=True, repr=False)
class Custom(Kernel):
    """Any symmetric function as a kernel. A bare callable in a bank is wrapped in this.

    A point is a row of the chosen columns, or the cell itself when ``columns`` is one name or
    position, or when X is a sequence of objects such as strings. Large jobs call the function
    from several threads.

    Parameters
    ----------
    function : callable
        ``function(x, z) -> float``, or ``function(X, Z) -> (len(X), len(Z))`` on many points.
    vectorized : bool, optional
        Whether the function takes many points. By default it is taken to if it does not return
        a number for two points.
    bound : float, optional
        A known bound on |K(x, z)| over all points, for the guarantees.
    """

    function: Callable[[Any, Any], Any]
    vectorized: bool | None = None
    bound: float | None = None
    # Set by bind: whether a point is one cell, and whether its cells are all numbers.
    _form: tuple[bool, bool] = field(default=(False, True), kw_only=True)

    _reads: ClassVar[tuple[str, ...]] = ("number", "category", "object")

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"A kernel must be a Kernel or a callable, got {self.function!r}.")
        if self.bound is not None:
            positive("bound", self.bound)
        super().__post_init__()

    @property
    def sup(self) -> float:
        return self.bound or math.inf

    def bind(self, schema: Schema) -> Self:
        bound = super().bind(schema)
        single = schema.flat or isinstance(self.columns, int | str)
        numeric = all(schema.kinds[k] == "number" for k in bound.positions)
        return replace(bound, _form=(single, numeric))

    def write(self, tile: Tile, out: Floats) -> None:
        X, Z = self._arguments(tile.left), self._arguments(tile.right)
        if not self._takes_many(X, Z):
            pairs = zip(X, Z, strict=True) if tile.paired else ((x, z) for x in X for z in Z)
            out.flat[:] = np.fromiter((self.function(x, z) for x, z in pairs), float, out.size)
        elif tile.paired:
            for start in range(0, len(X), _PAIRED_SIDE):
                part = slice(start, start + _PAIRED_SIDE)
                out[part] = self._matrix(X[part], Z[part]).diagonal()
        else:
            out[...] = self._matrix(X, Z)

    def _arguments(self, points: Points) -> Any:
        single, numeric = self._form
        table = (points.numbers if numeric else points.cells).take(self.positions, axis=1)
        return table[:, 0] if single else table

    def _takes_many(self, X: Any, Z: Any) -> bool:
        if self.vectorized is not None:
            return self.vectorized
        try:
            return np.ndim(self.function(X[0], Z[0])) > 0
        except (TypeError, ValueError, IndexError):
            self._matrix(X[:1], Z[:1])  # if this fails too, the traceback shows both attempts
            return True

    def _matrix(self, X: Any, Z: Any) -> Floats:
        matrix = np.asarray(self.function(X, Z), dtype=float)
        if matrix.shape != (len(X), len(Z)):
            raise ValueError(
                f"Kernel {self.name} returned shape {matrix.shape} for {len(X)} and {len(Z)} "
                "points. Return one number for two points, or a (len(X), len(Z)) matrix."
            )
        return matrix

    def _formula(self) -> str:
        return str(getattr(self.function, "__name__", "custom")).replace("<lambda>", "custom")


def as_kernels(kernels: Any) -> list[Kernel]:
    """One kernel or several as a list, with bare callables wrapped."""
    listed = [kernels] if callable(kernels) else kernels
    if isinstance(listed, str) or not isinstance(listed, Sequence) or len(listed) == 0:
        raise ValueError(
            f'kernels must be a non-empty list of kernels or "precomputed", got {kernels!r}.'
        )
    for kernel in listed:
        if isinstance(kernel, type):
            raise TypeError(f"A kernel must be an instance: write {kernel.__name__}().")
    return [kernel if isinstance(kernel, Kernel) else Custom(kernel) for kernel in listed]
