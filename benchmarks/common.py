"""Data and kernels for the benchmarks."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml

import mkl_cvx as mkl
from mkl_cvx.kernels import per_feature, standard_kernels

# The OpenML name and label column of each UCI set.
OPENML = {
    "sonar": ("sonar", "default-target"),
    "ionosphere": ("ionosphere", "default-target"),
    "pima": ("diabetes", "default-target"),
    "liver": ("liver-disorders", "selector"),
    "vehicle": ("vehicle", "default-target"),
    "magic": ("MagicTelescope", "default-target"),
}


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder of NAME.csv files with the class in `label`; default: download from OpenML",
    )
    return result


def load(name, folder):
    if folder is None:
        source, target = OPENML[name]
        X, y = fetch_openml(source, version=1, target_column=target, return_X_y=True)
    else:
        X = pd.read_csv(folder / f"{name}.csv")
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
