"""From a name on the command line to points or a kernel stack, and labels."""

import warnings
import zipfile
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.io.matlab import MatReadError
from sklearn import datasets

from mkl_cvx._checks import listing
from mkl_cvx.cli.arguments import BUNDLED
from mkl_cvx.cli.sheet import Sheet, matching, spelling
from mkl_cvx.data.points import Schema
from mkl_cvx.execution import check_dense

_FORMATS = {".npz": "npz", ".mat": "mat"} | dict.fromkeys(
    (".libsvm", ".svm", ".svmlight"), "libsvm"
)


@dataclass(frozen=True)
class Source:
    """A DataFrame or a stack, with its labels."""

    X: Any
    y: Any

    @property
    def is_stack(self) -> bool:
        return isinstance(self.X, np.ndarray)


def training_data(name: str, args: Namespace) -> Source:
    """Read labelled data."""
    kind = _format(name, args)
    if kind in ("npz", "mat"):
        arrays = _arrays(Path(name), kind)
        target = args.target or "y"
        if target not in arrays:
            raise ValueError(
                f"{name} has no variable {target!r}; "
                f"name the labels with --target: {listing(arrays)}."
            )
        y = np.squeeze(arrays.pop(target))
        if y.dtype.kind in "OU" and y.ndim == 1:  # MATLAB pads text, or wraps it in cells
            y = np.array([str(np.squeeze(label)).strip() for label in y])
        return Source(_stack(name, arrays), y)
    if kind != "csv":
        X, y = _bundled(name) if kind == "bundled" else _libsvm(Path(name))
        X = X.drop(columns=columns_of(X, args.drop, "--drop"))
        return Source(
            X.astype(dict.fromkeys(columns_of(X, args.categorical, "--categorical"), "category")), y
        )
    sheet = _sheet(name, args)
    if args.target is None:
        raise ValueError(
            f"Name the column of labels with --target: {listing(sheet.cells.columns, 40)}."
        )
    target = sheet.find(args.target, "--target")
    unused = {target, *(sheet.find(column, "--drop") for column in args.drop)}
    names = [column for column in sheet.cells.columns if column not in unused]
    if not names:
        raise ValueError(f"{name} has no column besides the target; check --sep and --drop.")
    categorical = [sheet.find(column, "--categorical") for column in args.categorical]
    return Source(sheet.features(names, categorical), _labels(sheet, target, target in categorical))


def new_points(name: str, args: Namespace, schema: Schema | None) -> Any:
    """Read points as a model's training columns, or a stack if the model has no columns."""
    kind = _format(name, args)
    if (schema is None) != (kind in ("npz", "mat")):
        trained = "a kernel stack" if schema is None else "a table"
        raise ValueError(f"The model was trained on {trained}, so {name} must be one too.")
    if schema is None:
        return _stack(name, _arrays(Path(name), kind))
    if kind == "bundled":
        return _bundled(name)[0]
    if kind == "libsvm":
        return _by_index(name, _libsvm(Path(name))[0], schema)
    sheet = _sheet(name, args)
    header = list(sheet.cells.columns)
    if schema.names is None:
        counting = header == [str(k) for k in range(len(header))]
        is_data = pd.notna(pd.to_numeric(header, errors="coerce")).any()
        if len(header) != len(schema.kinds) or (is_data and not counting):
            raise ValueError(
                f"The model has no column names, so {name} must have a header and just its "
                f"{len(schema.kinds)} columns, in order."
            )
    table = {}
    for k, column in enumerate(schema.names or header):
        found = sheet.find(str(column), "the model needs it")
        numeric = schema.kinds[k] == "number"
        table[column] = (
            sheet.numbers(found) if numeric else _known(sheet, found, schema.categories[k])
        )
    return pd.DataFrame(table)


def _known(sheet: Sheet, column: str, categories: list[Any]) -> Any:
    """Cells as the model's categories, which a spreadsheet may have spelled anew."""
    exact = {str(category): category for category in categories}
    loose = {spelling(category): category for category in categories}
    cells = sheet.text(column, exact).astype(object)
    if unseen := [cell for cell in cells.unique() if spelling(cell) not in loose]:
        message = f"Column {column!r} has categories that match no training row: {listing(unseen)}."
        warnings.warn(message, stacklevel=2)
    return cells.map(lambda cell: exact.get(cell, loose.get(spelling(cell), cell)))


def _by_index(name: str, X: Any, schema: Schema) -> Any:
    """A LIBSVM file omits zeros, so absent columns are filled in."""
    if not all(str(column).isdigit() for column in schema.names or [None]):
        raise ValueError(f"The model was not trained on a LIBSVM file, so {name} must be a CSV.")
    if extra := [int(k) for k in X if k not in (schema.names or []) and X[k].any()]:
        raise ValueError(
            f"{name} has features that the training file lacked: {listing(extra)}. "
            "Write both files with the same indices."
        )
    return X.reindex(columns=schema.names, fill_value=0.0)


def columns_of(X: Any, names: Sequence[str], option: str) -> list[str]:
    """Check the names that an option gives."""
    matches = {name: matching(name, list(X.columns)) for name in names}
    if unknown := [name for name, found in matches.items() if len(found) != 1]:
        raise ValueError(
            f"{option} names {listing(unknown)}, but the columns are {listing(X.columns, 40)}."
        )
    return [found[0] for found in matches.values()]


def _format(name: str, args: Namespace) -> str:
    path = Path(name)
    if name in BUNDLED and not path.is_file():
        return "bundled"
    if not path.exists():
        raise FileNotFoundError(
            f"{name}: no such file, and not a bundled set ({', '.join(BUNDLED)})."
        )
    return str(args.format or _FORMATS.get(path.suffix.lower(), "csv"))


def _sheet(name: str, args: Namespace) -> Sheet:
    return Sheet.read(Path(name), args.sep, args.decimal, args.encoding, args.skip_rows)


def _labels(sheet: Sheet, target: str, declared: bool) -> Any:
    """Labels stay text, unless they are integers that print back the same."""
    labels = sheet.categories(target, declared)
    counts = labels.value_counts()
    fractions = counts.index.str.fullmatch(r"[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?")
    if not declared and fractions.any() and len(counts) > max(2, len(labels) ** 0.5):
        raise ValueError(
            f"The target {target!r} is continuous, but class labels are needed; bin it first."
        )
    if len(lone := counts.index[counts == 1]):
        message = f"Classes with one row each, perhaps a typo or a total: {listing(lone)}."
        warnings.warn(message, stacklevel=2)
    integers = counts.index.str.fullmatch(r"0|-?[1-9]\d{0,15}").all()
    return labels.astype(int).to_numpy() if integers else labels.to_numpy(dtype=object)


def _bundled(name: str) -> tuple[Any, Any]:
    bunch = getattr(datasets, f"load_{name}")(as_frame=True)
    return bunch.data, bunch.target_names[bunch.target]


def _libsvm(path: Path) -> tuple[Any, Any]:
    """Columns are named by their index in the file."""
    try:
        X, y = datasets.load_svmlight_file(path, zero_based=True)
    except ValueError as error:
        raise ValueError(f"{path} is not in LIBSVM format ({error}); see --format.") from None
    check_dense(X.shape)
    table = pd.DataFrame(X.toarray()).rename(columns=str)
    return table if table["0"].any() else table.drop(columns="0"), y if (y % 1).any() else y.astype(
        int
    )


def _arrays(path: Path, kind: str) -> dict[str, Any]:
    try:
        if kind == "mat":
            return {
                name: value for name, value in loadmat(path).items() if not name.startswith("__")
            }
        if not zipfile.is_zipfile(path):
            raise ValueError("it is not a complete archive")
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except (
        ValueError,
        OSError,
        EOFError,
        zipfile.BadZipFile,
        MatReadError,
        NotImplementedError,
    ) as error:
        how = "save(..., '-v7')" if kind == "mat" else "np.savez, without object arrays"
        raise ValueError(
            f"{path} is not a readable .{kind} file ({error}); write it with {how}."
        ) from None


def _stack(name: str, arrays: dict[str, Any]) -> Any:
    stacks = [key for key, value in arrays.items() if np.ndim(value) == 3]
    if "K" not in arrays and len(stacks) != 1:
        raise ValueError(
            f"{name} must hold one (n, n, p) stack, or one named K; it holds {listing(arrays)}."
        )
    return np.asarray(arrays["K" if "K" in arrays else stacks[0]])
