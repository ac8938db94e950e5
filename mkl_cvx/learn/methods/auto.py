"""Let cross-validation decide how far to trust learned weights."""

from collections import Counter

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.learn.methods.mixture import INGREDIENTS, Mixture
from mkl_cvx.learn.outcomes import Outcomes
from mkl_cvx.learn.selection import Scorer, Screening, Setting, Validation, point_splits
from mkl_cvx.learn.task import Learned, Method, Task

_RIDGES = [Setting("ridge", C) for C in (0.1, 1.0, 10.0, 100.0, 1000.0)]


class Auto(Screening):
    """Average the best of the uniform weights, TS-MKL on pairs and on triplets, and mixtures.

    The candidates are the five ingredients of `Mixture`, and each learned one mixed half and half
    with the uniform weights. They are ranked by the cross-validated squared error of kernel ridge,
    which is less noisy than accuracy. Those within two standard errors of the best are averaged.
    Regression has no triplets.

    The machine and C are then chosen by accuracy minus the Brier score, unless the estimator has a
    ``scoring``: the second part breaks the near-ties that accuracy leaves to chance.
    """

    def candidates(self, task: Task) -> list[Method]:
        return [Mixture({"uniform": 1.0})]  # for points too few to validate anything on

    def learn(self, task: Task) -> Learned:
        splits = point_splits(5, task._outcomes, task._seed)
        validation = Validation(task, splits, _RIDGES, Scorer(None, task._outcomes))
        (chosen,) = self.screen(validation)[0] if splits else self.candidates(task)
        return chosen.learn_each([chosen], task)[0]

    def screen(self, validation: Validation) -> tuple[list[Method], str]:
        candidates = _candidates(validation)
        errors, weights = _squared_errors(list(candidates.values()), validation)
        means = errors @ weights
        # The candidates share their points, so it is their differences that are uncertain.
        excess = errors - errors[means.argmin()]
        noise = np.sqrt((excess - (excess @ weights)[:, None]) ** 2 @ weights**2)
        kept = means - means.min() <= 2 * noise
        shares: Counter[str] = Counter()
        lines = [
            "Held-out squared error of ridge, ± the standard error of its excess over the best.",
            "The candidates within two of those (*) are averaged:",
        ]
        for k, (name, candidate) in enumerate(candidates.items()):
            if kept[k]:
                shares.update(candidate.shares)
            lines.append(f"  {'*' if kept[k] else ' '} {name:<30}{means[k]:.4f} ± {noise[k]:.4f}")
        solutions = [solution for fold in validation.solved for solution in fold.values()]
        lines.append(
            f"{sum(s.status == 'optimal' for s in solutions)} of the {len(solutions)} solves in "
            f"the folds are proved optimal; the largest gap is {max(s.gap for s in solutions):.1e}."
        )
        chosen = Mixture({name: share / int(kept.sum()) for name, share in shares.items()})
        return [chosen], "\n".join(lines)


def _candidates(validation: Validation) -> dict[str, Mixture]:
    outcomes = validation.task._outcomes
    triplets = all(_has_triplets(outcomes[train]) for train, _ in validation.splits)
    names = [name for name, method in INGREDIENTS.items() if triplets or method.rows is None]
    pure = {name: Mixture({name: 1.0}) for name in ["uniform", *names]}
    return pure | {f"{name} + uniform": Mixture({"uniform": 0.5, name: 0.5}) for name in names}


def _has_triplets(outcomes: Outcomes) -> bool:
    """Whether some class has two points that may be paired."""
    if outcomes.regression:
        return False
    units = np.arange(len(outcomes)) if outcomes.groups is None else outcomes.groups
    classes = np.unique(np.stack([outcomes.y, units])[:, outcomes.weights > 0], axis=1)[0]
    return bool(np.bincount(classes).max() > 1)


def _squared_errors(candidates: list[Method], validation: Validation) -> tuple[Floats, Floats]:
    """Each candidate's error on each held-out point at its best C, and the points' weights."""
    outcomes = validation.task._outcomes
    totals = np.zeros((len(candidates), len(_RIDGES), len(outcomes)))
    for row, column, points, scores, _ in validation.predictions(candidates, _RIDGES):
        assert scores is not None  # a mixture always has weights
        totals[row, column, points] += validation.scorer.squared_errors(points, scores)
    held_out = np.concatenate([points for _, points in validation.splits])
    counts = np.bincount(held_out, minlength=len(outcomes))
    errors, weights = totals / np.maximum(counts, 1), outcomes.weights * (counts > 0)
    weights /= weights.sum()
    return errors[np.arange(len(candidates)), (errors @ weights).argmin(axis=1)], weights
