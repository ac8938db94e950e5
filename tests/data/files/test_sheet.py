"""The columns of a table: their types, their blanks, and what they are taken for."""

import numpy as np
import pytest
from files import (
    BY_ID,
    CLEAN,
    FRAME,
    LABELS,
    NAMED,
    D,
    K,
    X,
    Y,
    entries,
    read_text,
    refused,
    write_views,
)
from numpy.testing import assert_array_equal

from mkl_cvx.data.files import read_data


@pytest.mark.parametrize("delimiter", [",", " "])
def test_bare_numbers_need_their_option(delimiter):
    for name, values in {"x": X, "k": K, "y": Y}.items():
        np.savetxt(f"{name}.csv", values, delimiter=delimiter)
    files = {"features": {"x": "x.csv"}, "gram": {"k": "k.csv"}, "labels": "y.csv"}
    with refused("looks like data"):
        read_data(**files)
    data = read_data(**files, header=False)
    assert_array_equal(data.X["x"], X)
    assert_array_equal(entries(data.X["k"]), K)
    assert (data.y.dtype.kind, list(data.y)) == ("i", list(Y))


def test_labels_groups_and_splits_are_never_features():
    write_views()
    extra = {"patient": np.arange(24) // 2, "part": ["train", "Test"] * 12}
    NAMED[["a", "label"]].assign(**extra).to_csv("one.csv")
    NAMED[["label"]].assign(**extra).to_csv("y.csv")
    data = read_data(**BY_ID, groups="patient", split="part")
    assert list(data.X["one"]) == ["a"]
    assert_array_equal(data.groups.astype(int), extra["patient"])
    assert_array_equal(data.test, [False, True] * 12)


def test_several_outputs_of_a_regression():
    for target in ("a,b", "[ab]"):
        data = read_text(CLEAN, target=target, regression=True, drop="label")
        assert_array_equal(data.y, X[:, :2])
        assert list(data.X) == ["größe", "kind"]


def test_sequences_need_their_option():
    dna = ["".join(row) for row in np.random.default_rng(0).choice(list("acgt"), (24, 12))]
    text = FRAME.assign(gene=dna).to_csv(index=False)
    with refused("sequences='gene'"):
        read_text(text)
    views = read_text(text, sequences="gene").X
    assert views.kinds == {"table": "table", "gene": "sequences"}
    assert list(views["gene"]) == dna


def test_named_sequences_stay_sequences_however_few_differ():
    assert read_text(CLEAN, sequences="kind").X.kinds["kind"] == "sequences"


def test_a_feature_with_the_name_of_the_labels_is_not_lost():
    write_views()
    NAMED["label"].rename("a")[::-1].to_csv("y.csv")
    with refused("If 'a' is a feature in one.csv, rename it"):
        read_data(**BY_ID)
    data = read_data(**BY_ID, drop="a")
    assert (list(data.X["one"]), list(data.y)) == (["b"], list(LABELS))


@pytest.mark.parametrize(
    "mark", ["", "?", "NA", "n/a", "#N/A", "NaN", "null", ".", "[Not Available]"]
)
def test_a_blank_cell_is_nan_among_numbers_and_categories(mark):
    frame = FRAME.copy()
    frame.loc[2, "a"] = frame.loc[5, "kind"] = np.nan
    found = read_text(frame.to_csv(index=False, na_rep=mark)).X
    assert_array_equal(found.isna(), frame.iloc[:, :4].isna())
    assert_array_equal(found.iloc[:, :3], frame.iloc[:, :3])


def test_a_declared_category_may_look_like_a_blank():
    text = FRAME.assign(kind=["NA", "EU"] * 12).to_csv(index=False)
    assert list(read_text(text, categorical="kind").X["kind"]) == ["NA", "EU"] * 12


@pytest.mark.parametrize(
    "levels",
    [
        ["<40", "40-59", ">=60"],
        ["6-MP", "control"],
        ["kind", "b"],
        ["1+", "2+"],
        ["1st", "2nd", "3rd"],
    ],
)
def test_categories_that_hold_digits_or_their_columns_name(levels):
    kinds = np.resize(levels, 24)
    assert_array_equal(read_text(FRAME.assign(kind=kinds).to_csv(index=False)).X["kind"], kinds)


@pytest.mark.parametrize(
    "mark", ["", "NA", "[Not Available]", "Unknown", "not reported", "'--", "-", "?", "-9", "-999"]
)
def test_a_label_that_says_it_is_missing_is_no_class(mark):
    text = FRAME.assign(label=np.where(np.arange(24) % 6 == 1, mark, LABELS)).to_csv(index=False)
    with pytest.raises(ValueError, match="row 3, column 'label'.*labelled_only=True"):
        read_text(text)
    data = read_text(text, labelled_only=True)
    assert_array_equal(data.y, LABELS[np.arange(24) % 6 != 1])
    assert_array_equal(data.X.iloc[:, :3], X[np.arange(24) % 6 != 1])
    assert data.notes == ("Left out 4 samples that have no label.",)


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (["+", "-"], {}),
        ([-8, -9], {}),
        (["none", "mild"], {}),
        (["known", "unknown"], {"categorical": "label"}),
    ],
)
def test_classes_that_only_look_missing(classes, options):
    text = FRAME.assign(label=classes * 12).to_csv(index=False)
    assert list(read_text(text, **options).y) == classes * 12


def test_a_symmetric_matrix_is_no_table_of_features_unless_declared():
    np.savetxt("d.txt", D)
    D.to_csv("d.csv")
    for name, options in [("d.txt", {"header": False}), ("d.csv", {})]:
        with refused("give it as gram= or distances="):
            read_data(name, **options)
        assert_array_equal(read_data(name, numeric="*", **options).X, D)
