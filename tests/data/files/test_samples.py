"""The rows of several files are matched by ID, or else by position."""

import numpy as np
import pandas as pd
import pytest
from files import (
    BY_ID,
    FRAME,
    IDS,
    LABELS,
    NAMED,
    D,
    K,
    X,
    assert_clean,
    entries,
    read_text,
    refused,
    write_views,
)
from numpy.testing import assert_array_equal

from mkl_cvx.data.files import read_data


@pytest.mark.parametrize("seed", range(3))
def test_files_are_matched_by_id_in_any_order(seed):
    write_views(seed)
    data = read_data(**BY_ID, gram={"k": "k.csv"}, distances={"d": "d.csv"})
    assert list(data.ids) == list(data.X.index) == IDS
    assert data.X.kinds == {"one": "table", "two": "table", "k": "gram", "d": "distances"}
    assert_array_equal(data.X["one"], X[:, :2])
    assert_array_equal(data.X["two"]["größe"], X[:, 2])
    assert_array_equal(entries(data.X["k"]), K)
    assert_array_equal(entries(data.X["d"]), D)
    assert_array_equal(data.y, LABELS)


@pytest.mark.parametrize(
    "write",
    [
        lambda: K.to_csv("k.csv", index_label="sample"),
        lambda: K.to_csv("k.csv", index_label="who"),
        lambda: K.to_csv("k.csv", index=False),
        lambda: K.to_csv("k.csv", header=False),
        lambda: K.to_csv("k.csv", sep=" ", index_label=False),
        lambda: K.add_prefix("X").to_csv("k.csv"),
        lambda: K[::-1].to_csv("k.csv"),
        lambda: K.iloc[:, ::-1].to_csv("k.csv"),
    ],
    ids=range(8),
)
def test_the_ways_to_label_a_matrix(write):
    write_views()
    write()
    assert_array_equal(entries(read_data(**BY_ID, gram={"k": "k.csv"}).X["k"]), K)


def test_files_that_name_their_samples_are_never_matched_by_position():
    write_views()
    with refused("id='sample'"):
        read_data(features={"one": "one.csv"}, labels="y.csv", target="label")
    with refused("id='sample'"):
        read_data(gram={"k": "k.csv"}, labels="y.csv", target="label")
    FRAME[["label"]].to_csv("bare.csv", index=False)
    with refused("differ in their order"):
        read_data(gram={"k": "k.csv"}, distances={"d": "d.csv"}, labels="bare.csv")


def test_samples_that_are_absent_extra_or_repeated():
    write_views()
    NAMED[["a"]].drop(["s3", "s7"]).to_csv("one.csv")
    with refused("one.csv lacks 2 of the 24 samples: 's3', 's7'"):
        read_data(**BY_ID)
    assert read_data(**BY_ID, allow_missing=True).X.n_missing == {"one": 2, "two": 0}
    NAMED[["label"]].drop(["s3", "s7"]).to_csv("y.csv")
    with refused("two.csv has samples that y.csv lacks: 's"):
        read_data(**BY_ID)
    data = read_data(**BY_ID, gram={"k": "k.csv"}, labelled_only=True)
    assert_array_equal(entries(data.X["k"]), K.loc[data.ids, data.ids])


@pytest.mark.filterwarnings("ignore:2 points have none")
@pytest.mark.parametrize("mark", ["", "NA"])
def test_a_row_of_missing_cells_is_a_missing_view(mark):
    write_views()
    kept = [name for name in IDS if name not in ("s0", "s7")]
    NAMED.loc[kept, ["größe", "kind"]].reindex(IDS).to_csv("two.csv", na_rep=mark)
    NAMED.loc[kept, "kind"].reindex(IDS).to_csv("one.csv", na_rep=mark)
    K.loc[kept, kept].reindex(index=IDS, columns=IDS).to_csv("k.csv", na_rep=mark)
    with refused("allow_missing=True"):
        read_data(features={"two": "two.csv"}, labels="y.csv", id="sample")
    views = read_data(**BY_ID, gram={"k": "k.csv"}, allow_missing=True).X
    assert views.n_missing == {"one": 2, "two": 2, "k": 2}
    assert_array_equal(views["two"]["größe"], NAMED.loc[kept, "größe"])
    texts = read_data(features={"t": "one.csv"}, id="sample", sequences="kind", allow_missing=True)
    assert list(texts.X["t"]) == list(NAMED.loc[kept, "kind"])


def test_a_bare_matrix_may_lack_its_first_sample():
    np.savetxt("k.txt", gappy := np.pad(K, (1, 0), constant_values=np.nan))
    np.savetxt("x.txt", np.r_[X[:1], X])
    data = read_data(features={"x": "x.txt"}, gram={"k": "k.txt"}, header=False, allow_missing=True)
    assert_array_equal(data.X["k"].matrix, gappy)
    assert data.X.n_missing == {"x": 0, "k": 1}


def test_samples_across_need_their_option():
    write_views()
    for corner in ("gene", ""):
        NAMED[["a", "b"]].T.to_csv("one.csv", index_label=corner)
        with refused("samples_across='one'"):
            read_data(**BY_ID)
        assert_array_equal(read_data(**BY_ID, samples_across="one").X["one"], X[:, :2])
    NAMED[["a", "b"]].T.assign(symbol=["TP53", "MYC"]).to_csv("one.csv")
    assert_array_equal(read_data(**BY_ID, samples_across="one", drop="symbol").X["one"], X[:, :2])
    with refused("skip_rows="):
        read_text("My data" + "," * 24 + "\n" + NAMED.T.to_csv(), samples_across=True)


def test_ids_of_digits():
    ids = pd.Index([f"{5 * k:03}" for k in range(24)], name="sample")
    NAMED[["label"]].set_axis(ids).to_csv("y.csv")
    K.set_axis(ids).set_axis(ids, axis=1)[::-1].to_csv("k.csv")
    files = {"gram": {"k": "k.csv"}, "labels": "y.csv", "id": "sample"}
    assert_array_equal(entries(read_data(**files).X["k"]), K)
    K.set_axis(ids).set_axis(ids, axis=1).to_csv("k.csv", index_label=False)  # as R writes it
    assert_array_equal(entries(read_data(**files).X["k"]), K)
    NAMED[["a"]].set_axis(ids.astype(int))[1:].to_csv("one.csv")
    with refused("has the sample '5' where another file has '005'"):
        read_data(**files, features={"a": "one.csv"}, allow_missing=True, labelled_only=True)


def test_only_the_samples_that_every_view_has_are_kept_and_the_others_counted():
    write_views()
    NAMED[["a"]].drop(["s3", "s7"]).to_csv("one.csv")
    K.drop(index=["s7", "s9"], columns=["s7", "s9"]).to_csv("k.csv")
    with refused("drop_missing=True"):
        read_data(**BY_ID, gram={"k": "k.csv"})
    note = "Left out 3 of 24 samples that lack a view (2 lack 'one', 2 lack 'k'): 's3', 's7', 's9'."
    with pytest.warns(UserWarning, match="Left out 3 of 24"):
        data = read_data(**BY_ID, gram={"k": "k.csv"}, drop_missing=True)
    kept = NAMED.drop(["s3", "s7", "s9"])
    assert (list(data.ids), list(data.y), data.notes) == (
        list(kept.index),
        list(kept["label"]),
        (note,),
    )
    assert_array_equal(data.X["one"], kept[["a"]])
    assert_array_equal(entries(data.X["k"]), K.loc[kept.index, kept.index])


def test_rows_that_share_an_id_are_a_group_and_join_the_named_groups():
    frame = FRAME.assign(who=np.arange(24) // 2, site=(np.arange(24) + 1) // 12)
    data = read_text(frame.to_csv(index=False), id="who", drop="site")
    assert_clean(data)
    assert_array_equal(data.groups.astype(int), frame["who"])
    # The individuals 5 and 11 were seen at two sites each.
    assert len(set(read_text(frame.to_csv(index=False), id="who", groups="site").groups)) == 1


@pytest.mark.parametrize("seed", range(3))
def test_several_records_beside_one_kinship_matrix(seed):
    write_views(seed)
    rng = np.random.default_rng(seed)
    records = pd.DataFrame({"sample": rng.choice(IDS, 70), "dose": rng.normal(size=70)})
    records.assign(crop=2 * records["dose"]).to_csv("trial.csv", index=False)
    options = {"id": "sample", "target": "crop", "regression": True, "labelled_only": True}
    data = read_data("trial.csv", gram={"k": "k.csv"}, features={"one": "one.csv"}, **options)
    assert sorted(zip(data.ids, data.y / 2, strict=True)) == sorted(map(tuple, records.to_numpy()))
    assert_array_equal(data.groups, data.ids)
    assert_array_equal(data.X["table"]["dose"], data.y / 2)
    assert_array_equal(data.X["one"], NAMED.loc[data.ids, ["a", "b"]])
    assert_array_equal(entries(data.X["k"]), K.loc[data.ids, data.ids])


def test_records_in_two_files_must_be_in_one_order():
    write_views()
    pd.concat([NAMED[["a"]]] * 2).to_csv("one.csv")
    pd.concat([NAMED[["b"]]] * 2)[::-1].to_csv("two.csv")
    with refused("their rows cannot be paired"):
        read_data(**BY_ID)
