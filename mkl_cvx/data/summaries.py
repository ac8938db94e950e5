"""Rows that sum up the other rows of a table, and so are no samples."""

import numpy as np
import pandas as pd

from mkl_cvx._typing import Data, Floats

# Among fewer rows, one is often the sum of the others by chance.
_FEWEST = 5
# A designed experiment ends on its centre, but its columns have fewer levels than this.
_LEVELS = 8
# Among more rows, one of means or deviations changes no fit, and is slow to look for.
_MOST = 10_000


@np.errstate(over="ignore", invalid="ignore")
def total(numbers: Floats) -> int | None:
    """The row that is the sum of the others in most columns, if any: the last, or the largest."""
    if len(numbers) < _FEWEST or numbers.size == 0:
        return None
    known = np.isfinite(numbers)
    filled = numbers if known.all() else np.where(known, numbers, 0)
    sums = filled.sum(axis=0)
    for row in (len(numbers) - 1, int(filled.sum(axis=1).argmax())):
        own = filled[row]
        rounding = np.where((own % 1 == 0) & (sums % 1 == 0), 0, 1e-3 * np.abs(own))
        agree = (np.abs(sums - 2 * own) <= rounding) & (own != 0)
        if agree.sum() < 2:  # one column of skewed values can add up so by chance
            continue
        terms = np.count_nonzero(filled, axis=0)
        agree &= terms >= _FEWEST
        if agree.sum() > (known[row] & (terms > 0)).sum() / 2:
            # Small integers of both signs often add up to one of their number.
            others = np.delete(numbers[:, agree], row, axis=0)
            stands_out = (np.abs(own[agree]) > np.nanmax(np.abs(others), axis=0)).any()
            if stands_out or (own[agree] % 1 != 0).sum() >= 2:
                return row
    return None


@np.errstate(over="ignore", invalid="ignore")
def statistic(numbers: Floats) -> int | None:
    """One of the last rows, if it is the mean or the deviation of those above in most columns."""
    n = len(numbers)
    for row in range(max(n - 3, _LEVELS), n) if n <= _MOST else ():
        above = pd.DataFrame(numbers[:row, :200])
        above = above.where(np.isfinite(above)).loc[:, above[:1000].nunique() >= _LEVELS]
        own, spread = numbers[row, above.columns], above.std()
        low, high = above.min(), above.max()
        if (abs(low + high - 2 * own) <= (high - low) / (row - 2)).all():
            continue  # the centre of a design with many levels, such as a Latin hypercube
        for value, within in ((above.mean(), 0.002), (spread, 0.01), (above.std(ddof=0), 0.01)):
            if (abs(value - own) <= within * spread).sum() > max(2, len(own) / 2):
                return row
    return None


def refuse_totals(X: Data) -> None:
    """Refuse a DataFrame with a row that is the sum of the others."""
    if isinstance(X, pd.DataFrame):
        numbers = X.select_dtypes("number", "complex").to_numpy(float, na_value=np.nan)
        if (row := total(numbers)) is not None:
            label = X.index[[row]].tolist()[0]
            raise ValueError(
                f"Row {label!r} of X seems to hold totals, as it is the sum of the others. It is "
                f"no sample, so leave it out of X and y, as with X.drop(index={label!r})."
            )
