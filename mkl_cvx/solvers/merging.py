"""Shrink many rows to few, without ever raising the objective.

Rows near the hinge's kink are kept. The others are merged with those that lie on the same side
of the kink at each of some points. The result is a lower bound everywhere, and exact at those
points and for as long as no merged row crosses the kink.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.solvers.table import Table, from_sums

# A group's code has one bit for each point.
MOST_POINTS = 60


@dataclass(frozen=True)
class Split:
    """The rows kept from one block, and the weighted sums of its groups."""

    kept: Table
    codes: Ints
    sums: Floats
    weights: Floats


def split(
    table: Table, kink: float, points: Sequence[Floats], radius: float, margins: Floats | None = None
) -> Split:
    """Keep the rows within ``radius`` of the kink at points[0], whose margins may be given."""
    margins = table.margins(points[0]) if margins is None else margins
    below, above = margins < kink - radius, margins > kink + radius
    near = np.flatnonzero(below == above)
    codes, sums, weights = [np.array([2 ** len(points) - 1, 0])], [], []
    if len(points) > 1:
        sides = np.zeros(len(table), dtype=np.intp)
        for bit, x in enumerate(points):
            sides += ((table.margins(x) if bit else margins) < kink) * 2**bit
        mixed = np.flatnonzero((below | above) & (sides != 0) & (sides != codes[0][0]))
        below[mixed] = above[mixed] = False
    for side in (below, above):
        alpha = table.weights * side
        sums.append(table.pull(alpha)[None])
        weights.append(np.array([alpha.sum()]))
    if len(points) > 1 and len(mixed):
        crossers = table.take(mixed[table.weights[mixed] > 0])
        if len(crossers):
            found, groups = np.unique(sides[mixed[table.weights[mixed] > 0]], return_inverse=True)
            merged = crossers.merged(groups)
            codes.append(found)
            sums.append(merged.values * merged.weights[:, None])
            weights.append(merged.weights)
    return Split(table.take(near), np.concatenate(codes), np.concatenate(sums), np.concatenate(weights))


def gather(splits: Iterable[Split], kink: float, points: Sequence[Floats], capacity: float) -> Table:
    """Join the splits of all blocks. Once ``capacity`` rows are kept, the rest are merged too."""
    kept: list[Table] = []
    count = 0
    sums: dict[int, Floats] = {}
    weights: dict[int, float] = {}

    def add(part: Split) -> None:
        for code, total, weight in zip(part.codes.tolist(), part.sums, part.weights, strict=True):
            sums[code] = sums.get(code, 0.0) + total
            weights[code] = weights.get(code, 0.0) + weight

    for part in splits:
        add(part)
        rows = part.kept
        if count + len(rows) > capacity:
            rest = split(rows, kink, points, 0.0)
            add(rest)
            rows = rest.kept.distinct()
        kept.append(rows)
        count += len(rows)
    merged = from_sums(np.array(list(sums.values())), np.array(list(weights.values())))
    return Table.join([*kept, merged])


def condense(
    table: Table, kink: float, points: Sequence[Floats], radius: float, margins: Floats | None = None
) -> Table:
    """Shrink a table that is in memory."""
    return gather([split(table, kink, points, radius, margins)], kink, points, np.inf)


def radius_for(margins: Floats, kink: float, count: float) -> float:
    """The distance from the kink within which about ``count`` margins lie."""
    if count >= len(margins):
        return np.inf
    radius = np.partition(np.abs(margins - kink), int(count))[int(count)]
    # Stop short of rows that tie at this distance, as all do at mu = 0, unless they are on the kink.
    return max(float(radius) * (1 - 1e-9), 1e-7 * kink)
