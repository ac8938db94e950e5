"""The certificate for fixed weights on fresh points: the tightest bound here."""

from __future__ import annotations

from numpy.typing import ArrayLike
from scipy.optimize import brentq
from scipy.special import rel_entr

from mkl_cvx._checks import integer, number
from mkl_cvx.bounds.goodness import largest_margin
from mkl_cvx.bounds.uniform import log_odds


def held_out_bound(
    risk: float, mu: ArrayLike, kappa: ArrayLike, n: int, delta: float = 0.05
) -> float:
    """M max{q : floor(n / 2) kl(risk / M, q) <= ln(1 / delta)}, where M = 1 + mu.kappa.

    With probability 1 - delta this bounds the true pair risk; kl is the Bernoulli divergence.
    The weights and the bank may be fitted in any way, but not on these n independent points.
    A value of 1 or more is vacuous. `Solution.risk_interval` is far narrower, but asymptotic.

    Parameters
    ----------
    risk : float
        The mean hinge loss over all pairs of the fresh points, such as
        ``Program().risk(KSpace.from_data(X_new, y_new, fitted_bank), mu)``.
    mu, kappa : non-negative arrays of shape (p,)
        kappa may be infinite for unused kernels.
    n : int
    delta : float in (0, 1), default 0.05

    References
    ----------
    W. Hoeffding. Probability inequalities for sums of bounded random variables. Journal of the
    American Statistical Association 58(301), 1963.

    Examples
    --------
    >>> round(held_out_bound(0.5, mu=[2.0], kappa=[1.0], n=1000), 3)
    0.63
    """
    M = 1 + largest_margin(mu, kappa)
    budget = log_odds(delta) / (integer("n", n, 2) // 2)
    if number("risk", risk, 0) > M * (1 + 1e-9):
        raise ValueError(f"The risk {risk:g} exceeds 1 + mu.kappa = {M:g}, so kappa is too small.")
    u, top = min(risk / M, 1.0), 1 - 1e-15

    def excess(q: float) -> float:
        return float(rel_entr(u, q) + rel_entr(1 - u, 1 - q)) - budget

    return M if u >= top or excess(top) <= 0 else M * float(brentq(excess, u, top, xtol=1e-15))
