"""Objects as JSON and arrays. Only the classes in `tags` can be written or rebuilt."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from mkl_cvx.learn.storage.tags import TAGS

_NAMES = {tag.cls: name for name, tag in TAGS.items()}


class Unstorable(TypeError):
    """An object that is code, or of a class that the format does not know."""


def encode(value: Any, arrays: dict[str, Any]) -> Any:
    """Return strict JSON for a value, adding its numeric arrays to ``arrays``."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": str(value)}
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"type": "objects", "value": encode(value.tolist(), arrays)}
        arrays[key := f"array{len(arrays)}"] = np.asarray(value)
        return {"type": "array", "value": key}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        csr = [rows.data, rows.indices, rows.indptr, list(rows.shape)]
        return {"type": "sparse", "value": encode(csr, arrays)}
    if isinstance(value, list | range):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "value": encode(list(value), arrays)}
    if isinstance(value, slice):
        return {"type": "slice", "value": encode([value.start, value.stop, value.step], arrays)}
    if isinstance(value, dict):
        return {"type": "dict", "value": encode([list(item) for item in value.items()], arrays)}
    if type(value) not in _NAMES:
        raise Unstorable(repr(value))
    tag = _NAMES[type(value)]
    parts = {name: encode(getattr(value, name), arrays) for name in TAGS[tag].names}
    return {"type": tag, "value": parts}


def decode(data: Any, arrays: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(data, list):
        return [decode(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    tag, value = data["type"], data["value"]
    if tag in TAGS:
        return TAGS[tag].cls(**{name: decode(part, arrays) for name, part in value.items()})
    builders: dict[str, Any] = {
        "float": float,
        "array": lambda key: arrays[key],
        "objects": lambda items: np.array(items, dtype=object),
        "sparse": lambda parts: _sparse(*parts),
        "tuple": tuple,
        "slice": lambda ends: slice(*ends),
        "dict": dict,
    }
    return builders[tag](decode(value, arrays))


def _sparse(data: Any, indices: Any, indptr: Any, shape: list[int]) -> Any:
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)  # SciPy's products trust the indices
    return matrix
