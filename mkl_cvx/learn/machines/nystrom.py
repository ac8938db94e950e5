"""Machines on the Nyström approximation of a kernel, in memory linear in the number of points."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import progress, spans
from mkl_cvx.learn.machines.base import Expansion, Machine, TrainingKernel
from mkl_cvx.learn.machines.exact import ExactKernel
from mkl_cvx.learn.machines.primal import primal_svm

_SINGLE_PRECISION_FROM = 2**25  # values
_LIBSVM_UP_TO = 2000  # points


@dataclass(frozen=True)
class NystromKernel(TrainingKernel):
    """Each point projected, in feature space, on the affine span of m landmarks.

    ``features``, of shape (n, r), is K(x, landmarks) @ ``whitener``. The whitener's columns sum to
    zero, so a constant that is added to a row of K cancels.
    """

    features: Any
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
        paths = []
        for first, second in combinations(np.unique(y), 2):
            rows = np.flatnonzero((y == first) | (y == second))
            paths.append(list(self._binary(rows, y[rows] == first, Cs, weights[rows])))
        for stacked in np.transpose(paths, (1, 2, 0)):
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

    def split(self, train: Ints, held_out: Ints) -> tuple["NystromKernel", Floats]:
        return replace(self, features=self.features[train]), self.features[held_out]

    def on_points(self, machine: Machine) -> Machine:
        coefficients = self.whitener @ machine.coefficients
        return replace(machine, support=self.landmarks, coefficients=coefficients)

    @property
    def _every(self) -> Ints:
        return np.arange(self.features.shape[1])

    def _binary(
        self, rows: Ints, positive: Any, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Floats]:
        """For each C, the SVM on some rows: its weights, and then its intercept."""
        F = self.features if len(rows) == len(self.features) else self.features[rows]
        if len(rows) <= _LIBSVM_UP_TO:
            F = F.astype(float)
            for svm in ExactKernel(F @ F.T).svms(np.where(positive, 0, 1), Cs, weights):
                yield np.append(svm.coefficients[:, 0] @ F[svm.support], svm.intercepts)
        else:
            x = None
            for C in Cs:
                yield (x := primal_svm(F, np.where(positive, 1.0, -1.0), C * weights, x))
