"""The sizes past which a job is refused."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from mkl_cvx.errors import TooLargeError

DEFAULT_MEMORY = 1e9
DEFAULT_MAX_WORK = 2e11
MAX_DENSE_BYTES = 8e9
# For an array smaller than this, asking the system how much is left costs more than it can save.
_SMALL_BYTES = 1e7
# The two versions of Linux's control groups: the folder, the file of the cap, and the line of
# memory.stat that counts what cannot be reclaimed.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "anon"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


def check_work(values: float, limit: float = DEFAULT_MAX_WORK) -> None:
    """Refuse a sweep over more kernel values than the limit."""
    if values > limit:
        raise TooLargeError(
            f"One pass needs {values:.3g} kernel values, about {values / 2e10:,.0f} minutes of one "
            f"core; the limit is {limit:.3g}. You can sample the pairs (space.sample, or n_pairs), "
            "use fewer points or kernels, raise max_work=, or use a cluster (client=, or "
            "--scheduler)."
        )


def check_dense(shape: tuple[int, ...]) -> None:
    """Refuse to build an array of floats past the limit, or past what the process has left."""
    if (needed := 8 * math.prod(shape)) <= _SMALL_BYTES:
        return
    if needed > MAX_DENSE_BYTES:
        limit, remedy = f"the limit is {MAX_DENSE_BYTES / 1e9:g} GB", ""
    elif needed > (left := memory_left()):
        limit, remedy = f"this process has {left / 1e9:.2f} GB left", ", or allow it more memory"
    else:
        return
    raise TooLargeError(
        f"{' x '.join(f'{n:,}' for n in shape)} kernel values need {needed / 1e9:,.1f} GB of "
        f"memory; {limit}. Use fewer points or kernels{remedy}."
    )


def memory_left(root: str = "/") -> float:
    """The bytes that this process can still take: under its rlimits, its cgroups and the RAM.

    ``root`` is where /proc and /sys are found.
    """
    if sys.platform == "win32":
        return math.inf
    import resource

    page, pages = os.sysconf("SC_PAGE_SIZE"), [0] * 6
    with suppress(OSError), open(f"{root}/proc/self/statm", "rb", buffering=0) as file:
        pages = [int(count) for count in file.read(256).split()]
    mapped, resident, shared, _, _, data = (page * count for count in pages[:6])
    ram = page * os.sysconf("SC_PHYS_PAGES")
    left = [ram - resident + shared]
    for kind, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            left.append(cap - used)
    for cap, statistics, key in _cgroup_caps(root, ram):
        counts: dict[str, str] = {}
        with suppress(OSError):
            counts = dict(map(str.split, statistics.read_text().splitlines()))
        left.append(cap - int(counts.get(key, resident - shared)))
    return max(min(left), 0)


@cache
def _cgroup_caps(root: str, ram: int) -> list[tuple[int, Path, str]]:
    """Each cap below the RAM on our cgroup or its parents, with the file and key of its usage."""
    caps, lines = [], []
    with suppress(OSError):
        lines = Path(root, "proc/self/cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        for controller in _CGROUPS.keys() & controllers.split(","):
            mount, name, key = _CGROUPS[controller]
            # A container sees only its own group, at the top of the mount.
            for inner in (path := Path(group.lstrip("/")), *path.parents):
                with suppress(OSError, ValueError):  # no such file, or the cap is "max"
                    folder = Path(root, mount, inner)
                    if (cap := int((folder / name).read_text())) < ram:
                        caps.append((cap, folder / "memory.stat", key))
    return caps
