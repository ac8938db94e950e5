"""A file of named arrays as a source: NumPy, MATLAB, LIBSVM, or a bundled set."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx.data.files import shapes, targets
from mkl_cvx.data.files.formats import File, Variables
from mkl_cvx.data.files.names import matching, selected
from mkl_cvx.data.files.source import MAIN_VIEW, Role, Source, numbered
from mkl_cvx.data.pairwise import looks_symmetric
from mkl_cvx.data.points import Schema

# What the collections of multi-view data call their labels and their features.
_LABELS = ("y", "label", "labels", "gt", "gnd", "truth", "truelabel", "target")
_FEATURES = ("K", "X", "fea", "data")
# With more columns than this, and a smaller share of values, a file is better off as a sparse view.
_WIDE, _SPARSE = 500, 0.2


class Arrays(Source):
    """Variables, of which one or a numbered few are the features."""

    def __init__(self, file: File, role: Role, name: str, content: Variables) -> None:
        super().__init__(file, role, name)
        self.content, self.values = content, content.values
        if file.part is not None and file.part not in self.values:
            raise self.lacks(file.part, "after the colon")
        self._taken: set[str] = set()
        for wanted in self.how.id:
            if self.ids is None and (ids := self.take(wanted)) is not None:
                whole = ids.dtype.kind == "f" and not (ids % 1).any()
                ids = ids.astype(int) if whole else ids
                self.ids = pd.Index(ids.astype(str), dtype=object, name=wanted)

    def take(self, name: str) -> Any:
        found = matching(name, self.values)
        if found is None or not shapes.is_vector(self.values[found]):
            return None
        self._taken.add(found)
        return np.ravel(self.values[found])

    def lacks(self, name: str, purpose: str) -> ValueError:
        return ValueError(
            f"{self.file.path} has no variable {name!r} ({purpose}), only {listing(self.values)}."
        )

    def labels(self) -> Any:
        if (name := self._find_target()) is None:
            return None
        self._taken.add(name)
        return targets.from_array(self.file, name, self.values[name])

    def unlabelled(self) -> ValueError:
        option = self.how.option
        return ValueError(
            f"{self} has no variable {self.how.target or 'y'!r}; name the labels with "
            f"{option('target')}: {listing(self.values)}; or give their file as {option('labels')}."
        )

    def stack(self, n: int | None, p: int | None = None) -> Any:
        found = self._chosen()
        if p == 1 and self._lists_kernels(n):
            return shapes.dense(found[0][:, 1:])[:, :, None]
        if np.ndim(found[0]) == 3:
            return shapes.as_stack(self, found[0], n, p)
        if isinstance(found[0], pd.DataFrame) or self.content.omits_zeros:
            return None
        given = p is not None or found[0] is self.values.get("K")
        if (given or all(map(looks_symmetric, found))) and len({K.shape for K in found}) == 1:
            return np.moveaxis(np.array([shapes.dense(K) for K in found]), 0, -1)
        return None

    def views(self, n: int | None) -> dict[str, Any]:
        found = self._chosen()
        if np.ndim(found[0]) == 3:
            raise ValueError(f"{self} holds a stack; give it as {self.how.option('gram')}.")
        if self.content.omits_zeros:
            self._refuse_row_numbers(found[0])
        elif not isinstance(found[0], pd.DataFrame):
            found = shapes.samples_down(found, n, self.across)
        if len(found) > 1 or (self.role != "data" and not isinstance(found[0], pd.DataFrame)):
            return self._named([shapes.rowwise(view) for view in found])
        if sparse.issparse(found[0]) and not self.content.omits_zeros:
            return self._named([shapes.rowwise(found[0])])
        table = self._frame(found[0])
        self.columns = list(table.columns)
        table = table.drop(columns=selected(self.how.drop, self.columns))
        declared = selected(self.how.categorical, list(table.columns))
        return {self.name: table.astype(dict.fromkeys(declared, "category")) if declared else table}

    def matrices(self, n: int | None) -> dict[str, Any]:
        found = self._chosen()
        if self._lists_kernels(n):
            found = [found[0][:, 1:]]
        elif np.ndim(found[0]) == 3:
            found = list(np.moveaxis(shapes.as_stack(self, found[0], n, None), -1, 0))
        elif found[0].shape == (n, 1):  # one new point, saved as a vector
            found = [vector.T for vector in found]
        return self._named([shapes.dense(matrix) for matrix in found])

    def table(self, schema: Schema, needed: Sequence[Any], view: str) -> Any:
        labels = [schema.label(k) for k in range(len(schema.kinds))]
        found = self._named(self._chosen())
        X = found.get(view, found.get(self.name))
        if X is None or np.ndim(X) != 2:
            raise ValueError(f"The model needs a table for {view!r}, which {self} does not hold.")
        if isinstance(X, pd.DataFrame) and schema.names is not None:
            return X
        if self.content.omits_zeros:
            return self._by_index(X, schema, needed)
        turn = self.across or shapes.share_columns(found.values())
        if self.how.drop and self.role == "data" and isinstance(X, np.ndarray) and len(found) == 1:
            table = numbered(X.T if turn else X)
            X = table.drop(columns=selected(self.how.drop, list(table))).to_numpy()
        elif turn or X.shape[1] != len(labels) == X.shape[0]:
            X = X.T
        if X.shape[1] != len(labels):
            raise ValueError(
                f"The model needs {len(labels)} columns for {view!r}, but {self} has {X.shape[1]}."
            )
        if schema.names is None:
            return shapes.rowwise(X) if schema.sparse else shapes.dense(X)
        return pd.DataFrame(shapes.dense(X), columns=labels)

    def holds(self, view: str) -> bool:
        return re.fullmatch(rf"{re.escape(self._stem())}\d+", view) is not None

    def _lists_kernels(self, n: int | None) -> bool:
        """Whether this is LIBSVM's form for new points: any feature 0, then n kernel values."""
        return self.content.omits_zeros and self.values["X"].shape[1] - 1 == n

    def _find_target(self) -> str | None:
        if self.role == "labels" and (self.file.part or len(self.values) == 1):
            return self.file.part or next(iter(self.values))
        if self.content.target or self.how.target:
            return self.content.target or matching(str(self.how.target), self.values)
        names = [name for name in self.values if name.lower() in _LABELS and name != self.file.part]
        names = [name for name in names if name == "y"] or names
        if len(names) > 1:
            raise self.unlabelled()
        return names[0] if names else None

    def _chosen(self) -> list[Any]:
        """The matrices, or the one stack, that stand for the samples."""
        free = {k: v for k, v in self.values.items() if k not in self._taken}
        free = {k: v for k, v in free.items() if shapes.is_numeric(v)}
        stacks = [k for k, v in free.items() if not isinstance(v, list) and v.ndim == 3]
        free = {k: v for k, v in free.items() if k.lower() not in _LABELS}
        wide = [k for k, v in free.items() if not shapes.is_vector(v)] or list(free)
        series = len({re.sub(r"\d+$", "#", name) for name in wide}) == 1  # as X1, X2, X3
        usual = [name for name in _FEATURES if name in free]
        if self.file.part:
            names = [self.file.part] if shapes.is_numeric(self.values[self.file.part]) else []
        elif "K" not in free and len(stacks) == 1:
            names = stacks
        else:
            names = usual[:1] or (sorted(wide, key=lambda k: (len(k), k)) if series else [])
        if not names or (len(names) > 1 and set(names) & set(stacks)):
            raise ValueError(
                f"{self} must hold one matrix, one stack or one cell array of numbers, or one "
                f"named K or X; it holds {listing(self.values)}. Choose one, as "
                f"{self.file.path}:{(wide or ['NAME'])[0]}, or give several so, as "
                f"{self.how.option('features')}."
            )
        found = [self.values[name] for name in names]
        found = [
            item for value in found for item in (value if isinstance(value, list) else [value])
        ]
        return [item[:, None] if item.ndim == 1 else item for item in found]

    def _named(self, found: list[Any]) -> dict[str, Any]:
        if len(found) == 1:
            return {self.name: found[0]}
        return {f"{self._stem()}{k + 1}": view for k, view in enumerate(found)}

    def _stem(self) -> str:
        return "view" if self.name == MAIN_VIEW else self.name

    def _frame(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame):
            return X
        if not self.content.omits_zeros:
            return numbered(X)
        table = pd.DataFrame(shapes.dense(X, self), copy=False).rename(columns=str)
        if X.shape[1] > _WIDE and X.nnz < _SPARSE * table.size:
            warnings.warn(
                f"{self} is mostly zeros, but is read as a dense table. Give it as "
                f"{self.how.option('features')} to keep it sparse, with kernels to suit.",
                stacklevel=2,
            )
        return table if table["0"].any() else table.drop(columns="0")

    def _refuse_row_numbers(self, X: Any) -> None:
        first = X[:, [0]].toarray().ravel()
        counts = len(first) > 2 and (first == np.arange(len(first)) + 1).all()
        if counts and "0" not in self.how.drop:
            raise ValueError(
                f"Feature 0 of {self} is the row number, as for a precomputed kernel, but the rest "
                "is no square matrix. Train on the file of the training points; or, if these are "
                f"features, use {self.how.option('drop', '0')}."
            )

    def _by_index(self, X: Any, schema: Schema, needed: Sequence[Any]) -> Any:
        """Absent features are zero."""
        if schema.names is None:
            d = len(schema.kinds)
            if unseen := X[:, d:].count_nonzero():
                message = (
                    f"{self}: {unseen} values are ignored, of features past the last, {d - 1}."
                )
                warnings.warn(message, stacklevel=2)
            X = shapes.widened(X, d)[:, :d]
            return X if schema.sparse else shapes.dense(X)
        if not all(str(name).isdigit() for name in schema.names):
            raise ValueError(
                f"The model was not trained on a LIBSVM file, so {self} must be a CSV."
            )
        known = {int(name) for name in schema.names}
        dropped = {int(name) for name in self.how.drop if name.isdigit()}
        if extra := sorted(set(X.indices[X.data != 0].tolist()) - known - dropped):
            raise ValueError(
                f"{self} has features that the training file lacked: {listing(extra)}. Check that "
                f"both count from the same index, or leave them out with {self.how.option('drop')}."
            )
        X = shapes.widened(X, max(known) + 1)[:, [int(name) for name in needed]]
        return pd.DataFrame(shapes.dense(X), columns=list(needed))
