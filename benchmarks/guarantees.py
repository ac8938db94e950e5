"""The interval for the true pair risk beside the bounds that hold at every n, on real data."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import mkl_cvx as mkl
from common import bank, load, parser, show

NAMES = ("sonar", "ionosphere", "pima", "liver", "spambase")
LAM = 0.1


def row(name, X, y):
    distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
    X, y = X[distinct], y[distinct]  # the bounds need independent points
    X, X_new, y, y_new = train_test_split(X, y, train_size=0.5, random_state=0)
    fitted = bank(normalize="diagonal").fit(X)
    solution = mkl.solve(mkl.Program(penalty=mkl.L2(LAM)), mkl.KSpace.from_data(X, y, fitted))
    fresh = mkl.KSpace.from_data(X_new, y_new, fitted)
    low, high = solution.risk_interval(fresh)
    bounds = mkl.bounds.report(solution, held_out=fresh).guarantees
    epsilon, gamma = mkl.bounds.kernel_goodness(high, solution.mu, np.ones(len(solution.mu)))
    return {
        "data": name,
        "held out": f"{len(y_new):,}",
        "interval, low": f"{low:.3f}",
        "high": f"{high:.3f}",
        "held-out certificate": f"{bounds['held_out'].value:.3f}",
        "uniform bound": f"{bounds['uniform'].value:.1f}",
        "goodness, epsilon": f"{epsilon:.2f}",
        "gamma": f"{gamma:.2f}",
    }


if __name__ == "__main__":
    folder = parser(__doc__).parse_args().data
    data = {"wdbc": load_breast_cancer(return_X_y=True)} | {n: load(n, folder) for n in NAMES}
    show((row(name, *points) for name, points in data.items()), __doc__)
