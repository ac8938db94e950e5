"""Run methods on one split of one data set, computing its kernels once."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.comparison import store
from mkl_cvx.data.points import by_position
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.learn import Method, MKLClassifier
from mkl_cvx.learn.classifier import fit_prepared
from mkl_cvx.learn.training import Training
from mkl_cvx.model import Program

Record = dict[str, Any]


@dataclass(frozen=True)
class Dataset:
    """Points or a stack, their labels, and the kernels to use on them."""

    X: Data
    y: Any
    kernels: Any
    is_stack: bool

    def rows(self, points: Ints, train: Ints) -> Data:
        if self.is_stack:
            return self.X[np.ix_(points, train)]
        if isinstance(self.X, list | tuple):
            return [self.X[i] for i in points]
        return by_position(self.X)[points]


@dataclass(frozen=True)
class Settings:
    """What every method shares: the scoring, and the arguments of its `MKLClassifier`."""

    scoring: Any
    tuning: Mapping[str, Any]


class _OnSharedKernels(MKLClassifier):
    """Takes, in place of X, the test kernels that the split has already computed."""

    def _scores(self, X: Grams) -> Floats:
        K = X.combine(self.kernel_scale_ * self.kernel_weights_)
        return self._machine.scores(K[:, self.support_])


@dataclass
class _Split:
    data: Dataset
    train: Ints
    test: Ints

    @cached_property
    def kernels(self) -> tuple[Training, Grams]:
        data, train = self.data, self.train
        training = Training.prepare(data.kernels, data.rows(train, train), data.y[train])
        _ = training.grams  # now, so that no method's time includes it
        return training, training.scaled(
            training.bank.state_.basis.against(data.rows(self.test, train))
        )


def is_mkl(method: Any) -> bool:
    """Whether a method learns kernel weights, rather than being a whole classifier."""
    return isinstance(method, str | Program | Method)


def run_split(
    data: Dataset,
    train: Ints,
    test: Ints,
    methods: Mapping[str, Any],
    settings: Settings,
    folder: Path | None,
) -> dict[str, Record]:
    """Run each method, given by its key. A failure is recorded, and the others go on."""
    split, records = _Split(data, train, test), {}
    for key, method in methods.items():
        try:
            records[key] = _run(split, method, settings)
        except Exception as error:
            records[key] = {"error": f"{type(error).__name__}: {error}"}
        store.put(folder, key, records[key])
    return records


def _run(split: _Split, method: Any, settings: Settings) -> Record:
    data, train, test = split.data, split.train, split.test
    if is_mkl(method):
        training, held_out = split.kernels
        start = time.perf_counter()
        model = fit_prepared(
            _OnSharedKernels(method=method, **settings.tuning), training, data.y[train]
        )
    else:
        start, model, held_out = time.perf_counter(), clone(method), data.rows(test, train)
        unseeded = [
            k for k, v in model.get_params().items() if k.endswith("random_state") and v is None
        ]
        model.set_params(**dict.fromkeys(unseeded, settings.tuning["random_state"]))
        model.fit(data.rows(train, train), data.y[train])
    record: Record = {"score": float(get_scorer(settings.scoring)(model, held_out, data.y[test]))}
    if isinstance(model, MKLClassifier):
        kept = int(np.count_nonzero(model.kernel_weights_))
        lam = None if model.lam_ is None else float(model.lam_)
        record |= {"kernels": kept, "lam": lam, "C": model.C_, "gap": model.gap_}
    return record | {"seconds": time.perf_counter() - start}
