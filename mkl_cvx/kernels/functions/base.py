"""What every kernel has: columns, a name, known properties, and the operators of the algebra."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, fields, replace
from numbers import Real
from typing import Any, ClassVar, Self, cast

import numpy as np

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.points import Columns, Schema
from mkl_cvx.kernels.functions.tile import Tile


@dataclass(frozen=True, repr=False)
class Kernel(ABC):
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
        The group that the kernel belongs to; see `per_view`.
    """

    _: KW_ONLY
    columns: Columns = None
    name: str = ""
    view: str | None = None

    _reads: ClassVar[tuple[str, ...]] = ("number",)
    __array_ufunc__: ClassVar[None] = None  # so that a NumPy scalar times a kernel is a kernel

    def __post_init__(self) -> None:
        if isinstance(self.columns, slice):
            if str in (type(self.columns.start), type(self.columns.stop)):
                raise TypeError("A slice of columns takes positions; list the names instead.")
        elif self.columns is not None:
            self._set("columns", _plain_columns(self.columns))
        self._set("name", self.name or self._default_name())

    def __call__(self, X: Data, Z: Data = None) -> Floats:
        """The matrix K(x_i, z_j), shape (len(X), len(Z)); Z defaults to X."""
        schema, left = Schema.fit(X)
        right = left if Z is None else schema.encode(Z)
        return self.bind(schema).values(Tile(left, right))

    @property
    def psd(self) -> bool:
        """Whether the kernel is known to be positive semi-definite."""
        return False

    @property
    def sup(self) -> float:
        """A bound on |K(x, z)| over all points; infinite if none is known."""
        return math.inf

    def on(self, columns: Columns, view: str | None = None) -> Self:
        """The same kernel on other columns."""
        name = "" if self.name == self._default_name() else f"{self.name}{_where(columns, view)}"
        return replace(self, columns=columns, view=view, name=name)

    def normalized(self) -> "Kernel":
        """K(x, z) / sqrt(K(x, x) K(z, z)), and 0 where either diagonal value is 0."""
        return _compose("Normalized", (self,))

    def series(self, coefficients: Sequence[float]) -> "Kernel":
        """The power series sum_d coefficients[d] K^d, for non-negative coefficients."""
        return _compose("Series", (self,), coefficients)

    def __add__(self, other: "Kernel") -> "Kernel":
        if not isinstance(other, Kernel):
            return NotImplemented
        return _compose("Sum", (self, other))

    def __radd__(self, other: int) -> "Kernel":
        return self if other == 0 else NotImplemented  # sum() starts from 0

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        if isinstance(other, Kernel):
            return _compose("Product", (self, other))
        if not isinstance(other, Real):
            return NotImplemented
        return _compose("Scaled", (self,), other)

    __rmul__ = __mul__

    def __matmul__(self, other: "Kernel") -> "Kernel":
        if not isinstance(other, Kernel):
            return NotImplemented
        return _compose("Tensor", (self, other))

    def __pow__(self, degree: int) -> "Kernel":
        return _compose("Power", (self,), degree)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        shown = self._parameters() | {"columns": self.columns, "view": self.view}
        shown["name"] = None if self.name == self._default_name() else self.name
        arguments = ", ".join(
            f"{key}={value!r}" for key, value in shown.items() if value is not None
        )
        return f"{type(self).__name__}({arguments})"

    def bind(self, schema: Schema) -> Self:
        """A copy whose columns are positions in the training data, ready to evaluate."""
        positions = schema.positions(self.columns, self.name)
        for k in positions:
            if schema.kinds[k] not in self._reads:
                raise ValueError(
                    f"Kernel {self.name} cannot read column {schema.label(k)!r}, which is not "
                    "numeric. Restrict the kernel with columns=..., and use Overlap for categories "
                    "or Custom for other objects (such as rows of unequal length)."
                )
        return replace(self, columns=positions)

    @property
    def positions(self) -> tuple[int, ...]:
        """The columns of a bound kernel."""
        return cast(tuple[int, ...], self.columns)

    @abstractmethod
    def write(self, tile: Tile, out: Floats) -> None:
        """Write the values of a bound kernel on a tile to ``out``."""

    def values(self, tile: Tile) -> Floats:
        """The values of a bound kernel on a tile."""
        out = np.empty(tile.shape)
        self.write(tile, out)
        return out

    def _formula(self) -> str:
        defaults = {f.name: f.default for f in fields(self)}
        arguments = ", ".join(
            f"{key}={value:.4g}"
            for key, value in self._parameters().items()
            if value != defaults.get(key, MISSING) or key == "degree"
        )
        return type(self).__name__.lower() + (f"({arguments})" if arguments else "")

    def _default_name(self) -> str:
        return self._formula() + _where(self.columns, self.view)

    def _parameters(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.kw_only}

    def _set(self, field: str, value: Any) -> None:
        object.__setattr__(self, field, value)


def _compose(operation: str, *arguments: Any) -> Kernel:
    from mkl_cvx.kernels.functions import algebra  # its classes derive from Kernel

    return cast(Kernel, getattr(algebra, operation)(*arguments))


def _plain_columns(columns: Any) -> Any:
    """A single column stays single; several become a tuple of Python ints and strings."""
    cells = np.asarray(list(columns) if isinstance(columns, range) else columns, dtype=object)
    plain = [cell.item() if isinstance(cell, np.generic) else cell for cell in cells.flat]
    if any(isinstance(cell, bool) or not isinstance(cell, int | str) for cell in plain):
        raise TypeError(
            f"columns must be positions or names, got {columns!r}; "
            "turn a mask into positions with np.flatnonzero."
        )
    return tuple(plain) if cells.ndim else plain[0]


def _where(columns: Columns, view: str | None) -> str:
    if view is not None:
        return f"[{view}]"
    if columns is None:
        return ""
    if isinstance(columns, slice):
        ends = (columns.start, columns.stop) + ((columns.step,) if columns.step else ())
        return f"[{':'.join('' if end is None else str(end) for end in ends)}]"
    shown = [str(columns)] if isinstance(columns, int | str) else [str(c) for c in columns]
    return f"[{', '.join(shown if len(shown) <= 4 else [*shown[:2], '...', shown[-1]])}]"
