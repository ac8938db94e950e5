import importlib
import io
import sys

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import ShuffleSplit, StratifiedKFold, cross_val_score

import mkl_cvx as mkl
from mkl_cvx.comparison import runs
from mkl_cvx.comparison.statistics import corrected_t_test, holm
from mkl_cvx.comparison.store import fingerprint
from mkl_cvx.kernels import Custom
from mkl_cvx.learn import EasyMKL, Method
from problems import KERNELS, blobs, stack

DATA = {"blobs": blobs(48)}
QUICK = {"cv": 3, "kernels": KERNELS, "lam": 0.01, "C": 1.0}


def timeless(comparison):
    return comparison.results.drop(columns="seconds")


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_scores_are_those_of_plain_cross_validation(scoring):
    methods = ["l2", "uniform", EasyMKL(0.5), LogisticRegression()]
    found = mkl.compare(DATA, methods, 3, 7, inner_cv=2, scoring=scoring)
    assert len(found.results) == 12
    assert found.settings["seed"] == 7
    assert found.settings["numpy"] == np.__version__
    folds = StratifiedKFold(3, shuffle=True, random_state=7)
    for method, (_, rows) in zip(methods, found.results.groupby("method", sort=False), strict=True):
        model = (
            method
            if hasattr(method, "fit")
            else mkl.MKLClassifier(None, method, random_state=7, cv=2)
        )
        expected = cross_val_score(model, *DATA["blobs"], cv=folds, scoring=scoring)
        np.testing.assert_allclose(rows["score"], expected)
    assert found.results.loc[0, ["kernels", "lam", "C", "gap", "seconds"]].notna().all()


def test_a_stack_and_the_unlisted_baseline():
    found = mkl.compare({"stack": (*stack(48), "precomputed")}, ["l1"], **QUICK)
    both = mkl.compare(DATA, ["l1", "uniform"], **QUICK).summary
    assert set(found.results["method"]) == {"l1"}
    assert found.summary["difference"][0] == pytest.approx(both["mean"][0] - both["mean"][1])


def test_kernels_are_computed_once_a_split():
    sizes = []
    kernel = Custom(lambda A, B: sizes.append((len(A), len(B))) or A @ B.T, vectorized=True)
    mkl.compare(DATA, ["l2", "l1", "alignf"], 3, kernels=[kernel])
    assert sizes == [(32, 32), (16, 32), (16, 16)] * 3  # the last holds the test diagonal


def test_statistics():
    d = np.array([0.02, 0.01, 0.04, -0.01, 0.03])
    assert corrected_t_test(d, 0) == pytest.approx(stats.ttest_1samp(d, 0).pvalue)
    t = stats.ttest_1samp(d, 0).statistic * np.sqrt(0.2 / 0.45)
    assert corrected_t_test(d, 0.25) == pytest.approx(2 * stats.t.sf(t, 4))
    assert corrected_t_test(0 * d, 0.25) == 1
    np.testing.assert_allclose(
        holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06]
    )


class Broken(Method):
    def learn(self, task):
        raise ArithmeticError("<b>no</b>")


def test_a_failure_is_recorded_and_text_stays_text():
    name = "=1+1 <i>&_$x^$|"
    found = mkl.compare({name: DATA["blobs"]}, {"bad": Broken(), "l2": "l2"}, **QUICK)
    assert found.summary["failed"].tolist() == [3, 0]
    assert found.results["error"][0] == "ArithmeticError: <b>no</b>"
    assert pd.read_csv(io.StringIO(found.to_csv()))["dataset"][0] == "'" + name
    assert (
        r"=1+1 \textless{}i\textgreater{}\&\_\$x\textasciicircum{}\$\textbar{} & l2"
        in found.to_latex()
    )
    assert r"| =1+1 \<i\>\&\_\$x^\$\| | l2 |" in found.to_markdown()
    page = found.to_html()
    assert "&lt;b&gt;no" in page
    assert "data:image/png" in page
    assert not any(text in page for text in ("<i>", "<b>", "<script", "http:", "https:"))


def test_a_killed_comparison_resumes_and_nothing_is_stale(tmp_path, monkeypatch):
    done, run, limit = [], runs._run, [3]

    def counted(*arguments):
        if len(done) == limit[0]:
            raise KeyboardInterrupt
        done.append(1)
        return run(*arguments)

    def compare(data=DATA, **options):
        done.clear()
        return mkl.compare(data, ["l2", "uniform"], **QUICK | {"cache_dir": tmp_path} | options)

    monkeypatch.setattr(runs, "_run", counted)
    with pytest.raises(KeyboardInterrupt):
        compare()
    limit[0] = None
    resumed = compare()
    assert len(done) == 3
    pd.testing.assert_frame_equal(timeless(resumed), timeless(compare(cache_dir=None)))
    next(tmp_path.iterdir()).write_text('{"sco')
    compare()
    assert len(done) == 1
    X, y = DATA["blobs"]
    for change in (
        {"data": {"blobs": (X + 1e-9, y)}},
        {"C": 2.0},
        {"kernels": KERNELS[:2]},
        {"random_state": 1},
    ):
        compare(**change)
        assert len(done) == 6


def test_fingerprints_follow_users_code():
    def program(lam, p=3):
        return mkl.Program(penalty=lambda mu: lam * cp.norm(mu, p))

    assert fingerprint(program(0.1)) == fingerprint(program(0.1))
    others = [program(0.1), program(0.2), program(0.1, 4), lambda mu: mu, lambda mu: -mu]
    assert len(set(map(fingerprint, others))) == 5


def test_fingerprints_follow_users_modules_and_class_attributes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    found = []
    for index, helper in [(0, 1), (10, 1), (10, 22), (0, 1)]:
        (tmp_path / "mine_helper.py").write_text(f"def weights(): return {helper}")
        source = f"import mine_helper\n__version__ = 1\nclass M:\n index = {index}\n"
        (tmp_path / "mine.py").write_text(source + " def learn(self): mine_helper.weights()")
        importlib.invalidate_caches()
        found.append(fingerprint(importlib.import_module("mine").M()))
        del sys.modules["mine"], sys.modules["mine_helper"]
    assert len(set(found)) == 3
    assert found[0] == found[3]


def test_any_splitter_is_seeded_and_serves_every_data_set():
    options, data = QUICK | {"methods": {"average": "uniform"}}, {"a": blobs(), "b": blobs(seed=1)}
    once = mkl.compare(data, **options | {"cv": StratifiedKFold(2).split(*data["a"])})
    assert once.summary["splits"].tolist() == [2, 2]
    assert once.summary["p_value"].isna().all()
    options |= {"cv": ShuffleSplit(2, test_size=0.4), "scoring": "neg_log_loss"}
    first, second = (mkl.compare(data, **options).results["score"].tolist() for _ in range(2))
    assert first == second
    assert max(first) < 0


def test_joblib_and_dask_equal_the_serial_run(tmp_path):
    methods = {"l2": "l2", "mine": mkl.Program(penalty=lambda mu: cp.norm(mu, 3))}
    serial = timeless(mkl.compare(DATA, methods, **QUICK))
    pd.testing.assert_frame_equal(timeless(mkl.compare(DATA, methods, n_jobs=2, **QUICK)), serial)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        found = mkl.compare(DATA, methods, cache_dir=tmp_path, **QUICK)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 3
    pd.testing.assert_frame_equal(timeless(found), serial)
    assert len(list(tmp_path.iterdir())) == 9


def test_mistakes_are_refused_before_any_work():
    with pytest.raises(ValueError, match="'l3'"):
        mkl.compare(DATA, ["l3"])
    with pytest.raises(ValueError, match="Data set 'short'"):
        mkl.compare({"short": (np.ones((5, 2)), [0, 1])})
