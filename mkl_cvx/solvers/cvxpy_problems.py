"""Solve a user's `cvxpy.Problem`, and leave the result in it as cvxpy would."""

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution as CvxpySolution
from scipy import sparse

from mkl_cvx._typing import Floats
from mkl_cvx.errors import InfeasibleError, NotConvexError, UnboundedError
from mkl_cvx.model.check import check_closed_forms
from mkl_cvx.solvers import auto
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.problem import Problem

# The last point of each problem that is still alive.
_LAST: WeakKeyDictionary[cp.Problem, Floats] = WeakKeyDictionary()

_CVXPY_STATUS = {"optimal": cp.OPTIMAL, "inaccurate": cp.OPTIMAL_INACCURATE}


@dataclass(frozen=True, repr=False, eq=False)
class ProblemSolution:
    """How the solve of a cvxpy problem ended. The values are in the problem's variables.

    lower_bound <= optimum <= upper_bound. When minimising, the upper bound is the objective at the
    values, and the lower one is proved by multipliers. When maximising, they swap.

    Attributes
    ----------
    status : str
        "optimal" only if the gap meets the tolerance; "infeasible" or "unbounded"; or why the
        solver stopped: "time_limit", "iteration_limit" or "inaccurate".
    objective : float
        The objective at the variables' values, on all rows. It is infinite, and the values are
        None, if no feasible point was found.
    lower_bound, upper_bound : float
    solver : str
        The algorithms that ran.
    iterations : int
    seconds : float
    history : array of shape (records, 4)
        Iteration, seconds, best objective and best bound, as the solver went.
    """

    status: str
    objective: float
    lower_bound: float
    upper_bound: float
    solver: str
    iterations: int
    seconds: float
    history: Floats = field(default_factory=lambda: np.empty((0, 4)))

    @property
    def gap(self) -> float:
        """The most that any other feasible point could gain."""
        return 0.0 if self.upper_bound == self.lower_bound else self.upper_bound - self.lower_bound

    def __repr__(self) -> str:
        return (
            f"ProblemSolution: {self.status}, objective {self.objective:.8f}, gap {self.gap:.1e} "
            f"({self.solver}, {self.seconds:.3g} s)"
        )


def solve_problem(given: cp.Problem, solver: str, limits: Limits) -> ProblemSolution:
    """Solve with one of our solvers, and set the problem's status, values and dual values."""
    _check(given)
    sign = 1.0 if isinstance(given.objective, cp.Minimize) else -1.0
    objective = given.objective.expr if sign > 0 else -given.objective.expr
    if not given.variables():  # cvxpy compiles nothing without one
        objective = objective + cp.Variable(nonneg=True)
    problem = Problem(objective, given.constraints, limits)
    certificate = problem.certificate
    check_closed_forms([term.loss for term in problem.statement.risks], 1, True)
    one = None if solver == "auto" else auto.named(solver, problem)
    try:
        last = _LAST.get(given)
        ran = auto.run(problem, one, None if last is None else problem.warm(last))
        certificate.close()
    except (InfeasibleError, UnboundedError) as error:
        status = cp.INFEASIBLE if isinstance(error, InfeasibleError) else cp.UNBOUNDED
        value = sign * (np.inf if status == cp.INFEASIBLE else -np.inf)
        given.unpack(CvxpySolution(status, value, {}, {}, {}))
        return ProblemSolution(
            status, value, value, value, solver, limits.iterations, limits.seconds
        )

    _store(problem, given, sign)
    value = float(given.value) if certificate.has_point else sign * np.inf
    bound = sign * min(certificate.lower_bound, sign * value)
    history = np.array(certificate.history) * [1, 1, sign, sign]
    ends = (bound, value) if sign > 0 else (value, bound)
    return ProblemSolution(
        certificate.status, value, *ends, ran, limits.iterations, limits.seconds, history
    )


def _check(given: cp.Problem) -> None:
    for part in (given.objective, *given.constraints):
        if isinstance(part, cp.FiniteSet):
            raise NotConvexError(
                "A FiniteSet is not convex. Hand the problem to one of cvxpy's own solvers, as in "
                'problem.solve(solver="HIGHS").'
            )
        if not part.is_dcp():
            raise NotConvexError(
                f"This is not convex by the DCP rules: {part}. A risk may be minimised or bounded "
                "from above, but not maximised or bounded from below. A Parameter that multiplies "
                "a convex term needs nonneg=True."
            )
    for leaf in (*given.constants(), *given.parameters()):
        value = leaf.value.data if sparse.issparse(leaf.value) else leaf.value
        if value is not None and np.isnan(value).any():
            raise ValueError("A constant or Parameter of the problem holds NaN; replace it.")


def _store(problem: Problem, given: cp.Problem, sign: float) -> None:
    """Set the status, values and dual values. What was not found is None."""
    statement, certificate = problem.statement, problem.certificate
    values: dict[int, Any] = dict.fromkeys(variable.id for variable in given.variables())
    status, duals = cp.USER_LIMIT, {}
    for constraint in given.constraints:
        for variable in constraint.dual_variables:
            variable.save_value(None)
    if certificate.has_point:
        _LAST[given] = certificate.best.x
        values |= statement.values(certificate.best.x)
        status = _CVXPY_STATUS.get(certificate.status, status)
    if certificate.has_point and certificate.kind == "formula":
        duals = dict(zip((c.id for c in given.constraints), problem.raw_duals(), strict=True))
    # cvxpy now evaluates the objective, which would sweep or refit each risk with no time limit.
    # Only CVaR needs that, as the solver's threshold may not be the best one.
    for atom, term, found in zip(
        statement.atoms, statement.risks, certificate.best.risks, strict=False
    ):
        atom.known = None if term.layout.level else found.value
    try:
        given.unpack(CvxpySolution(status, sign * certificate.objective, values, duals, {}))
    finally:
        for atom in statement.atoms:
            atom.known = None


def forget(problem: cp.Problem) -> None:
    """Let a problem's next solve start cold."""
    _LAST.pop(problem, None)
