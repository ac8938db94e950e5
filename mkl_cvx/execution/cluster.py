"""The executor for a Dask cluster."""

import io
import math
import pickle
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from mkl_cvx.execution.blas import serial_blas
from mkl_cvx.execution.deadline import Deadline, OutOfTime

T = TypeVar("T")
R = TypeVar("R")

# A task takes tiles up to this many kernel values, a few tenths of a second. That hides the
# scheduler's cost, and is all that a lost worker or a Ctrl-C wastes.
TASK_VALUES = 5e7
# Tasks in flight for each thread of the cluster.
_TASKS_PER_THREAD = 3


class Pickled:
    """A pickled object, which a worker unpickles once however many tasks use it."""

    def __init__(self, key: str, payload: bytes) -> None:
        self.key, self.payload = key, payload
        self._lock, self._opened = threading.Lock(), list[Any]()

    def __reduce__(self) -> tuple[type, tuple[str, bytes]]:
        return Pickled, (self.key, self.payload)

    def __sizeof__(self) -> int:
        return len(self.payload)

    def open(self, others: Mapping[str, "Pickled"]) -> Any:
        """The object, with its references to others filled in."""

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: str) -> Any:
                return others[key].open(others)

        with self._lock:
            if not self._opened:
                self._opened.append(Unpickler(io.BytesIO(self.payload)).load())
        return self._opened[0]


def _pickled(value: object, sent: Mapping[int, str]) -> tuple[Pickled, set[str]]:
    """Pickle a value, with references in place of the objects that the cluster already has.

    ``sent`` maps the ``id()`` of each such object to its key. Also returns the keys that were used.
    """
    # It comes with Dask, and can send a user's lambda.
    import cloudpickle  # type: ignore[import-untyped]

    needed: set[str] = set()

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: object) -> str | None:
            if key := sent.get(id(part)):
                needed.add(key)
            return key

    stream = io.BytesIO()
    try:
        (Pickler if sent else cloudpickle.Pickler)(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"With client=, kernels and other functions go to the workers, but: {error}. "
            "Keep open files, locks and the like out of them."
        ) from error
    return Pickled(f"mkl-data-{uuid.uuid4().hex}", stream.getvalue()), needed


class Connection:
    """A Dask client, and the objects sent to its cluster, which keeps each while we refer to it.

    Attributes
    ----------
    bytes_sent, bytes_received : int
        The size of the data, functions and results so far, without Dask's own messages.
    """

    def __init__(self, client: Any) -> None:
        if not all(hasattr(client, name) for name in ("submit", "nthreads", "status")):
            raise TypeError(
                f"client must be a dask.distributed.Client, got {type(client).__name__}; "
                "connect with Client(address) or Client(cluster)."
            )
        self.client, self.bytes_sent, self.bytes_received = client, 0, 0
        self._held: WeakKeyDictionary[object, list[Any]] = WeakKeyDictionary()

    def hold(self, value: object) -> None:
        """Send an object that will not change, unless it is there already."""
        if value not in self._held:
            self._held[value] = self.send(value)

    def send(self, value: object) -> list[Any]:
        """Send a value. Returns its future, and then those of the held objects it refers to."""
        if self.client.status in ("closing", "closed"):
            raise ValueError(
                "The Dask client of this space is closed. Use the space while the client is open, "
                "or build it again, with another client or with none."
            )
        held = list(self._held.items())
        pickled, needed = _pickled(value, {id(part): futures[0].key for part, futures in held})
        self.bytes_sent += len(pickled.payload)
        # Dask advises scattering large data, but that is lost with the workers that hold it.
        # The arguments of a task stay with the scheduler, which can always hand them out again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            own = self.client.submit(Pickled, pickled.key, pickled.payload, key=pickled.key)
        others = {f.key: f for _, futures in held if futures[0].key in needed for f in futures}
        return [own, *others.values()]


@dataclass(frozen=True)
class Cluster:
    """On the workers of a Dask cluster, for tiles of about ``tile_values`` kernel values."""

    connection: Connection
    tile_values: float

    def map(
        self, function: Callable[[T], R], tiles: Iterable[T], total: int, deadline: Deadline
    ) -> Generator[R, None, None]:
        client, pickles = self.connection.client, self.connection.send(function)
        slots = [worker for worker, threads in client.nthreads().items() for _ in range(threads)]
        if not slots:  # which is no error, since a cluster may start its workers on demand
            warnings.warn("The Dask cluster has no workers; waiting for one.", stacklevel=2)
        window, name = _TASKS_PER_THREAD * max(1, len(slots)), f"mkl-sweep-{uuid.uuid4().hex}"
        size = max(1, int(min(TASK_VALUES / self.tile_values, total / window)))
        remaining, queued = iter(tiles), deque[Any]()
        try:
            for number in range(math.ceil(total / size)):
                # Dask favours the workers that have the data, so the first tasks go to them all.
                where = {}
                if slots and number < window:
                    where = {"workers": [slots[number % len(slots)]], "allow_other_workers": True}
                batch = pickle.dumps(list(islice(remaining, size)))
                self.connection.bytes_sent += len(batch)
                queued.append(client.submit(_run, batch, *pickles, key=(name, number), **where))
                if len(queued) >= window:
                    yield from self._collect(queued, deadline)
            while queued:
                yield from self._collect(queued, deadline)
        finally:
            for future in queued:
                future.release()

    def _collect(self, queued: deque[Any], deadline: Deadline) -> list[Any]:
        """The results of the oldest task."""
        try:
            payload = queued[0].result(
                None if deadline.remaining == math.inf else max(deadline.remaining, 1e-3)
            )
        except TimeoutError:
            if deadline.remaining > 0:  # the task's own error
                raise
            raise OutOfTime from None
        queued.popleft()
        self.connection.bytes_received += len(payload)
        results: list[Any] = pickle.loads(payload)
        return results


def _run(batch: bytes, *pickles: Pickled) -> bytes:
    """One task, on a worker. Its results travel as one message, not as thousands of arrays."""
    function = pickles[0].open({pickled.key: pickled for pickled in pickles})
    with serial_blas():
        return _pickled([function(tile) for tile in pickle.loads(batch)], {})[0].payload
