"""BLAS's thread count: read it as our own budget, and limit it to one while we run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

_lock = threading.RLock()


class _Blas:
    """The BLAS libraries, how many callers are in `serial_blas`, and the count before that."""

    def __init__(self) -> None:
        import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, found only once it is loaded)

        self.libraries: list[Any] = ThreadpoolController().select(user_api="blas").lib_controllers
        self.holders, self.cores = 0, 1


_blas = cache(_Blas)  # call it under the lock, or two threads could each make their own


def thread_count() -> int:
    """The threads that BLAS may use: every core, or the share that joblib gave this worker."""
    with _lock:
        blas = _blas()
        if not blas.holders:
            # A limit applies to them all, but one may be built serial, as is the copy in SCS.
            counts = [library.num_threads or 1 for library in blas.libraries]
            blas.cores = max(counts) if counts else cpu_count()
        return blas.cores


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Our products are small, and its idle threads busy-wait.

    Each caller restores just the counts that it lowered itself. That is right in whatever order
    threads finish, whether a count belongs to the process, to each thread (MKL, OpenMP), or to
    the first thread that set it (OpenBLAS under threadpoolctl 3.8).
    """
    with _lock:
        blas = _blas()
        thread_count()  # remember it
        lowered = [(lib, count) for lib in blas.libraries if (count := lib.num_threads or 1) > 1]
        for library, _ in lowered:
            library.set_num_threads(1)
        blas.holders += 1
    try:
        yield
    finally:
        with _lock:
            blas.holders -= 1
            for library, count in lowered:
                library.set_num_threads(count)
