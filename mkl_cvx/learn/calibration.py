"""Probabilities from a machine's values, fitted on points that neither stage has seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import spans
from mkl_cvx.learn.machines import Machine

_PIECES = 5
# The prior standard deviations: of the parameters that all classes share, and of the departures.
_SHARED_SD, _DEPARTURE_SD = 5.0, 0.5
_MOST_VALUES = 2**21


@dataclass(frozen=True)
class Calibration:
    """Log-probabilities, up to a constant: b_c - log sum_j exp(-a_cj g(E_cj)), for evidence E.

    g is a rising piecewise linear function through 0. With one value for each class, this is
    Platt's sigmoid for any number of classes, on a scale that can bend. With a value against each
    class, it couples pairwise sigmoids, and is their softmax whenever they agree with one.

    Attributes
    ----------
    slopes : array of shape (n_classes, j)
        a.
    intercepts : array of shape (n_classes,)
        b.
    knots, gains : arrays of shape (h - 1,) and (h,)
        Where g bends, and its slope on each piece.
    log_class_weights : array of shape (n_classes,), or 0
        Scores favour a class by its weight, and probabilities must not.
    """

    slopes: Floats
    intercepts: Floats
    knots: Floats
    gains: Floats
    log_class_weights: Floats | float = 0.0

    @classmethod
    def fit(cls, evidence: Floats, y: Ints, weights: Floats, flexible: bool) -> "Calibration":
        """Maximise the posterior.

        All classes share a slope, and a multiple of their log-frequency as the intercept. If
        ``flexible``, each slope, intercept and piece of g departs from that as the data demand.
        """
        m, k, j = evidence.shape
        frequencies = (np.bincount(y, weights / weights.mean(), k) + 1) / (m + k)
        log_prior = np.log(frequencies) - np.log(frequencies).mean()
        if m > (most := max(_MOST_VALUES // (k * j), 2 * k)):
            some = np.random.default_rng(0).choice(m, most, replace=False)
            evidence, y, weights, m = evidence[some], y[some], weights[some], most
        # As in Platt's method, one imagined error keeps perfect scores from implying certainty.
        targets = np.where(np.eye(k, dtype=bool)[y], m + 1, 1 / (k - 1)) / (m + 2)
        counts = weights * weights.sum() / (weights @ weights)  # they sum to the effective size
        knots = np.quantile(evidence, np.arange(1, _PIECES) / _PIECES) if flexible else np.empty(0)
        pieces, unit = _pieces(evidence, knots), float(evidence.std()) or 1.0
        sizes = np.array([k * j, k, len(pieces)])
        sd = np.repeat([_SHARED_SD, _DEPARTURE_SD], [2, sizes.sum() * flexible])

        def model(x: Floats) -> "Calibration":
            departures = x[2:] if flexible else np.zeros(sizes.sum())
            slopes, intercepts, gains = np.split(departures, sizes.cumsum()[:-1])
            slopes = np.exp(x[0] + slopes).reshape(k, j) / unit
            return cls(slopes, x[1] * log_prior + intercepts, knots, np.exp(gains))

        def loss(x: Floats) -> tuple[float, Floats]:
            at = model(x)
            z = at.slopes * np.tensordot(at.gains, pieces, 1)
            least = _soft_min(z)
            log_p = _log_softmax(least + at.intercepts)
            errors = counts[:, None] * (np.exp(log_p) - targets)
            along_z = errors[..., None] * np.exp(least[..., None] - z)
            along_slopes, along_intercepts = (along_z * z).sum(axis=0), errors.sum(axis=0)
            gradient = [[along_slopes.sum(), along_intercepts @ log_prior]]
            if flexible:
                along_gains = at.gains * np.tensordot(pieces, along_z * at.slopes, 3)
                gradient += [along_slopes.ravel(), along_intercepts, along_gains]
            value = (x / sd) @ (x / sd) / 2 - counts @ (targets * log_p).sum(axis=1)
            return value / m, (x / sd**2 + np.concatenate(gradient)) / m

        bounds = np.column_stack([-4 * sd, 4 * sd])
        return model(minimize(loss, 0 * sd, jac=True, method="L-BFGS-B", bounds=bounds).x)

    def log_odds(self, evidence: Floats) -> Floats:
        """Shape (m, n_classes)."""
        g = np.tensordot(self.gains, _pieces(evidence, self.knots), 1)
        return _soft_min(self.slopes * g) + self.intercepts

    def scores(self, machine: Machine, K: Floats) -> Floats:
        """What a calibrated model decides by, from K against the machine's support."""
        parts = spans(len(K), max(1, _MOST_VALUES // (_PIECES * self.slopes.size)))
        return np.vstack([self.log_odds(machine.evidence(K[part])) for part in parts])

    def probabilities(self, scores: Floats) -> Floats:
        return np.exp(_log_softmax(scores - self.log_class_weights))


@dataclass(frozen=True)
class Temperature:
    """softmax(scores / T): the calibration of the models in files of formats 1 and 2."""

    T: float

    def scores(self, machine: Machine, K: Floats) -> Floats:
        return machine.scores(K)

    def probabilities(self, scores: Floats) -> Floats:
        return np.exp(_log_softmax(scores / self.T))


def _pieces(values: Floats, knots: Floats) -> Floats:
    """How much of the way from 0 to each value lies on each piece; they sum to the value."""
    ends = zip([-np.inf, *knots], [*knots, np.inf], strict=True)
    return np.array([values.clip(low, high) - min(max(0, low), high) for low, high in ends])


def _soft_min(z: Floats) -> Floats:
    """-log sum exp(-z) over the last axis. SciPy's takes ten times as long on small arrays."""
    least = z.min(axis=-1)
    return np.asarray(least - np.log(np.exp(least[..., None] - z).sum(axis=-1)))


def _log_softmax(z: Floats) -> Floats:
    return z + _soft_min(-z)[:, None]
