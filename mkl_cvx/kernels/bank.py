"""The bank: a list of kernels with the statistics of the training data."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._checks import choice
from mkl_cvx._typing import Data, Floats
from mkl_cvx.execution import DEFAULT_MEMORY, Resources
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.functions.base import Kernel
from mkl_cvx.kernels.grams import Grams, StoredGrams
from mkl_cvx.kernels.grams.scaling import Scaling
from mkl_cvx.kernels.grams.stacks import (
    check_symmetric,
    indefinite,
    probe_points,
    read_square,
    warn_indefinite,
)
from mkl_cvx.kernels.grids import default_kernels
from mkl_cvx.kernels.state import BankState

Kernels = Sequence[Kernel | Callable[[Any, Any], Any]] | Kernel | str | None


class KernelBank(BaseEstimator):
    """p kernels, standardised, centred and normalised with training statistics only.

    Centring gives K(x, z) - m(x) - m(z) + M, where m(x) is the mean of K(x, .) over the training
    points and M is the mean of m. Beyond 50,000 training points these statistics come from a
    fixed random 1,000 of them. A kernel that is constant on the training points becomes zero.

    Parameters
    ----------
    kernels : list of kernels or callables, "precomputed", or None
        None stands for `default_kernels`. With "precomputed", X is an (n, n, p) stack in `fit`
        and an (n_new, n_train, p) stack in `transform`.
    standardize : bool, default False
        Give each numeric column mean 0 and variance 1 first.
    center : bool, default True
        Move the mean of the training points to the origin of each feature space.
    normalize : "trace", "diagonal" or None, default "trace"
        Scale each kernel to a mean training diagonal of 1, or to K(x, x) = 1 for every x.

    Attributes
    ----------
    names_ : list of p str
    groups_ : dict from a view's name to the positions of its kernels
    kappa_ : array of shape (p,)
        Bounds on |K_k| over the whole domain, after centring and normalising; inf if unknown.
    indefinite_ : list of str
        The kernels found not to be positive semi-definite.
    """

    def __init__(
        self,
        kernels: Kernels = None,
        standardize: bool = False,
        center: bool = True,
        normalize: str | None = "trace",
    ) -> None:
        self.kernels = kernels
        self.standardize = standardize
        self.center = center
        self.normalize = normalize

    def fit(self, X: Data, y: Any = None) -> Self:
        """Learn the statistics of the training points X, shape (n, d); y is ignored."""
        self._fit(X, memory=0)
        return self

    def transform(self, X: Data) -> Floats:
        """The kernels between X and the training points, shape (n_new, n_train, p)."""
        check_is_fitted(self)
        raw = self.state_.basis.against(X)
        return np.moveaxis(self.state_.scaled(raw).stack(), 0, -1)

    def fit_transform(self, X: Data, y: Any = None) -> Floats:
        """Fit on X and return its Gram matrices, shape (n, n, p)."""
        raw = self._fit(X, memory=DEFAULT_MEMORY)
        return np.moveaxis(self.state_.scaled(raw).stack(), 0, -1)

    def _fit(self, X: Data, memory: float, resources: Resources | None = None) -> Grams:
        """Fit, and return the raw training kernels, stored if they fit in ``memory`` bytes."""
        choice("normalize", self.normalize, ("trace", "diagonal", None))
        basis: DataBasis | StackBasis
        raw: Grams
        if is_precomputed(self):
            raw = read_square(X)
            basis = StackBasis(raw.names, raw.shape[0], np.arange(len(raw.names)))
            sup, psd = np.full(len(raw.names), np.inf), np.zeros(len(raw.names), bool)
            views: list[str | None] = [None] * len(raw.names)
        else:
            kernels = default_kernels(X) if self.kernels is None else self.kernels
            basis = DataBasis.fit(kernels, X, self.standardize)
            raw = basis.training().stored(memory)
            sup = np.array([kernel.sup for kernel in basis.kernels])
            psd = np.array([kernel.psd for kernel in basis.kernels])
            views = [kernel.view for kernel in basis.kernels]
        raw.resources = resources or raw.resources
        found = self._screen(raw, np.flatnonzero(~psd))
        scaling, shifts = Scaling.fit(raw, bool(self.center), self.normalize)
        learned = bool(self.standardize or self.center or self.normalize == "trace")
        self.state_ = BankState(basis, scaling, shifts, learned)
        self.names_, self.indefinite_ = raw.names, found
        self.kappa_ = scaling.kappa(sup, psd)
        self.groups_: dict[str, list[int]] = {}
        for k, view in enumerate(views):
            self.groups_.setdefault(view or "all", []).append(k)
        return raw

    def _screen(self, raw: Grams, unknown: Any) -> list[str]:
        """Probe the kernels that are not known to be symmetric and positive semi-definite."""
        if len(unknown) == 0:
            return []
        points = probe_points(raw.shape[0], len(unknown))
        K = raw.block(points, points, unknown)
        names = [raw.names[k] for k in unknown]
        check_symmetric(StoredGrams(K, names, square=True))
        found = indefinite(K)
        if self.center:  # centring mends a kernel such as minus a squared distance
            K -= K.mean(axis=1, keepdims=True)
            found &= indefinite(K - K.mean(axis=2, keepdims=True))
        return warn_indefinite([name for name, bad in zip(names, found, strict=True) if bad])


def fit_copy(
    bank: KernelBank, X: Data, memory: float, resources: Resources | None = None
) -> tuple[KernelBank, Grams]:
    """A fitted copy of a bank, and its raw training kernels, stored if they fit in ``memory``."""
    fitted: KernelBank = clone(bank)
    return fitted, fitted._fit(X, memory, resources)


def as_bank(kernels: KernelBank | Kernels) -> KernelBank:
    """A bank as it is, a list in a default bank, and None as the default kernels, standardised."""
    if isinstance(kernels, KernelBank):
        return kernels
    return KernelBank(kernels, standardize=kernels is None)


def is_precomputed(kernels: KernelBank | Kernels) -> bool:
    """Whether X is a stack of Gram matrices."""
    listed = as_bank(kernels).kernels
    return isinstance(listed, str) and listed == "precomputed"
