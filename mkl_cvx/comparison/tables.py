"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from typing import Any

import pandas as pd

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def to_csv(frame: Any) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def guard(cell: Any) -> Any:
        risky = (
            isinstance(cell, str)
            and len(cell) > 1
            and cell.lstrip().startswith(("=", "+", "-", "@"))
        )
        return f"'{cell}" if risky and not _NUMBER.fullmatch(cell) else cell

    return str(frame.map(guard).rename(columns=guard).to_csv(index=False, lineterminator="\n"))


def readable(summary: Any) -> Any:
    """A summary with every cell as short text."""

    def shown(column: str, form: str) -> list[str]:
        return ["" if pd.isna(value) else format(value, form) for value in summary[column]]

    scores = zip(shown("mean", ".3f"), shown("std", ".3f"), strict=True)
    table = {
        "data set": summary["dataset"],
        "method": summary["method"],
        "score": [" ± ".join(filter(None, pair)) for pair in scores],
        "vs uniform": shown("difference", "+.3f"),
        "p (Holm)": shown("p_holm", ".3f"),
        "kernels": shown("kernels", ".1f"),
        "seconds": shown("seconds", ".2f"),
    }
    return pd.DataFrame(
        table | ({"failed": shown("failed", "d")} if summary["failed"].any() else {})
    )


def to_markdown(table: Any) -> str:
    """A pipe table whose first two columns are users' text."""
    rows = _rows(table, lambda text: re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", text))
    rows.insert(1, ["---"] * 2 + ["--:"] * (len(rows[0]) - 2))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def to_latex(table: Any) -> str:
    """A tabular environment that needs no package."""
    header, *body = _rows(table, lambda text: text.translate(str.maketrans(_LATEX)))
    lines = [rf"\begin{{tabular}}{{ll{'r' * (len(header) - 2)}}}", r"\hline"]
    lines += [" & ".join(header) + r" \\", r"\hline", *(" & ".join(row) + r" \\" for row in body)]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _rows(table: Any, escape: Any) -> list[list[str]]:
    cells = [table.columns, *table.to_numpy()]
    return [[escape(" ".join(str(cell).split())) for cell in row] for row in cells]
