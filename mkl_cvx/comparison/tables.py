"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# What pandas leaves unescaped: LaTeX's default fonts print < > | as other signs, and [ or * at
# the start of a row would be read as an option of the line break before it.
_LATEX_SIGNS = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
)
_LATEX_MARKS = {"↑": r"$^{\uparrow}$", "↓": r"$^{\downarrow}$"}
_BOOKTABS = (r"\toprule", r"\midrule", r"\bottomrule")


@dataclass(frozen=True)
class Table:
    """Cells as text, of which the first ``labels`` columns are names and the rest numbers.

    ``bold`` holds the (row, column) of some cells, and ``marks`` an arrow for some. The last
    ``footer`` rows sum up the others, and ``note`` explains the table.
    """

    header: list[str]
    rows: list[list[str]]
    labels: int
    bold: set[tuple[int, int]] = field(default_factory=set)
    marks: dict[tuple[int, int], str] = field(default_factory=dict)
    footer: int = 0
    note: str = ""


def to_csv(frame: Any) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def guard(cell: Any) -> Any:
        risky = (
            isinstance(cell, str)
            and len(cell) > 1
            and cell.lstrip().startswith(("=", "+", "-", "@"))
        )
        return f"'{cell}" if risky and not _NUMBER.fullmatch(cell) else cell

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


def to_latex(table: Table, booktabs: bool) -> str:
    """A tabular environment, with its note as a comment."""

    def dressed(text: str, cell: tuple[int, int] | None = None) -> str:
        text = text.translate(_LATEX_SIGNS)
        mark = _LATEX_MARKS[table.marks[cell]] if cell in table.marks else ""
        return (rf"\textbf{{{text}}}" if cell in table.bold else text) + mark

    # The header is written as a row, since names may repeat and pandas' columns must not.
    frame = pd.DataFrame([table.header, *table.rows]).map(_one_line)
    style = frame.style.hide(axis="index").hide(axis="columns").format(dressed, escape="latex")
    for i, j in table.bold | set(table.marks):
        style.format(partial(dressed, cell=(i, j)), (i + 1, j), escape="latex")
    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    with pd.option_context("styler.latex.environment", None):
        begin, header, *body, end = style.to_latex(column_format=columns, hrules=False).splitlines()
    top, middle, bottom = _BOOKTABS if booktabs else [r"\hline"] * 3
    if table.footer:
        body.insert(-table.footer, middle)
    note = [f"% {_one_line(table.note)}"] if table.note else []
    return "\n".join([begin, top, header, middle, *body, bottom, end, *note, ""])


def _one_line(text: str) -> str:
    return " ".join(text.split())
