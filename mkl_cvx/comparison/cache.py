"""Finished runs on disk: one JSON file each, named by a hash of everything that determines it."""

import json
import pickle
import platform
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from importlib.metadata import version
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

import joblib
import numpy as np
from joblib.hashing import NumpyHasher
from scipy import sparse
from sklearn.base import BaseEstimator

from mkl_cvx._files import write_text
from mkl_cvx._version import __version__

# What a run found, as JSON holds it.
Record = dict[str, Any]

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "clarabel", "pandas", "numba")
VERSIONS = {"mkl_cvx": __version__, "python": platform.python_version()}
VERSIONS |= {library: version(library) for library in _LIBRARIES}

# The code that `ENVIRONMENT` pins down, and plain containers.
_KNOWN = {"mkl_cvx", "numpy", "scipy", "sklearn", "pandas", "joblib", "pyarrow", "builtins"}
_KNOWN |= {"collections", "copyreg", "datetime", "decimal", "fractions", "functools", "zoneinfo"}


def environment(root: Path) -> str:
    """A hash of the source in a folder, and of the libraries' versions."""
    # Editors leave lock files, such as .#api.py, that lead nowhere.
    paths = [path for path in root.rglob("*.py") if path.is_file()]
    source = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    return str(joblib.hash((source, VERSIONS)))


ENVIRONMENT = environment(Path(__file__).parent.parent)


@dataclass
class Cache:
    """A folder of records, or none. A key of None stands for a run that cannot be kept.

    ``user_key`` is the user's ``cache_key``. ``unkeyed`` gathers the names that would need one.
    """

    folder: Path | None
    user_key: str | Mapping[str, str] | None
    unkeyed: list[str] = field(default_factory=list)
    environment: str = ENVIRONMENT

    def part(self, name: str, value: object) -> str | None:
        """The hash of a method, a data set or an argument; None for user code without a key."""
        if self.folder is None:
            return None
        digest, has_user_code = hashed(value)
        if not has_user_code:
            return digest
        key = self.user_key.get(name) if isinstance(self.user_key, Mapping) else self.user_key
        if key is None:
            self.unkeyed.append(name)
            return None
        return hashed((digest, name, key)).digest

    def key(self, parts: list[str | None], split: object) -> str | None:
        """The key of one run."""
        return None if None in parts else hashed((self.environment, parts, split)).digest

    def get(self, key: str | None) -> Record | None:
        """The record of a finished run, if there is an intact one."""
        if self.folder is None or key is None:
            return None
        try:
            record = json.loads((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return record if isinstance(record, dict) and self._is_reusable(record) else None

    def put(self, key: str | None, record: Record) -> None:
        """Keep a run, unless this machine of a cluster cannot see the folder."""
        if self.folder is None or key is None or not self.folder.is_dir():
            return
        if self._is_reusable(record) and self.get(key) is None:
            write_text(self.folder / f"{key}.json", json.dumps(record, default=str))

    def _is_reusable(self, record: Record) -> bool:
        # A worker may have loaded other source or libraries than the process that made the keys.
        return "error" not in record and record.get("environment") == self.environment


class Hash(NamedTuple):
    """A hash, and whether the value holds users' code, which may read what no hash can see."""

    digest: str
    has_user_code: bool


def hashed(value: object) -> Hash:
    """`joblib.hash`, which here takes lambdas and local classes too."""
    hasher = _Hasher(coerce_mmap=True)
    hasher.fast = True  # equal values must not differ by which objects they share
    try:
        return Hash(hasher.hash(value), hasher.has_user_code)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError):
        return Hash(uuid.uuid4().hex, True)  # what cannot be described matches nothing


class _Hasher(NumpyHasher):  # type: ignore[misc]
    """joblib's walk over a value. Where it would fail or miss something, it gets a stand-in."""

    has_user_code = False

    def save(self, value: Any) -> None:
        if isinstance(value, MethodType):
            value = value.__func__, value.__self__
        elif callable(value) and hasattr(value, "__qualname__"):
            if not _is_known(value):
                self.has_user_code = True
                value = value.__module__, value.__qualname__, _made_of(value)
        elif type(value).__module__.partition(".")[0] not in _KNOWN:
            self.has_user_code = True
            value = type(value), _settings(value)
        elif isinstance(value, CodeType):
            value = value.co_code, value.co_consts, value.co_names
        elif type(value) is dict:  # joblib would sort it, but the order of views counts
            value = "dict", *value.items()
        elif isinstance(value, np.ma.MaskedArray):
            value = "masked", value.data, value.mask
        elif isinstance(value, np.ndarray) and value.ndim == 3 and not value.flags.forc:
            value = "stack", *value  # joblib would copy a mapped file whole
        elif sparse.issparse(value):  # without the flags that it sets on itself when used
            value = "sparse", value.shape, (entries := value.tocoo()).coords, entries.data
        super().save(value)


def _is_known(code: Any) -> bool:
    """Whether a class or function is the very one that a known module offers under its name."""
    module = getattr(code, "__module__", None) or ""
    path = code.__qualname__.split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(module))
    return module.partition(".")[0] in _KNOWN and (found == code or module == "builtins")


def _made_of(code: Any) -> list[object]:
    """A function's or a class's own instructions, and the plain values that were left in it."""
    values = [getattr(code, "__code__", None), *(getattr(code, "__defaults__", None) or ())]
    for cell in getattr(code, "__closure__", None) or ():
        with suppress(ValueError):  # not assigned yet
            values.append(cell.cell_contents)
    values += [v for k, v in getattr(code, "__dict__", {}).items() if not k.startswith("__")]
    values = [value.__code__ if isinstance(value, FunctionType) else value for value in values]
    return [value for value in values if isinstance(value, Number | str | np.ndarray | CodeType)]


def _settings(value: object) -> object:
    """What can be told of a user's object, so that changing it needs no new key."""
    if isinstance(value, BaseEstimator):
        return value.get_params(deep=False)
    with suppress(Exception):
        return joblib.hash(value)
    return None
