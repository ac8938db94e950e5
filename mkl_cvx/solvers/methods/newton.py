"""The main method: Newton's method on the risks, with their kinks smoothed by multipliers.

The problem is a `Statement`. It has risks R_j, which sum a loss over the rows of data, and *terms*:
the penalty and constraints. Each risk has a `Model`, in which every hinge max(0, r) is replaced by
its augmented Lagrangian, for a multiplier u in [0, 1] and a width h:

    v r - h (v - u)^2 / 2,    where v = clip(u + r / h, 0, 1).

That has a gradient, and a Hessian from the few rows with 0 < v < 1. A risk that is not simply added
to the objective has a constraint R_j(x) <= t_j, which is treated in the same way (`Epigraphs`).
One round of `_descend` is:

1. **Step.** Minimise the terms, kept exact, plus the models to second order. This is a proximal
   Newton step, on a working set of kernels.
2. **Prove**, once the step and the models' errors are below the tolerance. The multipliers v give
   a linear lower bound on each risk, from which the `Certificate` bounds the optimum.
3. **Search** along the step for the lowest point of the augmented Lagrangian.
4. **Update**, once a step's predicted decrease is below the smoothing error: set u = v and narrow
   h. On a large space, the model also moves from a sample to the band of rows near the kinks.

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
from mkl_cvx.solvers.methods.epigraphs import Epigraphs
from mkl_cvx.solvers.problem import Outcome, Problem, Solver
from mkl_cvx.solvers.relaxation import Hint
from mkl_cvx.solvers.risks.band import TooManyTies
from mkl_cvx.solvers.risks.base import Line, Model, step_length
from mkl_cvx.solvers.terms import Blocks, Step, Subproblem

# The method gives up after so many steps, or after so many failed steps and proofs.
_MOST_STEPS, _MOST_FAILURES = 300, 5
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
        if failures > _MOST_FAILURES or state.seems_infeasible or not state.is_finite:
            break
        # 1. Step.
        subproblem = state.subproblem()
        with limits.timing("newton"):
            step = terms.step(subproblem, most_kernels)
        if step is None:
            certificate.add_point(terms.repaired(state.x))
            return Outcome.TOO_LARGE
        certificate.add_ray(step.ray)
        if not -state.unit / 1000 < step.gain < np.inf:  # the subproblem's solver has failed
            state.damping, failures = max(1.0, 1e3 * state.damping), failures + 1
            continue
        limits.count(state.is_complete)
        state.v, state.gain = step.prices, abs(step.gain)
        lines, true_errors = state.lines(step.d), np.zeros(len(state.models))
        accurate = state.is_complete and state.error <= state.aim * state.tol
        update = step.gain < state.resolution and not accurate

        # 2. Prove.
        if (accurate and state.is_stationary(lines)) or (state.is_complete and limits.reached):
            gap, converged = certificate.gap, step.gain < _NOISE * state.tol
            thorough = failures > 0 or limits.reached is not None
            true_errors = _prove(state, subproblem, step, thorough)
            failures += not certificate.gap < gap / 2 and (converged or not terms.closed_form)
            model_is_off = float(state.prices @ true_errors) > state.tol / 2
            update = converged or model_is_off or not certificate.has_point
        if certificate.done:
            return Outcome.DONE

        # 3. Search.
        t = state.search(step, lines, accurate)
        failures += t == 0 and accurate and state.damping >= 1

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
    """The iterate: a point x, each risk's model there, and the constraints that hold risks.

    Attributes
    ----------
    v : array with an entry for each of those constraints
        Its multiplier after the last step.
    curvatures : array with an entry for each risk
        The factor of its Hessian in the next step, which is about its price.
    aim : float
        The share of the tolerance that the models' error should fall below.
    damping : float
        From 0 to 1, how much curvature the rows near a kink get before they reach it.
    """

    def __init__(self, problem: Problem, x: Floats, warm: bool) -> None:
        self.problem, self.risks, self.x = problem, problem.statement.risks, x
        pairs = zip(problem.risks, self.risks, strict=True)
        self.models: list[Model] = [risk.model(term.at(x), warm) for risk, term in pairs]
        self.weights = np.array([risk.weight for risk in self.risks])
        self.damping, self.gain, self.aim = _DAMPING, np.inf, _AIM
        values = np.array([min(abs(model.value), 1e300) or 1.0 for model in self.models])
        size = float(self.weights @ values) or max(self.unit, abs(problem.statement.penalty(x)))
        self.epigraphs = Epigraphs.first(self.risks, values, size)
        self.v, self._most_v = self.epigraphs.u, 1e12 * self.epigraphs.scales
        self.curvatures = self.prices

    def subproblem(self) -> Subproblem:
        """The terms plus the models to second order, with a cut for each risk in a constraint."""
        models, factors, damping = self.models, self.curvatures, self.damping

        def hessian(columns: Ints) -> Blocks:
            where, blocks = np.full(self.problem.statement.columns, -1), []
            where[columns] = np.arange(len(columns))
            for risk, model, factor in zip(self.risks, models, factors, strict=True):
                if len(own := np.flatnonzero(where[risk.columns] >= 0)):
                    H = risk.argument.hessian(partial(model.hessian, damping=min(damping, 1)), own)
                    blocks.append((where[risk.columns[own]], factor * H))
            return blocks

        cuts, unit = self.epigraphs.cuts(self.risks, models, self.excesses), self.unit
        curvature = float(factors @ [model.curvature for model in models]) / len(models)
        ridge = (1e-13 + 1e-5 * damping) * curvature
        goal = _NOISE * max(min(self.gain, self.resolution, unit / 100), self.tol)
        return Subproblem(self.x, self.g(self.weights), cuts, hessian, ridge, unit, goal)

    def predicted_multipliers(self, step: Step) -> tuple[list[object], Floats]:
        """Each risk's multipliers and price at a step's end, where the Lagrangian is stationary."""
        # The step weighed each gradient by the new price, but each Hessian by an older one.
        prices = self.priced(step.prices)
        ratios = self.curvatures / np.maximum(prices, self.curvatures / 10 + 1e-300)
        parts = zip(self.models, self.risks, ratios, strict=True)
        lines = [model.line(ratio * risk.argument.along(step.d)) for model, risk, ratio in parts]
        return [line.multipliers() for line in lines], prices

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
        """Move to the lowest point along a step, and adapt the damping."""
        d, epigraphs, excesses = step.d, self.epigraphs, self.excesses
        bend, lifts = self.problem.terms.bend(d), d[epigraphs.places]

        def slope(t: float) -> float:
            # A penalty whose curvature is not known is taken as its chord.
            total, prices = step.rise + bend * (t - 0.5), self.weights
            if len(lifts):
                rises = np.array([t and lines[j].rise(t) for j in epigraphs.risks])
                v = epigraphs.multipliers(excesses + rises - t * lifts)
                total, prices = total - float(v @ lifts), self.priced(v)
            if not t:
                return total - float((g := self.g(prices)) @ d[: len(g)])
            pairs = zip(prices, lines, strict=True)
            return total + float(sum(price * line.slope(t) for price, line in pairs if price))

        if t := step_length(slope, slope(0.0), flat=0.2):
            self.x, self.models = self.x + t * d, [line.at(t) for line in lines]
        self.curvatures = self.priced((self.v + epigraphs.multipliers(self.excesses)) / 2)
        last = accurate and not 0 < t <= 0.5 and self.gain < self.tol / 10
        if last or self.gain < _NOISE * self.tol:  # the proof needs an undamped step
            self.damping = 0.0
        elif t < 0.3:  # with fewer curved rows than kernels, the model overshoots
            self.damping = float(np.clip(10 * self.damping, 0.03, 1))
        elif t == 1:
            self.damping = self.damping / 10 if self.damping > 2e-3 else 0.0
        return t

    def update(self, true_errors: Floats) -> None:
        """Set u = v in every model and constraint, and make them more exact."""
        if self.is_complete and self.error < self.tol:  # the tolerance is met, so relax the aim
            self.aim = min(2 * self.aim, 0.5)
        # A constraint that is slack now may yet bind, so its risk still needs some accuracy.
        prices = self.priced(np.maximum(self.v, self.epigraphs.scales / 100)) + 1e-300
        # Making one risk's model far more exact than the others would only worsen the conditioning.
        shares = np.full(len(prices), self.error / 25 * (1 - 1 / len(prices)))
        shares[self.epigraphs.risks] = 0
        goals = np.maximum(self.aim * self.tol / 2, shares) / (len(prices) * prices)
        triples = zip(self.models, goals, true_errors, strict=True)
        self.models = [model.updated(goal, error) for model, goal, error in triples]
        if len(self.v):
            errors, self.curvatures = np.array([m.error for m in self.models]), self.prices
            self.epigraphs = self.epigraphs.updated(self.v, self.weights, errors, self.tol)
        if self.gain > _NOISE * self.tol or self.error > self.tol or not self.is_complete:
            self.damping = max(self.damping, _DAMPING)

    def g(self, factors: Floats) -> Floats:
        """Minus the gradient of the models, each times a factor."""
        total = np.zeros(self.problem.statement.columns)
        for risk, model, factor in zip(self.risks, self.models, factors, strict=True):
            total[risk.columns] += factor * risk.argument.pulled(model.g)
        return total

    def priced(self, v: Floats) -> Floats:
        return self.epigraphs.added(self.weights, v)

    def lines(self, d: Floats) -> list[Line]:
        return [
            m.line(risk.argument.along(d)) for m, risk in zip(self.models, self.risks, strict=True)
        ]

    @property
    def prices(self) -> Floats:
        """Each risk's factor in the Lagrangian, or shadow price: its weight, plus any v."""
        return self.priced(self.v)

    @property
    def excesses(self) -> Floats:
        return self.epigraphs.excesses(self.models, self.x, self.tol)

    @property
    def error(self) -> float:
        """The part of the duality gap that is due to the smoothing."""
        errors = [model.error for model in self.models]
        return float(self.prices @ errors) + self.epigraphs.error(self.v)

    @property
    def resolution(self) -> float:
        """The gain below which a step is not worth taking before an update."""
        pairs = zip(self.prices, self.models, strict=True)
        given = [price * model.resolution for price, model in pairs if model.resolution is not None]
        given += [_NOISE * self.epigraphs.softness / 3] * bool(len(self.v))
        return max(min(sum(given), self.error / 2), _NOISE * self.tol) if given else np.inf

    @property
    def unit(self) -> float:
        """The factor on the tolerance: 1, or the objective's size if the tolerance is relative."""
        if not (certificate := self.problem.certificate).relative:
            return 1.0
        return certificate.unit(self.objective, [model.value for model in self.models])

    @property
    def objective(self) -> float:
        values = [model.value for model in self.models]
        return self.problem.statement.penalty(self.x) + float(self.weights @ values)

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
    def seems_infeasible(self) -> bool:
        """The multiplier of a constraint that cannot be met grows without limit."""
        return bool((self.v > self._most_v).any())


def _prove(state: _State, subproblem: Subproblem, step: Step, thorough: bool) -> Floats:
    """Hand over a step's end and its multipliers. Returns each risk's excess over its bound."""
    problem, y = state.problem, state.x + step.d
    terms, certificate = problem.terms, problem.certificate
    with problem.limits.timing("proof"):
        step = terms.stationary(subproblem, step, thorough)
        multipliers, prices = state.predicted_multipliers(step)
        hint = None if step.cones is None else Hint(step.cones, prices)
        bounds = certificate.add_multipliers(multipliers, y, hint, thorough=thorough)
    if state.objective - certificate.bound.value > 10 * state.tol and not thorough:
        return np.zeros(len(bounds))  # no point can close such a gap, so spare the sweep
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
    plain = problem.terms.closed_form and term.loss.kink and not problem.statement.on_points
    return min(fitting, 1200, max(250, term.space.n_rows / 40) if plain else np.inf)


def _refusal(problem: Problem) -> str | None:
    if not problem.risks:
        return "a problem without a risk"
    for risk in problem.risks:
        if not risk.loss.separable:
            return f"the loss {risk.loss!r}: it takes a loss of each margin alone"
    return None


NEWTON = Solver("newton", run, _refusal, warm_starts=True)
