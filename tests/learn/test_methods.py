"""Each baseline against its literal cvxpy program."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Overlap, geometry, per_feature
from mkl_cvx.learn import EasyMKL, Method, OneStage, TwoStage
from problems import KERNELS, blobs, by_hand

CLASSES = pytest.mark.parametrize("classes", [2, 3])


def learned(method, classes=2, bank=None, **options):
    X, y = blobs(30, classes)
    bank = bank or mkl.KernelBank(KERNELS)
    model = mkl.MKLClassifier(bank, method, **{"C": 2.0} | options).fit(X, y)
    return model, np.moveaxis(bank.fit_transform(X), -1, 0), y


def one_vs_rest(y):
    return [np.where(y == c, 1.0, -1.0) for c in range(1 if y.max() == 1 else y.max() + 1)]


def root(K):
    values, vectors = np.linalg.eigh(K)
    return (vectors[:, values > 1e-10] * np.sqrt(values[values > 1e-10])).T


def test_uniform():
    assert learned("uniform")[0].kernel_weights_.tolist() == [0.2] * 5


def test_best_is_the_kernel_with_the_best_cross_validated_score():
    bank, cv = mkl.KernelBank(KERNELS[:3], center=False), StratifiedKFold(5)
    model, K, y = learned("best", bank=bank, cv=cv, scoring="accuracy")
    scores = [cross_val_score(SVC(kernel="precomputed", C=2), G, y, cv=cv).mean() for G in K]
    np.testing.assert_allclose(model.cv_results_["mean_test_score"], scores)
    assert np.flatnonzero(model.kernel_weights_).tolist() == [np.argmax(np.round(scores, 9))]


@CLASSES
@pytest.mark.parametrize("center", [True, False])
def test_align_and_alignf(classes, center):
    bank = mkl.KernelBank(KERNELS, center=center)
    model, K, y = learned("align", classes, bank)
    target, mu = 1.0 * (y[:, None] == y), cp.Variable(5, nonneg=True)
    alignments = np.array([geometry.alignment(G, target, centered=True) for G in K])
    by_hand(-alignments @ mu, [cp.norm(mu) <= 1])
    np.testing.assert_allclose(model.kernel_weights_, mu.value, atol=1e-5)

    by_hand(cp.sum_squares(sum(mu[k] * geometry.center(K[k]) for k in range(5)) - target))
    found = learned("alignf", classes, bank)[0].kernel_weights_
    np.testing.assert_allclose(found, mu.value / np.linalg.norm(mu.value), atol=1e-5)


@CLASSES
@pytest.mark.parametrize("lam", [0.05, 0.5, 1])
def test_easymkl(classes, lam):
    model, K, y = learned(EasyMKL(lam), classes)
    expected = []
    for signs in one_vs_rest(y):
        gamma = cp.Variable(30, nonneg=True)
        distance = cp.sum_squares(root(K.sum(axis=0)) * signs @ gamma)
        hulls = [cp.sum(gamma[signs > 0]) == 1, cp.sum(gamma[signs < 0]) == 1]
        by_hand((1 - lam) * distance + lam * cp.sum_squares(gamma), hulls)
        squares = K @ (signs * gamma.value) @ (signs * gamma.value)
        expected.append(squares / squares.sum())
    np.testing.assert_allclose(model.kernel_weights_, np.mean(expected, axis=0), atol=1e-5)


@CLASSES
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_one_stage_reaches_its_optimum_and_predicts_with_that_machine(classes, p):
    model, K, y = learned(OneStage(p), classes)
    labels = np.array([2.0 * (y == c) - 1 for c in range(classes)][classes == 2 :])
    alpha = cp.Variable(labels.shape, nonneg=True)
    signed = cp.multiply(labels, alpha)
    squares = cp.hstack([cp.sum_squares(signed @ root(G).T) for G in K])
    dual_norm = cp.max(squares) if p == 1 else cp.norm(squares, p / (p - 1))
    best = -by_hand(dual_norm / 2 - cp.sum(alpha), [alpha <= 2, cp.sum(signed, axis=1) == 0])
    assert model.solution_.objective == pytest.approx(best, rel=1e-6)
    assert np.linalg.norm(model.kernel_weights_, p) == pytest.approx(1, abs=1e-6)

    G = np.tensordot(model.kernel_weights_, K, 1)  # not rescaled
    svm = SVC(kernel="precomputed", C=2, tol=1e-6)
    expected = np.squeeze([svm.fit(G, signs).decision_function(G) for signs in labels]).T
    np.testing.assert_allclose(model.decision_function(blobs(30, classes)[0]), expected, atol=1e-3)


def test_one_stage_takes_any_program_and_tunes_its_lam():
    program = mkl.Program(mkl.Logistic(), mkl.L1(1) + mkl.L2(1))
    model, K, y = learned(OneStage(program=program), lam=[1, 1e6], cv=2)
    expected = mkl.solve(program.with_lam(1), mkl.PointSpace.from_grams(list(K), y, C=2))
    values = np.tensordot(expected.mu, K, 1) @ expected.coefficients + expected.biases
    np.testing.assert_allclose(model.decision_function(blobs(30)[0]), values[:, 0], atol=1e-3)
    with pytest.raises(ValueError, match="lam_max"):
        learned(OneStage(program=program, lam=1e6))
    with pytest.raises(TypeError, match="program="):
        learned(OneStage(program))
    with pytest.raises(ValueError, match="p or a program"):
        learned(OneStage(2, program=program))


def test_one_stage_regression_is_kernel_ridge_at_the_best_weights():
    X = blobs(30)[0]
    y, K = 50 + 9 * np.sin(2 * X[:, 0]), mkl.KernelBank(KERNELS).fit_transform(X)
    model = mkl.MKLRegressor(KERNELS, "simplemkl", C=2).fit(X, y)

    def solved(mu):
        return np.linalg.solve(K @ mu + np.eye(30) / 4, y - y.mean())

    mu = np.asarray(model.kernel_weights_)
    np.testing.assert_allclose(model.predict(X), K @ mu @ solved(mu) + y.mean(), atol=1e-6)
    gains = solved(mu) @ (solved(mu) @ K)  # equal and largest on the kernels in use
    np.testing.assert_allclose(gains[mu > 1e-4], gains.max(), rtol=1e-3)


@pytest.mark.parametrize("seed", [1, 5, 6])
def test_one_stage_leaves_a_corner_that_a_warm_start_put_it_in(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(60, 6))
    y = rng.random(60) < 0.15 + 0.4 * (X[:, 0] == 0)
    kernels = [*per_feature(Overlap(), 6), RBF(0.3)]
    model = mkl.MKLClassifier(kernels, "simplemkl", C=[0.1, 1], cv=2).fit(X, y)
    assert model.converged_
    assert "not proved" not in model.report_


def test_two_stage_is_the_solver_and_a_program_keeps_its_lam():
    program = mkl.Program(mkl.Logistic(), mkl.L1(0.02))
    model, K, y = learned(program)
    assert model.lam_ == 0.02
    expected = mkl.solve(program, mkl.KSpace.from_grams(list(K), y))
    np.testing.assert_allclose(model.kernel_weights_, expected.mu, atol=1e-6)
    assert learned(program, lam=0.03)[0].solution_.program.penalty == mkl.L1(0.03)
    assert len(set(learned(TwoStage(program))[0].cv_results_["lam"])) >= 5


@pytest.mark.parametrize("method", ["align", "alignf", EasyMKL(0.3), OneStage(2)])
def test_a_sample_weight_counts_as_repeats(method):
    (X, y), times = blobs(30, 3), np.arange(30) % 4
    model = mkl.MKLClassifier(mkl.KernelBank(KERNELS, center=False, normalize=None), method, C=1)
    repeated = model.fit(
        X.repeat(times, axis=0), y.repeat(times), groups=range(times.sum())
    ).kernel_weights_
    np.testing.assert_allclose(model.fit(X, y, times).kernel_weights_, repeated, atol=1e-4)


def test_alignf_leaves_out_the_pairs_within_a_group():
    (X, y), groups, mu = blobs(30), np.arange(30) // 5, cp.Variable(5, nonneg=True)
    K, apart = mkl.KernelBank(KERNELS).fit_transform(X), groups[:, None] != groups
    by_hand(cp.sum_squares(K[apart] @ mu - geometry.center(1.0 * (y[:, None] == y))[apart]))
    found = mkl.MKLClassifier(KERNELS, "alignf", C=1).fit(X, y, groups=groups).kernel_weights_
    np.testing.assert_allclose(found, mu.value / np.linalg.norm(mu.value), atol=1e-5)


class Given(Method):
    def __init__(self, weights=None):
        self.weights = weights

    def learn(self, task):
        assert task.K.shape == (len(task.y), len(task.y), 5)
        return self.weights


def test_a_users_method_plugs_in_and_is_checked():
    assert learned(Given([0, 1, 0, 2, 0]), C="auto")[0].kernel_weights_.tolist() == [0, 1, 0, 2, 0]
    for weights in ([1, 2], [1, 1, 1, 1, -1], [1, 1, 1, 1, np.nan]):
        with pytest.raises(ValueError, match="weights from Given"):
            learned(Given(weights))


def test_a_program_can_be_made_from_the_fold():
    (X, y), seen = blobs(30), []
    weights = np.r_[0, np.ones(29)]

    def program(task):
        np.testing.assert_array_equal(task.X, X[task.index])
        np.testing.assert_array_equal(task.y, y[task.index])
        seen.append(len(task.y))
        return mkl.Program(penalty=mkl.L2(len(task.y) ** (-1 / 3)))

    method = TwoStage(program, solver="direct", tol=1e-6)
    model = mkl.MKLClassifier(KERNELS, method, C=[1, 10], cv=2).fit(X, y, weights)
    assert sorted(seen) == [14, 15, 29]
    assert (model.lam_, model.solution_.solver) == (29 ** (-1 / 3), "direct")
    with pytest.raises(TypeError, match="Wrap a function of the task in TwoStage"):
        mkl.MKLClassifier(KERNELS, program).fit(X, y)


def test_given_weights_are_used_exactly():
    X, y = blobs(30)
    solution = mkl.solve(mkl.Program(penalty=mkl.L1(0.01)), mkl.KSpace.from_data(X, y, KERNELS))
    for given in (solution, solution.mu, list(solution.mu), solution.weights):
        assert learned(given)[0].kernel_weights_.tolist() == solution.mu.tolist()
    reordered = learned(solution, bank=mkl.KernelBank(KERNELS[::-1]))[0]
    assert reordered.kernel_weights_.tolist() == solution.mu[::-1].tolist()
    with pytest.raises(ValueError, match="same kernels to both"):
        learned(solution, bank=mkl.KernelBank(KERNELS[1:]))
