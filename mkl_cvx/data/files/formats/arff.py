"""Weka's ARFF, dense or sparse, as "ARFF (stable version)" in the Weka wiki describes it.

SciPy's reader takes the quoting of every row from the first, and ignores cells past the last
attribute, weights among them. So the lines are split here. KEEL's dialect is read too.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data
from mkl_cvx.data.files.formats.content import File, Grid
from mkl_cvx.data.files.grid import Texts, as_numbers

# A quoted value, a bare one, a comment, or one mark. Commas and spaces only part them.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}%'"][^\s,{}%]*|%.*|[^\s,]""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "integer", "real")
_TYPE = re.compile(r"(numeric|integer|real|string|date)(\[.*)?")  # KEEL adds a range
# An attribute is numeric, a string or a date, or else the list of its nominal values.
Kind = str | list[str]


def read(file: File) -> Grid:
    """The instances, under the names of the attributes. As in Weka, the last is the class."""
    lines = _lines(file)
    names, kinds, listed = _attributes(file, lines)
    instances = list(lines)
    file.check_shape(len(instances), 4 * len(names))
    cells, weights = np.empty((len(instances), len(names)), object), []
    for row, (line, tokens) in zip(cells, instances, strict=True):
        weighted = len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}")
        weights.append(tokens[-2] if weighted else "1")
        row[:] = _values(f"{file}, line {line}", tokens[:-3] if weighted else tokens, kinds)
    rows = np.array([line for line, _ in instances], dtype=int)
    sizes = as_numbers(np.array(weights, object))
    if (sizes != sizes[:1]).any():
        k = int(np.argmax(sizes != 1))
        raise ValueError(
            f"{file}, line {rows[k]}: the instance has the weight {weights[k]}, and weights are "
            "not read from files. Remove them, and pass them to fit as sample_weight."
        )
    columns = {}
    for k, kind in enumerate(kinds):
        columns[k], wrong = _typed(cells[:, k], kind)
        if wrong.any():
            raise ValueError(
                f"{file}, line {rows[wrong][0]}: the attribute {names[k]!r} is declared as "
                f"{kind if isinstance(kind, str) else listing(kind)}, but has the value "
                f"{cells[wrong, k][0]!r}. Correct it, or write ? for a missing one."
            )
    grid = Grid.of_frame(pd.DataFrame(columns).set_axis(names, axis=1))
    outputs = listed.get("@output", [])
    aside = {*outputs, *(name for name in names if name not in listed.get("@input", names))}
    return replace(grid, rows=rows, index=None, target=",".join(outputs or names[-1:]), aside=aside)


def _typed(cells: Texts, kind: Kind) -> tuple[Data, Bools]:
    """An attribute's values, and which of them are not of its kind."""
    if kind in _NUMERIC:
        numbers = as_numbers(cells)
        exact = not (np.abs(numbers) > 2**53).any()
        return numbers if exact else cells, np.isnan(numbers) & ~np.isin(cells, ["", "NaN"])
    known = ["", *kind] if isinstance(kind, list) else cells
    values, wrong = pd.Categorical(cells), ~pd.Index(cells).isin(known)
    if kind == "date":  # dates in another form than ISO 8601 stay text
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        values = dates if (dates.notna() == (cells != "")).all() else values
    return values, wrong


def _lines(file: File) -> Iterator[tuple[int, list[str]]]:
    """The number and the tokens of each line that has any."""
    for number, line in enumerate(file.text().split("\n"), 1):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        if "'" in tokens or '"' in tokens:
            raise ValueError(f"{file}, line {number}: a quotation mark is never closed; remove it.")
        if tokens:
            yield number, tokens


def _attributes(
    file: File, lines: Iterator[tuple[int, list[str]]]
) -> tuple[list[str], list[Kind], dict[str, list[str]]]:
    """Read the header, up to @data: the names, their kinds, and KEEL's @inputs and @outputs."""
    names: list[str] = []
    kinds: list[Kind] = []
    listed: dict[str, list[str]] = {}
    for number, (keyword, *tokens) in lines:
        match keyword.lower(), *tokens:
            case "@data", *_ if names:
                return names, kinds, listed
            case ("@input" | "@inputs" | "@output" | "@outputs") as role, *given:
                listed[role.removesuffix("s")] = [*map(_unquoted, given)]
                if unknown := set(map(_unquoted, given)).difference(names):
                    raise ValueError(f"{file}, line {number}: {listing(unknown)} is no attribute.")
                continue
            case "@relation", *_:
                continue
            case "@attribute", name, "{", *values, "}" if values:
                kinds.append([*map(_unquoted, values)])
            case "@attribute", name, kind, *_ if found := _TYPE.fullmatch(kind.lower()):
                kinds.append(found[1])
            case _:
                raise ValueError(
                    f"{file}, line {number}: ARFF has @attribute NAME TYPE here, where the type is "
                    "numeric, string, date or {a, b, ...}, and a name with spaces is quoted."
                )
        names.append(_unquoted(name))
    raise ValueError(f"{file} is not an ARFF file: it has no line @data.")


def _values(place: str, tokens: list[str], kinds: list[Kind]) -> list[str]:
    """One instance. A sparse one lists pairs of index and value, and omits what is coded as 0."""
    if tokens[0] != "{":
        if len(tokens) != len(kinds):
            raise ValueError(
                f"{place} has {len(tokens)} values for {len(kinds)} attributes. Write ? for a "
                "missing value, and quote one that holds a space, a comma or %."
            )
        return [*map(_unquoted, tokens)]
    indices, given = tokens[1:-1:2], tokens[2:-1:2]
    known = all(index.isdecimal() and int(index) < len(kinds) for index in indices)
    if not (known and tokens[-1] == "}" and len(set(indices)) == len(indices) == len(given)):
        raise ValueError(
            f"{place}: a sparse instance is {{index value, ...}}, with each index once, from 0 to "
            f"{len(kinds) - 1}."
        )
    values = [kind[0] if isinstance(kind, list) else "0" * (kind in _NUMERIC) for kind in kinds]
    for index, token in zip(indices, given, strict=True):
        values[int(index)] = _unquoted(token)
    return values


def _unquoted(token: str) -> str:
    if token[0] not in "'\"":
        return "" if token in ("?", "<null>") else token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
