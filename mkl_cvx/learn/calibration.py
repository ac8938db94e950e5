"""Probabilities from a machine's values, fitted on points that neither stage has seen."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from mkl_cvx._typing import Floats
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.execution import spans
from mkl_cvx.learn.machines import Machine

_PIECES = 5
# The prior standard deviations: of the parameters that all classes share, and of the departures.
_SHARED_SD, _DEPARTURE_SD = 5.0, 0.5
_MOST_VALUES = 2**20
# Twice the log-likelihood that noise gains on the class frequencies, after a search over a grid.
_CHANCE_GAIN = 6.0
# The slopes keep at least this share of their size, so that the scores still rank the points.
_LEAST_SHRINKAGE = 0.05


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
    def fit(cls, evidence: Floats, truth: Outcomes, flexible: bool) -> "Calibration":
        """Maximise the posterior.

        All classes share a slope, and a multiple of their log-frequency as the intercept. If
        ``flexible``, each slope, intercept and piece of g departs from that as the data demand.
        Last, the fit shrinks towards the class frequencies by the share of its likelihood-ratio
        statistic that chance would explain, so that a few points of noise give no confidence.
        """
        (m, k, j), y, weights = evidence.shape, truth.y, truth.weights
        distinct = len(np.unique(truth.index)) / m  # repeated folds hold a point out again
        frequencies = (np.bincount(y, weights / weights.mean(), k) + 1) / (m + k)
        log_prior = np.log(frequencies) - np.log(frequencies).mean()
        if m > (most := max(_MOST_VALUES // (k * j), 2 * k)):
            some = np.random.default_rng(0).choice(m, most, replace=False)
            evidence, y, weights, m = evidence[some], y[some], weights[some], most
        # As in Platt's method, one imagined error keeps perfect scores from implying certainty.
        targets = np.where(np.eye(k, dtype=bool)[y], m + 1, 1 / (k - 1)) / (m + 2)
        counts = distinct * weights * weights.sum() / (weights @ weights)  # the effective size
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
        best = model(minimize(loss, 0 * sd, jac=True, method="L-BFGS-B", bounds=bounds).x)
        log_ratios = _log_softmax(best.log_odds(evidence)) - np.log(frequencies)
        gain = 2 * counts @ log_ratios[np.arange(m), y]
        kept = max(1 - _CHANCE_GAIN / max(gain, _CHANCE_GAIN), _LEAST_SHRINKAGE)
        favours = truth.class_weights
        return replace(
            best,
            slopes=kept * best.slopes,
            intercepts=kept * best.intercepts + (1 - kept) * log_prior,
            log_class_weights=0.0 if favours is None else np.log(np.where(favours > 0, favours, 1)),
        )

    def log_odds(self, evidence: Floats) -> Floats:
        """Shape (m, n_classes)."""
        g = np.tensordot(self.gains, _pieces(evidence, self.knots), 1)
        return _soft_min(self.slopes * g) + self.intercepts

    def scores(self, machine: Machine, K: Floats) -> Floats:
        """What a calibrated model decides by, from K against the machine's support."""
        parts = spans(len(K), max(1, _MOST_VALUES // (_PIECES * self.slopes.size)))
        pairwise = self.slopes.shape[1] > 1
        return np.vstack([self.log_odds(machine.evidence(K[part], pairwise)) for part in parts])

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
