"""A comparison as one HTML page that needs no other file, script or network."""

import base64
import io
from html import escape
from typing import Any

from matplotlib.figure import Figure

from mkl_cvx import plots
from mkl_cvx.comparison.tables import readable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 60rem; margin: 2rem auto;
       padding: 0 1rem; }
.table { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid #ddd; }
th { border-bottom: 2px solid #888; }
tr > :nth-child(-n+2), .text tr > * { text-align: left; }
img { max-width: 100%; }
summary { cursor: pointer; font-weight: 600; margin: 1rem 0; }
"""


def render(results: Any, summary: Any, settings: dict[str, Any]) -> str:
    """The page."""
    failed = results.loc[results["error"].notna(), ["dataset", "method", "split", "error"]]
    facts = "".join(
        f"<tr><td>{escape(k)}</td><td>{escape(str(v))}</td></tr>" for k, v in settings.items()
    )
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,"><title>MKL comparison</title>',
        f"<style>{_STYLE}</style></head><body><h1>MKL comparison</h1>",
        f"<p>Held-out {escape(str(settings['scoring']))}, as mean ± standard deviation over shared "
        "splits. Each method is paired with the uniform average of the kernels; p is from the "
        "corrected resampled t-test, with Holm's adjustment within a data set.</p>",
        _table(readable(summary)),
    ]
    if len(failed):
        parts += ["<h2>Failed runs</h2>", _table(failed, "text")]
    for dataset, runs in results.groupby("dataset", sort=False):
        parts += [f"<h2>{escape(str(dataset))}</h2>", _picture(runs, str(settings["scoring"]))]
    parts += [
        f"<details><summary>Every run</summary>{_table(results.drop(columns='error'))}</details>",
        f'<h2>Settings</h2><div class="table text"><table>{facts}</table></div></body></html>\n',
    ]
    return "\n".join(parts)


def _table(frame: Any, style: str = "") -> str:
    table = frame.to_html(
        index=False, border=0, na_rep="", float_format="{:.4g}".format, escape=True
    )
    return f'<div class="table {style}">{table}</div>'


def _picture(runs: Any, scoring: str) -> str:
    figure = Figure(figsize=(8, 1.2 + 0.35 * runs["method"].nunique()), layout="constrained")
    plots.comparison(runs, ax=figure.subplots()).set_xlabel(f"held-out {scoring}", parse_math=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120, metadata={"Software": None})
    source = base64.b64encode(image.getvalue()).decode()
    return (
        f'<img alt="The score of each method on each split" src="data:image/png;base64,{source}">'
    )
