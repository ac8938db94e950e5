"""Exact L2 and L1 weights on the wine data, each checked by a second solver; then a comparison."""

from sklearn.datasets import load_wine

import mkl_cvx as mkl
from mkl_cvx.kernels import standard_kernels

X, y = load_wine(return_X_y=True)
bank = mkl.KernelBank(standard_kernels(), standardize=True)
space = mkl.KSpace.from_data(X, y, bank)

for penalty in (mkl.L2(0.01), mkl.L1(0.01)):
    check = mkl.cross_check(mkl.Program(penalty=penalty), space, ["auto", "subgradient"])
    print(check.solutions["auto"], check, "", sep="\n\n")

print("Held-out accuracy, with lam and C tuned inside each of three splits:")
print(mkl.compare({"wine": (X, y)}, ["l2", "l1", "alignf", "uniform"], cv=3, inner_cv=3))
