"""Screening the rows of a large space, so that its hinges fit in memory.

At the optimum, only about as many rows sit on a kink as there are weights in use. So one sweep
keeps the band of rows that lie near a kink at a good point. Each other row is given the line of the
side that it is on, and those lines are summed. The result lies below the risk everywhere, and
equals it for as long as no row outside the band crosses a kink.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.kspace import Block


class TooManyTies(Exception):
    """More distinct rows lie exactly on a kink than fit in memory."""


class Linear(NamedTuple):
    """The function constant - g.x."""

    constant: float
    g: Floats

    @staticmethod
    def of(block: Block, u: Floats, constants: Floats | float) -> "Linear":
        """The weighted sum of the lines constants - u m, over the margins m of some rows."""
        alpha = block.weights * u
        shift = 0.0 if block.offsets is None else float(alpha @ block.offsets)
        return Linear(float(np.sum(block.weights * constants)) - shift, block.row_sum(alpha))

    def plus(self, other: "Linear", factor: float = 1.0) -> "Linear":
        return Linear(self.constant + factor * other.constant, self.g + factor * other.g)

    def at(self, x: Floats) -> float:
        return self.constant - float(self.g @ x)


@dataclass(frozen=True)
class Screen:
    """Keeps the rows whose margins at ``center`` are within ``radius`` of a kink.

    Rows that are equal, as discrete features make them, have the same key a.``direction``.
    """

    kinks: Floats
    jumps: Floats
    center: Floats
    radius: float
    direction: Floats
    compiled: bool = False

    def split(self, block: Block) -> tuple[Block, Linear]:
        """The rows that are kept, and the sum of the others' hinges."""
        if self.compiled and len(self.kinks) == 1:
            return self._compiled(block)
        kept, below = self.sides(block)
        if len(self.kinks) == 1:  # spare the products with one entry
            u = self.jumps[0] * below[0]
            return block.take(np.flatnonzero(kept)), Linear.of(block, u, self.kinks[0] * u)
        others = Linear.of(block, self.jumps @ below, (self.jumps * self.kinks) @ below)
        return block.take(np.flatnonzero(kept)), others

    def sides(self, block: Block) -> tuple[Bools, Bools]:
        """Which rows are kept; and for each kink, which of the others lie below it."""
        slack = self.kinks[:, None] - block.margins(self.center)
        kept = np.asarray((np.abs(slack) <= self.radius).any(axis=0))
        return kept, (slack > 0) & ~kept

    def keys(self, block: Block) -> Floats:
        return block.margins(self.direction)

    def distinct(self, block: Block) -> Block:
        """With equal rows merged. By Jensen's inequality, a mean row can only lower the risk."""
        block = block.take(np.flatnonzero(block.weights))
        groups = np.unique(np.round(self.keys(block), 12), return_inverse=True)[1]
        weights = np.bincount(groups, block.weights).astype(float)
        layout = block.weights / weights[groups], groups, np.arange(len(block) + 1)
        means = sparse.csc_array(layout, shape=(len(weights), len(block)))
        offsets = None if block.offsets is None else means @ block.offsets
        return Block(means @ block.rows, weights, offsets)

    def _compiled(self, block: Block) -> tuple[Block, Linear]:
        from mkl_cvx import _compiled

        factors = np.ones(len(block)) if block.factors is None else block.factors
        offsets = np.zeros(0) if block.offsets is None else block.offsets
        # Kept blocks are read-only, and numba would compile again for each mix of such arrays.
        given = np.ascontiguousarray(block.values.T), factors, block.weights, offsets
        arrays = [array.view() for array in given]
        for array in arrays:
            array.flags.writeable = False
        (kink,), (jump,) = self.kinks, self.jumps
        near, total = _compiled.split(*arrays, self.center, kink, self.radius)
        return block.take(near), Linear(jump * (kink * total[-1] - total[-2]), jump * total[:-2])


class Band(NamedTuple):
    """The rows that a screen has ``kept``, and the sum of the ``others``."""

    screen: Screen
    kept: Block
    others: Linear

    @staticmethod
    def gathered(screen: Screen, parts: Iterable[tuple[Block, Linear]], capacity: float) -> "Band":
        """Join the splits of a sweep. If more rows come than fit, narrow the screen."""
        blocks, count, first = [], 0, screen
        others = Linear(0.0, np.zeros(len(screen.center)))
        for kept, linear in parts:
            if screen is not first:
                kept, more = screen.split(kept)
                linear = linear.plus(more)
            blocks.append(kept)
            others, count = others.plus(linear), count + len(kept)
            if count > capacity:
                table = screen.distinct(Block.join(blocks))
                while len(table) > 0.7 * capacity:
                    if screen.radius < 1e-9 * first.radius:
                        raise TooManyTies
                    screen = replace(screen, radius=screen.radius / 2, compiled=False)
                    table, more = screen.split(table)
                    others = others.plus(more)
                blocks, count = [table], len(table)
        return Band(screen, Block.join(blocks, by_column=True), others)


@dataclass(frozen=True)
class BandMultipliers:
    """The multipliers u of any rows' hinges, from those of a band's. It pickles."""

    screen: Screen
    keys: Floats
    u: Floats

    def __call__(self, block: Block) -> Floats:
        kept, below = self.screen.sides(block)
        u, chosen = self.screen.jumps @ below, np.flatnonzero(kept)
        if len(self.keys):
            order, middles = self._sorted
            u[chosen] = self.u[
                order[np.searchsorted(middles, self.screen.keys(block.take(chosen)))]
            ]
        return np.asarray(u)

    @cached_property
    def _sorted(self) -> tuple[Ints, Floats]:
        """The order of the keys, and the points halfway between them."""
        order = np.argsort(self.keys)
        return order, (self.keys[order[1:]] + self.keys[order[:-1]]) / 2
