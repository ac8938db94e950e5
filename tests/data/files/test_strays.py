"""IDs, totals, units, comments and annotation never enter a fit; ordinary data always does."""

import numpy as np
import pandas as pd
import pytest
from files import (
    FRAME,
    IDS,
    LABELS,
    NAMED,
    D,
    X,
    Y,
    assert_clean,
    entries,
    read_text,
    refused,
    write_views,
)
from numpy.testing import assert_array_equal
from scipy.stats import qmc

import mkl_cvx as mkl
from mkl_cvx.data.files import read_data

RNG = np.random.default_rng(0)
SPARSE = RNG.choice(9000, 24, replace=False) + 1000


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", SPARSE),
        ("SampleID", SPARSE),
        ("subject", np.arange(24) // 2),
        ("enrolled", np.arange(24) + 701),
        ("n", RNG.permutation(24)),
        ("tube", [f"t{k}" for k in SPARSE]),
        ("donor", [f"d{k // 2}" for k in range(24)]),
    ],
)
def test_a_column_of_ids_is_refused_until_an_option_names_it(name, values):
    text = FRAME.assign(**{name: values}).to_csv(index=False)
    with refused(f"the column {name!r} seems to identify or number the rows"):
        read_text(text)
    for option in ("id", "groups", "drop"):
        assert_clean(read_text(text, **{option: name}))
    data = read_text(text, **{"categorical" if isinstance(values, list) else "numeric": name})
    assert_array_equal(data.X[name], values)
    assert mkl.MKLClassifier(method="uniform", C=1).fit(data.X, data.y).n_features_in_ == 5


@pytest.mark.parametrize(
    ("place", "row", "cause"),
    [
        (26, "Total,,,,,", "totals or means"),
        (26, "Mean,1.5,1.5,1.5,,", "totals or means"),
        (
            26,
            "all," + ",".join(map(str, X.sum(axis=0).round(3))) + ",x,007",
            "the sum of the others",
        ),
        (
            9,
            "all," + ",".join(map(str, X.sum(axis=0).round(3))) + ",x,007",
            "the sum of the others",
        ),
        (2, ",kg,m/s,,,", "holds units"),
        (2, "#q2:types,,,,categorical,categorical", "is a comment"),
        (2, "sample,A,B,C,kind,class", "repeats the header"),
    ],
)
def test_a_row_that_is_no_sample_is_refused_until_it_is_dropped(place, row, cause):
    lines = NAMED.to_csv().splitlines()
    text = "\n".join([*lines[: place - 1], row, *lines[place - 1 :]])
    with pytest.raises(ValueError, match=rf"row {place}\b.*{cause}.*drop_rows=\[{place}\]"):
        read_text(text, id="sample", labelled_only=True)
    assert_clean(read_text(text, id="sample", drop_rows=[place]))


def test_rare_words_and_a_sum_by_chance_are_data():
    table = pd.DataFrame(
        {"rating": ["poor", "good"] * 3 + ["average"], "n": [1, 2, 1, 3, 2, 1, 10]}
    )
    data = read_text(table.assign(label=["paid"] * 4 + ["pending"] * 3).to_csv(index=False))
    assert data.X.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("scramble", [True, False])
@pytest.mark.parametrize("n", [20, 300])
def test_a_design_may_end_on_its_centre(n, scramble):
    design = np.r_[qmc.LatinHypercube(4, scramble=scramble, seed=0).random(n), [[0.5] * 4]]
    np.save("design.npy", design)
    assert_array_equal(read_data("design.npy").X, design)


def test_a_first_column_of_colours_holds_no_comment():
    colours = ["#ff0000"] * 6 + ["#00ff00"] * 18
    assert (
        list(read_text(FRAME.assign(a=colours).to_csv(index=False), categorical="a").X["a"])
        == colours
    )


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_tables_are_read_as_they_are(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([8, 15, 40, 200]))
    columns = {
        "age": rng.integers(18, 90, n),
        "income": rng.integers(10**4, 10**6, n),
        "salary": np.sort(rng.choice(10**6, n, replace=False)),
        "dose": 5 * np.arange(n),
        "year": np.sort(rng.integers(2000, 2004, n)),
        "change": rng.integers(-1, 2, n),
        "reads": rng.negative_binomial(0.3, 0.01, n),
        "time": np.sort(rng.exponential(size=n)),
        "rare": (np.arange(n) >= n - 2).astype(int),
        "case": rng.integers(2, size=n),
    }
    frame = pd.DataFrame(columns).sample(int(rng.integers(1, 11)), axis=1, random_state=seed)
    text = frame.assign(label=np.arange(n) % 2).to_csv(index=False)
    assert_array_equal(read_text(text).X, frame)


@pytest.mark.parametrize(
    ("values", "before", "after"),
    [
        (RNG.normal(size=(40, 24)), {"Entrez_Gene_Id": np.arange(40) // 2}, {}),
        (RNG.normal(size=(40, 24)), {"EG": RNG.permutation(900)[:40]}, {"band": "1p36"}),
        (RNG.integers(-2, 3, (40, 24)), {"about": "a kinase"}, {"EG": RNG.permutation(900)[:40]}),
        (RNG.poisson(900, (40, 24)), {"Chr": 1, "Start": 5, "End": 9, "Strand": "+"}, {}),
    ],
)
def test_annotation_among_samples_across_is_left_out(values, before, after):
    symbols = pd.Index(["TP53", "TP53", "", *(f"G{k}" for k in range(37))], name="Hugo_Symbol")
    frame = pd.DataFrame(values, symbols, IDS).assign(**before, **after)
    NAMED[["label"]].rename_axis(None).to_csv("y.csv")
    text = frame[[*before, *IDS, *after]].to_csv(sep="\t")
    data = read_text(text, target=None, labels="y.csv", samples_across=True)
    assert data.annotation == ("Hugo_Symbol", *before, *after)
    assert list(data.X)[:4] == ["TP53", "TP53 #2", "4", "G0"]
    assert list(data.ids) == IDS
    assert_array_equal(data.X, values.T)
    assert all(name in data.notes[0] for name in before | after)


def test_counts_that_seldom_repeat_are_samples_and_a_sample_may_have_any_name():
    counts = pd.DataFrame(RNG.integers(10**6, size=(40, 24)), columns=["Ref", *IDS[2:], "Total"])
    text = counts.rename(index="g{}".format).to_csv()
    data = read_text(text, target=None, samples_across=True, numeric="Total")
    assert list(data.ids) == list(counts)


def test_totals_of_samples_across_are_refused():
    frame = pd.DataFrame(RNG.poisson(50, (12, 24)), [*"abcdefghijkl"], IDS)
    across = {"target": None, "samples_across": True}
    text = frame.assign(all=frame.sum(axis=1)).to_csv()
    with refused("drop='all'"):
        read_text(text, **across)
    assert_array_equal(read_text(text, drop="all", **across).X, frame.T)
    # A feature that is the sum of the others is a feature, as it is with the samples down.
    assert read_text(frame.T.assign(all=frame.sum()).T.to_csv(), **across).X.shape == (24, 13)


@pytest.mark.parametrize(
    "levels", [[IDS, LABELS], [LABELS, IDS], [IDS, LABELS, Y + 10]], ids=range(3)
)
@pytest.mark.parametrize("beside", [False, True])
def test_further_labels_of_a_matrix_are_no_samples(levels, beside):
    write_views()
    names = pd.MultiIndex.from_arrays(levels)
    D.set_axis(names, axis=1).set_axis(names if beside else IDS).to_csv("d.csv")
    data = read_data(distances={"d": "d.csv"}, labels="y.csv", id="sample")
    assert list(data.ids) == IDS
    assert_array_equal(entries(data.X["d"]), D)
