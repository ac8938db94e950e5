"""A wrong hit in the cache of runs is a fault; and runs give the same wherever they are made."""

import functools
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import mkl_cvx as mkl
from mkl_cvx.comparison import cache, runs
from mkl_cvx.comparison.cache import hashed
from mkl_cvx.kernels import RBF, Custom
from mkl_cvx.learn import EasyMKL, Method, TwoStage
from problems import KERNELS, blobs

X, Y = blobs(48)
DATA = {"blobs": (X, Y)}
QUICK = {"cv": 2, "kernels": KERNELS, "C": 1.0}


def assert_same(a, b):
    pd.testing.assert_frame_equal(
        a.results.drop(columns="seconds"), b.results.drop(columns="seconds")
    )
    for name in ("weights", "view_weights", "predictions"):
        pd.testing.assert_frame_equal(getattr(a, name), getattr(b, name))


def one_kernel(k):
    class One(Method):
        weights = np.eye(len(KERNELS))[k]

        def learn(self, task):
            return self.weights

    return One()


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """`mkl.compare` with a cache; ``done`` lists the runs of the last call."""
    run = runs._run

    def counted(*arguments):
        if len(compare.done) == compare.limit:
            raise KeyboardInterrupt
        compare.done.append(arguments[0].id.method)
        return run(*arguments)

    def compare(methods=("alignf", "uniform"), data=DATA, **options):
        compare.done = []
        return mkl.compare(data, methods, **QUICK | {"cache_dir": tmp_path} | options)

    compare.limit = None
    monkeypatch.setattr(runs, "_run", counted)
    return compare


def test_a_killed_comparison_resumes(compare, tmp_path):
    compare.limit = 3
    with pytest.raises(KeyboardInterrupt):
        compare()
    compare.limit = None
    resumed = compare()
    assert len(compare.done) == 1
    assert_same(resumed, compare(cache_dir=None))
    damaged, released, *_ = tmp_path.iterdir()
    damaged.write_text('{"sco')
    released.write_text('{"score": 7.0, "seconds": 1.0}')
    assert_same(resumed, compare())
    assert len(compare.done) == 2
    compare(["align", "alignf", "uniform"])
    assert compare.done == ["align"] * 2


@pytest.mark.parametrize("dtype", ["datetime64[D]", "datetime64[ns]", "timedelta64[s]", "S2"])
def test_predictions_keep_the_type_of_the_labels(compare, dtype):
    codes = np.unique(Y, return_inverse=True)[1]
    options = {"methods": ["uniform"], "scoring": lambda *_: 1.0, "cache_key": "v1"}
    expected = compare(data={"a": (X, codes)}, **options).predictions["prediction"].to_numpy()
    data = {"a": (X, codes.astype(dtype))}
    fresh, kept = compare(data=data, **options), compare(data=data, **options)
    assert compare.done == []
    assert_same(fresh, kept)
    assert (kept.predictions["prediction"].to_numpy() == expected.astype(dtype)).all()


@pytest.mark.filterwarnings("ignore:(lam|inner_scoring) has no effect")
def test_whatever_decides_a_run_is_in_its_key(compare):
    split = {"cv": (range(24), range(24, 48))}
    compare(["uniform"], **split)
    for change in (
        {"data": {"blobs": (X + 1e-9, Y)}},
        {"data": {"blobs": (X, 1 - Y)}},
        {"task": "regression"},
        {"groups": np.arange(48)},
        {"cv": (range(24), range(25, 48))},
        {"lam": 0.5},
        {"C": 2.0},
        {"kernels": KERNELS[:2]},
        {"random_state": 1},
        {"scoring": "f1"},
        {"inner_scoring": "f1"},
        {"inner_cv": 3},
        {"machine": "ridge"},
        {"probability": True},
    ):
        compare(["uniform"], **split | change)
        assert compare.done == ["uniform"], change


def test_users_code_is_kept_only_under_a_key(compare):
    methods = {"a": one_kernel(0), "b": one_kernel(2)}
    plain = compare(methods, cache_dir=None)
    for _ in range(2):
        with pytest.warns(UserWarning, match="cache_key={'a': 'v1', 'b': 'v1'}") as caught:
            assert_same(plain, compare(methods))
        assert len(caught) == 1
    assert compare.done == ["a", "b"] * 2
    for _ in range(2):
        assert_same(plain, compare(methods, cache_key="v1"))
    assert compare.done == []
    compare(methods, cache_key={"a": "v1", "b": "v2"})
    assert compare.done == ["b"] * 2
    compare(methods, {"blobs": (2 * X, Y)}, cache_key="v1")
    assert len(compare.done) == 6


def test_one_key_does_not_confuse_code_of_one_name(compare):
    def penalty(lam):
        return lambda mu: lam * cp.sum(mu)

    for make in (one_kernel, penalty, lambda k: lambda mu, lam=k: lam * cp.sum(mu)):
        assert hashed(make(1)) == hashed(make(1)) != hashed(make(2))
    with pytest.raises(ValueError, match="Name them"):
        compare([one_kernel(0), one_kernel(1)], cache_key="v1")


def test_edited_code_runs_again_under_the_same_key(compare):
    first, moved, edited = (
        {"mine": mkl.Program(penalty=penalty)}
        for penalty in (
            lambda mu: 0.01 * cp.sum(mu),
            lambda mu: 0.01 * cp.sum(mu),
            lambda mu: 0.02 * cp.sum(mu),
        )
    )
    compare(first, cache_key="v1")
    compare(moved, cache_key="v1")
    assert compare.done == []
    compare(edited, cache_key="v1")
    assert compare.done == ["mine"] * 2


@pytest.mark.parametrize("kind", ["frame", "views", "file"])
def test_data_are_found_again_after_use(compare, kind):
    frame = pd.DataFrame(X, [f"s{k}" for k in range(48)], list("uvw")).assign(
        kind=["a", "b", "c"] * 16
    )
    views = {"table": frame, "counts": sparse.csr_array(X.round() ** 2), "k": mkl.Gram(X @ X.T)}
    entry = {"frame": (frame, Y), "views": (mkl.Views(views), Y), "file": mkl.read_data("iris")}
    for expected in (["uniform"] * 2, []):
        compare(["uniform"], {kind: entry[kind]}, kernels=None)
        assert compare.done == expected


def test_a_scorer_or_a_kernel_of_ones_own_needs_a_key_too(compare):
    with pytest.warns(UserWarning, match="'scoring': 'v1'"):
        scores = [
            compare(["uniform"], scoring=lambda *_, s=s: s).results["score"][0] for s in (1, 2)
        ]
    assert scores == [1, 2]
    with pytest.warns(UserWarning, match="'blobs': 'v1'"):
        compare(["uniform"], kernels=[Custom(lambda A, B: A @ B.T, vectorized=True)])


def test_users_code_is_found_wherever_it_is():
    class Mine(RBF):
        pass

    @functools.wraps(f1_score)
    def disguised(y, predicted):
        return 0

    for value in (
        mkl.Program(penalty=mkl.L2(1) + (lambda mu: cp.norm(mu, 3))),
        TwoStage(mkl.Program(constraints=lambda mu: [mu <= 1])),
        mkl.KernelBank([RBF(1.0) * Mine(1.0)]),
        make_pipeline(FunctionTransformer(functools.partial(blobs, 3)), LogisticRegression()),
        make_scorer(disguised),
        np.array([1, one_kernel(0)], dtype=object),
        one_kernel(0).learn,
        np.frompyfunc(lambda x: x, 1, 1),
    ):
        assert hashed(value).has_user_code, value


def test_equal_values_have_one_hash_and_others_another():
    def values():
        long, frame = np.arange(3000.0), pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})
        return [
            *(
                mkl.Program(penalty=mkl.L2(lam), constraints=mkl.Simplex())
                for lam in (1, 1 + 1e-12)
            ),
            *(mkl.Program(penalty=penalty(1)) for penalty in (mkl.L1, mkl.L2)),
            *(EasyMKL(lam) for lam in (0.1, 0.2)),
            *(make_scorer(f1_score, average=average) for average in ("micro", "macro")),
            *(FrozenEstimator(LogisticRegression().fit(X, y)) for y in (Y, 1 - Y)),
            *(long, np.where(long == 1500, 0, long), long.reshape(2, -1), long.view(np.int64)),
            *(np.ma.masked_equal(long, k) for k in (3, 4)),
            *(np.moveaxis(long.reshape(10, 10, 30) + k, 0, -1) for k in (0, 1)),
            *(mkl.Views({name: X * ord(name) for name in order}) for order in ("ab", "ba")),
            *(pd.Series(pd.date_range("2020", periods=n, tz="UTC")) for n in (2, 3)),
            *(frame, frame[::-1], frame.set_axis(["p", "q"]), frame.astype({"a": "category"})),
            *(frame.rename(columns={"a": "c"}), frame.assign(b=["x", "z"])),
            *(sparse.csr_array(np.eye(3, k=k)) for k in (0, 1)),
            *(mkl.Views({"a": kind(np.ones((2, 2)))}) for kind in (np.array, mkl.Gram)),
        ]

    first, second = ([hashed(value) for value in values()] for _ in range(2))
    assert first == second
    assert len(set(first)) == len(first)
    assert not any(found.has_user_code for found in first)


def test_the_source_of_the_package_is_in_the_key(compare, tmp_path_factory, monkeypatch):
    copy = tmp_path_factory.mktemp("source") / "mkl_cvx"
    shutil.copytree(Path(mkl.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    assert cache.environment(copy) == cache.ENVIRONMENT
    with (copy / "solvers" / "api.py").open("a") as file:
        file.write("# changed\n")
    assert cache.environment(copy) != cache.ENVIRONMENT
    monkeypatch.setattr(runs, "ENVIRONMENT", cache.environment(copy))  # as in a newer worker
    for _ in range(2):
        compare(["uniform"])
        assert len(compare.done) == 2


@pytest.mark.filterwarnings("ignore:`apply_async` is deprecated")  # by joblib, in older Dask
def test_dask_equals_the_serial_run(tmp_path):
    methods = {"alignf": "alignf", "mine": one_kernel(2)}
    cluster = LocalCluster(
        n_workers=2, processes=False, threads_per_worker=1, host="127.0.0.1", protocol="tcp",
        dashboard_address="127.0.0.1:0",
    )  # fmt: skip
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        found = mkl.compare(DATA, methods, cache_dir=tmp_path, cache_key="v1", **QUICK)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 2
    assert_same(found, mkl.compare(DATA, methods, **QUICK))
    assert len(list(tmp_path.iterdir())) == 6


def test_the_multiprocessing_back_end_is_refused():
    with joblib.parallel_config("multiprocessing"), pytest.raises(ValueError, match='"loky"'):
        mkl.compare(DATA, n_jobs=2, **QUICK)


SCRIPT = """
import sys, time
import mkl_cvx as mkl
from problems import KERNELS, blobs

class Endless(mkl.learn.Method):
    def learn(self, task):
        print("started", flush=True)
        time.sleep(60)

options = {"cv": 2, "kernels": KERNELS, "C": 1.0, "n_jobs": 2}
mkl.compare({"blobs": blobs(48)}, ["alignf", "uniform"], cache_dir=sys.argv[1], **options)
mkl.compare({"blobs": blobs(48)}, [Endless()], **options)
"""


@pytest.mark.skipif(os.name != "posix", reason="an orphan cannot tell that it is one")
def test_workers_of_another_process_fill_the_cache_and_end_with_it(compare, tmp_path):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), str(Path(mkl.__file__).parents[1])])
    with subprocess.Popen(
        [sys.executable, "-c", SCRIPT, tmp_path],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": paths},
    ) as parent:
        assert parent.stdout.readline().startswith(b"started")
        children = psutil.Process(parent.pid).children()
        parent.send_signal(signal.SIGKILL)

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(children) >= 2
    assert not any(map(is_alive, children))
    kept = compare()
    assert compare.done == []
    assert_same(kept, compare(cache_dir=None))
