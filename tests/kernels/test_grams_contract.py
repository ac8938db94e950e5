"""Every kind of `Grams` serves the same values by every method; NumPy gives the reference."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import pairwise

import mkl_cvx as mkl
from mkl_cvx import kernels as k
from mkl_cvx.execution import Resources
from mkl_cvx.kernels.bank import fit_copy
from mkl_cvx.kernels.grams import CombinedGrams, Grams, StoredGrams
from mkl_cvx.kernels.grams.base import Window

N, RNG = 110, np.random.default_rng(0)
X, NEW = RNG.normal(size=(N, 3)), RNG.normal(size=(95, 3))
X[:, 2] = X[:, 2].round()
MU = np.array([0.5, 0, 2, 1, 0.1])
KERNELS = [k.RBF(0.3), k.Polynomial(2), *k.per_feature(k.RBF(0.5), 3)]
NAMES = [kernel.name for kernel in KERNELS]
MOST, FEW = np.sort(RNG.permutation(N)[:95]), RNG.permutation(N)[:30]
HAS = np.arange(N) % 5 > 0


def values(A, B):
    singles = [pairwise.rbf_kernel(A[:, [c]], B[:, [c]], gamma=0.5) for c in range(3)]
    both = pairwise.rbf_kernel(A, B, gamma=0.3), pairwise.polynomial_kernel(A, B, 2)
    return np.stack([*both, *singles])


def centred(K, normalize="trace"):
    K = (
        K
        - K.mean(axis=1, keepdims=True)
        - K.mean(axis=2, keepdims=True)
        + K.mean((1, 2), keepdims=True)
    )
    sizes = np.einsum("kii->ki", K)
    sizes = sizes.mean(axis=1, keepdims=True) if normalize == "trace" else sizes
    return K / np.sqrt(sizes[:, :, None] * sizes[:, None])


K = values(X, X)


def computed(points=X, kernels=KERNELS, memory=0, **options):
    bank, raw = fit_copy(mkl.KernelBank(kernels, **options), points, memory)
    return bank.state_, raw


def scaled(*arguments, **options):
    state, raw = computed(*arguments, **options)
    return state.scaled(raw)


def compiled(grams, *parts):
    for each in (grams, *(getattr(grams, part) for part in parts)):
        each.compiled = True
    return grams


def stored(matrices):
    return StoredGrams(matrices, NAMES, square=True)


def on_disk(folder):
    np.save(folder / "K.npy", K)
    return stored(np.load(folder / "K.npy", mmap_mode="r")), K


def with_a_missing_view(_):
    expected = np.zeros(K.shape)
    expected[np.ix_(range(5), HAS, HAS)] = centred(values(X[HAS], X[HAS]))
    views = mkl.Views({"a": np.where(HAS[:, None], X, np.nan), "b": X}, missing="allow")
    return scaled(views, {"a": KERNELS, "b": []}), expected


def beside_blanks(_):
    blank = np.full(K.shape, np.nan)
    blank[np.ix_(range(5), MOST, MOST)] = among = K[:, MOST][:, :, MOST]
    return stored(blank).take(MOST, MOST), among


def rank_one(_):
    columns = np.c_[X, X[:, :2] ** 2]
    expected = centred(columns.T[:, :, None] * columns.T[:, None])
    return scaled(columns, k.per_feature(k.Linear(), 5)), expected


CASES = {
    "computed": lambda _: (computed()[1], K),
    "computed, compiled": lambda _: (compiled(computed()[1]), K),
    "computed, new points": lambda _: (computed()[0].basis.against(NEW), values(NEW, X)),
    "stored": lambda _: (stored(K), K),
    "stored, by pair": lambda _: (stored(np.moveaxis(K.transpose(1, 2, 0).copy(), 2, 0)), K),
    "stored, Fortran": lambda _: (stored(np.moveaxis(K.transpose(1, 2, 0).copy("F"), 2, 0)), K),
    "stored, listed": lambda _: (stored(list(K)), K),
    "stored, single": lambda _: (stored(K.astype("f4")), K.astype("f4").astype(float)),
    "stored, on disk": on_disk,
    "window, wide": lambda _: (stored(K).take(MOST, MOST), K[:, MOST][:, :, MOST]),
    "window, narrow": lambda _: (stored(K).take(FEW, MOST), K[:, FEW][:, :, MOST]),
    "window": lambda _: (Window(computed()[1], MOST, MOST), K[:, MOST][:, :, MOST]),
    "window, beside blanks": beside_blanks,
    "scaled": lambda _: (scaled(), centred(K)),
    "scaled, compiled": lambda _: (compiled(scaled(), "raw"), centred(K)),
    "scaled, held": lambda _: (scaled(memory=1e9), centred(K)),
    "scaled, diagonal": lambda _: (scaled(normalize="diagonal"), centred(K, "diagonal")),
    "scaled, missing view": with_a_missing_view,
    "rank one": rank_one,
    "combined": lambda _: (CombinedGrams(stored(K), MU), np.tensordot(MU, K, 1)[None]),
}


@pytest.fixture(params=CASES, scope="module")
def case(request, tmp_path_factory):
    return CASES[request.param](tmp_path_factory.mktemp("grams"))


def same(found, expected):
    assert found.shape == expected.shape
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


def test_every_class_is_here(tmp_path):
    classes = {type(make(tmp_path)[0]) for make in CASES.values()}
    known = {*Grams.__subclasses__(), *Window.__subclasses__()}
    assert classes == {c for c in known if c.__module__.startswith("mkl_cvx.kernels")}


@pytest.mark.parametrize("rows", [slice(None), slice(3, 20), np.array([7, 2, 2, 19])], ids=str)
@pytest.mark.parametrize("cols", [slice(None), np.array([25, 0, 9])], ids=str)
def test_blocks(case, rows, cols):
    grams, expected = case
    expected, some = expected[:, rows][:, :, cols], np.arange(len(expected))[::-2]
    grams.block(rows, cols)[...] = np.nan  # a block is the caller's own
    same(grams.block(rows, cols), expected)
    same(grams.block(rows, cols, some), expected[some])
    same(np.array([matrix.copy() for matrix in grams.each(rows, cols, some)]), expected[some])
    mu = MU[: len(expected)]
    for weights in (mu, mu * (np.arange(len(mu)) == 0), 0 * mu, np.stack([mu, mu[::-1]])):
        same(grams.combined_block(rows, cols, weights), np.tensordot(weights, expected, 1))


def test_listed_pairs_and_the_diagonal(case):
    grams, expected = case
    i, j, last = np.array([3, 28, 3, 0]), np.array([9, 1, 3, 27]), np.array([len(expected) - 1])
    same(grams.pairs(i, j), expected[:, i, j])
    same(grams.pairs(i, j, last), expected[last][:, i, j])
    if grams.square:
        same(grams.diagonal(i), expected[:, i, i])


@pytest.mark.parametrize("tile", [None, 47])
def test_whole_matrices_and_sums(case, tile):
    grams, expected = case
    grams.resources, mu = Resources(tile=tile), MU[: len(expected)]
    assert (len(grams.names), *grams.shape, grams.size) == (*expected.shape, expected.size)
    for each in (grams, grams.stored(0), grams.stored(1e9), pickle.loads(pickle.dumps(grams))):
        same(each.stack(), expected)
        same(each.row_sums(), expected.sum(axis=2))
        same(each.row_sums(np.array([0])), expected[:1].sum(axis=2))
        for weights in (mu, np.stack([mu, mu[::-1], 0 * mu])):
            each.combine(weights)[...] = np.nan
            same(each.combine(weights), np.tensordot(weights, expected, 1))


def test_some_of_the_points(case):
    grams, expected = case
    a, b = np.array([20, 4, 11, 5]), np.array([1, 29])
    square, cross = grams.take(a, a), grams.take(b, a)
    assert (square.square, cross.square) == (grams.square, False)
    same(square.stack(), expected[:, a][:, :, a])
    same(cross.stack(), expected[:, b][:, :, a])
    same(
        square.take(inner := np.array([2, 0]), inner).stack(), expected[:, a[inner]][:, :, a[inner]]
    )
    same(grams.take(a, b).stack(), expected[:, a][:, :, b])
