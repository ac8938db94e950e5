"""BLAS's thread count: how many threads we may use, and holding BLAS itself to one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

# The count is global to the process. So the first holder lowers it and the last one restores it,
# in whatever order the threads finish.
_lock = threading.RLock()


class _Blas:
    def __init__(self) -> None:
        import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, found only once it is loaded)

        self.libraries = ThreadpoolController().select(user_api="blas")
        self.holders, self.cores = 0, 1
        self.limit: Any = None


_blas = cache(_Blas)  # call it under the lock, or two threads could each make their own


def thread_count() -> int:
    """Use as many threads as BLAS may: every core, or the share that joblib gave this worker."""
    with _lock:
        blas = _blas()
        if not blas.holders:
            counts = [library.num_threads for library in blas.libraries.lib_controllers]
            # A limit applies to them all, but one may be built serial, as is the copy in SCS.
            blas.cores = max(counts, default=cpu_count())
        return blas.cores


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Our products are small, and its idle threads spin against ours."""
    with _lock:
        blas = _blas()
        if not blas.holders:
            thread_count()  # remember it
            blas.limit = blas.libraries.limit(limits=1)
        blas.holders += 1
    try:
        yield
    finally:
        with _lock:
            blas.holders -= 1
            if not blas.holders:
                blas.limit.restore_original_limits()
