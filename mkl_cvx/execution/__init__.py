"""Where and how work runs: tiles, executors, progress and limits of size."""

from mkl_cvx.execution.blas import serial_blas, thread_count
from mkl_cvx.execution.executors import Executor, sweep
from mkl_cvx.execution.limits import DEFAULT_MAX_WORK, DEFAULT_MEMORY, check_dense, check_work
from mkl_cvx.execution.resources import Resources
from mkl_cvx.execution.tiling import spans, tiles
from mkl_cvx.execution.watch import OutOfTime, Watch, progress

__all__ = [
    "DEFAULT_MAX_WORK",
    "DEFAULT_MEMORY",
    "Executor",
    "OutOfTime",
    "Resources",
    "Watch",
    "check_dense",
    "check_work",
    "progress",
    "serial_blas",
    "spans",
    "sweep",
    "thread_count",
    "tiles",
]
