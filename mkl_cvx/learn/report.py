"""What a fitted estimator says of its search: ``report_`` and ``cv_results_``."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._typing import Floats
from mkl_cvx.learn.search import Choice, best_of
from mkl_cvx.learn.task import lam_of

_SHOWN_COLUMNS = 5


def results(choices: list[Choice], best: Choice, unit: float) -> dict[str, list[Any]] | None:
    """A row for each single C that was validated. A choice that gave no weights scores -inf."""
    if not (rows := [choice for choice in choices if choice.n_train and np.ndim(choice.C) == 0]):
        return None
    return {
        "method": [repr(row.method) for row in rows],
        "lam": [lam_of(row.method) for row in rows],
        "n_train": [row.n_train for row in rows],
        "machine": [row.machine for row in rows],
        "C": [row.C / unit for row in rows],
        "mean_test_score": [-np.inf if row.merit[0] < best.merit[0] else row.score for row in rows],
    }


def chosen(best: Choice, C: float | Floats) -> str:
    """The first line of a report."""
    method = " ".join(repr(best.method).split())
    method = re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.3g}", method)
    Cs = " to ".join(dict.fromkeys([f"{np.min(C):g}", f"{np.max(C):g}"]))
    return f"Chose {method}, with the {best.machine} machine at C = {Cs}."


def scores(choices: list[Choice], name: str) -> Iterator[str]:
    """The best score of each machine, for each size of fold."""
    for n_train in dict.fromkeys(choice.n_train for choice in choices if choice.n_train):
        own = [choice for choice in choices if choice.n_train == n_train]
        machines, count = dict.fromkeys(choice.machine for choice in own), len(own[0].learned)
        best = [best_of([c for c in own if c.machine == machine]) for machine in machines]
        yield (
            f"Best {name} among {len(own)} choices, over {count} fold{'s' * (count > 1)} with "
            f"{n_train:,} training points: "
            + ", ".join(f"{choice.score:.4f} with {choice.machine}" for choice in best)
            + "."
        )
    solved = {learned for choice in choices for learned in choice.learned}
    if unproved := sum(len(learned.unproved) for learned in solved):
        yield f"{unproved} of the solves behind those scores are not proved."


def largest_columns(column_weights: dict[str, pd.Series]) -> Iterator[str]:
    """A line for each table whose columns do not all weigh the same."""
    for view, shares in column_weights.items():
        if np.ptp(shares) > 0:
            largest = shares[shares > 0].nlargest(_SHOWN_COLUMNS)
            listed = ", ".join(f"{column} {share:.1%}" for column, share in largest.items())
            yield f"Largest column weights in {view!r}: {listed}."
