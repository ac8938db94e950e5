"""Files of new points, read as a model's training data were, and only as far as it needs them."""

import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data
from mkl_cvx.data.files.dataset import Dataset, assemble, find_column, grouped, matched
from mkl_cvx.data.files.labels import Labels, find_labels
from mkl_cvx.data.files.names import as_known
from mkl_cvx.data.files.opening import open_files, refuse_unused_options
from mkl_cvx.data.files.options import MAIN_VIEW, MATRICES, Inputs, Options
from mkl_cvx.data.files.samples import Part, Samples, refuse_unused_ids
from mkl_cvx.data.files.source import Source
from mkl_cvx.data.matrix_view import MatrixView
from mkl_cvx.data.points import Points
from mkl_cvx.data.table_view import TableView

Needs = Mapping[str | None, Sequence[Hashable]]


def read_points(inputs: Inputs, how: Options, schema: Points, needs: Needs) -> Dataset:
    """New points in the form of a model's ``schema``; it ``needs`` some columns of some views.

    Every row of every file is a point. Labels are optional, and y is None for points without one.
    """
    sources = open_files(inputs, _for_tables(how, schema.views.values()), training=False)
    labels = find_labels(sources, needed=True) if inputs.labels or how.target else None
    refuse_unused_options(sources, how)
    refuse_unused_ids(sources)
    holders = [source for source in sources if source.role != "labels"]
    if schema.form == "views":
        parts = _views(holders, schema, needs, how)
    else:
        parts = {MAIN_VIEW: (holders[0], _table_or_stack(holders, schema, needs))}
    notes = [note for source in holders for note in source.notes]
    samples = _samples(parts, holders, labels)
    X, samples = assemble(parts, samples, how, notes, square=False, plain=schema.form != "views")
    for source in (source for source in holders if source.empty):
        lines = "columns" if source.file.across else "rows"
        message = f"{source}: the empty {lines} {listing(source.empty)} get no prediction."
        warnings.warn(message, stacklevel=2)
    y = None if labels is None else _known_labels(labels, samples)
    return Dataset(X, y, samples.ids, regression=how.regression, notes=tuple(notes))


def _table_or_stack(holders: list[Source], schema: Points, needs: Needs) -> Data:
    source, *others = holders
    if schema.stack:
        n_train, p = schema.stack
        if not others and (stack := source.stack(n_train, p)) is not None:
            return stack
        raise ValueError(
            f"The model was trained on a kernel stack, so {source} must be one too, of shape "
            f"(n_new, {n_train}, {p}), and the only file of data."
        )
    if others or source.role in MATRICES or schema.table is None:
        raise ValueError("The model was trained on one table; give just that, as the data file.")
    return source.table(schema.table, needs.get(None, []), source.name)


def _views(holders: list[Source], schema: Points, needs: Needs, how: Options) -> dict[str, Part]:
    _pair_off(schema, holders)
    owners = {view: _owner(view, holders) for view in schema.views}
    if strays := [source.name for source in holders if source not in owners.values()]:
        raise ValueError(f"The model has no view {listing(strays)}; {_usage(schema, needs, how)}")
    used = {view: needed for view, needed in needs.items() if view is not None}
    absent = [view for view in used if owners[view] is None]
    if absent and (not how.allow_missing or len(absent) == len(needs)):
        without = f" To predict without it, use {how.option('allow_missing', True)}."
        raise ValueError(
            f"No file is given for {listing(absent)}; {_usage(schema, needs, how)}"
            + without * (len(absent) < len(needs))
        )
    return {
        view: (owner, _view(owner, view, schema, needed))
        for view, needed in used.items()
        if (owner := owners[view]) is not None
    }


def with_test_file(train: Dataset, test: Inputs, how: Options) -> Dataset:
    """The training table followed by the rows of a test file, which is read with its columns."""
    if not isinstance(train.X, pd.DataFrame) or train.y is None or train.test is not None:
        raise ValueError(
            f"{how.option('test')} goes with one table that holds its labels. For views or a "
            f"stack, mark the test samples in a column, and give only {how.option('split')}."
        )
    # It is written like the first, but has other rows.
    how = replace(how.of_file(MAIN_VIEW, alone=True), drop_rows=()).of_file("test", alone=False)
    schema = TableView.fit(train.X, "table")
    how = replace(_for_tables(how, [schema]), annotation=train.annotation)
    (source,) = open_files(test, replace(how, per_file={}), training=False)
    refuse_unused_options([source], Options(per_file=how.per_file, flags=how.flags), ["test"])
    groups, labels = find_column([source], "groups"), find_labels([source], needed=True)
    table = source.table(schema, [*train.X.dropna(axis=1, how="all")], source.name)
    new = matched([source], {MAIN_VIEW: (source, table)}, labels, groups)
    X = pd.concat([train.X, new.X], ignore_index=True)
    X = X.astype({name: "category" for name in X if train.X[name].dtype == "category"})
    X.attrs = train.X.attrs
    ids = None if train.ids is None or new.ids is None else train.ids.append(new.ids)
    if ids is not None and not how.id and len(both := ids[: len(train.X)].intersection(new.ids)):
        raise ValueError(
            f"The rows {listing(both, 3)} of {source} are named in the training file too. Keep "
            "each sample on one side; or, if each file numbers its own rows, use "
            f"{how.option('drop', 'index')}."
        )
    y = np.concatenate([train.y, new.y]) if how.regression else _continued(train.y, new.y)
    levels = None if train.levels is None or new.levels is None else train.levels.append(new.levels)
    is_test, notes = np.arange(len(X)) >= len(train.X), (*train.notes, *new.notes)
    data = Dataset(X, y, ids, None, is_test, how.regression, notes, train.annotation, levels)
    if train.groups is None:
        return grouped(data, None)
    unknown = np.full(len(new.X), "(test file)") if new.ids is None or how.groups else new.ids
    return grouped(data, _continued(train.groups, unknown if new.groups is None else new.groups))


def _continued(first: Data, second: Data) -> Data:
    """Classes or groups from two files, of which the second may spell some anew."""
    return np.array([*first, *as_known(second, pd.unique(first))])


def _for_tables(how: Options, views: Iterable[object]) -> Options:
    """A model's categories are read as they are written, as the category 007 is not 7."""
    tables = [view for view in views if isinstance(view, TableView)]
    names = [str(t.label(k)) for t in tables for k, kind in enumerate(t.kinds) if kind != "number"]
    # Columns without names are matched by position, among whatever the file has.
    return replace(how, as_text=["*"] if any(map(str.isdigit, names)) else names)


def _samples(parts: dict[str, Part], holders: list[Source], labels: Labels | None) -> Samples:
    """Match the files. One whose view has no weight still names its points."""
    used = {source: values.shape[0] for source, values in parts.values()}
    spare = {s: len(s.ids) for s in holders if s not in used and s.ids is not None}
    sizes = {source: (used | spare)[source] for source in holders if source in used | spare}
    if labels is None or labels.source in sizes:
        return Samples.match(sizes, None, spare)
    if all(source.ids is not None for source in (labels.source, *sizes)):
        return Samples.match(sizes, None, spare).joined(labels.source)
    lead = None if labels.source in holders else labels.source
    return Samples.match(sizes | {labels.source: len(labels.y)}, lead, spare)


def _known_labels(labels: Labels, samples: Samples) -> Data:
    """Each point's label, or None."""
    rows, y = samples.rows[labels.source], labels.y
    found, unknown = np.ma.getdata(y)[rows], np.ma.getmaskarray(y)[rows]
    unknown[rows < 0] = True
    return np.where(unknown, np.array(None), found) if unknown.any() else found


def _pair_off(schema: Points, holders: list[Source]) -> None:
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


def _view(source: Source, view: str, schema: Points, needed: Sequence[Hashable]) -> Data:
    trained, kind, option = schema.views[view], schema.kinds[view], source.how.option
    wanted = kind if kind in MATRICES else "features"
    if source.role not in (wanted, "data"):
        raise ValueError(f"View {view!r} was trained as {option(wanted)}; give it so again.")
    if isinstance(trained, MatrixView):
        source.role = "gram" if kind == "gram" else "distances"
        return _against_training(source, view, trained)
    if kind == "objects" or not isinstance(trained, TableView):
        raise ValueError(f"View {view!r} holds Python objects, which no file can give.")
    if kind != "sequences":
        return source.table(trained, needed, view)
    column = view if source.name == MAIN_VIEW else view.removeprefix(source.name)[1:] or None
    if (texts := source.sequences(column)) is None:
        raise ValueError(f"Name the column of {source} for {view!r} with {option('sequences')}.")
    return texts if trained.flat else texts.to_frame(trained.label(0))


def _against_training(source: Source, view: str, trained: MatrixView) -> Data:
    """A matrix whose columns are the training points: by name, or as in the training matrix."""
    found = source.matrices(len(trained.columns))
    if (matrix := found.get(view)) is None:
        raise ValueError(f"{source} holds {listing(found)}, but the model needs {view!r}.")
    labels, columns, width = trained.labels, trained.columns, matrix.shape[1]
    if labels is None:
        spare = width == columns.max() + 1 > len(trained.has)  # for samples that were left out
        return np.asarray(matrix)[:, columns] if spare else np.asarray(matrix)
    if isinstance(matrix, pd.DataFrame):
        return matrix
    if np.isin(pd.to_numeric(labels, errors="coerce"), matrix[0]).all():
        raise ValueError(
            f"The first row of {source} holds the IDs of the training samples; read it as a "
            f"header with {source.how.option('header', True)}."
        )
    header = dict(sorted(zip(columns.tolist(), labels, strict=True)))
    if width != columns.max() + 1:
        if (np.diff(columns) > 0).all():
            return matrix
        raise ValueError(
            f"{source} does not name its {width} columns, and the training matrix had more, or in "
            f"another order. Give it a header with the training samples: {listing(labels, 3)}."
        )
    source.notes.append(
        f"{source} does not name its columns, so they are taken in the order of the training "
        f"matrix: {listing(header.values(), 3)}."
    )
    names = list(header.values())
    known = matrix[:, list(header)]
    return pd.DataFrame(known, columns=names) if len(set(names)) == len(names) else known


def _usage(schema: Points, needs: Needs, how: Options) -> str:
    kinds = {view: kind for view, kind in schema.kinds.items() if view in needs}
    roles = {view: kind if kind in MATRICES else "features" for view, kind in kinds.items()}
    return "it uses " + " ".join(f"{how.option(role)} {v}=FILE" for v, role in roles.items()) + "."
