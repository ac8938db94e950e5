"""The machine at fixed weights: min over f and b of ||f||^2 / 2 + sum_i cost_i loss(m_i).

With f = K beta and the margins m = sign (f + b) + offset, its coefficients satisfy sum(beta) = 0
and beta = -cost sign loss'(m). Newton's method solves those equations. The loss's hinges are
smoothed by the method of multipliers, as on pairs; see `mkl_cvx.solvers.risks.hinges`.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline, OutOfTime
from mkl_cvx.solvers.risks.base import step_length
from mkl_cvx.solvers.risks.pieces import Pieces

_MOST_SWAPS, _MOST_STEPS = 20, 60
_CURVED, _FULL = 1, 2


class System:
    """Solves (K + diag(1 / D)) beta + b = right with sum(beta) = total, on the ``free`` points.

    D is the curvature of their weighted losses. The other points' coefficients do not respond.
    """

    def __init__(self, K: Floats, free: Ints, D: Floats) -> None:
        self.free, self.roots = free, np.sqrt(D)
        M = K if len(free) == len(K) else K.take(free, axis=0).take(free, axis=1)
        ridge = 1.0
        while True:  # rounding can make a huge K indefinite
            B = M * self.roots * self.roots[:, None]
            B.flat[:: len(B) + 1] += ridge
            self.factor, failed = dpotrf(B.T, lower=True, overwrite_a=True, clean=False)
            if not failed or ridge > 1e200:
                break
            ridge *= 30
        self.ones = self._forward(np.ones((len(free), 1)))[:, 0]

    def solve(self, right: Floats, total: float) -> tuple[Floats, float]:
        half = self._forward(right[:, None])[:, 0]
        bias = float((self.ones @ half - total) / (self.ones @ self.ones))
        back = dtrtrs(self.factor, half - bias * self.ones, lower=True, trans=1)[0]
        return self.roots * back, bias

    def whitened(self, V: Floats) -> Floats:
        """W with W'W = V'S V, where S maps a right side to its beta for a total of 0."""
        if not len(self.free):
            return V
        W = self._forward(V)
        return W - np.outer(self.ones, self.ones @ W / (self.ones @ self.ones))

    def _forward(self, V: Floats) -> Floats:
        if not len(self.free):
            return V
        return np.asarray(dtrtrs(self.factor, V * self.roots[:, None], lower=True)[0])


class Smoothed(NamedTuple):
    """One machine's losses, with multipliers u of shape (kinks, n) and a width for the hinges."""

    pieces: Pieces
    signs: Floats
    offsets: Floats
    costs: Floats
    u: Floats
    width: float

    def margins(self, f: Floats, bias: float) -> Floats:
        return self.signs * (f + bias) + self.offsets

    def multipliers(self, margins: Floats) -> Floats:
        """V = clip(u + slack / width, 0, 1), for each hinge."""
        return np.clip(self.u + (self.pieces.kinks[:, None] - margins) / self.width, 0, 1)

    def derivatives(self, margins: Floats, sides: Ints | None = None) -> tuple[Floats, Floats]:
        """The slope and the curvature of each point's loss, times its cost.

        Given ``sides``, each hinge is taken to be on that piece, wherever its margin lies.
        """
        pieces, v = self.pieces, self.u + (self.pieces.kinks[:, None] - margins) / self.width
        sides = _sides(v) if sides is None else sides
        slopes, curvatures = pieces.rest(margins)[1:] if pieces.curved else (pieces.slope, 0.0)
        slopes = slopes - pieces.jumps @ np.where(sides == _CURVED, v, sides == _FULL)
        curvatures = curvatures + pieces.jumps @ (sides == _CURVED) / self.width
        return self.costs * slopes, self.costs * curvatures


class Fit(NamedTuple):
    """A machine, its margins and its hinges' multipliers; and how it responds to a change in K."""

    beta: Floats
    bias: float
    margins: Floats
    v: Floats
    system: System


@np.errstate(over="ignore", invalid="ignore")
def fit(K: Floats, losses: Smoothed, start: Fit | None, deadline: Deadline) -> Fit:
    """The machine on a kernel; quickly, from one for a nearby kernel."""
    if deadline.remaining <= 0:
        raise OutOfTime
    if len(losses.pieces.kinks):
        if start is not None and (found := _by_swapping(K, losses, start)):
            return found
        if losses.width < losses.pieces.unit / 10:  # a wider smoothing is easier, and a good start
            start = fit(K, losses._replace(width=8 * losses.width), start, deadline)
            if found := _by_swapping(K, losses, start):
                return found
    return _by_descent(K, losses, start, deadline)


def _by_swapping(K: Floats, losses: Smoothed, start: Fit) -> Fit | None:
    """Guess each hinge's piece, solve, and move the wrong ones by one piece. It can cycle."""
    margins, sides, fewest, patience = start.margins, _sides(start.v), np.inf, 3
    for _ in range(_MOST_SWAPS):
        beta, bias, system = _newton_point(K, losses, margins, *losses.derivatives(margins, sides))
        before, margins = margins, losses.margins(K @ beta, bias)
        moves = np.sign(_sides(v := losses.multipliers(margins)) - sides)
        if not (len(system.free) and np.isfinite(margins).all()):
            return None
        if not (wrong := int(np.count_nonzero(moves))):
            if (
                not losses.pieces.curved
                or np.abs(margins - before).max() < 1e-6 * losses.pieces.unit
            ):
                return Fit(beta, bias, margins, v, system)
        elif (patience := 3 if wrong < fewest else patience - 1) < 0:
            return None
        sides, fewest = sides + moves, min(wrong or fewest, fewest)
    return None


def _by_descent(K: Floats, losses: Smoothed, start: Fit | None, deadline: Deadline) -> Fit:
    """Newton's method with a line search, which always converges."""
    signs, pieces = losses.signs, losses.pieces

    def objective(beta: Floats, bias: float) -> float:
        f = K @ beta
        return float(beta @ f / 2 + losses.costs @ pieces.loss.value(losses.margins(f, bias)))

    beta, bias = np.zeros(len(K)), 0.0
    if start is not None and objective(start.beta, start.bias) <= objective(beta, bias):
        beta, bias = start.beta, start.bias
    f = K @ beta
    slopes, D = losses.derivatives(margins := losses.margins(f, bias))
    for _ in range(_MOST_STEPS):
        if deadline.remaining <= 0:
            raise OutOfTime
        new, shifted, system = _newton_point(K, losses, margins, slopes, D, bias)
        step, db = new - beta, shifted - bias
        change = signs * ((df := K @ step) + db)
        rise, bend = float(step @ f), float(step @ df)

        def slope(t: float) -> float:
            total = rise + t * bend + losses.derivatives(margins + t * change)[0] @ change  # noqa: B023
            return float(total) if np.isfinite(total) else np.inf

        first = rise + float(slopes @ change)
        done = -first <= 1e-12 * (abs(float(beta @ f)) + abs(float(slopes @ (margins - 1))))
        t = 1.0 if done else step_length(slope, first, 0.1)
        beta, f, bias, before = beta + t * step, f + t * df, bias + t * db, (slopes, D)
        slopes, D = losses.derivatives(margins := losses.margins(f, bias))
        # The step was exact if the slopes have changed along it as the curvature said.
        predicted = before[0] + before[1] * change
        exact = np.abs(slopes - predicted).max() <= 1e-9 * np.abs(slopes).max()
        if done or t == 0 or (t == 1 and exact and len(system.free)):
            break
    return Fit(beta, bias, margins, losses.multipliers(margins), system)


def _newton_point(
    K: Floats, losses: Smoothed, margins: Floats, slopes: Floats, D: Floats, bias: float = 0.0
) -> tuple[Floats, float, System]:
    """The machine for the quadratic model of the losses around some margins."""
    free, beta = np.flatnonzero(1e-14 * D.max() < D), -losses.signs * slopes
    system, values = System(K, free, D[free]), losses.signs * (margins - losses.offsets)
    if not len(free):  # the losses are linear in the bias, so a line search must find its size
        reach = np.abs(margins).max() + np.abs(K @ beta).max() + losses.pieces.unit
        unbalanced = abs(beta.sum()) > 1e-13 * np.abs(beta).sum()
        return beta, bias + np.sign(beta.sum()) * reach * unbalanced, system
    pulls, beta[free] = beta[free], 0
    beta[free], bias = system.solve((values - K @ beta)[free] + pulls / D[free], -beta.sum())
    return beta, bias, system


def _sides(v: Floats) -> Ints:
    """The piece of each smoothed hinge: 0 where it is flat, then `_CURVED`, then `_FULL`."""
    return (v > 0).astype(np.intp) + (v >= 1)
