"""Across data sets: mean ranks, Friedman's test, and Wilcoxon's test on each pair of methods.

Each function takes the mean scores, data sets by methods, with NaN where a method failed.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mkl_cvx._typing import Floats
from mkl_cvx.comparison.statistics import holm

# Means that are equal but for the order of their sums must tie.
_DIGITS = 12
# Up to so many data sets, SciPy tries every choice of signs.
_ENUMERATED = 13


class Friedman(NamedTuple):
    """Friedman's chi-squared statistic, and its p-value if all methods were equally good."""

    statistic: float
    pvalue: float


def by_dataset(summary: Any, column: str) -> Any:
    """A column of a summary as a table of data sets by methods, in their own order."""
    table = summary.pivot(index="dataset", columns="method", values=column)
    return table.reindex(index=summary["dataset"].unique(), columns=summary["method"].unique())


def mean_ranks(scores: Any) -> Any:
    """1 is best; ties share their ranks, and failures come last."""
    ranks = _filled(scores).rank(axis=1, ascending=False)
    return ranks.mean().rename("rank").rename_axis("method")


def friedman_test(scores: Any) -> Friedman:
    """NaN with fewer than two data sets or two methods."""
    table = _filled(scores).to_numpy()
    if min(table.shape) < 2:
        return Friedman(np.nan, np.nan)
    if not np.ptp(table, axis=1).any():
        return Friedman(0.0, 1.0)
    if table.shape[1] == 2:  # SciPy asks for three; for two, the statistic is that of the wins
        a, b = table.T
        return Friedman(*map(float, stats.chisquare([np.sum(a > b), np.sum(a < b)])))
    return Friedman(*map(float, stats.friedmanchisquare(*table.T)))


def pairwise_tests(scores: Any) -> Any:
    """For each pair of methods: the record of the first, and the two-sided signed-rank test."""
    filled, rows = _filled(scores), []
    for method, other in combinations(scores.columns, 2):
        differences = _rounded(filled[method] - filled[other], filled).to_numpy()
        record = [int(np.sum(np.sign(differences) == sign)) for sign in (1, 0, -1)]
        rows.append((method, other, *record, _signed_rank_test(differences)))
    table = pd.DataFrame(rows, columns=["method", "other", "wins", "ties", "losses", "p_value"])
    return table.assign(p_holm=holm(table["p_value"].to_numpy(dtype=float)))


def _signed_rank_test(differences: Floats) -> float:
    """The p-value of `scipy.stats.wilcoxon`."""
    if np.count_nonzero(differences) < 2:
        return 1.0
    if len(differences) > _ENUMERATED:
        return float(stats.wilcoxon(differences).pvalue)
    # Given ties, wilcoxon would rank each of the sign flips anew, which takes a second.
    kept = differences[differences != 0]
    ranks = np.sign(kept) * stats.rankdata(np.abs(kept))
    return float(stats.permutation_test((ranks,), np.sum, permutation_type="samples").pvalue)


def _filled(scores: Any) -> Any:
    """Put each failure further below the scores than any two of them are apart."""
    known = scores.fillna(0).to_numpy()
    return _rounded(scores, scores).fillna(known.min() - 2 * np.ptp(known) - 1)


def _rounded(values: Any, scores: Any) -> Any:
    """Round to 12 decimals, or to 12 digits if every score is tiny, as a squared error can be."""
    largest = np.abs(scores.fillna(0).to_numpy()).max() or 1.0
    return values.round(_DIGITS - min(0, int(np.ceil(np.log10(largest)))))
