"""Whole fits: against a grid search over an RBF SVM, as the data grow, and on landmarks.

A million points run only under --only million.
"""

import resource
import sys
import time
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from suites import multi_view, rbf_svm

import mkl_cvx as mkl
from common import in_new_process, load, parser, show

SHAPES = [(1000, 500), (3000, 5), (3000, 20), (10_000, 20)]


class Fit(NamedTuple):
    """CPU seconds over all threads; the process's peak bytes, and those that the fit added; %."""

    seconds: float
    peak: int
    added: int
    accuracy: float


def magic(folder, n):
    X, y = load("magic", folder)
    return train_test_split(X, y, train_size=n, test_size=4000, stratify=y, random_state=0)


def leaves(folder, n):
    X, y = multi_view("100Leaves", folder)
    return train_test_split(X, y, train_size=n, stratify=y, random_state=0)


def generated(_, n):
    X, y = make_classification(
        n + 10_000, 10, n_informative=6, n_clusters_per_class=4, random_state=0
    )
    return X[:n], X[n:], y[:n], y[n:]


def shaped(_, shape):
    n, d = shape
    total = n + min(4000, 10**7 // d)  # so that the test rows do not set the peak of memory
    X, y = make_classification(total, d, n_informative=min(10, d - 2), random_state=0)
    return X[:n], X[n:], y[:n], y[n:]


def many_classes(_, n):
    rng, y = np.random.default_rng(0), np.arange(2 * n) % (n // 3)
    X = rng.normal(size=(n // 3, 4))[y] + 0.3 * rng.normal(size=(2 * n, 4))
    return X[:n], X[n:], y[:n], y[n:]


def _peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (sys.platform == "darwin" or 1024)


def _fit(data, folder, n, options):
    X, X_test, y, y_test = data(folder, n)
    model = rbf_svm(X) if options is None else mkl.MKLClassifier(**options)
    before, start = _peak(), time.process_time()
    model.fit(X, y)
    seconds, peak = time.process_time() - start, _peak()
    return Fit(seconds, peak, peak - before, 100 * model.score(X_test, y_test))


def measured(data, folder, n, options):
    """One fit, in a process of its own. With no options it is the grid search."""
    return in_new_process(_fit, data, folder, n, options)


def against_grid_search(args):
    """MKLClassifier() against GridSearchCV(SVC()) with 4 C x 4 gamma, both with 5 folds."""
    cases = {f"magic, {n:,} x 10": (magic, n) for n in args.rows}
    cases |= {f"generated, {n:,} x {d}": (shaped, (n, d)) for n, d in SHAPES}
    for name, (data, n) in (cases | {"100Leaves, 500 x 192": (leaves, 500)}).items():
        peer, ours = (measured(data, args.data, n, options) for options in (None, {}))
        yield {
            "data": name,
            "grid search, s": f"{peer.seconds:.1f}",
            "ours, s": f"{ours.seconds:.1f}",
            "ratio": f"{ours.seconds / peer.seconds:.2f}",
            "grid search, %": f"{peer.accuracy:.1f}",
            "ours, %": f"{ours.accuracy:.1f}",
        }


def growth(args):
    """MKLClassifier() on n rows and d columns, and on 900 points in 300 classes."""
    shapes = [(300, 20), (300, 200), (300, 2000), (300, 20_000), (1000, 20), (3000, 20)]
    cases = {f"{n:,} x {d:,}": (shaped, (n, d)) for n, d in shapes}
    for name, (data, size) in (cases | {"900 x 4, 300 classes": (many_classes, 900)}).items():
        fit = measured(data, None, size, {})
        yield {
            "rows x columns": name,
            "seconds": f"{fit.seconds:.1f}",
            "memory added, MB": f"{fit.added / 1e6:.0f}",
        }


def lacking_views(args):
    """Predicting 200 points that each lack a quarter of twelve views, against a fit on 200."""
    for name, strong in [("equal views", 0), ("one strong view", 2)]:
        rng, y = np.random.default_rng(0), np.arange(400) % 2
        views = rng.normal(size=(12, 400, 5)) + 0.3 * y[:, None]
        views[0] += strong * y[:, None]
        views[rng.random((12, 400)) < 0.25] = np.nan
        X, start = mkl.Views(list(views), missing="allow"), time.process_time()
        model, fitted = mkl.MKLClassifier().fit(X[:200], y[:200]), time.process_time()
        model.predict(X[200:])
        fit, predict = fitted - start, time.process_time() - fitted
        yield {"data": name, "fit, s": f"{fit:.1f}", "predict / fit": f"{predict / fit:.2f}"}


def _on_landmarks(folder, data, n, machine, m):
    seconds, peak, _, accuracy = measured(data, folder, n, {"machine": machine, "n_landmarks": m})
    return {
        "data": f"{data.__name__}, {n:,} rows",
        "machine": machine,
        "landmarks": m,
        "seconds": f"{seconds:.0f}",
        "peak, GB": f"{peak / 1e9:.2f}",
        "accuracy, %": f"{accuracy:.1f}",
    }


def landmarks(args):
    """MKLClassifier(n_landmarks=m), with its tuning; the peak is the whole process's."""
    for data, n in [(magic, 10_000), (generated, 200_000)]:
        yield _on_landmarks(args.data, data, n, "ovo", 1000)


def million(args):
    """The same on a million points."""
    yield _on_landmarks(args.data, generated, 1_000_000, "ovo", 500)


TABLES = {
    table.__name__: table
    for table in (against_grid_search, growth, lacking_views, landmarks, million)
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES)[:-1])
    arguments.add_argument("--rows", nargs="+", type=int, default=[3000, 5000, 10_000])
    args = arguments.parse_args()
    # The first large fit compiles some loops, which are then kept on disk.
    measured(generated, None, 6000, {"lam": 1, "C": 1})
    for name in args.only:
        show(TABLES[name](args), TABLES[name].__doc__)


if __name__ == "__main__":
    main()
