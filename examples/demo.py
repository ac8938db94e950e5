"""The published programs on the wine data, each solved in three ways; then a comparison."""

import numpy as np
from sklearn.datasets import load_wine

import mkl_cvx as mkl
from mkl_cvx.kernels import standard_kernels

X, y = load_wine(return_X_y=True)
bank = mkl.KernelBank(standard_kernels(), standardize=True)
space, few = (mkl.KSpace.from_data(X[::step], y[::step], bank) for step in (2, 6))
l2, l1 = mkl.Program(penalty=mkl.L2(0.01)), mkl.Program(penalty=mkl.L1(0.01))

print(mkl.solve(l2, space), end="\n\n")
print("auto is Newton's method, direct is Clarabel, and subgradient is the NumPy reference.")
for title, check in {
    "L2": mkl.cross_check(l2, space),
    "L1": mkl.cross_check(l1, space),
    "L2 on 500 sampled pairs": mkl.cross_check(l2, space.sample(500, random_state=0)),
    "Weighted, for a given w": mkl.cross_check(l2, few.weighted(np.linspace(0.1, 1, few.n_points))),
    "Weighted, lifted": mkl.cross_check(l2, few, lifted=True),
}.items():
    print(f"\n{title}\n{check}")

print("\nHeld-out accuracy, with lam and C tuned inside each of three splits:")
print(mkl.compare({"wine": (X, y)}, ["l2", "l1", "alignf", "uniform"], cv=3, inner_cv=3))
