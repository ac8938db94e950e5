"""Compiled inner loops for large jobs. Small jobs never import this module, or numba."""

import math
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


@jit
def _squared_reach(columns: Floats, rows: Ints, used: Ints, axes: Floats) -> Floats:
    """||a axes||^2 for some rows a, which are gathered first so that the loops vectorise."""
    values = np.empty((len(used), len(rows)))
    for k, kernel in enumerate(used):
        for s, t in enumerate(rows):
            values[k, s] = columns[kernel, t]
    squares, image = np.zeros(len(rows)), np.empty(len(rows))
    for j in range(axes.shape[1]):
        image[:] = 0
        for k, kernel in enumerate(used):
            gathered, coefficient = values[k], axes[kernel, j]
            for s in range(len(rows)):
                image[s] += coefficient * gathered[s]
        for s in range(len(rows)):
            squares[s] += image[s] * image[s]
    return squares


def _split(
    columns: Floats,
    factors: Floats,
    weights: Floats,
    offsets: Floats,
    x: Floats,
    kink: float,
    radius: float,
    axes: Floats,
) -> tuple[Ints, Floats]:
    """The rows a with |kink - a.x| <= radius + ||a axes||, and the total of those further below.

    The total is the weighted sum of them and of their offsets, and then their weight. Offsets are
    part of a.x, and may be empty.
    """
    p, m = columns.shape
    near, count, total = np.empty(m, np.intp), 0, np.zeros(p + 2)
    lengths = np.sqrt((axes * axes).sum(axis=1))
    used, suspects = np.flatnonzero((x != 0) | (lengths > 0)), np.empty(_STRIP, np.intp)
    for start in range(0, m, _STRIP):
        stop = min(start + _STRIP, m)
        factor, weight = factors[start:stop], weights[start:stop]
        offset = offsets[start:stop] if len(offsets) else np.zeros(stop - start)
        # sum_k |a_k| ||axes_k|| is a cheap upper bound on ||a axes||, and rules out most rows.
        work, bound, excess = np.zeros(stop - start), np.zeros(stop - start), np.empty(stop - start)
        for kernel in used:
            column, coefficient, length = columns[kernel, start:stop], x[kernel], lengths[kernel]
            for t in range(len(work)):
                work[t] += coefficient * column[t]
                bound[t] += length * abs(column[t])
        for t in range(len(work)):
            slack = kink - work[t] * factor[t] - offset[t]
            work[t], excess[t] = weight[t] * (slack > 0), abs(slack) - radius
            bound[t] *= abs(factor[t])
        found = 0
        for t in range(len(work)):  # apart, so that the other loops vectorise
            suspects[found] = t
            found += excess[t] <= bound[t]
        squares = _squared_reach(columns[:, start:stop], suspects[:found], used, axes)
        for s, t in enumerate(suspects[:found]):
            if excess[t] <= math.sqrt(squares[s]) * abs(factor[t]):
                near[count], work[t] = start + t, 0.0
                count += 1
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
