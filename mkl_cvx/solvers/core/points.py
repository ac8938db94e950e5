"""Tidy the points that iterative methods leave: feasible, with exact zeros, and not run off."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.errors import FalseBoundError
from mkl_cvx.model.risk import risk_over
from mkl_cvx.solvers.core.feasibility import signed, unbounded
from mkl_cvx.solvers.core.job import Job


def repaired(job: Job, x: Floats) -> Floats:
    """A feasible point in place of a solver's iterate; that iterate, if it is one."""
    program = job.program
    x = signed(program, x.copy())
    size = float(np.abs(x[: program.p]).max()) or 1.0
    # The constraints' tolerance is absolute, and a huge kernel can gain much from it.
    if program.feasible(x) and program.violation(x) <= 1e-10 * size:
        return x
    units = np.minimum(job.units.at(x), np.maximum(np.abs(x[: program.columns]), min(size, 1)))
    nearest = job.region.nearest(x, units, _reach(job, x))
    found = [y for y in (x, nearest) if y is not None and program.feasible(y)]
    return min(found, key=program.violation, default=job.origin)


def snapped(job: Job, x: Floats, objective: Callable[[Floats], float]) -> Floats:
    """Zero the weights that an interior-point method leaves just off zero, if that is free."""
    p, tried, allowed = job.program.p, 0, None
    sizes = np.abs(x[:p]) * job.units.scale[:p]
    for level in (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10):
        small = np.flatnonzero((sizes > 0) & (sizes < max(level * sizes.max(), level / 100)))
        if len(small) in (0, tried):
            continue
        allowed = objective(x) + job.limits.tol / 200 if allowed is None else allowed
        y, tried = _without(job, x, small), len(small)
        if y is not None and objective(y) <= allowed:
            return y
    return x


def _without(job: Job, x: Floats, small: Ints) -> Floats | None:
    """A point near x that has some weights at zero, and is as feasible as x."""
    program, p, y = job.program, job.program.p, x.copy()
    rounding = max(1e-11 / max(1.0, job.units.scale.max()), 4e-16 * np.abs(x[:p]).sum())
    y[small], allowed = 0, max(program.violation(x), rounding)
    if program.violation(y) <= allowed:
        return y
    if (largest := np.abs(y[:p]).max()) == 0:
        return None
    units = np.minimum(job.units.at(x), largest)
    units[unused := np.flatnonzero(y[:p] == 0)] *= 1e-5  # they stay, and the others make up for it
    if (moved := job.region.nearest(y, units, _reach(job, y))) is None:
        return None
    moved[unused] = 0
    return moved if program.violation(moved) <= 10 * allowed else None


def _reach(job: Job, x: Floats) -> float:
    """How far x is from feasible, relative to its size."""
    size = float(np.abs(x[: job.program.p]).max()) or 1.0
    return float(np.clip(job.program.violation(x) / size, 1e-6, 1))


def check_ray(job: Job, ray: Floats) -> None:
    """Raise if the program's own functions confirm that it falls without limit along a ray.

    Clarabel's word is not enough: it errs on badly scaled problems, and a merged problem or a
    model may be unbounded where the program is not.
    """
    program, units = job.program, _units(job)
    ray = ray[: program.size] / units
    if program.nonnegative or not (length := np.abs(ray).max()):
        return
    for noise in (1e-7, 1e-3):  # a stray entry would run into a steep term
        step = signed(program, np.where(np.abs(ray) > noise * length, ray, 0))
        if _falls_along(job, step * units / min(length, 1)):
            raise unbounded(program)


@np.errstate(all="ignore")
def _falls_along(job: Job, step: Floats) -> bool:
    """Whether the objective falls at least as a logarithm does, and to below any bound."""
    program, bound = job.program, job.ledger.bound.value

    @cache  # each value costs a sweep
    def objective(distance: float) -> float:
        x = job.origin + distance * step
        risk = risk_over(job.space, program.loss, x[: program.p], program.bias(x))
        return program.penalty(x) + risk

    def refutes(distance: float) -> bool:
        x = job.origin + distance * step
        feasible = program.violation(x) <= 1e-6 * np.abs(x).max()
        return bool(feasible and (bound == -np.inf or objective(distance) <= bound))

    first, second = -np.diff([objective(distance) for distance in (1e6, 1e13, 1e20)])
    # A root as slow as t^(1/4) passes a loose bound only much further out.
    return bool(second >= first / 2 > 0 and (refutes(1e20) or refutes(1e100)))


def check_finished(job: Job) -> None:
    """Raise if a solve has run off after an objective that falls ever more slowly, as -sqrt does.

    Its multipliers are feasible but for rounding, so it would report a finite bound.
    """
    ledger = job.ledger
    if ledger.objective < 0 and not ledger.certified:
        ray = ledger.x[: job.program.size] - job.origin
        if np.abs(ray / _units(job)).max() > 1e6:
            check_ray(job, ray)


@contextmanager
def refutations_checked(job: Job) -> Iterator[None]:
    """Report an unbounded program, not a false bound, if a solve ran off and overtook its bound."""
    try:
        yield
    except FalseBoundError:
        check_finished(job)
        raise


def _units(job: Job) -> Floats:
    """The natural size of each entry of a point; 1 for the user's own variables."""
    return np.append(job.units.at(job.origin), np.ones(job.program.size - job.program.columns))


def check_bounded(job: Job, x: Floats, objective: float) -> None:
    """Raise if Newton's method has run off after an objective that has no floor."""
    if job.ledger.bound.value > -np.inf:
        return
    far = np.abs(x[: job.program.columns] / job.units.at(job.origin)).max() > 1e6
    if far and objective < -1e6 * max(1.0, abs(job.program.penalty(job.origin))):
        raise unbounded(job.program)
