"""What is known of each training point besides X: its class or outputs, weight and group."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.class_weight import compute_sample_weight

from mkl_cvx._checks import vector
from mkl_cvx._typing import Floats, Ints

ClassWeight: TypeAlias = Mapping[Hashable, float] | str | None
Labels: TypeAlias = NDArray[Any]  # numbers or text


@dataclass(frozen=True)
class Outcomes:
    """The supervision of n points; index it to take some of them. `Settled` makes it.

    Attributes
    ----------
    y : array
        Positions among the ``labels``, of shape (n,); or real outputs, of shape (n, n_outputs).
    labels : array or None
        The classes, sorted; None in regression.
    index : integer array of shape (n,)
        The points' positions in what ``fit`` got.
    point_weights : array of shape (n,), or None
        The sample weights.
    groups : integer array of shape (n,), or None
    class_weights : array with an entry for each class, or None
    """

    y: NDArray[Any]
    labels: Labels | None
    index: Ints
    point_weights: Floats | None = None
    groups: Ints | None = None
    class_weights: Floats | None = None

    def counted(self, class_weight: ClassWeight = None) -> "Outcomes":
        """The points of positive sample weight, as if there were no others, with class weights."""
        kept = self[np.flatnonzero(self.weights)]
        if kept.groups is not None and not np.ptp(kept.groups):
            raise ValueError("All points are in one group, which leaves no pair; drop groups.")
        if kept.labels is not None:
            present, first, codes = np.unique(kept.y, return_index=True, return_inverse=True)
            each = vector("class_weight", compute_sample_weight(class_weight, kept.labels[kept.y]))
            if np.count_nonzero(each[first]) < 2:
                raise ValueError("Only one class has a positive weight; at least two are needed.")
            weights = None if class_weight is None else each[first]
            kept = replace(kept, y=codes, labels=kept.labels[present], class_weights=weights)
        return kept

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, points: Ints) -> "Outcomes":
        return replace(
            self,
            y=self.y[points],
            index=self.index[points],
            point_weights=None if self.point_weights is None else self.point_weights[points],
            groups=None if self.groups is None else self.groups[points],
        )

    @property
    def regression(self) -> bool:
        return self.labels is None

    @property
    def weights(self) -> Floats:
        """Sample weight times class weight, for the machine and the tuning score."""
        weights = np.ones(len(self)) if self.point_weights is None else self.point_weights
        if self.class_weights is None:
            return weights
        return np.asarray(weights * self.class_weights[self.y])

    @property
    def strata(self) -> Ints:
        """What a sample should keep in proportion, numbered so that no name of a class matters."""
        return np.zeros(len(self), np.intp) if self.regression else pd.factorize(self.y)[0]

    def spread(self) -> Floats:
        """The standard deviation of each output, or 1 for one that is constant."""
        mean = np.average(self.y, axis=0, weights=self.weights)
        spread = np.sqrt(np.average((self.y - mean) ** 2, axis=0, weights=self.weights))
        return np.where(spread > 1e-13 * np.abs(mean), spread, 1.0)

    def embedding(self) -> Floats:
        """Rows z_i whose products z_i.z_j say how alike two points' outcomes are."""
        if self.labels is not None:
            return np.asarray(self.y[:, None] == np.arange(len(self.labels)), float)
        centred = self.y - np.average(self.y, axis=0, weights=self.weights)
        return np.asarray(centred / (self.spread() * np.sqrt(self.y.shape[1])))

    def targets(self) -> Callable[[Ints, Ints], Floats]:
        """T_ij = z_i.z_j, as a function of index arrays."""
        z = self.embedding()
        return lambda i, j: np.einsum("...k,...k->...", z[i], z[j])
