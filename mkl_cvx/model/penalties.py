"""The built-in penalties on the kernel weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import listing, number, vector
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.model.expressions import is_simple_fraction
from mkl_cvx.model.penalty import Penalty, Quadratic


@dataclass(frozen=True)
class L2(Penalty):
    """(lam / 2) ||mu||_2^2.

    Parameters
    ----------
    lam : float
    """

    symmetric = True

    def expression(self, mu: cp.Expression) -> cp.Expression:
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

    symmetric = True

    def expression(self, mu: cp.Expression) -> cp.Expression:
        return self.lam / 2 * cp.sum(_abs(mu))

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(np.abs(mu).sum())

    def quadratic(self) -> Quadratic:
        return Quadratic(0.0, self.lam / 2)

    def gradient(self, mu: Floats) -> Floats:
        return np.copysign(self.lam / 2, mu + 0.0)


@dataclass(frozen=True)
class Lp(Penalty):
    """(lam / 2) sum_k |mu_k|^p, which is `L1` at p = 1 and `L2` at p = 2.

    Parameters
    ----------
    lam : float
    p : float, at least 1
    """

    p: float

    symmetric = True

    def __post_init__(self) -> None:
        super().__post_init__()
        number("p", self.p, 1)

    def expression(self, mu: cp.Expression) -> cp.Expression:
        # With lam inside the power, the cone's variables are near 1, which the solver needs.
        scaled = (self.lam / 2) ** (1 / self.p) * _abs(mu)
        return cp.sum(cp.power(scaled, self.p, approx=is_simple_fraction(self.p)))

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(np.sum(np.abs(mu) ** self.p))

    def quadratic(self) -> Quadratic | None:
        return {1.0: L1(self.lam).quadratic(), 2.0: L2(self.lam).quadratic()}.get(self.p)

    def gradient(self, mu: Floats) -> Floats:
        return np.copysign(self.lam / 2 * self.p * np.abs(mu) ** (self.p - 1), mu + 0.0)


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

    symmetric = True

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

    def expression(self, mu: cp.Expression) -> cp.Expression:
        return sum(weight * cp.sum(cp.norm(mu[G], 2, axis=1)) for G, weight in self._batches)

    def value(self, mu: Floats) -> float:
        return float(sum(weight * _norms(mu[G]).sum() for G, weight in self._batches))

    def gradient(self, mu: Floats) -> Floats:
        gradient = np.zeros_like(mu)
        for G, weight in self._batches:
            norms = _norms(mu[G])
            gradient[G] = weight * mu[G] / np.where(norms > 0, norms, 1)
        return gradient

    def conjugate(self, g: Floats) -> tuple[float, float]:
        g = np.maximum(g, 0)
        ratios = [float(_norms(g[G]).max()) / weight for G, weight in self._batches]
        return 1 / max(1.0, *ratios), 0.0

    @cached_property
    def _batches(self) -> list[tuple[Ints, float]]:
        """The groups of each size as the rows of a matrix, since there may be thousands."""
        by_size: dict[int, list[Any]] = {}
        for group in self.groups.values():
            by_size.setdefault(len(group), []).append(group)
        return [(np.array(G), self.lam / 2 * size**0.5) for size, G in by_size.items() if size]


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

    def expression(self, mu: cp.Expression) -> cp.Expression:
        return self.lam / 2 * cp.sum_squares(mu - np.array(self.weights))

    def value(self, mu: Floats) -> float:
        return self.lam / 2 * float(np.sum((mu - np.array(self.weights)) ** 2))

    def quadratic(self) -> Quadratic:
        prior = np.array(self.weights)
        return Quadratic(self.lam, -self.lam * prior, self.lam / 2 * float(prior @ prior))


def _abs(mu: cp.Expression) -> cp.Expression:
    return mu if mu.is_nonneg() else cp.abs(mu)


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.linalg.norm(rows, axis=1, keepdims=True))
