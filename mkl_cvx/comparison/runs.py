"""The runs on one training part: fit each estimator, score it, and record what it learned."""

import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mkl_cvx._typing import Data, Ints
from mkl_cvx.comparison.cache import ENVIRONMENT, Cache, Record
from mkl_cvx.comparison.cases import Case
from mkl_cvx.comparison.estimators import routes_to_ours
from mkl_cvx.comparison.grid import Levels
from mkl_cvx.comparison.methods import SOLVED_ALREADY
from mkl_cvx.comparison.scoring import Metric, reads_only_predictions
from mkl_cvx.comparison.splits import TrainTest, asks_for_groups
from mkl_cvx.data.outcomes import Labels
from mkl_cvx.data.tables import take_points
from mkl_cvx.data.views import Views, as_views
from mkl_cvx.kernels.bank import is_precomputed
from mkl_cvx.kernels.grams import Grams, read_square
from mkl_cvx.learn import MKLClassifier, MKLRegressor
from mkl_cvx.learn.shared import Sweep, Training, fit_prepared, place

_OUT_OF_MEMORY = "Lower n_jobs, sample the pairs with n_pairs, or use fewer kernels or rows."
_PLAIN = "biufUOT"  # the kinds of NumPy array whose values JSON holds


class RunId(NamedTuple):
    """Which run a record is of."""

    dataset: str
    method: str
    levels: tuple[tuple[str, Hashable], ...]
    split: int

    @property
    def labels(self) -> Levels:
        """The first columns of its rows in the results."""
        names = {"dataset": self.dataset, "method": self.method}
        return names | dict(self.levels) | {"split": self.split}


class Variant(NamedTuple):
    """A method's unfitted estimator at the levels that change it, and its part of a cache key."""

    estimator: BaseEstimator
    levels: Levels
    shares_kernels: bool
    hashes: list[str | None]


class Run(NamedTuple):
    """A variant on one split, and its key in the cache."""

    id: RunId
    variant: Variant
    key: str | None


class SplitRuns(NamedTuple):
    """What a worker gets: the runs on one training part, in sequences that share their solves."""

    case: Case
    split: TrainTest
    scorers: Mapping[str, Metric]
    sequences: list[list[Run]]


def predicted(values: list[Any], y: Labels) -> Labels:
    """A record's predictions, flattened. Labels that JSON lacks, such as dates, go as bytes."""
    return np.ravel(values) if y.dtype.kind in _PLAIN else np.array(values, np.uint8).view(y.dtype)


def _sweep(sequence: list[Run]) -> Sweep | None:
    lams = (getattr(run.variant.estimator, "lam", None) for run in sequence)
    distinct = dict.fromkeys(float(lam) for lam in lams if isinstance(lam, Real))
    return Sweep(list(distinct)) if len(sequence) > 1 else None


def run_split(to_do: SplitRuns, cache: Cache) -> dict[RunId, Record]:
    """Run each method. A failure is recorded, and the others go on."""
    sides, finished = _Sides(to_do.case, *to_do.split), {}
    for sequence in to_do.sequences:
        sweep = _sweep(sequence)
        for run in sequence:
            record: Record = {"environment": ENVIRONMENT}
            record |= {"n_train": len(sides.train), "n_test": len(sides.test)}
            try:
                _run(run, sides, to_do.scorers, record, sweep)
            except MemoryError as error:
                record["error"] = f"MemoryError: {error or 'out of memory'}. {_OUT_OF_MEMORY}"
            except Exception as error:
                record["error"] = " ".join(f"{type(error).__name__}: {error}".split())
            cache.put(run.key, record)
            finished[run.id] = record
    return finished


@dataclass
class _Sides:
    """The two sides of a split. Those of a stack are against the training points."""

    case: Case
    train: Ints
    test: Ints

    @cached_property
    def stack(self) -> Views:
        return as_views(self.case.X, stack=True)

    @cached_property
    def grams(self) -> Grams:
        return read_square(self.stack)

    @cached_property
    def training(self) -> Training:
        case, train = self.case, self.train
        training = Training.prepare(case.kernels, self.X(train, lazy=True), case.y[train])
        _ = training.grams  # now, so that no method's time includes it
        return training

    def X(self, points: Ints, lazy: bool) -> Data:
        """Our estimators take a lazy part of a stack, which leaves a mapped file on disk."""
        if not is_precomputed(self.case.kernels):
            return take_points(self.case.X, points)
        if lazy:
            return self.stack[points]
        return np.moveaxis(self.grams.block(points, self.train), 0, -1)


def _run(
    run: Run,
    sides: _Sides,
    scorers: Mapping[str, Metric],
    record: Record,
    sweep: Sweep | None,
) -> None:
    """Fill the record as far as the run gets."""
    case, model = sides.case, clone(run.variant.estimator)
    ours = isinstance(model, MKLClassifier | MKLRegressor)
    y, truth = case.y[sides.train], case.y[sides.test]
    # Our estimators find copies by themselves, and take an inner splitter that parts only those.
    known = case.declared if ours or case.groups is None else case.groups
    groups = None if known is None else np.asarray(known)[sides.train]
    if ours:
        place(model, sides.train)
    if run.variant.shares_kernels:
        training, ahead = sides.training, sweep.seconds_ahead if sweep else 0.0
        start = time.perf_counter()
        model = fit_prepared(model, training, y, groups, sweep)
        # Each run of a sweep is charged an equal part of the path.
        start += (sweep.seconds_ahead if sweep else 0.0) - ahead
    else:
        start = time.perf_counter()
        _fit(model, sides.X(sides.train, lazy=ours), y, groups)
    learned = _learned(model)
    # A method's own code can hold a solution where no look at its parameters finds it.
    if learned.pop("n_points", 0) > len(y):
        raise ValueError(f"Method {run.id.method!r} {SOLVED_ALREADY}")
    if hasattr(model, "predict"):
        labels = np.reshape(model.predict(sides.X(sides.test, lazy=ours)), truth.shape)
        plain = labels if y.dtype.kind in _PLAIN else np.array(labels, y.dtype).view(np.uint8)
        record["predictions"] = plain.tolist()
    record["seconds"] = time.perf_counter() - start
    record |= learned
    record["scores"] = {}
    for name, scorer in scorers.items():
        X = sides.X(sides.test, lazy=ours and reads_only_predictions(scorer))
        if np.isfinite(score := float(scorer(model, X, truth))):
            record["scores"][name] = score
        else:
            record.setdefault("error", f"The scorer {name} gave {score} on the test rows.")


def _fit(model: Any, X: Data, y: Labels, groups: Ints | None) -> None:
    """Fit, with the groups if the estimator, its splitter, or one of ours inside it takes them."""
    if groups is None:
        model.fit(X, y)
    elif routes_to_ours(model):
        with config_context(enable_metadata_routing=True):
            model.fit(X, y, groups=groups)
    elif has_fit_parameter(model, "groups") or asks_for_groups(getattr(model, "cv", None), "split"):
        model.fit(X, y, groups=groups)
    else:
        model.fit(X, y)


def _learned(model: BaseEstimator) -> Record:
    """What one of our estimators learned, alone, in a search, or at the end of a pipeline."""
    if hasattr(model, "best_estimator_"):
        return _learned(model.best_estimator_)
    if isinstance(model, Pipeline):
        return _learned(model[-1])
    if not isinstance(model, MKLClassifier | MKLRegressor):
        return {}
    numbers = {"lam": model.lam_, "C": np.median(model.C_), "gap": model.gap_}
    return {name: None if value is None else float(value) for name, value in numbers.items()} | {
        "n_points": model.solution_.pairs.n_points if model.solution_ else 0,
        "tuned": bool(model.cv_results_),
        "unproved": not model.converged_,
        "kernels": int(np.count_nonzero(model.kernel_weights_)),
        "weights": dict(zip(model.kernel_names_, model.kernel_weights_.tolist(), strict=True)),
        "view_weights": {str(view): float(w) for view, w in model.view_weights_.items()},
    }
