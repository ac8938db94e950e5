"""Centring in linear time, against sums over all pairs."""

import numpy as np
import pytest

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Linear, Polynomial
from mkl_cvx.kernels.grams.moments import has_few_moments

X = np.random.default_rng(0).normal(size=(1100, 3)) * [1, 30, 0.01] + 5
QUICK = [Linear(), Polynomial(3), Polynomial(4, 0.3, 0, columns=[0, 2]), Polynomial(1, 2, 7)]
QUICK += [RBF(0.5, columns=0), RBF(1e-3, columns=1), RBF(columns=2)]
SLOW = [RBF(), RBF(0.5, columns=1), Polynomial(2, coef0=-1), Polynomial(6)]


def test_moments_serve_the_kernels_that_have_few():
    basis = mkl.KernelBank(SLOW + QUICK, center=False).fit(X).state_.basis
    quick = [has_few_moments(kernel, basis.points) for kernel in basis.kernels]
    assert quick == [False] * len(SLOW) + [True] * len(QUICK)


@pytest.mark.parametrize("kernels", [QUICK, SLOW[:1] + QUICK[-2:]])
def test_the_centred_kernels_are_the_same(kernels):
    found = mkl.KernelBank(kernels, normalize=None).fit(X).transform(X[:50])
    for kernel, centred in zip(kernels, np.moveaxis(found, -1, 0), strict=True):
        K = kernel(X)
        expected = K[:50] - K[:50].mean(axis=1, keepdims=True) - K.mean(axis=1) + K.mean()
        np.testing.assert_allclose(centred, expected, rtol=0, atol=1e-14 * abs(K).max())
