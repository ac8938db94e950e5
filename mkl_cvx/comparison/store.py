"""Finished runs on disk: one small JSON file each, named by everything that determines it."""

import dis
import inspect
import json
import sys
from dataclasses import fields, is_dataclass
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from mkl_cvx._files import write_text

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def get(folder: Path | None, key: str) -> dict[str, Any] | None:
    """The record of a finished run, if there is an intact one."""
    if folder is None:
        return None
    try:
        record = json.loads((folder / f"{key}.json").read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) and "score" in record else None


def put(folder: Path | None, key: str, record: dict[str, Any]) -> None:
    """Keep a run, unless it failed, or this machine of a cluster cannot see the folder."""
    if folder is not None and "score" in record and folder.is_dir() and get(folder, key) is None:
        write_text(folder / f"{key}.json", json.dumps(record))


def fingerprint(value: Any) -> str:
    """A hash that is the same in a new process, and changes with the data or a user's code."""
    return str(joblib.hash(_describe(value, ())))


def _describe(value: Any, path: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, str | bytes | int | float | np.generic):
        return repr(value)
    if id(value) in path:
        return "cycle"
    inner = partial(_describe, path=(*path, id(value)))
    if isinstance(value, pd.DataFrame):
        columns = [(name, str(column.dtype), column.to_numpy()) for name, column in value.items()]
        return inner(columns)
    if isinstance(value, np.ndarray):
        return (
            inner(value.tolist()) if value.dtype == object else joblib.hash(value, coerce_mmap=True)
        )
    if isinstance(value, list | tuple):
        return [inner(item) for item in value]
    if isinstance(value, dict):
        return inner(list(value.items()))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, type | FunctionType | ModuleType):
        return _release(value) or inner(_definition(value))
    if isinstance(value, CodeType):
        return inner([value.co_code, value.co_consts, value.co_names])
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return inner([value.__func__, value.__self__])
    if isinstance(value, BaseEstimator):
        return inner([type(value), value.get_params(deep=False)])
    if is_dataclass(value):
        return inner([type(value), [getattr(value, field.name) for field in fields(value)]])
    if hasattr(value, "__dict__") and not _release(type(value)):
        return inner([type(value), vars(value)])
    return joblib.hash(value)


def _release(value: Any) -> str | None:
    """The name and version of something that is installed; None for a user's own code."""
    is_module = isinstance(value, ModuleType)
    module = value.__name__ if is_module else value.__module__ or ""
    name, top = "" if is_module else value.__qualname__, module.partition(".")[0]
    package = sys.modules.get(top)
    folders = set(Path(getattr(package, "__file__", None) or "").parts)
    installed = top in {*sys.stdlib_module_names, "mkl_cvx"} or folders & _INSTALL_FOLDERS
    if "<" in name or not installed:
        return None
    return f"{module} {name} {getattr(package, '__version__', None)}"


def _definition(value: Any) -> Any:
    """The code of a user's module, class or function, and the outside values that it reads."""
    if isinstance(value, type | ModuleType):
        members = {k: getattr(v, "__func__", getattr(v, "fget", v)) for k, v in vars(value).items()}
        functions = {k: v for k, v in members.items() if isinstance(v, FunctionType)}
        try:
            source: Any = inspect.getsource(value)
        except (OSError, TypeError):  # typed at a prompt
            source = {
                k: v for k, v in members.items() if isinstance(v, str | int | float | tuple | list)
            }
        return [value.__name__, getattr(value, "__bases__", ()), source, functions]
    outside = {name: value.__globals__.get(name) for name in _global_names(value.__code__)}
    cells = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, outside, cells]


def _global_names(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names + [name for constant in nested for name in _global_names(constant)]
