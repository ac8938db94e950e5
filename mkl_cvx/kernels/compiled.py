"""Compiled loops over the values of a tile. Small jobs never import this module, or numba.

NumPy's float64 exponential is scalar on processors without AVX-512, and is most of a sweep.
The other loops make one pass over a tile where NumPy makes several.
"""

import math

import numpy as np
from numba.extending import register_jitable

from mkl_cvx._compiled import jit
from mkl_cvx._typing import Floats

_TAYLOR = tuple(1 / math.factorial(k) for k in range(14))
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds a float to a whole number, which then stands in its low bits.
_ROUNDER = 1.5 * 2.0**52


@register_jitable(inline="always")
def _exp(x: float) -> float:
    """exp(x) = 2^k exp(r) with |r| <= ln(2)/2, for x <= 0; without branches so that it vectorises.

    The series is summed by Estrin's scheme, whose terms need not wait for each other.
    """
    x, c = max(x, -700.0), _TAYLOR
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HIGH - k * _LN2_LOW
    r2, r4 = r * r, (r * r) * (r * r)
    low = (c[2] + c[3] * r) + r2 * (c[4] + c[5] * r)
    middle = (c[6] + c[7] * r) + r2 * (c[8] + c[9] * r)
    high = (c[10] + c[11] * r) + r2 * (c[12] + c[13] * r)
    series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)))
    two_to_k = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return series * two_to_k if x > -700.0 else 0.0


def _decay(distance: Floats, gamma: float, out: Floats) -> None:
    for t in range(distance.size):
        out[t] = _exp(-gamma * distance[t])


def _gaussian(x: Floats, z: Floats, gamma: float, out: Floats) -> None:
    """exp(-gamma (x_i - z_j)^2), for single coordinates."""
    for i in range(len(x)):
        row, own = out[i], x[i]
        for j in range(len(z)):
            row[j] = _exp(-gamma * (own - z[j]) ** 2)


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


decay = jit(_decay)  # reordering would undo its rounding trick
gaussian = jit(_gaussian)
squared_distance = jit(_squared_distance)
shift = jit(_shift)
line_sums = jit(_line_sums, "reassoc")
