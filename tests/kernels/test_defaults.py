"""Our own kernels suit columns as they come: raw, skewed, or dummies."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import mkl_cvx as mkl
from mkl_cvx import kernels as k
from mkl_cvx.data.standardizing import Standardizer

WINE = load_wine().data[::4]


def grams(kernels, X, **options):
    return mkl.KernelBank(kernels, **options).fit_transform(X)


@pytest.mark.parametrize(
    "kernels", [k.standard_kernels(), k.rbf_grid(), k.per_feature(k.standard_kernels(), 2)]
)
def test_our_grids_read_standardised_columns(kernels):
    expected = grams(kernels, scale(WINE), standardize=False)
    np.testing.assert_allclose(grams(kernels, WINE), expected, atol=1e-9)
    np.testing.assert_allclose(grams(kernels, WINE, standardize=True), expected, atol=1e-9)
    np.testing.assert_allclose(grams({"v": kernels}, mkl.Views({"v": WINE})), expected, atol=1e-9)


def test_bandwidths_of_your_own_are_in_the_units_of_x_even_beside_ours():
    found = grams([*k.rbf_grid([300]), *k.rbf_grid()], WINE, center=False)
    np.testing.assert_allclose(found[..., 0], k.RBF(1 / 180_000)(WINE))
    np.testing.assert_allclose(found[..., 2], k.RBF(0.5)(scale(WINE)))


def test_columns_that_are_not_skewed_are_only_standardised():
    X = np.random.default_rng(0).gamma(9, size=(80, 5)) * np.geomspace(1e-3, 1e3, 5)
    expected = grams(k.default_kernels(X), scale(X), standardize=False)
    np.testing.assert_allclose(grams(None, X), expected, atol=1e-9)


SKEWS = {
    "intensities": lambda Z, rng: (np.exp(3 * Z), Z),
    "offset and unit": lambda Z, rng: (5e4 + 1e-3 * np.exp(2 * Z), Z),
    "to the left": lambda Z, rng: (100 - np.exp(2 * Z), Z),
    "counts": lambda Z, rng: (counts := rng.poisson(np.exp(2 * Z)), np.log1p(counts)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("skew", SKEWS.values(), ids=SKEWS)
def test_skewed_columns_score_as_their_logarithms_do(skew, seed):
    rng, y = np.random.default_rng(seed), np.arange(880) % 2
    X, logs = skew(rng.normal(size=(880, 30)) + 0.45 * y[:, None], rng)
    model = mkl.MKLClassifier(method="uniform", C=1)
    raw, logged = (model.fit(Z[:80], y[:80]).score(Z[80:], y[80:]) for Z in (X, logs))
    assert raw > logged - 0.025


def test_the_logarithm_keeps_the_order_beyond_the_training_range_and_spares_binary_columns():
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(0, 2, 300), rng.uniform(size=300) < 0.05]
    step = Standardizer.fit(X, np.arange(2), "unskewed")[0]
    assert abs(stats.skew(step(X)[:, 0])) < 0.1
    np.testing.assert_allclose(step(X)[:, 1], scale(X[:, 1]))
    assert (np.diff(step(np.c_[[-1e9, -1, 0, 1e-3, 1, 1e9], np.zeros(6)])[:, 0]) > 0).all()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("seed", range(2))
def test_dummies_are_told_from_words(form, seed):
    rng = np.random.default_rng(seed)
    codes, age = rng.integers(9, size=(200, 4)), rng.uniform(20, 80, (200, 1))
    dummies, dropped_first = (np.eye(9)[codes, first:].reshape(200, -1) for first in (0, 1))
    words = rng.poisson(1 / np.arange(2, 302), (200, 300)) * 1.0
    tables = [dummies, dropped_first, np.c_[dummies, age], np.c_[age, rng.permutation(dummies.T).T]]
    kinds = mkl.Views([form(X) for X in [*tables, words, np.sign(words)]]).kinds
    assert list(kinds.values()) == ["table"] * 4 + ["counts"] * 2


def test_a_view_of_dummies_has_the_kernels_of_the_same_table():
    rng = np.random.default_rng(0)
    X = np.c_[np.eye(8)[rng.integers(8, size=(60, 3))].reshape(60, -1), rng.uniform(20, 80, 60)]
    for view in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(grams(None, mkl.Views([view])), grams(None, X), atol=1e-12)


@pytest.mark.parametrize("kernels", [None, [k.ChiSquared(columns=["a"]), k.Overlap()]])
def test_a_point_of_weight_zero_teaches_the_bank_nothing(kernels):
    X = pd.DataFrame({"a": [*WINE[:20, 0], 1e4], "b": [np.nan, *WINE[:20, 1]]})
    X["c"], y = [*"xy" * 10, "z"], np.arange(21) // 3 % 2
    space = mkl.KSpace.from_data(X, y, kernels, point_weights=np.arange(21) < 20)
    alone = mkl.KSpace.from_data(X[:20], y[:20], kernels)
    mu = np.linspace(0.1, 1, len(alone.names))
    assert mkl.Program().risk(space, mu) == pytest.approx(mkl.Program().risk(alone, mu), rel=1e-12)
