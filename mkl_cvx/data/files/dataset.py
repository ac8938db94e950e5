"""From files to one data set."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data
from mkl_cvx.data.files.columns import Masked
from mkl_cvx.data.files.grid import Texts
from mkl_cvx.data.files.labels import Labels, find_labels, require_agreement, without_copies
from mkl_cvx.data.files.names import spelling
from mkl_cvx.data.files.opening import open_files, refuse_unused_names, refuse_unused_options
from mkl_cvx.data.files.options import MAIN_VIEW, MATRICES, Inputs, Options
from mkl_cvx.data.files.samples import Part, Samples, refuse_unused_ids
from mkl_cvx.data.files.source import Source
from mkl_cvx.data.groups import ids_in_index, is_label, joined
from mkl_cvx.data.pairwise import Distances, Gram
from mkl_cvx.data.views import Views

_PAIRWISE: dict[str, type[Gram | Distances]] = {"gram": Gram, "distances": Distances}


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `read_data` found. Every attribute has the samples in the same order.

    Attributes
    ----------
    X : DataFrame, Views, or array of shape (n, n, p)
        A table for a single file of features, an array for a single stack, and otherwise Views.
    y : array of shape (n,), or (n, n_outputs) in a regression; None if there are no labels
    ids : pandas Index of str, or None
        An ID recurs where an individual has several records.
    groups : array of shape (n,), or None
        Samples that must stay in one fold: by the column ``groups``, by an ID that recurs, by the
        individuals in a saved index, or by LIBSVM's ``qid``.
    test : boolean array of shape (n,), or None
        The test part of a fixed split.
    regression : bool
        Whether y holds numbers to predict.
    notes : tuple of str
        What was left out or grouped, in sentences.
    annotation : tuple of str
        The columns that describe the features in files with the samples across.
    levels : pandas MultiIndex, or None
        The index that a file was saved with, if that has several levels.

    Examples
    --------
    >>> from mkl_cvx import read_data
    >>> data = read_data("iris")
    >>> data.X.shape, str(data.y[0]), data.groups
    ((150, 4), 'setosa', None)
    """

    X: Data
    y: Data = None
    ids: pd.Index | None = None
    groups: Data = None
    test: Bools | None = None
    regression: bool = False
    notes: tuple[str, ...] = ()
    annotation: tuple[str, ...] = ()
    levels: pd.Index | None = None

    @property
    def kernels(self) -> str | None:
        """What to pass as an estimator's ``kernels``: "precomputed" for a stack, else None."""
        return "precomputed" if isinstance(self.X, np.ndarray) else None


def read_dataset(inputs: Inputs, how: Options, need_labels: bool = False) -> Dataset:
    """Read the files of training data, and match their rows."""
    sources = open_files(inputs, how, training=True)
    groups, split = find_column(sources, "groups"), find_column(sources, "split")
    for option, found in {"groups": groups, "split": split}.items():
        if (name := getattr(how, option)) and found is None:
            raise sources[-1].lacks(name, how.option(option))
    labels = find_labels(sources, need_labels)
    parts = _parts(sources, labels)
    refuse_unused_options(sources, how)
    data = matched(sources, parts, labels, groups, split)
    refuse_unused_names(sources, labels, how)
    return data


def find_column(sources: list[Source], option: str) -> Part | None:
    """The groups or the split: by name, from the labels' file first; or a format's own groups."""
    how = sources[0].how
    if (name := getattr(how, option)) is None:
        given = (source for source in sources if option == "groups" and source.groups is not None)
        return next(((source, source.groups) for source in given), None)
    asked = sorted(sources, key=lambda source: source.role != "labels")
    asked = asked[:1] if how.header is False else asked  # a number names a column of one file
    found = [(source, column) for source in asked if (column := source.take(name))]
    return (found[0][0], found[0][1].keys(how.option(option))) if found else None


def matched(
    sources: list[Source],
    parts: dict[str, Part],
    labels: Labels | None,
    groups: Part | None,
    split: Part | None = None,
) -> Dataset:
    """One data set from the views, labels, groups and split, each in the order of its own file."""
    how, sizes = sources[0].how, {source: values.shape[0] for source, values in parts.values()}
    for source, values, *_ in filter(None, [labels, groups, split]):
        if sizes.setdefault(source, len(values)) != len(values):
            raise ValueError(
                f"{source} has {len(values)} labels, groups or marks for {sizes[source]} samples."
            )
    # The columns of a new stack have no names, so a stack keeps its own order.
    stack = next((source for source, values in parts.values() if values.ndim == 3), None)
    samples = Samples.match(sizes, labels.source if labels else None, order=stack)
    notes = [note for source in sources for note in source.notes]
    if labels:
        samples = _labelled(samples, labels, notes)
        require_agreement(labels, samples)
        # Rows that are named by their class are no records of one individual.
        repeated = samples.ids is not None and not how.id and samples.ids.has_duplicates
        if repeated and is_label(samples.ids, _filled(labels[:2], samples), how.regression):
            samples = replace(samples, ids=None)
    if labels and labels.source.file.training:
        parts = {
            name: (source, without_copies(source, view, labels, samples, notes))
            for name, (source, view) in parts.items()
        }
    X, samples = assemble(parts, samples, how, notes, square=bool(labels))
    y = _filled(labels[:2], samples) if labels else None
    test = _is_test(_filled(split, samples), how) if split else None
    annotation = tuple(name for source in sources for name in source.annotation)
    complete = ((source.index, rows) for source, rows in samples.rows.items() if (rows >= 0).all())
    levels = next((index[rows] for index, rows in complete if index is not None), None)
    data = Dataset(X, y, samples.ids, None, test, how.regression, tuple(notes), annotation, levels)
    return grouped(data, _filled(groups, samples) if groups else None)


def grouped(data: Dataset, column: Data) -> Dataset:
    """With groups that keep whole those of a column, those in the index, and the rows of an ID."""
    in_index = ids_in_index(pd.DataFrame(index=data.levels), data.y, data.regression)
    given, notes = [np.asarray(own) for own in (column, in_index) if own is not None], data.notes
    if data.ids is not None and data.ids.has_duplicates:
        given.append(data.ids.to_numpy())
        notes = (*dict.fromkeys([*notes, "Some IDs recur; the rows of each are one group."]),)
    groups = given[0] if given else None
    if len(given) > 1 and (codes := joined(*given)) is not None:
        groups = given[0][np.unique(codes, return_index=True)[1][codes]]
    return replace(data, groups=groups, notes=notes)


def assemble(
    parts: dict[str, Part],
    samples: Samples,
    how: Options,
    notes: list[str],
    square: bool,
    plain: bool | None = None,
) -> tuple[Data, Samples]:
    """X, and the samples that it has. In training, the matrices are ``square``.

    X is ``plain``, a table or a stack, if the main file holds one and there is nothing else.
    """
    source, values = next(iter(parts.values()))
    if plain is None:
        alone = list(parts) == [MAIN_VIEW] and source.role == "data"
        plain = alone and (isinstance(values, pd.DataFrame) or values.ndim == 3)
    if plain and values.ndim == 3:
        rows = samples.ordered(source, np.arange(len(values)))
        whole = np.array_equal(rows, np.arange(len(values)))
        return values if whole else values[np.ix_(rows, rows)] if square else values[rows], samples
    if plain and not how.drop_missing:
        return samples.view(source, values), samples
    views = {}
    for name, (source, values) in parts.items():
        if source.role not in MATRICES:
            views[name] = samples.view(source, values)
        elif square:
            views[name] = _among(source, values, samples)
        else:
            views[name] = _PAIRWISE[source.role](samples.view(source, values))
    with warnings.catch_warnings():
        if how.drop_missing:  # such points are about to go
            warnings.filterwarnings("ignore", ".* points have none of the views")
        X = Views(views, index=samples.ids, missing="error" if how.missing == "error" else "allow")
    # The caller has named these as sequences, however few of them differ.
    X.kinds |= {name: "sequences" for name, view in views.items() if isinstance(view, pd.Series)}
    if how.drop_missing and not (kept := np.all([*map(X.has, X.names)], axis=0)).all():
        counts = ", ".join(f"{n} lack {name!r}" for name, n in X.n_missing.items() if n)
        if not kept.any():
            raise ValueError(f"No sample has every view: {counts}. {how.if_missing()}")
        notes.append(
            f"Left out {(~kept).sum()} of {len(X)} samples that lack a view ({counts}): "
            f"{samples.named(~kept)}."
        )
        X, samples = X[kept], samples.only(np.asarray(kept))
    return samples.view(source, values) if plain else X, samples


def _parts(sources: list[Source], labels: Labels | None) -> dict[str, Part]:
    """Each view, with the file that it comes from."""
    holders = [source for source in sources if source.role != "labels"]
    parts: dict[str, Part] = {}
    refuse_unused_ids(sources)
    for source in holders:
        n = len(source.ids) if source.ids is not None else len(labels.y) if labels else None
        if source.role == "data" and (stack := source.stack(n)) is not None:
            if len(holders) == 1:
                return {MAIN_VIEW: (source, stack)}
            source.role = "gram"
        found = (source.matrices if source.role in MATRICES else source.views)(n)
        if twice := parts.keys() & found.keys():
            raise ValueError(f"Two views would have the name {listing(twice)}; rename one.")
        if len(sizes := {values.shape[0] for values in found.values()}) > 1:
            raise ValueError(f"The views in {source} differ in length: {listing(sorted(sizes))}.")
        parts |= {name: (source, values) for name, values in found.items()}
    return parts


def _among(source: Source, matrix: Data, samples: Samples) -> Data:
    """The samples' rows of a square matrix.

    Its columns stay as they are in the file. A model remembers where its training points stood, and
    so finds them in a new matrix that has no header.
    """
    values, names, ids = np.asarray(matrix), getattr(matrix, "columns", None), source.ids
    kind = _PAIRWISE[source.role]
    by_name = names is not None and ids is not None and ids.isin(names).all()
    if not by_name and values.shape[0] != values.shape[1]:
        raise ValueError(
            f"{source} has {values.shape[0]} rows and {values.shape[1]} columns, but a matrix for "
            "training must be square. If numbers name its rows, it needs a header; if they name "
            f"only its columns, use {source.how.option('header', True)}."
        )
    if ids is None:
        return kind(values)[samples.ordered(source, np.arange(len(values)))]
    rows = pd.unique(samples.rows[source][samples.rows[source] >= 0])
    return kind(pd.DataFrame(values, ids, names if by_name else ids, copy=False))[rows]


def _blank(values: Masked) -> Bools:
    return np.asarray(np.ma.getmaskarray(values).reshape(len(values), -1).any(axis=1))


def _filled(part: Part, samples: Samples) -> Data:
    """A file's value for each sample, none of which may be blank."""
    values = samples.ordered(*part)
    if (blank := _blank(values)).any():
        raise ValueError(f"{part[0]} has no group or part for the samples {samples.named(blank)}.")
    return np.ma.getdata(values)


def _labelled(samples: Samples, labels: Labels, notes: list[str]) -> Samples:
    """The samples that have a label, if the others may go."""
    source, y, _ = labels
    known, option = ~_blank(samples.ordered(source, y)), source.how.option
    if not (known.all() or source.how.labelled_only):
        raise ValueError(
            f"{source} has no label for the samples {samples.named(~known)}; leave them out with "
            f"{option('labelled_only', True)}."
        )
    if not known.any():
        raise ValueError(f"{source} has no label that is not missing; check {option('target')}.")
    others = [each.ids for each in samples.rows if each.ids is not None and each is not source]
    unlisted = {name for ids in others for name in ids[~ids.isin(samples.ids)]}
    if count := (~known).sum() + len(unlisted):
        notes.append(f"Left out {count} samples that have no label.")
    return samples if known.all() else samples.only(known)


def _is_test(marks: Texts, how: Options) -> Bools:
    codes, distinct = pd.factorize(marks)
    words = np.array([*map(spelling, distinct)])
    if set(words) != {"train", "test"}:
        raise ValueError(
            f"The column for {how.option('split')} must say train for some samples and test for "
            f"the others, but it has {listing(distinct)}."
        )
    return np.isin(words[codes], "test")
