"""Neither the labels' column nor a level of a saved index is ever a feature."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import IDS, X, Y, cell, refused
from numpy.testing import assert_array_equal
from r_files import write_r
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from mkl_cvx.data.files import read_data

TABLE = pd.DataFrame(X, columns=[*"abc"])


def write_arff(path, table):
    head = "".join(f"@attribute {name} real\n" for name in table)
    Path(path).write_text(f"@relation r\n{head}@data\n{table.to_csv(index=False, header=False)}")


WRITERS = {
    "csv": lambda path, table: table.to_csv(path, index=False),
    "parquet": lambda path, table: table.to_parquet(path),
    "arff": write_arff,
    "rds": write_r,
    "npy": lambda path, table: np.save(path, table.to_numpy()),
}


@pytest.mark.parametrize("name", ["y", "status"])
@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("first", ["a.arff", "a.svm", "a.mat", "y.npy", "y.csv"])
def test_whatever_the_formats_and_its_name(first, kind, name):
    write_arff("a.arff", TABLE.assign(y=Y))
    dump_svmlight_file(X, Y, "a.svm")
    savemat("a.mat", {"X": X, "y": Y})
    np.save("y.npy", Y)
    pd.DataFrame({"y": np.array(["no", "yes"])[Y] if name != "y" else Y}).to_csv(
        "y.csv", index=False
    )
    WRITERS[kind](f"b.{kind}", TABLE.assign(**{name: Y}))
    role = "labels" if first[0] == "y" else "path"
    data = read_data(features={"b": f"b.{kind}"}, **{role: first})
    assert_array_equal(data.X["b"], X)


def test_in_a_cell_of_views_in_words_with_blanks_and_in_a_regression():
    savemat("d.mat", {"X": cell(X, np.c_[Y + 1, X]), "y": Y})
    data = read_data("d.mat")
    assert_array_equal(data.X["view2"], X)
    assert "left out '1' as a copy of the labels" in data.notes[0]
    np.save("y.npy", Y)
    TABLE.assign(ill=[None, *np.array(["no", "yes"])[Y[1:]]]).to_csv("d.csv", index=False)
    assert list(read_data("d.csv", labels="y.npy").X) == [*"abc"]
    assert list(read_data("d.csv", labels="y.npy", categorical="ill").X) == [*"abc", "ill"]
    np.save("y.npy", X[:, [2, 0]].astype("float32"))
    assert list(read_data("d.csv", labels="y.npy", regression=True).X) == ["b", "ill"]


def test_in_each_file_that_has_the_target_and_under_a_longer_name_in_the_first():
    TABLE.assign(y=Y, y_code=Y + 1, y_pos=X[:, 0], sign=2 * Y - 1).to_csv("a.csv", index=False)
    TABLE.assign(y=Y, code=Y + 1).to_csv("b.csv", index=False)
    views = read_data("a.csv", features={"b": "b.csv"}, target="y").X
    assert (list(views["table"]), list(views["b"])) == ([*"abc", "y_pos", "sign"], [*"abc"])
    assert "y_code" in read_data("a.csv", target="y", numeric="y_code").X


def test_in_a_sparse_view():
    np.save("y.npy", Y)
    sparse.save_npz("d.npz", sparse.csr_array(np.c_[X, Y]))
    view = read_data(features={"s": "d.npz"}, labels="y.npy").X["s"]
    assert_array_equal(view.toarray(), np.c_[X, 0 * Y])


def test_features_that_only_go_with_the_labels_stay():
    np.savez("y.npz", y=Y)
    nearly = np.r_[1 - Y[0], Y[1:]]
    table = TABLE.assign(y=X[:, 0], nearly=nearly, finer=2 * Y + np.arange(24) // 12, same=1)
    table.to_csv("d.csv", index=False)
    assert list(read_data("d.csv", labels="y.npz").X) == list(table)
    # Among a thousand markers of eight samples, a few match the classes by chance.
    markers = np.random.default_rng(0).integers(2, size=(8, 1000))
    assert (Y[:8] == markers.T).all(axis=1).any()
    np.savez("d.npz", X=markers, y=Y[:8])
    assert_array_equal(read_data("d.npz").X, markers)


def test_a_view_of_nothing_but_the_labels_is_refused():
    savemat("d.mat", {"X": cell(X, Y[:, None]), "y": Y})
    with refused("a copy of the labels"):
        read_data("d.mat")


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_the_levels_of_an_index_are_no_features(kind):
    table = TABLE.assign(y=Y)
    parts = pd.concat({"first": table[:12], "second": table[12:].reset_index(drop=True)})
    getattr(parts, f"to_{kind}")(f"d.{kind}")
    data = read_data(f"d.{kind}", target="y")
    assert_array_equal(data.X, X)
    assert (data.ids[13], data.groups) == ("second/1", None)


@pytest.mark.parametrize("drop", [True, False])
@pytest.mark.parametrize("levels", [["y"], ["y", "visit"], ["visit", "patient", "y"]])
def test_a_level_may_be_the_labels_or_the_individuals(levels, drop):
    keys = {"y": Y, "patient": np.arange(24) // 2, "visit": np.arange(24) % 2}
    keys["visit"] = keys["visit"] if "patient" in levels else np.arange(24)
    table = TABLE.assign(**{name: keys[name] for name in levels})
    table.set_index(levels, drop=drop).to_parquet("d.parquet")
    data = read_data("d.parquet", target="y")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
    assert_array_equal(data.groups, keys["patient"] if "patient" in levels else None)


@pytest.mark.parametrize("drop", [True, False])
def test_a_stratified_sample_in_text(drop):
    table = TABLE.assign(y=Y).set_index("y", append=True, drop=drop).swaplevel()
    table.to_csv("d.csv")
    data = read_data("d.csv", target="y")
    assert_array_equal(np.c_[data.X, data.y], np.c_[X, Y])
    assert data.groups is None
    TABLE.assign(y=Y)[[*"yabc"]].rename(columns={"a": ""}).to_csv("d.csv", index=False)
    with refused("column 2 has no name"):
        read_data("d.csv", target="y")


def test_rows_that_are_named_by_their_class_are_no_groups():
    TABLE.assign(y=Y).set_axis(np.array(["no", "yes"])[Y]).to_csv("d.csv")
    data = read_data("d.csv", target="y")
    assert (data.ids, data.groups) == (None, None)


@pytest.mark.parametrize("kind", ["txt", "npy", "csv"])
def test_labels_may_have_their_samples_across(kind):
    outputs = np.random.default_rng(0).normal(size=(24, 24))
    TABLE.set_axis(IDS).to_csv("x.csv")
    np.savetxt("y.txt", outputs.T)
    np.save("y.npy", outputs.T)
    pd.DataFrame(outputs, IDS).add_prefix("out")[::-1].T.to_csv("y.csv")
    options = {"target": "*"} if kind != "npy" else {}
    options |= {"header": False} if kind == "txt" else {}
    data = read_data(
        "x.csv", labels=f"y.{kind}", regression=True, samples_across="labels", **options
    )
    assert_array_equal(data.y, outputs)
