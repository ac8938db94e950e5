"""The data sets on which classifiers are compared, and their peers from scikit-learn."""

import numpy as np
import pandas as pd
from fetch_data import MORE, WHOLE
from scipy import sparse
from scipy.io import loadmat
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from mkl_cvx import Views, read_data

TABLES = WHOLE + [f"more/{name}" for name in MORE.split()]
# Half of the rows train, but at most so many.
VIEWS = {"3Sources": 300, "BBCSport": 300, "WebKB": 300, "MSRC-v5": 300, "100Leaves": 500}
NOISE_COLUMNS = 50
# Each published study: its file, and the paths in it of its views and of its labels.
STUDIES = {
    "prostate": ("prostate.RData:prostate", ["x"], "y"),
    "liver.toxicity": ("liver.toxicity.rda:liver.toxicity", ["gene"], "treatment/Dose.Group"),
    "Koren.16S": ("Koren.16S.rda:Koren.16S", ["data.raw"], "bodysite"),
    "breast.TCGA": (
        "breast.TCGA.rda:breast.TCGA/data.train",
        ["mrna", "mirna", "protein"],
        "subtype",
    ),
    "nutrimouse": ("nutrimouse.rda:nutrimouse", ["gene"], "diet"),
}
# Each generated set: the columns that matter, all columns, classes, and the kind of value.
GENERATED = {
    "5 of 2,000": (5, 2000, 2, "normal"),
    "20 of 5,000": (20, 5000, 3, "correlated"),
    "50 of 10,000": (50, 10_000, 2, "markers"),
    "200 of 20,000": (200, 20_000, 4, "skewed"),
}
SUITES = {"clean": TABLES, "noisy": TABLES, "views": VIEWS, "wide": [*STUDIES, *GENERATED]}
WIDE_SPLITS = 8


def _found(path):
    if not path.exists():
        raise SystemExit(f"{path} is missing; docs/accuracy.md says where to get it.")
    return path


def table(name, folder):
    X = pd.read_csv(_found(folder / f"{name}.csv"))
    return X, X.pop("label").astype(str).to_numpy()


def multi_view(name, folder):
    file = loadmat(_found(folder / "views" / f"{name}.mat"))
    return Views([view.astype(float) for view in file["X"].ravel()]), file["y"].ravel()


def study(name, folder):
    file, views, labels = STUDIES[name]
    _found(folder / "studies" / file.split(":")[0])
    root = f"{folder}/studies/{file}"
    data = read_data(features={v: f"{root}/{v}" for v in views}, labels=f"{root}/{labels}")
    X = data.X if isinstance(data.X, Views) else {views[0]: data.X}
    return Views({view: np.asarray(X[view], float) for view in views}), np.asarray(data.y, str)


def generated(name, n=180):
    """Normal columns, of which the first few have a mean that depends on the class."""
    few, d, n_classes, kind = GENERATED[name]
    rng, y = np.random.default_rng(d), np.arange(n) % n_classes
    X = rng.normal(size=(n, d))
    if kind == "correlated":  # ten hidden factors hold a third of each column's variance
        X = (2**0.5 * X + rng.normal(size=(n, 10))[:, np.arange(d) % 10]) / 3**0.5
    means = rng.permuted(np.tile(np.linspace(-1, 1, n_classes), (few, 1)), axis=1).T
    X[:, :few] += means[y] / means.std() * 0.9 * few ** (-1 / 3)
    if kind == "markers":
        X = np.digitize(X, [-0.3, 1.0]).astype(float)
    return Views({"columns": np.exp(X) if kind == "skewed" else X}), y


def small_classes(n_classes, seed, n_views=12):
    """Views from clear to useless, for classes of about ten training and twenty test points.

    The views share each point's own deviation from its class, so their errors are correlated.
    """
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(n_classes), 3 * rng.integers(6, 15, n_classes))
    hidden = rng.normal(size=(n_classes, 30))[y] + 0.9 * rng.normal(size=(len(y), 30))
    views = []
    for clarity in np.linspace(0.7, 0, n_views):
        seen, d = hidden[:, rng.choice(30, 8, replace=False)], rng.integers(20, 120)
        noise = rng.normal(size=(len(y), d))
        view = clarity * np.tanh(seen @ rng.normal(size=(8, d)) / 4) + noise
        views.append(np.exp(view / 2) if rng.random() < 0.3 else view)
    X, train = Views(views), np.arange(len(y)) % 3 == 0
    return X[train], X[~train], y[train], y[~train]


def with_splits(suite, name, folder, n_splits):
    """X, y and stratified splits. Fewer splits are the first of more."""
    if suite == "wide":
        X, y = study(name, folder) if name in STUDIES else generated(name)
        sizes, n_splits = {"train_size": 2 / 3}, min(n_splits, WIDE_SPLITS)
    elif suite == "views":
        X, y = multi_view(name, folder)
        sizes = {"train_size": min(VIEWS[name], len(y) // 2)}
    else:
        X, y = table(name, folder)
        n = min(200, int(0.6 * len(y)))
        sizes = {"train_size": n, "test_size": min(500, len(y) - n)}
    if suite == "noisy":
        noise = np.random.default_rng(0).normal(size=(len(y), NOISE_COLUMNS))
        X = X.join(pd.DataFrame(noise).add_prefix("noise "))
    return X, y, list(StratifiedShuffleSplit(n_splits, random_state=0, **sizes).split(y, y))


def _side_by_side(X):
    views = [X[name] for name in X.names]
    return np.hstack([view.toarray() if sparse.issparse(view) else view for view in views])


def _encoder(X):
    """One matrix: numbers standardised, categories one-hot, and word counts as tf-idf."""
    if isinstance(X, Views):
        parts, start = [], 0
        for name, kind in X.kinds.items():
            columns = slice(start, start := start + X[name].shape[1])
            parts.append(
                (name, TfidfTransformer() if kind == "counts" else StandardScaler(), columns)
            )
        return make_pipeline(FunctionTransformer(_side_by_side), ColumnTransformer(parts))
    words = np.flatnonzero([dtype.kind not in "fiu" for dtype in pd.DataFrame(X).dtypes])
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return ColumnTransformer([("words", one_hot, words)], remainder=StandardScaler())


class RelativeBandwidth(TransformerMixin, BaseEstimator):
    """Scale to a total variance of 1, so that one grid of gamma suits any data."""

    def fit(self, X, y=None):
        self.scale_ = np.sqrt(StandardScaler(with_mean=False).fit(X).var_.sum())
        return self

    def transform(self, X):
        return X / self.scale_


def _tuned(X, machine, **grid):
    """A search in 5 folds, over a grid and the four bandwidths of our default kernels."""
    search = GridSearchCV(machine, grid | {"gamma": [4.0**k for k in range(-2, 2)]}, cv=5)
    return make_pipeline(_encoder(X), RelativeBandwidth(), search)


def rbf_svm(X):
    return _tuned(X, SVC(), C=[0.1, 1, 10, 100])


def rbf_ridge(X):
    ridge = _tuned(X, KernelRidge(kernel="rbf"), alpha=np.logspace(-4, 2, 13))
    return TransformedTargetRegressor(ridge, transformer=StandardScaler())


def random_forest(X):
    return make_pipeline(_encoder(X), RandomForestClassifier(300, random_state=0))


def extra_trees(X):
    return make_pipeline(_encoder(X), ExtraTreesClassifier(300, random_state=0))


def selected_svm(X):
    """A linear SVM on the k columns of largest F statistic; k and C are tuned in five folds."""
    steps = make_pipeline(SelectKBest(), SVC(kernel="linear"))
    grid = {"selectkbest__k": [10, 30, 100, "all"], "svc__C": [0.01, 0.1, 1]}
    return make_pipeline(_encoder(X), GridSearchCV(steps, grid, cv=5))
