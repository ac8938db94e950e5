"""What every kernel has: columns, a name, known properties, and a way to get its values."""

import math
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, Field, dataclass, fields, replace
from functools import cache
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy.sparse import issparse

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.points import Columns, Points, Positions, Schema
from mkl_cvx.data.view_points import ViewPoints, ViewsSchema
from mkl_cvx.kernels.functions.tile import Tile

_REMEDIES = {
    "number": "is numeric. Give the kernel a column or a view of its own kind",
    "category": "is not numeric. Restrict the kernel with columns=..., and use Overlap for "
    "categories or Spectrum for sequences",
    "date": "holds dates or times. Convert it to numbers, such as days since a start, or drop it",
    "object": "holds objects or rows of unequal length. Compare those with a function of your "
    'own; for Gram matrices use KSpace.from_grams, or kernels="precomputed"',
    "gram": "is a Gram matrix. Use Precomputed",
    "distances": "is a matrix of distances. Use FromDistances",
}


@dataclass(frozen=True, repr=False)
class KernelBase(ABC):
    """A kernel without the operators, which `Kernel` adds. Its fields are described there."""

    _: KW_ONLY
    columns: Columns = None
    name: str = ""
    view: str | None = None

    # Whether `learn` made its values depend on the training points.
    learned = False
    # The kinds of column that it can read.
    _reads: ClassVar[tuple[str, ...]] = ("number",)
    # Whether it reads the cells as they came, and whether it compares categories by their codes.
    reads_cells: ClassVar[bool] = False
    reads_codes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if isinstance(self.columns, slice):
            if str in (type(self.columns.start), type(self.columns.stop)):
                raise TypeError("A slice of columns takes positions; list the names instead.")
        elif self.columns is not None:
            self._set("columns", _plain_columns(self.columns))
        self._set("name", self.name or self._default_name())

    def __call__(self, X: Data, Z: Data = None) -> Floats:
        """The matrix K(x_i, z_j), shape (len(X), len(Z)); Z defaults to X."""
        schema, left = Schema.fit(X, sparse=issparse(X))
        right = left if Z is None else schema.encode(Z)
        return self.fit(schema, left).values(Tile(left, right))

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

    def within(self, view: str) -> Self:
        """The same kernel, on its columns of one view of a `Views`."""
        return self.changed(view=view, name=f"{self.name}[{view}]")

    def changed(self, **values: Any) -> Self:
        """A copy with other fields, unchecked and so quick to make."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **values)
        return other

    def leaves(self) -> tuple["KernelBase", ...]:
        """The kernels that read the data: this one, or those that it is made of."""
        return (self,)

    def __sklearn_clone__(self) -> Self:
        return self

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        shown = self._parameters() | {"columns": self.columns, "view": self.view}
        shown["name"] = None if self.name == self._default_name() else self.name
        arguments = ", ".join(
            f"{key}={value!r}" for key, value in shown.items() if value is not None
        )
        return f"{type(self).__name__}({arguments})"

    def fit(self, schema: Schema | ViewsSchema, points: Any) -> Self:
        """A copy that is bound to the training data and has learned from them."""
        if isinstance(schema, ViewsSchema):
            schema = schema.columns(self.view, self.name)
            points = cast(ViewPoints, points).parts[str(self.view)]
        return self.bind(schema).learn(points)

    def bind(self, schema: Schema) -> Self:
        """A copy whose columns are positions in the training data."""
        positions = schema.positions(self.columns, self.name)
        for k in positions:
            if schema.kinds[k] not in self._reads:
                raise ValueError(
                    f"Kernel {self.name} cannot read column {schema.label(k)!r}, which "
                    f"{_REMEDIES[schema.kinds[k]]}."
                )
        # A slice stands for all the columns, of which a sparse view may have millions.
        return self.changed(columns=slice(len(positions)) if self.columns is None else positions)

    def learn(self, points: Points) -> Self:
        """A bound kernel with what it needs to know of the training points; most need nothing."""
        return self

    @property
    def positions(self) -> Positions:
        """The columns of a bound kernel."""
        if isinstance(self.columns, slice):
            return range(self.columns.stop)
        return cast(tuple[int, ...], self.columns)

    @abstractmethod
    def write(self, tile: Tile, out: Floats) -> None:
        """Write the values of a bound kernel on a tile to ``out``."""

    def evaluate(self, tile: Tile, out: Floats) -> None:
        """`write`, on this kernel's view of a tile."""
        self.write(tile.of(self.view), out)

    def values(self, tile: Tile) -> Floats:
        """The values of a bound kernel on a tile."""
        out = np.empty(tile.shape)
        self.evaluate(tile, out)
        return out

    def _formula(self) -> str:
        arguments = ", ".join(
            f.name if value is True else f"{f.name}={value:.4g}"
            for f in _parameter_fields(type(self))
            if (value := getattr(self, f.name)) != f.default or f.name in ("degree", "k")
        )
        return type(self).__name__.lower() + (f"({arguments})" if arguments else "")

    def _default_name(self) -> str:
        return self._formula() + _where(self.columns, self.view)

    def _parameters(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in _parameter_fields(type(self))}

    def _set(self, field: str, value: Any) -> None:
        object.__setattr__(self, field, value)


@cache
def _parameter_fields(cls: Any) -> list[Field[Any]]:
    return [f for f in fields(cls) if not f.kw_only]


def _plain_columns(columns: Any) -> Any:
    """A single column stays single; several become a tuple of Python ints and strings."""
    if isinstance(columns, list | tuple) and all(type(c) in (int, str) for c in columns):
        return tuple(columns)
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
