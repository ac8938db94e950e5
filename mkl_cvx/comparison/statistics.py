"""The tests of a comparison: against the baseline on one data set, and by ranks across them.

A method that lacks a score on some split has no mean there, since the splits that it survived may
be the easy ones. It then takes part in no test on that data set, and in none across data sets.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from mkl_cvx._typing import Floats
from mkl_cvx.comparison.grid import labelled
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
    results: pd.DataFrame, baseline: pd.DataFrame, factors: Collection[str] = ()
) -> pd.DataFrame:
    """One row for each data set, combination and method; ``baseline`` has the runs to pair with."""
    keys = ["dataset", "method", *factors]
    reference = {
        (dataset, *levels): (method, runs["score"])
        for (dataset, method, *levels), runs in _grouped(baseline, keys)
    }
    rows: dict[tuple[Hashable, ...], dict[str, Any]] = {}
    families = defaultdict(list)
    for (dataset, method, *levels), runs in _grouped(results, keys):
        scores, (paired_with, paired) = runs["score"], reference[dataset, *levels]
        differences = scores - paired
        tested = method != paired_with and not np.isnan(differences).any()
        sizes = runs.get("n_train_", runs["n_train"]), runs["n_test"]
        rows[dataset, method, *levels] = row = {
            "mean": scores.mean(),
            "std": scores.std(ddof=1) if len(scores) > 1 else np.nan,
            "difference": differences.mean() if tested else np.nan,
            "p_value": corrected_t_test(differences, *sizes) if tested else np.nan,
            "p_holm": np.nan,
            "kernels": runs.get("kernels_", runs["kernels"]).mean(),
            "seconds": runs["seconds"].mean(),
            "splits": int(pd.notna(scores).sum()),
            "failed": int(pd.notna(runs["error"]).sum()),
            "unproved": int(runs["unproved"].sum()),
        }
        families[dataset, *levels].append(row)
    for family in families.values():
        for row, p in zip(family, _adjusted([row["p_value"] for row in family]), strict=True):
            row["p_holm"] = p
    labels = [dict(zip(keys, key, strict=True)) for key in rows]
    return labelled(pd.DataFrame(list(rows.values())), labels)


def _grouped(
    frame: pd.DataFrame, keys: list[str]
) -> Iterator[tuple[tuple[Hashable, ...], dict[str, Any]]]:
    """Each key with its columns as arrays. pandas' groupby is slower, and turns None into NaN."""
    columns, positions = {name: frame[name].to_numpy() for name in frame}, defaultdict(list)
    for position, key in enumerate(zip(*(frame[name].tolist() for name in keys), strict=True)):
        positions[key].append(position)
    for key, rows in positions.items():
        yield key, {name: values[rows] for name, values in columns.items()}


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


def _adjusted(p_values: ArrayLike) -> Floats:
    """By Holm's method. What is NaN is not counted as a test."""
    adjusted = np.array(p_values, dtype=float)
    tested = ~np.isnan(adjusted)
    adjusted[tested] = holm(adjusted[tested])
    return adjusted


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
    for method, other in combinations(scores.columns, 2):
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
