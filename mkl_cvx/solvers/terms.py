"""The terms as the solvers use them: their units, their feasible points and their steps.

`Terms` hands each subproblem to a cone solver, and so takes any terms. `QuadraticTerms` has closed
forms for the same operations.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.model import Quadratic
from mkl_cvx.solvers.conic import duality, interior
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate, matrix
from mkl_cvx.solvers.conic.scaling import ConicScaling
from mkl_cvx.solvers.feasibility import Region
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.qp import nonnegative_qp
from mkl_cvx.solvers.statement import Statement

# Steps keep the dual constraints slack by this much, in units of a kernel's size. With no slack,
# rounding would violate them, and the bound magnifies a violation by the kernel's size over lam.
_CLEARANCE = 1e-11
# So many kernels are always worth a dense Hessian: it is the least size of the working set.
_FEW_KERNELS = 48
# The proximal term that holds a kernel outside the working set, for an objective of size 1.
_STIFF = 1e3

# The Hessian on some columns, as blocks that add up. Each comes with its places among the columns.
Blocks = list[tuple[Ints, Floats]]


class Cut(NamedTuple):
    """The cost stiffness max(0, excess - g.d[columns] - d[epigraph])^2 / 2."""

    epigraph: int
    columns: Ints
    g: Floats
    excess: float
    stiffness: float


class Subproblem(NamedTuple):
    """Minimise penalty(x + d) - g.d + d'Hd / 2 + ridge ||d||^2 / 2 + cuts, under the terms.

    The ridge is for columns of size 1. ``unit`` is what the objective is measured in, and ``goal``
    the error that is allowed in it.
    """

    x: Floats
    g: Floats
    cuts: Sequence[Cut]
    hessian: Callable[[Ints], Blocks]
    ridge: float
    unit: float
    goal: float


class Step(NamedTuple):
    """The solution d of a subproblem.

    Attributes
    ----------
    gain : what the model expects the Lagrangian to fall by; infinite if no step was found
    rise : what the penalty goes up by
    prices : the multipliers of the cuts
    cones : the iterate of the terms' cones
    ray : a direction in which the subproblem has no floor
    """

    d: Floats
    gain: float = 0.0
    rise: float = 0.0
    prices: Floats = np.zeros(0)
    cones: Iterate | None = None
    ray: Floats | None = None


class Terms:
    """Any convex penalty and constraints.

    Only a working set of kernels gets the Hessian. The others get a large proximal term. One that
    moves anyway has a negative reduced cost, and is added. So the terms are compiled once, on all
    kernels, whatever they couple.

    Attributes
    ----------
    closed_form : bool
        Whether steps and bounds cost next to nothing, and leave exact zeros.
    """

    closed_form = False

    def __init__(self, region: Region, spread: Callable[[], Floats]) -> None:
        self.statement: Statement = region.statement
        self.limits: Limits = region.limits
        self.region, self.spread = region, spread
        self._few = all(len(risk.columns) <= _FEW_KERNELS for risk in self.statement.risks)
        self._working: Bools | None = None
        self._latest: Iterate | None = None
        self._gained = np.inf
        self._solver = interior.WarmStarted()

    @staticmethod
    def of(region: Region, spread: Callable[[], Floats]) -> "Terms":
        """The quickest kind for some terms. ``spread`` is that of the risks, asked when needed."""
        quadratic = region.statement.quadratic
        return (
            Terms(region, spread)
            if quadratic is None
            else QuadraticTerms(region, spread, quadratic)
        )

    @property
    def form(self) -> ConicForm:
        """The terms as cones, in x and then cvxpy's own variables."""
        return self.statement.compiled.form

    @cached_property
    def origin(self) -> Floats:
        """Zero if it is feasible, else a feasible point near it. Raises if there is none."""
        return self.region.first_point(self.spread)

    @cached_property
    def scale(self) -> Floats:
        """For each column, how fast the margins or the penalty change with its weight."""
        spread, start = self.spread(), self.origin
        scale = np.where(spread > 0, spread, 1 / max(1.0, float(np.abs(start).max())))
        for k in np.flatnonzero(
            scale < 0.01
        ).tolist():  # for a tiny kernel, the terms set the scale
            scale[k] = 1 / self._reach(k, 1 / scale[k])
        return scale

    def units(self, x: Floats) -> Floats:
        """The size of each column's entry near a point, which may lie far beyond its scale."""
        sizes = np.abs(x[: len(self.scale)]) * self.scale
        # Under a huge C the weights in use are huge in these units, and a new one must match them.
        least = max(1.0, sizes.max(initial=0) / 100) if self.statement.on_points else 1.0
        return np.asarray(np.maximum(sizes, least) / self.scale)

    def magnitude(self, x: Floats, g: Floats, unit: float) -> float:
        """The size of the objective's parts at a point."""
        sizes = np.array([unit, self.statement.penalty(x), g @ x[: len(g)]])
        return float(np.abs(sizes[np.isfinite(sizes)]).max())

    def accuracy(self, magnitude: float) -> float:
        """The relative tolerance to ask of Clarabel, for an objective of so many units."""
        return min(max(self.limits.tol / 1e3 / magnitude, 1e-13), 1e-9)

    def bend(self, d: Floats) -> float:
        """The penalty's second derivative along a step, where it is known; else 0."""
        return 0.0

    def step(self, problem: Subproblem, most: float) -> Step | None:
        """Solve a subproblem; None if a risk needs over ``most`` columns in the working set."""
        x, p = problem.x, self.statement.columns
        magnitude, units = self.magnitude(x, problem.g, problem.unit), self.units(x)
        columns = self._choose(x, self._used(x))
        while self._widest(columns) <= most:
            step = self._solved(problem, columns, magnitude)
            costs = _STIFF * (np.abs(x + step.d) - np.abs(x))[:p] / units
            costs[columns] = 0
            predicted = max(0.0, costs.max()) ** 2 / 2 * magnitude  # by adding the best kernel
            if not predicted > max(step.gain, problem.goal) or self.limits.reached:
                return step
            columns = self._choose(x + step.d, self._working)
        return None

    def stationary(self, problem: Subproblem, step: Step, thorough: bool) -> Step:
        """The step on the working set alone, adjusted so that its multipliers give a tight bound.

        The g of a column that no term holds, such as an intercept, must be 0 to rounding. If
        ``thorough``, every column's multipliers are made stationary to rounding, where they can be.
        """
        x, p, d = problem.x, self.statement.columns, step.d.copy()
        if step.cones is None:
            return step
        columns = np.arange(p) if self._working is None else np.flatnonzero(self._working)
        d[np.setdiff1d(np.arange(p), columns)] = 0
        free = np.flatnonzero(np.isin(columns, self._free_columns))
        if not (thorough or len(free)):
            return step._replace(d=d)
        blocks, g = problem.hessian(columns), problem.g.copy()
        if thorough and len(columns) <= 4 * _FEW_KERNELS and self._latest is not None:
            form = self._with_cuts(problem).curved(*((columns[k], H) for k, H in blocks))
            scaling = ConicScaling.of(form, self.units(x), self.magnitude(x, g, problem.unit))
            start = replace(self._latest, v=self._latest.v - self._padded(x, form))
            start.v[:p], small = d[:p], len(form.q) <= 200
            found = duality.restored(form, scaling, start, self.limits.deadline, thorough=small)
            if found is not None:
                return self._step_of(problem, form, found, clip=False)
        for cut, price in zip(problem.cuts, step.prices, strict=True):
            g[cut.columns] += price * cut.g
        H = _assembled(blocks, len(columns))[free]
        d[columns[free]] += np.linalg.lstsq(H[:, free], g[columns[free]] - H @ d[columns])[0]
        return step._replace(d=d)

    def proximal(self, x: Floats, g: Floats, stiffness: Floats, unit: float = 1.0) -> Step:
        """Minimise the penalty plus -g.d + sum_k stiffness_k d_k^2 / 2, on every column."""
        problem = Subproblem(x, g, (), lambda _: [], 0.0, unit, self.limits.tol * unit / 1e3)
        form = self._with_cuts(problem).curved((np.arange(len(g)), stiffness))
        magnitude = self.magnitude(x, g, unit)
        # The units are those of the step, not of the point, so that a short step is exact too.
        scaling = ConicScaling.of(form, (stiffness * len(g) / magnitude) ** -0.5, magnitude)
        end = self._solve_cones(problem, form, scaling, np.arange(1), [], len(form.b) > 2000)
        if end.unbounded or end.infeasible:
            return Step(0 * x, ray=end.v if end.unbounded else None)
        return Step(self.statement.clipped(x + end.v[: len(x)]) - x)

    def sparse_start(self, x: Floats, g: Floats, unit: float) -> Floats | None:
        """A feasible point with few kernels in use, in place of a first one that has them all."""
        p = self.statement.columns
        if self._few or np.count_nonzero(x[:p]) <= max(_FEW_KERNELS, p / 2):
            return None
        stiffness = 0.1 * self.magnitude(x, g, unit) / self.units(x) ** 2
        y, self._latest = self.repaired(x + self.proximal(x, g, stiffness, unit).d), None
        return y if self._used(y).sum() < p / 2 else None

    def repaired(self, x: Floats) -> Floats:
        """A feasible point in place of a solver's iterate; that iterate, if it is one."""
        found = self.region.repaired(x, self.units)
        return self.origin if found is None else found

    def snapped(self, x: Floats, accept: Callable[[Floats], bool]) -> None:
        """Zero the tiny weights of x, at ever smaller thresholds, until ``accept`` agrees."""
        sizes, tried = np.abs(x[: len(self.scale)]) * self.scale, 0
        largest = sizes.max(initial=0)
        for level in np.geomspace(1e-4, 1e-10, 7):
            small = np.flatnonzero((sizes > 0) & (sizes < max(level * largest, level / 100)))
            if len(small) not in (0, tried) and not self.limits.reached:
                y, tried = self.region.without(x, small, self.scale, self.units(x)), len(small)
                if y is not None and accept(y):
                    return

    @cached_property
    def _free_columns(self) -> Ints:
        form = self.form
        return np.setdiff1d(np.arange(self.statement.columns), np.r_[form.A.col, form.P.col])

    def _solved(self, problem: Subproblem, columns: Ints, magnitude: float) -> Step:
        x, blocks = problem.x, problem.hessian(columns)
        ridges = np.full(len(problem.g), _STIFF)
        ridges[columns] = problem.ridge
        units = self.units(x)
        diagonal = np.arange(len(units)), ridges * magnitude / units**2
        form = self._with_cuts(problem).curved(diagonal)
        scaling = ConicScaling.of(form, units, magnitude)
        # A dense Hessian is slow in Clarabel, unless it is small or its blocks are.
        dense = max(len(places) for places, _ in blocks) > _FEW_KERNELS / 2
        end = self._solve_cones(problem, form, scaling, columns, blocks, dense)
        if end.unbounded or end.infeasible:  # the ridge holds all columns, but no other variable
            return Step(0 * x, np.inf, ray=end.v if end.unbounded else None)
        step = self._with_gain(problem, self._step_of(problem, form, end), columns, blocks)
        self._gained = abs(step.gain)
        return step

    def _solve_cones(
        self,
        problem: Subproblem,
        form: ConicForm,
        scaling: ConicScaling,
        columns: Ints,
        blocks: Blocks,
        dense: bool,
    ) -> Iterate:
        """By our own dense method, which starts where the last step ended; or else by Clarabel."""
        shift, end, deadline = self._padded(problem.x, form), None, self.limits.deadline
        if dense and interior.supports(form):
            guess = self._latest
            if guess is not None and len(guess.y) == len(form.b):
                guess = scaling.scaled(replace(guess, v=guess.v - shift))
            else:
                guess = None
            units = scaling.variables[columns]
            H = _assembled(blocks, len(columns)) * np.outer(units, units / scaling.objective)
            expected = float(np.clip(self._gained / scaling.objective, 1e-8, 0.01))
            goal = problem.goal / scaling.objective
            found = self._solver.minimize(
                scaling.apply(form), columns, H, goal, guess, expected, deadline
            )
            end = found and scaling.unscaled(found)
        if end is None:
            form = form.curved(*((columns[k], H) for k, H in blocks))
            end = scaling.solve(form, self.accuracy(scaling.objective / problem.unit), deadline)
        if not (end.unbounded or end.infeasible):
            self._latest = replace(end, v=end.v + shift)
        return end

    def _with_cuts(self, problem: Subproblem) -> ConicForm:
        """The form in d, with a slack variable and a row for each cut."""
        x, cuts, base = problem.x, problem.cuts, self.form
        form = base.shifted(self._padded(x, base)).tilted(-problem.g)
        if not cuts:
            return form
        count, each = len(cuts), np.arange(len(cuts))
        rows = [np.full(len(cut.columns), j) for j, cut in enumerate(cuts)]
        epigraphs, slacks = np.array([cut.epigraph for cut in cuts]), len(base.q) + each
        A = matrix(
            -np.concatenate([*(cut.g for cut in cuts), np.ones(2 * count)]),
            np.concatenate([*rows, each, each]),
            np.concatenate([*(cut.columns for cut in cuts), epigraphs, slacks]),
            (count, len(base.q) + count),
        )
        # Each slack is measured in units in which its cost is its square over 2.
        A.data[-count:] /= np.sqrt([cut.stiffness for cut in cuts])
        form = form.limited(A, -np.array([cut.excess for cut in cuts]), np.zeros(count))
        return form.curved((slacks, np.ones(count)))

    def _step_of(
        self, problem: Subproblem, form: ConicForm, end: Iterate, clip: bool = True
    ) -> Step:
        x, first, statement = problem.x, len(self.form.b), self.statement
        d = end.v[: len(x)]
        d = np.where(statement.nonneg & clip, np.maximum(d, -x), d)
        if (after := statement.penalty(x + d)) == np.inf and clip:
            after = statement.penalty(x + (d := self.repaired(x + d) - x))
        cones = replace(end, v=end.v + self._padded(x, form)).head(self.form)
        prices = np.maximum(end.y[first : first + len(problem.cuts)], 0)
        return Step(d, 0.0, after - statement.penalty(x), prices, cones)

    def _with_gain(self, problem: Subproblem, step: Step, columns: Ints, blocks: Blocks) -> Step:
        d, moved = step.d, step.d[columns]
        gain = float(problem.g @ d[: len(problem.g)]) - step.rise
        gain -= sum(float(moved[places] @ H @ moved[places]) for places, H in blocks) / 2
        for cut in problem.cuts:
            after = cut.excess - cut.g @ d[cut.columns] - d[cut.epigraph]
            gain += cut.stiffness * (max(cut.excess, 0) ** 2 - max(after, 0) ** 2) / 2
        return step._replace(gain=float(gain))

    def _used(self, x: Floats) -> Bools:
        """The kernels in use. What the proximal term let another one move by does not count."""
        sizes = np.abs(x[: len(self.scale)]) * self.scale
        if self._working is None:
            return np.asarray(sizes > 1e-3 * sizes.max())
        return np.asarray(self._working & (sizes > 1e-5 * sizes.max()))

    def _choose(self, ranking: Floats, kept: Bools | None) -> Ints:
        """The working set: the ``kept`` kernels, and at least as many more, by ``ranking``."""
        p = self.statement.columns
        if self._few or kept is None:
            return np.arange(p)
        sizes, kept = np.where(kept, np.inf, np.abs(ranking[:p]) * self.scale), kept.copy()
        largest = np.argsort(-sizes)[: int(kept.sum() + max(_FEW_KERNELS, kept.sum()))]
        kept[largest[sizes[largest] > 0]] = kept[largest[0]] = True
        self._working = kept if kept.sum() < 0.8 * p else np.ones(p, bool)
        return np.flatnonzero(self._working)

    def _widest(self, columns: Ints) -> int:
        chosen = np.zeros(self.statement.columns, bool)
        chosen[columns] = True
        return max(int(chosen[risk.columns].sum()) for risk in self.statement.risks)

    def _padded(self, x: Floats, form: ConicForm) -> Floats:
        return np.append(x, np.zeros(len(form.q) - len(x)))

    def _reach(self, k: int, most: float) -> float:
        """How far, up to ``most``, entry k can grow before the penalty or a constraint objects."""
        statement, start = self.statement, self.origin
        penalty, size = statement.penalty(start), max(1.0, float(np.abs(start).max()))

        def tolerated(step: float) -> bool:
            x = start.copy()
            x[k] += step
            rise = statement.penalty(x) - penalty
            return rise <= max(1.0, abs(penalty)) and statement.violation(x) <= size

        if self.limits.reached or tolerated(most):
            return most
        least = 1.0
        while most > 4 * least:
            middle = math.sqrt(least * most)
            least, most = (middle, most) if tolerated(middle) else (least, middle)
        return least


class QuadraticTerms(Terms):
    """l2.x^2 / 2 + linear.x + constant over x >= 0: L1, L2, `Prior` and their sums."""

    closed_form = True

    def __init__(self, region: Region, spread: Callable[[], Floats], given: Quadratic) -> None:
        super().__init__(region, spread)
        size, self.constant = self.statement.size, given.constant
        self.l2, self.linear = np.full(size, given.l2, float), np.full(size, given.linear, float)

    @cached_property
    def form(self) -> ConicForm:
        return ConicForm.orthant(self.l2, self.linear, self.constant)

    @cached_property
    def scale(self) -> Floats:
        own = np.where(self.l2 > 0, np.sqrt(self.l2), np.abs(self.linear))
        scale = np.maximum(self.spread(), own)
        return np.where(scale > 0, scale, 1.0)

    def bend(self, d: Floats) -> float:
        return float(self.l2 @ d**2)

    def reduced_costs(self, x: Floats, g: Floats) -> Floats:
        """The objective's slope along each weight, in its unit."""
        clearance = _CLEARANCE * (np.abs(g) if self.statement.on_points else self.spread())
        return np.asarray((self.l2 * x + self.linear - g - clearance) / self.scale)

    def step(self, problem: Subproblem, most: float) -> Step | None:
        x, d = problem.x, np.zeros_like(problem.x)
        costs = self.reduced_costs(x, problem.g)
        # The kernels in use, and as many again of those with the most negative reduced costs.
        used, candidates = np.flatnonzero(x), np.flatnonzero((x == 0) & (costs < 0))
        more = max(12, min(len(used), 200 + len(used) // 5))
        columns = np.sort(np.concatenate([used, candidates[np.argsort(costs[candidates])[:more]]]))
        if len(columns) > most:
            return None
        if not len(columns):
            return Step(d)
        scale, blocks = self.scale[columns], problem.hessian(columns)
        H = _assembled(blocks, len(columns)) / np.outer(scale, scale)
        sizes = self.units(x)[columns] * scale if self.statement.on_points else 1.0
        ridge = problem.ridge * problem.unit / sizes**2
        H.flat[:: len(H) + 1] += self.l2[columns] / scale**2 + ridge
        moved = nonnegative_qp(H, costs[columns], x[columns] * scale)
        d[columns] = np.where(moved > 0, (moved - x[columns] * scale) / scale, -x[columns])
        rise = float(d @ (self.l2 * (x + d / 2) + self.linear))
        return self._with_gain(problem, Step(d, 0.0, rise), columns, blocks)

    def proximal(self, x: Floats, g: Floats, stiffness: Floats, unit: float = 1.0) -> Step:
        return Step(np.maximum(stiffness * x + g - self.linear, 0) / (stiffness + self.l2) - x)

    def sparse_start(self, x: Floats, g: Floats, unit: float) -> None:
        return None


def _assembled(blocks: Blocks, size: int) -> Floats:
    if len(blocks) == 1 and len(blocks[0][0]) == size:
        return blocks[0][1]
    H = np.zeros((size, size))
    for places, block in blocks:
        H[np.ix_(places, places)] += block
    return H
