"""A user's cvxpy functions as terms. The numeric twin is cvxpy's own evaluation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.errors import NotConvexError
from mkl_cvx.model.constraints import Constraint
from mkl_cvx.model.losses import Loss
from mkl_cvx.model.penalty import Penalty, Sum


@dataclass(frozen=True, repr=False)
class CustomLoss(Loss):
    """A function from the vector of margins to a loss for each, or to the whole risk."""

    function: Callable[[Any], Any]

    def expression(self, margins: Any) -> Any:
        loss = _convex(f"loss {self!r}", self.function, margins)
        if loss.shape not in ((), margins.shape):
            raise ValueError(
                f"The loss {self!r} returned shape {loss.shape} for margins of shape "
                f"{margins.shape}; return one loss for each margin."
            )
        return loss

    def value(self, margins: Floats) -> Floats:
        return _extended_value(self.function(_holding(margins)))

    def __repr__(self) -> str:
        return _name(self.function)


@dataclass(frozen=True, repr=False)
class CustomPenalty(Penalty):
    """lam times a function of mu."""

    function: Callable[[Any], Any]

    nonnegative: ClassVar[bool] = False

    def bind(self, names: Sequence[str]) -> Self:
        self.expression(cp.Variable(len(names), nonneg=True, name="mu"))
        return self

    def expression(self, mu: Any) -> Any:
        penalty = _convex(f"penalty {self!r}", self.function, mu)
        if penalty.size != 1:
            raise ValueError(
                f"The penalty {self!r} returned shape {penalty.shape}, not a scalar; "
                "wrap it in cp.sum."
            )
        return self.lam * cp.sum(penalty)

    def value(self, mu: Floats) -> float:
        return self.lam * float(_extended_value(self.function(_holding(mu, nonneg=True))).sum())

    def __repr__(self) -> str:
        return _name(self.function) if self.lam == 1 else f"{self.lam!r} * {_name(self.function)}"


@dataclass(frozen=True, repr=False)
class CustomConstraint(Constraint):
    """A function from mu to one cvxpy constraint or a list of them."""

    function: Callable[[Any], Any]

    def check(self, names: Sequence[str]) -> None:
        mu = cp.Variable(len(names), nonneg=True, name="mu")
        for constraint in self.expressions(mu):
            if not isinstance(constraint, cp.Constraint):
                raise TypeError(
                    f"The constraints {self!r} returned {constraint!r}; return cvxpy constraints, "
                    "such as [cp.sum(mu) == 1]."
                )
            if not constraint.is_dcp():
                raise NotConvexError(
                    f"The constraint {constraint} from {self!r} is not convex by the DCP rules. "
                    "Write it as convex <= concave or affine == affine."
                )
            _require_only(f"constraint {constraint}", constraint, mu)

    def expressions(self, mu: Any) -> list[Any]:
        result = self.function(mu)
        return list(result) if isinstance(result, list | tuple) else [result]

    def violation(self, mu: Floats) -> float:
        with np.errstate(all="ignore"):
            amounts = [np.max(c.violation()) for c in self.expressions(_holding(mu, nonneg=True))]
        return float(np.nan_to_num(np.max([0.0, *amounts]), nan=np.inf))

    def __repr__(self) -> str:
        return _name(self.function)


def as_loss(loss: Any) -> Loss:
    """A loss from a term or a callable."""
    return loss if isinstance(loss, Loss) else CustomLoss(_function("loss", loss, "Hinge()"))


def as_penalty(penalty: Any) -> Penalty:
    """A penalty from a term, a callable or None."""
    if penalty is None:
        return Sum.of([])
    if isinstance(penalty, Penalty):
        return penalty
    return CustomPenalty(1.0, _function("penalty", penalty, "L2(0.01)"))


def as_constraints(constraints: Any) -> tuple[Constraint, ...]:
    """Constraints from a term, a callable, a sequence of those, or None."""
    if not isinstance(constraints, list | tuple):
        constraints = [] if constraints is None else [constraints]
    return tuple(
        c
        if isinstance(c, Constraint)
        else CustomConstraint(_function("constraints", c, "Simplex()"))
        for c in constraints
    )


def _function(role: str, value: Any, example: str) -> Any:
    if isinstance(value, type) or not callable(value):
        raise TypeError(
            f"{role} must be a term such as mkl.{example}, or a function that returns cvxpy "
            f"expressions; got {value!r}."
        )
    return value


def _convex(term: str, function: Callable[[Any], Any], argument: Any) -> Any:
    expression = function(argument)
    if not isinstance(expression, cp.Expression):
        raise TypeError(
            f"The {term} returned {type(expression).__name__}; build it from cvxpy functions."
        )
    if not expression.is_convex():
        raise NotConvexError(
            f"The {term} is not convex by the DCP rules: {str(expression)[:200]} has "
            f"{expression.curvature.lower()} curvature. Rewrite it with convex cvxpy atoms."
        )
    _require_only(term, expression, argument)
    return expression


def _require_only(term: str, expression: Any, argument: Any) -> None:
    if {v.id for v in expression.variables()} - {v.id for v in argument.variables()}:
        raise ValueError(
            f"The {term} has cvxpy variables of its own, so it has no value at given weights. "
            "Add it to the problem from Program.to_cvxpy instead."
        )


def _extended_value(expression: Any) -> Floats:
    """Outside its domain a convex function is infinite, whatever its formula gives there."""
    with np.errstate(all="ignore"):
        value = np.asarray(expression.value, dtype=float)
        inside = all(np.max(limit.violation()) <= 1e-8 for limit in expression.domain)
    return np.where(inside & ~np.isnan(value), value, np.inf)


def _holding(values: Floats, nonneg: bool = False) -> Any:
    return cp.Variable(values.shape, nonneg=nonneg, value=values)


def _name(function: Callable[[Any], Any]) -> str:
    return str(getattr(function, "__name__", function))
