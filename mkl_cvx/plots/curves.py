"""A sweep's scores and costs against one of its factors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from matplotlib.transforms import ScaledTranslation

from mkl_cvx._checks import choice
from mkl_cvx._typing import Floats
from mkl_cvx.plots.canvas import legend_beside, light_grid, literal, plain_log_ticks
from mkl_cvx.plots.scores import COSTS, Compared

MEASURES = ("score", "seconds", "kernels")

_FACTORS = {"n_train": "training points", "n_pairs": "pairs sampled"}
# Methods differ in marker as well as colour, so that a print in grey tells them apart.
_MARKERS, _DASHES = "osD^vPX", ("-", "--", ":", "-.")
# What fits: panels side by side, and the ticks and the letters of their labels under one panel.
_PANELS_ACROSS, _MOST_TICKS, _UPRIGHT_LETTERS = 3, 7, 24
# Values that span this ratio or more get a logarithmic axis.
_WIDE = 8


def curve(
    result: Compared,
    x: str | None = None,
    y: str = "score",
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """Each method's mean over the splits against a factor, in a panel for each data set.

    A bar shows one standard deviation; for a cost, it ends at the least value. Other factors give
    a line for each of their levels; fix them with ``result.at``. A method that has no use for x is
    a flat line without markers, and a level at which a run failed is a gap.

    Parameters
    ----------
    result : the result of `compare` with a ``grid``
    x : str, optional
        The factor; by default the first. "n_train" is drawn at the mean numbers of rows.
    y : "score", "seconds", "kernels" or a listed scorer, default "score"
    ax : Axes, or one for each data set, optional

    Returns
    -------
    Axes, or an array of them if there are several data sets

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> grid = {"n_train": [15, 30, None]}
    >>> found = mkl.compare(mkl.read_data("iris"), ["uniform"], cv=2, C=1, grid=grid)
    >>> mkl.plots.curve(found, x="n_train").lines[0].get_xdata().tolist()
    [15.0, 30.0, 75.0]
    """
    if not getattr(result, "grid", None):
        raise ValueError('curve needs a sweep, such as compare(..., grid={"lam": [0.1, 0.01]}).')
    x = next(iter(result.grid)) if x is None else x
    choice("x", x, result.grid)
    choice("y", y, [*MEASURES, *result.settings["scorers"]])
    datasets = result.results.groupby("dataset", sort=False)
    if ax is None:
        from matplotlib import pyplot

        ax = panels(pyplot.figure(), datasets.ngroups)
    axes = np.array(ax, dtype=object).ravel()
    if len(axes) != datasets.ngroups:
        raise ValueError(f"ax must hold axes for each of the {datasets.ngroups} data sets.")
    label = COSTS.get(y) or f"held-out {literal(result.settings['score'] if y == 'score' else y)}"
    for panel, (name, runs) in zip(axes, datasets, strict=True):
        lines = _draw(panel, result, runs, x, y)
        panel.set(title=literal(name), xlabel=_FACTORS.get(x, literal(x)))
        spec = panel.get_subplotspec()
        if panel is axes[0] or spec is None or spec.is_first_col():
            panel.set_ylabel(label)
    top_right = max(axes, key=lambda a: (round(a.get_position().y1, 3), a.get_position().x1))
    legend_beside(top_right, lines, [line.get_label() for line in lines])
    return axes if len(axes) > 1 else axes[0]


def panels(figure: Figure, count: int) -> list[Axes]:
    """Axes in rows of up to three, on a figure that is sized for them."""
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = -(-count // across)
    figure.set_size_inches(1.7 + 2.5 * across + (count == 1), 0.3 + 2.5 * down)
    figure.set_layout_engine("constrained")
    return [figure.add_subplot(down, across, k + 1) for k in range(count)]


def level_name(factor: str, level: Hashable) -> str:
    """A factor's level as tables and figures write it."""
    if level is None:
        return "all" if factor in _FACTORS else "None"
    return f"{level:.4g}" if isinstance(level, float) else str(level)


def combination_name(levels: Mapping[str, Hashable]) -> str:
    """Such as "lam = 0.1, n_pairs = all"."""
    return ", ".join(f"{name} = {level_name(name, level)}" for name, level in levels.items())


def _draw(ax: Axes, result: Compared, runs: pd.DataFrame, x: str, y: str) -> list[Line2D]:
    """One data set's panel."""
    levels, column = result.grid[x], f"{y}_" if y in result.grid else y
    if x == "n_train":
        sizes = [round(_at(runs, {x: level})["n_train_"].mean()) for level in levels]
        places = _x_axis(ax, x, sizes)
    else:
        places = _x_axis(ax, x, levels)
    order, series, lines = np.argsort(places), list(_series(result, runs, x)), []
    for k, (name, rows, style) in enumerate(series):
        values = pd.DataFrame([_at(rows, {x: levels[j]})[column].to_numpy() for j in order])
        mean, std = values.mean(axis=1, skipna=False), values.std(axis=1)
        low = np.maximum(mean - std, values.min(axis=1)) if y in COSTS else mean - std
        (line,) = ax.plot(places[order], mean, label=name, markersize=4, linewidth=1.3, **style)
        bars = ax.vlines(places[order], low, mean + std, style["color"], linewidth=0.8, alpha=0.6)
        # Shifted by a little on the page, so that the bars do not hide each other.
        shift = (k - (len(series) - 1) / 2) * min(2.0, 10 / len(series))
        moved = ax.transData + ScaledTranslation(shift / 72, 0, ax.figure.dpi_scale_trans)
        line.set_transform(moved)
        bars.set_transform(moved)
        lines.append(line)
    if y in COSTS and runs[column].max() >= _WIDE * runs[column].min() > 0:
        ax.set_yscale("log")
        plain_log_ticks(ax.yaxis)
    ax.margins(x=0.08)
    light_grid(ax)
    return lines


def _series(
    result: Compared, runs: pd.DataFrame, x: str
) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """The name, rows and style of each line: a method, at the other factors that change it."""
    others = {name: levels for name, levels in result.grid.items() if name != x}
    methods = runs.groupby("method", sort=False)
    for k, (method, rows) in enumerate(methods):
        varies = result.settings["varies"][method]
        own = {name: levels if name in varies else levels[:1] for name, levels in others.items()}
        for j, levels in enumerate(product(*own.values())):
            at = dict(zip(own, levels, strict=True))
            shown = combination_name({name: at[name] for name in own if len(own[name]) > 1})
            style = {
                "color": f"C{(k if methods.ngroups > 1 else j) % 10}",
                "marker": _MARKERS[k % len(_MARKERS)] if x in varies else "",
                "linestyle": _DASHES[j % len(_DASHES)],
            }
            yield f"{method}, {shown}" if shown else str(method), _at(rows, at), style


def _at(rows: pd.DataFrame, levels: Mapping[str, Hashable]) -> pd.DataFrame:
    for name, level in levels.items():
        rows = rows[rows[name].isna() if level is None else rows[name] == level]
    return rows


def _x_axis(ax: Axes, factor: str, levels: Sequence[Hashable]) -> Floats:
    """Scale and label the axis, and return each level's place on it."""
    is_number = np.array([isinstance(v, Real) and not isinstance(v, bool) for v in levels])
    numbers = np.array(levels, dtype=object)[is_number].astype(float)
    places = np.arange(len(levels), dtype=float)
    if len(numbers) > 1 and np.isfinite(numbers).all():
        # Numbers stand at their values, and any other levels, such as None, follow in even steps.
        low, high = numbers.min(), numbers.max()
        steps = np.arange(1, len(levels) - len(numbers) + 1) / min(len(numbers) - 1, _MOST_TICKS)
        places[is_number], places[~is_number] = numbers, high + (high - low) * steps
        if high >= _WIDE * low > 0:
            places[~is_number] = high * (high / low) ** steps
            ax.set_xscale("log")
            ax.xaxis.set_minor_locator(NullLocator())
    if len(levels) <= _MOST_TICKS or not is_number.all():
        names = [literal(level_name(factor, level), 16) for level in levels]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"}
        ax.set_xticks(places, names, **slant if len("".join(names)) > _UPRIGHT_LETTERS else {})
    return places
