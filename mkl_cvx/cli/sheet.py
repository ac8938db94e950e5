"""Read a CSV or TSV file strictly: the clean file's result, or a message that names the cause."""

import io
import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import integer, listing

_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
# A number as some locale or spreadsheet writes it: 1,5  1 234  12%  $3  (4)  2.8 kg.
_DRESSED_NUMBER = r"\W{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?\D{0,4}"


@dataclass(frozen=True)
class Sheet:
    """Cells as trimmed text, indexed by their row in the file."""

    path: Path
    cells: Any
    decimal: str

    @classmethod
    def read(
        cls, path: Path, sep: str | None, decimal: str, encoding: str, skip_rows: int
    ) -> "Sheet":
        try:
            text = path.read_text(encoding=encoding)
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not in the encoding {encoding.removesuffix('-sig')} ({error}). Name "
                "it with --encoding, such as cp1252 or utf-16, or save it as UTF-8 CSV."
            ) from None
        except LookupError:
            raise ValueError(f"--encoding {encoding} is unknown; try cp1252 or utf-16.") from None
        if "\0" in text:
            raise ValueError(f"{path} holds zero bytes; if it is text, try --encoding utf-16-le.")
        lines = text.removeprefix("\ufeff").split("\n")
        skip = integer("--skip-rows", skip_rows, 0)
        first = next((k for k in range(skip, len(lines)) if lines[k].strip(' \t,;"')), None)
        if first is None:
            raise ValueError(f"{path} is empty{' after --skip-rows' if skip else ''}.")
        sep = _separator(lines[first:]) if sep is None else sep.replace("\\t", "\t")
        if len(sep) != 1:
            raise ValueError(f"--sep must be one character, or \\t; got {sep!r}.")
        try:
            source = io.StringIO("\n".join(lines[first:]))
            cells = pd.read_csv(
                source,
                sep=sep,
                header=None,
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            cause = re.sub(
                r"line (\d+)", lambda m: f"row {int(m[1]) + first}", str(error).split("error: ")[-1]
            )
            raise ValueError(
                f"{path} does not match its header in row {first + 1}: {cause.strip()}. If a title "
                "stands above the header, use --skip-rows; else check --sep, and quote the cells "
                "that contain it."
            ) from None
        cells = cells.apply(lambda column: column.str.strip())
        cells.index += first + 1
        cells = cells.loc[(cells != "").any(axis=1), (cells != "").any(axis=0)]
        return cls(path, _with_header(path, cells), decimal)

    def find(self, name: str, role: str) -> str:
        """The column of this name; letter case is ignored if that leaves no doubt."""
        names = list(self.cells.columns)
        matches = matching(name, names)
        if len(matches) != 1:
            hint = " If that is one cell, give the separator with --sep." if len(names) == 1 else ""
            raise ValueError(
                f"{self.path} has no column {name!r} ({role}); "
                f"its columns are {listing(names, 40)}.{hint}"
            )
        return str(matches[0])

    def text(self, name: str, literal: Collection[str] = ()) -> Any:
        """A column of labels or categories. Only a ``literal`` cell may read like "NA"."""
        column = self.cells[name]
        self._reject(name, column == "", "is missing; fill it in or delete the row")
        marks = column.str.casefold().isin(_MISSING) & ~column.isin(literal)
        self._reject(
            name, marks, "is missing; if it is a category, train with the column in --categorical"
        )
        return column

    def categories(self, name: str, declared: bool) -> Any:
        """A column of training labels or categories, each in one spelling unless it is declared."""
        if declared:
            return self.text(name, self.cells[name])
        first = self.text(name).drop_duplicates()
        keys = first.map(spelling)
        if (twin := keys.duplicated()).any():
            other = first[keys == keys[twin.idxmax()]].iloc[0]
            self._reject(name, twin, f"and {other!r} differ only in spelling; write it one way")
        self._reject(
            name,
            first == name,
            "repeats the header; delete the row, or add a header if there is none",
        )
        return self.cells[name]

    def numbers(self, name: str) -> Any:
        """A numeric column."""
        column = self.cells[name]
        self._reject(
            name, column.str.casefold().isin(_MISSING), "is missing; fill it in or delete the row"
        )
        plain = column.str.casefold().replace({"true": "1", "false": "0"})
        if self.decimal == ",":  # a point would be a thousands mark, which is ambiguous
            plain = plain.str.replace(".", "?", regex=False).str.replace(",", ".", regex=False)
        bad = ~np.isfinite(pd.to_numeric(plain, errors="coerce").astype(float))
        if (
            bad.any()
            and self.decimal == "."
            and re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", column[bad].iloc[0])
        ):
            self._reject(
                name,
                bad,
                "has a comma; if it is a decimal comma use --decimal , and if not remove it",
            )
        self._reject(
            name,
            bad,
            "is not a finite number; correct it, or train with the column in --categorical",
        )
        return plain.astype(float)

    def features(self, names: Iterable[str], categorical: Iterable[str]) -> Any:
        """A table in which a column is categorical only if declared so, or if it has no number."""
        declared, table = set(categorical), {}
        for name in names:
            column = self.cells[name]
            numeric = pd.to_numeric(column, errors="coerce").notna() | column.str.fullmatch(
                _DRESSED_NUMBER
            )
            words = name in declared or not numeric.any()
            table[name] = (
                self.categories(name, name in declared).astype("category")
                if words
                else self.numbers(name)
            )
        return pd.DataFrame(table).reset_index(drop=True)

    def _reject(self, name: str, bad: Any, problem: str) -> None:
        if bad.any():
            row = bad.idxmax()
            shown = repr(self.cells[name][row]) if self.cells[name][row] else "the value"
            raise ValueError(f"{self.path}, row {row}, column {name!r}: {shown} {problem}.")


def matching(name: str, names: Collection[str]) -> list[str]:
    """The name itself if present, else those that differ from it only in letter case."""
    return (
        [name] if name in names else [n for n in names if n.casefold() == name.strip().casefold()]
    )


def spelling(cell: Any) -> str:
    """One form for the ways of writing a category: TRUE and True, 1.0 and 1."""
    return re.sub(
        r"^([-+]?\d+)[.,]0*$", r"\1", unicodedata.normalize("NFKC", str(cell)).strip().casefold()
    )


def _separator(lines: list[str]) -> str:
    """The mark that cuts the header and the next row alike; a comma may also stand in a name."""
    rows = [re.sub(r'"[^"]*"', "", line) for line in lines[:50] if line.strip(' \t,;"')]
    alike = [mark for mark in "\t;," if 0 < rows[0].count(mark) == rows[:2][-1].count(mark)]
    return alike[0] if alike else max(",;\t", key=rows[0].count)


def _with_header(path: Path, cells: Any) -> Any:
    if cells.iloc[0, 0] == "" and cells.iloc[:, 0].is_unique and cells.shape[1] > 1:
        warnings.warn(f"{path}: the unnamed first column is left out as a row index.", stacklevel=2)
        cells = cells.iloc[:, 1:]
    header, row = cells.iloc[0], cells.index[0]
    if len(header) == 1 and re.search(r" \d+:\S", header.iloc[0]):
        raise ValueError(f"{path} looks like a LIBSVM file; read it with --format libsvm.")
    if (header == "").any():
        raise ValueError(
            f"{path}, row {row}: column {(header == '').idxmax() + 1} has no name. If this row "
            "is a title, skip it with --skip-rows; else name the column."
        )
    if header.duplicated().any():
        raise ValueError(
            f"{path}, row {row}: the header repeats {listing(header[header.duplicated()])}. "
            "The first row must give each column its own name."
        )
    if len(cells) == 1:
        raise ValueError(f"{path} has a header but no rows.")
    return cells.iloc[1:].set_axis(header.tolist(), axis=1)
