"""What is known of each training point besides X: its class or outputs, weight and group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight

from mkl_cvx._checks import vector
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.labels import class_codes


@dataclass(frozen=True)
class Outcomes:
    """The supervision of n points; index it to take some of them.

    Attributes
    ----------
    y : array
        Class codes of shape (n,), in order of appearance so that no result depends on the
        classes' names; or real outputs of shape (n, n_outputs).
    labels : array or None
        The label that each code stands for; None in regression.
    weights : array of shape (n,)
        Sample weight times class weight, for the machine and the tuning score.
    point_weights : array of shape (n,), or None
        The sample weight alone, for the pairs.
    groups : integer array of shape (n,), or None
    """

    y: Any
    labels: Any
    weights: Floats
    point_weights: Floats | None
    groups: Ints | None

    @classmethod
    def of_classes(cls, y: Any, sample_weight: Any, groups: Any, class_weight: Any) -> "Outcomes":
        codes, given = class_codes(y, len(y)), _sample_weight(sample_weight, len(y))
        weights = vector("class_weight", compute_sample_weight(class_weight, y))
        weights *= 1 if given is None else given
        if np.count_nonzero(np.bincount(codes, weights)) < 2:
            raise ValueError("Only one class has a positive weight; at least two are needed.")
        labels = y[np.unique(codes, return_index=True)[1]]
        return cls(codes, labels, weights, given, _group_codes(groups, len(y)))

    @classmethod
    def of_outputs(cls, y: Any, sample_weight: Any, groups: Any) -> "Outcomes":
        cells = np.asarray(y)
        if cells.dtype.kind in "mM" or any(isinstance(cell, str) for cell in cells.flat):
            raise ValueError("y holds text or times. Convert it to numbers, or use MKLClassifier.")
        if np.ma.is_masked(y):
            raise ValueError("y has masked entries; drop the points that have no output.")
        y = check_array(y, dtype=float, ensure_2d=False, ensure_min_samples=2, input_name="y")
        n, given = len(y), _sample_weight(sample_weight, len(y))
        weights = np.ones(n) if given is None else given
        return cls(y.reshape(n, -1), None, weights, given, _group_codes(groups, n))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, points: Ints) -> "Outcomes":
        given, groups = (
            None if a is None else a[points] for a in (self.point_weights, self.groups)
        )
        return Outcomes(self.y[points], self.labels, self.weights[points], given, groups)  # type: ignore[arg-type]

    @property
    def regression(self) -> bool:
        return self.labels is None

    @property
    def strata(self) -> Ints:
        """What a sample of the points should keep in proportion."""
        return np.zeros(len(self), np.intp) if self.regression else self.y

    def spread(self) -> Floats:
        """The standard deviation of each output, or 1 for one that is constant."""
        mean = np.average(self.y, axis=0, weights=self.weights)
        spread = np.sqrt(np.average((self.y - mean) ** 2, axis=0, weights=self.weights))
        return np.where(spread > 1e-13 * np.abs(mean), spread, 1.0)

    def embedding(self) -> Floats:
        """Rows z_i whose products z_i.z_j say how alike two points' outcomes are."""
        if not self.regression:
            return np.eye(len(self.labels))[self.y]  # type: ignore[no-any-return]
        centred: Floats = self.y - np.average(self.y, axis=0, weights=self.weights)
        return centred / (self.spread() * np.sqrt(self.y.shape[1]))  # type: ignore[no-any-return]

    def targets(self) -> Callable[[Ints, Ints], Floats]:
        """T_ij = z_i.z_j, as a function of index arrays."""
        z = self.embedding()
        return lambda i, j: np.einsum("...k,...k->...", z[i], z[j])


def _sample_weight(values: Any, n: int) -> Floats | None:
    if values is None:
        return None
    weights = vector("sample_weight", np.full(n, values) if np.isscalar(values) else values, n)
    if np.count_nonzero(weights) < 2:
        raise ValueError(
            "sample_weight is zero for every point but at most one, which leaves one class and "
            "no pair; give more points a positive weight."
        )
    return weights


def _group_codes(groups: Any, n: int) -> Ints | None:
    if groups is None:
        return None
    if np.shape(groups) != (n,):
        raise ValueError(f"groups must have shape ({n},), got {np.shape(groups)}.")
    codes: Ints = pd.Series(groups).factorize()[0]
    if (codes < 0).any():
        raise ValueError(f"groups is missing at row {codes.argmin()}; give every point a group.")
    if not codes.any():
        raise ValueError("All points are in one group, which leaves no pair; drop groups.")
    return codes
