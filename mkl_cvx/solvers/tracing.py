"""`trace`: the iterates of any solver, scored against the proved optimum."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mkl_cvx._checks import vector
from mkl_cvx._typing import Floats
from mkl_cvx.kspace import KSpace, PointSpace
from mkl_cvx.model import Bounds, Program
from mkl_cvx.solvers.api import quiet_solves, solve
from mkl_cvx.solvers.solution import Solution


@dataclass(frozen=True, repr=False, eq=False)
class Trace:
    """A solver's iterates, each scored on all rows.

    Attributes
    ----------
    seconds : array of shape (iterates,)
        The time spent inside the iterable, up to each iterate.
    objective : array of shape (iterates,)
    violation : array of shape (iterates,)
        The most by which an iterate breaks a constraint, mu >= 0 included.
    mu : array of shape (p,)
        The weights of the last iterate.
    optimum : Solution
    """

    seconds: Floats
    objective: Floats
    violation: Floats
    mu: Floats
    optimum: Solution

    @property
    def excess(self) -> Floats:
        """The objective minus the optimum's lower bound; negative only if infeasible."""
        return self.objective - self.optimum.lower_bound

    def to_frame(self) -> pd.DataFrame:
        """A row for each ``iteration``, from 1: its seconds, objective, excess and violation."""
        names = ("seconds", "objective", "excess", "violation")
        iteration = np.arange(1, len(self.seconds) + 1)
        return pd.DataFrame({"iteration": iteration} | {n: getattr(self, n) for n in names})

    def __repr__(self) -> str:
        return (
            f"Trace: {len(self.seconds):,} iterates in {self.seconds[-1]:.3g} s; the last has an "
            f"excess of {self.excess[-1]:.2g} and a violation of {self.violation[-1]:.2g}"
        )


def trace(iterates: Iterable[ArrayLike], program: Program, space: KSpace | PointSpace) -> Trace:
    """Time a solver of your own, and score each of its iterates against the proved optimum.

    Only the iterable is timed, so write the solver as a generator. Scoring an iterate takes a pass
    over all rows; on a large space, yield only some of them.

    Parameters
    ----------
    iterates : finite iterable of arrays of shape (p,)
        The weights. If the program has an intercept, that follows them as one more entry. It is
        safe to yield one array and then change it in place.
    program : Program
        Any cvxpy variables of your own in it are minimised over, and an iterate's violation is
        then its distance from the feasible set in the maximum norm.
    space : KSpace or PointSpace
        On a `PointSpace`, the machines are trained for each iterate. Negative weights have no
        machine, and get the objective NaN.

    Returns
    -------
    Trace

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> space = mkl.KSpace.from_rows([[1.0, 0.0], [0.0, -1.0]])
    >>> run = trace([[0, 0], [0.5, 0]], mkl.Program(penalty=mkl.L2(1.0)), space)
    >>> run.objective.tolist(), run.excess.round(6).tolist()
    ([1.0, 0.875], [0.125, 0.0])
    """
    if not isinstance(iterates, Iterable):
        raise TypeError(
            f"iterates must be an iterable of weight vectors, got {type(iterates).__name__}. If it "
            "is a generator function, call it."
        )
    optimum, p, rows = solve(program, space), space.n_kernels, []
    terms = _Terms(program, space.names)
    for number, (iterate, seconds) in enumerate(_timed(iterates), 1):
        name = f"Iterate {number}" + " (the weights, then the intercept)" * program.intercept
        x = vector(name, iterate, p + program.intercept, signed=True)
        mu, intercept = x[:p], float(x[p:].sum())
        penalty, violation = terms.at(mu)
        rows.append((seconds, penalty + _risk(program, space, mu, intercept), violation))
    if not rows:
        raise ValueError("iterates gave no weights; a generator can be used only once.")
    times, objectives, violations = np.transpose(rows)
    return Trace(times, objectives, violations, mu, optimum)


def _timed(iterates: Iterable[ArrayLike]) -> Iterator[tuple[ArrayLike, float]]:
    """Each iterate, with the seconds that the iterable itself has run so far."""
    seconds, start = 0.0, time.perf_counter()
    for iterate in iterates:
        seconds += time.perf_counter() - start
        yield iterate, seconds
        start = time.perf_counter()


def _risk(program: Program, space: KSpace | PointSpace, mu: Floats, intercept: float) -> float:
    if isinstance(space, KSpace):
        return replace(program, nonneg=False).risk(space, mu, intercept)
    if mu.min() < 0:
        return np.nan
    with quiet_solves():
        return solve(Program(program.loss, constraints=Bounds(mu, mu)), space).risk


class _Terms:
    """The penalty and the constraints of a program, evaluated at given weights."""

    def __init__(self, program: Program, names: list[str]) -> None:
        self.program, self.penalty = program, program.penalty.bind(names)
        self.mu = cp.Variable(len(names), nonneg=program.nonneg)
        self.rules = [rule for term in program.constraints for rule in term.expressions(self.mu)]
        self.cost = cp.Constant(0) + self.penalty.expression(self.mu)
        variables = {v.id for part in (self.cost, *self.rules) for v in part.variables()}
        self.has_own_variables = bool(variables - {self.mu.id})

    def at(self, mu: Floats) -> tuple[float, float]:
        """The penalty and the violation."""
        if self.has_own_variables:
            distance = cp.norm_inf(self.mu - mu)
            violation = max(0.0, _minimum(distance, self.rules))
            return _minimum(self.cost, [*self.rules, distance <= violation + 1e-9]), violation
        violations = [term.violation(mu) for term in self.program.constraints]
        violations += [-float(mu.min())] if self.program.nonneg else []
        return self.penalty.value(mu), max([0.0, *violations])


def _minimum(objective: cp.Expression, constraints: list[cp.Constraint]) -> float:
    """In epigraph form, since cvxpy would hand a quadratic objective to a first-order solver."""
    level = cp.Variable()
    problem = cp.Problem(cp.Minimize(level), [*constraints, objective <= level])
    return float(problem.solve())
