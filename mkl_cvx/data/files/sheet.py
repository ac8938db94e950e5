"""A file of text cells as a source: CSV, a workbook or ARFF."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx.data.files import targets
from mkl_cvx.data.files.cells import Column
from mkl_cvx.data.files.formats import File, Grid
from mkl_cvx.data.files.header import Header
from mkl_cvx.data.files.layout import lay_out
from mkl_cvx.data.files.names import could_be_ids, is_counting, matching, selected, spelling
from mkl_cvx.data.files.source import MATRICES, Role, Source
from mkl_cvx.data.pairwise import looks_symmetric
from mkl_cvx.data.points import Schema


class Sheet(Source):
    """Named columns of text, typed when they are asked for."""

    def __init__(self, file: File, role: Role, name: str, grid: Grid) -> None:
        super().__init__(file, role, name)
        if role == "labels" and self.how.header is False and len(grid.cells) == 1:  # a row vector
            grid = replace(grid, cells=grid.cells.T)
        self.layout = lay_out(file, grid, self.across, role in MATRICES)
        if self.across and (samples := self.layout.row_names) is not None:
            # No wildcards here, lest one that is meant for features take samples away.
            self.annotations = [name for name in self.how.drop if name in samples]
        if self.annotations:
            self.layout = self.layout.without(self.annotations)
        self.columns, self._header = self.layout.names, Header(file, self.layout)
        self._positions = {column: k for k, column in enumerate(self.columns)}
        self._declared = {*selected(self.how.categorical, self.columns), *(grid.nominal or ())}
        self._taken = set(selected(self.how.drop, self.columns) if role not in MATRICES else ())
        self._default_target = grid.target
        self._targets: list[str] = []
        self.ids = self._find_ids()

    def take(self, name: str) -> Any:
        if (found := matching(name, self._positions)) is None or self.role in MATRICES:
            return None
        self._taken.add(found)
        return self._column(found).categories(found in self._declared)

    def lacks(self, name: str, purpose: str) -> ValueError:
        hint, option = "", self.how.option
        if self.layout.row_names is not None and name in self.layout.row_names:
            hint = f" If each column is a sample, use {option('samples_across', self.name)}."
        elif len(self.columns) == 1:
            hint = f" If that is one cell, give the separator with {option('sep')}."
        elif self.how.file and self.how.skip_rows and "skip_rows" not in self.how.per_file:
            hint = f" Its first rows were skipped too; set its own with {option('skip_rows')}."
        elif self._header.hint():
            hint = self._header.hint()
        elif purpose == option("id") and self.role != "labels":
            hint = f" If each column is a sample, use {option('samples_across', self.name)}."
        return ValueError(
            f"{self} has no column {name!r} ({purpose}); "
            f"its columns are {listing(self.columns, 40)}.{hint}"
        )

    def labels(self) -> Any:
        self._targets = self._find_targets()
        self._taken.update(self._targets)
        if not self._targets:
            return None
        self._header.refuse_numbers(whole_ones_pass=self.how.target is not None)
        columns = [self._column(name) for name in self._targets]
        if self.how.regression:
            y = np.column_stack([column.numbers() for column in columns])
            return y[:, 0] if len(columns) == 1 else y
        if not (declared := columns[0].name in self._declared):
            self._header.refuse_repeats(columns[0])
        return targets.from_text(columns[0], declared, bare=not self.layout.headed)

    def unlabelled(self) -> ValueError:
        option = self.how.option
        if self.how.target is not None:
            return self.lacks(self.how.target, option("target"))
        self._header.refuse_numbers()
        if not (free := self._free()):
            return ValueError(f"{self} has no column left for the labels; add one.")
        other = f"; or give their file as {option('labels')}"
        if self.role == "labels":
            other = "" if self.how.id else f"; or that of the IDs with {option('id')}"
        return ValueError(
            f"Name the column of labels in {self} with {option('target')}: "
            f"{listing(free, 40)}{other}." + self._header.hint()
        )

    def views(self, n: int | None) -> dict[str, Any]:
        self._header.refuse_numbers(whole_ones_pass=bool(self._targets))
        if not (free := self._free()):
            raise ValueError(
                f"{self} has no column besides the target; "
                f"check {self.how.option('sep')} and {self.how.option('drop')}."
            )
        if self.ids is not None and set(free) == set(self.ids) and len(free) > 2:
            raise ValueError(
                f"The columns of {self} are its samples again, so they are no features; give the "
                f"file as {self.how.option('gram')} or {self.how.option('distances')}."
            )
        if self.layout.row_names is not None and self.role == "data" and not self.how.id:
            message = f"{self}: the unnamed first column is left out as a row index."
            warnings.warn(message, stacklevel=2)
        texts = selected(self.how.sequences, free)
        views = {}
        if features := [name for name in free if name not in texts]:
            rows = self._measured(features)
            table = pd.DataFrame({name: self._typed(name, rows) for name in features})
            views[self.name] = _spread(table, rows)
        for column in texts:
            inner = self.name if len(free) == 1 else f"{self.name}.{column}"
            views[column if self.role == "data" else inner] = self.sequences(column)
        return views

    def matrices(self, n: int | None) -> dict[str, Any]:
        free = self._free()
        rows = self._measured(free)
        values = np.full((len(rows), len(free)), np.nan)
        for k, name in enumerate(free):
            column = self._column(name).only(rows)
            if not (self.how.allow_missing and column.is_missing().all()):
                values[rows, k] = column.numbers()
        generic = is_counting([name.removeprefix("V") for name in free])  # V1, V2, ... in R
        named = self.layout.headed and (not generic or bool(self.how.id and free[0][0] != "V"))
        if named and self.layout.row_names is None and self.ids is None and looks_symmetric(values):
            self.ids = pd.Index(free, dtype=object)
        return {self.name: pd.DataFrame(values, columns=free, copy=False) if named else values}

    def table(self, schema: Schema, needed: Sequence[Any], view: str) -> Any:
        labels = [schema.label(k) for k in range(len(schema.kinds))]
        needed = labels if schema.names is None or schema.sparse or not needed else needed
        names = {label: matching(str(label), self._positions) for label in needed}
        bare = schema.names is None or all(str(name).isdigit() for name in schema.names)
        if schema.names is None or not self.layout.headed or (bare and is_counting(self.columns)):
            self._header.refuse_numbers()
            if len(free := self._free()) == len(labels):
                names = dict(zip(labels, free, strict=True))
                self._header.refuse_point(free, schema)
            elif schema.names is None or not self.layout.headed:
                raise ValueError(
                    f"Without names to match, {self} must have just the model's {len(labels)} "
                    f"columns, in order, but it has {len(free)}; leave the others out with "
                    f"{self.how.option('target')} or {self.how.option('drop')}."
                )
        table, positions = {}, {label: k for k, label in enumerate(labels)}
        present = {*names.values(), *map(str, labels)}
        rows = self._measured([name for name in self.columns if name in present])
        for label in needed:
            if (name := names[label]) is None:
                raise self.lacks(str(label), "the model needs it")
            column, k = self._column(name).only(rows), positions[label]
            numeric = schema.kinds[k] == "number"
            table[label] = column.numbers() if numeric else column.known(schema.categories[k])
        return _spread(pd.DataFrame(table), rows)

    def holds(self, view: str) -> bool:
        if self.role == "data":
            return matching(view, self._positions) is not None
        return view.startswith(f"{self.name}.")

    def sequences(self, column: str | None) -> Any:
        if column is None:
            free = self._free()
            found = selected([*self.how.sequences], free) or selected([self.name], free)
            column = (found or free)[0] if len(found or free) == 1 else None
            if column and not found:
                self._header.refuse_sequence(self._column(column))
        if column is None or (column := matching(column, self._positions)) is None:
            return None
        cells = self._column(column)
        if column not in self._declared:
            self._header.refuse_repeats(cells)
        rows = ~cells.is_missing() | (not self.how.allow_missing)
        texts = np.full(len(rows), None)
        texts[rows] = cells.only(rows).text()
        return pd.Series(texts, name=column, dtype=object)

    def keys(self, names: Sequence[str]) -> dict[str, Any]:
        found = {name: self._column(name).cells for name in names if name not in self._taken}
        if self.role in MATRICES:
            found = {}
        if self.layout.row_names is not None:
            found[""] = self.layout.row_names
        return {name: cells for name, cells in found.items() if could_be_ids(cells)}

    def leave_out(self, other: Source) -> None:
        if not (isinstance(other, Sheet) and self.layout.headed and other.layout.headed):
            return
        for target in other._targets:
            if (name := matching(target, self._free())) and self.role not in MATRICES:
                self._require_same(name, other, target)
                self._taken.add(name)

    def warn_of_skipped_rows(self) -> None:
        if self.layout.blank:
            lines = "columns" if self.across else "rows"
            message = f"{self}: the empty {lines} {listing(self.layout.blank)} get no prediction."
            warnings.warn(message, stacklevel=2)

    def _column(self, name: str) -> Column:
        cells = self.layout.cells[:, self._positions[name]].astype(object)
        return Column(self.file, name, cells, self.layout.places, self.across)

    def _free(self) -> list[str]:
        return [name for name in self.columns if name not in self._taken]

    def _measured(self, names: list[str]) -> Any:
        """Which rows have the view. One that is missing in all these columns stands for none."""
        lacking = np.full(len(self.layout.cells), self.role != "data" and bool(names))
        for name in names:
            if not lacking.any():
                break
            column = self._column(name).only(lacking)
            lacking[lacking] = column.cells == "" if name in self._declared else column.is_missing()
        if not self.how.allow_missing and len(names) > 1:
            self._column(names[0]).reject(
                lacking,
                "is missing, like all of that sample; to let a sample lack a view, use "
                + self.how.option("allow_missing", True),
            )
        return ~lacking | (not self.how.allow_missing)

    def _typed(self, name: str, rows: Any) -> Any:
        """A column is categorical only if it is declared so, or if it has no number."""
        column, declared = self._column(name).only(rows), name in self._declared
        if not declared and column.is_numeric():
            column.warn_if_counting()
            return column.numbers()
        if not declared:
            self._header.refuse_repeats(column)
            column.warn_if_distinct()
        return pd.Categorical(column.categories(declared))

    def _find_ids(self) -> Any:
        """The column that the options name, or else the row names."""
        names = self.layout.row_names
        found = [name for wanted in self.how.id if (name := matching(wanted, self._positions))]
        bare_matrix = self.role in MATRICES and not self.layout.headed
        if found and not bare_matrix:
            self._taken.add(found[0])
            column = self._column(found[0])
        elif names is not None and (self.how.id or not is_counting(names)):
            column = Column(self.file, "row names", names, self.layout.places, self.across)
        elif self.how.id and self.layout.headed and self.role not in MATRICES:
            raise self.lacks(self.how.id[0], self.how.option("id"))
        else:
            return None
        if self.how.id:
            column.reject(column.cells == "", "is missing; every sample needs its ID")
        return pd.Index(column.cells, dtype=object, name=found[0] if found else None)

    def _find_targets(self) -> list[str]:
        target, several = self.how.target, self.how.regression
        if self.role in MATRICES:
            return []
        if target is not None:
            if found := matching(target, self._positions):
                return [found]
            parts = [selected([part], self._free()) for part in target.split(",")]
            return [name for part in parts for name in part] if several and all(parts) else []
        free = self._free() or selected(self.how.drop, self.columns)  # dropped from the features
        if self.role == "labels" and (len(free) == 1 or (several and self.how.id)):
            return free
        return [self._default_target] if self._default_target and self.role == "data" else []

    def _require_same(self, name: str, other: "Sheet", target: str) -> None:
        """A column with the labels' name may be a feature: R calls every bare vector x."""
        column, labels = self._column(name), other._column(target).cells
        if self.ids is not None and other.ids is not None:
            labels = [*map(dict(zip(other.ids, labels, strict=True)).get, self.ids)]
        if len(labels) == len(column.cells):
            pairs = zip(column.cells, labels, strict=True)
            differs = np.array([b is not None and spelling(a) != spelling(b) for a, b in pairs])
            option = self.how.option
            column.reject(
                differs & ~column.is_missing(),
                f"is not that sample's label in {other}. If the column is a feature, rename it; "
                f"else match the files with {option('id')}, or use {option('drop', name)}",
            )


def _spread(table: Any, rows: Any) -> Any:
    """The table in the marked rows, and NaN in the others, which is how Views take a gap."""
    return table if rows.all() else table.set_axis(np.flatnonzero(rows)).reindex(range(len(rows)))
