"""What a saved model holds of a table: any kind of column, and only those that kernels read."""

import datetime
import struct
from decimal import Decimal
from enum import Enum
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Linear, Overlap
from problems import blobs

X, Y = blobs(30, classes=3, shift=2)
DAYS = pd.to_datetime(["2024-01-01", "2024-07-01", "2024-07-01 00:00:00.000000001"], format="mixed")
LEVELS = {
    "intervals": pd.interval_range(0, 3),
    "open intervals": pd.IntervalIndex.from_breaks([-np.inf, 0.1, 2, np.inf], closed="left"),
    "intervals of time": pd.IntervalIndex.from_breaks(
        pd.date_range("2024", periods=4, freq="QS", tz="Europe/Paris")
    ),
    "timestamps": DAYS,
    "zoned timestamps": DAYS.tz_localize("America/New_York"),
    "periods": pd.period_range("2024Q1", periods=3, freq="Q"),
    "durations": pd.to_timedelta([1, 2, 3], "h"),
    "dates": [datetime.date(2024, 1, day) for day in (1, 2, 3)],
    "times": [datetime.time(hour) for hour in (1, 2, 3)],
    "decimals": [Decimal("0.1"), Decimal("0.2"), Decimal("0.3")],
    "uuids": [UUID(int=k) for k in range(3)],
    "bytes": [b"a", b"\xff", b""],
    "tuples": pd.Index([("a", 1), ("a", 2), ("b", 1)], tupleize_cols=False),
    "mixed": pd.Index([1, "1", 2.5]),
}
COLUMNS = {name: pd.Categorical.from_codes(Y, levels) for name, levels in LEVELS.items()} | {
    dtype: pd.Series(values, dtype=dtype).take(Y).mask(X[:, 1] > 1).array
    for dtype, values in {
        "Int64": [1, 2, 3],
        "boolean": [True, False, True],
        "string": ["x", "y", "$"],
        "string[pyarrow]": ["x", "y", "$"],
        "double[pyarrow]": [0.5, 1.5, 2.5],
    }.items()
}


def saved(model, folder):
    model.save(folder / "m.npz")
    return mkl.load(folder / "m.npz"), (folder / "m.npz").read_bytes()


# A level that came back changed would warn as unseen, which fails the test.
@pytest.mark.parametrize("name", COLUMNS)
def test_any_pandas_column_is_saved(name, tmp_path):
    table = pd.DataFrame({"a": X[:, 0], "column": COLUMNS[name]})
    model = mkl.MKLClassifier(method="uniform", C=1).fit(table, Y)
    loaded, _ = saved(model, tmp_path)
    np.testing.assert_array_equal(loaded.decision_function(table), model.decision_function(table))


@pytest.mark.parametrize("name", ["intervals", "timestamps", "periods", "tuples"])
def test_any_names_of_columns_are_saved(name, tmp_path):
    table = pd.DataFrame(X, columns=LEVELS[name])
    model = mkl.MKLClassifier(method="uniform", C=1).fit(table, Y)
    found = saved(model, tmp_path)[0].decision_function(table.iloc[:, ::-1])
    np.testing.assert_array_equal(found, model.decision_function(table))


def test_a_parameter_with_a_label_of_an_unknown_class_is_left_out(tmp_path):
    weights = {Enum("Colour", "red").red: 1}
    model = mkl.MKLClassifier(method="uniform", C=1).fit(X, Y).set_params(class_weight=weights)
    with pytest.warns(UserWarning, match="omits class_weight.*Colour"):
        assert saved(model, tmp_path)[0].class_weight == "not saved"


SECRETS = 987650000.0 + np.arange(30) ** 2
TABLE = pd.DataFrame(X, columns=["a", "b", "c"]).assign(
    kind=np.array(["x", "y", "z"])[Y], name=[f"record {k}" for k in range(30)], mrn=SECRETS
)
READ = [RBF(columns=["a", "b"]), Overlap(columns="kind")]


@pytest.mark.parametrize(
    ("kernels", "points"),
    [
        (READ, TABLE),
        (READ, TABLE.assign(a=TABLE.a.mask(X[:, 2] > 0.5))),
        (mkl.KernelBank(READ, standardize=True), TABLE),
        ({"t": READ, "other": [Linear()]}, mkl.Views({"t": TABLE, "other": X})),
        ({"t": [], "other": [Linear()]}, mkl.Views({"t": TABLE, "other": X})),
        ({"s": [Linear(columns=[0, 2])]}, mkl.Views({"s": sparse.csr_array(np.c_[X, SECRETS])})),
    ],
)
def test_a_column_that_no_kernel_reads_stays_out_of_the_file(kernels, points, tmp_path):
    model = mkl.MKLClassifier(kernels, "uniform", C=1).fit(points, Y)
    loaded, content = saved(model, tmp_path)
    assert b"record 17" not in content
    for value in (SECRETS[17], SECRETS.mean(), (SECRETS[17] - SECRETS.mean()) / SECRETS.std()):
        assert struct.pack("<d", value)[1:] not in content  # its last bits may round otherwise
    np.testing.assert_allclose(
        loaded.decision_function(points), model.decision_function(points), atol=1e-12
    )
