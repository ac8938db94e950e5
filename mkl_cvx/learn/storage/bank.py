"""The learned kernel, to and from the schema: its kernels, and what they read of each view."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.blanks import Imputer
from mkl_cvx.data.matrix_view import MatrixView
from mkl_cvx.data.points import Points, Source
from mkl_cvx.data.standardizing import Logarithms, Ranks, Standardizer
from mkl_cvx.data.table_view import TableView
from mkl_cvx.data.view import Matrix, View
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.kernels.functions.algebra import Composite, Kernel
from mkl_cvx.kernels.functions.base import columns_read
from mkl_cvx.kernels.grams import ScaledGrams, Scaling, Shifts
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.storage import settings
from mkl_cvx.learn.storage.archive import Record
from mkl_cvx.learn.storage.settings import record_of

# The attribute in which a kernel keeps what it learned from the training points.
_LEARNED = {
    "kernel.Cosine": "weights",
    "kernel.Spectrum": "vocabulary",
    "kernel.FromDistances": "scale",
}
_MATRIX = "has labels columns signature names asymmetry"
_IMPUTER = "columns mean loadings noise low high idle donors"


def describe_kernel(kernel: Combination) -> Record:
    """The kernels in use, with their weights and the statistics that centre and scale them."""
    return {
        "bank": describe_bank(kernel.basis),
        "weights": kernel.mu,
        "scaling": record_of(kernel.scaling, "center normalize grand_mean trace_factor floor"),
        "offsets": kernel.shifts[0],
        "factors": kernel.shifts[1],
    }


def restore_kernel(record: Record) -> Combination:
    """The inverse of `describe_kernel`."""
    basis, scaling = restore_bank(record["bank"]), Scaling(**record["scaling"])
    shifts, p = np.stack([record["offsets"], record["factors"]]), len(basis.kernels)
    by_kernel = (record["weights"], scaling.grand_mean, scaling.trace_factor, scaling.floor)
    if shifts.shape != (2, p, len(basis.points)) or any(a.shape != (p,) for a in by_kernel):
        raise ValueError("its arrays do not fit its kernels")
    return Combination(basis, scaling, shifts, record["weights"])


def view_shares(kernel: Combination) -> dict[str, float]:
    """Each view's share of sum_k |mu_k| trace(K_k), for a file that does not state them."""
    if kernel.basis.points.stack:
        return {"all": 1.0}
    shifts = Shifts(kernel.shifts)
    grams = ScaledGrams(kernel.basis.training(), shifts, shifts)
    sizes = np.abs(kernel.mu * grams.diagonal(np.arange(grams.shape[0])).sum(axis=1))
    shares = sizes / (sizes.sum() or 1)
    return {view: float(shares[k].sum()) for view, k in kernel.basis.groups.items()}


def describe_bank(basis: Basis) -> Record:
    """Some kernels, and no more of the training points than they read."""
    kernels, points = [_describe_function(k) for k in basis.kernels], basis.trimmed().points
    views = [_describe_view(points, name) for name in points.views]
    return {"input": points.form, "views": views, "kernels": kernels}


def restore_bank(record: Record) -> Basis:
    """The inverse of `describe_bank`."""
    parts: dict[Source, View] = {}
    rows = {}
    for view in record["views"]:
        name, present = view["name"], view["present"]
        if "matrix" in view:
            own: dict[str, View] = {"given": _restore_matrix(view["kind"], view["matrix"])}
        else:
            table = _restore_table(view["kind"], view["table"])
            own = {each["transform"]: _restore_features(table, each) for each in view["features"]}
            own = own or {"given": table}
        parts |= {(name, units): part for units, part in own.items()}
        if present is not None:
            rows[name] = np.where(present, np.cumsum(present) - 1, -1)
            if any(len(part) != present.sum() for part in own.values()):
                raise ValueError("its training points do not fit their table")
    kernels = [_restore_function(kernel) for kernel in record["kernels"]]
    for source, positions in columns_read(kernels).items():
        if source not in parts or not positions <= set(range(len(parts[source].kinds))):
            raise ValueError("its kernels read columns that it lacks")
    return Basis(kernels, Points(record["input"], parts, rows)).trimmed()


def _describe_function(kernel: Kernel) -> Record:
    record: Record = settings.describe(kernel)
    if isinstance(kernel, Composite):
        return record | {"parts": tuple(_describe_function(part) for part in kernel.parts)}
    assert kernel.source is not None
    if attribute := _LEARNED.get(record["type"]):
        record["learned"] = getattr(kernel, attribute)
    return record | {"reads": {"view": kernel.source[0], "transform": kernel.source[1]}}


def _restore_function(record: Record) -> Kernel:
    kernel: Kernel = settings.restore(record)
    if isinstance(kernel, Composite):
        return kernel.changed(parts=tuple(_restore_function(part) for part in record["parts"]))
    if attribute := _LEARNED.get(record["type"]):
        kernel = kernel.changed(**{attribute: record["learned"]})
    return kernel.changed(source=(record["reads"]["view"], record["reads"]["transform"]))


def _describe_view(points: Points, name: str) -> Record:
    view, used = points.views[name], name in points.rows
    record = {"name": name, "kind": view.kind, "present": points.has(name) if used else None}
    if isinstance(view, MatrixView):
        return record | {"matrix": _describe_matrix(view, used)}
    parts = {
        units: part
        for (of, units), part in points.parts.items()
        if of == name and isinstance(part, TableView)
    }
    features = [_describe_features(units, part) for units, part in parts.items() if used]
    return record | {"table": _describe_table(list(parts.values())), "features": features}


def _describe_table(parts: list[TableView]) -> Record:
    """Each part knows the categories of the columns that it reads."""
    table = parts[0]
    return {
        "n_columns": len(table.kinds),
        "names": table.names,
        "non_numeric": [
            {
                "column": k,
                "kind": kind,
                "categories": max((p.categories[k] for p in parts), key=len),
            }
            for k, kind in enumerate(table.kinds)
            if kind != "number"
        ],
        "empty": list(table.empty),
        "flat": table.flat,
        "sparse": table.sparse,
    }


def _restore_table(kind: str, table: Record) -> TableView:
    """With no points."""
    d = table["n_columns"]
    kinds = ["number"] * d
    categories: list[list[Any]] = [[]] * d
    for each in table["non_numeric"]:
        kinds[each["column"]], categories[each["column"]] = each["kind"], each["categories"]
    none = (sparse.csr_array if table["sparse"] else np.empty)((0, d))
    return TableView(
        kind, table["names"], kinds, categories, none, {}, table["flat"], tuple(table["empty"])
    )


def _describe_features(units: str, part: TableView) -> Record:
    """The columns that kernels read of one view, or fill its blanks from, in some units."""
    columns, step = np.flatnonzero(part.inputs), part.standardizer
    transform = None if step is None else step.transform
    learned = {} if transform is None else dict(vars(transform))
    learned["columns"] = learned.pop("positions", None)
    every = len(columns) == len(part.kinds)
    return {
        "transform": units,
        "columns": None if every else columns,
        "logarithms": learned if isinstance(transform, Logarithms) else None,
        "ranks": learned if isinstance(transform, Ranks) else None,
        "mean": None if step is None else step.mean[columns],
        "scale": None if step is None else step.scale[columns],
        "imputers": [record_of(imputer, _IMPUTER) for imputer in part.imputers],
        "blocks": None if part.blocks is None else part.blocks[columns],
        "values": part.numbers if every else part.numbers[:, columns],
        "text": [{"column": k, "cells": cells.tolist()} for k, cells in part.cells.items()],
    }


def _restore_features(table: TableView, features: Record) -> TableView:
    columns, d = features["columns"], len(table.kinds)
    numbers = _widened(features["values"], columns, d, 0.0)
    cells = {text["column"]: np.array(text["cells"], object) for text in features["text"]}
    if numbers.shape[1] != d or any(len(each) != numbers.shape[0] for each in cells.values()):
        raise ValueError("its training points do not fit their table")
    blocks = None
    if table.kind == "table":  # before format 4, every column was filled from all the others
        blocks = np.full(d, -1)
        blocks[table.numeric] = 0
        if features["blocks"] is not None:
            blocks = _widened(features["blocks"], columns, d, -1)
    return replace(
        table,
        numbers=numbers,
        cells=cells,
        standardizer=None if features["mean"] is None else _restore_standardizer(features, d),
        imputers=[Imputer(**imputer) for imputer in features["imputers"]],
        blocks=blocks,
    )


def _restore_standardizer(features: Record, width: int) -> Standardizer:
    transform: Logarithms | Ranks | None = None
    if logs := features["logarithms"]:
        transform = Logarithms(logs["columns"], logs["origin"], logs["width"])
    elif ranks := features["ranks"]:
        transform = Ranks(ranks["columns"], ranks["quantiles"])
    mean = _widened(features["mean"], features["columns"], width, 0.0)
    return Standardizer(
        mean, _widened(features["scale"], features["columns"], width, 1.0), transform
    )


def _widened(values: Matrix, columns: Ints | None, width: int, fill: float) -> Matrix:
    """Some columns in their places among all of a table's. None stands for all of them."""
    if columns is None:
        return values
    if sparse.issparse(values):
        return sparse.csr_array(values @ sparse.eye_array(width, format="csr")[columns])
    whole: Floats = np.full((*values.shape[:-1], width), fill)
    whole[..., columns] = values
    return whole


def _describe_matrix(view: MatrixView, used: bool) -> Record:
    record = record_of(view, _MATRIX)
    if not used:
        return record | {"labels": None, "points": None, "diagonal": None, "entries": None}
    entries = None if view.given is None else list(view.given.matrices)
    return record | {"points": view.numbers, "diagonal": view.diagonal, "entries": entries}


def _restore_matrix(kind: str, matrix: Record) -> MatrixView:
    learned = {field: matrix[field] for field in _MATRIX.split()}
    if matrix["points"] is None:
        return MatrixView(kind, **learned, numbers=np.arange(0), diagonal=np.empty((0, 1)))
    view = MatrixView(kind, **learned, numbers=matrix["points"], diagonal=matrix["diagonal"])
    entries = matrix["entries"]
    return view if entries is None else view.with_entries(entries)
