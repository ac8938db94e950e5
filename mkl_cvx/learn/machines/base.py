"""The machines. Each says which problems to solve, and a training kernel solves them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import spans

_TILE_VALUES = 2**19


class Expansion(NamedTuple):
    """Functions K[:, support] @ coefficients + intercepts, one for each column."""

    support: Ints
    coefficients: Floats | sparse.csr_array
    intercepts: Floats


class TrainingKernel(ABC):
    """One kernel between n training points."""

    @abstractmethod
    def svms(self, y: Ints, Cs: Sequence[float], weights: Floats) -> Iterator[Expansion]:
        """For each C, an SVM for each pair of classes in turn, positive for the first of them."""

    @abstractmethod
    def ridges(self, Y: Floats, Cs: Sequence[float], weights: Floats) -> Iterator[Expansion]:
        """For each C and column of Y, minimise ||f||^2 + C sum_i w_i (Y_i - f(x_i) - b)^2."""

    @abstractmethod
    def sums(self, A: Floats) -> Expansion:
        """For each column of A, the function sum_i A_i K(., x_i)."""

    @abstractmethod
    def on_points(self, machine: "Machine") -> "Machine":
        """A machine that was fitted here, as an expansion over training points."""


@dataclass(frozen=True)
class Machine(ABC):
    """Fitted functions of a point, and the rule that turns their values into scores.

    ``classes`` is None in regression. A search tries each C of ``grid``, and the ``larger`` ones
    while the score rises. A machine without a C has a single value.
    """

    grid: ClassVar[tuple[float, ...]] = (0.1, 1.0, 10.0, 100.0)
    larger: ClassVar[tuple[float, ...]] = (1e3, 1e4, 1e5, 1e6)

    classes: Ints | None
    support: Ints
    coefficients: Floats | sparse.csr_array
    intercepts: Floats

    @classmethod
    @abstractmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Ints | Floats, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        """Fit at each of the rising Cs, on class codes (n,) or on outputs (n, n_outputs)."""

    def scores(self, K: Floats) -> Floats:
        """A column for each class or output, from K against the support, shape (m, n_support)."""
        values = np.asarray(K @ self.coefficients + self.intercepts)
        if self.classes is not None and len(self.classes) == 2 and self._one_for_two:
            return np.hstack([values / 2, -values / 2])
        return values

    def evidence(self, K: Floats, pairwise: bool = False) -> Floats:
        """What probabilities are made from, shape (m, n_classes, 1).

        A machine that compares pairs of classes gives each class's worst value against another;
        or, if ``pairwise``, all of them, in shape (m, n_classes, n_classes).
        """
        return self.scores(K)[..., None]

    # Whether two classes share a single function, which is positive for the first.
    _one_for_two: ClassVar[bool] = False


class OneVsOne(Machine):
    """An SVM for each pair of classes, in the order of ``combinations(classes, 2)``.

    For two classes the scores differ by the SVM's value. For more they are the votes, with ties
    broken by confidence, as in ``SVC(decision_function_shape="ovr")``.
    """

    _one_for_two = True

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Ints | Floats, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        codes = y.astype(np.intp)
        return (cls(np.unique(codes), *svms) for svms in kernel.svms(codes, Cs, weights))

    def scores(self, K: Floats) -> Floats:
        if (k := self._n_classes) == 2:
            return super().scores(K)
        scores = np.empty((len(K), k))
        for rows, values in self._duels(K):
            # A class starts with the votes of the pairs in which it is second.
            votes, confidence = np.arange(k) + (values >= 0) @ _sides(k), values @ _sides(k)
            scores[rows] = votes + confidence / (3 * (np.abs(confidence) + 1))
        return scores

    def evidence(self, K: Floats, pairwise: bool = False) -> Floats:
        """Votes would hide how narrowly they were won, so this reads the SVMs' values."""
        if (k := self._n_classes) == 2:
            return super().evidence(K)
        evidence, (first, second) = (
            np.empty((len(K), k, k if pairwise else 1)),
            np.triu_indices(k, 1),
        )
        for rows, values in self._duels(K):
            table = np.zeros((len(values), k, k))
            table[:, first, second], table[:, second, first] = values, -values
            evidence[rows] = table if pairwise else table.min(axis=2, keepdims=True)
        return evidence

    def _duels(self, K: Floats) -> Iterator[tuple[slice, Floats]]:
        """Every SVM's value, for a few rows at a time: 300 classes have 44,850 SVMs."""
        for rows in spans(len(K), max(1, _TILE_VALUES // len(self.intercepts))):
            yield rows, super().scores(K[rows])

    @property
    def _n_classes(self) -> int:
        assert self.classes is not None
        return len(self.classes)


class OneVsRest(Machine):
    """An SVM for each class against all the others; its value is the class's score."""

    _one_for_two = True

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Ints | Floats, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        classes = np.unique(y).astype(np.intp)
        firsts = classes[:1] if len(classes) == 2 else classes
        paths = [kernel.svms(np.where(y == c, 0, 1), Cs, weights) for c in firsts]
        return (cls(classes, *_side_by_side(svms)) for svms in zip(*paths, strict=True))


class Ridge(Machine):
    """Least squares on outputs or one-hot classes, with a free intercept; C is 1 / alpha."""

    grid = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4)
    larger = (1e5, 1e6, 1e7, 1e8)

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Ints | Floats, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        classes = np.unique(y).astype(np.intp) if y.ndim == 1 else None
        Y = (y if classes is None else y[:, None] == classes).astype(float)
        return (cls(classes, *ridge) for ridge in kernel.ridges(Y, Cs, weights))

    @classmethod
    def fit_outputs(cls, kernel: TrainingKernel, Y: Floats, Cs: Floats, weights: Floats) -> Self:
        """Fit each column of Y at its own C."""
        values, which = np.unique(Cs, return_inverse=True)
        ridges = kernel.ridges(Y, values.tolist(), weights)
        support, coefficients, intercepts = next(ridges)
        for number, ridge in enumerate(ridges, start=1):
            coefficients = np.where(which == number, ridge.coefficients, coefficients)
            intercepts = np.where(which == number, ridge.intercepts, intercepts)
        return cls(None, support, coefficients, intercepts)


class Mean(Machine):
    """A class's score is the mean over all training points x' of [x' is in it] K(x, x').

    For two classes the scores differ by the mean of y' K(x, x'). On a centred kernel, that is the
    product of x with the difference of the class means, times a positive number.
    """

    grid, larger = (1.0,), ()

    @classmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Ints | Floats, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        classes = np.unique(y).astype(np.intp)
        sums = kernel.sums((y[:, None] == classes) * (weights / weights.sum())[:, None])
        return (cls(classes, *sums) for _ in Cs)


@lru_cache(maxsize=4)
def _sides(k: int) -> sparse.csr_array:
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
