"""The labels of a data set: which file has them, and that no view keeps a copy."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import gammaln

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.data.files.columns import Column, Masked
from mkl_cvx.data.files.names import says_missing, selected, spelling
from mkl_cvx.data.files.samples import Part, Samples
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


def without_copies(part: Part, labels: Labels, samples: Samples, notes: list[str]) -> Data:
    """A view without the columns that restate the labels under another name, or under none.

    The table that holds the labels is left alone, as its other columns are meant as features.
    """
    source, view = part
    holds_them = source.targets and source.targets[0].name in source.columns
    if holds_them or source.role not in ("data", "features") or view.ndim != 2:
        return view
    if sparse.issparse(view):
        return view
    table = view if isinstance(view, pd.DataFrame) else pd.DataFrame(view, copy=False)
    names = [*table] if table is view else [str(k + 1) for k in table]
    present = samples.rows[source] >= 0
    y = np.ma.getdata(samples.ordered(labels.source, labels.y))[present]
    found = _restating(table, samples.rows[source][present], y, source.how.regression)
    found &= ~pd.Index(names).isin(selected([*source.how.numeric, *source.how.categorical], names))
    if not found.any():
        return view
    copies, option = listing(np.array(names, object)[found]), source.how.option
    meant = f"To keep a feature, name it in {option('numeric')} or {option('categorical')}."
    if found.all():
        raise ValueError(f"{source} has no column but {copies}, a copy of the labels. {meant}")
    notes.append(f"{source}: left out {copies} as a copy of the labels. {meant}")
    return table.set_axis(names, axis=1).loc[:, ~found]


def _restating(table: pd.DataFrame, rows: Ints, y: Data, regression: bool) -> Bools:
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
        found[k] = one_to_one and chance < np.log(_BY_CHANCE / table.shape[1])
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
