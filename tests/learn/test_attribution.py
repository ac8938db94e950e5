"""What a view adds, against sums by hand and against permuting the data themselves."""

import numpy as np
import pandas as pd
import pytest
from multiview import TEST, TRAIN, Y, every_kind
from sklearn.metrics import log_loss
from sklearn.svm import SVC

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Linear


def study(n=200, classes=2, missing=0.0, seed=0):
    """A strong table, a weak Gram matrix and noise; some points lack the first or the second."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % classes
    strong, weak, noise = rng.normal(size=(3, n, 2)) + np.outer([1.6, 0.7, 0], y)[..., None]
    lacks, K = rng.random(n), weak @ weak.T
    strong[lacks < missing], K[lacks > 1 - missing] = np.nan, np.nan
    return mkl.Views({"strong": strong, "weak": mkl.Gram(K), "noise": noise}, missing="allow"), y


def test_a_part_is_the_expansion_over_that_views_kernels():
    X, new = every_kind(TRAIN, TRAIN), every_kind(TEST, TRAIN)
    model, bank = mkl.MKLClassifier(method="uniform", C=1).fit(X, Y[TRAIN]), mkl.KernelBank().fit(X)
    mu = model.kernel_scale_ * model.kernel_weights_
    svc = SVC(kernel="precomputed").fit(bank.transform(X) @ mu, Y[TRAIN])
    K, parts = bank.transform(new)[:, svc.support_], model.view_contributions(new)
    for view, k in bank.groups_.items():
        np.testing.assert_allclose(parts[view], K[..., k] @ mu[k] @ svc.dual_coef_[0], atol=3e-3)
    np.testing.assert_allclose(parts["intercept"], svc.intercept_[0], atol=3e-3)


@pytest.mark.parametrize(
    ("classes", "machine", "probability"),
    [(2, "ovo", False), (2, "ridge", True), (3, "ovo", False), (3, "ovo", True), (3, "ovr", False)],
)
def test_parts_sum_to_the_decision_value_and_a_lacking_view_has_none(classes, machine, probability):
    X, y = study(90, classes, missing=0.2)
    model = mkl.MKLClassifier(method="uniform", C=1, cv=2, machine=machine, probability=probability)
    parts = model.fit(X[:60], y[:60]).view_contributions(new := X[60:])
    np.testing.assert_allclose(parts.sum(axis=1), model.decision_function(new).ravel(), atol=1e-9)
    for view in ("strong", "weak"):
        np.testing.assert_array_equal(parts[view].to_numpy().reshape(30, -1).any(1), new.has(view))
    assert parts.index.names == ([None] if classes == 2 else ["point", "class"])


def test_the_parts_of_a_table_and_of_several_outputs_keep_their_labels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 5)), [f"s{k}" for k in range(40)], list("abcde"))
    model = mkl.MKLRegressor(lam=1, C=10).fit(X, X[["a", "b"]] ** 3)
    parts = model.view_contributions(X)
    assert list(parts) == [*model.view_weights_, "intercept"]
    np.testing.assert_allclose(parts.sum(axis=1).loc["s3"], model.predict(X)[3])


@pytest.mark.parametrize("missing", [0, 0.2])
def test_importance_is_the_drop_when_the_data_are_shuffled(missing):
    rng = np.random.default_rng(0)
    y = np.arange(160) % 2
    data = {name: rng.normal(size=(160, 2)) + y[:, None] for name in "ab"}
    data["b"][rng.random(160) < missing] = np.nan
    train, new = ({name: v[part] for name, v in data.items()} for part in np.s_[:80, 80:])
    model = mkl.MKLClassifier([Linear(), RBF(0.5)], "uniform", C=1, cv=2, probability=True)
    model.fit(mkl.Views(train, missing="allow"), y[:80])

    def loss(views):
        return log_loss(y[80:], model.predict_proba(mkl.Views(views, missing="allow")))

    found = model.view_importance(
        mkl.Views(new, missing="allow"), y[80:], scoring="neg_log_loss", n_repeats=3
    )
    shuffler = np.random.RandomState(0)
    for name, values in new.items():
        has, drops = ~np.isnan(values[:, 0]), []
        for _ in range(3):
            shuffled = values.copy()
            shuffled[has] = values[shuffler.permutation(np.flatnonzero(has))]
            drops.append(loss(new | {name: shuffled}) - loss(new))
        assert found.loc[name].tolist() == pytest.approx([np.mean(drops), np.std(drops, ddof=1)])


def test_importance_ranks_the_views_and_names_what_it_needs():
    X, y = study(400, missing=0.15)
    model = mkl.MKLClassifier(lam=0.1, C=1).fit(X[:100], y[:100])
    drop = model.view_importance(X[100:], y[100:])["drop"]
    assert drop["strong"] > 0.2 > drop["weak"] > 0.01 > abs(drop["noise"])
    with pytest.raises(ValueError, match="needs y"):
        model.view_importance(X[100:])
    with pytest.raises(ValueError, match="each of the 300 points"):
        model.view_importance(X[100:], y)
    with pytest.raises(ValueError, match="probability=True"):
        model.view_importance(X[100:], y[100:], scoring="neg_log_loss")
