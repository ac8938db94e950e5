"""Penalties on the kernel weights mu >= 0. They add, and scale by positive numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import listing, number, positive, vector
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


@dataclass(frozen=True)
class L2(Penalty):
    """(lam / 2) ||mu||_2^2.

    Parameters
    ----------
    lam : float
    """

    def expression(self, mu: Any) -> Any:
        return self.lam / 2 * cp.sum_squares(mu)

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(mu @ mu)

    def quadratic(self) -> Quadratic:
        return Quadratic(self.lam)


@dataclass(frozen=True)
class L1(Penalty):
    """(lam / 2) ||mu||_1. Note the 1/2.

    Parameters
    ----------
    lam : float
    """

    def expression(self, mu: Any) -> Any:
        return self.lam / 2 * cp.sum(mu)

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(mu.sum())

    def quadratic(self) -> Quadratic:
        return Quadratic(0.0, self.lam / 2)


@dataclass(frozen=True)
class Lp(Penalty):
    """(lam / 2) sum_k mu_k^p, which is `L1` at p = 1 and `L2` at p = 2.

    Parameters
    ----------
    lam : float
    p : float, at least 1
    """

    p: float

    def __post_init__(self) -> None:
        super().__post_init__()
        number("p", self.p, 1)

    def expression(self, mu: Any) -> Any:
        return self.lam / 2 * cp.sum(cp.power(mu, self.p, approx=is_simple_fraction(self.p)))

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(np.sum(mu**self.p))

    def quadratic(self) -> Quadratic | None:
        return {1.0: L1(self.lam).quadratic(), 2.0: L2(self.lam).quadratic()}.get(self.p)

    def gradient(self, mu: Floats) -> Floats:
        return self.lam / 2 * self.p * mu ** (self.p - 1)

    def conjugate(self, g: Floats) -> tuple[float, float] | None:
        if self.p == 1:
            return super().conjugate(g)
        g = np.maximum(g, 0)
        with np.errstate(over="ignore"):
            best = (2 * g / (self.lam * self.p)) ** (1 / (self.p - 1))
            return 1.0, (1 - 1 / self.p) * float(g @ best)


@dataclass(frozen=True)
class GroupLasso(Penalty):
    """(lam / 2) sum_G sqrt(|G|) ||mu_G||_2, which keeps or drops whole groups of kernels.

    Parameters
    ----------
    lam : float
    groups : mapping from a name to the positions or names of its kernels
        Such as a bank's ``groups_``. Groups are disjoint; a kernel in none is a group of its own.
    """

    groups: Mapping[Any, Sequence[int | str]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.groups, Mapping):
            raise TypeError('groups must map names to kernels, such as {"shape": [0, 1]}.')
        object.__setattr__(self, "groups", {key: list(group) for key, group in self.groups.items()})

    def bind(self, names: Sequence[str]) -> Self:
        positions: dict[Any, int] = {name: k for k, name in enumerate(names)}
        owner: dict[int, Any] = {}
        for key, group in self.groups.items():
            for member in group:
                k = int(member) if isinstance(member, Integral) else positions.get(member, -1)
                if not 0 <= k < len(names):
                    raise ValueError(
                        f"GroupLasso group {key!r} lists the kernel {member!r}; use a position "
                        f"below {len(names)} or one of the names {listing(names)}."
                    )
                if owner.setdefault(k, key) != key:
                    raise ValueError(
                        f"Kernel {names[k]} is in the GroupLasso groups {owner[k]!r} and {key!r}; "
                        "groups must be disjoint."
                    )
        groups: dict[Any, list[int | str]] = {}
        for k in range(len(names)):
            groups.setdefault(owner.get(k, ("ungrouped", k)), []).append(k)
        return replace(self, groups=groups)

    def expression(self, mu: Any) -> Any:
        return sum(weight * cp.norm(mu[group], 2) for group, weight in self._weighted())

    def value(self, mu: Floats) -> float:
        return float(sum(weight * np.linalg.norm(mu[group]) for group, weight in self._weighted()))

    def gradient(self, mu: Floats) -> Floats:
        gradient = np.zeros_like(mu)
        for group, weight in self._weighted():
            gradient[group] = weight * mu[group] / (np.linalg.norm(mu[group]) or 1)
        return gradient

    def conjugate(self, g: Floats) -> tuple[float, float]:
        g = np.maximum(g, 0)
        ratios = [float(np.linalg.norm(g[group])) / weight for group, weight in self._weighted()]
        return 1 / max(1.0, *ratios), 0.0

    def _weighted(self) -> list[tuple[Any, float]]:
        return [(group, self.lam / 2 * len(group) ** 0.5) for group in self.groups.values()]


@dataclass(frozen=True)
class Prior(Penalty):
    """(lam / 2) ||mu - weights||_2^2: the distance to weights that you believe in.

    Parameters
    ----------
    lam : float
    weights : array of shape (p,), optional
        Uniform, 1/p each, by default.
    """

    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None:
            weights = vector("Prior's weights", self.weights)
            object.__setattr__(self, "weights", tuple(weights.tolist()))

    def bind(self, names: Sequence[str]) -> Self:
        p = len(names)
        weights = np.full(p, 1 / p) if self.weights is None else self.weights
        return replace(self, weights=vector("Prior's weights", weights, p))

    def expression(self, mu: Any) -> Any:
        return self.lam / 2 * cp.sum_squares(mu - np.array(self.weights))

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(np.sum((mu - np.array(self.weights)) ** 2))

    def quadratic(self) -> Quadratic:
        prior = np.array(self.weights)
        return Quadratic(self.lam, -self.lam * prior, self.lam / 2 * float(prior @ prior))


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


def is_simple_fraction(p: float) -> bool:
    """Whether cvxpy's second-order cones state this power exactly; a power cone does otherwise."""
    return float(Fraction(p).limit_denominator(16)) == p
