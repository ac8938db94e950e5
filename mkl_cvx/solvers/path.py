"""The regularisation path: one program at many strengths of its penalty."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, positive, vector
from mkl_cvx._typing import Floats
from mkl_cvx.execution import progress, serial_blas
from mkl_cvx.kspace import KSpace
from mkl_cvx.model import L1, Program
from mkl_cvx.solvers.api import warn_if_zero
from mkl_cvx.solvers.auto import solve_auto
from mkl_cvx.solvers.core.feasibility import first_point
from mkl_cvx.solvers.core.job import Job, Memo, check_types
from mkl_cvx.solvers.core.table import Table
from mkl_cvx.solvers.hinge.working_set import propose
from mkl_cvx.solvers.solution import Solution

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

    def to_frame(self, weights: bool = True) -> Any:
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
    space: KSpace,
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
    space : KSpace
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
    check_types(program, space)
    if lams is None:
        top, count = lam_max(space, program), integer("n_lams", n_lams)
        lams = (
            np.geomspace(top, top / 1e3, count)
            if 0 < top < np.inf
            else np.geomspace(10, 1e-4, count)
        )
    grid = [positive("lam", lam) for lam in vector("lams", lams, signed=True)]
    memo = Memo()
    jobs = {lam: Job(program.with_lam(lam), space, tol, memo=memo) for lam in sorted(grid)[::-1]}
    solutions: dict[float, Solution] = {}
    with serial_blas(), progress(len(jobs), "path", unit="lam", show=progress_bar) as bar:
        if program.loss.kink is not None:
            _propose_all(list(jobs.values()), bar)
        for lam, job in jobs.items():
            job.restart_clock()
            if job.certified:
                solutions[lam] = job.solution("auto")
                continue
            if job.objective < np.inf:
                memo.x, memo.band = job.x, None
            solutions[lam] = solve_auto(job)
            bar.update(program.loss.kink is None)
    warn_if_zero(solutions[min(grid)])  # zero weights are expected only at the start of a path
    return Path(solutions[lam] for lam in grid)


def _propose_all(jobs: list[Job], bar: Any) -> None:
    """Follow the hinge's path, leaving the objectives of all its points to one shared sweep."""
    first, points = jobs[0], []
    x, error = first_point(first), 0.05
    for job in jobs:
        job.restart_clock()
        start, x = x, propose(job, x, True, error)
        points.append(x)
        # The next point will move about as far as this one did.
        assert job.memo.band is not None
        moved = np.abs(job.memo.band.table.margins(x - start)).mean() / job.kink
        error = float(np.clip(moved, 1e-4, 0.1)) if start.any() else 0.05
        bar.update()

    stacked = np.array(points)

    def risks(table: Table) -> Floats:
        losses = stacked @ table.values.T
        if table.factors is not None:
            losses *= table.factors
        np.subtract(first.kink, losses, out=losses)
        return np.maximum(losses, 0, out=losses) @ table.weights

    totals = sum(first.sweep(risks, "objectives"), np.zeros(len(jobs)))
    for job, x, risk in zip(jobs, points, totals, strict=True):
        job.offer(x, risk, preferred=True)


def lam_max(space: KSpace, program: Program | None = None) -> float:
    """The least lam at which mu = 0 is optimal: 2 max(0, max_k (A'c)_k) for the hinge with L1.

    Parameters
    ----------
    space : KSpace
    program : Program, default the hinge with L1

    Returns
    -------
    float
        Infinite if no such lam is known, as for L2, constraints, or terms of your own.
    """
    job = Job((program or Program(penalty=L1(1))).with_lam(1.0), space, tol=1.0)
    loss, penalty, form = job.program.loss, job.program.penalty, job.quadratic
    if not loss.has_dual or job.program.constraints or job.program.intercept:
        return np.inf
    g = sum(job.sweep(lambda table: table.pull(table.weights), "lam_max"), np.zeros(job.p))
    g *= loss.pressure(np.zeros(1))
    if form is not None:
        return max(0.0, float(np.max(g / form.linear))) if np.min(form.linear) > 0 else np.inf
    # A norm's conjugate admits t g exactly when g is within 1 / t of its dual ball.
    huge = 1e12 / (np.abs(g).max() or 1)
    t, value = penalty.conjugate(huge * g) or (1.0, np.inf)
    return float(1 / (t * huge)) if value == 0 and t < 1 else np.inf
