"""The points that a space was built from, as far as the spaces derived from it need them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import vector
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.callables import on_points
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kernels.grams.scaling import reference_points
from mkl_cvx.kspace.options import flag


@dataclass(frozen=True)
class Origin:
    """The kernels among n points and, where known, the points, their weights and the views."""

    grams: Grams
    point_weights: Floats | None = None
    X: Data = None
    groups: dict[str, list[int]] | None = None

    @property
    def n_incomplete(self) -> int:
        """How many points lack the view of some kernel."""
        present = self.grams.present
        return 0 if present is None else int((~present.all(axis=0)).sum())

    def same_as(self, other: "Origin | None") -> bool:
        """Whether two sets of kernels agree on a few pairs, spread over all of the points."""
        if other is None or self.grams.shape != other.grams.shape:
            return False
        if self.grams is other.grams:
            return True
        n = self.grams.shape[0]
        i = np.linspace(0, n - 1, min(n, 64)).astype(np.intp)
        a, b = (origin.grams.pairs(i, np.roll(i, 1)) for origin in (self, other))
        return bool((np.abs(a - b).max(axis=1) <= 1e-6 * np.abs(a).max(axis=1)).all())

    def w(self, given: ArrayLike | Callable[[Any], Any], vectorized: bool | None) -> Floats:
        """The values of a weight function, shape (n,); see `KSpace.weighted`."""
        if callable(given):
            if self.X is None:
                raise ValueError("A callable w needs points; use from_data, or pass w as an array.")
            known = None if vectorized is None else flag("vectorized", vectorized)
            given = on_points(given, self.X, known)
        return vector("w", given, self.grams.shape[0])

    def view_weights(self, mu: Floats) -> dict[str, float]:
        """See `KSpace.view_weights`. The traces are over the points that a bank measures."""
        points = reference_points(self.grams.shape[0])
        sizes = np.abs(mu * self.grams.pairs(points, points).sum(axis=1))
        groups = self.groups or {"all": list(range(len(mu)))}
        return {view: float(sizes[k].sum() / (sizes.sum() or 1)) for view, k in groups.items()}
