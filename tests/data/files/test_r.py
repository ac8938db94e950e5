"""R's files: objects by their path, with their names."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import (
    FRAME,
    IDS,
    LABELS,
    NAMED,
    D,
    K,
    X,
    Y,
    assert_clean,
    entries,
    refused,
)
from numpy.testing import assert_array_equal
from r_files import Native, R, matrix, write_r
from scipy import sparse
from scipy.spatial.distance import squareform

from mkl_cvx.data.files import read_data
from mkl_cvx.data.files.formats import content
from mkl_cvx.errors import TooLargeError


def study():
    genes = pd.DataFrame(X, IDS, ["a", "b", "c"])
    subtype = R(pd.Categorical(LABELS[::-1]), names=IDS[::-1])
    train = {"rna": matrix(genes), "clinic": NAMED.rename_axis(None), "subtype": subtype}
    write_r("s.rda", {"study": {"train": train, "test": {"rna": matrix(genes[:5])}}})


def test_objects_in_nested_lists_are_matched_by_their_names():
    study()
    data = read_data(features={"rna": "s.rda:study/train/rna"}, labels="s.rda:study/train/subtype")
    assert (list(data.ids), list(data.y), list(data.X["rna"])) == (IDS, list(LABELS), [*"abc"])
    assert_array_equal(data.X["rna"], X)
    assert_clean(read_data("s.rda:study/train/clinic", target="label"))
    data = read_data("s.rda:study/train/rna", labels="s.rda:study/train/clinic/label")
    assert_array_equal(data.y, LABELS)


def test_a_vector_of_labels_goes_by_its_name_and_leaves_the_features():
    write_r("s.rda", {"table": FRAME.rename(columns={"a": "x"}), "label": LABELS})
    assert_clean(read_data("s.rda:table", labels="s.rda:label"))


def test_a_vector_beside_a_matrix_may_be_named_by_an_option_if_it_is_in_order():
    write_r("s.RData", {"x": matrix(NAMED[["a", "b"]]), "y": Y, "batch": np.arange(24) // 4})
    data = read_data("s.RData:x", target="y", groups="batch")
    assert_array_equal(np.c_[data.y, data.groups.astype(int)], np.c_[Y, np.arange(24) // 4])
    study()
    with refused("Give labels that have names as labels="):
        read_data("s.rda:study/train/rna", target="subtype")


@pytest.mark.parametrize("part", ["", ":study", ":study/train/protein"])
def test_without_one_object_all_are_listed_with_their_shapes(part):
    study()
    with refused(
        "study/train/rna (24 x 3), study/train/clinic (24 x 5), "
        "study/train/subtype (24), study/test/rna (5 x 3)"
    ):
        read_data(f"s.rda{part}")


def test_na_is_blank_in_every_type_and_a_factor_of_digits_is_categorical():
    columns = {
        "real": [None, 0.5, 1.5, 2.5],
        "integer": [1, None, 3, 3],
        "logical": [True, False, None, True],
        "text": ["é", "b", "b", None],
        "factor": pd.Categorical([None, "2", "1", "2"]),
    }
    write_r("d.rds", R(columns, **{"class": ["tbl_df", "data.frame"], "row.names": [None, -4]}))
    found = read_data("d.rds").X.astype(object)
    expected = columns | {
        "logical": ["True", "False", None, "True"],
        "factor": [None, "2", "1", "2"],
    }
    assert found.where(found.notna(), None).to_dict("list") == expected


def test_distances_and_the_classes_of_the_matrix_package():
    counts = sparse.random_array((30, 24), density=0.3, rng=0, format="csc")
    upper, triplets = sparse.csc_array(np.triu(K)), counts.tocoo()

    def s4(kind, M, **slots):
        slots = slots or {"i": M.indices, "p": M.indptr}
        slots |= {"uplo": ["U"]} if kind == "dsCMatrix" else {}
        return R(None, **{"class": [kind]}, Dim=list(M.shape), x=M.data, **slots)

    objects = {
        "c": s4("dgCMatrix", counts),
        "t": s4("dgTMatrix", triplets, i=triplets.row, j=triplets.col),
        "k": s4("dsCMatrix", upper),
        "d": R(squareform(D), **{"class": ["dist"]}, Size=[24], Labels=IDS),
    }
    write_r("s.rda", objects)
    files = {"features": {"c": "s.rda:c", "t": "s.rda:t"}, "gram": {"k": "s.rda:k"}}
    data = read_data(**files, distances={"d": "s.rda:d"}, samples_across=True)
    assert list(data.ids) == IDS
    assert_array_equal(entries(data.X["d"]), D)
    assert_array_equal(entries(data.X["k"]), K)
    for name in "ct":
        assert_array_equal(data.X[name].toarray(), counts.T.toarray())


@pytest.mark.parametrize("packing", ["gzip", "bz2", "lzma", None])
def test_each_compression_is_read_within_the_limit(packing, monkeypatch):
    write_r("d.rds", FRAME, packing)
    assert_clean(read_data("d.rds", target="label"))
    monkeypatch.setattr(content, "MAX_BYTES", 500)
    with pytest.raises(TooLargeError, match="d.rds holds more than"):
        read_data("d.rds")


def test_a_sequence_that_r_saves_by_its_length_is_never_expanded_past_the_limit():
    write_r("d.rds", range(1, 10**11))
    with pytest.raises(TooLargeError, match="past the limit"):
        read_data("d.rds")


def test_code_is_neither_run_nor_data_and_what_cannot_be_parsed_is_named():
    write_r("s.rda", {"d": FRAME, "call": ("file.create", "made")})
    assert_clean(read_data("s.rda", target="label"))
    assert not Path("made").exists()
    write_r("s.rda", {"d": FRAME, "bytes": b"raw"})
    with refused("save just the data with saveRDS"):
        read_data("s.rda:d")


def frame_of(n, **columns):
    return R(columns, **{"class": ["data.frame"], "row.names": [None, -n]})


def test_times_are_days_in_every_unit():
    days = np.array([2.0, 0.5, 3.5])
    units = {"secs": 86400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}
    spans = {k: R(days * per, units=[k], **{"class": ["difftime"]}) for k, per in units.items()}
    when = R([172800, 43200, 302400], **{"class": ["POSIXct", "POSIXt"]})
    write_r("d.rds", frame_of(3, when=when, date=R(days, **{"class": ["Date"]}), **spans))
    assert_array_equal(read_data("d.rds").X, np.tile(days[:, None], 7))


def test_unmarked_strings_are_in_the_encoding_of_the_header_or_of_the_option():
    labels = ["良性", "恶性"] * 2
    frame = frame_of(4, x=[0.5, 1.5, 0.2, 2.5], y=[*map(Native, labels)])
    write_r("d.rds", frame, native=b"CP936")
    assert list(read_data("d.rds", target="y").y) == labels
    write_r("d.rds", frame)
    with refused("encoding="):
        read_data("d.rds", target="y")
    assert list(read_data("d.rds", target="y", encoding="gbk").y) == labels


@pytest.mark.parametrize("values", [range(6, 0, -1), range(3, 9), range(2, -4, -1)])
def test_a_compact_sequence_may_descend(values):
    write_r("d.rds", frame_of(6, k=values))
    assert list(read_data("d.rds").X["k"]) == list(values)


def test_strings_are_text_even_if_they_say_a_number_or_na():
    columns = {"region": ["NA", "EU", "NA"], "code": ["01", "1", "2"]}
    write_r("d.rds", frame_of(3, **columns))
    assert read_data("d.rds").X.to_dict("list") == columns
    assert list(read_data("d.rds", numeric="code").X["code"]) == [1, 1, 2]
