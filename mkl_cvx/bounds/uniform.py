"""Bounds on the pair risk over a whole ball of weights, and the oracle inequalities from them.

These are Theorems 4 to 9 of the note. They assume independent points, kernels and a radius fixed
before the sample is seen, and a kappa that holds on the whole domain. Notation: L = ln(1 / delta)
and h = floor(n / 2).
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import choice, integer, number, positive, vector
from mkl_cvx.kspace.options import flag


def generalization_gap(
    penalty: str,
    lam: float | None = None,
    *,
    kappa: ArrayLike,
    n: int,
    delta: float = 0.05,
    radius: float | None = None,
    grid_size: int = 1,
    two_sided: bool = False,
    form: str = "corrected",
) -> float:
    """G = 2 c B / sqrt(h) + (1 + B) sqrt(2 L / n).

    With probability 1 - delta, true risk - sample risk <= G for every mu in the ball (Theorems 4
    and 7). The same G bounds sample risk - true risk (Theorems 5 and 8), with its own delta.
    For "l2", B = radius ||kappa||_2 and c = 1; for "l1", B = radius max(kappa) and
    c = sqrt(2 ln(p + 1)).

    Parameters
    ----------
    penalty : {"l2", "l1"}
    lam : float, optional
        Take the ball that holds the minimiser: radius sqrt(2 / lam) for "l2", 2 / lam for "l1".
    kappa : array of shape (p,)
        sup |K_k| over the whole domain; the note's kappa_k squared.
    n : int
        The number of points.
    delta : float in (0, 1), default 0.05
    radius : float, optional
        Give this in place of lam.
    grid_size : int, default 1
        How many values, fixed beforehand, lam or the radius was picked from.
    two_sided : bool, default False
        Bound both directions at once.
    form : {"corrected", "printed", "printed_short"}
        The printed forms reproduce the note's long and short expressions. They are NOT valid
        bounds in general; the Theory page has counter-examples.

    References
    ----------
    Generalization guarantees for a binary classification framework for two-stage multiple kernel
    learning. Theorems 4, 5, 7 and 8.

    Examples
    --------
    >>> round(generalization_gap("l1", 4, kappa=[1] * 10, n=1000), 3)
    0.214
    """
    choice("form", form, ("corrected", "printed", "printed_short"))
    B, c, p = _ball(penalty, lam, radius, kappa)
    events = integer("grid_size", grid_size) * (2 if flag("two_sided", two_sided) else 1)
    h, L = integer("n", n, 2) // 2, log_odds(delta, events)
    deviation = (1 + B) * math.sqrt(2 * L / n)
    if form == "corrected":
        return 2 * c * B / math.sqrt(h) + deviation
    log_p = math.log(p)
    if form == "printed":
        return 2 * B * math.sqrt(2 * (1 if penalty == "l2" else log_p) / n) + deviation
    if penalty == "l2":  # 6 ||kappa|| sqrt(L / (lam n))
        return 6 * B * math.sqrt(L / (2 * n))
    return 3 * B * (math.sqrt(log_p) + math.sqrt(L)) / math.sqrt(n)


def sampled_pairs_gap(
    penalty: str,
    lam: float | None = None,
    *,
    kappa: ArrayLike,
    n: int,
    n_pairs: int,
    delta: float = 0.05,
    radius: float | None = None,
    grid_size: int = 1,
) -> float:
    """2 c B (1 / sqrt(h) + 1 / sqrt(m)) + D sqrt((L / 2) (1 / h + 1 / m)), D = B + min(1, B).

    With probability 1 - delta, this bounds the true risk minus the risk on m = ``n_pairs`` pairs
    drawn uniformly from the n points. It does not cover a balanced sample. B, c and the other
    parameters are those of `generalization_gap`.

    Examples
    --------
    >>> round(sampled_pairs_gap("l2", 2, kappa=[1], n=20_000, n_pairs=10_000), 3)
    0.075
    """
    B, c, _ = _ball(penalty, lam, radius, kappa)
    h, m = integer("n", n, 2) // 2, integer("n_pairs", n_pairs)
    L = log_odds(delta, integer("grid_size", grid_size))
    deviation = (B + min(1, B)) * math.sqrt(L / 2 * (1 / h + 1 / m))
    return float(2 * c * B * (h**-0.5 + m**-0.5) + deviation)


@dataclass(frozen=True)
class OraclePlan:
    """Train with ``lam`` on ``n`` points to get a kernel that is good at this ``margin``."""

    lam: float
    n: int
    margin: float


def oracle_plan(
    penalty: str,
    mu_oracle: ArrayLike,
    kappa: ArrayLike,
    epsilon: float,
    delta: float = 0.05,
    *,
    form: str = "corrected",
) -> OraclePlan:
    """The lam and n at which the learned risk exceeds the oracle's by at most e = epsilon.

    With mu the oracle, for "l2": b = ||mu||_2 ||kappa||_2, lam = 2e / (3 ||mu||_2^2) and
    B = b sqrt(3 / e). For "l1": b = ||mu||_1 max(kappa), lam = 2e / (3 ||mu||_1) and B = 3b / e.
    With L = ln(2 / delta) and C = 2 sqrt(2) c B + (1 + B) sqrt(2 L) + (1 + b) sqrt(L), n is the
    least even integer >= (3C / 2e)^2, and the margin is 1 / sqrt(B). This holds with probability
    1 - delta under the assumptions of `generalization_gap`, which also defines c.

    Parameters
    ----------
    penalty : {"l2", "l1"}
    mu_oracle, kappa : non-negative arrays of shape (p,)
    epsilon : float
    delta : float in (0, 1), default 0.05
    form : {"corrected", "printed"}
        "printed" reproduces the note's sample sizes and its margin 1 / B. They are NOT valid in
        general; the Theory page has counter-examples.

    References
    ----------
    Generalization guarantees for a binary classification framework for two-stage multiple kernel
    learning. Theorems 6 and 9.

    Examples
    --------
    >>> plan = oracle_plan("l2", [2.0], [1.0], epsilon=0.1)
    >>> plan.n, round(plan.lam, 4)
    (1077960, 0.0167)
    """
    choice("form", form, ("corrected", "printed"))
    mu, e = vector("mu_oracle", mu_oracle), positive("epsilon", epsilon)
    size = float(np.linalg.norm(mu, 2 if penalty == "l2" else 1))
    b, c, p = _ball(penalty, None, size, vector("kappa", kappa, len(mu)))
    if b == 0:
        raise ValueError("mu_oracle and kappa must each have a positive entry.")
    if penalty == "l2":
        lam, B = 2 * e / (3 * size**2), b * math.sqrt(3 / e)
    else:
        lam, B = 2 * e / (3 * size), 3 * b / e
    if form == "printed":
        L = log_odds(delta)
        if penalty == "l2":
            n = b**2 * L * (500 / e**3 if e < 0.75 else 650 / e**2)
        else:
            n = 135 * b * (math.sqrt(math.log(p)) + math.sqrt(L)) / e**2
        return OraclePlan(lam, math.ceil(n), 1 / B)
    L = log_odds(delta, 2)
    C = 2 * math.sqrt(2) * c * B + (1 + B) * math.sqrt(2 * L) + (1 + b) * math.sqrt(L)
    return OraclePlan(lam, 2 * math.ceil((3 * C / (2 * e)) ** 2 / 2), 1 / math.sqrt(B))


def sample_size(
    penalty: str,
    mu_oracle: ArrayLike,
    kappa: ArrayLike,
    epsilon: float,
    delta: float = 0.05,
    *,
    form: str = "corrected",
) -> int:
    """The number of points in `oracle_plan`, which has the formula and the parameters.

    Examples
    --------
    >>> sample_size("l1", [2.0] + [0.0] * 9, [1.0] * 10, epsilon=0.1)
    66363912
    """
    return oracle_plan(penalty, mu_oracle, kappa, epsilon, delta, form=form).n


def lam_without_oracle(n: int) -> float:
    """n^(-1/3): the note's choice of lam for the L2 program when no oracle is known.

    Examples
    --------
    >>> round(lam_without_oracle(1000), 3)
    0.1
    """
    return 1 / math.cbrt(integer("n", n, 2))


def _ball(
    penalty: str, lam: float | None, radius: float | None, kappa: ArrayLike
) -> tuple[float, float, int]:
    """The largest margin B on a ball, the factor c of its Rademacher complexity, and p."""
    choice("penalty", penalty, ("l2", "l1"))
    bounds = vector("kappa", kappa)
    if (lam is None) == (radius is None):
        raise ValueError("Give either lam or radius.")
    if radius is None:
        radius = minimizer_radius(penalty, positive("lam", lam))
    else:
        radius = number("radius", radius, 0)
    if penalty == "l2":
        return radius * float(np.linalg.norm(bounds)), 1.0, len(bounds)
    return radius * float(bounds.max()), math.sqrt(2 * math.log(len(bounds) + 1)), len(bounds)


def minimizer_radius(penalty: str, lam: float) -> float:
    """The minimiser's penalty is at most the objective at zero, which is 1."""
    return math.sqrt(2 / lam) if penalty == "l2" else 2 / lam


def log_odds(delta: float, events: int = 1) -> float:
    """ln(events / delta): the price of confidence, with delta shared between some events."""
    return math.log(events / number("delta", delta, 0, 1, strict=True))
