"""Folds and samples of points. Points are split, never pairs."""

from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from mkl_cvx._checks import integer
from mkl_cvx._typing import Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.data.settled import Settled

Split: TypeAlias = tuple[Ints, Ints]
CV: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None

_LEAST_OF_A_CLASS = 5
# Scoring is cheap beside training, so a fold that is taken scores up to so many points.
_ALWAYS_SCORED = 2_000
# The most points that the default method's repeated folds hold out, and the least that it needs.
_REPEATED_POINTS, _ENOUGH_SCORED = 1_200, 400


class Effort(NamedTuple):
    """Train on at most so many ``points`` of a fold, and take folds until so many are scored."""

    points: int
    scored: int


def folds(count: int, outcomes: Outcomes, seed: int) -> list[Split]:
    """Shuffled, stratified folds that keep groups whole. Too few points get fewer, or none."""
    # A group goes to one fold whole, as if it were a point of the class of its first row.
    units = pd.factorize(outcomes.index if outcomes.groups is None else outcomes.groups)[0]
    strata = outcomes.strata[np.unique(units, return_index=True)[1]]
    # Two classes must reach every fold; smaller ones are spread as far as they go.
    by_class = not outcomes.regression and outcomes.groups is None
    count = min(count, np.sort(np.bincount(strata))[-2] if by_class else len(strata))
    # These are StratifiedKFold's, whose warnings could only be silenced for every thread.
    rng, fold, dealt = np.random.RandomState(seed), np.empty(len(strata), np.intp), 0
    for stratum, size in enumerate(np.bincount(strata)):
        hand = np.sort(np.arange(dealt, dealt := dealt + size) % count)
        fold[strata == stratum] = rng.permutation(hand)
    # What holds all of a class is never held out, so that every fold's machine knows that class.
    spread = np.unique([outcomes.strata, units], axis=1)
    fold[spread[1, np.bincount(spread[0])[spread[0]] == 1]] = -1
    held_out = fold[units] == np.arange(count)[:, None]
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held_out]
    return [split for split in splits if usable(split, outcomes)]


def auto_folds(count: int, outcomes: Outcomes, seed: int) -> list[Split]:
    """The folds of the default method: as many as it takes for a steady choice.

    With many small classes, a fold holds out two or three points of each, and which ones they are
    moves the weights and the choice of machine. So a small study of that kind is dealt up to three
    times. Any other study needs only the first folds that hold out 400 points.
    """
    n, k = len(outcomes), 0 if outcomes.labels is None else len(outcomes.labels)
    if k >= 10 and n <= 15 * k:
        times = range(np.clip(_REPEATED_POINTS // n, 1, 3))
        return [split for time in times for split in folds(count, outcomes, seed + time)]
    splits = folds(count, outcomes, seed)
    scored = np.cumsum([len(held_out) for _, held_out in splits])
    return splits[: np.searchsorted(scored, _ENOUGH_SCORED) + 1]


def point_splits(cv: CV, data: Settled, counted: Outcomes, seed: int, auto: bool) -> list[Split]:
    """The splits of the points that count. A splitter sees all that were given, and is checked."""
    if cv is None or isinstance(cv, Integral):
        count = 5 if cv is None else integer("cv", cv, 2)
        return (auto_folds if auto else folds)(count, counted, seed)
    splitter, given, splits = check_cv(cv), data.outcomes(), []
    # A splitter that has no use for groups warns of them, and nobody gave those of copies.
    asks = get_routing_for_object(splitter).consumes("split", ["groups"])
    groups = given.groups if asks or data.declared is not None else None
    for number, sides in enumerate(splitter.split(np.zeros(len(given)), given.y, groups)):
        train, held_out = (given.index[np.asarray(side)] for side in sides)
        splits.append(
            within((data.training_rows(number, train, held_out), held_out), counted.index)
        )
    if not splits:
        raise ValueError("cv gave no splits; a generator of splits can be used only once.")
    return [split for split in splits if usable(split, counted)]


def within(split: Split, points: Ints) -> Split:
    """What a split makes of some of the points, which are sorted, in their own numbering."""
    train, held_out = (np.searchsorted(points, side[np.isin(side, points)]) for side in split)
    return train, held_out


def usable(split: Split, outcomes: Outcomes) -> bool:
    """Whether there is something to score, and two classes and groups to learn from."""
    (train, held_out), weights = split, outcomes.weights
    part = outcomes[train[weights[train] > 0]]
    varied = [part.groups, None if part.regression else part.y]
    learnable = len(part) > 1 and all(np.ptp(codes) for codes in varied if codes is not None)
    return learnable and bool(weights[held_out].any())


def thin(splits: list[Split], effort: Effort, outcomes: Outcomes, seed: int) -> list[Split]:
    """The first few splits, with a sample of each side."""
    scored = np.cumsum([len(held_out) for _, held_out in splits])
    return [
        (
            thinned(train, effort.points, outcomes, seed),
            thinned(test, max(effort.scored, _ALWAYS_SCORED), outcomes, seed),
        )
        for train, test in splits[: np.searchsorted(scored, effort.scored) + 1]
    ]


def thinned(points: Ints, size: int, outcomes: Outcomes, seed: int) -> Ints:
    """All the points, or a stratified sample of about ``size`` that leaves out no class."""
    if len(points) <= size:
        return points
    points, strata = np.random.default_rng(seed).permutation(points), outcomes.strata
    points = points[np.argsort(strata[points], kind="stable")]
    strata = strata[points]
    sizes = np.bincount(strata)
    quota = np.maximum(np.round(sizes * size / len(points)), _LEAST_OF_A_CLASS)
    rank = np.arange(len(points)) - (np.cumsum(sizes) - sizes)[strata]
    return np.sort(points[rank < quota[strata]])
