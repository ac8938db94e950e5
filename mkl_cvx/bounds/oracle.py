"""The oracle inequalities, Theorems 6 and 9: how to come within epsilon of given weights."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import choice, integer, positive, vector
from mkl_cvx.bounds.balls import ball, log_odds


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
        general; see docs/theory.md.
    """
    choice("form", form, ("corrected", "printed"))
    mu, e = vector("mu_oracle", mu_oracle), positive("epsilon", epsilon)
    size = float(np.linalg.norm(mu, 2 if penalty == "l2" else 1))
    b, c, p = ball(penalty, None, size, vector("kappa", kappa, len(mu)))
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
    """The number of points in `oracle_plan`, which has the formula and the parameters."""
    return oracle_plan(penalty, mu_oracle, kappa, epsilon, delta, form=form).n


def lam_without_oracle(n: int) -> float:
    """n^(-1/3): the note's choice of lam for the L2 program when no oracle is known."""
    return 1 / math.cbrt(integer("n", n, 2))
