"""Match rows by the labels that they carry, and never by position when they carry any."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Ints


def is_numbering(labels: Any, others: Any = None) -> bool:
    """Whether an index is only pandas' default 0, 1, ..., n - 1, and so names nothing.

    It does name its rows when ``others``, the labels to match it with, are among those numbers.
    """
    if labels is None:
        return True
    default = isinstance(labels, pd.RangeIndex) and labels.name is None
    if not (default and labels.equals(pd.RangeIndex(len(labels)))):
        return False
    return others is None or not pd.Index(others).isin(labels).all()


def require_distinct(labels: Any, owner: str) -> None:
    """Refuse labels that occur twice, or are missing."""
    if labels.has_duplicates:
        twice = labels[labels.duplicated()].unique()
        raise ValueError(f"{owner} has duplicate labels: {listing(twice)}. Keep one of each.")
    if labels.to_flat_index().hasnans:
        raise ValueError(f"{owner} has a row whose label is missing (NaN); label it or drop it.")


def locate(wanted: Any, labels: Any, owner: str, remedy: str) -> Ints:
    """The position among ``labels`` of each wanted label, all of which must be there."""
    require_distinct(labels, owner)
    found: Ints = labels.get_indexer(wanted)
    if len(lacking := wanted[found < 0]):
        raise ValueError(
            f"{owner} lacks {len(lacking)} of the labels: {listing(lacking)}. {remedy}"
        )
    return found


def as_text(labels: Any) -> Any:
    """Labels as text. A file's header gives text where its first column gives numbers."""
    return pd.Index([str(label) for label in labels], dtype=object)


def common_index(labels: Mapping[str, Any], given: Any, union: bool) -> Any:
    """The points' labels: those given, or the first labelled view's and, if ``union``, the rest."""
    if given is not None:
        if isinstance(given, str | set) or not hasattr(given, "__len__"):
            raise TypeError(f"index must be a sequence with a label for each point, got {given!r}.")
        require_distinct(
            index := given if isinstance(given, pd.Index) else pd.Index(given), "index"
        )
        return index
    named = [index for index in labels.values() if not is_numbering(index)]
    if not named:
        return None
    every = named[0].append(named[1:]).unique()
    matched = {name: index for name, index in labels.items() if not is_numbering(index, every)}
    first, *others = matched.values()
    index = first.append(others).unique() if union else first.unique()
    # Views without labels can only be in an order that is beyond doubt.
    orders = (index.get_indexer(other) for other in others)
    if len(matched) < len(labels) and any(
        (np.diff(order[order >= 0]) < 0).any() for order in orders
    ):
        raise ValueError(
            f"The views {listing(matched)} are in different orders, so the order of "
            f"{listing(name for name in labels if name not in matched)}, without labels, is "
            "unknown. Give it as index=."
        )
    return index


def check_index(X: Any, y: Any, name: str = "y") -> None:
    """Refuse a pandas y whose index disagrees with the labels of Views or of Gram frames.

    A plain table is matched with y by position, as everywhere in scikit-learn.
    """
    labels = _labels_of(X)
    if labels is None or not isinstance(y, pd.Series | pd.DataFrame):
        return
    if is_numbering(y.index, labels) or is_numbering(labels, y.index) or labels.equals(y.index):
        return
    strangers = [*y.index[~y.index.isin(labels)], *labels[~labels.isin(y.index)]]
    if strangers or len(y) != len(labels):
        cause = f"only one of them has {listing(strangers)}" if strangers else "labels repeat"
    else:
        differ = np.asarray(labels.to_flat_index(), object) != np.asarray(y.index.to_flat_index())
        cause = (
            f"the order differs, with {listing(y.index[differ], 3)} where the points are "
            f"{listing(labels[differ], 3)}"
        )
    raise ValueError(
        f"The index of {name} disagrees with the labels of the points: {cause}. Reorder it with "
        f"{name}.loc[labels], or build the Views with index={name}.index."
    )


def _labels_of(X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        square = X.shape[0] == X.shape[1] and set(as_text(X.index)) == set(as_text(X.columns))
        return X.index if square and not is_numbering(X.columns) else None
    if isinstance(X, Mapping | list | tuple):
        matrices = X.values() if isinstance(X, Mapping) else X
        frames = [K for K in matrices if isinstance(K, pd.DataFrame)]
        grams = (K.index for K in frames if set(as_text(K.index)) == set(as_text(K.columns)))
        return next(grams, None)
    index = getattr(X, "index", None)
    return index if isinstance(index, pd.Index) and not isinstance(X, pd.Series) else None
