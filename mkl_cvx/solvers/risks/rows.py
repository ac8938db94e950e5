"""The rows of a space as the solvers read them: by sweeps, as one table, or as a sample."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import Deadline, spans
from mkl_cvx.kspace import Block, KSpace
from mkl_cvx.model import Loss
from mkl_cvx.model.risk import all_margins, risk_over
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.risks.base import Evaluation
from mkl_cvx.solvers.risks.pieces import Pieces

R = TypeVar("R")

# A smaller budget counts as this one, which is slight beside the interpreter's own memory.
_LEAST_BYTES = 4e7
# The many temporaries of a strip of this many rows stay in cache.
_STRIP = 16_384
# A step on fewer kernel values costs little more than its overhead, so a sample would save nothing.
_CHEAP_VALUES = 300_000


@dataclass(frozen=True)
class RowLayout:
    """How a space's blocks become the solvers' rows. It is small, and it pickles.

    An intercept is a last column of signs. CVaR at some ``level`` has a column of ones after that.
    The intercept is ``free`` if nothing else in the problem reads it.
    """

    intercept: bool = False
    level: float | None = None
    free: bool = False

    def __call__(self, block: Block) -> Block:
        if not (self.intercept or self.level):
            return block.bare()
        p = block.values.shape[1]
        shape = len(block), p + self.intercept + bool(self.level)
        values = np.empty(shape[::-1]).T if block.values.flags.fnc else np.empty(shape)
        factors = 1.0 if block.factors is None else block.factors[:, None]
        np.multiply(block.values, factors, out=values[:, :p])
        values[:, -1] = 1
        if self.intercept:
            values[:, p] = block.signs
        return Block(values, block.weights, block.offsets)

    def map(
        self, space: KSpace, function: Callable[[Block], R], label: str, end: Deadline | None = None
    ) -> Iterator[R]:
        """Apply a function to every block. It may run on a cluster, so it must hold no solver."""
        return space.sweeps.map(lambda block: function(self(block)), label, end)


class Rows:
    """A loss on the rows of a space, which may take a ``share`` of that space's memory.

    Attributes
    ----------
    capacity : float
        The rows that one table may hold.
    listed : bool
        Whether the rows are few enough to be worked on as one table.
    """

    def __init__(
        self, space: KSpace, loss: Loss, limits: Limits, layout: RowLayout, share: float = 1.0
    ) -> None:
        space.sweeps.check_work()
        self.space, self.loss, self.limits, self.layout = space, loss, limits, layout
        self.columns = space.n_kernels + layout.intercept + bool(layout.level)
        kept = 8 * space.n_rows * space.n_kernels * space.sweeps.in_memory
        self.memory = max(0.8 * space.sweeps.memory - kept / 2, _LEAST_BYTES)
        # A solve holds a few tables at a time, and some numbers for each of their rows.
        row = 8 * 5 * (self.columns + 4)
        least = np.clip(1000 + 10 * self.columns, _LEAST_BYTES / 10 / row, _LEAST_BYTES / row)
        self.capacity = max(share * (space.sweeps.memory - kept / 2) / row, least)
        # A sample's error falls as 1 / sqrt(size), so this size balances the sample and the band.
        self.balanced_size = space.n_rows ** (2 / 3) * self.columns**0.5
        few = max(4 * self.balanced_size, _CHEAP_VALUES / self.columns)
        local = space.sweeps.resources.client is None
        self.listed = local and space.n_rows <= min(few, self.capacity)
        self._values: dict[bytes, float] = {}

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces.of(self.loss)

    @property
    def floor(self) -> float:
        return (
            self.pieces.floor if self.loss.separable else 0.0 if self.loss.nonnegative else -np.inf
        )

    @cached_property
    def rows(self) -> Block:
        """Every row, in the order of a sweep. It may have factors."""
        with self.limits.timing("sweeps"):
            return self.layout(self.space.sweeps.table(self.limits.deadline))

    def map(self, function: Callable[[Block], R], label: str) -> Iterator[R]:
        """Apply a function to every block; see `RowLayout.map`."""
        if self.listed:
            yield function(self.rows)
            return
        with self.limits.timing("sweeps"):
            yield from self.layout.map(self.space, function, label, self.limits.deadline)

    def blocks(self) -> Iterator[tuple[slice, Block]]:
        """The blocks of a sweep, on this machine, each with its place."""
        start, sweeps, deadline = 0, self.space.sweeps, self.limits.deadline
        for block in [self.rows] if self.listed else map(self.layout, sweeps.blocks(deadline)):
            yield slice(start, start := start + len(block)), block

    def sample(self, size: int, seed: int = 0, deadline: Deadline | None = None) -> Block:
        """So many random rows, laid out by column."""
        return Block.join(map(self.layout, self.space.sweeps.pilot(size, seed, deadline)), True)

    def spread(self) -> Floats:
        return self._spread

    def estimate(self, x: Floats) -> float:
        if not self.loss.separable:
            return np.inf
        return self.loss.risk_value(self.few.margins(x), self.few.weights)

    def knows(self, x: Floats) -> bool:
        return x.tobytes() in self._values

    def evaluate(self, x: Floats, deadline: Deadline | None = None) -> Evaluation:
        if (value := self._values.get(x.tobytes())) is not None:
            return Evaluation(value)
        if "rows" in vars(self) and self.loss.separable:
            value = self.loss.risk_value(self.rows.margins(x), self.rows.weights)
        else:
            p, intercept, level = self.space.n_kernels, self.layout.intercept, self.layout.level
            bias, shift = x[p] if intercept else 0.0, x[-1] if level else 0.0
            with self.limits.timing("sweeps"):
                value = risk_over(self.space, self.loss, x[:p], bias, deadline, shift)
        return Evaluation(self.remember(x, value))

    def remember(self, x: Floats, value: float) -> float:
        """Keep an exact value that a pass over all rows has given."""
        self._values = dict([*self._values.items()][-3:]) | {x.tobytes(): value}
        return value

    def gradient(self, x: Floats) -> Floats:
        slopes = self.pieces.slopes
        parts = self.map(lambda b: b.row_sum(b.weights * slopes(b.margins(x))), "gradient")
        return sum(parts, np.zeros(self.columns))

    def best_threshold(self, x: Floats) -> float:
        """The threshold of CVaR that is best for the weights in x: a quantile of the losses."""
        assert self.layout.level and self.loss.kink is not None  # noqa: PT018
        p = self.space.n_kernels
        margins, weights = all_margins(self.space, x[:p], x[p] * self.layout.intercept)
        order = np.argsort(margins)
        last = int(np.searchsorted(np.cumsum(weights[order]), self.layout.level))
        return float(max(self.loss.kink - margins[order[min(last, len(order) - 1)]], 0))

    def total(
        self, terms: Callable[[Block], tuple[Floats | float, ...]], rows: Block | None
    ) -> list[Floats]:
        """The sums of some terms over some rows, or else over all."""

        def by_strips(block: Block) -> list[Floats]:
            return _added(terms(block.take(strip)) for strip in spans(len(block), _STRIP))

        return _added(self.map(by_strips, "newton")) if rows is None else by_strips(rows)

    @property
    def pilot_size(self) -> int:
        if not self.listed:
            return int(min(0.6 * self.balanced_size, self.capacity))
        enough = max(self.space.n_rows // 20, 600 + 8 * min(self.columns, 200))
        return max(enough, _CHEAP_VALUES // (4 * self.columns))

    @cached_property
    def pilot(self) -> Block:
        """The sample that a solve starts on."""
        with self.limits.timing("pilot"):
            pilot = self.sample(self.pilot_size, 0, self.limits.deadline)
        if not self.pieces.curved:
            return pilot
        scale = np.where(self.spread() > 0, self.spread(), 1.0)
        lengths = _lengths(pilot, scale)
        reach = lengths.max() / (lengths.mean() or 1)
        with np.errstate(over="ignore"):
            near, far = (np.abs(self.loss.value(np.array([-r, r]))).max() for r in (1.0, reach))
        if not far > near * reach**2.5:
            return pilot
        # Under so steep a loss, the few longest rows decide the optimum, so a sweep finds them all.
        least = np.quantile(lengths, 1 - 0.2 * len(pilot) / self.space.n_rows)
        parts, count = [pilot.take(np.flatnonzero(lengths <= least))], 0
        for part in self.map(lambda b: b.take(np.flatnonzero(_lengths(b, scale) > least)), "pilot"):
            if (count := count + len(part)) > len(pilot):
                break
            parts.append(part)
        joined = Block.join(parts)
        return replace(joined, weights=joined.weights / (joined.weights.sum() or 1))

    @cached_property
    def few(self) -> Block:
        size = int(min(500, max(100, self.space.sweeps.memory / (80 * self.columns))))
        few = self.space.n_rows <= 2 * size
        return self.layout(self.space.sweeps.table()) if few else self.sample(size)

    @cached_property
    def _spread(self) -> Floats:
        rows = self.few.rows
        return np.asarray(np.sqrt(np.einsum("tk,tk->k", rows, rows) / len(rows)))


def _lengths(block: Block, scale: Floats) -> Floats:
    lengths = np.abs(block.values) @ (1 / scale)
    return lengths if block.factors is None else lengths * np.abs(block.factors)


@np.errstate(over="ignore", invalid="ignore")  # a trial point may lie where a loss overflows
def _added(parts: Iterable[Sequence[Floats | float]]) -> list[Floats]:
    totals: list[Floats] = []
    for part in parts:
        added = zip(totals or [np.zeros(())] * len(part), part, strict=True)
        totals = [total + term for total, term in added]
    return totals
