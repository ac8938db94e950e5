"""From multipliers for the rows to a linear lower bound on their risk.

Each row's multiplier u gives a line below the loss, f(m) >= constant - u m. The weighted sum of
those lines lies below the risk.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import spans
from mkl_cvx.kspace import Block, KSpace
from mkl_cvx.model.risk import all_margins
from mkl_cvx.solvers.risks.band import BandMultipliers, Linear
from mkl_cvx.solvers.risks.base import LinearBound
from mkl_cvx.solvers.risks.pieces import Pieces, balanced
from mkl_cvx.solvers.risks.rows import RowLayout, Rows
from mkl_cvx.solvers.risks.tables import Table


class Listed(NamedTuple):
    """Multipliers u = alpha / c for the rows of a sweep, and margins at which they about fit."""

    u: Floats
    margins: Floats | None = None


class Predicted(NamedTuple):
    """The multipliers that a model at x predicts after a step d; v are those of its hinges."""

    table: Table
    v: Floats | None
    x: Floats
    d: Floats


def linear_bound(rows: Rows, multipliers: Listed | Predicted) -> LinearBound:
    """What some multipliers prove."""
    if isinstance(multipliers, Listed):
        return _listed_bound(rows, *multipliers)
    (table, v, x, d), pieces = multipliers, rows.pieces
    if table.band is None and rows.listed:
        u = np.zeros(len(rows.rows)) if v is None else table.row_multipliers(pieces, v)
        if not pieces.curved:
            return _listed_bound(rows, u - pieces.slope, None, used=x + d)
        margins, change = rows.rows.margins(x), rows.rows.product(d)
        return _listed_bound(rows, u + _predicted(pieces, margins, change), margins + change, x + d)
    hinges = None
    if v is not None and table.band is not None:
        screen, kept, _ = table.band
        u, p = table.row_multipliers(pieces, v), rows.space.n_kernels
        if rows.layout.free and not pieces.curved:
            u = u * balanced(u * kept.weights * kept.values[:, p], table.band.others.g[p])
        hinges = BandMultipliers(screen, screen.keys(kept), u)
    rule = _Rule(pieces, rows.layout, hinges, x, d)
    if pieces.curved:
        value, summed, g, sizes = rows.total(rule.terms, None)
        rows.remember(x + d, float(value))
        return LinearBound(float(summed), g, lambda: sizes, partial(_duals, rule))
    assert hinges is not None and table.band is not None  # noqa: PT018
    _, kept, others = table.band
    u, constants = replace(pieces, constant=0.0, slope=0.0).lines(hinges.u, hinges.u)
    constant, g = others.plus(Linear.of(kept, u, constants))

    def sizes_of_band() -> Floats:
        return np.abs(others.g) + _sizes(kept, kept.weights * u, x + d)

    return LinearBound(constant + pieces.constant, g, sizes_of_band, partial(_duals, rule))


def _listed_bound(
    rows: Rows, u: Floats, margins: Floats | None, used: Floats | None = None
) -> LinearBound:
    u = np.nan_to_num(np.asarray(u, dtype=float))
    u, constants = rows.pieces.lines(u, np.ones(len(u)) if margins is None else margins)
    p = rows.space.n_kernels
    if rows.layout.free and rows.floor > -np.inf:
        pulls = np.concatenate([block.weights * block.values[:, p] for _, block in rows.blocks()])
        share = balanced(u * pulls)
        u, constants = share * u, share * constants + (1 - share) * rows.floor
    total = Linear(0.0, np.zeros(rows.columns))
    for span, block in rows.blocks():
        total = total.plus(Linear.of(block, u[span], constants[span]))

    def sizes() -> Floats:
        read = np.ones(rows.columns) if used is None else used
        return sum((_sizes(b, b.weights * u[span], read) for span, b in rows.blocks()), 0 * read)

    return LinearBound(*total, sizes, partial(_duals, u))


@dataclass(frozen=True)
class _Rule:
    """The same multipliers, as a function of any rows. It pickles."""

    pieces: Pieces
    layout: RowLayout
    hinges: BandMultipliers | None
    x: Floats
    d: Floats

    def __call__(self, space: KSpace) -> Floats:
        parts = self.layout.map(space, lambda block: self._lines(block)[0], "multipliers")
        return np.concatenate(list(parts))

    def terms(self, block: Block) -> tuple[Floats | float, ...]:
        """A block's share of the risk at x + d, and of the bound's constant, g and sizes."""
        u, constants, margins = self._lines(block)
        value = self.pieces.loss.risk_value(margins, block.weights)
        sizes = _sizes(block, block.weights * u, self.x + self.d)
        return value, *Linear.of(block, u, constants), sizes

    def _lines(self, block: Block) -> tuple[Floats, Floats, Floats]:
        pieces, margins, change = self.pieces, block.margins(self.x), block.product(self.d)
        u = _predicted(pieces, margins, change) if pieces.curved else -pieces.slope
        u = u + (np.zeros(len(block)) if self.hinges is None else self.hinges(block))
        return *pieces.lines(u, margins + change), margins + change


def _predicted(pieces: Pieces, margins: Floats, change: Floats) -> Floats:
    """Minus the slope of the smooth rest after a change in the margins, to first order."""
    _, slopes, curvatures = pieces.rest(margins)
    return -(slopes + curvatures * change)


def _duals(u: Floats | _Rule, factor: float, space: KSpace) -> Floats:
    weights = all_margins(space, np.zeros(space.n_kernels), 0.0)[1]
    return factor * (u(space) if callable(u) else u)[space.sweeps.order()] * weights


def _sizes(block: Block, alpha: Floats, x: Floats) -> Floats:
    """|A|'|alpha| on the columns in use at x. The others get 0, which excuses no rounding."""
    alpha = np.abs(alpha if block.factors is None else alpha * block.factors)
    sizes, used = np.zeros(len(x)), np.flatnonzero(x)
    for strip in spans(len(block), max(1, 2**16 // (len(used) + 1))):
        sizes[used] += alpha[strip] @ np.abs(block.values[strip][:, used])
    return sizes
