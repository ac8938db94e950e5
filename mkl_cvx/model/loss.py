"""The base class of losses, and the wrappers that make a loss of a user's function."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.model.convexity import checked_loss
from mkl_cvx.model.expressions import domain, value_at, without_indicators
from mkl_cvx.model.term import Parameters, reset_closed_forms
from mkl_cvx.model.trace import Function, Trace, checked_function, name_of

_CLOSED_FORMS = (
    "value kink tail separable slope curvature conjugate nonnegative slope_range rounding"
)


class Loss(Parameters, ABC):
    """A convex loss f of the margins. Subclass it and write `expression`; see `check_term`.

    The other methods and attributes are optional closed forms, which make a solve faster. Define
    those that you know, and leave out the rest. A subclass that changes `expression` inherits none
    of them, since they describe the parent's formula.

    Attributes
    ----------
    separable : bool
        One formula, finite everywhere, is applied to each margin. A kink or a slope implies
        this; without them the expression is examined for it.
    nonnegative : bool, default False
        f is never below 0.
    kink : float or None
        k, if f(m) is max(0, k - m).
    tail : (float, Loss) or None
        (level, hinge), if the risk is the CVaR of that hinge at that level.
    slope_range : (float, float)
        The least and the greatest slope of f.
    rounding : float, default 0
        A bound on the absolute error of `value`, if its formula suffers from cancellation.
    """

    nonnegative = False
    slope_range = (-np.inf, np.inf)
    rounding = 0.0

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        reset_closed_forms(cls, Loss, "expression", _CLOSED_FORMS.split())

    @abstractmethod
    def expression(self, margins: cp.Expression) -> cp.Expression:
        """f(m) as a cvxpy expression, for margins of shape (m,); or a scalar, the whole risk."""

    def value(self, margins: Floats) -> Floats:
        """f(m) in NumPy. By default cvxpy evaluates `expression`."""
        return value_at(self.expression, margins)

    @property
    def kink(self) -> float | None:
        return None

    @property
    def tail(self) -> tuple[float, "Loss"] | None:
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

    def risk(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        """sum_t c_t f(m_t), for weights c that sum to 1."""
        return _average(self.expression(margins), weights)

    def risk_value(self, margins: Floats, weights: Floats) -> float:
        """`risk` in NumPy; infinite if a margin is outside the loss's domain."""
        with np.errstate(invalid="ignore"):
            risk = float(_average(self.value(margins), weights))
        if not risk < np.inf and is_elementwise(self) and not weights.all():
            counted = weights > 0  # a row of weight 0 is left out, whatever its loss
            return self.risk_value(margins[counted], weights[counted]) if counted.any() else 0.0
        return np.inf if np.isnan(risk) else risk

    def traced(self, n_rows: int) -> "Loss":
        """A snapshot of the loss for so many rows, which later changes to it do not reach.

        A loss with no closed forms is found to be separable or non-negative from its expression.
        """
        if self.kink is not None or isinstance(self, SeparableLoss):
            return copy(self)
        if self.separable:  # a slope says nothing of convexity or of the domain
            few = cp.Variable(min(n_rows, 3), name="margins")
            losses = checked_loss(self, self.expression(few), few)
            if losses.shape and _is_finite(losses):
                return copy(self)
        function = self.function if isinstance(self, CustomLoss) else self.expression
        trace = Trace.of(function, cp.Variable(n_rows, name="margins"))
        result = checked_loss(self, trace.result, trace.argument)
        separable = trace.elementwise and _is_finite(result)
        return SeparableLoss(trace) if separable else CustomLoss(trace)

    def offers(self, *methods: str) -> bool:
        """Whether the loss defines all of these methods."""
        return all(getattr(type(self), name) is not getattr(Loss, name) for name in methods)


@dataclass(frozen=True, repr=False)
class CustomLoss(Loss):
    """A function from the vector of margins to a loss for each, or to the whole risk."""

    function: Function

    def __post_init__(self) -> None:
        traced = isinstance(self.function, Trace) and self.function.result.is_nonneg()
        object.__setattr__(self, "nonnegative", traced)

    def expression(self, margins: cp.Expression) -> cp.Expression:
        return checked_loss(self, self.function(margins), margins)

    def __repr__(self) -> str:
        return name_of(self.function)


@dataclass(frozen=True, repr=False, eq=False)
class SeparableLoss(CustomLoss):
    """A function whose expression applies one formula, finite everywhere, to each margin."""

    function: Trace

    separable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "rounding", _cancellation(self.function))

    def value(self, margins: Floats) -> Floats:
        return self.function.apply(margins)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CustomLoss) and self.function == other.function

    def __hash__(self) -> int:
        return hash(self.function)


def as_loss(loss: Any) -> Loss:
    """A loss from a term or a callable."""
    return loss if isinstance(loss, Loss) else CustomLoss(checked_function("loss", loss, "Hinge()"))


def is_elementwise(loss: Loss) -> bool:
    """Whether a traced loss applies one formula to each margin, finite everywhere or not."""
    trace = loss.function if isinstance(loss, CustomLoss) else None
    return loss.separable or (isinstance(trace, Trace) and trace.elementwise)


def _average(losses: cp.Expression | Floats, weights: Floats) -> cp.Expression | Floats:
    """The weighted mean of losses, numeric or symbolic. A scalar is the whole risk already."""
    if losses.shape != ():
        return weights @ losses
    if np.ptp(weights) > 1e-9 * weights.max():
        raise ValueError(
            "The loss returned a scalar, which would ignore this space's weights; "
            "return one loss for each margin."
        )
    return losses


def _is_finite(losses: cp.Expression) -> bool:
    plain, constraints = without_indicators(losses)
    return not (constraints or domain(plain))


@np.errstate(invalid="ignore")  # a steep loss may overflow
def _cancellation(loss: Trace) -> float:
    """The absolute error that cancellation in the formula causes, for margins from -8 to 8."""
    margins = np.linspace(-8, 8, 33)
    values, errors = loss.with_errors(margins)
    nearby = np.abs([values[:-2], values[1:-1], values[2:]]).max(axis=0)
    size = np.abs(values[np.abs(margins) <= 1]).max(initial=1)
    lost = float(np.fmax.reduce(errors[1:-1] - 1e-12 * nearby - 1e-14 * size, initial=0))
    if lost > 1e-10 * size:
        raise ValueError(
            f"The loss {name_of(loss)} has large terms that cancel, so its values are off by up to "
            f"{lost:.1g} and nothing can be proved. Write it without them."
        )
    return lost
