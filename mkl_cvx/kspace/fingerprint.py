"""A few kernel values by which a space's points can be recognised in another space."""

from dataclasses import dataclass, replace

import numpy as np

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.matrices import as_slice, spaced
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.block import Block

# The fingerprint holds the pairs of so many points, under a random sum of so many kernels.
_POINTS, _KERNELS = 128, 4
# Values of that sum are about 1 at most, and are equal if they differ by less than this.
_ROUNDING = 1e-10
# A point is recognised by so many of its pairs, and an overlap by so many points.
_MATCHES = 4


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """sum_k mu_k K_k among some ``points``, of which those that are ``used`` were trained on.

    Gram matrices come without the points, and a Gaussian's diagonal is the same for all. But on
    continuous data a pair's value is its own, in whatever order and company its points come.
    """

    points: Ints
    used: Bools
    mu: Floats
    values: Floats

    @classmethod
    def of(cls, grams: Grams) -> "Fingerprint":
        points, kernels = spaced(grams.shape[0], _POINTS), spaced(len(grams.names), _KERNELS)
        K = grams.block(as_slice(points), as_slice(points), kernels)
        mu = np.zeros(len(grams.names))
        sizes = np.abs(K).max(axis=(1, 2)) * len(kernels)
        mu[kernels] = np.random.default_rng(0).uniform(0.5, 1, len(K)) / np.maximum(sizes, 1e-290)
        return cls(points, np.ones(len(points), bool), mu, np.tensordot(mu[kernels], K, 1))

    def among(self, used: Bools) -> "Fingerprint":
        """The same, if only some of its points are trained on."""
        return replace(self, used=self.used & used)

    def lookup(self) -> "Lookup":
        a, b = np.triu_indices(len(self.points), 1)
        order = self.values[a, b].argsort()
        a, b = a[order], b[order]
        apart = np.diff(self.values[a, b], prepend=-np.inf, append=np.inf) > 2 * _ROUNDING
        alone = apart[:-1] & apart[1:]
        chance = 2 * np.count_nonzero(apart[:-1] & ~alone) / max(len(alone), 1)
        a, b = (side[alone & self.used[a] & self.used[b]] for side in (a, b))
        return Lookup(self.values[a, b], np.stack([a, b]), len(self.points), chance)


@dataclass(frozen=True, eq=False)
class Lookup:
    """The sorted ``values`` that only one of the ``pairs`` of a fingerprint has.

    ``chance`` is how often a fresh pair would have one of them, judged by the values that recur.
    """

    values: Floats
    pairs: Ints
    n_points: int
    chance: float

    def matches(self, block: Block, _: Floats) -> Ints:
        """Each (new point, old point) that equal values suggest, as one number."""
        values = block.values[:, 0]
        at = np.searchsorted(self.values, values - _ROUNDING).clip(max=len(self.values) - 1)
        rows = np.flatnonzero((abs(self.values[at] - values) <= _ROUNDING) & (block.weights > 0))
        new, old = np.stack([side[rows] for side in block.points]), self.pairs[:, at[rows]]
        return np.asarray((new[:, None] * self.n_points + old).ravel())

    def overlaps(self, matches: Ints, n_new: int) -> bool:
        """Whether the matches show more old points among the new than chance would put there."""
        suggested, counts = np.unique(matches, return_counts=True)
        enough = max(_MATCHES, 2 * self.chance * n_new)
        return len(np.unique(suggested[counts >= enough] % self.n_points)) > _MATCHES
