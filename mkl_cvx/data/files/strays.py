"""What stands among the data but is none: IDs, totals, units, comments and annotation.

Each test asks for evidence that measurements do not give by chance.
"""

import re

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats
from mkl_cvx.data.files.columns import Column
from mkl_cvx.data.files.formats.content import File, Grid
from mkl_cvx.data.files.names import looks_numeric, says_missing
from mkl_cvx.data.files.options import Options
from mkl_cvx.data.identifiers import _words as words
from mkl_cvx.data.identifiers import id_columns
from mkl_cvx.data.identifiers import is_id_text as names_rows
from mkl_cvx.data.summaries import statistic, total

# What tables of genes, probes, markers, taxa and peaks call the columns that describe them.
_ANNOTATION = re.compile(
    r"((hugo|entrez|ensembl|hgnc|ncbi|refseq|uniprot|gene|transcript|probe|probeset|protein|locus"
    r"|feature|otu|tax|genomic|ids?|ref|symbol|name|description|title|accession|number|no|nr|type"
    r"|biotype|chr|chrom|chromosome|cytoband|start|end|stop|strand|length|pos|position|coordinate"
    r"|taxonomy|gweight|alleles?|assembly|center|(prot|assay|panel) lsid|qccode|m ?z|rt|gc"
    r"|content|width|size|bp|c m|mass|base mean|log2? fold change|log fc|p ?value|padj|fdr) ?)+"
    r"|\D+ (id|symbol|name|accession)"
)
_SUMMARY = re.compile(
    r"((grand|sub|column|overall) ?)?(totals?|sums?|summe|gesamt|means?|averages?|avg|median)"
    r"( values?)?( ?\(.*\)|\W)?"
)
# How QIIME, cBioPortal, GEO and TCGA begin a row that describes the columns. #7 may be an ID.
_COMMENT = re.compile(r"[#!] ?[^\W\d]|CDE_ID:")
# Among fewer rows, every name is alone in its column.
_FEWEST = 5


def refuse_ids(file: File, names: list[str], numbers: Floats) -> None:
    """Refuse a column of integers that identifies or numbers the rows."""
    if found := id_columns(names, numbers):
        escape = f"if it is a measurement, {file.how.option('numeric', found[0])}"
        raise _identifies(file, found[0], escape)


def refuse_names(column: Column) -> None:
    """Refuse a column of words that identifies the rows, or hardly ever repeats."""
    cells, name, option = column.cells[~column.blank], column.name, column.file.how.option
    if names_rows(name, len(pd.unique(cells)), len(cells)):
        escape = (
            f"for strings such as DNA, {option('sequences', name)}, and for categories, "
            + option("categorical", name)
        )
        raise _identifies(column.file, name, escape)


def _identifies(file: File, name: str, escape: str) -> ValueError:
    option = file.how.option
    turn = f" If each column is a sample, use {option('samples_across')}."
    return ValueError(
        f"{file}: the column {name!r} seems to identify or number the rows, and as a feature it "
        f"could give the labels away. Use {option('id', name)}, {option('groups', name)} or "
        f"{option('drop', name)}; or, {escape}.{turn if names_annotation(name) else ''}"
    )


def refuse_rows(file: File, grid: Grid, blank: Bools, measured: Bools, across: bool) -> None:
    """Refuse a row that is no sample. Of the columns, only the ``measured`` are features."""
    numbers, option = grid.numbers if measured.all() else grid.numbers[:, measured], file.how.option
    if (row := _comment(grid)) is not None:
        what = f"is a comment (to skip those above the header, use {option('skip_rows')})"
    elif (row := _header_again(grid)) is not None:
        what = f"repeats the header (if the file has none, use {option('header', False)})"
    elif (row := _summary_by_name(grid, file.how)) is not None:
        what = "seems to hold totals or means"
    elif (row := total(numbers)) is not None:
        what = "seems to hold totals, as it is the sum of the others"
    elif (row := statistic(numbers)) is not None:
        what = "seems to hold the means or the standard deviations of the rows above it"
    elif units := _units(grid.only(slice(50), np.flatnonzero(measured)), blank[0, measured]):
        row, what = 0, f"seems to hold units or a second header: {listing(units, 3)} above numbers"
    else:
        return
    place = int(grid.rows[row])
    remedy = option("drop_rows", [place])
    if across:
        remedy = option("drop", None if grid.row_names is None else grid.row_names[row])
    raise ValueError(
        f"{file}, {'column' if across else 'row'} {place} {what}. It is no sample, so delete it, "
        f"or leave it out with {remedy}."
    )


def _comment(grid: Grid) -> int | None:
    """The first row or the last, if it begins as a comment and those in the middle do not."""
    first = grid.text[:, 0] if grid.row_names is None else grid.row_names
    for row in (0, len(first) - 1):
        marked = _COMMENT.match(first[row]) and not says_missing(first[row])
        if marked and not first[len(first) // 2].startswith(("#", "!", "CDE_ID:")):
            return row
    return None


def _header_again(grid: Grid) -> int | None:
    """The one row that has the names of a third of the columns, and of the first, in its cells."""
    names = np.array(grid.names, dtype=object)
    rows = np.flatnonzero((grid.text[:, 0] == names[0]) & np.isnan(grid.numbers[:, 0]))
    if len(rows) <= max(1, len(grid.rows) / 20):  # a category would be more common
        return next((int(row) for row in rows if np.mean(grid.text[row] == names) >= 1 / 3), None)
    return None


def _summary_by_name(grid: Grid, how: Options) -> int | None:
    """The first row or one of the last three, if it alone in some column says "Total"."""
    n = len(grid.rows)
    for row in (0, *range(n - 3, n)) if n >= _FEWEST else ():
        named = np.flatnonzero(np.isnan(grid.numbers[row]) & (grid.text[row] != ""))
        columns = [grid.text[:, k] for k in named if (grid.names or [])[k] not in how.categorical]
        for cells in columns if grid.row_names is None else [grid.row_names, *columns]:
            says = _SUMMARY.fullmatch(cells[row].casefold()) and cells[row] not in how.numeric
            if says and (cells == cells[row]).sum() == 1:
                return row
    return None


def _units(top: Grid, blank: Bools) -> list[str]:
    """The words of the first row, if it has more words than numbers above columns of numbers."""
    numeric = np.isfinite(top.numbers[1:]).sum(axis=0) > (len(top.rows) - 1) / 2
    cells = top.text[0, numeric & np.isnan(top.numbers[0]) & ~blank].tolist()
    units = [cell for cell in cells if not (says_missing(cell) or looks_numeric(cell))]
    return units if len(units) > np.isfinite(top.numbers[0, numeric]).sum() else []


def names_annotation(name: str) -> bool:
    """Whether a name is one that describes a gene or a probe, such as Entrez_Gene_Id."""
    return len(name) < 40 and _ANNOTATION.fullmatch(words(name)) is not None


def annotation(grid: Grid, blank: Bools, how: Options) -> Bools:
    """Which of the rows of a turned matrix describe its features, and are no samples.

    They are named so, or hold words where the samples hold numbers, or number the features.
    """
    assert grid.row_names is not None
    numbers = np.isfinite(grid.numbers)
    text = ~numbers & ~blank
    numeric = numbers.sum(axis=0) >= np.maximum(text.sum(axis=0), 1)
    found: Bools = np.array([*map(names_annotation, grid.row_names)], dtype=bool)
    found |= text[:, numeric].sum(axis=1) > numbers[:, numeric].sum(axis=1)
    others = np.flatnonzero(~found)
    found[others] = _number_the_features(grid.numbers[others, :2000])
    return found & ~np.isin(grid.row_names, how.numeric)


def _number_the_features(rows: Floats) -> Bools:
    """The rows at either end whose integers seldom repeat, if most have fractions or many ties."""
    values = [row[np.isfinite(row)] for row in rows]
    whole = np.array([not (row % 1).any() for row in values], dtype=bool)
    variety = np.array([len(np.unique(row)) / max(len(row), 3) for row in values])
    serial = whole & (variety >= 0.9)
    if np.sum(~whole | (variety <= 0.6)) <= len(rows) / 2:
        return np.zeros(len(rows), bool)
    return np.logical_and.accumulate(serial) | np.logical_and.accumulate(serial[::-1])[::-1]
