"""Trace a user's function: call it once on a cvxpy variable, and keep the expression it built."""

from collections.abc import Callable
from typing import Any, TypeAlias

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression
from cvxpy.atoms.affine.promote import Promote
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.elementwise import Elementwise

from mkl_cvx._typing import Floats
from mkl_cvx.model.expressions import Node, frozen, resized, substituted

# From a cvxpy vector to an expression, a constraint, or a list of constraints.
Function: TypeAlias = Callable[[cp.Expression], Any]

_ENTRY_BY_ENTRY = (Elementwise, AddExpression, NegExpression, cp.multiply, DivExpression)


class Trace:
    """A function of one cvxpy vector, as the expression that it returned when it was traced.

    The expression has copies of the arrays and the parameters' values, so later changes to those do
    not reach it. ``elementwise`` says whether it applies one formula to each entry.
    """

    def __init__(self, function: Function, argument: cp.Expression) -> None:
        self.function, self.argument = function, argument
        self.result = result = _each(frozen, function(argument))
        self.elementwise = isinstance(result, cp.Expression) and self._is_elementwise(result)

    @staticmethod
    def of(function: Function, argument: cp.Expression) -> "Trace":
        """Trace a function, unless it is a trace already."""
        if isinstance(function, Trace) and function.argument.shape == argument.shape:
            return function
        return Trace(function, argument)

    def __call__(self, argument: cp.Expression) -> Any:
        if argument.shape == self.argument.shape:
            return _each(lambda node: substituted(node, {id(self.argument): argument}), self.result)
        if self.elementwise:
            return resized(self.result, self.argument, argument)
        return _each(frozen, self.function(argument))

    def apply(self, values: Floats) -> Floats:
        """Evaluate an elementwise function in NumPy. It keeps no state, so threads may share it."""

        def evaluate(node: Node) -> Node:
            if node is self.argument:
                return values
            if isinstance(node, Promote):
                return evaluate(node.args[0])
            return node.numeric([evaluate(arg) for arg in node.args]) if node.args else node.value

        with np.errstate(over="ignore"):
            return np.asarray(evaluate(self.result))

    @np.errstate(all="ignore")
    def with_errors(self, values: Floats) -> tuple[Floats, Floats]:
        """The values of `apply`, and a bound on their rounding errors."""

        def evaluate(node: Node) -> tuple[Any, Any]:
            if isinstance(node, Promote):
                return evaluate(node.args[0])
            parts = [evaluate(arg) for arg in node.args]
            args = [value for value, _ in parts]
            value = node.numeric(args) if args else values if node is self.argument else node.value
            error = 2e-16 * np.abs(value)
            for k, (arg, spread) in enumerate(parts):
                ends = [
                    node.numeric([*args[:k], arg + d, *args[k + 1 :]]) for d in (-spread, spread)
                ]
                error = error + np.fmax(*(np.abs(end - value) for end in ends))
            return value, error

        return evaluate(self.result)

    def __eq__(self, other: object) -> bool:
        return other is self or self.function == getattr(other, "function", other)

    def __hash__(self) -> int:
        return hash(self.function)

    def _is_elementwise(self, node: Node) -> bool:
        if node is self.argument:
            return True
        if isinstance(node, Promote):
            return bool(node.args[0].is_constant())
        if node.shape == ():
            return node is not self.result and bool(node.is_constant())
        return (
            isinstance(node, _ENTRY_BY_ENTRY)
            and node.shape == self.argument.shape
            and all(map(self._is_elementwise, node.args))
        )


def checked_function(role: str, value: Any, example: str) -> Any:
    """Require a function where no term was given."""
    if isinstance(value, type) or not callable(value):
        raise TypeError(
            f"{role} must be a term such as mkl.{example}, or a function that returns cvxpy "
            f"expressions; got {value!r}."
        )
    return value


def name_of(function: Function) -> str:
    """What to call a user's function in a message."""
    if isinstance(function, Trace):
        return name_of(function.function)
    if getattr(function, "__name__", None) == "expression":  # the method of a term
        return repr(getattr(function, "__self__", function))
    return str(getattr(function, "__name__", function))


def _each(change: Function, result: Any) -> Any:
    """Change an expression, a constraint or a list of them; leave the rest for a check to name."""
    if isinstance(result, list | tuple):
        return [_each(change, item) for item in result]
    return change(result) if isinstance(result, cp.Expression | cp.Constraint) else result
