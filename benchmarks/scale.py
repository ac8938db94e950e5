"""Jobs on the magic data. Each runs in a new process, so that its peak memory is its own."""

import resource
import sys
import time

import numpy as np

import mkl_cvx as mkl
from common import bank, load
from mkl_cvx.kernels import standard_kernels
from mkl_cvx.kernels.basis import DataBasis
from mkl_cvx.kernels.grams import base as grams


def _points(folder, n, compiled):
    X, y = load("magic", folder)
    if not compiled:
        grams.COMPILE_FROM = np.inf
    chosen = np.linspace(0, len(y) - 1, n).astype(int)  # the file is sorted by class
    return X[chosen], y[chosen]


def bare_sweep(folder, n, compiled):
    """Seconds to evaluate every kernel once on every pair, and do nothing with the values."""
    raw = DataBasis.fit(standard_kernels(), _points(folder, n, compiled)[0], True).training()
    raw.block(slice(0, 2), slice(0, 2))  # loading the compiled loops is no part of a sweep
    start = time.perf_counter()
    for _ in raw.map(lambda rows, cols: raw.block(rows, cols).shape, "bare sweep"):
        pass
    return time.perf_counter() - start


def solve(folder, n, penalty, compiled=True):
    """From raw data: seconds, the solution, and the peak memory of the process in bytes."""
    X, y = _points(folder, n, compiled)
    program, kernels, solve = mkl.Program(penalty=penalty), bank(), mkl.solve  # imports end here
    start = time.perf_counter()
    solution = solve(program, mkl.KSpace.from_data(X, y, kernels))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, solution, peak * (1 if sys.platform == "darwin" else 1024)
