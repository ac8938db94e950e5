"""TS-MKL's stage one as a method."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from mkl_cvx._checks import choice
from mkl_cvx.kspace import KSpace
from mkl_cvx.learn.machines import Mean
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
    program : "l2", "l1", Program, or a function from a `Task` to a Program, default "l2"
        A name stands for that penalty with the hinge; in regression, with the squared loss. A
        function is called for each fold, and for all the points.
    lam : float, optional
        The strength of the penalty. A function's programs keep their own by default. Otherwise it
        is cross-validated: from 0.5 to 0.001 times `lam_max` for a penalty such as L1, else over
        the powers of ten from 100 to 0.001.
    balanced : bool, default False
        Give same-class and different-class pairs half of the weight each.
    weighted : bool, default False
        Learn point weights w too, by up to five rounds of the alternating method. With
        ``machine="own"``, predict by the sign of the mean of y' w(x') K_mu(x, x').
    rows : function from a KSpace to another, optional
        Learn from other rows than all pairs, such as ``lambda s: s.triplets(3)``.
    solver, tol
        Those of `solve`.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> method = TwoStage(lambda task: Program(penalty=L2(len(task.y) ** (-1 / 3))))
    >>> model = mkl.MKLClassifier(method=method, C=1).fit(*load_iris(return_X_y=True))
    >>> round(model.lam_, 3), model.solution_.status
    (0.188, 'optimal')
    """

    def __init__(
        self,
        program: str | Program | Callable[[Task], Program] = "l2",
        lam: float | None = None,
        balanced: bool = False,
        weighted: bool = False,
        rows: Rows | None = None,
        solver: str = "auto",
        tol: float = 1e-7,
    ) -> None:
        self.program = program
        self.lam = lam
        self.balanced = balanced
        self.weighted = weighted
        self.rows = rows
        self.solver = solver
        self.tol = tol

    @property
    def needs_classes(self) -> bool:
        return self.weighted

    @property
    def uses_lam(self) -> bool:
        return not isinstance(self.program, Program) or bool(self.program.penalty.parts)

    def candidates(self, task: Task) -> list[Method]:
        if self.lam is not None or callable(self.program) or not self.uses_lam:
            return [self]
        top = self.lam_max(task)
        lams = [top * fraction for fraction in _FRACTIONS_OF_LAM_MAX] if 0 < top < np.inf else _GRID
        return [self.but(lam=lam) for lam in lams]

    def lam_max(self, task: Task) -> float:
        """The least lam at which the weights are all zero; see `lam_max`."""
        program = self._program(task)
        return lam_max(self._space(task), program) if program.penalty.parts else np.inf

    def learn(self, task: Task) -> Learned:
        program, space = self._program(task), self._space(task)
        if not self.weighted:
            return _learned(solve(program, space, self.solver, self.tol))
        if self.solver != "auto":
            raise ValueError('The alternation of weighted=True has one solver; leave it at "auto".')
        solution = solve_weighted(program, space, tol=self.tol, max_iter=_ROUNDS)
        assert solution.w is not None
        classes, shares = np.unique(task.y), solution.w * task.sample_weight
        used = np.flatnonzero(shares)
        sums = (task.y[used, None] == classes) * shares[used, None] / task.sample_weight.sum()
        machine = Mean(classes, used, sums, np.zeros(len(classes)))
        return Learned(solution.mu, None, solution, machine=machine)  # its gap proves nothing

    def learn_each(self, candidates: Sequence[Self], task: Task) -> list[Learned]:
        if self.weighted or self.solver != "auto" or len(candidates) == 1:
            return super().learn_each(candidates, task)
        lams = np.array([candidate.lam for candidate in candidates])
        program, space = self._program(task), self._space(task)
        path = solve_path(program, space, lams, tol=self.tol, progress_bar=False)
        return [_learned(solution) for solution in path]

    def _space(self, task: Task) -> KSpace:
        if not (self.rows is None or callable(self.rows)):
            raise TypeError(
                f"rows must be a function, such as lambda s: s.triplets(3); got {self.rows!r}."
            )
        return task.space(self.rows, balanced=self.balanced)

    def _program(self, task: Task) -> Program:
        if isinstance(self.program, str):
            choice("program", self.program, ("l2", "l1"))
            program = Program(named_loss(task), L2(1.0) if self.program == "l2" else L1(1.0))
        else:
            program = program_of(self.program, task)
        return program if self.lam is None else program.with_lam(self.lam)


def program_of(given: Program | Callable[[Task], Program], task: Task) -> Program:
    """A program as it is, or the one that a function makes of a task."""
    program = given(task) if callable(given) else given
    if not isinstance(program, Program):
        raise TypeError(f"program must be a Program, or a function that returns one: {program!r}.")
    return program


def named_loss(task: Task) -> Hinge | Squared:
    """The loss of the named programs."""
    return Squared() if task.regression else Hinge()


def _learned(solution: Solution) -> Learned:
    return Learned(solution.mu, solution.gap, solution)
