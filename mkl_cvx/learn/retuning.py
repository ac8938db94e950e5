"""Choose C again on whole folds, after a search that saw only a sample of each.

The best C moves with the number of points. The weights that each fold learned are kept.
"""

from dataclasses import replace

import numpy as np

from mkl_cvx.learn.plan import Grid, Values, values_of
from mkl_cvx.learn.scoring import Scorer
from mkl_cvx.learn.search import Choice, Trial, best_of, scored
from mkl_cvx.learn.splits import Effort, Split, thin
from mkl_cvx.learn.study import Study
from mkl_cvx.learn.task import Fold, Learned

# Probabilities have more parameters to fit than a choice of C has.
_RETUNING, _CALIBRATING = Effort(points=10_000, scored=600), Effort(points=10_000, scored=2_000)
# Exact ridge costs n^3 and keeps every point, so it must close this share of the SVMs' gap to 1.
_CLEAR_GAIN = 0.02


def whole_trials(study: Study, best: Choice, calibrates: bool) -> list[Trial]:
    """The first few folds at full size, under the weights that a choice learned within them."""

    def trial(split: Split, fold: Fold, learned: Learned) -> Trial:
        mu, training = learned.scale(fold.task) * learned.mu, best.task._training
        if best.task._n_label_free:  # the fold built kernels of its own
            used = [fold.task._training.kernels[k] for k in np.flatnonzero(mu)]
            mu, training = mu[mu != 0], training.redesigned(lambda _: used)
        kernel, cross = study.kernel(training, mu, split)
        return Trial(kernel, study.outcomes[split[0]], cross, split[1])

    effort = _CALIBRATING if calibrates else _RETUNING
    splits = thin(study.splits, effort, study.outcomes, best.task._seed)
    return list(map(trial, splits, best.task.folds, best.in_folds()))


def finalists(study: Study, best: Choice, choices: list[Choice]) -> list[Choice]:
    """The best choice of each machine that is worth a fit on whole folds."""
    own = [c for c in choices if c.method is best.method and c.learned is best.learned]
    by_machine = {c.machine: best_of([d for d in own if d.machine == c.machine]) for c in own}
    if len(by_machine) == 1 or study.n_landmarks is not None:
        return list(by_machine.values())
    gain = best.score - by_machine["ovo"].score
    clear = gain > _CLEAR_GAIN * min(abs(best.score), abs(1 - best.score))
    return [best if clear else by_machine["ovo"]]


def retuned(choice: Choice, trials: list[Trial], C: Grid, scorer: Scorer) -> list[Choice]:
    """A choice from one step below its C, and upwards while the score rises."""
    values = values_of(choice.machine, C)
    if choice.method.uses_C or len(values.usual) == 1:
        return []
    Cs = [*values.usual, *values.larger]
    Cs = Cs[max(Cs.index(np.min(choice.C)) - 1, 0) :]
    count = max(2, Cs.index(np.max(choice.C)) + 1)
    choice = replace(choice, learned=choice.learned[: len(trials)])
    return scored(choice, trials, Values(Cs[:count], Cs[count:]), scorer)
