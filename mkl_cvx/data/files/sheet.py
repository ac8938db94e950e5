"""A table of named columns as a source: text, a workbook, ARFF, Parquet, or a frame of R's."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats
from mkl_cvx.data.files import strays
from mkl_cvx.data.files.columns import Column, Masked, blanks
from mkl_cvx.data.files.formats.content import File, Grid, Texts
from mkl_cvx.data.files.layout import header_hint, lay_out
from mkl_cvx.data.files.names import (
    all_matching,
    could_be_ids,
    is_counting,
    is_number,
    is_value,
    matching,
    says_missing,
    selected,
    spelling,
)
from mkl_cvx.data.files.options import MATRICES, Role
from mkl_cvx.data.files.source import Source
from mkl_cvx.data.matrices import looks_symmetric
from mkl_cvx.data.summaries import total
from mkl_cvx.data.table_view import TableView

# What `id` and `drop` call the row names.
_ROW_NAMES = "index"


class Sheet(Source):
    """Columns that are typed when they are asked for.

    The vectors ``beside`` the table in its file can be labels or groups, but are never features.
    """

    def __init__(
        self,
        file: File,
        role: Role,
        name: str,
        training: bool,
        grid: Grid,
        beside: Mapping[str, Data] | None = None,
    ) -> None:
        super().__init__(file, role, name, training)
        how, layout = self.how, lay_out(file, grid, role, self.across, training)
        self._grid, self._beside = replace(layout.grid, names=layout.names), dict(beside or {})
        self._headed, self._assumed = layout.headed, layout.assumed and how.header is None
        self.columns, self.empty = layout.names, layout.empty
        self.gaps = np.searchsorted(self._grid.rows, self.empty).tolist()
        samples = self._grid.row_names if self.across and self._grid.row_names is not None else ()
        self.others = [*self._beside, *layout.annotations, *samples, _ROW_NAMES]
        if layout.annotations:
            self.notes.append(f"{self}: left out as no samples: {listing(layout.annotations)}.")
        if layout.n_labels:
            self.notes.append(f"{self}: left out {layout.n_labels} rows or columns of labels.")
        self._positions = {column: k for k, column in enumerate(self.columns)}
        self._blank = blanks(self._grid)
        self._declared = set(selected(how.categorical, self.columns))
        self._taken = set(selected(how.drop, self.columns) if role not in MATRICES else ())
        self._targets: list[Column] = []
        if role not in MATRICES:
            strays.refuse_rows(file, self._grid, self._blank, self._measured(), self.across)
        self.ids = self._find_ids()

    def take(self, name: str) -> Column | None:
        if (found := matching(name, self._positions)) is not None and self.role not in MATRICES:
            self._taken.add(found)
            return self._column(found)
        if (values := self._beside.get(name)) is None:
            return None
        column, rows = self._vector(name, values), self._grid.row_names
        named = Grid.of_frame(values).row_names if isinstance(values, pd.DataFrame) else None
        moved = named is not None and rows is not None and not np.array_equal(named, rows)
        if moved or len(column.cells) != len(self._blank):
            raise ValueError(
                f"The {len(column.cells)} values of {name!r} are not those of the "
                f"{len(self._blank)} rows of {self}, in order. Give labels that have names as "
                f"{self.how.option('labels')}; if each column is a sample, use "
                f"{self.how.option('samples_across', self.name)}."
            )
        return column

    def lacks(self, name: str, purpose: str) -> ValueError:
        option = self.how.option
        across = f" If each column is a sample, use {option('samples_across', self.name)}."
        if self._grid.row_names is not None and name in self._grid.row_names:
            hint = across
        elif len(self.columns) == 1:
            hint = f" If that is a title, use {option('skip_rows')}; if a row, {option('sep')}."
        elif self.how.file and self.how.skip_rows and "skip_rows" not in self.how.per_file:
            hint = f" Its first rows were skipped too; set its own with {option('skip_rows')}."
        elif purpose == option("id") and self.role != "labels":
            hint = self._header_hint() or across
        else:
            hint = self._header_hint()
        return ValueError(
            f"{self} has no column {name!r} ({purpose}); "
            f"its columns are {listing(self.columns, 40)}.{hint}"
        )

    def labels(self) -> Masked | None:
        self._targets = [column for name in self._find_targets() if (column := self.take(name))]
        if not self._targets:
            return None
        self._refuse_numbers_as_header(whole_ones_pass=self.how.target is not None)
        self._refuse_words_as_header(self._targets[0])
        found = [column.labels(self.training, bare=not self._headed) for column in self._targets]
        return found[0] if len(found) == 1 else np.ma.column_stack(found)

    def unlabelled(self) -> ValueError:
        option = self.how.option
        if self.how.target is not None:
            return self.lacks(self.how.target, option("target"))
        self._refuse_numbers_as_header()
        if not (free := self._free()):
            return ValueError(f"{self} has no column left for the labels; add one.")
        other = f"; or give their file as {option('labels')}"
        if self.role == "labels":
            other = "" if self.how.id else f"; or that of the IDs with {option('id')}"
        return ValueError(
            f"Name the column of labels in {self} with {option('target')}: "
            f"{listing(free, 40)}{other}.{self._header_hint()}"
        )

    def views(self, n: int | None) -> dict[str, Data]:
        option = self.how.option
        self._refuse_numbers_as_header(whole_ones_pass=bool(self._targets))
        if not (free := self._free()):
            raise ValueError(
                f"{self} has no column besides the target; check {option('sep')} and "
                f"{option('drop')}."
            )
        texts = selected(self.how.sequences, free)
        features = [name for name in free if name not in texts]
        views = {self.name: self._features(features)} if features else {}
        for column in texts:
            inner = self.name if len(free) == 1 else f"{self.name}.{column}"
            views[column if self.role == "data" else inner] = self.sequences(column)
        return views

    def matrices(self, n: int | None) -> dict[str, Data]:
        free = self._free()
        values = self._numbers(free)
        holes = np.isnan(values)
        # A sample that lacks the view has a blank row, and perhaps a blank column.
        holes &= ~holes.all(axis=1, keepdims=True) & ~holes.all(axis=0, keepdims=True)
        if holes.any():
            k = int(holes[holes.any(axis=1).argmax()].argmax())
            problem = "is missing. A matrix needs every entry, in both of its triangles"
            self._column(free[k]).reject(holes[:, k], problem)
        self._refuse_blank_rows(free)
        generic = is_counting([name.removeprefix("V") for name in free])  # V1, V2, ... in R
        named = self._headed and (not generic or bool(self.how.id and free[0][0] != "V"))
        square = len(values) == len(free) and (self.training or looks_symmetric(values))
        if named and square and self._grid.row_names is None and self.ids is None:
            self.ids = pd.Index(free, dtype=object)
        return {self.name: pd.DataFrame(values, columns=free, copy=False) if named else values}

    def table(self, schema: TableView, needed: Sequence[Hashable], view: str) -> pd.DataFrame:
        labels = [schema.label(k) for k in range(len(schema.kinds))]
        wanted = set(labels if schema.names is None or schema.sparse or not needed else needed)
        names = self._by_position(schema) or all_matching(map(str, labels), self.columns)
        numeric, words = {}, {}
        columns = zip(labels, names, schema.kinds, schema.categories, strict=True)
        for label, name, kind, known in columns:
            if name is None and label in wanted:
                raise self.lacks(str(label), "the model needs it")
            if name is not None and kind == "number":
                numeric[label] = name
            elif name is not None:
                words[label] = self._column(name).known(known)
        spare = {name for label, name in numeric.items() if label not in wanted}
        table = pd.DataFrame(self._numbers([*numeric.values()], spare), columns=[*numeric])
        self._refuse_blank_rows([name for name in names if name is not None])
        if words:
            table = pd.concat([table, pd.DataFrame(words, dtype=object)], axis=1)
        return table[[label for label in labels if label in numeric or label in words]]

    def holds(self, view: str) -> bool:
        if self.role == "data":
            return matching(view, self._positions) is not None
        return view.startswith(f"{self.name}.")

    def sequences(self, column: str | None) -> pd.Series | None:
        if column is None:
            free = self._free()
            found = selected(self.how.sequences, free) or selected([self.name], free)
            column = (found or free)[0] if len(found or free) == 1 else None
            if column and not found:  # the name is a sequence if it has their letters and length
                cells = self._column(column).cells
                alike = sum(map(set("".join(cells)).__contains__, column)) >= 0.8 * len(column)
                self._refuse_header(alike and 2 * len(column) >= min(map(len, cells)))
        if column is None or (column := matching(column, self._positions)) is None:
            return None
        texts = self._column(column)
        self._refuse_words_as_header(texts)
        if self.how.missing == "error":
            texts.reject(texts.blank, f"is missing. {self.how.if_missing()[:-1]}")
        return pd.Series(texts.texts(), name=column, dtype=object)

    def keys(self, names: Sequence[str]) -> dict[str, Texts]:
        free = [name for name in names if name not in self._taken and self.role not in MATRICES]
        found = {name: self._column(name).cells for name in free if not self._has_fractions(name)}
        if (index := self._grid.index) is not None and _ROW_NAMES not in self.how.drop:
            found[""] = index
        return {name: cells for name, cells in found.items() if could_be_ids(cells)}

    def leave_out(self, other: Source) -> None:
        if isinstance(other, Sheet) and self._headed and other._headed:
            for target in other._targets if self.role not in MATRICES else ():
                if name := matching(target.name, self._free()):
                    self._require_same(self._column(name), other, target)
                    self._taken.add(name)

    def _column(self, name: str) -> Column:
        grid, k = self._grid, self._positions[name]
        return Column.of_grid(self.file, name, grid, k, self.across, name in self._declared)

    def _free(self) -> list[str]:
        return [name for name in self.columns if name not in self._taken]

    def _measured(self) -> Bools:
        """Which columns the options leave to be measurements."""
        how = self.how
        if self.role == "labels" and not how.regression:
            return np.zeros(len(self.columns), bool)
        named = [name for name in (how.target, how.groups, how.split, *how.id) if name]
        aside = {*self._taken, *self._declared, *selected(named, self._positions)}
        return np.array([name not in aside for name in self.columns], dtype=bool)

    def _at(self, names: list[str]) -> slice | list[int]:
        """An index for some columns, which copies nothing if they are all."""
        return slice(None) if names == self.columns else [self._positions[name] for name in names]

    def _has_fractions(self, name: str) -> bool:
        top = self._grid.numbers[:9, self._positions[name]].tolist()
        return any(number % 1 > 0 for number in top)

    def _not_plain(self, names: list[str]) -> list[int]:
        """Which of some columns hold anything but finite numbers and blanks."""
        at = self._at(names)
        plain = (np.isfinite(self._grid.numbers[:, at]) | self._blank[:, at]).all(axis=0)
        return [*map(int, np.flatnonzero(~plain))]

    def _numbers(self, names: list[str], spare: set[str] | None = None) -> Floats:
        """Columns of numbers. In a ``spare`` one, whatever is no number counts as blank."""
        values, others = self._grid.numbers[:, self._at(names)], self._not_plain(names)
        values = values.copy() if others else values
        for k in others:
            if spare and names[k] in spare:
                values[np.isinf(values[:, k]), k] = np.nan
            else:
                values[:, k] = self._column(names[k]).numbers()
        return values

    def _features(self, names: list[str]) -> pd.DataFrame:
        """A column is categorical only if it is declared so, or if it has no number."""
        asked = {names[k] for k in self._not_plain(names)} | {*self._declared, *self._grid.nominal}
        columns = [self._column(name) for name in names if name in asked]
        words = {column.name: column for column in columns if not column.is_numeric()}
        for column in words.values():
            self._refuse_words_as_header(column)
        numeric = [name for name in names if name not in words]
        table = pd.DataFrame(self._numbers(numeric), columns=numeric, copy=False)
        self._refuse_blank_rows(names)
        meant = selected(self.how.numeric, numeric)
        self._refuse_strays(table.drop(columns=meant) if meant else table)
        for column in words.values():
            if not column.declared:
                strays.refuse_names(column)
        if words:
            categories = {name: pd.Categorical(c.categories()) for name, c in words.items()}
            table = pd.concat([table, pd.DataFrame(categories)], axis=1)[names]
        if meant := meant + [name for name in words if name in self._declared]:
            table.attrs["features"] = meant  # so that a bank of kernels does not ask again
        return table

    def _refuse_strays(self, table: pd.DataFrame) -> None:
        """Refuse columns of numbers that are no measurements."""
        names, values, option = [*table], table.to_numpy(float), self.how.option
        strays.refuse_ids(self.file, names, values)
        if self.across and (k := total(values.T)) is not None:
            raise ValueError(
                f"{self}, row {names[k]!r} seems to hold totals, as it is the sum of the others. "
                f"Use {option('drop', names[k])}; or, if it is a measurement, "
                f"{option('numeric', names[k])}."
            )
        named = self.ids is not None and len(names) > 2 and set(names) == set(self.ids)
        if named or (self.role == "data" and len(names) > 3 and looks_symmetric(values)):
            what = "a column for each of its samples" if named else "a symmetric matrix"
            raise ValueError(
                f"{self} has {what}. If it compares the samples, give it as {option('gram')} or "
                f"{option('distances')}; if these are features, use {option('numeric', '*')}."
            )

    def _refuse_blank_rows(self, names: list[str]) -> None:
        """A sample with no value at all lacks the view."""
        if self.how.missing == "error" and len(names) > 1:
            lacking = np.asarray(self._blank[:, self._at(names)].all(axis=1))
            for name in {*self._declared, *self._grid.nominal}.intersection(names):
                lacking &= self._grid.text[:, self._positions[name]] == ""
            if lacking.any():
                problem = f"is missing, like all of that sample. {self.how.if_missing()[:-1]}"
                self._column(names[0]).reject(lacking, problem)

    def _find_ids(self) -> pd.Index | None:
        """The column that the options name, or else the row names."""
        how, grid = self.how, self._grid
        names = grid.index if _ROW_NAMES in how.id else grid.row_names
        names = None if _ROW_NAMES in how.drop else names
        found = next(filter(None, map(self._id_column, how.id)), None)
        if found is not None:
            column = found
            column.categories()  # refuses two spellings of one ID, which would pass for two
        elif names is not None and (how.id or not is_counting(names.tolist())):
            column = Column(self.file, "row names", names, np.empty(0), grid.rows, self.across)
        elif how.id and self._headed and self.role not in MATRICES and len(self.columns) > 1:
            raise self.lacks(how.id[0], how.option("id"))
        else:
            return None
        if (column.cells == "").any() and not how.id:
            raise ValueError(
                f"{self}: some row names are blank. Name the first column, or leave it out with "
                f"{how.option('drop', _ROW_NAMES)}; if each column is a sample, use "
                f"{how.option('samples_across', self.name)}."
            )
        gone = np.isin(column.cells, ["", "NA", "nan", "NaN"])
        column.reject(gone, "is missing; every sample needs its ID")
        return pd.Index(column.cells, dtype=object, name=found and found.name)

    def _id_column(self, name: str) -> Column | None:
        if self.role in MATRICES and self._headed and (found := matching(name, self._positions)):
            self._taken.add(found)
            return self._column(found)
        return self.take(name)

    def _find_targets(self) -> list[str]:
        target, several, usual = self.how.target, self.how.regression, self._grid.target
        if target is None and self.role == "labels":
            free = self._free() or selected(self.how.drop, self.columns)  # dropped from features
            if len(free) == 1 or (several and self.how.id):
                return free
        if target is None:
            return [usual] if usual and self.role in ("data", "labels") else []
        if target in self._beside or matching(target, self._positions):
            return [target]
        parts = [selected([part], self._free()) for part in target.split(",")]
        if several and all(parts):
            return [name for part in parts for name in part]
        return [usual] if usual and usual in self._beside else []

    def _require_same(self, column: Column, other: "Sheet", target: Column) -> None:
        """A column with the labels' name may be a feature: R calls every bare vector x."""
        labels: list[str | None] = target.cells.tolist()
        if self.ids is not None and other.ids is not None and not self.ids.equals(other.ids):
            labels = [*map(dict(zip(other.ids, labels, strict=True)).get, self.ids)]
        if len(labels) == len(column.cells):
            differs = [
                b is not None and spelling(a) != spelling(b) and not any(map(says_missing, (a, b)))
                for a, b in zip(column.cells, labels, strict=True)
            ]
            option = self.how.option
            column.reject(
                np.array(differs),
                f"is not that sample's label in {other}. If the column is a feature, rename it; "
                f"else match the files with {option('id')}, or use {option('drop', column.name)}",
            )

    def _by_position(self, schema: TableView) -> list[str | None]:
        """The model's columns in order, where there are no names to match; else nothing."""
        bare = schema.names is None or all(str(name).isdigit() for name in schema.names)
        if self._headed and schema.names is not None and not (bare and is_counting(self.columns)):
            return []
        self._refuse_numbers_as_header()
        if len(free := self._free()) == len(schema.kinds):
            columns = zip(free, schema.kinds, schema.categories, strict=True)
            values = (
                is_number(name) if kind == "number" else name in map(str, known)
                for name, kind, known in columns
            )
            self._refuse_header(any(values) and not is_counting(free))
            return [*free]
        if self._headed and schema.names is not None:
            return []
        raise ValueError(
            f"Without names to match, {self} must have just the model's {len(schema.kinds)} "
            f"columns, in order, but it has {len(free)}; leave the others out with "
            f"{self.how.option('target')} or {self.how.option('drop')}."
        )

    # A first row that is data would be lost, were it taken for a header.

    def _header_hint(self) -> str:
        numbers = sum(map(is_number, self.columns)) > len(self.columns) / 2
        return f" {header_hint(self.file)}" if numbers and self._assumed else ""

    def _refuse_header(self, is_data: bool) -> None:
        if is_data and self._assumed:
            raise ValueError(header_hint(self.file))

    def _refuse_numbers_as_header(self, whole_ones_pass: bool = False) -> None:
        """Whole numbers can be the names of columns, if the user has called one by its name."""
        names = self.columns
        numbers = all(map(is_value, names)) and any(map(is_number, names))
        whole = whole_ones_pass and all(map(str.isdigit, names))
        self._refuse_header(numbers and not (whole or is_counting(names)))

    def _refuse_words_as_header(self, column: Column) -> None:
        """A name that is one of its column's own categories, unless a word heads some numbers."""
        if self._assumed and not column.declared and (column.cells == column.name).any():
            numeric = np.flatnonzero(np.isfinite(self._grid.numbers).any(axis=0))
            self._refuse_header(all(is_value(self.columns[k]) for k in numeric))
