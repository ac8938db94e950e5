"""Terms of one's own that could mislead a solver: stale offers, cancellation and odd numbers."""

from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.base import clone

import mkl_cvx as mkl
import problems
from marks import ENDS_INACCURATE
from mkl_cvx.errors import NotConvexError, UnboundedError
from mkl_cvx.model import Quadratic
from mkl_cvx.solvers.conic import backend
from problems import by_hand

L2 = mkl.L2(0.1)
A = np.random.default_rng(0).normal(0.3, 1, size=(1500, 4))
SMALL, LARGE = mkl.KSpace.from_rows(A[:40]), mkl.KSpace.from_rows(A)


def huber(m):
    return cp.huber(cp.pos(1 - m), 0.5)


def loss_class(expression, **offers):
    methods = {k: staticmethod(v) if callable(v) else v for k, v in offers.items()}
    return type("Mine", (mkl.Loss,), {"expression": staticmethod(expression), **methods})()


def assert_same(program, plain, space=SMALL):
    solution, optimum = mkl.solve(program, space), mkl.solve(plain, space, tol=1e-9).objective
    assert solution.status == "optimal"
    assert solution.lower_bound - 1e-9 <= optimum == pytest.approx(solution.objective, abs=1e-7)


@pytest.mark.parametrize("parent", [mkl.Hinge, mkl.SquaredHinge, mkl.Squared, mkl.Logistic])
def test_a_loss_with_a_new_expression_inherits_no_offer(parent):
    class Formula:
        def expression(self, margins):
            return huber(margins) - 1

    class Mixed(Formula, parent):
        pass

    class Renamed(parent):
        pass

    mkl.check_term(Mixed())
    assert_same(mkl.Program(Mixed(), L2), mkl.Program(Formula().expression, L2))
    assert Renamed().offers("value", "slope", "conjugate")


@pytest.mark.parametrize("parent", [mkl.L1, mkl.L2, mkl.Prior])
def test_a_penalty_or_constraint_with_a_new_expression_inherits_no_offer(parent):
    class Shifted(parent):
        def expression(self, mu):
            return self.lam * (cp.sum_squares(mu - 1) - 9)

    class Below(mkl.Simplex):
        def expressions(self, mu):
            return cp.sum(mu) <= self.total

    mkl.check_term(Shifted(0.1))
    mkl.check_term(Below())
    plain = mkl.Program(penalty=Shifted(0.1).expression)
    assert_same(mkl.Program(penalty=Shifted(0.1)), plain)
    assert_same(mkl.Program(None, L2, Below(9)), mkl.Program(penalty=L2))
    assert len(mkl.Program(constraints=Below()).to_cvxpy(SMALL)[0].constraints) == 1


def test_true_offers_do_not_excuse_a_term_from_being_convex():
    class Concave(mkl.Penalty):
        def expression(self, mu):
            return -self.lam / 2 * cp.sum_squares(mu)

        def quadratic(self):
            return Quadratic(-self.lam)

    ramp = loss_class(lambda m: cp.minimum(1 - m, 1), slope=lambda m: -1.0 * (m > 0))
    for program in (mkl.Program(ramp, L2), mkl.Program(penalty=Concave(0.1))):
        with pytest.raises(NotConvexError):
            mkl.solve(program, LARGE)


def test_a_slope_does_not_make_a_loss_finite_everywhere():
    def pole(m):
        return cp.inv_pos(m + 0.5)

    loss = loss_class(pole, value=lambda m: 1 / (m + 0.5), slope=lambda m: -((m + 0.5) ** -2))
    assert_same(mkl.Program(loss, L2), mkl.Program(pole, L2))
    assert mkl.solve(mkl.Program(loss, L2), SMALL).solver == "direct"


def test_a_conjugate_is_checked_throughout_the_slope_range():
    offers = {"slope": lambda m: -2 * np.clip(1 - m, 0, 0.5), "conjugate": lambda s: s + s * s / 4}
    mkl.check_term(loss_class(huber, slope_range=(-1, 0), **offers))
    with pytest.raises(ValueError, match="throughout slope_range"):
        mkl.check_term(loss_class(huber, **offers))


def test_a_class_may_have_variables_of_its_own():
    class Capped(mkl.Penalty):
        def expression(self, mu):
            return self.lam * ((t := cp.Variable()) + cp.sum(cp.pos(mu - t)))

    mkl.check_term(Capped(0.1))
    assert_same(mkl.Program(penalty=Capped(0.1)), mkl.Program(penalty=lambda mu: 0.1 * cp.max(mu)))


def test_cloning_keeps_a_variable_that_a_class_shares_with_a_function():
    @dataclass(frozen=True)
    class Price(mkl.Penalty):
        cap: cp.Variable

        def expression(self, mu):
            return self.lam * self.cap

    t = cp.Variable(nonneg=True)
    program = mkl.Program(penalty=Price(0.1, t), constraints=lambda mu: [mu <= t])
    plain = mkl.Program(penalty=lambda mu: 0.1 * cp.max(mu))
    assert_same(clone(program, safe=False), plain)


def test_rescaling_never_resets_a_penaltys_parameter():
    class Power(mkl.Penalty):
        def __init__(self, lam, p=2):
            super().__init__(lam)
            self.p = p

        def expression(self, mu):
            return self.lam * cp.sum(mu**self.p)

    with pytest.raises(TypeError, match=r"losing \['p'\].*dataclass"):
        mkl.solve_path(mkl.Program(penalty=Power(1, 3)), SMALL, [0.1])


def test_the_reference_bound_counts_a_penalty_that_is_added_twice():
    @dataclass(frozen=True)
    class Reward(mkl.Penalty):
        def expression(self, mu):
            return -self.lam * cp.sum(mu)

        def gradient(self, mu):
            return np.full(len(mu), -self.lam)

    reward = Reward(0.05)
    program = mkl.Program(mkl.Squared(), reward + reward + L2 + L2)
    reference = mkl.solve(program, SMALL, "subgradient", max_iter=200)
    optimum = mkl.solve(program, SMALL).objective
    assert optimum - 1e-4 <= reference.lower_bound <= optimum + 1e-12


@pytest.mark.parametrize("constant", [1e8, 1e11, 1e18])
def test_a_loss_that_cancels_its_digits_away_is_refused(constant):
    with pytest.raises(ValueError, match="terms that cancel"):
        mkl.solve(mkl.Program(lambda m: (cp.pos(1 - m) + constant) - constant, L2), LARGE)


def test_mild_cancellation_is_allowed_for_and_steepness_is_not_taken_for_it():
    noisy = mkl.Program(lambda m: (cp.pos(1 - m) + 1e5) - 1e5, L2)
    assert_same(noisy, mkl.Program(penalty=L2), LARGE)
    for steep in (lambda m: cp.exp(-80 * m), lambda m: 1e9 * cp.pos(-3 - m) + 1):
        assert mkl.Program(steep).risk(SMALL, np.zeros(4)) == 1


def test_exponents_count_as_given():
    p, w = 1.2345678, np.array([1, 2.123456, np.pi, 1e-3])
    for penalty, formula in [
        (lambda mu: cp.pnorm(mu, p, max_denom=4), lambda mu: np.linalg.norm(mu, p)),
        (
            lambda mu: cp.sum(mu) - cp.geo_mean(mu, w, max_denom=4),
            lambda mu: mu.sum() - np.prod(mu ** (w / w.sum())),
        ),
    ]:
        solution = mkl.solve(mkl.Program(None, penalty, mkl.Bounds(0.1)), SMALL)
        assert solution.status == "optimal"
        assert solution.objective - solution.risk == pytest.approx(formula(solution.mu), abs=1e-12)


@pytest.mark.parametrize("k", [1.5, 4])
def test_the_sum_of_any_number_of_largest_weights(k):
    mu = cp.Variable(4, nonneg=True)
    optimum = by_hand(0.1 * cp.sum_largest(mu, k) + cp.mean(cp.pos(1 - A[:40] @ mu)))
    solution = mkl.solve(mkl.Program(penalty=lambda mu: 0.1 * cp.sum_largest(mu, k)), SMALL)
    assert solution.objective == pytest.approx(optimum, abs=1e-7)


@pytest.mark.parametrize("loss", [mkl.Hinge(), mkl.Logistic()])
def test_an_infinite_limit_is_no_limit(loss):
    upper = np.array([np.inf, 0.1, np.inf, 1])
    own = mkl.Program(loss, L2, lambda mu: [mu <= upper, mu >= -np.inf])
    assert_same(own, mkl.Program(loss, L2, mkl.Bounds(upper=upper)))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"loss": lambda m: cp.pos(np.nan - m)}, "loss.*NaN"),
        ({"penalty": lambda mu: np.array([1, np.nan, 1, 1]) @ mu}, "penalty.*NaN"),
        ({"constraints": lambda mu: mu <= np.nan}, "constraint.*NaN"),
        ({"constraints": lambda mu: cp.FiniteSet(mu, [0, 1])}, "not convex"),
    ],
)
def test_a_term_without_meaning_is_named(terms, message):
    with pytest.raises(ValueError, match=message):
        mkl.solve(mkl.Program(**terms), SMALL)


@pytest.mark.parametrize("loss", [lambda m: -cp.log(m + 0.1), lambda m: cp.exp(-m)])
def test_a_row_of_weight_zero_is_left_out_whatever_its_loss(loss):
    program, rows = mkl.Program(loss, L2), [[1.0, 1.0], [-5e4, -5e4]]
    solution = mkl.solve(program, mkl.KSpace.from_rows(rows, [1, 0]))
    alone = mkl.solve(program, mkl.KSpace.from_rows(rows[:1]))
    assert solution.status == "optimal"
    assert solution.objective == pytest.approx(alone.objective, abs=1e-7)


def test_a_loss_with_a_domain_has_a_share_for_each_point():
    space = problems.space(12)
    solution = mkl.solve(mkl.Program(lambda m: cp.inv_pos(m + 3), L2), space)
    assert solution.point_losses(space).sum() == pytest.approx(solution.risk)


def test_a_warm_start_far_from_the_optimum_does_no_harm():
    t, space = cp.Variable(), mkl.KSpace.from_rows(np.tile(A, (10, 1)))
    far = replace(mkl.solve(mkl.Program(penalty=L2), SMALL), mu=np.array([1e6, -1e6, 3e5, 0]))
    for program in (
        mkl.Program(lambda m: cp.exp(-m), L2),
        mkl.Program(huber, lambda mu: 0.1 * t + 0.1 * cp.sum(cp.pos(mu - t))),
    ):
        assert mkl.solve(program, space, warm_start=far).status == "optimal"


def test_an_array_in_place_of_a_space_gets_a_message():
    program = mkl.Program(penalty=L2)
    s = mkl.solve(program, SMALL)
    calls = [s.evaluate, s.margins, s.duals, s.kink_pairs, s.point_losses, program.to_cvxpy]
    for call in (*calls, lambda space: program.objective(space, s.mu)):
        with pytest.raises(TypeError, match="must be a KSpace"):
            call(A)


@pytest.mark.parametrize("solver", ["auto", "direct"])
@pytest.mark.parametrize("gain", [cp.sqrt, cp.log])
def test_an_objective_that_falls_ever_more_slowly_gets_no_finite_bound(gain, solver):
    with pytest.raises(UnboundedError):
        mkl.solve(mkl.Program(penalty=lambda mu: cp.sum(mu) - gain(cp.Variable())), SMALL, solver)


def test_a_slow_root_refutes_even_a_loose_bound():
    space = mkl.KSpace.from_rows(np.random.default_rng(1).normal(0.3, 1, size=(40, 4)))
    program = mkl.Program(mkl.Logistic(), lambda mu: cp.sum(mu) - cp.Variable() ** 0.25)
    with pytest.raises(UnboundedError):
        mkl.solve(program, space, "direct")


@pytest.mark.parametrize("solver", ["auto", "direct"])
def test_clarabels_word_alone_does_not_make_a_program_unbounded(solver, monkeypatch):
    t, run, lies = cp.Variable(), backend.run, iter([True])
    program = mkl.Program(huber, lambda mu: 0.1 * t, lambda mu: [mu <= t])
    optimum = mkl.solve(program, SMALL).objective
    monkeypatch.setattr(backend, "run", lambda *a: replace(run(*a), unbounded=next(lies, False)))
    assert mkl.solve(program, SMALL, solver).objective == pytest.approx(optimum, abs=1e-7)


@ENDS_INACCURATE
def test_the_point_is_feasible_even_where_the_loss_overflows():
    program = mkl.Program(lambda m: cp.exp(-m), L2, mkl.Bounds(1e4))
    with np.errstate(all="ignore"):
        solution = mkl.solve(program, SMALL)
    assert (solution.status, solution.objective) == ("inaccurate", np.inf)
    assert solution.mu.min() >= 1e4 - 1e-6
