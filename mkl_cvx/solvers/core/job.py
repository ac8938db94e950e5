"""One solve in progress: the best point and the best bound so far, and the limits."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from mkl_cvx._checks import integer, positive
from mkl_cvx._typing import Floats
from mkl_cvx.execution import Watch
from mkl_cvx.kspace import Block, KSpace
from mkl_cvx.model import Program
from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.table import Table
from mkl_cvx.solvers.hinge.ellipsoid import Ellipsoid
from mkl_cvx.solvers.solution import Solution

R = TypeVar("R")

# Constraints count as met within this; for weights above 100, in proportion.
FEASIBLE = 1e-8
# Multipliers aim this far inside their limits, in units of a kernel's size. Aimed at the limit,
# rounding would put them outside, and the bound magnifies that by the kernel's size over lam.
CLEARANCE = 1e-11


@dataclass(frozen=True)
class Band:
    """The whole space with only the rows kept that lie within a radius of the kink at a point.

    If ``exact`` is given, the table's risk is the true risk throughout that region.
    """

    table: Table
    center: Floats
    radius: float
    exact: Ellipsoid | None = None


@dataclass
class Memo:
    """What one solve leaves for the next. All but ``x`` hold for one space and loss only."""

    x: Floats | None = None
    spread: Floats | None = None
    pilot: Table | None = None
    band: Band | None = None


class Job:
    """Solvers offer points and bounds; only those that improve are kept."""

    def __init__(
        self,
        program: Program,
        space: KSpace,
        tol: float,
        max_iter: int | None = None,
        time_limit: float | None = None,
        memo: Memo | None = None,
    ) -> None:
        check_types(program, space)
        self.started = time.perf_counter()
        self.tol = positive("tol", tol)
        self.max_iter = None if max_iter is None else integer("max_iter", max_iter)
        seconds = math.inf if time_limit is None else positive("time_limit", time_limit)
        self.watch = Watch(self.started + seconds)
        space.sweeps.check_work()
        self.stated, self.program, self.space = program, program._bind(space.names), space
        self.p = space.n_kernels
        self.size = self.p + program.intercept
        self.x, self.objective, self.risk = np.zeros(self.size), math.inf, math.inf
        self.lower, self.certificate = -math.inf, "none"
        if program.loss.has_dual and all(part.nonnegative for part in program.penalty.parts):
            self.lower, self.certificate = 0.0, "trivial"
        # A program with a quadratic form and nothing else is stepped and certified in NumPy.
        plain = not (program.constraints or program.intercept)
        self.quadratic = self.program.penalty.quadratic() if plain else None
        self.memo = memo or Memo()
        # How far above 1 the constraints force the objective and the weights, roughly.
        self.magnitude = self.extent = 1.0
        self.iterations = 0
        self.timings: dict[str, float] = {}
        self._history: list[tuple[float, float, float, float]] = []
        self._clarabel_bound = -math.inf

    @property
    def spread(self) -> Floats:
        """The root mean square of each column of the rows, from a sample."""
        if self.memo.spread is None:
            sample = (
                self.space.blocks() if self.space.n_rows <= 1000 else self.space.sweeps.pilot(1000)
            )
            self.memo.spread = np.sqrt(np.mean(self.table(sample).values ** 2, axis=0))
        return self.memo.spread

    @cached_property
    def scale(self) -> Floats:
        """Units for x in which neither the loss nor the penalty is steep."""
        form = self.program.penalty.quadratic()
        if form is None:
            floor = min(1.0, math.sqrt(self.program.penalty.lam))
        else:
            floor = math.sqrt(form.l2) or float(np.max(form.linear))
        return np.maximum(self.spread, floor / self.extent)

    def minimize(self, problem: Any, max_iter: int | None = None) -> conic.Outcome:
        """Hand Clarabel a problem in the job's units."""
        # Constraints or a prior can hold a huge kernel's weight far above its natural size.
        held = self.program.constraints or self.penalty(np.zeros(self.p)) != 0
        reach = float(self.scale.max()) * self.extent if held else 0.0
        return conic.minimize(problem, self.accuracy, self.watch.remaining, max_iter, reach)

    @property
    def accuracy(self) -> float:
        """The relative tolerance to ask of Clarabel."""
        return float(np.clip(self.tol / 1e3 / self.magnitude, 1e-13, 1e-9))

    @property
    def kink(self) -> float:
        assert self.program.loss.kink is not None
        return self.program.loss.kink

    @property
    def bound(self) -> float:
        return max(self.lower, self._clarabel_bound)

    @property
    def certified(self) -> bool:
        return self.objective - self.bound <= self.tol

    @property
    def stop(self) -> str | None:
        """The limit that has been reached, if any."""
        if self.watch.remaining <= 0:
            return "time_limit"
        return "iteration_limit" if self.iterations >= (self.max_iter or math.inf) else None

    def sweep(self, function: Callable[[Table], R], label: str) -> Iterator[R]:
        """Apply a function to the rows of the whole space, a block at a time."""
        intercept = self.program.intercept
        return self.space.sweeps.map(lambda b: function(Table.of(b, intercept)), label, self.watch)

    def table(self, blocks: Iterator[Block]) -> Table:
        """All rows of a space."""
        return Table.join(Table.of(block, self.program.intercept) for block in blocks)

    def intercept(self, x: Floats) -> float:
        return float(x[self.p]) if self.program.intercept else 0.0

    def penalty(self, x: Floats) -> float:
        return self.program.penalty.value(x[: self.p])

    def feasible(self, x: Floats) -> bool:
        allowed = FEASIBLE * max(1.0, float(x[: self.p].max()) / 100)
        return self.program._violation(x[: self.p]) <= allowed and self.penalty(x) < math.inf

    def risk_on(self, table: Table, x: Floats) -> float:
        return self.program._risk_at(table.margins(x), table.weights)

    def value_on(self, table: Table, x: Floats) -> float:
        return self.penalty(x) + self.risk_on(table, x)

    def evaluate(self, x: Floats, *, urgent: bool = False) -> float:
        """Offer a point and return its objective, at the price of a sweep over its kernels."""
        if not x.any() and self.program.loss.has_dual:
            risk = float(self.program.loss.value(np.zeros(1))[0])
        else:
            watch = None if urgent else self.watch
            with self.timing("sweeps"):
                risk = self.program._risk(self.space, x[: self.p], self.intercept(x), watch)
        self.offer(x, risk, preferred=True)
        return self.penalty(x) + risk

    def offer(self, x: Floats, risk: float, *, preferred: bool = False) -> None:
        """Offer a point with its risk on all pairs. A preferred one wins ties."""
        objective = self.penalty(x) + float(risk)
        if objective < self.objective + preferred * self.tol / 100 and self.feasible(x):
            self.x, self.objective, self.risk = x.copy(), objective, float(risk)

    def offer_multipliers(self, dual: float, g: Floats) -> None:
        """Offer feasible multipliers alpha = c u by sum_t c_t loss.dual(u_t) and g = A'alpha.

        For every mu, objective >= dual + penalty(mu) - g.mu. Shrinking alpha by t keeps it
        feasible and, as loss.dual is concave and 0 at 0, leaves at least t * dual.
        """
        conjugate = None if self.program.intercept else self.program.penalty.conjugate(g)
        if conjugate is not None:
            t, value = conjugate
            if (bound := float(t * dual - value)) >= self.lower:
                self.lower, self.certificate = bound, "formula"

    def offer_pressure(self, table: Table, u: Floats) -> Floats:
        """Offer multipliers on a table that is the whole space, merged or not; return A'alpha."""
        u = np.clip(u, *self.program.loss.pressure_range)
        g = table.pull(table.weights * u)
        self.offer_multipliers(float(table.weights @ self.program.loss.dual(u)), g)
        return g

    def offer_clarabel_bound(self, bound: float) -> None:
        self._clarabel_bound = max(self._clarabel_bound, float(bound))

    def restart_clock(self) -> None:
        """Resume after other jobs have run, counting only this one's timed phases."""
        self.started = time.perf_counter() - sum(self.timings.values())

    def record(self) -> None:
        """Add the present state to the history and to the progress bars."""
        seconds = time.perf_counter() - self.started
        self._history.append(
            (self.iterations, seconds, self.objective, min(self.bound, self.objective))
        )
        self.watch.note = f", gap {self.objective - self.bound:.1e}"

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.timings[phase] = self.timings.get(phase, 0.0) + time.perf_counter() - start

    def solution(self, solver: str, stop: str = "inaccurate", **extras: Any) -> Solution:
        """The best point and bound. Our own bound is preferred whenever it suffices."""
        lower, certificate = self.lower, self.certificate
        if self.objective - lower > self.tol and self._clarabel_bound > lower:
            lower, certificate = self._clarabel_bound, "clarabel"
        if (
            lower > self.objective + self.tol
        ):  # Clarabel's dual point was less feasible than it said
            lower, certificate = self.lower, self.certificate
        lower = min(lower, self.objective)
        self.record()
        return Solution(
            mu=self.x[: self.p].copy(),
            names=list(self.space.names),
            objective=self.objective,
            risk=self.risk,
            lower_bound=lower,
            status="optimal" if self.objective - lower <= self.tol else stop,
            certificate=certificate,
            solver=solver,
            program=self.stated,
            pairs=self.space.info,
            intercept=self.intercept(self.x),
            iterations=self.iterations,
            timings=self.timings | {"total": time.perf_counter() - self.started},
            history=np.array(self._history),
            **extras,
        )


def check_types(program: Program, space: KSpace) -> None:
    """Catch swapped or raw arguments."""
    if not isinstance(program, Program):
        raise TypeError(f"program must be a mkl.Program, got {type(program).__name__}.")
    if not isinstance(space, KSpace):
        raise TypeError("space must be a KSpace; build one with KSpace.from_data or from_grams.")
