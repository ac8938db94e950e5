"""The default method: columns, transforms, shares, and regression."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import chi2_contingency, multivariate_normal
from sklearn.feature_selection import f_classif, r_regression
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

import mkl_cvx as mkl
from mkl_cvx import MKLClassifier, MKLRegressor, Views
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.data.table_view import TableView
from mkl_cvx.kernels import RBF, Linear, per_feature
from mkl_cvx.learn import Mixture
from mkl_cvx.learn.columns import Relevance

ALPHAS = np.logspace(-2, 6, 17)


def relevance(frame, y, labels=None, weights=None):
    table = TableView.fit(pd.DataFrame(frame), "table")
    return Relevance.of(table, table.numbers, Outcomes(y, labels, np.arange(len(y)), weights))


def test_relevance_is_the_share_of_variance_or_chi_squared_over_n():
    rng, y = np.random.default_rng(0), np.arange(60) % 3
    X, kind = rng.normal(size=(60, 4)) + y[:, None] * [0, 0.3, 1, 2], rng.choice(list("abcd"), 60)
    found = relevance(pd.DataFrame(X).assign(kind=kind), y, np.arange(3))
    F = f_classif(X, y)[0]
    np.testing.assert_allclose(found.r2[:4], 2 * F / (2 * F + 57))
    np.testing.assert_allclose(found.excess[:4], found.r2[:4] - 2 / 60)
    statistic = chi2_contingency(pd.crosstab(kind, y)).statistic
    assert found.excess[4] == pytest.approx((statistic - 2 * 3) / 60)
    np.testing.assert_allclose(relevance(X, X[:, 3:]).r2, r_regression(X, X[:, 3]) ** 2)


def test_a_sample_weight_counts_as_repeats_in_a_columns_relevance():
    X, y, times = (
        np.random.default_rng(0).normal(size=(30, 3)),
        np.arange(30) % 2,
        np.arange(30) % 3,
    )
    repeated = relevance(X.repeat(times, axis=0), y.repeat(times), np.arange(2))
    np.testing.assert_allclose(relevance(X, y, np.arange(2), 1.0 * times).r2, repeated.r2)


@pytest.mark.parametrize("as_views", [False, True])
def test_a_few_columns_are_found_among_many_and_named(as_views, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    frame = pd.DataFrame(rng.normal(size=(400, 700))).add_prefix("g")
    frame[["g5", "g77", "g600"]] += 1.8 * y[:, None]
    X = Views({"genes": frame}) if as_views else frame
    model = MKLClassifier(cv=3).fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) > 0.88  # at best 0.94, and 0.65 with equal weights
    (shares,) = model.column_weights_.values()
    assert set(shares.nlargest(3).index) == {"g5", "g77", "g600"}
    assert shares.sum() == pytest.approx(1)
    assert "g600" in model.report_
    assert len(model.kernel_names_) < 50
    assert model.method_.shares["uniform"] > 0

    model.save(tmp_path / "m.npz")
    again = MKLClassifier(method=model.method_, C=model.C_, machine=model.machine_)
    for twin in (mkl.load(tmp_path / "m.npz"), again.fit(X[:80], y[:80])):
        np.testing.assert_allclose(twin.decision_function(X[80:]), model.decision_function(X[80:]))
        pd.testing.assert_series_equal(*twin.column_weights_.values(), shares)


def test_a_column_that_differs_only_in_spread_gets_a_kernel():
    X = np.random.default_rng(0).normal(size=(300, 150))
    y = np.abs(X[:, 140]) > 0.67
    assert MKLClassifier(cv=3).fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.85


@pytest.mark.parametrize("landmarks", [None, 40])
def test_columns_that_are_chosen_on_noise_flatter_no_score_or_probability(landmarks):
    X, y = np.random.default_rng(0).normal(size=(160, 600)), np.arange(160) % 2
    method = Mixture({"columns by excess^2": 0.5, "pairs, lam=10": 0.5})
    model = MKLClassifier(method=method, scoring="accuracy", probability=True, cv=3)
    model.set_params(n_landmarks=landmarks).fit(X[:90], y[:90])
    assert max(model.cv_results_["mean_test_score"]) < 0.68
    assert model.predict_proba(X[90:]).max(axis=1).mean() < 0.6


def test_a_mixtures_scores_are_those_of_refitting_its_columns_in_each_fold():
    X = np.random.default_rng(0).normal(size=(45, 40))
    y, method = X[:, 0] + X[:, 1] ** 2, Mixture({"columns by r2": 0.5, "columns by excess^4": 0.5})
    bank = mkl.KernelBank(standardize=False)
    model = MKLRegressor(bank, method, C=[1, 30], cv=KFold(3)).fit(X, y)
    found = cross_val_predict(MKLRegressor(bank, method, C=30), X, y, cv=KFold(3))
    assert model.cv_results_["mean_test_score"][1] == pytest.approx(r2_score(y, found))


def test_each_view_is_taken_as_given_or_as_ranks():
    rng = np.random.default_rng(0)
    a, b = rng.exponential(size=(400, 3)) ** 2, rng.normal(size=(400, 3))
    X, y = Views({"linear": a, "counts": np.exp(3 * b)}), a @ [1, 1, 0] + 4 * b[:, 0]
    assert MKLRegressor(cv=3).fit(X[:120], y[:120]).method_.ranks == ("counts",)
    y = a @ [1, 2, 0]
    assert MKLRegressor(cv=3).fit(a[:80], y[:80]).score(a[80:], y[80:]) > 0.995
    with pytest.raises(ValueError, match="view in ranks"):
        MKLRegressor(method=Mixture({"uniform": 1}, ["genes"])).fit(X, y)


def test_kernels_of_your_own_are_left_as_they_are():
    X, y = np.random.default_rng(0).normal(size=(2, 30, 3)), np.arange(30) % 2
    model = MKLClassifier({"a": RBF(0.1)}, cv=2, C=1).fit(Views({"a": X[0], "b": X[1]}), y)
    assert [name for name in model.kernel_names_ if "[a]" in name] == ["rbf(gamma=0.1)[a]"]
    assert "linear(columns by r2)[b]" in model.kernel_names_


def test_the_shares_minimise_the_stated_objective():
    rng = np.random.default_rng(0)
    X, cv = rng.normal(size=(48, 5)), KFold(3)
    y, kernels = np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=48), per_feature(RBF(0.5), 5)
    shares = MKLRegressor(kernels, cv=cv).fit(X, y).method_.shares

    def objective(shares):
        model = MKLRegressor(kernels, Mixture(shares), C=np.geomspace(0.3, 300, 40), cv=cv)
        error = 1 - max(model.fit(X, y).cv_results_["mean_test_score"])
        barriers = sum((0.5 if k == "uniform" else 0.05) * np.log(s) for k, s in shares.items())
        return 24 * np.log(error) - barriers

    best = objective(shares)
    for name in shares:
        moved = {key: 0.7 * share + 0.3 * (key == name) for key, share in shares.items()}
        assert objective(moved) > best - 0.05


def test_one_stage_ridge_maximises_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    X, kernels = rng.normal(size=(50, 2)), [Linear(columns=0), RBF(1, columns=1)]
    y = 3 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=50)
    K, z = mkl.KernelBank(kernels).fit_transform(X), (y - y.mean()) / y.std()

    def loss(logs):
        V = K @ np.exp(logs[:2]) + np.exp(logs[2]) * np.eye(50) + 1
        return -multivariate_normal.logpdf(z, cov=V)

    expected = np.exp(minimize(loss, np.zeros(3) - 1).x[:2])
    found = MKLRegressor(kernels, Mixture({"one-stage ridge": 1}), C=1).fit(X, y).kernel_weights_
    np.testing.assert_allclose(found, expected / expected.sum(), rtol=0.01)


def test_strong_covariates_do_not_hide_a_weak_view():
    rng = np.random.default_rng(0)
    Z, C = rng.normal(size=(400, 30)) / 30**0.5, rng.normal(size=(400, 2))
    fixed, rest = C @ [40, 10], Z @ rng.normal(size=30) + 0.5 * rng.normal(size=400)
    y, X = fixed + rest, Views({"covariates": C, "kinship": mkl.Gram(Z @ Z.T)})
    ours = MKLRegressor(cv=3).fit(X[:120], y[:120]).predict(X[120:])
    first = LinearRegression().fit(C[:120], y[:120]).predict(C)
    peer = first[120:] + RidgeCV(ALPHAS).fit(Z[:120], (y - first)[:120]).predict(Z[120:])
    ours, peer = (r2_score(rest[120:], found - fixed[120:]) for found in (ours, peer))
    assert ours > peer - 0.05 > 0.4


@pytest.mark.parametrize("form", [list, lambda sites: pd.DataFrame({"site": sites})])
def test_each_site_gets_its_own_function_of_another_view(form):
    rng, site = np.random.default_rng(0), np.arange(300) % 3
    Z = rng.normal(size=(300, 4))
    y = (Z * np.array([[1, 1, 0, 0], [-1, 0, 1, 0], [0, -1, -1, 0]])[site]).sum(axis=1)
    X = Views({"site": form(np.array(list("abc"))[site]), "kinship": mkl.Gram(Z @ Z.T)})
    model = MKLRegressor(cv=3).fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.99
    assert model.view_weights_["kinship & site"] > 0.5


@pytest.mark.parametrize("landmarks", [None, 60])
def test_each_output_gets_its_own_c(landmarks):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 10))
    Y = np.c_[X.sum(axis=1) + 0.1 * rng.normal(size=60), rng.normal(size=60)]
    model = MKLRegressor([Linear()], "uniform", n_landmarks=landmarks)
    alone = [(model.fit(X, y).C_, model.predict(X)) for y in Y.T]
    assert model.fit(X, Y).C_.tolist() == [C for C, _ in alone]
    assert model.C_[0] > 100 * model.C_[1]
    np.testing.assert_allclose(model.predict(X).T, [found for _, found in alone], atol=1e-9)


def test_many_points_are_searched_on_a_sample_and_resolve_a_fine_boundary():
    X = np.random.default_rng(0).uniform(-1, 1, size=(1600, 2))
    y = np.sin(5 * X[:, 0]) * np.sin(5 * X[:, 1]) > 0
    model = MKLClassifier().fit(X[:1050], y[:1050])
    assert set(model.cv_results_["n_train"]) == {600, 840}
    assert model.method_.shares["narrow Gaussian"] > 0.1
    assert model.score(X[1050:], y[1050:]) > 0.92


def test_many_small_classes_get_repeated_folds():
    y = np.arange(40) % 10
    X = np.random.default_rng(0).normal(y[:, None], 0.2, (40, 1))
    assert "over 6 folds" in MKLClassifier([RBF(1)], cv=2, machine="ridge").fit(X, y).report_
