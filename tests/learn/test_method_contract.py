"""What every method of learning weights must do, a user's included."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Linear
from mkl_cvx.learn import Fixed, Method, Mixture, OneStage, TwoStage
from mkl_cvx.learn.methods import NAMED
from problems import blobs

X, Y = blobs(30, classes=3, shift=4)
KERNELS = [RBF(0.1), RBF(0.5, columns=[0]), Linear()]


class MeanMargin(Method):
    def learn(self, task):
        A, c = task.space().rows()
        return np.maximum(c @ A, 0)


METHODS = {name: make() for name, make in NAMED.items()} | {
    "mixture": Mixture({"uniform": 0.5, "pairs, lam=10": 0.5}),
    "fixed": Fixed([1, 2, 0]),
    "of the fold": TwoStage(lambda task: mkl.Program(penalty=mkl.L2(1 / len(task.y)))),
    "l2-norm": OneStage(p=2),
    "own": MeanMargin(),
}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


def fit(method, X=X, y=Y, kernels=KERNELS, **arguments):
    return mkl.MKLClassifier(kernels, method, C=3, cv=2).fit(X, y, **arguments)


def test_it_learns_whatever_the_labels_and_is_left_as_it_was(method):
    before, names = repr(method), np.array(["z", "a", "m"])
    first = fit(method)
    scores, second = first.decision_function(X), fit(method, y=names[Y])
    assert second.score(X, names[Y]) > 0.9
    assert first.converged_
    assert first.kernel_weights_.min() >= 0
    np.testing.assert_allclose(first.kernel_weights_, second.kernel_weights_, atol=1e-6)
    np.testing.assert_array_equal(first.decision_function(X), scores)
    assert repr(method) == repr(clone(method)) == before


def test_a_row_of_weight_zero_changes_nothing(method):
    weights = np.linspace(0.5, 2, 30)
    a = fit(method, sample_weight=weights)
    b = fit(method, np.r_[[[1e4] * 3], X], np.r_[7, Y], sample_weight=np.r_[0, weights])
    np.testing.assert_allclose(a.decision_function(X), b.decision_function(X), atol=1e-9)
    np.testing.assert_array_equal(a.support_ + 1, b.support_)


def test_it_copes_with_duplicate_and_constant_kernels(method):
    assert fit(method, kernels=[RBF(0.1), RBF(0.1), 0 * RBF()]).score(X, Y) > 0.9


def test_it_does_regression_or_says_that_it_needs_classes(method):
    model = mkl.MKLRegressor(KERNELS, method, C=30, cv=2)
    if method.needs_classes:
        with pytest.raises(ValueError, match="needs classes"):
            model.fit(X, X[:, 0])
    else:
        assert model.fit(X, X[:, 0]).score(X, X[:, 0]) > 0.9


@pytest.mark.parametrize("solver", ["auto", "pegasos"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_returned_solution_keeps_its_proof_or_is_marked(solver):
    class Own(Method):
        def learn(self, task):
            limit = 5 if solver == "pegasos" else None
            return mkl.solve(
                mkl.Program(penalty=mkl.L2(0.01)), task.space(), solver, max_iter=limit
            )

    model = fit(Own())
    assert model.converged_ == (solver == "auto") == (model.gap_ < 1e-6)
    assert model.kernel_weights_.tolist() == model.solution_.mu.tolist()


def test_weights_come_with_the_results_of_the_problems_behind_them():
    class Own(Method):
        def __init__(self, results):
            self.results = results

        def learn(self, task):
            mu = cp.Variable(3)
            mu.value = np.arange(3.0)
            return self.results, mu

    proved, short = (
        SimpleNamespace(status=s, gap=g) for s, g in [("optimal", 0), ("time_limit", 1)]
    )
    model = fit(Own(proved))
    assert (model.kernel_weights_.tolist(), model.gap_, model.converged_) == ([0, 1, 2], 0, True)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = fit(Own([short, proved]))
    assert (model.gap_, model.converged_) == (1, False)


def test_given_weights_need_no_labels():
    K = mkl.KernelBank(KERNELS).fit_transform(X) @ [1, 2, 0] / 3
    np.testing.assert_allclose(
        mkl.MKLTransformer(KERNELS, [1, 2, 0]).fit_transform(X), K, atol=1e-9
    )
    with pytest.raises(ValueError, match="requires y"):
        mkl.MKLTransformer(KERNELS).fit(X)
