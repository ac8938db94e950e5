"""The seam of stage two. A machine says which problems to solve; a training kernel solves them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mkl_cvx._typing import Floats, Ints


class Expansion(NamedTuple):
    """Functions K[:, support] @ coefficients + intercepts, one for each column."""

    support: Ints
    coefficients: Any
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
    def split(self, train: Ints, held_out: Ints) -> tuple["TrainingKernel", Floats]:
        """The kernel on some points, and the rows by which a machine on those scores others."""

    @abstractmethod
    def on_points(self, machine: "Machine") -> "Machine":
        """A machine that was fitted here, as an expansion over training points."""


@dataclass(frozen=True)
class Machine(ABC):
    """Fitted functions of a point, and the rule that turns their values into scores.

    The coefficients of each function sum to zero. ``classes`` is None in regression, and ``grid``
    holds the values of C to choose from.
    """

    grid: ClassVar[tuple[float, ...]]

    classes: Any
    support: Ints
    coefficients: Any
    intercepts: Floats

    @classmethod
    @abstractmethod
    def fit_each(
        cls, kernel: TrainingKernel, y: Any, Cs: Sequence[float], weights: Floats
    ) -> Iterator[Self]:
        """Fit at each of the rising Cs, on class codes (n,) or on outputs (n, n_outputs)."""

    def scores(self, K: Floats) -> Floats:
        """A column for each class or output, from K against the support, shape (m, n_support)."""
        return np.asarray(K @ self.coefficients + self.intercepts)
