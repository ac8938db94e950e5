"""Compiled inner loops for large jobs. Small jobs never import this module, or numba.

NumPy's float64 exponential is scalar on processors without AVX-512, and is most of a sweep.
The other loops make one pass over a tile where NumPy makes several.
"""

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


_TAYLOR = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds a float to a whole number, which then stands in its low bits.
_ROUNDER = 1.5 * 2.0**52
# This many rows are still in cache when they are read a second time.
_STRIP = 1024


def _decay(distance: Floats, gamma: float, out: Floats) -> None:
    """exp(x) = 2^k exp(r) with |r| <= ln(2)/2, without branches so that it vectorises."""
    for t in range(distance.size):
        x = max(-gamma * distance[t], -700.0)
        rounded = x * (1 / math.log(2)) + _ROUNDER
        k = rounded - _ROUNDER
        r = x - k * _LN2_HIGH - k * _LN2_LOW
        series = 0.0
        for coefficient in _TAYLOR:
            series = series * r + coefficient
        two_to_k = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
        out[t] = series * two_to_k if x > -700.0 else 0.0


def _squared_distance(X: Floats, Z: Floats) -> Floats:
    out = np.zeros((len(X), len(Z)))
    columns = np.ascontiguousarray(Z.T)
    for i in range(len(X)):
        for k in range(X.shape[1]):
            x = X[i, k]
            for j in range(len(Z)):
                out[i, j] += (x - columns[k, j]) ** 2
    return out


def _shift(K: Floats, left: Floats, right: Floats) -> None:
    """In place, (K - offset_i - offset_j) factor_i factor_j; a side is (offsets, factors)."""
    for k in range(K.shape[0]):
        offsets, factors = right[0, k], right[1, k]
        for i in range(K.shape[1]):
            row, offset, factor = K[k, i], left[0, k, i], left[1, k, i]
            for j in range(len(row)):
                row[j] = (row[j] - offset - offsets[j]) * (factor * factors[j])


def _add_shifted(total: Floats, weight: float, K: Floats, left: Floats, right: Floats) -> None:
    """Add a multiple of one shifted matrix to a total."""
    offsets, factors = right[0], right[1]
    for i in range(len(K)):
        out, row, offset, factor = total[i], K[i], left[0, i], weight * left[1, i]
        for j in range(len(row)):
            out[j] += (row[j] - offset - offsets[j]) * (factor * factors[j])


def _line_sums(K: Floats) -> tuple[Floats, Floats]:
    """The row sums and column sums of a matrix, in one pass."""
    across, down = np.empty(K.shape[0]), np.zeros(K.shape[1])
    for i in range(len(K)):
        row, total = K[i], 0.0
        for j in range(len(row)):
            total += row[j]
            down[j] += row[j]
        across[i] = total
    return across, down


def _split(
    columns: Floats,
    factors: Floats,
    weights: Floats,
    x: Floats,
    kink: float,
    radius: float,
    axes: Floats,
) -> tuple[Ints, Floats]:
    """The rows a with |kink - a.x| <= radius + ||a axes||, and the total of those further below.

    The total is their weighted sum, followed by their weight.
    """
    p, m = columns.shape
    near, count, total = np.empty(m, np.intp), 0, np.zeros(p + 1)
    lengths = np.sqrt((axes * axes).sum(axis=1))
    used, image = np.flatnonzero(lengths), np.empty(axes.shape[1])
    for start in range(0, m, _STRIP):
        stop = min(start + _STRIP, m)
        factor, weight = factors[start:stop], weights[start:stop]
        # sum_k |a_k| ||axes_k|| is a cheap upper bound on ||a axes||, and rules out most rows.
        work, bound = np.zeros(stop - start), np.zeros(stop - start)
        for k in range(p):
            column, coefficient, length = columns[k, start:stop], x[k], lengths[k]
            for t in range(len(work)):
                work[t] += coefficient * column[t]
                bound[t] += length * abs(column[t])
        for t in range(len(work)):
            slack = kink - work[t] * factor[t]
            work[t], excess = weight[t] * (slack > 0), abs(slack) - radius
            if excess <= bound[t] * abs(factor[t]):
                image[:] = 0
                for kernel in used:
                    value = columns[kernel, start + t] * factor[t]
                    for j in range(len(image)):
                        image[j] += value * axes[kernel, j]
                square = 0.0
                for value in image:
                    square += value * value
                if excess <= math.sqrt(square):
                    near[count], work[t] = start + t, 0.0
                    count += 1
        total[p] += work.sum()
        work *= factor
        for k in range(p):
            column, pull = columns[k, start:stop], 0.0
            for t in range(len(work)):
                pull += work[t] * column[t]
            total[k] += pull
    return near[:count], total


decay = jit(_decay)
squared_distance = jit(_squared_distance)
shift = jit(_shift)
add_shifted = jit(_add_shifted)
line_sums = jit(_line_sums, "reassoc")
split = jit(_split, "reassoc")
