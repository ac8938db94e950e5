"""The tables of a comparison, and their text as CSV, Markdown and LaTeX. Names stay text."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from mkl_cvx._checks import integer, listing
from mkl_cvx.comparison.grid import Levels, combinations, select
from mkl_cvx.comparison.statistics import LEVEL, by_dataset, mean_ranks
from mkl_cvx.plots.curves import level_name

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# LaTeX's default fonts print < > | as other signs, and [ or * at the start of a row would be read
# as an option of the line break before it.
_LATEX_SIGNS = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash ", "~": r"\textasciitilde ", "^": r"\textasciicircum "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
)
_LATEX_MARKS = str.maketrans({"↑": r"\uparrow", "↓": r"\downarrow", "†": r"\dagger"})

Cell = tuple[int, int]
# What a wide table's rows or columns stand for: "dataset", "method", or factors of the grid.
Names = str | Sequence[str] | None
Factors = Mapping[str, Sequence[Hashable]]

# Stands in for a data set in the cells that hold the mean ranks.
_RANK = object()


@dataclass(frozen=True)
class Table:
    """Cells as text, of which the first ``labels`` columns are names and the rest numbers.

    Some cells, by row and column, are ``bold`` or have ``marks``. The last ``footer`` rows sum up
    the others, and ``note`` explains the table.
    """

    header: list[str]
    rows: list[list[str]]
    labels: int
    bold: set[Cell] = field(default_factory=set)
    marks: dict[Cell, str] = field(default_factory=dict)
    footer: int = 0
    note: str = ""

    def __str__(self) -> str:
        return str(pd.DataFrame(self.rows, columns=self.header).to_string(index=False))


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
        return " ± ".join(filter(None, (self(mean), self(std)))) or "failed"


def long_table(
    summary: pd.DataFrame, factors: Iterable[str], baseline: str, numbers: Numbers
) -> Table:
    """A row for each row of a summary; without the data set's name, if that column is gone."""
    names = [name for name in ("dataset", *factors, "method") if name in summary]
    kept = summary.get("kernels_", summary["kernels"])
    columns: dict[str, Iterable[str]] = {
        **{_heading(name): [level_name(name, level) for level in summary[name]] for name in names},
        "score": map(numbers.spread, summary["mean"], summary["std"]),
        f"vs {baseline}": (numbers(value, "+") for value in summary["difference"]),
        "p (Holm)": map(_p_value, summary["p_holm"]),
        str(kept.name): (_shown(value, ".1f") for value in kept),
        "seconds": (_shown(value, ".2f") for value in summary["seconds"]),
    }
    columns |= {n: map(str, summary[n]) for n in ("failed", "unproved") if summary[n].any()}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(list(columns), rows, labels=len(names))


def wide_table(
    summary: pd.DataFrame,
    factors: Factors,
    layout: tuple[Names, Names],
    score: str,
    baseline: str,
    numbers: Numbers,
) -> Table:
    """The scores in a ``layout`` of (rows, columns), with the best in bold and the mean ranks."""
    levels = {name: [*summary[name].unique()] for name in ("dataset", "method")} | dict(factors)
    rows, columns = arrange(*layout, {name: len(own) for name, own in levels.items()})
    if len(levels["dataset"]) > 1:
        levels["dataset"] = [*levels["dataset"], _RANK]
    down, across = (
        sorted(combinations({n: levels[n] for n in names}), key=lambda at: _RANK in at.values())
        for names in (rows, columns)
    )
    entries = {
        tuple(at[name] for name in (*rows, *columns)): entry
        for at, entry in _entries(summary, factors, numbers)
    }
    body = [[entries[*row.values(), *column.values()] for column in across] for row in down]
    cells = {(i, len(rows) + j): e for i, line in enumerate(body) for j, e in enumerate(line)}
    lines = [
        [*(_label(name, level) for name, level in row.items()), *(entry.text for entry in line)]
        for row, line in zip(down, body, strict=True)
    ]
    footer = sum(_RANK in row.values() for row in down)
    note = (
        f"Held-out {score}{' in percent' if numbers.percent else ''}: the mean and standard "
        "deviation over the splits, with the best method in bold. An arrow marks a score "
        f"significantly above or below that of {baseline} (corrected resampled t-test, with Holm's "
        f"adjustment within a data set, at the level {LEVEL})."
    )
    if factors:
        note += " Methods are compared within one combination of the factors."
    if summary["unproved"].any():
        counts = (sum(entry.unproved for entry in column) for column in zip(*body, strict=True))
        lines.append(["unproved runs", *[""] * (len(rows) - 1), *map(str, counts)])
        footer += 1
        note += " A dagger marks a score with runs whose weights were not proved optimal."
    titles = (
        ", ".join(f"{n} = " * (n in factors) + _label(n, level) for n, level in column.items())
        for column in across
    )
    header = [*map(_heading, rows), *(title or score for title in titles)]
    bold = {cell for cell, entry in cells.items() if entry.is_best}
    marks = {cell: entry.mark for cell, entry in cells.items() if entry.mark}
    return Table(header, lines, len(rows), bold, marks, footer, note)


class _Entry(NamedTuple):
    """A cell of the wide table."""

    text: str
    is_best: bool
    mark: str = ""
    unproved: int = 0


def _entries(
    summary: pd.DataFrame, factors: Factors, numbers: Numbers
) -> Iterator[tuple[Levels, _Entry]]:
    """Each mean score and, with several data sets, each mean rank."""
    for levels in combinations(factors):
        part = select(summary, levels)
        best = part.groupby("dataset", sort=False)["mean"].transform("max")
        has_rivals = part["method"].nunique() > 1
        for row, top in zip(part.itertuples(), best, strict=True):
            is_best = has_rivals and not np.isnan(row.mean) and numbers(row.mean) == numbers(top)
            arrow = ("↑" if row.difference > 0 else "↓") if row.p_holm < LEVEL else ""
            mark = arrow + ("†" if row.unproved and not np.isnan(row.mean) else "")
            entry = _Entry(numbers.spread(row.mean, row.std), is_best, mark, row.unproved)
            yield {"dataset": row.dataset, "method": row.method, **levels}, entry
        if len(scores := by_dataset(part, "mean")) > 1:
            ranks = mean_ranks(scores)
            for method, rank in ranks.items():
                entry = _Entry(_shown(rank, ".2f"), has_rivals and rank == ranks.min())
                yield {"dataset": _RANK, "method": method, **levels}, entry


def arrange(rows: Names, columns: Names, sizes: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Whatever varies and is in neither list joins the rows, so that nothing is averaged."""
    down, across = (
        [given] if isinstance(given, str) else [*(given or ())] for given in (rows, columns)
    )
    named = [*down, *across]
    if not set(named) <= set(sizes) or len(set(named)) < len(named):
        raise ValueError(
            f"rows and columns must be among {listing(sizes)}, each once; got {listing(named)}."
        )
    rest = [name for name, size in sizes.items() if size > 1 and name not in named]
    if columns is None:
        across = rest[-1:] if "method" in down else ["method"]
    if rows is None:
        down = ["method" if "dataset" in across or "method" not in across else "dataset"]
    down += [name for name in rest if name not in down]
    down = [name for name in down if name not in across]
    if not down:
        raise ValueError(f"The table has no rows; leave one of {listing(across)} out of columns.")
    return sorted(down, key=lambda name: name != "dataset" or name in named), across


def _label(name: str, level: Hashable) -> str:
    return "mean rank" if level is _RANK else level_name(name, level)


def _heading(name: str) -> str:
    return "data set" if name == "dataset" else name


def pairwise_table(pairwise: pd.DataFrame, ranks: pd.Series) -> Table:
    """Methods by methods: the wins, ties and losses of the row, and the adjusted p-value."""
    methods = list(ranks.dropna().sort_values(kind="stable").index)
    rows = [[str(method)] + [""] * len(methods) for method in methods]
    bold = set()
    for pair in pairwise.itertuples():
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


def plain_table(frame: pd.DataFrame, labels: int) -> Table:
    """A DataFrame as it is."""
    cells = frame.map(lambda cell: _shown(cell, ".4g") if isinstance(cell, float) else str(cell))
    return Table(list(map(str, frame.columns)), cells.to_numpy().tolist(), labels)


def to_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def guard(cell: object) -> object:
        if not isinstance(cell, str) or len(cell) < 2 or _NUMBER.fullmatch(cell):
            return cell
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    # A cell is quoted only for the characters that end lines, so write both, then drop the one.
    text = frame.map(guard).rename(columns=guard).to_csv(index=False, lineterminator="\r\n")
    return re.sub(r'("[^"]*")|\r(?=\n)', lambda match: match[1] or "", text)


def to_markdown(table: Table) -> str:
    """A pipe table, and its note."""

    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", _one_line(text))

    header, *body = ([escaped(text) for text in row] for row in (table.header, *table.rows))
    for i, j in table.bold:
        body[i][j] = f"**{body[i][j]}**"
    for (i, j), mark in table.marks.items():
        body[i][j] += f" {mark}"
    rule = ["---"] * table.labels + ["--:"] * (len(header) - table.labels)
    note = f"\n{escaped(table.note)}\n" if table.note else ""
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body)) + note


def to_latex(table: Table, booktabs: bool, math: Iterable[object]) -> str:
    """A tabular environment, with its note as a comment.

    Whatever stands between dollar signs in the names listed in ``math`` is left as it is.
    """
    formulas = [f for name in math for f in re.findall(r"\$[^$]+\$", _one_line(str(name)))]

    def escaped(text: str) -> str:
        parts = re.split(f"({'|'.join(map(re.escape, formulas))})", text) if formulas else [text]
        # A command swallows the spaces after it.
        parts[::2] = [p.translate(_LATEX_SIGNS).replace("  ", r" \space ") for p in parts[::2]]
        return "".join(parts)

    header, *body = (
        [escaped(_one_line(text)) for text in row] for row in (table.header, *table.rows)
    )
    for i, j in table.bold:
        body[i][j] = rf"\textbf{{{body[i][j]}}}"
    for (i, j), mark in table.marks.items():
        body[i][j] += f"$^{{{mark.translate(_LATEX_MARKS)}}}$"
    first, *lines = (" & ".join(row) + r" \\" for row in (header, *body))
    top, middle, bottom = (
        (r"\toprule", r"\midrule", r"\bottomrule") if booktabs else [r"\hline"] * 3
    )
    if table.footer:
        lines.insert(-table.footer, middle)
    columns = "l" * table.labels + "r" * (len(header) - table.labels)
    lines = [rf"\begin{{tabular}}{{{columns}}}", top, first, middle, *lines, bottom]
    note = [f"% {_one_line(table.note)}"] if table.note else []
    return "\n".join([*lines, r"\end{tabular}", *note, ""])


def _shown(value: float, form: str) -> str:
    return "" if pd.isna(value) else format(value, form)


def _p_value(p: float) -> str:
    """Never 0.000, which no test can give."""
    return _shown(p, ".0e" if p < 5e-4 else ".3f")


def _one_line(text: str) -> str:
    return " ".join(text.split())
