"""Held-out predictions of candidates and machines, with the weights relearned in each fold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import progress
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.learn import training
from mkl_cvx.learn.machines import MACHINES, ExactKernel, TrainingKernel
from mkl_cvx.learn.outcomes import Outcomes
from mkl_cvx.learn.selection.scoring import Scorer
from mkl_cvx.learn.selection.splits import Effort, Splits, thin
from mkl_cvx.learn.task import Method, Task
from mkl_cvx.solvers import Solution

# Larger folds than these are thinned, and their pairs are sampled.
ROUND_ONE = Effort(points=1_000, scored=1_500)
_FOLD_PAIRS = 100_000


class Setting(NamedTuple):
    """A machine, by name, and its C."""

    machine: str
    C: float


class Prediction(NamedTuple):
    """One candidate's scores for one fold's held-out points, under one setting.

    ``scores`` is None if the candidate gave no weights. ``complete`` says that the machine was
    fitted on every class.
    """

    candidate: int
    setting: int
    points: Ints
    scores: Floats | None
    complete: bool = False


class Validation:
    """The folds of a task, the settings to choose from, and the scorer that judges them."""

    def __init__(self, task: Task, splits: Splits, settings: list[Setting], scorer: Scorer) -> None:
        self.task, self.settings, self.scorer = task, settings, scorer
        self.thinned = any(len(train) > ROUND_ONE.points for train, _ in splits)
        self.splits = (
            thin(splits, ROUND_ONE, task._outcomes, task._seed) if self.thinned else splits
        )
        self.solved: list[dict[str, Solution]] = [{} for _ in self.splits]
        self._kept: dict[int, tuple[Task, Grams]] = {}

    def table(self, candidates: list[Method], settings: list[Setting]) -> Floats:
        """The mean score of each candidate under each setting."""
        shape = (len(candidates), len(settings))
        return tabulate(self.predictions(candidates, settings), shape, self.scorer)

    def predictions(
        self, candidates: list[Method], settings: list[Setting], or_uniform: bool = False
    ) -> Iterator[Prediction]:
        """Every prediction, a fold at a time; optionally with uniform weights in place of none."""
        numbered = list(enumerate(settings))
        # Weights that do not depend on C serve every setting.
        batches = [numbered]
        if candidates[0].uses_C:
            Cs = sorted({setting.C for setting in settings})
            batches = [[item for item in numbered if item[1].C == C] for C in Cs]
        steps = len(self.splits) * len(batches) * len(candidates)
        with progress(steps, "tuning", unit="fit") as bar:
            for number, (_, held_out) in enumerate(self.splits):
                (task, cross), start = self._fold(number), None
                for batch in batches:
                    fold = replace(task, C=batch[0][1].C, start=start)
                    results = candidates[0].learn_each(candidates, fold)
                    start, last = results[0], np.zeros(len(task.names))
                    found: list[Prediction] = []
                    for row, learned in enumerate(results):
                        # Strong penalties often differ only in the scale of their weights.
                        size = np.abs(learned.mu).max()
                        mu = learned.mu / size if size else learned.mu + or_uniform
                        if not (found and np.allclose(mu, last, rtol=0, atol=1e-9)):
                            last, found = mu, list(_predict(task, cross, mu, batch, held_out))
                        yield from (prediction._replace(candidate=row) for prediction in found)
                        bar.update()

    def _fold(self, number: int) -> tuple[Task, Grams]:
        if number in self._kept:
            return self._kept[number]
        whole, (train, held_out) = self.task, self.splits[number]
        part, cross = whole._training.split(train, held_out)
        task = replace(
            whole, _training=part, _outcomes=whole._outcomes[train], _solved=self.solved[number]
        )
        if self.thinned:
            n_pairs = min(whole._n_pairs or _FOLD_PAIRS, _FOLD_PAIRS)
            task = replace(task, _n_pairs=n_pairs, _seed=whole._seed or 0)
        if 8 * (2 * part.raw.size + cross.size) * len(self.splits) <= training.STACK_BYTES:
            self._kept[number] = task, cross
        return task, cross


def predict(
    kernel: TrainingKernel,
    cross: Floats,
    outcomes: Outcomes,
    settings: Iterable[tuple[int, Setting]],
    points: Ints,
) -> Iterator[Prediction]:
    """Fit each numbered setting on a kernel, and score the points whose rows are ``cross``."""
    for name, group in groupby(settings, key=lambda item: item[1].machine):
        numbers, Cs = zip(*((number, setting.C) for number, setting in group), strict=True)
        machines = MACHINES[name].fit_each(kernel, outcomes.y, Cs, outcomes.weights)
        for number, machine in zip(numbers, machines, strict=True):
            scores = known = machine.scores(cross[:, machine.support])
            complete = outcomes.regression or len(machine.classes) == len(outcomes.labels)
            if not complete:  # a class that the machine never saw comes last
                lowest = np.minimum(known.min(axis=1, keepdims=True), 0)
                scores = np.repeat(lowest, len(outcomes.labels), axis=1)
                scores[:, machine.classes] = known
            yield Prediction(0, number, points, scores, complete)


def tabulate(predictions: Iterable[Prediction], shape: tuple[int, int], scorer: Scorer) -> Floats:
    """Mean scores, with each fold weighed by its points; one whose score is NaN is left out."""
    totals, weights = np.zeros(shape), np.zeros(shape)
    for row, column, points, scores, _ in _pooled(predictions) if scorer.pooled else predictions:
        score = scorer.worst if scores is None else scorer(points, scores)
        if not np.isnan(score):
            weight = scorer.outcomes.weights[points].sum()
            totals[row, column] += weight * score
            weights[row, column] += weight
    if not weights.all():
        raise ValueError(
            f"The {scorer.name} is undefined on every fold. Use fewer folds, or another scoring."
        )
    return totals / weights


def _pooled(predictions: Iterable[Prediction]) -> Iterator[Prediction]:
    """One prediction for each candidate and setting, joined from its folds."""
    folds = defaultdict(list)
    for row, column, points, scores, _ in predictions:
        folds[row, column].append((points, scores))
    for (row, column), parts in folds.items():
        points, scores = map(np.concatenate, zip(*parts, strict=True))
        yield Prediction(row, column, points, scores)


def _predict(
    task: Task, cross: Grams, mu: Floats, settings: list[tuple[int, Setting]], points: Ints
) -> Iterable[Prediction]:
    if not mu.any():
        return [Prediction(0, number, points, None) for number, _ in settings]
    mu = mu * task._training.scale(mu)
    kernel = ExactKernel(task._training.grams.combine(mu))
    return predict(kernel, cross.combine(mu), task._outcomes, settings, points)
