"""Delimited text: CSV, TSV, and the spaces of R's write.table and of numpy.savetxt."""

import io
import re
from typing import Any

import pandas as pd

from mkl_cvx._checks import integer
from mkl_cvx.data.files.formats.content import File, Grid
from mkl_cvx.data.files.names import could_be_ids, is_number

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
    if _lacks_corner(lines, sep):
        lines[0] = '""' + sep + lines[0]
    try:
        return Grid(_parsed(lines, sep), first + 1)
    except pd.errors.ParserError as error:
        cause = str(error).split("error: ")[-1].strip()
        cause = re.sub(r"line (\d+)", lambda found: f"row {int(found[1]) + first}", cause)
        raise ValueError(
            f"{file} does not match its header in row {first + 1}: {cause}. If a title stands "
            f"above the header, use {how.option('skip_rows')}; else check {how.option('sep')}, "
            "and quote the cells that contain it."
        ) from None


def _parsed(lines: list[str], sep: str) -> Any:
    return pd.read_csv(
        io.BytesIO("\n".join(lines).encode()),
        sep=sep,
        header=None,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    ).to_numpy()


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


def _lacks_corner(lines: list[str], sep: str) -> bool:
    """Whether each row starts with a name for which the header has no cell, as R writes it."""
    filled = [line for line in lines if line.strip(_BLANK)]
    widths = [len(re.split(f"{re.escape(sep)} *", re.sub(r'"[^"]*"', "0", x))) for x in filled[:2]]
    if widths[-1] != widths[0] + 1:
        return False
    try:
        body = _parsed(filled[1:], sep)
    except pd.errors.ParserError:
        return False
    return bool(could_be_ids(body[:, 0]) and any(body[:, -1]))
