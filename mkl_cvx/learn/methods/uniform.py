"""The plain average of the kernels."""

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.learn.task import Method, Task


class Uniform(Method):
    """mu_k = 1 / p: the baseline that every method must beat."""

    def learn(self, task: Task) -> Floats:
        return np.full(len(task.names), 1 / len(task.names))
