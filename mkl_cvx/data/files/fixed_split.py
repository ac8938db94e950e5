"""A fixed test part that is kept in a second file."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mkl_cvx.data.files.dataset import Dataset
from mkl_cvx.data.files.inputs import Inputs
from mkl_cvx.data.files.names import spelling
from mkl_cvx.data.files.new_points import read_points
from mkl_cvx.data.files.options import Options
from mkl_cvx.data.files.source import MAIN_VIEW
from mkl_cvx.data.points import Schema


def with_test_file(train: Dataset, test: Inputs, how: Options) -> Dataset:
    """The training table followed by the rows of a test file, which is read with its columns."""
    if not isinstance(train.X, pd.DataFrame) or train.y is None or train.test is not None:
        raise ValueError(
            f"{how.option('test')} goes with one table that holds its labels. For views or a "
            f"stack, mark the test samples in a column, and give only {how.option('split')}."
        )
    schema, _ = Schema.fit(train.X)
    how = replace(how.of_file(MAIN_VIEW, alone=True), per_file={})  # it is written like the first
    new = read_points(test, how, schema, {None: list(train.X.columns)}, need_labels=True)
    X = pd.concat([train.X, new.X[train.X.columns]], ignore_index=True)
    X = X.astype({name: "category" for name in X if train.X[name].dtype == "category"})
    if how.regression:
        y = np.concatenate([train.y, new.y])
    else:  # the second file may spell a class anew
        known = {spelling(label): label for label in train.y}
        y = np.array([*train.y, *(known.get(spelling(label), label) for label in new.y)])
    is_test = np.arange(len(X)) >= len(train.X)
    groups = train.groups
    if groups is not None:  # they matter only in the inner folds, which have no test rows
        groups = np.r_[pd.factorize(groups)[0], np.full(is_test.sum(), -1)]
    ids = None if train.ids is None or new.ids is None else train.ids.append(new.ids)
    return replace(train, X=X, y=y, ids=ids, groups=groups, test=is_test)
