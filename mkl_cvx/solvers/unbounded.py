"""Whether a problem falls without limit, by the evidence of its own functions.

A cone solver's word is not enough: it errs on badly scaled problems, and a quadratic model may be
unbounded where the problem is not.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.solvers.terms import Terms

# Given x, it returns x with its epigraph variables set, and then the objective there.
Evaluate = Callable[[Floats], Sequence[Any]]


def confirmed(terms: Terms, evaluate: Evaluate, ray: Floats, bound: float) -> bool:
    """Whether a ray stays feasible, and the objective falls along it to below a given bound.

    It is followed for 1e20 natural units, and must fall at least as fast as a logarithm.
    """
    sizes = units(terms)
    ray = ray[: len(sizes)] / sizes
    if terms.statement.nonnegative or not (length := np.abs(ray).max()):
        return False
    for noise in (1e-7, 1e-3):  # drop the solver's noise, which a steep term would magnify
        step = terms.statement.clipped(np.where(np.abs(ray) > noise * length, ray, 0))
        if _falls_along(terms, evaluate, step * sizes / min(length, 1), bound):
            return True
    return False


def units(terms: Terms) -> Floats:
    """The natural size of each entry of a point; 1 for those that no risk reads."""
    others = terms.statement.size - terms.statement.columns
    return np.append(terms.units(terms.origin), np.ones(others))


@np.errstate(all="ignore")
def _falls_along(terms: Terms, evaluate: Evaluate, step: Floats, bound: float) -> bool:
    @cache  # each value costs a sweep
    def at(distance: float) -> Sequence[Any]:
        return evaluate(terms.origin + distance * step)

    def refutes(distance: float) -> bool:
        x, objective = at(distance)[:2]
        feasible = terms.statement.relative_violation(x) <= 1e-3  # a millionth of its summands
        return bool(feasible and (bound == -np.inf or objective <= bound))

    first, second = -np.diff([at(distance)[1] for distance in (1e6, 1e13, 1e20)])
    # A root as slow as t^(1/4) passes a loose bound only much further out.
    return bool(second >= first / 2 > 0 and (refutes(1e20) or refutes(1e100)))
