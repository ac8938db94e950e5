import io
from dataclasses import replace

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
    figure.savefig(io.BytesIO(), dpi=20)  # a name read as mathematics would fail here


@pytest.fixture(scope="module")
def found():
    return mkl.compare({"b": blobs()}, ["alignf", "uniform"], 2, kernels=KERNELS, C=1)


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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_convergence(ax):
    slow = mkl.solve(PROGRAM, SPACE, "subgradient", max_iter=30)
    assert mkl.plots.convergence(slow, SOLUTION, ax) is ax
    assert ax.lines[0].get_ydata()[-1] == pytest.approx(slow.objective - SOLUTION.lower_bound)
    with pytest.raises(ValueError, match="certified"):
        mkl.plots.convergence(SOLUTION, slow)


def test_convergence_of_a_trace_finds_the_optimum_and_hides_infeasible_iterates(ax):
    run = mkl.trace([0 * SOLUTION.mu, -SOLUTION.mu, SOLUTION.mu / 2], PROGRAM, SPACE)
    mkl.plots.convergence({"$mine$": run, "exact": SOLUTION}, ax=ax, x="iteration")
    expected = [[1, run.excess[0]], [2, np.nan], [3, run.excess[2]]]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), expected)
    assert "1 infeasible" in ax.lines[0].get_label()
    with pytest.raises(ValueError, match="different optima"):
        mkl.plots.convergence([run, mkl.solve(PROGRAM.with_lam(1), SPACE)])


def test_comparison(ax, found):
    assert mkl.plots.comparison(found, ax) is ax
    assert [bar[0].get_xdata()[0] for bar in ax.containers] == found.summary["mean"].tolist()


@pytest.mark.parametrize("against", ["kernels", "seconds"])
def test_tradeoff(ax, found, against):
    assert mkl.plots.tradeoff(found, ax, against=against) is ax
    drawn = [bar[0].get_xydata()[0] for bar in ax.containers]
    np.testing.assert_allclose(drawn, found.summary[[against, "mean"]])


def test_shares(ax, found):
    assert mkl.plots.shares(found, ax, top=2) is ax
    means = found.weights.query("method == 'alignf'").groupby("kernel")["share"].mean()
    assert ax.get_yticklabels()[0].get_text() == means.idxmax()
    widths = [bars[0].get_width() for bars in ax.containers]
    assert widths == pytest.approx([means.max(), 1 / len(KERNELS)])
    with pytest.raises(ValueError, match="dataset must be one of 'b'"):
        mkl.plots.shares(found, ax, dataset="c")


def test_view_weights(ax, found):
    X, y = blobs()
    model = mkl.MKLClassifier(lam=0.1, C=1).fit(mkl.Views({"$\\b$": X[:, 1:], "a": X[:, :1]}), y)
    assert mkl.plots.view_weights(model, ax) is ax
    assert [bar.get_width() for bar in ax.patches] == sorted(model.view_weights_.values())[::-1]
    with pytest.raises(TypeError, match="plots.shares"):
        mkl.plots.view_weights(found, ax)


def test_negative_weights_are_drawn(ax):
    signed = replace(SOLUTION, mu=np.array([0.5, -2.0]))
    assert [bar.get_width() for bar in mkl.plots.weights(signed, ax).patches] == [-2, 0.5]
    assert len(mkl.plots.path([signed], ax).lines) == 2
    assert ax.lines[0].get_ydata() == [-2]


@pytest.mark.parametrize("kind", ["pairs", "targets", "triplets"])
def test_margins_and_kspace_on_any_rows(ax, kind):
    space = {
        "pairs": SPACE,
        "targets": mkl.KSpace.from_grams(K[..., 2:4], targets=np.outer(Y - 0.4, Y - 0.4)),
        "triplets": SPACE.triplets(2),
    }[kind]
    solution = mkl.solve(mkl.Program(penalty=mkl.L2(0.01), intercept=kind == "pairs"), space)
    assert mkl.plots.margins(solution, space, ax, bins=7) is ax
    drawn = np.sum([[bar.get_height() for bar in bars] for bars in ax.containers], axis=0)
    expected, _ = np.histogram(solution.margins(space), 7, weights=space.rows()[1])
    np.testing.assert_allclose(drawn, expected)
    ax.clear()
    mkl.plots.kspace(space, solution, ax, max_pairs=100)
    assert len(ax.lines) == {"pairs": 3, "targets": 1, "triplets": 2}[kind]


@pytest.mark.parametrize("by", [None, "kernel"])
def test_shares_with_their_intervals(ax, by):
    found = mkl.bootstrap(PROGRAM, SPACE, 10, 0, views={"$a": [0], "b": [1]})
    assert mkl.plots.shares(found, ax, by=by, level=0.8) is ax
    table = (found.by_kernel if by else found.by_view)(0.8).sort_values("share", ascending=False)
    assert [bar.get_width() for bar in ax.patches] == table["share"].tolist()
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["low", "high"]], atol=1e-12)
    assert "80% intervals" in ax.get_xlabel()
    with pytest.raises(TypeError, match="plots.weights"):
        mkl.plots.shares(found.solution, ax)
