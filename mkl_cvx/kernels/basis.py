"""The training side of a bank: what it takes to compare new points with the training points."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data, Ints
from mkl_cvx.data.names import distinct
from mkl_cvx.data.points import Points, Schema
from mkl_cvx.data.view_points import ViewsSchema, fit_schema
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.base import KernelBase
from mkl_cvx.kernels.grams import ComputedGrams, Grams
from mkl_cvx.kernels.grams.computed import KernelList
from mkl_cvx.kernels.grams.scaling import ScaledGrams, Scaling
from mkl_cvx.kernels.grams.stacks import read_cross
from mkl_cvx.kernels.placement import place


@dataclass(frozen=True)
class DataBasis:
    """Kernels bound to the training points: a `Schema` and `Points`, or their like for Views."""

    kernels: list[Kernel]
    schema: Any
    points: Any

    @classmethod
    def fit(cls, kernels: Any, X: Data, standardize: bool) -> "DataBasis":
        schema, points = fit_schema(X, standardize)
        placed = place(kernels, X, schema)
        names = distinct([kernel.name for kernel in placed])
        fitted = (kernel.fit(schema, points) for kernel in placed)
        named = [kernel.changed(name=name) for kernel, name in zip(fitted, names, strict=True)]
        return cls(named, schema, points)

    def training(self) -> Grams:
        """The raw kernels between the training points."""
        return ComputedGrams(self._list, self.points, self.points)

    def against(self, X: Data) -> Grams:
        """The raw kernels between new points and the training points."""
        return ComputedGrams(self._list, self.encode(X), self.points)

    def among(self, points: Any, scaling: Scaling) -> Grams:
        """The kernels among new points, centred and normalised with the training statistics."""
        shifts = scaling.shifts(ComputedGrams(self._list, points, self.points))
        return ScaledGrams(ComputedGrams(self._list, points, points), shifts, shifts)

    def select(self, kernels: Ints) -> "DataBasis":
        """Some of the kernels, with only the views and cells of the points that they read."""
        part = replace(self, kernels=[self.kernels[k] for k in kernels])
        cells = part._columns(lambda leaf: leaf.reads_cells)
        return replace(part, points=self.points.kept(cells if self._has_views else cells.get(None)))

    def needs(self) -> dict[str | None, list[Any]]:
        """The labels of the columns in use, by view. A plain table is the view None."""
        needs = {}
        for view, positions in self._needed.items():
            table = self._table(view)
            needs[view] = [table.label(k) for k in sorted(positions)] if table else []
        return needs

    def encode(self, X: Data, all_columns: bool = False) -> Any:
        """Read new points, which may lack the views and named columns that are not in use."""
        needed = dict.fromkeys(self._needed) if all_columns else self._needed
        points = self.schema.encode(X, needed if self._has_views else needed.get(None))
        for view, positions in self._coded.items():
            part = points if view is None else points.parts.get(view)
            if positions and part is not None and (table := self._table(view)):
                _warn_unseen(table, part, positions)
        return points

    def keys(self, points: Any) -> list[Any] | None:
        """A value that tells each point from unequal ones; None if they hold objects."""
        tables = filter(None, map(self._table, self._needed))
        if any(kind in ("object", "date") for table in tables for kind in table.kinds):
            return None
        return list(points.keys(self._needed) if self._has_views else points.keys())

    @property
    def _has_views(self) -> bool:
        return isinstance(self.schema, ViewsSchema)

    @cached_property
    def _list(self) -> KernelList:
        return KernelList(self.kernels, self._has_views)

    @cached_property
    def _needed(self) -> dict[str | None, set[int]]:
        return self._columns(lambda leaf: True)

    @cached_property
    def _coded(self) -> dict[str | None, set[int]]:
        return self._columns(lambda leaf: leaf.reads_codes)

    def _columns(self, counts: Callable[[KernelBase], bool]) -> dict[str | None, set[int]]:
        """For each view in use, the positions that the kernels of some kind read."""
        found: dict[str | None, set[int]] = {}
        for leaf in (leaf for kernel in self.kernels for leaf in kernel.leaves()):
            positions = found.setdefault(leaf.view if self._has_views else None, set())
            if counts(leaf):
                positions.update(leaf.positions)
        return found

    def _table(self, view: str | None) -> Schema | None:
        schema = self.schema if view is None else self.schema.views[view]
        return schema if isinstance(schema, Schema) else None


@dataclass(frozen=True)
class StackBasis:
    """The shape and labels that precomputed stacks must have, and which kernels are read."""

    names: list[str]
    n_train: int
    used: Ints
    labels: list[str] | None = None

    def against(self, K: Data) -> Grams:
        """The raw kernels between new points and the training points."""
        return read_cross(K, self.names, self.n_train, self.labels).select(self.used, self.names)

    def select(self, kernels: Ints) -> "StackBasis":
        return replace(self, used=self.used[kernels])


def _warn_unseen(schema: Schema, points: Points, positions: set[int]) -> None:
    for k in sorted(k for k in positions if schema.kinds[k] == "category"):
        known = schema.categories[k]
        if len(rows := np.flatnonzero(points.numbers[:, k] >= len(known))):
            warnings.warn(
                f"Column {schema.label(k)!r} has categories that training lacked, in {len(rows)} "
                f"rows: {listing(dict.fromkeys(points.cells[rows, k]))}. They match no training "
                f"point. The known ones are {listing(known)}.",
                stacklevel=6,
            )
