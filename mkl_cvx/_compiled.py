"""Compiled inner loops for large jobs. Small jobs never import this module, or numba."""

from typing import Any

import numba
import numpy as np

from mkl_cvx._typing import Floats, Ints


def jit(function: Any, fastmath: str = "contract") -> Any:
    """Compile a loop that releases the GIL. With "reassoc", sums are reordered and so vectorise."""
    options: dict[str, Any] = {"nogil": True, "fastmath": {fastmath}, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable, as in a read-only install
        return numba.njit(**options)(function)


# This many rows are still in cache when they are read a second time.
_STRIP = 512


def _split(
    columns: Floats,
    factors: Floats,
    weights: Floats,
    offsets: Floats,
    x: Floats,
    kink: float,
    radius: float,
) -> tuple[Ints, Floats]:
    """The rows a with |kink - a.x| <= radius, and the total of those further below.

    The total is the weighted sum of them and of their offsets, and then their weight. Offsets are
    part of a.x, and may be empty.
    """
    p, m = columns.shape
    near, count, total = np.empty(m + 1, np.intp), 0, np.zeros(p + 2)
    used = np.flatnonzero(x)
    for start in range(0, m, _STRIP):
        stop = min(start + _STRIP, m)
        factor, weight = factors[start:stop], weights[start:stop]
        offset = offsets[start:stop] if len(offsets) else np.zeros(stop - start)
        work, distance = np.zeros(stop - start), np.empty(stop - start)
        for kernel in used:
            column, coefficient = columns[kernel, start:stop], x[kernel]
            for t in range(len(work)):
                work[t] += coefficient * column[t]
        for t in range(len(work)):
            slack = kink - work[t] * factor[t] - offset[t]
            work[t], distance[t] = weight[t] * (slack > radius), abs(slack)
        for t in range(len(work)):  # apart, so that the other loops vectorise
            near[count] = start + t
            count += distance[t] <= radius
        mass = shift = 0.0
        for t in range(len(work)):
            mass, shift, work[t] = mass + work[t], shift + work[t] * offset[t], work[t] * factor[t]
        total[p] += shift
        total[p + 1] += mass
        for k in range(p):
            column, part = columns[k, start:stop], 0.0
            for t in range(len(work)):
                part += work[t] * column[t]
            total[k] += part
    return near[:count], total


split = jit(_split, "reassoc")
