"""One solve in progress, and what a solver is."""

from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression

from mkl_cvx._typing import Floats
from mkl_cvx.kspace import PointSpace
from mkl_cvx.model import Program
from mkl_cvx.model.check import check_closed_forms
from mkl_cvx.model.expressions import Node, rebuilt
from mkl_cvx.model.program import cvxpy_terms, cvxpy_variables, frozen_program
from mkl_cvx.solvers.atom import RiskAtom
from mkl_cvx.solvers.atom import Space as Space
from mkl_cvx.solvers.certificate import Certificate
from mkl_cvx.solvers.feasibility import Region
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.risks.base import Risk
from mkl_cvx.solvers.risks.pairs import RowRisk
from mkl_cvx.solvers.risks.points import PointRisk
from mkl_cvx.solvers.statement import Statement
from mkl_cvx.solvers.terms import Terms


class Problem:
    """The minimisation of a cvxpy objective, as its risks and its terms, with a certificate.

    ``risks`` may be those of an earlier problem with the same atoms, whose tables then serve again.

    Attributes
    ----------
    program : Program or None
        The program that it states, as it stood then.
    """

    program: Program | None = None

    def __init__(
        self,
        objective: cp.Expression,
        constraints: Sequence[cp.Constraint],
        limits: Limits,
        risks: Sequence[Risk] | None = None,
    ) -> None:
        self.objective, self.constraints, self.limits = objective, constraints, limits
        self.statement = statement = self._stated()
        self.risks = _risks_of(statement, limits) if risks is None else risks
        for risk in self.risks:
            risk.limits = limits
        region = Region(statement, limits, self._infeasible())
        self.terms = Terms.of(region, _spread_of(statement, self.risks))
        self.certificate = Certificate(self.terms, self.risks, str(self.program or "the problem"))

    def written_out(self) -> tuple[cp.Problem, dict[int, int]]:
        """The problem in ordinary cvxpy; and the ids of any variables that it has anew."""
        return without_atoms(cp.Problem(cp.Minimize(self.objective), list(self.constraints))), {}

    def warm(self, x: Floats) -> Floats | None:
        """A feasible point near x to start from; None if it is far worse than a cold start."""
        statement, origin = self.statement, self.terms.origin
        x = self.terms.repaired(statement.clipped(x))

        def roughly(y: Floats) -> float:
            pairs = zip(self.risks, statement.risks, strict=True)
            return statement.penalty(y) + sum(
                (t.weight or 1) * r.estimate(t.at(y)) for r, t in pairs
            )

        with np.errstate(over="ignore"):
            warm, cold = roughly(x), roughly(origin)
        return x if x.any() and warm <= cold + max(1.0, abs(cold)) else None

    def snap(self, add_point: Callable[[Floats], object] | None = None) -> None:
        """Zero the weights that a cone solver left just off zero in the best point."""
        certificate, best = self.certificate, self.certificate.best

        def accept(x: Floats) -> bool:
            certificate.add_point(x, preferred=True) if add_point is None else add_point(x)
            return certificate.best is not best

        if best.objective < np.inf:
            self.terms.snapped(best.x, accept)

    def raw_duals(self) -> list[Any]:
        """The multipliers of the constraints, as a solver returns them to cvxpy."""
        if (known := self.certificate.bound.constraint_duals) is not None:
            return known()[: len(self.constraints)]
        # A bound that needed no cones has left the constraints out.
        zeros = np.zeros(len(self.terms.form.b)) if self.constraints else None
        return [] if zeros is None else self.statement.duals(zeros)

    def _stated(self) -> Statement:
        return Statement(self.objective, self.constraints)

    def _infeasible(self) -> str:
        return "The problem is infeasible. Loosen or drop a constraint."


class ProgramProblem(Problem):
    """A program on a space. A point begins with mu, and then any intercept."""

    program: Program

    def __init__(
        self, program: Program, space: Space, limits: Limits, risks: Sequence[Risk] | None = None
    ) -> None:
        self.program, self.space = frozen_program(program, space), space
        self.mu, self.intercept = cvxpy_variables(self.program, space)
        self.penalty = self.program.penalty.bind(space.names)
        self.check_closed_forms()
        penalty, constraints = cvxpy_terms(self.program, space, self.mu)
        self.n_constraints = len(constraints)
        self.own_variables = {v.id for node in (penalty, *constraints) for v in node.variables()}
        self.own_variables.discard(self.mu.id)
        self._atoms, constraints = self._with_risk(constraints)
        risk = AddExpression([share * atom if share != 1 else atom for share, atom in self._atoms])
        super().__init__(risk + penalty, constraints, limits, risks)

    def data_risk(self) -> float:
        """The risk at the best point, apart from any that the terms hold."""
        x, _, found, _ = self.certificate.best
        total = 0.0 if found else np.inf
        for (share, _), term, each in zip(self._atoms, self.statement.risks, found, strict=False):
            total += term.weight * each.value + (
                share * x[term.columns[-1]] if term.layout.level else 0
            )
        return float(total)

    def dual_values(self) -> list[Any]:
        """The ``dual_value`` of each constraint."""
        for constraint, raw in zip(self.constraints, self.raw_duals(), strict=True):
            constraint.save_dual_value(raw)
        return [constraint.dual_value for constraint in self.constraints]

    def check_closed_forms(self, near: Floats | None = None) -> None:
        """Test the terms of a user's classes, at random points or near some weights."""
        program, tail = self.program, self.program.loss.tail
        terms = [program.loss, *(tail or ())[1:], *self.penalty.parts, *program.constraints]
        check_closed_forms(terms, self.space.n_kernels, program.nonneg, near)

    def written_out(self) -> tuple[cp.Problem, dict[int, int]]:
        problem, mu = self.program.to_cvxpy(self.space)
        renamed = {mu.id: self.mu.id}
        if self.intercept is not None:
            renamed[problem.var_dict["intercept"].id] = self.intercept.id
        return without_atoms(problem), renamed

    def _with_risk(
        self, constraints: list[cp.Constraint]
    ) -> tuple[list[tuple[float, RiskAtom]], list[cp.Constraint]]:
        """The atoms that make up the risk, each with its share; and all constraints."""
        loss, arguments = self.program.loss, [self.mu, *[self.intercept] * self.program.intercept]
        return [(1.0, RiskAtom(arguments, self.space, loss, loss.nonnegative, []))], constraints

    def _stated(self) -> Statement:
        plain = self.program.nonneg and not (
            self.constraints or self.program.intercept or self.program.loss.tail
        )
        return Statement(
            self.objective, self.constraints, self.penalty.quadratic() if plain else None
        )

    def _infeasible(self) -> str:
        program = self.program
        terms = list(program.constraints) or f"the domain of the penalty {program.penalty!r}"
        return (
            f"The program is infeasible: no weights{' mu >= 0' * program.nonneg} satisfy {terms}. "
            "Loosen or drop a constraint."
        )


class Outcome(Enum):
    """How a solver ended."""

    DONE = "the optimum is proved, or a limit is reached"
    STALLED = "it could get no closer"
    TOO_LARGE = "too many kernels are in use, or too many rows are tied, for it"


class Solver(NamedTuple):
    """One algorithm. It hands points and multipliers to the certificate, which alone proves.

    Attributes
    ----------
    run : function of a problem, and of a point that is believed to be near its optimum or None
    refusal : function of a problem
        Why it cannot take the problem, if it cannot. Asking does no work.
    stochastic, warm_starts : bool
        Whether it reads the ``batch_size`` and ``random_state`` of its limits; and a start.
    """

    name: str
    run: Callable[[Problem, Floats | None], Outcome]
    refusal: Callable[[Problem], str | None]
    stochastic: bool = False
    warm_starts: bool = False


def without_atoms(problem: cp.Problem) -> cp.Problem:
    """A minimisation with each of its risks written out; itself, if it holds none."""
    if not any(issubclass(kind, RiskAtom) for kind in problem.atoms()):
        return problem
    written: dict[int, Node] = {}
    links: list[cp.Constraint] = []

    def literal(node: Node) -> Node | None:
        if isinstance(node, RiskAtom) and id(node) not in written:
            written[id(node)], more = (
                (cp.Constant(node.value), []) if node.is_constant() else node.written_out(node.args)
            )
            links.extend(more)
        return written.get(id(node))

    objective = rebuilt(problem.objective.expr, literal)
    constraints = [rebuilt(constraint, literal) for constraint in problem.constraints]
    return cp.Problem(cp.Minimize(objective), constraints + links)


def _risks_of(statement: Statement, limits: Limits) -> list[Risk]:
    rows = sum(term.space.n_rows for term in statement.risks)
    return [
        PointRisk(space, loss, limits)
        if isinstance(space, PointSpace)
        else RowRisk(space, loss, limits, layout, space.n_rows / rows)
        for space, loss, layout, *_ in statement.risks
    ]


def _spread_of(statement: Statement, risks: Sequence[Risk]) -> Callable[[], Floats]:
    @cache
    def spread() -> Floats:
        largest = np.zeros(statement.columns)
        for term, risk in zip(statement.risks, risks, strict=True):
            own = term.argument.pulled_sizes(risk.spread())
            largest[term.columns] = np.maximum(largest[term.columns], own)
        return largest

    return spread
