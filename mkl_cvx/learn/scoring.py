"""How good a machine's scores are on held-out points."""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.outcomes import Labels, Outcomes
from mkl_cvx.learn.calibration import Calibration
from mkl_cvx.learn.machines import Machine

Scoring: TypeAlias = str | Callable[..., float] | None

# With more classes than this, a slope for each pair of them costs too much memory.
_PAIRWISE_UP_TO = 30


class HeldOut(NamedTuple):
    """A machine's scores and evidence for the held-out points of one fold.

    ``complete`` says that the machine was fitted on every class.
    """

    points: Ints
    scores: Floats
    evidence: Floats
    complete: bool

    @classmethod
    def of(
        cls, machine: Machine, cross: Floats, points: Ints, labels: Labels | None, pairwise: bool
    ) -> "HeldOut":
        """From the points' kernel with all training points; see `Machine.evidence`."""
        K = cross.take(machine.support, axis=1)
        scores = machine.scores(K)
        if machine.classes is None or labels is None:
            return cls(points, scores, scores[..., None], True)
        if len(machine.classes) == len(labels):
            pairwise = pairwise and len(labels) <= _PAIRWISE_UP_TO
            return cls(points, scores, machine.evidence(K, pairwise), True)

        def padded(values: Floats) -> Floats:  # a class that the machine never saw comes last
            every = np.repeat(values.min(axis=1, keepdims=True).clip(max=0), len(labels), axis=1)
            every[:, machine.classes] = values
            return every

        return cls(points, padded(scores), padded(machine.evidence(K)[..., 0])[..., None], False)


class Scorer:
    """A scikit-learn scorer; by default a proper score, which the true posterior maximises.

    That is R^2 for outputs. For classes it is accuracy minus the Brier score of the calibrated
    probabilities, which tells apart the models that accuracy ties, as with a rare class. If it
    ``calibrates``, it judges the decisions that those probabilities give.
    """

    def __init__(self, scoring: Scoring, outcomes: Outcomes, calibrates: bool = False) -> None:
        self.outcomes, self.scorer, self.calibrates = outcomes, get_scorer(scoring), calibrates
        default = "R^2" if outcomes.regression else "accuracy minus Brier score"
        self.name = default if scoring is None else scoring if isinstance(scoring, str) else "score"
        self.weighs = scoring is not None and bool(np.ptp(outcomes.weights))

    def __call__(self, folds: Sequence[HeldOut]) -> Floats:
        """One score, of shape (1,); the default for regression gives one for each output."""
        truth = self.outcomes[np.concatenate([fold.points for fold in folds])]
        scores = np.concatenate([fold.scores for fold in folds])

        @cache
        def calibrated() -> tuple[Floats, Floats]:  # a single fold can be too small for this
            evidence = np.concatenate([fold.evidence for fold in folds])
            calibration = Calibration.fit(evidence, truth, flexible=False)
            return (log_odds := calibration.log_odds(evidence)), calibration.probabilities(log_odds)

        if self.calibrates:
            scores = calibrated()[0]
        if self.scorer is not None:
            sizes = [len(fold.points) for fold in folds]
            return np.array([self._mean(truth, scores, lambda: calibrated()[1], sizes)])
        if truth.regression:
            merits = 1 - ((scores - truth.y) / self.outcomes.spread()) ** 2
        else:
            brier = ((softmax(calibrated()[0], axis=1) - truth.embedding()) ** 2).sum(axis=1)
            merits = ((scores.argmax(axis=1) == truth.y) - brier)[:, None]
        return np.asarray(np.average(merits, axis=0, weights=truth.weights))

    def _mean(
        self, truth: Outcomes, scores: Floats, probabilities: Callable[[], Floats], sizes: list[int]
    ) -> float:
        """The scorer's mean over the folds, each weighed by its points.

        Many metrics are undefined on one point, or without every class. So if a fold is that small
        they are all pooled, and a class that is never held out has no probability.
        """
        parts = np.split(np.arange(len(truth)), np.cumsum(sizes)[:-1])
        y, labels, columns = truth.y, truth.labels, np.arange(scores.shape[1])
        if labels is None:
            pooled, y = min(sizes) < 2, y[:, 0] if y.shape[1] == 1 else y
        else:
            pooled = any(len(np.unique(y[at])) < len(labels) for at in parts)
            if labels.dtype.kind == "f" and (labels % 1).any():
                labels = np.arange(len(labels))  # the metrics would take fractions for outputs
            if len(present := np.unique(y)) > 1:
                columns = present
            y, labels = labels[y], labels[columns]

        def score(at: Ints) -> float:
            def shares() -> Floats:
                some = probabilities()[np.ix_(at, columns)]
                return np.asarray(some / some.sum(axis=1, keepdims=True))

            ask = partial(score_of, self.scorer, y[at], scores[at][:, columns], shares, labels)
            try:
                return ask(sample_weight=truth.weights[at]) if self.weighs else ask()
            except TypeError as error:
                # Before scikit-learn 1.9, a scorer has no public way to say what its metric takes.
                if not (self.weighs and "sample_weight" in str(error)):
                    raise
            self.weighs = False
            message = f"{self.scorer!r} takes no sample_weight, so the tuning is not weighted."
            warnings.warn(message, stacklevel=2)
            return ask()

        parts = [np.arange(len(truth))] if pooled else parts
        found = np.array([score(at) for at in parts])
        weights = np.array([truth.weights[at].sum() for at in parts])
        if not (defined := ~np.isnan(found)).any():
            raise ValueError(
                f"The {self.name} is undefined on every fold. Use fewer folds, or another scoring."
            )
        return float(np.average(found[defined], weights=weights[defined]))


def score_of(
    scorer: Callable[..., float],
    y: ArrayLike,
    scores: Floats,
    probabilities: Callable[[], Floats],
    labels: Labels | None,
    **options: Floats,
) -> float:
    """What a scorer makes of scores with a column for each of the labels, or for each output."""
    model: BaseEstimator
    if labels is None:
        model = _HeldOutRegressor(scores[:, 0] if scores.shape[1] == 1 else scores)
    else:
        model = _HeldOutClassifier(scores, probabilities, labels)
    try:
        return float(scorer(model, None, y, **options))
    except (AttributeError, TypeError) as error:
        error.add_note(
            "Here a scorer gets X=None and a model that can only predict the held-out points. "
            "For one that reads X or the model's attributes, use GridSearchCV."
        )
        raise


class _HeldOutRegressor(RegressorMixin, BaseEstimator):
    """A scorer wants an estimator; this one has its predictions already."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def predict(self, X: None) -> Floats:
        return self.scores


class _HeldOutClassifier(ClassifierMixin, BaseEstimator):
    """The same for classes."""

    def __init__(self, scores: Floats, probabilities: Callable[[], Floats], labels: Labels) -> None:
        self.scores, self.probabilities, self.labels = scores, probabilities, labels
        self.classes_ = labels

    def predict(self, X: None) -> Labels:
        return np.asarray(self.labels[self.scores.argmax(axis=1)])

    def decision_function(self, X: None) -> Floats:
        return self.scores[:, 1] - self.scores[:, 0] if len(self.labels) == 2 else self.scores

    def predict_proba(self, X: None) -> Floats:
        return self.probabilities()
