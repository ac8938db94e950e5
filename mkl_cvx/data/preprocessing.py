"""From the columns as given to those that kernels read: in their units, and with no blanks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mkl_cvx._typing import Ints
from mkl_cvx.data.points import Points, Selection, Source
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import View


@dataclass(frozen=True)
class Preprocessor:
    """Gives the training points of a fit, or of one of its folds, in any units.

    Units are learned once, from all the ``given`` points, and are shared with the folds. A filled
    cell carries what other rows hold, so blanks are filled anew from each fold's training rows.

    Attributes
    ----------
    given : Points
    train, held_out : integer arrays
        Positions among the given points.
    in_fold : bool
        Whether only ``train`` teaches how to fill blanks, and not all the given points.
    """

    given: Points
    train: Ints
    held_out: Ints = field(default_factory=lambda: np.arange(0))
    in_fold: bool = False
    _in_units: dict[Source, TableView] = field(default_factory=dict)
    _filled: dict[tuple[Source, bytes], TableView] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Points, sample: Ints | None = None) -> "Preprocessor":
        """For training points that are all the given ones, or a sample of them."""
        return cls(given, np.arange(len(given)) if sample is None else sample)

    def fold(self, train: Ints, held_out: Ints) -> "Preprocessor":
        """For a fold of these training points."""
        train, held_out = self.train[train], self.train[held_out]
        return replace(self, train=train, held_out=held_out, in_fold=True, _filled={})

    def __call__(
        self, read: Selection, groups: Sequence[Collection[int]] = ()
    ) -> tuple[Points, Points]:
        """The training and the held-out points, for kernels that ``read`` some columns.

        Blanks are filled within each view. Otherwise one would carry the signal of another, and a
        permutation test of it would be wrong. For a plain table, ``groups`` lists the columns of
        its views, and those that overlap count as one.
        """
        parts: dict[Source, View] = {}
        for name, view in self.given.views.items():
            numbers = _connected(groups, len(view.kinds))
            sources = [source for source in read if source[0] == name]
            for source in sources:
                blocks, columns = np.full(len(numbers), -1), list(read[source])
                blocks[columns] = numbers[columns]
                parts[source] = self.part(source, blocks)
            if not sources:
                parts[name, "given"] = view
        points = replace(self.given, parts=parts)
        return points.take(self.train), points.take(self.held_out)

    def part(self, source: Source, blocks: Ints) -> View:
        """One source of all the given points, with these `TableView.blocks`."""
        name, units = source
        view = self.given.parts.get(source, self.given.views[name])
        if not isinstance(view, TableView) or view.kind != "table" or view.blocks is not None:
            return view  # there is nothing to do, or it is done
        if source not in self._in_units:
            self._in_units[source] = view if units == "given" else view.standardized(units)
        if (key := (source, blocks.tobytes())) not in self._filled:
            rows = self.given.rows[name]
            train, others = (
                (rows[self.train], rows[self.held_out]) if self.in_fold else (rows, rows)
            )
            self._filled[key] = self._in_units[source].imputed(
                blocks, train[train >= 0], others[others >= 0]
            )
        return self._filled[key]


def _connected(groups: Sequence[Collection[int]], d: int) -> Ints:
    """A number for each of d columns, shared by those that overlapping groups connect."""
    if not groups:
        return np.zeros(d, np.intp)
    chains = [np.fromiter(columns, np.intp) for columns in groups]
    i, j = np.concatenate([c[:-1] for c in chains]), np.concatenate([c[1:] for c in chains])
    links = coo_array((np.ones(len(i)), (i, j)), (d, d))
    return np.asarray(connected_components(links, directed=False)[1], np.intp)
