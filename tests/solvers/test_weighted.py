import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import mkl_cvx as mkl
from marks import STOPS_EARLY
from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.solvers.weighted.point_weights import best_point_weights
from problems import KERNELS, blobs, by_hand, stack

N = 24
K, Y = stack(N, seed=2, shift=1.5)
SPACE = mkl.KSpace.from_grams(K, Y)
SIGNS = np.where(Y[:, None] == Y, 1.0, -1.0)
OTHERS = ~np.eye(N, dtype=bool)
L2 = mkl.Program(penalty=mkl.L2(0.01))
PROGRAMS = [
    L2,
    mkl.Program(penalty=mkl.L1(0.01)),
    mkl.Program(mkl.SquaredHinge(), mkl.L2(0.01)),
    mkl.Program(penalty=lambda mu: 0.01 * cp.norm(mu, 3), constraints=mkl.Simplex()),
    mkl.Program(penalty=mkl.L2(0.01), intercept=True),
]


def test_unit_weights_give_the_plain_program():
    weighted = mkl.solve(L2, SPACE.weighted(np.ones(N)))
    assert weighted.objective == pytest.approx(mkl.solve(L2, SPACE).objective, abs=1e-8)


def test_given_weights_match_the_formula_and_the_reference():
    w, mu = np.linspace(0.1, 1, N), cp.Variable(5, nonneg=True)
    rows = (K * (SIGNS * w)[..., None])[OTHERS]
    expected = by_hand(0.005 * cp.sum_squares(mu) + cp.mean(cp.pos(1 - rows @ mu)))
    for s in mkl.cross_check(L2, SPACE.weighted(w)).solutions.values():
        assert s.objective == pytest.approx(
            expected, abs=1e-4 if s.solver == "subgradient" else 1e-7
        )


@pytest.mark.parametrize("intercept", [0, 0.4, -1.5, 1])
@pytest.mark.parametrize("loss", [mkl.Hinge(), mkl.Logistic(), mkl.Squared()], ids=repr)
def test_the_w_step_beats_a_fine_grid(loss, intercept):
    mu = np.array([2.0, 0, 1, 3, 0])

    def risks(w):
        return (loss.value(SIGNS * (w * (K @ mu) + intercept)) * OTHERS).sum(axis=0)

    found = risks(best_point_weights(mkl.Program(loss), SPACE, mu, intercept))
    assert np.all(found <= np.min([risks(w) for w in np.linspace(0, 1, 500)], axis=0) + 1e-9)


@STOPS_EARLY
@pytest.mark.parametrize(
    ("solver", "within"), [("auto", 1e-7), ("direct", 1e-7), ("subgradient", 1e-3)]
)
@pytest.mark.parametrize("program", PROGRAMS[:2], ids=repr)
def test_lifted_matches_its_literal_program(program, solver, within):
    mu, V = cp.Variable(5), cp.Variable((N, 5), nonneg=True)
    losses = [cp.sum(cp.pos(1 - (K[:, j] * SIGNS[:, j, None])[OTHERS[j]] @ V[j])) for j in range(N)]
    objective = program.penalty.expression(mu) + sum(losses) / OTHERS.sum()
    expected = by_hand(objective, [V[j] <= mu for j in range(N)])
    s = mkl.solve_weighted(program, SPACE, "lifted", solver=solver, max_iter=2000)
    assert s.lower_bound - 1e-9 <= expected <= s.objective + 1e-9 <= expected + within
    assert np.all((s.V >= 0) & (s.mu + 1e-12 >= s.V))
    risk = np.maximum(1 - SIGNS * np.einsum("ijk,jk->ij", K, s.V), 0)[OTHERS].mean()
    assert s.risk == pytest.approx(risk)


@pytest.mark.parametrize("space", [SPACE, SPACE.sample(150, random_state=0)], ids=repr)
@pytest.mark.parametrize("program", PROGRAMS, ids=repr)
def test_lifted_and_alternating_bracket_the_joint_optimum(program, space):
    lifted = mkl.solve_weighted(program, space, "lifted")
    found = mkl.solve_weighted(program, space, lifted_bound=True)
    assert lifted.status == "optimal"
    assert found.status in ("stationary", "iteration_limit")
    assert lifted.lower_bound - 1e-9 <= found.objective < mkl.solve(program, space).objective
    assert found.gap == pytest.approx(found.objective - lifted.objective, abs=2e-7)
    assert np.all(np.diff(found.history[:, 2]) <= 0)
    assert found.objective == pytest.approx(found.evaluate(space.weighted(found.w)))
    assert found.w.min() >= 0
    assert found.w.max() <= 1


def test_alternating_is_never_called_optimal_even_with_no_gap():
    space = mkl.KSpace.from_grams([[[1.0, -1], [-1, 1]]], [0, 1])
    s = mkl.solve_weighted(L2, space, lifted_bound=True)
    assert s.gap < 1e-7
    assert s.status == "stationary"


def test_a_vanishing_class_warns():
    X, _ = blobs(30)
    space = mkl.KSpace.from_data(X, np.arange(30) < 3, mkl.KernelBank(KERNELS[:1], center=False))
    with pytest.warns(ZeroWeightsWarning, match="class of point 0"):
        mkl.solve_weighted(L2, space)


@pytest.mark.parametrize("bound", [1, 5])
def test_similarity_goodness_matches_highs(bound):
    mu = np.arange(5.0)
    M = SIGNS * (K @ mu) * OTHERS / (N - 1)
    cost, limits = np.repeat([0, 1 / N], N), [(-bound, bound)] * N + [(0, None)] * N
    expected = linprog(cost, A_ub=-np.hstack([M, np.eye(N)]), b_ub=-np.ones(N), bounds=limits).fun
    found = mkl.similarity_goodness(SPACE, mu, bound)
    assert found.epsilon == pytest.approx(expected, abs=1e-7)
    assert found.epsilon == pytest.approx(np.maximum(1 - M @ found.w, 0).mean())
    assert found.gap < 1e-7


def test_similarity_goodness_needs_two_classes():
    with pytest.raises(ValueError, match="two classes"):
        mkl.similarity_goodness(mkl.KSpace.from_grams(*stack(9, classes=3)), np.ones(5))
