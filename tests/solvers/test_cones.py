"""Terms that nobody foresaw, on few kernels and on a working set of many, against plain cvxpy."""

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Linear, per_feature
from problems import blobs, by_hand, space

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


def linear(p, seed=0, n=30, binary=False):
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    X = rng.normal(size=(n, p)) + rng.uniform(0, 1.5, p) * y[:, None]
    return mkl.KSpace.from_data(1.0 * (X > 0.3) if binary else X, y, per_feature(Linear(), p))


def assert_as_cvxpy(program, rows, solver):
    problem = program.to_cvxpy(rows)[0]
    s, optimum = mkl.solve(program, rows), by_hand(problem.objective.expr, problem.constraints)
    assert (s.status, s.solver) == ("optimal", solver)
    assert s.lower_bound - 1e-8 <= optimum <= s.objective + 1e-8
    return s, problem


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("seed", range(2))
def test_a_variable_behind_a_dense_matrix(seed, scale):
    rng, rows = np.random.default_rng(seed), linear(12, seed)
    B, z = scale * rng.uniform(size=(12, 5)), cp.Variable(5)
    tied = mkl.Program(None, lambda mu: 0.005 * cp.sum_squares(scale * z), lambda mu: [mu == B @ z])
    s = assert_as_cvxpy(tied, rows, "newton")[0]
    np.testing.assert_allclose(B @ s.value(z), s.mu, atol=1e-8)
    W, v = scale * rng.normal(size=(12, 60)), cp.Variable(60)
    near = mkl.Program(
        None, lambda mu: cp.sum_squares(mu - W @ v) + 0.01 * cp.sum_squares(scale * v)
    )
    assert_as_cvxpy(near, rows, "newton")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "atom", [cp.normNuc, cp.sigma_max, lambda M: cp.lambda_max(M[:, :3] + M[:, :3].T)]
)
def test_a_semidefinite_penalty(atom, seed):
    program = mkl.Program(penalty=lambda mu: 0.02 * atom(cp.reshape(mu, (3, 4), order="C")))
    assert_as_cvxpy(program, linear(12, seed), "newton")


def variants(p):
    cap, groups = cp.Variable(), {k: list(range(k, k + 5)) for k in range(0, p, 5)}
    return {
        "simplex": mkl.Program(constraints=mkl.Simplex()),
        "floor": mkl.Program(None, mkl.L2(0.1), mkl.Bounds(0.001, 0.05)),
        "intercept": mkl.Program(None, mkl.L1(0.1), intercept=True),
        "signed": mkl.Program(None, mkl.L1(0.1), nonneg=False),
        "groups": mkl.Program(None, mkl.GroupLasso(0.1, groups)),
        "3-norm": mkl.Program(None, lambda mu: 0.1 * cp.norm(mu, 3)),
        "fused": mkl.Program(None, lambda mu: 0.05 * (cp.tv(mu) + cp.sum(mu))),
        "cap": mkl.Program(None, lambda mu: cap, lambda mu: [mu <= cap]),
        "exponential": mkl.Program(None, lambda mu: cp.log_sum_exp(3 * mu) + 0.05 * cp.sum(mu)),
        "tail": mkl.Program(mkl.CVaR(0.9), mkl.L1(0.1)),
        "kinked": mkl.Program(lambda m: cp.maximum(1 - m, 0.3 * (m - 1)), None, mkl.Simplex()),
        "kinked and curved": mkl.Program(lambda m: cp.pos(1 - m) + cp.square(m) / 9, mkl.L1(0.1)),
    }


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", variants(5))
def test_a_working_set_of_kernels_reaches_the_optimum_over_all(name, binary):
    solver = "newton"
    assert_as_cvxpy(variants(110)[name], linear(110, n=22, binary=binary), solver)


def test_thousands_of_rows_tied_on_the_kink():
    X, y = blobs(90, d=4)
    X[:, 0] = y ^ (np.arange(90) % 6 == 0)
    rows = mkl.KSpace.from_data(X, y, per_feature([RBF(0.5), RBF(5), Linear()], 4))
    s = assert_as_cvxpy(mkl.Program(None, mkl.L2(0.01), intercept=True), rows, "newton")[0]
    assert np.sum(np.abs(s.margins(rows) - 1) < 1e-6) > 1000


@pytest.mark.parametrize("on_points", [False, True])
def test_constraint_duals_are_cvxpys(on_points):
    rows = space(24)
    rows = mkl.PointSpace(rows.kernels, rows.labels) if on_points else rows
    rules = [mkl.Simplex(0.5), mkl.NormBall(9), lambda mu: [mu <= 0.2, mu[0] >= 0.15]]
    program = mkl.Program(mkl.Logistic(), mkl.L2(0.1), rules)
    s, problem = mkl.solve(program, rows, tol=1e-10), program.to_cvxpy(rows)[0]
    by_hand(problem.objective.expr, problem.constraints)
    assert len(s.constraint_duals) == 4
    assert abs(s.constraint_duals[0]) > 0.01
    for ours, constraint in zip(s.constraint_duals, problem.constraints, strict=False):
        np.testing.assert_allclose(ours, constraint.dual_value, atol=1e-3 if on_points else 1e-5)
    assert mkl.solve(mkl.Program(penalty=mkl.L2(1)), rows).constraint_duals == []


@pytest.mark.parametrize("loss", [mkl.Hinge(0.5), mkl.Logistic()], ids=repr)
@pytest.mark.parametrize("level", [0.7, 0.95, 1.0])
def test_cvar_is_the_mean_of_the_largest_losses(level, loss):
    rows, mu = space(25, classes=2), cp.Variable(5, nonneg=True)
    A, count = rows.rows()[0], round(level * 300)
    s = mkl.solve(mkl.Program(mkl.CVaR(level, loss), mkl.L2(0.01)), rows)
    worst = cp.sum_largest(loss.expression(A @ mu), count) / count
    assert (s.status, s.solver) == ("optimal", "newton" if loss.kink else "direct")
    assert s.objective == pytest.approx(by_hand(worst + 0.005 * cp.sum_squares(mu)), abs=1e-7)
    assert s.risk == pytest.approx(np.sort(loss.value(A @ s.mu))[-count:].mean(), abs=1e-7)


def test_an_own_kink_far_from_zero():
    rows, far = space(16), mkl.Program(lambda m: cp.pos(1e5 - m), mkl.L1(0.01))
    built_in = mkl.solve(mkl.Program(mkl.Hinge(1e5), mkl.L1(0.01)), rows, tol=1e-3)
    assert mkl.solve(far, rows, tol=1e-3).objective == pytest.approx(built_in.objective, abs=2e-3)


def test_an_optimum_at_which_every_row_ties():
    """At mu = 0 every row ties, and CVaR's threshold is the whole objective."""
    with pytest.warns(mkl.errors.ZeroWeightsWarning):
        s = mkl.solve(mkl.Program(mkl.CVaR(0.3), mkl.L2(0.01)), space(60))
    assert (s.status, s.objective) == ("optimal", pytest.approx(1, abs=1e-9))


def test_cvar_of_a_smooth_loss_ignores_points_of_weight_zero():
    rng, y = np.random.default_rng(5), np.arange(24) % 2
    X, weights = rng.normal(y, size=(3, 24)), np.r_[0, 0, rng.uniform(0.1, 3, 22)]
    K, program = (
        np.einsum("ki,kj->ijk", X, X),
        mkl.Program(mkl.CVaR(0.9, mkl.Logistic()), mkl.L2(1)),
    )
    found, expected = (
        mkl.solve(program, mkl.KSpace.from_grams(K[k:, k:], y[k:], point_weights=weights[k:]))
        for k in (0, 2)
    )
    assert found.status == "optimal"
    assert found.objective == pytest.approx(expected.objective, abs=2e-7)
