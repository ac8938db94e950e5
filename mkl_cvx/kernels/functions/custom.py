"""A user's function as a kernel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse

from mkl_cvx._checks import positive
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.callables import takes_many
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import View
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.tile import Tile

# A matrix function gives listed pairs as the diagonals of squares of this side.
_PAIRED_SIDE = 64


@dataclass(frozen=True, repr=False)
class Custom(Kernel):
    """Any symmetric function as a kernel. A bare callable in a bank is wrapped in this.

    A point is a row of the chosen columns, or the cell itself when ``columns`` is one name or
    position, or when X is a sequence of objects such as strings or graphs. Large jobs call the
    function from several threads.

    Parameters
    ----------
    function : callable
        ``function(x, z) -> float``, or ``function(X, Z) -> (len(X), len(Z))`` on many points.
    vectorized : bool, optional
        Whether the function takes many points. By default it is called once on two small groups
        of points, and takes many if it returns their matrix, in agreement with any number that it
        returns for the first two. If it returns a number for two objects, it is not tried on more.
    bound : float, optional
        A known bound on |K(x, z)| over all points, for the guarantees.

    Examples
    --------
    >>> Custom(lambda s, t: len(set(s) & set(t)))(["lemon"], ["melon", "lime"])
    array([[5., 3.]])
    """

    function: Callable[[Any, Any], Any]
    vectorized: bool | None = None
    bound: float | None = None
    # Set by bind: whether a point is one cell, and whether its cells are all numbers.
    _form: tuple[bool, bool] = field(default=(False, True), kw_only=True)

    _reads: ClassVar[tuple[str, ...]] = ("number", "category", "date", "object")
    reads_cells = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"A kernel must be a Kernel or a callable, got {self.function!r}.")
        if self.bound is not None:
            positive("bound", self.bound)
        super().__post_init__()

    @property
    def sup(self) -> float:
        return self.bound or math.inf

    def bind(self, view: View) -> Self:
        bound = super().bind(view)
        single = self._form[0] or view.flat or isinstance(self.columns, int | str)
        numeric = all(view.kinds[k] == "number" for k in bound.positions)
        return bound.changed(_form=(single, numeric), units=self.units if numeric else "given")

    def learn(self, points: TableView) -> Self:
        if self.vectorized is not None:
            return self
        # Neither group is as long as a point is wide, lest a function of two points fit by chance.
        a, b = [size for size in (2, 3, 4) if size != len(self.positions)][:2]
        X, Z = (self._arguments(points.take(np.arange(size) % len(points))) for size in (a, b))
        return self.changed(vectorized=takes_many(self.function, X, Z))

    def write(self, tile: Tile, out: Floats) -> None:
        X, Z = self._arguments(tile.left), self._arguments(tile.right)
        if not self.learn(tile.left).vectorized:
            X, Z = ([rows[t] for t in range(rows.shape[0])] for rows in (X, Z))
            pairs = zip(X, Z, strict=True) if tile.paired else ((x, z) for x in X for z in Z)
            out.flat[:] = np.fromiter((self._number(x, z) for x, z in pairs), float, out.size)
        elif tile.paired:
            for start in range(0, len(out), _PAIRED_SIDE):
                part = slice(start, start + _PAIRED_SIDE)
                out[part] = self._matrix(X[part], Z[part]).diagonal()
        else:
            out[...] = self._matrix(X, Z)

    def _arguments(self, points: TableView) -> Data:
        single, numeric = self._form
        columns = list(self.positions)
        table = points.numbers[:, columns]
        if not numeric:
            if np.isnan(table).any():
                raise ValueError(
                    f"Kernel {self.name} got a blank (None or NaN) where there is no number to "
                    "fill in. Give it a value, or drop the point."
                )
            table = table.astype(object)
            for t in (t for t, k in enumerate(columns) if k in points.cells):
                table[:, t] = points.cells[columns[t]]
        if issparse(table):
            table = table.toarray() if single else csr_matrix(table)  # whose rows stay 2-D
        return table[:, 0] if single else table

    def _number(self, x: Any, z: Any) -> Any:
        value = self.function(x, z)
        if isinstance(value, float | int):
            return value
        if (array := _dense(value)).size != 1:
            raise self._bad_shape(array, "two points")
        return array.item()

    def _matrix(self, X: Data, Z: Data) -> Floats:
        matrix = _dense(self.function(X, Z))
        if matrix.shape != (X.shape[0], Z.shape[0]):
            raise self._bad_shape(matrix, f"{X.shape[0]} and {Z.shape[0]} points")
        return matrix

    def _bad_shape(self, value: Floats, given: str) -> ValueError:
        return ValueError(
            f"Kernel {self.name} returned shape {value.shape} for {given}. Return one number for "
            "two points; or a (len(X), len(Z)) matrix, and say Custom(function, vectorized=True)."
        )

    def _formula(self) -> str:
        return str(getattr(self.function, "__name__", "custom")).replace("<lambda>", "custom")


def _dense(values: Data) -> Floats:
    return np.asarray(values.toarray() if issparse(values) else values, dtype=float)


def as_kernels(kernels: object) -> list[Kernel]:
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
