"""What every solver promises, on each program that it does not refuse."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
from marks import STOPS_EARLY
from mkl_cvx.solvers import auto
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.methods import newton
from mkl_cvx.solvers.problem import Outcome, ProgramProblem
from mkl_cvx.solvers.risks.points import Coefficients
from mkl_cvx.solvers.risks.row_bounds import Listed
from problems import by_hand, stack

K, Y = stack(18)
SPACES = {"pairs": mkl.KSpace.from_grams(K, Y), "points": mkl.PointSpace.from_grams(K, Y)}
CAP = cp.Variable()
PROGRAMS = {
    "hinge": mkl.Program(penalty=mkl.L2(0.1)),
    "smooth": mkl.Program(mkl.Logistic(), mkl.L1(0.1)),
    "constrained": mkl.Program(mkl.SquaredHinge(), constraints=mkl.Simplex()),
    "own variable": mkl.Program(None, lambda mu: 0.3 * CAP, lambda mu: [mu <= CAP]),
    "own loss": mkl.Program(lambda m: cp.maximum(1 - m, 0.3 * (m - 1)), mkl.L2(0.1)),
    "coupled": mkl.Program(lambda m: cp.norm(cp.pos(1 - m)) / m.size**0.5, mkl.L2(0.1)),
}
# These promise a proof. The others promise only that what they report is true.
EXACT = {"newton", "direct"}


@cache
def optimum(program, space):
    problem = PROGRAMS[program].to_cvxpy(SPACES[space])[0]
    return by_hand(problem.objective.expr, problem.constraints)


def solutions(solver, **limits):
    for space in SPACES:
        for program in PROGRAMS:
            try:
                found = mkl.solve(PROGRAMS[program], SPACES[space], solver, **limits)
            except ValueError as error:
                assert f"The {solver} solver cannot handle" in str(error)  # noqa: PT017
                continue
            best = optimum(program, space)
            slack, unit = 1e-7 * max(1, best), found.objective if space == "points" else 1
            assert found.solver == solver
            assert found.lower_bound - slack <= best <= found.objective + slack
            assert (found.status == "optimal") == (found.gap <= 1e-7 * unit)
            assert found.mu.min() >= 0
            assert program != "constrained" or abs(found.mu.sum() - 1) < 1e-8
            yield found, best


@STOPS_EARLY
@pytest.mark.parametrize("solver", auto.SOLVERS)
class TestEverySolver:
    def test_it_brackets_the_optimum_and_gets_near_it(self, solver):
        steps = None if solver in EXACT else 300 if auto.SOLVERS[solver].stochastic else 12
        cases = list(solutions(solver, max_iter=steps))
        assert cases
        for found, best in cases:
            assert found.status == "optimal" or solver not in EXACT
            assert found.objective <= 1.05 * best

    @pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 1e-9}], ids=str)
    def test_a_limit_leaves_a_feasible_point_and_a_valid_gap(self, solver, limit):
        assert all(found.objective < np.inf for found, _ in solutions(solver, **limit))


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("program", [name for name in PROGRAMS if name != "coupled"])
def test_multipliers_near_the_optimal_ones_prove_nearly_the_optimum_and_no_more(program, space):
    """The contract of a risk: whatever multipliers it gets, its linear bound lies below it."""
    rng, rows, best = np.random.default_rng(0), SPACES[space], optimum(program, space)
    s = mkl.solve(PROGRAMS[program], rows, tol=1e-9)
    if space == "pairs":
        u, margins = s.duals(rows) / rows.rows()[1], s.margins(rows)
    else:
        signs, f = np.where(Y == 1, 1, -1)[:, None], K @ s.mu @ s.coefficients + s.biases
        u, margins = s.duals(rows)[:, None], signs * f
    for size in (0, 1e-9, 1e-6, 1e-4, 1e-2, 1):
        # Larger multipliers than the loss allows would raise the bound, were they not cut back.
        changed = u * (1 + size) + size * rng.normal(size=u.shape)
        given = (
            Listed(changed, margins) if space == "pairs" else Coefficients(signs * changed, margins)
        )
        problem = ProgramProblem(PROGRAMS[program], rows, Limits(1e-7))
        problem.certificate.add_multipliers(
            [given], np.append(s.mu, s.mu.max())[: problem.statement.size]
        )
        bound = problem.certificate.bound.value
        assert bound <= s.objective + 1e-12 * best
        assert size == 1 or bound >= best * (1 - 1e-6 - 100 * size)


def test_the_certificate_keeps_no_infeasible_point():
    for program, x in (("constrained", np.full(5, 0.3)), ("own variable", np.r_[np.ones(5), 0.9])):
        problem = ProgramProblem(PROGRAMS[program], SPACES["pairs"], Limits(1e-7))
        problem.certificate.add_point(x)
        assert problem.certificate.objective == np.inf


def test_auto_goes_on_to_the_literal_program_when_newtons_method_proves_nothing(monkeypatch):
    monkeypatch.setattr(newton, "_descend", lambda state: Outcome.STALLED)
    found = mkl.solve(PROGRAMS["hinge"], SPACES["pairs"])
    assert (found.status, found.solver) == ("optimal", "newton + direct")


@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("solver", ["direct", "subgradient"])
def test_the_other_solvers_take_no_step_of_newtons_method(solver, space, monkeypatch):
    def forbidden(*_):
        raise AssertionError

    best = optimum("smooth", space)
    for name in ("methods.newton._State", "risks.machines.fit"):
        monkeypatch.setattr(f"mkl_cvx.solvers.{name}", forbidden)
    found = mkl.solve(PROGRAMS["smooth"], SPACES[space], solver, tol=1e-5)
    assert found.objective == pytest.approx(best, rel=1e-4)


def test_a_refusal_names_the_solver_and_the_remedy():
    with pytest.raises(ValueError, match=r"newton solver cannot handle the loss.*auto"):
        mkl.solve(PROGRAMS["coupled"], SPACES["pairs"], "newton")
    with pytest.raises(ValueError, match="pegasos solver cannot handle a PointSpace"):
        mkl.solve(PROGRAMS["hinge"], SPACES["points"], "pegasos")
