"""The interface between a method of learning kernel weights and everything else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from mkl_cvx._checks import vector
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace.space import KSpace, Options, described
from mkl_cvx.learn.training import Training
from mkl_cvx.solvers import Solution


@dataclass(frozen=True, eq=False)
class Learned:
    """Kernel weights of shape (p,), with any duality gap and stage-one solution."""

    mu: Floats
    gap: float | None = None
    solution: Solution | None = None


@dataclass(frozen=True, eq=False)
class Task:
    """What a method learns from: the kernels and labels of the training points alone.

    Attributes
    ----------
    C : float
        The SVM's parameter.
    start : Learned or None
        The result of the previous candidate on the same points, for a warm start.
    """

    _training: Training = field(repr=False)
    C: float = 1.0
    start: Learned | None = None
    _n_pairs: int | None = None
    _seed: int | None = None

    @property
    def K(self) -> Floats:
        """The centred and normalised Gram matrices, shape (n, n, p); read-only."""
        stack = np.moveaxis(self._training.grams.stack(), 0, -1)
        stack.flags.writeable = False
        return stack

    @property
    def y(self) -> Ints:
        """The classes as integers, shape (n,)."""
        return self._training.y

    @property
    def sample_weight(self) -> Floats:
        """The class weight of each point, shape (n,)."""
        return self._training.weights

    @property
    def names(self) -> list[str]:
        """The names of the p kernels."""
        return self._training.raw.names

    def one_vs_rest(self) -> Floats:
        """Labels of +1 and -1, with a row for each class; one row for two classes."""
        classes = np.unique(self.y)
        return np.where(self.y == classes[: 1 if len(classes) == 2 else None, None], 1.0, -1.0)

    def space(self, **options: Unpack[Options]) -> KSpace:
        """The pairs of the points, sampled if the estimator asks for it; see `KSpace`."""
        space = described(KSpace(self._training.grams, self.y, **options), self._training.bank)
        if self._n_pairs is None or self._n_pairs >= space.n_pairs:
            return space
        return space.sample(self._n_pairs, space.info.balanced, self._seed)


class Method(BaseEstimator, ABC):
    """A way to learn kernel weights. Subclass it and write `learn`.

    Parameters are set in ``__init__``, as for any scikit-learn estimator, so a grid search reaches
    them as ``method__name``. Set ``uses_C`` if the weights depend on ``task.C``.
    """

    uses_C: ClassVar[bool] = False
    # Choose among the candidates at one C, and tune C for the winner alone.
    _screens_first: ClassVar[bool] = False

    @abstractmethod
    def learn(self, task: Task) -> ArrayLike | Learned:
        """Return p non-negative weights, bare or as `Learned`."""

    def candidates(self, task: Task) -> list["Method"]:
        """The configurations for cross-validation to choose from, most regularised first."""
        return [self]

    def learn_each(self, candidates: list[Any], task: Task) -> list[Learned]:
        """Learn each candidate in turn. Override this to share work between them."""
        results: list[Learned] = []
        for candidate in candidates:
            start = results[-1] if results else task.start
            results.append(
                run(candidate, Task(task._training, task.C, start, task._n_pairs, task._seed))
            )
        return results

    def _with(self, **parameters: Any) -> "Method":
        configured: Method = clone(self).set_params(**parameters)
        return configured


def run(method: Method, task: Task) -> Learned:
    """Learn, and check what the method returned."""
    result = method.learn(task)
    name, p = f"The weights from {type(method).__name__}", len(task.names)
    if isinstance(result, Learned):
        return Learned(vector(name, result.mu, p), result.gap, result.solution)
    return Learned(vector(name, result, p))
