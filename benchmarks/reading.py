"""CPU time of read_data against pandas.read_csv, on plain CSV files of 200,000 rows."""

import argparse
import csv
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import mkl_cvx as mkl


def tables(n, rng):
    """Each table by name, with the options for writing it and for reading it."""

    def numbers(d, rows=n):
        return pd.DataFrame(rng.normal(size=(rows, d))).add_prefix("x")

    def words(count, rows=n):
        return rng.choice([f"level {k}" for k in range(count)], rows)

    short = numbers(20).round(4).assign(y=words(2))
    mixed = short.iloc[:, 10:].assign(site=words(9), sex=words(2), age=rng.integers(18, 90, n))
    yield "20 columns, 4 decimals", short, {}, {}
    yield "20 columns, all digits", numbers(20).assign(y=words(2)), {}, {}
    yield "5 columns", short.iloc[:, 15:], {}, {}
    yield (
        "20 columns of counts",
        pd.DataFrame(rng.poisson(1, (n, 21))).add_prefix("x"),
        {},
        {"target": "x0"},
    )
    yield "regression", short.assign(y=rng.normal(size=n)), {}, {"regression": True}
    yield "categories and blanks", mixed.assign(x10=mixed.x10.where(mixed.age > 25)), {}, {}
    yield "quoted text", mixed, {"quoting": csv.QUOTE_NONNUMERIC}, {}
    yield "a saved index", short, {"index": True}, {}
    yield "a column of IDs", short.assign(id=[f"s{k}" for k in range(n)]), {}, {"id": "id"}
    yield "100 rows, 20,000 columns", numbers(20_000, 100).round(4).assign(y=words(2, 100)), {}, {}


def seconds(function, *arguments, **options):
    """The least CPU time of three calls."""
    times = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments, **options)
        times.append(time.process_time() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    args = parser.parse_args()
    warnings.simplefilter("ignore")  # about rare classes
    print("| table | pandas, s | read_data, s | ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, table, writing, reading in tables(args.rows, np.random.default_rng(0)):
            table.to_csv(path, **{"index": False} | writing)
            theirs = seconds(pd.read_csv, path)
            ours = seconds(mkl.read_data, path, **{"target": "y"} | reading)
            print(f"| {name} | {theirs:.2f} | {ours:.2f} | {ours / theirs:.1f} |", flush=True)


if __name__ == "__main__":
    main()
