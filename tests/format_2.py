"""The models in fixtures/format_2, and the new points on which their outputs were recorded.

Those files must open in every later release, and are never regenerated. The data comes from a
formula, because NumPy does not promise to keep its random streams.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import GroupKFold

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, ChiSquared, Cosine, Intersection, Linear

FOLDER = Path(__file__).parent / "fixtures" / "format_2"
TRAIN, NEW = np.arange(24), np.arange(24, 30)

_CLASSES = np.arange(30) % 3
_NOISE = np.sin(np.arange(30 * 12).reshape(30, 12) ** 2.0)
_NUMBERS = _NOISE[:, :3] + np.outer(_CLASSES, [1, 0, 0])
_COUNTS = np.floor(2 * np.abs(_NOISE)) + 3 * np.eye(12)[_CLASSES]
_LABELS = np.array(["cat", "dog", "eel"])[_CLASSES]


def _table(points):
    return pd.DataFrame(_NUMBERS[points], columns=["a", "b", "é"])


def _stack(points):
    return _NUMBERS[points, None] * _NUMBERS[TRAIN]


def _views(points):
    ids = [f"s{k}" for k in points]
    views = {
        "table": _table(points).set_axis(ids)[2:],
        "words": sparse.csr_array(_COUNTS[points]),
        "bins": _COUNTS[points] + 1,
        "gene": ["".join("ACGT"[int(c)] for c in row % 4) for row in _COUNTS[points]],
        "network": mkl.Gram(_NUMBERS[points] @ _NUMBERS[TRAIN].T),
        "shape": mkl.Distances(cdist(_NUMBERS[points], _NUMBERS[TRAIN])),
    }
    return mkl.Views(views, index=ids, missing="allow")


_BY_VIEW = {"words": [Cosine(sqrt=True, idf=True)], "bins": [ChiSquared(), Intersection()]}
_SIGNED = mkl.Program(penalty=mkl.L2(0.01), constraints=mkl.Bounds(-0.02, [5, -0.01]), nonneg=False)
_FEW = [Linear(), RBF(0.05), RBF(0.5)]

# Each model with its points, and the other arguments of fit.
MODELS = {
    "views": (mkl.MKLClassifier(_BY_VIEW, "uniform", C=1, machine="ridge"), _views, {}),
    "auto": (mkl.MKLClassifier(method=mkl.learn.Auto(), cv=2, probability=True), _table, {}),
    "ovo": (
        mkl.MKLClassifier(_FEW, lam=1, cv=GroupKFold(2), scoring="f1_macro"),
        _table,
        {"groups": TRAIN // 2, "sample_weight": 1 + TRAIN % 2},
    ),
    "ovr": (mkl.MKLClassifier("precomputed", "l1", 0.01, 1, machine="ovr"), _stack, {}),
    "landmarks": (mkl.MKLClassifier(_FEW, lam=1, C=1, n_pairs=99, n_landmarks=8), _table, {}),
    "signed": (mkl.MKLClassifier([Linear(), Linear(columns="b")], _SIGNED, C=1), _table, {}),
    "regressor": (mkl.MKLRegressor(_FEW, lam=1, C=10), _table, {"y": _NUMBERS[TRAIN, :2] ** 2}),
}


def fitted(name):
    model, points, arguments = MODELS[name]
    return model.fit(points(TRAIN), **{"y": _LABELS[TRAIN]} | arguments)


def new_points(name):
    return MODELS[name][1](NEW)


def outputs(model, X):
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return getattr(model, method)(X)
    return model.predict(X)
