"""The outer splits of each data set, checked so that no test row or group is trained on."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.utils.metadata_routing import get_routing_for_object

from mkl_cvx._checks import integer, listing
from mkl_cvx._typing import Ints
from mkl_cvx.comparison.cases import Case, by_name, naming

# A number of folds, a splitter, one pair (train, test), or several. scikit-learn asks of a
# splitter only that it has the method `split`.
CV = Any
# Subsets for a regression are stratified by so many quantiles of its first output.
_QUANTILES = 5


class TrainTest(NamedTuple):
    """The positions of the training rows and of the test rows."""

    train: Ints
    test: Ints


def make_splits(
    cv: CV | Mapping[str, CV], cases: Mapping[str, Case], seed: int
) -> tuple[dict[str, list[TrainTest]], str]:
    """The splits of each data set, and the splitters that made them, for the record."""
    shared = not isinstance(cv, Mapping)
    given = by_name("cv", repeatable(cv, seed) if shared else cv, cases)
    if missing := [n for n, case in cases.items() if n not in given and case.test is None]:
        raise ValueError(f"cv has no entry for the data sets {listing(missing)}; add them.")
    splits, used = {}, []
    for name, case in cases.items():
        with naming(name):
            splitter = _splitter(given.get(name), case, seed)
            listed = enumerate(_listed(splitter, case))
            splits[name] = [_checked(number, split, case) for number, split in listed]
            if not splits[name]:
                raise ValueError("cv gave no splits; a generator of splits can be used only once.")
        used.append(repr(splitter) if hasattr(splitter, "split") else "given splits")
        if case.test is not None and not any(case.test[test].any() for _, test in splits[name]):
            warnings.warn(
                f"cv splits only the training part of {name!r}, and its fixed test part is not "
                "used. Leave cv out to score on that part.",
                stacklevel=3,
            )
    if shared and cv is not None:
        _check_own(splits, cases)
    return splits, "; ".join(dict.fromkeys(used))


def folds(count: int, regression: bool, grouped: bool, seed: int) -> CV:
    """Shuffled folds, stratified if there are classes, that keep any groups whole."""
    plain, whole = (KFold, GroupKFold) if regression else (StratifiedKFold, StratifiedGroupKFold)
    return (whole if grouped else plain)(integer("cv", count, 2), shuffle=True, random_state=seed)


def training_subset(split: TrainTest, size: float | None, case: Case, seed: int) -> TrainTest:
    """The split with ``size`` of its training rows: a count, a share, or None for all.

    The subsets of one seed are nested and stratified. They hold whole groups, and so may have fewer
    rows than were asked for.
    """
    train = split.train
    if size is None:
        return split
    if isinstance(size, float) and 0 < size <= 1:
        size = round(size * len(train))
    if integer("n_train", size, 2) > len(train):
        raise ValueError(
            f"n_train is {size}, but a split has {len(train)} training rows. Lower it, or give "
            "shares such as 0.5, or None for all the rows."
        )
    rows = pd.DataFrame({"unit": train if case.groups is None else case.groups[train]})
    if case.regression:
        outputs = pd.Series(case.y[train].reshape(len(train), -1)[:, 0])
        rows["stratum"] = (outputs.rank() - 1) * _QUANTILES // len(train)
    else:
        rows["stratum"] = case.strata[train]
    units = rows.groupby("unit")["stratum"].agg(["first", "size"])
    units = units.sample(frac=1, random_state=np.random.default_rng(seed))
    # Each stratum's units are spread evenly from 0 to 1, so every prefix is stratified.
    sizes = units.groupby("first")["size"]
    place = (sizes.cumsum() - units["size"]) / sizes.transform("sum")
    taken = units["size"].loc[place.sort_values(kind="stable").index].cumsum() <= size
    chosen = rows["unit"].isin(taken.index[taken]).to_numpy()
    if rows["stratum"][chosen].nunique() < 2 - case.regression:
        raise ValueError(f"n_train={size} holds too few whole groups to learn from; raise it.")
    return TrainTest(train[chosen], split.test)


def asks_for_groups(value: object, method: str) -> bool:
    """Whether a splitter or an estimator requests groups, by scikit-learn's metadata routing."""
    try:
        return bool(get_routing_for_object(value).consumes(method, ["groups"]))
    except NotImplementedError:  # as in AdaBoost, which hands nothing on
        return False


def covers(splits: list[TrainTest], n: int) -> bool:
    """Whether each of n rows is in some split."""
    return len(np.unique(np.concatenate([part for split in splits for part in split]))) == n


def repeatable(cv: CV, seed: int) -> CV:
    """A form of ``cv`` that gives the same splits each time that it is asked."""
    if isinstance(cv, str):
        raise TypeError(f"cv must be a number of folds, a splitter or a list of splits: {cv!r}.")
    if not hasattr(cv, "split"):
        return list(cv) if isinstance(cv, Iterable) else cv
    splitter = copy.deepcopy(cv)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def _splitter(cv: CV, case: Case, seed: int) -> CV:
    if cv is None and case.test is not None:
        return [(~case.test, case.test)]
    if not isinstance(cv, Number | None):
        return repeatable(cv, seed)
    count = integer("cv", 5 if cv is None else cv, 2)
    if case.groups is not None and (present := len(set(case.groups[_open_rows(case)]))) < count:
        raise ValueError(
            f"its rows fall into {present} groups, by groups, by their IDs or as copies, and those "
            f"are too few for {count} folds; lower cv."
        )
    return folds(count, case.regression, case.groups is not None, seed)


def _listed(cv: CV, case: Case) -> list[Sequence[ArrayLike]]:
    if isinstance(cv, list):
        one_pair = len(cv) == 2 and all(np.isscalar(next(iter(part), 0)) for part in cv)
        return [cv] if one_pair else cv
    rows = _open_rows(case)
    groups = case.declared if case.groups is None else case.groups
    # A plain splitter warns if it gets groups, and copies alone are no reason for that.
    asks = asks_for_groups(cv, "split") or (case.groups is not None and case.declared is not None)
    extra = [np.asarray(groups)[rows]] if asks and groups is not None else []
    splits = enumerate(cv.split(np.zeros(len(rows)), case.strata[rows], *extra))
    return [[rows[_positions(number, side, len(rows))] for side in s] for number, s in splits]


def _open_rows(case: Case) -> Ints:
    """The rows that may be trained on."""
    return np.arange(len(case.y)) if case.test is None else np.flatnonzero(~case.test)


def _checked(number: int, split: Sequence[ArrayLike], case: Case) -> TrainTest:
    if len(split) != 2:
        raise ValueError(f"split {number} must be a pair (train, test) of row positions.")
    train, test = (_positions(number, part, len(case.y)) for part in split)
    if case.test is not None and case.test[train].any():
        raise ValueError(
            f"split {number} trains on the fixed test part. Leave cv out to use the fixed split, "
            "or pass (data.X, data.y) to do without it."
        )
    return TrainTest(case.training_rows(number, train, test), test)


def _positions(number: int, part: ArrayLike, n: int) -> Ints:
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


def _check_own(splits: Mapping[str, list[TrainTest]], cases: Mapping[str, Case]) -> None:
    """Splits that are the same on data sets of different sizes were made for one of them."""
    seen: dict[bytes, str] = {}
    for name, listed in splits.items():
        rows = np.concatenate([part for split in listed for part in split])
        first = seen.setdefault(rows.tobytes(), name)
        if len(cases[first].y) != len(cases[name].y):
            raise ValueError(
                f"cv gives the same splits to {first!r}, of {len(cases[first].y)} rows, and to "
                f"{name!r}, of {len(cases[name].y)}. Give each data set its own, as "
                "cv={name: splits}."
            )
