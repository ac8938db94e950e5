"""The built-in losses on the margin m of a row."""

from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np
from scipy.special import entr, expit

from mkl_cvx._checks import number, positive
from mkl_cvx._typing import Floats
from mkl_cvx.model.loss import Loss, as_loss, is_elementwise


@dataclass(frozen=True)
class Hinge(Loss):
    """f(m) = max(0, margin - m).

    Parameters
    ----------
    margin : float, default 1
    """

    margin: float = 1.0

    nonnegative = True
    slope_range = (-1.0, 0.0)

    def __post_init__(self) -> None:
        positive("margin", self.margin)

    @property
    def kink(self) -> float:
        return self.margin

    def expression(self, margins: cp.Expression) -> cp.Expression:
        return cp.pos(self.margin - margins)

    def value(self, margins: Floats) -> Floats:
        return np.maximum(self.margin - margins, 0)

    def slope(self, margins: Floats) -> Floats:
        return -(margins < self.margin).astype(float)

    def conjugate(self, slopes: Floats) -> Floats:
        return self.margin * slopes


@dataclass(frozen=True)
class Squared(Loss):
    """f(m) = (margin - m)^2.

    Parameters
    ----------
    margin : float, default 1
    """

    margin: float = 1.0

    nonnegative = True

    def __post_init__(self) -> None:
        positive("margin", self.margin)

    def expression(self, margins: cp.Expression) -> cp.Expression:
        return cp.square(self.margin - margins)

    def value(self, margins: Floats) -> Floats:
        return (self.margin - margins) ** 2

    def slope(self, margins: Floats) -> Floats:
        return 2 * (margins - self.margin)

    def curvature(self, margins: Floats) -> Floats:
        return np.full_like(margins, 2)

    def conjugate(self, slopes: Floats) -> Floats:
        return self.margin * slopes + slopes**2 / 4


@dataclass(frozen=True)
class SquaredHinge(Squared):
    """f(m) = max(0, margin - m)^2.

    Parameters
    ----------
    margin : float, default 1
    """

    nonnegative = True
    slope_range = (-np.inf, 0.0)
    conjugate = Squared.conjugate  # the same formula, on fewer slopes

    def expression(self, margins: cp.Expression) -> cp.Expression:
        return cp.square(cp.pos(self.margin - margins))

    def value(self, margins: Floats) -> Floats:
        return np.maximum(self.margin - margins, 0) ** 2

    def slope(self, margins: Floats) -> Floats:
        return 2 * np.minimum(margins - self.margin, 0)

    def curvature(self, margins: Floats) -> Floats:
        return np.where(margins < self.margin, 2.0, 0.0)


@dataclass(frozen=True)
class Logistic(Loss):
    """f(m) = ln(1 + exp(-m))."""

    nonnegative = True
    slope_range = (-1.0, 0.0)

    def expression(self, margins: cp.Expression) -> cp.Expression:
        return cp.logistic(-margins)

    def value(self, margins: Floats) -> Floats:
        return np.logaddexp(0, -margins)

    def slope(self, margins: Floats) -> Floats:
        return np.asarray(-expit(-margins))

    def curvature(self, margins: Floats) -> Floats:
        s = self.slope(margins)
        return -s * (1 + s)

    def conjugate(self, slopes: Floats) -> Floats:
        return np.asarray(-entr(-slopes) - entr(1 + slopes))


@dataclass(frozen=True)
class CVaR(Loss):
    """The mean loss of the worst rows: min over t of t + sum_t c_t max(0, f(m_t) - t) / level.

    With the hinge, the threshold t is one more column of the rows, and the solve is as fast as
    the hinge's own. Any other loss goes to the direct solver.

    Parameters
    ----------
    level : float in (0, 1]
        The share of the rows' weight that counts. At 1, this is the plain mean.
    loss : Loss or callable, default Hinge()
        The f of each margin.

    References
    ----------
    R. T. Rockafellar and S. Uryasev, "Optimization of conditional value-at-risk", 2000.

    Examples
    --------
    >>> CVaR(0.5).risk_value(np.array([-1.0, 0.0, 1.0, 2.0]), np.full(4, 0.25))
    1.5
    """

    level: float
    loss: Loss = field(default_factory=Hinge)

    def __post_init__(self) -> None:
        number("level", positive("level", self.level), 0, 1)
        object.__setattr__(self, "loss", as_loss(self.loss))
        object.__setattr__(self, "nonnegative", self.loss.nonnegative)

    @property
    def tail(self) -> tuple[float, Loss] | None:
        return None if self.loss.kink is None else (self.level, self.loss)

    def traced(self, n_rows: int) -> Loss:
        if not is_elementwise(loss := self.loss.traced(n_rows)):
            raise ValueError(f"CVaR needs a loss that treats each margin alike, not {loss!r}.")
        return replace(self, loss=loss)

    def expression(self, margins: cp.Expression) -> cp.Expression:
        count = self.level * margins.size
        return cp.sum_largest(self.loss.expression(margins), count) / count

    def risk(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        # The cones of a row of weight 0 would have no interior on the dual side, and so no proof.
        threshold, kept = cp.Variable(name="threshold"), np.flatnonzero(weights)
        excess = cp.pos(self.loss.expression(margins[kept]) - threshold)
        return threshold + weights[kept] @ excess / self.level

    def risk_value(self, margins: Floats, weights: Floats) -> float:
        losses = self.loss.value(margins)
        worst = np.argsort(-losses)
        shares = np.diff(np.minimum(np.cumsum(weights[worst]), self.level), prepend=0)
        return float(shares[shares > 0] @ losses[worst][shares > 0] / self.level)
