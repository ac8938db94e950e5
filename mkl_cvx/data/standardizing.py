"""Standardise numeric columns, as they are, as ranks or after logarithms. Blanks stay blank."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.execution import spans

T = TypeVar("T", bound=np.generic)

# Columns as they came; with mean 0 and variance 1; and that after ranks, or after logarithms.
UNITS = ("given", "standard", "ranks", "unskewed")

# Ranks are interpolated between at most this many quantiles of each column.
_QUANTILES = 1000
# A column is skewed if its standardised third moment is beyond this, on either side.
_SKEWED = 2.0
# The shape of the columns is learned from at most this many rows.
_ROWS = 2000
_BISECTIONS = 6


@dataclass(frozen=True)
class Logarithms:
    """x -> sign(u) log(1 + |u|) with u = (x - origin) / width, for the columns at ``positions``.

    The origin is the column's end on its short side, and the width makes it symmetric. So counts
    become about log(1 + x) and intensities about log(x), whatever their unit and offset. Past the
    origin, where only new points lie, it goes on rising.
    """

    positions: Ints
    origin: Floats
    width: Floats

    @classmethod
    def fit(cls, numbers: Floats, columns: Ints) -> "Logarithms":
        """Learn from those of some columns that are skewed."""
        sample = sample_rows(numbers).take(columns, axis=1)
        skewness = _skewness(sample)
        chosen = np.abs(skewness) > _SKEWED
        positions, sign = columns[chosen], np.sign(skewness[chosen])
        origin = sign * np.fmin.reduce(sign * numbers.take(positions, axis=1), axis=0)
        u = sign * (sample.compress(chosen, axis=1) - origin)
        largest = np.fmax.reduce(u, axis=0)
        u /= largest
        # The width lies between the least and the greatest distance from the origin.
        least = np.where(u > 1e-30, u, 1.0).min(axis=0)
        low, high, coarse = np.log(least), np.zeros(len(least)), u.astype(np.float32)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            skewed = _skewness(np.log1p(coarse * np.exp(-middle, dtype=np.float32))) > 0
            low, high = np.where(skewed, low, middle), np.where(skewed, middle, high)
        graded = least < 1  # a column of two values has no shape to mend
        width = largest * np.exp((low + high) / 2)
        return cls(positions[graded], origin[graded], width[graded])

    def __call__(self, numbers: Floats) -> Floats:
        """A copy of an (n, d) matrix with those columns replaced."""
        u = (numbers.take(self.positions, axis=1) - self.origin) / self.width
        out = numbers.copy()
        out[:, self.positions] = np.copysign(np.log1p(np.abs(u)), u)
        return out


@dataclass(frozen=True)
class Ranks:
    """x -> its mid-rank among the training values, from 0 to 1, for the columns at ``positions``.

    Each row of ``quantiles`` holds evenly spaced order statistics of one column. Between them the
    rank is interpolated, and beyond them it is constant.
    """

    positions: Ints
    quantiles: Floats

    @classmethod
    def fit(cls, numbers: Floats, columns: Ints) -> "Ranks":
        """Learn from some columns."""
        ordered = np.sort(numbers.T[columns])  # blanks come last
        last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=1) - 1, 0)
        places = np.outer(last, np.linspace(0, 1, np.clip(len(numbers), 2, _QUANTILES)))
        quantiles = np.take_along_axis(ordered, places.round().astype(np.intp), axis=1)
        return cls(columns, np.nan_to_num(quantiles))

    def __call__(self, numbers: Floats) -> Floats:
        """A copy of an (n, d) matrix with those columns replaced."""
        Q, columns = self.quantiles, numbers.T[self.positions]
        # Equal quantiles share the mean of the first and the last of their places.
        places, steps = np.linspace(0, 1, Q.shape[1]), Q[:, 1:] > Q[:, :-1]
        first, last = np.zeros(Q.shape), np.ones(Q.shape)
        first[:, 1:] = np.maximum.accumulate(places[1:] * steps, axis=1)
        last[:, -2::-1] = 1 - np.maximum.accumulate(places[1:] * steps[:, ::-1], axis=1)
        for column, quantiles, ranks in zip(columns, Q, (first + last) / 2, strict=True):
            column[:] = np.interp(column, quantiles, ranks)
        out = numbers.copy()
        out[:, self.positions] = columns.T
        return out


@dataclass(frozen=True)
class Standardizer:
    """(x - mean) / scale for each column, after any ``transform``."""

    mean: Floats
    scale: Floats
    transform: Logarithms | Ranks | None = None

    @classmethod
    def fit(cls, numbers: Floats, columns: Ints, units: str) -> tuple["Standardizer", Floats]:
        """Learn from some columns of an (n, d) matrix, and return it in those units too."""
        transform: Logarithms | Ranks | None = None
        if units != "standard":
            transform = (Ranks if units == "ranks" else Logarithms).fit(numbers, columns)
            numbers = transform(numbers)
        mean, spread = moments(numbers)[:2]
        chosen = np.isin(np.arange(len(mean)), columns)
        step = cls(mean * chosen, np.where(chosen & (spread > 0), spread, 1.0))
        return replace(step, transform=transform), step(numbers)

    def __call__(self, numbers: Floats) -> Floats:
        """A standardised copy of an (n, d) matrix."""
        out = (numbers if self.transform is None else self.transform(numbers)) - self.mean
        out /= self.scale
        return out

    def only(self, columns: Bools) -> "Standardizer":
        """With nothing that was learned from the other columns."""
        if (transform := self.transform) is not None:  # its arrays have a row for each position
            kept = columns[transform.positions]
            transform = type(transform)(*(array[kept] for array in vars(transform).values()))
        mean, scale = np.where(columns, self.mean, 0.0), np.where(columns, self.scale, 1.0)
        return Standardizer(mean, scale, transform)


def moments(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's mean, standard deviation and number of values."""
    found = np.empty((3, X.shape[1]))
    for j in strips(X):
        mean, centred, count = _centred(X[:, j])
        found[:, j] = mean, _spread(mean, centred, count), count
    return found[0], found[1], found[2]


def filled_with(X: Floats, values: Floats | float) -> Floats:
    """A copy with values in place of NaN. Choosing by an irregular mask is much slower."""
    out = np.fmin(X, values)
    return np.fmax(X, out, out=out)


def sample_rows(X: NDArray[T], most: int = _ROWS) -> NDArray[T]:
    """All rows of a short table, or a fixed random sample of a long one."""
    if len(X) <= most:
        return X
    return X[np.sort(np.random.default_rng(0).choice(len(X), most, replace=False))]


def strips(X: Floats) -> list[slice]:
    """Some columns at a time, so that what is computed from them stays in cache."""
    return spans(X.shape[1], max(64, 2**16 // len(X)))


def _centred(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's mean, the deviations with 0 for blanks, and the number of its values."""
    count = len(X) - np.isnan(X).sum(axis=0, dtype=X.dtype)
    mean = filled_with(X, 0).sum(axis=0) / np.maximum(count, 1)
    return mean, filled_with(X - mean, 0), count


def _spread(mean: Floats, centred: Floats, count: Floats) -> Floats:
    """The standard deviations; 0 where that is only rounding."""
    spread = np.sqrt(np.einsum("nd,nd->d", centred, centred) / np.maximum(count, 1))
    return np.asarray(spread * (spread > 1e-13 * np.abs(mean)))


def _skewness(X: Floats) -> Floats:
    found = np.empty(X.shape[1])
    for j in strips(X):
        mean, centred, count = _centred(X[:, j])
        spread = _spread(mean, centred, count)
        centred /= np.where(spread > 0, spread, np.inf)
        found[j] = np.einsum("nd,nd,nd->d", centred, centred, centred) / np.maximum(count, 1)
    return found
