"""The labels of a data set: which file has them, and that no view keeps a copy."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.data.files.columns import Column, Masked
from mkl_cvx.data.files.indexed import Indexed
from mkl_cvx.data.files.names import says_missing, spelling
from mkl_cvx.data.files.options import MATRICES
from mkl_cvx.data.files.samples import Samples
from mkl_cvx.data.files.sheet import Sheet
from mkl_cvx.data.files.source import Source

# A column is a copy of the classes only if chance would give one in fewer data sets than this.
_BY_CHANCE = 1e-3
# Columns are compared with the labels on so many rows first, which rules nearly all of them out.
_PROBE = 200


class Labels(NamedTuple):
    """The labels ``y`` in a file, and each column of another file that must repeat one of them."""

    source: Source
    y: Masked
    repeats: list[tuple[Source, Column, Column]]


def find_labels(sources: list[Source], needed: bool) -> Labels | None:
    """The labels in their own file, or else in the first that has any.

    A column of another file that has their name is taken out of the features.
    """
    last = sources[-1]
    asked = [last] if last.role == "labels" else sources
    found = [(source, y) for source in asked if (y := source.labels()) is not None]
    if not found:
        if needed or last.role == "labels" or last.how.target is not None:
            raise asked[0].unlabelled()
        return None
    first, y = found[0]
    repeats = [
        (source, own, target)
        for source, _ in found[1:]
        for own, target in zip(source.targets, first.targets, strict=False)
    ]
    for target in first.targets:
        # The name of a variable says little: y may be the labels there, and a coordinate here.
        name = target.name if isinstance(first, Sheet) and first.headed else first.how.target
        tables = (source for source in sources if isinstance(source, Sheet) and name)
        repeats += [(table, own, target) for table in tables if (own := table.feature(str(name)))]
    return Labels(first, y, repeats)


def require_agreement(labels: Labels, samples: Samples) -> None:
    """Every file that repeats the labels must have the same ones, or none, for each sample."""
    option = labels.source.how.option
    for source, own, target in labels.repeats:
        both = np.flatnonzero(samples.rows[source] >= 0)
        ours, theirs = samples.rows[labels.source][both], samples.rows[source][both]
        for k in np.flatnonzero(~np.isclose(target.values[ours], own.values[theirs], 1e-6, 0)):
            pair = target.cells[ours[k]], own.cells[theirs[k]]
            if pair[0] == pair[1] or len({*map(spelling, pair)}) == 1 or says_missing(pair[1]):
                continue
            raise ValueError(
                f"{labels.source} and {source} disagree on the label of sample "
                f"{samples.named(np.arange(len(samples)) == both[k])}: {listing(pair)}. If "
                f"{own.name!r} is a feature in {source}, rename it; else match the files with "
                f"{option('id')}, give one file as {option('labels')}, or use "
                f"{option('drop', own.name)}."
            )


def without_copies(
    source: Source, view: Data, labels: Labels, samples: Samples, notes: list[str]
) -> Data:
    """A view without the columns that restate the labels under another name, or under none.

    In the table that holds the labels, the other columns are meant as features, unless they are
    named after the labels, as class.1 and class_id are. In a sparse view a copy becomes zero, so
    that the other columns keep their numbers.
    """
    names = [target.name for target in labels.source.targets]
    own = source is labels.source and (isinstance(source, Indexed) or names[0] in source.columns)
    named_after = tuple(name.casefold() + mark for name in names for mark in "._- ")
    suspects = [name for name in source.columns if name.casefold().startswith(named_after)]
    if (own and not suspects) or source.role in MATRICES or view.ndim != 2:
        return view
    rows = samples.rows[source]
    y, rows = np.ma.getdata(samples.ordered(labels.source, labels.y))[rows >= 0], rows[rows >= 0]
    if sparse.issparse(view):  # a copy is zero in one class at most
        sizes = [0, *pd.Series(y.ravel()).value_counts()]
        full = np.flatnonzero(np.isin(len(y) - np.bincount(view[rows].nonzero()[1]), sizes))
        table = pd.DataFrame(source.file.dense(view[:, full]), columns=[*map(str, full)])
    elif isinstance(table := view, np.ndarray):
        table = pd.DataFrame(view, columns=[str(k + 1) for k in range(view.shape[1])], copy=False)
    meant = [*source.file.pick("numeric", [*table]), *table.attrs.get("features", ())]
    meant += [name for name in table if own and name not in suspects]
    found = _restating(table, rows, y, source.how.regression, view.shape[1])
    if not (found := found & ~table.columns.isin(meant)).any():
        return view
    copies, option = listing(table.columns[found]), source.how.option
    remedy = f"To keep a feature, name it in {option('numeric')} or {option('categorical')}."
    if found.sum() == view.shape[1]:
        raise ValueError(f"{source} has no column but {copies}, a copy of the labels. {remedy}")
    notes.append(f"{source}: left out {copies} as a copy of the labels. {remedy}")
    if sparse.issparse(view):
        return sparse.csr_array(view.multiply(~np.isin(np.arange(view.shape[1]), full[found])))
    return table.loc[:, ~found]


def _restating(table: pd.DataFrame, rows: Ints, y: Data, regression: bool, d: int) -> Bools:
    """Which columns equal an output at these rows, or have their own value for each class."""
    probe = np.arange(0, len(rows), len(rows) // _PROBE + 1)
    if regression:
        outputs = y.reshape(len(y), -1).T
        found = _equal(_coded(table.iloc[rows[probe]]), outputs[:, probe])
        found[found] = _equal(_coded(table.iloc[rows, found]), outputs)
        return found
    classes = pd.factorize(y)[0]
    top = pd.DataFrame(_coded(table.iloc[rows[probe]])).groupby(classes[probe])
    found = np.array(~(top.max() > top.min()).any(), dtype=bool)
    found &= (top.max().max() > top.min().min()).to_numpy() | (top.ngroups == 1)
    for k in np.flatnonzero(found):
        codes = pd.factorize(table.iloc[rows, k])[0]
        pairs, counts = np.unique(np.c_[classes, codes][codes >= 0], axis=0, return_counts=True)
        one_to_one = len(pairs) == len(set(pairs[:, 0])) == len(set(pairs[:, 1])) > 1
        # Of all orders of the column, at most k! n_1! ... n_k! / n! go with the k classes so.
        chance = gammaln(len(pairs) + 1) + gammaln(counts + 1).sum() - gammaln(counts.sum() + 1)
        found[k] = one_to_one and chance < np.log(_BY_CHANCE / d)
    return found


def _equal(values: Floats, outputs: Floats) -> Bools:
    """Which columns are one of the outputs, to single precision, wherever they are not blank."""
    blank = np.isnan(values)
    same = [(np.isclose(values, y[:, None], 1e-6, 0) | blank).all(axis=0) for y in outputs]
    return np.asarray(np.any(same, axis=0) & (blank.mean(axis=0) < 0.5))


def _coded(table: pd.DataFrame) -> Floats:
    """A table as numbers, with codes for its categories."""
    words = table.select_dtypes("category")
    codes = {name: column.cat.codes.where(column.notna()) for name, column in words.items()}
    return np.asarray(table.assign(**codes).to_numpy(float))
