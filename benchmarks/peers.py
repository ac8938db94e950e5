"""The solvers that a user could pick in our place.

Each returns seconds and weights, and runs in a process that is killed at a timeout.
"""

import multiprocessing
import signal
import time
from functools import partial

import numpy as np
from scipy.optimize import linprog


def within(timeout, function, cpu=False):
    """The seconds, or CPU seconds, and the result of a call; or the timeout and None."""
    context = multiprocessing.get_context("fork")  # the child needs no imports and no copies
    results, pipe = context.Pipe(duplex=False)
    process = context.Process(target=_send, args=(function, pipe, timeout, cpu))
    process.start()
    pipe.close()  # so that the end of the child is an EOFError here
    try:
        return results.recv()
    except EOFError:
        process.join()
        if -process.exitcode not in (signal.SIGPROF, signal.SIGALRM):
            raise
        return timeout, None
    finally:
        process.kill()
        process.join()


def _send(function, pipe, timeout, cpu):
    clock = time.process_time if cpu else time.perf_counter
    signal.setitimer(signal.ITIMER_PROF if cpu else signal.ITIMER_REAL, timeout)  # it kills
    start, result = clock(), function()
    pipe.send((clock() - start, result))


def rows(K, y):
    i, j = np.triu_indices(len(y), 1)
    return np.where(y[i] == y[j], 1.0, -1.0)[:, None] * K[i, j]


def objective(A, mu, penalty, lam):
    mu = np.maximum(mu, 0)
    return lam / 2 * (mu @ mu if penalty == "L2" else mu.sum()) + np.maximum(1 - A @ mu, 0).mean()


def rehline(A, lam, optimum, timeout):
    """Double ReHLine's passes until it is within 1e-6 of the optimum, or out of time.

    It has no clock of its own, so it is credited with the time of the last run that fell short.
    """
    from rehline import ReHLine_solver

    m, p = A.shape
    scale, A = np.full((1, m), 1 / (lam * m)), np.ascontiguousarray(A)

    def solve(passes):
        options = {"A": np.eye(p), "b": np.zeros(p), "max_iter": passes, "tol": 1e-9}
        return np.array(ReHLine_solver(A, -scale, scale, verbose=0, **options).beta)

    short, passes = (0.0, None), 2
    while 2 * short[0] < timeout:
        seconds, mu = within(timeout, partial(solve, passes))
        if mu is None:
            break
        if objective(A, mu, "L2", lam) - optimum <= 1e-6:
            return short[0] or seconds, mu
        short, passes = (seconds, mu), 2 * passes
    return short


def highs(A, lam, timeout):
    """The faster of HiGHS' interior-point and dual simplex methods, on the dual LP."""
    m, p = A.shape

    def solve(method):
        limits = {"A_ub": A.T, "b_ub": np.full(p, lam / 2 * m), "bounds": (0, 1)}
        return -linprog(-np.ones(m), method=method, **limits).ineqlin.marginals

    first = within(timeout, partial(solve, "highs-ipm"))
    second = within(first[0], partial(solve, "highs-ds"))
    return first if second[1] is None else second
