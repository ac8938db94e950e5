"""Shrink many rows to few, without ever raising the objective.

Rows near the hinge's kink are kept. The others are merged with those that lie on the same side
of the kink at each of some points; those above it at every point cost nothing and are dropped.
The result is a lower bound everywhere, and exact at those points and for as long as no merged or
dropped row crosses the kink.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.core.table import Table

# A group's code has one bit for each point, set if its rows are below the kink there.
MOST_POINTS = 60
# Rows this near the kink, in units of the kink, are always kept: it leaves room for rounding.
LEAST_RADIUS = 1e-7

# For each code, the weighted sum of the group's rows, with its total weight appended.
Groups = list[tuple[int, Floats]]


@dataclass(frozen=True)
class Split:
    """The rows kept from one block, and the groups of the others."""

    kept: Table
    groups: Groups


def split(
    table: Table,
    kink: float,
    points: Sequence[Floats],
    radius: float,
    margins: Floats | None = None,
) -> Split:
    """Keep the rows within ``radius`` of the kink at points[0], whose margins may be given."""
    margins = table.margins(points[0]) if margins is None else margins
    below, above = margins < kink - radius, margins > kink + radius
    near = np.flatnonzero(below == above)
    always = 2 ** len(points) - 1
    groups: Groups = []
    if len(points) > 1:
        codes = _codes(table, kink, points)
        crossing = np.flatnonzero((below & (codes != always)) | (above & (codes != 0)))
        below[crossing] = False
        groups = _grouped(table.take(crossing), codes[crossing])
    alpha = table.weights * below
    groups.append((always, np.append(table.pull(alpha), alpha.sum())))
    return Split(table.take(near), groups)


def split_compiled(table: Table, kink: float, x: Floats, radius: float, axes: Floats) -> Split:
    """`split` at one point, in one pass. The radius of a row a grows by ||a axes||."""
    from mkl_cvx import _compiled

    columns = np.ascontiguousarray(table.values.T)
    factors = np.ones(len(table)) if table.factors is None else table.factors
    near, total = _compiled.split(columns, factors, table.weights, x, kink, radius, axes)
    return Split(table.take(near), [(1, total)])


def gather(
    splits: Iterable[Split], kink: float, points: Sequence[Floats], capacity: float
) -> Table:
    """Join the splits of all blocks. Near rows beyond ``capacity`` form groups of their own."""
    kept: list[Table] = []
    totals: dict[int, Floats] = {}
    room = capacity
    for part in splits:
        rows, groups = part.kept, part.groups
        if len(rows) > room:
            rows = rows.distinct()
        if len(rows) > room:
            rest = rows.take(np.arange(int(room), len(rows)))
            rows = rows.take(np.arange(int(room)))
            groups = groups + _grouped(rest, -1 - _codes(rest, kink, points))
        kept.append(rows)
        room -= len(rows)
        for code, total in groups:
            totals[code] = totals.get(code, 0.0) + total
    sums = np.array([total for total in totals.values() if total[-1] > 0], ndmin=2)
    if sums.size:
        return Table.join([*kept, Table(sums[:, :-1] / sums[:, -1:], sums[:, -1])])
    # Every row may have been dropped; a weightless one keeps the table from being empty.
    return Table.join([*kept, Table(np.zeros((1, len(points[0]))), np.zeros(1))])


def radius_for(margins: Floats, kink: float, count: float) -> float:
    """The distance from the kink within which about ``count`` margins lie."""
    if count >= len(margins):
        return np.inf
    radius = np.partition(np.abs(margins - kink), int(count))[int(count)]
    # Stop short of rows that tie at this distance, as all do at mu = 0, unless on the kink.
    return max(float(radius) * (1 - 1e-9), LEAST_RADIUS * kink)


def condense(
    table: Table,
    kink: float,
    points: Sequence[Floats],
    radius: float,
    margins: Floats,
    capacity: float = np.inf,
) -> Table:
    """Shrink a table that is in memory, given its margins at points[0]."""
    return gather([split(table, kink, points, radius, margins)], kink, points, capacity)


def _codes(table: Table, kink: float, points: Sequence[Floats]) -> Ints:
    codes = np.zeros(len(table), dtype=np.intp)
    for bit, x in enumerate(points):
        codes += (table.margins(x) < kink) * 2**bit
    return codes


def _grouped(table: Table, codes: Ints) -> Groups:
    found, groups = np.unique(codes, return_inverse=True)
    sums = np.column_stack(table.sums(groups))
    return list(zip(found.tolist(), sums, strict=True))
