"""The learned kernel: its weights by name, and its values between new and training points."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._typing import Data, Floats, Index, Ints
from mkl_cvx.data.table_view import TableView
from mkl_cvx.execution import check_dense, spans
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts
from mkl_cvx.learn.training import Training

_BLOCK_VALUES = 2**21
_SHOWN = 15


class Weights(np.ndarray[tuple[int], np.dtype[np.float64]]):
    """An array of shape (p,) that can also be indexed by kernel name.

    An array that is derived from it has no names, as it may be in another order.
    """

    names: tuple[str, ...] = ()

    def __new__(cls, values: Floats, names: list[str]) -> "Weights":
        weights = np.array(values, dtype=float).view(cls)
        weights.names = tuple(names)
        return weights

    def __getitem__(self, key: Any) -> Any:
        return self.to_dict()[key] if isinstance(key, str) else np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (np.asarray(self), self.names)

    def __deepcopy__(self, memo: object) -> "Weights":
        return Weights(self, list(self.names))

    def to_dict(self) -> dict[str, float]:
        """The weight of each kernel, by name."""
        return dict(zip(self.names, self.tolist(), strict=True))

    def __repr__(self) -> str:
        if not self.names:
            return repr(np.asarray(self))
        used = sorted(
            ((w, name) for name, w in self.to_dict().items() if w), key=lambda item: -abs(item[0])
        )
        lines = [f"{len(used)} of {len(self)} kernels in use"]
        lines += [f"  {w:<10.4g}  {name}" for w, name in used[:_SHOWN]]
        return "\n".join(lines + [f"  and {len(used) - _SHOWN} smaller"] * (len(used) > _SHOWN))

    __str__ = __repr__


@dataclass(frozen=True)
class Combination:
    """sum_k mu_k K_k(x, z) against the training points z, over the kernels in use only."""

    basis: Basis
    scaling: Scaling
    shifts: Floats
    mu: Floats

    @classmethod
    def of(cls, training: Training, mu: Floats) -> "Combination":
        # One kernel stays to tell the points apart by, even if none has weight.
        used = np.flatnonzero(mu) if mu.any() else np.arange(1)
        basis, shifts = training.basis, training.shifts.at(slice(None), used)
        return cls(basis.select(used), training.scaling.select(used), shifts, mu[used])

    def matrix(self, X: Data) -> Floats:
        """Shape (n_new, n_train)."""
        check_dense((raw := self.basis.against(X)).shape)
        return self._scaled(raw).combine(self.mu)

    def column_weights(self) -> dict[str, pd.Series]:
        """For each table in use, each column's share of sum_k |mu_k|.

        A kernel's weight is divided among the columns that it reads, by their weights in it.
        """
        views = self.basis.points.views.items()
        tables = {k: v for k, v in views if isinstance(v, TableView) and v.kind == "table"}
        shares = {view: np.zeros(len(table.kinds)) for view, table in tables.items()}
        for kernel, weight in zip(self.basis.kernels, np.abs(self.mu), strict=True):
            for leaf in kernel.leaves():
                if leaf.source is not None and (view := leaf.source[0]) in tables:
                    columns, given = np.asarray(leaf.positions), leaf.column_weights
                    own = np.ones(len(columns)) if given is None else given[columns]
                    shares[view][columns] += weight / len(kernel.leaves()) * own / (own.sum() or 1)
        total = np.abs(self.mu).sum()
        return {
            view: pd.Series(shares[view] / total, table.names, name=view)
            for view, table in tables.items()
        }

    def by_view(self) -> dict[str, "Combination"]:
        """The same with the weights of one view's kernels alone, for each view in use."""
        every = np.arange(len(self.mu))
        return {
            view: replace(self, mu=self.mu * np.isin(every, members))
            for view, members in self.basis.groups.items()
        }

    def blocks(
        self, raw: Grams, support: Ints, up_to_constant: bool, rows: Index = slice(None)
    ) -> Iterator[Floats]:
        """The kernel between some ``rows`` of new points and the support vectors, in blocks.

        ``raw`` is from ``basis.against``. If a row is needed only ``up_to_constant``, as it is by
        coefficients that sum to zero, then a new point's own offset can go, and the other training
        points are not needed; unless the points of a kernel are scaled unequally.
        """
        points, every = np.arange(raw.shape[0])[rows], np.arange(raw.shape[1])
        mu, used = self.mu * self.scaling.trace_factor**2, np.flatnonzero(self.mu)
        for span in spans(len(points), max(1, _BLOCK_VALUES // max(len(support), len(mu)))):
            some = raw.take(points[span], support)
            masks = (some.present, raw.present_columns)
            complete = all(mask is None or mask[used].all() for mask in masks)
            if up_to_constant and complete and self.scaling.normalize != "diagonal":
                yield some.combine(mu) - mu @ self.shifts[0][:, support]
            else:
                scaled = self._scaled(raw.take(points[span], every))
                yield scaled.take(np.arange(some.shape[0]), support).combine(self.mu)

    def _scaled(self, raw: Grams) -> Grams:
        return ScaledGrams(raw, self.scaling.shifts(raw), Shifts(self.shifts))
