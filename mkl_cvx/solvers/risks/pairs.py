"""The risk of stage one: the weighted mean of a loss over the rows of a space.

The loss is split into hinges and a smooth rest (`Pieces`). The hinges are modelled on a `Table` in
memory, and the rest by a pass over the rows at each step. A solve starts on a random sample. It
then moves to all rows if they are few, and otherwise to the band of rows near the kinks.
"""

from functools import lru_cache

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.risks import row_bounds
from mkl_cvx.solvers.risks.band import Linear
from mkl_cvx.solvers.risks.base import Line, LinearBound, Model, Risk
from mkl_cvx.solvers.risks.hinges import Hinges, targets
from mkl_cvx.solvers.risks.row_bounds import Listed, Predicted
from mkl_cvx.solvers.risks.rows import Rows
from mkl_cvx.solvers.risks.tables import Table, band_table

# The first width of the smoothing, in units of a typical slack: from zero, and from a good point.
_COLD_WIDTH, _WARM_WIDTH = 4.0, 0.1


class RowRisk(Rows, Risk):
    """sum_t c_t loss(a_t.x + offset_t). Its multipliers are `Listed`, or those of its model.

    It keeps its last table, which serves the next solve along a path.
    """

    _table: Table | None = None

    def model(self, x: Floats, warm: bool) -> "RowModel":
        few = self.listed and self.space.n_rows < 4 * self.pilot_size
        if warm and self._table is not None:
            table = self._table
        elif few or (warm and (self.listed or not len(self.pieces.kinks))):
            table = self.complete_table(x, 0.0)
        else:
            table = Table.of(self.pieces, self.pilot, complete=False)
        slack = np.abs(self.few.margins(x) - self.pieces.kinks[:, None])
        typical = float(np.median(slack, axis=1).max(initial=0.0))
        if typical < 1e-9:  # most rows start on the kink, which says nothing of their scale
            typical = 1.0
        return RowModel.at(self, table, x, (_WARM_WIDTH if warm else _COLD_WIDTH) * typical)

    def complete_table(self, x: Floats, width: float) -> Table:
        """A table that stands for all rows near x. Each new band is twice as large as the last."""
        if self.listed:
            self._table = self._table or Table.of(self.pieces, self.rows, complete=True)
            return self._table
        if not len(self.pieces.kinks):
            return Table(None, None, Linear(0.0, np.zeros(self.columns)))
        size = 1.5 * self.balanced_size if self._table is None else 2 * self._table.size
        self._table = None  # make room
        self._table = band_table(self, x, width, min(size, 0.7 * self.capacity))
        if not self.pieces.curved:
            self.remember(x, self._table.value(x))
        return self._table

    def linear_bound(self, multipliers: Listed | Predicted) -> LinearBound:
        return row_bounds.linear_bound(self, multipliers)


class _Smooth:
    """The smooth rest at x. One pass gives the value, g and, unless the columns are many, H."""

    def __init__(self, risk: RowRisk, rows: Block | None, x: Floats) -> None:
        self.risk, self.rows, self.x, rest = risk, rows, x, risk.pieces.rest
        # For more columns, a second pass for those in play costs less than the whole Hessian.
        whole = risk.columns <= (40 if rows is not None or risk.space.sweeps.in_memory else 250)

        def terms(block: Block) -> tuple[Floats | float, ...]:
            (values, slopes, curvatures), c = rest(block.margins(x)), block.weights
            H = _curvature(block, c * curvatures, None) if whole else np.zeros((0, 0))
            return c @ values, -block.row_sum(c * slopes), H

        value, self.g, self._H = risk.total(terms, rows)
        finite = np.isfinite(value + self.g.sum() + self._H.sum())
        self.value, self._columns = float(value) if finite else np.inf, np.arange(len(self._H))

    def hessian(self, columns: Ints) -> Floats:
        if not np.isin(columns, self._columns).all():
            rest, x = self.risk.pieces.rest, self.x

            def terms(block: Block) -> tuple[Floats]:
                return (_curvature(block, block.weights * rest(block.margins(x))[2], columns),)

            self._columns, self._H = columns, self.risk.total(terms, self.rows)[0]
        order = np.argsort(self._columns)
        places = order[np.searchsorted(self._columns, columns, sorter=order)]
        return self._H[np.ix_(places, places)]


class RowModel(Model):
    """The sum of a table's linear part, its hinges and the smooth rest."""

    def __init__(
        self, risk: RowRisk, table: Table, x: Floats, hinges: Hinges | None, smooth: _Smooth | None
    ) -> None:
        self.risk, self.table, self.x, self.hinges, self.smooth = risk, table, x, hinges, smooth
        self.g = sum((part.g for part in (hinges, smooth) if part is not None), table.linear.g)
        self.curvature = 1.0 if hinges is None else hinges.mass / hinges.width
        if hinges is not None:  # stop once the margins move by a small part of the width
            self.resolution = hinges.mass * hinges.width / 200
        else:
            self.resolution = None if table.complete else 1e-5 * abs(self.value)

    @staticmethod
    def at(risk: RowRisk, table: Table, x: Floats, width: float) -> "RowModel":
        """The model at x. Multipliers start at 1/2, or at 0 or 1 for the ``guide`` rows."""
        hinges, rows = None, table.hinges
        if rows is not None:
            u = np.full(len(rows), 0.5)
            if table.guide is not None:
                u[len(u) - len(table.guide) :] = table.guide
            hinges = Hinges.at(rows, x, u, width)
        smooth = _Smooth(risk, table.rows, x) if risk.pieces.curved else None
        return RowModel(risk, table, x, hinges, smooth)

    @property
    def value(self) -> float:  # type: ignore[override]
        parts = (part.value for part in (self.hinges, self.smooth) if part is not None)
        return sum(parts, self.table.linear.at(self.x))

    @property
    def error(self) -> float:  # type: ignore[override]
        return 0.0 if self.hinges is None else self.hinges.error

    @property
    def complete(self) -> bool:  # type: ignore[override]
        return self.table.complete

    def hessian(self, columns: Ints, damping: float) -> Floats:
        H = None if self.smooth is None else self.smooth.hessian(columns)
        if self.hinges is None:
            assert H is not None
            return H
        return self.hinges.hessian(columns, damping) + (0 if H is None else H)

    def line(self, d: Floats) -> Line:
        risk, table, x = self.risk, self.table, self.x
        hinges = None if self.hinges is None else self.hinges.line(d)

        @lru_cache(1)
        def smooth(t: float) -> _Smooth | None:
            return self.smooth and _Smooth(risk, table.rows, x + t * d)

        def slope(t: float) -> float:
            total = -float(table.linear.g @ d) + (hinges.slope(t) if hinges else 0.0)
            if (rest := smooth(t)) is None:
                return total
            return total - float(rest.g @ d) if rest.value < np.inf else np.inf

        def rise(t: float) -> float:
            total = -t * float(table.linear.g @ d) + (hinges.rise(t) if hinges else 0.0)
            before, after = self.smooth, smooth(t)
            return total + (after.value - before.value if before and after else 0.0)

        def at(t: float) -> RowModel:
            return RowModel(risk, table, x + t * d, hinges and hinges.at(t), smooth(t))

        def multipliers() -> Predicted:
            return Predicted(table, hinges and hinges.multipliers(), x, d)  # type: ignore[arg-type]

        return Line(slope, rise, at, multipliers, hinges.clipped if hinges else 0.0)

    def updated(self, goal: float, true_error: float) -> "RowModel":
        risk, table, x, hinges = self.risk, self.table, self.x, self.hinges
        if hinges is None:
            return (
                self if table.complete else RowModel.at(risk, risk.complete_table(x, 0.0), x, 0.0)
            )
        new = hinges.updated(goal)
        if not table.complete:
            # The sample has said what it can once few of its rows are curved, or only tied ones.
            share = 1 / 3 if risk.listed else 0.4 * risk.balanced_size / risk.space.n_rows
            few = len(hinges.curved) <= share * len(new.unscreened_rows)
            if (
                few
                or self.error <= goal
                or hinges.width < 0.01 * np.abs(targets(hinges.rows)).mean()
            ):
                return RowModel.at(risk, risk.complete_table(x, hinges.width / 2), x, hinges.width)
        elif table.band is not None and self._missed(new, goal, true_error):
            width = max(hinges.width, min(table.band.screen.radius / 20, 25 * hinges.width))
            return RowModel.at(risk, risk.complete_table(x, hinges.width), x, width)
        elif table.band is None and self.smooth is None:
            slack = (new.whole or new).slack
            hinge = float(new.unscreened_rows.weights @ np.maximum(slack, 0))
            risk.remember(x, table.linear.at(x) + hinge)
        return RowModel(risk, table, x, new, self.smooth)

    def _missed(self, hinges: Hinges, goal: float, true_error: float) -> bool:
        """Whether the rows that have crossed a kink outside the band would spoil a proof.

        A proof has measured that, or else the guide estimates it.
        """
        band, guide, whole = self.table.band, self.table.guide, hinges.whole or hinges
        assert band is not None and guide is not None  # noqa: PT018
        sharp = hinges.width < band.screen.radius / 20 or self.error <= goal
        own = slice(len(whole.slack) - len(guide), None)
        lost = np.maximum(whole.slack[own], 0) - guide * whole.slack[own]
        crossed = sharp and float(whole.rows.weights[own] @ lost) > 100 * goal
        return crossed or true_error > goal + 10 * self.error


def _curvature(block: Block, bend: Floats, columns: Ints | None) -> Floats:
    """A' diag(bend) A, on some columns or all."""
    curved = np.flatnonzero(bend)
    if 2 * len(curved) < len(bend):
        rows = block.take(curved).rows if columns is None else block.cells(curved, columns)
        rows = rows * np.sqrt(bend[curved])[:, None]
    else:
        root = np.sqrt(bend) if block.factors is None else np.sqrt(bend) * block.factors
        rows = (block.values if columns is None else block.values[:, columns]) * root[:, None]
    return rows.T @ rows
