"""What every kernel has: columns, a name, known properties, and a way to get its values."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import KW_ONLY, Field, dataclass, field, fields, replace
from functools import cache
from hashlib import sha256
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from mkl_cvx._checks import choice, listing, vector
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.points import Points, Source
from mkl_cvx.data.preprocessing import Preprocessor
from mkl_cvx.data.standardizing import UNITS
from mkl_cvx.data.view import Columns, Positions, View
from mkl_cvx.data.views import ONLY_VIEW, Views, as_views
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
    units: str | None = None
    column_weights: Floats | None = field(default=None, compare=False)  # see `weighted`
    source: Source | None = None  # what it reads, once it is attached to training data
    _weights_key: bytes = field(default=b"", init=False)  # compared in place of column_weights

    # Whether `learn` made its values depend on the training points.
    learned = False
    # The kinds of column that it can read.
    _reads: ClassVar[tuple[str, ...]] = ("number",)
    # Whether its formula needs the values as given, whatever the bank does to other kernels.
    _as_given: ClassVar[bool] = False
    # Whether it can be `weighted`.
    _weighable: ClassVar[bool] = False
    # Whether it reads the cells as they came, and not their numbers or codes.
    reads_cells: ClassVar[bool] = False

    def __post_init__(self) -> None:
        choice("units", self.units, (None, *UNITS))
        if isinstance(self.columns, slice):
            if str in (type(self.columns.start), type(self.columns.stop)):
                raise TypeError("A slice of columns takes positions; list the names instead.")
        elif self.columns is not None:
            self._set("columns", _plain_columns(self.columns))
        self._set("name", self.name or self._default_name())
        if self.column_weights is not None:
            vars(self).update(vars(self.weighted(self.column_weights)))

    def __call__(self, X: Data, Z: Data = None) -> Floats:
        """The matrix K(x_i, z_j) on the columns as given, (len(X), len(Z)); Z defaults to X."""
        given = Points.fit(_as_views(X))
        kernel = self.attached(given, standardize=False)
        read, cells = columns_read([kernel]), columns_read([kernel], cells=True)
        left = Preprocessor.of(given)(read)[0].only(read, cells)
        right = left if Z is None else left.encode(_as_views(Z))
        return kernel.fitted(left).values(Tile(left, right))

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

    def weighted(self, weights: ArrayLike) -> Self:
        """The same kernel with a weight on each column's term, so that x.z is sum_j w_j x_j z_j.

        There is a non-negative weight for each column of the table or view, read or not.
        """
        if not all(leaf._weighable for leaf in self.leaves()):
            raise TypeError(f"Kernel {self.name} cannot weigh its columns.")
        checked = vector("weights", weights)
        return self.changed(column_weights=checked, _weights_key=sha256(checked.data).digest())

    def changed(self, **values: object) -> Self:
        """A copy with other fields, unchecked and so quick to make."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **values)
        return other

    def leaves(self) -> tuple["KernelBase", ...]:
        """The kernels that read the data: this one, or those that it is made of."""
        return (self,)

    @property
    def views(self) -> set[str]:
        """The views that an attached kernel reads."""
        return {leaf.source[0] for leaf in self.leaves() if leaf.source}

    def __sklearn_clone__(self) -> Self:
        return self

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        shown = self._parameters() | {"columns": self.columns, "view": self.view}
        shown["units"] = self.units
        shown["name"] = None if self.name == self._default_name() else self.name
        arguments = ", ".join(
            f"{key}={value!r}" for key, value in shown.items() if value is not None
        )
        return f"{type(self).__name__}({arguments}){self._shown_weights()}"

    def attached(self, points: Points, standardize: bool | str) -> Self:
        """A bound copy that knows its source; ``standardize`` is as for `KernelBank`."""
        views, name = points.views, self.view
        # On a table or a stack, a kernel's ``view`` is only the name of its group.
        if points.form != "views" or (name is None and len(views) == 1):
            name = next(iter(views))
        elif name is None or name not in views:
            asked = "names no view" if name is None else f"asks for the view {name!r}"
            raise ValueError(
                f"Kernel {self.name} {asked}, but the training points have {listing(views)}. "
                "Give it one of those as view=, or pass kernels={view: [kernel, ...]}."
            )
        bound = self.bind(views[name])
        units = bound.units or ("given" if standardize == "auto" else "standard")
        if not standardize or self._as_given or views[name].kind != "table":
            units = "given"
        return bound.changed(source=(name, units))

    def fitted(self, points: Points) -> Self:
        """An attached kernel that has learned from the training points."""
        assert self.source is not None
        return self.learn(points.parts[self.source])

    def bind(self, view: View) -> Self:
        """A copy whose columns are positions in the training data."""
        positions = view.positions(self.columns, self.name)
        for k in positions:
            if view.kinds[k] not in self._reads:
                raise ValueError(
                    f"Kernel {self.name} cannot read column {view.label(k)!r}, which "
                    f"{_REMEDIES[view.kinds[k]]}."
                )
        if self.column_weights is not None and len(self.column_weights) != len(view.kinds):
            raise ValueError(
                f"Kernel {self.name} has {len(self.column_weights)} weights for "
                f"{len(view.kinds)} columns; give one for each, whether it reads it or not."
            )
        # A slice stands for all the columns, of which a sparse view may have millions.
        return self.changed(columns=slice(len(positions)) if self.columns is None else positions)

    def learn(self, points: Any) -> Self:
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
        """`write`, on what this kernel reads of a tile."""
        self.write(self.own_tile(tile), out)

    def own_tile(self, tile: Tile) -> Tile:
        """The pairs of a tile in this kernel's source, with its columns weighted."""
        tile = tile.of(self.source)
        if self.column_weights is None:
            return tile
        return tile.scaled(self._column_factors(self.column_weights))

    def values(self, tile: Tile) -> Floats:
        """The values of a bound kernel on a tile."""
        out = np.empty(tile.shape)
        self.evaluate(tile, out)
        return out

    def _column_factors(self, weights: Floats) -> Floats:
        """What multiplies each column, so that its term in a sum over the columns is weighted."""
        return np.sqrt(weights)

    def _shown_weights(self) -> str:
        if self.column_weights is None:
            return ""
        return f".weighted({np.array2string(self.column_weights, separator=', ', threshold=6)})"

    def _formula(self) -> str:
        arguments = ", ".join(
            f.name if value is True else f"{f.name}={value:.4g}"
            for f in _parameter_fields(type(self))
            if (value := getattr(self, f.name)) != f.default or f.name in ("degree", "k")
        )
        return type(self).__name__.lower() + (f"({arguments})" if arguments else "")

    def _default_name(self) -> str:
        return self._formula() + _where(self.columns, self.view)

    def _parameters(self) -> dict[str, object]:
        return {f.name: getattr(self, f.name) for f in _parameter_fields(type(self))}

    def _set(self, field: str, value: object) -> None:
        object.__setattr__(self, field, value)


def columns_read(kernels: Iterable[KernelBase], cells: bool = False) -> dict[Source, set[int]]:
    """For each source of some attached kernels, the columns that they read, or read as cells."""
    found: dict[Source, set[int]] = {}
    for leaf in (leaf for kernel in kernels for leaf in kernel.leaves()):
        assert leaf.source is not None
        positions = found.setdefault(leaf.source, set())
        if leaf.reads_cells or not cells:
            positions.update(leaf.positions)
    return found


def _as_views(X: Data) -> Views:
    return Views({ONLY_VIEW: X}) if issparse(X) else as_views(X)


@cache
def _parameter_fields(cls: Any) -> list[Field[Any]]:
    return [f for f in fields(cls) if not f.kw_only]


def _plain_columns(columns: Data) -> Columns:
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
