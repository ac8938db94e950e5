"""What a constraint is, and a user's function as one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mkl_cvx._typing import Floats
from mkl_cvx.model import expressions
from mkl_cvx.model.convexity import checked_constraints
from mkl_cvx.model.offers import drop_inherited_offers
from mkl_cvx.model.trace import Function, checked_function, name_of


class Constraint(ABC):
    """A convex set of weights. Subclass it and write `expressions`; see `check_term`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        drop_inherited_offers(cls, Constraint, "expressions", ["violation"])

    @abstractmethod
    def expressions(self, mu: Any) -> list[Any]:
        """The cvxpy constraints on mu, shape (p,)."""

    def violation(self, mu: Floats) -> float:
        """The numeric twin: the most by which mu breaks a constraint. By default cvxpy's."""
        constraints = checked_constraints(self, self.expressions(expressions.holding(mu, True)))
        return expressions.violation(expressions.substituted(c, {}) for c in constraints)

    def check(self, names: Sequence[str]) -> None:  # noqa: B027
        """Raise if the constraint does not suit the kernels of these names."""

    @property
    def allows_negative(self) -> bool:
        """Whether it was written to let a weight go below 0."""
        return False


@dataclass(frozen=True, repr=False)
class CustomConstraint(Constraint):
    """A function from mu to one cvxpy constraint or a list of them."""

    function: Function

    def expressions(self, mu: Any) -> list[Any]:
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
