"""The default method: cross-validation decides how far to trust each way of weighing kernels."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import spans
from mkl_cvx.learn.columns import Tables
from mkl_cvx.learn.machines import ExactKernel
from mkl_cvx.learn.methods.mixture import COLUMNS, PROGRAMS, RIDGE, Mixture, ingredient, solutions
from mkl_cvx.learn.task import Fold, Learned, Method, Task, run

# The shares of the uniform average that are tried beside the mixture of the ingredients.
_UNIFORM_SHARES = (0.001, 0.2, 0.5)
# An ingredient with less than this is not worth its solve on all the points.
_LEAST_SHARE = 0.01
# Outputs can be almost free of noise, which classes never are to least squares.
_CLASS_CS, _OUTPUT_CS = np.logspace(-1, 3, 5).tolist(), np.logspace(-2, 5, 8).tolist()
# The combined kernels that are computed in one pass have at most this many values.
_PASS_VALUES = 2**22


class Auto(Method):
    """Choose a `Mixture` by the cross-validated squared error of kernel ridge.

    That error is less noisy than accuracy. Let z be a candidate's excess over the least error, in
    standard errors of that excess.

    1. A table is replaced by its ranks if it has z > 1 as given.
    2. Each ingredient gets a share in proportion to exp(-z^2 / 2). Regression has one-stage ridge
       in place of the triplets.
    3. That mixture is tried with 0.1%, 20% and 50% of the uniform average, and the three are
       averaged by the same rule.

    So the shares move smoothly with the evidence, and the uniform average always keeps one.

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
        errors, z = _compare(*_held_out_errors(task, partial(_ingredient_weights, names)))
        shares = _shares(z)
        task.notes.append("Held-out squared error of ridge, and its excess in standard errors:")
        task.notes.extend(map("  {:<22}{:.4f}  {:.1f}".format, names, errors, z))
        task.notes.append(
            f"{sum(s.status == 'optimal' for s in solved)} of the {len(solved)} solves in the "
            f"folds are proved optimal; the largest gap is {max(s.gap for s in solved):.1e}."
        )

        shares *= shares >= _LEAST_SHARE
        uniform = np.array(_UNIFORM_SHARES)[:, None]
        blends = uniform * np.eye(len(names))[0] + (1 - uniform) * shares / shares.sum()
        blended = _held_out_errors(task, lambda part: blends @ _ingredient_weights(names, part))
        shares = _shares(_compare(*blended)[1]) @ blends
        kept = {name: share for name, share in zip(names, shares.tolist(), strict=True) if share}
        return [Mixture(kept, ranks)]


def _ingredients(task: Task) -> list[str]:
    """Those that apply to a task; "uniform" is the first."""
    triplets = all(_has_triplets(task, fold.train) for fold in task.folds)
    names = ["uniform", *(n for n, (rows, _) in PROGRAMS.items() if triplets or rows == "pairs")]
    names += [RIDGE] if task.regression else []
    return names + [name for name in COLUMNS if ingredient(name, task).any()]


def _has_triplets(task: Task, train: Ints) -> bool:
    """Whether some class has two points that may be paired."""
    if task.regression:
        return False
    units = train if task.groups is None else task.groups[train]
    return bool(np.bincount(np.unique([task.y[train], units], axis=1)[0]).max() > 1)


def _ingredient_weights(names: list[str], task: Task) -> Floats:
    return np.array([Mixture({name: 1.0}).learn(task).mu for name in names])


def _better_as_ranks(tables: Tables) -> tuple[str, ...]:
    """Ranks lose a linear relation, and cannot extrapolate, so they must win clearly."""
    task, views = tables.with_both_transforms(), tables.numeric
    if not task.folds:
        return ()

    def by_source(part: Task) -> Floats:
        read = [(*kernel.views, kernel.units) for kernel in part._training.kernels]
        sources = product(views, ("standard", "ranks"))
        return np.array([[own == source for own in read] for source in sources], float)

    errors, weights = _held_out_errors(task, by_source)
    pairs = zip(views, np.split(errors, len(views)), strict=True)
    return tuple(view for view, both in pairs if _compare(both, weights)[1][0] > 1)


def _held_out_errors(task: Task, weights_of: Callable[[Task], Floats]) -> tuple[Floats, Floats]:
    """The squared error of ridge on each point under m sets of kernel weights, shape (m, n).

    ``weights_of`` gives those for a fold, in shape (m, p). Each set has its best C, and so has each
    output. Also returned is each point's weight, which is 0 if it was never held out.
    """
    targets, weights = task.targets, task.sample_weight / task.sample_weight.mean()
    Cs = _OUTPUT_CS if task.regression else _CLASS_CS
    points = np.concatenate([fold.held_out for fold in task.folds])
    mus = [weights_of(fold.task) for fold in task.folds]
    errors = np.zeros((len(mus[0]), len(targets)))
    width = max(len(fold.train) for fold in task.folds) ** 2
    width += len(Cs) * len(points) * targets.shape[1] * task.regression

    def squares(fold: Fold, K: Floats, cross: Floats) -> Floats:
        """Shape (len(Cs), held out, outputs); the classes count as one output."""
        ridges = ExactKernel(K).ridges(targets[fold.train], Cs, weights[fold.train])
        fitted = np.array([cross @ ridge.coefficients + ridge.intercepts for ridge in ridges])
        found: Floats = (fitted - targets[fold.held_out]) ** 2
        return found if task.regression else found.sum(axis=2, keepdims=True)

    for some in spans(len(errors), max(1, _PASS_VALUES // width)):
        by_fold = []
        for fold, mu in zip(task.folds, mus, strict=True):
            scaled = np.array([fold.task._training.scale(own) * own for own in mu[some]])
            by_fold.append(
                [squares(fold, *pair) for pair in zip(*fold.kernels(scaled), strict=True)]
            )
        for total, own in zip(errors[some], np.concatenate(by_fold, axis=2), strict=True):
            best = (weights[points] @ own).argmin(axis=0)
            np.add.at(total, points, own[best, :, np.arange(len(best))].sum(axis=0))
    counts = np.bincount(points, minlength=len(targets))
    weights = weights * (counts > 0)
    return errors / np.maximum(counts, 1), weights / weights.sum()


def _compare(errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each candidate's mean error, and its excess over the least in standard errors.

    The candidates share their points, so it is their differences that are uncertain.
    """
    means = errors @ weights
    excess = errors - errors[means.argmin()]
    noise = np.sqrt((excess - (excess @ weights)[:, None]) ** 2 @ weights**2)
    return means, (means - means.min()) / (noise + 1e-9)


def _shares(z: Floats) -> Floats:
    likelihoods = np.exp(-(z**2) / 2)
    return np.asarray(likelihoods / likelihoods.sum())
