"""The documents of formats 1 to 3, converted to format 4. This file knows none of our classes.

Those formats hold the fields of the objects that a model was then made of. Each function below
takes one such object, as a record with its class's tag under "type".
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mkl_cvx.learn.storage.archive import Arrays, Record, csr_from_parts

# The name of the one view of a plain table or a stack.
_ONLY_VIEW = "all"
_MACHINES = {
    "Machine": "ovo",
    "machine.OneVsRest": "ovr",
    "machine.Ridge": "ridge",
    "machine.Mean": "mean",
}
# The field in which a kernel held what it had learned.
_LEARNED = {
    "kernel.Cosine": "weights",
    "kernel.Spectrum": "vocabulary",
    "kernel.FromDistances": "scale",
}
_BUILT_IN: dict[str, Callable[[Any], object]] = {
    "float": float,
    "objects": lambda items: np.array(items, dtype=object),
    "sparse": csr_from_parts,
    "tuple": tuple,
    "slice": lambda ends: slice(*ends),
    "dict": lambda items: {"type": "dict", "items": items},
}


def converted(old: Record, arrays: Arrays) -> Record:
    """The format 4 document of the model that an older file holds."""
    fitted = {key: _decoded(value, arrays) for key, value in old["fitted"].items()}
    if old["version"] < 3:
        outside = ("solution", "solutions", "method", "feature_names")
        fitted |= {key: _decoded(old[key], arrays) for key in outside if key in old}
        fitted = _as_format_3(fitted, old["version"])
    kernel, machine, reserve = fitted["_combination"], fitted["_machine"], fitted["_reserve"]
    return {
        "format": old["format"],
        "version": 4,
        "written_by": old["written_by"],
        "kernel": {
            "bank": _bank(kernel["basis"]),
            "weights": kernel["mu"],
            "scaling": _fields(kernel["scaling"]),
            "offsets": kernel["shifts"][0],
            "factors": kernel["shifts"][1],
        },
        "machine": machine | {"type": _MACHINES[machine["type"]]},
        "flat_output": fitted.get("_flat_output"),
        "calibration": _calibration(fitted["_calibration"]),
        "refit": None if reserve is None else _refit(reserve),
        "summary": {key[:-1]: value for key, value in fitted.items() if key[0] != "_"},
        "parameters": {key: _decoded(value, arrays) for key, value in old["parameters"].items()},
    }


def _decoded(data: Any, arrays: Arrays) -> Any:
    """Every value that JSON lacks was {"type": tag, "value": ...}."""
    if isinstance(data, list):
        return [_decoded(item, arrays) for item in data]
    if not isinstance(data, dict):
        return data
    tag, content = data["type"], data["value"]
    if tag == "array":
        return arrays[content]
    if tag in _BUILT_IN:
        return _BUILT_IN[tag](_decoded(content, arrays))
    return {"type": tag} | {field: _decoded(value, arrays) for field, value in content.items()}


def _fields(record: Record) -> Record:
    return {field: value for field, value in record.items() if field != "type"}


def _mapping(record: Record) -> dict[Any, Any]:
    return dict(record["items"])


def _record(mapping: dict[Any, Any]) -> Record:
    return {"type": "dict", "items": [list(item) for item in mapping.items()]}


# From format 3 to format 4.


def _calibration(old: Record | None) -> Record | None:
    names = {"Calibration": "piecewise", "Temperature": "temperature"}
    return None if old is None else old | {"type": names[old["type"]]}


def _refit(reserve: Record) -> Record:
    return {
        "bank": _bank(reserve["basis"]),
        "outcomes": _fields(reserve["outcomes"]),
        "splits": [{"train": train, "held_out": rest} for train, rest in reserve["splits"]],
        "label_free": np.ones(len(reserve["basis"]["kernels"]), bool),
        "weight_unit": reserve["unit"],
    }


def _bank(basis: Record) -> Record:
    schema = basis["schema"]
    return {
        "input": schema["form"],
        "views": [_view(basis, name, each) for name, each in _mapping(schema["views"]).items()],
        "kernels": [_kernel(kernel) for kernel in basis["kernels"]],
    }


def _kernel(old: Record) -> Record:
    if "parts" in old:
        return old | {"parts": tuple(_kernel(part) for part in old["parts"])}
    new = old | {"reads": {"view": old["source"][0], "transform": old["source"][1]}}
    return new | {"learned": old[_LEARNED[old["type"]]]} if old["type"] in _LEARNED else new


def _view(basis: Record, name: str, schema: Record) -> Record:
    parts = {
        transform: part
        for (view, transform), part in _mapping(basis["points"]["parts"]).items()
        if view == name
    }
    view = {
        "name": name,
        "kind": _mapping(basis["schema"]["kinds"])[name],
        "present": _mapping(basis["points"]["rows"])[name] >= 0 if parts else None,
    }
    if schema["type"] == "MatrixSchema":
        return view | {"matrix": _matrix(schema, parts.get("given", {}))}
    features = [_features(basis["preparation"], (name, t), part) for t, part in parts.items()]
    return view | {"table": _table(schema), "features": features}


def _table(schema: Record) -> Record:
    return {
        "n_columns": len(schema["kinds"]),
        "names": schema["names"],
        "non_numeric": [
            {"column": k, "kind": kind, "categories": schema["categories"][k]}
            for k, kind in enumerate(schema["kinds"])
            if kind != "number"
        ],
        "empty": list(schema.get("empty", ())),
        "flat": schema["flat"],
        "sparse": schema.get("sparse", False),
    }


def _features(preparation: Record, source: tuple[str, str], points: Record) -> Record:
    standardizer = _mapping(preparation["standardizers"]).get(source, {})
    imputer, cells = _mapping(preparation["imputers"]).get(source), points.get("cells")
    if logarithms := standardizer.get("logarithms"):
        logarithms = _fields(logarithms)
        logarithms["columns"] = logarithms.pop("positions")
    columns = [] if cells is None else cells.T.tolist()
    return {
        "transform": source[1],
        "columns": None,
        "logarithms": logarithms,
        "ranks": None,
        "mean": standardizer.get("mean"),
        "scale": standardizer.get("scale"),
        "imputers": [] if imputer is None else [_fields(imputer)],
        "blocks": None,
        "values": points["numbers"],
        "text": [{"column": k, "cells": column} for k, column in enumerate(columns)],
    }


def _matrix(schema: Record, points: Record) -> Record:
    fields = ("has", "labels", "columns", "signature", "names", "asymmetry")
    return {field: schema.get(field) for field in fields} | {
        "points": points.get("numbers"),
        "diagonal": points.get("diagonal"),
        "entries": points["given"]["matrices"] if points.get("given") else None,
    }


# From formats 1 and 2 to format 3.


def _as_format_3(old: Record, version: int) -> Record:
    """Such a model has one temperature, and cannot be refitted for points that lack a view."""
    if version == 1:
        old = old | {
            "machine_name": "ovo",
            "support": old["machine"]["support"],
            "view_weights": None,  # they follow from the kernels in use
            "method": None,
            "solutions": _record({}),
            "report": f"The ovo machine at C = {old['C']:g}, from a file of format 1.",
        }
    kernel, T = old.pop("combination"), old.pop("temperature")
    basis = kernel["basis"]
    basis = _stack_basis(basis) if basis["type"] == "StackBasis" else _data_basis(basis)
    solutions = [
        old["solution"],
        *(_mapping(old["solutions"]).values() if old["solutions"] else ()),
    ]
    fitted = {
        "_combination": kernel | {"basis": basis},
        "_machine": old.pop("machine"),
        "_flat_output": old.pop("flat_output", None),
        "_calibration": None if T is None else {"type": "Temperature", "T": T},
        "_reserve": None,
        "machine_": old.pop("machine_name"),
        "converged_": all(each["status"] != "inaccurate" for each in solutions if each),
    }
    # These were null where the model lacked the attribute.
    optional = {"classes": "classes_", "n_features": "n_features_in_"}
    for key, attribute in (optional | {"feature_names": "feature_names_in_"}).items():
        if (value := old.pop(key, None)) is not None:
            fitted[attribute] = value
    return fitted | {f"{key}_": value for key, value in old.items()}


def _data_basis(old: Record) -> Record:
    """A table was kept once, standardised if the bank did that; kernels on counts undid it."""
    schema, points = old["schema"], old["points"]
    if schema["type"] == "Schema":
        form, views, kinds = "table", {_ONLY_VIEW: schema}, _record({_ONLY_VIEW: "table"})
        held = {_ONLY_VIEW: points}
        rows = _record({_ONLY_VIEW: np.arange(points["numbers"].shape[0])})
    else:
        form, views, kinds = "views", _mapping(schema["views"]), schema["kinds"]
        held, rows = _mapping(points["parts"]), points["rows"]
    standardized = {
        name
        for name, view in views.items()
        if view["type"] == "Schema" and (view["mean"].any() or (view["scale"] != 1).any())
    }
    parts, standardizers = {}, {}
    for leaf in _leaves(old["kernels"]):
        name = leaf["view"] if form == "views" else _ONLY_VIEW
        counts = leaf["type"] in ("kernel.Cosine", "kernel.ChiSquared", "kernel.Intersection")
        leaf["source"] = name, "standard" if name in standardized and not counts else "given"
        if (source := leaf["source"]) in parts:
            continue
        view, part = views[name], held[name]
        if view["type"] == "MatrixSchema":
            part = part | {"diagonal": part["diagonal"][:, None], "given": None}
        elif source[1] == "standard":
            standardizers[source] = {"mean": view["mean"], "scale": view["scale"]}
        elif name in standardized:
            zero = part["numbers"] == -view["mean"] / view["scale"]  # zeros must stay exact
            given = np.where(zero, 0.0, part["numbers"] * view["scale"] + view["mean"])
            part = part | {"numbers": given}
        parts[source] = part
    return {
        "kernels": old["kernels"],
        "schema": {"views": _record(views), "kinds": kinds, "form": form},
        "preparation": {"standardizers": _record(standardizers), "imputers": _record({})},
        "points": {"parts": _record(parts), "rows": rows},
    }


def _leaves(kernels: list[Record]) -> Iterator[Record]:
    for kernel in kernels:
        yield from _leaves(kernel["parts"]) if "parts" in kernel else [kernel]


def _stack_basis(old: Record) -> Record:
    """A stack was known by its size, and by the names of its matrices."""
    names, n, source = old["names"], old["n_train"], (_ONLY_VIEW, "given")
    order, unknown = np.arange(n), np.full((n, len(names)), np.nan)
    view = {
        "type": "MatrixSchema",
        "has": np.ones(n, bool),
        "labels": old.get("labels"),
        "columns": order,
        "signature": unknown[:, 0],
        "names": names,
    }
    return {
        "kernels": [
            {"type": "kernel.Precomputed", "columns": (k,), "name": names[k], "source": source}
            for k in old["used"].tolist()
        ],
        "schema": {
            "views": _record({_ONLY_VIEW: view}),
            "kinds": _record({_ONLY_VIEW: "gram"}),
            "form": "stack",
        },
        "points": {
            "parts": _record({source: {"numbers": order, "diagonal": unknown}}),
            "rows": _record({_ONLY_VIEW: order}),
        },
    }
