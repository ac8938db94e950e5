"""`compare`: methods on data sets, with shared splits and the same inner tuning."""

from __future__ import annotations

import textwrap
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mkl_cvx._checks import integer, listing
from mkl_cvx._files import PathLike, check_folder
from mkl_cvx.comparison import frames
from mkl_cvx.comparison.cache import VERSIONS, Cache
from mkl_cvx.comparison.cases import Case, Entry, naming, notes_on, prepare
from mkl_cvx.comparison.estimators import PARAMETERS, Tuning, takes_given_weights
from mkl_cvx.comparison.grid import Grid, factors_of
from mkl_cvx.comparison.methods import (
    Rival,
    check_keyed_names,
    check_lam,
    find_baseline,
    learns_weights,
    named_methods,
)
from mkl_cvx.comparison.result import Comparison
from mkl_cvx.comparison.schedule import Schedule
from mkl_cvx.comparison.scoring import Metric, Scoring, is_several, named_scorers
from mkl_cvx.comparison.splits import CV, TrainTest, covers, make_splits, repeatable
from mkl_cvx.comparison.statistics import summarize
from mkl_cvx.data.files import Dataset
from mkl_cvx.errors import MKLWarning
from mkl_cvx.kernels.bank import KernelBank, Kernels


def compare(
    datasets: Mapping[str, Entry] | Dataset,
    methods: Sequence[Rival] | Mapping[str, Rival] = ("l2", "l1", "uniform"),
    cv: CV | Mapping[str, CV] = None,
    random_state: int | None = 0,
    *,
    grid: Grid | None = None,
    kernels: KernelBank | Kernels = None,
    lam: float | str | Sequence[float] = "auto",
    C: float | str | Sequence[float] = "auto",
    inner_cv: CV = 5,
    n_pairs: int | None = None,
    scoring: Scoring = None,
    n_jobs: int | None = None,
    cache_dir: PathLike | None = None,
    progress_bar: bool = True,
    groups: Mapping[str, ArrayLike] | ArrayLike | None = None,
    baseline: Rival = "uniform",
    inner_scoring: str | Metric | None = None,
    machine: str | None = None,
    task: str | Mapping[str, str] = "auto",
    probability: bool = False,
    cache_key: str | Mapping[str, str] | None = None,
) -> Comparison:
    """Score methods on the same splits of each data set. Nothing is fitted on test rows.

    Parameters
    ----------
    datasets : mapping from a name to (X, y), or to what `read_data` returns
        X is whatever the estimators take: a table, `Views`, or a stack of Gram matrices. What
        `read_data` returns brings its groups, IDs, task and fixed split, and may be given alone.
        ``(X, y, kernels)`` or ``(data, kernels)`` gives a data set its own kernels.
    methods : sequence, or mapping from a name to a method
        Whatever `MKLClassifier` or `MKLRegressor` takes as ``method``, or any scikit-learn
        estimator, which is cloned, seeded if it has no seed, and fitted on X as it is. A
        `Solution` is refused, however it is wrapped, as it may have seen the test rows.
    cv : int, splitter, list of (train, test), one (train, test), or a mapping to those by name
        An int gives shuffled folds, stratified if there are classes. The default is a data set's
        fixed split if it has one, and else 5. A fixed test part is never trained on.
    random_state : int or None, default 0
        Seeds the splits and the methods. For None a seed is drawn, and recorded.
    grid : mapping from a factor to a list of values, or to values by name, optional
        Run every method at every combination. A factor is "n_train" (counts of training rows,
        shares of them, or None for all), or a parameter that ``set_params`` reaches, such as
        "lam", "C", "n_pairs" or "loss__margin". It goes to the outermost parameter of that name. A
        method that has no use for a factor runs once, and that run is listed at each level.
    kernels, lam, C, inner_cv, n_pairs
        Passed to the estimator of every method that uses them, ``inner_cv`` as its ``cv``.
        A list as ``lam`` or ``C`` is the grid of the inner tuning. Any ``lam`` but "auto" replaces
        that of a Program. A whole estimator of ours gets only ``kernels``, if it has none.
    scoring : str or callable, or a list or dict of them, optional
        A callable gets the fitted estimator, the test rows of X, and their y. Higher must be
        better. The default is "accuracy", or "r2" in regression.
    n_jobs : int, optional
        Splits run in parallel through joblib; under ``joblib.parallel_config(backend="dask")``
        they run on the cluster.
    cache_dir : path, optional
        Finished runs are kept here and not run again. They are keyed by the data, the split, the
        parameters, this package's source and the libraries' versions.
    progress_bar : bool, default True
        Shown on a terminal only.
    groups : mapping from a data set's name to an array of shape (n,), optional
        The rows of one group stay in one fold, in the outer and in the inner splits. So do rows
        that share an ID or a name in the index of X, and exact copies of a row.
    baseline : name or method, default "uniform"
        What each method is paired with. It is always run, but reported only if it is listed.
    inner_scoring : str or scorer, optional
        What the inner tuning maximises; by default, as for the estimators' ``scoring``.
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
        One `ConvergenceWarning` announces the runs whose weights are not proved optimal.

    References
    ----------
    C. Nadeau and Y. Bengio, "Inference for the Generalization Error", Machine Learning 52, 2003.

    J. Demšar, "Statistical Comparisons of Classifiers over Multiple Data Sets", JMLR 7, 2006.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> found = mkl.compare({"iris": mkl.read_data("iris")}, ["alignf", "uniform"], cv=2, C=1)
    >>> found.summary[["method", "splits", "failed"]]
        method  splits  failed
    0   alignf       2       0
    1  uniform       2       0
    >>> bool(found.scores.min(axis=None) > 0.9)
    True
    """
    drawn = int(np.random.default_rng().integers(2**31))
    seed = drawn if random_state is None else integer("random_state", random_state, 0)
    listed = named_methods(methods)
    reference, reference_method = find_baseline(baseline, listed)
    every = listed | {reference: reference_method}
    cases = prepare(datasets, kernels, groups, task)
    splits, splitters = make_splits(cv, cases, seed)
    scorers = {name: named_scorers(scoring, case) for name, case in cases.items()}
    names = list(dict.fromkeys(name for named in scorers.values() for name in named))
    columns = names if is_several(scoring) else []
    if taken := [name for name in columns if name in frames.COLUMNS]:
        raise ValueError(
            f"The results already have the columns {listing(taken)}; rename the scorers."
        )

    inner = {"lam": lam, "C": C, "inner_cv": repeatable(inner_cv, seed), "n_pairs": n_pairs}
    inner |= {"inner_scoring": inner_scoring, "machine": machine, "probability": probability}
    tuning = Tuning({k: v for k, v in inner.items() if not _is_default(k, v)}, seed)
    factors = factors_of(grid)
    _check_factors(factors, [*tuning.given, *["kernels"] * (kernels is not None)], columns)
    if cache_key is not None:
        _check_cache_key(cache_key, [*every, *cases, "grid", "scoring", *PARAMETERS])
        check_keyed_names(methods)
    cache = Cache(None if cache_dir is None else check_folder(cache_dir), cache_key)
    schedule = Schedule(every, factors, tuning, cache)
    notes = {}
    for name, case in cases.items():
        with naming(name):
            schedule.add(name, case, splits[name], scorers[name])
            notes[name] = _notes(case, splits[name], listed, tuning)
    check_lam(every, list(factors["lam"].values()) if "lam" in factors else lam)
    _check_used(schedule, cases, has_kernels=kernels is not None)
    _announce_unkeyed(cache.unkeyed)

    records = schedule.execute(n_jobs, progress_bar)
    tuned = any(record.get("tuned") or "error" in record for record in records.values())
    if "inner_scoring" in tuning.used and not tuned:
        warnings.warn("inner_scoring has no effect, as nothing is tuned.", stacklevel=2)
    runs = frames.results(records, seed, columns)
    _announce_trouble(runs)
    results = runs[runs["method"].isin(list(listed))].reset_index(drop=True)
    paired = runs[runs["method"] == reference].reset_index(drop=True)
    records = {run: record for run, record in records.items() if run.method in listed}
    settings = {
        "seed": seed,
        "cv": textwrap.shorten(splitters, 200),
        "scoring": " or ".join(names) if scoring is None else scoring,
        "score": columns[0] if columns else " or ".join(names),
        "scorers": columns,
        "baseline": baseline if isinstance(baseline, str) else reference,
        "kernels": {name: case.kernels or "default" for name, case in cases.items()},
        "groups": [name for name, case in cases.items() if case.groups is not None],
    }
    swept = {name: list(levels) for name, levels in factors.items()}
    shown = {k: v for k, v in (inner | {"inner_cv": repr(inner_cv)}).items() if k not in swept}
    if swept:
        varies = {method: [f for f in swept if f in schedule.varies[method]] for method in listed}
        settings |= {"grid": swept, "varies": varies}
    return Comparison(
        results,
        summarize(results, paired, swept),
        settings | shown | VERSIONS,
        frames.weights(records),
        frames.view_weights(records),
        frames.predictions(records, splits, cases),
        paired,
        notes,
    )


def _notes(
    case: Case, splits: list[TrainTest], methods: Mapping[str, Rival], tuning: Tuning
) -> list[str]:
    notes = list(case.notes)
    # A whole estimator may read anything, and a row in no split may hold anything.
    if any(map(learns_weights, methods.values())) and covers(splits, len(case.y)):
        notes += notes_on(case)
    models = {name: tuning.estimator(method, case, False) for name, method in methods.items()}
    if given := [name for name, model in models.items() if takes_given_weights(model)]:
        notes.append(
            f"The weights of {listing(given)} were given, so their scores are fair only if other "
            "data gave them."
        )
    return notes


def _check_used(schedule: Schedule, cases: Mapping[str, Case], has_kernels: bool) -> None:
    """Refuse a factor that names no parameter, and warn of whatever has no effect."""
    tuning, factors = schedule.tuning, schedule.factors
    if unknown := [name for name in factors if name not in (*tuning.reached, "n_train")]:
        raise ValueError(
            f"grid names {listing(unknown)}, which no method has as a parameter. Use lam, C, "
            "n_pairs, n_train, or a name that a method's get_params() lists."
        )
    asked = [*tuning.given, *(name for name, levels in factors.items() if len(levels) > 1)]
    used = tuning.used.union(*schedule.varies.values())
    idle = {name: "no method here uses it" for name in asked if name not in used}
    if has_kernels and "kernels" not in used:
        idle["kernels"] = "every method is a whole estimator"
    if has_kernels and all(case.own_kernels for case in cases.values()):
        idle["kernels"] = "every data set has its own"
    if schedule.cache.user_key is not None and schedule.cache.folder is None:
        idle["cache_key"] = "there is no cache_dir"
    for name, reason in idle.items():
        warnings.warn(f"{name} has no effect, as {reason}.", stacklevel=3)


def _is_default(argument: str, value: object) -> bool:
    default = (compare.__kwdefaults__ or {})[argument]
    return type(value) is type(default) and value == default


def _check_factors(factors: Collection[str], given: list[str], scorers: list[str]) -> None:
    arguments = {PARAMETERS.get(name, name) for name in given}
    if twice := [name for name in factors if PARAMETERS.get(name, name) in arguments]:
        raise ValueError(f"{listing(twice)} is both an argument and a factor of grid; drop one.")
    reserved = {*frames.COLUMNS, *scorers} - {"kernels", "lam", "C", "n_train"}
    if taken := [name for name in factors if name in reserved]:
        raise ValueError(
            f"grid cannot name {listing(taken)}, which is a column of the results. Methods, data "
            "sets and splits have arguments of their own."
        )


def _check_cache_key(key: str | Mapping[str, str], holders: list[str]) -> None:
    if not isinstance(key, str | Mapping):
        raise TypeError(f'cache_key must be text, such as "v1", or map names to text; got {key!r}.')
    if isinstance(key, Mapping) and (unknown := [name for name in key if name not in holders]):
        warnings.warn(
            f"cache_key has no effect for {listing(unknown)}, as no method, data set or argument "
            "goes by that name.",
            stacklevel=3,
        )


def _announce_unkeyed(names: Iterable[str]) -> None:
    if example := dict.fromkeys(names, "v1"):
        warnings.warn(
            f"Runs that involve your own code ({', '.join(map(str, example))}) are not kept in "
            "cache_dir, because no hash can see all that it reads. To keep them, pass "
            f"cache_key={example!r}, and change a key whenever that code or what it reads changes.",
            stacklevel=3,
        )


def _announce_trouble(runs: pd.DataFrame) -> None:
    """Workers' own warnings do not reach this process, and a kept run gives none."""
    if len(failed := runs[runs["error"].notna()]):
        first = failed.iloc[0]
        warnings.warn(
            f"{len(failed)} of {len(runs)} runs failed, of {listing(failed['method'].unique())}; "
            f"the first, on {first['dataset']!r}: {first['error']}",
            MKLWarning,
            stacklevel=3,
        )
    if len(unproved := runs[runs["unproved"]]):
        warnings.warn(
            f"{len(unproved)} of {len(runs)} runs, of {listing(unproved['method'].unique())}, have "
            "weights that are not proved optimal; see the columns unproved and gap of the results.",
            ConvergenceWarning,
            stacklevel=3,
        )
