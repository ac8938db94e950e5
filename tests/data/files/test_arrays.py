"""Files of named arrays: NumPy's, MATLAB's and Matrix Market."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from files import (
    LABELS,
    K,
    X,
    Y,
    cell,
    entries,
    read_text,
    refused,
    write_mat73,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.io import mmwrite, savemat

from mkl_cvx.data.files import read_data
from mkl_cvx.errors import TooLargeError

STACK = np.dstack([K, X @ X.T])


def test_nothing_is_unpickled():
    np.savez("d.npz", K=np.array([{}]), y=Y)
    np.save("d.npy", np.array([{}]))
    for name in ("d.npz", "d.npy"):
        with refused("without object arrays"):
            read_data(name)


def test_stacks_in_either_order_or_as_a_cell():
    first = np.moveaxis(STACK, -1, 0)
    np.savez("last.npz", K=STACK, y=Y)
    np.savez("named.npz", target=STACK, y=Y)
    np.savez("first.npz", grams=first, y=Y)
    savemat("cell.mat", {"Ks": cell(*first), "gnd": Y, "note": {"a": 1}})
    write_mat73("last73.mat", KH=STACK, Y=Y)
    write_mat73("cell73.mat", K=list(first), Y=Y)
    for path in Path().iterdir():
        data = read_data(path)
        assert data.kernels == "precomputed"
        assert_array_equal(data.X, STACK)
        assert list(map(str, data.y)) == list(map(str, Y))


@pytest.mark.filterwarnings("ignore:Classes with one row")
def test_a_cube_is_turned_so_that_its_kernels_are_symmetric():
    cube = np.array([np.outer(v, v) for v in X[:3]])
    np.savez("cube.npz", K=cube, y=[0, 1, 0])
    assert_array_equal(read_data("cube.npz").X, np.moveaxis(cube, 0, -1))


def test_a_cell_of_views_with_the_samples_down_or_across():
    words = sparse.random_array((24, 30), density=0.2, rng=0)
    savemat("down.mat", {"X": cell(X, words), "y": LABELS.astype(str)})
    savemat("across.mat", {"data": cell(X.T, words.T), "truelabel": cell(LABELS, LABELS)})
    savemat("series.mat", {"X1": X, "X2": words, "Y": LABELS})
    savemat("struct.mat", {"set": {"X": cell(X, words), "y": LABELS}})
    write_mat73("struct73.mat", set={"X": [X, words], "y": list(LABELS)})
    write_mat73("new.mat", X=[X.T, words], y=list(LABELS))
    for path in Path().iterdir():
        data = read_data(path)
        assert data.X.names == ["view1", "view2"]
        assert_array_equal(data.X["view1"], X)
        assert_array_equal(data.X["view2"].toarray(), words.toarray())
        assert_array_equal(data.y, LABELS)


def test_variables_are_chosen_by_name_where_there_is_doubt():
    savemat("d.mat", {"shape": X, "colour": X[:, :2], "classes": np.eye(2)[Y]})
    with refused("Choose one, as d.mat:shape"):
        read_data("d.mat", target="classes")
    data = read_data(features={"c": "d.mat:colour"}, labels="d.mat:classes")
    assert_array_equal(data.X["c"], X[:, :2])
    assert_array_equal(data.y, Y + 1)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["", *LABELS[1:]]),  # a matrix of characters, padded with spaces
        cell("", *LABELS[1:]),
        cell(np.empty((0, 0)), *LABELS[1:]),
        cell(np.empty((0, 0)), *Y[1:]),
        np.r_[np.nan, Y[1:]],
        np.r_[[[0, 0]], np.eye(2)[Y[1:]]],
    ],
    ids=range(6),
)
def test_a_blank_label_in_matlab(labels):
    savemat("d.mat", {"X": X, "y": labels})
    with refused("row 1, column 'y': the value is missing"):
        read_data("d.mat")
    data = read_data("d.mat", labelled_only=True)
    assert_array_equal(data.X, X[1:])
    assert_array_equal(pd.factorize(data.y)[0], pd.factorize(Y[1:])[0])


def test_an_empty_label_in_matlab_7_3_is_stored_as_its_shape():
    write_mat73("d.mat", X=X, y=[0, *LABELS[1:]])
    with h5py.File("d.mat", "r+") as root:
        del root["#refs#/y0"]
        empty = root["#refs#"].create_dataset("y0", data=np.zeros(2, "u8"))
        empty.attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_empty=np.uint8(1))
        root["y"][0, 0] = empty.ref
    assert_array_equal(read_data("d.mat", labelled_only=True).y, LABELS[1:])


def test_matrix_market_stays_sparse_and_may_be_symmetric():
    counts = sparse.random_array((30, 24), density=0.3, rng=0)
    with gzip.open("matrix.mtx.gz", "wb") as stream:
        mmwrite(stream, counts)
    mmwrite("k.mtx", sparse.coo_array(K.to_numpy()), symmetry="symmetric")
    views = read_data(features={"rna": "matrix.mtx.gz"}, gram={"k": "k.mtx"}, samples_across=True).X
    assert_allclose(views["rna"].toarray(), counts.T.toarray())
    assert_allclose(entries(views["k"]), K)


@pytest.mark.parametrize(
    "header", ["array real general\n900000 900000", "coordinate real general\n9 9 90000000000"]
)
def test_matrix_market_past_the_limit_is_refused_by_its_header(header):
    with pytest.raises(TooLargeError, match="d.mtx holds"):
        read_text(f"%%MatrixMarket matrix {header}\n", "d.mtx", target=None)


@pytest.mark.parametrize(
    ("header", "entry"),
    [("array real general\n2 1\n1.5", entry) for entry in ("1.5D+02", "3,5", "1 2", "2x", "1e")]
    + [("coordinate integer general\n2 2 2\n1 1 4", entry) for entry in ("2 2 2.5", "2 2 1e3")]
    + [("coordinate pattern general\n2 2 2\n1 1", "2 2 7")],
)
def test_matrix_market_reads_no_part_of_a_number(header, entry):
    with refused(f"d.mtx, line 4: {entry!r} is no entry"):
        read_text(f"%%MatrixMarket matrix {header}\n{entry}\n", "d.mtx", target=None)


@pytest.mark.parametrize("narrow", [X[:, :1], X[:, :1].T])
def test_a_series_keeps_a_view_of_one_column(narrow):
    savemat("d.mat", {"X1": X, "X2": narrow, "X10": X[:, 1:], "y": Y, "age": X[:, 0]})
    views = read_data("d.mat").X
    assert [views[name].shape[1] for name in views.names] == [3, 1, 2]
    assert_array_equal(views["view2"], X[:, :1])
    assert len(read_data("d.mat", drop="X2").X.names) == 2
