"""Excel's workbooks give the values that a reader sees in them, or an error that names the cell."""

import re
import zipfile
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from files import FRAME, refused
from numpy.testing import assert_array_equal

from mkl_cvx.data.files import read_data


def write(merged=(), **columns):
    book = openpyxl.Workbook()
    for row in [[*columns], *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save("d.xlsx")


def test_sheets_are_chosen_by_name():
    frame = FRAME.replace({"=bad": "bad"})
    with pd.ExcelWriter("book.xlsx") as book:
        frame.to_excel(book, sheet_name="All", index=False, startrow=2, startcol=1)
        frame[["label"]].to_excel(book, sheet_name="y", index=False)
    for options in ({"target": "label"}, {"labels": "book.xlsx:y", "decimal": ","}):
        data = read_data("book.xlsx:all", **options)
        assert_array_equal(data.X.astype({"kind": str}), frame.iloc[:, :4])
        assert_array_equal(data.y, frame["label"])
    with refused("Choose one, as book.xlsx:All"):
        read_data("book.xlsx")


def test_merged_cells_share_their_value_and_other_blanks_stay():
    write(["B2:B3", "C2:C4"], a=[1.5, None, 3.5], dose=[0.5, None, 2], site=["x", None, None])
    found = read_data("d.xlsx").X
    assert_array_equal(found[["a", "dose"]], [[1.5, 0.5], [np.nan, 0.5], [3.5, 2]])
    assert list(found["site"]) == ["x"] * 3


def test_a_formula_gives_its_stored_value_or_is_named():
    write(a=[1, 2, 4], b=[5, "=2*A3", '=""'])
    with refused("cell B3: the formula has no stored value"):
        read_data("d.xlsx")
    with zipfile.ZipFile("d.xlsx") as old, zipfile.ZipFile("saved.xlsx", "w") as new:
        for name in old.namelist():
            xml = re.sub(rb"A3</f><v.*?</c>", b"A3</f><v>4</v></c>", old.read(name))
            new.writestr(name, xml.replace(b'r="B4"', b'r="B4" t="str"'))
    assert_array_equal(read_data("saved.xlsx").X["b"], [5, 4, np.nan])


@pytest.mark.parametrize("others", [1.5, "word", "#DIV/0!"])
def test_an_error_in_a_cell_is_named(others):
    write(a=[1, 2, 4], b=["#DIV/0!", others, others])
    with refused("row 2, column 'b': '#DIV/0!'"):
        read_data("d.xlsx")
    assert list(read_data("d.xlsx", drop="b").X) == ["a"]


def test_times_are_days_but_a_date_among_numbers_is_a_mistake():
    spans = [timedelta(days) for days in (2, 0.5, 7)]
    dates = [datetime(1970, 1, 1) + span for span in spans]
    write(date=dates, span=spans)
    assert_array_equal(read_data("d.xlsx").X, [[2, 2], [0.5, 0.5], [7, 7]])
    write(a=[*dates, 1.5])
    with refused("row 2, column 'a': '1970-01-03 00:00:00' is not a finite number"):
        read_data("d.xlsx")
