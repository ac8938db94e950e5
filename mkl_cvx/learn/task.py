"""The interface between a method of learning kernel weights and everything else."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone

from mkl_cvx._checks import vector
from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.base_kernels import BaseKernels
from mkl_cvx.kspace.points import PointSpace
from mkl_cvx.kspace.space import KSpace, SpaceOptions
from mkl_cvx.learn.machines import Machine
from mkl_cvx.learn.splits import Effort, Split, folds, thin
from mkl_cvx.learn.training import STACK_BYTES, Design, Training
from mkl_cvx.solvers import Solution

Rows: TypeAlias = Callable[[KSpace], KSpace]

# Folds of more training points than this are thinned, and their pairs are sampled.
_WHOLE_UP_TO, _THINNED_PAIRS = 800, 50_000
# They then train on a fifth of all points and score two fifths, each within these limits.
_THINNED_POINTS, _THINNED_SCORED = (600, 1_000), (1_000, 2_000)
# The folds keep their kernel values if all fit in this, and otherwise compute them when asked. Wide
# data make that dearer, so the budget grows by as much again for so many columns.
_FOLD_BYTES, _FOLD_COLUMNS = 64e6, 200


class Proof(Protocol):
    """How a solve ended, as `solve` reports it for a program or a cvxpy problem."""

    @property
    def status(self) -> str: ...

    @property
    def gap(self) -> float: ...


@dataclass(frozen=True, eq=False)
class Learned:
    """What a method found.

    Attributes
    ----------
    mu : array of shape (p,)
        The kernel weights.
    gap : float, optional
        Their duality gap.
    solution : Solution, optional
        The solution that they are.
    parts : dict from a name to a Solution
        The solutions that they mix.
    machine : Machine, optional
        A machine on K_mu that was learned with them, which ``machine="own"`` predicts with.
    rescale : bool, default True
        Whether stage two takes K_mu to a mean diagonal of 1. Weights that were learned for a given
        C have their scale already.
    proofs : sequence
        What `solve` returned for the cvxpy problems behind them.
    """

    mu: Floats
    gap: float | None = None
    solution: Solution | None = None
    parts: dict[str, Solution] = field(default_factory=dict)
    machine: Machine | None = None
    rescale: bool = True
    proofs: Sequence[Proof] = ()

    @property
    def unproved(self) -> list[Proof]:
        """The solves that stopped short. Alternation runs a set number of rounds by design."""
        solutions = [s for s in (self.solution, *self.parts.values()) if s is not None]
        solutions = [s for s in solutions if s.w is None or s.status != "iteration_limit"]
        return [s for s in [*solutions, *self.proofs] if s.status not in ("optimal", "stationary")]

    def scale(self, task: "Task") -> float:
        """The factor by which stage two multiplies K_mu."""
        return task._training.scale(self.mu) if self.rescale else 1.0

    def own(self, scale: float) -> Machine | None:
        """The method's own machine, for K_mu times a scale."""
        if self.machine is None:
            return None
        return replace(self.machine, coefficients=self.machine.coefficients / scale)


@dataclass(frozen=True, eq=False)
class Task:
    """What a method learns from: the kernels and outcomes of the training points alone.

    Attributes
    ----------
    C : float
        The machine's parameter.
    start : Learned or None
        The last result of this class of method on the same points, for a warm start.
    in_fold : bool
        Whether other points are held out to score the result.
    cache : dict
        Where candidates can leave work for each other; each set of points has its own.
    notes : list of str
        What a method appends here goes into the estimator's ``report_``.
    """

    _training: Training = field(repr=False)
    _outcomes: Outcomes = field(repr=False)
    C: float = 1.0
    start: Learned | None = None
    in_fold: bool = False
    cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    notes: list[str] = field(default_factory=list, repr=False)
    _n_pairs: int | None = None
    _seed: int = 0
    _splits: list[Split] | None = field(default=None, repr=False)
    _positions: Ints | None = field(default=None, repr=False)
    _sweep: "Sweep | None" = field(default=None, repr=False)
    _n_label_free: int | None = None

    @property
    def K(self) -> Floats:
        """The centred and normalised Gram matrices, shape (n, n, p); read-only."""
        stack = np.moveaxis(self._training.stack(), 0, -1)
        stack.flags.writeable = False
        return stack

    @property
    def X(self) -> Data:
        """These points' rows of the X that ``fit`` got, for side information."""
        return self._training.rows(self._outcomes.index)

    @property
    def index(self) -> Ints:
        """These points' positions in what ``fit`` got, or in the data set of `compare`; (n,)."""
        index, positions = self._outcomes.index, self._positions
        return index if positions is None else positions[index]

    @property
    def y(self) -> NDArray[Any]:
        """Positions in ``classes_``, shape (n,); in regression the outputs, (n, n_outputs)."""
        return self._outcomes.y

    @property
    def regression(self) -> bool:
        """Whether y holds outputs."""
        return self._outcomes.regression

    @property
    def targets(self) -> Floats:
        """One-hot classes, or standardised outputs over the root of their number; n rows."""
        return self._outcomes.embedding()

    @property
    def sample_weight(self) -> Floats:
        """The sample weight of each point times its class weight, shape (n,)."""
        return self._outcomes.weights

    @property
    def point_weights(self) -> Floats | None:
        """The sample weights alone, if any were given; they are all positive."""
        return self._outcomes.point_weights

    @property
    def groups(self) -> Ints | None:
        """The group of each point as an integer, if any were given."""
        return self._outcomes.groups

    @property
    def names(self) -> list[str]:
        """The names of the p kernels."""
        return [kernel.name for kernel in self._training.kernels]

    @property
    def traces(self) -> Floats:
        """The mean diagonal of each kernel, shape (p,); 0 for one that is constant."""
        return self._training.traces

    @property
    def view_sizes(self) -> Ints | None:
        """For each kernel, how many its view has, shape (p,); None if there is one source."""
        return self._training.view_sizes

    @property
    def _label_free(self) -> Bools:
        """Which kernels were built without the labels, shape (p,). They come first."""
        return np.arange(len(self.names)) < (self._n_label_free or np.inf)

    @property
    def folds(self) -> "list[Fold]":
        """The estimator's folds, for a method that validates; a fold's own task has five."""
        if Fold not in self.cache:
            self.cache[Fold] = self._make_folds()
        found: list[Fold] = self.cache[Fold]
        return found

    @property
    def _thins(self) -> bool:
        """Whether the estimator's folds are so large that only samples of them are used."""
        return any(len(train) > _WHOLE_UP_TO for train, _ in self._splits or ())

    @property
    def _budget(self) -> float:
        columns = sum(len(table.kinds) for table in self._training.tables.values())
        return min(_FOLD_BYTES * (1 + columns / _FOLD_COLUMNS), STACK_BYTES)

    def _make_folds(self) -> "list[Fold]":
        splits = folds(5, self._outcomes, self._seed) if self._splits is None else self._splits
        inner = replace(self, in_fold=True, start=None, _splits=None)
        if self._thins:
            fifth = len(self.y) // 5
            effort = Effort(np.clip(fifth, *_THINNED_POINTS), np.clip(2 * fifth, *_THINNED_SCORED))
            splits = thin(splits, effort, self._outcomes, self._seed)
            inner = replace(inner, _n_pairs=min(self._n_pairs or _THINNED_PAIRS, _THINNED_PAIRS))
        made = []
        for train, held_out in splits:
            part, cross = self._training.split(train, held_out, self._budget / len(splits))
            task = replace(
                inner, _training=part, _outcomes=self._outcomes[train], notes=[], cache={}
            )
            made.append(Fold(task, train, held_out, cross))
        return made

    def _redesigned(self, design: Design) -> "Task":
        """The same points under kernels that each fold builds anew."""
        return replace(self, _training=self._training.redesigned(design, self._budget), cache={})

    def one_vs_rest(self) -> Floats:
        """Labels of +1 and -1, with a row for each class as they appear; one row for two."""
        strata = self._outcomes.strata
        count = strata.max() + 1
        return np.where(strata == np.arange(1 if count == 2 else count)[:, None], 1.0, -1.0)

    def space(self, rows: Rows | None = None, **options: Unpack[SpaceOptions]) -> KSpace:
        """The pairs of the points, under the estimator's sample weights, groups and ``n_pairs``.

        Parameters
        ----------
        rows : function from a KSpace to another, optional
            Applied before any sample is drawn.
        **options
            See `KSpace`.
        """
        return self._space(BaseKernels.of(self._training.grams, self._training.bank), rows, options)

    def _space(self, kernels: BaseKernels, rows: Rows | None, options: SpaceOptions) -> KSpace:
        implied = SpaceOptions()
        if self.point_weights is not None:
            implied["point_weights"] = self.point_weights
        if self.groups is not None:
            implied["groups"] = self.groups
        if self.regression:
            implied["targets"] = self._outcomes.targets()
        space = KSpace(kernels, None if self.regression else self.y, **(implied | options))
        if rows is not None and not isinstance(space := rows(space), KSpace):
            raise TypeError(f"rows must return a KSpace, such as s.triplets(3); got {space!r}.")
        if self._n_pairs is None or self._n_pairs >= space.n_pairs:
            return space
        return space.sample(self._n_pairs, space.info.balanced, self._seed)

    def points(self) -> PointSpace:
        """The points themselves, for one-stage MKL at this C and under these sample weights."""
        if self.regression and self.y.shape[1] > 1:
            raise ValueError(
                "One-stage MKL takes one output. Wrap the regressor in scikit-learn's "
                'MultiOutputRegressor, or use a two-stage method such as "auto".'
            )
        y, targets = (None, self.y[:, 0]) if self.regression else (self.y, None)
        kernels, weights = (
            BaseKernels.of(self._training.grams, self._training.bank),
            self.sample_weight,
        )
        space = PointSpace(
            kernels, y, self.C, targets=targets, sample_weight=weights, groups=self.groups
        )
        if weights.all():
            space.stack = self._training.semidefinite
        return space


@dataclass(frozen=True, eq=False)
class Fold:
    """A task on some of another's points, with kernel statistics of their own, and held-out points.

    Attributes
    ----------
    task : Task
    train, held_out : integer arrays
        Positions among the points of the other task.
    """

    task: Task
    train: Ints
    held_out: Ints
    _cross: Grams = field(repr=False)

    def kernels(self, mu: Floats) -> tuple[Floats, Floats]:
        """K_mu among the training points, and between the held-out points and those.

        For several weights, of shape (m, p), each is a stack of m matrices.
        """
        return self.task._training.grams.combine(mu), self._cross.combine(mu)


Result: TypeAlias = ArrayLike | Learned | Solution | tuple[Proof | Sequence[Proof], Any]


class Method(BaseEstimator, ABC):
    """A way to learn kernel weights. Subclass it and write `learn`.

    Parameters are set in ``__init__``, as for any scikit-learn estimator, so a grid search reaches
    them as ``method__name``, and the estimator's ``lam`` goes to the one of that name.

    Attributes
    ----------
    uses_C : bool, default False
        The weights depend on ``task.C``, and are learned again for each value.
    uses_K : bool, default False
        It reads ``task.K``, so too large a stack is refused before any work.
    uses_pairs : bool, default True
        It reads ``task.space()``, to which ``n_pairs`` applies.
    needs_classes : bool, default False
        It has no meaning in regression.
    machine : str, default "ovo"
        The classifier's machine, unless one is given.
    tunes_C_last : bool, default False
        Its candidates are many, so one is chosen at the middle C before C is tuned.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> class FirstKernel(Method):
    ...     def learn(self, task):
    ...         return [name == task.names[0] for name in task.names]
    >>> X, y = [[0.0], [0.2], [1.0], [1.2]], ["a", "a", "b", "b"]
    >>> mkl.MKLClassifier(method=FirstKernel(), C=1).fit(X, y).kernel_weights_.tolist()
    [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """

    uses_C: ClassVar[bool] = False
    uses_K: ClassVar[bool] = False
    uses_pairs: ClassVar[bool] = True
    machine: ClassVar[str] = "ovo"
    tunes_C_last: ClassVar[bool] = False

    @property
    def needs_classes(self) -> bool:
        return False

    @property
    def uses_lam(self) -> bool:
        """Whether the estimator's ``lam`` applies."""
        return hasattr(self, "lam")

    @abstractmethod
    def learn(self, task: Task) -> Result:
        """Return p non-negative weights: bare, as a `Solution`, or as `Learned`.

        For weights from a cvxpy problem, return the pair ``(mkl.solve(problem), mu)``, where mu is
        an array or the variable; for a sequence of problems, a list of their results comes first.
        The estimator then keeps the gap, and is marked unproved unless all are optimal.
        """

    def prepare(self, task: Task) -> Task:
        """The task to learn from, for a method that builds kernels of its own."""
        return task

    def candidates(self, task: Task) -> list["Method"]:
        """The configurations for cross-validation to choose from, most regularised first."""
        return [self]

    def learn_each(self, candidates: Sequence[Self], task: Task) -> list[Learned]:
        """Learn each candidate in turn. Override this to share work between them."""
        return [run(candidate, task) for candidate in candidates]

    def but(self, **parameters: Any) -> Self:
        """A copy with some parameters changed."""
        configured: Self = clone(self).set_params(**parameters)
        return configured


@dataclass
class Sweep:
    """What fits on the same points share if they differ only in lam or C.

    The first fit solves all ``lams`` as one path, which is several times quicker than warm starts.
    ``seconds_ahead`` is the time spent on solutions that no fit has used yet, and ``study`` is
    the first fit's checked data, with its folds.
    """

    lams: list[float]
    seconds_ahead: float = 0.0
    study: Any = None

    def learned(self, method: Method, task: Task) -> Learned:
        """The result for one of the lams, from the path on the task's points."""
        if Sweep not in task.cache:
            start, candidates = time.perf_counter(), [method.but(lam=lam) for lam in self.lams]
            path = method.learn_each(candidates, replace(task, _sweep=None))
            seconds = time.perf_counter() - start
            costs = dict.fromkeys(self.lams, seconds / len(path))
            task.cache[Sweep] = dict(zip(self.lams, path, strict=True)), costs
            self.seconds_ahead += seconds
        results, costs = task.cache[Sweep]
        self.seconds_ahead -= costs.pop(lam_of(method), 0.0)
        learned: Learned = results[lam_of(method)]
        return learned


def run(method: Method, task: Task) -> Learned:
    """Learn from the last result on the same points, and check what the method returned."""
    if task._sweep is not None and lam_of(method) in task._sweep.lams:
        return task._sweep.learned(method, task)
    key = ("last result", type(method))
    learned = _as_learned(method.learn(replace(task, start=task.cache.get(key))))
    # The signs of a solution are its program's affair.
    signed = learned.solution is not None or bool(learned.proofs)
    name = f"The weights from {type(method).__name__}"
    learned = replace(learned, mu=vector(name, learned.mu, len(task.names), signed=signed))
    task.cache[key] = learned
    return learned


def _as_learned(result: Any) -> Learned:
    if isinstance(result, Learned):
        return result
    if isinstance(result, Solution):
        return Learned(result.mu, result.gap, result)
    if isinstance(result, tuple) and len(result) == 2:
        for found, weights in (result, result[::-1]):
            proofs = found if isinstance(found, list) else [found]
            if proofs and all(hasattr(proof, "gap") for proof in proofs):
                gap = max(proof.gap for proof in proofs)
                mu = weights.value if hasattr(weights, "value") else weights
                return Learned(mu, gap, proofs=proofs)
    if hasattr(result, "gap"):
        raise TypeError("Return a problem's result with its weights, as (mkl.solve(problem), mu).")
    return Learned(result)


def lam_of(method: Method) -> float | None:
    """The strength of a configured method's regularisation, if it has one."""
    return getattr(method, "lam", None)
