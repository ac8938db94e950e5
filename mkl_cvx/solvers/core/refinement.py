"""Merge, solve, and refine the merging where the solution shows it to be too coarse."""

from collections.abc import Callable
from typing import NamedTuple

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.core.job import Job

MOST_ROUNDS = 60


class Round(NamedTuple):
    """The minimiser of a merged problem, with its true objective and its merged one.

    Where the two agree, refining has nothing to add. ``others`` are more points of known objective.
    """

    point: Floats
    objective: float
    relaxed: float
    others: tuple[tuple[Floats, float], ...] = ()


def refine(
    job: Job,
    solve: Callable[[list[Floats], int], Round],
    known: list[tuple[Floats, float]],
    goal: float,
    tie: float = 0.0,
    rounds: int = MOST_ROUNDS,
) -> Floats:
    """Repeat ``solve(points, round)`` until the gap is below a goal; return the best point.

    It must merge so as to be exact at the points found so far, of which the best comes first.
    A new point takes the lead if it is no more than ``tie`` worse.
    """
    for number in range(rounds):
        found = solve([point for point, _ in known], number)
        for point, objective in (*found.others, (found.point, found.objective)):
            leads = not known or objective < known[0][1] + tie
            known.insert(0 if leads else len(known), (point, objective))
        complete = found.objective - found.relaxed <= job.limits.tol / 100
        if complete or job.limits.stop or known[0][1] - job.ledger.bound.value <= goal:
            break
    return known[0][0]
