import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import pairwise
from sklearn.preprocessing import KernelCenterer, StandardScaler

import mkl_cvx as mkl
from mkl_cvx import kernels as k
from mkl_cvx.errors import IndefiniteKernelWarning, TooLargeError
from mkl_cvx.kernels.bank import fit_copy
from mkl_cvx.kernels.functions import measures

RNG = np.random.default_rng(0)
X, Z = RNG.normal(2, 3, (30, 4)), RNG.normal(2, 3, (7, 4))
FRAME = pd.DataFrame({"age": [20, 30, 45, 60], "job": list("abac"), "pay": [1.0, 4.0, 2.0, 8.0]})


def raw(kernels):
    return mkl.KernelBank(kernels, center=False, normalize=None)


@pytest.mark.parametrize("width", [4, 40])
@pytest.mark.parametrize(
    ("kernel", "metric", "options"),
    [
        (k.Linear(), "linear", {}),
        (k.Polynomial(), "poly", {}),
        (k.Polynomial(4, 0.3, 2), "poly", {"degree": 4, "gamma": 0.3, "coef0": 2}),
        (k.RBF(), "rbf", {}),
        (k.RBF(0.02), "rbf", {"gamma": 0.02}),
        (k.Laplacian(0.1), "laplacian", {"gamma": 0.1}),
        (k.Sigmoid(0.01, -1), "sigmoid", {"gamma": 0.01, "coef0": -1}),
    ],
)
def test_kernels_match_scikit_learn(kernel, metric, options, width):
    A, B = np.random.default_rng(1).normal(size=(2, 9, width))
    expected = pairwise.pairwise_kernels(A, B, metric, **options)
    np.testing.assert_allclose(kernel(A, B), expected, rtol=1e-11, atol=1e-13)


def test_columns_by_position_name_and_slice():
    expected = pairwise.rbf_kernel(FRAME[["age", "pay"]], gamma=0.01)
    for columns in (["age", "pay"], [0, -1], slice(0, 3, 2), np.array([0, 2]), FRAME.columns[::2]):
        np.testing.assert_allclose(k.RBF(0.01, columns=columns)(FRAME), expected)


def test_overlap_counts_equal_categories_and_unseen_ones_match_nothing():
    new = pd.DataFrame({"pay": [4.0, 3.0], "job": ["a", "z"], "age": [1, 1]})
    with pytest.warns(UserWarning, match="'job'.*'z'"):
        K = raw([k.Overlap(columns=["job", "pay"])]).fit(FRAME).transform(new)[..., 0]
    np.testing.assert_array_equal(K, [[0.5, 0.5, 0.5, 0], [0, 0, 0, 0]])


def test_callables_on_strings_rows_and_matrices():
    words = ["kernel", "colonel", "k", "lemon"]
    shared = raw([lambda s, t: len(set(s) & set(t))]).fit(words)
    np.testing.assert_array_equal(shared.transform(["elk"])[0, :, 0], [3, 2, 1, 2])
    K = raw([np.dot, pairwise.linear_kernel]).fit(X).transform(Z)
    np.testing.assert_allclose(K, np.dstack([Z @ X.T] * 2))
    assert k.Custom(lambda a, b: a == b, columns="job")(FRAME)[0].tolist() == [1, 0, 1, 0]


def test_names_are_readable_and_distinct_and_reprs_can_be_pasted():
    kernels = [k.RBF(0.5, columns=["age"]), k.Overlap(name="same"), k.Overlap(name="same")]
    assert raw(kernels).fit(FRAME).names_ == ["rbf(gamma=0.5)[age]", "same", "same #2"]
    for kernel in [*kernels, (2 * k.Linear() + k.RBF(1) ** 2).normalized()]:
        assert eval(repr(kernel), vars(k)) == kernel


def test_helpers_build_the_usual_banks():
    assert [kernel.gamma for kernel in k.rbf_grid([1, 0.5])] == [0.5, 2]
    assert len(k.per_feature(k.standard_kernels(), 4)) == 52
    views = k.per_view([k.Linear(), k.RBF()], {"a": [0], "b": [1, 2, 3]})
    bank = raw(views).fit(X)
    assert bank.groups_ == {"a": [0, 1], "b": [2, 3]}
    np.testing.assert_allclose(bank.transform(Z)[..., 2], Z[:, 1:] @ X[:, 1:].T)
    assert "overlap[job]" in [kernel.name for kernel in k.default_kernels(FRAME)]


def test_bank_applies_training_statistics_to_new_points():
    A, B = (StandardScaler().fit(X).transform(points) for points in (X, Z))
    centerer = KernelCenterer().fit(pairwise.rbf_kernel(A, gamma=0.3))
    size = centerer.transform(pairwise.rbf_kernel(A, gamma=0.3)).diagonal().mean()
    expected = centerer.transform(pairwise.rbf_kernel(B, A, gamma=0.3)) / size
    found = mkl.KernelBank([k.RBF(0.3)], standardize=True).fit(X).transform(Z)
    np.testing.assert_allclose(found[..., 0], expected, atol=1e-12)


def test_diagonal_normalisation_gives_cosines():
    found = mkl.KernelBank([k.Linear()], normalize="diagonal").fit(X).transform(Z)
    expected = pairwise.cosine_similarity(Z - X.mean(axis=0), X - X.mean(axis=0))
    np.testing.assert_allclose(found[..., 0], expected, atol=1e-12)


@pytest.mark.parametrize("normalize", ["trace", "diagonal"])
def test_a_constant_kernel_becomes_zero_and_not_noise(normalize):
    bank = mkl.KernelBank([k.Polynomial(), k.RBF()], standardize=False, normalize=normalize)
    assert not bank.fit_transform(np.full((9, 2), 0.7)).any()


def test_kernels_on_the_same_columns_share_distances(monkeypatch):
    calls, measure = [], measures.squared_distance
    monkeypatch.setattr(measures, "squared_distance", lambda *a: calls.append(1) or measure(*a))
    raw(k.rbf_grid() + k.rbf_grid(columns=[0, 1])).fit_transform(X)
    assert len(calls) == 2


def test_the_compiled_exponential_is_exact_far_into_its_tail():
    points = np.random.default_rng(0).normal(size=(100, 2))
    kernels = [k.RBF(1e-6), k.RBF(20), k.RBF(500, columns=0), k.Laplacian(2)]
    grams = fit_copy(raw(kernels), points, memory=0)[1]
    expected, grams.compiled = grams.stack(), True
    np.testing.assert_allclose(grams.stack(), expected, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("normalize", ["trace", "diagonal", None])
@pytest.mark.parametrize("center", [True, False])
def test_kappa_bounds_points_far_from_the_sample(center, normalize):
    kernels = [k.RBF(0.01), k.Laplacian(1), 3 * k.RBF(1) + k.Linear().normalized(), k.Linear()]
    bank = mkl.KernelBank(kernels, center=center, normalize=normalize).fit(X)
    far = np.random.default_rng(2).normal(size=(60, 4)) * np.geomspace(0.1, 1e3, 60)[:, None]
    rows, _ = mkl.KSpace.from_data(far, np.arange(60) % 2, bank, diagonal=True).rows()
    assert np.all(np.abs(rows).max(axis=0) <= bank.kappa_ + 1e-9)
    assert np.isinf(bank.kappa_).tolist() == [False] * 3 + [normalize != "diagonal"]


def test_indefinite_kernels_warn_unless_centring_mends_them():
    with pytest.warns(IndefiniteKernelWarning, match="sigmoid.*clip"):
        assert mkl.KernelBank([k.RBF(), k.Sigmoid()]).fit(X).indefinite_ == ["sigmoid"]
    assert mkl.KernelBank([lambda a, b: -np.sum((a - b) ** 2)]).fit(X).indefinite_ == []


@pytest.mark.parametrize(
    ("kernels", "data", "message"),
    [
        ([k.RBF()], [[np.nan, np.nan]], "Every cell of X is blank"),
        ([k.RBF()], [[1.0], [np.inf]], "infinity at row 1, column 0"),
        ([lambda a, b: a == b], ["x", None], "custom got a blank"),
        ([k.RBF()], pd.DataFrame({"a": [None, 1, "oops", 3]}), "'oops' at row 2.*'a'"),
        (None, pd.DataFrame({"a": ["1", "oops", "3"]}), "mostly numbers.*'oops'"),
        ([k.RBF()], FRAME, "'job'.*Overlap"),
        ([k.RBF(columns=["wage"])], FRAME, "'wage'.*'age', 'job', 'pay'"),
        ([k.RBF(columns=[4])], X, "column 4"),
        ([k.RBF()], X[:, 0], "reshape"),
        ([k.RBF()], sparse.eye_array(3), "toarray"),
        ([k.RBF], X, r"RBF\(\)"),
        ([], X, "non-empty"),
        ([k.Polynomial(9)], X * 1e40, "polynomial.*overflow"),
        ([lambda a, b: a[0]], X, "not symmetric"),
        ([lambda a, b: np.nan], X, "NaN"),
    ],
)
def test_bad_input_is_named(kernels, data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mkl.KernelBank(kernels).fit(data)


def test_a_huge_stack_is_refused_before_allocating():
    points = np.zeros((40_000, 1))
    with pytest.raises(TooLargeError, match="GB"):
        raw([k.RBF()]).fit(points).transform(points)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "kernel",
    [k.Linear(), k.Polynomial(2, 1), k.RBF(0.1), k.Laplacian(0.1), k.Cosine(True), k.Overlap()],
)
def test_whole_weights_on_columns_are_copies_of_them(kernel, form):
    X, w = np.random.default_rng(0).poisson(1.0, (12, 4)) * 1.0, [2, 0, 1, 3]
    expected = kernel(np.repeat(X, w, axis=1))
    np.testing.assert_allclose(kernel.weighted(w)(form(X)), expected, atol=1e-12)
    found = kernel.weighted(w).normalized()(form(X))
    np.testing.assert_allclose(found, k.geometry.normalize(expected), atol=1e-12)


def test_weights_on_columns_tell_kernels_apart():
    assert k.RBF().weighted([1, 2]) == k.RBF(column_weights=[1.0, 2.0])
    assert len({k.RBF(), k.RBF().weighted([1, 2]), k.RBF().weighted([2, 1])}) == 3
    assert repr(k.Linear().weighted([1, 2])) == "Linear().weighted([1., 2.])"


def test_bad_weights_on_columns_are_refused():
    with pytest.raises(ValueError, match="non-negative"):
        k.RBF(column_weights=[1, -2])
    with pytest.raises(ValueError, match="2 weights for 3 columns"):
        k.RBF().weighted([1, 2])(np.eye(3))
    with pytest.raises(TypeError, match="cannot weigh"):
        (k.RBF() + k.Intersection()).weighted([1, 2])
