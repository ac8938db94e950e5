"""The memory and threads that a job may use, which decide its tiles and its executor."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from mkl_cvx._checks import integer, number, positive
from mkl_cvx.execution.blas import thread_count
from mkl_cvx.execution.cluster import Cluster, Connection
from mkl_cvx.execution.deadline import Deadline, OutOfTime
from mkl_cvx.execution.executors import Executor, Serial, Threads, sweep
from mkl_cvx.execution.limits import DEFAULT_MAX_WORK, DEFAULT_MEMORY, check_work, memory_left
from mkl_cvx.execution.tiling import tiles

T = TypeVar("T")
R = TypeVar("R")

# Below this many kernel values, starting threads costs more than they save.
_THREADS_FROM = 8e6
# A tile has at most this many values, so that a deadline or Ctrl-C never waits long for one.
_TILE_VALUES = 2**23
# It compares at most this many coordinates of points, for the same reason.
_TILE_COORDINATES = 2**29
# Comparing about this many coordinates takes as long as computing one kernel value.
_COORDINATES_PER_VALUE = 32
# However little the process has left, a budget is not cut to less than this.
_LEAST_MEMORY = 1e7
# The sides between which a tile is efficient. At a side of 256, the values of one pair would lie a
# power of 2 apart, and so evict each other from the cache.
_MIN_SIDE, _MAX_SIDE = 16, 232
# Past this many kernels, threads are given up before tiles get narrower than _MIN_SIDE.
_MANY_KERNELS = 256


class Tiled(Protocol):
    """Named matrices of one shape; if square, they are symmetric."""

    names: list[str]
    shape: tuple[int, int]
    square: bool
    width: int  # about how many coordinates of each point an entry is computed from


@dataclass(frozen=True)
class Resources:
    """What a sweep may use; `KSpace` describes the fields. ``deadline`` covers `map_tiles`."""

    memory: float = DEFAULT_MEMORY
    n_threads: int | None = None
    tile: int | None = None
    max_work: float = DEFAULT_MAX_WORK
    client: Any = None  # a dask.distributed.Client, which becomes a Connection
    deadline: Deadline | None = None

    def __post_init__(self) -> None:
        number("memory (in bytes)", self.memory, 1e3)
        object.__setattr__(self, "memory", min(self.memory, max(memory_left() / 2, _LEAST_MEMORY)))
        for name in ("n_threads", "tile"):
            if getattr(self, name) is not None:
                integer(name, getattr(self, name))
        if self.max_work != math.inf:
            positive("max_work", self.max_work)
        if not isinstance(self.client, Connection | None):
            object.__setattr__(self, "client", Connection(self.client))

    def __reduce__(self) -> tuple[type, tuple[float | None, ...]]:
        """Leave out the client and the deadline, which mean nothing in another process."""
        return Resources, (self.memory, self.n_threads, self.tile, self.max_work)

    @property
    def local(self) -> "Resources":
        """The same without the cluster, for work whose whole result is needed here."""
        return self if self.client is None else replace(self, client=None)

    def plan(self, p: int, values: float, width: int = 1) -> tuple[int, int]:
        """The number of threads and the side of a tile, for a sweep of so many kernel values.

        The tiles in flight take only a small part of ``memory``.
        """
        values *= 1 + width / (_COORDINATES_PER_VALUE * p)
        entries = self.memory / (8 * (p + 4))
        threads = self.n_threads or (thread_count() if values >= _THREADS_FROM else 1)
        if self.n_threads is None and self.tile is None and p > _MANY_KERNELS:
            # Each tile costs a call for each kernel, so a wider tile is worth more than a thread.
            threads = max(1, min(threads, int(entries / (12 * _MIN_SIDE**2))))
        side = max(_MIN_SIDE, min(_MAX_SIDE, math.isqrt(int(entries / (12 * threads)))))
        largest = min(_TILE_VALUES, max(2**17, self.memory / (8 * 6 * threads)))
        pairs = min(largest / p, _TILE_COORDINATES / width)
        return threads, self.tile or max(1, min(side, math.isqrt(int(pairs))))

    def check_work(self, values: float) -> None:
        """Refuse a sweep on this machine over more kernel values than ``max_work``."""
        if self.client is None:
            check_work(values, self.max_work)

    def executor(
        self, p: int, values: float, data: Iterable[object] = (), width: int = 1
    ) -> Executor:
        """The executor for a sweep of p kernels. A cluster is sent each of ``data`` once."""
        threads, side = self.plan(p, values, width)
        if self.client is None:
            return Threads(threads) if threads > 1 else Serial()
        for part in data:
            self.client.hold(part)
        return Cluster(self.client, (p + width / _COORDINATES_PER_VALUE) * side**2)

    def map(
        self,
        function: Callable[[T], R],
        pieces: Iterable[T],
        total: int,
        label: str,
        executor: Executor | None = None,
    ) -> Iterator[R]:
        """A `sweep` that raises `TimeoutError` if it misses the deadline; serial by default."""
        deadline = self.deadline or Deadline()
        try:
            if deadline.remaining <= 0:
                raise OutOfTime
            yield from sweep(function, pieces, total, label, executor or Serial(), deadline)
        except OutOfTime:
            raise TimeoutError(
                f"The time limit ran out during {label}, before any weights were found. "
                "Allow more time, or use fewer points or kernels."
            ) from None

    def map_tiles(
        self, function: Callable[[slice, slice], R], matrices: Tiled, label: str
    ) -> Iterator[tuple[slice, slice, R]]:
        """Yield rows, cols and ``function(rows, cols)`` for each tile; the upper ones if square."""
        p = len(matrices.names)
        values = p * math.prod(matrices.shape)
        self.check_work(values / (2 if matrices.square else 1))
        side = self.plan(p, values, matrices.width)[1]
        pieces, total = tiles(matrices.shape, side, upper=matrices.square)
        executor = self.executor(p, values, [matrices], matrices.width)
        return self.map(lambda t: (t[0], t[1], function(*t)), pieces, total, label, executor)
