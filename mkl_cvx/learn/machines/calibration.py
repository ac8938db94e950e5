"""Probabilities from a machine's scores."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from mkl_cvx._typing import Floats, Ints


def fit_temperature(scores: Floats, y: Ints, weights: Floats) -> float:
    """The T for which softmax(scores / T) best predicts the classes of held-out points."""
    # As in Platt's method, one imagined error keeps perfect scores from implying certainty.
    doubt, k = 1 / (len(y) + 2), scores.shape[1]
    targets = np.where(np.eye(k, dtype=bool)[y], 1 - doubt, doubt / (k - 1))

    def loss(log_t: float) -> float:
        return -float(weights @ (targets * log_softmax(scores / np.exp(log_t), axis=1)).sum(axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=(-10, 10), method="bounded").x))
