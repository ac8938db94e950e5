"""Where and how work runs: tiles, executors, progress and limits of size."""

from mkl_cvx.execution.executors import OutOfTime, Watch, progress, serial_blas, sweep, thread_count
from mkl_cvx.execution.resources import DEFAULT_MEMORY, Resources, check_dense, check_work
from mkl_cvx.execution.tiling import spans, tiles

__all__ = [
    "DEFAULT_MEMORY",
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
