"""Large jobs. Each runs in a new process, so that its peak memory is its own."""

import resource
import signal
import sys
import time
from types import SimpleNamespace

import numpy as np

import mkl_cvx as mkl
from common import bank, load
from mkl_cvx.kernels import Linear, per_feature, standard_kernels
from mkl_cvx.kernels.bank import fit_copy


def _peak():
    """The most bytes that this process has held."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024)


def _measured(program, X, y, kernels, memory=1e9, time_limit=None):
    """From raw data: the space, the solution, seconds, and the peak before and after, in bytes."""
    build, solve = mkl.KSpace.from_data, mkl.solve  # imports end here
    before, start = _peak(), time.perf_counter()
    space = build(X, y, kernels, groups=range(len(y)), memory=memory)
    solution = solve(program, space, time_limit=time_limit)
    seconds = time.perf_counter() - start
    return space, SimpleNamespace(
        seconds=seconds,
        solving=solution.seconds,
        status=solution.status,
        gap=solution.gap,
        used=np.count_nonzero(solution.mu),
        before=before,
        peak=_peak(),
    )


def bare_sweep(folder):
    """Seconds to evaluate every kernel once on every pair of magic, and do nothing else."""
    raw = fit_copy(mkl.KernelBank(standard_kernels(), center=False), load("magic", folder)[0], 0)[1]
    raw.block(slice(0, 2), slice(0, 2))  # loading the compiled loops is no part of a sweep
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for _ in raw.map(lambda rows, cols: raw.block(rows, cols).shape, "bare sweep"):
            pass
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def magic(folder, program):
    """All pairs of magic."""
    return _measured(program, *load("magic", folder), bank())[1]


def genes(p, correlated=False):
    """A hundred points with p normal features, 20 of which tell the classes apart."""
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X = rng.normal(size=(100, p))
    if correlated:  # five factors for all features, and one for each group of 20
        X += 0.6 * rng.normal(size=(100, 5)) @ rng.normal(size=(5, p))
        X += np.repeat(rng.normal(size=(100, p // 20)), 20, axis=1)
    X[:, :20] += y[:, None]
    return X, y, per_feature(Linear(), p)


def wide(program, p, correlated):
    """A solve with a linear kernel for each feature, and the seconds of one pass over its rows."""
    space, run = _measured(program, *genes(p, correlated))
    A, c = space.rows()
    seconds, mu = [], np.ones(p)
    for _ in range(15):
        start = time.perf_counter()
        _ = A @ mu, c @ A
        seconds.append(time.perf_counter() - start)
    return run, float(np.median(seconds))


def limited(program, p, memory, time_limit, delays):
    """A solve under limits, and the longest wait for a Ctrl-C after one of some delays."""
    space, run = _measured(program, *genes(p), memory, time_limit)
    signal.signal(signal.SIGALRM, signal.default_int_handler)  # it now does what Ctrl-C does
    waits = []
    for delay in delays:
        due = time.perf_counter() + delay
        try:
            signal.setitimer(signal.ITIMER_REAL, delay)
            mkl.solve(program, space)
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - due)
    return run, max(waits, default=None)
