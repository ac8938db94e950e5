"""Certificates, checked from their multipliers alone, and the programs that once had false ones."""

import gc
import pickle
import weakref

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import entr

import mkl_cvx as mkl
import problems
from marks import ENDS_INACCURATE, STOPS_EARLY
from problems import by_hand

L2 = mkl.L2(0.01)
# Each loss with -f*(-u), what a multiplier u = alpha / c earns.
EARNINGS = {
    "hinge": (mkl.Hinge(), lambda u: np.where((u > -1e-9) & (u < 1 + 1e-9), u, -np.inf)),
    "squared": (mkl.Squared(), lambda u: u - u**2 / 4),
    "logistic": (mkl.Logistic(), lambda u: entr(u) + entr(1 - u)),
    "own": (
        lambda m: cp.huber(cp.pos(1 - m), 0.5),
        lambda u: np.where((u > -1e-9) & (u < 1 + 1e-9), u - u**2 / 4, -np.inf),
    ),
}
# Each set of terms with the least of penalty(mu) - g.mu.
REGULARIZERS = {
    "L2": ({"penalty": L2}, lambda g: -np.sum(np.maximum(g, 0) ** 2) / 0.02),
    "L1": ({"penalty": mkl.L1(0.01)}, lambda g: 0 if g.max() <= 0.005 + 1e-13 else -np.inf),
    "simplex": ({"constraints": mkl.Simplex(2)}, lambda g: -2 * g.max()),
    "signed": ({"penalty": L2, "nonneg": False}, lambda g: -g @ g / 0.02),
}
SPACES = {
    "small": lambda: problems.space(20),
    "tiled": lambda: problems.space(330, memory=4e5, tile=70),
    "targets": lambda: mkl.KSpace.from_grams(
        problems.stack(30)[0], targets=np.outer(*2 * [problems.blobs(30)[0][:, 0]])
    ),
}


def proved(solution, space, earning, least):
    (A, c), alpha = space.rows(), solution.duals(space)
    return c @ earning(alpha / c) - alpha @ space.offsets() + least(alpha @ A)


@pytest.mark.parametrize("terms", REGULARIZERS)
@pytest.mark.parametrize("loss", EARNINGS)
@pytest.mark.parametrize(
    ("kind", "solver"), [("small", "direct"), ("tiled", "auto"), ("targets", "auto")]
)
def test_the_duals_prove_the_bound(kind, solver, loss, terms):
    space, (loss, earning), (terms, least) = SPACES[kind](), EARNINGS[loss], REGULARIZERS[terms]
    solution = mkl.solve(mkl.Program(loss, **terms), space, solver)
    assert (solution.status, solution.certificate) == ("optimal", "formula")
    bound = proved(solution, space, earning, least)
    assert solution.lower_bound - 1e-10 <= bound <= solution.objective + 1e-10


@STOPS_EARLY
@pytest.mark.parametrize("terms", ["L1", "L2"])
def test_the_duals_of_paths_early_stops_and_the_reference_prove_their_bounds(terms):
    space, (terms, least) = SPACES["tiled"](), REGULARIZERS[terms]
    program, earning = mkl.Program(**terms), EARNINGS["hinge"][1]
    for solution in (
        mkl.solve_path(program, space, [0.1, 0.03, 0.01])[-1],
        mkl.solve(program, space, max_iter=1),
        mkl.solve(program, space, "subgradient", max_iter=50),
        pickle.loads(pickle.dumps(mkl.solve(program, space))),
    ):
        assert 0 < solution.lower_bound <= proved(solution, space, earning, least) + 1e-10


def test_the_duals_balance_under_an_intercept():
    K, y = problems.stack(30, classes=3)
    space = mkl.KSpace.from_grams(K, y)
    signs = problems.plain_rows(np.ones((30, 30, 1)), y)[:, 0]
    solution = mkl.solve(mkl.Program(penalty=L2, intercept=True), space)
    assert abs(solution.duals(space) @ signs) < 1e-13
    expected = problems.plain_rows(K, y) @ solution.mu + signs * solution.intercept
    np.testing.assert_allclose(solution.margins(space), expected, atol=1e-12)


def test_duals_are_refused_for_another_space():
    solution = mkl.solve(mkl.Program(penalty=L2), problems.space())
    with pytest.raises(ValueError, match="very space"):
        solution.duals(problems.space(seed=1))


def linear_kernels(seed):
    rng, y = np.random.default_rng(seed), np.arange(20) % 2
    Z = rng.normal(size=(20, 3)) + y[:, None] * rng.uniform(0, 2, 3)
    Z -= Z.mean(axis=0)
    return Z[:, None] * Z[None], y


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
@pytest.mark.parametrize(
    ("seed", "program", "optimum"),
    [
        (48, mkl.Program(constraints=mkl.NormBall(1e9)), 0.434062),
        (3, mkl.Program(mkl.Logistic(), intercept=True), 0.253879),
    ],
)
def test_a_kernels_unit_cannot_matter_without_a_penalty(seed, program, optimum, unit):
    K, y = linear_kernels(seed)
    solution = mkl.solve(program, mkl.KSpace.from_grams(K * [1, 1, unit], y))
    assert solution.status == "optimal"
    assert solution.lower_bound == pytest.approx(optimum, abs=1e-6)


def test_a_wrong_offer_is_refused_before_it_is_used():
    class Boastful(mkl.SquaredHinge):
        def conjugate(self, slopes):
            return super().conjugate(slopes) - 0.01

    with pytest.raises(ValueError, match="Boastful.*conjugate"):
        mkl.solve(mkl.Program(Boastful(), L2), problems.space())
    with pytest.raises(ValueError, match="conjugate"):
        mkl.check_term(Boastful())


@pytest.mark.parametrize(
    ("unusual", "usual"),
    [
        (
            {"penalty": L2, "constraints": lambda mu: [cp.NonNeg(1 - cp.sum(mu))]},
            lambda mu: (0.005 * cp.sum_squares(mu), [cp.sum(mu) <= 1]),
        ),
        (
            {"penalty": lambda mu: 0.01 * cp.sum(mu) + cp.transforms.indicator([mu <= 0.1])},
            lambda mu: (0.01 * cp.sum(mu), [mu <= 0.1]),
        ),
        (
            {"penalty": lambda mu: 0.01 * cp.matrix_frac(np.ones(5), cp.diag(mu))},
            lambda mu: (0.01 * cp.sum(cp.inv_pos(mu)), []),
        ),
        (
            {"penalty": lambda mu: -0.01 * cp.sum(cp.log(mu)), "constraints": mkl.Simplex()},
            lambda mu: (-0.01 * cp.sum(cp.log(mu)), [cp.sum(mu) == 1]),
        ),
    ],
)
def test_cvxpys_odd_corners_give_the_plain_optimum(unusual, usual):
    space, mu = problems.space(24), cp.Variable(5, nonneg=True)
    penalty, constraints = usual(mu)
    optimum = by_hand(penalty + cp.mean(cp.pos(1 - space.rows()[0] @ mu)), constraints)
    solution = mkl.solve(mkl.Program(**unusual), space)
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(optimum, abs=2e-7)


@ENDS_INACCURATE
@pytest.mark.parametrize("total", [1e-6, 1e7])
def test_a_simplex_of_any_size_is_feasible(total):
    K, y = problems.stack(12)
    program = mkl.Program(penalty=mkl.Lp(1, 3), constraints=mkl.Simplex(total))
    solution = mkl.solve(program, mkl.KSpace.from_grams(K / total, y))
    assert solution.mu.sum() == pytest.approx(total, rel=1e-8)


def test_a_solution_keeps_the_parameters_and_arrays_that_it_solved():
    lam, costs, space = cp.Parameter(nonneg=True, value=0.01), np.ones(5), problems.space()
    solution = mkl.solve(mkl.Program(penalty=lambda mu: lam * (costs @ mu)), space)
    lam.value, costs[:] = 10.0, 7
    assert solution.evaluate(space) == pytest.approx(solution.objective, abs=1e-12)
    assert solution.program.objective(space, solution.mu) == pytest.approx(solution.objective)


@pytest.mark.parametrize("loss", [mkl.Hinge(), lambda m: cp.pos(1 - m) ** 1.5])
@pytest.mark.parametrize("constraints", [None, mkl.Simplex()])
def test_a_solve_leaves_no_cycle_that_holds_the_rows(loss, constraints):
    space = problems.space(120)
    watched = weakref.ref(space)
    gc.disable()
    try:
        mkl.solve(mkl.Program(loss, L2, constraints), space)
        del space
        assert watched() is None
    finally:
        gc.enable()
