"""The whole space in one table, and what a pilot can tell of the rows that it has merged."""

from dataclasses import dataclass, replace

import numpy as np

from mkl_cvx._typing import Bools, Floats
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.hinge.ellipsoid import Ellipsoid
from mkl_cvx.solvers.hinge.merging import Merging


@dataclass(frozen=True)
class Band:
    """The whole space with only the rows kept that lie near the kink at a point.

    If ``exact`` is given, the table's risk is the true risk throughout that region.
    """

    table: Block
    merging: Merging
    exact: Ellipsoid | None = None

    @property
    def center(self) -> Floats:
        return self.merging.points[0]

    def misses(self, pilot: Block, x: Floats) -> Bools:
        """Which of the pilot's rows are merged, yet cross the kink on the way to x."""
        before, after = (self.merging.kink - pilot.margins(y) for y in (self.center, x))
        crossing = before * after < 0
        crossing[crossing] = self._is_merged(pilot.take(np.flatnonzero(crossing)), before[crossing])
        return crossing

    def guided_by(self, pilot: Block) -> Block:
        """The table, plus the pilot's estimate of what merging takes from the risk.

        That is a hinge for each merged row, turned so that it costs nothing until the row crosses
        the kink. The result bounds nothing, but its minimiser is near the true one.
        """
        kink = self.merging.kink
        slack = kink - pilot.margins(self.center)
        merged = np.flatnonzero(self._is_merged(pilot, slack))
        far, turns = pilot.take(merged), np.where(slack[merged] > 0, -1.0, 1.0)
        offsets = kink + turns * ((0.0 if far.offsets is None else far.offsets) - kink)
        factors = turns if far.factors is None else turns * far.factors
        return Block.join([self.table, replace(far, factors=factors, offsets=offsets)])

    def _is_merged(self, rows: Block, slack: Floats) -> Bools:
        axes = self.merging.axes
        reach = 0.0 if axes is None else np.linalg.norm(rows.rows @ axes, axis=1)
        return np.abs(slack) > self.merging.radius + reach
