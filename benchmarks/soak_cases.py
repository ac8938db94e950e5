"""Random programs for the soak. Each term comes with twins written without the package.

A twin takes a module, cvxpy or `Numeric`, so one formula serves the search for a point and the
judging of it. Numeric weights have shape (p, candidates).
"""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

import mkl_cvx as mkl


class Numeric:
    """The cvxpy functions that the twins use, in NumPy, reducing along the first axis."""

    abs, exp, maximum, power, square = np.abs, np.exp, np.maximum, np.power, np.square

    @staticmethod
    def pos(x):
        return np.maximum(x, 0)

    @staticmethod
    def logistic(x):
        return np.logaddexp(0, x)

    @staticmethod
    def huber(x, M):
        return np.where(np.abs(x) <= M, x * x, 2 * M * np.abs(x) - M * M)

    @staticmethod
    def sum(x):
        return x.sum(axis=0)

    @staticmethod
    def max(x):
        return x.max(axis=0)

    @staticmethod
    def norm(x, p):
        return np.linalg.norm(x, p, axis=0)

    @staticmethod
    def multiply(vector, x):
        return vector[:, None] * x


@dataclass
class Term:
    """What the package is given, and its twin. A constraint's twin is at most 0 where it holds."""

    name: str
    given: object
    twin: Callable
    repair: Callable = lambda mu: mu
    constraints: tuple = ()


def own(name, twin):
    return Term(name, lambda x: twin(cp, x), twin)


LOSSES = [
    Term("hinge", mkl.Hinge(), lambda x, m: x.pos(1 - m)),
    Term("hinge", mkl.Hinge(), lambda x, m: x.pos(1 - m)),
    Term("hinge", mkl.Hinge(), lambda x, m: x.pos(1 - m)),
    Term("hinge 0.3", mkl.Hinge(0.3), lambda x, m: x.pos(0.3 - m)),
    Term("squared hinge", mkl.SquaredHinge(), lambda x, m: x.square(x.pos(1 - m))),
    Term("squared", mkl.Squared(), lambda x, m: x.square(1 - m)),
    Term("logistic", mkl.Logistic(), lambda x, m: x.logistic(-m)),
    own("own hinge", lambda x, m: x.pos(1 - m)),
    own("own Huber", lambda x, m: x.huber(x.pos(1 - m), 0.5)),
    own("own two slopes", lambda x, m: x.maximum(1 - m, 0.3 * (m - 1))),
    own("own exp", lambda x, m: x.exp(-m)),
    own("own power", lambda x, m: x.power(x.pos(1 - m), 1.5)),
]


def penalties(rng, p, lam):
    """Every kind of penalty on p weights, at about the strength lam."""
    q, prior, costs = rng.choice([1.25, 1.5, 3.0]), rng.random(p), rng.random(p) + 0.1
    groups = [g for g in np.split(np.arange(p), [p // 2]) if len(g)]
    t, sizes = cp.Variable(), cp.Variable(p)
    return [
        Term("L2", mkl.L2(lam), lambda x, mu: lam / 2 * x.sum(x.square(mu))),
        Term("L1", mkl.L1(lam), lambda x, mu: lam / 2 * x.sum(x.abs(mu))),
        Term("Lp", mkl.Lp(lam, q), lambda x, mu: lam / 2 * x.sum(x.power(x.abs(mu), q))),
        Term(
            "GroupLasso",
            mkl.GroupLasso(lam, dict(enumerate(g.tolist() for g in groups))),
            lambda x, mu: sum(lam / 2 * len(g) ** 0.5 * x.norm(mu[g], 2) for g in groups),
        ),
        Term(
            "Prior",
            mkl.Prior(lam, prior),
            lambda x, mu: lam / 2 * x.sum(x.square((mu.T - prior).T)),
        ),
        own("own 3-norm", lambda x, mu: lam * x.norm(mu, 3)),
        own("own costs", lambda x, mu: lam * x.sum(x.multiply(costs, x.abs(mu)))),
        own("own Huber", lambda x, mu: lam * x.sum(x.huber(mu, 1.0))),
        Term(
            "own cap",
            lambda mu: lam * t,
            lambda x, mu: lam * x.max(x.abs(mu)),
            constraints=(lambda mu: [cp.abs(mu) <= t],),
        ),
        Term(
            "own sizes",
            lambda mu: lam * cp.sum_squares(sizes),
            lambda x, mu: lam * x.sum(x.square(x.pos(mu))),
            constraints=(lambda mu: [mu <= sizes],),
        ),
    ]


def constraints(rng, p, size):
    """Every kind of constraint on p weights, which holds them to about some size."""
    q, costs, lower = rng.choice([1, 2, 3, np.inf]), rng.random(p), size * rng.choice([0, 0.01])
    ball = Term("own ball", None, lambda x, mu: x.norm(mu, 2) - size)
    ball.given, ball.repair = lambda mu: [cp.norm(mu, 2) <= size], _shrink(ball.twin, size)
    twins = {
        "NormBall": (mkl.NormBall(size, q), lambda x, mu: x.norm(mu, q) - size),
        "Budget": (mkl.Budget(costs, size), lambda x, mu: x.sum(x.multiply(costs, mu)) - size),
        "own sum": (lambda mu: [cp.NonNeg(size - cp.sum(mu))], lambda x, mu: x.sum(mu) - size),
    }
    return [
        *(Term(name, given, twin, _shrink(twin, size)) for name, (given, twin) in twins.items()),
        ball,
        Term(
            "Simplex",
            mkl.Simplex(size),
            lambda x, mu: x.abs(x.sum(mu) - size) - 1e-15 * size,
            lambda mu: mu * (size / mu.sum(axis=0)),
        ),
        Term(
            "Bounds",
            mkl.Bounds(lower, size),
            lambda x, mu: x.max(x.maximum(lower - mu, mu - size)),
            lambda mu: np.clip(mu, lower, size),
        ),
        Term(
            "own order",
            lambda mu: [mu[0] <= mu[p - 1]],
            lambda x, mu: mu[0] - mu[p - 1],
            lambda mu: np.vstack([np.minimum(mu[:1], mu[-1:]), mu[1:]]),
        ),
    ]


def _shrink(twin, size):
    return lambda mu: mu / np.maximum(1, (1 + 1e-15) * (twin(Numeric, mu) + size) / size)


def kernels(rng, n, p):
    """A stack in units of 1, perhaps with a duplicate, zero or collinear kernel; and labels."""
    y = rng.permutation(np.arange(n) % rng.choice([2, 2, 3]))
    X = rng.normal(size=(n, 3))
    X[:, 0] += rng.choice([0.3, 1.5, 5]) * y
    X = X.round() if rng.random() < 0.15 else X  # ties
    K = np.empty((n, n, p))
    for k in range(p):
        Z = X[:, rng.permutation(3)[: rng.integers(1, 4)]]
        Z = Z - Z.mean(axis=0)
        linear = rng.random() < 0.35
        G = Z @ Z.T if linear else np.exp(-cdist(Z, Z, "sqeuclidean") * 10 ** rng.uniform(-1.5, 0))
        if rng.random() < 0.8:
            G = G - G.mean(axis=0) - G.mean(axis=1)[:, None] + G.mean()
        K[:, :, k] = (G + G.T) / 2 / (G.diagonal().mean() or 1)
    oddity = rng.choice(["plain", "plain", "duplicate", "zero", "collinear"]) if p > 2 else "plain"
    if oddity != "plain":
        K[:, :, -1] = K[:, :, :2] @ {"duplicate": [1, 0], "zero": [0, 0]}.get(oddity, [0.3, 0.7])
    return K, y


def kernel_units(rng, p):
    kind = rng.choice(["one", "shared", "odd", "each"])
    powers = rng.uniform(-8, 8, p)
    powers = {"one": 0 * powers, "shared": np.full(p, powers[0]), "each": powers}.get(
        kind, powers * (np.arange(p) == rng.integers(p))
    )
    return str(kind), 10**powers


def rows(rng, K, y, options):
    """Some kind of space on a stack, and whether its rows have signs."""
    n, kinds = len(y), ["pairs"] * 4 + ["balanced", "point weights", "weighted", "sample"]
    kind = rng.choice([*kinds, "targets", "neighbors", "triplets", "given", "concat"])
    if kind == "targets":
        z = y - y.mean() + rng.normal(size=n)
        W = rng.random((n, n))
        return kind, mkl.KSpace.from_grams(
            K, targets=np.outer(z, z), pair_weights=W + W.T, **options
        )
    options |= {"balanced": kind == "balanced"}
    options |= {"point_weights": rng.random(n) ** 3} if kind == "point weights" else {}
    space = mkl.KSpace.from_grams(K, y, **options)
    derived = {
        "weighted": lambda: space.weighted(rng.random(n)),
        "sample": lambda: space.sample(space.n_pairs // 2, random_state=rng),
        "neighbors": lambda: space.neighbors(3),
        "triplets": lambda: space.triplets(2),
        "given": lambda: mkl.KSpace.from_rows(
            space.rows()[0], rng.random(space.n_rows), rng.normal(size=space.n_rows)
        ),
        "concat": lambda: mkl.KSpace.concat([space, space.neighbors(2)], [0.3, 0.7]),
    }
    return kind, derived.get(kind, lambda: space)()


@dataclass
class Case:
    """A program on a space, whose kernels are ``units`` times kernels of size 1."""

    program: mkl.Program
    space: mkl.KSpace
    units: np.ndarray
    loss: Term
    penalties: list
    constraints: list
    solver: str
    facts: dict


def case(seed):
    """The program of this number."""
    rng = np.random.default_rng(seed)
    # The larger ones take a pilot and a band, and half of them do not fit in memory.
    large, p = rng.random() < 0.03, int(rng.integers(1, 8))
    K, y = kernels(rng, int(rng.integers(70, 110) if large else rng.integers(6, 22)), p)
    scales, units = kernel_units(rng, p)
    options = {"memory": 2e5, "tile": 40} if large and rng.random() < 0.5 else {}
    kind, space = rows(rng, K * units, y, options)

    def some(terms, odds):
        return [terms[k] for k in rng.permutation(len(terms))[: rng.choice(len(odds), p=odds)]]

    loss, lam = LOSSES[rng.integers(len(LOSSES))], 10 ** rng.uniform(-9, 3)
    terms = penalties(rng, p, lam)
    terms = some(terms[:2], [0, 1]) if rng.random() < 0.25 else some(terms, [0.15, 0.65, 0.2])
    size = 10 ** rng.uniform(-1, 1) / (rng.choice(units) if rng.random() < 0.5 else 1)
    limits = some(constraints(rng, p, size), [0.5, 0.5])
    given = [mkl.Program(penalty=term.given).penalty for term in terms]
    program = mkl.Program(
        loss.given,
        sum(given) if given else None,
        [term.given for term in limits] + [c for term in terms for c in term.constraints],
        intercept=kind not in ("triplets", "given") and rng.random() < 0.25,
        nonneg=rng.random() > 0.15,
    )
    solver = rng.choice(["auto", "auto", "auto", "direct", "path"])
    solver = (
        "auto" if (solver == "path" and not terms) or (solver == "direct" and large) else solver
    )
    facts = {
        "solver": solver,
        "loss": loss.name,
        "penalty": " + ".join(term.name for term in terms) or "none",
        "constraint": " ".join(term.name for term in limits) or "none",
        "rows": kind,
        "units": scales,
        "intercept": program.intercept,
        "signed": not program.nonneg,
        "large": large,
    }
    return Case(program, space, units, loss, terms, limits, str(solver), facts)
