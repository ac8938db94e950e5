"""Columns that identify or number the rows, in a file or in a DataFrame.

As a feature, such a column gives the labels away if cases were enrolled after controls, or if one
individual has several rows. There are three rules:

1. Its name says so, as ``patient_id`` does, and it holds text or whole numbers.
2. Its values are exactly a counter: k, k + 1, ..., k + n - 1, in any order.
3. It is text that hardly repeats.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from mkl_cvx._typing import Data, Floats

# Fewer values than this are often distinct, or consecutive, by chance.
_FEWEST = 10
# With fewer levels, a column named "case" or "subject" is a category.
_FEWEST_NAMED = 8
_WHO = r"patient|subject|participant|individual|person|donor|sample|specimen|animal|mouse|case"
_SERIAL = r"id|no|nr|num|number|code|code number|key|index|name|barcode|accession"
# Names for the one who was measured, and those that pandas gives to a saved index.
_PERSON = re.compile(
    rf"({_WHO}) ?({_SERIAL})?|[efiprs]?id|mrn|(pat|pt|u?subj|ind) ?(id|no|nr|num)|subj"
    r"|unnamed 0|index level \d+"
)
# Names for the ID of anything, such as site_id, which is a category if it has few levels.
_ANY_ID = re.compile(r".* (id|identifier|barcode|uuid)|id .*|identifier|barcode|uuid")
# Names that a measurement may have too.
_PERHAPS_ID = re.compile(
    rf"(row|record|serial|obs|observation|entry|study|run|seq)? ?({_SERIAL}|idx)?|unnamed \d+"
)


def named_as_id(name: str, levels: int, n: int) -> bool:
    """Whether a column's name says that its n values, with so many levels, are IDs."""
    if levels < _FEWEST_NAMED:
        return False
    words = _words(name)
    return bool(
        _PERSON.fullmatch(words)
        or (levels**2 > n and _ANY_ID.fullmatch(words))
        or (levels >= 0.9 * n and _PERHAPS_ID.fullmatch(words))
    )


def has_id_name(name: str) -> bool:
    """Whether a name is that of an ID, whatever the values, as ``Entrez_Gene_Id`` is."""
    return _ANY_ID.fullmatch(_words(name)) is not None


def is_id_text(name: str, levels: int, n: int) -> bool:
    """Whether n cells of text, with so many levels, are named as IDs or hardly ever repeat."""
    return levels >= max(_FEWEST, 0.9 * n) or named_as_id(name, levels, n)


def id_columns(names: Sequence[str], numbers: Floats) -> list[str]:
    """The columns of an (n, d) matrix that hold whole numbers, and are named as IDs or count."""
    top = numbers[:50]
    whole = np.flatnonzero(~(np.abs(top - np.round(top)) > 0).any(axis=0))
    by_name, counters = [], []
    for k in whole.tolist() if len(numbers) >= _FEWEST else ():
        known = np.isfinite(numbers[:, k])
        values = numbers[:, k] if known.all() else numbers[known, k]
        n = len(values)
        consecutive = n >= _FEWEST and np.ptp(values) == n - 1
        # Levels are slow to count, so first ask whether any number of them would matter.
        if (consecutive or named_as_id(names[k], n, n)) and not (values % 1).any():
            levels = len(pd.unique(values))
            if named_as_id(names[k], levels, n):
                by_name.append(names[k])
            elif consecutive and levels == n:
                counters.append(names[k])
    ranks = len(counters) > max(2, len(names) / 2)  # in a table of ranks, every column counts
    return by_name + ([] if ranks else counters)


def refuse_id_columns(X: Data, positions: Collection[int]) -> None:
    """Refuse such a column at some positions of a frame, unless ``X.attrs["features"]`` has it."""
    if not isinstance(X, pd.DataFrame):
        return
    meant, labels = set(X.attrs.get("features", ())), X.columns.tolist()
    for label in {labels[k] for k in positions}.intersection(X.attrs.get("labels", ())) - meant:
        raise ValueError(f"Column {label!r} of X holds y itself, which is no feature; drop it.")
    table = X.iloc[:, [k for k in sorted(positions) if labels[k] not in meant]].infer_objects()
    numeric = np.array([dtype.kind in "fiu" for dtype in table.dtypes], dtype=bool)
    found = texts = [
        str(label)
        for label, column in table.loc[:, ~numeric].items()
        if _is_text(cells := column.dropna())
        and is_id_text(str(label), cells.nunique(), len(cells))
    ]
    if X.shape[1] > 1:  # a number that stands alone is the measurement
        numbers = table.loc[:, numeric]
        found = texts + id_columns([*map(str, numbers)], numbers.to_numpy(float, na_value=np.nan))
    if found:
        label = next(label for label in labels if str(label) == found[0])
        strings = f" Make sequences a view of their own, Views({{{found[0]!r}: X[{label!r}]}})."
        raise ValueError(
            f"Column {label!r} of X seems to identify or number the rows, and as a feature it "
            f"could give the labels away. Drop it, or use X.set_index({label!r}); if it repeats, "
            f"pass it as groups=.{strings if texts else ''} If it is a feature, say so with "
            f'X.attrs["features"] = [{label!r}].'
        )


def _is_text(cells: pd.Series) -> bool:
    if cells.dtype == "category":
        return True
    return bool(pd.api.types.infer_dtype(cells.astype(object)) == "string")


def _words(name: str) -> str:
    """PatientID and patient_id as "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()
