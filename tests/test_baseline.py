"""The published programs in plain cvxpy, and the reference solver, against the fast solver."""

import ast
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import mkl_cvx as mkl
from mkl_cvx import formulations, reference
from problems import highs_l1, stack

K, Y = stack(20, shift=2)
SPACE, A, W = mkl.KSpace.from_grams(K, Y), formulations.pair_rows(K, Y), np.linspace(0.1, 1, 20)


@pytest.mark.parametrize("module", [formulations, reference])
def test_they_import_nothing_from_the_package(module):
    tree = ast.parse(Path(module.__file__).read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports
    assert not any("mkl_cvx" in ast.unparse(node) or getattr(node, "level", 0) for node in imports)


@pytest.mark.parametrize(("norm", "penalty"), [(1, mkl.L1), (2, mkl.L2)])
def test_all_three_solvers_reach_the_optimum_of_each_formulation(norm, penalty):
    program, plain = (
        mkl.Program(penalty=penalty(0.02)),
        (formulations.l1, formulations.l2)[norm - 1],
    )
    sample = SPACE.sample(100, random_state=0)
    for stated, space, lifted in [
        (plain(A, 0.02), SPACE, False),
        (plain(sample.rows()[0], 0.02), sample, False),
        (formulations.weighted(K, Y, W, 0.02, norm), SPACE.weighted(W), False),
        (formulations.lifted(K, Y, 0.02, norm), SPACE, True),
    ]:
        optimum, check = stated.solve("CLARABEL"), mkl.cross_check(program, space, lifted=lifted)
        assert check.consistent
        for name, found in check.solutions.items():
            within = 1e-3 if name == "subgradient" else 2e-7
            assert found.objective == pytest.approx(optimum, abs=within)


def test_the_reference_alone_reaches_the_optimum_of_highs():
    c = np.full(len(A), 1 / len(A))
    scales = reference.column_scales(A, c, 0.02)
    steps = reference.projected_subgradient(A, c, lambda mu: np.full(5, 0.01), scales)
    mu = next(islice(steps, 5000, None)).average
    assert 0 <= 0.01 * mu.sum() + c @ np.maximum(1 - A @ mu, 0) - highs_l1(A, 0.02) < 1e-4
