"""The points themselves in place of their pairs: the space of one-stage MKL."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf

from mkl_cvx._checks import listing, positive, vector
from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.groups import group_labels, joined
from mkl_cvx.data.labels import class_codes, class_labels, is_real_valued
from mkl_cvx.data.matching import check_index
from mkl_cvx.data.settled import Settled, settle
from mkl_cvx.data.views import unpack
from mkl_cvx.execution import Resources, check_dense
from mkl_cvx.kernels.bank import KernelBank, Kernels, as_bank, is_precomputed
from mkl_cvx.kernels.grams import Grams, read_square
from mkl_cvx.kspace.base_kernels import BaseKernels
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.selected import Chosen, checked_mask, distinct_positions

# Negative eigenvalues, as shares of the trace: those of arithmetic, and those of stored digits.
_RIDGES, _DIGITS = (1e-14, 1e-13, 1e-12), 1e-6


class Margins(NamedTuple):
    """The margins are signs (f + b) + offsets, and a point's loss counts by its cost C w.

    ``signs`` has shape (n, machines). Points of weight 0 are left out.
    """

    signs: Floats
    offsets: Floats
    costs: Floats


class PointSpace:
    """The points, on which a `Program` is one-stage MKL.

    With labels y = +-1, `solve` minimises over mu, the bias b, and f in the RKHS of K_mu::

        ||f||^2 / 2  +  C sum_i w_i loss(y_i (f(x_i) + b))  +  penalty(mu)

    More classes are one against the rest, with shared weights, and their objectives are summed.
    For regression the margin is 1 + f(x_i) + b - y_i, so that `Squared` is kernel ridge. The
    objective is far above 1, so ``tol`` is relative here. It holds all p n^2 kernel values.

    Parameters
    ----------
    kernels : mkl_cvx.kspace.BaseKernels
        Use `from_data` or `from_grams` to make them. Each must be positive semi-definite.
    y : n labels of any type, or n measurements
        Fractions that seldom repeat are taken as ``targets``.
    C : float, default 1
    targets : array of shape (n,), optional
        Regression targets in place of y, whatever their values.
    sample_weight : non-negative array of shape (n,), optional
        The w_i, 1 by default.
    groups : n labels, optional
        Points that belong together, which `bootstrap` and `permutation_test` keep together.

    Attributes
    ----------
    names : list of p str
    classes : array, or None for regression
        Sorted. Two classes have one machine, for which the last is +1.
    info : SpaceInfo

    References
    ----------
    A. Rakotomamonjy, F. Bach, S. Canu and Y. Grandvalet, "SimpleMKL", JMLR 9, 2008.

    M. Kloft, U. Brefeld, S. Sonnenburg and A. Zien, "lp-norm multiple kernel learning", JMLR 12,
    2011.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> x = np.array([-2.0, -1.0, 1.0, 2.0])
    >>> points = PointSpace.from_grams([np.outer(x, x), np.eye(4)], [0, 0, 1, 1])
    >>> found = mkl.solve(mkl.Program(constraints=mkl.Simplex()), points)
    >>> found.status, found.mu.round(3)
    ('optimal', array([1., 0.]))
    """

    def __init__(
        self,
        kernels: BaseKernels | Grams,
        y: object = None,
        C: float = 1.0,
        *,
        targets: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        kernels = kernels if isinstance(kernels, BaseKernels) else BaseKernels.of(kernels)
        n, self.names, self._C = kernels.n_points, kernels.names, positive("C", C)
        check_dense((len(self.names), n, n))
        if (y is None) == (targets is None):
            raise ValueError("Give either labels y or regression targets=, and not both.")
        self.labels: Ints | None = None
        self.classes = self.targets = None
        if targets is not None or is_real_valued(y):
            self.targets = vector("targets", y if targets is None else targets, n, signed=True)
        else:
            if class_codes(y, n).max() >= max(n / 2, 5):
                raise ValueError(
                    "Most values of y occur once, so they are no classes. For regression, pass "
                    "them as targets=."
                )
            self.classes, self.labels = np.unique(
                class_labels(y, "PointSpace"), return_inverse=True
            )
        codes = None if groups is None else joined(group_labels(groups, n))
        self.kernels, self.resources = replace(kernels, groups=codes), Resources()
        self._weigh(
            np.ones(n) if sample_weight is None else vector("sample_weight", sample_weight, n)
        )

    @classmethod
    def from_data(
        cls,
        X: Data,
        y: object = None,
        bank: KernelBank | Kernels = None,
        C: float = 1.0,
        *,
        targets: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> PointSpace:
        """The points X, with the kernels of a bank.

        Parameters
        ----------
        X : array or DataFrame of shape (n, d), Views, or a sequence of n objects
        y, C, targets, sample_weight, groups
            See `PointSpace`.
        bank : KernelBank or list of kernels, optional
            As for `KSpace.from_data`.
        """
        bank = as_bank(bank)
        data = _settled(X, y, targets, sample_weight, groups, is_precomputed(bank))
        check_dense((len(data.y), len(data.y)))
        return cls._of(BaseKernels.from_data(data.X, bank, Resources(), data.weights), data, C)

    @classmethod
    def from_grams(
        cls,
        K: Data,
        y: object = None,
        names: Sequence[str] | None = None,
        C: float = 1.0,
        *,
        targets: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> PointSpace:
        """The points of Gram matrices, which are neither centred nor scaled.

        Parameters
        ----------
        K : array of shape (n, n, p), or a list of p arrays of shape (n, n)
        y, C, targets, sample_weight, groups
            See `PointSpace`.
        names : p str, optional
        """
        if isinstance(names, float | int):
            raise TypeError(f"The third argument is the kernels' names; write C={names!r}.")
        data = _settled(K, y, targets, sample_weight, groups, stack=True)
        kernels = BaseKernels.of(read_square(data.X, names))
        if isinstance(K, Mapping):  # each matrix is a view
            kernels = replace(kernels, views={name: [k] for k, name in enumerate(kernels.names)})
        return cls._of(kernels, data, C)

    @classmethod
    def _of(cls, kernels: BaseKernels, data: Settled, C: float) -> PointSpace:
        y, targets = (None, data.y) if data.regression else (data.y, None)
        return cls(kernels, y, C, targets=targets, sample_weight=data.weights, groups=data.groups)

    @property
    def C(self) -> float:
        """For another C, build another space."""
        return self._C

    @property
    def n_points(self) -> int:
        """The number of points, n."""
        return self.kernels.n_points

    @property
    def n_kernels(self) -> int:
        """The number of kernels, p."""
        return len(self.names)

    @property
    def n_rows(self) -> int:
        """The number of margins of each machine: the points of positive weight."""
        return len(self._counted)

    def view_weights(self, mu: ArrayLike) -> dict[str, float]:
        """Each view's share of the combined kernel's trace, for mu of shape (p,)."""
        return self.kernels.view_weights(vector("mu", mu, self.n_kernels))

    def where(self, keep: ArrayLike) -> PointSpace:
        """Some of the points, each with its weight and the same C. The others get weight 0.

        Parameters
        ----------
        keep : boolean array of shape (n,)
        """
        if callable(keep):
            raise TypeError("A PointSpace has no pairs, so where needs a mask of its points.")
        check_index(self.kernels.X, keep, "keep")
        return self._with(self.kernels, self.sample_weight * checked_mask(keep, self.n_points))

    def select(self, kernels: Chosen) -> PointSpace:
        """The same points on some of the kernels, in the order given.

        Parameters
        ----------
        kernels : names or positions, one of them, a slice, or a boolean mask of shape (p,)
        """
        chosen = distinct_positions(kernels, self.names)
        return self._with(self.kernels.selected(chosen), self.sample_weight)

    def reweighted(self, v: ArrayLike) -> PointSpace:
        """The same points, with their weights times v, rescaled to the same total.

        Parameters
        ----------
        v : non-negative array of shape (n,)
        """
        weights = self.sample_weight * vector("v", v, self.n_points)
        space = self._with(
            self.kernels, weights * (self.sample_weight.sum() / (weights.sum() or 1))
        )
        if np.array_equal(weights > 0, self.sample_weight > 0):
            space.stack = self.stack
        return space

    def with_kernels(self, kernels: BaseKernels) -> PointSpace:
        """The same labels and weights, with the values of other kernels of the same names.

        Parameters
        ----------
        kernels : mkl_cvx.kspace.BaseKernels
        """
        if (kernels.names, kernels.n_points) != (self.names, self.n_points):
            raise ValueError("The kernels need the names and the number of points of the space.")
        return self._with(replace(kernels, groups=self.kernels.groups), self.sample_weight)

    @cached_property
    def stack(self) -> Floats:
        """The kernels among the points of positive weight, shape (p, n, n). Leave it unchanged.

        Negative eigenvalues that come from storing few digits are removed.
        """
        grams, counted = self.kernels.grams, self._counted
        whole = grams if len(counted) == self.n_points else grams.take(counted, counted)
        # Matrices that are held already must not be changed; others are new, and need no copy.
        stack = np.array(whole.stack(), order="C", copy=whole.held or None)
        indefinite = []
        for k, K in enumerate(stack):
            trace = abs(float(np.trace(K))) + 1e-290
            ridge = next((share for share in _RIDGES if _is_definite(K, share * trace)), None)
            if ridge is not None:
                K.flat[:: len(K) + 1] += ridge * trace * (ridge > _RIDGES[0])
                continue
            values, vectors = np.linalg.eigh(K)
            if values[0] < -_DIGITS * trace:
                indefinite.append(self.names[k])
            stack[k] = (vectors * np.maximum(values, 0)) @ vectors.T
        if indefinite:
            raise ValueError(
                f"Indefinite kernel: {listing(indefinite)}. It has no RKHS, so one-stage MKL has "
                "no meaning. Clip its negative eigenvalues, drop it, or solve on a KSpace."
            )
        return stack

    def scattered(self, values: Floats) -> Floats:
        """Rows for the points of positive weight, among zeros for the others."""
        every = np.zeros((self.n_points, *values.shape[1:]))
        every[self._counted] = values
        return every

    def __repr__(self) -> str:
        return f"PointSpace({self.info}; {self.n_kernels:,} kernels, C={self.C:g})"

    def _with(self, kernels: BaseKernels, weights: Floats) -> PointSpace:
        space = copy.copy(self)
        vars(space).pop("stack", None)
        space.kernels, space.names = kernels, kernels.names
        space._weigh(weights)
        return space

    def _weigh(self, weights: Floats) -> None:
        self.sample_weight, self.token = weights, uuid.uuid4().hex
        self.kernels = replace(self.kernels, point_weights=weights if np.ptp(weights) else None)
        self._counted = counted = np.flatnonzero(weights)
        costs, count, self.level = self.C * weights[counted], None, 0.0
        if self.targets is not None and len(counted):
            # The bias takes up any level of the targets, which would only cost digits.
            self.level = float(np.median(self.targets[counted]))
            offsets = 1 - (self.targets[counted] - self.level)
            self.margins = Margins(np.ones((len(counted), 1)), offsets, costs)
        else:
            count = 0 if self.labels is None else int(self.labels.max()) + 1
            if self.labels is None or len(np.unique(self.labels[counted])) < count:
                raise ValueError("Each class needs a point of positive weight, and so do targets.")
            signs = np.where(self.labels[counted, None] == np.arange(count), 1.0, -1.0)
            self.margins = Margins(signs[:, count == 2 :], np.zeros(len(counted)), costs)
        self.info = SpaceInfo(
            self.n_points,
            0,
            point_weights=bool(np.ptp(weights)),
            n_classes=count,
            kind="points",
            n_groups=None if self.kernels.groups is None else int(self.kernels.groups.max()) + 1,
            targets=self.targets is not None,
            **self.kernels.facts(),
        )


def _is_definite(K: Floats, ridge: float) -> bool:
    work = K.copy()
    work.flat[:: len(K) + 1] += ridge
    return not dpotrf(work.T, lower=True, overwrite_a=True, clean=False)[1]


def _settled(X: Data, y: Data, targets: Data, weights: Data, groups: Data, stack: bool) -> Settled:
    if y is not None and targets is not None:
        raise ValueError("Give either labels y or regression targets=, and not both.")
    check_index(unpack(X)[0], targets, "targets")
    y, task = (
        (y, "auto") if targets is None else (vector("targets", targets, signed=True), "regression")
    )
    return settle(X, y, task=task, sample_weight=weights, groups=groups, stack=stack)
