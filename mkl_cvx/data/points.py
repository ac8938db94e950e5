"""Points in all their views: any X after it is checked and read."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Index, Ints
from mkl_cvx.data.matrices import as_slice, asymmetry_note
from mkl_cvx.data.matrix_view import MatrixView
from mkl_cvx.data.pairwise import Pairwise, Stack
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import View
from mkl_cvx.data.view_kinds import MATRICES
from mkl_cvx.data.views import ONLY_VIEW, Views, as_views

# What a kernel reads: a view, and the units of its columns.
Source: TypeAlias = tuple[str, str]
# Some columns of each of some sources.
Selection: TypeAlias = Mapping[Source, Collection[int]]


@dataclass(frozen=True)
class Points:
    """Several fitted views of the same points. Like each of them, it has fit, encode and take.

    Attributes
    ----------
    form : "table", "stack" or "views"
        How X came, and so how new points must.
    parts : dict from a source to a `View`
        Each holds only points that have the view. That of a view which is not in use is empty.
    rows : dict from the name of a view in use to an integer array of shape (n,)
        Each point's row in the parts of that view, or -1 if it lacks the view.
    """

    form: str
    parts: dict[Source, View]
    rows: dict[str, Ints]

    @classmethod
    def fit(cls, X: Views) -> "Points":
        """Read the views that some point of X has, in the units that they were given."""
        parts: dict[Source, View] = {}
        for name, kind in X.kinds.items():
            if not (has := X.has(name)).any():
                continue
            with X.about(name):
                if kind in MATRICES:
                    parts[name, "given"] = MatrixView.fit(X.view(name), kind).located(has, X.index)
                else:
                    parts[name, "given"] = TableView.fit(X.view(name), kind)
        if not parts:
            raise ValueError("No training point has any of the views; pass some that do.")
        return cls(X.form, parts, {name: _places(X.has(name)) for name, _ in parts})

    def encode(self, X: Data) -> "Points":
        """Read new points as these were read. They may lack what is not in use."""
        X = self.as_views(X)
        if len(X) == 0:
            raise ValueError("X has 0 sample(s) while a minimum of 1 is required.")
        lacking = [name for name in self.rows if name not in X.names]
        if lacking and (X.missing != "allow" or not set(X.names) <= set(self.views)):
            raise ValueError(
                f"X lacks the views {listing(lacking)}, which are in use; it has "
                f'{listing(X.names)}. Add them, or pass only known views, with missing="allow".'
            )
        parts = {}
        for (name, units), part in self.parts.items():
            if name in self.rows and not X.lacks(name).all():
                with X.about(name):
                    parts[name, units] = part.encode(X.view(name))
        return Points(self.form, parts, {name: _places(~X.lacks(name)) for name in self.rows})

    def take(self, index: Index) -> "Points":
        """Some of the points. Nothing is copied."""
        return Points(
            self.form, self.parts, {name: rows[index] for name, rows in self.rows.items()}
        )

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))

    @property
    def views(self) -> dict[str, View]:
        """A part for each view, which describes its columns."""
        return {name: part for (name, _), part in self.parts.items()}

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each view."""
        return {name: part.kind for (name, _), part in self.parts.items()}

    @property
    def table(self) -> TableView | None:
        """The view of a plain table; None if X was none."""
        view = self.views[ONLY_VIEW] if self.form == "table" else None
        return view if isinstance(view, TableView) else None

    @property
    def stack(self) -> tuple[int, int] | None:
        """The numbers of training points and kernels of a stack; None if X was none."""
        view = self.views[ONLY_VIEW] if self.form == "stack" else None
        return (len(view.has), len(view.kinds)) if isinstance(view, MatrixView) else None

    @property
    def width(self) -> int:
        """About how many values a point takes."""
        return max(1, sum(part.width for part in self.parts.values()))

    def has(self, view: str) -> Bools:
        """Which points have a view."""
        return self.rows[view] >= 0

    def part(self, source: Source) -> View:
        """One source of every point. A point that lacks it borrows another's, to be masked."""
        return self.parts[source].take(as_slice(np.maximum(self.rows[source[0]], 0)))

    def among(self, rows: Ints, n: int) -> "Points":
        """For training points that are some rows of n; new matrices have a column for all n."""
        parts = dict(self.parts)
        for source, part in parts.items():
            if isinstance(part, MatrixView):
                parts[source] = replace(part, has=np.isin(np.arange(n), rows[part.has]))
        return replace(self, parts=parts)

    def only(self, columns: Selection, cells: Selection) -> "Points":
        """With nothing but some ``columns``, and the ``cells`` of some of those."""
        used, parts = {name for name, _ in columns}, {}
        for source, part in self.parts.items():
            if source in columns:
                parts[source] = part.only(columns[source], cells[source])
            elif source[0] not in used:
                parts[source[0], "given"] = part.take(np.arange(0)).only((), ()).detached(False)
        rows = {name: rows for name, rows in self.rows.items() if name in used}
        return Points(self.form, parts, rows)

    def detached(self, matrices: bool) -> "Points":
        """A copy that holds no other points; with the given ``matrices`` among them, or not."""
        parts = dict(self.parts)
        for source, part in parts.items():
            if (rows := self.rows.get(source[0])) is not None:
                parts[source] = part.take(as_slice(rows[rows >= 0])).detached(matrices)
        return Points(self.form, parts, {name: _places(self.has(name)) for name in self.rows})

    def keys(self, sources: Collection[Source]) -> list[Hashable]:
        """A value for each point, the same for points that are equal in some sources."""
        columns = []
        for source in sources:
            keys = self.parts[source].keys() if source in self.parts else []
            columns.append([keys[row] if row >= 0 else None for row in self.rows[source[0]]])
        return list(zip(*columns, strict=True))

    def as_views(self, X: Data) -> Views:
        """New points as Views. They must come in the form that the training points had."""
        stack = self.views[ONLY_VIEW] if self.form == "stack" else None
        if isinstance(stack, MatrixView):
            names, n = stack.names or [], len(stack.has)
            views = as_views(X, lambda K: Stack.cross(K, names, n, stack.labels))
        elif self.form == "views" and isinstance(X, Mapping | Pairwise):
            views = None
        else:
            views = as_views(X)
        if views is None or views.form != self.form:
            wanted = {"table": "a table", "stack": "a stack", "views": "Views"}[self.form]
            of = f", of {listing(self.views)}" * (self.form == "views")
            raise TypeError(f"The training data were {wanted}, so X must be {wanted} too{of}.")
        return views

    def notes(self, X: Data) -> list[str]:
        """Sentences on the points of X that lack some views, their blanks, and any asymmetry."""
        X, notes = self.as_views(X), []
        if gone := np.count_nonzero(~X.kept):
            notes.append(f"{gone:,} of {len(X.kept):,} samples lack a view, and were left out.")
        if lacking := [f"{n:,} lack {view!r}" for view in self.rows if (n := X.lacks(view).sum())]:
            notes.append(f"Of the {len(X):,} points, {', '.join(lacking)}.")
        where = {view: f" in {view!r}" * (X.form == "views") for view in self.rows}
        if blank := [f"{n:,}{where[v]}" for v, n in X.n_blank.items() if n and v in where]:
            notes.append(f"Blank cells were filled: {', '.join(blank)}.")
        return notes + self.asymmetry_notes()

    def asymmetry_notes(self) -> list[str]:
        """A sentence for each view whose matrices were averaged with their transposes."""
        return [
            asymmetry_note(view.asymmetry, view.names or [name])
            for name, view in self.views.items()
            if isinstance(view, MatrixView) and view.asymmetry is not None
        ]


def _places(has: Bools) -> Ints:
    return np.where(has, np.cumsum(has) - 1, -1)
