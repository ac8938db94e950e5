"""Shares of the weight, and how far they vary: over resamples, or over a comparison's splits."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from mkl_cvx._checks import choice, integer, listing
from mkl_cvx.plots.canvas import BLUE, axes, legend_beside, light_grid, literal
from mkl_cvx.plots.scores import Compared, check_one_combination, rows_of
from mkl_cvx.uncertainty import Bootstrap


def shares(
    result: Bootstrap | Compared,
    ax: Axes | None = None,
    *,
    by: str | None = None,
    dataset: str | None = None,
    top: int = 10,
    level: float | None = None,
) -> Axes:
    """Bars for the shares of the weight, with a bootstrap's intervals or a dot for each split.

    Parameters
    ----------
    result : the result of `bootstrap` or of `compare`
    ax : Axes, optional
    by : "kernel" or "view", optional
        By default "view" for a bootstrap that has several, and else "kernel".
    dataset : str
        Needed for a comparison that has several.
    top : int, default 10
        So many kernels or views are shown: those with the largest share, under any method.
    level : float in (0, 1), optional
        Of a bootstrap's intervals; by default 0.95.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> data = mkl.read_data("iris")
    >>> X = mkl.Views({"sepal": data.X.iloc[::2, :2], "petal": data.X.iloc[::2, 2:]})
    >>> space = mkl.KSpace.from_data(X, data.y[::2])
    >>> found = mkl.bootstrap(mkl.Program(penalty=mkl.L2(0.1)), space, 20, random_state=0)
    >>> [label.get_text() for label in mkl.plots.shares(found).get_yticklabels()]
    ['petal', 'sepal']
    """
    choice("by", by, (None, "kernel", "view"))
    integer("top", top)
    if isinstance(result, Bootstrap):
        if dataset is not None:
            raise TypeError("dataset is for the result of compare; a bootstrap has one data set.")
        return _over_resamples(result, ax, by, top, 0.95 if level is None else level)
    if not hasattr(result, "results"):
        raise TypeError(
            f"This plot needs the result of bootstrap or of compare, got a {type(result).__name__}."
            " For one solution or model, use plots.weights."
        )
    if level is not None:
        raise TypeError("level is for the result of bootstrap; a comparison has no intervals.")
    return _over_splits(result, ax, by or "kernel", dataset, top)


def _over_resamples(
    found: Bootstrap, ax: Axes | None, by: str | None, top: int, level: float
) -> Axes:
    by = by or ("view" if len(found.views) > 1 else "kernel")
    every = found.by_view(level) if by == "view" else found.by_kernel(level)
    table = every.sort_values(["share", "high"], ascending=False)[:top]
    ax, at = axes(ax, height=1.3 + 0.35 * len(table)), np.arange(len(table))
    ax.barh(at, table["share"], 0.7, color=BLUE, alpha=0.6)
    reach = [table["share"] - table["low"], table["high"] - table["share"]]
    ax.errorbar(table["share"], at, xerr=reach, fmt="o", markersize=4, color="0.15", capsize=3)
    label = f"share of the learned kernel, with {100 * level:g}% intervals"
    if len(table) < len(every):
        label += f"\nthe largest {len(table)} of {len(every)} {by}s"
    if found.n_unproved:
        label += f"\n{found.n_unproved} of {found.n_resamples} resamples are not proved optimal"
    ax.set_xlim(left=0)
    return _labelled(ax, table.index, label)


def _over_splits(found: Compared, ax: Axes | None, by: str, dataset: str | None, top: int) -> Axes:
    check_one_combination(found)
    if dataset is None and len(names := found.results["dataset"].unique()) > 1:
        raise ValueError(f"Weights belong to one data set; give dataset= one of {listing(names)}.")
    rows = found.weights if by == "kernel" else found.view_weights
    if rows.empty:
        raise ValueError("No method of this comparison learned kernel weights.")
    rows = rows if dataset is None else rows_of(rows, dataset)
    table = rows.pivot_table("share", by, ["method", "split"], fill_value=0, sort=False)
    methods = list(rows["method"].unique())
    largest = table.T.groupby("method", sort=False).mean().abs().max().to_numpy()
    table = table.iloc[np.argsort(-largest, kind="stable")[:top]]
    ax = axes(ax, height=1.2 + len(table) * (0.1 + 0.12 * len(methods)))
    order, height, bars = list(found.results["method"].unique()), 0.8 / len(methods), []
    for k, method in enumerate(methods):
        at = np.arange(len(table)) - 0.4 + (k + 0.5) * height
        values = table.loc[:, table.columns.isin([method], level="method")].to_numpy()
        color = f"C{order.index(method) % 10}"
        bars.append(ax.barh(at, values.mean(axis=1), height, color=color, alpha=0.6))
        ax.scatter(values.ravel(), np.repeat(at, values.shape[1]), s=5, color="0.2", linewidths=0)
    legend_beside(ax, bars, methods)
    return _labelled(ax, table.index, "share of the weights")


def _labelled(ax: Axes, names: pd.Index, label: str) -> Axes:
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel=label)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    light_grid(ax, "x")
    return ax
