"""Delimited text as users save it gives the clean result, or a message that names the cause."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import (
    BY_ID,
    CLEAN,
    FRAME,
    NAMED,
    X,
    Y,
    assert_clean,
    read_text,
    refused,
    write_views,
)
from numpy.testing import assert_array_equal

from mkl_cvx.data.files import read_data
from mkl_cvx.data.files.formats import content
from mkl_cvx.errors import TooLargeError

LINES = CLEAN.splitlines()


def as_r_writes(sep, decimal="."):
    options = {"index_label": False, "quoting": csv.QUOTE_NONNUMERIC}
    text = FRAME.rename(index=lambda k: str(k + 1)).to_csv(sep=sep, **options)
    return text.replace(".", decimal)


def with_row(text):
    return "\n".join([*LINES[:3], "", text, *LINES[3:]])


TEXTS = [
    (CLEAN, {}),
    (CLEAN.replace(",", ";"), {}),
    (CLEAN.replace(",", "\t"), {}),
    (CLEAN.replace(",", " , "), {}),
    (CLEAN.replace(",", "|"), {"sep": "|"}),
    (CLEAN.replace(",", "   "), {"name": "data.txt"}),
    (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), {}),
    ("\n,,,,\n" + CLEAN.replace("\n", "\n\n,,,,\n"), {}),
    (CLEAN.replace("\n", ",,\n"), {}),
    ("\n".join([LINES[0], *(f'{line}, ""' for line in LINES[1:])]), {}),
    (CLEAN.replace("label", "Label"), {}),
    (FRAME.to_csv(), {}),
    (CLEAN.replace(",", "\t").replace("a\tb", "a,,,\tb,,,", 1), {}),
    (FRAME.assign(c1=1, c2=2, d=3).to_csv(index=False), {"drop": ["c*", "D"]}),
    (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    ("My data\n\n" + CLEAN, {"skip_rows": 1}),
    (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    (as_r_writes(" "), {}),
    (as_r_writes("\t"), {}),
    (as_r_writes(" ", ","), {"decimal": ","}),
    ("sep=|\n" + CLEAN.replace(",", "|"), {}),
    (CLEAN + "Source: the clinic\n", {"drop_rows": [26]}),
    (NAMED.T.to_csv(), {"samples_across": True}),
]


@pytest.mark.parametrize(("text", "options"), TEXTS, ids=range(len(TEXTS)))
def test_text_as_users_save_it(text, options):
    assert_clean(read_text(text, **options))


BAD_TEXTS = [
    (CLEAN.replace(",", ";").replace(".", ","), "decimal=','"),
    ("My data\n" + CLEAN, "skip_rows="),
    ("My data,,,,\n" + CLEAN, "skip_rows="),
    (CLEAN.encode("cp1252"), "encoding="),
    (CLEAN.replace(",", "|"), "sep="),
    (CLEAN.replace("a,b", "b", 1), "does not match its header"),
    (with_row("1,2,3"), "row 5 has 3 cells, not 5"),
    (with_row("1,two,3,x,007"), "row 5, column 'b': 'two' is not a finite number"),
    (with_row("1,2_0,3,x,007"), "row 5, column 'b'"),
    (with_row('1,"2,000.5",3,x,007'), "between its thousands"),
    (with_row("1,2,inf,x,007"), "row 5, column 'größe'"),
    (with_row("1,2,3,x,007,9"), "row 5 has 6 cells, not 5"),
    (with_row('1,2,3,x,"007'), "row 5: a quotation mark is never closed"),
    (with_row("1,2,3,x,=BAD"), "differ only in spelling"),
    (with_row("1,2,3,x,#N/A"), "row 5, column 'label': '#N/A' is missing"),
    (with_row("1,2,3,X,007"), "'X' and 'x' differ only in spelling"),
    (with_row(LINES[0]), "row 5 repeats the header"),
    (FRAME.assign(b="5%").to_csv(index=False), "row 2, column 'b'"),
    (FRAME.assign(b="2.8 kg").to_csv(index=False), "row 2, column 'b'"),
    (FRAME.assign(label=X[:, 0]).to_csv(index=False), "regression=True"),
    (FRAME.to_csv(index=False, header=False), "header=False"),
    ("1 1:0.5 2:3\n", "format='libsvm'"),
    (CLEAN.replace("label", "class"), "'a', 'b', 'größe', 'kind', 'class'"),
    (CLEAN.replace("a,b", "a,a", 1), "repeats 'a'"),
    (with_row("1,2,3,x\0,007"), "line 5: there is a NUL character"),
    (CLEAN.encode("utf-16-le").replace(b"\xf6\0\xdf", b"o\0s"), "encoding='utf-16-le'"),
    ("# Program: counts; Command: all\n" + CLEAN, "skip_rows="),
    (CLEAN + "Source: the clinic\n", "drop_rows=[26]"),
    ("red,label\nblue,b\n" * 9, "header=False"),
    (LINES[0], "no rows"),
    ("", "empty"),
]


@pytest.mark.parametrize(("text", "message"), BAD_TEXTS, ids=range(len(BAD_TEXTS)))
def test_bad_text_gets_the_cause(text, message):
    with refused(message):
        read_text(text)


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip"])
def test_compressed_text(ending):
    FRAME.to_csv(path := Path(f"data.csv.{ending}"), index=False)
    assert_clean(read_data(path, target="label"))
    with refused("cannot be unpacked"):
        read_text(path.read_bytes()[:-30], path)


def test_too_much_text_is_refused_while_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 1e4)
    with pytest.raises(TooLargeError, match="np.save"):
        read_text(gzip.compress(b"1,2\n" * 10_000), "data.csv.gz")


def test_both_encodings_of_an_accent_are_one_text():
    text = CLEAN.replace("007", "é").replace("é", "e\u0301", 1)
    assert set(read_text(text, drop="gro\u0308ße").y) == {"é", "=bad"}


def test_a_cell_may_be_long_or_span_lines():
    texts = ["acgt" * 50_000, 'one,\n"two"']
    text = pd.DataFrame({"gene": texts}).to_csv(index=False)
    assert list(read_text(text, target=None, sequences="gene").X["gene"]) == texts


def test_numpy_header_and_a_row_of_labels():
    np.savetxt("x.txt", X, header="a b c")
    np.savetxt("y.txt", Y[None])
    data = read_data("x.txt", labels="y.txt", header=False)
    assert (list(data.X), list(data.y)) == (["a", "b", "c"], list(Y))
    assert_array_equal(data.X, X)


def test_each_file_may_be_written_its_own_way():
    write_views()
    Path("one.csv").write_text("Plate 7\n" + NAMED[["a", "b"]].to_csv(sep="|", decimal=","))
    NAMED[["größe"]].to_csv("two.csv", encoding="cp1252")
    own = {"skip_rows": {"one": 1}, "sep": {"one": "|"}, "encoding": {"two": "cp1252"}}
    with refused("decimal={'one': ','}"):
        read_data(**BY_ID, **own)
    data = read_data(**BY_ID, **own, decimal={"one": ","})
    assert_array_equal(np.c_[data.X["one"], data.X["two"]], X)
    with refused("names 'three', but the files go by 'one', 'two', 'labels'"):
        read_data(**BY_ID, sep={"three": ";"})


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("sep", ",;\t")
def test_whatever_the_csv_module_writes_is_read_back(seed, sep):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=30) * 10.0 ** rng.integers(-300, 300, 30)
    texts = ["a" + "".join(rng.choice(list(",;\t\n\"' #é"), 5)) + "z" for _ in numbers]
    stream = io.StringIO()
    csv.writer(stream, delimiter=sep).writerows(
        [("a,\n;b", "text"), *zip(numbers, texts, strict=True)]
    )
    found = read_text(stream.getvalue(), target=None, categorical="text").X
    assert found.to_dict("list") == {"a,\n;b": list(numbers), "text": texts}


def test_a_column_has_one_type_however_late_it_shows():
    """pandas types a long file chunk by chunk, and would make booleans of TRUE."""
    n = 300_000
    text = "a,flag,label\n" + "1.5,,u\n" * n + "2.5,TRUE,v\n" * 2
    assert list(read_text(text).X["flag"][-3:].astype(object).fillna("")) == ["", "TRUE", "TRUE"]
    with refused(f"row {n + 4}, column 'a': 'many' is not a finite number"):
        read_text(text + "many,TRUE,v\n")
