"""`compare`: methods on data sets, with shared splits and the same inner tuning."""

import textwrap
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mkl_cvx._checks import integer, listing
from mkl_cvx._files import PathLike
from mkl_cvx.comparison import frames
from mkl_cvx.comparison.datasets import naming, prepare
from mkl_cvx.comparison.fingerprints import VERSIONS
from mkl_cvx.comparison.methods import (
    Tuning,
    check_keyed_names,
    check_lam,
    find_baseline,
    learns_weights,
    named_methods,
)
from mkl_cvx.comparison.result import Comparison
from mkl_cvx.comparison.schedule import Schedule
from mkl_cvx.comparison.scoring import is_several, named_scorers, needs_probabilities
from mkl_cvx.comparison.splits import described, make_splits, repeatable
from mkl_cvx.comparison.statistics import summarize
from mkl_cvx.comparison.store import Keys, Store
from mkl_cvx.errors import MKLWarning
from mkl_cvx.kernels.bank import KernelBank, Kernels


def compare(
    datasets: Mapping[str, tuple[Any, ...]],
    methods: Sequence[Any] | Mapping[str, Any] = ("l2", "l1", "uniform"),
    cv: Any = 5,
    random_state: int | None = 0,
    *,
    kernels: KernelBank | Kernels = None,
    lam: float | str | Sequence[float] = "auto",
    C: float | str | Sequence[float] = "auto",
    inner_cv: Any = 5,
    n_pairs: int | None = None,
    scoring: Any = "accuracy",
    n_jobs: int | None = None,
    cache_dir: PathLike | None = None,
    progress_bar: bool = True,
    groups: Any = None,
    baseline: Any = "uniform",
    inner_scoring: Any = None,
    machine: str | None = None,
    task: str | Mapping[str, str] = "auto",
    probability: bool = False,
    cache_key: str | Mapping[str, str] | None = None,
) -> Comparison:
    """Score methods on the same splits of each data set. Nothing is fitted on test rows.

    Parameters
    ----------
    datasets : mapping from a name to (X, y), or to (X, y, kernels)
        X is whatever the estimators take: a table, `Views`, or a stack of Gram matrices.
    methods : sequence, or mapping from a name to a method
        Whatever `MKLClassifier` or `MKLRegressor` takes as ``method``, or any scikit-learn
        estimator, which is cloned, seeded if it has no seed, and fitted on X as it is.
    cv : int, splitter, list of (train, test), one (train, test), or a mapping to those by name
        An int gives shuffled folds, stratified if there are classes; the default is 5.
    random_state : int or None, default 0
        Seeds the splits and the methods. For None a seed is drawn, and recorded.
    kernels, lam, C, inner_cv, n_pairs
        Passed to the estimator of every method that learns weights, ``inner_cv`` as its ``cv``.
        A list as ``lam`` or ``C`` is the grid of the inner tuning. Any ``lam`` but "auto" replaces
        that of a Program.
    scoring : str or callable, or a list or dict of them, default "accuracy"
        A callable gets the fitted estimator, the test rows of X, and their y. Higher must be
        better. On a regression set the default means "r2".
    n_jobs : int, optional
        Splits run in parallel through joblib; under ``joblib.parallel_config(backend="dask")``
        they run on the cluster.
    cache_dir : path, optional
        Finished runs are kept here and not run again. They are keyed by the data, the split, the
        parameters, this package's source and the libraries' versions.
    progress_bar : bool, default True
        Shown on a terminal only.
    groups : mapping from a data set's name to an array of shape (n,), optional
        The rows of one group stay in one fold, in the outer and in the inner splits.
    baseline : name or method, default "uniform"
        What each method is paired with. It is always run, but reported only if it is listed.
    inner_scoring : str or scorer, optional
        What the inner tuning maximises; by default accuracy, or R^2 for regression.
    machine : str, optional
        The second stage of every `MKLClassifier`.
    task : "auto", "classification" or "regression", or a mapping to those by name
        "auto" means regression if y is continuous.
    probability : bool, default False
        Calibrate the classifiers, for a scorer of your own that calls ``predict_proba``.
        scikit-learn's scorers get this when they need it.
    cache_key : str, or mapping to str, optional
        Your name for the present state of your own code, such as "v1". Without it, a run that
        involves such code is not kept. A mapping is by the name of the method, data set or
        argument (such as "scoring") that holds the code, so that a new key reruns only that.

    Returns
    -------
    Comparison
        A run that fails gets an ``error`` in its row, and one `MKLWarning` announces them all.
    """
    drawn = int(np.random.default_rng().integers(2**31))
    seed = drawn if random_state is None else integer("random_state", random_state, 0)
    listed = named_methods(methods)
    if cache_key is not None:
        check_keyed_names(methods)
    reference, reference_method = find_baseline(baseline, listed)
    every = listed | {reference: reference_method}
    data = prepare(datasets, kernels, groups, task)
    splits = make_splits(cv, data, seed)
    scorers = {name: named_scorers(scoring, dataset) for name, dataset in data.items()}
    names = list(dict.fromkeys(name for named in scorers.values() for name in named))
    columns = names if is_several(scoring) else []
    if taken := [name for name in columns if name in frames.COLUMNS]:
        raise ValueError(
            f"The results already have the columns {listing(taken)}; rename the scorers."
        )

    folder = None if cache_dir is None else Path(cache_dir).resolve()
    tuning = Tuning(lam, C, repeatable(inner_cv, seed), inner_scoring, n_pairs, machine, seed)
    schedule = Schedule(every, tuning, Store(folder), Keys(cache_key, folder is not None))
    for name, dataset in data.items():
        with naming(name):
            if any(map(learns_weights, listed.values())):  # a whole estimator may impute
                dataset.check_points(splits[name])
            calibrated = needs_probabilities(scorers[name], dataset) or probability
            schedule.add(name, dataset, splits[name], scorers[name], calibrated)
    check_lam(every, lam)
    if schedule.keys.lacking:
        warnings.warn(schedule.keys.notice(), stacklevel=2)
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
    records = schedule.execute(n_jobs, progress_bar)

    runs = frames.results(records, splits, seed, columns)
    _announce_failures(runs)
    results = runs[runs["method"].isin(list(listed))].reset_index(drop=True)
    paired = runs[runs["method"] == reference].reset_index(drop=True)
    records = {run: record for run, record in records.items() if run.method in listed}
    settings = {
        "seed": seed,
        "cv": textwrap.shorten(described(cv, data, seed), 200),
        "scoring": scoring,
        "score": columns[0] if columns else " or ".join(names),
        "scorers": columns,
        "baseline": baseline if isinstance(baseline, str) else reference,
        "kernels": {name: dataset.kernels or "default" for name, dataset in data.items()},
        "groups": [name for name, dataset in data.items() if dataset.groups is not None],
        "lam": lam,
        "C": C,
        "inner_cv": repr(inner_cv),
        "inner_scoring": inner_scoring,
        "n_pairs": n_pairs,
        "machine": machine,
    }
    return Comparison(
        results,
        summarize(results, paired),
        settings | VERSIONS,
        frames.weights(records),
        frames.view_weights(records),
        frames.predictions(records, splits, data),
        paired,
    )


def _announce_failures(runs: Any) -> None:
    failed = runs[runs["error"].notna()]
    if len(failed):
        first = failed.iloc[0]
        warnings.warn(
            f"{len(failed)} of {len(runs)} runs failed, of {listing(failed['method'].unique())}; "
            f"the first, on {first['dataset']!r}: {first['error']}",
            MKLWarning,
            stacklevel=3,
        )
