"""ARFF. Weka 3.6 reads the accepted files alike."""

from pathlib import Path

import numpy as np
import pytest
from files import (
    read_text,
    refused,
)
from numpy.testing import assert_array_equal

from mkl_cvx.data.files import read_data

HEAD = """% a note
@RELATION r
@attribute 'a b' NUMERIC
@attribute n {1, 'y z', '?', "it's", '5%'}
@attribute c {u,v}
@data
"""


def read(rows):
    return read_text(HEAD + rows, "d.arff", target=None)


def test_each_value_has_its_own_quoting():
    data = read(
        """1,1,u\n'2','y z',v\n3 "y z"\tu\n4,'it\\'s',v\n5,'?',u\n?,'5%',v % note\n7,?,u\nNaN,1,v"""
    )
    assert_array_equal(data.X["a b"], [1, 2, 3, 4, 5, np.nan, 7, np.nan])
    assert list(data.X["n"].astype(object).fillna("blank")) == [
        "1",
        "y z",
        "y z",
        "it's",
        "?",
        "5%",
        "blank",
        "1",
    ]
    assert list(data.y) == ["u", "v"] * 4


def test_a_sparse_instance_omits_zeros_and_first_values():
    data = read("{0 1.5, 2 v}\n{1 'y z'}\n{}\n{0 2, 2 v}")
    assert data.X.to_dict("list") == {"a b": [1.5, 0, 0, 2], "n": ["1", "y z", "1", "1"]}
    assert list(data.y) == ["v", "u", "u", "v"]


def test_equal_weights_are_no_data():
    assert read("1,1,u,{2}\n2,1,v, {2}\n" * 2).X.to_dict("list") == {
        "a b": [1, 2] * 2,
        "n": ["1"] * 4,
    }


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,1,v,u", "line 8 has 4 values for 3 attributes"),
        ("2,,v", "line 8 has 2 values for 3 attributes"),
        ("2,1,v,{0.5}", "line 8: the instance has the weight 0.5"),
        ("{0 2}, {3}", "line 8: the instance has the weight 3"),
        ("2,1,V", "line 8: the attribute 'c' is declared as 'u', 'v'"),
        ("two,1,v", "line 8: the attribute 'a b' is declared as numeric"),
        ("2,'y z,v", "line 8: a quotation mark is never closed"),
        ("{3 1}", "line 8: a sparse instance"),
        ("2,1,?", "row 8, column 'c': the value is missing"),
    ],
)
def test_a_wrong_instance_is_named(row, message):
    with refused(message):
        read(f"1,1,u\n{row}\n3,1,v\n")


def test_strings_are_text_and_dates_are_days():
    head = "@relation r\n@attribute s string\n@attribute d date 'yyyy-MM-dd'\n@attribute c {u}\n"
    data = read_text(head + "@data\nNA,1970-01-03,u\n007,?,u", "d.arff", target=None)
    assert list(data.X["s"]) == ["NA", "007"]
    assert_array_equal(data.X["d"], [2, np.nan])


def test_keel_names_its_inputs_and_outputs():
    kinds = {
        "y": "real [0.0, 9.0]",
        "a": "integer[1,5]",
        "spare": "real",
        "b": "{u, v}",
        "z": "real",
    }
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    rows = "@inputs a, b\n@outputs y, z\n@data\n0.5, 1, 7, u, 3\n1.5, <null>, 8, v, 4\n"
    Path("d.dat").write_text(f"@relation r\n{head}{rows}")
    with refused("format='arff'"):
        read_data("d.dat")
    data = read_data("d.dat", format="arff", regression=True)
    assert list(data.X) == ["a", "b"]
    assert_array_equal(data.X["a"], [1, np.nan])
    assert_array_equal(data.y, [[0.5, 3], [1.5, 4]])
