"""The p base kernels among n points, with what is known of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np
import pandas as pd

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.matrices import spaced
from mkl_cvx.execution import Resources
from mkl_cvx.kernels.bank import KernelBank, is_precomputed, kernels_among
from mkl_cvx.kernels.grams import Grams, read_square, screen
from mkl_cvx.kernels.grams.scaling import reference_points
from mkl_cvx.kspace.derived import PermutedGrams, RescaledGrams, SelectedGrams

# An interval needs so many independent points or groups.
FEWEST_UNITS = 10


class Facts(TypedDict):
    """The fields of `SpaceInfo` that are about the kernels."""

    fitted_kernels: bool | None
    kappa: Floats | None
    indefinite: tuple[str, ...]
    n_incomplete: int


@dataclass(frozen=True, eq=False)
class BaseKernels:
    """What every space that is derived from the same points shares.

    Attributes
    ----------
    grams : Grams
        The kernels' values, centred and scaled.
    views : dict
        The positions of each view's kernels. Without views, they are all in one named "all".
    X : the points, or None if only their kernels were given
    point_weights, groups : arrays of shape (n,), or None
    separate : bool
        No two views read the same data.
    bank : the fitted bank that X was given with, or None
    own_bank : bool
        The bank was fitted for these points alone, so no other space has the same kernels.
    fitted, kappa, indefinite
        As ``fitted_kernels``, ``kappa`` and ``indefinite`` of `SpaceInfo`.
    """

    grams: Grams
    views: dict[str, list[int]]
    X: Data = None
    point_weights: Floats | None = None
    groups: Ints | None = None
    separate: bool = True
    bank: KernelBank | None = None
    own_bank: bool = False
    fitted: bool | None = None
    kappa: Floats | None = None
    indefinite: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, grams: Grams, bank: KernelBank | None = None, on_sample: bool | None = True
    ) -> "BaseKernels":
        """Kernels that are ready, from a bank that was fitted ``on_sample`` or on other points."""
        if bank is None:
            return cls(grams, {"all": list(range(len(grams.names)))})
        if not bank.state_.has_statistics:  # given matrices may have been centred by the user
            on_sample = None if is_precomputed(bank) else False
        mixed = any(len(kernel.views) > 1 for kernel in bank.state_.basis.kernels)
        return cls(
            grams,
            bank.groups_,
            separate=len(bank.groups_) == 1 or (bank.view_sizes_ is not None and not mixed),
            fitted=on_sample,
            kappa=bank.kappa_,
            indefinite=tuple(bank.indefinite_),
        )

    @classmethod
    def from_data(
        cls, X: Data, bank: KernelBank, resources: Resources, point_weights: Floats | None = None
    ) -> "BaseKernels":
        """Fit a copy of a bank on some points, or keep the statistics of one that is fitted."""
        grams, fitted, on_sample = kernels_among(bank, X, resources, point_weights)
        kernels = cls.of(grams, fitted, on_sample)
        own_bank = fitted is not bank and bool(kernels.fitted)
        given = bank if fitted is bank else None
        return replace(kernels, X=X, point_weights=point_weights, bank=given, own_bank=own_bank)

    @classmethod
    def from_grams(cls, K: Data, names: Sequence[str] | None = None) -> "BaseKernels":
        """A user's matrices, exactly as given. Those of a dict are each a view."""
        grams = read_square(K, names)
        # Stage one is exact on any matrix, so the screen gets a small share of its time.
        some = spaced(grams.shape[0], max(64, grams.shape[0] // 3))
        kernels = replace(cls.of(grams), indefinite=tuple(screen(grams.take(some, some))))
        if isinstance(K, Mapping):
            return replace(kernels, views={name: [k] for k, name in enumerate(grams.names)})
        return kernels

    @property
    def names(self) -> list[str]:
        return self.grams.names

    @property
    def n_points(self) -> int:
        return self.grams.shape[0]

    def facts(self) -> Facts:
        """What a result should carry with it."""
        present = self.grams.present
        return Facts(
            fitted_kernels=self.fitted,
            kappa=self.kappa,
            indefinite=self.indefinite,
            n_incomplete=0 if present is None else int((~present.all(axis=0)).sum()),
        )

    def units(self) -> Ints:
        """For each point, a number from 0 that it shares with its group; -1 if its weight is 0."""
        units, v = np.full(self.n_points, -1), self.point_weights
        points = np.arange(self.n_points) if v is None else np.flatnonzero(v)
        units[points] = pd.factorize(points if self.groups is None else self.groups[points])[0]
        return units

    @cached_property
    def traces(self) -> Floats:
        """Each kernel's trace, up to a common factor, over the points that count."""
        v = self.point_weights
        points = np.arange(self.n_points) if v is None else np.flatnonzero(v)
        points = points[reference_points(len(points))]
        return np.asarray(self.grams.pairs(points, points).sum(axis=1))

    def sizes(self, mu: Floats) -> Floats:
        """abs(mu_k trace(K_k)), which does not depend on how a kernel is scaled."""
        return np.abs(mu * self.traces)

    def shares(self, mu: Floats) -> Floats:
        """Each kernel's share of the sum of the `sizes`; all are 0 if that sum is."""
        sizes = self.sizes(mu)
        return np.asarray(sizes / (sizes.sum() or 1))

    def view_weights(self, mu: Floats) -> dict[str, float]:
        """The `shares` added up for each view."""
        shares = self.shares(mu)
        return {view: float(shares[kernels].sum()) for view, kernels in self.views.items()}

    def same_points(self, other: "BaseKernels | None") -> bool:
        """Whether two sets of kernels agree on a few pairs, spread over all of the points."""
        if other is None or self.grams.shape != other.grams.shape:
            return False
        if self.grams is other.grams:
            return True
        i = np.linspace(0, self.n_points - 1, min(self.n_points, 64)).astype(np.intp)
        a, b = (kernels.grams.pairs(i, np.roll(i, 1)) for kernels in (self, other))
        return bool((np.abs(a - b).max(axis=1) <= 1e-6 * np.abs(a).max(axis=1)).all())

    def permuted(self, kernels: Sequence[int], order: Ints) -> "BaseKernels":
        """The same, but some kernels see point ``order[i]`` in the place of point i."""
        return replace(self, grams=PermutedGrams(self.grams, kernels, order), X=None)

    def rescaled(self, factors: Floats) -> "BaseKernels":
        """The same, with each kernel multiplied by its factor."""
        kappa = None if self.kappa is None else self.kappa * factors
        return replace(self, grams=RescaledGrams(self.grams, factors), kappa=kappa)

    def selected(self, chosen: Ints) -> "BaseKernels":
        """Some of the kernels. A view that keeps none of its own is dropped."""
        grams, new = (
            SelectedGrams(self.grams, chosen),
            {k: t for t, k in enumerate(chosen.tolist())},
        )
        views = {view: sorted(new[k] for k in own if k in new) for view, own in self.views.items()}
        return replace(
            self,
            grams=grams,
            views={view: own for view, own in views.items() if own},
            kappa=None if self.kappa is None else self.kappa[chosen],
            indefinite=tuple(name for name in self.indefinite if name in grams.names),
        )
