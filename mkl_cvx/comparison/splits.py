"""The outer splits of each data set, checked so that no test row or group is trained on."""

import copy
from collections.abc import Iterable, Mapping
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from mkl_cvx._checks import integer, listing
from mkl_cvx._typing import Ints
from mkl_cvx.comparison.datasets import Dataset, by_name, naming


class Split(NamedTuple):
    """The positions of the training rows and of the test rows."""

    train: Ints
    test: Ints


def make_splits(cv: Any, data: Mapping[str, Dataset], seed: int) -> dict[str, list[Split]]:
    """The splits of each data set, from one ``cv`` for all of them or a mapping by name."""
    shared = not isinstance(cv, Mapping)
    each = by_name("cv", repeatable(cv, seed) if shared else cv, data)
    splits = {}
    for name, dataset in data.items():
        with naming(name):
            listed = _listed(_splitter(each[name], dataset, seed), dataset)
            splits[name] = [_checked(k, split, dataset) for k, split in enumerate(listed)]
            if not splits[name]:
                raise ValueError("cv gave no splits; a generator of splits can be used only once.")
    if shared:
        _check_own(splits, data)
    return splits


def repeatable(cv: Any, seed: int) -> Any:
    """A form of ``cv`` that gives the same splits each time that it is asked."""
    if isinstance(cv, str):
        raise TypeError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}.")
    if not hasattr(cv, "split"):
        return list(cv) if isinstance(cv, Iterable) else cv
    splitter = copy.deepcopy(cv)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def described(cv: Any, data: Mapping[str, Dataset], seed: int) -> str:
    """The splitters in use, for the record."""
    each = by_name("cv", cv, data)
    used = [_splitter(each[name], dataset, seed) for name, dataset in data.items()]
    return "; ".join(
        dict.fromkeys(repr(s) if hasattr(s, "split") else "given splits" for s in used)
    )


def _splitter(cv: Any, dataset: Dataset, seed: int) -> Any:
    """A number means shuffled folds, stratified if there are classes, that keep groups whole."""
    if cv is None:  # as everywhere in scikit-learn
        return KFold() if dataset.regression else StratifiedKFold()
    if not isinstance(cv, Number):
        return repeatable(cv, seed)
    if dataset.groups is None:
        kind: Any = KFold if dataset.regression else StratifiedKFold
    else:
        kind = GroupKFold if dataset.regression else StratifiedGroupKFold
    return kind(integer("cv", cv, 2), shuffle=True, random_state=seed)


def _listed(cv: Any, dataset: Dataset) -> list[Any]:
    if isinstance(cv, list):
        one_pair = len(cv) == 2 and all(np.isscalar(next(iter(part), 0)) for part in cv)
        return [cv] if one_pair else cv
    groups = () if dataset.groups is None else (dataset.groups,)
    return list(cv.split(np.zeros(len(dataset.y)), dataset.strata, *groups))


def _checked(number: int, split: Any, dataset: Dataset) -> Split:
    if len(split) != 2:
        raise ValueError(f"split {number} must be a pair (train, test) of row positions.")
    train, test = (_positions(number, part, len(dataset.y)) for part in split)
    if len(both := np.intersect1d(train, test)):
        raise ValueError(
            f"split {number} both trains and tests on the rows {listing(both)}; keep them apart."
        )
    if dataset.groups is not None and np.isin(dataset.groups[test], dataset.groups[train]).any():
        raise ValueError(
            f"split {number} has rows of one group on both sides. Give cv as a number of folds, "
            "or as a splitter that knows of groups, such as GroupKFold."
        )
    return Split(train, test)


def _positions(number: int, part: Any, n: int) -> Ints:
    rows = np.asarray(part)
    if rows.dtype == bool and rows.shape == (n,):
        rows = np.flatnonzero(rows)
    if rows.ndim != 1 or rows.size == 0 or rows.dtype.kind not in "iu":
        raise ValueError(
            f"each side of split {number} must hold the positions of some rows, or a mask of {n}."
        )
    if rows.max() >= n or rows.min() < -n:
        raise ValueError(
            f"split {number} names row {np.abs(rows).max()}, but there are {n} rows. Give each "
            "data set its own splits, as cv={name: splits}."
        )
    return rows.astype(np.intp) % n


def _check_own(splits: Mapping[str, list[Split]], data: Mapping[str, Dataset]) -> None:
    """Splits that are the same on data sets of different sizes were made for one of them."""
    seen: dict[bytes, str] = {}
    for name, listed in splits.items():
        rows = np.concatenate([part for split in listed for part in split])
        first = seen.setdefault(rows.tobytes(), name)
        if len(data[first].y) != len(data[name].y):
            raise ValueError(
                f"cv gives the same splits to {first!r}, of {len(data[first].y)} rows, and to "
                f"{name!r}, of {len(data[name].y)}. Give each data set its own, as "
                "cv={name: splits}."
            )
