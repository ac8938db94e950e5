"""Hashes of what determines a run. No hash can follow users' code, so that is only detected."""

import hashlib
import pickle
import platform
import sys
import uuid
from contextlib import suppress
from functools import reduce
from importlib.metadata import version
from numbers import Number
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator

from mkl_cvx._version import __version__

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "clarabel", "pandas", "numba")
VERSIONS = {"mkl_cvx": __version__, "python": platform.python_version()}
VERSIONS |= {library: version(library) for library in _LIBRARIES}

# The code that `ENVIRONMENT` pins down, and the standard library's plain containers.
_KNOWN = {"mkl_cvx", "numpy", "scipy", "sklearn", "pandas"}
_KNOWN |= {"builtins", "collections", "copyreg", "datetime", "decimal", "fractions", "functools"}


class Fingerprint(NamedTuple):
    """A hash of a value, and whether the value holds code that the hash knows by name only."""

    digest: str
    has_user_code: bool


def fingerprint(value: Any) -> Fingerprint:
    """Hash the whole state of a value, the same in every process."""
    digest = hashlib.sha256()
    describer = _Describer(SimpleNamespace(write=digest.update), protocol=5)
    describer.fast = True  # equal values must not differ by which objects they share
    try:
        describer.dump(value)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError):
        return Fingerprint(uuid.uuid4().hex, True)  # what cannot be described matches nothing
    return Fingerprint(digest.hexdigest(), describer.has_user_code)


class _Describer(pickle.Pickler):
    """Pickle's walk over an object's state, fed to a hash. The bytes are never read back."""

    has_user_code = False

    def reducer_override(self, value: Any) -> Any:
        parts: Any
        if isinstance(value, type | FunctionType | BuiltinFunctionType):
            if _is_known(value):
                return NotImplemented
            self.has_user_code, parts = True, (value.__module__, value.__qualname__, _bound(value))
        elif type(value).__module__.partition(".")[0] not in _KNOWN:
            self.has_user_code, parts = True, (type(value), _settings(value))
        elif (parts := _contents(value)) is None:
            return NotImplemented
        return tuple, (type(value).__name__, parts)


def _is_known(code: Any) -> bool:
    """Whether a class or function is the very one that a known module offers under its name."""
    module = code.__module__ or ""
    path = code.__qualname__.split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module))
    return module.partition(".")[0] in _KNOWN and (found is code or module == "builtins")


def _bound(code: Any) -> list[Any]:
    """The plain values that a factory left in a function or class, which share its name."""
    values = [*(getattr(code, "__defaults__", None) or ())]
    for cell in getattr(code, "__closure__", None) or ():
        with suppress(ValueError):  # not assigned yet
            values.append(cell.cell_contents)
    values += [v for k, v in getattr(code, "__dict__", {}).items() if not k.startswith("__")]
    return [value for value in values if isinstance(value, Number | str | np.ndarray)]


def _settings(value: Any) -> Any:
    """What can be told of a user's object, so that changing it needs no new key."""
    if isinstance(value, BaseEstimator):
        return value.get_params(deep=False)
    with suppress(Exception):
        return joblib.hash(value)
    return None


def _contents(value: Any) -> Any:
    """The parts of a container whose own pickle would be a full copy, or depend on its history."""
    if type(value) in (np.ndarray, np.memmap):
        return value.shape, str(value.dtype), _cells(value)
    if isinstance(value, pd.DataFrame):
        return value.index, value.columns, [_column(column) for _, column in value.items()]
    if isinstance(value, pd.Series):
        return value.index, value.name, _column(value)
    if isinstance(value, pd.Index):
        return list(value.names), _column(value)
    if sparse.issparse(value):
        entries = value.tocoo()
        return entries.shape, entries.coords, entries.data
    return (value.__func__, value.__self__) if isinstance(value, MethodType) else None


def _column(column: Any) -> Any:
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    return column.dtype if categorical else str(column.dtype), column.to_numpy()


def _cells(array: Any) -> Any:
    if array.dtype.hasobject:
        return array.tolist()
    digest = hashlib.sha256()
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for chunk in np.nditer(array, flags, order="C", buffersize=2**16):
        digest.update(np.asarray(chunk).tobytes())
    return digest.hexdigest()


def _environment() -> str:
    root = Path(__file__).parent.parent
    # Editors leave lock files, such as .#api.py, that lead nowhere.
    paths = sorted(path for path in root.rglob("*.py") if path.is_file())
    source = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    return fingerprint((source, VERSIONS)).digest


# The package's source and the libraries' versions, as this process loaded them.
ENVIRONMENT = _environment()
