"""The default method: cross-validation decides how far to trust learned weights."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from mkl_cvx._checks import choice, number
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace import KSpace
from mkl_cvx.learn.machines import ExactKernel
from mkl_cvx.learn.methods.two_stage import named_loss
from mkl_cvx.learn.task import Learned, Method, Task, run
from mkl_cvx.model import L2, Program
from mkl_cvx.solvers import Solution, solve_path

# Each kind of row is solved with L2, once strongly and once weakly penalised.
_INGREDIENTS = {
    "pairs, lam=10": ("pairs", 10.0),
    "pairs, lam=0.01": ("pairs", 0.01),
    "triplets, lam=1": ("triplets", 1.0),
    "triplets, lam=0.01": ("triplets", 0.01),
}
# Every view is penalised as if it had so many kernels, which is what a table gets by default.
_VIEW_SIZE = 6
_RIDGE_CS = np.array([0.1, 1.0, 10.0, 100.0, 1000.0])


class Mixture(Method):
    """mu = the sum of share * weights over some ingredients, each scaled to sum to 1.

    A view's part does not depend on its number of kernels, m: "uniform" weighs them by 1 / m, and
    the programs are solved on the kernels times sqrt(6 / m).

    Parameters
    ----------
    shares : dict from an ingredient to its share
        The ingredients are "uniform", and TS-MKL with L2 on "pairs, lam=10", "pairs, lam=0.01",
        "triplets, lam=1" and "triplets, lam=0.01". One with no weights gives its share to
        "uniform", and the report says so.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> method = Mixture({"uniform": 0.5, "pairs, lam=0.01": 0.5})
    >>> list(mkl.MKLClassifier(method=method, C=1).fit(*load_iris(return_X_y=True)).solutions_)
    ['pairs, lam=0.01']
    """

    def __init__(self, shares: dict[str, float]) -> None:
        self.shares = shares

    def learn(self, task: Task) -> Learned:
        for name, share in self.shares.items():
            choice("An ingredient", name, ["uniform", *_INGREDIENTS])
            number(f"The share of {name}", share, 0)
        parts, factors = _solutions(self.shares, task), _view_factors(task)
        mu, uniform = np.zeros(len(factors)), factors**2 * (task.traces != 0)
        for name, share in self.shares.items():
            own = factors * parts[name].mu if name in parts else uniform
            if name in parts and not own.any():
                task.notes.append(f'"{name}" gave no weights, so its share went to "uniform".')
            own = own if own.any() else uniform if uniform.any() else factors**2
            mu += share * own / own.sum()
        return Learned(mu, max((part.gap for part in parts.values()), default=None), None, parts)


class Auto(Method):
    """Average the best of the uniform weights, TS-MKL on pairs and on triplets, and mixtures.

    The candidates are the five ingredients of `Mixture`, and each learned one mixed half and half
    with the uniform weights. They are ranked by the cross-validated squared error of kernel ridge,
    which is less noisy than accuracy. Those within two standard errors of the best are averaged.
    Regression has no triplets.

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

    def candidates(self, task: Task) -> list[Method]:
        if not task.folds:
            return [Mixture({"uniform": 1.0})]
        triplets = all(_has_triplets(task, train) for train, _ in task.folds.splits)
        names = [name for name, (rows, _) in _INGREDIENTS.items() if triplets or rows == "pairs"]
        mixtures = {name: Mixture({name: 1.0}) for name in ["uniform", *names]}
        mixtures |= {f"{name} + uniform": Mixture({"uniform": 0.5, name: 0.5}) for name in names}

        errors, weights, solutions = _validated(list(mixtures.values()), names, task)
        means = errors @ weights
        # The candidates share their points, so it is their differences that are uncertain.
        excess = errors - errors[means.argmin()]
        noise = np.sqrt((excess - (excess @ weights)[:, None]) ** 2 @ weights**2)
        kept = means - means.min() <= 2 * noise

        shares: Counter[str] = Counter()
        task.notes.append(
            "Held-out squared error of ridge, ± the standard error of its excess over the best.\n"
            "The candidates within two of those (*) are averaged:"
        )
        for k, (name, mixture) in enumerate(mixtures.items()):
            if kept[k]:
                shares.update(mixture.shares)
            task.notes.append(f"  {' *'[int(kept[k])]} {name:<30}{means[k]:.4f} ± {noise[k]:.4f}")
        task.notes.append(
            f"{sum(s.status == 'optimal' for s in solutions)} of the {len(solutions)} solves in "
            f"the folds are proved optimal; the largest gap is {max(s.gap for s in solutions):.1e}."
        )
        return [Mixture({name: share / int(kept.sum()) for name, share in shares.items()})]


def _view_factors(task: Task) -> Floats:
    """M copies of a kernel, each times m^-1/2, are that kernel to the risk and to L2."""
    sizes = task.view_sizes
    return np.ones(len(task.names)) if sizes is None else np.sqrt(_VIEW_SIZE / sizes)


def _solutions(names: Collection[str], task: Task) -> dict[str, Solution]:
    """Solve the ingredients that the task's cache lacks, along a path for each kind of row."""
    solved: dict[str, Solution] = task.cache.setdefault(Mixture, {})
    factors = None if task.view_sizes is None else _view_factors(task)

    def triplets(space: KSpace) -> KSpace:
        return space.triplets(3)

    for kind, rows in (("pairs", None), ("triplets", triplets)):
        wanted = {n: lam for n, (own, lam) in _INGREDIENTS.items() if own == kind and n in names}
        if lams := {name: lam for name, lam in wanted.items() if name not in solved}:
            program, space = Program(named_loss(task), L2(1.0)), task.space(rows, factors)
            path = solve_path(program, space, list(lams.values()), progress_bar=False)
            solved.update(zip(lams, path, strict=True))
    return {name: solved[name] for name in names if name in solved}


def _has_triplets(task: Task, train: Ints) -> bool:
    """Whether some class has two points that may be paired."""
    if task.regression:
        return False
    units = train if task.groups is None else task.groups[train]
    return bool(np.bincount(np.unique([task.y[train], units], axis=1)[0]).max() > 1)


def _validated(
    mixtures: list[Mixture], names: list[str], task: Task
) -> tuple[Floats, Floats, list[Solution]]:
    """Each mixture's error on each point at its best C, the points' weights, and the solves."""
    targets, weights = task.targets, task.sample_weight / task.sample_weight.mean()
    totals, counts = np.zeros((len(mixtures), len(_RIDGE_CS), len(targets))), np.zeros(len(targets))
    solutions: list[Solution] = []
    ingredients = ["uniform", *names]
    for fold in task.folds:
        solutions += _solutions(names, fold.task).values()
        counts[fold.held_out] += 1
        # A mixture's kernel is the mixture of its ingredients' kernels, which take one pass.
        mus = np.array([Mixture({name: 1.0}).learn(fold.task).mu for name in ingredients])
        kernels, sizes = fold.kernels(mus), mus @ fold.task.traces
        for mixture, total in zip(mixtures, totals, strict=True):
            shares = np.array([mixture.shares.get(name, 0.0) for name in ingredients])
            shares /= abs(shares @ sizes) or 1
            K, cross = (np.tensordot(shares, each, 1) for each in kernels)
            ridges = ExactKernel(K).ridges(
                targets[fold.train], list(_RIDGE_CS), weights[fold.train]
            )
            for errors, ridge in zip(total, ridges, strict=True):
                residuals = cross @ ridge.coefficients + ridge.intercepts - targets[fold.held_out]
                errors[fold.held_out] += (residuals**2).sum(axis=1)
    errors, weights = totals / np.maximum(counts, 1), weights * (counts > 0)
    weights /= weights.sum()
    best = errors[np.arange(len(mixtures)), (errors @ weights).argmin(axis=1)]
    return best, weights, solutions
