"""The data sets of a comparison, each checked once and joined with its part of the arguments."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import pandas as pd
from numpy.typing import ArrayLike

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data
from mkl_cvx.data.files import Dataset
from mkl_cvx.data.labels import class_codes
from mkl_cvx.data.outcomes import Labels
from mkl_cvx.data.points import Points
from mkl_cvx.data.settled import Settled, settle
from mkl_cvx.data.views import as_views
from mkl_cvx.kernels.bank import KernelBank, Kernels, is_precomputed

T = TypeVar("T")
# (X, y) or what `read_data` returns, either perhaps followed by its own kernels.
Entry: TypeAlias = (
    Dataset
    | tuple[Dataset, KernelBank | Kernels]
    | tuple[Data, ArrayLike]
    | tuple[Data, ArrayLike, KernelBank | Kernels]
)


@dataclass(frozen=True, eq=False)
class Case(Settled):
    """A data set as `settle` decided it, with its kernels."""

    kernels: KernelBank | Kernels
    own_kernels: bool

    @property
    def strata(self) -> Labels:
        """What a splitter gets as y: for classes, codes that do not depend on their names."""
        return self.y if self.regression else class_codes(self.y, len(self.y))


def prepare(
    datasets: Mapping[str, Entry] | Dataset,
    kernels: KernelBank | Kernels,
    groups: Mapping[str, ArrayLike] | ArrayLike | None,
    task: Mapping[str, str] | str,
) -> dict[str, Case]:
    """The cases by name."""
    if isinstance(datasets, Dataset):
        datasets = {"data": datasets}
    if not isinstance(datasets, Mapping) or not datasets:
        raise TypeError('datasets must map names to data, such as {"sonar": (X, y)}.')
    if not (groups is None or isinstance(groups, Mapping) or len(datasets) == 1):
        raise TypeError("With several data sets, groups must map their names to their groups.")
    groups_of, task_of = by_name("groups", groups, datasets), by_name("task", task, datasets)
    cases = {}
    for name, entry in datasets.items():
        with naming(name):
            cases[name] = _case(entry, kernels, groups_of.get(name), task_of.get(name, "auto"))
    return cases


def notes_on(case: Case) -> list[str]:
    """Sentences on the views that are missing, the cells that are filled, the matrices averaged.

    Points that no kernel can read are refused.
    """
    views = as_views(case.X, is_precomputed(case.kernels))
    return Points.fit(views).notes(views)


def by_name(argument: str, value: T | Mapping[str, T], names: Collection[str]) -> Mapping[str, T]:
    """An argument by data set, from one value for all of them or a mapping for some."""
    if not isinstance(value, Mapping):
        return dict.fromkeys(names, value)
    if unknown := [name for name in value if name not in names]:
        raise ValueError(
            f"{argument} names {listing(unknown)}; the data sets are {listing(names)}."
        )
    return value


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Say in an error which data set it is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if type(error) in (TypeError, ValueError):
            raise type(error)(f"Data set {name!r}: {error}") from None
        error.add_note(f"This is about data set {name!r}.")
        raise


def _case(entry: Entry, kernels: KernelBank | Kernels, groups: ArrayLike | None, task: str) -> Case:
    X, y, own = _opened(entry, kernels)
    kernels = own[0] if own else kernels
    data = settle(X, y, task=task, groups=groups, stack=is_precomputed(kernels), allow_test=True)
    if groups is not None and data.groups is None:  # the estimators must hear that, too
        data = replace(data, declared=pd.RangeIndex(len(data.y)))
    return Case(**vars(data), kernels=kernels, own_kernels=bool(own))


def _opened(entry: Entry, shared: KernelBank | Kernels) -> tuple[Data, Data, list[Data]]:
    """An entry's X and y, and a list of its own kernels, which is empty if it has none."""
    if isinstance(entry, Dataset):
        needs_own = entry.kernels is not None and not is_precomputed(shared)
        return entry, None, [entry.kernels] if needs_own else []
    parts: list[Data] = list(entry) if isinstance(entry, Sequence) else []
    if len(parts) == 2 and isinstance(parts[0], Dataset):
        return parts[0], None, parts[1:]
    if len(parts) not in (2, 3) or isinstance(entry, str):
        raise TypeError("give (X, y), (X, y, kernels), or what read_data returns.")
    return parts[0], parts[1], parts[2:]
