"""The units of columns, their pandas types, and what a fitted bank keeps of them."""

import pickle
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from multiview import FRAME, TABLE, N, Y, classifier, raw
from scipy import sparse, stats
from sklearn.preprocessing import scale

import mkl_cvx as mkl
from mkl_cvx import kernels as k


def test_ranks_are_the_standardised_mid_ranks_of_the_training_rows():
    X = np.c_[np.exp(9 * TABLE[:, 0]), TABLE[:, 1].round(), np.ones(N)]
    Z, bank = scale(stats.rankdata(X, axis=0)), raw([k.Linear(units="ranks")])
    np.testing.assert_allclose(bank.set_params(standardize=True).fit_transform(X)[..., 0], Z @ Z.T)
    beyond = bank.transform(np.array([X.max(axis=0), X.max(axis=0) + 1e30]))
    np.testing.assert_allclose(*beyond)


def test_ranks_and_weights_are_saved(tmp_path):
    X = FRAME.assign(b=FRAME.b.mask(np.arange(N) % 5 == 0))
    model = classifier([k.RBF(units="ranks", columns=["b", "c"]).weighted([0, 1, 3])]).fit(X, Y)
    model.save(tmp_path / "m.npz")
    found = mkl.load(tmp_path / "m.npz").decision_function(X * 1.1)
    np.testing.assert_array_equal(found, model.decision_function(X * 1.1))


CODES = np.arange(N) % 3
WORDS = np.array(["x", "y", "z"])[CODES]
BINS = pd.cut(CODES, [-1, 0, 1, 2])
ARROW_WORDS = pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))
CATEGORIES = {
    "category": pd.Categorical(WORDS),
    "numbered": pd.Categorical(CODES),
    "days": pd.Categorical(pd.to_datetime(CODES, unit="D")),
    "string": pd.array(WORDS, "string"),
    "bytes": WORDS.astype(bytes).astype(object),
    "arrow string": pd.array(WORDS, pd.ArrowDtype(pa.string())),
    "arrow dictionary": pd.array(WORDS.tolist(), ARROW_WORDS),
    "arrow numbered": pd.arrays.ArrowExtensionArray(pa.array(CODES).dictionary_encode()),
    "bins": BINS,
    "intervals": pd.arrays.IntervalArray(BINS),
}
NUMBERS = ["Int64", "UInt8", "Float32", "boolean", "int64[pyarrow]", "bool[pyarrow]", "object"]
COLUMNS = {name: (column, WORDS) for name, column in CATEGORIES.items()}
COLUMNS |= {name: (pd.Series(CODES % 2).astype(name).array, CODES % 2.0) for name in NUMBERS}
COLUMNS["decimal"] = pd.array(CODES.tolist(), pd.ArrowDtype(pa.decimal128(3))), CODES * 1.0
COLUMNS["sparse"] = pd.arrays.SparseArray(CODES * 1.0), CODES * 1.0


@pytest.mark.parametrize("name", COLUMNS)
def test_a_pandas_column_with_a_blank_is_read_as_its_plain_form(name, tmp_path):
    X, plain = (FRAME.assign(z=column) for column in COLUMNS[name])
    new, plain_new = (Z.assign(z=Z.z.mask(np.arange(N) == 4)) for Z in (X, plain))
    model = mkl.MKLClassifier(method="uniform", C=1)
    for train, plain_train in [(X, plain), (new, plain_new)]:
        expected = model.fit(plain_train, Y).decision_function(plain_new)
        model.fit(train, Y).save(tmp_path / "m.npz")
        np.testing.assert_allclose(mkl.load(tmp_path / "m.npz").decision_function(new), expected)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_pandas_column_is_a_view(name):
    column, plain = COLUMNS[name]
    blank = pd.Series(column).mask(np.arange(N) == 4)
    expected = np.equal.outer(plain, plain) & np.outer(blank.notna(), blank.notna())
    for view in (blank, blank.array):
        X = mkl.Views({"z": view, "table": TABLE}, missing="allow")
        assert X.kinds["z"] in ("table", "categories")
        found = raw({"z": k.Overlap(), "table": []}).fit_transform(X)
        np.testing.assert_array_equal(found[..., 0], expected)


@pytest.mark.parametrize("omitted", [0, 1, np.nan])
def test_sparse_columns_keep_the_value_that_they_omit(omitted):
    X = mkl.Views([FRAME.round().astype(pd.SparseDtype(float, omitted))])
    found = raw([k.Linear()]).fit_transform(X)[..., 0]
    np.testing.assert_allclose(found, TABLE.round() @ TABLE.round().T)


@pytest.mark.parametrize("units", ["given", "standard", "ranks", "unskewed"])
def test_a_fitted_bank_keeps_no_column_that_no_kernel_reads(units):
    X = FRAME.assign(name=[f"record {t}" for t in range(N)], mrn=987650000.0 + np.arange(N) ** 9)
    X.loc[X.index[3], ["a", "mrn"]] = np.nan
    kernels = [k.RBF(columns=["a", "b"], units=units)]
    model = classifier(kernels).fit(X, Y)
    for held in map(pickle.dumps, (mkl.KernelBank(kernels).fit(X), model)):
        assert b"record 17" not in held
        assert not any(struct.pack("<d", value) in held for value in (X.mrn.min(), X.mrn.mean()))
    junk = X.assign(mrn="unknown").to_numpy()
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(model.decision_function(junk), model.decision_function(X))


def test_a_sparse_view_keeps_no_column_that_no_kernel_reads():
    X = mkl.Views({"s": sparse.csr_array(TABLE)})
    bank = raw([k.Linear(columns=[1])]).fit(X)
    np.testing.assert_allclose(bank.transform(X)[..., 0], np.outer(TABLE[:, 1], TABLE[:, 1]))
    assert struct.pack("<d", TABLE[5, 0]) not in pickle.dumps(bank)


def test_a_bank_is_the_same_after_it_has_read_new_points():
    X = mkl.Views({"table": TABLE, "counts": sparse.csr_array(TABLE**2), "text": list(WORDS)})
    before = pickle.dumps(bank := mkl.KernelBank({"text": k.Spectrum(1)}).fit(X))
    bank.transform(
        mkl.Views({name: X[name] for name in X.names} | {"table": TABLE * [1, 1, np.nan]})
    )
    assert pickle.dumps(bank) == before


@pytest.mark.parametrize("method", ["fit", "fit_transform"])
def test_a_bank_does_not_learn_from_a_fixed_test_part(method, tmp_path):
    FRAME.assign(y=Y, part=["train", "train", "test"] * (N // 3)).to_csv(
        tmp_path / "t.csv", index=False
    )
    with pytest.raises(ValueError, match="have a test part"):
        getattr(mkl.KernelBank(), method)(
            mkl.read_data(tmp_path / "t.csv", target="y", split="part")
        )
