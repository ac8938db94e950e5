"""The contract of the seam for file formats, which every reader passes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from files import (
    FRAME,
    LABELS,
    X,
    Y,
    read_text,
    refused,
    write_mat73,
)
from numpy.testing import assert_allclose, assert_array_equal
from r_files import write_r
from scipy import sparse
from scipy.io import mmwrite, savemat
from sklearn.datasets import dump_svmlight_file

from mkl_cvx.data.files import read_data
from mkl_cvx.data.files.formats import READERS


def write_arff(path, X, y):
    names = "".join(f"@attribute x{k} numeric\n" for k in range(X.shape[1]))
    rows = table(X, y).to_csv(header=False, index=False, na_rep="?")
    Path(path).write_text(f"@relation r\n{names}@attribute y numeric\n@data\n{rows}")


def table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


# Each format's own way to save features and labels. Those that hold one array take no labels.
WRITERS = {
    "csv": lambda path, X, y: table(X, y).to_csv(path, index=False),
    "xlsx": lambda path, X, y: table(X, y).to_excel(path, index=False),
    "parquet": lambda path, X, y: table(X, y).to_parquet(path),
    "arff": write_arff,
    "libsvm": lambda path, X, y: dump_svmlight_file(X, y, path, zero_based=False),
    "npy": lambda path, X, y: np.save(path, X),
    "npz": lambda path, X, y: np.savez(path, X=X, y=y),
    "mtx": lambda path, X, y: mmwrite(path, X),
    "mat": lambda path, X, y: savemat(path, {"X": X, "y": y}),
    "rda": lambda path, X, y: write_r(path, {"study": table(X, y)}),
    "rds": lambda path, X, y: write_r(path, table(X, y)),
}


@pytest.fixture(params=READERS)
def kind(request):
    return request.param


def saved(kind, X, y=Y):
    """The arguments that read these data back."""
    WRITERS[kind](f"d.{kind}", X, y)
    np.save("y.npy", y)
    labels = {"labels": "y.npy"} if kind in ("npy", "mtx") else {"target": "y"}
    return {"path": f"d.{kind}", **labels}


def test_the_values_are_those_that_were_written(kind):
    values = X * [1e-9, 1, 1e12]
    data = read_data(**saved(kind, values))
    assert_allclose(data.X, values, rtol=1e-15)  # two of the writers keep 16 digits
    assert_array_equal(data.y, Y)


def test_a_file_is_left_as_it_was_and_may_have_any_name(kind):
    arguments = saved(kind, X)
    before = Path(arguments["path"]).rename("a: b.dat").read_bytes()
    assert_array_equal(read_data(**arguments | {"path": "a: b.dat"}, format=kind).X, X)
    assert Path("a: b.dat").read_bytes() == before


def test_a_part_that_the_file_lacks_is_named(kind):
    with refused("other"):
        read_data(**saved(kind, X) | {"path": f"d.{kind}:other"})


def test_a_file_may_be_a_view(kind):
    arguments = saved(kind, X)
    view = read_data(features={"v": arguments.pop("path")}, **arguments).X["v"]
    assert_allclose(view.toarray()[:, 1:] if sparse.issparse(view) else view, X)


@pytest.mark.parametrize("kind", sorted(READERS.keys() - {"libsvm"}))
def test_blank_cells_are_nan_and_infinity_is_named(kind):
    values = X.copy()
    values[3, 1] = values[7, 0] = np.nan
    assert_array_equal(read_data(**saved(kind, values)).X, values)
    values[5, 2] = np.inf
    with pytest.raises(ValueError, match=rf"d.{kind}, row \d+, column .* is not a finite number"):
        read_data(**saved(kind, values))


def test_row_numbers_are_no_feature(kind):
    with refused("seems to identify or number the rows"):
        read_data(**saved(kind, np.c_[1:25, X]))


def test_a_row_of_totals_is_no_sample(kind):
    with refused("seems to hold totals"):
        read_data(**saved(kind, np.r_[X, [X.sum(axis=0)]], np.r_[Y, 1]))


@pytest.mark.parametrize("statistic", [np.mean, np.std])
def test_a_row_of_means_or_deviations_is_no_sample(kind, statistic):
    with refused("seems to hold the means or the standard deviations"):
        read_data(**saved(kind, np.r_[X, [statistic(X, axis=0).round(3)]], np.r_[Y, 1]))


@pytest.mark.parametrize("junk", [b"", b"no such, format\n\xff" * 20])
def test_what_is_not_in_the_format_is_named(kind, junk):
    with refused(f"d.{kind}"):
        read_text(junk, f"d.{kind}")


@pytest.mark.parametrize("kind", sorted(READERS.keys() - {"csv", "arff", "libsvm"}))
def test_a_file_that_is_cut_short_is_named(kind):
    """Lines of text do not say how many they are."""
    arguments = saved(kind, X)
    whole = Path(arguments["path"]).read_bytes()
    Path(arguments["path"]).write_bytes(whole[: len(whole) // 2])
    with refused(f"d.{kind}"):
        read_data(**arguments)


def test_parquet_keeps_its_index_its_categories_and_its_long_integers():
    ids = pd.Index(2**60 + np.arange(24), name="sample")
    stages = pd.Categorical([1, 2, None] * 8)
    FRAME.assign(stage=stages.rename_categories(str)).set_axis(ids).to_parquet("d.parquet")
    data = read_data("d.parquet", target="label")
    assert list(data.ids) == [*map(str, ids)]
    assert list(data.X["stage"].cat.codes) == [0, 1, -1] * 8
    assert_array_equal(data.y, LABELS)


@pytest.mark.parametrize("kind", ["parquet", "rds"])
@pytest.mark.parametrize("order", [np.argsort(X[:, 0]), slice(None, None, -1)])
def test_rows_that_were_sorted_are_not_paired_by_position(kind, order):
    frame = table(X, Y).set_axis(pd.RangeIndex(24) + (kind == "rds"))
    save = rdata.write_rds if kind == "rds" else lambda path, part: part.to_parquet(path)
    save(f"x.{kind}", frame.iloc[np.arange(24)[order] if kind == "rds" else order, :3])
    save(f"y.{kind}", frame[["y"]])
    files = {"path": f"x.{kind}", "labels": f"y.{kind}"}
    with refused("not matched by position. Use id='index'"):
        read_data(**files)
    data = read_data(**files, id="index")
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)


@pytest.mark.parametrize("kind", ["csv", "parquet", "rds"])
def test_genes_go_by_their_annotation_where_the_rows_are_only_counted(kind):
    genes = pd.DataFrame(X.T).add_prefix("s")
    genes.insert(0, "Entrez_Gene_Id", [7157, 672, 1956])
    savers = {"csv": genes.to_csv, "parquet": genes.to_parquet, "rds": lambda f: write_r(f, genes)}
    savers[kind](f"g.{kind}")
    table(X, Y).rename("s{}".format)[["y"]].to_csv("y.csv")
    data = read_data(f"g.{kind}", samples_across=True, labels="y.csv")
    assert list(data.X) == ["7157", "672", "1956"]
    assert_array_equal(data.X, X)


def test_times_in_parquet_are_days():
    days = np.arange(24) % 5 * 1.5
    spans = pd.to_timedelta(days, "D")
    times = {"span": spans, "time": pd.Timestamp("1970-01-11", tz="UTC") + spans}
    pd.DataFrame(times).assign(date=times["time"].date, y=Y).to_parquet("d.parquet")
    assert_array_equal(read_data("d.parquet", target="y").X, np.c_[days, days + 10, days // 1 + 10])


def test_parquet_keeps_the_types_that_it_declares():
    columns = {"site": pd.Categorical([10, 30, 20] * 8), "region": ["NA", "EU", "?"] * 8}
    columns |= {"code": ["01", "1"] * 12, "count": pd.array([1, None] * 12, "Int64")}
    pd.DataFrame(columns).assign(y=Y).to_parquet("d.parquet")
    found = read_data("d.parquet", target="y").X
    assert [*map(str, found.dtypes)] == ["category"] * 3 + ["float64"]
    assert found.iloc[:3, :3].to_numpy().tolist() == [
        ["10", "NA", "01"],
        ["30", "EU", "1"],
        ["20", "?", "01"],
    ]
    assert_array_equal(found["count"], [1, np.nan] * 12)
    bands = pd.IntervalIndex.from_breaks([0, 1, 2]).repeat(12)
    pd.DataFrame({"band": bands, "y": ["NA", "EU"] * 12, "l": [*X]}).to_parquet("d.parquet")
    with refused("drop='l'"):
        read_data("d.parquet", target="y")
    data = read_data("d.parquet", target="y", drop="l")
    assert (data.X["band"][0], data.y[0]) == ("(0, 1]", "NA")


# For each option, a value that changes nothing, and the formats that it applies to.
OPTIONS = {
    "sep": (",", {"csv"}),
    "encoding": ("ascii", {"csv", "arff", "libsvm", "rds"}),
    "header": (True, {"csv", "xlsx", "parquet", "arff", "rds"}),
}


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "arff", "libsvm", "npy", "mat", "rds"])
@pytest.mark.parametrize("option", OPTIONS)
def test_an_option_applies_or_is_refused(kind, option):
    value, kinds = OPTIONS[option]
    if kind in kinds:
        assert_allclose(read_data(**saved(kind, X), **{option: value}).X, X)
    else:
        with refused(f"{option}= does not apply to"):
            read_data(**saved(kind, X), **{option: value})


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("parquet", {"skip_rows": 1}),
        ("parquet", {"header": False}),
        ("arff", {"decimal": ","}),
        ("arff", {"samples_across": True}),
        ("npz", {"drop_rows": [2]}),
        ("libsvm", {"samples_across": True}),
        ("libsvm", {"target": "class"}),
        ("npy", {"target": "class"}),
        ("npz", {"sequences": "1"}),
        ("npy", {"sep": {"labels": ";"}}),
        ("csv", {"sequences": "y"}),
        ("csv", {"skip_rows": {"test": 1}}),
    ],
)
def test_no_option_is_ignored(kind, options):
    with pytest.raises(ValueError, match=f"^{next(iter(options))}=.* (does not apply|names)"):
        read_data(**saved(kind, X) | options)


def test_options_for_tables_are_refused_for_a_matrix():
    pd.DataFrame(X @ X.T).add_prefix("s").to_csv("k.csv", index=False)
    for options in ({"samples_across": "k"}, {"drop": "s1"}, {"categorical": "s1"}):
        with refused(f"{next(iter(options))}="):
            read_data(gram={"k": "k.csv"}, **options)


def test_only_four_formats_need_another_package_and_each_names_it():
    arguments = {kind: saved(kind, X) for kind in READERS}
    write_mat73("new.mat", X=X, y=Y)
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["pyarrow", "h5py", "openpyxl", "rdata"]))
from mkl_cvx.data.files import read_data
for arguments in {[*arguments.values(), {"path": "new.mat"}]}:
    try:
        assert read_data(**arguments).X.shape == (24, 3)
    except ImportError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == ""
    assert [line.split(" (or")[0] for line in done.stdout.splitlines()] == [
        f"{name} needs the package {package}. Run: pip install {package}"
        for name, package in {
            "d.xlsx": "openpyxl",
            "d.parquet": "pyarrow",
            "d.rda": "rdata",
            "d.rds": "rdata",
            "new.mat": "h5py",
        }.items()
    ]
