"""What a job may use, and the sizes past which it is refused."""

import math
from dataclasses import dataclass

from mkl_cvx._checks import integer, number
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution.executors import thread_count

DEFAULT_MEMORY = 1e9
MAX_SWEEP_VALUES = 2e11
MAX_DENSE_BYTES = 8e9
# Below this many kernel values, starting threads costs more than they save.
_THREADS_FROM = 8e6


@dataclass(frozen=True)
class Resources:
    """What a sweep may use: bytes, and optionally a number of threads and the side of a tile."""

    memory: float = DEFAULT_MEMORY
    n_threads: int | None = None
    tile: int | None = None

    def __post_init__(self) -> None:
        number("memory (in bytes)", self.memory, 1e3)
        for name in ("n_threads", "tile"):
            if getattr(self, name) is not None:
                integer(name, getattr(self, name))

    def plan(self, p: int, values: float) -> tuple[int, int]:
        """The threads and the side of a tile; tiles in flight take a small part of memory."""
        threads = self.n_threads or (thread_count() if values >= _THREADS_FROM else 1)
        fitting = math.isqrt(int(self.memory / (8 * (p + 4) * 12 * threads)))
        return threads, self.tile or max(16, min(256, fitting))


def check_work(values: float) -> None:
    """Refuse a sweep over more kernel values than the limit."""
    if values > MAX_SWEEP_VALUES:
        raise TooLargeError(
            f"One pass needs {values:.3g} kernel values, about {values / 2e10:,.0f} minutes of one "
            f"core; the limit is {MAX_SWEEP_VALUES:.0e}. Sample the pairs with "
            "space.sample(1_000_000), or use fewer points or kernels."
        )


def check_dense(shape: tuple[int, ...]) -> None:
    """Refuse to build an array of kernel values past the limit."""
    if (needed := 8 * math.prod(shape)) > MAX_DENSE_BYTES:
        raise TooLargeError(
            f"{' x '.join(f'{n:,}' for n in shape)} kernel values need {needed / 1e9:,.1f} GB of "
            f"memory; the limit is {MAX_DENSE_BYTES / 1e9:g} GB. Use fewer points or kernels."
        )
