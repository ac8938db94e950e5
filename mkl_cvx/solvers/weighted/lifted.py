"""The convex relaxation of the weighted variant, in which V_jk stands for w_j mu_k.

    minimise penalty(mu) + sum_ij c_ij loss(a_ij.V_j)   subject to 0 <= V_jk <= mu_k

That is a problem with a small risk for each point j, on its pairs (i, j) and its own weights V_j.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import check_dense
from mkl_cvx.kspace import Block, KSpace
from mkl_cvx.model import Program
from mkl_cvx.solvers.atom import RiskAtom
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.problem import Problem, ProgramProblem
from mkl_cvx.solvers.solution import Proof, Solution, solution_of, token_of
from mkl_cvx.solvers.weighted.point_weights import best_point_weights


class LiftedProblem(ProgramProblem):
    """The lifted program on the pairs of a space."""

    space: KSpace

    def __init__(self, program: Program, space: KSpace, limits: Limits) -> None:
        if not program.nonneg:
            raise ValueError("The lifted program bounds V by mu >= 0; it needs nonneg=True.")
        self.V = cp.Variable((space.n_points, space.n_kernels), nonneg=True)
        super().__init__(program, space, limits)

    def written_out(self) -> tuple[cp.Problem, dict[int, int]]:
        return Problem.written_out(self)

    def solution(self, solver: str) -> Solution:
        """The relaxation's solution, with V, and with the w that is best for its mu."""
        found, duals = solution_of(self, f"lifted ({solver})"), self.certificate.bound.duals
        V = np.minimum(self.statement.values(self.certificate.best.x)[self.V.id], found.mu)
        w = best_point_weights(self.program, self.space, found.mu, found.intercept)
        recall = duals and partial(_duals, duals, self.program.intercept)
        pairs = self.space.weighted(np.ones(len(V))).info
        return replace(
            found,
            w=w,
            V=V,
            pairs=pairs,
            _proof=Proof(token_of(self.space), recall or None, lifted=True),
        )

    def _with_risk(
        self, constraints: list[cp.Constraint]
    ) -> tuple[list[tuple[float, RiskAtom]], list[cp.Constraint]]:
        loss, atoms = self.program.loss, []
        for j, _, share, part in _parts(self.space, self.program.intercept):
            x = self.V[j] if self.intercept is None else cp.hstack([self.V[j], self.intercept])
            atoms.append((share, RiskAtom([x], part, loss, loss.nonnegative, [])))
        return atoms, [*constraints, cp.outer(np.ones(self.space.n_points), self.mu) >= self.V]


def _parts(space: KSpace, intercept: bool) -> list[tuple[int, Ints, float, KSpace]]:
    """For each j that has pairs: their places among the ordered pairs, their weight, their rows."""
    ordered = space.weighted(np.ones(space.n_points))
    check_dense((ordered.n_rows, 4 * (space.n_kernels + 2)))
    rows = Block.join(ordered.blocks()).take(ordered.sweeps.order())
    A = (
        np.column_stack([rows.values, rows.signs])
        if intercept and rows.signs is not None
        else rows.values
    )
    anchors, parts = rows.points[1], []
    ends = np.cumsum(np.bincount(anchors, minlength=space.n_points))[:-1]
    for j, own in enumerate(np.split(np.argsort(anchors, kind="stable"), ends)):
        if share := float(rows.weights[own].sum()):
            offsets = None if rows.offsets is None else rows.offsets[own]
            parts.append((j, own, share, KSpace.from_rows(A[own], rows.weights[own], offsets)))
    return parts


def _duals(each: Sequence[Callable[[Any], Floats]], intercept: bool, space: KSpace) -> Floats:
    alpha = np.zeros(2 * space.n_rows)
    for (_, own, _, part), duals in zip(_parts(space, intercept), each, strict=False):
        alpha[own] = duals(part)
    return alpha
