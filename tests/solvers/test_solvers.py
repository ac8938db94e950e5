import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
import problems
from marks import STOPS_EARLY
from mkl_cvx.errors import TooLargeError, ZeroWeightsWarning
from mkl_cvx.kernels import RBF, Overlap
from problems import blobs, by_hand, highs_l1, plain_objective, plain_rows, stack

PENALTIES = pytest.mark.parametrize("penalty", [mkl.L2, mkl.L1])
MAY_BE_ZERO = pytest.mark.filterwarnings("ignore::mkl_cvx.errors.ZeroWeightsWarning")
L2 = mkl.Program(penalty=mkl.L2(0.01))


def optimum(A, penalty, lam):
    if penalty is mkl.L1:
        return highs_l1(A, lam)
    mu = cp.Variable(A.shape[1], nonneg=True)
    return by_hand(len(A) * lam / 2 * cp.sum_squares(mu) + cp.sum(cp.pos(1 - A @ mu))) / len(A)


def assert_agree(first, second):
    assert first.status == second.status == "optimal"
    assert (
        max(first.lower_bound, second.lower_bound) <= min(first.objective, second.objective) + 1e-8
    )


@MAY_BE_ZERO
@PENALTIES
@pytest.mark.parametrize("lam", 10.0 ** np.arange(-6, 4))
def test_bounds_enclose_an_independent_optimum(penalty, lam):
    seed = int(np.log10(lam)) + 6
    K, y = stack(30 + 7 * seed, classes=2 + seed % 3, seed=seed, shift=1 + seed % 4)
    A, space = plain_rows(K, y), mkl.KSpace.from_grams(K, y)
    best = optimum(A, penalty, lam)
    for solver in ("auto", "direct"):
        s = mkl.solve(mkl.Program(penalty=penalty(lam)), space, solver)
        assert (s.status, s.certificate) == ("optimal", "formula")
        assert s.lower_bound - 1e-9 <= best <= s.objective + 1e-9
        assert 0 <= s.gap <= 1e-7
        assert s.objective == pytest.approx(plain_objective(A, s.mu, penalty, lam), abs=1e-12)
        assert s.mu.min() >= 0


@MAY_BE_ZERO
@pytest.mark.parametrize("seed", range(36))
def test_awkward_kernels_and_points(seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(rng.choice([2, 3, 9, 50]), seed=seed, shift=rng.choice([0, 2, 9]))
    X = np.round(X / 2) if seed % 2 else X  # duplicate points, some with both labels
    K = mkl.KernelBank([*problems.KERNELS, Overlap()], center=seed % 5 > 0).fit_transform(X)
    K = [
        K * 10.0 ** rng.integers(-8, 9, 6),
        K * 1e8,
        K * 1e-8,
        np.dstack([K, K]),
        np.dstack([K, np.ones(K.shape[:2]), np.zeros(K.shape[:2])]),
        K[..., :1],
    ][seed // 6]
    program = mkl.Program(penalty=[mkl.L1, mkl.L2][seed % 3 % 2](10 ** rng.uniform(-5, 1)))
    space = mkl.KSpace.from_grams(K, y)
    assert_agree(mkl.solve(program, space), mkl.solve(program, space, "direct"))


@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
def test_two_points_have_a_closed_form(solver, scale):
    K, lam = scale * np.array([[1.0, -1], [-1, 1]]), 0.5 * scale
    s = mkl.solve(mkl.Program(penalty=mkl.L1(lam)), mkl.KSpace.from_grams([K], [0, 1]), solver)
    assert s.mu[0] * scale == pytest.approx(1, abs=1e-6)
    assert s.objective == pytest.approx(0.25, abs=1e-7)


@pytest.mark.parametrize("solver", ["auto", "direct"])
def test_unused_kernels_have_exact_zeros(solver):
    s = mkl.solve(mkl.Program(penalty=mkl.L1(0.05)), problems.space(), solver)
    assert 0 < np.count_nonzero(s.mu) < 5
    assert s.mu[s.mu > 0].min() > 1e-3
    assert s.weights == dict(zip(["K0", "K1", "K2", "K3", "K4"], s.mu, strict=True))


def test_to_cvxpy_is_the_same_problem():
    space = problems.space()
    problem, mu = L2.to_cvxpy(space)
    s = mkl.solve(L2, space)
    assert problem.solve(solver=cp.CLARABEL) == pytest.approx(s.objective, abs=1e-7)
    np.testing.assert_allclose(mu.value, s.mu, atol=1e-3)


@STOPS_EARLY
@pytest.mark.parametrize("batch_size", [None, 128])
@pytest.mark.parametrize(("penalty", "within"), [(mkl.L2, 1e-4), (mkl.L1, 1e-3)])
def test_subgradient_reference(penalty, within, batch_size):
    K, y = stack(60, seed=3)
    program, space = mkl.Program(penalty=penalty(0.01)), mkl.KSpace.from_grams(K, y)
    s = mkl.solve(program, space, "subgradient", batch_size=batch_size)
    best = optimum(plain_rows(K, y), penalty, 0.01)
    assert s.lower_bound - 1e-9 <= best <= s.objective + 1e-9 <= best + within
    assert (s.status == "optimal") == (s.gap <= 1e-7)
    assert np.all(np.diff(s.history[:, 2]) <= 0)
    assert s.history[-1, 2] == s.objective < s.history[0, 2]


@STOPS_EARLY
def test_mini_batches_are_seeded():
    options = {"batch_size": 8, "max_iter": 150}
    a, b, c = (
        mkl.solve(L2, problems.space(), "subgradient", random_state=seed, **options).mu
        for seed in (1, 1, 2)
    )
    assert np.array_equal(a, b)
    assert not np.array_equal(a, c)


@STOPS_EARLY
@pytest.mark.parametrize("constraints", [None, mkl.Simplex()])
@pytest.mark.parametrize(
    ("solver", "limit", "status"),
    [
        ("direct", {"max_iter": 2}, "iteration_limit"),
        ("direct", {"time_limit": 1e-6}, "time_limit"),
        ("auto", {"time_limit": 1e-6}, "time_limit"),
    ],
)
def test_an_early_stop_is_feasible_with_a_valid_gap(solver, limit, status, constraints):
    program, space = mkl.Program(penalty=mkl.L2(0.01), constraints=constraints), problems.space()
    s = mkl.solve(program, space, solver, **limit)
    assert s.status == status
    assert s.lower_bound <= mkl.solve(program, space).objective <= s.objective
    assert s.objective == pytest.approx(program.objective(space, s.mu))
    assert constraints is None or s.mu.sum() == pytest.approx(1, abs=1e-8)


@STOPS_EARLY
def test_a_tolerance_out_of_reach_is_not_called_optimal():
    s = mkl.solve(L2, problems.space(), "subgradient", max_iter=3)
    assert s.status == "iteration_limit"
    assert s.gap > 1e-7


def test_a_sample_says_so_and_can_be_evaluated_on_all_pairs():
    K, y = stack()
    space = mkl.KSpace.from_grams(K, y)
    s = mkl.solve(L2, space.sample(100, random_state=0))
    assert "optimal for this sample of 100 of the 780 pairs" in str(s)
    assert s.evaluate(space) == pytest.approx(plain_objective(plain_rows(K, y), s.mu, mkl.L2, 0.01))
    assert s.evaluate(space) > mkl.solve(L2, space).objective


def test_cross_check_reports_agreement():
    check = mkl.cross_check(L2, problems.space())
    assert list(check.solutions) == ["auto", "direct", "subgradient"]
    assert check.consistent
    assert check.objective_spread < 1e-5
    assert check.weight_spread < 1e-2
    assert "are consistent" in str(check)


def test_zero_weights_warn_exactly_from_lam_max():
    K, y = stack()
    space, top = mkl.KSpace.from_grams(K, y), 2 * plain_rows(K, y).mean(axis=0).max()
    assert mkl.lam_max(space) == pytest.approx(top)
    assert mkl.solve(mkl.Program(penalty=mkl.L1(0.99 * top)), space).mu.any()
    for solver in ("auto", "direct"):
        with pytest.warns(ZeroWeightsWarning, match="lam_max.*centre"):
            mkl.solve(mkl.Program(penalty=mkl.L1(1.01 * top)), space, solver)


@pytest.mark.parametrize("lam", [0, -1, np.nan, np.inf])
def test_lam_must_be_positive(lam):
    with pytest.raises(ValueError, match="lam must be positive"):
        mkl.L2(lam)


def test_a_direct_solve_too_big_for_memory_is_refused():
    bank = mkl.KernelBank([RBF()], center=False)
    with pytest.raises(TooLargeError, match='GB.*solver="auto"'):
        mkl.solve(L2, mkl.KSpace.from_data(*blobs(9000), bank), "direct")


def test_the_callers_arrays_are_never_written():
    X, y = blobs()
    K, w = np.ascontiguousarray(stack()[0]), np.full(40, 0.5)
    for array in (X, y, K, w):
        array.flags.writeable = False
    a = mkl.solve(L2, mkl.KSpace.from_grams(K, y).weighted(w))
    b = mkl.solve(L2, mkl.KSpace.from_data(X, y, problems.KERNELS).weighted(w), "direct")
    assert_agree(a, b)
