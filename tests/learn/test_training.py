"""Kernels that are chosen from the training rows, and chosen anew in each fold."""

import numpy as np
import pytest
from multiview import TABLE, TEST, TRAIN, N, Y, raw
from sklearn.preprocessing import scale

import mkl_cvx as mkl
from mkl_cvx import kernels as k
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.training import Training


def weights(numbers, y):
    return (numbers[y == 0].mean(axis=0) - numbers[y == 1].mean(axis=0)) ** 2


@pytest.mark.parametrize("lacking", [0, 5])
def test_a_design_sees_only_the_training_rows_of_each_fold(lacking):
    has = np.arange(N) >= lacking
    views = {"a": np.where(has[:, None], TABLE, np.nan), "b": TABLE}
    X, Z = mkl.Views(views, missing="allow"), np.zeros(TABLE.shape)
    Z[has] = scale(TABLE[has])

    def design(columns):
        numbers, rows = columns("a", "standard")
        return [k.Linear(view="a", units="standard").weighted(weights(numbers, Y[rows]))]

    whole = Training.prepare(raw(None), X, Y).redesigned(design)
    fold, inner = whole.split(TRAIN, TEST), (np.arange(20), np.arange(20, len(TRAIN)))
    nested = fold[0].split(*inner)
    for (part, cross), a, b in [(fold, TRAIN, TEST), (nested, *(TRAIN[i] for i in inner))]:
        K = Z * weights(Z[a[has[a]]], Y[a[has[a]]]) @ Z.T
        np.testing.assert_allclose(part.stack()[0], K[np.ix_(a, a)], atol=1e-12)
        np.testing.assert_allclose(cross.stack()[0], K[np.ix_(b, a)], atol=1e-12)
        found = Combination.of(part, np.ones(1)).matrix(X[b])
        np.testing.assert_allclose(found, K[np.ix_(b, a)], atol=1e-12)


def test_kernels_that_a_design_replaces_are_never_computed():
    calls = []
    kernel = k.Custom(lambda A, B: calls.append(1) or A @ B.T, vectorized=True)
    training = Training.prepare([kernel], TABLE, Y).redesigned(lambda _: [k.RBF()])
    assert training.bank.names_ == ["rbf"]
    assert not calls
