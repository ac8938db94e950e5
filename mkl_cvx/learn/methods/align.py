"""Weights from each kernel's own centred alignment with the labels."""

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.learn.task import Method, Task


class Align(Method):
    """mu_k proportional to <K_k, Y>_F / ||K_k||_F, with K_k centred, and 0 if that is negative.

    Y_ij is 1 for the same class and 0 otherwise; in regression, the product of the standardised
    outputs. This is "align" of Cortes, Mohri and Rostamizadeh. The weights have unit L2 norm.
    """

    _reads_stack = True

    def learn(self, task: Task) -> Floats:
        kernels, target = centered_problem(task)
        sizes = np.sqrt(np.einsum("kt,kt->k", kernels, kernels))
        return unit(np.maximum(kernels @ target, 0) / np.where(sizes > 0, sizes, 1))


def centered_problem(task: Task) -> tuple[Floats, Floats]:
    """The centred kernels as rows of shape (p, n^2), and the flat target.

    Each entry is multiplied by the root of its pair's weight, which is 0 within a group.
    """
    K, outcomes, scaling = np.moveaxis(task.K, -1, 0), task._outcomes, task._training.scaling
    z, w, groups = outcomes.embedding(), outcomes.point_weights, outcomes.groups
    if scaling.center and scaling.normalize != "diagonal" and w is None and groups is None:
        return K.reshape(len(K), -1), (z @ z.T).ravel()
    w = np.ones(len(z)) if w is None else w
    shares, roots = w / w.sum(), np.sqrt(np.outer(w, w))
    if groups is not None:
        roots *= groups[:, None] != groups
    K, z = K - (shares @ K)[:, None], z - shares @ z
    K -= (K @ shares)[..., None]
    K *= roots
    return K.reshape(len(K), -1), (z @ z.T * roots).ravel()


def unit(mu: Floats) -> Floats:
    """Scale to unit L2 norm, unless zero."""
    return mu / float(np.linalg.norm(mu) or 1)
