"""The protocol of a fitted view: one source of data on some points, as kernels read it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, Self, TypeAlias

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Index

Column: TypeAlias = int | str
Columns: TypeAlias = Column | Sequence[Column] | slice | None
Positions: TypeAlias = tuple[int, ...] | range
# A float matrix with a row for each point: an array, or a CSR array.
Matrix: TypeAlias = Any


class View(ABC):
    """Some points in one view, with what training taught about how to read more of them.

    `fit` reads the training points, `encode` reads new points in the same way, and `take` picks
    some. Each returns a view. Kernels choose among a view's columns, whose ``names`` and ``kinds``
    it lists; each matrix of a stack counts as a column.
    """

    kind: str  # as in `Views.kinds`
    names: Sequence[Hashable] | None
    kinds: list[str]
    flat = False  # the view was a sequence of objects, and not a table

    @classmethod
    @abstractmethod
    def fit(cls, data: Data, kind: str) -> Self:
        """Check and read the training points."""

    @abstractmethod
    def encode(self, data: Data) -> Self:
        """Check and read new points."""

    @abstractmethod
    def take(self, index: Index) -> Self:
        """Some of the points."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def keys(self) -> list[Hashable]:
        """A value for each point, the same for points that are equal."""

    @abstractmethod
    def detached(self, matrices: bool) -> Self:
        """A copy that refers to no other points; with the given ``matrices`` among them, or not."""

    def only(self, columns: Collection[int], cells: Collection[int]) -> Self:
        """A copy for kernels that read only some ``columns``, and the ``cells`` of some of them."""
        return self

    @property
    def width(self) -> int:
        """About how many values a point takes."""
        return 1

    def positions(self, columns: Columns, owner: str) -> Positions:
        """Resolve positions and names to positions."""
        every = range(len(self.kinds))
        if columns is None:
            return every
        if isinstance(columns, slice):
            found = tuple(every[columns])
        else:
            wanted = [columns] if isinstance(columns, int | str) else columns
            found = tuple([self._position(column, owner) for column in wanted])
        if not found:
            raise ValueError(f"Kernel {owner} selects no column; give it at least one.")
        return found

    def label(self, position: int) -> Hashable:
        """The name of a column, or its position if it has none."""
        return position if self.names is None else self.names[position]

    def __getstate__(self) -> dict[str, object]:
        """Private attributes are caches, which a pickle need not hold."""
        return {name: value for name, value in vars(self).items() if name[0] != "_"}

    def _with(self, **values: object) -> Self:
        """A copy with other fields. Every tile makes some, so it skips the constructor."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **values)
        return other

    @cached_property
    def _by_name(self) -> dict[Hashable, int]:
        return {name: k for k, name in enumerate(self.names or [])}

    def _position(self, column: Column, owner: str) -> int:
        d = len(self.kinds)
        if isinstance(column, int | Integral) and -d <= int(column) < d:
            return int(column) % d
        if isinstance(column, str) and column in self._by_name:
            return self._by_name[column]
        known = f"{d} unnamed columns" if self.names is None else f"columns {listing(self.names)}"
        raise ValueError(
            f"Kernel {owner} asks for column {column!r}, but X has {known}. "
            "Select by position, or by name from a DataFrame."
        )
