"""Points that lack a view, in training or later."""

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import pytest
from multiview import (
    COUNTS,
    DISTANCES,
    FRAME,
    GENES,
    GRAM,
    IDS,
    TABLE,
    TEST,
    TRAIN,
    N,
    Y,
    classifier,
    labelled,
)
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.preprocessing import KernelCenterer, StandardScaler
from sklearn.svm import SVC

import mkl_cvx as mkl
from mkl_cvx import Distances, Gram, Views
from mkl_cvx import kernels as k

HAS_TABLE, HAS_GRAM = np.arange(N) % 5 > 0, np.arange(N) % 5 != 2
BOTH = np.outer(HAS_GRAM, HAS_GRAM)
X = Views(
    {"table": FRAME[HAS_TABLE], "network": Gram(np.where(BOTH, GRAM, np.nan))}, IDS, missing="allow"
)
BANK = {"table": k.Linear()}


def by_hand(train):
    """Both kernels between all points and the training points, shape (n, n_train, 2)."""
    Z = StandardScaler().fit(TABLE[train[HAS_TABLE[train]]]).transform(TABLE)
    stack = np.zeros((N, len(train), 2))
    for out, K, has in zip(
        np.moveaxis(stack, -1, 0), (Z @ Z.T, GRAM), (HAS_TABLE, HAS_GRAM), strict=True
    ):
        known = train[has[train]]
        centred = KernelCenterer().fit(K[np.ix_(known, known)]).transform(K[:, known])
        out[np.ix_(has, has[train])] = centred[has] / centred[known].diagonal().mean()
    return stack


def test_statistics_come_from_the_points_that_have_the_view_and_the_rest_are_at_the_origin():
    bank, expected = mkl.KernelBank(BANK, standardize=True), by_hand(TRAIN)
    np.testing.assert_allclose(bank.fit_transform(X[TRAIN]), expected[TRAIN], atol=1e-12)
    np.testing.assert_allclose(bank.transform(X[TEST]), expected[TEST], atol=1e-12)
    assert bank.n_missing_ == {"table": sum(~HAS_TABLE[TRAIN]), "network": sum(~HAS_GRAM[TRAIN])}


def test_each_new_point_gets_the_svm_of_the_views_that_it_has():
    found = (
        mkl.MKLClassifier(BANK, "uniform", C=1).fit(X[TRAIN], Y[TRAIN]).decision_function(X[TEST])
    )
    for point, value in zip(TEST, found, strict=True):
        K = by_hand(TRAIN) @ np.array([HAS_TABLE[point], HAS_GRAM[point]])
        K /= K[TRAIN].diagonal().mean()
        svc = SVC(kernel="precomputed").fit(K[TRAIN], Y[TRAIN])
        assert value == pytest.approx(svc.decision_function(K[[point]])[0], abs=5e-3)


def test_new_points_without_the_main_view_are_predicted_as_well_as_by_a_fit_without_it():
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.35
    strong, weak = rng.normal(size=(2, 300, 3)) + np.outer([3, 1], y)[..., None]
    both, alone = (
        mkl.MKLClassifier(cv=3, machine="ridge", probability=True).fit(Views(views)[:60], y[:60])
        for views in ({"weak": weak, "strong": strong}, {"weak": weak})
    )
    assert both.view_weights_["strong"] > 0.6
    new = Views({"weak": weak[60:]}, missing="allow")
    found, expected = (log_loss(y[60:], model.predict_proba(new)) for model in (both, alone))
    assert found < expected + 0.02


def test_a_views_share_does_not_follow_its_number_of_kernels():
    kernels = {"many": [k.RBF(0.25 + 1e-6 * j) for j in range(10)], "one": [k.RBF(0.25)]}
    model = mkl.MKLClassifier(kernels, cv=2).fit(Views({"many": TABLE, "one": TABLE.copy()}), Y)
    assert model.view_weights_["many"] == pytest.approx(0.5, abs=0.01)


def test_rows_computed_in_tiles_match():
    expected = mkl.KSpace.from_grams(by_hand(np.arange(N)), Y).rows()[0]
    found = mkl.KSpace.from_data(X, Y, BANK, tile=5).rows()[0]
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_nearness_averages_over_the_views_that_both_points_have():
    K, has = by_hand(np.arange(N)), np.c_[HAS_TABLE, HAS_GRAM]
    own, shared = K[np.arange(N), np.arange(N)], has[:, None] & has
    squares = ((own[:, None] + own - 2 * K) * shared).sum(axis=2) / shared.sum(axis=2).clip(1)
    squares[~shared.any(axis=2) | np.eye(N, dtype=bool)] = np.inf
    near = np.zeros((N, N), bool)
    np.put_along_axis(near, squares.argsort(axis=1)[:, :2], True, axis=1)
    i, j = np.nonzero(np.triu(near | near.T))
    expected = np.where(Y[i] == Y[j], 1, -1)[:, None] * K[i, j]
    found = mkl.KSpace.from_data(X, Y, BANK).neighbors(2).rows()[0]
    np.testing.assert_allclose(np.sort(found, axis=0), np.sort(expected, axis=0), atol=1e-12)


def blank(values):
    return np.where(HAS_TABLE[:, None], values, np.nan)


@pytest.mark.parametrize(
    ("view", "rest"),
    [
        (blank(TABLE), TABLE[HAS_TABLE]),
        (np.ma.masked_invalid(blank(TABLE)), TABLE[HAS_TABLE]),
        (blank(COUNTS), COUNTS[HAS_TABLE]),
        (sparse.csr_array(blank(COUNTS)), COUNTS[HAS_TABLE]),
        (
            [list(row) if has else None for row, has in zip(TABLE, HAS_TABLE, strict=True)],
            TABLE[HAS_TABLE],
        ),
        (pd.Series(GENES).where(HAS_TABLE), np.array(GENES)[HAS_TABLE]),
        (Distances(labelled(DISTANCES).loc[HAS_TABLE, HAS_TABLE]), Distances(DISTANCES)[HAS_TABLE]),
    ],
)
def test_each_way_to_lack_a_view(view, rest):
    with pytest.raises(ValueError, match="missing for 8 points: 's0', 's5'"):
        Views([view, TABLE], IDS)
    views = Views([view, TABLE], IDS, missing="allow")
    assert views.n_missing == {"view1": 8, "view2": 0}
    K = mkl.KernelBank({"view2": []}, standardize=True).fit_transform(views)
    expected = mkl.KernelBank(standardize=True).fit_transform(Views([rest]))
    np.testing.assert_allclose(K[np.ix_(HAS_TABLE, HAS_TABLE)], expected, atol=1e-12)
    assert not K[~HAS_TABLE].any()


def test_new_points_may_lack_a_whole_view_that_all_training_points_had():
    whole = Views({"table": TABLE, "network": Gram(GRAM)})
    bank = mkl.KernelBank(BANK).fit(whole[TRAIN])
    found = bank.transform(Views({"table": TABLE[TEST]}, missing="allow"))
    np.testing.assert_allclose(found, bank.transform(whole[TEST]) * [1, 0])


def test_without_an_index_the_points_are_those_of_any_view():
    views = Views({"a": FRAME[:3], "b": FRAME[2:5]}, missing="allow")
    assert views.index.tolist() == ["s0", "s1", "s2", "s3", "s4"]
    assert repr(views) == "<Views of 5 points: a (table, 2 missing), b (table, 2 missing)>"
    with pytest.warns(UserWarning, match="1 points have none of the views: 's3'"):
        Views({"a": FRAME[:3]}, IDS[:4], missing="allow")


@pytest.mark.parametrize(
    "kernels",
    [BANK, [k.Linear(), k.Precomputed()], [k.Linear(view="table"), k.Precomputed(view="network")]],
)
def test_a_view_that_no_training_point_has_is_left_out(kernels):
    model = classifier(kernels, method="uniform", lam="auto").fit(X[~HAS_GRAM], Y[~HAS_GRAM])
    assert model.kernel_names_ == ["linear[table]"]


def test_a_product_needs_both_of_its_views():
    product = k.RBF(view="table") * k.Precomputed(view="network")
    K = mkl.KernelBank([product]).fit_transform(X)[..., 0]
    np.testing.assert_array_equal(K.any(axis=1), HAS_TABLE & HAS_GRAM)


def test_infinity_is_an_error_that_finds_its_row():
    table = blank(TABLE)
    table[3, 1] = np.inf
    with pytest.raises(ValueError, match="among the 28 points that have it.*row 2, column 1"):
        mkl.KernelBank().fit(Views([table, TABLE], missing="allow"))


@pytest.mark.parametrize("n", [10, 100])
def test_a_row_of_nan_is_a_missing_view_though_its_column_is_filled(n):
    points = np.random.default_rng(0).normal(size=(n, 3))
    K, has = points @ points.T, np.arange(n) > 0
    X = mkl.Views({"k": mkl.Gram(np.where(has[:, None], K, np.nan)), "x": points}, missing="allow")
    found = mkl.KernelBank({"x": []}, center=False, normalize=None).fit_transform(X)
    assert np.allclose(found[:, :, 0], K * np.outer(has, has))


def test_a_loaded_model_whose_program_was_code_predicts_without_a_view(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    a, b = rng.normal(size=(2, 80, 2)) + 3 * y[:, None]
    b[40:] = np.nan
    X, program = Views({"a": a, "b": b}, missing="allow"), mkl.Program(None, cp.sum_squares)
    model = mkl.MKLClassifier(method=mkl.learn.OneStage(program=program), C=1).fit(X[:40], y[:40])
    with pytest.warns(UserWarning, match="omits method"):
        model.save(tmp_path / "m.npz")
    assert mkl.load(tmp_path / "m.npz").score(X[40:], y[40:]) > 0.9


@pytest.mark.parametrize("probability", [False, True])
def test_predicting_changes_nothing_and_a_point_does_not_depend_on_the_others(probability):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    gone = (rng.random((80, 4)) < 0.3) & (np.arange(4) > 0)
    views = [
        np.where(lacks[:, None], np.nan, rng.normal(y[:, None], 1, (80, 2))) for lacks in gone.T
    ]
    X = Views(views, missing="allow")
    model = mkl.MKLClassifier(cv=2, probability=probability).fit(X[:60], y[:60])
    before = joblib.hash(model)
    together = model.decision_function(X[60:])
    assert joblib.hash(model) == before
    alone = [model.decision_function(X[[k]])[0] for k in range(60, 66)]
    np.testing.assert_allclose(together[:6], alone, atol=1e-9)


def test_columns_chosen_on_noise_give_no_confidence_to_points_that_lack_the_main_view():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    strong, wide = rng.normal(4 * y[:, None], 1, (60, 2)), rng.normal(size=(160, 400))
    method = mkl.learn.Mixture({"columns by r2": 0.3, "pairs, lam=0.01": 0.7})
    model = mkl.MKLClassifier(method=method, cv=3, probability=True)
    model.fit(Views({"strong": strong, "wide": wide[:60]}), y)
    assert model.view_weights_["strong"] > 0.5
    assert model.predict_proba(Views({"wide": wide[60:]}, missing="allow")).max(1).mean() < 0.6
