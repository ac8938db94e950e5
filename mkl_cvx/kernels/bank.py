"""The bank: a list of kernels with the statistics of the training data."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._checks import choice
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.view_points import fit_schema
from mkl_cvx.data.views import Views
from mkl_cvx.execution import DEFAULT_MEMORY, Resources
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.given import FromDistances, Precomputed
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kernels.grams.scaling import Scaling
from mkl_cvx.kernels.grams.screening import screen_some
from mkl_cvx.kernels.grams.stacks import count_matrices, point_labels, read_square
from mkl_cvx.kernels.placement import place
from mkl_cvx.kernels.state import BankState

_Listed: TypeAlias = Sequence[Kernel | Callable[[Any, Any], Any]] | Kernel
Kernels: TypeAlias = _Listed | Mapping[str, _Listed] | str | None


class KernelBank(BaseEstimator):
    """p kernels, standardised, centred and normalised with training statistics only.

    Centring gives K(x, z) - m(x) - m(z) + M, where m(x) is the mean of K(x, .) over the training
    points and M is the mean of m. Beyond 50,000 training points these statistics come from a
    fixed random 1,000 of them. A kernel that is constant on the training points becomes zero.

    Parameters
    ----------
    kernels : list of kernels or callables, dict of them by view, "precomputed", or None
        None stands for `default_kernels`. With "precomputed", X is an (n, n, p) stack in `fit`
        and an (n_new, n_train, p) stack in `transform`; or a dict of matrices, each its own group.

        On `Views`, a dict replaces the defaults of the views that it names. In a list, a kernel
        with ``view=`` reads that view. One without is put on every view that it can read, and any
        view that is then left with no kernel gets its defaults.
    standardize : bool, default False
        Give each numeric column mean 0 and variance 1 first. Of `Views`, only tables are changed.
    center : bool, default True
        Move the mean of the training points to the origin of each feature space.
    normalize : "trace", "diagonal" or None, default "trace"
        Scale each kernel to a mean training diagonal of 1, or to K(x, x) = 1 for every x.

    Attributes
    ----------
    names_ : list of p str
    groups_ : dict from a view's name to the positions of its kernels
    n_missing_ : dict from a view's name to the number of training points that lack it
        A kernel's statistics come from the points that have its view. The others are at its origin.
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
        resources = resources or Resources()
        if is_precomputed(self):
            if isinstance(X, Views):
                raise ValueError('Views need no kernels="precomputed": wrap each matrix in Gram.')
            raw = copy.copy(read_square(X))
            p = len(raw.names)
            basis = StackBasis(raw.names, raw.shape[0], np.arange(p), point_labels(X))
            sup, psd, given = np.full(p, np.inf), np.zeros(p, bool), np.zeros(p, bool)
            kernels, views = [], raw.names if isinstance(X, Mapping) else ["all"] * p
        else:
            basis = DataBasis.fit(self.kernels, X, self.standardize)
            raw, kernels = basis.training(), basis.kernels
            raw.resources = resources
            raw = raw.stored(memory)
            sup = np.array([kernel.sup for kernel in kernels])
            psd = np.array([kernel.psd for kernel in kernels])
            given = np.array([_is_given(kernel) for kernel in kernels])
            views = [_group(kernel, isinstance(X, Views)) for kernel in kernels]
        raw.resources = resources
        found = screen_some(raw, np.flatnonzero(~psd), given, bool(self.center))
        scaling, shifts = Scaling.fit(raw, bool(self.center), self.normalize)
        learned = bool(self.standardize or self.center or self.normalize == "trace")
        learned |= any(leaf.learned for kernel in kernels for leaf in kernel.leaves())
        self.state_ = BankState(basis, scaling, shifts, learned)
        self.names_, self.indefinite_ = raw.names, found
        self.kappa_ = scaling.kappa(sup, psd)
        self.n_missing_ = X.n_missing if isinstance(X, Views) else {}
        groups: dict[str, list[int]] = {view: [] for view in self.n_missing_}
        for k, view in enumerate(views):
            groups.setdefault(view, []).append(k)
        self.groups_ = {view: members for view, members in groups.items() if members}
        return raw


def fit_copy(
    bank: KernelBank, X: Data, memory: float, resources: Resources | None = None
) -> tuple[KernelBank, Grams]:
    """A fitted copy of a bank, and its raw training kernels, stored if they fit in ``memory``."""
    fitted: KernelBank = clone(bank)
    return fitted, fitted._fit(X, memory, resources)


def as_bank(kernels: KernelBank | Kernels) -> KernelBank:
    """A bank as it is, or one of these kernels; where defaults apply, it standardises."""
    if isinstance(kernels, KernelBank):
        return kernels
    return KernelBank(kernels, standardize=kernels is None or isinstance(kernels, Mapping))


def is_precomputed(kernels: KernelBank | Kernels) -> bool:
    """Whether X is a stack of Gram matrices."""
    listed = as_bank(kernels).kernels
    return isinstance(listed, str) and listed == "precomputed"


def count_kernels(kernels: KernelBank | Kernels, X: Data) -> int:
    """The number of kernels that a bank has on X, without computing any."""
    if is_precomputed(kernels):
        return count_matrices(X)
    listed = as_bank(kernels).kernels
    if isinstance(listed, list | tuple) and not isinstance(X, Views):
        return len(listed)
    return len(place(listed, X, fit_schema(X)[0]))


def _is_given(kernel: Kernel) -> bool:
    return any(isinstance(leaf, Precomputed | FromDistances) for leaf in kernel.leaves())


def _group(kernel: Kernel, has_views: bool) -> str:
    """The view of a kernel. One that is made of kernels on several views has a group of its own."""
    if not has_views:
        return kernel.view or "all"
    return " & ".join(sorted({str(leaf.view) for leaf in kernel.leaves()}))
