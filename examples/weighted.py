"""The plain program, and the two methods that bracket the weighted variant's optimum."""

from sklearn.datasets import load_breast_cancer

import mkl_cvx as mkl
from mkl_cvx.kernels import standard_kernels

X, y = load_breast_cancer(return_X_y=True)
space = mkl.KSpace.from_data(X[::4], y[::4], mkl.KernelBank(standard_kernels(), standardize=True))
program = mkl.Program(penalty=mkl.L2(0.01))

plain = mkl.solve(program, space)
alternating = mkl.solve_weighted(program, space, "alternate")
lifted = mkl.solve_weighted(program, space, "lifted")

for name, s in {"plain": plain, "alternating": alternating, "lifted": lifted}.items():
    print(f"{name:<12} {s.objective:.6f}  {s.status:<11} {s.seconds:.2f} s")
print(f"The joint optimum lies in [{lifted.lower_bound:.6f}, {alternating.objective:.6f}].")
print(f"{(alternating.w == 0).sum()} of {space.n_points} points are never used as a reference.")
