"""How far from the exact optimum the published stochastic method stops."""

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC

import mkl_cvx as mkl
from common import bank, load, parser, show

SETS = ["sonar", "ionosphere", "pima", "liver"]
SPLITS, STEPS = 3, 1000


def runs(name, lam, folder):
    """For each split: pegasos's excess, error in the weights, kernels and accuracy; then ours."""
    X, y = load(name, folder)
    splits = StratifiedShuffleSplit(SPLITS, train_size=min(200, len(y) * 7 // 10), random_state=0)
    for seed, (train, test) in enumerate(splits.split(X, y)):
        kernels, program = bank(min(X.shape[1], 20)), mkl.Program(penalty=mkl.L2(lam))
        K, new = kernels.fit_transform(X[train]), kernels.transform(X[test])
        space = mkl.KSpace.from_grams(K, y[train])
        exact = mkl.solve(program, space)
        rough = mkl.solve(program, space, "pegasos", max_iter=STEPS, random_state=seed)
        assert exact.status == "optimal"
        row = [rough.objective - exact.objective, np.linalg.norm(rough.mu - exact.mu)]
        row[1] /= np.linalg.norm(exact.mu)
        for solution in (rough, exact):
            mu = solution.mu / solution.mu.sum()
            accuracy = SVC(kernel="precomputed").fit(K @ mu, y[train]).score(new @ mu, y[test])
            row += [np.count_nonzero(mu), 100 * accuracy]
        yield row


def table(folder):
    for name in SETS:
        for lam in (1, 1e-2, 1e-4):
            excess, error, kept, accuracy, ours, right = np.mean(list(runs(name, lam, folder)), 0)
            yield {
                "data": name,
                "lam": f"{lam:g}",
                "excess objective": f"{excess:.1e}",
                "error in weights, %": f"{100 * error:,.0f}",
                "kernels kept (exact)": f"{kept:.0f} ({ours:.0f})",
                "accuracy, % (exact)": f"{accuracy:.1f} ({right:.1f})",
            }


if __name__ == "__main__":
    show(table(parser(__doc__).parse_args().data), __doc__)
