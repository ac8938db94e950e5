"""Check a term's expression against the rules of disciplined convex programming."""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy.sparse import issparse

from mkl_cvx.errors import NotConvexError
from mkl_cvx.model.expressions import Node


def checked_loss(term: object, loss: cp.Expression, margins: cp.Expression) -> cp.Expression:
    """Require a convex loss for each margin, or one for them all."""
    _require_convex(f"loss {term!r}", loss)
    if loss.shape not in ((), margins.shape):
        raise ValueError(
            f"The loss {term!r} returned shape {loss.shape} for margins of shape "
            f"{margins.shape}; return one loss for each margin."
        )
    if {v.id for v in loss.variables()} - {v.id for v in margins.variables()}:
        raise ValueError(
            f"The loss {term!r} has cvxpy variables of its own, which only penalties and "
            "constraints may have. Add it to the problem from Program.to_cvxpy instead."
        )
    return loss


def checked_penalty(term: object, penalty: cp.Expression) -> cp.Expression:
    """Require a convex scalar."""
    _require_convex(f"penalty {term!r}", penalty)
    if penalty.size != 1:
        raise ValueError(
            f"The penalty {term!r} returned shape {penalty.shape}, not a scalar; wrap it in cp.sum."
        )
    return cp.sum(penalty) if penalty.shape else penalty


def checked_constraints(term: object, result: Any) -> list[cp.Constraint]:
    """Require one convex constraint, or a list of them."""
    constraints = list(result) if isinstance(result, list | tuple) else [result]
    for constraint in constraints:
        if not isinstance(constraint, cp.Constraint):
            raise TypeError(
                f"The constraints {term!r} returned {constraint!r}; return cvxpy constraints, "
                "such as [cp.sum(mu) == 1]."
            )
        _require_numbers(f"constraint {term!r}", constraint)
        if not constraint.is_dcp() or isinstance(constraint, cp.FiniteSet):
            raise NotConvexError(
                f"The constraint {constraint} from {term!r} is not convex by the DCP rules. "
                "Write it as convex <= concave or affine == affine."
            )
    return constraints


def _require_convex(term: str, expression: cp.Expression) -> None:
    if not isinstance(expression, cp.Expression):
        raise TypeError(
            f"The {term} returned {type(expression).__name__}; build it from cvxpy functions."
        )
    _require_numbers(term, expression)
    if not expression.is_convex():
        raise NotConvexError(
            f"The {term} is not convex by the DCP rules: {str(expression)[:200]} has "
            f"{expression.curvature.lower()} curvature. Rewrite it with convex cvxpy atoms."
        )


def _require_numbers(term: str, node: Node) -> None:
    for constant in node.constants():
        if np.isnan(constant.value.data if issparse(constant.value) else constant.value).any():
            raise ValueError(f"The {term} holds a NaN; correct the numbers that it is built from.")
