"""What is asked of a pair, and how much it counts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace.sources.pair_values import PairValues


@dataclass(frozen=True, eq=False)
class PairRule:
    """Signs from labels or from targets T, and weights in proportion to v_i v_j W_ij.

    Methods take index arrays that broadcast to m entries, and return shape (m,).
    """

    labels: Ints | None = None
    targets: PairValues | None = None
    point_weights: Floats | None = None
    pair_weights: PairValues | None = None

    def demands(self, i: Ints, j: Ints) -> tuple[Floats, Floats | None]:
        """The signs, and the offsets if there are targets."""
        if self.targets is None:
            assert self.labels is not None
            same, offsets = (self.labels[i] == self.labels[j]).ravel(), None
        else:
            targets = self.targets(i, j)
            same, offsets = targets > 0, 1 - np.abs(targets)
        return (2 * same.view(np.int8) - 1).astype(float), offsets

    @np.errstate(over="ignore")
    def weights(self, i: Ints, j: Ints) -> Floats | None:
        """The weights before they are scaled; None if all are 1."""
        v, W = self.point_weights, self.pair_weights
        if v is None:
            return None if W is None else W(i, j)
        products = (v[i] * v[j]).ravel()
        return products if W is None else products * W(i, j)

    def totals(self, n: int, diagonal: bool, by_sign: bool) -> tuple[float, float] | None:
        """The weight of all same-class pairs and of the others, where that needs no sweep.

        Unless ``by_sign``, only the sum of the two is meant.
        """
        if self.pair_weights is not None or (by_sign and self.labels is None):
            return None
        labels = np.zeros(n, np.intp) if self.labels is None else self.labels
        v = self.point_weights
        per_class = np.bincount(labels, v).astype(float)
        if v is None:
            same = per_class @ (per_class + (1 if diagonal else -1)) / 2
        else:
            # Only sums of products: (sum v)^2 - sum v^2 would cancel beside one heavy point.
            earlier = pd.Series(v).groupby(labels).shift(fill_value=0).groupby(labels).cumsum()
            same = v @ earlier.to_numpy() + (v @ v if diagonal else 0)
        return float(same), float(per_class[1:] @ np.cumsum(per_class)[:-1])


def moderated(v: Floats, diagonal: bool) -> Floats:
    """Point weights scaled so that the heaviest pair has about 1, and no product overflows."""
    second, first = np.partition(np.append(v, 0), -2)[-2:]
    exponents = np.frexp([first, first if diagonal or not second else second])[1]
    return np.ldexp(v, -max(int(exponents.mean()), exponents[0] - 1000))  # a power of 2 is exact
