"""The saved-model file: an .npz archive of arrays, and one JSON document that refers to them."""

import datetime
import io
import json
import math
import zipfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.lib import format as npy
from numpy.typing import NDArray
from scipy import sparse

from mkl_cvx._files import PathLike, replacing

VERSION = 4

# A part of the document. Its values are records, lists, arrays, and the cells of tables.
Record: TypeAlias = dict[str, Any]
Arrays: TypeAlias = dict[str, NDArray[Any]]
# The name of each array by its place in memory, so that one that records share is written once.
_Members: TypeAlias = dict[object, tuple[str, NDArray[Any]]]

# Our files are not compressed. One that someone has compressed may grow so much, and no more.
_MOST_GROWTH, _ANY_SIZE = 100, 1e8
_HEADERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


class CannotSaveError(ValueError):
    """A value is code, or of a type that the format lacks."""

    def __init__(self, value: object) -> None:
        self.value = value
        super().__init__(
            f"Cannot save a model that holds {value!r}: the file holds no code, so no callable "
            "kernel, and no machine, label or category of a class of your own. Use built-in "
            'kernels or kernels="precomputed", and labels that are text; or pickle the model.'
        )


def write(document: Record, path: PathLike) -> None:
    """Write a document atomically. Only a saved model is ever replaced."""
    members: _Members = {}
    text = json.dumps(to_json(document, members), allow_nan=False).encode()
    arrays = dict(members.values())
    with replacing(path, is_saved_model) as file:
        np.savez(file, allow_pickle=False, model=np.frombuffer(text, np.uint8), **arrays)


def is_saved_model(path: Path) -> bool:
    """Whether a file is a saved model of any format."""
    try:
        with zipfile.ZipFile(path) as archive, archive.open("model.npy") as member:
            return b'{"format": "mkl_cvx.' in member.read(1024)
    except Exception:  # as in `load`, other bytes can raise anything
        return False


def read(file: BinaryIO) -> tuple[Record, Arrays]:
    """The JSON and the arrays. No declared size is trusted, and every checksum is verified."""
    size = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if (total := sum(m.file_size for m in members)) > max(_MOST_GROWTH * size, _ANY_SIZE):
            raise ValueError(f"its {size:,} bytes would unpack to {total:,}")
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("its compression is not NumPy's")
        arrays = {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
    return json.loads(arrays.pop("model").tobytes()) if "model" in arrays else {}, arrays


def to_json(value: object, arrays: _Members) -> Any:
    """Strict JSON, in which any other value is {"$": tag, "value": ...}; ``arrays`` is added to."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = pd.Series([value]).iloc[0]
    match value.item() if isinstance(value, np.generic) else value:
        case float() as number if not math.isfinite(number):
            return {"$": "float", "value": str(number)}
        case None | str() | int() | float() as plain:
            return plain
        case list() as items:
            return [to_json(item, arrays) for item in items]
        case dict() as record:
            return {key: to_json(item, arrays) for key, item in record.items()}
        case np.ndarray() as array if array.dtype != object:
            place = array.ctypes.data, array.shape, array.strides, array.dtype
            name, _ = arrays.setdefault(place, (f"array{len(arrays)}", array))
            return {"$": "array", "value": name}
        case other:
            tag, parts = _parts(other)
            return {"$": tag, "value": to_json(parts, arrays)}


def from_json(data: Any, arrays: Arrays) -> Any:
    """The inverse of `to_json`."""
    if isinstance(data, list):
        return [from_json(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    if "$" not in data:
        return {key: from_json(item, arrays) for key, item in data.items()}
    if data["$"] == "array":
        return arrays[data["value"]]
    return _FROM_PARTS[data["$"]](from_json(data["value"], arrays))


def csr_from_parts(parts: list[Any]) -> sparse.csr_array:
    """A matrix from its data, indices, row pointers and shape."""
    data, indices, indptr, shape = parts
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)  # SciPy's products trust the indices
    return matrix


def _parts(value: Any) -> tuple[str, Any]:
    """The tag of a value that JSON lacks, and the simpler values that it is made of."""
    match value:
        case np.ndarray() if value.ndim == 1:
            return "objects", list(value)
        case matrix if sparse.issparse(matrix):
            rows = sparse.csr_array(matrix)
            return "sparse", [rows.data, rows.indices, rows.indptr, list(rows.shape)]
        case tuple():
            return "tuple", list(value)
        case slice():
            return "slice", [value.start, value.stop, value.step]
        case _ if value is pd.NA or value is pd.NaT:
            return "missing", None
        case pd.Interval():
            return "interval", [value.left, value.right, value.closed]
        case pd.Period():
            return "period", [value.ordinal, value.freqstr]
        case datetime.datetime():
            instant = pd.Timestamp(value).tz_convert("UTC") if value.tzinfo else value
            return "timestamp", [instant.isoformat(), getattr(value.tzinfo, "key", None)]
        case datetime.timedelta():
            return "timedelta", pd.Timedelta(value).value
        case datetime.date():
            return "date", value.isoformat()
        case datetime.time():
            return "time", value.isoformat()
        case Decimal():
            return "decimal", str(value)
        case UUID():
            return "uuid", str(value)
        case bytes():
            return "bytes", value.hex()
    raise CannotSaveError(value)


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(ZoneInfo(zone))


_FROM_PARTS: dict[str, Callable[[Any], object]] = {
    "float": float,
    "objects": lambda items: np.fromiter(items, object, len(items)),
    "sparse": csr_from_parts,
    "tuple": tuple,
    "slice": lambda parts: slice(*parts),
    "missing": lambda _: pd.NA,
    "interval": lambda parts: pd.Interval(*parts),
    "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
    "timestamp": lambda parts: _timestamp(*parts),
    "timedelta": pd.Timedelta,
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "decimal": Decimal,
    "uuid": UUID,
    "bytes": bytes.fromhex,
}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> NDArray[Any]:
    with archive.open(member) as stream:
        data = stream.read(member.file_size + 1)
    header = io.BytesIO(data)
    shape, fortran, dtype = _HEADERS[npy.read_magic(header)](header)
    # Unlike np.load, this takes its size from the bytes that are there.
    values = np.frombuffer(data, dtype, offset=header.tell()).copy()
    return values.reshape(shape, order="F" if fortran else "C")
