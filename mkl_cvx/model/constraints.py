"""Constraints on the kernel weights: the base class, a wrapper for functions, and built-in ones."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import number, positive, vector
from mkl_cvx._typing import Floats
from mkl_cvx.model import expressions
from mkl_cvx.model.convexity import checked_constraints
from mkl_cvx.model.term import Parameters, reset_closed_forms
from mkl_cvx.model.trace import Function, checked_function, name_of


class Constraint(Parameters, ABC):
    """A convex set of weights. Subclass it and write `expressions`; see `check_term`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        reset_closed_forms(cls, Constraint, "expressions", ["violation"])

    @abstractmethod
    def expressions(self, mu: cp.Expression) -> list[cp.Constraint]:
        """The cvxpy constraints on mu, shape (p,)."""

    def violation(self, mu: Floats) -> float:
        """The largest violation of a constraint at mu. By default cvxpy evaluates it."""
        constraints = checked_constraints(self, self.expressions(expressions.variable_at(mu, True)))
        return expressions.violation(expressions.substituted(c, {}) for c in constraints)

    def check(self, names: Sequence[str]) -> None:
        """Raise if the constraint does not suit the kernels of these names."""

    @property
    def allows_negative(self) -> bool:
        """Whether it was written to let a weight go below 0."""
        return False


@dataclass(frozen=True, repr=False)
class CustomConstraint(Constraint):
    """A function from mu to one cvxpy constraint or a list of them."""

    function: Function

    def expressions(self, mu: cp.Expression) -> list[cp.Constraint]:
        return checked_constraints(self, self.function(mu))

    def __repr__(self) -> str:
        return name_of(self.function)


def as_constraints(constraints: Any) -> tuple[Constraint, ...]:
    """Constraints from a term, a callable, a sequence of those, or None."""
    if not isinstance(constraints, list | tuple):
        constraints = [] if constraints is None else [constraints]
    return tuple(
        c
        if isinstance(c, Constraint)
        else CustomConstraint(checked_function("constraints", c, "Simplex()"))
        for c in constraints
    )


@dataclass(frozen=True)
class Simplex(Constraint):
    """sum_k mu_k = total.

    Parameters
    ----------
    total : float, default 1
    """

    total: float = 1.0

    def __post_init__(self) -> None:
        positive("total", self.total)

    def expressions(self, mu: cp.Expression) -> list[cp.Constraint]:
        return [cp.sum(mu) == self.total]

    def violation(self, mu: Floats) -> float:
        return abs(float(mu.sum()) - self.total)


@dataclass(frozen=True)
class NormBall(Constraint):
    """||mu||_p <= radius.

    Parameters
    ----------
    radius : float
    p : float, at least 1, or inf; default 2
    """

    radius: float
    p: float = 2

    def __post_init__(self) -> None:
        positive("radius", self.radius)
        if self.p != np.inf:
            number("p", self.p, 1)

    def expressions(self, mu: cp.Expression) -> list[cp.Constraint]:
        exact = self.p == np.inf or expressions.is_simple_fraction(self.p)
        return [cp.pnorm(mu, self.p, approx=exact) <= self.radius]

    def violation(self, mu: Floats) -> float:
        return max(0.0, float(np.linalg.norm(mu, self.p)) - self.radius)


@dataclass(frozen=True)
class Bounds(Constraint):
    """lower <= mu <= upper.

    Parameters
    ----------
    lower, upper : float or array of shape (p,), default 0 and inf
        A negative lower bound needs a program with ``nonneg=False``.
    """

    lower: ArrayLike = 0.0
    upper: ArrayLike = np.inf

    def __post_init__(self) -> None:
        vector("lower", np.maximum(self.lower, np.finfo(float).min), signed=True)
        vector("upper", np.minimum(self.upper, np.finfo(float).max), signed=True)
        for side in ("lower", "upper"):
            object.__setattr__(self, side, np.asarray(getattr(self, side), dtype=float).tolist())

    def check(self, names: Sequence[str]) -> None:
        for side in ("lower", "upper"):
            if (shape := np.shape(getattr(self, side))) not in ((), (len(names),)):
                raise ValueError(
                    f"Bounds' {side} must be a number or have shape ({len(names)},), got {shape}."
                )

    def expressions(self, mu: cp.Expression) -> list[cp.Constraint]:
        lower, upper = np.broadcast_to(self.lower, mu.shape), np.broadcast_to(self.upper, mu.shape)
        floored = np.flatnonzero(lower > (0 if mu.is_nonneg() else -np.inf))
        capped = np.flatnonzero(np.isfinite(upper))
        floors = [mu[floored] >= lower[floored]] if len(floored) else []
        return floors + ([mu[capped] <= upper[capped]] if len(capped) else [])

    @property
    def allows_negative(self) -> bool:
        return bool(np.any(np.less(self.lower, 0)))

    def violation(self, mu: Floats) -> float:
        return float(max(0.0, np.max(np.array(self.lower) - mu), np.max(mu - np.array(self.upper))))


@dataclass(frozen=True)
class Budget(Constraint):
    """cost.mu <= limit.

    Parameters
    ----------
    cost : non-negative array of shape (p,)
        The cost of a unit of weight on each kernel.
    limit : float
    """

    cost: ArrayLike
    limit: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "cost", tuple(vector("cost", self.cost).tolist()))
        number("limit", self.limit, 0)

    def check(self, names: Sequence[str]) -> None:
        vector("Budget's cost", self.cost, len(names))

    def expressions(self, mu: cp.Expression) -> list[cp.Constraint]:
        return [np.array(self.cost) @ mu <= self.limit]

    def violation(self, mu: Floats) -> float:
        return max(0.0, float(np.array(self.cost) @ mu) - self.limit)
