"""Support vector machines for any number of classes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats
from mkl_cvx.learn.machines.base import Expansion, Machine, TrainingKernel

C_GRID = (0.1, 1.0, 10.0, 100.0)


class OneVsOne(Machine):
    """An SVM for each pair of classes, in the order of ``combinations(classes, 2)``.

    For two classes the scores differ by the SVM's value. For more they are the votes, with ties
    broken by confidence, as in ``SVC(decision_function_shape="ovr")``.
    """

    grid = C_GRID

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Any, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        return (cls(np.unique(y), *svms) for svms in kernel.svms(y, Cs, weights))

    def scores(self, K: Floats) -> Floats:
        values, k = super().scores(K), len(self.classes)
        if k == 2:
            return np.hstack([values / 2, -values / 2])
        # A class starts with the votes of the pairs in which it is second.
        votes, confidence = np.arange(k) + (values >= 0) @ _sides(k), values @ _sides(k)
        return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))


class OneVsRest(Machine):
    """An SVM for each class against all the others; its value is the class's score."""

    grid = C_GRID

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Any, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        classes = np.unique(y)
        firsts = classes[:1] if len(classes) == 2 else classes
        paths = [list(kernel.svms(np.where(y == c, 0, 1), Cs, weights)) for c in firsts]
        return (cls(classes, *_side_by_side(svms)) for svms in zip(*paths, strict=True))

    def scores(self, K: Floats) -> Floats:
        values = super().scores(K)
        return np.hstack([values / 2, -values / 2]) if len(self.classes) == 2 else values


@lru_cache(maxsize=4)
def _sides(k: int) -> Any:
    """A row for each pair of k classes, with +1 at the first and -1 at the second."""
    first, second = np.triu_indices(k, 1)
    classes = sparse.eye_array(k, format="csr")
    return classes[first] - classes[second]


def _side_by_side(svms: Sequence[Expansion]) -> Expansion:
    support = np.unique(np.concatenate([svm.support for svm in svms]))
    coefficients = np.zeros((len(support), len(svms)))
    for column, svm in zip(coefficients.T, svms, strict=True):
        column[np.searchsorted(support, svm.support)] = svm.coefficients[:, 0]
    return Expansion(support, coefficients, np.concatenate([svm.intercepts for svm in svms]))
