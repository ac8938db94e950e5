"""`check_term`: test a term's closed forms against its cvxpy expression."""

from collections.abc import Iterable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats, Seed
from mkl_cvx.model import convexity
from mkl_cvx.model.constraints import Constraint
from mkl_cvx.model.expressions import has_other_variables, value_at
from mkl_cvx.model.loss import Loss
from mkl_cvx.model.penalty import Penalty

# Each claim is a description, and whether it holds at each test point.
Claims = Iterator[tuple[str, ArrayLike]]
Term = Loss | Penalty | Constraint

# The scales of the random weights and margins.
_SIZES = (0.01, 0.3, 1.0, 5.0, 30.0)
# A gradient's tangent is also tested along so many small random steps.
_DIRECTIONS = 4


def check_term(term: Term, n_kernels: int = 5, random_state: Seed = 0) -> None:
    """Test a term of your own at random points, and raise if a closed form is wrong.

    Each closed form, such as `value` or `conjugate`, is compared with the cvxpy expression. Every
    solve runs this test first; call it yourself for a quicker answer while you write a term.
    Passing is evidence, not proof, that the closed forms hold everywhere.

    Parameters
    ----------
    term : Loss, Penalty or Constraint
    n_kernels : int, default 5
        The length of mu. The kernels are named "K0", "K1" and so on.
    random_state : int or generator, default 0

    Raises
    ------
    ValueError
        Naming each check that failed; `NotConvexError` if the expression is not convex.

    Examples
    --------
    >>> from mkl_cvx import L1
    >>> class Mistaken(L1):
    ...     def value(self, mu):
    ...         return self.lam * abs(mu).sum()
    >>> check_term(Mistaken(1.0))  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: Mistaken(lam=1.0) fails these checks: ...value equals expression...
    """
    if not isinstance(term, Term):
        raise TypeError(f"term must be a Loss, a Penalty or a Constraint, got {term!r}.")
    rng, p = np.random.default_rng(random_state), integer("n_kernels", n_kernels)
    names = [f"K{k}" for k in range(p)]
    if isinstance(term, Constraint):
        term.check(names)
    term = term.bind(names) if isinstance(term, Penalty) else term
    points = _points(p, True, rng)
    _require(term, _claims(term, points, rng))
    if isinstance(term, Penalty):
        _require(term, _scaling_claims(term, points))


def check_closed_forms(
    terms: Iterable[Term], p: int, nonneg: bool, near: Floats | None = None
) -> None:
    """Test the terms of a user's classes, at random points or else ``near`` some weights."""
    for term in terms:
        if type(term).__module__.startswith("mkl_cvx.") or (
            near is not None and isinstance(term, Loss)
        ):
            continue
        rng = np.random.default_rng(0)
        points = _points(p, nonneg, rng) if near is None else [near, 0.9 * near, 2 * near]
        _require(term, _claims(term, points, rng))


def _points(p: int, nonneg: bool, rng: np.random.Generator) -> list[Floats]:
    """Random weights at each scale, dense and sparse; and with random signs, if allowed."""
    points = [size * rng.random(p) * (rng.random(p) < kept) for size in _SIZES for kept in (1, 0.7)]
    return points if nonneg else points + [mu * rng.choice([-1, 1], p) for mu in points[::2]]


def _claims(term: Term, points: list[Floats], rng: np.random.Generator) -> Claims:
    if isinstance(term, Loss):
        return _loss_claims(term, np.concatenate([size * rng.normal(size=50) for size in _SIZES]))
    if isinstance(term, Penalty):
        return _penalty_claims(term, points, rng)
    return _constraint_claims(term, points)


def _require(term: Term, claims: Claims) -> None:
    with np.errstate(all="ignore"):
        failed = dict.fromkeys(claim for claim, holds in claims if not np.all(holds))
    if failed:
        raise ValueError(f"{term!r} fails these checks: {'; '.join(failed)}. Correct or drop each.")


def _loss_claims(loss: Loss, m: Floats) -> Claims:
    margins = cp.Variable(len(m))
    convexity.checked_loss(loss, loss.expression(margins), margins)
    f = value_at(loss.expression, m)
    yield "value equals expression", _close(loss.value(m), f)
    if loss.nonnegative:
        yield "it is nonnegative", f >= 0
    if loss.separable:
        alone = [value_at(loss.expression, m[t : t + 1]).item() for t in range(0, len(m), 10)]
        same = f.ndim == 1 and _close(f[::10], alone)
        yield "it is separable and finite", same & np.isfinite(alone)
    if loss.kink is not None:
        yield "kink gives max(0, kink - m)", _close(f, np.maximum(loss.kink - m, 0))
    if not (loss.offers("slope") and f.ndim):
        return
    s, h, (low, high) = loss.slope(m), 1e-6, loss.slope_range
    for z in (m - 1e-3, m + 1e-3, m[::-1]):
        tangent = f + s * (z - m)
        yield "slope gives a tangent below it", _below(tangent, value_at(loss.expression, z))
    yield "slope stays in slope_range", (low <= s) & (s <= high)
    if loss.offers("conjugate"):
        yield "conjugate(slope(m)) = slope(m) m - f(m)", _close(loss.conjugate(s), s * m - f)
        # Solvers may ask for any slope in the range, also one that the loss never has.
        for t in ((s + s[::-1]) / 2, np.clip(s + m[::-1], low, high)):
            for z in (m, m[::-1], m - 100, m + 100):
                holds = _below(t * z - loss.value(z), loss.conjugate(t))
                yield "conjugate(s) >= s m - f(m) throughout slope_range", holds
    if loss.offers("curvature"):
        difference = (loss.slope(m + h) - loss.slope(m - h)) / (2 * h)
        yield "curvature is the derivative of slope", _close(loss.curvature(m), difference, 1e-5)


def _penalty_claims(penalty: Penalty, points: list[Floats], rng: np.random.Generator) -> Claims:
    p, form = len(points[0]), penalty.quadratic()
    variable = cp.Variable(p, nonneg=True)
    if has_other_variables(
        [convexity.checked_penalty(penalty, penalty.expression(variable))], variable
    ):
        yield "with variables of its own, quadratic returns None", form is None
        return

    def f(mu: Floats) -> float:
        return float(value_at(penalty.expression, mu, nonneg=True).sum())

    values = np.array([f(mu) for mu in points])
    for mu, value in zip(points, values, strict=True):
        yield "value equals expression", _close(penalty.value(mu), value)
        if penalty.symmetric:
            flipped = mu * (-1) ** np.arange(p)
            yield "it is symmetric", _close([f(flipped), penalty.value(flipped)], value)
        if mu.min() < 0:  # the other closed forms need only hold for mu >= 0
            continue
        if form is not None:
            given = form.l2 / 2 * mu @ mu + np.sum(form.linear * mu) + form.constant
            yield "quadratic equals expression", _close(given, value)
        if (g := penalty.gradient(mu)) is not None and np.isfinite(g).all():
            steps = 1e-3 * rng.normal(size=(_DIRECTIONS, p)) / p**0.5
            nearby = np.abs(np.vstack([mu + steps, mu - steps]))
            tangent = value + (np.vstack([*points, nearby]) - mu) @ g
            yield "gradient gives a tangent below it", _below(tangent, [*values, *map(f, nearby)])
            if (tight := penalty.conjugate(g)) is not None:
                yield "conjugate(gradient(mu)) = g.mu - f(mu)", _close(tight, [1, g @ mu - value])
        if (found := penalty.conjugate(penalty.lam * mu)) is not None:
            gains = found[0] * penalty.lam * np.array(points) @ mu - values
            gains = gains[np.min(points, axis=1) >= 0]
            yield "conjugate(g) >= g.mu - f(mu)", _below(gains, found[1])


def _scaling_claims(penalty: Penalty, points: list[Floats]) -> Claims:
    variable = cp.Variable(len(points[0]), nonneg=True)
    if not has_other_variables([penalty.expression(variable)], variable):
        doubled = penalty.with_lam(2 * penalty.lam)
        for mu in points:
            yield "it is proportional to lam", _close(doubled.value(mu), 2 * penalty.value(mu))


def _constraint_claims(constraint: Constraint, points: list[Floats]) -> Claims:
    variable = cp.Variable(len(points[0]), nonneg=True)
    rules = convexity.checked_constraints(constraint, constraint.expressions(variable))
    if has_other_variables(rules, variable):
        return
    for mu in points:
        expected = Constraint.violation(constraint, mu)
        yield "violation equals that of expressions", _close(constraint.violation(mu), expected)


def _close(first: ArrayLike, second: ArrayLike, tolerance: float = 1e-9) -> Any:
    return np.isclose(first, second, rtol=tolerance, atol=tolerance / 100)


def _below(first: ArrayLike, second: ArrayLike) -> Any:
    return np.less_equal(first, second) | _close(first, second)
