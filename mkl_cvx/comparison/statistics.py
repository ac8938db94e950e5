"""The tests of a comparison: against the baseline on one data set, and by ranks across them.

A method that lacks a score on some split has no mean there, since the splits that it survived may
be the easy ones. It then takes part in no test on that data set, and in none across data sets.
"""

import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from mkl_cvx._typing import Floats
from mkl_cvx.comparison.grid import combinations, select, stacked
from mkl_cvx.uncertainty.permutation import holm

LEVEL = 0.05
# Means that are equal but for the order of their sums must tie.
_DIGITS = 12
# Up to so many data sets, SciPy tries every choice of signs.
_ENUMERATED = 13


class Friedman(NamedTuple):
    """Friedman's chi-squared statistic, and its p-value if all methods were equally good."""

    statistic: float
    pvalue: float


def summarize(
    results: pd.DataFrame,
    baseline: pd.DataFrame,
    grid: Mapping[str, Sequence[Hashable]] | None = None,
) -> pd.DataFrame:
    """One row for each data set, combination and method; ``baseline`` has the runs to pair with."""
    summary = stacked(
        (levels, _summary(select(results, levels), select(baseline, levels)))
        for levels in combinations(grid or {})
    )
    order = np.argsort(pd.factorize(summary["dataset"])[0], kind="stable")
    columns = list(dict.fromkeys(["dataset", "method", *summary]))
    return summary.iloc[order].reset_index(drop=True)[columns]


def _summary(results: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for (dataset, method), runs in results.groupby(["dataset", "method"], sort=False):
        scores = runs.set_index("split")["score"]
        reference = baseline[baseline["dataset"] == dataset].set_index("split")["score"]
        differences = (scores - reference).to_numpy()
        tested = method not in set(baseline["method"]) and not np.isnan(differences).any()
        sizes = runs["n_train"].to_numpy(), runs["n_test"].to_numpy()
        rows.append(
            {
                "dataset": dataset,
                "method": method,
                "mean": scores.mean(skipna=False),
                "std": scores.std(skipna=False),
                "difference": differences.mean() if tested else np.nan,
                "p_value": corrected_t_test(differences, *sizes) if tested else np.nan,
                "kernels": runs["kernels"].mean(skipna=False),
                "seconds": runs["seconds"].mean(skipna=False),
                "splits": int(scores.count()),
                "failed": int(runs["error"].count()),
                "unproved": int(runs["unproved"].sum()),
            }
        )
    summary = pd.DataFrame(rows)
    adjusted = summary.groupby("dataset")["p_value"].transform(_adjusted)
    summary.insert(summary.columns.get_loc("p_value") + 1, "p_holm", adjusted)
    return summary


def corrected_t_test(differences: Floats, n_train: Floats, n_test: Floats) -> float:
    """The two-sided p-value of t = mean / sqrt((1/k + n_test/n_train) variance), on k splits.

    Splits share training points, so the plain t-test would be far too sure (Nadeau and Bengio).

    Scores move in steps of one test row, so a few differences are often equal by chance, and then
    say nothing of their variance. All that they show is k equal signs: p = 2 / 2^k.
    """
    k = len(differences)
    if k < 2:
        return np.nan
    size = np.abs(differences).max()
    if size == 0:
        return 1.0
    # The same number of rows is a slightly smaller share of a test part that has one row more.
    if min(np.ptp(differences), np.ptp(differences * n_test) / n_test.max()) <= 1e-9 * size:
        return max(2.0 ** (1 - k), float(np.finfo(float).tiny))
    error = np.sqrt((1 / k + np.mean(n_test / n_train)) * differences.var(ddof=1))
    return float(2 * stats.t.sf(abs(differences.mean()) / error, k - 1))


def _adjusted(p_values: pd.Series) -> pd.Series:
    """By Holm's method. What is NaN is not counted as a test."""
    tested = p_values.dropna().astype(float)
    return pd.Series(holm(tested.to_numpy()), tested.index).reindex(p_values.index)


def by_dataset(summary: pd.DataFrame, column: str) -> pd.DataFrame:
    """A column of a summary as a table of data sets by methods, in their own order."""
    table = summary.pivot(index="dataset", columns="method", values=column)
    return table.reindex(index=summary["dataset"].unique(), columns=summary["method"].unique())


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """From mean scores, data sets by methods. 1 is best, and ties share their ranks."""
    ranks = _complete(scores).rank(axis=1, ascending=False).mean()
    return ranks.reindex(scores.columns).rename("rank").rename_axis("method")


def friedman_test(scores: pd.DataFrame) -> Friedman:
    """NaN with fewer than two data sets or two methods."""
    table = _complete(scores).to_numpy()
    if min(table.shape) < 2:
        return Friedman(np.nan, np.nan)
    if not np.ptp(table, axis=1).any():
        return Friedman(0.0, 1.0)
    if table.shape[1] == 2:  # SciPy asks for three; for two, the statistic is that of the wins
        a, b = table.T
        return Friedman(*map(float, stats.chisquare([np.sum(a > b), np.sum(a < b)])))
    return Friedman(*map(float, stats.friedmanchisquare(*table.T)))


def pairwise_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """For each pair of methods: the record of the first, and the two-sided signed-rank test."""
    scores, rows = _complete(scores), []
    for method, other in itertools.combinations(scores.columns, 2):
        differences = (scores[method] - scores[other]).round(_decimals(scores)).to_numpy()
        record = [int(np.sum(np.sign(differences) == sign)) for sign in (1, 0, -1)]
        rows.append((method, other, *record, _signed_rank_test(differences)))
    table = pd.DataFrame(rows, columns=["method", "other", "wins", "ties", "losses", "p_value"])
    return table.assign(p_holm=_adjusted(table["p_value"]))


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


def _complete(scores: pd.DataFrame) -> pd.DataFrame:
    """The methods that have a mean on every data set."""
    scores = scores.dropna(axis=1)
    return scores.round(_decimals(scores))


def _decimals(scores: pd.DataFrame) -> int:
    """12, or more if every score is tiny, as a squared error can be."""
    largest = np.abs(scores.to_numpy(dtype=float)).max(initial=0) or 1.0
    return _DIGITS - min(0, int(np.ceil(np.log10(largest))))
