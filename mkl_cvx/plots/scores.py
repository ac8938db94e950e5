"""The runs of a comparison: their scores, and what those cost."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import cycle
from typing import Any, Protocol

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mkl_cvx._checks import choice, listing
from mkl_cvx.plots.canvas import axes, legend_beside, light_grid, literal, plain_log_ticks

COSTS = {"kernels": "kernels kept", "seconds": "seconds to fit and predict"}


class Compared(Protocol):
    """What is read of a `Comparison`, whose package comes after this one."""

    @property
    def results(self) -> pd.DataFrame: ...
    @property
    def summary(self) -> pd.DataFrame: ...
    @property
    def settings(self) -> dict[str, Any]: ...
    @property
    def weights(self) -> pd.DataFrame: ...
    @property
    def view_weights(self) -> pd.DataFrame: ...
    @property
    def grid(self) -> dict[str, list[Hashable]]: ...
    @property
    def ranks(self) -> Any: ...
    @property
    def friedman(self) -> Any: ...
    @property
    def pairwise(self) -> pd.DataFrame: ...


def comparison(result: Compared | pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Each method's score on each split, with the mean and standard deviation if none failed.

    Parameters
    ----------
    result : the result of `compare`, or rows of its ``results``
    ax : Axes, optional

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> found = mkl.compare(mkl.read_data("iris"), ["align", "uniform"], cv=2, C=1)
    >>> ax = mkl.plots.comparison(found)
    """
    results: pd.DataFrame = getattr(result, "results", result)
    check_one_combination(result)
    datasets, labels = list(results["dataset"].unique()), []
    grouped = results.groupby(["dataset", "method"], sort=False)
    ax = axes(ax, height=max(4.8, 1 + 0.2 * grouped.ngroups))
    for row, ((dataset, method), runs) in enumerate(grouped):
        scores, color = runs["score"].dropna(), f"C{datasets.index(dataset) % 10}"
        label = str(method) if len(datasets) == 1 else f"{dataset}: {method}"
        labels.append(literal(label) + ("" if len(scores) == len(runs) else " (failed)"))
        ax.scatter(
            scores, row + np.linspace(-0.15, 0.15, len(scores)), s=14, alpha=0.35, color=color
        )
        if len(scores) == len(runs):
            spread = scores.std() if len(scores) > 1 else 0
            ax.errorbar(scores.mean(), row, xerr=spread, fmt="D", color=color, capsize=3)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel="held-out score")
    light_grid(ax, "x")
    return ax


def tradeoff(
    result: Compared,
    ax: Axes | None = None,
    *,
    against: str = "kernels",
    dataset: str | None = None,
) -> Axes:
    """Each method's mean score against its mean number of kernels, or against its time.

    Parameters
    ----------
    result : the result of `compare`
    ax : Axes, optional
    against : "kernels" or "seconds", default "kernels"
    dataset : str, optional
        One data set, shown with the standard deviation over its splits. By default all are
        averaged, the costs geometrically. A method that failed on any split shown is left out.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> found = mkl.compare(mkl.read_data("iris"), ["align", "uniform"], cv=2, C=1)
    >>> ax = mkl.plots.tradeoff(found, against="seconds")
    """
    choice("against", against, COSTS)
    check_one_combination(result)
    summary = result.summary if dataset is None else rows_of(result.summary, dataset)
    ax, marks, names = axes(ax), [], []
    methods = summary.groupby("method", sort=False)
    for k, ((method, rows), marker) in enumerate(zip(methods, cycle("osD^vPX"), strict=False)):
        if rows[["mean", against]].notna().all(axis=None):
            cost = np.exp(np.log(rows[against]).mean())
            spread = rows["std"].fillna(0).iloc[0] if len(rows) == 1 else None
            style: dict[str, Any] = {"fmt": marker, "color": f"C{k % 10}", "alpha": 0.85}
            marks.append(ax.errorbar(cost, rows["mean"].mean(), spread, capsize=3, **style)[0])
            names.append(method)
    ax.set(xlabel=COSTS[against], ylabel=f"held-out {literal(result.settings['score'])}")
    if marks:
        ax.set_xscale("log")
        ax.set_xlim(ax.dataLim.x0 / 1.7, ax.dataLim.x1 * 1.7)  # room for at least two ticks
        plain_log_ticks(ax.xaxis)
        legend_beside(ax, marks, names)
    light_grid(ax)
    return ax


def check_one_combination(result: Compared | pd.DataFrame) -> None:
    """Refuse the runs of a sweep, whose combinations must not be pooled."""
    if isinstance(result, pd.DataFrame):
        is_sweep = "split" in result and result.duplicated(["dataset", "method", "split"]).any()
    else:
        is_sweep = bool(result.grid)
    if is_sweep:
        raise ValueError(
            "This plot shows one combination of the grid. Choose a level of each factor, as in "
            "found.at(lam=0.1), or use plots.curve."
        )


def rows_of(frame: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """One data set's rows of a comparison's table."""
    if dataset not in (names := list(frame["dataset"].unique())):
        raise ValueError(f"dataset must be one of {listing(names)}; got {dataset!r}.")
    return frame[frame["dataset"] == dataset]
