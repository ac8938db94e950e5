"""The data sets of a comparison, each checked once and joined with its part of the arguments."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from mkl_cvx._checks import choice, listing
from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.data.files import Dataset
from mkl_cvx.data.labels import class_codes, class_labels, is_continuous
from mkl_cvx.data.matching import check_index
from mkl_cvx.data.points import Points
from mkl_cvx.data.summaries import refuse_totals
from mkl_cvx.data.tables import count_points
from mkl_cvx.data.views import as_views
from mkl_cvx.kernels.bank import KernelBank, Kernels, is_precomputed
from mkl_cvx.learn.outcomes import Labels
from mkl_cvx.learn.shared import repeated_names

T = TypeVar("T")
# (X, y) or what `read_data` returns, either perhaps followed by its own kernels.
Entry: TypeAlias = (
    Dataset
    | tuple[Dataset, KernelBank | Kernels]
    | tuple[Data, ArrayLike]
    | tuple[Data, ArrayLike, KernelBank | Kernels]
)


@dataclass(frozen=True)
class Case:
    """A data set, with its kernels and its task.

    ``groups`` are positions in ``group_names``, and ``test`` marks a fixed test part.
    """

    X: Data
    y: Labels
    regression: bool
    kernels: KernelBank | Kernels
    own_kernels: bool
    groups: Ints | None
    group_names: pd.Index | None
    ids: pd.Index | None
    test: Bools | None
    notes: tuple[str, ...]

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
    choice("task", task, ("auto", "classification", "regression"))
    data, own = _opened(entry, kernels)
    X, kernels = data.X, own[0] if own else kernels
    n = len(as_views(X, stack=True)) if is_precomputed(kernels) else count_points(X)
    if data.y is None:
        raise ValueError("it has no labels; name them to read_data, as target= or labels=.")
    check_index(X, data.y)
    regression = data.regression if task == "auto" else task == "regression"
    y = _targets(data.y, n) if regression else class_labels(data.y, "compare")
    if not regression:
        class_codes(y, n)
    case = Case(X, y, regression, kernels, bool(own), None, None, data.ids, data.test, data.notes)
    refuse_totals(X)
    known = repeated_names(X) if data.groups is None else data.groups
    if groups is None and known is None:
        return case
    check_index(X, groups, "groups")
    codes, names = _group_codes(known if groups is None else groups, n)
    if groups is not None and known is not None:
        _check_kept_together(_group_codes(known, n), codes)
    return replace(case, groups=codes, group_names=names)


def _opened(entry: Entry, shared: KernelBank | Kernels) -> tuple[Dataset, list[Data]]:
    """An entry's data, and a list of its own kernels, which is empty if it has none."""
    if isinstance(entry, Dataset):
        needs_own = entry.kernels is not None and not is_precomputed(shared)
        return entry, [entry.kernels] if needs_own else []
    parts: list[Data] = list(entry) if isinstance(entry, Sequence) else []
    if len(parts) == 2 and isinstance(parts[0], Dataset):
        return parts[0], parts[1:]
    if len(parts) not in (2, 3) or isinstance(entry, str):
        raise TypeError("give (X, y), (X, y, kernels), or what read_data returns.")
    return Dataset(parts[0], parts[1], regression=_is_real_valued(parts[1])), parts[2:]


def _is_real_valued(y: ArrayLike) -> bool:
    """Whether y is continuous, or holds floats that are whole but too seldom equal for classes."""
    values = np.asarray(y)
    if values.dtype.kind != "f":
        return False
    counts = np.unique(values, return_counts=True)[1]
    return is_continuous(values.ravel()) or bool(len(counts) > 20 and np.median(counts) <= 2)


def _targets(y: ArrayLike, n: int) -> Floats:
    targets: Floats = check_array(y, ensure_2d=False, dtype=float, input_name="y")
    if len(targets) != n:
        raise ValueError(f"y must hold a target for each of the {n} points, got {len(targets)}.")
    return targets[:, 0] if targets.shape[1:] == (1,) else targets


def _group_codes(groups: Data, n: int) -> tuple[Ints, pd.Index]:
    if np.shape(groups) != (n,):
        raise ValueError(
            f"groups must hold one label for each of the {n} points, got shape {np.shape(groups)}."
        )
    codes, names = pd.Series(groups).factorize(sort=True)
    if (codes < 0).any():
        raise ValueError(f"groups has no label at row {codes.argmin()}; give it one of its own.")
    return np.asarray(codes, dtype=np.intp), names


def _check_kept_together(known: tuple[Ints, pd.Index], groups: Ints) -> None:
    codes, names = known
    parted = pd.Series(groups).groupby(codes).nunique().to_numpy() > 1
    if parted.any():
        raise ValueError(
            f"groups parts the rows of {listing(names[parted])}, which share an ID or a group in "
            "the data. Give such rows one group, or else an ID each."
        )
