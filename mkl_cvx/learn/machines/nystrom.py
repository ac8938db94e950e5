"""Machines on the Nyström approximation of a kernel, in memory linear in the number of points."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from sklearn.exceptions import ConvergenceWarning

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.execution import progress, spans
from mkl_cvx.learn.machines.base import Expansion, Machine, TrainingKernel
from mkl_cvx.learn.machines.exact import ExactKernel

_SINGLE_PRECISION_FROM = 2**25  # values
_LIBSVM_UP_TO = 2000  # points
# The half-widths of the hinge's rounded corner, each with the relative gain at which to move on.
_SCHEDULE = ((1.0, 1e-2), (0.3, 1e-3), (0.1, 1e-5))
_MAX_STEPS = 200
_HESSIAN_ROWS = 20_000

Features: TypeAlias = NDArray[np.floating]  # in single or double precision


@dataclass(frozen=True)
class NystromKernel(TrainingKernel):
    """Each point projected, in feature space, on the affine span of m landmarks.

    ``features``, of shape (n, r), is K(x, landmarks) @ ``whitener``. The whitener's columns sum to
    zero, so a constant that is added to a row of K cancels.
    """

    features: Features
    whitener: Floats
    landmarks: Ints

    @classmethod
    def of(cls, W: Floats, landmarks: Ints, blocks: Iterable[Floats], n: int) -> "NystromKernel":
        """From the kernel W between the landmarks, and blocks of n rows in all against them."""
        W = W - W.mean(axis=0)
        values, vectors = np.linalg.eigh(W - W.mean(axis=1, keepdims=True))
        keep = values > 1e-10 * max(values[-1], 1.0)
        whitener = vectors[:, keep] / np.sqrt(values[keep]) if keep.any() else np.zeros((len(W), 1))
        whitener -= whitener.mean(axis=0)
        shape, start = (n, whitener.shape[1]), 0
        features = np.empty(shape, np.float32 if n * shape[1] > _SINGLE_PRECISION_FROM else float)
        with progress(n, "features", unit="point") as bar:
            for K in blocks:
                features[start : (start := start + len(K))] = K @ whitener
                bar.update(len(K))
        return cls(features, whitener, landmarks)

    def svms(self, y: Ints, Cs: Sequence[float], weights: Floats) -> Iterator[Expansion]:
        pairs = list(combinations(np.unique(y), 2))
        found: list[Floats | None] = [None] * len(pairs)
        for C in Cs:
            for k, (first, second) in enumerate(pairs):
                rows = np.flatnonzero((y == first) | (y == second))
                found[k] = self._binary(rows, y[rows] == first, C, weights[rows], found[k])
            stacked = np.array(found).T
            yield Expansion(self._every, stacked[:-1], stacked[-1])

    def ridges(self, Y: Floats, Cs: Sequence[float], weights: Floats) -> Iterator[Expansion]:
        parts, shares = spans(len(Y), 4096), weights / weights.sum()
        mean, level = sum(shares[part] @ self.features[part] for part in parts), shares @ Y
        r = len(self._every)
        covariance, moments = np.zeros((r, r)), np.zeros((r, Y.shape[1]))
        for part in parts:
            root = np.sqrt(weights[part])[:, None]
            F = (self.features[part] - mean) * root
            covariance += F.T @ F
            moments += F.T @ ((Y[part] - level) * root)
        for C in Cs:
            coefficients = np.linalg.solve(covariance + np.eye(r) / C, moments)
            yield Expansion(self._every, coefficients, level - mean @ coefficients)

    def sums(self, A: Floats) -> Expansion:
        coefficients = sum(self.features[part].T @ A[part] for part in spans(len(A), 4096))
        return Expansion(self._every, coefficients, np.zeros(A.shape[1]))

    def on_points(self, machine: Machine) -> Machine:
        coefficients = self.whitener @ machine.coefficients
        return replace(machine, support=self.landmarks, coefficients=coefficients)

    @property
    def _every(self) -> Ints:
        return np.arange(self.features.shape[1])

    def _binary(
        self, rows: Ints, positive: Bools, C: float, weights: Floats, start: Floats | None
    ) -> Floats:
        """The SVM on some rows: its weights, and then its intercept."""
        F = self.features if len(rows) == len(self.features) else self.features[rows]
        if len(rows) > _LIBSVM_UP_TO:
            return primal_svm(F, np.where(positive, 1.0, -1.0), C * weights, start)
        F = F.astype(float)
        svm = next(ExactKernel(F @ F.T).svms(np.where(positive, 0, 1), [C], weights))
        return np.append(svm.coefficients[:, 0] @ F[svm.support], svm.intercepts)


def primal_svm(F: Features, signs: Floats, costs: Floats, start: Floats | None = None) -> Floats:
    """Minimise ||w||^2 / 2 + sum_i costs_i loss(signs_i (F_i.w + b)), and return (w, b).

    The loss is max(0, 1 - m), with a parabola in place of its corner where |m - 1| < 0.1.
    F, of shape (n, r), may be in single precision, and is never copied whole.
    """
    x = np.zeros(F.shape[1] + 1) if start is None else start.copy()
    with progress(len(_SCHEDULE), "SVM", unit="stage") as bar:
        for width, tol in _SCHEDULE:
            margins = signs * _values(F, x)
            for _ in range(_MAX_STEPS):
                if _newton_step(F, signs, costs, x, margins, width) <= tol:
                    break
                bar.update(0)
            else:
                message = "The SVM on the landmarks did not converge; lower C."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            bar.update()
    return x


def _newton_step(
    F: Features, signs: Floats, costs: Floats, x: Floats, margins: Floats, width: float
) -> float:
    """Move x and its margins in place; return the gain that was predicted, relatively."""

    def multipliers(margins: Floats) -> Floats:
        return costs * np.clip((1 + width - margins) / (2 * width), 0, 1)

    signed, w = signs * multipliers(margins), x[:-1]
    expansion = sum((signed[part].astype(F.dtype) @ F[part] for part in spans(len(F), 4096)), 0 * w)
    gradient = np.append(w - expansion, -signed.sum())
    curvature = costs * (np.abs(margins - 1) < width) / (2 * width)
    direction = -np.linalg.solve(_hessian(F, curvature), gradient).astype(float)
    change = signs * _values(F, direction)

    def slope(t: float) -> float:
        penalty = (w + t * direction[:-1]) @ direction[:-1]
        return float(penalty - multipliers(margins + t * change) @ change)

    if slope(0) >= 0:
        return 0.0
    objective = w @ w / 2 + costs @ np.maximum(1 - margins, 0)
    step = 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, rtol=1e-3, disp=False)
    x += step * direction
    margins += step * change
    return float(-gradient @ direction / 2 / objective)


def _values(F: Features, x: Floats) -> Floats:
    return np.asarray(F @ x[:-1].astype(F.dtype) + x[-1:], float)


def _hessian(F: Features, curvature: Floats) -> Floats:
    """From the rows at the corner; if they are many, from a sample of them."""
    rows = np.flatnonzero(curvature)
    stride = max(1, -(-len(rows) // _HESSIAN_ROWS))
    rows, H = rows[::stride], np.eye(F.shape[1] + 1)
    for part in spans(len(rows), 4096):
        block = np.hstack([F[rows[part]], np.ones((len(rows[part]), 1))])
        block *= np.sqrt(stride * curvature[rows[part]])[:, None]
        H += block.T @ block
    return H
