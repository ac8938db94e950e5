"""Read a CSV or TSV file strictly: the clean file's result, or a message that names the cause."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import integer, listing

_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}
# A number as some locale or spreadsheet writes it: 1,5  1 234  12%  $3  (4).
_DRESSED_NUMBER = r"[-+−($€£'\s]*\d[\d.,'\s]*(?:[eE][-+]?\d+)?[%$€£)\s-]*"  # noqa: RUF001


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
        unquoted = re.sub(r'"[^"]*"', "", lines[first])
        sep = max(",;\t", key=unquoted.count) if sep is None else sep.replace("\\t", "\t")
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
        matches = [n for n in names if n == name] or [
            n for n in names if n.casefold() == name.casefold()
        ]
        if len(matches) != 1:
            hint = " If that is one cell, give the separator with --sep." if len(names) == 1 else ""
            raise ValueError(
                f"{self.path} has no column {name!r} ({role}); "
                f"its columns are {listing(names, 40)}.{hint}"
            )
        return str(matches[0])

    def text(self, name: str) -> Any:
        """A column of labels or categories."""
        column = self.cells[name]
        # "NA" may be a category, but a blank or "?" never is.
        self._reject(name, column.isin(["", "?"]), "is missing; fill it in or delete the row")
        return column

    def numbers(self, name: str) -> Any:
        """A numeric column."""
        column = self.cells[name]
        self._reject(
            name, column.str.casefold().isin(_MISSING), "is missing; fill it in or delete the row"
        )
        plain = column
        if self.decimal == ",":  # a point would be a thousands mark, which is ambiguous
            plain = column.str.replace(".", "?", regex=False).str.replace(",", ".", regex=False)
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
            table[name] = self.text(name).astype("category") if words else self.numbers(name)
        return pd.DataFrame(table).reset_index(drop=True)

    def _reject(self, name: str, bad: Any, problem: str) -> None:
        if bad.any():
            row = bad.idxmax()
            shown = repr(self.cells[name][row]) if self.cells[name][row] else "the value"
            raise ValueError(f"{self.path}, row {row}, column {name!r}: {shown} {problem}.")


def _with_header(path: Path, cells: Any) -> Any:
    header, row = cells.iloc[0], cells.index[0]
    if (header == "").any():
        raise ValueError(
            f"{path}, row {row}: column {(header == '').idxmax() + 1} has no name. If this row "
            "is a title, skip it with --skip-rows; if the column is a row index, delete it."
        )
    if header.duplicated().any():
        raise ValueError(
            f"{path}, row {row}: the header repeats {listing(header[header.duplicated()])}. "
            "The first row must give each column its own name."
        )
    if len(cells) == 1:
        raise ValueError(f"{path} has a header but no rows.")
    return cells.iloc[1:].set_axis(header.tolist(), axis=1)
