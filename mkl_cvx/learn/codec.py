"""Objects as JSON and arrays. Only the classes listed here can be written or rebuilt."""

import math
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator

from mkl_cvx import model
from mkl_cvx.kernels import KernelBank, algebra, standard
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.points import Points, Schema
from mkl_cvx.kernels.scaling import Scaling
from mkl_cvx.kspace import SpaceInfo
from mkl_cvx.learn import methods
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.machine import Machine
from mkl_cvx.model.penalty import Sum
from mkl_cvx.solvers import Solution

# These tags, and the fields of these classes, are the file format. See docs/saved-models.md.
_SPLITTERS = {
    name: getattr(model_selection, name) for name in ("KFold", "StratifiedKFold", "LeaveOneOut")
}
_CLASSES: dict[str, Any] = {
    **{
        f"kernel.{name}": getattr(standard, name)
        for name in ["Linear", "Polynomial", "RBF", "Laplacian", "Sigmoid", "Overlap"]
    },
    **{
        f"kernel.{name}": getattr(algebra, name)
        for name in ["Sum", "Product", "Tensor", "Scaled", "Power", "Series", "Normalized"]
    },
    **{f"model.{name}": getattr(model, name) for name in model.__all__},
    "model.Sum": Sum,
    **{f"method.{name}": getattr(methods, name) for name in methods.__all__},
    **{f"cv.{name}": cls for name, cls in _SPLITTERS.items()},
    **{cls.__name__: cls for cls in (KernelBank, DataBasis, StackBasis, Points, Schema, Scaling)},
    **{cls.__name__: cls for cls in (Combination, Machine, Solution, SpaceInfo)},
}
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}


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
    if isinstance(value, list | range):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "value": encode(list(value), arrays)}
    if isinstance(value, slice):
        return {"type": "slice", "value": encode([value.start, value.stop, value.step], arrays)}
    if isinstance(value, dict):
        return {"type": "dict", "value": encode([list(item) for item in value.items()], arrays)}
    if type(value) not in _TAGS:
        raise Unstorable(repr(value))
    parts = {name: encode(part, arrays) for name, part in _arguments(value).items()}
    return {"type": _TAGS[type(value)], "value": parts}


def decode(data: Any, arrays: Any) -> Any:
    """The inverse of `encode`."""
    if isinstance(data, list):
        return [decode(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    tag, value = data["type"], data["value"]
    if tag in _CLASSES:
        return _CLASSES[tag](**{name: decode(part, arrays) for name, part in value.items()})
    builders: dict[str, Any] = {
        "float": float,
        "array": lambda key: arrays[key],
        "objects": lambda items: np.array(items, dtype=object),
        "tuple": tuple,
        "slice": lambda ends: slice(*ends),
        "dict": dict,
    }
    return builders[tag](decode(value, arrays))


def _arguments(value: Any) -> dict[str, Any]:
    if isinstance(value, Points):  # only a callable kernel reads the original cells
        return {"numbers": value.numbers}
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(value.get_params(deep=False) if isinstance(value, BaseEstimator) else vars(value))
