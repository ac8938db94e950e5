"""Which row of one file belongs with which row of another."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Data, Ints
from mkl_cvx.data.files.names import is_counting, spelling
from mkl_cvx.data.files.options import MATRICES
from mkl_cvx.data.files.source import Source

# The IDs of the files that have any. The first file leads.
Named = Mapping[Source, pd.Index]
# A value for each row of a file: a view, the labels, or the groups.
Part = tuple[Source, Data]


@dataclass(frozen=True)
class Samples:
    """The samples of a data set, in order: their IDs, if any, and their row in each file.

    A row of -1 means that the file lacks the sample. An ID that recurs stands for several records
    of one individual: each record is a sample, and a file with one row for it serves them all.
    """

    ids: pd.Index | None
    rows: dict[Source, Ints]

    @classmethod
    def match(
        cls,
        sizes: Mapping[Source, int],
        labels: Source | None,
        spare: Collection[Source] = (),
        order: Source | None = None,
    ) -> "Samples":
        """Match files with so many rows by ID, or by position where they have none.

        The samples are those that the file of ``labels`` lists, or, without one, those of all the
        files. The ``spare`` files may lack some. They keep the ``order`` of that file, if given.
        """
        sources = sorted(sizes, key=lambda source: source is not labels)
        named = {source: source.ids for source in sources if source.ids is not None}
        lead = next(iter(named), sources[0])
        if lead.how.id and not named:
            raise lead.lacks(lead.how.id[0], lead.how.option("id"))
        for source in sources:
            if source not in named:
                _require_same_order(source, lead, named, sizes)
        if len(named) < 2:
            return cls(lead.ids, {source: np.arange(sizes[source]) for source in sources})
        ids = _all_ids(named, labelled=labels is not None)
        sort = labels is not None and len(named) == len(sources)
        if order in named:
            ids = ids[np.argsort(named[order].unique().get_indexer(ids), kind="stable")]
        elif sort:  # so that no file's order decides the folds
            ids = pd.Index(sorted(ids, key=_naturally), dtype=object, name=ids.name)
        ids, rows = _records(ids, named, sort)
        rows |= {source: rows[lead] for source in sources if source not in named}
        for source in sources:
            lacking = ids[rows[source] < 0].unique()
            if len(lacking) and source not in spare and source.how.missing == "error":
                raise ValueError(
                    f"{source} lacks {len(lacking)} of the {ids.nunique()} samples: "
                    f"{listing(lacking)}. {source.how.if_missing()}"
                )
        return cls(ids, rows)

    def __len__(self) -> int:
        return len(next(iter(self.rows.values())))

    def only(self, kept: Bools | Ints) -> "Samples":
        """Some of the samples."""
        ids = None if self.ids is None else self.ids[kept]
        return Samples(ids, {source: rows[kept] for source, rows in self.rows.items()})

    def joined(self, source: Source) -> "Samples":
        """With the rows of one more file, which may list other samples too, and lack some."""
        assert self.ids is not None
        assert source.ids is not None
        if source.ids.equals(self.ids):
            return Samples(self.ids, self.rows | {source: np.arange(len(self))})
        if self.ids.has_duplicates and source.ids.has_duplicates:
            raise ValueError(f"{source} repeats IDs, so it must list just the points, in order.")
        ours, theirs = (
            pd.DataFrame({"id": ids, "row": np.arange(len(ids))}) for ids in (self.ids, source.ids)
        )
        pairs = ours.merge(theirs, how="left", on="id").fillna(-1)
        records = self.only(pairs["row_x"].to_numpy(int))
        return Samples(records.ids, records.rows | {source: pairs["row_y"].to_numpy(int)})

    def named(self, marked: Bools) -> str:
        """Some samples, for a message."""
        return listing(np.flatnonzero(marked) + 1 if self.ids is None else self.ids[marked])

    def ordered(self, source: Source, values: Data) -> Data:
        """A value for each sample, from one for each row of a file."""
        rows = self.rows[source]
        if (rows < 0).any():
            raise ValueError(
                f"{source} lacks the samples {self.named(rows < 0)}, but must have them all."
            )
        return values if np.array_equal(rows, np.arange(values.shape[0])) else values[rows]

    def view(self, source: Source, values: Data) -> Data:
        """The rows of a view, in order, and blank where the file lacks a sample."""
        rows = self.rows[source]
        if isinstance(values, pd.DataFrame | pd.Series):
            if not np.array_equal(rows, np.arange(len(values))):
                values = values.reindex(rows).reset_index(drop=True)
            return values if self.ids is None else values.set_axis(self.ids, axis=0)
        if (rows >= 0).all():
            return self.ordered(source, values)
        if sparse.issparse(values):  # a row that stores only NaN
            blank = sparse.csr_array(([np.nan], ([0], [0])), (1, values.shape[1]))
            return sparse.vstack([values, blank], format="csr")[rows]
        return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[rows]


def refuse_unused_ids(sources: list[Source]) -> None:
    """Files are not matched by position while they share a column that looks like IDs."""
    for a, b in combinations(sources, 2):
        if a.ids is not None and b.ids is not None:
            continue
        shared = sorted(set(a.columns) & set(b.columns))
        keys = [source.keys([*source.columns[:1], *shared]) for source in (a, b)]
        pairs = [(name, name) for name in shared]
        pairs += [(x, y) for x in [*a.columns[:1], ""] for y in [*b.columns[:1], ""]]
        for x, y in pairs:
            ours, theirs = list(keys[0].get(x, ())), list(keys[1].get(y, ()))
            alike = len(set(ours) & set(theirs)) > max(2, min(len(ours), len(theirs)) / 2)
            if alike and (x or y or not (is_counting(ours) and is_counting(theirs))):
                raise ValueError(
                    f"{a} and {b} both seem to name their samples ({listing(ours[:3])}, ...), so "
                    f"they are not matched by position. Use {a.how.option('id', x or y or 'index')}"
                    f", or {a.how.option('drop')} if the column means something else."
                )


def _all_ids(named: Named, labelled: bool) -> pd.Index:
    """The distinct IDs of the first file, and, unless it has the labels, those of the others."""
    lead = next(iter(named))
    ids, how = named[lead].unique(), lead.how
    for source in named:
        own = named[source].unique()
        extra = own[~own.isin(ids)]
        _refuse_respelled(source, extra, ids[~ids.isin(own)])
        if len(extra) == len(own) and not (how.allow_missing and not labelled):
            view = lead.name if source.role == "labels" else source.name
            raise ValueError(
                f"{source} and {lead} have no sample in common: one has {listing(own[:3])} and the "
                f"other {listing(ids[:3])}. Write the IDs alike, or name the column that they "
                f"share with {how.option('id')}; if each column is a sample, use "
                f"{how.option('samples_across', view)}; to ignore row names, "
                f"{how.option('drop', 'index')}."
            )
        if len(extra) and labelled and not (how.labelled_only or how.drop_missing):
            raise ValueError(
                f"{source} has samples that {lead} lacks: {listing(extra)}. Correct their IDs, or "
                f"leave them out with {how.option('labelled_only', True)}."
            )
        ids = ids if labelled else ids.append(extra)
    return ids.rename(next((own.name for own in named.values() if own.name), None))


def _records(ids: pd.Index, named: Named, sort: bool) -> tuple[pd.Index, dict[Source, Ints]]:
    """The ID of each record of these individuals, and its row in each file."""
    repeating = {source: own for source, own in named.items() if own.has_duplicates}
    rows: dict[Source, Ints] = {}
    if repeating:
        first, records = next(iter(repeating.items()))
        for source, own in repeating.items():
            twice = f"{source} has several rows for {listing(own[own.duplicated()].unique())}"
            if source.role in MATRICES and source.file.training:
                raise ValueError(f"{twice}; keep one for each.")
            if not own.equals(records):
                raise ValueError(
                    f"{twice}, and {first} repeats IDs too, so their rows cannot be paired. Put "
                    "them in one order; or give each record an ID of its own, and name the "
                    f"individuals with {source.how.option('groups')}."
                )
        # An individual without a record is one sample, which these files lack.
        listed, absent = np.flatnonzero(records.isin(ids)), ids[~ids.isin(records)]
        whose, found = records[listed].append(absent), np.r_[listed, np.full(len(absent), -1)]
        order = np.argsort(ids.get_indexer(whose), kind="stable") if sort else slice(None)
        ids, rows = whose[order].rename(ids.name), dict.fromkeys(repeating, found[order])
    single = {source: own for source, own in named.items() if source not in repeating}
    return ids, rows | {source: own.get_indexer(ids) for source, own in single.items()}


def _refuse_respelled(source: Source, extra: pd.Index, lacking: pd.Index) -> None:
    """A spreadsheet turns the ID 007 into 7, which would then pass for another sample."""
    known = {spelling(name).lstrip("0"): name for name in lacking}
    for name in extra:
        if other := known.get(spelling(name).lstrip("0")):
            raise ValueError(
                f"{source} has the sample {name!r} where another file has {other!r}. IDs are "
                "text, so write them alike, with their leading zeros and letter case."
            )


def _require_same_order(
    source: Source, lead: Source, named: Named, sizes: Mapping[Source, int]
) -> None:
    """A file without IDs follows the leading one, row by row."""
    option = source.how.option
    unequal = sizes[source] != sizes[lead]
    gaps = [[gap for gap in each.gaps if 0 < gap < sizes[each]] for each in (source, lead)]
    if unequal or (all(gaps) and gaps[0] != gaps[1]):
        empty = "".join(
            f" The empty rows {listing(each.empty)} of {each} are no samples; write NA in any "
            "that is one."
            for each in (source, lead)
            if each.empty
        )
        raise ValueError(
            f"{source} has {sizes[source]} rows and {lead} has {sizes[lead]}"
            f"{'' if unequal else ' in other places'}, so they cannot be matched by position."
            f"{empty} If a column names the samples, use {option('id')}; if a file has no header, "
            f"{option('header', False)}; if its columns are the samples, "
            f"{option('samples_across')}, and {option('drop')} for those that are none."
        )
    if other := next((other for other in named if not named[other].equals(lead.ids)), None):
        reason = f"{source} does not name its samples, and {lead} and {other} differ in their order"
        if not (lead.role == "labels" and source.how.id):
            raise ValueError(
                f"{reason}. Give it a column of IDs, and name that with {option('id')}."
            )
        warnings.warn(f"{reason}; it is taken to follow {lead}.", stacklevel=2)


def _naturally(text: str) -> tuple[list[int | str], str]:
    """A key under which s2 comes before s10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [int(part) if k % 2 else part for k, part in enumerate(parts)], text
