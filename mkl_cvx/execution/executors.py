"""Run a function over the tiles of a job: in order, on threads, and interruptibly."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")


class OutOfTime(Exception):
    """A sweep met its deadline before its last tile."""


@dataclass
class Watch:
    """The deadline of a job, and the text that its progress bars carry."""

    deadline: float = math.inf
    note: str = ""

    @property
    def remaining(self) -> float:
        return self.deadline - time.perf_counter()


class _Blas:
    """BLAS's thread count is global, so the holders of its limit are counted, across threads."""

    def __init__(self) -> None:
        import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, found only once it is loaded)

        self.libraries = ThreadpoolController().select(user_api="blas")
        self.lock, self.holders, self.cores = threading.RLock(), 0, 1
        self.limit: Any = None


_blas = cache(_Blas)


def thread_count() -> int:
    """Use as many threads as BLAS may: every core, or the share that joblib gave this worker."""
    blas = _blas()
    with blas.lock:
        if not blas.holders:
            counts = [library.num_threads for library in blas.libraries.lib_controllers]
            # A limit applies to them all, but one may be built serial, as is the copy in SCS.
            blas.cores = max(counts, default=cpu_count())
        return blas.cores


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Our products are small, and its idle threads spin against ours."""
    blas = _blas()
    with blas.lock:
        if not blas.holders:
            thread_count()  # remember it
            blas.limit = blas.libraries.limit(limits=1)
        blas.holders += 1
    try:
        yield
    finally:
        with blas.lock:
            blas.holders -= 1
            if not blas.holders:
                blas.limit.restore_original_limits()


def progress(total: int, label: str, *, unit: str, show: bool = True) -> Any:
    """A bar on standard error, drawn only on a terminal and only once the job proves slow."""
    return tqdm(
        total=total, desc=label, unit=unit, delay=0.5, leave=False, disable=None if show else True
    )


def sweep(
    function: Callable[[T], R],
    tiles: Iterable[T],
    total: int,
    label: str,
    threads: int,
    watch: Watch | None = None,
) -> Iterator[R]:
    """Yield ``function(tile)`` for each of the ``total`` tiles, in order."""
    watch = watch or Watch()
    if total == 1:
        yield from map(function, tiles)
        return
    serial = serial_blas()(function)
    results = _threaded(function, tiles, threads) if threads > 1 else map(serial, tiles)
    with progress(total, label + watch.note, unit="tile") as bar:
        for result in results:
            yield result
            bar.update()
            if watch.remaining <= 0:
                raise OutOfTime


def _threaded(function: Callable[[T], R], tiles: Iterable[T], threads: int) -> Iterator[R]:
    # Few tiles are queued at a time, which bounds both memory and the wait after Ctrl-C.
    queued: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(threads)
    with serial_blas():
        try:
            for tile in tiles:
                queued.append(pool.submit(function, tile))
                if len(queued) > 2 * threads:
                    yield queued.popleft().result()
            while queued:
                yield queued.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
