"""A problem is called feasible, infeasible or unbounded only if it is, in any units."""

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
from problems import by_hand, stack

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

K, Y = stack(16, shift=2)
SPACE = mkl.KSpace.from_grams(K, Y)
A = SPACE.rows()[0]


def hinge(x):
    return cp.mean(cp.pos(1 - A @ x))


@pytest.fixture
def mu():
    return cp.Variable(5, nonneg=True)


@pytest.mark.parametrize("factor", [1e9, 1e12])
def test_a_feasible_set_that_lies_far_off_is_not_empty(mu, factor):
    limits = [mu[0] >= 1, mu[1] >= factor * mu[0]]
    assert mkl.solve(cp.Problem(cp.Minimize(mkl.risk(SPACE, mu)), limits)).status != "infeasible"


def test_a_penalty_that_overflows_is_not_infeasible(mu):
    problem = cp.Problem(cp.Minimize(mkl.risk(SPACE, mu) + cp.sum(cp.exp(mu))), [mu >= 1000])
    with pytest.raises(ValueError, match="overflows"):
        mkl.solve(problem)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_an_empty_set_is_found_in_any_cone_and_unit(mu, unit):
    X = cp.Variable((5, 5), PSD=True)
    for limits in [
        [cp.sum(mu) == unit, mu >= unit / 4],
        [cp.norm(mu) <= unit, mu[0] >= 2 * unit],
        [cp.log_sum_exp(mu / unit) <= 1],
        [cp.pnorm(mu, 1.7, approx=False) <= unit, mu >= unit],
        [cp.diag(X) == mu, cp.sum(mu) <= unit, X[0, 1] == unit],
    ]:
        problem = cp.Problem(cp.Minimize(mkl.risk(SPACE, mu)), limits)
        assert mkl.solve(problem).status == "infeasible"


def test_an_optimum_that_lies_far_off_is_not_unbounded(mu):
    problem = cp.Problem(cp.Maximize(mu[0]), [mkl.risk(SPACE, mu) <= 1e7, mu[1:] == 0])
    wrong = A[:, 0] < 0  # so far out, only these rows have a loss
    optimum = (1e7 * len(A) - wrong.sum()) / -A[wrong, 0].sum()
    assert mkl.solve(problem).objective == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize(("weights", "limit"), [(1, 1e-9), (1e8, 1), (1e-8, 1e8)])
def test_a_limit_holds_whatever_its_unit_and_that_of_the_weights(mu, weights, limit, solver):
    optimum = by_hand(cp.sum(mu), [hinge(mu) <= 0.7])
    R = mkl.risk(mkl.KSpace.from_rows(A / weights), mu)
    problem = cp.Problem(cp.Minimize(cp.sum(mu) / weights), [limit * R <= limit * 0.7])
    for max_iter in (1, 2, 3, 5, None):
        problem = cp.Problem(problem.objective, problem.constraints)  # so that it starts cold
        found = mkl.solve(problem, solver=solver, max_iter=max_iter)
        assert mu.value is None or hinge(mu / weights).value <= 0.7 + 2e-8
    assert found.lower_bound - 1e-8 <= optimum <= found.objective + 1e-7 < optimum + 1e-6
    assert found.status == "optimal" or solver == "direct"


def test_a_solve_with_no_feasible_point_leaves_no_old_values(mu):
    limit = cp.Parameter(value=0.7)
    problem = cp.Problem(cp.Minimize(cp.sum(mu)), [mkl.risk(SPACE, mu) <= limit])
    for options, status in [({}, "infeasible"), ({"max_iter": 1}, "user_limit")]:
        limit.value = 0.7
        optimum = problem.solve(method="mkl")
        assert optimum == pytest.approx(by_hand(cp.sum(mu), [hinge(mu) <= 0.7]), abs=2e-7)
        limit.value = 0.01
        assert mkl.solve(problem, **options).objective == np.inf
        assert (problem.status, mu.value, problem.constraints[0].dual_value) == (status, None, None)


def test_an_early_stop_reports_the_objective_of_its_values(mu):
    R = mkl.risk(SPACE, mu, mkl.CVaR(0.8))
    problem = cp.Problem(cp.Minimize(cp.square(R) + mkl.risk(SPACE, mu) + cp.sum_squares(mu) / 99))
    found = mkl.solve(problem, max_iter=2)
    assert found.objective == pytest.approx(problem.objective.value, abs=1e-12) == problem.value


def test_a_risk_in_an_indicator_and_a_problem_with_no_variable(mu):
    within = cp.transforms.indicator([mkl.risk(SPACE, mu) <= 0.7])
    found = mkl.solve(cp.Problem(cp.Minimize(cp.sum(mu) + within)))
    assert found.objective == pytest.approx(by_hand(cp.sum(mu), [hinge(mu) <= 0.7]), abs=2e-7)
    found = mkl.solve(cp.Problem(cp.Minimize(mkl.risk(SPACE, np.ones(5)))))
    assert (found.status, found.objective) == ("optimal", pytest.approx(hinge(np.ones(5)).value))


def test_cvxpys_solvers_follow_a_parameter_in_the_weights_on_points(mu):
    scales = cp.Parameter(5, nonneg=True)
    R = mkl.risk(mkl.PointSpace.from_grams(K, Y), cp.multiply(scales, mu))
    problem = cp.Problem(cp.Minimize(R + cp.sum(mu)))
    for scales.value in (np.ones(5), np.arange(1.0, 6)):
        assert problem.solve(cp.CLARABEL) == pytest.approx(problem.solve(method="mkl"), rel=1e-6)


def test_a_mistake_is_named(mu):
    R, lam = mkl.risk(SPACE, mu), cp.Parameter(value=1.0, name="lam")
    for call, message in [
        (lambda: mkl.risk(mu, SPACE), "first argument"),
        (lambda: mkl.risk(SPACE, mu, intercept=True), r"cp.Variable\(\)"),
        (lambda: mkl.risk(SPACE, list(mu)), "hstack"),
        (lambda: mkl.risk(SPACE, np.full(5, np.nan)), "finite"),
        (lambda: mkl.solve(cp.Problem(cp.Minimize(lam * R))), r"lam \*.*nonneg=True"),
        (lambda: mkl.solve(cp.Problem(cp.Minimize(R), [mu <= np.nan])), "NaN"),
        (lambda: mkl.solve(cp.Problem(cp.Minimize(R), [cp.FiniteSet(mu, [0, 1])])), "HIGHS"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            call()
