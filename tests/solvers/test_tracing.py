"""`trace` against objectives that are written out here."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.svm import SVC

import mkl_cvx as mkl
from mkl_cvx.solvers import tracing
from problems import stack

K, Y = stack(30)
SPACE = mkl.KSpace.from_grams(K, Y)
A, WEIGHTS = SPACE.rows()[:2]
P = SPACE.n_kernels
RIDGE = mkl.Program(penalty=mkl.L2(0.1))
POINTS = np.random.default_rng(0).uniform(size=(3, P))


def hinge(mu):
    return WEIGHTS @ np.maximum(0, 1 - A @ mu)


def test_each_iterate_is_scored_though_it_is_changed_in_place():
    def iterates():
        mu = np.empty(P)
        for point in POINTS:
            mu[:] = point
            yield mu

    frame = mkl.trace(iterates(), RIDGE, SPACE).to_frame()
    expected = np.array([0.05 * mu @ mu + hinge(mu) for mu in POINTS])
    assert list(frame) == ["iteration", "seconds", "objective", "excess", "violation"]
    assert frame["iteration"].tolist() == [1, 2, 3]
    np.testing.assert_allclose(frame["objective"], expected)
    optimum = RIDGE.to_cvxpy(SPACE)[0].solve("CLARABEL")
    np.testing.assert_allclose(frame["excess"], expected - optimum, atol=1e-6)


def test_only_the_iterable_is_timed(monkeypatch):
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(tracing, "time", clock)

    class Slow(mkl.Simplex):
        def violation(self, mu):
            clock.now += 100
            return 0.0

    def iterates():
        for mu in POINTS:
            clock.now += 1
            yield mu / mu.sum()

    program = mkl.Program(constraints=Slow())
    monkeypatch.setattr(tracing, "solve", lambda *_: mkl.solve(RIDGE, SPACE))
    assert mkl.trace(iterates(), program, SPACE).seconds.tolist() == [1, 2, 3]


def test_violations():
    unit = np.eye(P)
    iterates = [unit[0], 1.5 * unit[0], 1.25 * unit[0] - 0.25 * unit[1]]
    for constraint in (mkl.Simplex(), lambda mu: cp.sum(mu) == 1):
        run = mkl.trace(iterates, mkl.Program(constraints=constraint), SPACE)
        np.testing.assert_allclose(run.violation, [0, 0.5, 0.25], atol=1e-12)
        np.testing.assert_allclose(run.objective, [hinge(mu) for mu in iterates])


def test_the_intercept_is_the_last_entry():
    program = mkl.Program(penalty=mkl.L2(0.1), intercept=True)
    exact = mkl.solve(program, SPACE)
    run = mkl.trace([np.append(exact.mu, exact.intercept)], program, SPACE)
    assert run.excess[0] == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="then the intercept"):
        mkl.trace([exact.mu], program, SPACE)


def test_own_variables_are_minimised_over():
    top = cp.Variable()
    program = mkl.Program(penalty=lambda mu: top**2, constraints=lambda mu: [mu <= top, top <= 1])
    run = mkl.trace([*POINTS, np.full(P, 1.5)], program, SPACE)
    expected = [mu.max() ** 2 + hinge(mu) for mu in POINTS]
    np.testing.assert_allclose(run.objective[:3], expected, atol=1e-6)
    np.testing.assert_allclose(run.violation, [0, 0, 0, 0.5], atol=1e-6)


def test_on_points_the_risk_is_that_of_the_svm():
    space, mu = mkl.PointSpace.from_grams(K, Y, C=2), POINTS[0] / POINTS[0].sum()
    run = mkl.trace([mu], mkl.Program(constraints=mkl.Simplex()), space)
    svm = SVC(kernel="precomputed", C=2, tol=1e-9).fit(K @ mu, Y)
    a, gram = svm.dual_coef_[0], (K @ mu)[np.ix_(svm.support_, svm.support_)]
    assert run.objective[0] == pytest.approx(np.abs(a).sum() - a @ gram @ a / 2, rel=1e-5)


@pytest.mark.parametrize(
    ("iterates", "message"),
    [
        ([], "no weights"),
        ([np.ones(P), np.ones(P + 1)], "Iterate 2 must have shape"),
        ([np.full(P, np.nan)], "Iterate 1 must be finite"),
        (lambda: None, "call it"),
    ],
)
def test_wrong_iterates_are_refused(iterates, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mkl.trace(iterates, RIDGE, SPACE)
