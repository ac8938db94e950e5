"""The main method: Newton's method on the risks, with their kinks smoothed by multipliers.

The problem is a `Statement`: some risks R_j, and a penalty and constraints, the *terms*, which hold
no rows. Each risk has a `Model`, in which every hinge max(0, r) is replaced by its augmented
Lagrangian, for a multiplier u in [0, 1] and a width h:

    v r - h (v - u)^2 / 2,    where v = clip(u + r / h, 0, 1).

That has a gradient, and a Hessian from the few rows with 0 < v < 1. One round of `_descend` is:

1. **Step.** Minimise the terms, kept exact, plus the models to second order. A risk that stands in
   a constraint is linearised there, and its Hessian is weighed by that constraint's multiplier.
   This is sequential quadratic programming.
2. **Prove**, once the step and the models' errors are below the tolerance. The multipliers v give
   a linear lower bound on each risk, from which the `Certificate` bounds the optimum.
3. **Search** along the step for the lowest point of the Lagrangian.
4. **Update**, once a step gains too little for the models to resolve: set u = v and narrow h. On a
   large space, the model also moves from a sample to the band of rows near the kinks.

Setting u = v makes the iterates converge to the exact optimum while h is still moderate. Tied rows
do no harm, as they only add curvature. A smooth loss has no hinges, and so needs no updates.

References
----------
R. T. Rockafellar, "Augmented Lagrangians and applications of the proximal point algorithm in convex
programming", Mathematics of Operations Research 1, 1976.

J. Nocedal and S. J. Wright, "Numerical optimization", Springer, 2006, chapters 17 and 18.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.problem import Outcome, Problem, Solver
from mkl_cvx.solvers.relaxation import Hint
from mkl_cvx.solvers.risks.band import TooManyTies
from mkl_cvx.solvers.risks.base import Line, Model, step_length
from mkl_cvx.solvers.statement import FEASIBLE
from mkl_cvx.solvers.terms import Blocks, Cut, Step, Subproblem

# The method gives up after so many steps; or failed steps and proofs; or raises of a cut's cap.
_MOST_STEPS, _MOST_FAILURES, _MOST_RAISES = 300, 5, 6
# The models' error aims at this share of the tolerance. That costs hardly a step more than the
# tolerance itself, and gives the weights another digit.
_AIM = 0.005
# A gain below this share of the tolerance is the noise of the subproblem's solver.
_NOISE = 1e-3
# The damping after an update, when many rows have just lost their curvature.
_DAMPING = 0.1


def run(problem: Problem, start: Floats | None) -> Outcome:
    """Solve from a point that is believed to be near the optimum, or else from zero."""
    try:
        outcome = _descend(_cold_start(problem) if start is None else _State(problem, start, True))
    except TooManyTies:
        return Outcome.TOO_LARGE
    if outcome is not Outcome.TOO_LARGE and not problem.terms.closed_form:
        problem.snap()
    return outcome


def _descend(state: "_State") -> Outcome:
    problem, failures, most_kernels = state.problem, 0, _most_kernels(state.problem)
    terms, certificate, limits = problem.terms, problem.certificate, problem.limits
    for _ in range(_MOST_STEPS):
        if failures > _MOST_FAILURES or state.raises > _MOST_RAISES or not state.is_finite:
            break
        # 1. Step.
        subproblem = state.subproblem()
        with limits.timing("newton"):
            step = terms.step(subproblem, most_kernels)
        if step is None:
            certificate.add_point(terms.repaired(state.x))
            return Outcome.TOO_LARGE
        certificate.add_ray(step.ray)
        if step.gain == np.inf:  # the subproblem had too little curvature to be solved
            state.damping, failures = max(1.0, 1e3 * state.damping), failures + 1
            continue
        limits.count(state.is_complete)
        state.accept(step)
        lines, true_errors = state.lines(step.d), np.zeros(len(state.models))
        accurate = state.is_complete and state.error <= state.aim * state.tol
        update = step.gain < state.resolution and not accurate

        # 2. Prove.
        if (accurate and state.is_stationary(lines)) or (state.is_complete and limits.reached):
            gap, converged = certificate.gap, step.gain < _NOISE * state.tol
            true_errors = _prove(state, subproblem, step, thorough=failures > 0)
            failures += not certificate.gap < gap / 2 and (converged or not terms.closed_form)
            misled = float(state.prices @ true_errors) > state.tol / 2 or not certificate.has_point
            update = converged or misled
        if certificate.done:
            return Outcome.DONE

        # 3. Search.
        t = state.search(step, lines, accurate)
        failures += t == 0 and accurate and step.gain > state.tol

        # 4. Update.
        if update or (t == 0 and not accurate):
            state.update(true_errors)
            if state.objective_is_known:
                certificate.add_point(state.x)
                certificate.record()
    if state.is_finite:
        certificate.check_runaway(*certificate.add_point(terms.repaired(state.x))[:2])
    return Outcome.DONE if certificate.done else Outcome.STALLED


class _State:
    """The iterate: a point x, and each risk's model there.

    Attributes
    ----------
    prices : array with an entry for each risk
        Its multiplier in the Lagrangian: its weight, plus that of its cut if it has one.
    caps : array with an entry for each cut
        A linearised constraint may have no solution, so it can be broken at this price.
    damping : float
        From 0 to 1, how much curvature the rows near a kink get before they reach it.
    """

    def __init__(self, problem: Problem, x: Floats, warm: bool) -> None:
        self.problem, self.risks, self.x = problem, problem.statement.risks, x
        pairs = zip(problem.risks, self.risks, strict=True)
        self.models: list[Model] = [risk.model(term.at(x), warm) for risk, term in pairs]
        self.weights = np.array([risk.weight for risk in self.risks])
        self.cut = np.flatnonzero([risk.epigraph is not None for risk in self.risks])
        self.epigraphs = [risk.epigraph for risk in self.risks if risk.epigraph is not None]
        self.prices = np.where(self.weights > 0, self.weights, 1 / max(len(self.cut), 1))
        self.last_prices = self.prices
        self.damping, self.gain, self.aim, self.raises = _DAMPING, np.inf, _AIM, 0
        sizes = np.array([abs(self.models[j].value) or 1.0 for j in self.cut])
        self.caps = 100 * max(self.unit, abs(problem.statement.penalty(x))) / sizes

    def subproblem(self) -> Subproblem:
        """The terms plus the models to second order, with a cut for each risk in a constraint."""
        models, prices, tol, damping = self.models, self.prices, self.tol, self.damping
        # Aiming a little inside a constraint makes the true risk meet it too.
        margins = tol / (20 * max(len(self.cut), 1) * self._guarded_prices)
        cuts = []
        for j, epigraph, cap in zip(self.cut, self.epigraphs, self.caps, strict=True):
            margin = min(margins[j], 1e-6 * abs(models[j].value))
            value = models[j].value + max(margin - FEASIBLE / 2, 0)
            cuts.append(
                Cut(
                    epigraph,
                    self.risks[j].columns,
                    self.risks[j].argument.pulled(models[j].g),
                    value,
                    cap,
                )
            )

        def hessian(columns: Ints) -> Blocks:
            where, blocks = np.full(self.problem.statement.columns, -1), []
            where[columns] = np.arange(len(columns))
            for risk, model, price in zip(self.risks, models, prices, strict=True):
                if len(own := np.flatnonzero(where[risk.columns] >= 0)):
                    H = price * risk.argument.hessian(
                        partial(model.hessian, damping=min(damping, 1)), own
                    )
                    blocks.append((where[risk.columns[own]], H))
            return blocks

        curvature = float(prices @ [model.curvature for model in models]) / len(models)
        ridge = (1e-10 + 1e-5 * damping) * curvature
        goal = _NOISE * max(min(self.gain, self.resolution, self.unit / 100), tol)
        return Subproblem(self.x, self.g(self.weights), cuts, hessian, ridge, self.unit, goal)

    def accept(self, step: Step) -> None:
        """Take on a step's multipliers. A cut that holds may cost ten times as much next time."""
        self.last_prices, self.prices, self.gain = self.prices, self.prices_of(step), abs(step.gain)
        held = step.prices < 0.99 * self.caps
        self.caps[held] = np.maximum(self.caps, 10 * step.prices)[held]

    def predicted(self, step: Step) -> list[Line]:
        """The lines at whose ends the multipliers make the Lagrangian stationary.

        The step weighed each Hessian by the last price, and each gradient by the new one.
        """
        prices = self.prices_of(step)
        ratios = self.last_prices / np.maximum(prices, self.last_prices / 10 + 1e-300)
        parts = zip(self.models, self.risks, ratios, strict=True)
        return [model.line(ratio * risk.argument.along(step.d)) for model, risk, ratio in parts]

    def is_stationary(self, lines: Sequence[Line]) -> bool:
        """Whether the multipliers that a step predicts are worth an attempt at a proof."""
        if not self.gain < self.tol / 5:
            return False
        if self.problem.terms.closed_form:  # an attempt costs next to nothing
            return True
        # They are stationary only if the step saw the true Hessian, and kept them in [0, 1].
        undamped = not self.damping or all(model.resolution is None for model in self.models)
        clipped = float(self.prices @ [line.clipped for line in lines])
        return undamped and (clipped < self.tol / 100 or self.gain < _NOISE * self.tol)

    def search(self, step: Step, lines: Sequence[Line], accurate: bool) -> float:
        """Move to the lowest point of the Lagrangian along a step, and adapt the damping."""
        d, prices, bend = step.d, self.prices, self.problem.terms.bend(step.d)
        # A penalty whose curvature is not known is taken as its chord.
        rise = step.rise - float(step.prices @ d[self.epigraphs])

        def slope(t: float) -> float:
            parts = (
                price * line.slope(t) for price, line in zip(prices, lines, strict=True) if price
            )
            return rise + bend * (t - 0.5) + float(sum(parts))

        g = self.g(prices)
        t = step_length(slope, rise - bend / 2 - float(g @ d[: len(g)]), flat=0.2)
        if t:
            self.x, self.models = self.x + t * d, [line.at(t) for line in lines]
        last = accurate and not 0 < t <= 0.5 and self.gain < self.tol / 10
        if last or self.gain < _NOISE * self.tol:  # the proof needs an undamped step
            self.damping = 0.0
        elif t < 0.3:  # with fewer curved rows than kernels, the model overshoots
            self.damping = float(np.clip(10 * self.damping, 0.03, 1))
        elif t == 1:
            self.damping = self.damping / 10 if self.damping > 2e-3 else 0.0
        return t

    def update(self, true_errors: Floats) -> None:
        """Move every model on, and raise the cap of each cut that was broken."""
        if self.is_complete and self.error < self.tol:  # settle for less if the last digit is slow
            self.aim = min(2 * self.aim, 0.5)
        goals = self.aim * self.tol / (2 * len(self.models) * self._guarded_prices)
        triples = zip(self.models, goals, true_errors, strict=True)
        self.models = [model.updated(goal, error) for model, goal, error in triples]
        broken = (self.prices - self.weights)[self.cut] > 0.99 * self.caps
        self.caps[broken] *= 100
        self.raises += bool(broken.any())
        if self.gain > _NOISE * self.tol or self.error > self.tol or not self.is_complete:
            self.damping = max(self.damping, _DAMPING)

    def g(self, factors: Floats) -> Floats:
        """Minus the gradient of the models, each times a factor."""
        total = np.zeros(self.problem.statement.columns)
        for risk, model, factor in zip(self.risks, self.models, factors, strict=True):
            total[risk.columns] += factor * risk.argument.pulled(model.g)
        return total

    def prices_of(self, step: Step) -> Floats:
        prices = self.weights.copy()
        prices[self.cut] += step.prices
        return prices

    def lines(self, d: Floats) -> list[Line]:
        return [
            m.line(risk.argument.along(d)) for m, risk in zip(self.models, self.risks, strict=True)
        ]

    @property
    def error(self) -> float:
        """What the smoothing would cost a bound."""
        return float(self.prices @ [model.error for model in self.models])

    @property
    def resolution(self) -> float:
        """The gain below which a step is not worth taking before an update."""
        pairs = zip(self.prices, self.models, strict=True)
        given = [price * model.resolution for price, model in pairs if model.resolution is not None]
        return max(sum(given), _NOISE * self.tol) if given else np.inf

    @property
    def unit(self) -> float:
        """What the tolerance is a share of."""
        if not (certificate := self.problem.certificate).relative:
            return 1.0
        values = [model.value for model in self.models]
        objective = self.problem.statement.penalty(self.x) + float(self.weights @ values)
        return certificate.unit(objective, values)

    @property
    def tol(self) -> float:
        return self.problem.limits.tol * self.unit

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(model.value) for model in self.models)

    @property
    def is_complete(self) -> bool:
        return all(model.complete for model in self.models)

    @property
    def objective_is_known(self) -> bool:
        """Whether the objective at x costs no pass over the rows."""
        pairs = zip(self.problem.risks, self.risks, strict=True)
        return all(risk.knows(term.at(self.x)) for risk, term in pairs)

    @property
    def _guarded_prices(self) -> Floats:
        """A constraint that is slack now may yet bind, so its risk still needs some accuracy."""
        return np.asarray(np.maximum(self.prices, 1e-3 * self.prices.max() + 1e-300))


def _prove(state: _State, subproblem: Subproblem, step: Step, thorough: bool) -> Floats:
    """Hand over a step's end and its multipliers. Returns each risk's excess over its bound."""
    problem, y = state.problem, state.x + step.d
    terms, certificate = problem.terms, problem.certificate
    with problem.limits.timing("proof"):
        step = terms.stationary(subproblem, step, thorough)
        multipliers = [line.multipliers() for line in state.predicted(step)]
        hint = None if step.cones is None else Hint(step.cones, state.prices_of(step))
        bounds = certificate.add_multipliers(multipliers, y, hint, thorough=thorough)
    point = certificate.add_point(terms.repaired(y), preferred=True)
    certificate.record()
    triples = zip(point.risks, bounds, state.risks, strict=True)
    return np.array([r.value - b.constant + b.g @ point.x[term.columns] for r, b, term in triples])


def _cold_start(problem: Problem) -> _State:
    """The origin, or the risks' guesses; but not a point with every kernel if few are needed."""
    terms, x = problem.terms, problem.terms.origin.copy()
    for risk, term in zip(problem.risks, problem.statement.risks, strict=True):
        if (guess := risk.guess()) is not None:
            counts = term.argument.pulled_sizes(np.abs(term.argument.along(np.ones(len(x)))))
            x[term.columns] = term.argument.pulled(guess) / (counts + (counts == 0))
    state = _State(problem, x if np.array_equal(x, terms.origin) else terms.repaired(x), False)
    if not state.is_finite:
        return state
    sparse = terms.sparse_start(state.x, state.g(state.prices), state.unit)
    return state if sparse is None else _State(problem, sparse, False)


def _most_kernels(problem: Problem) -> float:
    """The largest working set: what fits in memory, or where a first-order method is quicker."""
    term, memory = problem.statement.risks[0], min(risk.memory for risk in problem.risks)
    fitting = float((memory / 64) ** 0.5)
    if not problem.statement.has_one_plain_risk:  # no first-order method takes these
        return fitting
    # On the plain hinge, first-order steps cost next to nothing, unless the rows are many.
    plain = problem.terms.closed_form and term.loss.kink and not problem.certificate.relative
    return min(fitting, 1200, max(250, term.space.n_rows / 40) if plain else np.inf)


def _refusal(problem: Problem) -> str | None:
    if not problem.risks:
        return "a problem without a risk"
    for risk in problem.risks:
        if not risk.loss.separable:
            return f"the loss {risk.loss!r}: it takes a loss of each margin alone"
    return None


NEWTON = Solver("newton", run, _refusal, warm_starts=True)
