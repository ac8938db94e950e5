"""Files of new points, read as a model's training data were, and only as far as it needs them."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx.data.files.dataset import Dataset, Part, as_views, find_labels
from mkl_cvx.data.files.inputs import Inputs
from mkl_cvx.data.files.options import Options
from mkl_cvx.data.files.samples import Samples, require_one_row_each
from mkl_cvx.data.files.source import MAIN_VIEW, MATRICES, Source
from mkl_cvx.data.pairwise_points import MatrixSchema
from mkl_cvx.data.points import Schema
from mkl_cvx.data.view_points import ViewsSchema

Needs = Mapping[Any, Sequence[Any]]


def read_stack(inputs: Inputs, how: Options, n_train: int, p: int) -> Dataset:
    """The (n_new, n_train, p) stack for a model that was trained on a stack."""
    holders, labels = _open(inputs, how)
    stack = holders[0].stack(n_train, p)
    if stack is None or len(holders) > 1:
        raise ValueError(
            f"The model was trained on a kernel stack, so {holders[0]} must be one too, of shape "
            f"(n_new, {n_train}, {p}), and the only file of data."
        )
    samples, y = _matched({holders[0]: len(stack)}, labels, [])
    return Dataset(samples.view(holders[0], stack), y, samples.ids)


def read_points(
    inputs: Inputs,
    how: Options,
    schema: Schema | ViewsSchema,
    needs: Needs,
    need_labels: bool = False,
) -> Dataset:
    """The table or Views for a model. ``needs`` has the columns in use for each view, or for None.

    Every row of every file is a point. Labels are optional, and y is None for points without one.
    """
    holders, labels = _open(inputs, how, need_labels)
    if isinstance(schema, Schema):
        source, *others = holders
        if others or source.role in MATRICES:
            raise ValueError(
                "The model was trained on one table; give just that, as the data file."
            )
        table = source.table(schema, needs.get(None, []), source.name)
        samples, y = _matched({source: table.shape[0]}, labels, [])
        return Dataset(samples.view(source, table), y, samples.ids)
    _pair_off(schema, holders)
    owners = {view: _owner(view, holders) for view in schema.views}
    if strays := [source.name for source in holders if source not in owners.values()]:
        raise ValueError(f"The model has no view {listing(strays)}; {_usage(schema, needs, how)}")
    absent = [view for view in needs if owners[view] is None]
    if absent and (not how.allow_missing or len(absent) == len(needs)):
        raise ValueError(f"No file is given for {listing(absent)}; {_usage(schema, needs, how)}")
    parts = {
        view: (owner, _view(owner, view, schema, needed))
        for view, needed in needs.items()
        if (owner := owners[view]) is not None
    }
    sizes = {source: values.shape[0] for source, values in parts.values()}
    spare = [source for source in holders if source not in sizes and source.ids is not None]
    sizes = {s: sizes.get(s) or len(s.ids) for s in holders if s in sizes or s in spare}
    samples, y = _matched(sizes, labels, spare)
    return Dataset(as_views(parts, samples, how, square=False), y, samples.ids)


def _open(
    inputs: Inputs, how: Options, need_labels: bool = False
) -> tuple[list[Source], Part | None]:
    sources = inputs.open(how)
    holders = [source for source in sources if source.role != "labels"]
    for source in holders:
        source.warn_of_skipped_rows()
    if not (need_labels or inputs.labels or how.target):
        return holders, None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a class with one row is no sign of a mistake here
        return holders, find_labels(sources, needed=True)[0]


def _matched(
    sizes: dict[Source, int], labels: Part | None, spare: list[Source]
) -> tuple[Samples, Any]:
    """The points, and their labels. A file of labels with IDs may list other samples too."""
    if labels is None:
        return Samples.match(sizes, None, spare), None
    source, y = labels
    if source in sizes or all(s.ids is not None for s in (source, *sizes)):
        samples = Samples.match(sizes, None, spare)
    else:
        samples = Samples.match(sizes | {source: len(y)}, source, spare)
    if source not in samples.rows:
        require_one_row_each(source)
    rows = samples.rows[source] if source in samples.rows else source.ids.get_indexer(samples.ids)
    found = y[rows].astype(y.dtype if (rows >= 0).all() else object)
    if (rows < 0).any():
        found[rows < 0] = None
    return samples, found


def _pair_off(schema: ViewsSchema, holders: list[Source]) -> None:
    """The only file for a model of one view needs no name. A matrix still needs its role."""
    if len(schema.kinds) == len(holders) == 1:
        ((view, kind),), (source,) = schema.kinds.items(), holders
        if not source.holds(view) and (kind not in MATRICES or source.role != "data"):
            source.name = view


def _owner(view: str, holders: list[Source]) -> Source | None:
    """The file with a view's name; or one that holds several, such as NAME1 or NAME.COLUMN."""
    own = [source for source in holders if source.name == view]
    outer = [source for source in holders if source.holds(view)]
    return next(iter(own + outer), None)


def _view(source: Source, view: str, schema: ViewsSchema, needed: Sequence[Any]) -> Any:
    trained, kind, option = schema.views[view], schema.kinds[view], source.how.option
    wanted = kind if kind in MATRICES else "features"
    if source.role not in (wanted, "data"):
        raise ValueError(f"View {view!r} was trained as {option(wanted)}; give it so again.")
    if isinstance(trained, MatrixSchema):
        source.role = "gram" if kind == "gram" else "distances"
        return _against_training(source, view, trained)
    if kind == "objects":
        raise ValueError(f"View {view!r} holds Python objects, which no file can give.")
    if kind != "sequences":
        return source.table(trained, needed, view)
    column = view if source.name == MAIN_VIEW else view.removeprefix(source.name)[1:] or None
    if (texts := source.sequences(column)) is None:
        raise ValueError(f"Name the column of {source} for {view!r} with {option('sequences')}.")
    return texts if trained.flat else texts.to_frame(trained.label(0))


def _against_training(source: Source, view: str, trained: MatrixSchema) -> Any:
    """A matrix whose columns are the training points: by name, if it names them."""
    found = source.matrices(len(trained.columns))
    if (matrix := found.get(view)) is None:
        raise ValueError(f"{source} holds {listing(found)}, but the model needs {view!r}.")
    if trained.labels is None:
        return np.asarray(matrix)
    if not isinstance(matrix, pd.DataFrame):
        if np.isin(pd.to_numeric(trained.labels, errors="coerce"), matrix[0]).all():
            raise ValueError(
                f"The first row of {source} holds the IDs of the training samples; read it as a "
                f"header with {source.how.option('header', True)}."
            )
        warnings.warn(
            f"{source} does not name its columns, so they are taken to be the training samples "
            f"in the order {listing(trained.labels, 3)}.",
            stacklevel=2,
        )
    return matrix


def _usage(schema: ViewsSchema, needs: Needs, how: Options) -> str:
    roles = {v: schema.kinds[v] if schema.kinds[v] in MATRICES else "features" for v in needs}
    return "it uses " + " ".join(f"{how.option(role)} {v}=FILE" for v, role in roles.items()) + "."
