"""Data and kernels for the benchmarks."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

import mkl_cvx as mkl
from mkl_cvx.kernels import per_feature, standard_kernels


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "--data",
        type=Path,
        default=Path(__file__).parent / "data",
        metavar="DIR",
        help="a folder of NAME.csv files with the class in `label`, as fetch_data.py writes",
    )
    return result


def load(name, folder):
    if not (path := folder / f"{name}.csv").exists():
        raise SystemExit(f"{path} is missing. Run benchmarks/fetch_data.py, or pass --data DIR.")
    X = pd.read_csv(path)
    y = X.pop("label")
    X = X.astype(float)
    return X.loc[:, X.nunique() > 1].to_numpy(), y.astype(str).to_numpy()


def bank(single_columns=0, **options):
    """Thirteen kernels on all columns, and on each of the first `single_columns` alone."""
    kernels = standard_kernels() + per_feature(standard_kernels(), single_columns)
    return mkl.KernelBank(kernels, standardize=True, **options)


def grams(name, n, singles, folder):
    X, y = load(name, folder)
    return bank(X.shape[1] if singles else 0).fit_transform(X[:n]).copy(order="C"), y[:n]


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def show(rows, title):
    """Print dicts as the rows of a Markdown table, each as soon as it is ready."""
    for number, row in enumerate(rows):
        lines = [row.values()]
        if number == 0:
            print(f"\n{title}\n")
            lines = [row, ["---"] * len(row), *lines]
        for line in lines:
            print(f"| {' | '.join(map(str, line))} |", flush=True)
