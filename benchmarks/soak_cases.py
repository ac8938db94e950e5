"""Random programs for the soak. Each term comes with twins written without the package.

A twin takes a module, cvxpy or `Numeric`, so one formula serves the search for a point and the
judging of it. Numeric weights have shape (p, candidates).
"""

from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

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
    def log_sum_exp(x):
        return logsumexp(x, axis=0)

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
    violation: Callable | None = None  # of a penalty's domain


def solved(problem):
    try:
        problem.solve(cp.CLARABEL, max_threads=1)
    except cp.SolverError:
        return False
    return all(variable.value is not None for variable in problem.variables())


def features(K):
    """Without the eigenvalues that are only rounding, from which a large C would gain."""
    sizes, vectors = np.linalg.eigh(np.nan_to_num(K))
    return vectors * np.sqrt(np.where(sizes > 1e-13 * abs(sizes[-1]), sizes, 0))


def row_signs(space):
    signs = np.zeros(space.n_rows)
    for block, places in zip(space.blocks(), space.sweeps.source.places(), strict=True):
        signs[places] = block.signs
    return signs


def mean_of_worst(losses, weights, level):
    """The mean of each column's largest losses, up to a share ``level`` of the weight, or 1."""
    if level is None:
        return weights @ losses
    order = np.argsort(-losses, axis=0)
    shares = np.diff(np.minimum(weights[order].cumsum(axis=0), level), axis=0, prepend=0)
    return (shares * np.take_along_axis(losses, order, 0)).sum(axis=0) / level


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


def spectral(x, mu, norm):
    """The nuclear or the spectral norm of the first weights, as a matrix of two rows."""
    side = min(mu.shape[0] // 2, 4)
    if x is cp:
        return cp.norm(cp.reshape(mu[: 2 * side], (2, side), order="C"), norm)
    return np.linalg.norm(np.nan_to_num(mu[: 2 * side]).reshape(2, side, -1), norm, axis=(0, 1))


def behind_matrices(rng, p, lam):
    """Penalties with a variable z of the user's own, behind a dense matrix of any scale."""
    k, scale = int(rng.integers(1, min(p + 5, 30))), 10 ** rng.uniform(-4, 4)
    B, z = scale * rng.uniform(rng.choice([-1, 0]), 1, size=(p, k)), cp.Variable(k)
    other = cp.Variable(k)  # the two terms may meet in one program
    U, s, _ = np.linalg.svd(B / scale, full_matrices=False)
    ridge = 10 ** rng.uniform(-2, 1)

    def outside(mu):
        return mu - U @ (U.T @ mu)

    def ridged(x, mu):
        inside = x.multiply(np.sqrt(ridge / (ridge + s * s)), U.T @ mu)
        return lam * (x.sum(x.square(inside)) + x.sum(x.square(outside(mu))) * (k < p))

    return [
        Term(
            "own mu = Bz",
            lambda mu: lam * scale**2 * cp.sum_squares(z),
            lambda x, mu: lam * x.sum(x.square(x.multiply(1 / s, U.T @ mu))),
            lambda mu: mu - outside(mu) if k < p else mu,
            constraints=(lambda mu: [mu == B @ z],),
            violation=lambda mu: np.abs(outside(mu)).max(axis=0) - 1e-14 * np.abs(mu).max(axis=0),
        ),
        Term(
            "own mu - Bz",
            lambda mu: (
                lam * (cp.sum_squares(mu - B @ other) + ridge * scale**2 * cp.sum_squares(other))
            ),
            ridged,
            constraints=(lambda mu: [],),
        ),
    ]


def other_cones(rng, p, lam):
    """Semidefinite, exponential and power cones."""
    q, norm = rng.uniform(1.1, 2.9), ("nuc", 2)[rng.integers(2)]
    return [
        Term(
            "Lp, power cones", mkl.Lp(lam, q), lambda x, mu: lam / 2 * x.sum(x.power(x.abs(mu), q))
        ),
        own("own log-sum-exp", lambda x, mu: lam * x.log_sum_exp(x.abs(mu))),
        own("own softplus", lambda x, mu: lam * x.sum(x.logistic(mu) + x.logistic(-mu)) / p),
        *[own("own spectral", lambda x, mu: lam * (spectral(x, mu, norm) + x.norm(mu, 1) / 10))]
        * 2
        * (p > 1),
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
        *behind_matrices(rng, p, lam),
        *other_cones(rng, p, lam),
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
    d = 3 + p // 3
    X = rng.normal(size=(n, d))
    X[:, 0] += rng.choice([0.3, 1.5, 5]) * y
    columns = rng.choice(["real", "rounded", "binary"], p=[0.7, 0.1, 0.2])  # these tie rows
    X = {"real": X, "rounded": X.round(), "binary": 1.0 * (X.mean(axis=0) < X)}[columns]
    K = np.empty((n, n, p))
    for k in range(p):
        Z = X[:, rng.integers(d, size=rng.integers(1, 4))]
        Z = Z - Z.mean(axis=0)
        linear = rng.random() < 0.35
        G = Z @ Z.T if linear else np.exp(-cdist(Z, Z, "sqeuclidean") * 10 ** rng.uniform(-1.5, 0))
        if rng.random() < 0.8:
            G = G - G.mean(axis=0) - G.mean(axis=1)[:, None] + G.mean()
        K[:, :, k] = (G + G.T) / 2 / (G.diagonal().mean() or 1)
    oddity = rng.choice(["plain", "plain", "duplicate", "zero", "collinear"]) if p > 2 else "plain"
    if oddity != "plain":
        K[:, :, -1] = K[:, :, :2] @ {"duplicate": [1, 0], "zero": [0, 0]}.get(oddity, [0.3, 0.7])
    return K, y, str(columns)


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


def points(rng, K, y, loss, C, target_unit):
    """Some kind of `PointSpace`; and its signs, offsets and costs, worked out by hand."""
    n = len(y)
    weights = rng.random(n) + 0.05 if rng.random() < 0.3 else np.ones(n)
    if loss.name in ("squared", "own two slopes") and rng.random() < 0.7:
        z = target_unit * (y + rng.normal(size=n))
        space = mkl.PointSpace.from_grams(K, C=C, targets=z, sample_weight=weights)
        return "targets on points", space, (np.ones((n, 1)), 1 - z, C * weights)
    signs = np.where(y[:, None] == np.arange(y.max() + 1), 1.0, -1.0)[:, int(y.max() == 1) :]
    space = mkl.PointSpace.from_grams(K, y, C=C, sample_weight=weights)
    return "points", space, (signs, np.zeros(n), C * weights)


@dataclass
class Case:
    """A program on a space, whose kernels K are ``units`` times kernels of size 1.

    A case on points has ``machines``, and one with CVaR a ``level``.
    """

    program: mkl.Program
    space: object
    K: np.ndarray
    units: np.ndarray
    loss: Term
    penalties: list
    constraints: list
    solver: str
    facts: dict
    machines: tuple | None
    level: float | None


def shape(rng, on_points):
    """The numbers of points and kernels. Between them, they reach every route."""
    size = rng.choice(["small", "many rows", "dozens", "wide"], p=[0.915, 0.02, 0.06, 0.005])
    if size == "many rows":  # a pilot and a band; half of them do not fit in memory
        return size, int(rng.integers(70, 110)) // (1 + on_points), int(rng.integers(1, 8))
    if size == "wide" and not on_points:
        return size, int(rng.integers(8, 16)), int(300 * 10 ** rng.random())
    return (
        size,
        int(rng.integers(6, 22)),
        int(rng.integers(1, 8) if size == "small" else 8 * 12 ** rng.random()),
    )


def case(seed, on_points):
    """The program of this number. On points, most have C up to 1e7 and targets in any unit."""
    rng = np.random.default_rng(seed)
    extreme = rng.random() < 0.7
    size_class, n, p = shape(rng, on_points)
    (K, y, columns), large = kernels(rng, n, p), size_class == "many rows"
    scales, units = kernel_units(rng, p)
    units = units ** (0.5 if on_points else 1)  # the scale of K is C's too
    loss, lam = LOSSES[rng.integers(len(LOSSES))], 10 ** rng.uniform(-2 if on_points else -9, 3)
    options = {"memory": 2e5, "tile": 40} if large and rng.random() < 0.5 else {}
    if on_points:
        C, target_unit = 10 ** (
            rng.uniform((0, -6), (7, 6)) if extreme else rng.uniform(-1.5, 2, 2)
        )
        kind, space, machines = points(rng, K * units, y, loss, C, target_unit)
    else:
        (kind, space), machines = rows(rng, K * units, y, options), None

    def some(terms, odds):
        return [terms[k] for k in rng.permutation(len(terms))[: rng.choice(len(odds), p=odds)]]

    terms = penalties(rng, p, lam)
    terms = some(terms[:2], [0, 1]) if rng.random() < 0.25 else some(terms, [0.15, 0.65, 0.2])
    size = 10 ** rng.uniform(-1, 1) / (rng.choice(units) if rng.random() < 0.5 else 1)
    limits = constraints(rng, p, size)
    limits = some(limits[:-1], [0, 1]) if on_points and not terms else some(limits, [0.5, 0.5])
    limits = [] if any(term.violation for term in terms) else limits  # they may not meet
    tail = loss.name.startswith("hinge") and not on_points and rng.random() < 0.1
    level = rng.uniform(0.5, 1) if tail else None
    given = [mkl.Program(penalty=term.given).penalty for term in terms]
    program = mkl.Program(
        mkl.CVaR(level, loss.given) if tail else loss.given,
        sum(given) if given else None,
        [term.given for term in limits] + [c for term in terms for c in term.constraints],
        intercept=not on_points and kind not in ("triplets", "given") and rng.random() < 0.25,
        nonneg=on_points or rng.random() > 0.15,
    )
    solver = rng.choice(["auto", "auto", "auto", "direct", "path"])
    solver = (
        "auto" if (solver == "path" and not terms) or (solver == "direct" and large) else solver
    )
    facts = {
        "solver": solver,
        "loss": "CVaR" if tail else loss.name,
        "penalty": " + ".join(term.name for term in terms) or "none",
        "constraint": " ".join(term.name for term in limits) or "none",
        "rows": kind,
        "units": scales,
        "intercept": program.intercept,
        "signed": not program.nonneg,
        "size": str(size_class),
        "kernels": p,
        "columns": columns,
    }
    # A PointSpace lifts eigenvalues that rounding left negative, and a large C magnifies that.
    K = np.moveaxis(space.stack, 0, 2) if on_points else K * units
    facts |= {"C": f"1e{np.floor(np.log10(C)):.0f}"} if on_points else {}
    return Case(program, space, K, units, loss, terms, limits, str(solver), facts, machines, level)
