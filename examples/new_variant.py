"""A new formulation: neighbouring bandwidths should have similar weights."""

import cvxpy as cp
import numpy as np
from sklearn.datasets import load_wine

import mkl_cvx as mkl
from mkl_cvx.kernels import rbf_grid

bank = mkl.KernelBank(rbf_grid(np.geomspace(0.5, 16, 11)), standardize=True)
space = mkl.KSpace.from_data(*load_wine(return_X_y=True), bank, balanced=True)

fused = mkl.Program(
    penalty=mkl.L1(0.01) + (lambda mu: 0.01 * cp.tv(mu)),
    constraints=lambda mu: [mu <= 0.25 * cp.sum(mu)],
)
print(mkl.solve(fused, space))
print(mkl.solve_path(fused, space, [0.3, 0.1, 0.03, 0.01]))
