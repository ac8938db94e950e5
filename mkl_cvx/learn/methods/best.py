"""The best single kernel."""

from typing import ClassVar

import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats
from mkl_cvx.learn.task import Method, Task


class BestKernel(Method):
    """All weight on the one kernel whose SVM has the best cross-validated accuracy.

    If C is tuned too, the kernel is chosen at C = 1, and C is then tuned for it.

    Parameters
    ----------
    index : int, optional
        Take this kernel, and skip the choice.
    """

    # libsvm is very slow on a useless kernel at a large C.
    _screens_first: ClassVar[bool] = True

    def __init__(self, index: int | None = None) -> None:
        self.index = index

    def candidates(self, task: Task) -> list[Method]:
        return [BestKernel(k) for k in range(len(task.names))] if self.index is None else [self]

    def learn(self, task: Task) -> Floats:
        p = len(task.names)
        if integer("index", self.index, 0) >= p:
            raise ValueError(f"index must be below the number of kernels, {p}; got {self.index}.")
        return np.where(np.arange(p) == self.index, 1.0, 0.0)
