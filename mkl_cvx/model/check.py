"""`check_term`: test a term's cvxpy form, its numeric twin and its offers against each other."""

from collections.abc import Iterator
from typing import Any

import cvxpy as cp
import numpy as np

from mkl_cvx._checks import integer
from mkl_cvx._typing import Floats, Seed
from mkl_cvx.model import convexity
from mkl_cvx.model.constraints.base import Constraint
from mkl_cvx.model.expressions import value_at
from mkl_cvx.model.losses.base import Loss
from mkl_cvx.model.penalties.base import Penalty

Claims = Iterator[tuple[str, Any]]

_SIZES = (0.01, 0.3, 1.0, 5.0)


def check_term(
    term: Loss | Penalty | Constraint, n_kernels: int = 5, random_state: Seed = 0
) -> None:
    """Test a term of your own at random points, and raise if one of its parts contradicts another.

    Solvers trust a term's twin and offers, so a mistake in them can make a proof false. Passing
    this test is evidence, not proof, that there is none.

    Parameters
    ----------
    term : Loss, Penalty or Constraint
    n_kernels : int, default 5
        The length of mu. The kernels are named "K0", "K1" and so on.
    random_state : int or generator, default 0

    Raises
    ------
    ValueError
        Naming each claim that failed; `NotConvexError` if the expression is not convex.
    """
    rng, p = np.random.default_rng(random_state), integer("n_kernels", n_kernels)
    names = [f"K{k}" for k in range(p)]
    points = [
        size * rng.random(p) * (rng.random(p) < kept) for size in _SIZES for kept in (1, 1, 0.7)
    ]
    if isinstance(term, Loss):
        claims = _loss_claims(term, np.concatenate([size * rng.normal(size=50) for size in _SIZES]))
    elif isinstance(term, Penalty):
        claims = _penalty_claims(term.bind(names), points)
    elif isinstance(term, Constraint):
        term.check(names)
        claims = _constraint_claims(term, points)
    else:
        raise TypeError(f"term must be a Loss, a Penalty or a Constraint, got {term!r}.")
    with np.errstate(invalid="ignore"):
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
        bend = (loss.slope(m + h) - loss.slope(m - h)) / (2 * h)
        yield "curvature is the derivative of slope", _close(loss.curvature(m), bend, 1e-5)


def _penalty_claims(penalty: Penalty, points: list[Floats]) -> Claims:
    variable = cp.Variable(len(points[0]), nonneg=True)
    if _has_own([convexity.checked_penalty(penalty, penalty.expression(variable))], variable):
        yield "with variables of its own, it offers no quadratic", penalty.quadratic() is None
        return

    def f(mu: Floats) -> float:
        return float(value_at(penalty.expression, mu, nonneg=True).sum())

    values, form = np.array([f(mu) for mu in points]), penalty.quadratic()
    doubled = penalty.with_lam(2 * penalty.lam)
    yield "it is proportional to lam", _close([doubled.value(mu) for mu in points], 2 * values)
    for mu, value in zip(points, values, strict=True):
        yield "value equals expression", _close(penalty.value(mu), value)
        if penalty.nonnegative:
            yield "it is nonnegative", value >= 0
        if penalty.symmetric:
            flipped = mu * (-1) ** np.arange(len(mu))
            yield "it is symmetric", _close([f(flipped), penalty.value(flipped)], value)
        if form is not None:
            given = form.l2 / 2 * mu @ mu + np.sum(form.linear * mu) + form.constant
            yield "quadratic equals expression", _close(given, value)
        if (g := penalty.gradient(mu)) is not None and np.isfinite(g).all():
            steps = 1e-3 * np.eye(len(mu))
            others = [*points, *(mu + steps), *np.abs(mu - steps)]
            tangent = [value + g @ (z - mu) for z in others]
            yield "gradient gives a tangent below it", _below(tangent, [f(z) for z in others])
            if (tight := penalty.conjugate(g)) is not None:
                yield "conjugate(gradient(mu)) = g.mu - f(mu)", _close(tight, [1, g @ mu - value])
        if (found := penalty.conjugate(penalty.lam * mu)) is not None:
            gains = found[0] * penalty.lam * np.array(points) @ mu - values
            yield "conjugate(g) >= g.mu - f(mu)", _below(gains, found[1])


def _constraint_claims(constraint: Constraint, points: list[Floats]) -> Claims:
    variable = cp.Variable(len(points[0]), nonneg=True)
    rules = convexity.checked_constraints(constraint, constraint.expressions(variable))
    if _has_own(rules, variable):
        return
    for mu in points:
        expected = Constraint.violation(constraint, mu)
        yield "violation equals that of expressions", _close(constraint.violation(mu), expected)


def _has_own(nodes: list[Any], mu: Any) -> bool:
    """A term with variables of its own has no value at mu alone, and solvers use no twin of it."""
    return any(variable is not mu for node in nodes for variable in node.variables())


def _close(first: Any, second: Any, tolerance: float = 1e-9) -> Any:
    return np.isclose(first, second, rtol=tolerance, atol=tolerance / 100)


def _below(first: Any, second: Any) -> Any:
    return np.less_equal(first, second) | _close(first, second)
