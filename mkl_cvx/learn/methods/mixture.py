"""A mixture of several ways to weigh the kernels. The default method chooses its shares."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mkl_cvx._checks import choice, number
from mkl_cvx._typing import Floats
from mkl_cvx.kernels import RBF
from mkl_cvx.kspace import KSpace
from mkl_cvx.kspace.base_kernels import BaseKernels
from mkl_cvx.learn.columns import WEIGHTINGS, Tables, weighted_by
from mkl_cvx.learn.methods.two_stage import named_loss
from mkl_cvx.learn.splits import thinned
from mkl_cvx.learn.task import Learned, Method, Task
from mkl_cvx.learn.training import STACK_BYTES
from mkl_cvx.model import L2, Program
from mkl_cvx.solvers import Solution, solve_path

# Each kind of row is solved with L2, once strongly and once weakly penalised.
PROGRAMS = {
    "pairs, lam=10": ("pairs", 10.0),
    "pairs, lam=0.01": ("pairs", 0.01),
    "triplets, lam=1": ("triplets", 1.0),
    "triplets, lam=0.01": ("triplets", 0.01),
}
COLUMNS = {f"columns by {weighting}": weighting for weighting in WEIGHTINGS}
RIDGE, NARROW = "one-stage ridge", "narrow Gaussian"

# Every view is penalised as if it had so many kernels, which is what a table gets by default.
_VIEW_SIZE = 6
# The programs hold the kernels among at most so many points.
_POINTS = 1_000
# The most pairs in a program, and its tolerance. A fold's weights are only scored, never reported.
_PAIRS, _TOLERANCE = 200_000, 1e-7
_FOLD_PAIRS, _FOLD_TOLERANCE = 20_000, 1e-4
# One-stage ridge inverts a matrix in each step, so it sees a sample of the points.
_RIDGE_POINTS, _RIDGE_STEPS = 400, 20


class Mixture(Method):
    """mu = the sum of share * weights over some ingredients, each scaled to sum to 1.

    A table that has the default kernels gets, in their place: those on all its columns; a kernel on
    each of the 32 most promising columns of all tables; and a linear and a Gaussian kernel for each
    of three weightings of its columns. Each fold builds these from its own training points. A view
    of up to 32 categories, such as sites, is also multiplied with each other view.

    A view's part does not depend on its number of kernels, m: "uniform" weighs them by 1 / m, and
    the programs are solved on the kernels times sqrt(6 / m), on at most 200,000 pairs of at most
    1,000 points.

    Parameters
    ----------
    shares : dict from an ingredient to its share
        An ingredient with no weights gives its share to "uniform", and the report says so.

        - "uniform": the average of the kernels that were built without the labels.
        - "pairs, lam=10", "pairs, lam=0.01", "triplets, lam=1", "triplets, lam=0.01": TS-MKL with
          L2 on those and the single columns.
        - "one-stage ridge": the weights on the same kernels that maximise the marginal likelihood
          of kernel ridge.
        - "narrow Gaussian": the narrowest Gaussian of each view, on all its columns.
        - "columns by r2", "columns by excess^2", "columns by excess^4": the kernels whose columns
          are weighted by their r2 with the outcomes, or by a power of its excess over chance.
    ranks : sequence of str
        The tables whose columns are replaced by their ranks. A plain table is "all".

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> method = Mixture({"uniform": 0.5, "pairs, lam=0.01": 0.5})
    >>> list(mkl.MKLClassifier(method=method, C=1).fit(*load_iris(return_X_y=True)).solutions_)
    ['pairs, lam=0.01']
    """

    def __init__(self, shares: dict[str, float], ranks: Sequence[str] = ()) -> None:
        self.shares = shares
        self.ranks = ranks

    def prepare(self, task: Task) -> Task:
        tables = Tables.of(task)
        for view in self.ranks:
            choice("A view in ranks", view, list(tables.views))
        return tables.with_column_kernels(self.ranks)

    def learn(self, task: Task) -> Learned:
        for name, share in self.shares.items():
            choice("An ingredient", name, ["uniform", *PROGRAMS, RIDGE, NARROW, *COLUMNS])
            number(f"The share of {name}", share, 0)
        parts, mu = solutions(self.shares, task), np.zeros(len(task.names))
        for name, share in self.shares.items():
            if not (own := ingredient(name, task)).any():
                task.notes.append(f'"{name}" gave no weights, so its share went to "uniform".')
                own = _uniform(task)
            mu += share * own / own.sum()
        return Learned(mu, max((part.gap for part in parts.values()), default=None), None, parts)


def ingredient(name: str, task: Task) -> Floats:
    """The weights of one ingredient, at any scale. Each is computed once for a task."""
    found: dict[str, Floats] = task.cache.setdefault(ingredient, {})
    if name not in found:
        if name in PROGRAMS:
            found[name] = mu = _factors(task)
            mu[mu > 0] *= solutions([name], task)[name].mu
        elif name in COLUMNS:
            found[name] = _by_columns(COLUMNS[name], task)
        elif name == NARROW:
            found[name] = _narrow(task)
        else:
            found[name] = _by_likelihood(task) if name == RIDGE else _uniform(task)
    return found[name]


def solutions(names: Collection[str], task: Task) -> dict[str, Solution]:
    """Solve the programs that the task's cache lacks, along a path for each kind of row."""
    solved: dict[str, Solution] = task.cache.setdefault(solutions, {})
    if wanted := [name for name in PROGRAMS if name in names and name not in solved]:
        n_pairs, tol = (_FOLD_PAIRS, _FOLD_TOLERANCE) if task.in_fold else (_PAIRS, _TOLERANCE)
        training, factors = task._training, _factors(task)
        points = thinned(np.arange(len(task.y)), _POINTS, task._outcomes, task._seed)
        grams = training.times(factors)
        grams = grams if len(points) == len(task.y) else grams.take(points, points)
        kernels = BaseKernels.of(grams, training.bank).selected(np.flatnonzero(factors))
        kernels = replace(kernels, grams=kernels.grams.stored(STACK_BYTES))
        n_pairs = min(n_pairs, task._n_pairs or n_pairs)
        sample = replace(task, _outcomes=task._outcomes[points], _n_pairs=n_pairs)
        for kind, rows in (("pairs", None), ("triplets", _triplets)):
            if lams := {name: PROGRAMS[name][1] for name in wanted if PROGRAMS[name][0] == kind}:
                program, space = (
                    Program(named_loss(task), L2(1.0)),
                    sample._space(kernels, rows, {}),
                )
                path = solve_path(program, space, list(lams.values()), tol=tol, progress_bar=False)
                solved.update(zip(lams, path, strict=True))
    return {name: solved[name] for name in names if name in solved}


def _triplets(space: KSpace) -> KSpace:
    return space.triplets(3)


def _factors(task: Task) -> Floats:
    """What the programs multiply each kernel by: 0 if it is weighted, else as its view's size says.

    To the risk and to L2, m copies of a kernel, each times m^-1/2, are that kernel.
    """
    training, label_free = task._training, task._label_free
    factors = np.array([float(kernel.column_weights is None) for kernel in training.kernels])
    factors[label_free] = 1.0
    for members in training.basis.groups.values() if task.view_sizes is not None else ():
        if own := [k for k in members if label_free[k]]:
            factors[own] = np.sqrt(_VIEW_SIZE / len(own))
    return factors


def _uniform(task: Task) -> Floats:
    """Constant kernels are left out, unless all are."""
    weights = _factors(task) ** 2 * task._label_free
    varying = weights * (task.traces != 0)
    return np.asarray(varying if varying.any() else weights)


def _narrow(task: Task) -> Floats:
    """Many points can resolve a fine boundary, which needs a kernel that the pair loss shuns."""
    mu, kernels, uniform = np.zeros(len(task.names)), task._training.kernels, _uniform(task)
    for members in task._training.basis.groups.values():
        if own := [k for k in members if uniform[k] and isinstance(kernels[k], RBF)]:
            mu[max(own, key=lambda k: getattr(kernels[k], "gamma", 0))] = 1
    return mu


def _by_columns(weighting: str, task: Task) -> Floats:
    """The tables share their uniform weight by their columns' weights; other views keep theirs."""
    kernels, uniform = task._training.kernels, _uniform(task)
    mu = np.array([weighted_by(kernel, weighting) for kernel in kernels]) * (task.traces != 0)
    if not mu.any():
        return np.asarray(mu)
    tables = [{view} for view in Tables.of(task).views]
    on_tables = np.array([kernel.views in tables for kernel in kernels])
    return np.asarray(uniform * ~on_tables + mu * uniform[on_tables].sum() / mu.sum())


def _by_likelihood(task: Task) -> Floats:
    """Maximise the likelihood of targets ~ N(0, V), where V = K_mu + noise / sample weights.

    With a = V^-1 targets, each variance is multiplied by a'K_k a / trace(V^-1 K_k), which is 1 at
    a maximum. Unlike the pair loss, this sees a weak signal beside a strong one.
    """
    used, mu = np.flatnonzero(_factors(task) * task.traces > 0), np.zeros(len(task.names))
    if not len(used):
        return mu
    size = min(_RIDGE_POINTS, int(np.sqrt(STACK_BYTES / 8 / len(used))))
    rows = thinned(np.flatnonzero(task.sample_weight), size, task._outcomes, task._seed)
    stack = task._training.grams.block(rows, rows, used).reshape(len(used), -1)
    targets, n = task.targets[rows] * np.sqrt(task.targets.shape[1]), len(rows)
    noises = task.sample_weight[rows].mean() / task.sample_weight[rows]
    variances, noise = 0.5 / len(used) / task.traces[used], 0.5
    for _ in range(_RIDGE_STEPS):
        # The constant is a wide prior on the intercept.
        inverse = np.linalg.inv((variances @ stack).reshape(n, n) + np.diag(noise * noises) + 1)
        a = inverse @ targets
        outer = a @ a.T / targets.shape[1]
        variances = variances * _ratio(stack @ outer.ravel(), stack @ inverse.ravel())
        noise = max(noise * _ratio(noises @ outer.diagonal(), noises @ inverse.diagonal()), 1e-8)
    mu[used] = variances * (variances > 1e-9 * variances.max())
    return mu


def _ratio(fit: Any, complexity: Any) -> Any:
    """A step of at most a factor of ten, which is safe for an indefinite kernel too."""
    return np.clip(fit / np.maximum(complexity, 1e-300), 0.1, 10)
