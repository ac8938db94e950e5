"""Copy cvxpy's expression trees with substitutions, and evaluate them as extended-value functions.

cvxpy's own ``value`` ignores an atom's domain: it gives -1 for ``inv_pos(-1)``. Here, that is +inf.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from fractions import Fraction
from typing import TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.elementwise.power import Power
from cvxpy.atoms.geo_mean import GeoMean
from cvxpy.atoms.pnorm import Pnorm
from scipy.special import rel_entr

from mkl_cvx._typing import Floats

Node: TypeAlias = cp.Expression | cp.Constraint


def rebuilt(node: Node, replacement: Callable[[Node], Node | None]) -> Node:
    """A copy of an expression or constraint; ``replacement(node)`` is None for nodes that stay."""
    if (new := replacement(node)) is not None:
        return new
    if not node.args:
        return node
    args = [rebuilt(arg, replacement) for arg in node.args]
    if isinstance(node, cp.Constraint):
        return type(node)(*args, *node.get_data()[:-1])  # the last datum is its id
    data = node.get_data() or []
    if isinstance(node, cp.transforms.indicator):  # its own copy takes one constraint, not a list
        return type(node)(args, *data)
    if any(isinstance(item, cp.Expression) and item.parameters() for item in data):
        data = [rebuilt(d, replacement) if isinstance(d, cp.Expression) else d for d in data]
        node = type(node)(*args, *data)  # such as the threshold of a Huber loss
    return _exact(node, args) if getattr(node, "approx_error", 0) > 1e-14 else node.copy(args)


def substituted(node: Node, leaves: Mapping[int, cp.Expression]) -> Node:
    """A copy with other expressions in place of some variables, which are given by ``id()``."""
    return rebuilt(node, lambda part: leaves.get(id(part)))


def frozen(node: Node) -> Node:
    """A copy with the present values of its parameters, and with arrays of its own."""

    def constant(part: Node) -> Node | None:
        if isinstance(part, cp.Parameter) and part.value is None:
            raise ValueError(f"The cvxpy Parameter {part} has no value; give it one.")
        if isinstance(part, cp.Parameter) or (isinstance(part, cp.Constant) and part.ndim):
            return cp.Constant(copy(part.value))
        return None

    return rebuilt(node, constant)


def resized(node: Node, old: cp.Expression, new: cp.Expression) -> cp.Expression:
    """An elementwise function of the vector ``old``, as one of a vector of another length."""

    def replacement(part: Node) -> Node | None:
        if isinstance(part, Promote):
            return cp.promote(part.args[0], new.shape)
        return new if part is old else None

    return rebuilt(node, replacement)


def without_indicators(expression: cp.Expression) -> tuple[cp.Expression, list[cp.Constraint]]:
    """An expression with 0 for each `cp.transforms.indicator`, and the constraints of those."""
    constraints: list[cp.Constraint] = []

    def replacement(part: Node) -> Node | None:
        if not isinstance(part, cp.transforms.indicator):
            return None
        constraints.extend(rebuilt(constraint, replacement) for constraint in part.args)
        return cp.Constant(0.0)

    return rebuilt(expression, replacement), constraints


def domain(expression: cp.Expression) -> list[cp.Constraint]:
    """The conditions under which an expression is finite, less those that its signs ensure."""
    return [
        limit
        for limit in expression.domain
        if not (isinstance(limit, cp.constraints.Inequality) and limit.expr.is_nonpos())
    ]


def linear(constraints: Iterable[cp.Constraint]) -> list[cp.Constraint]:
    """The linear inequalities among some constraints."""
    return [
        c for c in constraints if isinstance(c, cp.constraints.Inequality) and c.expr.is_affine()
    ]


def extended_value(expression: cp.Expression, limits: Iterable[cp.Constraint]) -> Floats:
    """The value of an expression, or infinity if one of the ``limits`` of its domain fails."""
    with np.errstate(all="ignore"):
        try:
            value = np.asarray(expression.value, dtype=float)
        except np.linalg.LinAlgError:  # a singular matrix, on the edge of the domain
            return np.full(expression.shape, np.inf)
    # Just past the pole of 1 / x lies a huge negative value, so inequalities get no tolerance.
    inside = all(
        violation([limit]) <= (0 if isinstance(limit, cp.constraints.Inequality) else 1e-9)
        for limit in limits
    )
    return np.where(inside & ~np.isnan(value), value, np.inf)


def value_at(
    function: Callable[[cp.Expression], cp.Expression], values: Floats, nonneg: bool = False
) -> Floats:
    """The value of a function that builds a cvxpy expression."""
    expression, constraints = without_indicators(function(variable_at(values, nonneg)))
    if len(expression.variables()) > 1:
        raise ValueError(
            "A term has cvxpy variables of its own, so it has no value at given weights alone; "
            "use Solution.evaluate."
        )
    value = extended_value(expression, domain(expression))
    return np.where(violation(constraints) <= 1e-8, value, np.inf)


def violation(constraints: Iterable[cp.Constraint]) -> float:
    """The largest amount by which the variables' values break some constraints."""
    with np.errstate(all="ignore"):
        amounts = [np.max(_violation(constraint)) for constraint in constraints]
    return float(np.nan_to_num(np.max([0.0, *amounts]), nan=np.inf))


def has_other_variables(nodes: Iterable[Node], mu: cp.Variable) -> bool:
    """Whether a term has variables besides mu, and so no value at mu alone."""
    return any(variable is not mu for node in nodes for variable in node.variables())


def variable_at(values: Floats, nonneg: bool = False) -> cp.Expression:
    """A variable with these values; declared non-negative if so asked and they are."""
    return cp.Variable(values.shape, nonneg=bool(nonneg and values.min() >= 0), value=values)


def is_simple_fraction(p: float) -> bool:
    """Whether cvxpy's second-order cones state this power exactly; a power cone does otherwise."""
    return float(Fraction(p).limit_denominator(16)) == p


def _exact(node: Node, args: list[cp.Expression]) -> Node:
    """An atom with its exponents as given, where cvxpy would solve for nearby fractions."""
    if isinstance(node, Power):
        return cp.power(args[0], float(node.p.value), approx=False)
    if isinstance(node, Pnorm):
        return cp.pnorm(args[0], node.original_p, node.axis, node.keepdims, approx=False)
    if isinstance(node, GeoMean) and args[0].shape == (len(node.p),):
        return cp.reshape(cp.geo_mean(args[0], node.p, approx=False), node.shape, order="F")
    return node.copy(args)


def _violation(constraint: cp.Constraint) -> Floats:
    """A constraint's violation, by formula for cones where cvxpy's is missing or inexact."""
    cones = cp.NonNeg, cp.constraints.NonPos, cp.ExpCone, cp.PowCone3D, cp.PowConeND
    if not isinstance(constraint, cones):
        return np.asarray(constraint.violation())
    first, *others = (np.asarray(arg.value, dtype=float) for arg in constraint.args)
    if not others:
        return -first if isinstance(constraint, cp.NonNeg) else first
    if isinstance(constraint, cp.ExpCone):
        y, z = np.maximum(others, 0)
        beyond = np.fmin(first + rel_entr(y, z), y * np.exp(first / y) - z)
        return np.asarray(np.maximum(beyond, -np.min(others, axis=0)))
    powers, axis = constraint.alpha.value, getattr(constraint, "axis", 0)
    if isinstance(constraint, cp.PowCone3D):
        first = np.array([first.ravel(), others[0].ravel()])
        powers = np.array([np.ravel(powers), 1 - np.ravel(powers)])
    mean = np.prod(np.maximum(first, 0) ** powers, axis=axis)
    return np.asarray(np.maximum(np.abs(others[-1]).ravel() - mean, -first.min(axis=axis)))
