"""Passes over the rows of a space."""

import copy
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Resources, Watch, check_work, sweep
from mkl_cvx.kernels.grams import CombinedGrams, Grams, StoredGrams
from mkl_cvx.kspace.block import Block, sparse_product
from mkl_cvx.kspace.sources.pairs import AllPairs, Pairs

R = TypeVar("R")


class Sweeps:
    """What solvers see of a space. Every sweep yields the same blocks in the same order.

    ``token`` tells these rows from all others, in any process.
    """

    def __init__(
        self, pairs: Pairs, grams: Grams, resources: Resources, w: Floats | None = None
    ) -> None:
        self.pairs, self.grams, self.resources, self.w = pairs, grams, resources, w
        self.token = uuid.uuid4().hex
        self._kept: dict[tuple[int, int], Block] = {}

    @property
    def n_rows(self) -> int:
        return self.pairs.count() * (1 if self.w is None else 2)

    @property
    def memory(self) -> float:
        """The budget in bytes."""
        return self.resources.memory

    @property
    def compiled(self) -> bool:
        """Whether the job is large enough for the compiled loops."""
        return self.grams.compiled

    def over(self, pairs: Pairs) -> "Sweeps":
        return Sweeps(pairs, self.grams, self.resources, self.w)

    def weighted(self, w: Floats) -> "Sweeps":
        sweeps = copy.copy(self)  # the kept blocks are shared
        sweeps.w, sweeps.token = w, uuid.uuid4().hex
        return sweeps

    def pilot(self, n_rows: int) -> Iterator[Block]:
        """A fixed random sample for a solver's first guess; repeats do no harm there."""
        size = n_rows * self.pairs.count() // self.n_rows
        pairs = self.pairs.at(
            np.sort(np.random.default_rng(0).integers(self.pairs.count(), size=size))
        )
        total = pairs.weights.sum() or 1.0
        return self.over(replace(pairs, weights=pairs.weights / total)).map(lambda b: b, "rows")

    def order(self) -> Ints | slice:
        """What to index the rows of a sweep with, joined, for the order of `KSpace.rows`."""
        return slice(None)

    def map(
        self,
        function: Callable[[Block], R],
        label: str,
        watch: Watch | None = None,
        grams: Grams | None = None,
    ) -> Iterator[R]:
        """Apply a function to every block, on threads; unless rows are kept, of any grams."""
        self.check_work()
        threads, side = self.resources.plan(
            len(self.grams.names), self.pairs.count() * len(self.grams.names)
        )
        keep = self._keeps_rows

        def work(numbered: tuple[int, Any]) -> list[R]:
            key = (side, numbered[0])
            block = self._kept.get(key)
            if block is None:
                block = self.pairs.read(numbered[1], grams or self.grams)
                if keep:
                    self._kept[key] = block
            if len(block.weights) == 0:
                return []
            return [function(b) for b in ([block] if self.w is None else block.both_orders(self.w))]

        if any(key[0] != side for key in list(self._kept)[:1]):
            self._kept.clear()
        pieces, count = self.pairs.pieces(side)
        # Rows in memory are quick to finish, so only a sweep that recomputes them is cut short.
        for results in sweep(
            work, enumerate(pieces), count, label, threads, None if keep else watch
        ):
            yield from results

    def map_margins(
        self,
        function: Callable[[Block, Floats], R],
        mu: Floats,
        label: str,
        watch: Watch | None = None,
    ) -> Iterator[R]:
        """Apply a function to every block and its margins a_t.mu, at the least cost."""
        if self._keeps_rows:
            return self.map(
                lambda b: function(b, sparse_product(b.values, mu) * b.factors), label, watch
            )
        combined = CombinedGrams(self.grams, mu)
        return self.map(lambda b: function(b, b.values[:, 0] * b.factors), label, watch, combined)

    def check_work(self) -> None:
        check_work(self.pairs.count() * len(self.grams.names))

    @property
    def _keeps_rows(self) -> bool:
        grams = self.grams
        if isinstance(grams, StoredGrams) and isinstance(self.pairs, AllPairs):
            first = grams.matrices[0]
            if isinstance(first, np.memmap) or first.dtype != np.float64:
                return False  # whoever stores a stack this way wants no second copy
        return 8 * self.pairs.count() * (len(self.grams.names) + 4) <= self.resources.memory / 2
