"""The critical-difference diagram of a comparison."""

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from mkl_cvx._checks import choice, number
from mkl_cvx._typing import Bools
from mkl_cvx.plots.canvas import BLUE, axes, literal
from mkl_cvx.plots.scores import Compared, check_one_combination

_TESTS = {"wilcoxon": "Wilcoxon-Holm", "nemenyi": "Nemenyi"}


def critical_difference(
    result: Compared, ax: Axes | None = None, *, test: str = "wilcoxon", alpha: float = 0.05
) -> Axes:
    """The methods by mean rank. A bar joins neighbours of which no two differ significantly.

    A method that failed somewhere has no rank, and is left out.

    Parameters
    ----------
    result : the result of `compare`
    ax : Axes, optional
    test : "wilcoxon" or "nemenyi", default "wilcoxon"
        The first reads ``p_holm`` from ``result.pairwise``. Its verdict on two methods does not go
        by their ranks, so a bar can be missing where a method between them differs from one.
        Nemenyi's test draws the critical difference q sqrt(k (k + 1) / (12 N)), for k methods on N
        data sets, where q is the studentised range at the level alpha.
    alpha : float, default 0.05

    References
    ----------
    J. Demšar, "Statistical Comparisons of Classifiers over Multiple Data Sets", JMLR 7, 2006.

    A. Benavoli, G. Corani and F. Mangili, "Should We Really Use Post-Hoc Tests Based on
    Mean-Ranks?", JMLR 17, 2016.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> data = {name: mkl.read_data(name) for name in ("iris", "wine")}
    >>> found = mkl.compare(data, ["align", "uniform"], cv=2, C=1)
    >>> mkl.plots.critical_difference(found).get_title()
    'mean rank on 2 data sets'
    """
    check_one_combination(result)
    choice("test", test, _TESTS)
    number("alpha", alpha, 0, 1, strict=True)
    ranks, n = result.ranks.dropna().sort_values(kind="stable"), result.summary["dataset"].nunique()
    at, k, distance = ranks.to_numpy(), len(ranks), 0.0
    if test == "wilcoxon":
        pairs, differ = result.pairwise, np.zeros((k, k), bool)
        first, second = (ranks.index.get_indexer(pairs[side]) for side in ("method", "other"))
        differ[first, second] = differ[second, first] = pairs["p_holm"] < alpha
    else:
        q = stats.studentized_range.isf(alpha, max(k, 2), np.inf)
        distance = q * np.sqrt(k * (k + 1) / (12 * n))
        differ = np.abs(at[:, None] - at) > distance
    bars = _runs_without_a_difference(differ)

    # The y axis counts lines of text, downwards from the scale.
    top, half = 1 + 0.5 * len(bars), (k + 1) // 2
    ax = axes(ax, height=1.1 + 0.25 * (top + half + bool(distance)))
    edge = 0.04 * max(k - 1, 1)
    for place, (method, rank) in enumerate(ranks.items()):
        left = place < half
        x, y = (1 - edge, top + place) if left else (k + edge, top + k - 1 - place)
        ax.plot([rank, rank, x], [0, y, y], color="0.25", linewidth=1, clip_on=False)
        name = literal(method, 30)
        label = f"{name} ({rank:.2f}) " if left else f" ({rank:.2f}) {name}"
        ax.text(x, y, label, ha="right" if left else "left", va="center")
    for row, (start, stop) in enumerate(bars):
        ax.plot(
            at[[start, stop]], [0.6 + 0.5 * row] * 2, "s-", color=BLUE, lw=4, ms=3, clip_on=False
        )
    if distance:
        ax.plot([1, min(1 + distance, k)], [top + half + 0.3] * 2, "|-", color="0.25")
        ax.text(1, top + half + 0.6, f"critical difference {distance:.2f}", va="top", size="small")

    ax.set(
        xlim=(1 - edge, max(k, 1) + edge),
        ylim=(top + half + (1.3 if distance else -0.4), 0),
        yticks=[],
    )
    ax.set_xticks(range(1, k + 1, 1 + k // 16))
    ax.xaxis.tick_top()
    ax.spines[["left", "right", "bottom"]].set_visible(False)
    ax.set_title(f"mean rank on {n} data set{'s' * (n > 1)}", fontsize="medium")
    friedman = "" if np.isnan(p := result.friedman[1]) else f"Friedman p = {p:.2g}\n"
    ax.set_xlabel(f"{friedman}bars: no difference by {_TESTS[test]} at {alpha:g}", size="small")
    return ax


def _runs_without_a_difference(differ: Bools) -> list[tuple[int, int]]:
    """The first and last place of each longest run of two or more methods in which none differ."""
    runs: list[tuple[int, int]] = []
    for start in range(len(differ)):
        stop = start
        while stop + 1 < len(differ) and not differ[start : stop + 1, stop + 1].any():
            stop += 1
        if stop > (max(start, runs[-1][1]) if runs else start):
            runs.append((start, stop))
    return runs
