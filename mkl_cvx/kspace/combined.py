"""Sources that are made of others: several in turn, or pairs with a weight function w."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline, Resources
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.block import Block
from mkl_cvx.kspace.given import default_names
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.selected import Condition
from mkl_cvx.kspace.source import NO_POINTS, RowSource, Subset


class Concatenated(RowSource):
    """Each part's weights are scaled by its share. Blocks carry what all of the parts have.

    They name their points only if the parts have the ``same_points``.
    """

    def __init__(
        self, parts: Sequence[RowSource], shares: Floats, same_points: bool, has_pairs: bool
    ) -> None:
        self.parts, self.shares = parts, shares
        self.same_points, self.has_pairs = same_points, has_pairs
        self.size = sum(part.size for part in parts)
        self.width = max(part.width for part in parts)
        self.has_offsets = any(part.has_offsets for part in parts)
        self.has_signs = all(part.has_signs for part in parts)
        self.in_memory = all(part.in_memory for part in parts)
        self.compiled = all(part.compiled for part in parts)

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @property
    def at_hand(self) -> bool:
        return all(part.at_hand for part in self.parts)

    def prepare(self, resources: Resources, deadline: Deadline | None) -> None:
        for part in self.parts:
            part.prepare(resources, deadline)

    def data(self) -> list[object]:
        return [*(value for part in self.parts for value in part.data()), self]

    def pieces(self) -> tuple[Iterator[tuple[int, Any]], int]:
        each, counts = zip(*(part.pieces() for part in self.parts), strict=True)
        return ((k, piece) for k, pieces in enumerate(each) for piece in pieces), sum(counts)

    def read(self, piece: tuple[int, Any], mu: Floats | None = None) -> list[Block]:
        k, inner = piece
        return [self._conform(block, self.shares[k]) for block in self.parts[k].read(inner, mu)]

    def places(self) -> Iterator[Ints]:
        start = 0
        for part in self.parts:
            yield from (places + start for places in part.places())
            start += part.n_rows

    def at(self, ranks: Ints) -> "Concatenated":
        starts = np.cumsum([0] + [part.size for part in self.parts[:-1]])
        each = np.split(ranks, np.searchsorted(ranks, starts[1:]))
        parts = [part.at(own - s) for part, own, s in zip(self.parts, each, starts, strict=True)]
        return Concatenated(parts, self.shares, self.same_points, self.has_pairs)

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> "Concatenated":
        """Divide the sample by the shares, so that a small part with a large share is not lost."""
        sizes = np.array([part.size for part in self.parts])
        counts = np.minimum(sizes, 2 if balanced else 1)
        if size < counts.sum():
            raise ValueError(f"A sample draws from every part, so ask for {counts.sum()} or more.")
        while left := size - counts.sum():
            open_shares = np.where(counts < sizes, self.shares + 1e-300, 0)
            counts = np.minimum(
                sizes, counts + (left * (open_shares / open_shares.sum())).astype(int)
            )
            if size - counts.sum() == left:
                counts[open_shares.argmax()] += 1
        parts = [p.sample(int(m), balanced, rng) for p, m in zip(self.parts, counts, strict=True)]
        return Concatenated(parts, self.shares, self.same_points, self.has_pairs)

    def select(self, kernels: Ints) -> "Concatenated":
        parts = [part.select(kernels) for part in self.parts]
        return Concatenated(parts, self.shares, self.same_points, self.has_pairs)

    def where(self, keep: Condition) -> Subset:
        if not self.same_points:
            raise ValueError(NO_POINTS)
        parts, shares = [], []
        for part, share in zip(self.parts, self.shares, strict=True):
            if subset := part.where(keep):
                parts.append(subset[0])
                shares.append(share * subset[1])
        if not (weight := sum(shares)):
            return None
        return Concatenated(parts, np.array(shares) / weight, True, self.has_pairs), weight

    def row_points(self) -> Ints:
        each = [part.row_points() for part in self.parts]
        if not self.same_points or len(set(map(len, each))) > 1:
            raise ValueError(NO_POINTS)
        return np.hstack(each)

    def _conform(self, block: Block, share: float) -> Block:
        lacks_offsets = self.has_offsets and block.offsets is None
        return replace(
            block,
            weights=block.weights * share,
            offsets=np.zeros(len(block)) if lacks_offsets else block.offsets,
            signs=block.signs if self.has_signs else None,
            members=block.members if self.same_points else (),
        )


def common_names(names: Sequence[list[str]], infos: Sequence[SpaceInfo]) -> list[str]:
    """The kernels of all the spaces. Given rows without names take those of the others."""
    unnamed = [
        info.kind == "given" and own == default_names(len(own))
        for own, info in zip(names, infos, strict=True)
    ]
    first = int(np.argmin(unnamed))
    for k, own in enumerate(names):
        if len(own) != len(names[first]) or not (unnamed[k] or own == names[first]):
            raise ValueError(
                f"The spaces have different kernels: space {first} has {listing(names[first], 4)} "
                f"and space {k} has {listing(own, 4)}. Build them with the same bank, or with the "
                "same names= in the same order."
            )
    return list(names[first])


class Weighted(RowSource):
    """The rows w_j a_ij of some pairs (i, j), and then the rows w_i a_ij, on the same values."""

    has_pairs = has_signs = True

    def __init__(self, pairs: RowSource, w: Floats) -> None:
        self.pairs: RowSource = pairs.pairs if isinstance(pairs, Weighted) else pairs
        self.w, self.size, self.has_offsets = w, pairs.size, pairs.has_offsets
        self.in_memory, self.compiled, self.width = pairs.in_memory, pairs.compiled, pairs.width

    @property
    def n_rows(self) -> int:
        return 2 * self.size

    @property
    def at_hand(self) -> bool:
        return self.pairs.at_hand

    def prepare(self, resources: Resources, deadline: Deadline | None) -> None:
        self.pairs.prepare(resources, deadline)

    def data(self) -> list[object]:
        return [*self.pairs.data(), self]

    def pieces(self) -> tuple[Iterator[Any], int]:
        return self.pairs.pieces()

    def read(self, piece: object, mu: Floats | None = None) -> list[Block]:
        return [half for block in self.pairs.read(piece, mu) for half in self._both_orders(block)]

    def places(self) -> Iterator[Ints]:
        for places in self.pairs.places():
            yield from (places, places + self.size)

    def sample(self, size: int, balanced: bool, rng: np.random.Generator) -> "Weighted":
        return Weighted(self.pairs.sample(size, balanced, rng), self.w)

    def at(self, ranks: Ints) -> "Weighted":
        return Weighted(self.pairs.at(ranks), self.w)

    def on(self, grams: Grams) -> "Weighted":
        return Weighted(self.pairs.on(grams), self.w)

    def reweighted(self, v: Floats, balanced: bool) -> "Weighted":
        return Weighted(self.pairs.reweighted(v, balanced), self.w)

    def select(self, kernels: Ints) -> "Weighted":
        return Weighted(self.pairs.select(kernels), self.w)

    def where(self, keep: Condition) -> Subset:
        subset = self.pairs.where(keep)
        return subset and (Weighted(subset[0], self.w), subset[1])

    def row_points(self) -> Ints:
        pairs = self.pairs.row_points()
        return np.hstack([pairs, pairs[::-1]])

    def _both_orders(self, block: Block) -> Iterator[Block]:
        assert block.signs is not None
        (i, j), weights = block.members, block.weights / 2
        signs = block.signs.reshape(np.broadcast_shapes(i.shape, j.shape))
        for pair in ((i, j), (j, i)):
            factors = (signs * self.w[pair[1]]).ravel()
            yield replace(block, factors=factors, weights=weights, members=pair)
