"""Turn Views into the points that kernels read."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Index, Ints
from mkl_cvx.data.pairwise import Pairwise
from mkl_cvx.data.pairwise_points import MatrixPoints, MatrixSchema
from mkl_cvx.data.points import Points, Schema
from mkl_cvx.data.view_kinds import is_sparse
from mkl_cvx.data.views import Views, about


@dataclass(frozen=True)
class ViewPoints:
    """For each view, the points that have it, and each point's row among those, or -1."""

    parts: dict[str, Points | MatrixPoints]
    rows: dict[str, Ints]

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))

    def __getitem__(self, index: Index) -> "ViewPoints":
        return ViewPoints(self.parts, {name: rows[index] for name, rows in self.rows.items()})

    @property
    def width(self) -> int:
        """About how many values a point takes."""
        return 1 + sum(part.width for part in self.parts.values())

    def has(self, view: str) -> Bools:
        """Which points have a view."""
        return self.rows[view] >= 0

    def filled(self, view: str) -> Any:
        """One view of every point. A point that lacks it borrows another's, to be masked later."""
        return self.parts[view][np.maximum(self.rows[view], 0)]

    def keys(self, views: Collection[str]) -> list[Hashable]:
        """A value for each point, the same for points that are equal in some views."""
        columns = []
        for view in views:
            keys = self.parts[view].keys() if view in self.parts else []
            columns.append([keys[row] if row >= 0 else None for row in self.rows[view]])
        return list(zip(*columns, strict=True))

    def kept(self, cells: Mapping[str, Collection[int]]) -> "ViewPoints":
        """What a model keeps: these points in some views, with the cells of some columns."""
        rows = {view: _places(self.has(view)) for view in cells or self.rows}
        parts = {v: self.parts[v][self.rows[v][self.has(v)]].kept(cells[v]) for v in cells}
        return ViewPoints(parts, rows)


@dataclass(frozen=True)
class ViewsSchema:
    """What the training data taught about each view that some of its points have."""

    views: dict[str, Schema | MatrixSchema]
    kinds: dict[str, str]

    @classmethod
    def fit(cls, X: Views, standardize: bool = False) -> tuple["ViewsSchema", ViewPoints]:
        """Learn the views of X, and return its points too. Only tables are standardised."""
        views: dict[str, Any] = {}
        parts: dict[str, Any] = {}
        for name in (name for name in X.names if X.has(name).any()):
            view = X.view(name)
            with about(name, X.has(name)):
                if isinstance(view, Pairwise):
                    views[name], parts[name] = MatrixSchema.fit(view, X.has(name), X.index)
                else:
                    wanted = standardize and X.kinds[name] == "table"
                    views[name], parts[name] = Schema.fit(view, wanted, is_sparse(view))
        if not views:
            raise ValueError("No training point has any of the views; pass some that do.")
        points = ViewPoints(parts, {name: _places(X.has(name)) for name in views})
        return cls(views, {name: X.kinds[name] for name in views}), points

    def encode(self, X: Data, needed: Mapping[str, Collection[int] | None]) -> ViewPoints:
        """Read some views of new points, and of each at least the columns at some positions."""
        if not isinstance(X, Views):
            raise TypeError(
                f"The training data were Views, so X must be Views too, of {listing(needed)}."
            )
        if len(X) == 0:
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        lacking = [name for name in needed if name not in X.names]
        if lacking and (X.missing == "error" or not set(X.names) <= set(self.views)):
            raise ValueError(
                f"X lacks the views {listing(lacking)}, which are in use; it has "
                f'{listing(X.names)}. Add them, or pass only known views, with missing="allow".'
            )
        parts: dict[str, Points | MatrixPoints] = {}
        rows = {name: np.full(len(X), -1) for name in needed or self.views}
        for name, columns in needed.items():
            if name in X.names and X.has(name).any():
                with about(name, X.has(name)):
                    parts[name] = self.views[name].encode(self._as_trained(name, X), columns)
                rows[name] = _places(X.has(name))
        return ViewPoints(parts, rows)

    def columns(self, view: str | None, owner: str) -> Schema:
        """The columns of a view. A matrix is a single column, of its own kind."""
        if view is None or view not in self.views:
            asked = "names no view" if view is None else f"asks for the view {view!r}"
            raise ValueError(
                f"Kernel {owner} {asked}, but the training points have {listing(self.views)}. "
                "Give it one of those as view=, or pass kernels={view: [kernel, ...]}."
            )
        schema = self.views[view]
        if isinstance(schema, Schema):
            return schema
        return Schema(None, [schema.kind], [[]], False, np.zeros(1), np.ones(1))

    def _as_trained(self, name: str, X: Views) -> Data:
        view, schema = X.view(name), self.views[name]
        if isinstance(schema, Schema):
            if isinstance(view, Pairwise):
                raise TypeError(f"It was trained as {self.kinds[name]}, not as a matrix of pairs.")
            if issparse(view) and not schema.sparse and view.shape[1] == len(schema.kinds):
                return view.toarray()
            if self.kinds[name] in ("sequences", "categories") and isinstance(view, np.ndarray):
                return view[:, 0] if view.shape[1:] == (1,) else view
        return view


def fit_schema(X: Data, standardize: bool = False) -> tuple[Any, Any]:
    """The schema and points of Views, or of anything else as a table."""
    return (ViewsSchema if isinstance(X, Views) else Schema).fit(X, standardize)


def _places(has: Bools) -> Ints:
    return np.where(has, np.cumsum(has) - 1, -1)
