"""Run jobs through joblib, on workers that do not outlive their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

R = TypeVar("R")


def as_finished(function: Callable[[Any], R], jobs: Sequence[Any], n_jobs: Any) -> Iterator[R]:
    """Yield ``function(job)`` for each job, in the order in which they finish."""
    backend, _ = get_active_backend()
    if not backend.supports_return_generator:
        raise ValueError(
            f"compare cannot use joblib's {type(backend).__name__}, which does not hand back runs "
            'as they finish. Use the default back end, "loky", or else "threading" or "dask".'
        )
    # Only back ends that start processes of their own call the initializer.
    parallel = Parallel(
        n_jobs,
        return_as="generator_unordered",
        batch_size=1,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    yield from parallel(delayed(function)(job) for job in jobs)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, so each watches for being orphaned."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    if os.name == "posix":  # elsewhere, an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()
