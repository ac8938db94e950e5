"""The default method: cross-validation decides how far to trust each way of weighing kernels."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import product

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, lu_factor, lu_solve
from scipy.optimize import minimize

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.learn.columns import Tables
from mkl_cvx.learn.machines import ExactKernel
from mkl_cvx.learn.methods.mixture import (
    COLUMNS,
    NARROW,
    PROGRAMS,
    RIDGE,
    Mixture,
    ingredient,
    solutions,
)
from mkl_cvx.learn.task import Fold, Learned, Method, Task, run
from mkl_cvx.learn.training import STACK_BYTES

# The weights of the logarithmic barriers that keep the shares positive, in units of log-likelihood.
# Where the folds tell little, the larger one keeps the mixture near the uniform average.
_BARRIER, _UNIFORM_BARRIER = 0.05, 0.5
# With more points than this, the narrowest Gaussian is an ingredient.
_NARROW_FROM = 500
# Outputs can be almost free of noise, which classes never are to least squares.
_CLASS_CS, _OUTPUT_CS = (0.3, 3.0, 300.0), (0.1, 1.0, 10.0, 300.0, 1e4)


class Auto(Method):
    """Choose a `Mixture` by the cross-validated squared error of kernel ridge.

    That error is less noisy than accuracy, and is smooth in the shares. First each table is taken
    as given or as ranks. Then, with E the error on n held-out points, the shares s minimise

        (n / 2) log E(s, C) - 0.5 log s_uniform - 0.05 sum over the others of log s_j

    together with C. So they move smoothly with the evidence, and the uniform average always keeps
    one. Regression has one-stage ridge among its ingredients, in place of the triplets.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> model = mkl.MKLClassifier(method=Auto()).fit(*load_iris(return_X_y=True))
    >>> type(model.method_).__name__
    'Mixture'
    """

    machine = "auto"

    def learn(self, task: Task) -> Learned:
        return run(self.candidates(task)[0], task)

    def prepare(self, task: Task) -> Task:
        tables = Tables.of(task)
        ranks = _better_as_ranks(tables) if tables.numeric else ()
        prepared = tables.with_column_kernels(ranks)
        prepared.cache[Auto] = ranks
        return prepared

    def candidates(self, task: Task) -> list[Method]:
        ranks = task.cache.get(Auto, ())
        if not task.folds:
            return [Mixture({"uniform": 1.0}, ranks)]
        names = _ingredients(task)
        solved = [s for fold in task.folds for s in solutions(names, fold.task).values()]

        # Single precision halves the memory, but is too coarse for the large C of an exact target.
        dtype = np.dtype(float if task.regression else np.float32)
        size = max(len(fold.train) * (len(fold.train) + len(fold.held_out)) for fold in task.folds)

        @lru_cache(maxsize=int(STACK_BYTES / (dtype.itemsize * len(names) * size)))
        def kernels(fold: Fold) -> Floats:
            mus = np.array([Mixture({name: 1.0}).learn(fold.task).mu for name in names])
            return np.concatenate(_unit_kernels(fold, mus), axis=1, dtype=dtype)

        # The error can have several minima, so the descent starts near the best ingredient.
        errors = np.tensordot(_held_out_errors(task, kernels), _point_shares(task), 1)
        best, C = np.unravel_index(errors.argmin(), errors.shape)
        start = _Cs(task)[C] * (0.05 + np.eye(len(names))[best])
        shares = _best_shares(task, kernels, start)

        task.notes.append("Each ingredient's held-out squared error by itself, and its share:")
        task.notes.extend(map("  {:<22}{:.4f} {:7.1%}".format, names, errors.min(axis=1), shares))
        task.notes.append(
            f"{sum(s.status == 'optimal' for s in solved)} of the {len(solved)} solves in the "
            f"folds are proved optimal; the largest gap is {max(s.gap for s in solved):.1e}."
        )
        return [Mixture(dict(zip(names, shares.tolist(), strict=True)), ranks)]


def _ingredients(task: Task) -> list[str]:
    """Those that apply to a task; "uniform" is the first."""
    triplets = all(_has_triplets(task, fold.train) for fold in task.folds)
    names = ["uniform", *(n for n, (rows, _) in PROGRAMS.items() if triplets or rows == "pairs")]
    names += [RIDGE] if task.regression else []
    optional = [*COLUMNS, NARROW] if len(task.y) > _NARROW_FROM else [*COLUMNS]
    return names + [name for name in optional if ingredient(name, task).any()]


def _has_triplets(task: Task, train: Ints) -> bool:
    """Whether some class has two points that may be paired."""
    if task.regression:
        return False
    units = train if task.groups is None else task.groups[train]
    return bool(np.bincount(np.unique([task.y[train], units], axis=1)[0]).max() > 1)


def _best_shares(task: Task, kernels: Callable[[Fold], Floats], start: Floats) -> Floats:
    """Minimise the objective of `Auto` over the logarithms of theta = C s, by L-BFGS.

    With K = sum_j theta_j K_j, a = (K + I)^-1 Y and the held-out residuals R = K' a - Y', the
    derivative of ||R||^2 in theta_j is 2 <R, K'_j a> - 2 <(K + I)^-1 K'^T R, K_j a>.
    """
    targets, roots = task.targets, np.sqrt(task.sample_weight / task.sample_weight.mean())[:, None]
    half_n = 0.5 / (_point_shares(task) ** 2).sum()
    barriers = np.r_[_UNIFORM_BARRIER, np.full(len(start) - 1, _BARRIER)]

    def objective(logs: Floats) -> tuple[float, Floats]:
        theta, error, gradient = np.exp(logs), 1e-12, np.zeros(len(logs))
        for fold in task.folds:
            stack, n = kernels(fold), len(fold.train)
            rows = np.r_[fold.train, fold.held_out]
            root = roots[rows]  # a point's weight scales its row and its column
            K = root * np.tensordot(theta.astype(stack.dtype), stack, 1) * root[:n].T
            Y = root * (targets[rows] - np.average(targets[fold.train], 0, root[:n, 0] ** 2))
            solve = _solver(K[:n] + np.eye(n))
            a = solve(Y[:n])
            R = K[n:] @ a - Y[n:]
            left = np.vstack([-solve(K[n:].T @ R), R])
            along_K = 2 * (root * left) @ (root[:n] * a).T
            error += (R**2).sum()
            gradient += stack.reshape(len(theta), -1) @ along_K.ravel().astype(stack.dtype)
        shares = theta / theta.sum()
        value = half_n * np.log(error) - barriers @ np.log(shares)
        return value, half_n * theta * gradient / error + barriers.sum() * shares - barriers

    bounds = [(np.log(1e-6), np.log(100 * _Cs(task)[-1] if task.regression else _Cs(task)[-1]))]
    options = {"gtol": _BARRIER / 3, "maxfun": 30}
    found = minimize(
        objective, np.log(start), jac=True, bounds=bounds * len(start), options=options
    )
    return np.asarray(np.exp(found.x) / np.exp(found.x).sum())


def _solver(A: Floats) -> Callable[[Floats], Floats]:
    try:
        return partial(
            cho_solve, cho_factor(A.T, lower=True, check_finite=False), check_finite=False
        )
    except LinAlgError:  # a kernel is indefinite
        return partial(lu_solve, lu_factor(A))


def _better_as_ranks(tables: Tables) -> tuple[str, ...]:
    """The tables to replace by their ranks.

    Ranks blur a linear relation, so they must win by a standard error. But few points often cannot
    tell, and a classifier is safer on the ranks of skewed columns. So that margin falls by twice
    their skewness: to 0 for outputs, and for classes to two standard errors in favour of ranks.
    """
    task, views = tables.with_both_transforms(), tables.numeric
    if not task.folds:
        return ()

    def kernels(fold: Fold) -> Iterator[Floats]:
        read = [(*kernel.views, kernel.units) for kernel in fold.task._training.kernels]
        for source in product(views, ("standard", "ranks")):
            yield np.vstack(_unit_kernels(fold, np.array([own == source for own in read], float)))

    errors, shares, chosen = _held_out_errors(task, kernels), _point_shares(task), []
    at_best_C = errors[np.arange(len(errors)), (errors @ shares).argmin(axis=1)]
    for view, gains in zip(views, at_best_C[::2] - at_best_C[1::2], strict=True):
        standard_error = np.linalg.norm((gains - gains @ shares) * shares)
        margin = max(1 - 2 * tables.skewness(view), 0 if task.regression else -2)
        if gains @ shares > margin * standard_error + 1e-9:
            chosen.append(view)
    return tuple(chosen)


def _held_out_errors(task: Task, kernels: Callable[[Fold], Iterable[Floats]]) -> Floats:
    """The squared error of ridge on each point, by kernel and C: shape (m, n_Cs, n).

    Each of a fold's m kernels has the rows of its training points, and then of its held-out ones.
    """
    targets, weights = task.targets, task.sample_weight / task.sample_weight.mean()
    found: list[Floats] = []
    for fold in task.folds:
        n, errors = len(fold.train), []
        for K in kernels(fold):
            kernel = ExactKernel(np.asarray(K[:n], float))
            ridges = kernel.ridges(targets[fold.train], _Cs(task), weights[fold.train])
            fitted = np.array([K[n:] @ ridge.coefficients + ridge.intercepts for ridge in ridges])
            errors.append(((fitted - targets[fold.held_out]) ** 2).sum(axis=2))
        found.append(np.array(errors))
    points = np.concatenate([fold.held_out for fold in task.folds])
    totals = np.zeros((*found[0].shape[:2], len(targets)))
    np.add.at(totals.T, points, np.concatenate(found, axis=2).T)
    return totals / np.maximum(np.bincount(points, minlength=len(targets)), 1)


def _point_shares(task: Task) -> Floats:
    """Each point's weight in a mean over the held-out points."""
    held_out = np.concatenate([fold.held_out for fold in task.folds])
    weights = task.sample_weight * np.isin(np.arange(len(task.y)), held_out)
    return np.asarray(weights / weights.sum())


def _unit_kernels(fold: Fold, mus: Floats) -> tuple[Floats, Floats]:
    """`Fold.kernels`, each scaled to a mean diagonal of 1."""
    sizes = np.abs(mus @ fold.task.traces)
    return fold.kernels(mus / np.where(sizes > 0, sizes, 1)[..., None])


def _Cs(task: Task) -> tuple[float, ...]:
    return _OUTPUT_CS if task.regression else _CLASS_CS
