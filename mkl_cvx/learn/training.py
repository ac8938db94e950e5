"""The kernels between the training points: computed once, and rescaled for each inner fold."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.points import Points
from mkl_cvx.data.preprocessing import Preprocessor
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.tables import take_points
from mkl_cvx.data.views import Views, as_views
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import DEFAULT_MEMORY, check_dense
from mkl_cvx.kernels.bank import (
    BankState,
    KernelBank,
    Kernels,
    as_bank,
    fitted_with,
    is_precomputed,
    read_training,
    screened,
    stored,
)
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Scaling, Shifts
from mkl_cvx.kspace import PointSpace

# From a table's name and some units, to its (m, d) numbers at the m training points that have it,
# and the positions of those among the points of the whole fit.
ColumnReader: TypeAlias = Callable[[str, str], tuple[Floats, Ints]]
# Chooses kernels by looking at the training points.
Design: TypeAlias = Callable[[ColumnReader], Sequence[Kernel]]

# A stack up to this size is kept in memory; a larger one is recomputed in tiles.
STACK_BYTES = DEFAULT_MEMORY / 2


@dataclass(frozen=True, eq=False)
class Training:
    """Kernels between some points, with the statistics of exactly those points.

    No kernel is evaluated until its values are asked for.

    Attributes
    ----------
    X : what ``fit`` got
    options : KernelBank
        The bank as it was given, which says how to standardise, centre and normalise.
    basis : Basis
    index : integer array
        The positions of these points among those of the whole fit.
    """

    X: Data
    options: KernelBank
    basis: Basis
    index: Ints
    _preprocessor: Preprocessor
    _n_missing: dict[str, int]
    _design: Design | None = None
    _memory: float = STACK_BYTES
    _window: Grams | None = None  # a fold's raw kernels, if they are part of the whole's

    @classmethod
    def prepare(
        cls,
        kernels: KernelBank | Kernels,
        X: Data,
        y: Sized,
        rows: Ints | None = None,
        sample: Ints | None = None,
    ) -> "Training":
        """Read some ``rows`` of X. They all teach its columns, but the points are a ``sample``."""
        check_count(len(as_views(X, is_precomputed(kernels))), len(y))
        if sample is None:
            check_held(*[len(y if rows is None else rows)] * 2)
        attached, given, n_missing = read_training(bank := as_bank(kernels), X, rows)
        preprocessor = Preprocessor.of(given, sample)
        basis = Basis.fit(attached, preprocessor)[0]
        return cls(X, bank, basis, np.arange(len(basis.points)), preprocessor, n_missing)

    @classmethod
    def of_fitted(cls, X: Data, bank: KernelBank, basis: Basis) -> "Training":
        """From kernels that are fitted, on points that are preprocessed and have their matrices."""
        return cls(X, bank, basis, np.arange(len(basis.points)), Preprocessor.of(basis.points), {})

    def redesigned(self, design: Design, memory: float = STACK_BYTES) -> "Training":
        """The same points with the kernels of a design, which each fold calls anew."""
        basis = self._designed(design, self._preprocessor, self.index)[0]
        return replace(self, basis=basis, _design=design, _memory=memory, _window=None)

    def split(
        self, train: Ints, held_out: Ints, memory: float = STACK_BYTES
    ) -> tuple["Training", Grams]:
        """Some points with statistics of their own, and the kernels between others and them."""
        preprocessor, index = self._preprocessor.fold(train, held_out), self.index[train]
        window = None
        if self._design is not None:
            basis, others = self._designed(self._design, preprocessor, index)
            cross = basis.between(others, basis.points)
        elif self.refits:
            basis, others = Basis.fit(self.kernels, preprocessor, ready=self.kernels)
            cross = basis.between(others, basis.points)
        else:
            basis = replace(self.basis, points=self.points.take(train))
            window, cross = self.raw.take(train, train), self.raw.take(held_out, train)
        fold = replace(
            self,
            basis=basis,
            index=index,
            _preprocessor=preprocessor,
            _memory=memory,
            _window=window,
        )
        cross = cross.stored(memory)
        return fold, ScaledGrams(cross, fold.scaling.shifts(cross), fold.shifts)

    def columns(self, view: str, units: str) -> Floats:
        """A table's (m, d) numbers in some units, at the m of these points that have it."""
        return _columns(self._preprocessor, self.index, view, units)[0]

    def __len__(self) -> int:
        return len(self.index)

    @property
    def kernels(self) -> list[Kernel]:
        return self.basis.kernels

    @property
    def points(self) -> Points:
        return self.basis.points

    @property
    def tables(self) -> dict[str, TableView]:
        """The views that are tables, as given."""
        views = self._preprocessor.given.views.items()
        return {
            k: view for k, view in views if isinstance(view, TableView) and view.kind == "table"
        }

    @property
    def refits(self) -> bool:
        """Whether a fold has raw values of its own: it has a design, or blanks to fill anew."""
        tables = (part for part in self.points.parts.values() if isinstance(part, TableView))
        return self._design is not None or any(table.imputers for table in tables)

    @cached_property
    def raw(self) -> Grams:
        """The kernels before they are centred and normalised."""
        return stored(self._window or self.basis.training(), self._memory)

    @cached_property
    def bank(self) -> KernelBank:
        """A bank that is fitted on these points."""
        state = BankState(self.basis.trimmed(), self.scaling, self.shifts)
        return fitted_with(self.options, state, self._statistics[2], self._n_missing)

    @property
    def scaling(self) -> Scaling:
        return self._statistics[0]

    @property
    def shifts(self) -> Shifts:
        return self._statistics[1]

    @cached_property
    def grams(self) -> Grams:
        """The centred and normalised kernels."""
        return self.scaling.training(self.raw, self.shifts)

    def times(self, factors: Floats) -> Grams:
        """The same, each multiplied by a non-negative number."""
        return self.scaling.training(self.raw, self.shifts.times(factors))

    def stack(self) -> Floats:
        """Their values, shape (p, n, n)."""
        return self._stored.stack()

    @cached_property
    def semidefinite(self) -> Floats:
        """The same as a `PointSpace` checks and holds them, which serves every C."""
        return PointSpace(self.grams, targets=np.zeros(self.raw.shape[0])).stack

    @cached_property
    def views(self) -> Views:
        """X, in the form of which any rows can be taken."""
        return as_views(self.X, is_precomputed(self.options))

    def rows(self, index: Ints) -> Data:
        """Some rows of X, as X has them."""
        listed = is_precomputed(self.options) and not isinstance(self.X, np.ndarray)
        return take_points(self.views if listed else self.X, index)

    def release(self, budget: float) -> None:
        """Forget the stacks that a method asked for, if they take more bytes than this."""
        if 8 * len(self) ** 2 * len(self.kernels) > budget:
            for name in ("_stored", "semidefinite"):
                vars(self).pop(name, None)

    @property
    def traces(self) -> Floats:
        """The mean diagonal of each kernel."""
        return np.asarray(self._diagonals.mean(axis=1))

    @property
    def view_sizes(self) -> Ints | None:
        return self.bank.view_sizes_

    def scale(self, mu: Floats) -> float:
        """The factor that takes sum_k mu_k K_k to a mean diagonal of 1."""
        size = np.abs(mu @ self._diagonals).mean() or np.abs(self.grams.combine(mu)).max()
        return float(1 / (size or 1.0))

    def view_shares(self, mu: Floats) -> dict[str, float]:
        """Each view's share of sum_k |mu_k| trace(K_k)."""
        sizes = np.abs(mu * self.traces)
        sizes = sizes if sizes.any() else np.abs(mu)
        return {view: float(sizes[k].sum() / sizes.sum()) for view, k in self.bank.groups_.items()}

    def _designed(
        self, design: Design, preprocessor: Preprocessor, index: Ints
    ) -> tuple[Basis, Points]:
        ready, standardize = set(map(id, self.kernels)), self.options.standardize
        kernels = [
            kernel if id(kernel) in ready else kernel.attached(preprocessor.given, standardize)
            for kernel in design(partial(_columns, preprocessor, index))
        ]
        return Basis.fit(kernels, preprocessor, ready=self.kernels)

    @cached_property
    def _statistics(self) -> tuple[Scaling, Shifts, list[str]]:
        """With the names of the indefinite kernels, which a fold does not look for again."""
        center, in_fold = bool(self.options.center), self._preprocessor.in_fold
        indefinite = [] if in_fold else screened(self.basis, self.raw, center)
        return *Scaling.fit(self.raw, center, self.options.normalize), indefinite

    @cached_property
    def _stored(self) -> Grams:
        return self.grams.stored(STACK_BYTES)

    @cached_property
    def _diagonals(self) -> Floats:
        return self.grams.diagonal(np.arange(self.raw.shape[0]))


def _columns(preprocessor: Preprocessor, index: Ints, view: str, units: str) -> tuple[Floats, Ints]:
    given = preprocessor.given
    table = preprocessor.part((view, units), np.zeros(len(given.views[view].kinds), np.intp))
    assert isinstance(table, TableView)
    rows = given.rows[view][preprocessor.train]
    return table.numbers[rows[rows >= 0]], index[rows >= 0]


def check_count(n_points: int, n_outcomes: int) -> None:
    """Require as many entries in y as there are points in X."""
    if n_points != n_outcomes:
        raise ValueError(
            f"y must hold one entry for each of the {n_points} points, got {n_outcomes}."
        )


def check_held(*shape: int) -> None:
    """Refuse Gram matrices that a machine or a method could not hold, and name the remedy."""
    try:
        check_dense(shape)
    except TooLargeError as error:
        raise TooLargeError(
            f"{error} Or set n_landmarks=1000, which approximates both stages in memory linear in "
            "the number of points."
        ) from None
