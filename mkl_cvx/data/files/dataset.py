"""From open files to one data set."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx.data.files.doubts import warn_of_doubts
from mkl_cvx.data.files.inputs import Inputs
from mkl_cvx.data.files.names import columns_matching, spelling
from mkl_cvx.data.files.options import Options
from mkl_cvx.data.files.samples import Samples
from mkl_cvx.data.files.source import MAIN_VIEW, MATRICES, Source
from mkl_cvx.data.views import Distances, Gram, Views

Part = tuple[Source, Any]


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `read_data` found. Every attribute has the samples in the same order.

    Attributes
    ----------
    X : DataFrame, Views, or array of shape (n, n, p)
        A table for a single file of features, an array for a single stack, and otherwise Views.
    y : array of shape (n,), or (n, n_outputs) in a regression; None if there are no labels
    ids : pandas Index of str, or None
    groups : array of shape (n,), or None
    test : boolean array of shape (n,), or None
        The test part of a fixed split.
    """

    X: Any
    y: Any = None
    ids: Any = None
    groups: Any = None
    test: Any = None

    @property
    def kernels(self) -> str | None:
        """What to pass as an estimator's ``kernels``: "precomputed" for a stack, else None."""
        return "precomputed" if isinstance(self.X, np.ndarray) else None


def read_dataset(inputs: Inputs, how: Options, need_labels: bool = False) -> Dataset:
    """Read the files, and match their rows."""
    sources = inputs.open(how)
    groups, split = _extra(sources, "groups", how), _extra(sources, "split", how)
    labels = find_labels(sources, need_labels)
    parts = _parts([source for source in sources if source.role != "labels"], labels)
    columns = dict.fromkeys(name for s in sources for name in (*s.columns, *s.annotations))
    for option in ("drop", "categorical", "sequences"):
        columns_matching(getattr(how, option), columns, how.option(option))
    sizes = {source: values.shape[0] for source, values in parts.values()}
    for source, y in labels:
        if sizes.setdefault(source, len(y)) != len(y):
            raise ValueError(f"{source} has {len(y)} labels for {sizes[source]} samples.")
    samples = Samples.match(sizes, labels[0][0] if labels else None)
    return Dataset(
        _as_x(parts, samples, how, square=bool(labels)),
        _agreed(labels, samples),
        samples.ids,
        groups and samples.ordered(*groups),
        split and _is_test(samples.ordered(*split), how),
    )


def find_labels(sources: list[Source], needed: bool) -> list[Part]:
    """The labels in their own file, or else in each file that has any."""
    last = sources[-1]
    asked = [last] if last.role == "labels" else sources
    found = [(source, y) for source in asked if (y := source.labels()) is not None]
    if not found and (needed or last.role == "labels" or last.how.target is not None):
        raise asked[0].unlabelled()
    for source in sources:
        source.leave_out(last)
    return found


def as_views(parts: dict[str, Part], samples: Samples, how: Options, square: bool) -> Views:
    """The parts as Views. In training, each matrix is ``square``: its columns are its rows."""
    views = {}
    for name, (source, values) in parts.items():
        if source.role in MATRICES:
            values = _among(source, values, samples) if square else samples.view(source, values)
            views[name] = Gram(values) if source.role == "gram" else Distances(values)
        else:
            views[name] = samples.view(source, values)
    X = Views(views, index=samples.ids, missing="allow" if how.allow_missing else "error")
    # The caller has named these as sequences, however few of them differ.
    X.kinds |= {name: "sequences" for name, view in views.items() if isinstance(view, pd.Series)}
    return X


def _as_x(parts: dict[str, Part], samples: Samples, how: Options, square: bool) -> Any:
    """The main file's table or stack, if there is nothing else; otherwise Views."""
    source, values = next(iter(parts.values()))
    alone = list(parts) == [MAIN_VIEW] and source.role == "data"
    if not (alone and (isinstance(values, pd.DataFrame) or values.ndim == 3)):
        return as_views(parts, samples, how, square)
    rows = samples.ordered(source, np.arange(len(values)))
    if values.ndim == 2:
        return samples.view(source, values)
    return values if np.array_equal(rows, np.arange(len(values))) else values[np.ix_(rows, rows)]


def _parts(sources: list[Source], labels: list[Part]) -> dict[str, Part]:
    """Each view, with the file that it comes from."""
    parts: dict[str, Part] = {}
    for source in sources:
        n = len(source.ids) if source.ids is not None else len(labels[0][1]) if labels else None
        if source.role == "data" and (stack := source.stack(n)) is not None:
            if len(sources) == 1:
                return {MAIN_VIEW: (source, stack)}
            source.role = "gram"
        found = (source.matrices if source.role in MATRICES else source.views)(n)
        if twice := parts.keys() & found.keys():
            raise ValueError(f"Two views would have the name {listing(twice)}; rename one.")
        if len(sizes := {values.shape[0] for values in found.values()}) > 1:
            raise ValueError(f"The views in {source} differ in length: {listing(sorted(sizes))}.")
        if source.role not in MATRICES and len(found) == 1:
            warn_of_doubts(source, *found.values())
        parts |= {name: (source, values) for name, values in found.items()}
    return parts


def _among(source: Source, matrix: Any, samples: Samples) -> Any:
    """The square matrix among the samples, labelled if the file's was."""
    values, names = np.asarray(matrix), getattr(matrix, "columns", None)
    columns = np.arange(len(values))
    if names is not None and source.ids is not None and source.ids.isin(names).all():
        columns = names.get_indexer(source.ids)
    elif values.shape[0] != values.shape[1]:
        raise ValueError(
            f"{source} has {values.shape[0]} rows and {values.shape[1]} columns, but a matrix for "
            "training must be square. If numbers name its rows, it needs a header; if they name "
            f"only its columns, use {source.how.option('header', True)}."
        )
    present = samples.rows[source] >= 0
    rows = samples.rows[source][present]
    columns, every = columns[rows], np.arange(max(values.shape))
    if not (np.array_equal(rows, every) and np.array_equal(columns, every)):
        values = values[np.ix_(rows, columns)]
    if source.ids is None:
        return values
    return pd.DataFrame(values, samples.ids[present], samples.ids[present], copy=False)


def _extra(sources: list[Source], option: str, how: Options) -> Part | None:
    """A column that is neither a feature nor the labels, from the labels' file if it is there."""
    if (name := getattr(how, option)) is None:
        return None
    asked = sorted(sources, key=lambda source: source.role != "labels")
    asked = asked[:1] if how.header is False else asked  # a number names a column of one file
    found = [(source, values) for source in asked if (values := source.take(name)) is not None]
    if not found:
        raise asked[0].lacks(name, how.option(option))
    return found[0]


def _is_test(marks: Any, how: Options) -> Any:
    words = np.array([spelling(mark) for mark in marks])
    if set(words) != {"train", "test"}:
        raise ValueError(
            f"The column for {how.option('split')} must say train for some samples and test for "
            f"the others, but it has {listing(pd.unique(marks))}."
        )
    return words == "test"


def _agreed(labels: list[Part], samples: Samples) -> Any:
    """The labels, which must be the same in each file that has them."""
    if not labels:
        return None
    (first, _), y = labels[0], samples.ordered(*labels[0])
    for source, others in labels[1:]:
        for k, row in enumerate(samples.rows[source]):
            if row >= 0 and spelling(others[row]) != spelling(y[k]):
                raise ValueError(
                    f"{first} and {source} disagree on the label of sample "
                    f"{k + 1 if samples.ids is None else samples.ids[k]}: "
                    f"{listing([y[k], others[row]])}. Check the order of their rows, or give one "
                    f"file of labels as {first.how.option('labels')}."
                )
    return y
