import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import mkl_cvx as mkl
from mkl_cvx.data.views import Views
from mkl_cvx.errors import IndefiniteKernelWarning, TooLargeError
from mkl_cvx.kernels import RBF, Laplacian, Linear, Overlap
from problems import KERNELS, blobs, stack

K, Y = stack(14, classes=3)


def entries(space):
    """{(i, j): (weight, row)}"""
    found = {}
    for block in space.blocks():
        for i, j, weight, row in zip(*block.points, block.weights, block.rows, strict=True):
            assert (i, j) not in found
            found[i, j] = (weight, row)
    return found


def sign(i, j, y=Y):
    return 1 if y[i] == y[j] else -1


@pytest.mark.parametrize("tile", [1, 5, None])
@pytest.mark.parametrize(("balanced", "diagonal", "v"), list(itertools.product([0, 1], repeat=3)))
def test_rows_and_weights_match_brute_force(balanced, diagonal, v, tile):
    v = np.linspace(0, 2, 14) if v else None
    space = mkl.KSpace.from_grams(
        K, Y, balanced=balanced, diagonal=diagonal, point_weights=v, tile=tile
    )
    raw = {
        (i, j): 1 if v is None else v[i] * v[j]
        for i in range(14)
        for j in range(i + 1 - diagonal, 14)
    }
    totals = {s: sum(c for pair, c in raw.items() if sign(*pair) == s) for s in (1, -1)}
    found = entries(space)
    assert found.keys() == raw.keys()
    assert space.n_pairs == len(raw)
    for pair, (weight, row) in found.items():
        total = 2 * totals[sign(*pair)] if balanced else sum(totals.values())
        assert weight == pytest.approx(raw[pair] / total)
        np.testing.assert_array_equal(row, sign(*pair) * K[pair])


def test_every_way_to_give_kernels_and_labels_agrees():
    X, y = blobs(14, classes=3)
    expected = mkl.KSpace.from_grams(K, y).rows()[0]
    names = np.array(["cat", "ant", "bee"])[y]
    for space in (
        mkl.KSpace.from_grams(list(np.moveaxis(K, -1, 0)), names),
        mkl.KSpace.from_grams(np.ascontiguousarray(K), list(names)),
        mkl.KSpace.from_data(X, 7.5 - y, KERNELS),
        mkl.KSpace.from_data(X, y, mkl.KernelBank(KERNELS).fit(X)),
    ):
        np.testing.assert_allclose(space.rows()[0], expected, atol=1e-12)


def test_from_data_leaves_the_bank_unfitted():
    bank = mkl.KernelBank(KERNELS)
    mkl.KSpace.from_data(*blobs(), bank)
    assert not hasattr(bank, "names_")


@pytest.mark.parametrize("diagonal", [False, True])
def test_a_sample_holds_true_rows_without_repeats(diagonal):
    X, y = blobs(14, classes=3)
    kernels = [
        *KERNELS,
        Laplacian(),
        Overlap(),
        Linear().normalized(),
        np.dot,
        lambda A, B: np.inner(A[:, :2], B[:, :2]),
    ]
    whole = mkl.KSpace.from_data(X, y, kernels, diagonal=diagonal)
    rows = entries(whole)
    for size, balanced in itertools.product([20, whole.n_pairs], [False, True]):
        drawn = entries(whole.sample(size, balanced, random_state=0))
        assert len(drawn) == size
        for pair, (_, row) in drawn.items():
            np.testing.assert_allclose(row, rows[pair][1], atol=1e-12)
        if balanced:
            assert sum(c for pair, (c, _) in drawn.items() if sign(*pair) > 0) == pytest.approx(0.5)


def test_samples_are_seeded_uniform_and_balanced():
    space = mkl.KSpace.from_grams(K, Y)
    draws = [entries(space.sample(10, random_state=seed)).keys() for seed in [*range(400), 0]]
    assert draws[0] == draws[-1] != draws[1]
    counts = np.unique([pair for draw in draws for pair in draw], axis=0, return_counts=True)[1]
    assert len(counts) == 91
    assert counts.var() < 1.5 * counts.mean()
    assert sum(sign(*pair) for pair in entries(space.sample(20, True, 0))) == 0


def test_a_sample_from_a_huge_space_touches_few_of_its_points():
    y = np.arange(60_000) % 2
    X = (y + np.random.default_rng(0).normal(size=len(y)))[:, None]
    space = mkl.KSpace.from_data(X, y, [RBF(), Linear()], max_work=1e9)
    sample = space.sample(500, balanced=True, random_state=0)
    assert mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), sample).status == "optimal"
    with pytest.raises(TooLargeError, match="3.6e.09 kernel values.*sample"):
        mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), space)


def test_weighted_rows_are_ordered_and_scaled_by_the_second_point():
    w = np.linspace(0, 1, 14)
    found = entries(mkl.KSpace.from_grams(K, Y, tile=5).weighted(w))
    assert len(found) == 14 * 13
    for (i, j), (weight, row) in found.items():
        assert weight == pytest.approx(1 / (14 * 13))
        np.testing.assert_allclose(row, w[j] * sign(i, j) * K[i, j], atol=1e-14)


@pytest.mark.parametrize("n", [3, 9])
def test_a_weight_function_may_take_one_point_or_all(n):
    X, y = blobs(n)
    space = mkl.KSpace.from_data(X, y, KERNELS)
    expected = space.weighted(np.abs(X[:, 0])).rows()[0]
    for function in (lambda x: abs(x[0]), lambda A: abs(A[:, 0])):
        np.testing.assert_array_equal(space.weighted(function).rows()[0], expected)
    calls = []
    found = space.weighted(lambda x: calls.append(x.shape) or abs(x[0]), vectorized=False)
    assert calls == [(3,)] * n
    np.testing.assert_array_equal(found.rows()[0], expected)


def test_links_need_no_labels():
    found = entries(mkl.KSpace.from_grams(K, must_link=[(3, 1), (1, 3)], cannot_link={(0, 5)}))
    assert found.keys() == {(1, 3), (0, 5)}
    np.testing.assert_array_equal(found[1, 3][1], K[1, 3])
    np.testing.assert_array_equal(found[0, 5][1], -K[0, 5])


def changed(index, value):
    copy = K.copy()
    copy[index] = value
    return copy


@pytest.mark.parametrize(
    ("grams", "y", "options", "message"),
    [
        (changed((2, 3, 1), np.nan), Y, {}, "K1 contains NaN"),
        (changed((3, 3, 2), np.inf), Y, {}, "K2 contains NaN or infinity"),
        (changed((2, 9, 4), K[2, 9, 4] + 50), Y, {}, "K4 is not symmetric"),
        (np.ascontiguousarray(changed((9, 2, 0), 5)), Y, {}, "K0 is not symmetric"),
        (np.moveaxis(K, -1, 0), Y, {}, r"np.moveaxis\(K, 0, -1\)"),
        ([K[..., 0], K[1:, 1:, 1]], Y, {}, "matrix 1 has shape"),
        (K, Y[1:], {}, "each of the 14 points"),
        (K, 0 * Y, {}, "one class"),
        (K, [np.nan, *Y[1:]], {}, "NaN"),
        (K, np.linspace(0, 1, 14), {}, "continuous"),
        (K, np.arange(14), {"balanced": True}, "no same-class pair"),
        (K, Y, {"point_weights": -np.ones(14)}, "non-negative"),
        (K, None, {}, "labels y, or"),
        (K, Y, {"must_link": [(0, 1)]}, "not both"),
        (K, None, {"must_link": [(0, 14)]}, r"\(0, 14\)"),
        (K, None, {"must_link": [(0, 1)], "cannot_link": [(1, 0)]}, "both"),
    ],
)
def test_bad_input_is_named(grams, y, options, message):
    with pytest.raises(ValueError, match=message):
        mkl.KSpace.from_grams(grams, y, **options)


def test_an_indefinite_matrix_warns():
    with pytest.warns(IndefiniteKernelWarning, match="'minus'"):
        mkl.KSpace.from_grams([K[..., 0], 2 * np.eye(14) - 1], Y, names=["plus", "minus"])


@pytest.mark.parametrize("tile", [1, 4, 13, None])
@pytest.mark.parametrize("diagonal", [False, True])
def test_rows_come_in_the_order_of_the_upper_triangle(tile, diagonal):
    space, w = mkl.KSpace.from_grams(K, Y, tile=tile, diagonal=diagonal), np.linspace(1, 2, 14)
    i, j = np.triu_indices(14, 1 - diagonal)
    A = np.where(Y[i] == Y[j], 1, -1)[:, None] * K[i, j]
    np.testing.assert_array_equal(space.rows()[0], A)
    both = np.vstack([A * w[j, None], A * w[i, None]])
    np.testing.assert_allclose(space.weighted(w).rows()[0], both)
    swept = np.vstack([block.rows for block in space.weighted(w).blocks()])
    np.testing.assert_allclose(swept[space.weighted(w).sweeps.order()], both)


@pytest.mark.parametrize(
    ("heavy", "rest"), [(1e16, 1), (1e200, 1e200), (1e-200, 1e-200), (1e150, 1e-150)]
)
@pytest.mark.parametrize("options", [{}, {"balanced": True}, {"diagonal": True}])
def test_point_weights_of_any_range_give_the_exact_pair_weights(heavy, rest, options):
    v = np.r_[np.full(5, rest), heavy, np.full(8, rest)]
    pairs = list(zip(*np.triu_indices(14, 1 - ("diagonal" in options)), strict=True))
    raw = np.array([Fraction(v[i]) * Fraction(v[j]) for i, j in pairs])
    same = np.array([sign(*pair) > 0 for pair in pairs])
    totals = np.where(same, 2 * raw[same].sum(), 2 * raw[~same].sum())
    expected = (raw / (totals if "balanced" in options else raw.sum())).astype(float)
    found = mkl.KSpace.from_grams(K, Y, point_weights=v, **options).rows()[1]
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-290)


@pytest.mark.parametrize("value", [0.3, 2, "no", [True]])
def test_a_switch_takes_only_yes_or_no(value):
    for name in ("balanced", "diagonal"):
        with pytest.raises(TypeError, match=f"{name} must be True or False"):
            mkl.KSpace.from_grams(K, Y, **{name: value})
    with pytest.raises(TypeError, match="balanced must be True or False"):
        mkl.KSpace.from_grams(K, Y).sample(10, value)


def test_labelled_matrices_must_agree_with_the_index_of_y():
    ids = [f"s{k}" for k in range(14)]
    frames, y = [pd.DataFrame(K[..., k], ids, ids) for k in range(5)], pd.Series(Y, ids)
    expected = mkl.KSpace.from_grams(K, Y).rows()[0]
    np.testing.assert_array_equal(mkl.KSpace.from_grams(frames, y).rows()[0], expected)
    with pytest.raises(ValueError, match="index of y disagrees"):
        mkl.KSpace.from_grams(frames, y[::-1])
    with pytest.raises(ValueError, match="index of point_weights disagrees"):
        mkl.KSpace.from_grams(frames, y, point_weights=y[::-1] + 1)


def test_blocks_cannot_spoil_the_rows_that_are_kept():
    space = mkl.KSpace.from_grams(K, Y)
    block = next(space.blocks())
    for array in (block.values, block.weights, block.signs, block.factors, *block.members):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    A = space.rows()[0]
    A[:] = 0
    assert space.rows()[0].any()


def test_options_are_checked_before_any_kernel_is_computed():
    with pytest.raises(TypeError, match="balanced"):
        mkl.KSpace.from_data(*blobs(), [lambda a, b: 1 / 0], balanced=0.3)


def test_view_weights_are_shares_of_the_trace():
    X, y = blobs(14)
    bank = mkl.KernelBank([Linear(view="a"), RBF(view="b"), Linear(view="b")], normalize=None)
    views = Views({"a": X[:, :1], "b": X[:, 1:]})
    sizes = np.trace(bank.fit_transform(views)) * [1, 2, 3]
    space = mkl.KSpace.from_data(views, y, bank).sample(9)
    shares = {"a": sizes[0] / sizes.sum(), "b": sizes[1:].sum() / sizes.sum()}
    assert space.view_weights([1, -2, 3]) == pytest.approx(shares)
    assert space.view_weights([0, 0, 0]) == {"a": 0, "b": 0}


@pytest.mark.parametrize("balanced", [False, True])
def test_pairs_within_a_group_do_not_count(balanced):
    groups = np.array([*"aabbbcddddefgg"])
    i, j = np.triu_indices(14, 1)
    c, same = 1.0 * (groups[i] != groups[j]), Y[i] == Y[j]
    c /= np.where(same, 2 * c[same].sum(), 2 * c[~same].sum()) if balanced else c.sum()
    space = mkl.KSpace.from_grams(K, Y, groups=groups, balanced=balanced, tile=5)
    np.testing.assert_allclose(space.rows()[1], c)
    assert "between 7 groups" in repr(space)


def test_the_groups_of_a_file_reach_the_space(tmp_path):
    X, y = blobs(14)
    table = pd.DataFrame(X).add_prefix("x").assign(label=y, patient=np.repeat([*"abcdefg"], 2))
    table.to_csv(tmp_path / "d.csv", index=False)
    data = mkl.read_data(tmp_path / "d.csv", target="label", groups="patient")
    assert mkl.KSpace.from_data(data).info.n_groups == 7
    assert mkl.KSpace.from_data(data, groups=range(14)).info.n_groups is None
    assert mkl.KSpace.from_data(Views({"a": X}, index=table.patient), y).info.n_groups == 7


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize(
    "pairs",
    [
        {"y": Y},
        {"y": Y, "groups": np.arange(14) // 2, "diagonal": True},
        {"targets": K[..., 3]},
        {"must_link": [(0, 1), (1, 2), (4, 9)], "cannot_link": [(3, 5), (2, 8), (7, 8)]},
    ],
)
def test_reweighting_is_as_if_the_points_had_those_weights(pairs, balanced):
    u, v = np.linspace(1, 3, 14), np.arange(14) % 3
    space = mkl.KSpace.from_grams(K, point_weights=u, balanced=balanced, tile=5, **pairs)
    A, c = mkl.KSpace.from_grams(K, point_weights=u * v, balanced=balanced, **pairs).rows()
    found, weights = space.reweighted(v).rows()
    np.testing.assert_allclose(weights[weights > 0], c[c > 0])
    np.testing.assert_array_equal(found[weights > 0], A[c > 0])
    assert len(found) < len(A)


def test_the_matrices_of_a_dict_are_each_a_view():
    space = mkl.KSpace.from_grams({"a": K[..., 0], "b": K[..., 1]}, Y)
    assert space.view_weights([1, 3]) == pytest.approx({"a": 0.25, "b": 0.75})
