"""`compare`: methods on data sets, with shared splits and the same inner tuning."""

import copy
import platform
import textwrap
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, check_cv

from mkl_cvx._checks import integer
from mkl_cvx._files import PathLike
from mkl_cvx._typing import Ints
from mkl_cvx._version import __version__
from mkl_cvx.comparison import store
from mkl_cvx.comparison.result import Comparison
from mkl_cvx.comparison.runs import Dataset, Record, Settings, is_mkl, run_split
from mkl_cvx.comparison.statistics import summarize
from mkl_cvx.data.labels import class_codes, class_labels
from mkl_cvx.data.names import distinct
from mkl_cvx.data.points import count_points
from mkl_cvx.execution import progress
from mkl_cvx.kernels.bank import KernelBank, Kernels, is_precomputed
from mkl_cvx.kernels.grams import read_square
from mkl_cvx.learn import MKLClassifier, Uniform
from mkl_cvx.learn.stage_one import plan

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "cvxpy", "clarabel")
_MEASURES = ("score", "kernels", "lam", "C", "gap", "seconds")


def compare(
    datasets: Mapping[str, tuple[Any, ...]],
    methods: Sequence[Any] | Mapping[str, Any] = ("l2", "l1", "uniform"),
    cv: Any = 5,
    random_state: int | None = 0,
    *,
    kernels: KernelBank | Kernels = None,
    lam: float | str = "auto",
    C: float | str = "auto",
    inner_cv: Any = 5,
    n_pairs: int | None = None,
    scoring: Any = "accuracy",
    n_jobs: int | None = None,
    cache_dir: PathLike | None = None,
    progress_bar: bool = True,
) -> Comparison:
    """Score methods on the same splits of each data set. Nothing is fitted on test rows.

    Parameters
    ----------
    datasets : mapping from a name to (X, y), or to (X, y, kernels)
    methods : sequence, or mapping from a name to a method
        Whatever `MKLClassifier` takes as ``method``, or any scikit-learn classifier, which is
        cloned, seeded if it has no seed, and fitted on X as it is. The uniform baseline is always
        run, to pair with, but is reported only if listed.
    cv : int or splitter, default 5
        An int gives shuffled stratified folds. For groups, pass a list of (train, test) indices.
    random_state : int or None, default 0
        Seeds the splits and the methods. For None a seed is drawn, and recorded.
    kernels, lam, C, inner_cv, n_pairs
        Passed to every `MKLClassifier`, ``inner_cv`` as its ``cv``.
    scoring : str or scorer, default "accuracy"
        Scores the test rows. The inner tuning always goes by accuracy.
    n_jobs : int, optional
        Splits run in parallel through joblib; under ``joblib.parallel_config(backend="dask")``
        they run on the cluster.
    cache_dir : path, optional
        Finished runs are kept here, keyed by data, split, settings, code and versions, and are
        not run again.
    progress_bar : bool, default True
        Shown on a terminal only.

    Returns
    -------
    Comparison
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise TypeError('datasets must map names to data, such as {"sonar": (X, y)}.')
    seed = (
        int(np.random.default_rng().integers(2**31))
        if random_state is None
        else integer("random_state", random_state, 0)
    )
    tuning = {"lam": lam, "C": C, "cv": inner_cv, "n_pairs": n_pairs, "random_state": seed}
    tuning["probability"] = "response_method='predict_proba'" in repr(get_scorer(scoring))
    listed = _named(methods, tuning)
    uniform = [name for name, m in listed.items() if isinstance(m, Uniform) or m == "uniform"]
    baseline = uniform[0] if uniform else distinct([*listed, "uniform"])[-1]
    named = listed if uniform else listed | {baseline: "uniform"}
    cv = _seeded(cv, seed)
    data = {name: _dataset(name, entry, kernels) for name, entry in datasets.items()}
    splits = {name: _splits(cv, dataset.y) for name, dataset in data.items()}
    versions = {"mkl_cvx": __version__, "python": platform.python_version()}
    versions |= {library: version(library) for library in _LIBRARIES}
    settings = Settings(scoring, tuning)
    folder = None if cache_dir is None else Path(cache_dir).resolve()
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)

    rows, keys, jobs, records = [], [], [], {}
    # Without a cache, keys need only be distinct, and users' objects need not be hashable.
    digest: Any = store.fingerprint if folder else lambda value: str(id(value))
    method_keys = {name: digest(method) for name, method in named.items()}
    for name, dataset in data.items():
        data_key = digest(dataset) + digest(settings) + digest(versions)
        for number, (train, test) in enumerate(splits[name]):
            missing = {}
            for label, method in named.items():
                keys.append(key := store.fingerprint([data_key, method_keys[label], train, test]))
                rows.append(
                    {
                        "dataset": name,
                        "method": label,
                        "split": number,
                        "n_train": len(train),
                        "n_test": len(test),
                    }
                )
                if (record := store.get(folder, key)) is None:
                    missing[key] = method
                else:
                    records[key] = record
            if missing:
                jobs.append((dataset, train, test, missing, settings, folder))
    records |= _execute(jobs, n_jobs, folder, progress_bar)

    runs = _frame(
        [row | records[key] | {"seed": seed} for row, key in zip(rows, keys, strict=True)]
    )
    results = runs[runs["method"].isin(list(listed))].reset_index(drop=True)
    facts = {"seed": seed, "cv": textwrap.shorten(repr(cv), 200), "scoring": scoring}
    facts["kernels"] = {name: dataset.kernels or "default" for name, dataset in data.items()}
    facts |= {"lam": lam, "C": C, "inner_cv": repr(inner_cv), "n_pairs": n_pairs} | versions
    return Comparison(results, summarize(results, runs[runs["method"] == baseline]), facts)


def _execute(
    jobs: list[tuple[Any, ...]], n_jobs: int | None, folder: Path | None, show: bool
) -> dict[str, Record]:
    records: dict[str, Record] = {}
    with progress(len(jobs), "comparing", unit="split", show=show) as bar:
        parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        for finished in parallel(delayed(run_split)(*job) for job in jobs):
            for key, record in finished.items():
                store.put(folder, key, record)  # for workers on other machines
            records |= finished
            bar.update()
    return records


def _frame(rows: list[Record]) -> Any:
    columns = ["dataset", "method", "split", *_MEASURES, "n_train", "n_test", "seed", "error"]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(_MEASURES, float))


def _named(methods: Sequence[Any] | Mapping[str, Any], tuning: dict[str, Any]) -> dict[str, Any]:
    """Name the methods, and reject mistakes in them before any work."""
    if not isinstance(methods, Mapping | list | tuple) or not methods:
        raise TypeError(
            f'methods must be a non-empty list, such as ["l2", "uniform"]; got {methods!r}.'
        )
    if not isinstance(methods, Mapping):
        names = [m if isinstance(m, str) else " ".join(repr(m).split()) for m in methods]
        methods = dict(zip(distinct(names), methods, strict=True))
    for name, method in methods.items():
        if is_mkl(method):
            plan(MKLClassifier(method=method, **tuning))
        elif isinstance(method, type) or not hasattr(method, "fit"):
            raise TypeError(
                f"Method {name} must be a name, a Program, a Method or a classifier object."
            )
    return dict(methods)


def _dataset(name: str, entry: Any, kernels: Any) -> Dataset:
    if not isinstance(entry, tuple | list) or len(entry) not in (2, 3):
        raise TypeError(f"Data set {name!r} must be (X, y) or (X, y, kernels).")
    X, y, kernels = (*entry, kernels)[:3]
    if is_precomputed(kernels):
        X = np.moveaxis(read_square(X).stack(), 0, -1)
    try:
        y = class_labels(y, "compare")
        class_codes(y, len(X) if is_precomputed(kernels) else count_points(X))
    except ValueError as error:
        raise ValueError(f"Data set {name!r}: {error}") from None
    return Dataset(X, y, kernels, is_precomputed(kernels))


def _seeded(cv: Any, seed: int) -> Any:
    """A splitter that gives the same splits each time that it is asked."""
    if isinstance(cv, Integral):
        return StratifiedKFold(integer("cv", cv, 2), shuffle=True, random_state=seed)
    splitter = copy.copy(check_cv(cv, [0, 1], classifier=True))
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def _splits(cv: Any, y: Any) -> list[tuple[Ints, Ints]]:
    splits = cv.split(np.zeros(len(y)), class_codes(y, len(y)))
    return [(np.asarray(train), np.asarray(test)) for train, test in splits]
