"""Textbook subgradient methods for two-stage MKL, in NumPy.

They minimise  penalty(x) + sum_t c_t loss(a_t.x + offset_t)  over a convex set, which by default is
the hinge loss over x >= 0. This file imports nothing from the package, so its answers are an
independent check on the fast solver. Each method is an endless iterator.

References
----------
N. Z. Shor, "Minimization methods for non-differentiable functions", Springer, 1985.

S. Shalev-Shwartz, Y. Singer and N. Srebro, "Pegasos: primal estimated sub-gradient solver for SVM",
ICML, 2007.

Examples
--------
The L2 program at lam = 1 on two rows, whose optimum is (0.5, 0):

>>> from itertools import islice
>>> A, c = np.array([[1.0, 0.0], [0.0, -1.0]]), np.array([0.5, 0.5])
>>> steps = projected_subgradient(A, c, lambda mu: mu, column_scales(A, c, lam=1.0))
>>> next(islice(steps, 1000, None)).average.round(4)
array([0.5, 0. ])
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]


class Iterate(NamedTuple):
    """The last point, the average of the points, and the average slope of each row's loss."""

    x: Array
    average: Array
    slopes: Array


def hinge_slope(margins: Array) -> Array:
    """A subgradient of max(0, 1 - m)."""
    return np.where(margins < 1, -1.0, 0.0)


def nonnegative(x: Array) -> Array:
    """The projection on x >= 0."""
    return np.maximum(x, 0)


def column_scales(A: Array, c: Array, lam: float) -> Array:
    """Each column's mean square, plus the penalty's share, so that no kernel's unit matters."""
    return np.asarray(np.einsum("t,tk,tk->k", c, A, A) + max(lam, lam**2))


def projected_subgradient(
    A: Array,
    c: Array,
    penalty_gradient: Function,
    scales: Array,
    *,
    offsets: Array | None = None,
    loss_slope: Function = hinge_slope,
    curvature: float = 1.0,
    project: Function = nonnegative,
    batch_size: int | None = None,
    seed: int | np.random.Generator | None = 0,
) -> Iterator[Iterate]:
    """Repeat x <- project(x - step g / scales) from x = 0, with g a subgradient at x.

    The steps fall as 1 / sqrt(t). In the averages, later iterates count for more.

    Parameters
    ----------
    A, c, offsets : arrays of shape (m, p), (m,) and (m,)
        The rows, their weights, which sum to 1, and what is added to their margins.
    penalty_gradient, loss_slope, project : functions of an array
    scales : array of shape (p,)
        Such as `column_scales`. ``project`` is in the norm sum_k scales_k x_k^2.
    curvature : float, default 1
        About how much the loss's slope changes over a unit of margin.
    batch_size : int, optional
        Make a full pass only every 100 steps. In between, so many random rows estimate how the
        subgradient has changed since that pass (variance reduction).
    seed : int or generator, default 0
    """
    offsets = np.zeros(len(c)) if offsets is None else offsets
    first_step = 2 / (1 + curvature * _largest_eigenvalue(A, c, scales))
    rng, cumulative = np.random.default_rng(seed), np.cumsum(c)
    x = average = np.zeros(len(scales))
    mean_slopes, passes = np.zeros(len(c)), 0
    for t in count():
        if batch_size is None or t % 100 == 0:
            slopes = loss_slope(A @ x + offsets)
            g = full = (c * slopes) @ A
            mean_slopes, passes = (
                mean_slopes + 4 / (passes + 4) * (slopes - mean_slopes),
                passes + 1,
            )
        else:
            batch = np.searchsorted(cumulative, rng.random(batch_size) * cumulative[-1])
            change = loss_slope(A[batch] @ x + offsets[batch]) - slopes[batch]
            g = full + change @ A[batch] / batch_size
        step = first_step / np.sqrt(4 + t / 250)
        x = project(x - step * (g + penalty_gradient(x)) / scales)
        average = average + 4 / (t + 4) * (x - average)
        yield Iterate(x, average, mean_slopes)


def pegasos(
    batches: Iterable[tuple[Array, Array, Array]],
    penalty_gradient: Function,
    lam: float,
    *,
    loss_slope: Function = hinge_slope,
    project: Function = nonnegative,
) -> Iterator[Array]:
    """The stochastic method by which two-stage MKL was first solved, from x = 0.

    Each batch holds the rows, weights and offsets of a random sample. The steps are 1 / (lam t)
    for a penalty with the part (lam / 2) ||x||^2, and 1 / sqrt(t) if lam is 0.
    """
    for t, (A, c, offsets) in enumerate(batches, 1):
        if t == 1:
            x = np.zeros(A.shape[1])
        g = (c * loss_slope(A @ x + offsets)) @ A + penalty_gradient(x)
        x = project(x - g / (lam * t or np.sqrt(t)))
        yield x


def project_lifted(x: Array, p: int) -> Array:
    """For x = (mu, V), the projection on 0 <= V_jk <= mu_k, where mu weighs as much as all of V."""
    V = x[p:].reshape(-1, p)
    # Each mu_k rises to the weighted mean of itself and the V_jk above it.
    n, largest = len(V), np.cumsum(-np.sort(-V, axis=0), axis=0)
    means = (n * x[:p] + largest) / (n + np.arange(1, n + 1))[:, None]
    mu = np.maximum(np.maximum(means.max(axis=0), x[:p]), 0)
    return np.concatenate([mu, np.clip(V, 0, mu).ravel()])


def _largest_eigenvalue(A: Array, c: Array, scales: Array) -> float:
    """That of A' diag(c) A with its columns scaled, by power iteration."""
    v, roots, largest = np.ones(len(scales)), np.sqrt(scales), 0.0
    for _ in range(10):
        v = (c * (A @ (v / roots))) @ A / roots
        largest = float(np.linalg.norm(v))
        v /= largest or 1
    return largest
