import dataclasses
import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import mkl_cvx as mkl
from mkl_cvx import bounds
from mkl_cvx.errors import IndefiniteKernelWarning
from mkl_cvx.kernels import RBF, Linear, Polynomial, Sigmoid, geometry
from problems import blobs

ONES, UNIT = np.ones(10), np.eye(10)[0]
L2 = mkl.Program(penalty=mkl.L2(0.1))


def gap(*arguments, **options):
    return bounds.generalization_gap(*arguments, **{"n": 1000} | options)


def test_the_corrected_gap_by_hand_for_one_kernel_and_odd_n():
    deviation = 3 * math.sqrt(2 * math.log(20) / 9)
    assert gap("l2", 2, kappa=[2], n=9) == pytest.approx(2 + deviation)
    assert gap("l1", 2, kappa=[2], n=9) == pytest.approx(2 * math.sqrt(2 * math.log(2)) + deviation)
    assert gap("l2", radius=1, kappa=[2], n=9) == gap("l2", 2, kappa=[2], n=9)
    split = gap("l2", 1, kappa=ONES, grid_size=5, two_sided=True)
    assert split == pytest.approx(gap("l2", 1, kappa=ONES, delta=0.005))


def test_the_sampled_gap_by_hand():
    found = bounds.sampled_pairs_gap("l2", 2, kappa=[2], n=51, n_pairs=100)
    assert found == pytest.approx(4 * 0.3 + 3 * math.sqrt(math.log(20) / 2 * 0.05))


def test_theorem_4s_short_form_does_not_bound_its_long_form():
    assert gap("l2", 10, kappa=[1], form="printed") == pytest.approx(0.152, abs=5e-4)
    assert gap("l2", 10, kappa=[1], form="printed_short") == pytest.approx(0.104, abs=5e-4)


def test_theorem_7s_printed_forms_are_too_small():
    found = [
        gap("l1", 4, kappa=ONES, form=form) for form in ("printed_short", "printed", "corrected")
    ]
    assert found == pytest.approx([0.154, 0.184, 0.214], abs=5e-4)
    # At p = 1 the printed complexity term vanishes, leaving only the deviation.
    assert gap("l1", 4, kappa=[1], form="printed") == pytest.approx(
        1.5 * math.sqrt(0.002 * math.log(20))
    )


def test_sample_sizes():
    assert (
        bounds.sample_size(penalty="l2", mu_oracle=2 * UNIT, kappa=UNIT, epsilon=0.1, delta=0.05)
        == 1_077_960
    )
    plan = bounds.oracle_plan("l1", 2 * UNIT, ONES, 0.1)
    assert (plan.n, plan.lam, plan.margin) == (
        66_363_912,
        pytest.approx(1 / 30),
        pytest.approx(60**-0.5),
    )
    assert bounds.lam_without_oracle(1000) == pytest.approx(0.1)


def test_theorem_9s_printed_size_misses_its_own_target():
    plan = bounds.oracle_plan("l1", 2 * UNIT, ONES, 0.1, form="printed")
    assert plan.n == 87_703
    excess = plan.lam + sum(
        gap("l1", lam, kappa=ONES, n=plan.n, form="printed_short") for lam in (plan.lam, 1 / 2)
    )
    assert excess == pytest.approx(2.14, abs=5e-3)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_the_oracle_plan_splits_delta_and_meets_its_target(penalty):
    plan = bounds.oracle_plan(penalty, 2 * UNIT, ONES, 0.1, 0.05)
    b = 2 * (math.sqrt(10) if penalty == "l2" else 1)
    uniform = gap(penalty, plan.lam, kappa=ONES, n=plan.n, delta=0.025)
    hoeffding = (1 + b) * math.sqrt(math.log(40) / plan.n)
    assert 0.1 / 3 + uniform + hoeffding == pytest.approx(0.1, rel=1e-5)


def test_the_printed_goodness_margin_is_false_below_one():
    y = np.array([1, -1] * 5)
    K = 0.25 * np.outer(y, y)
    risk = mkl.Program().risk(mkl.KSpace.from_grams([K], y), [1])
    assert bounds.kernel_goodness(risk, [1], [0.25], form="printed") == pytest.approx((0.75, 4))
    assert bounds.measure_goodness(K, y, 4).epsilon == pytest.approx(0.875)
    assert bounds.kernel_goodness(risk, [1], [0.25]) == pytest.approx((0.75, 2))
    assert bounds.measure_goodness(K, y, 2).epsilon == pytest.approx(0.75)
    assert bounds.kernel_goodness(risk, [1, 0], [0.25, np.inf], w_bound=4).gamma == 0.5


def test_measured_goodness_matches_a_search_over_directions():
    X, y = blobs(30, d=2)

    def loss(angle):
        return np.maximum(1 - (2 * y - 1) * (X @ [np.cos(angle), np.sin(angle)]) / 3, 0).mean()

    found = bounds.measure_goodness(X @ X.T, y, 3)
    assert found.epsilon == pytest.approx(minimize_scalar(loss, bounds=(-1.5, 1.5)).fun, abs=1e-6)
    assert found.gap < 1e-7


def test_the_slides_need_a_bias_training_means_and_psd_kernels():
    X, y = np.array([[1.0], [2.0]]), [0, 1]
    assert bounds.measure_goodness(X @ X.T, y, 0.01).epsilon == pytest.approx(0.75)
    assert mkl.svm_dual(X @ X.T, y, None).decision_function(X @ X.T) == pytest.approx([-1, 1])
    np.testing.assert_allclose(geometry.center(X @ X.T, [[5.0, 10.0]]), [[-1.75, 1.75]])
    tanh = Sigmoid(1, 0)([[1.0], [10.0]])
    assert np.linalg.eigvalsh(tanh)[0] == pytest.approx(-0.126, abs=5e-4)
    assert not geometry.is_psd(tanh)
    assert not geometry.is_psd(Polynomial(1, 1, -1)([[0.5]]))


def test_the_held_out_bound_inverts_the_divergence():
    assert bounds.held_out_bound(0, [2], [1], 101) == pytest.approx(3 * (1 - 0.05 ** (1 / 50)))
    q = bounds.held_out_bound(0.6, [2], [1], 100) / 3
    assert 50 * (0.2 * math.log(0.2 / q) + 0.8 * math.log(0.8 / (1 - q))) == pytest.approx(
        math.log(20)
    )
    assert bounds.held_out_bound(3, [2], [1], 100) == 3


def test_rademacher_estimate_matches_enumeration_and_respects_the_bounds():
    K = RBF(0.3)(blobs(10)[0])
    exact = np.mean(
        [2 * np.sqrt(s @ K @ s) / 10 for s in np.array(list(itertools.product([-1, 1], repeat=10)))]
    )
    assert bounds.rademacher_estimate(K, 2, 20_000) == pytest.approx(exact, rel=0.01)
    assert (
        exact
        < bounds.rademacher_bound(2, 10, trace=10)
        == pytest.approx(bounds.rademacher_bound(2, 10, r=1))
    )


def test_margin_bounds_by_hand():
    margins = [-1, 0.25, 1, 3] * 25
    assert bounds.margin_bound(margins, 2, 0.5, r=1) == pytest.approx(
        0.375 + 0.8 + math.sqrt(math.log(20) / 200)
    )
    assert bounds.margin_bound(margins, 2, 0.5, trace=25) == pytest.approx(
        0.375 + 0.4 + 3 * math.sqrt(math.log(40) / 200)
    )


@pytest.mark.filterwarnings("ignore::mkl_cvx.errors.ZeroWeightsWarning")
@pytest.mark.parametrize("penalty", ["l2", "l1"])
def test_bounds_hold_at_their_rate_on_a_distribution_of_known_risk(penalty):
    """Each feature is the label, flipped with a known chance; kernel k is x_k z_k."""
    flips, n, delta, lam = np.array([0.1, 0.3, 0.5]), 60, 0.3, 0.5
    rng, kappa = np.random.default_rng(0), np.ones(3)
    patterns = np.array(list(itertools.product([1, -1], repeat=3)))
    agree = flips**2 + (1 - flips) ** 2
    chances = np.where(patterns > 0, agree, 1 - agree).prod(axis=1)
    program = mkl.Program(penalty=(mkl.L2 if penalty == "l2" else mkl.L1)(lam))

    def draw():
        y = rng.choice([-1, 1], n)
        X = y[:, None] * np.where(rng.random((n, 3)) < flips, -1.0, 1.0)
        return mkl.KSpace.from_grams(X[:, None] * X, y)

    misses, shortfalls = [], []
    for _ in range(20):
        space = draw()
        s, sampled = (
            mkl.solve_path(program, pairs, [lam])[0]
            for pairs in (space, space.sample(300, False, rng))
        )
        true, true_sampled = (
            chances @ np.maximum(1 - patterns @ mu, 0) for mu in (s.mu, sampled.mu)
        )
        fresh = program.risk(draw(), s.mu)
        shortfalls.append(true > fresh)
        misses.append(
            [
                abs(true - s.risk)
                > gap(penalty, lam, kappa=kappa, n=n, delta=delta, two_sided=True),
                true_sampled - sampled.risk
                > bounds.sampled_pairs_gap(
                    penalty, lam, kappa=kappa, n=n, n_pairs=300, delta=delta
                ),
                true > bounds.held_out_bound(fresh, s.mu, kappa, n, delta),
            ]
        )
    assert np.all(np.mean(misses, axis=0) <= delta)
    assert np.mean(shortfalls) > delta  # so the bare estimate would not have passed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gap("l2", 1, kappa=[1], delta=1), r"delta must be in \(0, 1\)"),
        (lambda: gap("l2", 1, kappa=[1], delta=0), "delta"),
        (lambda: gap("l2", 1, kappa=[1], n=1), "n must be at least 2"),
        (lambda: gap("l2", 1, kappa=[-1]), "kappa"),
        (lambda: gap("l2", 1, kappa=[np.inf]), "kappa"),
        (lambda: gap("l2", 0, kappa=[1]), "lam"),
        (lambda: gap("l3", 1, kappa=[1]), "penalty"),
        (lambda: gap("l2", kappa=[1]), "lam or radius"),
        (lambda: bounds.held_out_bound(0.5, [-1], [1], 10), "non-negative"),
        (lambda: bounds.sample_size("l1", [-1], [1], 0.1), "mu_oracle"),
        (lambda: bounds.sample_size("l1", [1], [1, 1], 0.1), "kappa"),
        (lambda: bounds.held_out_bound(5, [1], [1], 10), "kappa is too small"),
    ],
)
def test_arguments_out_of_range(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def failing(guarantee):
    return " ".join(text for text, holds in guarantee.assumptions.items() if holds is False)


def test_the_report_checks_each_assumption():
    X, y = blobs(40, shift=3)
    fixed = mkl.KernelBank([RBF(0.1), RBF(1)], center=False, normalize=None)
    space = mkl.KSpace.from_data(X, y, fixed)
    s = mkl.solve(L2, space)
    uniform = bounds.report(s).guarantees["uniform"]
    assert uniform.applies
    assert uniform.vacuous
    assert uniform.value == pytest.approx(s.risk + gap("l2", 0.1, kappa=[1, 1], n=40))
    for result, reason in [
        (mkl.solve(L2, mkl.KSpace.from_data(X, y, [RBF()])), "centred or scaled"),
        (mkl.solve(L2, space.sample(99, balanced=True, random_state=0)), "not balanced"),
        (mkl.solve_weighted(L2, space), "w was fixed"),
        (mkl.solve(mkl.Program(mkl.Logistic(), mkl.L2(1)), space), "hinge"),
        (mkl.MKLClassifier(fixed, "l1", C=1).fit(X, y), "fixed beforehand"),
        (mkl.MKLClassifier(fixed, "uniform", C=1).fit(X, y), "hinge"),
    ]:
        assert reason in failing(bounds.report(result).guarantees["uniform"])
        assert "does not apply" in str(bounds.report(result))
    with pytest.warns(IndefiniteKernelWarning):
        s = mkl.solve(L2, mkl.KSpace.from_data(X, y, [Sigmoid()]))
    assert "indefinite" in failing(bounds.report(s).guarantees["goodness"])


def test_an_unbounded_kernel_needs_a_kappa():
    s = mkl.solve(L2, mkl.KSpace.from_data(*blobs(), [RBF(), Linear()]))
    assert bounds.report(s).guarantees["uniform"].value is None
    assert "'linear'. Pass kappa" in str(bounds.report(s))
    assert bounds.report(s, kappa=9).guarantees["uniform"].value > 1
    assert "kappa" in failing(bounds.report(s, kappa=1e-3).guarantees["uniform"])
    with pytest.raises(ValueError, match="other kernels"):
        bounds.report(s, 9, held_out=mkl.KSpace.from_data(*blobs(seed=1), [Linear(), RBF()]))


def test_the_held_out_certificate_agrees_for_solutions_and_classifiers():
    train, test = blobs(80, shift=5), blobs(600, seed=1, shift=5)
    bank = mkl.KernelBank([RBF(0.02), Linear()], normalize="diagonal")
    model = mkl.MKLClassifier(bank, lam=0.1, C=1).fit(*train)
    by_model = bounds.report(model, held_out=test).guarantees["held_out"]
    fresh = mkl.KSpace.from_data(*test, bank.fit(train[0]))
    by_solution = bounds.report(model.solution_, held_out=fresh).guarantees["held_out"]
    assert by_model.value == pytest.approx(by_solution.value)
    assert by_model.applies
    assert not by_model.vacuous
    reused = bounds.report(model.solution_, held_out=mkl.KSpace.from_data(*train, bank))
    assert not reused.guarantees["held_out"].applies


@pytest.mark.parametrize(
    "rows",
    [
        lambda space, _: space.triplets(2),
        lambda space, _: space.neighbors(3).sample(30, random_state=0),
        lambda space, _: mkl.KSpace.concat([space, space]),
        lambda space, _: mkl.KSpace.from_rows(space.rows()[0], names=space.names),
        lambda _, of: of(y=None, targets=lambda i, j: (i + j) % 3 - 0.5),
        lambda _, of: of(pair_weights=lambda i, j: i + j),
    ],
)
def test_only_fresh_pairs_certify_weights_from_other_rows(rows):
    def of(seed=0, **options):
        X, y = blobs(20, seed=seed)
        bank = mkl.KernelBank([RBF(0.1), RBF(1)], center=False, normalize=None)
        return mkl.KSpace.from_data(X, bank=bank, **{"y": y} | options)

    space, fresh = rows(of(), of), of(seed=1)
    s = dataclasses.replace(mkl.solve(L2, of()), pairs=space.info)
    with pytest.raises(ValueError, match="do not cover"):
        bounds.report(s, 1)
    found = bounds.report(s, 1, held_out=fresh).guarantees
    assert found["uniform"].value is None
    assert "labelled pairs" in failing(found["uniform"])
    risk = np.maximum(1 - fresh.rows()[0] @ s.mu, 0).mean()
    assert found["held_out"].value == pytest.approx(bounds.held_out_bound(risk, s.mu, [1, 1], 20))
    with pytest.raises(ValueError, match="all pairs of the fresh points"):
        bounds.report(s, 1, held_out=space)


def test_only_a_grid_of_the_users_counts_as_fixed_beforehand():
    X, y = blobs(40, shift=3)
    fixed = mkl.KernelBank([RBF(0.1), RBF(1)], center=False, normalize=None)
    own, ours = (mkl.MKLClassifier(fixed, "l2", lam, C=1).fit(X, y) for lam in ([0.1, 1], "auto"))
    uniform = bounds.report(own).guarantees["uniform"]
    expected = own.solution_.risk + gap("l2", own.lam_, kappa=[1, 1], n=40, delta=0.025)
    assert (uniform.applies, uniform.value) == (True, pytest.approx(expected))
    assert not bounds.report(ours).guarantees["uniform"].applies


def test_copies_of_a_row_fail_the_assumption_of_independence():
    X, y = np.random.default_rng(0).normal(size=(80, 4)), np.arange(80) % 2
    X += y[:, None]
    bank = mkl.KernelBank([mkl.kernels.RBF()], normalize="diagonal").fit(X[:20])
    program = mkl.Program(penalty=mkl.L2(0.1))
    for extra, applies in (([], True), ([0, 1], False)):
        rows = np.r_[:30, extra].astype(int)
        old, new = (mkl.KSpace.from_data(X[rows + k], y[rows], bank) for k in (20, 50))
        found = mkl.bounds.report(mkl.solve(program, old), held_out=new).guarantees
        assert found["uniform"].applies == found["held_out"].applies == applies
