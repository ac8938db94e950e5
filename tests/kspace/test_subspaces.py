"""where, select and pairs, against NumPy's indexing of the whole space's rows."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mkl_cvx as mkl
from problems import KERNELS, blobs

N = 24
X, Y = blobs(N, classes=3)
RNG = np.random.default_rng(0)
V, T, SITE = RNG.uniform(0.5, 2, N), X[:, :2] @ X[:, :2].T, np.arange(N) * 7 % 5
L2 = mkl.Program(penalty=mkl.L2(0.01))


def pairs(y=Y, **options):
    return mkl.KSpace.from_data(X, y, KERNELS, **options)


SPACES = {
    "all": pairs,
    "balanced": lambda **limits: pairs(balanced=True, groups=np.arange(N) // 2, **limits),
    "weights": lambda **limits: pairs(point_weights=V * (V > 0.7), diagonal=True, **limits),
    "targets": lambda **limits: pairs(None, targets=T, pair_weights=np.outer(V, V), **limits),
    "sample": lambda **limits: pairs(**limits).sample(200, random_state=0),
    "weighted": lambda **limits: pairs(**limits).weighted(V),
    "subset": lambda **limits: pairs(**limits).where(lambda i, j: j > i + 1),
    "joined": lambda **limits: mkl.KSpace.concat(
        [pairs(**limits), pairs(None, must_link=[(0, 1), (2, 9)], **limits)], [1, 3]
    ),
}
CONDITIONS = {
    "most": lambda i, j: SITE[i] != SITE[j],
    "few": lambda i, j: (SITE[i] == 0) & (SITE[j] == 0),
    "one sign": lambda i, j: Y[i] == Y[j],
    "large mask": SITE > 0,
    "small mask": SITE == 1,
}
LIMITS = [{}, {"tile": 7}, {"tile": 7, "memory": 2e3}]


@pytest.fixture(params=SPACES)
def spaces(request):
    return [SPACES[request.param](**limits) for limits in LIMITS]


def test_pairs_name_the_points_of_each_row():
    K = mkl.KernelBank(KERNELS).fit_transform(X)
    whole = mkl.KSpace.from_grams(K, Y, tile=5)
    for space in (whole, whole.sample(30), whole.neighbors(2), whole.where(SITE > 0)):
        i, j = space.pairs()
        np.testing.assert_allclose(
            space.rows()[0], np.where(Y[i] == Y[j], 1, -1)[:, None] * K[i, j]
        )
    i, j = whole.weighted(V).pairs()
    np.testing.assert_allclose(abs(whole.weighted(V).rows()[0]), V[j, None] * abs(K[i, j]))
    i, j, k = whole.triplets(1).pairs()
    assert ((Y[i] == Y[j]) & (Y[i] != Y[k])).all()


def test_where_keeps_those_rows_with_their_relative_weights(spaces):
    for space in spaces:
        (A, c), (i, j), offsets = space.rows(), space.pairs(), space.offsets()
        for keep in CONDITIONS.values():
            sub, rows = space.where(keep), keep(i, j) if callable(keep) else keep[i] & keep[j]
            np.testing.assert_array_equal(sub.pairs(), (i[rows], j[rows]))
            expected = np.c_[A, c / c[rows].sum(), offsets][rows]
            np.testing.assert_allclose(np.c_[*sub.rows(), sub.offsets()], expected, atol=1e-12)


def test_select_keeps_those_columns(spaces):
    for space in spaces:
        sub, (A, c) = space.select([space.names[3], -1, 0]), space.rows()
        assert sub.names == [space.names[k] for k in (3, 4, 0)]
        np.testing.assert_allclose(np.c_[*sub.rows()], np.c_[A[:, [3, 4, 0]], c], atol=1e-12)
        assert L2.risk(sub.select([2, 0]), [1, 2]) == pytest.approx(L2.risk(space, [1, 0, 0, 2, 0]))


def test_given_rows_take_a_mask_of_rows_and_have_no_pairs():
    A = RNG.normal(size=(N, 3))
    space = mkl.KSpace.from_rows(A, V)
    sub = space.where(SITE > 0).select(["K2", "K0"]).where(Y[SITE > 0] > 0)
    rows = (SITE > 0) & (Y > 0)
    np.testing.assert_allclose(np.c_[*sub.rows()], np.c_[A[:, [2, 0]], V / V[rows].sum()][rows])
    assert np.isin(sub.sample(3).rows()[0], A[rows][:, [2, 0]]).all()
    with pytest.raises(ValueError, match="no points"):
        space.pairs()


@pytest.mark.parametrize("name", CONDITIONS)
def test_a_subspace_is_reweighted_and_searched_as_zero_pair_weights_are(name):
    keep, v = CONDITIONS[name], np.arange(N) % 7
    i, j = np.indices((N, N))
    sub = pairs(tile=7).where(keep)
    same = pairs(pair_weights=keep(i, j) if callable(keep) else np.outer(keep, keep))
    for change in (lambda s: s.reweighted(v), lambda s: s.neighbors(2), lambda s: s.weighted(V)):
        assert L2.risk(change(sub), V[:5]) == pytest.approx(L2.risk(change(same), V[:5]))


def test_a_condition_is_read_once():
    space, subs = pairs(), []
    for site in (0, 1):
        subs.append(space.where(lambda i, j: SITE[i] != site))  # noqa: B023
    assert [0 in SITE[sub.pairs()[0]] for sub in subs] == [False, True]


def test_large_subspaces_share_the_rows_of_their_parent():
    x, y = blobs(400)
    space = mkl.KSpace.from_data(x, y, KERNELS)
    size = space.rows()[0].nbytes
    tracemalloc.start()
    subs = [space.where(lambda i, j, k=k: (i + j) % k > 0) for k in range(2, 12)]
    assert all(L2.risk(sub, np.zeros(5)) == pytest.approx(1) for sub in subs)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < size / 4


def test_some_points_and_kernels_are_the_space_of_those_alone():
    K, keep = mkl.KernelBank(KERNELS).fit_transform(X), SITE > 0
    program = mkl.Program(constraints=mkl.Simplex())
    sub = mkl.PointSpace.from_grams(K, Y, C=3).where(keep).select([4, 1])
    alone = mkl.PointSpace.from_grams(K[keep][:, keep][..., [4, 1]], Y[keep], C=3)
    assert mkl.solve(program, sub).objective == pytest.approx(mkl.solve(program, alone).objective)


def test_the_stack_of_a_point_space_is_held_once():
    points = mkl.PointSpace.from_data(*blobs(700), KERNELS * 3)
    tracemalloc.start()
    size, peak = points.stack.nbytes, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * size


@pytest.mark.parametrize(
    ("method", "argument", "message"),
    [
        ("where", [0, 3], "True or False for each of the 24 points"),
        ("where", (SITE > 0).astype(int), "True or False"),
        ("where", pd.array([True, None] * 12), "True or False"),
        ("where", np.arange(N) == 0, "no pair"),
        ("where", lambda i, j: i > j, "no pair"),
        ("where", lambda i, j: i < 3 and j < 9, "join conditions with &"),
        ("where", lambda i, j: V[i], "pair_weights"),
        ("select", [], "one or more"),
        ("select", ["nope"], "'nope'"),
        ("select", [5], "from 0 to 4"),
        ("select", [1, -4], "twice"),
    ],
)
def test_bad_arguments_are_named(method, argument, message):
    with pytest.raises(ValueError, match=message):
        getattr(pairs(), method)(argument)
