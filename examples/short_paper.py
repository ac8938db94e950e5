"""A short paper: what sampling pairs costs, learning curves, and a solver against the optimum.

Run `python examples/short_paper.py sonar.csv pima.csv`, on tables with the class in `label`.
"""

import sys
from pathlib import Path

import numpy as np

import mkl_cvx as mkl

data = {Path(path).stem: mkl.read_data(path, target="label") for path in sys.argv[1:]}
pairs = [100, 300, 1000, 3000, None] if data else [300, None]
sizes = [0.2, 0.35, 0.6, None] if data else [0.5, None]
methods = ["l1", "l2", "weighted", "uniform"]
protocol = {"cv": 5 if data else 2, "lam": 0.01, "C": 1}
data = data or {"iris": mkl.read_data("iris")}  # with no files, a quick run shows the form

sampling = mkl.compare(data, methods, grid={"n_pairs": pairs}, **protocol)
learning = mkl.compare(data, methods, grid={"n_train": sizes}, **protocol)
print(sampling.to_latex("sampling.tex", rows="method", columns="n_pairs", percent=True))
for name, found in {"sampling": sampling, "learning": learning}.items():
    for y in ("score", "seconds"):
        np.ravel(mkl.plots.curve(found, y=y))[0].figure.savefig(f"{name}_{y}.pdf")


def subgradient(space, lam):
    (A, c), mu = space.rows(), np.zeros(space.n_kernels)
    for t in range(1, 301):
        mu = np.maximum(mu - (lam * mu - (c * (A @ mu < 1)) @ A) / (lam * t), 0)
        yield mu


space = mkl.KSpace.from_data(next(iter(data.values())))
run = mkl.trace(subgradient(space, 0.01), mkl.Program(penalty=mkl.L2(0.01)), space)
mkl.plots.convergence({"subgradient": run, "exact": run.optimum}).figure.savefig("solvers.pdf")
