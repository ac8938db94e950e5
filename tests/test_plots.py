import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import mkl_cvx as mkl
from problems import KERNELS, blobs, stack

K, Y = stack()
SPACE = mkl.KSpace.from_grams(K[..., 2:4], Y, names=["_$\\bad$", "linear"])
PROGRAM = mkl.Program(penalty=mkl.L2(0.01))
SOLUTION = mkl.solve(PROGRAM, SPACE)


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.savefig(io.BytesIO())  # a name read as mathematics would fail here


def test_weights(ax):
    assert mkl.plots.weights(SOLUTION, ax) is ax
    assert [bar.get_width() for bar in ax.patches] == sorted(SOLUTION.mu)[::-1]


def test_path(ax):
    path = mkl.solve_path(PROGRAM, SPACE, [0.01, 1, 0.1])
    assert mkl.plots.path(path, ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), path.mu[[0, 2, 1], SOLUTION.mu.argmax()])
    assert len(ax.get_legend().get_texts()) == 2


def test_kspace_draws_the_boundary_and_both_margins(ax):
    assert mkl.plots.kspace(SPACE, SOLUTION, ax, kernels=[0, "linear"]) is ax
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == SPACE.n_pairs
    levels = [[SOLUTION.mu @ line.get_xy1(), SOLUTION.mu @ line.get_xy2()] for line in ax.lines]
    np.testing.assert_allclose(levels, [[0, 0], [1, 1], [-1, -1]], atol=1e-9)


def test_convergence(ax):
    slow = mkl.solve(PROGRAM, SPACE, "subgradient", max_iter=30)
    assert mkl.plots.convergence(slow, SOLUTION, ax) is ax
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(slow.objective - SOLUTION.lower_bound)
    with pytest.raises(ValueError, match="certified"):
        mkl.plots.convergence(SOLUTION, slow)


def test_comparison(ax):
    found = mkl.compare({"b": blobs()}, ["align", "uniform"], 2, kernels=KERNELS, C=1)
    assert mkl.plots.comparison(found, ax) is ax
    assert [bar[0].get_xdata()[0] for bar in ax.containers] == found.summary["mean"].tolist()
