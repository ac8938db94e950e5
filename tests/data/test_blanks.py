"""Blank cells: what fills them, what it learns from, and what is counted."""

import numpy as np
import pandas as pd
import pytest
from multiview import COUNTS, FRAME, GENES, GRAM, TABLE, TEST, TRAIN, N, Y, classifier, raw
from scipy import sparse

import mkl_cvx as mkl
from mkl_cvx import kernels as k
from mkl_cvx.data.blanks import Imputer
from mkl_cvx.learn.training import Training


def with_blanks(X, seed=0):
    return np.where(np.random.default_rng(seed).uniform(size=X.shape) < 0.2, np.nan, X)


def filled(train, new):
    Imputer.fit(train, np.arange(train.shape[1])).fill(new := new.copy())
    return new


def factors(n, d, r):
    """Rows of a Gaussian, and its covariance's low-rank part; the noise has variance 1/2."""
    rng = np.random.default_rng(1)
    W = rng.normal(size=(d, r)) / r**0.5
    return rng.normal(size=(n, r)) @ W.T + rng.normal(size=(n, d)) * 0.5**0.5, W


HOLES = FRAME.mask(np.isnan(with_blanks(TABLE)) & (np.arange(3) != np.arange(N)[:, None] % 3))
MIXED = HOLES.assign(site=np.array(["x", "y", None, "z"])[np.arange(N) % 4])


@pytest.mark.parametrize(("n", "d", "slack"), [(400, 8, 1.15), (150, 300, 1.3), (60, 6000, 1.3)])
def test_the_error_is_near_that_of_the_true_conditional_mean(n, d, slack):
    X, W = factors(n + 40, d, 3)
    blank = with_blanks(X)
    found, best = filled(blank[:n], blank[n:]), blank[n:].copy()
    for row in best:
        has = ~np.isnan(row)
        row[~has] = W[~has] @ np.linalg.solve(W[has].T @ W[has] + np.eye(3) / 2, row[has] @ W[has])
    assert np.sum((found - X[n:]) ** 2) < slack * np.sum((best - X[n:]) ** 2)
    np.testing.assert_array_equal(found[~np.isnan(blank[n:])], X[n:][~np.isnan(blank[n:])])


def test_a_curve_is_followed_where_one_gaussian_could_give_only_the_means():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (400, 1)) * np.arange(1, 5)
    X = np.c_[np.sin(angles), np.cos(angles)]  # no two columns are correlated
    blank = with_blanks(X)
    errors = [
        np.sum((Z[300:] - X[300:]) ** 2) for Z in (filled(blank[:300], blank), np.nan_to_num(blank))
    ]
    assert errors[0] < errors[1] / 2


def test_the_units_of_the_columns_do_not_matter():
    X, units = with_blanks(factors(80, 5, 2)[0]), np.geomspace(1e-6, 1e6, 5)
    plain, scaled = (filled(Z, Z) for Z in (X, (X + 1e3) * units))
    np.testing.assert_allclose(scaled / units - 1e3, plain, atol=1e-3)


@pytest.mark.parametrize("training", [TABLE, HOLES.to_numpy()], ids=["complete", "blank"])
def test_a_new_row_is_filled_whatever_comes_with_it(training):
    bank, new = mkl.KernelBank().fit(training), with_blanks(TABLE.round(), 1)
    alone = np.concatenate([bank.transform(row[None]) for row in new[:9]])
    np.testing.assert_allclose(bank.transform(new)[:9], alone, atol=1e-9)


@pytest.mark.parametrize("X", [MIXED, mkl.Views({"a": MIXED, "b": HOLES[3:]}, missing="allow")])
def test_every_kernel_stays_positive_semidefinite(X):
    bank = mkl.KernelBank().fit(X)
    assert all(map(k.geometry.is_psd, np.moveaxis(bank.transform(X), -1, 0)))


@pytest.mark.parametrize("memory", [0, 1e9])
def test_a_fold_is_filled_from_its_training_rows_alone(memory):
    X, bank = HOLES.to_numpy(), raw([k.Linear(), k.RBF()])
    inner, rest = np.arange(20), np.arange(20, len(TRAIN))
    fold = Training.prepare(bank, X, Y).split(TRAIN, TEST, memory)
    nested = fold[0].split(inner, rest, memory)
    for (square, cross), a, b in [(fold, TRAIN, TEST), (nested, TRAIN[inner], TRAIN[rest])]:
        np.testing.assert_allclose(square.raw.stack().T, bank.fit_transform(X[a]), atol=1e-9)
        np.testing.assert_allclose(np.moveaxis(cross.stack(), 0, -1), bank.transform(X[b]), 1e-9)


@pytest.mark.parametrize("training", [MIXED, FRAME.assign(site="x")], ids=["blank", "complete"])
@pytest.mark.filterwarnings("ignore:.*categories that training lacked")
def test_a_saved_model_fills_alike(training, tmp_path):
    model = classifier().fit(training.iloc[TRAIN], Y[TRAIN])
    model.save(tmp_path / "model.npz")
    found = mkl.load(tmp_path / "model.npz").decision_function(MIXED.iloc[TEST, ::-1])
    np.testing.assert_allclose(found, model.decision_function(MIXED.iloc[TEST]), atol=1e-12)


def test_a_blank_category_matches_nothing():
    X = pd.DataFrame({"site": ["x", None, "x", None, "y"]})
    found = raw([k.Overlap()]).fit_transform(X)[..., 0]
    np.testing.assert_array_equal(found, np.equal.outer(*[[0, np.nan, 0, np.nan, 1]] * 2))


@pytest.mark.parametrize("cells", [[np.nan] * N, [7.0] + [np.nan] * (N - 1), [None] * N])
def test_a_column_that_training_hardly_has_counts_for_nothing(cells):
    kernels = [k.RBF(0.3), k.Linear()]
    found = mkl.KernelBank(kernels).fit(FRAME.assign(new=cells)).transform(FRAME.assign(new=50.0))
    np.testing.assert_allclose(found, mkl.KernelBank(kernels).fit_transform(FRAME), atol=1e-9)


def test_a_blank_row_of_a_table_is_an_average_point_and_of_a_view_is_missing():
    X = np.vstack([TABLE, np.full(3, np.nan)])
    linear = raw([k.Linear()]).fit(TABLE).transform(X)[-1, :, 0]
    assert np.abs(linear - TABLE @ TABLE.mean(axis=0)).max() < 0.25 * np.abs(linear).max()
    with pytest.raises(ValueError, match=f"'v' is missing for 1 points: rows {N}.*allow.*drop"):
        mkl.Views({"v": X})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_blank_count_is_zero(form):
    blank = COUNTS.copy()
    blank[::2, 1] = np.nan
    X, zeros = (mkl.Views({"words": form(Z)}) for Z in (blank, np.nan_to_num(blank)))
    assert X.n_blank == {"words": N // 2}
    np.testing.assert_array_equal(*(mkl.KernelBank().fit_transform(Z) for Z in (X, zeros)))


def test_the_report_counts_the_cells_of_each_view():
    X = mkl.Views({"lab": HOLES, "gene": GENES, "chart": MIXED[2:]}, missing="allow")
    lab, chart = (int(table.isna().sum().sum()) for table in (HOLES, MIXED[2:]))
    assert X.n_blank == {"lab": lab, "gene": 0, "chart": chart}
    assert f"filled: {lab} in 'lab', {chart} in 'chart'." in classifier().fit(X, Y).report_
    assert "filled" not in classifier().fit(FRAME, Y).report_


@pytest.mark.parametrize(
    ("cell", "message"), [(np.inf, "infinity at row 4, column 'b'"), ("n.d.", "'n.d.' at row 4")]
)
def test_infinity_and_words_are_no_blanks(cell, message):
    X = HOLES.astype(object)
    X.iloc[4, 1] = cell
    for use in (mkl.KernelBank().fit, mkl.KernelBank().fit(HOLES).transform):
        with pytest.raises(ValueError, match=message):
            use(X)


def test_a_gram_matrix_may_lack_a_whole_sample_but_no_single_entry():
    K = GRAM.copy()
    K[5] = K[:, 5] = np.nan
    X = mkl.Views({"table": TABLE, "network": mkl.Gram(K)}, missing="allow")
    assert mkl.KernelBank().fit(X).n_missing_ == {"table": 0, "network": 1}
    K[2, 9] = K[9, 2] = np.nan
    with pytest.raises(ValueError, match="'network'.*NaN or infinity at row 2, column 9"):
        mkl.KernelBank().fit(mkl.Views({"table": TABLE, "network": mkl.Gram(K)}, missing="allow"))


@pytest.mark.parametrize("blank_in_training", [False, True])
@pytest.mark.parametrize("groups", [[[0, 1, 2], [3, 4, 5]], [[0], [1], [2, 3, 4, 5]]])
@pytest.mark.parametrize("named", [False, True])
def test_each_group_of_columns_is_filled_from_itself_alone(named, groups, blank_in_training):
    X = factors(80, 6, 1)[0]
    train, new = with_blanks(X[:60]) if blank_in_training else X[:60], with_blanks(X[60:], 1)
    kernels = [k.Linear(columns=own, view=str(own) if named else None) for own in groups]
    found = raw(kernels).fit(train).transform(new)
    for layer, columns in enumerate(groups):
        alone = raw([k.Linear()]).fit(train[:, columns]).transform(new[:, columns])
        np.testing.assert_allclose(found[..., layer], alone[..., 0], atol=1e-5)


def test_groups_that_overlap_are_filled_together():
    X = with_blanks(factors(80, 4, 1)[0])
    kernels = k.per_view(k.Linear(), {"a": [0, 1], "b": [2, 3], "c": [1, 2]})
    Z, found = filled(X, X), raw(kernels).fit_transform(X)
    np.testing.assert_allclose(found[..., 0], Z[:, :2] @ Z[:, :2].T)
