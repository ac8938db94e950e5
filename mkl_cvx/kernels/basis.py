"""Kernels with their training points: what it takes to compare new points with those."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mkl_cvx._typing import Bools, Data, Ints
from mkl_cvx.data.matrix_view import MatrixView
from mkl_cvx.data.names import distinct
from mkl_cvx.data.points import Points
from mkl_cvx.data.preprocessing import Preprocessor
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.views import ONLY_VIEW
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.base import columns_read
from mkl_cvx.kernels.functions.given import Precomputed
from mkl_cvx.kernels.grams import (
    ComputedGrams,
    Grams,
    ScaledGrams,
    Scaling,
    StoredGrams,
    StoredWindow,
)
from mkl_cvx.kernels.grams.computed import KernelList


@dataclass(frozen=True)
class Basis:
    """The functions K_k(., z) for each kernel k and training point z, before any scaling."""

    kernels: list[Kernel]
    points: Points

    @classmethod
    def fit(
        cls, kernels: Sequence[Kernel], preprocessor: Preprocessor, ready: Sequence[Kernel] = ()
    ) -> tuple["Basis", Points]:
        """Preprocess what some attached kernels read, and let them learn from it.

        Those that are ``ready`` have learned already. The held-out points are returned too.
        """
        # On a plain table, the columns of one kernel, or of one named group, are a view.
        groups: dict[object, set[int]] = {}
        for k, kernel in enumerate(kernels if preprocessor.given.form == "table" else ()):
            columns = groups.setdefault(kernel.view or k, set())
            columns.update(*(leaf.positions for leaf in kernel.leaves()))
        points, held_out = preprocessor(columns_read(kernels), list(groups.values()))
        done, names = set(map(id, ready)), distinct([kernel.name for kernel in kernels])
        fitted = [kernel if id(kernel) in done else kernel.fitted(points) for kernel in kernels]
        named = [
            kernel if kernel.name == name else kernel.changed(name=name)
            for kernel, name in zip(fitted, names, strict=True)
        ]
        return cls(named, points), held_out

    def training(self) -> Grams:
        """The raw kernels between the training points."""
        return self.between(self.points, self.points)

    def against(self, X: Data) -> Grams:
        """The raw kernels between new points and the training points."""
        return self.between(self.encode(X), self.points)

    def among(self, points: Points, scaling: Scaling) -> Grams:
        """The kernels among new points, centred and normalised with the training statistics."""
        shifts = scaling.shifts(self.between(points, self.points))
        return ScaledGrams(self.between(points, points), shifts, shifts)

    def between(self, left: Points, right: Points) -> Grams:
        """Raw kernels. Those that are nothing but the matrices of one view are not copied."""
        grams = ComputedGrams(self._list, left, right)
        source = self.kernels[0].source
        as_given = all(type(k) is Precomputed and k.source == source for k in self.kernels)
        if not (source and as_given and grams.present is None and grams.present_columns is None):
            return grams
        new, old = left.part(source), right.part(source)
        assert isinstance(new, MatrixView)
        assert isinstance(old, MatrixView)
        given, columns = new.against(old)
        layers = [kernel.positions[0] for kernel in self.kernels]
        every = layers == list(range(len(given.matrices)))
        matrices = given.matrices if every else [given.matrices[k] for k in layers]
        rows, cols = map(np.arange, matrices[0].shape)
        if np.array_equal(given.rows, rows) and np.array_equal(columns, cols):
            return StoredGrams(matrices, grams.names, grams.square, source=grams)
        return StoredWindow(StoredGrams(matrices, grams.names, False), given.rows, columns, grams)

    def trimmed(self) -> "Basis":
        """The same, with no column that no kernel reads."""
        read, cells = columns_read(self.kernels), columns_read(self.kernels, cells=True)
        return replace(self, points=self.points.only(read, cells))

    def select(self, kernels: Ints, matrices: bool = False) -> "Basis":
        """Some of the kernels, with only what they read of the training points.

        The entries of given matrices are needed only to compare those points with each other.
        """
        chosen = Basis([self.kernels[k] for k in kernels], self.points).trimmed()
        return replace(chosen, points=chosen.points.detached(matrices))

    @property
    def groups(self) -> dict[str, list[int]]:
        """The positions of the kernels, by view. One on several views has a group of its own."""
        views = list(self.points.views) if self.points.form == "views" else []
        groups: dict[str, list[int]] = {view: [] for view in views}
        for k, kernel in enumerate(self.kernels):
            group = " & ".join(sorted(kernel.views)) if views else kernel.view or ONLY_VIEW
            groups.setdefault(group, []).append(k)
        return {view: members for view, members in groups.items() if members}

    def needs(self) -> dict[str | None, list[Hashable]]:
        """The labels of the columns that new points need, by view; a plain table's is None."""
        needs: dict[str, dict[int, Hashable]] = {view: {} for view in self.points.rows}
        for (view, _), part in self.points.parts.items():
            if view in needs and isinstance(part, TableView):
                needs[view] |= {k: part.label(k) for k in part.needed.tolist()}
        return {
            view if self.points.form == "views" else None: [labels[k] for k in sorted(labels)]
            for view, labels in needs.items()
        }

    def encode(self, X: Data) -> Points:
        """Read new points, which may lack the views and named columns that are not in use."""
        return self.points.encode(X)

    def lacking(self, X: Data) -> dict[str, Bools]:
        """For each view in use, which new points lack it."""
        X = self.points.as_views(X)
        return {view: X.lacks(view) for view in self.points.rows}

    def notes(self, X: Data) -> list[str]:
        """What a report should say of the training points, or of new ones."""
        return self.points.notes(X)

    def keys(self, points: Points) -> list[Hashable] | None:
        """A value that tells each point from unequal ones; None if kernels read objects."""
        read = columns_read(self.kernels)
        kinds = {self.points.parts[source].kinds[k] for source in read for k in read[source]}
        return None if kinds & {"object", "date"} else points.keys(read)

    def __getstate__(self) -> dict[str, object]:
        """Without the cache, so that a pickle is the same before and after a prediction."""
        return {"kernels": self.kernels, "points": self.points}

    @cached_property
    def _list(self) -> KernelList:
        return KernelList(self.kernels)
