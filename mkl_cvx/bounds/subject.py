"""What the bounds need to know of a result, and the results that they refuse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats
from mkl_cvx.kspace import SpaceInfo
from mkl_cvx.solvers import Solution


@dataclass(frozen=True)
class Subject:
    """Learned weights. Their lam is one of ``grid`` values, which were ``fixed`` beforehand."""

    mu: Floats
    names: list[str]
    info: SpaceInfo
    solution: Solution | None
    grid: int
    fixed: bool | None

    @classmethod
    def of(cls, result: Any, grid_size: int | None) -> "Subject":
        """From a Solution or a fitted classifier."""
        if isinstance(result, Solution):
            grid = integer("grid_size", 1 if grid_size is None else grid_size)
            fixed = None if grid_size is None else True
            subject = cls(result.mu, result.names, result.pairs, result, grid, fixed)
        elif hasattr(result, "kernel_weights_"):
            if result.pairs_.targets:
                raise ValueError("The bounds are for classification; none covers a regressor.")
            solution, tried = result.solution_, result.cv_results_
            info = result.pairs_ if solution is None else solution.pairs
            grid = len(set(tried["lam"])) if tried else 1
            # A tuned L1 penalty is a fraction of lam_max, which the sample determines.
            fixed = None if grid == 1 else ball_of(solution) == "l2"
            mu = np.asarray(result.kernel_weights_)
            subject = cls(mu, result.kernel_names_, info, solution, grid, fixed)
        else:
            raise TypeError("report needs a Solution or a fitted MKLClassifier; call fit first.")
        program = None if subject.solution is None else subject.solution.program
        if not getattr(program, "nonneg", True) or (subject.mu < 0).any():
            raise ValueError(
                "The bounds do not cover signed weights: their theorems assume mu >= 0, and a "
                "positive semi-definite K_mu. Solve with nonneg=True."
            )
        return subject


def ball_of(solution: Solution | None) -> str | None:
    """The penalty of the theorems that cover this program, if any do."""
    if solution is None:
        return None
    program = solution.program
    form = program.penalty.bind(solution.names).quadratic()
    if form is None or program.loss.kink != 1 or program.intercept or solution.V is not None:
        return None
    if form.l2 == 0:
        return "l1"
    return None if np.any(form.linear) else "l2"
