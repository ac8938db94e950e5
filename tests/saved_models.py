"""The models in fixtures/format_N, and the new points on which their outputs were recorded.

Those files must open in every later release, and are never regenerated. The data comes from a
formula, because NumPy does not promise to keep its random streams. Run this file to write
the fixtures of a new format.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import GroupKFold

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, ChiSquared, Cosine, Intersection, Linear, Overlap
from mkl_cvx.learn import OneStage
from mkl_cvx.learn.storage.archive import VERSION

FIXTURES = Path(__file__).parent / "fixtures"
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


def _holed(points):
    """Blank numbers and categories, a skewed column, and one that training never sees."""
    table = _table(points).assign(skewed=np.exp(4 * _NUMBERS[points, 0]), kind=_LABELS[points // 2])
    table = table.mask(_NOISE[points, 5:10] > 0.85)
    return table.assign(empty=np.where(points < len(TRAIN), np.nan, 1.0))


def _rounded(points):
    """A Gram matrix that is slightly asymmetric, beside a table with blanks that some lack."""
    K = np.exp(-cdist(_NUMBERS[points], _NUMBERS[TRAIN]) / 4) + 0.003 * (points[:, None] > TRAIN)
    table = _table(points).mask(_NOISE[points, 5:8] > 0.85).to_numpy(copy=True)
    table[points % 7 == 5] = np.nan
    return mkl.Views({"network": mkl.Gram(K), "table": table}, missing="allow")


def _skewed(points):
    """The class shows in the ranks of one column, among noise. Another view has two sites."""
    table = np.column_stack([np.exp(9 * (_CLASSES + _NOISE[:, 0] / 3)), _NOISE[:, 1:]])
    return mkl.Views({"table": table[points], "site": np.array(["north", "south"])[points % 2]})


def _binned(points):
    """Intervals, blanks in two groups of columns, and names that no kernel reads."""
    table = _table(points).mask(_NOISE[points, 5:8] > 0.85)
    age = pd.cut(50 + 30 * _NOISE[points, 4], [0, 40, 60, 99])
    return table.assign(age=age, name=[f"record {k}" for k in points])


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
_TWO, _OUTPUT = {"y": _LABELS[TRAIN] == "cat"}, {"y": _NUMBERS[TRAIN, 0] ** 2}
_ELASTIC = OneStage(
    program=mkl.Program(penalty=mkl.L1(1) + mkl.L2(1), constraints=mkl.Bounds(0, 2))
)
_RIDGE = OneStage(program=mkl.Program(mkl.Squared(), constraints=mkl.NormBall(1, 2)))
_WORST = mkl.Program(mkl.CVaR(0.9), mkl.L2(0.1))
_CALIBRATED = {"C": 1, "cv": 2, "probability": True}
# These came with format 3.
MODELS |= {
    "blanks": (mkl.MKLClassifier(method="uniform", **_CALIBRATED), _holed, {}),
    "lacking": (mkl.MKLClassifier(method="uniform", C=1, machine="ridge"), _rounded, {}),
    "mean": (mkl.MKLClassifier(_FEW, _WORST, machine="mean", cv=2, probability=True), _table, {}),
    "weighted": (mkl.MKLClassifier(_FEW, "weighted", 0.1, machine="own"), _table, _TWO),
    "one_stage": (mkl.MKLClassifier(_FEW, _ELASTIC, **_CALIBRATED), _table, {}),
    "one_stage_ridge": (mkl.MKLRegressor(_FEW, _RIDGE, C=1), _table, _OUTPUT),
    "fixed": (
        mkl.MKLClassifier(
            _FEW, np.array([1, 0, 2.0]), machine="ridge", class_weight="balanced", **_CALIBRATED
        ),
        _table,
        _TWO,
    ),
}
_APART = [RBF(columns=["a", "b"]), Linear(columns="é"), Overlap(columns="age")]
_EASY_AND_NOISE = np.column_stack([_NUMBERS.sum(axis=1), _NOISE[:, 9]])
# These came with format 4.
MODELS |= {
    "ranks": (mkl.MKLClassifier(cv=2), _skewed, {}),
    "binned": (mkl.MKLClassifier(_APART, "uniform", cv=2, class_weight={"cat": 3}), _binned, {}),
    "outputs": (mkl.MKLRegressor(cv=2), _table, {"y": _EASY_AND_NOISE[TRAIN]}),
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


def folder(version):
    return FIXTURES / f"format_{version}"


def expected(version):
    return json.loads((folder(version) / "expected.json").read_text())


def freeze():
    """Write today's format. A folder that exists is never replaced."""
    folder(VERSION).mkdir()
    lines = []
    for name in MODELS:
        model = fitted(name)
        model.save(folder(VERSION) / f"{name}.npz")
        found = {"machine": model.machine_, "view_weights": model.view_weights_}
        found["outputs"] = outputs(model, new_points(name)).tolist()
        lines.append(f'"{name}": {json.dumps(found)}')
    (folder(VERSION) / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    freeze()
