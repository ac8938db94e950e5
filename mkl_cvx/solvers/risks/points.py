"""The risk of one-stage MKL: J(mu), the optimum of the machines on the combined kernel.

For coefficients beta = sign alpha that sum to 0, and lines loss(m) >= constant - (alpha / cost) m,

    J(mu) >= cost.constant - alpha.offsets - g.mu,   with g_k = beta' K_k beta / 2,

as long as the combined kernel is positive semi-definite. Any machines bound J from above.
"""

from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline
from mkl_cvx.kspace import PointSpace
from mkl_cvx.model import Loss
from mkl_cvx.model.literal import literal_machines
from mkl_cvx.solvers.conic import backend
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.risks import machines
from mkl_cvx.solvers.risks.base import Evaluation, Line, LinearBound, Model, Risk
from mkl_cvx.solvers.risks.pieces import Pieces, balanced

# A machine is far cheaper to refit than a step in mu is to take, so the width can fall quickly.
_SHRINK = 20
_MOST_UPDATES = 20


class Coefficients(NamedTuple):
    """The multipliers beta, shape (n, machines), and margins at which they about fit."""

    beta: Floats
    margins: Floats | None = None


class Products(NamedTuple):
    """V_k = K_k beta, shape (p, n, machines); g_k = beta'V_k / 2; and the rounding error of g_k."""

    V: Floats
    g: Floats
    errors: Floats


class PointRisk(Risk):
    """Its multipliers are `Coefficients`."""

    def __init__(self, space: PointSpace, loss: Loss, limits: Limits) -> None:
        self.space, self.loss, self.limits, self.K = space, loss, limits, space.stack
        self.signs, self.offsets, self.costs = space.margins
        self.memory = max(space.resources.memory, 4e7)
        self.latest: _Machines | None = None
        self._kernel: tuple[bytes, Floats] | None = None

    @cached_property
    def pieces(self) -> Pieces:
        spread = float(np.abs(self.offsets - 1).mean())  # of the targets; 1 for classes
        return Pieces.of(self.loss, spread or 1.0)

    @property
    def floor(self) -> float:
        least = (
            self.pieces.floor if self.loss.separable else 0.0 if self.loss.nonnegative else -np.inf
        )
        return float(least * self.costs.sum() * self.signs.shape[1])

    def spread(self) -> Floats:
        """A unit of mu_k adds about K_k(x, x) alpha to a value; alpha is at most cost x slope."""
        return np.asarray(self._diagonals @ self.costs / len(self.costs))

    def guess(self) -> Floats:
        """Like shares of a kernel of size 1, or more under a small C. Newton grows them slowly."""
        spread = self.spread() / max(1.0, float(self.costs.mean()))
        return np.where(spread > 0, 1 / (spread + 1e-300), 0) / len(spread)

    def combined(self, mu: Floats) -> Floats:
        """K_mu, shape (n, n)."""
        if self._kernel is None or self._kernel[0] != mu.tobytes():
            n, used = len(self.costs), np.flatnonzero(mu)
            if 4 * len(used) < len(mu):
                K = sum((mu[k] * self.K[k] for k in used), np.zeros((n, n)))
            else:
                K = (mu @ self.K.reshape(len(mu), -1)).reshape(n, n)
            self._kernel = mu.tobytes(), K
        return self._kernel[1]

    def products(self, beta: Floats) -> Products:
        """One pass over the kernels.

        Under a large C, conflicting labels make the terms of g_k cancel. Those kernels' products
        are computed again in extended precision.
        """
        with self.limits.timing("sweeps"):
            V = (self.K.reshape(-1, len(beta)) @ beta).reshape(len(self.K), *beta.shape)
            errors, g = self._rounding(beta), np.einsum("knc,nc->k", V, beta)
            for k in np.flatnonzero((errors > 1e-9 * g) & (self.spread() > 100)):
                V[k] = self.K[k].astype(np.longdouble) @ beta.astype(np.longdouble)
                errors[k] *= np.finfo(np.longdouble).eps / np.finfo(float).eps
                errors[k] += 2e-16 * np.sum(np.abs(V[k] * beta))
                g[k] = np.einsum("nc,nc->", V[k], beta)
        return Products(V, g / 2, errors)

    def evaluate(self, x: Floats, deadline: Deadline | None = None) -> Evaluation:
        if not self.loss.separable:
            return self.evaluate_literally(x, deadline)
        if deadline is None and self.limits.reached == "time_limit":  # any machines give a bound
            last, zero = self.latest, np.zeros(self.signs.shape)
            return self.evaluate_with(x, *((last.beta, last.biases) if last else (zero, zero[0])))
        found = self._fitted(x, deadline or Deadline(), self.limits.tol / 30)
        return self.evaluate_with(x, found.beta, found.biases)

    def evaluate_with(self, x: Floats, beta: Floats, biases: Floats) -> Evaluation:
        """The objective of given machines, which bounds the risk from above."""
        f, total = self.combined(x) @ beta, self.costs.sum()

        def objective(stretch: float) -> tuple[float, float, float]:
            margins = stretch * self.signs * (f + biases) + self.offsets[:, None]
            losses = sum(self.loss.risk_value(column, self.costs / total) for column in margins.T)
            value = float(stretch**2 * np.sum(beta * f) / 2 + total * losses)
            return value, self._loss_rounding(margins), stretch

        # Under a large C, a margin that rounding leaves short of 1 costs more than a wider one.
        tried = map(objective, (1, 1 + 1e-12, 1 + 1e-10, 1 + 1e-8))
        value, rounding, stretch = min(tried, key=lambda each: each[0] + each[1])
        rounding += 2 * float(np.maximum(x, 0) @ self._rounding(beta))
        return Evaluation(value, rounding, (stretch * beta, stretch * biases))

    def evaluate_literally(self, x: Floats, deadline: Deadline | None) -> Evaluation:
        """With the machines that Clarabel finds on the combined kernel."""
        K, seconds = self.combined(x), (deadline or Deadline()).remaining
        risk, (link,) = literal_machines(self.space, K[None], np.ones(1), self.loss)
        problem = cp.Problem(cp.Minimize(risk), [link])
        backend.minimize(problem, seconds)
        values, biases = (np.array(problem.var_dict[name].value) for name in ("values", "biases"))
        # The multipliers are the coefficients, but less exact than the values that they give.
        beta = np.reshape(link.dual_value, values.shape)
        exact = beta + np.linalg.lstsq(K, values - K @ beta, rcond=1e-11)[0]
        return min(
            (self.evaluate_with(x, each, biases) for each in (beta, exact)), key=lambda e: e[0]
        )

    def gradient(self, x: Floats) -> Floats:
        beta = self._fitted(x, Deadline(), self.limits.tol).beta
        return -self.products(beta).g

    def model(self, x: Floats, warm: bool) -> "PointModel":
        return PointModel(self, x, self._fitted(x, self.limits.deadline, 1e-3 if warm else 0.03))

    def linear_bound(self, multipliers: Coefficients) -> LinearBound:
        (beta, margins), costs, pieces = multipliers, self.costs, self.pieces
        constant, columns = 0.0, []
        for c, signs in enumerate(self.signs.T):
            near = np.ones(len(signs)) if margins is None else margins[:, c]
            u, constants = pieces.lines(np.nan_to_num(signs * beta[:, c] / costs), near)
            share = balanced(signs * costs * u)
            constants = share * constants + np.where(share < 1, pieces.floor, 0) * (1 - share)
            terms = constants, -share * u * self.offsets
            constant += float(costs @ sum(terms) - 4e-16 * costs @ sum(map(np.abs, terms)))
            columns.append(signs * costs * share * u)
        exact = np.column_stack(columns)
        _, g, errors = self.products(exact)
        return LinearBound(constant, g + errors, None, partial(point_duals, exact * self.signs))

    def _fitted(self, x: Floats, deadline: Deadline, accuracy: float) -> "_Machines":
        """The machines at x, with multipliers updated until their gap is some share of J."""
        K, pieces = self.combined(x), self.pieces
        if self.latest is not None:
            found = self.latest.on(K, deadline)
        else:
            # Past this width, the smoothing and not the kernel would hold the coefficients.
            reach = float(K.diagonal() @ self.costs) / len(K) * pieces.jumps.sum()
            u, width = np.zeros((len(pieces.kinks), len(K))), max(pieces.unit, reach / 10) / 4
            losses = [
                machines.Smoothed(pieces, signs, self.offsets, self.costs, u, width)
                for signs in self.signs.T
            ]
            found = _Machines.fitted(K, losses, [None] * len(losses), deadline)
        for _ in range(_MOST_UPDATES):
            if not found.error > accuracy * abs(found.value):
                break
            found = found.updated(deadline, shrink=True)
        self.latest = found
        return found

    def _rounding(self, beta: Floats) -> Floats:
        """The error of each g_k, whose terms can be far larger than their sum."""
        return np.asarray(1e-16 * np.sum((np.sqrt(self._diagonals) @ np.abs(beta)) ** 2, axis=1))

    @np.errstate(all="ignore")
    def _loss_rounding(self, margins: Floats) -> float:
        """How far the last digit of the margins moves the losses, each of which counts C times."""
        if not self.loss.separable:
            return 0.0
        below, at, above = (self.loss.value(margins.ravel() * (1 + e)) for e in (-2e-16, 0, 2e-16))
        moves = np.nan_to_num(np.maximum(np.abs(below - at), np.abs(above - at)), posinf=0)
        return float(self.costs @ moves.reshape(margins.shape).sum(axis=1))

    @cached_property
    def _diagonals(self) -> Floats:
        return np.asarray(np.maximum(np.einsum("kii->ki", self.K), 0))


class _Machines:
    """The machines on one kernel, each for its own smoothed losses."""

    @np.errstate(over="ignore", invalid="ignore")  # a fit that overflowed gets an infinite value
    def __init__(
        self, K: Floats, losses: list[machines.Smoothed], fits: list[machines.Fit]
    ) -> None:
        self.K, self.losses, self.fits = K, losses, fits
        self.beta = np.column_stack([fit.beta for fit in fits])
        self.margins = np.column_stack([fit.margins for fit in fits])
        self.biases = np.array([fit.bias for fit in fits])
        self.value = self.error = 0.0
        for loss, fit in zip(losses, fits, strict=True):
            pieces, v = loss.pieces, fit.v
            slack = pieces.kinks[:, None] - fit.margins
            error = float(pieces.jumps @ (np.maximum(slack, 0) - v * slack) @ loss.costs)
            f = loss.signs * (fit.margins - loss.offsets) - fit.bias
            primal = fit.beta @ f / 2 + loss.costs @ pieces.loss.value(fit.margins)
            # Under a huge C, slacks that are only rounding cost much; `evaluate_with` removes them.
            noise = float(
                pieces.jumps @ (slack * ((slack > 0) & (slack < 1e-12 * pieces.unit))) @ loss.costs
            )
            self.value += float(primal) - error
            self.error += max(error - noise, 0.0)
        self.value = self.value if np.isfinite(self.value + self.beta.sum()) else np.inf

    @staticmethod
    def fitted(
        K: Floats,
        losses: list[machines.Smoothed],
        starts: list[machines.Fit] | list[None],
        deadline: Deadline,
    ) -> "_Machines":
        fits = [machines.fit(K, *each, deadline) for each in zip(losses, starts, strict=True)]
        return _Machines(K, losses, fits)

    def on(self, K: Floats, deadline: Deadline) -> "_Machines":
        return self if K is self.K else _Machines.fitted(K, self.losses, self.fits, deadline)

    def updated(self, deadline: Deadline, shrink: bool) -> "_Machines":
        """Set u = v, and narrow the width as far as rounding leaves v its digits."""
        losses = []
        for loss, fit in zip(self.losses, self.fits, strict=True):
            v = fit.v
            least = (
                1e-11 * max(1.0, float(np.abs(fit.margins).mean())) / (v.max(initial=0) + 1e-300)
            )
            width = min(loss.width, max(loss.width / _SHRINK, least)) if shrink else loss.width
            losses.append(loss._replace(u=v, width=width))
        return _Machines.fitted(self.K, losses, self.fits, deadline)


class PointModel(Model):
    """With V_k = K_k beta, H is V'S V, where S is how beta responds to V."""

    complete, curvature = True, 1.0

    def __init__(self, risk: PointRisk, x: Floats, fitted: _Machines) -> None:
        self.risk, self.x, self.fitted = risk, x, fitted
        self.value, self.error, risk.latest = fitted.value, fitted.error, fitted
        self.resolution = self.error if len(risk.pieces.kinks) else None

    @cached_property
    def products(self) -> Products:
        return self.risk.products(self.fitted.beta)

    @property
    def g(self) -> Floats:  # type: ignore[override]
        return self.products.g

    def hessian(self, columns: Ints, damping: float) -> Floats:
        V, systems = self.products.V[columns], [fit.system for fit in self.fitted.fits]
        W = np.vstack([s.whitened(V[:, s.free, c].T) for c, s in enumerate(systems)])
        return W.T @ W

    def line(self, d: Floats) -> Line:
        """The combined kernel is linear along it, so only its far end costs a pass."""
        risk, fitted = self.risk, self.fitted
        end = risk.combined(np.maximum(self.x + d, 0))
        change = end - fitted.K

        @lru_cache(1)
        def at(t: float) -> PointModel:
            with risk.limits.timing("machines"):
                moved = fitted.on(end if t == 1 else fitted.K + t * change, risk.limits.deadline)
            return PointModel(risk, self.x + t * d, moved)

        def slope(t: float) -> float:
            beta = at(t).fitted.beta
            return -float(np.sum(beta * (change @ beta))) / 2 if at(t).value < np.inf else np.inf

        def multipliers() -> Coefficients:
            moves, beta = np.tensordot(d, self.products.V, 1), fitted.beta.copy()
            for c, (*_, system) in enumerate(fitted.fits):
                if len(system.free):
                    beta[system.free, c] -= system.solve(moves[system.free, c], 0.0)[0]
            return Coefficients(beta, fitted.margins)

        return Line(slope, lambda t: at(t).value - self.value, at, multipliers)

    def updated(self, goal: float, true_error: float) -> "PointModel":
        if self.resolution is None:
            return self
        with self.risk.limits.timing("machines"):
            fitted = self.fitted.updated(self.risk.limits.deadline, self.error > goal)
        return PointModel(self.risk, self.x, fitted)


def point_duals(alpha: Floats, factor: float, space: PointSpace) -> Floats:
    """The multipliers of a factor times a bound, in which g is quadratic in alpha."""
    return space.scattered(factor**0.5 * alpha)
