"""The data sets on which classifiers are compared, and two classifiers from scikit-learn."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import loadmat
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from mkl_cvx.data.views import Views

TABLES = ["german", "ionosphere", "liver", "magic", "pima", "sonar", "spambase", "vehicle"]
MORE = "chess crx monk-2 ring saheart satimage splice tic-tac-toe vowel wdbc"
TABLES += [f"more/{name}" for name in MORE.split()]
# Half of the rows train, but at most so many.
VIEWS = {"3Sources": 300, "BBCSport": 300, "WebKB": 300, "MSRC-v5": 300, "100Leaves": 500}
NOISE_COLUMNS = 50


def table(name, folder):
    X = pd.read_csv(folder / f"{name}.csv")
    return X, X.pop("label").astype(str).to_numpy()


def multi_view(name, folder):
    file = loadmat(folder / "views" / f"{name}.mat")
    return Views([view.astype(float) for view in file["X"].ravel()]), file["y"].ravel()


def split(suite, name, folder, seed):
    """X_train, X_test, y_train and y_test of one stratified split."""
    if suite == "views":
        X, y = multi_view(name, folder)
        sizes = {"train_size": min(VIEWS[name], len(y) // 2)}
    else:
        X, y = table(name, folder)
        n = min(200, int(0.6 * len(y)))
        sizes = {"train_size": n, "test_size": min(500, len(y) - n)}
    if suite == "noisy":
        noise = np.random.default_rng(seed).normal(size=(len(y), NOISE_COLUMNS))
        X = X.join(pd.DataFrame(noise).add_prefix("noise "))
    return train_test_split(X, y, stratify=y, random_state=seed, **sizes)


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


def rbf_svm(X):
    """GridSearchCV(SVC()) over our own grid of C and our default kernels' four bandwidths."""
    Z = _encoder(X).fit_transform(X)
    variance = (Z.toarray() if sparse.issparse(Z) else Z).var(axis=0).sum()
    grid = {"C": [0.1, 1, 10, 100], "gamma": [4.0**k / variance for k in range(-2, 2)]}
    return make_pipeline(_encoder(X), GridSearchCV(SVC(), grid, cv=5))


def random_forest(X):
    return make_pipeline(_encoder(X), RandomForestClassifier(300, random_state=0))
