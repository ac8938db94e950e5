"""Kernels on the columns that matter, built from the labels of the training points.

A column's relevance is r2, the share of its variance that the outcomes explain; for a categorical
column, its chi-squared statistic over n. Every fold measures it on its own training points.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import View
from mkl_cvx.kernels import RBF, Kernel, Linear, Overlap
from mkl_cvx.kernels.defaults import on_all_columns, on_one_column
from mkl_cvx.learn.task import Task
from mkl_cvx.learn.training import ColumnReader

# The weight of a column is its r2, or a power of the excess of r2 over what chance would give.
WEIGHTINGS = ("r2", "excess^2", "excess^4")
# So many columns, over all views, also get a kernel of their own.
_SINGLE_COLUMNS = 32
# A view of at most so many categories is multiplied with each other view.
_FEW_CATEGORIES = 32


class Relevance(NamedTuple):
    """For each column of a table: r2 per degree of freedom, and the excess over chance.

    ``promise`` is that excess with a quadratic term, which finds classes that differ in spread.
    """

    r2: Floats
    excess: Floats
    promise: Floats

    @classmethod
    def of(cls, table: TableView, numbers: Floats, outcomes: Outcomes) -> "Relevance":
        if len(outcomes) < 2 or not outcomes.weights.any():
            return cls(*np.zeros((3, len(table.kinds))))
        shares = outcomes.weights / outcomes.weights.sum()
        targets, chance = _weighted_targets(outcomes, shares)
        r2, excess, promise = np.zeros((3, len(table.kinds)))

        Z = _standardized(numbers[:, table.numeric], shares)
        squares = Z * Z
        squares = _standardized(squares - Z * (shares @ (squares * Z)), shares)
        linear, quadratic = (((targets.T @ F) ** 2).sum(axis=0) for F in (Z, squares))
        r2[table.numeric], excess[table.numeric] = linear, linear - chance
        promise[table.numeric] = linear + quadratic - chance * (1 + squares.any(axis=0))

        for k in _categorical(table):
            codes = np.unique(numbers[:, k], return_inverse=True)[1]
            sums = np.array([np.bincount(codes, target) for target in targets.T])
            total = (sums**2 / np.maximum(np.bincount(codes, shares), 1e-300)).sum()
            r2[k] = total / max(codes.max(), 1)
            excess[k] = promise[k] = total - chance * codes.max()
        return cls(r2, excess, promise)

    def weights(self, weighting: str) -> Floats:
        if weighting == "r2":
            return self.r2
        return np.asarray(np.maximum(self.excess, 0) ** int(weighting.removeprefix("excess^")))


@dataclass(frozen=True)
class Tables:
    """The views of a task that have the default kernels, and those of them that are tables."""

    task: Task
    defaults: list[str]
    views: dict[str, TableView]

    @classmethod
    def of(cls, task: Task) -> "Tables":
        training = task._training
        given = training.options.kernels
        if given is not None and not isinstance(given, Mapping):
            return cls(task, [], {})
        defaults = [view for view in training.points.views if view not in (given or ())]
        return cls(task, defaults, {k: v for k, v in training.tables.items() if k in defaults})

    def with_column_kernels(self, ranks: Collection[str]) -> Task:
        """The task with each table as given or as ranks, weighted, and by its best columns."""
        units = {view: "ranks" if view in ranks else "standard" for view in self.views}
        plain = [
            kernel.changed(units=units[view])
            for view, table in self.views.items()
            for kernel in on_all_columns(table, self._name(view))
        ]
        plain += [kernel for kernel in self.task._training.kernels if not kernel.views & {*units}]
        plain += (products := self._interactions(plain))
        if not (self.views or products):
            return self.task

        def design(read: ColumnReader) -> list[Kernel]:
            found = {view: self._relevance(read, view, units[view]) for view in self.views}
            found = {view: own for view, own in found.items() if len(own.r2) > 1}
            weighted = [
                kernel
                for weighting in WEIGHTINGS
                for view, own in found.items()
                for kernel in self._weighted(view, units[view], own.weights(weighting), weighting)
            ]
            return [*plain, *self._single(found, units), *weighted]

        return replace(self.task._redesigned(design), _n_label_free=len(plain))

    def with_both_transforms(self) -> Task:
        """The task with a few kernels on each table as given, and the same on its ranks."""

        def design(read: ColumnReader) -> list[Kernel]:
            kernels: list[Kernel] = []
            for view, units in product(self.numeric, ("standard", "ranks")):
                weights = self._relevance(read, view, units).weights("excess^2")
                for own in (np.ones(len(weights)), weights):
                    kernels += self._weighted(view, units, own, units)
            return kernels

        return self.task._redesigned(design)

    @property
    def numeric(self) -> list[str]:
        """The tables that have numbers."""
        return [view for view, table in self.views.items() if len(table.numeric)]

    def skewness(self, view: str) -> float:
        """The median size of the skewness of a table's numeric columns."""
        numbers = self.task._training.columns(view, "standard")[:, self.views[view].numeric]
        return float(np.median(np.abs((numbers * numbers * numbers).mean(axis=0))))

    def _interactions(self, kernels: list[Kernel]) -> list[Kernel]:
        """Products that let each of a few categories, such as sites, have its own function."""
        points, others = self.task._training.points, set(self.defaults)
        products: list[Kernel] = []
        for view in self.defaults if points.form == "views" else ():
            if _has_few_categories(points.views[view]):
                others.remove(view)
                products += [Overlap().on(None, view) * k for k in kernels if k.view in others]
        return products

    def _name(self, view: str) -> str | None:
        return view if self.task._training.points.form == "views" else None

    def _relevance(self, read: ColumnReader, view: str, units: str) -> Relevance:
        numbers, rows = read(view, units)
        return Relevance.of(self.views[view], numbers, self.task._outcomes[rows])

    def _weighted(self, view: str, units: str, weights: Floats, label: str) -> Iterator[Kernel]:
        """A linear and a Gaussian kernel on the numbers, and the overlap of the categories."""
        table, name = self.views[view], self._name(view)
        kernels: list[tuple[str, Kernel, Ints]] = []
        if total := weights[table.numeric].sum():
            kernels += [
                ("linear", Linear(), table.numeric),
                ("rbf", RBF(0.5 / total), table.numeric),
            ]
        if weights[_categorical(table)].any():
            kernels += [("overlap", Overlap(), _categorical(table))]
        for formula, kernel, columns in kernels:
            placed = kernel.on(None if len(columns) == len(weights) else columns.tolist(), name)
            text = f"{formula}(columns by {label})" + (f"[{name}]" if name else "")
            yield placed.weighted(weights).changed(name=text, units=units)

    def _single(self, found: dict[str, Relevance], units: dict[str, str]) -> Iterator[Kernel]:
        columns = [(view, k) for view, own in found.items() for k in range(len(own.promise))]
        promise = np.concatenate([np.empty(0), *(own.promise for own in found.values())])
        for at in np.sort(np.argsort(-promise.round(12), kind="stable")[:_SINGLE_COLUMNS]):
            view, k = columns[at]
            yield on_one_column(self.views[view], k, self._name(view)).changed(units=units[view])


def weighted_by(kernel: Kernel, weighting: str) -> float:
    """The root of a kernel's total column weight, if it was built with that weighting; else 0."""
    if kernel.column_weights is None or f"(columns by {weighting})" not in kernel.name:
        return 0.0
    return float(np.sqrt(kernel.column_weights[np.asarray(kernel.positions)].sum()))


def _has_few_categories(view: View) -> bool:
    if not isinstance(view, TableView) or view.kind == "sequences" or len(view.numeric):
        return False
    return 1 < sum(map(len, view.categories)) <= _FEW_CATEGORIES


def _categorical(table: TableView) -> Ints:
    return np.setdiff1d(np.arange(len(table.kinds)), table.numeric, assume_unique=True)


def _standardized(F: Floats, shares: Floats) -> Floats:
    """Columns of mean 0 and variance 1; 0 for those that are constant. They were of size 1."""
    F = F - shares @ F
    spread = np.sqrt(shares @ (F * F))
    return np.asarray(F / np.where(spread > 1e-9, spread, np.inf))


def _weighted_targets(outcomes: Outcomes, shares: Floats) -> tuple[Floats, float]:
    """T such that a standardised column z has r2 = ||T'z||^2, and the mean r2 of noise."""
    targets = outcomes.embedding()
    if not outcomes.regression:
        frequencies = shares @ targets
        present = frequencies > 0
        targets = (targets - frequencies)[:, present] / np.sqrt(frequencies[present])
    weighted = shares[:, None] * targets
    return weighted, float((weighted**2).sum())
