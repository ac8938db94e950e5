"""Where and how work runs: threads or a cluster, progress bars, deadlines and limits of size.

A *tile* is a block of the Gram matrices. A *sweep* applies a function to every tile, so that the
matrices need never be in memory at once.
"""

from mkl_cvx.execution.blas import serial_blas, thread_count
from mkl_cvx.execution.deadline import Deadline, OutOfTime
from mkl_cvx.execution.executors import Executor, Serial, Threads, progress, sweep
from mkl_cvx.execution.limits import (
    DEFAULT_MAX_WORK,
    DEFAULT_MEMORY,
    check_dense,
    check_work,
    memory_left,
)
from mkl_cvx.execution.resources import Resources
from mkl_cvx.execution.tiling import spans, tiles

__all__ = [
    "DEFAULT_MAX_WORK",
    "DEFAULT_MEMORY",
    "Deadline",
    "Executor",
    "OutOfTime",
    "Resources",
    "Serial",
    "Threads",
    "check_dense",
    "check_work",
    "memory_left",
    "progress",
    "serial_blas",
    "spans",
    "sweep",
    "thread_count",
    "tiles",
]
