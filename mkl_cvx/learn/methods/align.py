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
    """The centred kernels as rows of shape (p, n^2), and the flat target."""
    K = np.moveaxis(task.K, -1, 0)
    scaling = task._training.scaling
    if not scaling.center or scaling.normalize == "diagonal":
        K = K - K.mean(axis=1, keepdims=True)
        K -= K.mean(axis=2, keepdims=True)
    z = task._outcomes.embedding()
    return K.reshape(len(K), -1), (z @ z.T).ravel()


def unit(mu: Floats) -> Floats:
    """Scale to unit L2 norm, unless zero."""
    return mu / float(np.linalg.norm(mu) or 1)
