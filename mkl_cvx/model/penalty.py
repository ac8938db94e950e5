"""The base class of penalties, their sums and multiples, and a wrapper for a user's function."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from inspect import signature
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import cvxpy as cp
import numpy as np

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats
from mkl_cvx.model.convexity import checked_penalty
from mkl_cvx.model.expressions import value_at
from mkl_cvx.model.term import Parameters, reset_closed_forms
from mkl_cvx.model.trace import Function, Trace, checked_function, name_of

_CLOSED_FORMS = "value quadratic gradient conjugate symmetric"


class Quadratic(NamedTuple):
    """The penalty (l2 / 2) ||mu||^2 + linear.mu + constant."""

    l2: Floats | float
    linear: Floats | float = 0.0
    constant: float = 0.0


@dataclass(frozen=True)
class Penalty(Parameters, ABC):
    """A convex penalty of strength lam. Subclass it and write `expression`; see `check_term`.

    It is a frozen dataclass, so further parameters are further fields. The other methods and
    attributes are optional closed forms, which make a solve faster; a method returns None if there
    is none. A subclass that changes `expression` inherits none of them.

    Parameters
    ----------
    lam : float
        The expression must be proportional to it.

    Attributes
    ----------
    symmetric : bool, default False
        It depends on ``abs(mu)`` alone.
    """

    lam: float

    symmetric: ClassVar[bool] = False
    __array_ufunc__: ClassVar[None] = None  # so that a NumPy scalar times a penalty is a penalty

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        reset_closed_forms(cls, Penalty, "expression", _CLOSED_FORMS.split())

    def __post_init__(self) -> None:
        object.__setattr__(self, "lam", positive("lam", self.lam))

    @abstractmethod
    def expression(self, mu: cp.Expression) -> cp.Expression:
        """The penalty as a scalar cvxpy expression of mu, shape (p,)."""

    def value(self, mu: Floats) -> float:
        """The penalty in NumPy. By default cvxpy evaluates `expression`."""
        return float(value_at(self.expression, mu, nonneg=True).sum())

    @property
    def parts(self) -> tuple["Penalty", ...]:
        """The terms of a sum."""
        return (self,)

    def bind(self, names: Sequence[str]) -> Self:
        """Resolve whatever depends on the kernels' names or number."""
        return self

    def traced(self, mu: cp.Expression) -> Self:
        """A snapshot of the penalty, which later changes to it or its data do not reach."""
        return copy(self)

    def quadratic(self) -> Quadratic | None:
        """(l2, linear, constant), if on mu >= 0 it is l2 ||mu||^2 / 2 + linear.mu + constant."""
        return None

    def gradient(self, mu: Floats) -> Floats | None:
        """A subgradient at mu, shape (p,)."""
        form = self.quadratic()
        return None if form is None else form.l2 * mu + form.linear

    def conjugate(self, g: Floats) -> tuple[float, float] | None:
        """(t, f*(t g)), where f*(g) = max over mu >= 0 of g.mu - penalty(mu).

        t is the largest factor up to 1 for which f*(t g) is finite. For a norm, 1 / t is the dual
        norm of a large g, from which `lam_max` finds the lam at which all weights vanish.
        """
        return None

    def __add__(self, other: "Penalty | Function") -> "Penalty":
        return PenaltySum.of([*self.parts, *as_penalty(other).parts])

    def __radd__(self, other: Any) -> "Penalty":
        return self if other == 0 else self + other  # sum() starts from 0

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        return self.with_lam(self.lam * positive("A penalty's factor", factor))

    __rmul__ = __mul__

    def with_lam(self, lam: float) -> Self:
        """The same penalty at another strength."""
        if lost := signature(type(self)).parameters.keys() - {f.name for f in fields(self)}:
            raise TypeError(
                f"{type(self).__name__} cannot be rescaled without losing {sorted(lost)}. "
                "Make it a @dataclass(frozen=True) with a field for each parameter."
            )
        return replace(self, lam=lam)


@dataclass(frozen=True, repr=False)
class PenaltySum(Penalty):
    """A sum of penalties, possibly of none. Its lam is the sum of theirs."""

    terms: tuple[Penalty, ...]

    @classmethod
    def of(cls, terms: Sequence[Penalty]) -> Self:
        return cls(sum(term.lam for term in terms) or 1.0, tuple(terms))

    @property
    def parts(self) -> tuple[Penalty, ...]:
        return self.terms

    def bind(self, names: Sequence[str]) -> Self:
        return replace(self, terms=tuple(term.bind(names) for term in self.terms))

    def traced(self, mu: cp.Expression) -> Self:
        return replace(self, terms=tuple(term.traced(mu) for term in self.terms))

    def with_lam(self, lam: float) -> Self:
        factor = positive("lam", lam) / self.lam
        return replace(self, lam=lam, terms=tuple(term * factor for term in self.terms))

    def _with(self, changes: dict[str, Any]) -> Self:
        changed = type(self).of(changes.get("terms", self.terms))
        return changed.with_lam(changes["lam"]) if "lam" in changes else changed

    def expression(self, mu: cp.Expression) -> cp.Expression:
        return sum(term.expression(mu) for term in self.terms)

    def value(self, mu: Floats) -> float:
        return sum(term.value(mu) for term in self.terms)

    def quadratic(self) -> Quadratic | None:
        forms: list[Any] = [term.quadratic() for term in self.terms]
        if not forms or any(form is None for form in forms):
            return None
        return Quadratic(*map(sum, zip(*forms, strict=True)))

    def gradient(self, mu: Floats) -> Floats | None:
        gradients: list[Any] = [term.gradient(mu) for term in self.terms]
        if any(gradient is None for gradient in gradients):
            return None
        return np.asarray(sum(gradients, np.zeros_like(mu)))

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms)) or "None"


@dataclass(frozen=True, repr=False)
class CustomPenalty(Penalty):
    """lam times a function of mu."""

    function: Function

    def traced(self, mu: cp.Expression) -> Self:
        return replace(self, function=Trace.of(self.function, mu))

    def expression(self, mu: cp.Expression) -> cp.Expression:
        return self.lam * checked_penalty(self, self.function(mu))

    def __repr__(self) -> str:
        name = name_of(self.function)
        return name if self.lam == 1 else f"{self.lam!r} * {name}"


def as_penalty(penalty: Any) -> Penalty:
    """A penalty from a term, a callable or None."""
    if penalty is None:
        return PenaltySum.of([])
    if isinstance(penalty, Penalty):
        return penalty
    return CustomPenalty(1.0, checked_function("penalty", penalty, "L2(0.01)"))
