"""The method for thousands of kernels in use, which needs no matrix of kernels by kernels.

It seeks the saddle point of penalty(x) + sum_t c_t (level(u_t) - u_t m_t), one pass for each step.
The steps are Chambolle and Pock's, reflected, averaged with an anchor (Halpern's iteration), and
restarted whenever they have shrunk enough. All that is stored is a few numbers for each row. For
the hinge with a quadratic penalty, `polish` finds the last digits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mkl_cvx._typing import Floats
from mkl_cvx.execution import progress
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.methods import polish
from mkl_cvx.solvers.problem import Outcome, Problem, Solver
from mkl_cvx.solvers.risks.pairs import RowRisk
from mkl_cvx.solvers.risks.row_bounds import Listed

_FIRST_STEPS = 10
# From this many steps on, the method gives up if doubling them has not halved the gap.
_PATIENCE = 3000
# A step is bound by memory: for each kernel value, it takes as long as so many multiplications.
_PASS_COST = 10
_HALVINGS = 45


def run(problem: Problem, start: Floats | None) -> Outcome:
    """Rounds of ever more steps, each followed by an attempt at a proof."""
    certificate, limits = problem.certificate, problem.limits
    saddle = _Saddle(problem, problem.terms.origin if start is None else start)
    steps, tried, gaps = 0, 0, [np.inf] * 3
    polishes = problem.terms.closed_form and saddle.rows.loss.kink is not None
    while not certificate.done:
        count = max(_FIRST_STEPS, steps // 3)
        with limits.timing("first order"):
            _iterate(saddle, count, limits)
        x, margins, u, g = saddle.last
        certificate.add_point(x)
        certificate.add_multipliers([Listed(u, margins)], x)
        limits.count()
        certificate.record()
        certificate.check_runaway(*certificate.best[:2])
        steps += count
        # Polish once the steps since the last try have cost about as much as it will.
        spent = _PASS_COST * (steps - tried) * len(u) * len(g)
        due = spent > polish.cost(int(np.count_nonzero(x)), int(np.count_nonzero(u % 1)))
        if polishes and due and steps >= 2 * tried + 4 * _FIRST_STEPS and not certificate.done:
            saddle.release()
            with limits.timing("polish"):
                polish.polish(problem, x, margins, u, g)
            tried = steps
        gaps.append(certificate.gap)
        if steps >= _PATIENCE and not gaps[-1] < gaps[-4] / 2:
            return Outcome.STALLED
    if not problem.terms.closed_form:
        problem.snap()
    return Outcome.DONE


def _iterate(saddle: "_Saddle", count: int, limits: Limits) -> None:
    """Take some steps, the last of them exact."""
    with progress(count, "first order" + limits.deadline.note, unit="step") as bar:
        for left in range(count)[::-1]:
            saddle.step(exact=not left)
            if limits.reached:
                return
            bar.update()


def _refusal(problem: Problem) -> str | None:
    terms = problem.statement.risks
    if not problem.statement.has_one_plain_risk or problem.statement.on_points:
        return "this problem: it takes one risk of a variable, on pairs, added to the objective"
    if not terms[0].loss.separable:
        return f"the loss {terms[0].loss!r}: it takes a loss of each margin alone"
    return None


PRIMAL_DUAL = Solver("primal_dual", run, _refusal, warm_starts=True)


class _State(NamedTuple):
    """A point and multipliers u = alpha / c, with the margins and g = A'alpha that they give."""

    x: Floats
    margins: Floats
    u: Floats
    g: Floats


class _Saddle:
    """The iteration; ``last`` is the end of its last step."""

    def __init__(self, problem: Problem, x: Floats) -> None:
        (rows,), scale = problem.risks, problem.terms.scale
        assert isinstance(rows, RowRisk)
        self.problem, self.rows, weight = problem, rows, problem.statement.risks[0].weight
        parts = rows.map(
            lambda b: np.array([weight * b.weights, b.margins(x), _lengths(b, scale)]), "rows"
        )
        self._scale, (self.weights, margins, lengths) = scale, np.hstack(list(parts))
        mean = float(self.weights @ lengths) or 1.0
        self._paces = 1 / np.maximum(lengths / mean, 0.1)  # a long row takes short steps
        # Too long a step is soon noticed. The balance is the multipliers' step over the weights'.
        self._length, self._balance = (mean / min(len(lengths), len(scale))) ** -0.5, 1.0
        self.last = self._exact = _State(x, margins, np.zeros(len(margins)), np.zeros(len(scale)))
        self._state = self._anchor = self.last
        self._steps, self._since, self._first, self._previous = 0, 0, 0.0, 0.0
        self._copy: NDArray[np.float32] | None = None

    def step(self, exact: bool) -> None:
        """Take a step. Unless it is ``exact``, it may use rows in single precision."""
        state, scale = self._state, self._scale
        primal, dual = self._length / self._balance, self._length * self._balance * self._paces
        step = self.problem.terms.proximal(state.x, state.g, scale**2 / primal)
        self.problem.certificate.add_ray(step.ray)
        x = self.problem.statement.clipped(state.x + step.d)
        exact = exact or 4 * len(self.weights) * len(scale) > self.rows.memory
        self.last = end = self._exact_pass(x, dual) if exact else self._quick_pass(x, dual)

        dx, du = (end.x - state.x)[: len(scale)], end.u - state.u
        size = np.sum((dx * scale) ** 2) / primal + self.weights @ (du * du / dual)
        coupling = 2 * float(dx @ (end.g - state.g))
        self._steps += 1
        if abs(coupling) > 0.95 * size > 1e-26:
            self._length *= max(0.8 * size / abs(coupling), 0.2)
            self._anchor, self._since = state, 0
        else:
            self._advance(end, math.sqrt(max(size + coupling, 0)))

    def release(self) -> None:
        """Give up the copy of the rows, to make room."""
        self._copy = None

    def _advance(self, end: _State, residual: float) -> None:
        self._first = self._first if self._since else residual
        self._since += 1
        stalled = self._previous < residual < 0.8 * self._first
        due = residual < 0.2 * self._first or stalled or self._since > 0.36 * self._steps
        self._previous = residual
        if self._since < 5 or not due:
            t, parts = self._since / (self._since + 1), (end, self._state, self._anchor)
            self._state = _State(
                *(t * (2 * a - b) + (1 - t) * c for a, b, c in zip(*parts, strict=True))
            )
            return
        moved = np.linalg.norm((end.x - self._anchor.x)[: len(self._scale)] * self._scale)
        turned = math.sqrt(self.weights @ ((end.u - self._anchor.u) ** 2 / self._paces))
        if moved > 0 and turned > 0:  # let both sides have equally far to go
            self._balance = math.sqrt(self._balance * turned / moved)
        self._state, self._anchor, self._since = end, end, 0

    def _exact_pass(self, x: Floats, dual: Floats) -> _State:
        margins, u, g = np.empty(len(dual)), np.empty(len(dual)), np.zeros(len(self._scale))
        for span, block in self.rows.blocks():
            margins[span] = block.margins(x)
            u[span] = self._multipliers(span, margins[span], dual[span])
            g += block.row_sum(self.weights[span] * u[span])
        self._exact = _State(x, margins, u, g)
        return self._exact

    def _quick_pass(self, x: Floats, dual: Floats) -> _State:
        """In single precision, which spoils only the change since the last exact pass."""
        scale, known = self._scale, self._exact
        if self._copy is None:
            copy = np.empty((len(dual), len(scale)), np.float32)
            for span, block in self.rows.blocks():
                np.divide(block.values, scale, out=copy[span], casting="same_kind")
                if block.factors is not None:
                    copy[span] *= block.factors[:, None].astype(np.float32)
            self._copy = copy
        change = ((x - known.x)[: len(scale)] * scale).astype(np.float32)
        margins = known.margins + self._copy @ change
        u = self._multipliers(slice(None), margins, dual)
        change = (self.weights * (u - known.u)).astype(np.float32)
        return _State(x, margins, u, known.g + scale * (change @ self._copy))

    def _multipliers(self, span: slice, margins: Floats, dual: Floats) -> Floats:
        """The new u is minus the loss's slope at z, where z = ahead + (new u - u) / dual."""
        loss, slopes = self.rows.loss, self.rows.pieces.slopes
        ahead, u = 2 * margins - self._state.margins[span], self._state.u[span]
        if loss.kink is not None:
            return np.clip(u + dual * (loss.kink - ahead), 0, 1)

        def excess(z: Floats) -> Floats:
            return np.nan_to_num(z - ahead + (slopes(z) + u) / dual)

        with np.errstate(over="ignore", invalid="ignore"):
            reach = np.minimum(np.abs(excess(ahead)), 1e3 * (1 + np.abs(ahead)))
            z = ahead
            for _ in range(_HALVINGS // 2 if loss.offers("curvature") else _HALVINGS):
                z = z - np.sign(excess(z)) * (reach := reach / 2)
        return -slopes(z)


def _lengths(block: Block, scale: Floats) -> Floats:
    """The squared length of each row, in the terms' units."""
    squares: Floats = np.einsum("tk,tk,k->t", block.values, block.values, scale**-2.0)
    return squares if block.factors is None else squares * block.factors**2
