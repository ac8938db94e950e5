"""The bank: a list of kernels with the statistics of the training data."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._checks import choice
from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.identifiers import refuse_id_columns
from mkl_cvx.data.points import Points
from mkl_cvx.data.preprocessing import Preprocessor
from mkl_cvx.data.settled import refuse_test_part
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view_kinds import MATRICES, is_sparse
from mkl_cvx.data.views import as_views
from mkl_cvx.execution import Resources
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.base import columns_read
from mkl_cvx.kernels.functions.given import Precomputed
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts, screen
from mkl_cvx.kernels.placement import Kernels, place

__all__ = ["BankState", "KernelBank", "Kernels"]


class KernelBank(BaseEstimator):
    """p kernels, standardised, centred and normalised with training statistics only.

    Centring gives K(x, z) - m(x) - m(z) + M, where m(x) is the mean of K(x, .) over the training
    points and M is the mean of m. Beyond 50,000 training points these statistics come from a
    fixed random 1,000 of them. A kernel that is constant on the training points becomes zero.
    Blank cells are filled with their conditional means under a Gaussian of their view's
    training rows. Of a column that no kernel reads, only the name and type are kept.

    Parameters
    ----------
    kernels : list of kernels or callables, dict of them by view, "precomputed", or None
        None stands for `default_kernels`. With "precomputed", X is an (n, n, p) stack in `fit`
        and an (n_new, n_train, p) stack in `transform`; or a dict of matrices, each its own group.

        On `Views`, a dict replaces the defaults of the views that it names. In a list, a kernel
        with ``view=`` reads that view. One without is put on every view that it can read, and any
        view that is then left with no kernel gets its defaults.
    standardize : "auto" or bool, default "auto"
        Give the numeric columns of tables mean 0 and variance 1: with "auto", for the kernels whose
        ``units`` ask for it, as those of `default_kernels`, `standard_kernels` and `rbf_grid` do;
        with True, for the others too; with False, for none.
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

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from mkl_cvx.kernels import RBF, Linear
    >>> bank = mkl.KernelBank([Linear(), RBF(0.5)]).fit([[0.0], [1.0], [2.0]])
    >>> bank.names_
    ['linear', 'rbf(gamma=0.5)']
    >>> bank.transform([[3.0]])[0, :, 0].round(1) + 0
    array([-3.,  0.,  3.])
    """

    def __init__(
        self,
        kernels: Kernels = None,
        standardize: bool | str = "auto",
        center: bool = True,
        normalize: str | None = "trace",
    ) -> None:
        self.kernels = kernels
        self.standardize = standardize
        self.center = center
        self.normalize = normalize

    def fit(self, X: Data, y: object = None) -> Self:
        """Learn the statistics of the training points X, shape (n, d); y is ignored."""
        refuse_test_part(X)
        self._fit(X, memory=0)
        return self

    def transform(self, X: Data) -> Floats:
        """The kernels between X and the training points, shape (n_new, n_train, p)."""
        check_is_fitted(self)
        raw = self.state_.basis.against(X)
        return np.moveaxis(self.state_.scaled(raw).stack(), 0, -1)

    def fit_transform(self, X: Data, y: object = None) -> Floats:
        """Fit on X and return its Gram matrices, shape (n, n, p)."""
        refuse_test_part(X)
        raw = self._fit(X, memory=Resources().memory)
        return np.moveaxis(self.state_.scaled(raw).stack(), 0, -1)

    def _fit(
        self, X: Data, memory: float, resources: Resources | None = None, rows: Ints | None = None
    ) -> Grams:
        kernels, given, n_missing = read_training(self, X, rows)
        basis = Basis.fit(kernels, Preprocessor.of(given))[0].trimmed()
        raw = stored(basis.training(), memory, resources)
        indefinite = screened(basis, raw, bool(self.center))
        scaling, shifts = Scaling.fit(raw, bool(self.center), self.normalize)
        self._record(BankState(basis, scaling, shifts), indefinite, n_missing)
        return raw

    def _record(self, state: "BankState", indefinite: list[str], n_missing: dict[str, int]) -> None:
        basis, kernels = state.basis, state.basis.kernels
        self.state_, self.indefinite_ = state, indefinite
        self.names_, self.groups_ = [kernel.name for kernel in kernels], basis.groups
        sup, psd = (np.array([getattr(k, fact) for k in kernels]) for fact in ("sup", "psd"))
        self.kappa_ = state.scaling.kappa(sup, psd)
        self.n_missing_ = n_missing
        self.view_sizes_ = _view_sizes(basis, self.groups_)


@dataclass(frozen=True)
class BankState:
    """The training points with their kernels, and the statistics that centre and scale those."""

    basis: Basis
    scaling: Scaling
    shifts: Shifts

    @property
    def has_statistics(self) -> bool:
        """Whether the values of the kernels depend on the training points."""
        scaling, parts = self.scaling, self.basis.points.parts.values()
        leaves = (leaf for kernel in self.basis.kernels for leaf in kernel.leaves())
        return (
            scaling.center
            or scaling.normalize == "trace"
            or any(isinstance(v, TableView) and (v.standardizer or v.imputers) for v in parts)
            or any(leaf.learned for leaf in leaves)
        )

    def scaled(self, raw: Grams) -> Grams:
        """Apply the statistics to raw kernels whose columns are the training points."""
        if raw.square:
            return self.scaling.training(raw, self.shifts)
        return ScaledGrams(raw, self.scaling.shifts(raw), self.shifts)

    def repeats(self, X: Data) -> bool:
        """Whether more points of X are training points than ties among those would explain."""
        new, training = map(self.basis.keys, (self.basis.encode(X), self.basis.points))
        if not (new and training):
            return False
        seen = set(training)
        # Two samples of one size share about twice as many points as repeat within one.
        expected = 2 * (len(training) - len(seen) + 1) * max(1, len(new) / len(training))
        return sum(key in seen for key in new) > 3 * expected

    def among(self, X: Data) -> tuple[Grams, bool | None]:
        """The fitted kernels among the points of X, and whether the bank was fitted on those.

        The answer is None when only some of them are training points.
        """
        basis = self.basis
        points = basis.encode(X)
        new, training = basis.keys(points), basis.keys(basis.points)
        if new is not None and new == training:
            return self.scaled(basis.training()), True
        seen = set(training or ())
        found = {key in seen for key in new or ()}
        return basis.among(points, self.scaling), found.pop() if len(found) == 1 else None


def fit_copy(
    bank: KernelBank,
    X: Data,
    memory: float,
    resources: Resources | None = None,
    *,
    rows: Ints | None = None,
) -> tuple[KernelBank, Grams]:
    """A fitted copy of a bank, and its raw training kernels, stored if they fit in ``memory``.

    Only ``rows`` of X, in ascending order, have any effect; but the matrices of new points still
    have a column for each row of X.
    """
    fitted: KernelBank = clone(bank)
    return fitted, fitted._fit(X, memory, resources, rows)


def read_training(
    bank: KernelBank, X: Data, rows: Ints | None = None
) -> tuple[list[Kernel], Points, dict[str, int]]:
    """A bank's kernels attached to some ``rows`` of X, those points, and its ``n_missing_``."""
    choice("normalize", bank.normalize, ("trace", "diagonal", None))
    if isinstance(bank.standardize, str) and bank.standardize != "auto":
        raise ValueError(f'standardize must be "auto", True or False; got {bank.standardize!r}.')
    whole = as_views(X, is_precomputed(bank))
    views = whole if rows is None else whole[rows]
    given = Points.fit(views) if rows is None else Points.fit(views).among(rows, len(whole))
    kernels = [k.attached(given, bank.standardize) for k in place(bank.kernels, views, given)]
    # A function of the user's may well look its points up by their IDs.
    leaves = (leaf for kernel in kernels for leaf in kernel.leaves() if not leaf.reads_cells)
    for (name, _), positions in columns_read(leaves).items():
        if not is_sparse(view := views.view(name)):
            with views.about(name):
                refuse_id_columns(view, positions)
    return kernels, given, views.n_missing if views.form == "views" else {}


def fitted_with(
    bank: KernelBank, state: BankState, indefinite: list[str], n_missing: dict[str, int]
) -> KernelBank:
    """A copy of a bank, fitted with statistics that are known already."""
    fitted = copy.copy(bank)
    fitted._record(state, indefinite, n_missing)
    return fitted


def stored(raw: Grams, memory: float, resources: Resources | None = None) -> Grams:
    """Kernels that are computed with some resources, once and for all if they fit in memory."""
    raw.resources = resources = resources or Resources()
    raw = raw.stored(memory)
    raw.resources = resources
    return raw


def screened(basis: Basis, raw: Grams, center: bool) -> list[str]:
    """Warn of the kernels that are found to be indefinite, and return their names."""
    kinds = basis.points.kinds

    def origin(kernel: Kernel) -> str:
        if type(kernel) is Precomputed:
            return "matrix"
        return "derived" if any(kinds[view] in MATRICES for view in kernel.views) else "function"

    unknown = np.flatnonzero([not kernel.psd for kernel in basis.kernels])
    return screen(raw, unknown, center, [origin(kernel) for kernel in basis.kernels])


def kernels_among(
    bank: KernelBank, X: Data, resources: Resources, point_weights: Floats | None = None
) -> tuple[Grams, KernelBank, bool | None]:
    """The kernels among some points, the fitted bank, and whether it was fitted on those.

    A bank that is not fitted yet is copied, and learns from the points whose weight is not 0.
    """
    on_sample: bool | None = True
    if hasattr(bank, "state_"):
        grams, on_sample = bank.state_.among(X)
    elif point_weights is None or point_weights.all():
        bank, raw = fit_copy(bank, X, 0, resources)
        grams = bank.state_.scaled(raw)
    else:
        X = as_views(X, is_precomputed(bank))
        bank = fit_copy(bank, X, 0, resources, rows=np.flatnonzero(point_weights))[0]
        with warnings.catch_warnings():  # of the categories of points that do not count
            warnings.filterwarnings("ignore", ".*categories that training lacked")
            grams = bank.state_.among(X)[0]
    for note in bank.state_.basis.points.asymmetry_notes() if on_sample else ():
        warnings.warn(note, stacklevel=4)
    return grams if resources.client is None else grams.for_cluster(resources), bank, on_sample


def as_bank(kernels: KernelBank | Kernels) -> KernelBank:
    """A bank as it is, or one of these kernels. Those of a dict join the defaults' units."""
    if isinstance(kernels, KernelBank):
        return kernels
    return KernelBank(kernels, standardize=isinstance(kernels, Mapping) or "auto")


def is_precomputed(kernels: KernelBank | Kernels) -> bool:
    """Whether X is a stack of Gram matrices."""
    listed = as_bank(kernels).kernels
    return isinstance(listed, str) and listed == "precomputed"


def _view_sizes(basis: Basis, groups: dict[str, list[int]]) -> Ints | None:
    """For each kernel the size of its group, if the groups are separate sources."""
    if basis.points.form != "views":
        read = (columns_read(basis.kernels[k] for k in members) for members in groups.values())
        columns = [set().union(*by_source.values()) for by_source in read]
        if len(groups) == 1 or sum(map(len, columns)) > len(set().union(*columns)):
            return None
    sizes = np.empty(len(basis.kernels), np.intp)
    for members in groups.values():
        sizes[members] = len(members)
    return sizes
