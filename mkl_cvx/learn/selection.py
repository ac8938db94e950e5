"""Choose a method's candidate and C by the final classifier's cross-validated accuracy."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedKFold, check_cv

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.execution import serial_blas
from mkl_cvx.learn.machine import Machine, fit_temperature
from mkl_cvx.learn.task import Learned, Method, Task, run

C_GRID = (0.1, 1.0, 10.0, 100.0)


@dataclass(frozen=True)
class Choice:
    """The chosen configuration, its weights on all training points, and the scores behind it."""

    method: Method
    task: Task
    splits: list[tuple[Ints, Ints]]
    learned: Learned
    cv_results: dict[str, list[Any]] | None


def point_splits(cv: Any, y: Ints, seed: int | None) -> list[tuple[Ints, Ints]]:
    """Split points, never pairs. Classes too small for ``cv`` folds get fewer, or none."""
    if not isinstance(cv, Integral):
        splits = check_cv(cv, y, classifier=True).split(np.zeros(len(y)), y)
        return [(np.asarray(train), np.asarray(held_out)) for train, held_out in splits]
    # Two classes must reach every fold; smaller ones are spread as far as they go.
    folds = min(integer("cv", cv, 2), np.sort(np.bincount(y))[-2])
    if folds < 2:
        return []
    splitter = StratifiedKFold(folds, shuffle=seed is not None, random_state=seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        return list(splitter.split(np.zeros(len(y)), y))


def choose(
    method: Method, task: Task, Cs: tuple[float, ...], splits: list[tuple[Ints, Ints]]
) -> Choice:
    """Ties go to the earlier candidate, and then to the smaller C."""
    with serial_blas():
        candidates = method.candidates(task)
        # With too few points to split, take the middle of the grids.
        chosen, C = candidates[len(candidates) // 2], Cs[(len(Cs) - 1) // 2]
        results: dict[str, list[Any]] | None = None
        if splits and method._screens_first and min(len(candidates), len(Cs)) > 1:
            best = _cross_validate(method, candidates, task, (C,), splits).round(12).argmax()
            candidates = [candidates[best]]
        if splits and len(candidates) * len(Cs) > 1:
            scores = _cross_validate(method, candidates, task, Cs, splits)
            row, column = np.unravel_index(np.argmax(scores.round(12)), scores.shape)
            chosen, C = candidates[row], Cs[column]
            results = {
                "method": [repr(candidate) for candidate in candidates for _ in Cs],
                "lam": [lam_of(candidate) for candidate in candidates for _ in Cs],
                "C": list(Cs) * len(candidates),
                "mean_test_score": scores.ravel().tolist(),
            }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Every kernel weight is zero", ZeroWeightsWarning)
            learned = run(chosen, replace(task, C=C))
    if not learned.mu.any():
        warnings.warn(
            f"{chosen!r} gave every kernel zero weight, so the uniform average is used instead. "
            "Lower lam, centre the kernels, or add kernels that separate the classes.",
            ZeroWeightsWarning,
            stacklevel=4,
        )
    learned = replace(learned, mu=_or_uniform(learned.mu))
    return Choice(chosen, replace(task, C=C), splits, learned, results)


def calibrate(choice: Choice) -> float:
    """Fit the temperature. Each fold relearns the weights, which would otherwise flatter it."""
    whole, parts = choice.task._training, []
    with serial_blas(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ZeroWeightsWarning)
        for part, cross, held_out in whole.folds(choice.splits):
            if len(np.unique(part.y)) == whole.y.max() + 1:
                mu = _or_uniform(run(choice.method, replace(choice.task, _training=part)).mu)
                K, factor = part.combined(mu)
                machine = Machine.fit(K, part.y, choice.task.C, part.weights)
                parts.append(
                    (machine.scores(cross.combine(factor * mu)[:, machine.support]), held_out)
                )
    if not parts:
        raise ValueError(
            "probability=True needs at least two points of each class to calibrate on."
        )
    scores, points = map(np.concatenate, zip(*parts, strict=True))
    return fit_temperature(scores, whole.y[points], whole.weights[points])


def _or_uniform(mu: Floats) -> Floats:
    return mu if mu.any() else np.full(len(mu), 1 / len(mu))


def lam_of(method: Method) -> float | None:
    """The strength of a configured method's regularisation, if it has one."""
    return getattr(method, "lam", None)


def _cross_validate(
    method: Method,
    candidates: list[Method],
    task: Task,
    Cs: tuple[float, ...],
    splits: list[tuple[Ints, Ints]],
) -> Floats:
    """The accuracy of each candidate at each C. A candidate with no weights scores nothing."""
    whole = task._training
    correct, total = np.zeros((len(candidates), len(Cs))), 0.0
    for part, cross, held_out in whole.folds(splits):
        worth = whole.weights[held_out]
        total += worth.sum()
        start = None
        for columns in [[k] for k in range(len(Cs))] if method.uses_C else [list(range(len(Cs)))]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ZeroWeightsWarning)
                fold = replace(task, _training=part, C=Cs[columns[0]], start=start)
                results = method.learn_each(candidates, fold)
            start = results[0]
            for row, learned in enumerate(results):
                if learned.mu.any():
                    K, factor = part.combined(learned.mu)
                    K_held_out = cross.combine(factor * learned.mu)
                    for k in columns:
                        predicted = Machine.fit(K, part.y, Cs[k], part.weights).predict(K_held_out)
                        correct[row, k] += worth @ (predicted == whole.y[held_out])
    return correct / total
