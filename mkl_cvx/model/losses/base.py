"""What a loss is and may offer, and a user's function as one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.model.convexity import checked_loss
from mkl_cvx.model.expressions import domain, value_at, without_indicators
from mkl_cvx.model.trace import Function, Trace, checked_function, name_of


class Loss(ABC):
    """A convex loss f of the margins. Subclass it and write `expression`; see `check_term`.

    Everything else is an offer, which buys speed. Each stands on its own: define the methods
    and set the attributes that you know, and leave out the rest.

    Attributes
    ----------
    separable : bool
        One formula, finite everywhere, is applied to each margin. A kink or a slope implies
        this; without them the expression is examined for it.
    nonnegative : bool, default False
        f is never below 0.
    kink : float or None
        k, if f(m) is max(0, k - m).
    slope_range : (float, float)
        The least and the greatest slope of f.
    """

    nonnegative = False
    slope_range = (-np.inf, np.inf)

    @abstractmethod
    def expression(self, margins: Any) -> Any:
        """f(m) as a cvxpy expression, for margins of shape (m,); or a scalar, the whole risk."""

    def value(self, margins: Floats) -> Floats:
        """The numeric twin of `expression`; by default cvxpy evaluates that."""
        return value_at(self.expression, margins)

    @property
    def kink(self) -> float | None:
        return None

    @property
    def separable(self) -> bool:
        return self.kink is not None or self.offers("slope")

    def slope(self, margins: Floats) -> Floats:
        """f'(m), or a subgradient."""
        raise NotImplementedError

    def curvature(self, margins: Floats) -> Floats:
        """f''(m), for a loss whose slope is continuous."""
        raise NotImplementedError

    def conjugate(self, slopes: Floats) -> Floats:
        """f*(s) = max over m of s m - f(m), for each s in ``slope_range``."""
        raise NotImplementedError

    def offers(self, *methods: str) -> bool:
        """Whether the loss defines all of these methods."""
        return all(getattr(type(self), name) is not getattr(Loss, name) for name in methods)


@dataclass(frozen=True, repr=False)
class CustomLoss(Loss):
    """A function from the vector of margins to a loss for each, or to the whole risk."""

    function: Function

    def expression(self, margins: Any) -> Any:
        return checked_loss(self, self.function(margins), margins)

    def __repr__(self) -> str:
        return name_of(self.function)


@dataclass(frozen=True, repr=False, eq=False)
class SeparableLoss(CustomLoss):
    """A function whose expression applies one formula, finite everywhere, to each margin."""

    function: Trace

    separable = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "nonnegative", self.function.result.is_nonneg())

    def value(self, margins: Floats) -> Floats:
        return self.function.apply(margins)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomLoss) and self.function == other.function

    def __hash__(self) -> int:
        return hash(self.function)


def as_loss(loss: Any) -> Loss:
    """A loss from a term or a callable."""
    return loss if isinstance(loss, Loss) else CustomLoss(checked_function("loss", loss, "Hinge()"))


def traced_loss(loss: Loss, n_rows: int) -> Loss:
    """A loss as it stands now, on so many rows, with all that its expression shows it to offer."""
    if loss.separable:
        return loss
    margins = cp.Variable(n_rows, name="margins")
    trace = Trace.of(loss.function if isinstance(loss, CustomLoss) else loss.expression, margins)
    result = checked_loss(loss, trace.result, trace.argument)
    if trace.elementwise and not domain(without_indicators(result)[0]):
        return SeparableLoss(trace)
    return CustomLoss(trace)
