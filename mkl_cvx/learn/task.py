"""The interface between a method of learning kernel weights and everything else."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from mkl_cvx._checks import vector
from mkl_cvx._typing import Floats
from mkl_cvx.kspace.space import KSpace, Options, described
from mkl_cvx.learn.outcomes import Outcomes
from mkl_cvx.learn.training import Training
from mkl_cvx.solvers import Solution

Rows = Callable[[KSpace], KSpace]


@dataclass(frozen=True, eq=False)
class Learned:
    """Kernel weights of shape (p,), with any duality gap and stage-one solution.

    Weights that mix the solutions of several programs list those by name in ``parts``.
    """

    mu: Floats
    gap: float | None = None
    solution: Solution | None = None
    parts: dict[str, Solution] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Task:
    """What a method learns from: the kernels and labels of the training points alone.

    Attributes
    ----------
    C : float
        The machine's parameter.
    start : Learned or None
        The result of the previous candidate on the same points, for a warm start.
    """

    _training: Training = field(repr=False)
    _outcomes: Outcomes = field(repr=False)
    C: float = 1.0
    start: Learned | None = None
    _n_pairs: int | None = None
    _seed: int | None = None
    # Solutions on these points, by name, for the mixtures that share them.
    _solved: dict[str, Solution] = field(default_factory=dict, repr=False)

    @property
    def K(self) -> Floats:
        """The centred and normalised Gram matrices, shape (n, n, p); read-only."""
        stack = np.moveaxis(self._training.stack(), 0, -1)
        stack.flags.writeable = False
        return stack

    @property
    def y(self) -> Any:
        """The classes as integers, shape (n,); in regression the outputs, shape (n, n_outputs)."""
        return self._outcomes.y

    @property
    def sample_weight(self) -> Floats:
        """The sample weight of each point times its class weight, shape (n,)."""
        return self._outcomes.weights

    @property
    def names(self) -> list[str]:
        """The names of the p kernels."""
        return self._training.raw.names

    def one_vs_rest(self) -> Floats:
        """Labels of +1 and -1, with a row for each class; one row for two classes."""
        classes = np.unique(self.y)
        return np.where(self.y == classes[: 1 if len(classes) == 2 else None, None], 1.0, -1.0)

    def space(self, rows: Rows | None = None, **options: Unpack[Options]) -> KSpace:
        """The pairs of the points, under the estimator's sample weights, groups and ``n_pairs``.

        Parameters
        ----------
        rows : function from a KSpace to another, optional
            Applied before any sample is drawn.
        **options
            See `KSpace`.
        """
        outcomes, implied = self._outcomes, Options()
        if outcomes.point_weights is not None:
            implied["point_weights"] = outcomes.point_weights
        if (groups := outcomes.groups) is not None:
            implied["pair_weights"] = lambda i, j: 1.0 * (groups[i] != groups[j])
        if outcomes.regression:
            implied["targets"] = outcomes.targets()
        labels = None if outcomes.regression else self.y
        space = KSpace(self._training.grams, labels, **(implied | options))
        space = described(space, self._training.bank)
        if rows is not None and not isinstance(space := rows(space), KSpace):
            raise TypeError(f"rows must return a KSpace, such as s.triplets(3); got {space!r}.")
        if self._n_pairs is None or self._n_pairs >= space.n_pairs:
            return space
        return space.sample(self._n_pairs, space.info.balanced, self._seed)


class Method(BaseEstimator, ABC):
    """A way to learn kernel weights. Subclass it and write `learn`.

    Parameters are set in ``__init__``, as for any scikit-learn estimator, so a grid search reaches
    them as ``method__name``. Set ``uses_C`` if the weights depend on ``task.C``.
    """

    uses_C: ClassVar[bool] = False
    # What is checked before any work: whether it reads task.K, and whether it needs classes.
    _reads_stack: ClassVar[bool] = False
    _needs_classes: ClassVar[bool] = False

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
            results.append(run(candidate, replace(task, start=start)))
        return results

    def _with(self, **parameters: Any) -> "Method":
        configured: Method = clone(self).set_params(**parameters)
        return configured


def run(method: Method, task: Task) -> Learned:
    """Learn, and check what the method returned."""
    result = method.learn(task)
    name, p = f"The weights from {type(method).__name__}", len(task.names)
    if not isinstance(result, Learned):
        return Learned(vector(name, result, p))
    # A solution's signs are its program's affair.
    return replace(result, mu=vector(name, result.mu, p, signed=result.solution is not None))


def lam_of(method: Method) -> float | None:
    """The strength of a configured method's regularisation, if it has one."""
    return getattr(method, "lam", None)
