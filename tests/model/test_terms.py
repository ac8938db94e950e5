import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import Ridge

import mkl_cvx as mkl
import problems
from mkl_cvx.errors import InfeasibleError, NotConvexError, UnboundedError
from problems import by_hand, plain_rows, stack

K, Y = stack(36, seed=1, shift=2)
SPACE, A = mkl.KSpace.from_grams(K, Y), plain_rows(K, Y)
LOSSES = [mkl.Hinge(), mkl.Hinge(0.3), mkl.SquaredHinge(), mkl.Logistic(), mkl.Squared()]
PENALTIES = [
    mkl.L2(0.01),
    mkl.L1(0.01),
    mkl.Lp(0.01, 1.5),
    mkl.Lp(0.01, np.e),
    mkl.GroupLasso(0.01, {"wide": ["K0", "K1"], "flat": [3, 4]}),
    mkl.Prior(0.1),
    mkl.L1(0.01) + 3 * mkl.L2(0.01),
    mkl.Lp(0.01, 3) + mkl.Prior(0.01, [0, 1, 0, 0, 1]),
]
CONSTRAINTS = [
    mkl.Simplex(),
    mkl.NormBall(0.2),
    mkl.NormBall(0.1, np.inf),
    mkl.NormBall(0.3, 1),
    mkl.Bounds(0.02, [0.1, np.inf, 0.1, 1, 1]),
    mkl.Budget([1, 2, 3, 4, 5], 0.5),
]


def checked(program, space=SPACE):
    """Solve with auto, and check the result against direct and against the literal problem."""
    fast, direct = mkl.solve(program, space), mkl.solve(program, space, "direct")
    assert {(s.status, s.certificate) for s in (fast, direct)} == {("optimal", "formula")}
    assert fast.objective == pytest.approx(direct.objective, abs=1e-6)
    assert fast.lower_bound <= direct.objective + 1e-8
    assert fast.objective == pytest.approx(program.to_cvxpy(space)[0].solve(cp.CLARABEL), abs=1e-6)
    return fast


@pytest.mark.parametrize("term", LOSSES + PENALTIES + CONSTRAINTS, ids=repr)
def test_each_terms_closed_forms_agree_with_its_expression(term):
    assert mkl.check_term(term) is None


def test_the_conjugate_of_the_group_lasso_matches_cvxpy():
    penalty = mkl.GroupLasso(0.01, {"wide": ["K0", "K1"], "flat": [3, 4]})
    g, mu = np.random.default_rng(0).normal(0, 0.02, 5), cp.Variable(5, nonneg=True)
    bound = penalty.bind(SPACE.names)
    t, value = bound.conjugate(g)
    best = -by_hand(bound.expression(mu) - t * g @ mu, [mu <= 1e3])
    assert value == pytest.approx(best, abs=1e-7)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # plain cvxpy's, on power cones
@pytest.mark.parametrize("penalty", PENALTIES, ids=repr)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_every_loss_with_every_penalty(loss, penalty):
    checked(mkl.Program(loss, penalty))


@pytest.mark.parametrize("loss", [mkl.Hinge(), mkl.Logistic()], ids=repr)
@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=repr)
def test_constraints_bind_and_hold(constraint, loss):
    assert constraint.violation(mkl.solve(mkl.Program(loss, mkl.L2(1e-3)), SPACE).mu) > 1e-3
    s = checked(mkl.Program(loss, mkl.L2(1e-3), constraint))
    assert constraint.violation(s.mu) <= 1e-8


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_an_intercept_helps_when_most_pairs_differ(loss):
    space = mkl.KSpace.from_grams(*stack(40, classes=4, shift=4))
    s = checked(mkl.Program(loss, mkl.L2(0.01), intercept=True), space)
    assert s.intercept < 0
    assert s.objective == pytest.approx(s.evaluate(space))


def test_the_squared_loss_is_non_negative_ridge_regression():
    ridge = Ridge(len(A) * 0.05, fit_intercept=False, positive=True, tol=1e-12)
    mu = mkl.solve(mkl.Program(mkl.Squared(), mkl.L2(0.1)), SPACE).mu
    np.testing.assert_allclose(mu, ridge.fit(A, np.ones(len(A))).coef_, atol=1e-5)


@pytest.mark.parametrize(
    "terms",
    [
        {"penalty": lambda mu: 0.01 * cp.norm(mu, 3), "constraints": lambda mu: [cp.sum(mu) == 1]},
        {"penalty": mkl.L1(0.01) + (lambda mu: 0.01 * cp.tv(mu))},
        {"penalty": lambda mu: 0.01 * cp.sum(mu - cp.log(mu))},
        {"penalty": lambda mu: -0.01 * cp.sum(cp.entr(mu)), "constraints": mkl.Simplex()},
        {"penalty": lambda mu: -1e-3 * mu[0]},
        {"constraints": [lambda mu: mu[1:] >= mu[:-1], mkl.Simplex()]},
    ],
)
def test_users_penalties_and_constraints_take_the_fast_path(terms):
    assert checked(mkl.Program(**terms), problems.space(90)).solver == "newton"


@pytest.mark.parametrize(
    ("loss", "risk", "solver"),
    [
        (lambda m: cp.huber(cp.pos(1 - m)), lambda m: cp.mean(cp.huber(cp.pos(1 - m))), "newton"),
        (lambda m: cp.exp(-m), lambda m: cp.mean(cp.exp(-m)), "newton"),
        (*[lambda m: cp.sum_largest(cp.pos(1 - m), 600) / 600] * 2, "direct"),
    ],
)
def test_users_losses_are_solved_correctly(loss, risk, solver):
    s, mu = mkl.solve(mkl.Program(loss, mkl.L2(0.01)), SPACE), cp.Variable(5, nonneg=True)
    assert (s.status, s.certificate, s.solver) == ("optimal", "formula", solver)
    assert s.objective == pytest.approx(
        by_hand(risk(A @ mu) + 0.005 * cp.sum_squares(mu)), abs=1e-7
    )


@pytest.mark.parametrize(
    "options", [{"balanced": True}, {"diagonal": True}, {"point_weights": np.arange(36) % 3}]
)
def test_pair_policies_work_with_every_solver(options):
    check = mkl.cross_check(
        mkl.Program(penalty=mkl.L2(0.1)), mkl.KSpace.from_grams(K, Y, **options)
    )
    assert check.consistent
    assert check.objective_spread < 1e-5


def test_penalties_add_and_scale():
    mu = np.array([1.0, 2.0])
    assert (np.float64(2) * (mkl.L1(0.5) + mkl.L2(0.1))).value(mu) == pytest.approx(1.5 + 0.5)
    assert sum([mkl.L1(1), mkl.L1(1)]).value(mu) == 3
    with pytest.raises(ValueError, match="positive"):
        -1 * mkl.L2(1)
    program = mkl.Program(mkl.Hinge(2), mkl.L1(0.5) + mkl.L2(0.1), mkl.Simplex(), intercept=True)
    assert eval(repr(program), {name: getattr(mkl, name) for name in dir(mkl)}) == program


def spiky(mu):
    return cp.sum(cp.sqrt(mu))


@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize(
    ("terms", "error", "message"),
    [
        ({"penalty": mkl.L2(1) + spiky}, NotConvexError, "penalty spiky"),
        ({"loss": lambda m: -cp.square(m)}, NotConvexError, "loss"),
        ({"constraints": lambda mu: [cp.norm(mu) >= 1]}, NotConvexError, "constraint"),
        (
            {"constraints": [mkl.Simplex(), mkl.Bounds(upper=0.1)]},
            InfeasibleError,
            "Simplex.*Bounds",
        ),
        ({"penalty": lambda mu: -9 * cp.sum(mu)}, UnboundedError, "penalty"),
        (
            {"loss": lambda m: -cp.log(1 + m), "constraints": mkl.Simplex(99)},
            InfeasibleError,
            "domain",
        ),
        ({"loss": lambda m: -m}, UnboundedError, "loss"),
        ({"loss": mkl.SquaredHinge(), "penalty": lambda mu: cp.square(mu)}, ValueError, "scalar"),
        ({"loss": lambda m: cp.square(m - cp.Variable())}, ValueError, "to_cvxpy"),
        ({"penalty": lambda mu: cp.sum(mu) - cp.Variable()}, UnboundedError, "variable of your"),
        ({"penalty": lambda mu: cp.sum(mu) + cp.Variable(boolean=True)}, ValueError, "boolean"),
        ({"penalty": mkl.Prior(1, [1, 2])}, ValueError, r"shape \(5,\)"),
        ({"penalty": mkl.GroupLasso(1, {"a": ["K9"]})}, ValueError, "'K9'"),
        ({"penalty": mkl.GroupLasso(1, {"a": [0], "b": [0]})}, ValueError, "disjoint"),
        ({"constraints": mkl.Budget([1], 1)}, ValueError, "cost"),
    ],
)
def test_a_bad_program_names_its_cause(terms, error, message, solver):
    with pytest.raises(error, match=message):
        mkl.solve(mkl.Program(**terms), SPACE, solver)


def test_a_users_loss_is_infinite_outside_its_domain():
    assert mkl.Program(lambda m: cp.inv_pos(1 + m)).risk(SPACE, np.full(5, 9)) == np.inf


@pytest.mark.parametrize(("term", "size"), [(mkl.Bounds, 0.01), (mkl.Simplex, 10)])
def test_large_weights_are_feasible_for_tiny_kernels(term, size):
    s = mkl.solve(mkl.Program(constraints=term(1e8 * size)), mkl.KSpace.from_grams(1e-8 * K, Y))
    best = mkl.solve(mkl.Program(constraints=term(size)), SPACE).objective
    assert term(1e8 * size).violation(s.mu) <= 1e-10 * s.mu.max()
    assert s.lower_bound - 1e-8 <= best == pytest.approx(s.objective, abs=1e-6)


@pytest.mark.parametrize("constraint", [mkl.Bounds(1e6), mkl.Simplex(1e9)], ids=repr)
def test_large_weights_are_certified_for_tiny_kernels(constraint):
    s = mkl.solve(mkl.Program(constraints=constraint), mkl.KSpace.from_grams(1e-8 * K, Y))
    assert s.status == "optimal"


def test_an_unbounded_smooth_program_is_reported():
    with pytest.raises(UnboundedError):
        mkl.solve(mkl.Program(mkl.Logistic(), lambda mu: -9 * cp.sum(mu)), SPACE)


def test_the_reference_solver_says_what_it_cannot_do():
    with pytest.raises(ValueError, match="cannot handle constraints"):
        mkl.solve(mkl.Program(constraints=mkl.Simplex()), SPACE, "subgradient")
