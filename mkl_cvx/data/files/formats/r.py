"""R's .rda, .RData and .rds files, which rdata parses without evaluating anything.

Only the objects that are asked for are converted, so a function or a fitted model beside them does
no harm. Their attributes are applied here, because rdata's conversion drops the names of a
character vector and the repeated columns of a data frame.
"""

import codecs
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from rdata import parser
from scipy import sparse
from scipy.spatial.distance import squareform

from mkl_cvx._typing import Data
from mkl_cvx.data.files.formats.content import File, Matrix, Variables
from mkl_cvx.data.files.grid import Texts
from mkl_cvx.data.files.names import matching
from mkl_cvx.data.files.options import Options

_COMPRESSION = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz"}
_ONLY = "object"  # the name of what an .rds file holds, unless that is a list
_VECTORS = ("LGL", "INT", "REAL", "STR")
_MATRIX_CLASSES = ("dgCMatrix", "dgTMatrix", "dsCMatrix", "dgeMatrix", "dsyMatrix", "dpoMatrix")
_PER_DAY = {"secs": 86400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}
_Expansion = Callable[[parser.RObject], tuple[parser.RObjectInfo, object]]


def read(file: File) -> Variables:
    """The object at the path FILE:list/item, or the only one; and any that the options name."""
    how, part = file.how, (file.part or "").strip("/")
    objects = dict(_objects(_parse(file), "", set()))
    inside = [path for path in objects if not part or path.startswith(f"{part}/")]
    frame, _, column = part.rpartition("/")
    if path := matching(part, objects) or (inside[0] if len(inside) == 1 else None):
        values = {path: objects[path].value(file, path.rpartition("/")[2])}
    elif (table := objects.get(frame or _ONLY)) and column in dict(table.items()):
        path, values = part, {part: table.value(file, frame)[[column]]}
    else:
        shapes = {path: objects[path].shape() for path in inside or objects}
        raise file.choose(shapes, "has several objects" if inside else f"has no object {part!r}")
    for name in filter(None, (how.target, how.groups, how.split, *how.id)):
        beside = objects.get(f"{path.rpartition('/')[0]}/{name}") or objects.get(name)
        if beside is not None and len(beside.shape()) == 1:
            values.setdefault(name, beside.value(file, name))
    return Variables(values, data=path)


class _Object:
    """An R object as rdata parsed it."""

    def __init__(self, node: parser.RObject, encoding: str) -> None:
        self.node = node.referenced_object or node
        self.type, self.encoding = self.node.info.type.name, encoding
        attributes = self.node.attributes
        self.attributes = dict(_Object(attributes, encoding).items()) if attributes else {}
        self.classes = (
            set(self.attributes["class"].cells()) if "class" in self.attributes else set()
        )

    def items(self) -> Iterator[tuple[str, "_Object"]]:
        """The members of a list or an environment, or the slots of an S4 object, by name."""
        node = self.node
        if self.type == "VEC":
            names = self.attributes["names"].cells() if "names" in self.attributes else None
            for k, member in enumerate(node.value):
                yield (names is not None and names[k]) or str(k + 1), self._inner(member)
        elif self.type == "ENV":
            buckets = [bucket for _, bucket in self._inner(node.value.hash_table).items()]
            for bucket in (self._inner(node.value.frame), *buckets):
                yield from bucket.items()
        elif self.type == "S4":
            yield from (slot for slot in self.attributes.items() if slot[0] != "class")
        while node.info.type.name == "LIST" and node.tag is not None:  # a chain of named pairs
            yield self._text(self._inner(node.tag).node.value) or "", self._inner(node.value[0])
            node = node.value[1]

    def is_data(self) -> bool:
        """Whether this is a vector, a matrix or a data frame."""
        frame = self.type == "VEC" and "row.names" in self.attributes
        return frame or self.type in _VECTORS or bool(self.classes & {*_MATRIX_CLASSES})

    def shape(self) -> tuple[int, ...]:
        """The lengths of the axes."""
        if self.type == "VEC":
            lengths = [column.shape()[0] for _, column in self.items() if column.is_data()]
            return max(lengths, default=0), len(self.node.value)
        if "dist" in self.classes:
            return (int(self.attributes["Size"].cells()[0]),) * 2
        dim = self.attributes.get("dim") or self.attributes.get("Dim")
        return tuple(map(int, dim.cells())) if dim else (len(self.node.value),)

    def cells(self) -> Data:
        """The entries of a vector, with NA as NaN or None. A factor gives a Categorical."""
        values = self.node.value
        if self.type == "STR":
            return np.array([*map(self._text, values)], dtype=object)
        if "factor" in self.classes:
            levels = np.array([None, *self.attributes["levels"].cells()], dtype=object)
            return pd.Categorical(levels[np.ma.filled(values, 0)])
        if "integer64" in self.classes:  # the bits of integers, of which the least is NA
            values = np.ma.masked_equal(values.view(np.int64), -(2**63))
        if values.dtype.kind == "f":  # NA is a signalling NaN, at which NumPy would warn
            values = np.where(np.isnan(values), np.nan, values)
        if self.classes & {"POSIXct", "difftime"}:  # as days, which is what a Date holds
            units = self.attributes["units"].cells()[0] if "difftime" in self.classes else "secs"
            return np.ma.filled(values.astype(float), np.nan) / _PER_DAY[units]
        if not np.ma.is_masked(values):
            return np.ma.getdata(values)
        blank = np.nan if values.dtype == np.int32 else np.array(None)
        return np.where(values.mask, blank, values.data)

    def value(self, file: File, name: str) -> Data:
        """A DataFrame, with a vector under its ``name``; or a matrix, if its axes have no names."""
        shape = self.shape()
        if self.type == "VEC":
            return self._frame(file)
        matrix, (rows, columns) = self._matrix(file, shape), self._axes()
        index = pd.RangeIndex(1, shape[0] + 1) if rows is None else rows
        if len(shape) == 1:
            return pd.DataFrame({name: self._column()}, index)
        if rows is None and columns is None and matrix.dtype != object:
            return matrix
        if len(shape) > 2:
            raise ValueError(f"{file} has {len(shape)} axes with names; save a list of matrices.")
        columns = np.arange(shape[1]) + 1 if columns is None else columns
        return pd.DataFrame(file.dense(matrix), index, columns)

    def _matrix(self, file: File, shape: tuple[int, ...]) -> Matrix:
        if "dist" in self.classes:
            return squareform(self.cells())
        if self.type != "S4":
            return self.cells() if len(shape) == 1 else np.reshape(self.cells(), shape, order="F")
        file.check_shape(sum(shape))
        slots = {name: slot.cells() for name, slot in self.items() if slot.type in _VECTORS}
        if "j" in slots:
            return sparse.coo_array((slots["x"], (slots["i"], slots["j"])), shape)
        if "p" in slots:
            matrix = sparse.csc_array((slots["x"], slots["i"], slots["p"]), shape)
            matrix.check_format()
            if "uplo" not in slots:
                return matrix
        matrix = file.dense(matrix) if "p" in slots else slots["x"].reshape(shape, order="F")
        if "uplo" in slots:  # a symmetric matrix, of which one triangle counts
            upper = np.triu(matrix if slots["uplo"][0] == "U" else matrix.T)
            return upper + np.triu(upper, 1).T
        return matrix

    def _axes(self) -> list[Texts | None]:
        """The names along the first two axes, or None."""
        given = self.attributes
        if axes := given.get("dimnames") or given.get("Dimnames"):
            found = [axis.cells() if axis.is_data() else None for _, axis in axes.items()]
            return [*found, None][:2]
        labels = given.get("Labels") or given.get("names")
        return [labels.cells() if labels else None] * 2

    def _column(self) -> Data:
        """A vector of strings is text, even where it says 1 or NA."""
        return pd.Categorical(self.cells()) if self.type == "STR" else self.cells()

    def _frame(self, file: File) -> pd.DataFrame:
        names, columns = [], []
        for name, column in self.items():
            if column.type not in _VECTORS:
                raise ValueError(f"{file}: the column {name!r} is a list; save it without that.")
            if len(shape := column.shape()) == 1:
                names.append(name)
                columns.append(column._column())
            else:  # a matrix, such as a spectrum, in one column
                given = column._axes()[1]
                labels = range(1, shape[1] + 1) if given is None else given
                names += [f"{name}.{label}" for label in labels]
                columns += list(column.cells().reshape(-1, shape[0]))
        frame = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
        rows = self.attributes["row.names"].cells()
        numbered = len(rows) == 2 and rows.dtype != object and np.isnan(rows[0])  # R's short form
        return frame.set_axis(pd.RangeIndex(1, len(frame) + 1) if numbered else rows)

    def _inner(self, node: parser.RObject) -> "_Object":
        return _Object(node, self.encoding)

    def _text(self, node: parser.RObject) -> str | None:
        latin = node.info.gp & 4  # the flag with which R marks a string as Latin-1
        encoding = "latin-1" if latin else "utf-8" if node.info.gp & 8 else self.encoding
        return None if node.value is None else str(node.value.decode(encoding))


def _objects(found: _Object, path: str, seen: set[int]) -> Iterator[tuple[str, _Object]]:
    """The data in an object, by path. An environment may hold itself."""
    if found.is_data():
        yield path or _ONLY, found
    elif id(found.node) not in seen:
        seen.add(id(found.node))
        for name, member in found.items():
            if not name.startswith("."):  # hidden, as in R
                yield from _objects(member, f"{path}/{name}" if path else name, seen)


def _parse(file: File) -> _Object:
    def sequence(expand: _Expansion, state: parser.RObject) -> tuple[parser.RObjectInfo, object]:
        """R saves 1:n as three numbers, whatever n is. rdata cuts a descending one short."""
        n, start, step = state.value
        file.check_shape(5 * int(n))
        info, values = expand(state)
        return info, (start + step * np.arange(n)).astype(np.asarray(values).dtype)

    with file.path.open("rb") as stream:
        start = stream.read(8)
    ending = next((end for magic, end in _COMPRESSION.items() if start.startswith(magic)), None)
    content = file.unpacked(ending)
    if content.startswith(tuple(_COMPRESSION)):  # rdata would unpack it, with no limit
        raise ValueError(f"{file.path} is compressed twice; unpack it once.")
    compact = {
        name: partial(sequence, expand) if name.startswith(b"compact") else expand
        for name, expand in parser.DEFAULT_ALTREP_MAP.items()
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the ending of the name
        try:
            parsed = parser.parse_data(content, altrep_constructor_dict=compact)
        except (NotImplementedError, ValueError) as error:
            if "RObjectType" not in str(error):
                raise
            raise ValueError(
                f"{file.path} is damaged, or holds what cannot be read outside R, such as raw "
                f"bytes or a package's function ({error}). In R, save just the data with saveRDS."
            ) from None
    return _Object(parsed.object, _encoding(file, parsed.extra.encoding))


def _encoding(file: File, native: str | None) -> str:
    """That of the strings that R has not marked: the option, or what the file's header names."""
    if (given := file.use("encoding")) != Options.encoding:
        return str(given)
    try:
        name = codecs.lookup(native or "utf-8").name
    except LookupError:
        return "utf-8"
    return "utf-8" if name == "ascii" else name
