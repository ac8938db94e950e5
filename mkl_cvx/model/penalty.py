"""What every penalty offers, and how penalties add and scale."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from mkl_cvx._checks import positive
from mkl_cvx._typing import Floats


class Quadratic(NamedTuple):
    """The penalty (l2 / 2) ||mu||^2 + linear.mu + constant."""

    l2: float
    linear: Floats | float = 0.0
    constant: float = 0.0


@dataclass(frozen=True)
class Penalty(ABC):
    """A convex penalty of strength lam, as a cvxpy expression and as its numeric twin.

    A penalty may offer a `quadratic` form, a `gradient` and a `conjugate`, which buy speed and a
    certificate. Each returns None if it is not on offer.
    """

    lam: float

    nonnegative: ClassVar[bool] = True
    __array_ufunc__: ClassVar[None] = None  # so that a NumPy scalar times a penalty is a penalty

    def __post_init__(self) -> None:
        object.__setattr__(self, "lam", positive("lam", self.lam))

    @abstractmethod
    def expression(self, mu: Any) -> Any:
        """The penalty as a scalar cvxpy expression."""

    @abstractmethod
    def value(self, mu: Floats) -> float:
        """The penalty at mu >= 0."""

    @property
    def parts(self) -> tuple["Penalty", ...]:
        """The terms of a sum."""
        return (self,)

    def bind(self, names: Sequence[str]) -> Self:
        """Resolve whatever depends on the kernels' names or number."""
        return self

    def quadratic(self) -> Quadratic | None:
        """The penalty's coefficients, if it has this form on mu >= 0."""
        return None

    def gradient(self, mu: Floats) -> Floats | None:
        """A subgradient at mu >= 0."""
        form = self.quadratic()
        return None if form is None else form.l2 * mu + form.linear

    def conjugate(self, g: Floats) -> tuple[float, float] | None:
        """The largest t <= 1 for which max over mu >= 0 of t g.mu - penalty is finite; that max."""
        form = self.quadratic()
        if form is None:
            return None
        if form.l2 == 0:
            return 1 / max(1.0, float(np.max(g / form.linear))), -form.constant
        excess = np.maximum(g - form.linear, 0)
        return 1.0, float(excess @ excess) / (2 * form.l2) - form.constant

    def __add__(self, other: "Penalty | Callable[[Any], Any]") -> "Penalty":
        from mkl_cvx.model.callables import as_penalty  # its classes derive from Penalty

        return Sum.of([*self.parts, *as_penalty(other).parts])

    def __radd__(self, other: Any) -> "Penalty":
        return self if other == 0 else self + other  # sum() starts from 0

    def __mul__(self, factor: float) -> Self:
        if not isinstance(factor, Real):
            return NotImplemented
        return self.with_lam(self.lam * positive("A penalty's factor", factor))

    __rmul__ = __mul__

    def with_lam(self, lam: float) -> Self:
        """The same penalty at another strength."""
        return replace(self, lam=lam)


@dataclass(frozen=True, repr=False)
class Sum(Penalty):
    """A sum of penalties, possibly of none. Its lam is the sum of theirs."""

    terms: tuple[Penalty, ...]

    @classmethod
    def of(cls, terms: Sequence[Penalty]) -> "Sum":
        return cls(sum(term.lam for term in terms) or 1.0, tuple(terms))

    @property
    def parts(self) -> tuple[Penalty, ...]:
        return self.terms

    def bind(self, names: Sequence[str]) -> Self:
        return replace(self, terms=tuple(term.bind(names) for term in self.terms))

    def with_lam(self, lam: float) -> Self:
        factor = positive("lam", lam) / self.lam
        return replace(self, lam=lam, terms=tuple(term * factor for term in self.terms))

    def expression(self, mu: Any) -> Any:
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
