"""Files of new points are read as the training files were."""

import numpy as np
import pandas as pd
import pytest
from files import (
    FRAME,
    IDS,
    NAMED,
    D,
    K,
    Y,
    assert_clean,
)
from numpy.testing import assert_allclose, assert_array_equal

import mkl_cvx as mkl
from mkl_cvx.data.files import Inputs, Options, read_data, read_points
from mkl_cvx.learn.shared import basis_of


def points_for(model, files, **options):
    basis = basis_of(model)
    return read_points(files, Options(**options), basis.points, basis.needs())


def test_a_test_file_is_read_with_the_training_columns():
    FRAME[:16].to_csv("train.csv", index=False)
    FRAME[16:].iloc[:, ::-1].replace({"=bad": "=BAD"}).to_csv("test.csv", index=False)
    data = read_data("train.csv", target="label", test="test.csv")
    assert_clean(data)
    assert_array_equal(data.test, np.arange(24) >= 16)


def test_an_id_in_the_test_file_too_is_one_group():
    frame = FRAME.assign(who=np.arange(24) % 16)
    frame[:16].to_csv("train.csv", index=False)
    frame[16:].to_csv("test.csv", index=False)
    data = read_data("train.csv", target="label", test="test.csv", id="who")
    assert_array_equal(data.groups.astype(int), frame["who"])


@pytest.mark.parametrize("patients", [8, 16])
def test_so_is_an_individual_in_the_index_of_both_files(patients):
    visit, patient = np.divmod(np.arange(24), patients)
    frame = FRAME.assign(patient=patient, visit=visit).set_index(["patient", "visit"])
    frame[:16].to_parquet("train.parquet")
    frame[16:].to_parquet("test.parquet")
    data = read_data("train.parquet", target="label", test="test.parquet")
    assert_array_equal(pd.factorize(data.groups)[0], patient)


@pytest.mark.parametrize("labelled", [24, 20])
@pytest.mark.parametrize("seed", range(3))
def test_a_bare_matrix_has_its_columns_in_the_order_of_the_training_file(seed, labelled):
    """The samples were sorted by ID, and some may have been left out."""
    order = np.random.default_rng(seed).permutation(IDS)
    K.loc[order, order].to_csv("k.csv")
    NAMED[["label"]][:labelled].to_csv("y.csv")
    data = read_data(gram={"k": "k.csv"}, labels="y.csv", id="sample", labelled_only=True)
    model = mkl.MKLClassifier(method="uniform", C=1).fit(data.X, data.y)
    expected = model.decision_function(data.X[:5])
    np.save("new.npy", K.loc[IDS[:5], order].to_numpy())
    new = points_for(model, Inputs(gram={"k": "new.npy"}))
    assert_allclose(model.decision_function(new.X), expected)


@pytest.fixture(scope="module")
def model():
    return mkl.MKLClassifier(method="uniform", C=1).fit(mkl.Views({"d": mkl.Distances(D)}), Y)


def test_labels_may_list_others_lack_some_and_hold_several_records(model):
    D.loc[["s2", "s0", "s1"]].to_csv("new.csv")
    pd.DataFrame({"who": ["s1", "s9", "s2", "s1"], "y": [*"abba"]}).to_csv("y.csv", index=False)
    new = points_for(model, Inputs(distances={"d": "new.csv"}, labels="y.csv"), id=["who"])
    assert (list(new.ids), list(new.y)) == (["s2", "s0", "s1", "s1"], ["b", None, "a", "a"])
    assert_array_equal(model.predict(new.X), Y[[2, 0, 1, 1]])


@pytest.mark.parametrize(("first", "is_point"), [(Y + 1, False), (D.iloc[3] + 0.01, True)])
def test_a_row_of_integer_labels_is_no_new_point(model, first, is_point):
    pd.concat([pd.DataFrame([np.asarray(first)], ["first"], IDS), D]).to_csv("new.csv")
    new = points_for(model, Inputs(distances={"d": "new.csv"}))
    assert list(new.ids) == ["first"] * is_point + IDS
