"""Folds and samples of points. Points are split, never pairs."""

from functools import partial
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.model_selection import check_cv

from mkl_cvx._checks import integer
from mkl_cvx._typing import Ints
from mkl_cvx.learn.outcomes import Outcomes

Splits: TypeAlias = list[tuple[Ints, Ints]]

_LEAST_OF_A_CLASS = 5


class Effort(NamedTuple):
    """Take so many ``points`` on each side of a fold, and folds until so many are ``scored``."""

    points: int
    scored: int


def point_splits(cv: Any, outcomes: Outcomes, seed: int | None) -> Splits:
    """The folds that a machine can be fitted and scored on. Too few points get fewer, or none."""
    n, groups = len(outcomes), outcomes.groups
    if isinstance(cv, Integral):
        # A group goes to one fold whole, as if it were a point of the class of its first row.
        units = np.arange(n) if groups is None else groups
        strata = outcomes.strata[np.unique(units, return_index=True)[1]]
        sizes = np.sort(np.bincount(strata))
        # Two classes must reach every fold; smaller ones are spread as far as they go.
        enough = len(strata) if outcomes.regression or groups is not None else sizes[-2]
        count = min(integer("cv", cv, 2), enough)
        fold = _deal(strata, count, seed)[units]
        splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    else:
        splitter = check_cv(cv, outcomes.y, classifier=not outcomes.regression)
        given = splitter.split(np.zeros(n), outcomes.y, groups)
        splits = [(np.arange(n)[train], np.arange(n)[held_out]) for train, held_out in given]
    return _usable(splits, outcomes)


def splits_within(splits: Splits, points: Ints, outcomes: Outcomes) -> Splits:
    """What some splits make of a sorted sample of the points, in the sample's own numbering."""
    inside = [[np.flatnonzero(np.isin(points, side)) for side in split] for split in splits]
    return _usable([(train, held_out) for train, held_out in inside], outcomes[points])


def _usable(splits: Splits, outcomes: Outcomes) -> Splits:
    """Drop the splits with nothing to score, or with no two classes or groups to learn from."""

    def learnable(train: Ints) -> bool:
        part = outcomes[train[outcomes.weights[train] > 0]]
        varied = [part.groups] + [part.y] * (not part.regression)
        return len(part) > 1 and all(np.ptp(codes) for codes in varied if codes is not None)

    return [(a, b) for a, b in splits if learnable(a) and outcomes.weights[b].any()]


def thin(splits: Splits, effort: Effort, outcomes: Outcomes, seed: int | None) -> Splits:
    """The first few splits, with a sample of each side."""
    scored = np.cumsum([min(len(held_out), effort.points) for _, held_out in splits])
    sample = partial(thinned, size=effort.points, outcomes=outcomes, seed=seed)
    return [(sample(a), sample(b)) for a, b in splits[: np.searchsorted(scored, effort.scored) + 1]]


def thinned(points: Ints, size: int, outcomes: Outcomes, seed: int | None) -> Ints:
    """All the points, or a stratified sample of about ``size`` that leaves out no class."""
    if len(points) <= size:
        return points
    points = np.random.default_rng(seed or 0).permutation(points[outcomes.weights[points] > 0])
    points = points[np.argsort(outcomes.strata[points], kind="stable")]
    strata = outcomes.strata[points]
    sizes = np.bincount(strata)
    quota = np.maximum(np.round(sizes * size / len(points)), _LEAST_OF_A_CLASS)
    rank = np.arange(len(points)) - (np.cumsum(sizes) - sizes)[strata]
    return np.sort(points[rank < quota[strata]])


def _deal(strata: Ints, count: int, seed: int | None) -> Ints:
    """The folds of StratifiedKFold, whose warnings could only be silenced for every thread."""
    rng, fold, dealt = np.random.RandomState(seed), np.empty(len(strata), np.intp), 0
    for stratum, size in enumerate(np.bincount(strata)):
        hand = np.sort(np.arange(dealt, dealt := dealt + size) % count)
        fold[strata == stratum] = hand if seed is None else rng.permutation(hand)
    return fold
