"""One-stage MKL as a method: the weights and the machine are learned together."""

from collections.abc import Callable

import numpy as np

from mkl_cvx._checks import number
from mkl_cvx.learn.machines import Machine, OneVsRest, Ridge
from mkl_cvx.learn.methods.two_stage import named_loss, program_of
from mkl_cvx.learn.task import Learned, Method, Task
from mkl_cvx.model import NormBall, Program, Simplex
from mkl_cvx.solvers import Solution, solve


class OneStage(Method):
    """Solve a `Program` on the points, and predict with the machine that it optimised.

    It minimises ||f||^2 / 2 + C sum_i w_i loss(y_i (f(x_i) + b)) + penalty(mu) over mu, b, and f
    in the RKHS of K_mu; see `PointSpace`. Several classes are one-vs-rest with shared weights.
    Regression takes one output, in its own units.

    Parameters
    ----------
    p : float, at least 1, default 1
        Without a program: ||mu||_p <= 1 with the hinge; in regression, with the squared loss.
        p = 1 is SimpleMKL, whose weights sum to 1.
    tol : float, default 1e-7
        The relative duality gap to prove.
    max_iter : int, optional
    program : Program, or a function from a `Task` to one, optional
    lam : float, optional
        The strength of the program's penalty, in place of its own.
    solver : str, default "auto"
        With ``tol`` and ``max_iter``, as for `solve`.

    References
    ----------
    A. Rakotomamonjy, F. Bach, S. Canu and Y. Grandvalet, "SimpleMKL", JMLR 9, 2008.

    M. Kloft, U. Brefeld, S. Sonnenburg and A. Zien, "lp-norm multiple kernel learning", JMLR 12,
    2011.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> method = OneStage(program=Program(mkl.SquaredHinge(), mkl.L1(1) + mkl.L2(1)))
    >>> mkl.MKLClassifier(method=method, C=1).fit(*load_iris(return_X_y=True)).solution_.status
    'optimal'
    """

    uses_C = uses_K = True
    uses_pairs, machine = False, "own"

    def __init__(
        self,
        p: float = 1.0,
        tol: float = 1e-7,
        max_iter: int | None = None,
        *,
        program: Program | Callable[[Task], Program] | None = None,
        lam: float | None = None,
        solver: str = "auto",
    ) -> None:
        self.p = p
        self.tol = tol
        self.max_iter = max_iter
        self.program = program
        self.lam = lam
        self.solver = solver

    @property
    def uses_lam(self) -> bool:
        if isinstance(self.program, Program):
            return bool(self.program.penalty.parts)
        return self.program is not None

    def learn(self, task: Task) -> Learned:
        program = self._program(task)
        program = program if self.lam is None else program.with_lam(self.lam)
        start = task.start.solution if task.start and self.solver == "auto" else None
        solution = solve(
            program, task.points(), self.solver, self.tol, max_iter=self.max_iter, warm_start=start
        )
        machine = _machine(solution, task)
        return Learned(solution.mu, solution.gap, solution, machine=machine, rescale=False)

    def _program(self, task: Task) -> Program:
        if isinstance(self.p, Program):
            raise TypeError("Pass the program by name, as OneStage(program=...).")
        p = number("p", self.p, 1)
        if self.program is None:
            return Program(named_loss(task), constraints=Simplex() if p == 1 else NormBall(1, p))
        if p != 1:
            raise ValueError(
                f"Give OneStage p or a program, whose NormBall(1, {p:g}) says as much."
            )
        return program_of(self.program, task)


def _machine(solution: Solution, task: Task) -> Machine:
    assert solution.coefficients is not None
    assert solution.biases is not None
    support = np.flatnonzero(solution.coefficients.any(axis=1))
    if task.regression:
        return Ridge(None, support, solution.coefficients[support], solution.biases)
    # A solution's single machine is positive for the last of two classes, and ours for the first.
    sign = -1 if len(classes := np.unique(task.y)) == 2 else 1
    coefficients, biases = sign * solution.coefficients[support], sign * solution.biases
    return OneVsRest(classes, support, coefficients, biases)
