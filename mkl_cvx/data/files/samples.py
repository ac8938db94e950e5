"""Which row of one file belongs with which row of another."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx.data.files.names import is_counting, spelling
from mkl_cvx.data.files.source import Source


@dataclass(frozen=True)
class Samples:
    """The samples of a data set, in order: their IDs, if any, and their row in each file.

    A row of -1 means that the file lacks the sample.
    """

    ids: Any
    rows: dict[Source, Any]

    @classmethod
    def match(
        cls, sizes: Mapping[Source, int], labels: Source | None, spare: Collection[Source] = ()
    ) -> "Samples":
        """Match files with so many rows by ID, or by position where they have none.

        The samples are those that have ``labels``, or, without any, those of all the files.
        The ``spare`` files may lack some.
        """
        sources = sorted(sizes, key=lambda source: source is not labels)
        named = [source for source in sources if source.ids is not None]
        _refuse_unused_ids(sources)
        lead = (named or sources)[0]
        if lead.how.id and not named:
            raise lead.lacks(lead.how.id[0], lead.how.option("id"))
        for source in sources:
            if source.ids is None:
                _require_same_order(source, lead, named, sizes)
        if len(sources) == 1 or not named:
            return cls(lead.ids, {source: np.arange(sizes[source]) for source in sources})
        ids = _all_ids(named, labels is not None)
        if labels is not None and named == sources:  # so that no file's order decides the folds
            ids = pd.Index(sorted(ids, key=_naturally), dtype=object, name=ids.name)
        rows = {s: (s if s in named else lead).ids.get_indexer(ids) for s in sources}
        for source in (source for source in sources if source not in spare):
            _check_complete(source, ids[rows[source] < 0], len(ids))
        return cls(ids, rows)

    def ordered(self, source: Source, values: Any) -> Any:
        """A value for each sample, from one for each row of a file."""
        if (lacking := self.rows[source] < 0).any():
            raise ValueError(
                f"{source} lacks the samples {listing(self.ids[lacking])}, but must have them all."
            )
        return values[self.rows[source]]

    def view(self, source: Source, values: Any) -> Any:
        """The rows of a view, in order. Where it can carry them, they are labelled by ID."""
        rows = self.rows[source]
        is_pandas = isinstance(values, pd.DataFrame | pd.Series)
        if self.ids is None or (not is_pandas and np.array_equal(rows, np.arange(values.shape[0]))):
            return values
        if not is_pandas and ((rows >= 0).all() or not isinstance(values, np.ndarray)):
            return self.ordered(source, values)
        labelled = values if is_pandas else pd.DataFrame(values)
        return labelled.iloc[rows[rows >= 0]].set_axis(self.ids[rows >= 0], axis=0)


def require_one_row_each(source: Source) -> None:
    """Refuse a file in which an ID recurs."""
    if len(twice := source.ids[source.ids.duplicated()].unique()):
        raise ValueError(f"{source} has several rows for {listing(twice)}; keep one for each.")


def _all_ids(named: list[Source], labelled: bool) -> Any:
    lead, how = named[0], named[0].how
    ids = lead.ids
    for source in named:
        require_one_row_each(source)
        extra = source.ids[~source.ids.isin(ids)]
        _refuse_respelled(source, extra, ids[~ids.isin(source.ids)])
        if len(extra) == len(source.ids) and not (how.allow_missing and not labelled):
            view = lead.name if source.role == "labels" else source.name
            raise ValueError(
                f"{source} and {lead} have no sample in common: one has {listing(source.ids[:3])} "
                f"and the other {listing(lead.ids[:3])}. Write the IDs alike; or, if each column "
                f"is a sample, use {how.option('samples_across', view)}."
            )
        if len(extra) and labelled and not how.labelled_only:
            raise ValueError(
                f"{source} has samples that {lead} lacks: {listing(extra)}. Correct their IDs, or "
                f"leave them out with {how.option('labelled_only', True)}."
            )
        ids = ids if labelled else ids.append(extra)
    return ids.rename(next((source.ids.name for source in named if source.ids.name), None))


def _refuse_respelled(source: Source, extra: Any, lacking: Any) -> None:
    """A spreadsheet turns the ID 007 into 7, which would then pass for another sample."""
    known = {spelling(name).lstrip("0"): name for name in lacking}
    for name in extra:
        if other := known.get(spelling(name).lstrip("0")):
            raise ValueError(
                f"{source} has the sample {name!r} where another file has {other!r}. IDs are "
                "text, so write them alike, with their leading zeros and letter case."
            )


def _check_complete(source: Source, lacking: Any, n: int) -> None:
    how = source.how
    if len(lacking) and not how.allow_missing:
        raise ValueError(
            f"{source} lacks {len(lacking)} of the {n} samples: {listing(lacking)}. Add or remove "
            f"them; or, to let a sample lack a view, use {how.option('allow_missing', True)}."
        )


def _require_same_order(
    source: Source, lead: Source, named: list[Source], sizes: Mapping[Source, int]
) -> None:
    """A file without IDs follows the leading one, row by row."""
    option = source.how.option
    if sizes[source] != sizes[lead]:
        raise ValueError(
            f"{source} has {sizes[source]} rows and {lead} has {sizes[lead]}, so they cannot be "
            f"matched by position. If a column names the samples, use {option('id')}; if a file "
            f"has no header, {option('header', False)}; if its columns are the samples, "
            f"{option('samples_across')}."
        )
    if other := next((other for other in named if not other.ids.equals(lead.ids)), None):
        doubt = f"{source} does not name its samples, and {lead} and {other} differ in their order"
        if not (lead.role == "labels" and source.how.id):
            raise ValueError(
                f"{doubt}. Give it a column of IDs, and name that with {option('id')}."
            )
        warnings.warn(f"{doubt}; it is taken to follow {lead}.", stacklevel=2)


def _refuse_unused_ids(sources: list[Source]) -> None:
    """Files are not matched by position while they share a column that looks like IDs."""
    for a, b in combinations(sources, 2):
        if a.ids is not None and b.ids is not None:
            continue
        shared = sorted(set(a.columns) & set(b.columns))
        keys = [source.keys([*source.columns[:1], *shared]) for source in (a, b)]
        pairs = [(name, name) for name in shared]
        pairs += [(x, y) for x in [*a.columns[:1], ""] for y in [*b.columns[:1], ""]]
        for x, y in pairs:
            ours, theirs = keys[0].get(x, ()), keys[1].get(y, ())
            alike = len(set(ours) & set(theirs)) > max(2, min(len(ours), len(theirs)) / 2)
            if alike and (x or y or not (is_counting(ours) and is_counting(theirs))):
                raise ValueError(
                    f"{a} and {b} both seem to name their samples ({listing(ours[:3])}, ...), so "
                    f"they are not matched by position. Use {a.how.option('id', x or y or 'index')}"
                    f", or {a.how.option('drop')} if the column means something else."
                )


def _naturally(text: str) -> tuple[list[Any], str]:
    """A key under which s2 comes before s10."""
    parts = re.split(r"([0-9]{1,18})", text)
    return [int(part) if k % 2 else part for k, part in enumerate(parts)], text
