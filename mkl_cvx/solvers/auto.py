"""Which solver runs: the one that is named, or a short choice among them."""

from contextlib import suppress

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import InfeasibleError, UnboundedError
from mkl_cvx.execution import OutOfTime, serial_blas
from mkl_cvx.model.expressions import Node, rebuilt
from mkl_cvx.solvers.atom import RiskAtom
from mkl_cvx.solvers.methods.direct import DIRECT, is_affordable
from mkl_cvx.solvers.methods.gradient import GRADIENT
from mkl_cvx.solvers.methods.newton import NEWTON
from mkl_cvx.solvers.methods.primal_dual import PRIMAL_DUAL
from mkl_cvx.solvers.methods.subgradient import PEGASOS, SUBGRADIENT
from mkl_cvx.solvers.problem import Outcome, Problem, Solver
from mkl_cvx.solvers.statement import FEASIBLE

SOLVERS = {each.name: each for each in (NEWTON, PRIMAL_DUAL, DIRECT, SUBGRADIENT, PEGASOS)}


def named(name: str, problem: Problem) -> Solver:
    """The solver of some name, if it takes the problem."""
    solver = GRADIENT if name == GRADIENT.name and problem.statement.on_points else SOLVERS[name]
    if (reason := solver.refusal(problem)) is not None:
        raise ValueError(f'The {name} solver cannot handle {reason}. Use solver="auto".')
    return solver


def run(problem: Problem, solver: Solver | None = None, start: Floats | None = None) -> str:
    """Run one solver, or else those of "auto". Returns the names of those that ran."""
    certificate, names = problem.certificate, []

    def attempt(solver: Solver) -> Outcome:
        names.append(solver.name)
        found = certificate.objective < np.inf and len(names) > 1 and certificate.best.x.any()
        return solver.run(problem, certificate.best.x if found else start)

    with serial_blas(), suppress(OutOfTime):
        try:
            if not (
                (solver and solver.stochastic) or problem.terms.origin.any() or certificate.relative
            ):
                certificate.add_point(problem.terms.origin)  # it costs no sweep, and wins ties
            if solver is not None or NEWTON.refusal(problem):
                attempt(solver or DIRECT)
            elif not (_has_few_rows(problem) and attempt(DIRECT) is Outcome.DONE):
                if (outcome := attempt(NEWTON)) is Outcome.TOO_LARGE:
                    first_order = GRADIENT if problem.statement.on_points else PRIMAL_DUAL
                    outcome = outcome if first_order.refusal(problem) else attempt(first_order)
                if outcome is not Outcome.DONE:
                    _check_feasible(problem, solver)
                    rounding = abs(certificate.gap) < 1e-5 * certificate.tol  # no method removes it
                    if not (rounding or DIRECT.name in names) and is_affordable(problem):
                        attempt(DIRECT)
        except UnboundedError:
            _check_feasible(problem, solver)  # with no feasible point, a ray proves nothing
            raise
        if names == [DIRECT.name]:
            _check_feasible(problem, solver)
    if not certificate.has_point:
        with serial_blas():
            certificate.add_point(problem.terms.origin if start is None else start, late=True)
    return " + ".join(names) or (solver or NEWTON).name


def _has_few_rows(problem: Problem) -> bool:
    """Whether the literal problem is so short and wide that it is quicker than Newton's steps."""
    rows = sum(term.space.n_rows for term in problem.statement.risks)
    wide = 2 * rows < min(problem.statement.columns, 400) and is_affordable(problem)
    return wide and not (problem.terms.closed_form or problem.statement.on_points)


def _check_feasible(problem: Problem, solver: Solver | None) -> None:
    """Raise `InfeasibleError` if the risks provably cannot meet the constraints that hold them.

    That is so if the least amount by which some risk exceeds its limit has a positive lower bound.
    """
    if problem.certificate.has_point or problem.limits.reached:
        return
    excess = cp.Variable(nonneg=True)
    limits: dict[int, tuple[RiskAtom, cp.Variable]] = {}

    def replacement(node: Node) -> Node | None:
        if isinstance(node, RiskAtom) and not node.is_constant():
            return limits.setdefault(id(node), (node, cp.Variable(nonneg=node.is_nonneg())))[1]
        return None

    constraints = [rebuilt(constraint, replacement) for constraint in problem.constraints]
    if not limits:
        return
    constraints += [risk <= limit + excess for risk, limit in limits.values()]
    least = Problem(excess, constraints, problem.limits.part())
    with suppress(OutOfTime):
        first = DIRECT if solver is DIRECT or NEWTON.refusal(least) else NEWTON
        stalled = first.run(least, None) is not Outcome.DONE and first is NEWTON
        if stalled and least.certificate.bound.value <= FEASIBLE and is_affordable(least):
            DIRECT.run(least, None)
    if (bound := least.certificate.bound.value) > FEASIBLE:
        raise InfeasibleError(
            f"The problem is infeasible: some risk exceeds its limit by at least {bound:.3g}. "
            "Loosen or drop a constraint."
        )
