"""How good a machine's scores are on held-out points."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.learn.machines import fit_temperature
from mkl_cvx.learn.outcomes import Outcomes


class Scorer:
    """A scikit-learn scorer; by default accuracy, or R^2 against the variance of all points.

    With ``smooth``, the default for classes is accuracy minus the Brier score of the calibrated
    probabilities. It is ``pooled``: a fold can be too small to calibrate on, so it scores them all.
    """

    def __init__(self, scoring: Any, outcomes: Outcomes, smooth: bool = False) -> None:
        self.outcomes, self.scorer = outcomes, get_scorer(scoring)
        self.pooled = smooth and scoring is None and not outcomes.regression
        default = "R^2" if outcomes.regression else "accuracy" + " minus Brier score" * self.pooled
        self.name = default if scoring is None else scoring if isinstance(scoring, str) else "score"
        # What a fold without a kernel is worth.
        self.worst = 0.0 if scoring is None else -np.inf
        self._spread = outcomes.spread() if outcomes.regression else None

    def __call__(self, points: Ints, scores: Floats) -> float:
        """The score of some points, from a column for each class code or output."""
        truth = self.outcomes[points]
        if self.scorer is not None:
            return self._ask_scorer(truth, scores)
        if truth.regression:
            return 1 - float(np.average(self.squared_errors(points, scores), weights=truth.weights))
        merits = 1.0 * (scores.argmax(axis=1) == truth.y)
        if self.pooled:
            merits -= self.squared_errors(points, _probabilities(scores, truth))
        return float(np.average(merits, weights=truth.weights))

    def squared_errors(self, points: Ints, scores: Floats) -> Floats:
        """For each point, against its one-hot class or in units of each output's spread."""
        truth = self.outcomes[points]
        if truth.regression:
            return np.asarray((((scores - truth.y) / self._spread) ** 2).mean(axis=1))
        return np.asarray(((scores - truth.embedding()) ** 2).sum(axis=1))

    def _ask_scorer(self, truth: Outcomes, scores: Floats) -> float:
        model: BaseEstimator
        if truth.regression:
            y, scores = (a[:, 0] if a.shape[1] == 1 else a for a in (truth.y, scores))
            model = _HeldOutRegressor(scores)
        else:
            if truth.labels.dtype.kind == "f" and (truth.labels % 1).any():
                # The metrics would take fractions for a regression's outputs.
                truth = replace(truth, labels=truth.labels.argsort().argsort())
            model, y = _HeldOutClassifier(scores, truth), truth.labels[truth.y]
        weighs = (
            np.ptp(truth.weights) and "sample_weight" in inspect.signature(self.scorer).parameters
        )
        options = {"sample_weight": truth.weights} if weighs else {}
        try:
            return float(self.scorer(model, None, y, **options))
        except (AttributeError, TypeError) as error:
            error.add_note(
                "Inside fit, a scorer gets X=None and a model that can only predict the held-out "
                "points. For one that reads X or the model's attributes, use GridSearchCV."
            )
            raise


class _HeldOutRegressor(RegressorMixin, BaseEstimator):
    """A scorer wants an estimator; this one has its predictions already."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def predict(self, X: None) -> Floats:
        return self.scores


class _HeldOutClassifier(ClassifierMixin, BaseEstimator):
    """The same for classes, from a column of scores for each class code."""

    def __init__(self, scores: Floats, truth: Outcomes) -> None:
        self.scores, self.truth, self._order = scores, truth, np.argsort(truth.labels)
        self.classes_ = truth.labels[self._order]

    def predict(self, X: None) -> Any:
        return self.truth.labels[self.scores.argmax(axis=1)]

    def decision_function(self, X: None) -> Floats:
        scores = self.scores[:, self._order]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: None) -> Floats:
        return _probabilities(self.scores, self.truth)[:, self._order]


def _probabilities(scores: Floats, truth: Outcomes) -> Floats:
    return np.asarray(softmax(scores / fit_temperature(scores, truth.y, truth.weights), axis=1))
