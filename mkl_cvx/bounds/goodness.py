"""Kernel goodness: guaranteed by the pair risk, or measured on data.

A kernel is (epsilon, gamma)-good if a predictor f of norm at most 1 in its feature space has
E max(0, 1 - y f(x) / gamma) <= epsilon.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import choice, number, positive, vector
from mkl_cvx.data.labels import binary_signs
from mkl_cvx.kernels import geometry
from mkl_cvx.solvers import Goodness
from mkl_cvx.solvers.conic import backend


class KernelGoodness(NamedTuple):
    """A hinge loss of at most epsilon is attainable at margin gamma."""

    epsilon: float
    gamma: float


def kernel_goodness(
    risk: float, mu: ArrayLike, kappa: ArrayLike, *, w_bound: float = 1.0, form: str = "corrected"
) -> KernelGoodness:
    """A true pair risk of at most ``risk`` makes K_mu (risk, 1 / (W sqrt(mu.kappa)))-good.

    This assumes two classes and positive semi-definite kernels.

    Parameters
    ----------
    risk : float
        A bound on the true risk, such as the sample risk plus `generalization_gap`.
    mu, kappa : non-negative arrays of shape (p,)
    w_bound : float, default 1
        W, a bound on |w|, if the risk is that of the weighted variant.
    form : {"corrected", "printed"}
        "printed" reproduces the note's margin 1 / (W mu.kappa), which is NOT valid below
        mu.kappa = 1.

    References
    ----------
    Generalization guarantees for a binary classification framework for two-stage multiple kernel
    learning.

    Examples
    --------
    >>> kernel_goodness(0.3, mu=[1.0, 3.0], kappa=[1.0, 1.0])
    KernelGoodness(epsilon=0.3, gamma=0.5)
    """
    choice("form", form, ("corrected", "printed"))
    size = largest_margin(mu, kappa)
    spread = positive("w_bound", w_bound) * (math.sqrt(size) if form == "corrected" else size)
    return KernelGoodness(number("risk", risk, 0), 1 / spread if spread else math.inf)


def measure_goodness(K: ArrayLike, y: ArrayLike, gamma: float) -> Goodness:
    """Minimise mean_i max(0, 1 - y_i f(x_i) / gamma) over predictors with ||f|| <= 1 and no bias.

    This is the goodness on the sample itself, so it is optimistic for new points.

    Parameters
    ----------
    K : positive semi-definite array of shape (n, n)
    y : n labels of two classes
    gamma : float

    Returns
    -------
    Goodness
        Its ``w`` gives the predictor f = sum_j w_j K(., x_j).

    Examples
    --------
    >>> y = np.array([1, -1, 1, -1])
    >>> round(measure_goodness(np.outer(y, y), y, gamma=2).epsilon, 3)
    0.5
    """
    gamma = positive("gamma", gamma)
    backend.check_size(np.size(y), np.size(y) // 4, "Measuring goodness", "Use fewer points.")
    gram = geometry.psd_matrix(K)
    n, signs = len(gram), binary_signs(y, len(gram))
    values, vectors = np.linalg.eigh(gram)
    keep = values > 1e-12 * values[-1]
    if not keep.any():
        return Goodness(1.0, 1.0, np.zeros(n))
    vectors, roots = vectors[:, keep], np.sqrt(values[keep])
    f, hinge = cp.Variable(len(roots)), cp.Variable(n, nonneg=True)
    constraints = [hinge >= 1 - (signs[:, None] * vectors * roots / gamma) @ f, cp.norm(f, 2) <= 1]
    backend.minimize(cp.Problem(cp.Minimize(cp.sum(hinge)), constraints))
    found = np.asarray(f.value)
    w = vectors @ (found / roots) / max(1.0, float(np.linalg.norm(found)))
    epsilon = float(np.maximum(1 - signs * (gram @ w) / gamma, 0).mean())
    alpha = np.clip(np.asarray(constraints[0].dual_value), 0, 1) / n
    lower = alpha.sum() - math.sqrt(max(0, (alpha * signs) @ gram @ (alpha * signs))) / gamma
    return Goodness(epsilon, min(epsilon, float(lower)), w)


def largest_margin(mu: ArrayLike, kappa: ArrayLike) -> float:
    """mu.kappa, in which a kernel of zero weight may be unbounded."""
    weights, bounds = vector("mu", mu), np.array(kappa, dtype=float, ndmin=1)
    if bounds.shape == weights.shape:
        bounds[(weights == 0) & (bounds == np.inf)] = 0
    return float(weights @ vector("kappa", bounds, len(weights)))
