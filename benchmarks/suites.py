"""The data sets on which classifiers are compared, and their peers from scikit-learn."""

import numpy as np
import pandas as pd
from fetch_data import MORE, WHOLE
from scipy import sparse
from scipy.io import loadmat
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from mkl_cvx import Views

TABLES = WHOLE + [f"more/{name}" for name in MORE.split()]
# Half of the rows train, but at most so many.
VIEWS = {"3Sources": 300, "BBCSport": 300, "WebKB": 300, "MSRC-v5": 300, "100Leaves": 500}
NOISE_COLUMNS = 50
SUITES = {"clean": TABLES, "noisy": TABLES, "views": VIEWS}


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


def with_splits(suite, name, folder, n_splits):
    """X, y and stratified splits. Fewer splits are the first of more."""
    if suite == "views":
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
