"""The learned weights: by kernel, by view, by column, and along a path."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._checks import integer
from mkl_cvx.learn.estimator import MKLEstimator
from mkl_cvx.plots.canvas import BLUE, ORANGE, axes, legend_beside, literal
from mkl_cvx.solvers import Path, Solution


def weights(result: Solution | MKLEstimator, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Bars for the kernel weights of largest size; negative ones are orange.

    Parameters
    ----------
    result : Solution, or a fitted estimator
    ax : Axes, optional
    top : int, default 20

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> space = mkl.KSpace.from_data(mkl.read_data("iris"))
    >>> program = mkl.Program(penalty=mkl.L2(0.01))
    >>> mkl.plots.weights(mkl.solve(program, space)).get_title()
    '4 of 10 kernels in use'
    """
    named = (
        result.weights
        if isinstance(result, Solution)
        else _fitted(result).kernel_weights_.to_dict()
    )
    used = sorted((name for name in named if named[name]), key=lambda name: -abs(named[name]))
    shown, ax = used[: integer("top", top)], axes(ax)
    _bars(ax, {name: named[name] for name in shown})
    note = f"; the largest {len(shown)}" if len(shown) < len(used) else ""
    ax.set(xlabel="weight", title=f"{len(used)} of {len(named)} kernels in use{note}")
    return ax


def view_weights(model: MKLEstimator, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Bars for each view's share of the learned kernel, from ``view_weights_``.

    Parameters
    ----------
    model : a fitted estimator
        For the result of `compare`, use `shares`.
    ax : Axes, optional
    top : int, default 20

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> data = mkl.read_data("iris")
    >>> X = mkl.Views({"sepal": data.X.iloc[:, :2], "petal": data.X.iloc[:, 2:]})
    >>> ax = mkl.plots.view_weights(mkl.MKLClassifier(lam=0.01, C=1).fit(X, data.y))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['petal', 'sepal']
    """
    named = dict(_fitted(model).view_weights_)
    shown = sorted(named, key=lambda view: -abs(named[view]))[: integer("top", top)]
    ax = axes(ax, height=1.2 + 0.3 * len(shown))
    bars = _bars(ax, {view: named[view] for view in shown})
    ax.bar_label(bars, fmt="{:.0%}", padding=3)
    ax.margins(x=0.12)
    note = f"; the largest {len(shown)} of {len(named)} views" if len(shown) < len(named) else ""
    ax.set_xlabel(f"share of the learned kernel{note}")
    return ax


def column_weights(model: MKLEstimator, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Bars for the columns with the largest shares of the learned kernel, over all tables.

    Parameters
    ----------
    model : a fitted estimator
    ax : Axes, optional
    top : int, default 20

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> ax = mkl.plots.column_weights(mkl.MKLClassifier().fit(mkl.read_data("iris")), top=2)
    >>> sorted(label.get_text() for label in ax.get_yticklabels())
    ['petal length (cm)', 'petal width (cm)']
    """
    if not (tables := _fitted(model).column_weights_):
        raise ValueError("The model reads no table, so it has no columns; use plots.view_weights.")
    named = {
        f"{column} [{view}]" if len(tables) > 1 else str(column): share
        for view, shares in tables.items()
        for column, share in shares.nlargest(integer("top", top)).items()
    }
    shown = sorted(named, key=lambda column: -named[column])[:top]
    ax = axes(ax, height=1.2 + 0.22 * len(shown))
    bars = _bars(ax, {column: named[column] for column in shown})
    ax.bar_label(bars, fmt="{:.1%}", padding=3)
    ax.margins(x=0.12)
    count = sum(map(len, tables.values()))
    note = f"; the largest {len(shown)} of {count:,} columns" if len(shown) < count else ""
    ax.set_xlabel(f"share of the learned kernel{note}")
    return ax


def path(solutions: Sequence[Solution], ax: Axes | None = None, *, top: int = 8) -> Axes:
    """Each kernel's weight against lam.

    Parameters
    ----------
    solutions : the result of `solve_path`
    ax : Axes, optional
    top : int, default 8
        So many kernels, those that reach the largest weights, are named; the rest are grey.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> space = mkl.KSpace.from_data(mkl.read_data("iris"))
    >>> program = mkl.Program(penalty=mkl.L2(0.01))
    >>> ax = mkl.plots.path(mkl.solve_path(program, space, [1, 0.1, 0.01]))
    """
    ordered, ax = Path(sorted(solutions, key=lambda s: s.program.penalty.lam)), axes(ax)
    lams, mu = ordered.lams, ordered.mu
    used = np.argsort(-np.abs(mu).max(axis=0))[: np.count_nonzero(mu.any(axis=0))]
    lines = [ax.plot(lams, mu[:, k], marker=".")[0] for k in used[: integer("top", top)]]
    for k in used[top:]:
        ax.plot(lams, mu[:, k], color="0.8", linewidth=0.8, zorder=1)
    legend_beside(ax, lines, [ordered[0].names[k] for k in used[:top]])
    ax.set(xscale="log", xlabel="lam", ylabel="weight")
    return ax


def _fitted(model: MKLEstimator) -> MKLEstimator:
    if not isinstance(model, MKLEstimator):
        raise TypeError(
            f"This plot needs a fitted estimator of this package, got a {type(model).__name__}. "
            "For the result of bootstrap or of compare, use plots.shares."
        )
    check_is_fitted(model)
    return model


def _bars(ax: Axes, named: Mapping[str, float]) -> BarContainer:
    values = list(named.values())
    bars = ax.barh(range(len(values)), values, color=[ORANGE if v < 0 else BLUE for v in values])
    ax.set_yticks(range(len(values)), [literal(name) for name in named])
    ax.yaxis.set_inverted(True)
    return bars
