"""Imports point only backwards along the flow."""

import re
from pathlib import Path

import pytest

import mkl_cvx as mkl

ROOT = Path(mkl.__file__).parent
FLOW = ["kernels", "kspace", "model", "solvers", "bounds", "learn", "plots", "compare", "cli"]


@pytest.mark.parametrize("layer", FLOW)
def test_a_layer_imports_only_earlier_ones(layer):
    text = "".join(
        path.read_text() for path in [*ROOT.glob(f"{layer}/**/*.py"), *ROOT.glob(f"{layer}.py")]
    )
    imported = set(re.findall(r"from mkl_cvx(?:\.| import )(\w+)", text))
    assert imported
    assert not imported & set(FLOW[FLOW.index(layer) + 1 :])
    assert layer not in ("kernels", "kspace") or "import cvxpy" not in text


def test_one_module_calls_clarabel():
    assert [path.name for path in ROOT.rglob("*.py") if "CLARABEL" in path.read_text()] == [
        "conic.py"
    ]


def test_every_public_name_loads_and_compare_stays_a_function():
    import mkl_cvx.compare.api  # noqa: F401

    assert all(getattr(mkl, name) for name in mkl.__all__)
    assert callable(mkl.compare)
