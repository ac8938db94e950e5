"""`help` on a public name opens with its signature, which must be short enough to read."""

import inspect
import runpy
from pathlib import Path

API = runpy.run_path(str(Path(__file__).parent.parent / "docs/conf.py"))["API"]


def callables():
    """The documented functions and classes, and the public methods that we wrote for those."""
    for name, value in API.items():
        if not (inspect.isclass(value) and issubclass(value, BaseException)):
            yield name, value
        for member, method in inspect.getmembers(value, inspect.isroutine):
            if member[0] != "_" and (getattr(method, "__module__", "") or "").startswith("mkl_cvx"):
                yield f"{name}.{member}", method


def test_no_signature_is_long():
    """`from __future__ import annotations` keeps a module's type aliases from being expanded."""
    lengths = {name: len(str(inspect.signature(value))) for name, value in callables()}
    assert "mkl_cvx.KSpace.from_data" in lengths
    assert {name: length for name, length in lengths.items() if length >= 1200} == {}
