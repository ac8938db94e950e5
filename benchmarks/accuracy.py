"""Test accuracy on four suites and on published protocols; steadiness and calibration."""

import warnings

import numpy as np
import pandas as pd
from fetch_data import WHOLE
from scipy.spatial.distance import cdist
from scipy.special import rel_entr, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import ShuffleSplit, train_test_split
from suites import (
    SUITES,
    extra_trees,
    multi_view,
    random_forest,
    rbf_ridge,
    rbf_svm,
    selected_svm,
    small_classes,
    with_splits,
)

import mkl_cvx as mkl
from common import bank, load, parser, show

# Rakotomamonjy, Bach, Canu and Grandvalet, "SimpleMKL", JMLR 9 (2008), Table 1:
# accuracy, its standard deviation, and the kernels kept.
PUBLISHED = {
    "liver": (65.9, 2.3, 11.2),
    "pima": (76.5, 2.6, 14.7),
    "ionosphere": (91.5, 2.5, 23.6),
    "sonar": (80.6, 5.1, 36.7),
}
MAIN = ["uniform", "l2", "auto"]
OTHERS = ["l1", "best", "align", "alignf", "easymkl", "simplemkl", "weighted"]


def runs(args, data, methods, splits, **options):
    """A row for each run, with the score in %. The cache is keyed by the package's source."""
    if args.cache:
        options |= {"cache_dir": args.cache, "cache_key": "suites"}
    found = mkl.compare(data, methods, splits, n_jobs=args.jobs, **options)
    if found.results["error"].notna().any():
        raise SystemExit("A run failed, so the means would not be fair.")
    return found.results.assign(score=100 * found.results["score"])


def suite_runs(args, suite, names, methods, n_splits, peers=False):
    for name in names:
        X, y, splits = with_splits(suite, name, args.data, n_splits)
        named = {method: method for method in methods}
        if suite == "views":
            named["uniform, either machine"] = mkl.MKLClassifier(method="uniform", machine="auto")
        if peers and suite == "wide":
            named |= {"extra trees": extra_trees(X), "SelectKBest + SVM": selected_svm(X)}
        elif peers:
            named |= {"RBF SVM": rbf_svm(X), "forest": random_forest(X)}
        yield runs(args, {name.removeprefix("more/"): (X, y)}, named, splits)


def by_split(results):
    return results.pivot_table("score", ["dataset", "split"], "method", sort=False)


def score_row(label, scores, digits=1):
    """Mean scores over the rows of a table, and auto's gain with its standard error."""
    gain = scores["auto"] - scores["uniform"]
    means = {method: f"{mean:.{digits}f}" for method, mean in scores.mean().items()}
    return {"data": label} | means | {"auto - uniform": f"{gain.mean():+.1f} ± {gain.sem():.1f}"}


def suite_rows(args, suite):
    scores = []
    for found in suite_runs(args, suite, SUITES[suite], MAIN, args.splits, args.peers):
        scores.append(by_split(found))
        yield score_row(found["dataset"].iloc[0], scores[-1])
    yield score_row("mean", pd.concat(scores).groupby("split").mean(), digits=2)


def suites(args):
    for suite in args.suites:
        show(suite_rows(args, suite), f"{suite}: accuracy in %, mean over the splits")


def methods(args):
    table = {method: {"method": method} for method in MAIN + OTHERS}
    n_splits = (args.splits + 1) // 2
    for suite in ("clean", "noisy"):
        results = pd.concat(suite_runs(args, suite, WHOLE, list(table), n_splits))
        scores = by_split(results).groupby("dataset").mean()
        gains = scores.sub(scores["uniform"], axis=0)
        for method, own in results.groupby("method"):
            gain, kept = gains[method], own["kernels"].median()
            table[method][suite] = f"{gain.mean():+.1f} ({gain.min():+.1f}; {kept:.0f})"
    title = f"Points above uniform, over {n_splits} splits: mean (worst set; median kernels kept)"
    show(table.values(), title)


def steadiness(args):
    def row(name, X, X_test, y, y_test):
        fits = (mkl.MKLClassifier(random_state=seed).fit(X, y) for seed in range(6))
        scores = [100 * model.score(X_test, y_test) for model in fits]
        ends = {"least": min(scores), "most": max(scores), "range": np.ptp(scores)}
        return {"data": name, "test points": len(y_test)} | {k: f"{v:.1f}" for k, v in ends.items()}

    def rows():
        X, y = multi_view("100Leaves", args.data)
        some = np.flatnonzero(np.isin(y, np.unique(y)[:30]))
        for name, views in [("three views", X.names), ("two views", X.names[:2])]:
            part = mkl.Views({view: X[view][some] for view in views})
            sides = train_test_split(
                part, y[some], train_size=300, stratify=y[some], random_state=0
            )
            yield row(f"30 of 100Leaves, {name}", *sides)
        for seed, n_classes in enumerate([27, 20, 24]):
            yield row(f"generated, {n_classes} classes", *small_classes(n_classes, seed))

    show(rows(), "Accuracy in % under six seeds of the inner folds, with about ten points a class")


def simplemkl(args):
    published, ours = {"": "published"}, {"": "ours"}
    for name, (mean, spread, kept) in PUBLISHED.items():
        X, y = load(name, args.data)
        splits = list(ShuffleSplit(20, test_size=0.3, random_state=0).split(X))
        # Our kernels have mean diagonal 1, which is n times trace 1; so C = 100 becomes 100 / n.
        options = {"kernels": bank(X.shape[1], center=False), "C": 100 / len(splits[0][0])}
        found = runs(args, {name: (X, y)}, ["simplemkl"], splits, baseline="simplemkl", **options)
        published[name] = f"{mean} ± {spread} ({kept:.0f})"
        ours[name] = (
            f"{found.score.mean():.1f} ± {found.score.std():.1f} ({found.kernels.mean():.0f})"
        )
    show([published, ours], "SimpleMKL: accuracy in % ± its deviation (kernels kept)")


def friedman(args):
    X, y = make_friedman1(3000, n_features=30, noise=1.0, random_state=0)
    splits = ShuffleSplit(args.splits, train_size=300, test_size=1000, random_state=0)
    named = {method: method for method in [*MAIN, "l1"]}
    named |= {"RBF ridge": rbf_ridge(X), "forest": RandomForestRegressor(100, random_state=0)}
    scores = by_split(runs(args, {"friedman": (X, y)}, named, splits)) / 100
    row = {method: f"{own.mean():.3f} ± {own.std():.3f}" for method, own in scores.items()}
    show([row], "Friedman's first problem, 300 points and 25 noise columns: R^2 ± its deviation")


def _gaussians(priors, n, rng):
    """Unit Gaussians on a circle, with three noise columns, and each point's true posterior."""
    angles = 2 * np.pi * np.arange(k := len(priors)) / k
    centres = (0.4 + 0.3 * k) * np.c_[np.cos(angles), np.sin(angles), np.zeros((k, 3))]
    y = rng.choice(k, n, p=priors)
    X = centres[y] + rng.normal(size=(n, 5))
    return X, y, softmax(np.log(priors) - cdist(X, centres, "sqeuclidean") / 2, axis=1)


def _miscalibration(priors, model, seed):
    """The log loss above the true posterior's, and the calibration error in ten bins."""
    rng = np.random.default_rng(seed)
    (X, y, _), (new, _, truth) = (_gaussians(priors, n, rng) for n in (300, 2000))
    found = model.fit(X, y).predict_proba(new)
    sure, right = found.max(axis=1), truth[np.arange(len(new)), found.argmax(axis=1)]
    error = np.abs(np.bincount((10 * sure).astype(int), sure - right)).sum() / len(new)
    return rel_entr(truth, found).sum(axis=1).mean(), error


def probabilities(args):
    cases = {"2 classes": [0.5] * 2, "2, one rare": [0.9, 0.1], "4": [0.25] * 4, "10": [0.1] * 10}

    def row(label, model):
        seeds = range((args.splits + 1) // 2)
        means = {
            name: np.mean([_miscalibration(priors, model, seed) for seed in seeds], axis=0)
            for name, priors in cases.items()
        }
        return {"machine": label} | {name: f"{a:.3f}; {b:.3f}" for name, (a, b) in means.items()}

    title = "Against known posteriors, 300 points: excess log loss; calibration error"
    models = {
        machine: mkl.MKLClassifier(method="uniform", machine=machine, probability=True)
        for machine in ["ovo", "ovr", "ridge", "mean"]
    }
    for method in ["sigmoid", "temperature"]:
        plain = mkl.MKLClassifier(method="uniform", machine="ovo")
        models[f"ovo, scikit-learn's {method}"] = CalibratedClassifierCV(
            plain, method=method, ensemble=False
        )
    show(map(row, models, models.values()), title)


TABLES = {
    table.__name__: table
    for table in (suites, steadiness, simplemkl, friedman, probabilities, methods)
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    arguments.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    arguments.add_argument("--no-peers", dest="peers", action="store_false")
    arguments.add_argument("--splits", type=int, default=10, help="`methods` takes half (10)")
    arguments.add_argument("--cache", help="keep finished runs in this folder, and resume from it")
    arguments.add_argument("--jobs", type=int, default=-1)
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", ".*categories that training lacked")  # of 200 rows, some do
    warnings.filterwarnings("ignore", module="sklearn.feature_selection")  # constant columns
    for name in args.only:
        TABLES[name](args)


if __name__ == "__main__":
    main()
