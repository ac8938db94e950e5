"""Which cells of a grid are its row names, its annotation and its data."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import product, takewhile

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools
from mkl_cvx.data.files.columns import blanks
from mkl_cvx.data.files.formats.content import File
from mkl_cvx.data.files.grid import Grid
from mkl_cvx.data.files.names import is_counting, is_number, is_value, spelling
from mkl_cvx.data.files.options import MATRICES
from mkl_cvx.data.identifiers import has_id_name
from mkl_cvx.data.names import distinct


def lay_out(file: File, grid: Grid, listed: Collection[str]) -> tuple[Grid, list[str], list[str]]:
    """The data with a row for each sample; notes on what was left out; and the annotation in that.

    ``listed`` are the samples that the labels name, if they are known.
    """
    if file.how.drop_rows and "drop_rows" not in file.used:
        grid = grid.only(np.flatnonzero(file.kept(grid.rows)))
    if grid.header == "declared" and is_counting(grid.names) and file.role != "labels":
        grid = replace(grid, header=None)
    if (grid.header is None) == (file.how.header is False):
        file.use("header")  # the file agrees with the option
    grid, notes, annotation = _with_row_names(file, grid), list[str](), list[str]()
    if grid.numbers.size == 0:
        raise ValueError(f"{file} has a header but no {'columns' if len(grid.rows) else 'rows'}.")
    if file.role in MATRICES:
        whole, grid = grid, _without_labels(grid, file.training)
        if count := sum(whole.numbers.shape) - sum(grid.numbers.shape):
            notes.append(f"{file}: left out {count} rows or columns of labels.")
    elif file.across and grid.target is None:  # a format with labels has the samples down
        samples = _samples(file, grid, listed)
        if others := np.array(grid.names, object)[~samples].tolist():
            notes.append(f"{file}: left out as no samples: {listing(others)}.")
        annotation = _annotation(grid, samples)
        grid = _transposed(grid, samples, annotation)
    elif file.role == "labels" and grid.header is None and len(grid.rows) == 1:
        grid = grid.transposed()
    return replace(grid, names=_checked_names(file, grid)), notes, annotation


def header_hint(file: File) -> str:
    """What to do about a header that looks like data."""
    option = file.how.option
    return (
        f"The header of {file} looks like data. If the file has no header, use "
        f"{option('header', False)}; if these are the names, {option('header', True)}."
    )


def _with_row_names(file: File, grid: Grid) -> Grid:
    """In text, the unnamed first columns name the rows, and so do words beside a matrix.

    The target may stand before them, as it does in the index of a stratified sample.
    """
    if grid.index is not None or len(grid.names) == 1:
        return grid
    stratified = grid.names[:2] == [file.how.target, ""] and not np.any(grid.numbers[:, 1] % 1 > 0)
    count = stratified + len([*takewhile("".__eq__, grid.names[stratified:])])
    if count > len(grid.names) / 2:  # a title, which the check of the names explains
        return grid
    if not count and file.role in MATRICES:
        first = grid.written(0).tolist()
        words = not any(map(is_number, first)) and not all(map(is_value, first))
        count = int(words or (grid.header is not None and set(grid.names[1:]) <= set(first)))
    if not count:
        return grid
    levels = [grid.written(k) for k in range(count)]
    index = pd.Index(levels[0], object) if count == 1 else pd.MultiIndex.from_arrays(levels)
    index = index.set_names(file.how.target, level=0) if stratified else index
    return replace(grid.only(columns=slice(count, None)), index=index)


def _samples(file: File, grid: Grid, listed: Collection[str]) -> Bools:
    """Which columns are samples: those that the labels list, or else all that hold numbers."""
    how, names = file.how, np.array(grid.names, object)
    if len(names) > 2 and len(set(names[1:])) == 1 and not is_number(names[1]):
        raise ValueError(
            f"The first row of {file} does not name the samples; if it is a title, skip it with "
            f"{how.option('skip_rows')}."
        )
    file.use("samples_across")
    # An ID that has lost its zeros stays, so that matching the files reports it.
    known = {spelling(name).lstrip("0") for name in listed}
    found = np.array([spelling(name).lstrip("0") in known for name in names], dtype=bool)
    if not (grid.header and found.any() and (how.id or not is_counting(grid.names))):
        bare = all(map(is_value, names)) and not is_counting(grid.names) and grid.index is None
        if bare and grid.header == "assumed" and how.header is None:
            raise ValueError(header_hint(file))
        found = ~(_describe_features(grid) | np.isin(names, how.annotation))
    # No wildcards here, lest one that is meant for features take samples away.
    found = (found | np.isin(names, how.numeric)) & ~np.isin(names, how.drop)
    file.pick("drop", names[~found])
    file.pick("numeric", grid.names)
    if not found.any():
        raise ValueError(f"{file} has no column that is a sample, only {listing(names)}.")
    return np.asarray(found)


def _describe_features(grid: Grid) -> Bools:
    """The columns with words where the others have numbers, or with whole numbers named as IDs."""
    numbers = np.isfinite(grid.numbers)
    words = ~numbers & ~blanks(grid)
    numeric = numbers[:, 1:].sum(axis=1) >= np.maximum(words[:, 1:].sum(axis=1), 1)
    found: Bools = words[numeric].sum(axis=0) > numbers[numeric].sum(axis=0)
    found[0] |= not numeric.any() and grid.row_names is None  # every sample is words too
    for k in np.flatnonzero([*map(has_id_name, grid.names)]):
        found[k] |= not (grid.numbers[numbers[:, k], k] % 1).any()
    return found


def _annotation(grid: Grid, samples: Bools) -> list[str]:
    """The other columns, but for samples without a label, which a model must still predict.

    Those hold numbers, and stand among the samples or begin with the same letters as one of them.
    """
    stems = np.array([re.split(r"[\W\d_]", name)[0] for name in grid.names], object)
    among = np.logical_or.accumulate(samples) & np.logical_or.accumulate(samples[::-1])[::-1]
    unlabelled = (among | pd.Index(stems).isin(stems[samples])) & ~_describe_features(grid)
    return [grid.names[k] for k in np.flatnonzero(~samples & ~unlabelled)]


def _transposed(grid: Grid, samples: Bools, annotation: list[str]) -> Grid:
    """The features are named by the row names, or by the first annotation that seldom repeats."""
    names = grid.row_names
    if names is None or is_counting(names):
        given = (grid.written(k) for k, name in enumerate(grid.names) if name in annotation)
        names = next((cells for cells in given if len(set(cells)) > len(cells) / 2), None)
    found = grid.only(columns=np.flatnonzero(samples)).transposed()
    return found if names is None else replace(found, names=names.tolist(), header="declared")


def _without_labels(grid: Grid, training: bool) -> Grid:
    """A matrix may have more labels, such as each sample's group, under and beside its names."""
    numbers = ~np.isnan(grid.numbers)
    words = ~numbers & ~blanks(grid)
    top = int(np.argmin(words.sum(axis=1) > numbers.sum(axis=1)))
    side = words[top:].any(axis=0) & ~numbers[top:].any(axis=0)
    if side.all():  # no numbers at all, which the cells' own messages explain
        return grid
    inside = np.flatnonzero(~side) if side.any() else slice(None)
    matrix = grid.only(slice(top, None), inside)
    above = grid.only(slice(top), inside).transposed()
    headers = [matrix.names, *(above.written(k).tolist() for k in range(top))]
    sides = [] if matrix.row_names is None else matrix.levels
    sides = [*sides, *(grid.written(k)[top:] for k in np.flatnonzero(side))]
    if not sides:
        return matrix
    # Of all these, the IDs are the two that agree.
    names, ids = max(product(headers, sides), key=lambda both: len({*both[0]} & {*both[1]}))
    matrix = replace(matrix, names=names, index=pd.Index(ids, object))
    # Labels that are numbers stand before the first name that the other axis has too.
    shared = {*names} & {*ids} - {""}
    row, column = (int(np.argmax([name in shared for name in axis])) for axis in (ids, names))
    if row + column == 0 or {*names[column:]} != {*ids[row:]}:
        return matrix
    # New points may stand there too, but their rows are not a few integers above fractions.
    values = matrix.numbers[:, column:]
    fractions = np.asarray((np.abs(np.modf(values)[0]) > 0).any(axis=1))
    codes = fractions.any() and np.all(~fractions[:row] & (values[:row] > 0).any(axis=1))
    return matrix.only(slice(row, None), slice(column, None)) if training or codes else matrix


def _checked_names(file: File, grid: Grid) -> list[str]:
    """The names of the columns. Those that a format declares, as of genes, may repeat."""
    names, title = grid.names, f"skip it with {file.how.option('skip_rows')}"
    if grid.header == "declared" and file.role not in MATRICES:
        return distinct([name or str(k) for name, k in zip(names, grid.columns, strict=True)])
    if "" in names:
        raise ValueError(
            f"{file}: column {grid.columns[names.index('')]} has no name. If the file starts with "
            f"a title, {title}; else name it, even if it is a level of an index."
        )
    if len(set(names)) < len(names):
        unique, counts = np.unique(names, return_counts=True)
        remedy = f"Give each column its own name; or, if that row is a title, {title}."
        remedy = header_hint(file) if any(map(is_number, names)) else remedy
        raise ValueError(f"{file}: the header repeats {listing(unique[counts > 1])}. {remedy}")
    return names
