"""The learned kernel, to and from the schema: its kernels, and what they read of each view."""

from typing import Any

import numpy as np
from scipy import sparse

from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.blanks import Imputer
from mkl_cvx.data.pairwise import Pairwise
from mkl_cvx.data.pairwise_points import MatrixPoints, MatrixSchema
from mkl_cvx.data.points import Matrix, Points, Schema
from mkl_cvx.data.preparation import Preparation
from mkl_cvx.data.standardizing import Logarithms, Standardizer
from mkl_cvx.data.view_points import Part, Source, ViewPoints, ViewsSchema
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
    if kernel.basis.schema.stack:
        return {"all": 1.0}
    shifts = Shifts(kernel.shifts)
    grams = ScaledGrams(kernel.basis.training(), shifts, shifts)
    sizes = np.abs(kernel.mu * grams.diagonal(np.arange(grams.shape[0])).sum(axis=1))
    shares = sizes / (sizes.sum() or 1)
    return {view: float(shares[k].sum()) for view, k in kernel.basis.groups.items()}


def describe_bank(basis: Basis) -> Record:
    """Some kernels, and no more of the training points than they read."""
    kernels = [_describe_function(kernel) for kernel in basis.kernels]
    read = columns_read(basis.kernels)
    views = [_describe_view(basis, name, read) for name in basis.schema.views]
    return {"input": basis.schema.form, "views": views, "kernels": kernels}


def restore_bank(record: Record) -> Basis:
    """The inverse of `describe_bank`."""
    schemas: dict[str, Schema | MatrixSchema] = {}
    parts: dict[Source, Part] = {}
    rows, preparation = {}, Preparation({}, {})
    for view in record["views"]:
        name, present = view["name"], view["present"]
        if present is not None:
            rows[name] = np.where(present, np.cumsum(present) - 1, -1)
        if "matrix" in view:
            schemas[name] = _restore_matrix(view["kind"], view["matrix"])
            if present is not None:
                parts[name, "given"] = _restore_matrix_points(view["matrix"])
            continue
        schemas[name], width = _restore_table(view["table"]), view["table"]["n_columns"]
        for features in view["features"]:
            source = name, features["transform"]
            parts[source] = _restore_points(features, width, present)
            if features["mean"] is not None:
                preparation.standardizers[source] = _restore_standardizer(features, width)
            for imputer in features["imputers"]:
                preparation.imputers[source] = Imputer(**imputer)
    kernels = [_restore_function(kernel) for kernel in record["kernels"]]
    for source, positions in columns_read(kernels).items():
        if source not in parts or not all(
            0 <= k < len(schemas[source[0]].kinds) for k in positions
        ):
            raise ValueError("its kernels read columns that it lacks")
    kinds = {view["name"]: view["kind"] for view in record["views"]}
    schema = ViewsSchema(schemas, kinds, record["input"])
    return Basis(kernels, schema, preparation, ViewPoints(parts, rows))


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


def _describe_view(basis: Basis, name: str, read: dict[Source, set[int]]) -> Record:
    schema, sources = basis.schema.views[name], [source for source in read if source[0] == name]
    present = basis.points.has(name) if sources else None
    view = {"name": name, "kind": basis.schema.kinds[name], "present": present}
    if isinstance(schema, MatrixSchema):
        return view | {"matrix": _describe_matrix(schema, basis.points.parts.get((name, "given")))}
    return view | {
        "table": _describe_table(schema, set().union(*(read[source] for source in sources))),
        "features": [_describe_features(basis, source, read[source]) for source in sources],
    }


def _describe_table(schema: Schema, read: set[int]) -> Record:
    return {
        "n_columns": len(schema.kinds),
        "names": schema.names,
        "non_numeric": [
            {"column": k, "kind": kind, "categories": schema.categories[k] if k in read else []}
            for k, kind in enumerate(schema.kinds)
            if kind != "number"
        ],
        "empty": list(schema.empty),
        "flat": schema.flat,
        "sparse": schema.sparse,
    }


def _restore_table(table: Record) -> Schema:
    kinds = ["number"] * table["n_columns"]
    categories: list[list[Any]] = [[]] * table["n_columns"]
    for each in table["non_numeric"]:
        kinds[each["column"]], categories[each["column"]] = each["kind"], each["categories"]
    empty = tuple(table["empty"])
    return Schema(table["names"], kinds, categories, table["flat"], table["sparse"], empty)


def _describe_features(basis: Basis, source: Source, read: set[int]) -> Record:
    """The columns that kernels read of one view, after one transform."""
    points, columns = basis.points.parts[source], np.array(sorted(read))
    assert isinstance(points, Points)
    standardizer = basis.preparation.standardizers.get(source)
    imputer = basis.preparation.imputers.get(source)
    if imputer is not None:
        columns = np.union1d(columns, imputer.columns)
    logarithms = None
    if standardizer is not None and (found := standardizer.logarithms) is not None:
        kept = np.isin(found.positions, columns)
        logarithms = {
            "columns": found.positions[kept],
            "origin": found.origin[kept],
            "width": found.width[kept],
        }
    text = columns_read(basis.kernels, lambda leaf: leaf.reads_cells)[source]
    every = len(columns) == points.numbers.shape[1]
    return {
        "transform": source[1],
        "columns": None if every else columns,
        "logarithms": logarithms,
        "ranks": None,
        "mean": None if standardizer is None else standardizer.mean[columns],
        "scale": None if standardizer is None else standardizer.scale[columns],
        "imputers": [] if imputer is None else [record_of(imputer, _IMPUTER)],
        "blocks": None,
        "values": points.numbers if every else points.numbers[:, columns],
        "text": [{"column": k, "cells": points.cells[:, k].tolist()} for k in sorted(text)],
    }


def _restore_points(features: Record, width: int, present: Bools) -> Points:
    numbers = _widened(features["values"], features["columns"], width, np.nan)
    if numbers.shape != (present.sum(), width):
        raise ValueError("its training points do not fit their table")
    cells = np.full(numbers.shape, None) if features["text"] else None
    for text in features["text"]:
        cells[:, text["column"]] = text["cells"]  # type: ignore[index]
    return Points(numbers, cells)


def _restore_standardizer(features: Record, width: int) -> Standardizer:
    columns, logs = features["columns"], features["logarithms"]
    return Standardizer(
        _widened(features["mean"], columns, width, 0.0),
        _widened(features["scale"], columns, width, 1.0),
        None if logs is None else Logarithms(logs["columns"], logs["origin"], logs["width"]),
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


def _describe_matrix(schema: MatrixSchema, points: Part | None) -> Record:
    record = record_of(schema, "has labels columns signature names asymmetry")
    if not isinstance(points, MatrixPoints):  # no kernel reads this view
        return record | {"labels": None, "points": None, "diagonal": None, "entries": None}
    entries = None if points.given is None else list(points.given.matrices)
    return record | {"points": points.numbers, "diagonal": points.diagonal, "entries": entries}


def _restore_matrix(kind: str, matrix: Record) -> MatrixSchema:
    fields = ("has", "labels", "columns", "signature", "names", "asymmetry")
    return MatrixSchema(kind, *(matrix[field] for field in fields))


def _restore_matrix_points(matrix: Record) -> MatrixPoints:
    if matrix["entries"] is None:
        return MatrixPoints(matrix["points"], matrix["diagonal"])
    order = np.arange(len(matrix["points"]))
    given = Pairwise(matrix["entries"], order)
    return MatrixPoints(matrix["points"], matrix["diagonal"], given, order)
