"""The natural size of each variable, so that no kernel's unit can matter to a solver."""

import math

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.model.bound import BoundProgram

# A weight whose column is larger than this needs no test of how far the other terms let it go.
_TINY = 0.01


class Units:
    """Each weight's unit is the move that changes the margins or the penalty by about 1.

    Attributes
    ----------
    spread : array of shape (columns,)
        The size of each column of the rows.
    scale : array of shape (columns,)
        One over each unit.
    """

    def __init__(self, program: BoundProgram, spread: Floats, start: Floats) -> None:
        self.spread = spread
        if (form := program.quadratic) is not None:
            self.scale = np.maximum(spread, math.sqrt(form.l2) or np.abs(form.linear))
            self.scale[self.scale == 0] = 1
            return
        self.scale = np.where(spread > 0, spread, 1 / max(1.0, float(np.abs(start).max())))
        for k in np.flatnonzero(self.scale < _TINY).tolist():
            self.scale[k] = 1 / _reach(program, start, k, 1 / self.scale[k])

    def at(self, x: Floats) -> Floats:
        """The units near a point, which may lie far beyond the natural sizes."""
        return np.asarray(np.maximum(1 / self.scale, np.abs(x[: len(self.scale)])))


def _reach(program: BoundProgram, start: Floats, k: int, most: float) -> float:
    """How far, up to ``most``, entry k can grow before the penalty or a constraint objects."""
    penalty, size = program.penalty(start), max(1.0, float(np.abs(start).max()))

    def tolerated(step: float) -> bool:
        x = start.copy()
        x[k] += step
        rise = program.penalty(x) - penalty
        return rise <= max(1.0, abs(penalty)) and program.violation(x) <= size

    if tolerated(most):
        return most
    least = 1.0
    while most > 4 * least:
        middle = math.sqrt(least * most)
        least, most = (middle, most) if tolerated(middle) else (least, middle)
    return least
