"""The one place that decides a data set's labels, weights, groups and fixed test part."""

from dataclasses import dataclass, is_dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from mkl_cvx._checks import choice, listing, vector
from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.data.copies import copies
from mkl_cvx.data.groups import group_labels, ids_in_index, is_label, joined
from mkl_cvx.data.labels import class_codes, class_labels, is_real_valued, label_columns
from mkl_cvx.data.matching import check_index
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.data.summaries import refuse_totals
from mkl_cvx.data.views import Views, as_views, unpack


@dataclass(frozen=True, eq=False)
class Settled:
    """n points, and what `settle` decided about them.

    Attributes
    ----------
    X : the points
    y : n class labels; or real outputs, of shape (n,) or (n, n_outputs)
    regression : bool
    weights : array of shape (n,), or None
    groups : integer array of shape (n,), or None if every point is alone
        Numbered in order of appearance.
    declared : pandas Index of n labels, or None
        The groups by argument and by ID alone, without the copies. Pass these on, as ``groups=``,
        with some of the rows.
    test : boolean array of shape (n,), or None
        The fixed test part.
    ids : pandas Index, or None
        The rows' names in their files.
    notes : tuple of str
        What was left out or grouped, in sentences.
    """

    X: Data
    y: Data
    regression: bool
    weights: Floats | None
    groups: Ints | None
    declared: pd.Index | None
    test: Bools | None
    ids: pd.Index | None
    notes: tuple[str, ...]

    def outcomes(self) -> Outcomes:
        """The labels as codes, or the outputs as a matrix, with the weights and the groups."""
        every = np.arange(len(self.y))
        if self.regression:
            return Outcomes(self.y.reshape(len(every), -1), None, every, self.weights, self.groups)
        labels, codes = np.unique(self.y, return_inverse=True)
        return Outcomes(codes, labels, every, self.weights, self.groups)

    def training_rows(self, number: int, train: Ints, test: Ints) -> Ints:
        """The rows of a user's split to train on: ``train``, without any copy of a test row.

        A split that has a row, or a declared group, on both sides is refused. Nobody can be
        expected to know of the copies, so a split that parts those is mended.
        """
        if len(both := np.intersect1d(train, test)):
            raise ValueError(
                f"split {number} both trains and tests on the rows {listing(both)}; keep them "
                "apart."
            )
        labels = self.declared
        if labels is not None and len(shared := labels[test][labels[test].isin(labels[train])]):
            raise ValueError(
                f"split {number} has rows of one group on both sides, such as "
                f"{listing(shared[:1])}. Give cv as a number of folds, or as a splitter that knows "
                "of groups, such as GroupKFold; with a fixed test part, keep each group wholly on "
                "one side."
            )
        if self.groups is None:
            return train
        if not len(kept := train[~np.isin(self.groups[train], self.groups[test])]):
            raise ValueError(
                f"Every training row of split {number} is a copy of a test row, or in the group of "
                "one. Drop the copies, or give cv as a number of folds."
            )
        return kept


def settle(
    X: Data,
    y: Data = None,
    *,
    task: str | None = "auto",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    stack: bool = False,
    allow_test: bool = False,
) -> Settled:
    """Decide and check what is known of some points, before anything is learned from them.

    Points are in one group if they share a label in ``groups``, in the groups of their files or in
    the index of X, or if they are `copies`. If ``groups`` gives every point a label of its own,
    the points are independent, whatever else they share.

    Parameters
    ----------
    X : a table, Views, Gram matrices, or what `read_data` returns
    y : n labels or outputs; by default those that `read_data` found
    task : "auto", "classification", "regression" or None
        "auto" is regression if the files or `is_real_valued` say so. With None, y may be absent,
        and is passed on unchecked.
    sample_weight : non-negative array of shape (n,), optional
    groups : n labels, optional
    stack : bool, default False
        X holds Gram matrices.
    allow_test : bool, default False
        The caller keeps a fixed test part out of training. Otherwise such data are refused.
    """
    choice("task", task, ("auto", "classification", "regression", None))
    points, y = unpack(X, y)
    files = None if points is X else X
    if not allow_test:
        refuse_test_part(X)
    for name, values in {"y": y, "sample_weight": sample_weight, "groups": groups}.items():
        check_index(points, values, name)
    if y is None and task is not None:
        raise ValueError(
            "Learning requires y to be passed, but the target y is None. Files have no labels "
            "until you name them to read_data, as target= or labels=."
        )
    views = as_views(points, stack)
    n = len(views)
    refuse_totals(points)

    regression = task == "regression"
    if task == "auto":
        regression = getattr(files, "regression", False) or is_real_valued(y)
    as_given = y
    if regression:
        y = real_outputs(y, n)
    elif task is not None:
        class_codes(y := class_labels(y, "Learning"), n)

    if y is not None and np.shape(y)[:1] == (n,):
        points = _with_labels_marked(points, as_given, regression)

    notes = list(getattr(files, "notes", ()))
    declared = None if groups is None else group_labels(groups, n)
    copied = None
    if declared is None or declared.has_duplicates:
        in_files = None if files is None or files.groups is None else group_labels(files.groups, n)
        in_index = ids_in_index(points, y, regression)
        declared = _united([declared, in_files, in_index], notes)
        copied = copies(views)
        if copied is not None and not regression and is_label(copied, y, False):
            copied = None
    codes = joined(declared, copied)
    if codes is not None and copied is not None:
        count = np.count_nonzero(copied != np.arange(n))
        notes.append(f"{count:,} of the rows repeat an earlier one exactly, and are in its group.")
    if codes is not None and not codes.any():
        raise ValueError(
            "All points are in one group, by their groups, their IDs or as copies, which leaves no "
            "pair. Give at least two groups; groups=range(n) says that all are independent."
        )
    weights, test, ids = _weights(sample_weight, n), _test_part(X), getattr(files, "ids", None)
    return Settled(points, y, regression, weights, codes, declared, test, ids, tuple(notes))


def scored_part(
    X: Data, y: Data = None, sample_weight: ArrayLike | None = None
) -> tuple[Data, Data, Data]:
    """The points, outcomes and weights to score a model on: the fixed test part, or else all."""
    points, y = unpack(X, y)
    check_index(points, y)
    check_index(points, sample_weight, "sample_weight")
    if (test := _test_part(X)) is None:
        return points, y, sample_weight

    def part(values: Data) -> Data:
        fits_all = values is not None and np.shape(values)[:1] == test.shape
        return np.asarray(values)[test] if fits_all else values

    points = X.X[np.ix_(test, ~test)] if X.kernels == "precomputed" else points[test]
    return points, part(y), part(sample_weight)


def real_outputs(y: Data, n: int) -> Floats:
    """The outputs of n points as floats, of shape (n,) or, for several, (n, n_outputs)."""
    cells = np.asarray(y)
    if cells.dtype.kind in "mM" or any(isinstance(cell, str) for cell in cells.flat):
        raise ValueError("y holds text or times. Convert it to numbers, or use MKLClassifier.")
    if np.ma.is_masked(y):
        raise ValueError("y has masked entries; drop the points that have no output.")
    Y: Floats = check_array(y, dtype=float, ensure_2d=False, ensure_min_samples=2, input_name="y")
    if len(Y) != n:
        raise ValueError(f"y must hold one entry for each of the {n} points, got {len(Y)}.")
    return Y[:, 0] if Y.shape[1:] == (1,) else Y


def refuse_test_part(X: Data) -> None:
    """Refuse to learn from what `read_data` returns, if it has a fixed test part."""
    if _test_part(X) is not None:
        raise ValueError(
            "These data have a test part, which must not be trained on. Pass "
            "data.X[~data.test] and data.y[~data.test], with any groups, or hand them to compare."
        )


def _test_part(X: Data) -> Bools | None:
    test: Bools | None = X.test if is_dataclass(X) and hasattr(X, "test") else None
    return test if test is not None and test.any() else None


def _with_labels_marked(X: Data, y: Data, regression: bool) -> Data:
    """A frame with its label's column listed in ``attrs["labels"]``, so that no kernel reads it."""
    if isinstance(X, pd.DataFrame) and (found := label_columns(X, y, regression)):
        X = X.copy(deep=False)
        X.attrs["labels"] = found
    for name in X.names if isinstance(X, Views) else ():
        has, view = X.has(name), X.view(name)
        if isinstance(view, pd.DataFrame) and has.sum() > 1:
            own = y[has] if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)[has]
            meant = view.attrs.get("features", ())
            if found := [c for c in label_columns(view, own, regression) if c not in meant]:
                raise ValueError(f"Column {found[0]!r} of view {name!r} holds y itself; drop it.")
    return X


def _united(groupings: list[pd.Index | None], notes: list[str]) -> pd.Index | None:
    """The first grouping, in which groups that the others link take the label of one of them."""
    if not (given := [labels for labels in groupings if labels is not None]):
        return None
    if (codes := joined(*given)) is None:
        return None
    for other in given[1:] if not codes.any() else ():
        parted = pd.Series(given[0]).groupby(np.asarray(other), sort=False).nunique() > 1
        if parted.any():
            raise ValueError(
                f"groups parts the rows of {listing(parted.index[parted])}, which share an ID or a "
                "group in the data, and no two groups keep both whole. Give such rows one group, "
                "or else an ID each."
            )
    united = given[0][np.unique(codes, return_index=True)[1][codes]]
    if not united.equals(given[0]):
        notes.append("Groups that share an ID, or a group in the data, are joined into one.")
    return united


def _weights(values: ArrayLike | None, n: int) -> Floats | None:
    if values is None:
        return None
    weights = vector("sample_weight", np.full(n, values) if np.isscalar(values) else values, n)
    if np.count_nonzero(weights) < 2:
        raise ValueError(
            "sample_weight is zero for every point but at most one, which leaves one class and "
            "no pair; give more points a positive weight."
        )
    return weights
