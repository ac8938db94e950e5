"""The combination with the highest centred alignment."""

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.learn.methods.align import centered_problem, unit
from mkl_cvx.learn.task import Method, Task
from mkl_cvx.solvers.core.qp import nonnegative_qp


class AlignF(Method):
    """Minimise v'Mv - 2 v'a over v >= 0, with M_kl = <K_k, K_l>_F and a_k = <K_k, Y>_F.

    The kernels are centred, and Y_ij is 1 for the same class and 0 otherwise. This is "alignf" of
    Cortes, Mohri and Rostamizadeh. The weights are v at unit L2 norm.
    """

    _reads_stack = True

    def learn(self, task: Task) -> Floats:
        kernels, target = centered_problem(task)
        M = kernels @ kernels.T
        sizes = np.sqrt(np.where(M.diagonal() > 0, M.diagonal(), 1))
        # The ridge lets duplicate kernels share a weight.
        M = M / np.outer(sizes, sizes) + 1e-12 * np.eye(len(M))
        return unit(nonnegative_qp(M, -(kernels @ target) / sizes, np.zeros(len(M))) / sizes)
