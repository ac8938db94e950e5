"""TS-MKL's stage one as a method."""

from typing import Any

import numpy as np

from mkl_cvx._checks import choice
from mkl_cvx.kspace import KSpace
from mkl_cvx.learn.task import Learned, Method, Rows, Task
from mkl_cvx.model import L1, L2, Hinge, Program, Squared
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
        A name stands for that penalty with the hinge; in regression, with the squared loss.
    lam : float, optional
        The strength of the penalty. By default it is cross-validated: over fractions of `lam_max`
        from 0.5 to 0.001 for a penalty such as L1, else over the powers of ten from 100 to 0.001.
    balanced : bool, default False
        Give same-class and different-class pairs half of the weight each.
    weighted : bool, default False
        Learn point weights too, by up to five rounds of the alternating method.
    rows : function from a KSpace to another, optional
        Learn from other rows than all pairs, such as ``lambda s: s.triplets(3)``.
    """

    def __init__(
        self,
        program: str | Program = "l2",
        lam: float | None = None,
        balanced: bool = False,
        weighted: bool = False,
        rows: Rows | None = None,
    ) -> None:
        self.program = program
        self.lam = lam
        self.balanced = balanced
        self.weighted = weighted
        self.rows = rows

    @property
    def _needs_classes(self) -> bool:  # type: ignore[override]
        return self.weighted

    def candidates(self, task: Task) -> list[Method]:
        if self.lam is not None or not self._program(task).penalty.parts:
            return [self]
        top = lam_max(self._space(task), self._program(task))
        lams = [top * fraction for fraction in _FRACTIONS_OF_LAM_MAX] if 0 < top < np.inf else _GRID
        return [self._with(lam=lam) for lam in lams]

    def learn(self, task: Task) -> Learned:
        program, space = self._program(task), self._space(task)
        if self.weighted:
            solution = solve_weighted(program, space, max_iter=_ROUNDS)
            return Learned(solution.mu, None, solution)  # its gap proves nothing
        return _learned(solve(program, space))

    def learn_each(self, candidates: list[Any], task: Task) -> list[Learned]:
        if self.weighted or len(candidates) == 1:
            return super().learn_each(candidates, task)
        lams = [candidate.lam for candidate in candidates]
        path = solve_path(self._program(task), self._space(task), lams, progress_bar=False)
        return [_learned(solution) for solution in path]

    def _space(self, task: Task) -> KSpace:
        if not (self.rows is None or callable(self.rows)):
            raise TypeError(
                f"rows must be a function, such as lambda s: s.triplets(3); got {self.rows!r}."
            )
        return task.space(self.rows, balanced=self.balanced)

    def _program(self, task: Task) -> Program:
        program = self.program
        if not isinstance(program, Program):
            choice("program", program, ("l2", "l1"))
            loss = Squared() if task._outcomes.regression else Hinge()
            program = Program(loss, L2(1.0) if program == "l2" else L1(1.0))
        return program if self.lam is None else program.with_lam(self.lam)


def _learned(solution: Solution) -> Learned:
    return Learned(solution.mu, solution.gap, solution)
