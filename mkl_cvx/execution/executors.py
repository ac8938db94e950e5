"""Executors: the ways to map a function over the tiles of a job, in order and interruptibly."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol, TypeVar

from mkl_cvx.execution.blas import serial_blas
from mkl_cvx.execution.watch import OutOfTime, Watch, progress

T = TypeVar("T")
R = TypeVar("R")


class Executor(Protocol):
    """Where a sweep runs."""

    def map(
        self, function: Callable[[T], R], tiles: Iterable[T], total: int, watch: Watch
    ) -> Generator[R, None, None]:
        """Yield ``function(tile)`` for each of the ``total`` tiles, in order.

        Only a few tiles may run ahead of the reader, and closing the generator abandons the rest.
        An executor that can be kept waiting raises `OutOfTime` at the watch's deadline.
        """


class Serial:
    """On the calling thread."""

    def map(
        self, function: Callable[[T], R], tiles: Iterable[T], total: int, watch: Watch
    ) -> Generator[R, None, None]:
        yield from map(function if total == 1 else serial_blas()(function), tiles)


@dataclass(frozen=True)
class Threads:
    """On a pool of threads that lasts for one sweep."""

    count: int

    def map(
        self, function: Callable[[T], R], tiles: Iterable[T], total: int, watch: Watch
    ) -> Generator[R, None, None]:
        # Few tiles are queued at a time, which bounds both memory and the wait after Ctrl-C.
        queued: deque[Future[R]] = deque()
        # Some libraries have a count for each thread, so the pool's threads lower theirs too.
        pool, work = ThreadPoolExecutor(self.count), serial_blas()(function)
        with serial_blas():
            try:
                for tile in tiles:
                    queued.append(pool.submit(work, tile))
                    if len(queued) > 2 * self.count:
                        yield queued.popleft().result()
                while queued:
                    yield queued.popleft().result()
            finally:
                pool.shutdown(cancel_futures=True)


def sweep(
    function: Callable[[T], R],
    tiles: Iterable[T],
    total: int,
    label: str,
    threads: int | Executor,
    watch: Watch | None = None,
) -> Iterator[R]:
    """Yield ``function(tile)`` for each of the ``total`` tiles, in order, showing progress.

    ``threads`` is a number of threads here, or any executor.
    """
    watch = watch or Watch()
    if isinstance(threads, int):
        threads = Threads(threads) if min(threads, total) > 1 else Serial()
    with closing(threads.map(function, tiles, total, watch)) as results:
        if total == 1:
            yield from results
            return
        with progress(total, label + watch.note, unit="tile") as bar:
            for done, result in enumerate(results, 1):
                yield result
                bar.update()
                if done < total and watch.remaining <= 0:
                    raise OutOfTime
