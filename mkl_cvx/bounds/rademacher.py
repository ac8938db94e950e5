"""The slides' bounds for predictors f with ||f|| <= Lambda in the feature space of one kernel.

They assume independent points, a positive semi-definite kernel, Lambda and rho all fixed before
the sample is seen, and no bias.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, number, positive, vector
from mkl_cvx._typing import Seed
from mkl_cvx.bounds.uniform import log_odds
from mkl_cvx.execution import spans
from mkl_cvx.kernels import geometry


def rademacher_bound(
    norm: float, n: int, *, trace: float | None = None, r: float | None = None
) -> float:
    """Lambda sqrt(Tr K) / n, or the looser r Lambda / sqrt(n).

    Parameters
    ----------
    norm : float
        Lambda.
    n : int
    trace, r : float
        Give one: the trace of the Gram matrix, or r with r^2 = sup K(x, x).

    References
    ----------
    H. Beigy. Kernel methods. Lecture slides, Sharif University of Technology, 2020.

    Examples
    --------
    >>> rademacher_bound(2.0, n=100, r=1.0)
    0.2
    """
    norm, n = number("norm", norm, 0), integer("n", n, 2)
    if (trace is None) == (r is None):
        raise ValueError("Give either trace or r.")
    if trace is None:
        return number("r", r, 0) * norm / math.sqrt(n)
    return norm * math.sqrt(number("trace", trace, 0)) / n


def rademacher_estimate(
    K: ArrayLike, norm: float = 1.0, n_draws: int = 1000, random_state: Seed = 0
) -> float:
    """The Monte Carlo mean of Lambda sqrt(sigma'K sigma) / n over random signs sigma.

    Parameters
    ----------
    K : positive semi-definite array of shape (n, n)
    norm : float, default 1
        Lambda.
    n_draws : int, default 1000
    random_state : int or generator, default 0

    Examples
    --------
    >>> round(rademacher_estimate(np.eye(100), norm=2.0), 3)
    0.2
    """
    norm, rng = number("norm", norm, 0), np.random.default_rng(random_state)
    gram, total = geometry.psd_matrix(K), 0.0
    for part in spans(integer("n_draws", n_draws), 1000):
        sigma = rng.choice([-1.0, 1.0], (part.stop - part.start, len(gram)))
        total += np.sqrt(np.maximum(np.sum(sigma @ gram * sigma, axis=1), 0)).sum()
    return float(norm * total / (n_draws * len(gram)))


def margin_bound(
    margins: ArrayLike,
    norm: float,
    rho: float,
    delta: float = 0.05,
    *,
    trace: float | None = None,
    r: float | None = None,
) -> float:
    """A bound on the true error rate: ramp loss + (2 / rho) `rademacher_bound` + confidence.

    The ramp loss is mean clip(1 - margin / rho, 0, 1). The confidence term is
    sqrt(ln(1 / delta) / 2n) with ``r``, and 3 sqrt(ln(2 / delta) / 2n) with ``trace``.

    Parameters
    ----------
    margins : array of shape (n,)
        y_i f(x_i) on the training points.
    norm, trace, r
        As in `rademacher_bound`.
    rho : float
    delta : float in (0, 1), default 0.05

    References
    ----------
    H. Beigy. Kernel methods. Lecture slides, Sharif University of Technology, 2020.

    Examples
    --------
    >>> round(margin_bound([1.0] * 10_000, norm=2.0, rho=1.0, r=1.0), 3)
    0.052
    """
    values, rho = vector("margins", margins, signed=True), positive("rho", rho)
    n = len(values)
    complexity = 2 / rho * rademacher_bound(norm, n, trace=trace, r=r)
    confidence = log_odds(delta) if trace is None else 9 * log_odds(delta, 2)
    ramp = float(np.clip(1 - values / rho, 0, 1).mean())
    return ramp + complexity + math.sqrt(confidence / (2 * n))
