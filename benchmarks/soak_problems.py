"""Random cvxpy problems with several risks, for the soak.

Each is stated three times: with `mkl.risk`, by hand in plain cvxpy, and at a given point in
numbers. A statement takes two functions, which make its variables and its risks.
"""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import mkl_cvx as mkl
import soak_cases as cases

LAYOUTS = ("shared", "shared", "tasks", "shared plus own", "dense map", "subspaces", "signed")
SHAPES = ("sum", "limits", "budget", "worst", "epigraph", "soft worst", "squares", "sum of limits")


@dataclass
class Part:
    """The space and loss of one risk. The kernels K are in their ``units``."""

    space: object
    K: np.ndarray
    units: np.ndarray
    loss: cases.Term
    machines: tuple | None
    level: float | None
    intercept: bool

    def atom(self, x, b):
        loss = mkl.CVaR(self.level, self.loss.given) if self.level else self.loss.given
        return mkl.risk(self.space, x, loss, b)

    def by_hand(self, x, b):
        x = cp.multiply(self.units, x)
        if self.machines:
            return self._machines(self.K / self.units, x)
        (A, c), t = self.space.rows(), cp.Variable()
        losses = self.loss.twin(cp, A / self.units @ x + self._shift(b))
        return t + c @ cp.pos(losses - t) / self.level if self.level else c @ losses

    def in_numbers(self, x, b):
        """On points this is an upper bound, from the machines that Clarabel finds."""
        if self.machines:
            machines = self._machines((self.K @ x.value)[:, :, None], [1.0])
            found = cases.solved(cp.Problem(cp.Minimize(machines)))
            return cp.Constant(machines.value if found else np.inf)
        A, c = self.space.rows()
        margins = A @ x.value + self._shift(b.value if self.intercept else b)
        losses = self.loss.twin(cases.Numeric, margins[:, None])
        return cp.Constant(cases.mean_of_worst(losses, c, self.level)[0])

    def _shift(self, b):
        return self.space.offsets() + (cases.row_signs(self.space) * b if self.intercept else 0)

    def _machines(self, K, x):
        signs, offsets, costs = self.machines
        values, total = np.ones((len(K), 1)) @ cp.Variable((1, signs.shape[1])), 0
        for k in range(K.shape[2]):
            w = cp.Variable(signs.shape)
            values += cases.features(K[:, :, k]) @ w
            total += (cp.quad_over_lin(w, x[k]) if K.shape[2] > 1 else cp.sum_squares(w)) / 2
        margins = cp.multiply(signs, values) + offsets[:, None]
        return total + cp.sum(costs @ self.loss.twin(cp, margins))


def part(rng, K, y, units, signed):
    """Any loss, on some kind of space."""
    loss = cases.LOSSES[rng.integers(len(cases.LOSSES))]
    if not signed and len(units) > 1 and rng.random() < 0.06:
        _, space, machines = cases.points(rng, K, y, loss, 10 ** rng.uniform(-2, 1), 1.0)
        return Part(space, K, units, loss, machines, None, False)
    kind, space = cases.rows(rng, K, y, {})
    if kind in ("pairs", "balanced") and rng.random() < 0.7:
        third = rng.integers(3)
        space = space.where(lambda i, j: (i + j) % 3 == third)
    level = rng.uniform(0.5, 1) if loss.name.startswith("hinge") and rng.random() < 0.1 else None
    intercept = kind not in ("triplets", "given") and rng.random() < 0.2
    return Part(space, K, units, loss, None, level, intercept)


class Problem:
    """The problem of some seed. Its limits on risks hold strictly at a point, the ``anchor``."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        n = int(rng.integers(70, 110) if rng.random() < 0.02 else rng.integers(8, 20))
        p = int(rng.integers(2, 8) if n > 20 or rng.random() < 0.93 else rng.integers(8, 70))
        (K, y, _), (scales, self.units) = cases.kernels(rng, n, p), cases.kernel_units(rng, p)
        self.layout, self.shape = str(rng.choice(LAYOUTS)), str(rng.choice(SHAPES))
        count = int(rng.integers(2, 5))
        some = rng.integers(1, p + 1, count) if self.layout == "subspaces" else [p] * count
        self.columns = [np.sort(rng.permutation(p)[:size]) for size in some]
        self.parts = [
            part(rng, (K * self.units)[:, :, k], y, self.units[k], self.layout == "signed")
            for k in self.columns
        ]
        self.B = rng.random((p, p)) * self.units / self.units[:, None] / p
        self.shares, self.lam = 10 ** rng.uniform(-1, 0, count), 10 ** rng.uniform(-5, 0)
        self.penalty = str(rng.choice(["squares", "sum", "norms"]))
        self.ball, self.maximize = rng.random(2) < 0.25
        self.limits = np.zeros(count)
        self.anchor, sizes = self._anchor(), 10 ** rng.uniform(-3, -0.5, count)
        self.limits = np.array([risk.value for risk in self.at(self.anchor)[1]]) * (1 + sizes)
        self.limits += 1e-3
        self.facts = {
            "loss": "mixed",
            "rows": "with points" if any(part.machines for part in self.parts) else "several",
            "units": scales,
            "size": "many rows" if n > 20 else "small" if p < 8 else "dozens",
            "layout": self.layout,
            "shape": self.shape,
        }

    def with_atoms(self):
        """The problem for the package, and its variables."""
        return self._with_variables(Part.atom, lambda variable: variable)

    def by_hand(self):
        """The same in plain cvxpy, whose own variables are in units of 1."""
        return self._with_variables(
            Part.by_hand, lambda v: cp.multiply(np.broadcast_to(1 / self.units, v.shape), v)
        )

    def at(self, values):
        """The problem with some values in the place of its variables; and its risks."""
        values = iter(values)
        return self._stated(lambda *_: cp.Constant(next(values)), Part.in_numbers)

    def _with_variables(self, risk, converted):
        made = []

        def variable(shape, nonneg):
            new = cp.Variable(shape, nonneg=nonneg)
            made.append(converted(new) if shape else new)
            return made[-1]

        return self._stated(variable, risk)[0], made

    def _anchor(self):
        def draw(shape, _):
            return cp.Constant(self.rng.random(shape) / self.units / shape[-1] if shape else 0.0)

        drawn = []
        self._stated(
            lambda *kind: drawn.append(draw(*kind)) or drawn[-1], lambda *_: cp.Constant(0)
        )
        return [each.value for each in drawn]

    def _weights(self, variable):
        """Each risk's argument, and the variables that are penalised, as rows of a matrix."""
        p, count = len(self.units), len(self.parts)
        if self.layout == "tasks":
            M = variable((count, p), True)
            return [M[k] for k in range(count)], M
        mu = variable((p,), self.layout != "signed")
        if self.layout == "shared plus own":
            M = variable((count, p), True)
            return [mu + M[k] / 2 for k in range(count)], cp.vstack([mu, M])
        if self.layout == "subspaces":
            return [mu[columns] for columns in self.columns], cp.vstack([mu])
        return [self.B @ mu if self.layout == "dense map" else mu] * count, cp.vstack([mu])

    def _stated(self, variable, risk):
        arguments, M = self._weights(variable)
        risks = [
            risk(part, x, variable((), False) if part.intercept else 0.0)
            for part, x in zip(self.parts, arguments, strict=True)
        ]
        M, R = cp.multiply(np.broadcast_to(self.units, M.shape), M), cp.hstack(risks)
        penalties = {
            "squares": cp.sum_squares(M),
            "sum": cp.sum(cp.abs(M) if self.layout == "signed" else M),
            "norms": cp.sum(cp.norm(M, 2, axis=0)),
        }
        limits = [each <= limit for each, limit in zip(risks, self.limits, strict=True)]
        objective, constraints = {
            "sum": (sum(s * each for s, each in zip(self.shares, risks, strict=True)), []),
            "limits": (risks[0], limits[1:]),
            "budget": (0, [R - self.limits <= 0]),
            "worst": (cp.maximum(*risks), []),
            "epigraph": (cp.max(R - self.limits), limits[:1]),
            "soft worst": (cp.log_sum_exp(5 * R) / 5, []),
            "squares": (cp.sum_squares(cp.pos(R)), []),
            "sum of limits": (risks[0], [self.shares @ R <= self.shares @ self.limits]),
        }[self.shape]
        objective += (1 if self.shape == "budget" else self.lam) * penalties[self.penalty]
        constraints += [cp.sum(cp.abs(M)) <= M.shape[0]] * int(self.ball)
        goal = cp.Maximize(-objective) if self.maximize else cp.Minimize(objective)
        return cp.Problem(goal, constraints), risks
