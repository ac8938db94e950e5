"""Choose a method's candidate, the machine and C by the final model's cross-validated score."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import progress, serial_blas
from mkl_cvx.learn.machines import TrainingKernel, fit_temperature
from mkl_cvx.learn.outcomes import Outcomes
from mkl_cvx.learn.selection.scoring import Scorer
from mkl_cvx.learn.selection.splits import Effort, Splits, thin
from mkl_cvx.learn.selection.validation import (
    Prediction,
    Setting,
    Validation,
    predict,
    tabulate,
)
from mkl_cvx.learn.task import Method, lam_of
from mkl_cvx.solvers import zero_weights_expected

_ROUND_TWO = Effort(points=10_000, scored=4_000)


class Screening(Method):
    """A method that narrows its candidates down before the machine and C are tuned."""

    @abstractmethod
    def screen(self, validation: Validation) -> tuple[list[Method], str]:
        """The candidates that remain, and a report of why."""


class Search:
    """The best choice so far, ``method`` and ``setting``, with the scores behind it.

    Ties go to the earlier candidate, then to the earlier machine, and then to the smaller C.
    """

    def __init__(self, methods: list[Method], validation: Validation) -> None:
        self.validation, self.notes = validation, []
        self.results: dict[str, list[Any]] = {}
        settings, first = validation.settings, methods[0]
        if validation.splits and isinstance(first, Screening):
            candidates, note = first.screen(validation)
            self.notes += [note] * bool(note)
        else:
            candidates = [c for method in methods for c in method.candidates(validation.task)]
        self.method, self.setting = candidates[len(candidates) // 2], middle(settings)
        self._finalists = [self.setting]
        self._held_out: tuple[Outcomes, list[Prediction]] | None = None
        has_choice = len(candidates) * len(settings) > 1
        if has_choice and not validation.splits:
            self.notes.append("Too few points or groups to validate on: each grid gave its middle.")
        elif has_choice:
            table = validation.table(candidates, settings)
            row = self._take_best(table, candidates, settings, validation.splits)
            self._finalists = [self.setting] if first.uses_C else _near_best(settings, table[row])

    def retune(self, kernel: TrainingKernel, splits: Splits, scorer: Scorer, always: bool) -> None:
        """Choose the setting again on the learned kernel, since the best C moves with n."""
        if not splits or (len(self._finalists) == 1 and not always):
            return
        splits = thin(splits, _ROUND_TWO, scorer.outcomes, self.validation.task._seed)
        found = list(self._on_kernel(kernel, splits, scorer))
        table = tabulate(found, (1, len(self._finalists)), scorer)
        self._take_best(table, [self.method], self._finalists, splits)
        chosen = self._finalists.index(self.setting)
        self._held_out = scorer.outcomes, [p for p in found if p.setting == chosen]

    def temperature(self) -> float:
        """Calibrate on held-out scores: those of `retune`, or else of relearned weights."""
        relearned = self.validation.predictions([self.method], [self.setting], or_uniform=True)
        with serial_blas(), zero_weights_expected():
            outcomes, found = self._held_out or (self.validation.scorer.outcomes, list(relearned))
        parts = [(p.scores, p.points) for p in found if p.complete]
        if not parts:
            raise ValueError(
                "probability=True needs at least two points of each class to calibrate on."
            )
        scores, points = map(np.concatenate, zip(*parts, strict=True))
        return fit_temperature(scores, outcomes.y[points], outcomes.weights[points])

    def _on_kernel(
        self, kernel: TrainingKernel, splits: Splits, scorer: Scorer
    ) -> Iterator[Prediction]:
        with progress(len(splits) * len(self._finalists), "tuning C", unit="fit") as bar:
            for train, held_out in splits:
                settings, outcomes = enumerate(self._finalists), scorer.outcomes[train]
                for found in predict(*kernel.split(train, held_out), outcomes, settings, held_out):
                    yield found
                    bar.update()

    def _take_best(
        self, table: Floats, candidates: list[Method], settings: list[Setting], splits: Splits
    ) -> int:
        row, column = map(int, np.unravel_index(np.argmax(table.round(12)), table.shape))
        self.method, self.setting = candidates[row], settings[column]
        n_train = max(len(train) for train, _ in splits)
        best: dict[str, float] = {}
        for candidate, scores in zip(candidates, table.tolist(), strict=True):
            shared = {"method": repr(candidate), "lam": lam_of(candidate), "n_train": n_train}
            for setting, score in zip(settings, scores, strict=True):
                best[setting.machine] = max(score, best.get(setting.machine, score))
                for key, value in (shared | setting._asdict() | {"mean_test_score": score}).items():
                    self.results.setdefault(key, []).append(value)
        self.notes.append(
            f"Best {self.validation.scorer.name} among {table.size} choices, over {len(splits)} "
            f"fold{'s' * (len(splits) > 1)} with {n_train:,} training points: "
            + ", ".join(f"{score:.4f} with {name}" for name, score in best.items())
            + "."
        )
        return row


def middle(settings: list[Setting]) -> Setting:
    """The first machine, at the middle of its grid."""
    own = [setting for setting in settings if setting.machine == settings[0].machine]
    return own[(len(own) - 1) // 2]


def _near_best(settings: list[Setting], scores: Floats) -> list[Setting]:
    """For each machine, its best C and the values on either side."""
    near = []
    for name in dict.fromkeys(setting.machine for setting in settings):
        own = [k for k, setting in enumerate(settings) if setting.machine == name]
        best = int(scores[own].round(12).argmax())
        near += [settings[k] for k in own[max(best - 1, 0) : best + 2]]
    return near
