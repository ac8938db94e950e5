"""Delimited text: CSV, TSV, and the spaces of R's write.table and of numpy.savetxt."""

import csv
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx.data.files.formats.content import MAX_TEXT_BYTES, TEXT, File, Grid
from mkl_cvx.data.files.names import could_be_ids, is_number
from mkl_cvx.execution import check_dense

_BLANK = ' \t,;"'


def read(file: File) -> Grid:
    """The cells of the file, from its first line that is not blank."""
    how = file.how
    lines = file.text().removesuffix("\n").split("\n")
    skip = integer(how.option("skip_rows"), how.skip_rows, 0)
    first = next((k for k in range(skip, len(lines)) if lines[k].strip(_BLANK)), None)
    if first is None:
        raise ValueError(f"{file} is empty{' after ' + how.option('skip_rows') if skip else ''}.")
    lines = lines[first:]
    while not lines[-1].strip(" "):
        lines.pop()
    if lines[0].startswith("# ") and not set(lines[0]) & set(",;\t"):  # numpy.savetxt's header
        lines[0] = lines[0][2:]
    # The first rows, with each quoted cell made a number, which can hold no separator.
    rows = [re.sub(r'"[^"]*"', "0", line) for line in lines[:50] if line.strip(_BLANK)]
    if re.fullmatch(r"\S+(\s+\d+:\S+)+\s*", rows[0]) and not set(rows[0]) & set(",;\t"):
        raise ValueError(
            f"{file} looks like a LIBSVM file; read it with {how.option('format', 'libsvm')}."
        )
    sep = _separator(rows, file) if how.sep is None else how.sep.replace("\\t", "\t")
    if len(sep) != 1:
        raise ValueError(f"{how.option('sep')} must be one character, or \\t; got {sep!r}.")
    if sep == " ":
        lines = [line.strip(" ") for line in lines]
    return Grid(_cells(file, lines, sep, first + 1), first + 1)


def _cells(file: File, lines: list[str], sep: str, first_row: int) -> Any:
    """The table, with short rows filled up. R writes no header cell above its row names."""
    rows = _rows(lines, sep)
    width = len(row := next(rows))
    check_dense((len(lines), 2 * width))  # a cell takes the room of two numbers
    cells = np.zeros((len(lines) + 1, width + 1), TEXT)
    cells[0, :width], lengths = row, [width]
    for k, row in enumerate(rows, 1):
        cells[k, : len(row)] = row[: width + 1]
        lengths.append(len(row))
    cells = cells[: len(lengths) - 1]
    if row:
        raise ValueError(
            f"{file}, row {first_row + len(cells)}: a quotation mark is never closed; remove it."
        )
    if max(lengths) == width:
        return cells[:, :width]
    body = np.flatnonzero((cells[1:] != "").any(axis=1)) + 1
    named = len(body) and max(lengths) == lengths[body[0]] == width + 1
    if named and could_be_ids(cells[body, 0]) and any(cells[body, -1]):
        cells[0] = ["", *cells[0, :width]]
        return cells
    k, option = next(k for k, length in enumerate(lengths) if length > width), file.how.option
    raise ValueError(
        f"{file} does not match its header in row {first_row}: row {first_row + k} has "
        f"{lengths[k]} cells, not {width}. If a title stands above the header, use "
        f"{option('skip_rows')}; else check {option('sep')}, and quote the cells that contain it."
    )


def _rows(lines: list[str], sep: str) -> Iterator[list[str]]:
    """The cells of each row, and then an empty row, unless an open quotation swallows it."""
    usual = csv.field_size_limit(int(MAX_TEXT_BYTES))  # a cell may hold a genome
    try:
        ended = (f"{line}\n" for line in [*lines, ""])
        yield from csv.reader(ended, delimiter=sep, skipinitialspace=True)
    finally:
        csv.field_size_limit(usual)


def _separator(rows: list[str], file: File) -> str:
    """The mark that cuts the header and the next row alike; a comma may also stand in a name."""
    head, second = rows[0], rows[:2][-1]
    words = second.split()
    commas_are_decimal = file.how.decimal == "," and all(map(is_number, words))
    marks = "\t;" if commas_are_decimal and "," not in head.strip("0123456789, -") else "\t;,"
    if alike := [mark for mark in marks if 0 < head.count(mark) == second.count(mark)]:
        return alike[0]
    if any(mark in head for mark in marks):
        return max(reversed(marks), key=head.count)
    # A name or a label may hold a space, so a file that calls itself CSV needs stronger evidence.
    spaced = len(words) > 1 and len(words) - len(head.split()) in (0, 1) and "\t" not in second
    if spaced and (file.suffix not in (".csv", ".tsv") or sum(map(is_number, words)) > 1):
        return " "
    return max(reversed(marks), key=second.count)
