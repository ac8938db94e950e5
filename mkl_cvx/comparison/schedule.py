"""Which runs a comparison needs, which of them are already kept, and running the rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from mkl_cvx.comparison.datasets import Dataset
from mkl_cvx.comparison.methods import Tuning, learns_weights
from mkl_cvx.comparison.runs import Job, Run, RunId, run_job
from mkl_cvx.comparison.splits import Split
from mkl_cvx.comparison.store import Keys, Record, Store
from mkl_cvx.comparison.workers import as_finished
from mkl_cvx.execution import progress


@dataclass
class Schedule:
    """The runs of some methods on the data sets added so far."""

    methods: Mapping[str, Any]
    tuning: Tuning
    store: Store
    keys: Keys
    _jobs: list[Job] = field(default_factory=list)
    _keys: dict[RunId, str | None] = field(default_factory=dict)
    _records: dict[RunId, Record] = field(default_factory=dict)

    def add(
        self,
        name: str,
        data: Dataset,
        splits: list[Split],
        scorers: Mapping[str, Any],
        probability: bool,
    ) -> None:
        """Plan every method on every split of a data set."""
        tuning, part = self.tuning, self.keys.part
        models = {k: tuning.estimator(m, data, probability) for k, m in self.methods.items()}
        shared = [part(name, data), part("scoring", scorers)]
        inner = [part("inner_cv", tuning.cv), part("inner_scoring", tuning.scoring)]
        inner += [part("tuning", (vars(tuning) | {"cv": None, "scoring": None}, probability))]
        parts = {
            label: [part(label, m), *inner] if learns_weights(m) else [part(label, models[label])]
            for label, m in self.methods.items()
        }
        for number, split in enumerate(splits):
            job = Job(data, split, scorers, self.store)
            for label, method in self.methods.items():
                run = RunId(name, label, number)
                self._keys[run] = key = self.keys.run(shared + parts[label], *split)
                if (record := self.store.get(key)) is None:
                    job.runs.append(Run(run, models[label], learns_weights(method), key))
                else:
                    self._records[run] = record
            if job.runs:
                self._jobs.append(job)

    def execute(self, n_jobs: int | None, show: bool) -> dict[RunId, Record]:
        """The record of every run, in the order in which they were planned."""
        with progress(len(self._jobs), "comparing", unit="split", show=show) as bar:
            for finished in as_finished(run_job, self._jobs, n_jobs):
                for run, record in finished:
                    self.store.put(self._keys[run], record)  # for workers on other machines
                    self._records[run] = record
                bar.update()
        return {run: self._records[run] for run in self._keys}
