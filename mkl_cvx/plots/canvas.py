"""What all plots share: axes, colours, and users' names as labels."""

from collections.abc import Iterable, Sequence
from typing import Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import Container
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

BLUE, ORANGE = "#0072B2", "#D55E00"


def axes(ax: Axes | None, height: float | None = None) -> Axes:
    """The given axes, or those of a new figure, of a height in inches if one is asked for."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here, so that drawing on given axes needs no back end

    width, usual = pyplot.rcParams["figure.figsize"]
    return pyplot.subplots(figsize=(width, height or usual), layout="constrained")[1]


def literal(name: object, most: int = 50) -> str:
    """A user's name as a label: short, on one line, and never read as mathematics."""
    text, tail = " ".join(str(name).split()), 3 * most // 10
    short = text if len(text) <= most else f"{text[: most - tail - 3]}...{text[-tail:]}"
    return short.replace("$", r"\$")


def legend_beside(ax: Axes, handles: Sequence[Artist | Container], names: Iterable[object]) -> None:
    """A legend to the right of the axes, where it hides nothing."""
    labels = [literal(name) for name in names]
    ax.legend(
        handles, labels, fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )


def light_grid(ax: Axes, axis: Literal["x", "both"] = "both") -> None:
    """Grid lines behind the data."""
    ax.grid(axis=axis, color="0.9")
    ax.set_axisbelow(True)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers: 1, 2, 5, 10, or only the powers of ten."""
    low, high = axis.get_data_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 50 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())
