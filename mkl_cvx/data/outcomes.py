"""What is known of each training point besides X: its class or outputs, weight and group."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight

from mkl_cvx._checks import vector
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.labels import class_codes

ClassWeight: TypeAlias = Mapping[Hashable, float] | str | None
Labels: TypeAlias = NDArray[Any]  # numbers or text


@dataclass(frozen=True)
class Outcomes:
    """The supervision of n points; index it to take some of them.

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

    @classmethod
    def of_classes(
        cls, y: Labels, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> "Outcomes":
        class_codes(y, n := len(y))
        labels, codes = np.unique(y, return_inverse=True)
        return cls(codes, labels, np.arange(n), _weights(sample_weight, n), _groups(groups, n))

    @classmethod
    def of_outputs(
        cls, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> "Outcomes":
        cells = np.asarray(y)
        if cells.dtype.kind in "mM" or any(isinstance(cell, str) for cell in cells.flat):
            raise ValueError("y holds text or times. Convert it to numbers, or use MKLClassifier.")
        if np.ma.is_masked(y):
            raise ValueError("y has masked entries; drop the points that have no output.")
        Y = check_array(y, dtype=float, ensure_2d=False, ensure_min_samples=2, input_name="y")
        Y = Y.reshape(n := len(Y), -1)
        return cls(Y, None, np.arange(n), _weights(sample_weight, n), _groups(groups, n))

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


def _weights(values: ArrayLike | None, n: int) -> Floats | None:
    if values is None:
        return None
    weights = vector("sample_weight", np.full(n, values) if np.isscalar(values) else values, n)
    if np.count_nonzero(weights) < 2:
        raise ValueError(
            "sample_weight is zero for every point but at most one, which leaves one class and "
            "no pair; give more points a positive weight."
        )
    return weights


def _groups(groups: ArrayLike | None, n: int) -> Ints | None:
    if groups is None:
        return None
    if np.shape(groups) != (n,):
        raise ValueError(f"groups must have shape ({n},), got {np.shape(groups)}.")
    codes: Ints = pd.Series(groups).factorize()[0]
    if (codes < 0).any():
        raise ValueError(f"groups is missing at row {codes.argmin()}; give every point a group.")
    return codes
