"""Objects packed for a cluster's workers. A parcel names the earlier ones that it needs."""

import io
import pickle
import threading
import uuid
from collections.abc import Mapping
from typing import Any


class Parcel:
    """A pickled object, which a worker unpickles once however many tasks use it."""

    def __init__(self, key: str, payload: bytes) -> None:
        self.key, self.payload = key, payload
        self._lock, self._opened = threading.Lock(), list[Any]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.key, self.payload)

    def __sizeof__(self) -> int:
        return len(self.payload)

    def open(self, others: Mapping[str, "Parcel"]) -> Any:
        """The object, with its references to other parcels filled in."""

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, key: str) -> Any:
                return others[key].open(others)

        with self._lock:
            if not self._opened:
                self._opened.append(Unpacker(io.BytesIO(self.payload)).load())
        return self._opened[0]


def pack(value: Any, sent: Mapping[int, str]) -> tuple[Parcel, set[str]]:
    """A parcel of a value, and the keys that stand in it for the objects ``sent``, by their id."""
    # It comes with Dask, and can send a user's lambda.
    import cloudpickle  # type: ignore[import-untyped]

    needed: set[str] = set()

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, part: Any) -> str | None:
            if key := sent.get(id(part)):
                needed.add(key)
            return key

    stream = io.BytesIO()
    try:
        (Packer if sent else cloudpickle.Pickler)(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise TypeError(
            f"With client=, kernels and other functions go to the workers, but: {error}. "
            "Keep open files, locks and the like out of them."
        ) from error
    return Parcel(f"mkl-data-{uuid.uuid4().hex}", stream.getvalue()), needed
