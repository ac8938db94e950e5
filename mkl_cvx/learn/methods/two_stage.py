"""TS-MKL's stage one as a method."""

from typing import Any

import numpy as np

from mkl_cvx._checks import choice
from mkl_cvx.learn.task import Learned, Method, Task
from mkl_cvx.model import L1, L2, Program
from mkl_cvx.solvers import Solution, lam_max, solve, solve_path, solve_weighted

_GRID = (100.0, 10.0, 1.0, 0.1, 0.01, 0.001)
_FRACTIONS_OF_LAM_MAX = (0.5, 0.2, 0.05, 0.01, 0.001)
# Each round of the alternation is a solve, and later rounds hardly move the weights.
_ROUNDS = 5


class TwoStage(Method):
    """Learn the weights by classifying pairs of points; see `Program`.

    Parameters
    ----------
    program : "l2", "l1" or Program, default "l2"
    lam : float, optional
        The strength of the penalty. By default it is cross-validated: over fractions of `lam_max`
        from 0.5 to 0.001 for a penalty such as L1, else over the powers of ten from 100 to 0.001.
    balanced : bool, default False
        Give same-class and different-class pairs half of the weight each.
    weighted : bool, default False
        Learn point weights too, by up to five rounds of the alternating method.
    """

    def __init__(
        self,
        program: str | Program = "l2",
        lam: float | None = None,
        balanced: bool = False,
        weighted: bool = False,
    ) -> None:
        self.program = program
        self.lam = lam
        self.balanced = balanced
        self.weighted = weighted

    def candidates(self, task: Task) -> list[Method]:
        if self.lam is not None or not self._program().penalty.parts:
            return [self]
        top = lam_max(task.space(balanced=self.balanced), self._program())
        lams = [top * fraction for fraction in _FRACTIONS_OF_LAM_MAX] if 0 < top < np.inf else _GRID
        return [self._with(lam=lam) for lam in lams]

    def learn(self, task: Task) -> Learned:
        program, space = self._program(), task.space(balanced=self.balanced)
        if self.weighted:
            solution = solve_weighted(program, space, max_iter=_ROUNDS)
            return Learned(solution.mu, None, solution)  # its gap proves nothing
        return _learned(solve(program, space))

    def learn_each(self, candidates: list[Any], task: Task) -> list[Learned]:
        if self.weighted or len(candidates) == 1:
            return super().learn_each(candidates, task)
        space, lams = (
            task.space(balanced=self.balanced),
            [candidate.lam for candidate in candidates],
        )
        return [_learned(s) for s in solve_path(self._program(), space, lams, progress_bar=False)]

    def _program(self) -> Program:
        program = self.program
        if not isinstance(program, Program):
            choice("program", program, ("l2", "l1"))
            program = Program(penalty=L2(1.0) if program == "l2" else L1(1.0))
        return program if self.lam is None else program.with_lam(self.lam)


def _learned(solution: Solution) -> Learned:
    return Learned(solution.mu, solution.gap, solution)
