"""Grid search over a method's candidates, the machines and C, by cross-validation.

The weights are learned anew in each fold, so every score comes from points that neither the weights
nor the machine have seen.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.execution import progress
from mkl_cvx.learn.calibration import Calibration
from mkl_cvx.learn.machines import MACHINES, ExactKernel, Machine, Ridge, TrainingKernel
from mkl_cvx.learn.plan import Family, Values
from mkl_cvx.learn.scoring import HeldOut, Scorer
from mkl_cvx.learn.task import Fold, Learned, Method, Task, run
from mkl_cvx.learn.training import STACK_BYTES

# A larger C is tried while the last one closed this share of the score's gap to 0 or 1.
_LEAST_GAIN = 0.001


class Trial(NamedTuple):
    """One fold under one combined kernel, with the machine that came with its weights, if any."""

    kernel: TrainingKernel
    train: Outcomes
    cross: Floats  # the held-out points' rows, from which a machine computes their scores
    held_out: Ints
    own: Machine | None = None

    def predictions(
        self, machine: str, Cs: Sequence[float], pairwise: bool = False
    ) -> Iterator[HeldOut]:
        """For each C in turn, fit the machine and score the held-out points."""
        if machine == "own":
            machines: Iterator[Machine] = (require_own(self.own) for _ in Cs)
        else:
            machines = MACHINES[machine].fit_each(self.kernel, self.train.y, Cs, self.train.weights)
        for fitted in machines:
            yield HeldOut.of(fitted, self.cross, self.held_out, self.train.labels, pairwise)


@dataclass(frozen=True, eq=False)
class Choice:
    """A point of the grid, with its score and the weights that it learned in each fold.

    C is an array if each output has its own. The score is NaN if nothing was validated.
    """

    method: Method
    task: Task
    machine: str
    C: float | Floats
    score: float = np.nan
    n_train: int = 0
    learned: Sequence[Learned] = ()

    @property
    def merit(self) -> tuple[int, float]:
        """Larger is better. A choice that gives no weights in more folds than another loses."""
        empty = sum(not learned.mu.any() for learned in self.learned)
        return -empty, round(float(np.nan_to_num(self.score)), 12)

    def in_folds(self) -> Sequence[Learned]:
        """Its weights in each fold; if nothing was validated, they are learned now."""
        tasks = (replace(fold.task, C=float(np.mean(self.C))) for fold in self.task.folds)
        return self.learned or [run(self.method, task) for task in tasks]


def search(family: Family, task: Task, scorer: Scorer, has_rivals: bool) -> list[Choice]:
    """Every choice that was tried: by candidate, then by machine, then by rising C."""
    task = family.methods[0].prepare(task)
    candidates = [candidate for method in family.methods for candidate in method.candidates(task)]
    grids, (name, first) = family.grids, next(iter(family.grids.items()))
    middle = Choice(candidates[len(candidates) // 2], task, name, first.middle)
    if len(candidates) * family.n_settings == 1 and not has_rivals:
        task.notes.append("There was nothing to tune, so cv and scoring chose nothing.")
        return [middle]
    if not task.folds:
        task.notes.append("Too few points or groups to validate on: each grid gave its middle.")
        return [middle]

    if middle.method.uses_C:
        return _search_with_C(candidates, grids, task, scorer)
    if not middle.method.tunes_C_last:
        return _search(candidates, grids, task, scorer)
    rough = _search(candidates, {name: Values([first.middle])}, task, scorer)
    best = best_of(rough)
    return [c for c in rough if c is not best] + _search([best.method], grids, task, scorer)


def best_of(choices: Sequence[Choice]) -> Choice:
    """Ties go to the earlier choice, which is the more regularised."""
    return max(choices, key=lambda choice: choice.merit)


def validate(
    trials: Sequence[Trial], machine: str, values: Values, scorer: Scorer
) -> list[tuple[float | Floats, float]]:
    """Each C with its score: all the usual values, and then larger ones while the score rises.

    If there are several outputs, the last entry gives each output the C that is best for it.
    """
    Cs, scores = [*values.usual, *values.larger], []
    best: Floats | float = -np.inf
    for held_out in zip(*(trial.predictions(machine, Cs) for trial in trials), strict=True):
        scores.append(score := scorer(held_out))
        gains = score - best > _LEAST_GAIN * np.minimum(abs(score), abs(1 - score)) + 1e-9
        if len(scores) >= len(values.usual) and not gains.any():
            break
        best = np.maximum(best, score)
    table = np.array(scores)
    found: list[tuple[float | Floats, float]] = [*zip(Cs, table.mean(1).tolist(), strict=False)]
    if min(table.shape) > 1:
        found.append((np.array(Cs)[table.round(12).argmax(axis=0)], table.max(axis=0).mean()))
    return found


def scored(choice: Choice, trials: list[Trial], values: Values, scorer: Scorer) -> list[Choice]:
    """A choice at each C that `validate` tries."""
    n_train = max(len(trial.train) for trial in trials)
    found = validate(trials, choice.machine, values, scorer)
    return [replace(choice, C=C, score=score, n_train=n_train) for C, score in found]


def fold_trials(task: Task, learned: Sequence[Learned]) -> list[Trial]:
    """Each fold of a task under the weights that were learned in it."""
    return [_trial(fold, own) for fold, own in zip(task.folds, learned, strict=True)]


def calibrate(
    trials: Sequence[Trial], machine: str, C: float, outcomes: Outcomes
) -> Calibration | None:
    """Fit probabilities on the held-out points; None if no fold has every class to train on."""
    found = [next(trial.predictions(machine, [C], pairwise=True)) for trial in trials]
    if not (found := [fold for fold in found if fold.complete]):
        return None
    truth = outcomes[np.concatenate([fold.points for fold in found])]
    return Calibration.fit(np.concatenate([fold.evidence for fold in found]), truth, flexible=True)


def fit_machine(name: str, C: float | Floats, kernel: TrainingKernel, train: Outcomes) -> Machine:
    """One machine, as an expansion over the training points."""
    if isinstance(C, np.ndarray):
        return kernel.on_points(Ridge.fit_outputs(kernel, train.y, C, train.weights))
    return kernel.on_points(next(MACHINES[name].fit_each(kernel, train.y, [C], train.weights)))


def require_own(machine: Machine | None) -> Machine:
    """The machine that came with some weights."""
    if machine is None:
        raise ValueError(
            'machine="own" needs a method that learns one, such as "weighted" or "simplemkl".'
        )
    return machine


def _search(
    candidates: list[Method], grids: dict[str, Values], task: Task, scorer: Scorer
) -> list[Choice]:
    choices, by_fold = [], []
    with progress(len(task.folds) + len(candidates), "tuning", unit="step") as bar:
        for fold in task.folds:
            by_fold.append(candidates[0].learn_each(candidates, replace(fold.task, C=task.C)))
            fold.task._training.release(STACK_BYTES / len(task.folds))
            bar.update()
        for candidate, learned in zip(candidates, zip(*by_fold, strict=True), strict=True):
            trials = fold_trials(task, learned)
            for machine, values in grids.items():
                choice = Choice(candidate, task, machine, task.C, learned=learned)
                choices += scored(choice, trials, values, scorer)
            bar.update()
    return choices


def _search_with_C(
    candidates: list[Method], grids: dict[str, Values], task: Task, scorer: Scorer
) -> list[Choice]:
    """For a method whose weights depend on C, and are learned again at each value."""
    choices = []
    for C in next(iter(grids.values())).usual:
        at_C = {machine: Values([C]) for machine in grids}
        choices += _search(candidates, at_C, replace(task, C=C), scorer)
    return sorted(choices, key=lambda c: (candidates.index(c.method), [*grids].index(c.machine)))


def _trial(fold: Fold, learned: Learned) -> Trial:
    scale = learned.scale(fold.task)
    K, cross = fold.kernels(scale * learned.mu)
    return Trial(ExactKernel(K), fold.task._outcomes, cross, fold.held_out, learned.own(scale))
