"""Gram matrices that are used exactly as a user computed them, with no bank."""

import warnings
from collections.abc import Sequence

import numpy as np

from mkl_cvx._typing import Data
from mkl_cvx.data.matrices import asymmetry_note, check_new, check_training
from mkl_cvx.data.pairwise import Stack
from mkl_cvx.data.views import ONLY_VIEW, as_views
from mkl_cvx.kernels.grams.base import Grams, StoredGrams


def read_square(K: Data, names: Sequence[str] | None = None, kind: str = "gram") -> Grams:
    """Wrap an (n, n, p) stack, a list or dict of p (n, n) matrices, or one matrix."""
    views = as_views(K, lambda matrices: Stack.square(matrices, names))
    if views.form != "stack":
        raise TypeError("Views are no stack of Gram matrices; use from_data, which takes any X.")
    stack: Stack = views.view(ONLY_VIEW)
    asymmetry = check_training(stack.matrices, stack.rows, stack.own, kind, stack.names)
    if asymmetry.any():
        warnings.warn(asymmetry_note(asymmetry, stack.names), stacklevel=3)
        stack = stack.averaged(asymmetry > 0)
    grams = StoredGrams(stack.matrices, stack.names, square=True)
    whole = np.array_equal(stack.rows, np.arange(grams.shape[0]))
    return grams if whole else grams.take(stack.rows, stack.rows)


def read_cross(K: Data, names: list[str], n_train: int) -> Grams:
    """Wrap an (n_new, n_train, p) stack of kernels between new and training points."""
    stack = Stack.cross(K, names, n_train)
    check_new(stack.matrices, stack.rows, np.arange(n_train), "gram", names)
    return StoredGrams(stack.matrices, names, square=False)
