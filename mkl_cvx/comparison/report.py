"""A comparison as one HTML page that needs no other file, script or network."""

import base64
import io
from collections.abc import Iterator, Mapping

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from mkl_cvx import plots
from mkl_cvx.comparison import tables
from mkl_cvx.comparison.grid import combinations
from mkl_cvx.comparison.statistics import LEVEL
from mkl_cvx.plots.curves import MEASURES, level_name, panels
from mkl_cvx.plots.scores import Compared

_TOP = 12
# Up to so many data sets, the section of each starts open.
_OPEN = 3


def page(found: Compared, wide: Mapping[str, tables.Table], notes: Mapping[str, list[str]]) -> str:
    """The page, which opens with the ``wide`` table of each scorer."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mkl_cvx.comparison", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    results, names = found.results, found.results["dataset"].unique()
    labels = ["dataset", "method", *found.grid]
    failed = results.loc[results["error"].notna(), [*labels, "split", "error"]]
    has_ranks = len(names) > 1 and found.summary["method"].nunique() > 1
    return environment.get_template("report.html.jinja").render(
        settings=found.settings,
        level=LEVEL,
        wide=wide.items(),
        notes=[f"{name}: {note}" for name, listed in notes.items() for note in listed],
        unproved=int(results["unproved"].sum()),
        curves=[(x, y, _picture(figure)) for x, y, figure in _curves(found)],
        friedman=_friedman(found) if has_ranks and found.grid else None,
        across=_across(found) if has_ranks and not found.grid and found.ranks.count() > 1 else None,
        datasets=[_section(found, name) for name in names],
        start_open=len(names) <= _OPEN,
        failed=tables.plain_table(failed, labels=failed.shape[1]),
        runs=tables.plain_table(results.drop(columns="error"), labels=len(labels)),
    )


def figures(found: Compared) -> bytes:
    """As PDF, the critical-difference diagram; or with a grid, a page for each curve."""
    document = io.BytesIO()
    with PdfPages(document) as pages:
        for figure in [f for *_, f in _curves(found)] if found.grid else [_rank_figure(found)]:
            pages.savefig(figure, bbox_inches="tight")
    return document.getvalue()


def _curves(found: Compared) -> Iterator[tuple[str, str, Figure]]:
    for x in found.grid:
        for y in MEASURES:
            if y == "score" or found.results.get(f"{y}_", found.results[y]).notna().any():
                figure = Figure()
                plots.curve(found, x, y, panels(figure, found.results["dataset"].nunique()))
                yield x, y, figure


def _friedman(found: Compared) -> tables.Table:
    tests = pd.DataFrame(found.friedman).reset_index(drop=True)
    names = [{x: level_name(x, v) for x, v in at.items()} for at in combinations(found.grid)]
    return tables.plain_table(pd.DataFrame(names).join(tests), labels=len(found.grid))


def _rank_figure(found: Compared) -> Figure:
    figure = Figure(figsize=(8, 1.7 + 0.2 * len(found.ranks)), layout="constrained")
    plots.critical_difference(found, figure.subplots())
    return figure


def _across(found: Compared) -> dict[str, object]:
    figure = Figure(figsize=(8, 3))
    _costs(found, None, *figure.subplots(1, 2, sharey=True, gridspec_kw={"wspace": 0.05}))
    return {
        "friedman": found.friedman,
        "diagram": _picture(_rank_figure(found)),
        "pairwise": tables.pairwise_table(found.pairwise, found.ranks),
        "costs": _picture(figure),
    }


def _section(found: Compared, name: str) -> dict[str, object]:
    summary = found.summary[found.summary["dataset"] == name].drop(columns="dataset")
    table = tables.long_table(summary, found.grid, found.settings["baseline"], tables.Numbers())
    if found.grid:
        return {"name": name, "summary": table, "picture": None, "shares": []}
    runs = found.results[found.results["dataset"] == name]
    height = 0.1 + 0.25 * runs["method"].nunique()
    # A fixed layout, since fitting one to the labels takes most of the time with many data sets.
    figure = Figure(figsize=(8, (height + 3) / 0.77))
    gap = 1.4 / (height + 2.3)
    grid = figure.add_gridspec(2, 2, height_ratios=[height, 2.3], hspace=gap, wspace=0.05)
    above, left = figure.add_subplot(grid[0, :]), figure.add_subplot(grid[1, 0])
    label = f"held-out {found.settings['score']} on each split"
    plots.comparison(runs, above).set_xlabel(label, parse_math=False)
    _costs(found, name, left, figure.add_subplot(grid[1, 1], sharey=left))
    views = _shares(found.view_weights, name, "view")
    return {
        "name": name,
        "summary": table,
        "picture": _picture(figure),
        "shares": [s for s in (views, _shares(found.weights, name, "kernel")) if s],
    }


def _costs(found: Compared, name: str | None, left: Axes, right: Axes) -> None:
    plots.tradeoff(found, right, against="seconds", dataset=name).set_ylabel("")
    right.tick_params(labelleft=False)
    if legend := plots.tradeoff(found, left, against="kernels", dataset=name).get_legend():
        legend.remove()  # that on the right has every method


def _shares(frame: pd.DataFrame, name: str, by: str) -> dict[str, object]:
    """The mean and spread over splits of the largest shares, as kernels or views by methods."""
    rows = frame[frame["dataset"] == name]
    if rows[by].nunique() < 2:
        return {}
    table = rows.pivot_table("share", by, ["method", "split"], fill_value=0, sort=False)
    methods = table.T.groupby("method", sort=False)
    mean, std = methods.mean().T, methods.std().T
    shown = mean.abs().max(axis=1).nlargest(_TOP).index
    return {
        "by": by,
        "count": len(mean),
        "methods": list(mean.columns),
        "largest": mean.abs().max(axis=None),
        "rows": [(key, list(zip(mean.loc[key], std.loc[key], strict=True))) for key in shown],
    }


def _picture(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110, bbox_inches="tight", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
