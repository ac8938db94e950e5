"""The direct solver: Clarabel on the literal problem, which for a program is that of `to_cvxpy`.

It takes no step of Newton's method. It only rescales the problem, in a few ways if need be.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import InfeasibleError
from mkl_cvx.solvers.atom import check_literal_size, literal_shape
from mkl_cvx.solvers.certificate import Point
from mkl_cvx.solvers.conic import backend
from mkl_cvx.solvers.conic.forms import Iterate, times
from mkl_cvx.solvers.conic.scaling import ConicScaling
from mkl_cvx.solvers.literal import Literal
from mkl_cvx.solvers.problem import Outcome, Problem, Solver
from mkl_cvx.solvers.risks.pairs import RowRisk
from mkl_cvx.solvers.risks.points import Coefficients, PointRisk
from mkl_cvx.solvers.risks.row_bounds import Listed

# Clarabel cannot be interrupted while it sets up, which takes a second for so many entries.
_MOST_ENTRIES = 4e6
# cvxpy cannot be interrupted either, and compiles about so many entries in a second.
_ENTRIES_A_SECOND = 1e6


def run(problem: Problem, start: Floats | None) -> Outcome:
    """Hand Clarabel the literal problem in one scaling after another, until one is proved."""
    certificate, limits, terms = problem.certificate, problem.limits, problem.terms
    for term in problem.statement.risks:
        check_literal_size(term.space, "A direct solve", _remedy(problem))
    if _entries(problem) > _ENTRIES_A_SECOND * (limits.deadline.remaining + 1):
        limits.deadline.at = -np.inf  # the time would run out before Clarabel's first step
        return Outcome.DONE
    literal, infeasible = Literal(*problem.written_out(), problem.statement), False
    for scaling, end in _attempts(problem, literal):
        limits.count(end.iterations)
        infeasible |= end.infeasible
        if end.unbounded:
            certificate.add_ray(literal.point(end.v))
        if end.unbounded or end.infeasible:
            continue
        point = _add_point(problem, terms.repaired(_completed(problem, literal.point(end.v))))
        for share in (1e-9, 1e-8, 1e-7):  # the point may lie just outside the domain of a loss
            if point.objective == np.inf:
                point = _add_point(problem, point.x + share * (terms.origin - point.x))
        _add_row_multipliers(problem, literal.alpha(end), point)
        if not certificate.proved:
            certificate.add_cone_multipliers(literal, scaling, end)
        if certificate.done or end.stop != "inaccurate":
            break
    coupled = [risk.loss for risk in problem.risks if not risk.loss.separable]
    if coupled and infeasible and certificate.objective == np.inf and problem.program:
        raise InfeasibleError(
            f"No weights keep every margin in the domain of the loss {coupled[0]!r}, and meet the "
            "constraints. The program is infeasible."
        )
    problem.snap(lambda x: _add_point(problem, x))
    return Outcome.DONE if certificate.done else Outcome.STALLED


def is_affordable(problem: Problem) -> bool:
    """Whether it keeps to the spaces' budgets of memory, and so may run unasked."""
    needed = sum(backend.bytes_needed(*literal_shape(t.space)) for t in problem.statement.risks)
    return _entries(problem) <= _MOST_ENTRIES and all(needed <= r.memory for r in problem.risks)


def _attempts(problem: Problem, literal: Literal) -> Iterator[tuple[ConicScaling, Iterate]]:
    terms, limits, form, best = (
        problem.terms,
        problem.limits,
        literal.form,
        problem.certificate.best,
    )
    near = best.x if problem.certificate.has_point else terms.origin
    pairs = zip(problem.risks, problem.statement.risks, strict=True)
    size = terms.statement.penalty(near) + sum(r.estimate(t.at(near)) for r, t in pairs)
    size = abs(best.objective if best.objective < np.inf else size)
    units, magnitude = literal.units(terms.units(near)), max(1.0, size) if size < np.inf else 1.0
    # Clarabel's tolerances suit row weights near 1, but it sometimes stalls on such an objective.
    rows = max(
        (risk.space.n_rows for risk in problem.risks if isinstance(risk, RowRisk)), default=1
    )
    ways = ["weights of 1", "retry", "objective of 1", "equilibrate", "as it is"]
    for way in ways[::-1] if problem.certificate.relative else ways:
        scaling = ConicScaling.of(
            form, units, magnitude, 1 if way == "objective of 1" else min(rows, 1e5)
        )
        used = replace(scaling, equilibrate=way == "equilibrate", retry=way != "weights of 1")
        used = ConicScaling.literal(form) if way == "as it is" else used
        max_iter = limits.max_iter and limits.max_iter - limits.iterations
        with limits.timing("clarabel"):
            end = used.solve(form, terms.accuracy(magnitude), limits.deadline, max_iter)
        yield scaling, end
        if not (
            end.unbounded or end.infeasible
        ):  # variables keep their units unless they are larger
            units = np.where(np.abs(end.v) > scaling.variables, np.abs(end.v), units)
            reached = abs(float(form.constant + end.v @ (form.q + times(form.P, end.v) / 2)))
            magnitude = max(reached, 1e-300 if problem.certificate.relative else 1.0)
            magnitude = magnitude if np.isfinite(magnitude) else 1.0


def _completed(problem: Problem, x: Floats) -> Floats:
    """With the entries that the literal problem has no variable for."""
    statement = problem.statement
    x = statement.clipped(x)
    for risk, term in zip(problem.risks, statement.risks, strict=True):
        if isinstance(risk, RowRisk) and term.layout.level:
            x[term.columns[-1]] = risk.best_threshold(term.at(x))
        if term.epigraph is not None:
            x[term.epigraph] = risk.evaluate(term.at(x)).value
    return x


def _add_point(problem: Problem, x: Floats) -> Point:
    """On points, the machines are Clarabel's too."""
    x, deadline = problem.statement.clipped(x), problem.limits.overtime()
    known = [
        risk.evaluate_literally(term.at(x), deadline)
        if isinstance(risk, PointRisk)
        else risk.evaluate(term.at(x))
        for risk, term in zip(problem.risks, problem.statement.risks, strict=True)
    ]
    return problem.certificate.add_point(x, known, preferred=True)


def _add_row_multipliers(problem: Problem, alphas: list[Floats], point: Point) -> None:
    """They often prove the optimum more cheaply than the multipliers of all cones do."""
    if not (alphas and all(risk.loss.separable for risk in problem.risks)):
        return
    multipliers: list[object] = []
    for risk, term, alpha, found in zip(
        problem.risks, problem.statement.risks, alphas, point.risks, strict=True
    ):
        x, alpha = term.at(point.x), alpha / (term.weight or 1)
        if isinstance(risk, PointRisk) and found.machines is not None:
            values = risk.combined(x) @ found.machines[0] + found.machines[1]
            multipliers.append(
                Coefficients(alpha * risk.signs, risk.signs * values + risk.offsets[:, None])
            )
        elif isinstance(risk, RowRisk):
            u, rows = np.empty(len(alpha)), risk.rows
            u[risk.space.sweeps.order()] = alpha[:, 0]
            multipliers.append(Listed(u / np.maximum(rows.weights, 1e-300), rows.margins(x)))
    problem.certificate.add_multipliers(multipliers, point.x)


def _entries(problem: Problem) -> float:
    return float(sum(np.prod(literal_shape(term.space)) for term in problem.statement.risks))


def _remedy(problem: Problem) -> str:
    if coupled := [risk.loss for risk in problem.risks if not risk.loss.separable]:
        return (
            f"or a loss other than {coupled[0]!r}. It needs this solver because it couples the "
            "margins, treats them differently, or is not finite everywhere"
        )
    return 'or use solver="auto"'


DIRECT = Solver("direct", run, lambda problem: None)
