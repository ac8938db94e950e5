"""Own losses, own variables, signed weights, the stochastic baseline, and looking inside."""

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
import problems
from marks import ENDS_INACCURATE, STOPS_EARLY
from mkl_cvx.errors import UnboundedError
from problems import by_hand

L2 = mkl.L2(0.01)
LOSSES = {
    "hinge": lambda m: cp.pos(1 - m),
    "huber": lambda m: cp.huber(cp.pos(1 - m), 0.5),
    "two slopes": lambda m: cp.maximum(1 - m, 0.3 * (m - 1)),
    "three kinks": lambda m: cp.pos(1 - m) + cp.pos(0.2 - m) + 0.1 * cp.abs(m),
    "exp": lambda m: cp.exp(-m),
    "power": lambda m: cp.pos(1 - m) ** 1.5,
}


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("penalty", [L2, mkl.L1(0.01)], ids=repr)
def test_own_losses_are_proved_without_handing_every_row_to_clarabel(loss, penalty):
    space, mu = problems.space(45), cp.Variable(5, nonneg=True)
    solution = mkl.solve(mkl.Program(LOSSES[loss], penalty), space)
    optimum = by_hand(penalty.expression(mu) + cp.mean(LOSSES[loss](space.rows()[0] @ mu)))
    assert (solution.status, solution.solver) == ("optimal", "newton")
    assert solution.lower_bound - 1e-8 <= optimum <= solution.objective + 1e-8


def test_an_own_hinge_out_of_core_matches_the_built_in_one():
    space = problems.space(400, memory=1e6)
    own, built_in = (mkl.solve(mkl.Program(f, L2), space) for f in (LOSSES["hinge"], mkl.Hinge()))
    assert own.status == "optimal"
    assert own.objective == pytest.approx(built_in.objective, abs=1e-7)


def test_a_few_huge_rows_decide_the_optimum_of_a_steep_loss():
    A = np.random.default_rng(0).normal(0.5, 1, size=(60_000, 2))
    A[:300] *= np.geomspace(1, 3000, 300)[:, None]
    solution = mkl.solve(mkl.Program(LOSSES["exp"], L2), mkl.KSpace.from_rows(A))
    slope = 0.01 * solution.mu - np.exp(-A @ solution.mu) @ A / len(A)
    assert solution.status == "optimal"
    assert np.abs(np.where(solution.mu > 0, slope, np.minimum(slope, 0))).max() < 0.05
    assert solution.objective < 1


@pytest.mark.parametrize(
    "loss",
    [
        lambda m: cp.sum_largest(cp.pos(1 - m), 185) / 185,
        lambda m: cp.inv_pos(m + 3),
        lambda m: cp.pos(np.linspace(0, 1, m.size) - m),
    ],
)
def test_a_loss_that_is_not_one_formula_everywhere_goes_to_direct(loss):
    space, mu = problems.space(20), cp.Variable(5, nonneg=True)
    solution = mkl.solve(mkl.Program(loss, L2), space)
    optimum = by_hand(L2.expression(mu) + cp.mean(loss(space.rows()[0] @ mu)))
    assert (solution.status, solution.solver) == ("optimal", "direct")
    assert solution.objective == pytest.approx(optimum, abs=2e-7)


@pytest.mark.parametrize("loss", [mkl.Hinge(), mkl.Logistic()])
def test_a_matrix_variable_of_ones_own(loss):
    space, S = problems.space(30), cp.Variable((2, 2), PSD=True)
    program = mkl.Program(
        loss,
        L2 + (lambda mu: 0.05 * cp.trace(S)),
        lambda mu: [S[0, 1] == mu[0], S[0, 0] >= cp.sum(mu[1:])],
    )
    solution = mkl.solve(program, space)
    assert solution.status == "optimal"
    assert S.value is None
    assert solution.value(S)[1, 0] == pytest.approx(solution.mu[0], abs=1e-7)
    problem, _ = program.to_cvxpy(space)
    assert solution.objective == pytest.approx(problem.solve(cp.CLARABEL), abs=1e-6)
    with pytest.raises(ValueError, match="that very object"):
        solution.value(cp.Variable())


@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize("loss", [mkl.Hinge(), mkl.Logistic()])
def test_an_unbounded_variable_is_named_as_the_cause(loss, solver):
    t = cp.Variable()
    program = mkl.Program(loss, lambda mu: 0.1 * t, lambda mu: [mu >= t])
    with pytest.raises(UnboundedError, match="variable of your own"):
        mkl.solve(program, problems.space(), solver)


@pytest.mark.parametrize("loss", [mkl.Hinge(), LOSSES["huber"], mkl.Logistic()])
def test_own_constraints_leave_exact_zeros(loss):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    Z = rng.normal(size=(60, 12)) + np.outer(2 * y - 1, np.arange(12) < 6)
    program = mkl.Program(loss, mkl.L1(0.2), lambda mu: [mu <= 0.2 * cp.sum(mu)])
    solution = mkl.solve(program, mkl.KSpace.from_grams(Z[:, None] * Z[None], y))
    assert solution.status == "optimal"
    assert solution.mu.any()
    assert not solution.mu[6:].any()


def test_signed_least_squares_is_ridge_regression():
    space = problems.space()
    A = space.rows()[0]
    expected = np.linalg.solve(2 * A.T @ A / len(A) + 0.01 * np.eye(5), 2 * A.mean(axis=0))
    solution = mkl.solve(mkl.Program(mkl.Squared(), L2, nonneg=False), space)
    assert expected.min() < 0
    np.testing.assert_allclose(solution.mu, expected, atol=1e-5)


@STOPS_EARLY
def test_signed_weights_are_non_negative_ones_on_both_signs_of_each_kernel():
    A = problems.space().rows()[0] * [1, -1, 1, 1, -1]
    space, program = mkl.KSpace.from_rows(A), mkl.Program(penalty=mkl.L1(0.01), nonneg=False)
    optimum = problems.highs_l1(np.hstack([A, -A]), 0.01)
    assert mkl.solve(program, space).objective == pytest.approx(optimum, abs=1e-7)
    reference = mkl.solve(program, space, "subgradient", max_iter=1000)
    assert reference.lower_bound <= optimum <= reference.objective <= optimum + 1e-3
    assert mkl.lam_max(space, program) == pytest.approx(2 * np.abs(A.mean(axis=0)).max())


def test_a_negative_lower_bound_is_refused_unless_weights_are_signed():
    terms, space = {"penalty": L2, "constraints": mkl.Bounds(-0.01, 10)}, problems.space()
    space = mkl.KSpace.from_rows(space.rows()[0] * [1, 1, -1, 1, 1])
    with pytest.raises(ValueError, match="nonneg=False"):
        mkl.solve(mkl.Program(**terms), space)
    assert mkl.solve(mkl.Program(**terms, nonneg=False), space).mu.min() == pytest.approx(-0.01)


@pytest.mark.parametrize("constraints", [None, mkl.NormBall(1e3)])
def test_a_reduced_cost_is_the_slope_along_an_unused_kernel(constraints):
    space, program = problems.space(), mkl.Program(mkl.Logistic(), mkl.L1(0.05), constraints)
    frame = mkl.solve(program, space).to_frame()
    mu = frame.weight.to_numpy()
    slopes = [program.objective(space, mu + 1e-7 * e) for e in np.eye(5)]
    slopes = (np.array(slopes) - program.objective(space, mu)) / 1e-7
    assert list(frame.index) == space.names
    assert slopes.max() > 1e-3
    np.testing.assert_allclose(frame.reduced_cost, slopes, atol=1e-4)


def test_the_pairs_on_the_kink_and_each_points_loss_match_brute_force():
    K, y = problems.stack(90)
    space = mkl.KSpace.from_grams(K, y, tile=32)
    solution = mkl.solve(mkl.Program(penalty=mkl.L1(0.01)), space)
    margins = np.where(y[:, None] == y, 1, -1) * (K @ solution.mu)
    expected = np.argwhere(np.triu(np.abs(margins - 1) < 1e-6, 1))
    assert len(expected) >= np.count_nonzero(solution.mu) > 0
    np.testing.assert_array_equal(solution.kink_pairs(space)[["i", "j"]], expected)
    losses = np.maximum(1 - margins, 0) * (1 - np.eye(90))
    np.testing.assert_allclose(solution.point_losses(space), losses.sum(axis=1) / (90 * 89))


@pytest.mark.parametrize("loss", [mkl.Hinge(), mkl.Logistic(), LOSSES["huber"]])
def test_a_warm_start_from_anywhere_reaches_the_same_optimum(loss):
    space, program = problems.space(100), mkl.Program(loss, L2, mkl.Bounds(0, 0.3))
    earlier = mkl.solve(mkl.Program(penalty=mkl.L1(1e-3), nonneg=False), problems.space(seed=1))
    warm = mkl.solve(program, space, warm_start=earlier)
    assert warm.status == "optimal"
    assert warm.objective == pytest.approx(mkl.solve(program, space).objective, abs=1e-7)
    with pytest.raises(ValueError, match="same kernels"):
        mkl.solve(program, mkl.KSpace.from_rows(np.ones((3, 2))), warm_start=earlier)


@STOPS_EARLY
def test_pegasos_takes_the_textbooks_steps():
    a, mu = np.array([0.3, -0.2, 0.1]), np.zeros(3)
    for t in range(1, 31):
        mu = np.maximum(mu - (0.05 * mu - a * (a @ mu < 1)) / (0.05 * t), 0)
    space, program = mkl.KSpace.from_rows([a, a]), mkl.Program(penalty=mkl.L2(0.05))
    np.testing.assert_allclose(mkl.solve(program, space, "pegasos", max_iter=30).mu, mu)


@STOPS_EARLY
def test_pegasos_nears_the_optimum_is_seeded_and_claims_no_proof():
    space, program = problems.space(), mkl.Program(penalty=L2)
    first, again, other = (
        mkl.solve(program, space, "pegasos", max_iter=1500, random_state=seed) for seed in (0, 0, 1)
    )
    assert 0 < first.objective - mkl.solve(program, space).objective < 5e-3
    assert (first.status, first.certificate) == ("iteration_limit", "trivial")
    assert np.array_equal(first.mu, again.mu)
    assert not np.array_equal(first.mu, other.mu)


@ENDS_INACCURATE
def test_alternating_is_not_stationary_if_its_half_steps_were_not_proved():
    space, program = problems.space(15), mkl.Program(mkl.Logistic(), L2, mkl.Simplex())
    assert mkl.solve_weighted(program, space).status == "stationary"
    assert mkl.solve_weighted(program, space, tol=1e-17, max_iter=30).status == "inaccurate"


@ENDS_INACCURATE
@pytest.mark.parametrize("solver", ["auto", "direct"])
def test_a_loss_that_overflows_everywhere_is_not_called_infeasible(solver):
    program = mkl.Program(LOSSES["exp"], L2, mkl.Bounds(1, 2))
    solution = mkl.solve(program, mkl.KSpace.from_rows([[-1e7], [1.0]]), solver)
    assert (solution.status, solution.objective) == ("inaccurate", np.inf)
    assert 1 <= solution.mu[0] <= 2
