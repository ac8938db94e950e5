"""The runs of a comparison: plan them, look them up in the cache, and do the rest by split."""

import os
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from mkl_cvx._typing import Data, Ints
from mkl_cvx.comparison.cache import ENVIRONMENT, Cache, Record
from mkl_cvx.comparison.cases import Case
from mkl_cvx.comparison.methods import Rival, Tuning, learns_weights
from mkl_cvx.comparison.scoring import Metric, needs_probabilities, reads_only_predictions
from mkl_cvx.comparison.splits import TrainTest
from mkl_cvx.data.tables import take_points
from mkl_cvx.data.views import Views, as_views
from mkl_cvx.execution import progress
from mkl_cvx.kernels.bank import is_precomputed
from mkl_cvx.kernels.grams import Grams, read_square
from mkl_cvx.learn import MKLClassifier, MKLRegressor
from mkl_cvx.learn.outcomes import Labels
from mkl_cvx.learn.shared import Training, fit_prepared, place

_OUT_OF_MEMORY = "Lower n_jobs, sample the pairs with n_pairs, or use fewer kernels or rows."
_PLAIN = "biufUOT"  # the kinds of NumPy array whose values JSON holds


@dataclass(frozen=True)
class RunId:
    """Which run a record is of."""

    dataset: str
    method: str
    split: int


class _Run(NamedTuple):
    """An unfitted estimator, whether it takes the split's kernels, and its key in the cache."""

    id: RunId
    estimator: BaseEstimator
    shares_kernels: bool
    key: str | None


class _SplitRuns(NamedTuple):
    """The runs on one split, which is what a worker gets."""

    case: Case
    split: TrainTest
    scorers: Mapping[str, Metric]
    runs: list[_Run]


@dataclass
class Schedule:
    """The runs of some methods on the data sets added so far."""

    methods: Mapping[str, Rival]
    tuning: Tuning
    cache: Cache
    _to_do: list[_SplitRuns] = field(default_factory=list)
    _keys: dict[RunId, str | None] = field(default_factory=dict)
    _records: dict[RunId, Record] = field(default_factory=dict)

    def add(
        self, name: str, case: Case, splits: list[TrainTest], scorers: Mapping[str, Metric]
    ) -> None:
        """Plan every method on every split of a data set."""
        calibrated, part = needs_probabilities(scorers, case), self.cache.part
        models = {k: self.tuning.estimator(m, case, calibrated) for k, m in self.methods.items()}
        shared = [part(name, case), part("scoring", scorers)]
        tuning = [part(argument, (argument, v)) for argument, v in self.tuning.given.items()]
        tuning += [part("tuning", (self.tuning.seed, calibrated))]
        parts = {
            label: [part(label, m), *tuning] if learns_weights(m) else [part(label, models[label])]
            for label, m in self.methods.items()
        }
        for number, split in enumerate(splits):
            runs = []
            for label, method in self.methods.items():
                run = RunId(name, label, number)
                self._keys[run] = key = self.cache.key(shared + parts[label], split)
                if (record := self.cache.get(key)) is None:
                    runs.append(_Run(run, models[label], learns_weights(method), key))
                else:
                    self._records[run] = record
            if runs:
                self._to_do.append(_SplitRuns(case, split, scorers, runs))

    def execute(self, n_jobs: int | None, show: bool) -> dict[RunId, Record]:
        """The record of every run, in the order in which they were planned."""
        if self.cache.folder is not None:
            self.cache.folder.mkdir(parents=True, exist_ok=True)
        with progress(len(self._to_do), "comparing", unit="split", show=show) as bar:
            for finished in _as_finished(self._to_do, self.cache, n_jobs):
                for run, record in finished.items():
                    self.cache.put(self._keys[run], record)  # for workers on other machines
                self._records |= finished
                bar.update()
        return {run: self._records[run] for run in self._keys}


def predicted(record: Record, y: Labels) -> Labels:
    """A record's predictions, flattened. Labels that JSON lacks, such as dates, go as bytes."""
    if y.dtype.kind in _PLAIN:
        return np.ravel(record["predictions"])
    return np.array(record["predictions"], np.uint8).view(y.dtype)


def _as_finished(
    to_do: list[_SplitRuns], cache: Cache, n_jobs: int | None
) -> Iterator[dict[RunId, Record]]:
    backend, _ = get_active_backend()
    if not backend.supports_return_generator:
        raise ValueError(
            f"compare cannot use joblib's {type(backend).__name__}, which does not hand back runs "
            'as they finish. Use the default back end, "loky", or else "threading" or "dask".'
        )
    # Only back ends that start processes of their own call the initializer.
    parallel = Parallel(
        n_jobs,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    yield from parallel(delayed(_run_split)(runs, cache) for runs in to_do)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, so each watches for being orphaned."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    if os.name == "posix":  # elsewhere, an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


def _run_split(to_do: _SplitRuns, cache: Cache) -> dict[RunId, Record]:
    """Run each method. A failure is recorded, and the others go on."""
    sides, finished = _Sides(to_do.case, *to_do.split), {}
    for run in to_do.runs:
        record: Record = {"environment": ENVIRONMENT}
        try:
            _run(run, sides, to_do.scorers, record)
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


def _run(run: _Run, sides: _Sides, scorers: Mapping[str, Metric], record: Record) -> None:
    """Fill the record as far as the run gets."""
    case, model = sides.case, clone(run.estimator)
    ours = isinstance(model, MKLClassifier | MKLRegressor)
    y, truth = case.y[sides.train], case.y[sides.test]
    if ours:
        place(model, sides.train)
    options = {}
    if case.groups is not None and _takes_groups(model):
        options["groups"] = case.groups[sides.train]
    if run.shares_kernels:
        training, start = sides.training, time.perf_counter()
        model = fit_prepared(model, training, y, **options)
    else:
        start = time.perf_counter()
        model.fit(sides.X(sides.train, lazy=ours), y, **options)
    if hasattr(model, "predict"):
        labels = np.reshape(model.predict(sides.X(sides.test, lazy=ours)), truth.shape)
        plain = labels if y.dtype.kind in _PLAIN else np.array(labels, y.dtype).view(np.uint8)
        record["predictions"] = plain.tolist()
    record["seconds"] = time.perf_counter() - start
    record |= _learned(model)
    record["scores"] = {}
    for name, scorer in scorers.items():
        X = sides.X(sides.test, lazy=ours and reads_only_predictions(scorer))
        if np.isfinite(score := float(scorer(model, X, truth))):
            record["scores"][name] = score
        else:
            record.setdefault("error", f"The scorer {name} gave {score} on the test rows.")


def _takes_groups(model: BaseEstimator) -> bool:
    """Whether `fit` asks for groups, or hands them to a splitter that does, as a search can."""
    splitter = getattr(model, "cv", None)
    return bool(
        has_fit_parameter(model, "groups")
        or get_routing_for_object(splitter).consumes("split", ["groups"])
    )


def _learned(model: BaseEstimator) -> Record:
    """What one of our estimators learned, alone, in a search, or at the end of a pipeline."""
    if hasattr(model, "best_estimator_"):
        return _learned(model.best_estimator_)
    if isinstance(model, Pipeline):
        return _learned(model[-1])
    if not isinstance(model, MKLClassifier | MKLRegressor):
        return {}
    numbers = {"lam": model.lam_, "C": model.C_, "gap": model.gap_}
    return {name: None if value is None else float(value) for name, value in numbers.items()} | {
        "tuned": bool(model.cv_results_),
        "unproved": not model.converged_,
        "kernels": int(np.count_nonzero(model.kernel_weights_)),
        "weights": dict(zip(model.kernel_names_, model.kernel_weights_.tolist(), strict=True)),
        "view_weights": {str(view): float(w) for view, w in model.view_weights_.items()},
    }
