"""Programs with more kernels in use than Newton's method takes on."""

import signal
import threading
import tracemalloc

import clarabel
import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize, nnls

import mkl_cvx as mkl
from marks import STOPS_EARLY
from mkl_cvx.kernels import Linear, per_feature
from mkl_cvx.solvers.qp import nonnegative_qp
from problems import by_hand, highs_l1, plain_objective


def genes(n, p, kind="normal", **options):
    rng, y = np.random.default_rng(n + p), np.arange(n) % 2
    X = rng.normal(size=(n, p))
    X[:, :5] += y[:, None]
    if kind == "correlated":
        X += rng.normal(size=(n, 3)) @ rng.normal(size=(3, p))
    if kind == "tied":  # discrete features, with repeated points and repeated kernels
        X = np.sign(X)
        X[:2] = [[-1], [1]]
        X[-4:], X[:, -10:] = X[2:6], X[:, :10]
    return mkl.KSpace.from_data(X, y, per_feature(Linear(), p), **options)


def solved_wide(program, space, solver="primal_dual"):
    s = mkl.solve(program, space, solver)
    assert "primal_dual" in s.solver
    assert s.objective == pytest.approx(s.evaluate(space), abs=1e-12)
    return s


@pytest.mark.parametrize("lam", [1e-4, 0.01, 10])
def test_the_duals_of_a_dense_solution_prove_it(lam):
    space = genes(40, 900)
    s = solved_wide(mkl.Program(penalty=mkl.L2(lam)), space, "auto")
    (A, c), alpha = space.rows(), s.duals(space)
    assert s.status == "optimal"
    assert np.all((alpha >= 0) & (alpha <= c))
    bound = alpha.sum() - np.sum(np.maximum(alpha @ A, 0) ** 2) / (2 * lam)
    assert bound == pytest.approx(s.lower_bound, abs=1e-12)
    assert plain_objective(A, s.mu, mkl.L2, lam) - bound <= 1e-7
    assert not s.mu[alpha @ A < -1e-3 * np.abs(alpha @ A).max()].any()


@pytest.mark.parametrize("lam", [1e-4, 0.05])
@pytest.mark.parametrize("kind", ["normal", "correlated", "tied"])
def test_l1_matches_highs(kind, lam):
    space = genes(26, 320, kind)
    s, A = solved_wide(mkl.Program(penalty=mkl.L1(lam)), space), space.rows()[0]
    assert s.status == "optimal"
    assert s.objective == pytest.approx(highs_l1(A, lam), abs=1e-7)
    assert np.max(s.duals(space) @ A) <= lam / 2 * (1 + 1e-12)
    assert np.count_nonzero(s.mu) < 200


@pytest.mark.parametrize(
    "program",
    [
        mkl.Program(mkl.Hinge(0.5), mkl.L1(0.01) + mkl.Prior(0.1)),
        mkl.Program(penalty=mkl.L2(0.1), constraints=mkl.Simplex(3)),
        mkl.Program(penalty=mkl.L1(0.05), intercept=True, nonneg=False),
        mkl.Program(mkl.Logistic(), mkl.L2(0.01)),
        mkl.Program(mkl.SquaredHinge(), mkl.L2(0.1), mkl.Bounds(upper=0.05), intercept=True),
        mkl.Program(mkl.Squared(), lambda mu: 0.1 * cp.norm(mu, 2)),
        mkl.Program(lambda m: cp.huber(cp.pos(1 - m), 0.5), mkl.L2(1)),
    ],
    ids=repr,
)
def test_any_program_matches_cvxpy_on_streamed_weighted_rows_with_offsets(program):
    rng = np.random.default_rng(1)
    X, T = rng.normal(size=(14, 60)), rng.normal(size=(14, 14))
    options = {"targets": T + T.T, "point_weights": rng.random(14), "memory": 1e4, "tile": 8}
    space = mkl.KSpace.from_data(X, None, per_feature(Linear(), 60), **options)
    s, problem = solved_wide(program, space), program.to_cvxpy(space)[0]
    optimum = by_hand(problem.objective.expr, problem.constraints)
    assert s.status == "optimal"
    assert s.lower_bound - 1e-9 <= optimum <= s.objective + 1e-9


def test_a_smooth_loss_takes_the_hessian_of_its_working_kernels_only():
    space = genes(24, 2500, memory=4e7)  # the whole Hessian takes 5e7 bytes
    tracemalloc.start()
    s = mkl.solve(mkl.Program(mkl.Logistic(), mkl.L1(0.1)), space)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    A = space.rows()[0]

    def objective(mu):
        margins = A @ mu
        slopes = 0.05 - (1 / (1 + np.exp(margins))) @ A / len(A)
        return 0.05 * mu.sum() + np.logaddexp(0, -margins).mean(), slopes

    options = {"bounds": [(0, None)] * 2500, "jac": True, "tol": 1e-13}
    assert s.status == "optimal"
    assert s.solver == "newton"
    assert s.objective == pytest.approx(
        minimize(objective, np.zeros(2500), **options).fun, abs=1e-7
    )
    assert peak < 4e7


@STOPS_EARLY
def test_memory_stays_within_the_budget_and_a_limit_leaves_a_valid_gap():
    program, space = mkl.Program(penalty=mkl.L2(0.01)), genes(60, 4000, memory=4e7)
    tracemalloc.start()
    s = mkl.solve(program, space, max_iter=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 4e7
    assert s.status == "iteration_limit"
    assert s.objective == pytest.approx(s.evaluate(space), abs=1e-12)
    assert s.objective < 0.5


def test_a_path_goes_on_when_its_solutions_grow_dense():
    program, space = mkl.Program(penalty=mkl.L1(1) + mkl.L2(1)), genes(30, 1500)
    path = mkl.solve_path(program, space, [0.5, 0.002])
    assert ["primal_dual" in s.solver for s in path] == [False, True]
    for s in path:
        assert s.status == "optimal"
        assert s.objective == pytest.approx(mkl.solve(s.program, space).objective, abs=1e-7)


def test_ctrl_c_abandons_clarabel(monkeypatch):
    started, released, ended = threading.Event(), threading.Event(), threading.Event()

    class Slow:
        def __init__(self, *_):
            pass

        def set_termination_callback(self, callback):
            self.should_stop = callback

        def solve(self):
            started.set()
            signal.raise_signal(signal.SIGINT)
            if released.wait(10) and self.should_stop(None):
                ended.set()

    monkeypatch.setattr(clarabel, "DefaultSolver", Slow)
    # A process that is started in the background ignores SIGINT.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            mkl.solve(mkl.Program(penalty=mkl.L2(1)), genes(40, 200), "direct")
    finally:
        signal.signal(signal.SIGINT, handler)
    assert started.is_set()
    released.set()
    assert ended.wait(10)


@pytest.mark.parametrize("rows", [150, 400])
def test_a_large_nonnegative_qp_matches_nnls(rows):
    rng = np.random.default_rng(rows)
    B, b = rng.normal(size=(rows, 300)) + 2 * rng.normal(size=(rows, 1)), rng.normal(size=rows)
    B, b = np.vstack([B, 1e-3 * np.eye(300)]), np.append(b, np.zeros(300))
    x = rng.random(300)
    y, (expected, distance) = nonnegative_qp(B.T @ B, (B @ x - b) @ B, x), nnls(B, b, maxiter=9000)
    assert np.linalg.norm(B @ y - b) == pytest.approx(distance, rel=1e-9)
    np.testing.assert_array_equal(y > 0, expected > 0)
