"""Whole fits: against a grid search over an RBF SVM, and on landmarks. Each has its own process.

A million points run only under --only million.
"""

import multiprocessing
import resource
import sys
import time

from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from suites import multi_view, rbf_svm

import mkl_cvx as mkl
from common import load, parser, show

# The grid search is stopped once it has taken so many times as long as our default fit.
PATIENCE = 2.5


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


def _fit(data, folder, n, options, pipe):
    X, X_test, y, y_test = data(folder, n)
    model = rbf_svm(X) if options is None else mkl.MKLClassifier(**options)
    pipe.send("started")
    start = time.perf_counter()
    model.fit(X, y)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    pipe.send((seconds, peak * (1 if sys.platform == "darwin" else 1024)))
    pipe.send(100 * model.score(X_test, y_test))


def measured(data, folder, n, options, limit=None):
    """Seconds, peak bytes and test accuracy; None past the limit. No options: the grid search."""
    context = multiprocessing.get_context("forkserver")
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_fit, args=(data, folder, n, options, theirs))
    process.start()
    theirs.close()
    try:
        ours.recv()
        if not ours.poll(limit):
            return None
        result = (*ours.recv(), ours.recv())
        process.join()
        return result
    except EOFError:
        raise SystemExit("The fit's process ended early; its reason is above.") from None
    finally:
        process.kill()
        process.join()


def against_grid_search(args):
    """MKLClassifier against GridSearchCV(SVC()) with 4 C x 4 gamma, both with 5 folds."""
    for data, n in [(magic, 3000), (magic, 5000), (magic, 10_000), (leaves, 500)]:
        runs = {name: measured(data, args.data, n, {"method": name}) for name in ("l2", "auto")}
        limit = max(PATIENCE * runs["l2"][0], 20)
        peer = measured(data, args.data, n, None, limit)
        row = {"data": f"{'magic' if data is magic else '100Leaves'}, {n:,} rows"}
        row["grid search, s"] = f"{peer[0]:.1f}" if peer else f"more than {limit:.0f}"
        row["grid search, %"] = f"{peer[2]:.1f}" if peer else "stopped"
        for name, (seconds, _, accuracy) in runs.items():
            ratio = f"{seconds / peer[0]:.2f}" if peer else f"below {seconds / limit:.2f}"
            row |= {
                f"{name}, s": f"{seconds:.1f}",
                f"{name}, ratio": ratio,
                f"{name}, %": f"{accuracy:.1f}",
            }
        yield row


def _on_landmarks(folder, data, n, machine, m):
    seconds, peak, accuracy = measured(data, folder, n, {"machine": machine, "n_landmarks": m})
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


TABLES = {table.__name__: table for table in (against_grid_search, landmarks, million)}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES)[:2])
    args = arguments.parse_args()
    # The first large fit compiles some loops, which are then kept on disk.
    measured(generated, None, 6000, {"lam": 1, "C": 1})
    for name in args.only:
        show(TABLES[name](args), TABLES[name].__doc__)


if __name__ == "__main__":
    main()
