"""The passes over the rows that Newton's method makes. Each may run on a cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import spans
from mkl_cvx.kspace import Block, KSpace
from mkl_cvx.model import Loss
from mkl_cvx.solvers.core.rows import Rows
from mkl_cvx.solvers.smooth.local import local

# Applies a function to each block of the whole space, or of a sample.
Sweep = Callable[[Callable[[Block], Any]], Iterable[Any]]

# The many temporaries of a strip this long stay in cache.
_STRIP = 16_384
# For more columns, a second sweep for those in play costs less than the whole Hessian.
_WHOLE_HESSIAN = 250


@dataclass(frozen=True)
class Model:
    """At x + d the risk is about risk - g.d + d'Hd / 2, and at least risk - shortfall - g.d.

    ``support`` is the effective number of rows that H comes from.
    """

    x: Floats
    width: float
    risk: float
    shortfall: float
    support: float
    g: Floats
    hessian: "Hessian"


class Hessian:
    """H on any columns. It keeps the last block, and sweeps for one that is not within that."""

    def __init__(self, make: Callable[[Ints], Floats], columns: Ints, block: Floats) -> None:
        self._make, self._columns, self._block = make, columns, block

    def __call__(self, columns: Ints) -> Floats:
        if not np.isin(columns, self._columns).all():
            self._columns, self._block = columns, self._make(columns)
        places = np.searchsorted(self._columns, columns)
        return self._block[np.ix_(places, places)]


def expand(sweep: Sweep, loss: Loss, x: Floats, width: float) -> Model:
    """The model of the risk at a point."""

    def terms(block: Block) -> tuple[Any, ...]:
        near, c = local(loss, block.margins(x), width), block.weights
        bend, g = c * near.curvatures, -block.row_sum(c * near.slopes)
        H = _curvature(block, bend) if len(g) <= _WHOLE_HESSIAN else np.zeros((0, 0))
        return c @ near.values, near.shortfall(c), bend.sum(), bend @ bend, g, H

    def on_columns(columns: Ints) -> Floats:
        def terms(block: Block) -> tuple[Floats]:
            bend = block.weights * local(loss, block.margins(x), width).curvatures
            return (_curvature(replace(block, values=block.values[:, columns]), bend),)

        return np.asarray(_total(sweep, terms)[0])

    risk, shortfall, mass, squares, g, H = _total(sweep, terms)
    finite = np.isfinite([risk, shortfall, squares]).all() and np.isfinite(H).all()
    support = mass * (mass / squares) if finite and squares else 0.0
    hessian = Hessian(on_columns, np.arange(len(H)), H)
    return Model(x, width, float(risk) if finite else np.inf, float(shortfall), support, g, hessian)


def _curvature(block: Block, bend: Floats) -> Floats:
    """A' diag(bend) A."""
    curved: Any = np.flatnonzero(bend)
    curved = curved if 2 * len(curved) < len(bend) else slice(None)
    part, root = block.take(curved), np.sqrt(bend[curved])
    rows: Floats = part.values * (root if part.factors is None else root * part.factors)[:, None]
    return rows.T @ rows


def slope_along(sweep: Sweep, loss: Loss, x: Floats, direction: Floats, width: float) -> float:
    """The derivative of the smoothed risk at x in a direction; infinite on overflow."""

    def terms(block: Block) -> tuple[float]:
        slopes = local(loss, block.margins(x), width).slopes
        return (float((block.weights * slopes) @ block.product(direction)),)

    slope = float(_total(sweep, terms)[0])
    return slope if np.isfinite(slope) else np.inf


@dataclass(frozen=True)
class Predicted:
    """The multipliers that the model at x predicts at x + step.

    They make the model's minimiser stationary exactly, so their bound errs by the square of the
    step, where the true multipliers there would lose in proportion to it.
    """

    loss: Loss
    x: Floats
    step: Floats
    width: float
    intercept: bool

    def __call__(self, space: KSpace) -> Floats:
        def multipliers(block: Block) -> Floats:
            parts = ((local(self.loss, b.margins(self.x), self.width), b) for b in _strips(block))
            return -np.concatenate([near.predicted(b.product(self.step)) for near, b in parts])

        return np.concatenate(list(Rows(space, self.intercept).map(multipliers, "multipliers")))

    def summed(self, sweep: Sweep, y: Floats) -> tuple[float, float, Floats, Floats]:
        """The risk at y; the dual and g for which risk(z) >= dual - g.z at every z; |A|'|alpha|."""

        def terms(block: Block) -> tuple[Any, ...]:
            products, c = block.product(self.x), block.weights
            margins = products if block.offsets is None else products + block.offsets
            near = local(self.loss, margins, self.width)
            slopes = near.predicted(block.product(self.step))
            dual, alpha = c @ (near.below(slopes) - slopes * products), -c * slopes
            sizes = np.abs(alpha if block.factors is None else alpha * block.factors) @ np.abs(
                block.values
            )
            return c @ self.loss.value(block.margins(y)), dual, block.row_sum(alpha), sizes

        risk, dual, g, sizes = _total(sweep, terms)
        return float(risk), float(dual), g, sizes


def _total(sweep: Sweep, terms: Callable[[Block], tuple[Any, ...]]) -> list[Any]:
    return _added(sweep(lambda block: _added(map(terms, _strips(block)))))


@np.errstate(over="ignore", invalid="ignore")  # a trial point may lie where a loss overflows
def _added(parts: Iterable[Any]) -> list[Any]:
    totals: list[Any] = []
    for part in parts:
        totals = [a + b for a, b in zip(totals, part, strict=True)] if totals else list(part)
    return totals


def _strips(block: Block) -> Iterator[Block]:
    return map(block.take, spans(len(block), _STRIP))
