"""Stage two, exact and on landmarks, against scikit-learn's machines."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

import mkl_cvx as mkl
from mkl_cvx.errors import TooLargeError
from mkl_cvx.kernels import RBF, Custom, Linear
from mkl_cvx.learn.machines.nystrom import primal_svm
from mkl_cvx.learn.methods import NAMED
from problems import KERNELS, blobs, by_hand

NEW = blobs(20, classes=3, seed=1, shift=2)[0]
WEIGHTS = np.random.default_rng(0).integers(4, size=60) / 2 + 0.5


def quick(kernels=KERNELS, method="l2", **options):
    return mkl.MKLClassifier(kernels, method, **{"lam": 0.01, "C": 3.0} | options)


def combined(model, X):
    """The model's kernel among the training points, and between the new points and them."""
    bank, mu = mkl.KernelBank(KERNELS).fit(X), model.kernel_scale_ * model.kernel_weights_
    return bank.transform(X) @ mu, bank.transform(NEW) @ mu


@pytest.mark.parametrize("classes", [2, 4])
def test_one_vs_rest_is_an_svc_for_each_class(classes):
    X, y = blobs(60, classes, shift=2)
    model = quick(machine="ovr").fit(X, y, sample_weight=WEIGHTS)
    K, K_new = combined(model, X)
    svcs = [SVC(kernel="precomputed", C=3).fit(K, y == c, WEIGHTS) for c in range(classes)]
    expected = np.transpose([svc.decision_function(K_new) for svc in svcs])
    expected = expected[:, 1] if classes == 2 else expected
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=5e-3)


def test_ridge_is_least_squares_on_one_hot_labels_in_feature_space():
    X, y = blobs(60, 3, shift=2)
    model = quick(machine="ridge").fit(X, y, sample_weight=WEIGHTS)
    K, K_new = combined(model, X)
    values, vectors = np.linalg.eigh(K)
    to_features = vectors[:, values > 1e-9] / np.sqrt(values[values > 1e-9])
    ridge = Ridge(alpha=1 / 3).fit(K @ to_features, np.eye(3)[y], WEIGHTS)
    expected = ridge.predict(K_new @ to_features)
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-6)


def test_the_automatic_machine_is_the_one_that_validates_better():
    # Least squares on one-hot labels cannot see the middle one of three classes in a row.
    X, y = blobs(60, 3, shift=8, d=1)
    model = mkl.MKLClassifier([Linear()], "uniform", machine="auto").fit(X, y)
    assert model.machine_ == "ovo"
    assert set(model.cv_results_["machine"]) == {"ovo", "ridge"}
    assert quick([Linear()], machine="ridge").fit(X, y).score(X, y) < 0.9 < model.score(X, y)


def test_landmarks_on_a_stack_are_those_on_the_points():
    X, y = blobs(60, 3, shift=2)
    raw = mkl.KernelBank(KERNELS, center=False, normalize=None).fit(X)
    expected = quick(machine="ridge", n_landmarks=15).fit(X, y)
    found = quick("precomputed", machine="ridge", n_landmarks=15).fit(raw.transform(X), y)
    assert len(found.support_) == 15
    np.testing.assert_allclose(
        found.decision_function(raw.transform(NEW)), expected.decision_function(NEW), atol=1e-5
    )


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_primal_svm_reaches_the_optimum_of_its_rounded_hinge(dtype):
    F, y = blobs(300, d=5)
    signs, costs = 2.0 * y - 1, np.random.default_rng(0).uniform(0, 5, 300)
    w, b = cp.Variable(5), cp.Variable()
    loss = cp.huber(cp.pos(1.1 - cp.multiply(signs, F @ w + b)), 0.2) / 0.4
    objective = cp.sum_squares(w) / 2 + costs @ loss
    best = by_hand(objective)
    *w.value, b.value = primal_svm(F.astype(dtype), signs, costs)
    assert objective.value == pytest.approx(best, rel=1e-4)


def test_landmarks_take_linear_memory_and_learn_a_ring():
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    y = (X**2).sum(axis=1) > 1.4
    model = mkl.MKLClassifier([RBF(0.5)], "uniform", C=[1, 10], machine="auto", n_landmarks=40)
    tracemalloc.start()
    model.fit(X[:35_000], y[:35_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 35_000**2 / 30
    assert model.score(X[35_000:], y[35_000:]) > 0.96
    assert "all 35,000 points through 40 landmarks" in model.report_


def test_the_mean_machine_is_the_difference_of_the_class_means():
    X, y = blobs(50)
    y[:9] = 1
    model = mkl.MKLClassifier([Linear()], "uniform", machine="mean").fit(X, y)
    expected = (NEW - X.mean(axis=0)) @ (X[y == 1].mean(axis=0) - X[y == 0].mean(axis=0))
    factor = 2 * y.mean() * (1 - y.mean()) / X.var(axis=0).sum()
    np.testing.assert_allclose(model.decision_function(NEW), factor * expected)


def test_the_weighted_variant_predicts_with_its_own_point_weights():
    X, y = blobs(40)
    model = quick(method="weighted", machine="own", C="auto").fit(X, y)
    w = model.solution_.w
    assert np.ptp(w) > 0.5
    expected = combined(model, X)[1] @ ((2 * y - 1) * w) / 40 / model.kernel_scale_
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-12)


def test_with_landmarks_a_bad_row_is_named_by_its_place_in_x():
    X, y = blobs(7000)
    X[6990:] = np.inf
    with pytest.raises(ValueError, match="row 6990"):
        quick(n_landmarks=10).fit(X, y)


def never(A, B):
    raise AssertionError("a kernel was computed")


@pytest.mark.parametrize("method", NAMED)
def test_too_many_points_are_refused_before_the_work(method):
    X, y = blobs(32_000)
    with pytest.raises(TooLargeError, match="n_landmarks"):
        mkl.MKLClassifier([Custom(never, vectorized=True)], method).fit(X, y)


@pytest.mark.parametrize("method", ["align", "alignf", "easymkl", "simplemkl"])
def test_a_stack_too_large_for_its_method_is_refused_before_the_work(method):
    X, y = blobs(10_000)
    with pytest.raises(TooLargeError, match="10,000 x 10,000 x 11.*n_landmarks"):
        mkl.MKLClassifier([Custom(never, vectorized=True)] * 11, method).fit(X, y)


def peak_of(function, *arguments):
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_many_classes_hold_no_value_for_each_point_and_pair_of_classes():
    rng, y = np.random.default_rng(0), np.arange(300) % 150
    X = rng.normal(size=(150, 4))[y] + 0.1 * rng.normal(size=(300, 4))
    model = mkl.MKLClassifier([RBF(0.5)], "uniform", C=10, probability=True)
    assert peak_of(model.fit, X, y) < 8 * 300 * 150**2 / 2
    assert model.score(X, y) > 0.9


def test_many_new_points_are_predicted_in_tiles():
    (X, y), new = blobs(100), blobs(150_000)[0]
    bank = mkl.KernelBank([RBF(0.5)], normalize="diagonal")
    model = mkl.MKLClassifier(bank, "uniform", C=1, machine="ridge").fit(X, y)
    assert peak_of(model.predict, new) < 8 * 150_000 * 100 / 2
