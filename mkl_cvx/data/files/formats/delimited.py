"""Delimited text: CSV, TSV, and the spaces of R's write.table and of numpy.savetxt.

pandas parses the cells. It fills up a short row in silence, so the rows are measured first.
"""

import io
import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from mkl_cvx._typing import Bools, Ints
from mkl_cvx.data.files.formats.content import File, Grid
from mkl_cvx.data.files.grid import Texts
from mkl_cvx.data.files.names import BLANK, is_counting, is_number, is_value, selected
from mkl_cvx.data.files.options import MATRICES

# Empty rows above the header, among which Excel may have named the separator.
_ABOVE = re.compile(r'(?:[ \t,;"]*\n)*(?:"?sep=(.)"?[ \t,;]*\n(?:[ \t,;"]*\n)*)?', re.IGNORECASE)
_ROW = re.compile(r'(?:"[^"]*"|[^\n])++')
_OTHER_FORMATS = {"libsvm": r"[^\s,;]+( +(\d+|qid):[^\s,;]+)+ *", "arff": r"(?i)@relation\b.*"}
# Other spellings of these marks come as text, and are found later.
_BLANKS = [*BLANK, *map(str.upper, BLANK), "NaN"]
_VERBATIM: dict[str, Any] = {"dtype": object, "na_filter": False}
# Before version 3.1, pandas' default conversion could be off in the last digit.
_EXACT = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}


def read(file: File) -> Grid:
    """The table from the first line that is not blank."""
    skipped = file.use("skip_rows")
    text = "".join(file.text().split("\n", skipped)[skipped:])
    above = _ABOVE.match(text)
    assert above is not None
    text = text[above.end() :]
    if re.match(r"# [^,;\t\n]*\n", text):  # numpy.savetxt puts # before its header
        text = text[2:]
    filled = (line[0] for line in _ROW.finditer(text) if line[0].strip(' \t,;"'))
    # The first two rows, with each quoted cell made a number, which can hold no separator.
    top = [re.sub(r'"[^"]*"', "0", line) for line in islice(filled, 2)] or [""]
    for kind, pattern in _OTHER_FORMATS.items():
        if re.fullmatch(pattern, top[0]):
            option = file.how.option("format", kind)
            raise ValueError(f"{file} looks like a file of {kind.upper()}; read it with {option}.")
    sep = file.use("sep") or above[1] or _separator(file, top[0], top[-1])
    if len((sep := sep.replace("\\t", "\t")).encode()) != 1:
        option = file.how.option("sep")
        raise ValueError(f"{file}: {option} must be one ASCII character; got {sep!r}.")
    return parse(file, text, sep, skipped + above[0].count("\n") + 1)


def parse(file: File, text: str, sep: str, first_row: int) -> Grid:
    """The table in some text, whose first line has that number in the file."""
    content = (text if text.endswith("\n") else text + "\n").encode()
    lengths, filled, trailing = _measure(file, content, sep, first_row)
    rows = np.arange(len(lengths)) + first_row
    file.check_shape(len(rows), 3 * int(lengths.max()))  # pandas needs the room of two numbers more
    wanted = file.kept(rows) & np.logical_or.accumulate(filled[::-1])[::-1]
    if not (kept := filled & wanted).any():
        after = f" after {file.how.option('skip_rows')}" * (file.how.skip_rows > 0)
        raise ValueError(f"{file} is empty{after}.")
    head = int(kept.argmax())
    width, below = int(lengths[head]), kept & (rows > rows[head])
    cells = partial(_cells, file, content, sep, lengths)
    top = np.frompyfunc(str.strip, 1, 1)(cells(kept, nrows=2, **_VERBATIM).values)
    named = np.flatnonzero(top[0] != "").max(initial=0) + 1
    if (wrong := below & ((lengths < named) | (lengths > width + 1))).any():
        raise _ragged(file, rows[head], rows[wrong][0], lengths[wrong][0], width)

    # R writes no cell above the row names.
    offset = bool(
        top[-1, width:].any() and (lengths > width)[below].all() and not trailing[below].any()
    )
    top[0] = np.roll(top[0], int(offset))
    headed = _has_header(file, top[:, (top != "").any(axis=0)], int(kept.sum()))
    names = top[0].tolist() if headed else [str(k + 1) for k in range(top.shape[1])]
    kept[head] = not headed
    if not kept.any():
        raise ValueError(f"{file} has a header but no rows.")
    if file.role == "labels" and file.how.labelled_only and width == 1:
        kept[head + 1 :] = wanted[head + 1 :]  # an empty row is then an empty label
    frame = _typed(file, partial(cells, kept), names, top[int(headed)])
    grid = Grid.of_frame(frame.reindex(columns=range(len(names))), file.how.decimal)
    if offset and not (headed and frame[0].is_unique and not (grid.numbers[:, 0] % 1 > 0).any()):
        raise _ragged(file, rows[head], rows[below][0], width + 1, width)
    if len(names) > width + offset and (extra := grid.written(width) != "").any():
        raise _ragged(file, rows[head], rows[kept][extra][0], width + 1, width)

    empty = tuple(rows[head:][(wanted & ~filled & ~kept)[head:]].tolist())
    grid = replace(grid, names=names, rows=rows[kept], index=None, empty=empty)
    grid = replace(grid, header="assumed" if headed else None)
    void = [k for k in np.flatnonzero(top[0] == "") if not (grid.written(k) != "").any()]
    return grid.only(columns=np.delete(np.arange(len(names)), void)) if void else grid


def _separator(file: File, head: str, second: str) -> str:
    """The mark that cuts the header and the next row alike; a comma may also stand in a name.

    pandas' own choice looks at the header alone, and may fall on any letter.
    """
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


def _measure(file: File, content: bytes, sep: str, first_row: int) -> tuple[Ints, Bools, Bools]:
    """For each row: its number of cells, whether any is filled, and whether the last is empty."""
    others = bytes(set(range(256)).difference(f'"\n{sep}'.encode()))
    marks = content.translate(None, others).replace(b'""', b"")
    if b'"' in marks:  # some quotes hold a separator or a line end
        content = _unquoted(file, content, sep, first_row)
        marks = content.translate(None, others + b'"')
    letters = np.frombuffer(content, np.uint8)
    ends = np.flatnonzero(letters == ord("\n"))
    starts, padding = np.r_[0, ends[:-1] + 1], list(f' \t"\n{sep}'.encode())
    filled = ~(np.isin(letters[starts], padding) & np.isin(letters[ends - 1], padding))
    for k in np.flatnonzero(~filled):
        filled[k] = bool(content[starts[k] : ends[k]].strip(bytes(padding)))
    if sep == " ":
        lengths = np.array([len(line.split()) for line in content.split(b"\n")[:-1]])
        return lengths, filled, np.zeros(len(ends), bool)
    lengths = np.diff(np.flatnonzero(np.frombuffer(marks, np.uint8) == ord("\n")), prepend=-1)
    return lengths, filled, letters[ends - 1] == ord(sep)


def _unquoted(file: File, content: bytes, sep: str, first_row: int) -> bytes:
    """The text with x for each quoted cell that is not empty. Only a cell's start opens a quote."""
    before = b" \t" if sep == " " else re.escape(sep.encode())
    if sep != " ":
        content = re.sub(rb' (?<![^%b\n] ) *+"' % before, b'"', content)
    opening = rb'"(?<![^%b\n]")(?!"[^"])' % before
    content = re.sub(opening + rb'(?:[^"]++|"")*+"', b"x", content)
    if unclosed := re.search(opening, content):
        row = first_row + content.count(b"\n", 0, unclosed.start())
        raise ValueError(f"{file}, row {row}: a quotation mark is never closed; remove it.")
    return content


def _cells(
    file: File, content: bytes, sep: str, lengths: Ints, rows: Bools, **options: Any
) -> pd.DataFrame:
    """The marked rows."""
    width = int(lengths[rows].max())
    return pd.read_csv(
        io.BytesIO(content),
        sep=r"\s+" if sep == " " else sep,
        decimal=file.use("decimal"),
        names=range(width),
        skiprows=np.flatnonzero(~rows).tolist(),
        skip_blank_lines=False,
        skipinitialspace=True,
        na_values=_BLANKS,
        keep_default_na=False,
        # Chunks are quicker, but each costs time for each column.
        low_memory=width < 1000 and "usecols" not in options,
        **_EXACT,
        **options,
    )


def _has_header(file: File, top: Texts, n_rows: int) -> bool:
    """Whether the first of the top two rows names the columns."""
    header, first, second = file.use("header"), top[0].tolist(), top[-1].tolist()
    if file.role in MATRICES and not header:  # a matrix is all numbers, so any text is a name
        named = first[0] == "" or not any(first[1:]) or not all(map(is_value, first[1:]))
        corner = not is_value(first[0]) and is_number(second[0])  # above numeric IDs
        return named or corner or (2 < len(first) != n_rows and is_counting(first))
    if header is False:  # of several files, some may still have one: words above numbers
        words = not any(map(is_value, [name for name in first[1:] if name] or first))
        return words and not is_number(first[0]) and any(map(is_number, second))
    return True


def _spelled(file: File, names: Collection[str]) -> list[str]:
    """The columns whose spelling counts, as the ID 007 is not 7: IDs, labels and categories."""
    how = file.how
    classes = None if how.regression else how.target or "*" * (file.role == "labels")
    patterns = [classes, how.groups, how.split, *how.id, *how.categorical, *how.sequences]
    return selected(filter(None, [*patterns, *how.as_text]), names)


def _typed(
    file: File, cells: Callable[..., pd.DataFrame], names: list[str], row: Texts
) -> pd.DataFrame:
    """The cells as numbers where they are numbers, but as text where their spelling counts."""
    spelled = {"", *(() if file.across else _spelled(file, names))}
    side = [int((row != "").argmax())] if file.across or file.role in MATRICES else []
    texts = [k for k, name in enumerate(names) if name in spelled] + side
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = cells(dtype=dict.fromkeys(texts, object))
    if file.across and _spelled(file, {str(cell).strip() for cell in frame[side[0]]}):
        return cells(**_VERBATIM)
    # Read again where NA may be meant, TRUE became a boolean, or only some chunks had words.
    others = (k for k, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiu")
    if again := [k for k in others if infer_dtype(frame[k], skipna=k not in texts) != "string"]:
        frame[again] = cells(usecols=again, **_VERBATIM)
    return frame


def _ragged(file: File, header: int, row: int, length: int, width: int) -> ValueError:
    option = file.how.option
    return ValueError(
        f"{file} does not match its header in row {header}: row {row} has {length} "
        f"{'cell' if length == 1 else 'cells'}, not {width}. If a title or comments stand above "
        f"the header, use {option('skip_rows')}; if that row is a note, "
        f"{option('drop_rows', [int(row)])}. Else check {option('sep')}, quote the cells that "
        "contain it, and give each row a cell for each column, even if blank."
    )
