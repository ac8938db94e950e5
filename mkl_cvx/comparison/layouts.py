"""What the tables of a comparison hold, whichever format they are written in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import integer
from mkl_cvx.comparison.ranking import by_dataset
from mkl_cvx.comparison.statistics import LEVEL
from mkl_cvx.comparison.tables import Table


@dataclass(frozen=True)
class Numbers:
    """How scores are written. As percentages they keep their precision: 0.953 becomes 95.3."""

    digits: int = 3
    percent: bool = False

    def __post_init__(self) -> None:
        integer("digits", self.digits, 2 if self.percent else 0)

    def __call__(self, value: float, sign: str = "") -> str:
        if self.percent:
            return _shown(100 * value, f"{sign}z.{self.digits - 2}f")
        return _shown(value, f"{sign}z.{self.digits}f")

    def spread(self, mean: float, std: float) -> str:
        """Mean ± standard deviation; the mean alone if there was one split."""
        return " ± ".join(filter(None, (self(mean), self(std))))


def long_table(found: Any, numbers: Numbers, dataset: str | None = None) -> Table:
    """A row for each data set and method; or, for one data set, a row for each method."""
    summary, baseline = found.summary, found.settings["baseline"]
    header = ["data set", "method", "score", f"vs {baseline}", "p (Holm)", "kernels", "seconds"]
    header += ["failed"] if summary["failed"].any() else []
    rows = [
        [
            str(row.dataset),
            str(row.method),
            numbers.spread(row.mean, row.std),
            numbers(row.difference, "+"),
            _shown(row.p_holm, ".3f"),
            _shown(row.kernels, ".1f"),
            _shown(row.seconds, ".2f"),
            str(row.failed),
        ][: len(header)]
        for row in summary.itertuples()
        if dataset in (None, row.dataset)
    ]
    skipped = 0 if dataset is None else 1
    return Table(header[skipped:], [row[skipped:] for row in rows], labels=2 - skipped)


def wide_table(found: Any, numbers: Numbers) -> Table:
    """Data sets by methods, with the best in bold, significance marked, and the mean ranks."""
    summary, scores, means = found.summary, found.scores, found.scores.to_numpy()
    score, baseline = found.settings["score"], found.settings["baseline"]
    std, difference, p_holm = (
        by_dataset(summary, column).to_numpy(dtype=float)
        for column in ("std", "difference", "p_holm")
    )
    rows, bold, marks = [], set(), {}
    for i, dataset in enumerate(scores.index):
        rows.append([str(dataset)])
        best = numbers(scores.iloc[i].max())
        for j, mean in enumerate(means[i]):
            if np.isnan(mean):
                rows[i].append("failed")
                continue
            rows[i].append(numbers.spread(mean, std[i, j]))
            if numbers(mean) == best:
                bold.add((i, j + 1))
            if p_holm[i, j] < LEVEL:
                marks[i, j + 1] = "↑" if difference[i, j] > 0 else "↓"
    if len(scores) > 1:
        ranks = found.ranks
        bold |= {(len(rows), int(j) + 1) for j in np.flatnonzero(ranks == ranks.min())}
        rows.append(["mean rank", *(f"{rank:.2f}" for rank in ranks)])
    note = (
        f"Held-out {score}{' in percent' if numbers.percent else ''}: the mean and standard "
        "deviation over the splits, with the best in bold. An arrow marks a score significantly "
        f"above or below that of {baseline} (corrected resampled t-test, with Holm's adjustment "
        f"within a data set, at the level {LEVEL})."
    )
    header = ["data set", *map(str, scores.columns)]
    return Table(header, rows, 1, bold, marks, len(rows) - len(scores), note)


def pairwise_table(found: Any) -> Table:
    """Methods by methods: the wins, ties and losses of the row, and the adjusted p-value."""
    methods = list(found.ranks.sort_values(kind="stable").index)
    rows = [[str(method)] + [""] * len(methods) for method in methods]
    bold = set()
    for pair in found.pairwise.itertuples():
        a, b = methods.index(pair.method), methods.index(pair.other)
        for i, j, wins, losses in ((a, b, pair.wins, pair.losses), (b, a, pair.losses, pair.wins)):
            rows[i][j + 1] = f"{wins}/{pair.ties}/{losses}\np = {pair.p_holm:.2g}"
            if pair.p_holm < LEVEL:
                bold.add((i, j + 1))
    note = (
        "Wins/ties/losses of the row against the column, over the data sets. p is from Wilcoxon's "
        f"signed-rank test, with Holm's adjustment over all pairs, and is in bold below {LEVEL}."
    )
    return Table(["method", *map(str, methods)], rows, 1, bold, note=note)


def plain_table(frame: Any, labels: int) -> Table:
    """A DataFrame as it is."""
    cells = frame.map(lambda cell: _shown(cell, ".4g") if isinstance(cell, float) else str(cell))
    return Table(list(map(str, frame.columns)), cells.to_numpy().tolist(), labels)


def _shown(value: float, form: str) -> str:
    return "" if pd.isna(value) else format(value, form)
