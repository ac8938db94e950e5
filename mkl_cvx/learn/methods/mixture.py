"""Averages of the uniform weights and the solutions of a few TS-MKL programs."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mkl_cvx._checks import choice, number
from mkl_cvx.kspace import KSpace
from mkl_cvx.learn.methods.two_stage import TwoStage
from mkl_cvx.learn.task import Learned, Method, Task


def _triplets(space: KSpace) -> KSpace:
    return space.triplets(3)


# Each kind of row is solved with L2, once strongly and once weakly penalised.
INGREDIENTS = {
    "pairs, lam=10": TwoStage(lam=10.0),
    "pairs, lam=0.01": TwoStage(lam=0.01),
    "triplets, lam=1": TwoStage(lam=1.0, rows=_triplets),
    "triplets, lam=0.01": TwoStage(lam=0.01, rows=_triplets),
}


class Mixture(Method):
    """mu = the sum of share * weights over some ingredients, each scaled to sum to 1.

    Parameters
    ----------
    shares : dict from an ingredient to its share
        The ingredients are "uniform", and TS-MKL with L2 on "pairs, lam=10", "pairs, lam=0.01",
        "triplets, lam=1" and "triplets, lam=0.01". One with no weights counts as uniform.
    """

    def __init__(self, shares: dict[str, float]) -> None:
        self.shares = shares

    def learn(self, task: Task) -> Learned:
        for name, share in self.shares.items():
            choice("An ingredient", name, ["uniform", *INGREDIENTS])
            number(f"The share of {name}", share, 0)
        _solve(self.shares, task)
        parts = {name: task._solved[name] for name in self.shares if name != "uniform"}
        mu = np.zeros(len(task.names))
        for name, share in self.shares.items():
            own = parts[name].mu if name in parts and parts[name].mu.any() else np.ones(len(mu))
            mu += share * own / own.sum()
        return Learned(mu, max((part.gap for part in parts.values()), default=None), None, parts)

    def learn_each(self, candidates: list[Any], task: Task) -> list[Learned]:
        _solve({name for candidate in candidates for name in candidate.shares}, task)
        return super().learn_each(candidates, task)


def _solve(names: Iterable[str], task: Task) -> None:
    """Solve the ingredients that the task lacks, along one path for each kind of row."""
    wanted = {n: m for n, m in INGREDIENTS.items() if n in names and n not in task._solved}
    for rows in dict.fromkeys(method.rows for method in wanted.values()):
        path = {name: method for name, method in wanted.items() if method.rows is rows}
        methods = list(path.values())
        for name, learned in zip(path, methods[0].learn_each(methods, task), strict=True):
            assert learned.solution is not None
            task._solved[name] = learned.solution
