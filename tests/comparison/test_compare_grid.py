"""Sweeps: each combination must be what a comparison of its own would give."""

import re

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mkl_cvx as mkl
from mkl_cvx.kernels import Custom
from mkl_cvx.learn import Method, TwoStage
from problems import KERNELS, blobs

X, Y = blobs(48)
DATA = {"a": (X, Y), "b": blobs(40, seed=1)}
ONE = {"a": (X, Y)}
QUICK = {"cv": 2, "kernels": KERNELS, "C": 1.0}
GRID = {"lam": [0.01, 1], "n_pairs": [30, None]}


@pytest.fixture(scope="module")
def swept():
    return mkl.compare(DATA, ["l2", "uniform"], grid=GRID, **QUICK)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def assert_same(a, b):
    for name in ("results", "summary", "weights", "predictions", "pairwise"):
        frames = [
            getattr(f, name).drop(columns=["seconds", "gap"], errors="ignore") for f in (a, b)
        ]
        pd.testing.assert_frame_equal(*frames, atol=2e-3)


@pytest.mark.parametrize(("lam", "n_pairs"), [(0.01, 30), (0.01, None), (1, None)])
def test_a_combination_equals_its_own_comparison(swept, lam, n_pairs):
    alone = mkl.compare(DATA, ["l2", "uniform"], lam=lam, n_pairs=n_pairs, **QUICK)
    assert_same(swept.at(lam=lam).at(n_pairs=n_pairs), alone)
    row = [(a, b) for a in GRID["lam"] for b in GRID["n_pairs"]].index((lam, n_pairs))
    assert swept.ranks.iloc[row].tolist() == alone.ranks.tolist()
    assert tuple(swept.friedman.iloc[row]) == alone.friedman
    np.testing.assert_array_equal(swept.scores.iloc[2 * row : 2 * row + 2], alone.scores)


def test_each_factor_is_a_column(swept):
    results = swept.results
    assert list(results)[:5] == ["dataset", "method", "lam", "n_pairs", "split"]
    assert len(results) == 2 * 2 * 4 * 2
    assert set(results["n_pairs"]) == {30, None}
    assert results["lam_"].fillna(0).equals(results["lam"] * (results["method"] == "l2"))
    with pytest.raises(ValueError, match="lam must be one of 0.01, 1"):
        swept.at(lam=3)


def test_a_sweep_with_tuning_equals_separate_comparisons():
    options = {"cv": 2, "kernels": KERNELS, "inner_cv": 2, "C": [0.1, 10]}
    found = mkl.compare(ONE, ["l1"], grid={"lam": [0.003, 0.02]}, **options)
    assert_same(found.at(lam=0.003), mkl.compare(ONE, ["l1"], lam=0.003, **options))


def test_runs_that_share_a_path_are_those_of_separate_fits():
    methods = {"path": "l2", "list": ["l1", "l2"], "own": TwoStage(rows=lambda s: s.triplets(2))}
    options = {"cv": 2, "kernels": KERNELS, "inner_cv": 2}
    found = mkl.compare(ONE, methods, grid={"lam": [0.003, 0.02], "C": [0.1, 3]}, **options)
    assert_same(found.at(lam=0.003, C=3), mkl.compare(ONE, methods, lam=0.003, C=3, **options))
    assert (found.results["seconds"] > 0).all()


def test_a_factor_without_use_repeats_no_run_and_kernels_are_shared():
    fits, sizes = [], []

    class Counted(Method):
        uses_pairs = False

        def learn(self, task):
            fits.append(len(task.y))
            return [1]

    kernel = Custom(lambda A, B: sizes.append((len(A), len(B))) or A @ B.T, vectorized=True)
    methods = {"counted": Counted(), "l2": "l2"}
    found = mkl.compare(ONE, methods, 3, grid=GRID, kernels=[kernel], C=1)
    assert fits == [32] * 3
    assert sizes.count((32, 32)) == 3
    assert found.summary.query("method == 'counted'")["splits"].tolist() == [3] * 4


def test_a_factor_reaches_the_outermost_parameter_of_its_name():
    def weights(method):
        return mkl.compare(ONE, [method], **QUICK).weights["weight"].to_numpy()

    ridge = mkl.Program(penalty=mkl.L2(0.1))
    grid = {"margin": [2], "balanced": [True], "lam": [0.1]}
    piped = make_pipeline(mkl.MKLClassifier(method="l2", C=1))
    found = mkl.compare(ONE, {"p": ridge, "l2": "l2", "piped": piped}, grid=grid, **QUICK)
    expected = [mkl.Program(mkl.Hinge(2), mkl.L2(0.1)), TwoStage("l2", 0.1, True), ridge]
    for name, method in zip(["p", "l2", "piped"], expected, strict=True):
        own = found.weights[found.weights["method"] == name]["weight"]
        np.testing.assert_allclose(own, weights(method), atol=1e-6)
    assert ridge == mkl.Program(penalty=mkl.L2(0.1))

    def seen(model, *_):
        return model[-1].C + (model[-1].kernel == "rbf")

    svm = {"svm": make_pipeline(StandardScaler(), SVC())}
    grid = {"C": np.array([10, 20]), "kernel": ["linear", "rbf"]}
    found = mkl.compare(ONE, svm, 2, grid=grid, scoring=seen, baseline="svm")
    assert found.summary["mean"].tolist() == [10, 11, 20, 21]


def test_the_factor_lam_replaces_that_of_a_method_and_a_problem_keeps_its_proof():
    class Own(Method):
        def __init__(self, lam=5.0):
            self.lam = lam

        def learn(self, task):
            mu = cp.Variable(len(task.names), nonneg=True)
            objective = mkl.risk(task.space(), mu) + self.lam / 2 * cp.sum_squares(mu)
            return mkl.solve(cp.Problem(cp.Minimize(objective))), mu

    found = mkl.compare(ONE, {"own": Own(), "l2": "l2"}, grid={"lam": [0.1, 0.01]}, **QUICK)
    own, named = (rows["weight"] for _, rows in found.weights.groupby("method", sort=False))
    np.testing.assert_allclose(own, named, atol=5e-3)
    assert (found.results["gap"] <= 1e-7).all()


def test_kernels_as_a_factor():
    grid = {"kernels": {"one": KERNELS[:1], "all": KERNELS}}
    found = mkl.compare(ONE, ["uniform"], 2, grid=grid, C=1)
    assert found.summary["kernels_"].tolist() == [1, len(KERNELS)]
    assert_same(found.at(kernels="all"), mkl.compare(ONE, ["uniform"], **QUICK))
    assert mkl.plots.curve(found, y="kernels").lines[0].get_ydata().tolist() == [1, len(KERNELS)]


@pytest.mark.parametrize("kind", ["classes", "groups", "regression"])
def test_training_subsets_are_nested_and_stratified_with_whole_groups(kind):
    seen, rows = [], np.arange(120)
    groups = rows // 3 if kind == "groups" else rows
    y = rows / 7 if kind == "regression" else (groups % 4 == 0) * 1

    class Watched(DummyRegressor if kind == "regression" else DummyClassifier):
        def fit(self, X, y):
            seen.append(set(X[:, 0]))
            return super().fit(X, y)

    grid = {"n_train": [12, 0.5, None]}
    options = {"grid": grid, "groups": groups, "baseline": "w"}
    found = mkl.compare({"d": (rows[:, None], y)}, {"w": Watched()}, 2, **options)
    assert [len(s) for s in seen] == found.results["n_train_"].tolist() == [12, 30, 60] * 2
    for split, (small, half, whole) in enumerate([seen[:3], seen[3:]]):
        assert small < half < whole
        tested = found.predictions.query(f"split == {split}").groupby("n_train", dropna=False)[
            "row"
        ]
        assert [set(own) for _, own in tested] == [set(rows) - whole] * 3
        for part in map(list, (small, half)):
            assert set(np.flatnonzero(np.isin(groups, groups[part]))) == set(part)
            assert y[part].mean() == pytest.approx(y[list(whole)].mean(), rel=0.21)


def test_a_sweep_resumes_and_grows_from_the_cache(tmp_path):
    def sweep(lams):
        grid = {"lam": lams, "n_train": [20, None]}
        found = mkl.compare(ONE, ["l2"], grid=grid, cache_dir=tmp_path, **QUICK)
        return found.at(lam=0.1).results, len(list(tmp_path.iterdir()))

    (first, files), (second, more) = sweep([0.1]), sweep([1, 0.1])
    assert (files, more) == (8, 12)
    pd.testing.assert_frame_equal(first, second)  # with the seconds, so nothing ran again


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"lamda": [1]}, "'lamda', which no method has"),
        ({"lam": 0.1}, "must be a list"),
        ({"lam": []}, "values that differ"),
        ({"lam": [1, 1.0]}, "values that differ"),
        ({"lam": [1, -1]}, "lam must be positive"),
        ({"C": [1, 2]}, "both an argument and a factor"),
        ({"method": ["l1"]}, "column of the results"),
        ({"n_train": [25]}, "Data set 'a': n_train is 25, but a split has 24"),
        ({"n_train": [1.5]}, "n_train must be an integer"),
        ([0.1], "grid must map names"),
    ],
)
def test_a_wrong_grid_is_refused(grid, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mkl.compare(ONE, ["l2"], grid=grid, **QUICK)


def test_a_factor_that_nothing_uses_warns():
    with pytest.warns(UserWarning, match="lam has no effect"):
        mkl.compare(ONE, ["uniform"], grid={"lam": [1, 2]}, **QUICK)


def test_tables_in_any_layout_average_nothing(swept, tmp_path):
    def cells(found, **layout):
        lines = found.to_markdown(tmp_path / "table", **layout).splitlines()
        lines = [re.sub(r"[*\\]", "", line) for line in lines]
        return [line[2:-2].split(" | ") for line in lines if line.startswith("|")]

    header, _, *rows = cells(swept, rows="method", columns="lam")
    assert header == ["data set", "method", "n_pairs", "lam = 0.01", "lam = 1"]
    assert [row[0] for row in rows] == ["a"] * 4 + ["b"] * 4 + ["mean rank"] * 4
    own = swept.at(lam=1, n_pairs=None)
    mean, std = own.summary.loc[2, ["mean", "std"]]
    assert rows[5][:3] == ["b", "l2", "all"]
    assert rows[5][4].startswith(f"{mean:.3f} ± {std:.3f}")
    assert rows[9][4] == f"{own.ranks['l2']:.2f}"
    assert cells(swept, wide=True)[0] == ["data set", "lam", "n_pairs", "l2", "uniform"]
    assert cells(swept)[0][:5] == ["data set", "lam", "n_pairs", "method", "score"]
    assert cells(own, rows="method")[0] == ["method", "a", "b", "mean rank"]
    for _ in range(2):
        latex = swept.to_latex(tmp_path / "t.tex", rows=["method", "lam"], columns="dataset")
        swept.to_csv(tmp_path / "t.csv")
    assert r"method & lam & n\_pairs & a & b & mean rank \\" in latex
    with pytest.raises(ValueError, match="must be among 'dataset', 'method', 'lam', 'n_pairs'"):
        swept.to_latex(rows="C")


def test_curves(swept):
    first, second = mkl.plots.curve(swept, x="n_pairs")
    assert (first.get_title(), second.get_title()) == ("a", "b")
    names = [text.get_text() for text in second.get_legend().get_texts()]
    assert names == ["l2, lam = 0.01", "l2, lam = 1", "uniform"]
    expected = swept.summary.query("dataset == 'b' and method == 'l2' and lam == 1")["mean"]
    np.testing.assert_allclose(second.lines[1].get_ydata(), expected)
    assert {label.get_text() for label in second.get_xticklabels()} == {"30", "all"}
    assert len(second.collections) == 3
    ax = mkl.plots.curve(swept.at(n_pairs=30), "lam", "seconds")[0]
    assert (ax.lines[0].get_xdata().tolist(), ax.get_xscale()) == ([0.01, 1], "log")


@pytest.mark.parametrize("plot", ["comparison", "critical_difference", "tradeoff", "shares"])
def test_no_plot_pools_the_combinations(swept, plot):
    with pytest.raises(ValueError, match="one combination"):
        getattr(mkl.plots, plot)(swept)
