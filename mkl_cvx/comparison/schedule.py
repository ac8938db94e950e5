"""Plan the runs of a comparison, look them up in the cache, and hand the rest to workers."""

import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn.base import clone

from mkl_cvx.comparison.cache import Cache, Record, hashed
from mkl_cvx.comparison.cases import Case
from mkl_cvx.comparison.estimators import Tuning
from mkl_cvx.comparison.grid import Levels, combinations
from mkl_cvx.comparison.methods import Rival, learns_weights, refuse_solved
from mkl_cvx.comparison.runs import Run, RunId, SplitRuns, Variant, run_split
from mkl_cvx.comparison.scoring import Metric, needs_probabilities
from mkl_cvx.comparison.splits import TrainTest, training_subset
from mkl_cvx.execution import progress

# Runs that differ only in these factors share their solves. Along any other factor each
# run starts anew, so that its seconds are what that level costs.
_SHARED_ALONG = ("lam", "C")


@dataclass
class Schedule:
    """The runs of some methods, at each combination of some factors, on the data sets so far.

    ``varies`` gathers, for each method, the factors that change its runs.
    """

    methods: Mapping[str, Rival]
    factors: Mapping[str, Mapping[Hashable, Any]]
    tuning: Tuning
    cache: Cache
    varies: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    _to_do: list[SplitRuns] = field(default_factory=list)
    # From each row of the results to the run that fills it. One run may fill several.
    _rows: dict[RunId, RunId] = field(default_factory=dict)
    _keys: dict[RunId, str | None] = field(default_factory=dict)
    _records: dict[RunId, Record] = field(default_factory=dict)

    def add(
        self, name: str, case: Case, splits: list[TrainTest], scorers: Mapping[str, Metric]
    ) -> None:
        """Plan every method at every combination on every split of a data set."""
        variants = list(self._variants(case, needs_probabilities(scorers, case)))
        shared = [self.cache.part(name, case), self.cache.part("scoring", scorers)]
        sizes = self.factors.get("n_train", {None: None})
        for number, whole in enumerate(splits):
            seed = self.tuning.seed + number
            parts = {level: training_subset(whole, n, case, seed) for level, n in sizes.items()}
            waiting: dict[Hashable, list[Run]] = defaultdict(list)
            for method, levels, variant in variants:
                run = RunId(name, method, tuple(variant.levels.items()), number)
                self._rows[run._replace(levels=tuple(levels.items()))] = run
                if run in self._keys:
                    continue
                size = levels.get("n_train")
                self._keys[run] = key = self.cache.key(shared + variant.hashes, parts[size])
                if (record := self.cache.get(key)) is None:
                    waiting[size].append(Run(run, variant, key))
                else:
                    self._records[run] = record
            for size, runs in waiting.items():
                self._to_do.append(SplitRuns(case, parts[size], scorers, _sequences(runs)))

    def execute(self, n_jobs: int | None, show: bool) -> dict[RunId, Record]:
        """The record for every row of the results, in the order in which they were planned."""
        if self.cache.folder is not None:
            self.cache.folder.mkdir(parents=True, exist_ok=True)
        with progress(len(self._to_do), "comparing", unit="split", show=show) as bar:
            for finished in _as_finished(self._to_do, self.cache, n_jobs):
                for run, record in finished.items():
                    self.cache.put(self._keys[run], record)  # for workers on other machines
                self._records |= finished
                bar.update()
        return {row: self._records[run] for row, run in self._rows.items()}

    def _variants(self, case: Case, calibrated: bool) -> Iterator[tuple[str, Levels, Variant]]:
        tuning, part = self.tuning, self.cache.part
        given = [part(argument, (argument, value)) for argument, value in tuning.given.items()]
        common = part("tuning", (tuning.seed, calibrated))
        models, hashes = {}, {}
        for name, method in self.methods.items():
            models[name] = tuning.estimator(method, case, calibrated)
            learns = learns_weights(method)
            hashes[name] = [
                part(name, method if learns else clone(method)),
                common,
                *given * learns,
            ]
        for levels in combinations(self.factors):
            values = {f: self.factors[f][level] for f, level in levels.items() if f != "n_train"}
            for name, method in self.methods.items():
                model, changed = tuning.varied(models[name], values)
                refuse_solved(name, model)
                own = {f: level for f, level in levels.items() if f in (*changed, "n_train")}
                self.varies[name] |= set(own)
                shares = learns_weights(method) and _has_same_kernels(model, models[name])
                factors = [part("grid", (factor, values[factor])) for factor in sorted(changed)]
                yield name, levels, Variant(model, own, shares, hashes[name] + factors)


def _has_same_kernels(varied: Any, plain: Any) -> bool:
    same = varied is plain or hashed(varied.kernels) == hashed(plain.kernels)
    return same and varied.n_landmarks is None


def _sequences(runs: list[Run]) -> list[list[Run]]:
    """The runs that differ only in lam and C, each from the largest lam to the smallest."""

    def strength(run: Run) -> float:
        lam = run.variant.levels.get("lam")
        return float(lam) if isinstance(lam, Real) else 0.0

    alike = defaultdict(list)
    for run in runs:
        others = tuple(item for item in run.id.levels if item[0] not in _SHARED_ALONG)
        alike[run.id.method, others].append(run)
    return [sorted(sequence, key=strength, reverse=True) for sequence in alike.values()]


def _as_finished(
    to_do: list[SplitRuns], cache: Cache, n_jobs: int | None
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
    yield from parallel(delayed(run_split)(runs, cache) for runs in to_do)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, so each watches for being orphaned."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    if os.name == "posix":  # elsewhere, an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()
