"""Groups: points that depend on each other, and so must never be parted by a split."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mkl_cvx._typing import Data, Ints
from mkl_cvx.data.identifiers import named_as_id
from mkl_cvx.data.views import Views


def group_labels(groups: Data, n: int) -> pd.Index:
    """A label for each of n points, none of them blank."""
    if np.shape(groups) != (n,):
        raise ValueError(
            f"groups must hold one label for each of the {n} points, got shape {np.shape(groups)}."
        )
    labels = pd.Index(groups)
    blank = groups.mask if np.ma.is_masked(groups) else labels.to_flat_index().isna()
    if blank.any():
        raise ValueError(
            f"groups has no label at row {blank.argmax()}; give a point that is in no group a "
            "label of its own."
        )
    return labels


def joined(*groupings: Data) -> Ints | None:
    """The smallest groups that keep those of every grouping whole, numbered as they appear.

    A grouping is a label for each point, or None. The result is None if every point is alone.
    """
    codes = [pd.factorize(labels)[0] for labels in groupings if labels is not None]
    if not codes:
        return None
    n = len(codes[0])
    firsts = np.concatenate([np.unique(own, return_index=True)[1][own] for own in codes])
    edges = (np.tile(np.arange(n), len(codes)), firsts)
    graph = sparse.coo_array((np.ones(len(firsts)), edges), shape=(n, n))
    count, groups = connected_components(graph, directed=False)
    return None if count == n else np.asarray(pd.factorize(groups)[0], np.intp)


def is_label(values: Data, y: Data, regression: bool) -> bool:
    """Whether some values only restate y: they are the outputs, or each class has one of them.

    Outputs that merely go with the values, as each patient's age does, are not restated by them.
    """
    if y is None or np.size(y) != len(values):
        return False
    y = np.ravel(np.asarray(y))
    if regression:
        return bool((np.asarray(values, object) == y).all())
    classes, codes = pd.factorize(y)[0], pd.factorize(values)[0]
    return bool((pd.Series(codes).groupby(classes).nunique() == 1).all())


def ids_in_index(X: Data, y: Data, regression: bool) -> pd.Index | None:
    """The individuals in the index of X, if some have several rows.

    A level that is the label names no individual, and in a frame neither do unnamed numbers. Of
    several levels, the individuals are the first that is named like an ID, or else the first with
    many values, or else all the levels together. The last of several may only count the rows.
    """
    index = getattr(X, "index", None)
    if not isinstance(index, pd.Index) or (index.nlevels == 1 and index.is_unique):
        return None
    levels = [index.get_level_values(k) for k in range(index.nlevels)]
    kept = [level for level in levels if not is_label(level, y, regression)]
    if len(kept) == 1 and not (isinstance(X, Views) and len(levels) == 1):
        kept = [level for level in kept if level.name is not None or level.dtype.kind not in "iuf"]
    if not kept:
        return None
    repeating = (level for level in kept if level.name and level.has_duplicates)
    named = [own for own in repeating if named_as_id(str(own.name), own.nunique(), len(own))]
    many = [level for level in kept[:-1] or kept if level.nunique() ** 2 > len(index)]
    if named or many or len(levels) == 1:
        ids = (named or many or kept)[0]
    else:
        ids = pd.Index([*map(str, index)])
    if ids.hasnans:  # a row without an ID is on its own
        ids = ids.astype(object).where(ids.notna(), [f"row {k}" for k in range(len(ids))])
    return ids if ids.has_duplicates else None
