"""`mkl.risk` in cvxpy problems, against the same problems written by hand."""

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
from mkl_cvx.errors import NotConvexError, TooLargeError
from mkl_cvx.kernels import RBF
from problems import blobs, by_hand, one_stage, stack

K, Y = stack(24, shift=2)
SPACE, POINTS = mkl.KSpace.from_grams(K, Y), mkl.PointSpace.from_grams(K, Y)
PARTS = [SPACE.where(lambda i, j, k=k: (i + j) % 3 == k) for k in range(3)]
LOSSES = {
    "hinge": lambda m: cp.pos(1 - m),
    "logistic": lambda m: cp.logistic(-m),
    "squared hinge": lambda m: cp.square(cp.pos(1 - m)),
    "two slopes": lambda m: cp.maximum(1 - m, 0.3 * (m - 1)),
}
BUILT_IN = {"hinge": None, "logistic": mkl.Logistic(), "squared hinge": mkl.SquaredHinge()}


def ours(loss):
    return lambda space, x: mkl.risk(space, x, BUILT_IN.get(loss, LOSSES[loss]))


def literal(loss):
    return lambda space, x: cp.mean(LOSSES[loss](space.rows()[0] @ x))


def problems(R):
    mu, M, t = cp.Variable(5, nonneg=True), cp.Variable((3, 5), nonneg=True), cp.Variable()
    ridge, signed = 0.01 * cp.sum_squares(mu), cp.Variable(5)
    limit = 0.85 * R(PARTS[0], cp.Constant(np.zeros(5))).value
    each = [R(part, mu) for part in PARTS]
    tasks = sum(R(part, M[k]) for k, part in enumerate(PARTS)) / 3
    return {
        "budget": cp.Problem(cp.Minimize(cp.sum(mu)), [each[0] <= limit]),
        "limited": cp.Problem(cp.Minimize(R(SPACE, mu) + 40 * ridge), [each[0] <= limit]),
        "worst": cp.Problem(cp.Minimize(cp.maximum(*each) + ridge)),
        "epigraph": cp.Problem(cp.Maximize(-t - ridge), [cp.hstack(each) <= t]),
        "both": cp.Problem(cp.Minimize(each[0] + 50 * ridge), [each[0] <= limit]),
        "squared": cp.Problem(cp.Minimize(cp.square(cp.pos(each[1])) + ridge), [cp.sum(mu) <= 1]),
        "tasks": cp.Problem(cp.Minimize(tasks + 0.01 * cp.sum(cp.norm(M, 2, axis=0)))),
        "affine": cp.Problem(
            cp.Minimize(R(SPACE, mu + signed / 2) + each[2] + ridge + cp.sum_squares(signed - 0.1))
        ),
    }


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # cvxpy's, at 1e-10
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("name", problems(literal("hinge")))
def test_values_and_dual_values_are_those_of_cvxpy(name, loss):
    problem, expected = problems(ours(loss))[name], problems(literal(loss))[name]
    found = mkl.solve(problem)
    optimum = expected.solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
    assert (found.status, found.solver, problem.status) == ("optimal", "newton", "optimal")
    assert found.lower_bound - 1e-7 <= optimum <= found.upper_bound + 1e-7
    assert found.gap <= 1e-7
    assert found.objective == pytest.approx(problem.objective.value, abs=1e-12) == problem.value
    for mine, theirs in zip(problem.constraints, expected.constraints, strict=True):
        assert np.max(mine.violation()) <= 1e-8
        np.testing.assert_allclose(mine.dual_value, theirs.dual_value, rtol=5e-3, atol=2e-3)


@pytest.mark.filterwarnings("ignore:invalid value::cvxpy.utilities.bounds")  # its 0 * inf for HiGHS
@pytest.mark.parametrize(
    ("solver", "loss"),
    [(s, loss) for s in ("SCS", "CLARABEL", None) for loss in LOSSES]
    + [("HIGHS", "hinge"), ("OSQP", "hinge"), ("OSQP", "squared hinge")],
)
def test_any_solver_takes_the_atom_literally(solver, loss):
    mu, values = cp.Variable(5, nonneg=True), []
    for R in (ours(loss), literal(loss)):
        penalty = 0.01 * (cp.sum(mu) if solver == "HIGHS" else cp.sum_squares(mu))
        values.append(cp.Problem(cp.Minimize(R(SPACE, mu) + penalty)).solve(solver=solver))
    assert values[0] == pytest.approx(values[1], abs=1e-3)


def test_a_solver_without_the_losss_cones_is_refused():
    mu = cp.Variable(5, nonneg=True)
    with pytest.raises(cp.SolverError):
        cp.Problem(cp.Minimize(mkl.risk(SPACE, mu, mkl.Logistic()))).solve(solver="OSQP")


def test_integer_variables_go_to_highs_and_are_refused_here():
    mu, used = cp.Variable(5, nonneg=True), cp.Variable(5, boolean=True)
    objective = cp.Minimize(mkl.risk(SPACE, mu) + 0.005 * cp.sum(mu))
    problem = cp.Problem(objective, [mu <= 50 * used, cp.sum(used) <= 1])
    alone = [mkl.solve(mkl.Program(penalty=mkl.L1(0.01)), SPACE.select([k])) for k in range(4)]
    assert problem.solve(solver="HIGHS") == pytest.approx(min(s.objective for s in alone), abs=1e-5)
    with pytest.raises(ValueError, match="boolean.*HIGHS"):
        mkl.solve(problem)


@pytest.mark.parametrize(
    "options",
    [{"method": "mkl"}, *({"solver": "CLARABEL", "ignore_dpp": b} for b in (False, True))],
)
def test_parameters_are_read_at_every_solve(options):
    lam, margin, mu = cp.Parameter(nonneg=True), cp.Parameter(), cp.Variable(5, nonneg=True)
    R = mkl.risk(SPACE, mu, lambda m: cp.pos(margin - m))
    problem = cp.Problem(cp.Minimize(R + lam / 2 * cp.sum_squares(mu)))
    for lam.value, margin.value in [(0.1, 1.0), (0.01, 1.0), (0.01, 2.0)]:
        program = mkl.Program(mkl.Hinge(float(margin.value)), mkl.L2(float(lam.value)))
        expected = mkl.solve(program, SPACE).objective
        assert problem.solve(**options) == pytest.approx(expected, abs=2e-7)


def test_a_second_solve_starts_from_the_first():
    lam, mu = cp.Parameter(nonneg=True, value=0.01), cp.Variable(5, nonneg=True)
    R = mkl.risk(SPACE, mu, mkl.Logistic())
    problem = cp.Problem(cp.Minimize(R + lam * cp.sum_squares(mu)))
    cold = mkl.solve(problem)
    lam.value = 0.0101
    assert mkl.solve(problem).iterations < cold.iterations


@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_infeasible_and_unbounded_problems_say_so(loss, solver):
    mu, t = cp.Variable(5, nonneg=True), cp.Variable()
    R = ours(loss)(SPACE, mu)
    for status, value, objective, constraints in [
        ("infeasible", np.inf, cp.sum(mu), [R <= 0.01]),
        ("infeasible", np.inf, R, [cp.sum(mu) <= -1]),
        ("infeasible", np.inf, t, [R <= 0.01]),
        ("unbounded", -np.inf, R + t, [t <= cp.sum(mu)]),
        ("unbounded", -np.inf, t, [R <= 2]),
    ]:
        found = mkl.solve(problem := cp.Problem(cp.Minimize(objective), constraints), solver=solver)
        assert (found.status, problem.status, problem.value) == (status, status, value)
        assert mu.value is None


def test_a_hard_margin_is_a_risk_of_zero():
    A, mu = np.random.default_rng(0).uniform(0.1, 1, (50, 4)), cp.Variable(4, nonneg=True)
    limit = mkl.risk(mkl.KSpace.from_rows(A), mu) <= 0
    found = mkl.solve(cp.Problem(cp.Minimize(cp.sum_squares(mu)), [limit]), tol=1e-5)
    assert found.status == "optimal"
    assert found.objective == pytest.approx(by_hand(cp.sum_squares(mu), [A @ mu >= 1]), abs=1e-5)


def test_an_intercept_and_cvar_match_the_program():
    mu, b = cp.Variable(5, nonneg=True), cp.Variable()
    for loss in (mkl.Hinge(), mkl.CVaR(0.8)):
        R = mkl.risk(SPACE, mu, loss, intercept=b)
        found = mkl.solve(cp.Problem(cp.Minimize(2 * (R + 0.005 * cp.sum_squares(mu)))))
        literal, _ = mkl.Program(loss, mkl.L2(0.01), intercept=True).to_cvxpy(SPACE)
        assert found.objective / 2 == pytest.approx(by_hand(literal.objective.expr), abs=1e-7)


@pytest.mark.parametrize("loss", ["hinge", "squared hinge", "two slopes"])
def test_a_risk_on_points_beside_one_on_pairs(loss):
    mu = cp.Variable(5, nonneg=True)
    limits = [cp.sum(mu) == 1, literal("hinge")(SPACE, mu) <= 0.7]
    optimum = by_hand(one_stage(K, Y, mu, LOSSES[loss]), limits, 1e-9)
    problem = cp.Problem(
        cp.Minimize(ours(loss)(POINTS, mu)), [limits[0], mkl.risk(SPACE, mu) <= 0.7]
    )
    found = mkl.solve(problem)
    assert (found.status, found.solver) == ("optimal", "newton")
    assert found.objective == pytest.approx(optimum, rel=3e-7)
    assert problem.solve(cp.CLARABEL) == pytest.approx(optimum, rel=1e-5)


def test_a_program_may_hold_a_second_risk():
    program = mkl.Program(None, mkl.L2(1), lambda mu: [mkl.risk(PARTS[0], mu) <= 0.8])
    mu, R = cp.Variable(5, nonneg=True), literal("hinge")
    optimum = by_hand(R(SPACE, mu) + cp.sum_squares(mu) / 2, [R(PARTS[0], mu) <= 0.8])
    for solver in ("auto", "direct"):
        s = mkl.solve(program, SPACE, solver)
        assert (s.status, s.objective) == ("optimal", pytest.approx(optimum, abs=2e-7))
        assert s.risk == pytest.approx(program.risk(SPACE, s.mu))


def test_the_gradient_is_the_slope_of_the_value():
    mu = cp.Variable(5, nonneg=True, value=np.linspace(0.1, 0.5, 5))
    for space in (SPACE, POINTS):
        R, slopes = mkl.risk(space, mu, mkl.Logistic()), []
        for e in 1e-5 * np.eye(5):
            ends = [mkl.risk(space, mu.value + d, mkl.Logistic()).value for d in (e, -e)]
            slopes.append((ends[0] - ends[1]) / 2e-5)
        np.testing.assert_allclose(R.grad[mu].toarray().ravel(), slopes, rtol=1e-4)


def test_what_has_no_meaning_is_refused_with_the_reason():
    mu = cp.Variable(5)
    for arguments, message in [
        ((SPACE, mu[:4]), r"shape \(5,\)"),
        ((SPACE, cp.square(mu)), "affine"),
        ((SPACE, mu, None, mu), "scalar"),
        ((POINTS, mu), "non-negative"),
        ((POINTS, np.ones(5), None, 1.0), "its bias"),
    ]:
        with pytest.raises(ValueError, match=message):
            mkl.risk(*arguments)
    with pytest.raises(NotConvexError):
        mkl.solve(cp.Problem(cp.Maximize(mkl.risk(SPACE, mu))))
    large = mkl.KSpace.from_data(*blobs(9000), mkl.KernelBank([RBF()], center=False))
    with pytest.raises(TooLargeError, match='method="mkl"'):
        cp.Problem(cp.Minimize(mkl.risk(large, mu[:1]))).solve(solver="SCS")
