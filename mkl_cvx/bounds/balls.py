"""Uniform bounds on the pair risk over a ball of weights: Theorems 4, 5, 7 and 8.

They assume independent points, kernels and a radius fixed before the sample is seen, and a kappa
that holds on the whole domain. Notation: L = ln(1 / delta) and h = floor(n / 2).
"""

import math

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
        bounds in general; see docs/theory.md.
    """
    choice("form", form, ("corrected", "printed", "printed_short"))
    B, c, p = ball(penalty, lam, radius, kappa)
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
    """
    B, c, _ = ball(penalty, lam, radius, kappa)
    h, m = integer("n", n, 2) // 2, integer("n_pairs", n_pairs)
    L = log_odds(delta, integer("grid_size", grid_size))
    deviation = (B + min(1, B)) * math.sqrt(L / 2 * (1 / h + 1 / m))
    return float(2 * c * B * (h**-0.5 + m**-0.5) + deviation)


def ball(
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
