"""Stage two: scikit-learn's SVC on the combined kernel, kept as plain arrays."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.svm import SVC

from mkl_cvx._typing import Floats, Ints


@dataclass(frozen=True)
class Machine:
    """One SVM for each pair of classes, in the order of ``combinations(classes, 2)``.

    An SVM's value is ``K[:, support] @ coefficients + intercepts``, positive for its first class.
    """

    classes: Ints
    support: Ints
    coefficients: Floats
    intercepts: Floats

    @classmethod
    def fit(cls, K: Floats, y: Ints, C: float, weights: Floats) -> "Machine":
        svc = fit_svc(K, y, C, weights)
        own = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
        pairs = list(combinations(range(len(svc.classes_)), 2))
        coefficients = np.zeros((len(own), len(pairs)))
        for column, (a, b) in enumerate(pairs):
            coefficients[own == a, column] = svc.dual_coef_[b - 1, own == a]
            coefficients[own == b, column] = svc.dual_coef_[a, own == b]
        sign = -1 if len(pairs) == 1 else 1  # for two classes, SVC is positive for the second
        return cls(
            svc.classes_, svc.support_.astype(np.intp), sign * coefficients, sign * svc.intercept_
        )

    def scores(self, K: Floats) -> Floats:
        """A score for each class, shape (m, n_classes), from K against the support vectors.

        For two classes the scores differ by the SVM's value. For more they are the votes, with
        ties broken by confidence, as in ``SVC(decision_function_shape="ovr")``.
        """
        values: Floats = K @ self.coefficients + self.intercepts
        if len(self.classes) == 2:
            return np.hstack([values / 2, -values / 2])
        first, second = np.eye(len(self.classes))[np.array(np.triu_indices(len(self.classes), 1))]
        confidence = values @ (first - second)
        votes = (values >= 0) @ first + (values < 0) @ second
        return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))

    def predict(self, K: Floats) -> Ints:
        """The class of each row of K against all training points."""
        return np.asarray(self.classes[self.scores(K[:, self.support]).argmax(axis=1)])


def fit_svc(K: Floats, y: Any, C: float, weights: Floats, tol: float = 1e-3) -> Any:
    """Fit an SVC on inputs that are already checked; it is called thousands of times."""
    # libsvm misnumbers the support vectors if it is given points of zero weight.
    weights = np.maximum(weights, 1e-12 * weights.max())
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return SVC(kernel="precomputed", C=C, tol=tol).fit(K, y, sample_weight=weights)


def fit_temperature(scores: Floats, y: Ints, weights: Floats) -> float:
    """The T for which softmax(scores / T) best predicts the classes of held-out points."""
    # As in Platt's method, one imagined error keeps perfect scores from implying certainty.
    doubt, k = 1 / (len(y) + 2), scores.shape[1]
    targets = np.where(np.eye(k, dtype=bool)[y], 1 - doubt, doubt / (k - 1))

    def loss(log_t: float) -> float:
        return -float(weights @ (targets * log_softmax(scores / np.exp(log_t), axis=1)).sum(axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=(-10, 10), method="bounded").x))
