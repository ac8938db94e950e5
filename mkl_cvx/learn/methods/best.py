"""The best single kernel."""

import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats
from mkl_cvx.learn.selection import Screening, Validation, middle
from mkl_cvx.learn.task import Method, Task


class BestKernel(Screening):
    """All weight on the one kernel whose machine has the best cross-validated score.

    If C is tuned too, the kernel is chosen at C = 1, and C is then tuned for it.

    Parameters
    ----------
    index : int, optional
        Take this kernel, and skip the choice.
    """

    def __init__(self, index: int | None = None) -> None:
        self.index = index

    def candidates(self, task: Task) -> list[Method]:
        return [BestKernel(k) for k in range(len(task.names))] if self.index is None else [self]

    def screen(self, validation: Validation) -> tuple[list[Method], str]:
        candidates, settings = self.candidates(validation.task), validation.settings
        if min(len(candidates), len(settings)) == 1:
            return candidates, ""
        # libsvm is very slow on a useless kernel at a large C.
        best = validation.table(candidates, [middle(settings)]).round(12).argmax()
        return [candidates[best]], f"Kernel {validation.task.names[best]} validated best alone."

    def learn(self, task: Task) -> Floats:
        p = len(task.names)
        if integer("index", self.index, 0) >= p:
            raise ValueError(f"index must be below the number of kernels, {p}; got {self.index}.")
        return np.where(np.arange(p) == self.index, 1.0, 0.0)
