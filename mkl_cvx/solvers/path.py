"""The regularisation path: one program at many strengths of its penalty."""

from collections.abc import Iterable, Sequence
from typing import overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, positive, vector
from mkl_cvx._typing import Floats
from mkl_cvx.execution import progress
from mkl_cvx.kspace import Block, KSpace, PointSpace
from mkl_cvx.model import L1, Program
from mkl_cvx.model.check import check_closed_forms
from mkl_cvx.model.program import frozen_program
from mkl_cvx.model.risk import check_space
from mkl_cvx.solvers import auto
from mkl_cvx.solvers.api import warn
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.problem import ProgramProblem, Space
from mkl_cvx.solvers.solution import Solution, solution_of

_TABLE = ("objective", "risk", "lower_bound", "gap", "status", "seconds")


class Path(Sequence[Solution]):
    """A sequence of solutions, in the order of their lams."""

    def __init__(self, solutions: Iterable[Solution]) -> None:
        self._solutions = list(solutions)

    def __len__(self) -> int:
        return len(self._solutions)

    @overload
    def __getitem__(self, index: int) -> Solution: ...
    @overload
    def __getitem__(self, index: slice) -> "Path": ...
    def __getitem__(self, index: int | slice) -> "Solution | Path":
        return Path(self._solutions[index]) if isinstance(index, slice) else self._solutions[index]

    @property
    def lams(self) -> Floats:
        """Shape (n_lams,)."""
        return np.array([solution.program.penalty.lam for solution in self])

    @property
    def mu(self) -> Floats:
        """The weights, shape (n_lams, p)."""
        return np.array([solution.mu for solution in self])

    def to_frame(self, weights: bool = True) -> pd.DataFrame:
        """A DataFrame with a row for each lam: the certificate and, optionally, each weight."""
        columns = {"lam": self.lams} | {key: [getattr(s, key) for s in self] for key in _TABLE}
        frame = pd.DataFrame(columns | {"kernels": [np.count_nonzero(s.mu) for s in self]})
        if weights:
            return pd.concat([frame, pd.DataFrame([s.weights for s in self])], axis=1)
        return frame

    def __repr__(self) -> str:
        return str(self.to_frame(weights=False).to_string(index=False))


def solve_path(
    program: Program,
    space: Space,
    lams: ArrayLike | None = None,
    *,
    n_lams: int = 20,
    tol: float = 1e-7,
    progress_bar: bool = True,
) -> Path:
    """Solve a program at several strengths, each warm-started and each with its own certificate.

    Parameters
    ----------
    program : Program
        Its penalty is rescaled to each lam; see `Program.with_lam`.
    space : KSpace or PointSpace
    lams : sequence of float, optional
        By default ``n_lams`` values, falling geometrically: from `lam_max` to a thousandth of it
        for a penalty that has one, such as L1, and otherwise from 10 to 1e-4.
    n_lams : int, default 20
    tol : float, default 1e-7
    progress_bar : bool, default True
        Shown on a terminal only.

    Returns
    -------
    Path
        A sequence of solutions in the order of ``lams``, with ``to_frame()``.
    """
    frozen_program(program, space)  # so as to check both before any work
    if lams is None:
        top = np.inf if isinstance(space, PointSpace) else lam_max(space, program)
        count = integer("n_lams", n_lams)
        lams = (
            np.geomspace(top, top / 1e3, count)
            if 0 < top < np.inf
            else np.geomspace(10, 1e-4, count)
        )
    grid = [positive("lam", lam) for lam in vector("lams", lams, signed=True)]
    solutions: dict[float, Solution] = {}
    problem: ProgramProblem | None = None
    with progress(len(set(grid)), "path", unit="lam", show=progress_bar) as bar:
        for lam in sorted(set(grid), reverse=True):
            start, risks = (problem.certificate.best.x, problem.risks) if problem else (None, None)
            problem = ProgramProblem(program.with_lam(lam), space, Limits(tol), risks)
            start = start if start is not None and start.any() else None
            solutions[lam] = solution_of(problem, auto.run(problem, None, start))
            bar.update()
    # Zero weights are expected only at the start of a path.
    warn(min(solutions.values(), key=lambda s: (s.status == "optimal", s.program.penalty.lam)))
    return Path(solutions[lam] for lam in grid)


def lam_max(space: KSpace, program: Program | None = None) -> float:
    """The least lam at which mu = 0 is optimal: 2 max(0, max_k (A'c)_k) for the hinge with L1.

    For signed weights, the largest absolute value takes the place of the largest entry.

    Parameters
    ----------
    space : KSpace
    program : Program, default the hinge with L1

    Returns
    -------
    float
        Infinite if no such lam is known, as for L2, constraints, or terms of your own.
    """
    check_space(space)
    program = frozen_program(program or Program(penalty=L1(1)), space).with_lam(1.0)
    loss, penalty = program.loss, program.penalty.bind(space.names)
    check_closed_forms([loss, *penalty.parts], space.n_kernels, program.nonneg)
    signs_known = program.nonneg or all(part.symmetric for part in penalty.parts)
    if not (loss.offers("slope") and signs_known) or program.constraints or program.intercept:
        return np.inf

    def descent(block: Block) -> Floats:
        slopes = loss.slope(np.zeros(1) if block.offsets is None else block.offsets)
        return -block.row_sum(block.weights * slopes)

    g = sum(space.sweeps.map(descent, "lam_max"), np.zeros(space.n_kernels))
    g = g if program.nonneg else np.abs(g)
    if (form := penalty.quadratic()) is not None:
        return max(0.0, float(np.max(g / form.linear))) if np.min(form.linear) > 0 else np.inf
    # A norm's conjugate admits t g exactly when g is within 1 / t of its dual ball.
    huge = 1e12 / (np.abs(g).max() or 1)
    t, value = penalty.conjugate(huge * g) or (1.0, np.inf)
    return float(1 / (t * huge)) if value == 0 and t < 1 else np.inf
