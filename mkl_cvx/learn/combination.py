"""The learned kernel, and its named weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.execution import check_dense, spans
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts
from mkl_cvx.learn.training import Training

_BLOCK_ROWS = 1024
_SHOWN = 15


class Weights(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of shape (p,) that can also be indexed by kernel name.

    Whatever is computed from it is a plain array.
    """

    names: list[str]

    def __new__(cls, values: Floats, names: list[str]) -> "Weights":
        weights = np.array(values, dtype=float).view(cls)
        weights.names = list(names)
        return weights

    def __array_finalize__(self, source: Any) -> None:
        self.names = []  # a copy may be reordered, so names do not follow it

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return self.to_dict()[key] if isinstance(key, str) else np.asarray(self)[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (np.asarray(self), self.names)

    def copy(self, order: Any = "C") -> "Weights":
        return Weights(self, self.names)

    __deepcopy__ = __copy__ = copy

    def to_dict(self) -> dict[str, float]:
        """The weight of each kernel, by name."""
        return dict(zip(self.names, self.tolist(), strict=True))

    def __repr__(self) -> str:
        if not self.names:
            return repr(np.asarray(self))
        used = sorted(
            ((w, name) for name, w in self.to_dict().items() if w), key=lambda item: -item[0]
        )
        lines = [f"{len(used)} of {len(self)} kernels in use"]
        lines += [f"  {w:<10.4g}  {name}" for w, name in used[:_SHOWN]]
        return "\n".join(lines + [f"  and {len(used) - _SHOWN} smaller"] * (len(used) > _SHOWN))

    __str__ = __repr__


@dataclass(frozen=True)
class Combination:
    """sum_k mu_k K_k(x, z) against the training points z, over the kernels in use only."""

    basis: DataBasis | StackBasis
    scaling: Scaling
    shifts: Floats
    mu: Floats

    @classmethod
    def of(cls, training: Training, mu: Floats) -> "Combination":
        used = np.flatnonzero(mu)
        shifts = training.shifts.at(slice(None), used)
        return cls(
            training.bank.state_.basis.select(used), training.scaling.select(used), shifts, mu[used]
        )

    def matrix(self, X: Data) -> Floats:
        """Shape (n_new, n_train)."""
        raw = self.basis.against(X)
        check_dense(raw.shape)
        return ScaledGrams(raw, self.scaling.shifts(raw), Shifts(self.shifts)).combine(self.mu)

    def blocks(self, X: Data, support: Ints) -> Iterator[Floats]:
        """Blocks of rows against the support vectors, each row up to a constant.

        An SVM's coefficients sum to zero, so a new point's own offset cancels, and the other
        training points are not needed; unless its norm is, for "diagonal".
        """
        raw, right = self.basis.against(X), Shifts(self.shifts[:, :, support])
        own = self.scaling.shifts(raw) if self.scaling.normalize == "diagonal" else None
        for span in spans(raw.shape[0], _BLOCK_ROWS):
            rows = np.arange(span.start, span.stop)
            left = (
                self.scaling.table(np.zeros((len(self.mu), len(rows))), None)
                if own is None
                else own.at(rows)
            )
            part: Grams = raw.take(rows, support)
            yield ScaledGrams(part, Shifts(left), right).combine(self.mu)
