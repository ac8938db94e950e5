import io
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import mkl_cvx as mkl
from mkl_cvx.execution import executors, resources, thread_count, watch
from problems import stack, watched_space

L2 = mkl.Program(penalty=mkl.L2(0.01))


def test_an_interrupt_abandons_the_remaining_tiles():
    armed, tiles = [], []

    def interrupt(size):
        if armed and size == 2500:
            tiles.append(size)
            if len(tiles) == 3:
                raise KeyboardInterrupt

    space, threads = watched_space(interrupt, n_threads=2), threading.active_count()
    armed.append(True)
    with pytest.raises(KeyboardInterrupt):
        mkl.solve(L2, space)
    assert len(tiles) < 12  # of 36
    assert threading.active_count() <= threads + 1  # tqdm may start its monitor


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_and_the_gap_show_on_a_terminal_only(terminal, monkeypatch):
    screen, tqdm = io.StringIO(), watch.tqdm
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(watch, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    mkl.solve(L2, watched_space(lambda _: None))
    assert ("gap" in screen.getvalue()) == terminal == bool(screen.getvalue())


def test_solves_on_several_threads_leave_blas_as_they_found_it():
    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        with ThreadPoolExecutor(3) as pool:
            found = list(
                pool.map(
                    lambda n: mkl.solve(L2, mkl.KSpace.from_grams(*stack(n))), range(20, 90, 9)
                )
            )
        assert threadpool_info() == before
    assert {s.status for s in found} == {"optimal"}


@pytest.mark.parametrize("limit", [1, 2])
def test_large_sweeps_use_the_threads_that_blas_may(limit, monkeypatch):
    monkeypatch.setattr(resources, "_THREADS_FROM", 0)
    workers = []
    with threadpool_limits(limit, user_api="blas"):
        space = watched_space(lambda _: workers.append(threading.current_thread()))
        mkl.solve(L2, space)
        assert thread_count() == limit
    assert (set(workers) == {threading.current_thread()}) == (limit == 1)


def test_a_sweep_on_one_thread_keeps_blas_to_one_too():
    def blas_threads(_):
        return max(lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas")

    with threadpool_limits(2, user_api="blas"):
        assert list(executors.sweep(blas_threads, range(2), 2, "", threads=1)) == [1, 1]
