"""A table of named columns as a source: text, a workbook, ARFF, Parquet, or a frame of R's."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats
from mkl_cvx.data.files.columns import Column, Masked
from mkl_cvx.data.files.formats.content import File
from mkl_cvx.data.files.grid import Grid, Texts
from mkl_cvx.data.files.layout import header_hint, lay_out
from mkl_cvx.data.files.names import (
    all_matching,
    is_counting,
    is_number,
    is_value,
    matching,
    selected,
    spelled_apart,
)
from mkl_cvx.data.files.options import MATRICES
from mkl_cvx.data.files.source import Source
from mkl_cvx.data.files.strays import id_error, refuse_rows
from mkl_cvx.data.identifiers import id_columns, is_id_text
from mkl_cvx.data.matrices import looks_symmetric
from mkl_cvx.data.table_view import TableView

# What `id` and `drop` call the row names.
_ROW_NAMES = "index"
_NO_ID = frozenset({"", "NA", "nan", "NaN"})


class Sheet(Source):
    """Columns that are typed when they are asked for.

    The vectors ``beside`` the table in its file, and the levels of its index, can be labels or
    groups, but are never features. ``listed`` are the samples that the labels name.
    """

    def __init__(
        self,
        file: File,
        grid: Grid,
        beside: Mapping[str, Data] | None = None,
        listed: Collection[str] = (),
    ) -> None:
        super().__init__(file)
        grid, self.notes, self.annotation = lay_out(file, grid, listed)
        self._grid, self.columns, self.empty = grid, grid.names, list(grid.empty)
        self.headed, self.gaps = bool(grid.header), np.searchsorted(grid.rows, grid.empty).tolist()
        self._assumed = grid.header == "assumed" and self.how.header is None
        self._positions = {column: k for k, column in enumerate(self.columns)}
        self._levels = _named_levels(grid.index)
        self._beside = self._levels | dict(beside or {})
        self._declared: set[str] = set()  # as categorical, by the options
        self._taken = {*grid.aside, *self._levels}
        if self.role not in MATRICES:
            self._declared.update(file.pick("categorical", self.columns))
            self._taken.update(file.pick("drop", self.columns))
            file.pick("numeric", [*self.columns, *self._beside])
            refuse_rows(file, grid, self._measured())
        file.pick("drop", [_ROW_NAMES, *self._levels])
        self.ids = self._find_ids()

    def take(self, name: str) -> Column | None:
        if (found := matching(name, self._positions)) is not None and self.role not in MATRICES:
            self._taken.add(found)
            return self._column(found)
        if (found := matching(name, self._beside)) is None:
            return None
        values, rows, n = self._beside[found], self._grid.row_names, len(self._grid.rows)
        column = self._vector(found, values)
        named = Grid.of_frame(values).row_names if isinstance(values, pd.DataFrame) else None
        moved = named is not None and rows is not None and not np.array_equal(named, rows)
        if moved or len(column.values) != n:
            raise ValueError(
                f"The {len(column.values)} values of {name!r} are not those of the {n} rows of "
                f"{self}, in order. Give labels that have names as {self.how.option('labels')}; if "
                f"each column is a sample, use {self.how.option('samples_across', self.name)}."
            )
        return column

    def feature(self, name: str) -> Column | None:
        """Take the column with a name in the header, if it would otherwise be a feature."""
        found = self.headed and self.role not in MATRICES and matching(name, self._free())
        return self.take(found) if found else None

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
        self.targets = [column for name in self._find_targets() if (column := self.take(name))]
        if not self.targets:
            return None
        self._refuse_numbers_as_header(whole_ones_pass=self.how.target is not None)
        self._refuse_words_as_header(self.targets[0])
        found = [column.labels() for column in self.targets]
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
        self._refuse_numbers_as_header(whole_ones_pass=bool(self.targets))
        if not (free := self._free()):
            raise ValueError(
                f"{self} has no column besides the target; check {option('sep')} and "
                f"{option('drop')}."
            )
        texts = self.file.pick("sequences", free)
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
        self._refuse_blank_rows(free, values)
        generic = is_counting([name.removeprefix("V") for name in free])  # V1, V2, ... in R
        named = self.headed and (not generic or bool(self.how.id and free[0][0] != "V"))
        square = len(values) == len(free) and (self.file.training or looks_symmetric(values))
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
        if words:
            table = pd.concat([table, pd.DataFrame(words, dtype=object)], axis=1)
        self._refuse_blank_rows([name for name in names if name is not None], table)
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
        columns = (column for column in map(self._column, free) if not _has_fractions(column))
        found = {column.name: column.cells for column in columns}
        if self._grid.row_keys is not None and _ROW_NAMES not in self.how.drop:
            found[""] = self._grid.row_keys
        return {name: cells for name, cells in found.items() if len(set(cells)) == len(cells)}

    def _column(self, name: str) -> Column:
        return Column(self.file, self._grid, self._positions[name], name in self._declared)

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

    def _numbers(self, names: list[str], spare: Collection[str] = ()) -> Floats:
        """Columns of numbers. In a ``spare`` one, whatever is no number counts as blank."""
        at, whole = [self._positions[name] for name in names], names == self.columns
        values = self._grid.numbers if whole else self._grid.numbers[:, at]
        words = self._grid.has_text[at] & np.isnan(values).any(axis=0)
        others = np.flatnonzero(words | np.isinf(values).any(axis=0))
        values = values.copy() if whole and len(others) else values
        for k in others:
            if names[k] in spare:
                values[np.isinf(values[:, k]), k] = np.nan
            else:
                values[:, k] = self._column(names[k]).numbers()
        return values

    def _features(self, names: list[str]) -> pd.DataFrame:
        """A column is categorical only if it is declared so, or if it has no number."""
        option, has_text = self.how.option, self._grid.has_text
        meant = set(selected(self.how.numeric, names)) - self._declared
        asked = {*compress(self.columns, has_text), *self._declared}
        columns = (self._column(name) for name in names if name in asked)
        words = {each.name: each for each in columns if not each.is_numeric(each.name in meant)}
        for name, column in words.items():
            self._refuse_words_as_header(column)
            filled = ~column.blank
            if not column.declared and is_id_text(name, column.count(filled), int(filled.sum())):
                escape = f"for strings such as DNA, {option('sequences', name)}, and for categories"
                raise id_error(self.file, name, f"{escape}, {option('categorical', name)}")
        numeric = [name for name in names if name not in words]
        table = pd.DataFrame(self._numbers(numeric), columns=numeric, copy=False)
        self._refuse_strays(table.drop(columns=[*meant - {*words}]) if meant else table)
        if words:
            categories = {name: column.categories() for name, column in words.items()}
            table = pd.concat([table, pd.DataFrame(categories)], axis=1)[names]
        self._refuse_blank_rows(names, table)
        if stated := [name for name in names if name in meant or name in self._declared]:
            table.attrs["features"] = stated  # so that a bank of kernels does not ask again
        return table

    def _refuse_strays(self, table: pd.DataFrame) -> None:
        """Refuse columns of numbers that are no measurements."""
        names, values, option = [*table], table.to_numpy(float), self.how.option
        for name in id_columns(names, values):
            raise id_error(self.file, name, f"if it is a measurement, {option('numeric', name)}")
        square = len(names) == len(values) > 2
        named = square and self.ids is not None and set(names) == set(self.ids)
        if named or (self.role == "data" and len(names) > 3 and looks_symmetric(values)):
            what = "a column for each of its samples" if named else "a symmetric matrix"
            raise ValueError(
                f"{self} has {what}. If it compares the samples, give it as {option('gram')} or "
                f"{option('distances')}; if these are features, use {option('numeric', '*')}."
            )

    def _refuse_blank_rows(self, names: list[str], table: Data) -> None:
        """A sample with no value at all lacks the view."""
        if self.how.missing == "error" and len(names) > 1:
            problem = f"is missing, like all of that sample. {self.how.if_missing()[:-1]}"
            lacking = np.asarray(pd.isna(table).all(axis=1))
            self._column(names[0]).reject(lacking, problem)

    def _find_ids(self) -> pd.Index | None:
        """The column that the options name, or else the row names."""
        how, grid = self.how, self._grid
        if column := next(filter(None, map(self._id_column, how.id)), None):
            ids = pd.Index(column.cells, dtype=object, name=column.name)
            gone = ids.isin([""] if column.nominal else _NO_ID)
            column.reject(gone, "is missing; every sample needs its ID")
            if not spelled_apart(column.cells.tolist()):
                column.require_one_spelling(~gone)
            return ids
        names = grid.row_keys if _ROW_NAMES in how.id else grid.row_names
        several = grid.index is not None and grid.index.nlevels > 1
        # An index that the options name as the labels or the split does not name the rows.
        other_use = selected(filter(None, (how.target, how.split)), self._levels) and not several
        if names is None or _ROW_NAMES in how.drop or other_use:
            if how.id and self.headed and self.role not in MATRICES and len(self.columns) > 1:
                raise self.lacks(how.id[0], how.option("id"))
            return None
        if not how.id and is_counting(names):
            return None
        self.index, ids = grid.index if several else None, pd.Index(names, dtype=object)
        if (gone := ids.isin(_NO_ID if grid.header == "assumed" else [""])).any():
            raise ValueError(
                f"{self}, row {grid.rows[gone][0]}: its name is missing. Give every sample its "
                f"ID, or leave the row names out with {how.option('drop', _ROW_NAMES)}; if each "
                f"column is a sample, use {how.option('samples_across', self.name)}."
            )
        return ids

    def _id_column(self, name: str) -> Column | None:
        if self.role in MATRICES and self.headed and (found := matching(name, self._positions)):
            self._taken.add(found)
            return self._column(found)
        return self.take(name)

    def _find_targets(self) -> list[str]:
        """The names of the labels: by the option, or all of a file of labels, or the format's."""
        target, usual = self.how.target, self._grid.target
        if target is not None:
            # Several data sets may share the option, and a bundled one has its own labels.
            return self._named(target, self._free()) or [
                name for name in self._beside if name == usual
            ]
        free = self._free() or selected(self.how.drop, self.columns)  # dropped from the features
        if self.role == "labels" and (len(free) == 1 or (self.how.regression and self.how.id)):
            return free
        return self._named(usual, self.columns) if usual and self.role in ("data", "labels") else []

    def _named(self, target: str, among: list[str]) -> list[str]:
        """One name; or, in a regression, those that a list of patterns picks among some."""
        if matching(target, self._positions) or matching(target, self._beside):
            return [target]
        parts = [selected([part], among) for part in target.split(",")]
        return (
            [name for part in parts for name in part] if self.how.regression and all(parts) else []
        )

    def _by_position(self, schema: TableView) -> list[str | None]:
        """The model's columns in order, where there are no names to match; else nothing."""
        bare = schema.names is None or all(str(name).isdigit() for name in schema.names)
        if self.headed and schema.names is not None and not (bare and is_counting(self.columns)):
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
        if self.headed and schema.names is not None:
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
        numbers = self.how.regression and column in self.targets
        if self._assumed and not (column.declared or numbers) and column.name in column.levels:
            numeric = np.flatnonzero(np.isfinite(self._grid.numbers).any(axis=0))
            self._refuse_header(all(is_value(self.columns[k]) for k in numeric))


def _has_fractions(column: Column) -> bool:
    return bool((np.abs(np.modf(column.values)[0]) > 0).any())


def _named_levels(index: pd.Index | None) -> dict[str, pd.DataFrame]:
    """The levels of an index that have names, each as a frame of one column."""
    if index is None:
        return {}
    levels = {str(name): k for k, name in enumerate(index.names) if name is not None}
    return {name: pd.DataFrame({name: index.get_level_values(k)}) for name, k in levels.items()}
