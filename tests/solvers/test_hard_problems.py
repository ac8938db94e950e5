"""Valid problems that are hard for a solver, against hand-written cvxpy or an exact scaling."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_iris

import mkl_cvx as mkl
from marks import ENDS_INACCURATE, STOPS_EARLY
from mkl_cvx.kernels import RBF, Linear
from problems import KERNELS, blobs, by_hand, one_stage, stack

K, Y = stack(30)
SPACE = mkl.KSpace.from_grams(K, Y)
A = SPACE.rows()[0]


def hinge(margins):
    return cp.mean(cp.pos(1 - margins))


def power(margins):
    return cp.abs(1 - margins) ** 1.5


def test_a_power_cone_is_feasible():
    def cone(mu):
        return [cp.PowCone3D(mu[0], mu[3], 0.4, 0.3)]

    found, mu = mkl.solve(mkl.Program(None, mkl.L2(0.02), cone), SPACE), cp.Variable(5, nonneg=True)
    assert found.status == "optimal"
    expected = by_hand(hinge(A @ mu) + 0.01 * cp.sum_squares(mu), cone(mu))
    assert found.objective == pytest.approx(expected, abs=2e-7)


def test_the_lifted_program_on_tied_rows_at_a_tiny_lam():
    X = np.random.default_rng(0).integers(-1, 2, (10, 3)) * 1.0
    grams, y = mkl.KernelBank(KERNELS).fit_transform(X), X[:, 0] > 0
    found = mkl.solve_weighted(
        mkl.Program(penalty=mkl.L1(1e-6)), mkl.KSpace.from_grams(grams, y), "lifted"
    )
    assert found.status == "optimal"
    expected = mkl.formulations.lifted(grams, y, 1e-6, norm=1).solve(solver="HIGHS")
    assert found.objective == pytest.approx(expected, abs=2e-7)


@pytest.mark.parametrize("slack", [1e-2, 1e-4])
def test_a_limit_near_the_least_risk_has_its_large_multiplier(slack):
    mu = cp.Variable(5, nonneg=True)
    most = by_hand(hinge(A @ mu)) + slack
    ours, theirs = mkl.risk(SPACE, mu) <= most, hinge(A @ mu) <= most
    found = mkl.solve(cp.Problem(cp.Minimize(cp.sum(mu)), [ours]), solver="newton")
    assert found.status == "optimal"
    assert found.objective == pytest.approx(by_hand(cp.sum(mu), [theirs]), abs=1e-5)
    assert ours.dual_value == pytest.approx(theirs.dual_value, rel=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_that_a_sample_of_the_rows_may_not_meet(seed):
    """Out of core the solve starts on a sample, whose risk errs by more than the limit's room."""
    (X, y), mu, ends = blobs(500, seed=seed), cp.Variable(5, nonneg=True), []
    for options in ({}, {"memory": 1e6}):
        space = mkl.KSpace.from_data(X, y, KERNELS, **options)
        part = space.where(np.arange(500) % 4 < 2)
        most = mkl.solve(mkl.Program(penalty=mkl.L2(1e-4)), part).risk + 1e-3
        objective = cp.Minimize(mkl.risk(space, mu) + 0.1 * cp.sum_squares(mu))
        ends.append(mkl.solve(cp.Problem(objective, [mkl.risk(part, mu) <= most]), solver="newton"))
        assert most - 1e-6 <= hinge(part.rows()[0] @ mu).value <= most + 1e-8
    assert [end.status for end in ends] == ["optimal"] * 2
    assert ends[0].objective == pytest.approx(ends[1].objective, abs=1e-6)


def test_an_affine_argument_with_an_offset_and_a_shared_intercept():
    rng, z = np.random.default_rng(0), cp.Variable(3)
    W, shift, signs = rng.normal(size=(5, 3)), rng.random(5), np.equal(*Y[np.array(SPACE.pairs())])
    risk = mkl.risk(SPACE, W @ z + shift, intercept=2 * z[0] - 1)
    found = mkl.solve(cp.Problem(cp.Minimize(risk + 0.01 * cp.norm1(z))), solver="newton")
    margins = A @ (W @ z + shift) + (2 * signs - 1) * (2 * z[0] - 1)
    assert found.status == "optimal"
    assert found.objective == pytest.approx(by_hand(hinge(margins) + 0.01 * cp.norm1(z)), abs=2e-7)


def test_an_own_loss_on_points_is_proved_in_any_unit():
    rng, ends = np.random.default_rng(0), []
    X = rng.normal(size=(30, 3))
    targets = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=30)
    grams, mu = mkl.KernelBank([Linear(), RBF(0.3)]).fit_transform(X), cp.Variable(2, nonneg=True)
    expected = by_hand(one_stage(grams, None, mu, power, targets=targets), [cp.sum(mu) == 1], 1e-9)
    for unit in (1e-3, 1, 1e5):
        points = mkl.PointSpace.from_grams(grams, targets=unit * targets, C=unit**0.5)
        ends.append(mkl.solve(mkl.Program(power, constraints=mkl.Simplex()), points))
        assert ends[-1].objective / unit**2 == pytest.approx(expected, rel=1e-6)
    assert {end.status for end in ends} == {"optimal"}


@pytest.mark.parametrize("C", [1e3, 1e7])
def test_large_kernels_and_a_large_c_give_the_hard_margin(C):
    X, y = blobs(20, shift=6)
    grams = 1e6 * mkl.KernelBank(KERNELS).fit_transform(X)
    found = mkl.solve(
        mkl.Program(constraints=mkl.Simplex()), mkl.PointSpace.from_grams(grams, y, C=C)
    )
    mu = cp.Variable(5, nonneg=True)
    expected = by_hand(one_stage(grams / 1e6, y, mu, costs=1e3), [cp.sum(mu) == 1], 1e-9) / 1e6
    assert found.status == "optimal"
    assert found.objective == pytest.approx(expected, rel=1e-5)


@ENDS_INACCURATE
@pytest.mark.parametrize("seed", range(4))
def test_rounding_in_margins_of_tiny_targets_is_no_false_bound(seed):
    """At so large a C the machine interpolates, so the optimum is r'K^-1 r / 2, for r = t - b."""
    rng = np.random.default_rng(seed)
    X, targets = rng.normal(size=(16, 3)), 1e-5 * rng.normal(size=16)
    gram = np.exp(-np.sum((X[:, None] - X) ** 2, axis=2))
    points = mkl.PointSpace.from_grams(gram[:, :, None], targets=targets, C=1e5)
    program = mkl.Program(lambda m: cp.maximum(1 - m, 0.3 * (m - 1)), None, mkl.Simplex())
    found, inverse = mkl.solve(program, points), np.linalg.inv(gram)
    residual = targets - inverse.sum(axis=0) @ targets / inverse.sum()
    assert found.lower_bound <= residual @ inverse @ residual / 2 * (1 + 1e-9)


@STOPS_EARLY
@pytest.mark.parametrize("solver", ["auto", "direct", "primal_dual", "subgradient"])
@pytest.mark.parametrize("space", [SPACE, mkl.PointSpace.from_grams(K, Y)], ids=["pairs", "points"])
def test_no_time_leaves_a_valid_gap_on_every_route(space, solver):
    if solver == "primal_dual" and space is not SPACE:
        solver = "newton"
    program = mkl.Program(penalty=mkl.L2(0.1))
    found, optimum = mkl.solve(program, space, solver, time_limit=1e-9), mkl.solve(program, space)
    assert found.status == "time_limit"
    assert found.lower_bound <= optimum.objective < found.objective


@pytest.mark.parametrize("lam", [0.01, 0.1])
def test_an_optimum_on_the_edge_of_a_losss_domain(lam):
    """In cvxpy the cube forbids margins above 1."""
    X, y = load_iris(return_X_y=True)
    space = mkl.KSpace.from_data(X[50::6], y[50::6])
    found = mkl.solve(mkl.Program(lambda m: (1 - m) ** 3, mkl.L2(lam)), space)
    mu = cp.Variable(space.n_kernels, nonneg=True)
    expected = by_hand(cp.mean((1 - space.rows()[0] @ mu) ** 3) + lam / 2 * cp.sum_squares(mu))
    assert found.status == "optimal"
    assert found.objective == pytest.approx(expected, abs=2e-7)
