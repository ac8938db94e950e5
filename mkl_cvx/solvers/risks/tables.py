"""The rows in memory on which a risk's hinges are modelled: a sample, all rows, or a band."""

from dataclasses import dataclass, replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.risks.band import Band, Linear, Screen
from mkl_cvx.solvers.risks.pieces import Pieces
from mkl_cvx.solvers.risks.rows import Rows


@dataclass(frozen=True)
class Table:
    """What a model is evaluated on: a sample, all rows, or a band.

    Attributes
    ----------
    rows : Block, or None for a sweep
        The rows of the smooth rest.
    hinges : Block or None
        A row for each kink and each of the rows, or of the band's; its kink is at the margin 0.
    linear : Linear
        What is left of the risk.
    guide : array or None
        A sample of the rows outside the band ends ``hinges``. For each of its hinges, this is 1 if
        it was active when the band was taken, and else 0. Such a row changes the model only if it
        crosses its kink, which shows that the band has missed the optimum.
    """

    rows: Block | None
    hinges: Block | None
    linear: Linear
    complete: bool = True
    band: Band | None = None
    guide: Floats | None = None
    size: float = 0.0

    @staticmethod
    def of(pieces: Pieces, rows: Block, complete: bool) -> "Table":
        linear = Linear(pieces.constant, np.zeros(rows.values.shape[1]))
        if pieces.slope:
            linear = Linear.of(rows, np.full(len(rows), -pieces.slope), pieces.constant)
        return Table(rows, _hinge_rows(pieces, rows), linear, complete)

    @staticmethod
    def around(pieces: Pieces, band: Band, pilot: Block, size: float) -> "Table":
        outside = pilot.take(np.flatnonzero(~band.screen.sides(pilot)[0]))
        kept, guide = _hinge_rows(pieces, band.kept), _hinge_rows(pieces, outside)
        assert kept is not None and guide is not None  # noqa: PT018
        sides = (guide.margins(band.screen.center) < 0).astype(float)
        constant, g = band.others.plus(Linear.of(guide, sides, 0.0), -1)
        hinges, linear = Block.join([kept, guide], True), Linear(constant + pieces.constant, g)
        if not len(hinges):  # a row of weight 0 stands in
            hinges = Block(np.zeros((1, len(g))), np.zeros(1), np.ones(1))
        if len(pieces.kinks) == 1:  # the band's rows need no copy of their own
            values = hinges.values[: len(kept)]
            band = band._replace(kept=replace(band.kept, values=values))
        return Table(None, hinges, linear, True, band, sides, size)

    def value(self, x: Floats) -> float:
        """The hinges, not smoothed, and the linear part."""
        assert self.hinges is not None
        return self.linear.at(x) + float(
            self.hinges.weights @ np.maximum(-self.hinges.margins(x), 0)
        )

    def row_multipliers(self, pieces: Pieces, v: Floats) -> Floats:
        """Those of the rows or of the band, from those of their hinges."""
        count = len(v) if self.band is None else len(pieces.kinks) * len(self.band.kept)
        return pieces.jumps @ v[:count].reshape(len(pieces.kinks), -1)


def band_table(rows: Rows, x: Floats, width: float, size: float) -> Table:
    """Sweep for about ``size`` rows near the kinks at x, and at least for those within a width."""
    pieces, m = rows.pieces, rows.space.n_rows
    distances = np.abs(pieces.kinks[:, None] - rows.pilot.margins(x)).min(axis=0)
    radius = np.inf if size >= m else float(np.quantile(distances, size / m))
    # Stop short of rows that tie at this distance, but keep all that the smoothing reaches.
    radius = max(radius * (1 - 1e-9), width)
    direction = np.random.default_rng(0).normal(size=rows.columns) / (rows.spread() + 1e-300)
    direction[rows.spread() == 0] = 1
    screen = Screen(pieces.kinks, pieces.jumps, x, radius, direction, rows.space.sweeps.compiled)
    slope, crowd = pieces.slope, 4 * size / m

    def split(block: Block) -> tuple[Block, Linear]:
        kept, others = screen.split(block)
        if slope:
            others = others.plus(Linear.of(block, np.full(len(block), -slope), 0.0))
        return screen.distinct(kept) if len(kept) > 50 + crowd * len(block) else kept, others

    band = Band.gathered(screen, rows.map(split, "band"), rows.capacity)
    return Table.around(pieces, band, rows.pilot, size)


def _hinge_rows(pieces: Pieces, rows: Block) -> Block | None:
    offsets = np.zeros(len(rows)) if rows.offsets is None else rows.offsets
    parts = [
        Block(rows.values, jump * rows.weights, offsets - kink, rows.factors)
        for kink, jump in zip(pieces.kinks, pieces.jumps, strict=True)
    ]
    return Block.join(parts) if len(parts) > 1 else next(iter(parts), None)
