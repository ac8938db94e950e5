"""What a user passes to an estimator, and the results that it reports, as plain records.

An object is {"type": its name in `TYPES`, field: value, ...}. The fields are the public arguments
of its constructor, so they change only when users' programs would have to.
"""

from typing import Any

import pandas as pd
from sklearn import model_selection

from mkl_cvx import kernels, model
from mkl_cvx.kernels.functions import algebra
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.learn import methods
from mkl_cvx.learn.storage.archive import Record, to_json
from mkl_cvx.model.penalty import PenaltySum
from mkl_cvx.solvers import Solution

_KERNEL = "columns name view units column_weights"
_FOLDS = "n_splits shuffle random_state"

# No other class is ever built from a file. A name never changes; a field may be added, if its
# default means what earlier files meant.
TYPES: dict[str, tuple[type, str]] = {
    "KernelBank": (kernels.KernelBank, "kernels standardize center normalize"),
    "kernel.Linear": (kernels.Linear, _KERNEL),
    "kernel.Polynomial": (kernels.Polynomial, f"degree gamma coef0 {_KERNEL}"),
    "kernel.RBF": (kernels.RBF, f"gamma {_KERNEL}"),
    "kernel.Laplacian": (kernels.Laplacian, f"gamma {_KERNEL}"),
    "kernel.Sigmoid": (kernels.Sigmoid, f"gamma coef0 {_KERNEL}"),
    "kernel.Overlap": (kernels.Overlap, _KERNEL),
    "kernel.Cosine": (kernels.Cosine, f"sqrt idf {_KERNEL}"),
    "kernel.ChiSquared": (kernels.ChiSquared, f"gamma {_KERNEL}"),
    "kernel.Intersection": (kernels.Intersection, _KERNEL),
    "kernel.Spectrum": (kernels.Spectrum, f"k match_case {_KERNEL}"),
    "kernel.Precomputed": (kernels.Precomputed, _KERNEL),
    "kernel.FromDistances": (kernels.FromDistances, f"gamma power {_KERNEL}"),
    "kernel.Sum": (algebra.Sum, f"parts {_KERNEL}"),
    "kernel.Product": (algebra.Product, f"parts {_KERNEL}"),
    "kernel.Tensor": (algebra.Tensor, f"parts {_KERNEL}"),
    "kernel.Scaled": (algebra.Scaled, f"parts factor {_KERNEL}"),
    "kernel.Power": (algebra.Power, f"parts degree {_KERNEL}"),
    "kernel.Series": (algebra.Series, f"parts coefficients {_KERNEL}"),
    "kernel.Normalized": (algebra.Normalized, f"parts {_KERNEL}"),
    "model.Program": (model.Program, "loss penalty constraints intercept nonneg"),
    "model.Hinge": (model.Hinge, "margin"),
    "model.SquaredHinge": (model.SquaredHinge, "margin"),
    "model.Squared": (model.Squared, "margin"),
    "model.Logistic": (model.Logistic, ""),
    "model.CVaR": (model.CVaR, "level loss"),
    "model.L1": (model.L1, "lam"),
    "model.L2": (model.L2, "lam"),
    "model.Lp": (model.Lp, "lam p"),
    "model.GroupLasso": (model.GroupLasso, "lam groups"),
    "model.Prior": (model.Prior, "lam weights"),
    "model.Sum": (PenaltySum, "lam terms"),
    "model.Simplex": (model.Simplex, "total"),
    "model.NormBall": (model.NormBall, "radius p"),
    "model.Bounds": (model.Bounds, "lower upper"),
    "model.Budget": (model.Budget, "cost limit"),
    "method.Auto": (methods.Auto, ""),
    "method.Mixture": (methods.Mixture, "shares ranks"),
    "method.TwoStage": (methods.TwoStage, "program lam balanced weighted rows solver tol"),
    "method.OneStage": (methods.OneStage, "p tol max_iter program lam solver"),
    "method.Uniform": (methods.Uniform, ""),
    "method.Fixed": (methods.Fixed, "weights"),
    "method.BestKernel": (methods.BestKernel, "index"),
    "method.Align": (methods.Align, ""),
    "method.AlignF": (methods.AlignF, ""),
    "method.EasyMKL": (methods.EasyMKL, "lam"),
    "cv.KFold": (model_selection.KFold, _FOLDS),
    "cv.StratifiedKFold": (model_selection.StratifiedKFold, _FOLDS),
    "cv.GroupKFold": (model_selection.GroupKFold, _FOLDS),
    "cv.StratifiedGroupKFold": (model_selection.StratifiedGroupKFold, _FOLDS),
    "cv.LeaveOneOut": (model_selection.LeaveOneOut, ""),
    "cv.LeaveOneGroupOut": (model_selection.LeaveOneGroupOut, ""),
    "Solution": (
        Solution,
        "mu names objective risk lower_bound status certificate solver program pairs intercept "
        "iterations timings history w V reduced_costs constraint_duals coefficients biases",
    ),
    "SpaceInfo": (
        SpaceInfo,
        "n_points n_pairs sampled_from balanced diagonal point_weights links weighted "
        "fitted_kernels kappa indefinite n_classes w_max kind targets pair_weights neighbors "
        "n_incomplete n_groups subset",
    ),
}
_NAMES = {cls: name for name, (cls, _) in TYPES.items()}


def describe(value: Any) -> Any:
    """A value as plain data. It raises CannotSaveError if the value holds code."""
    if name := _NAMES.get(type(value)):
        fields = TYPES[name][1].split()
        return {"type": name} | {field: describe(getattr(value, field)) for field in fields}
    match value:
        case dict():
            return {"type": "dict", "items": [describe(list(item)) for item in value.items()]}
        case pd.Series():
            index, values = describe(value.index.tolist()), value.to_numpy()
            return {"type": "Series", "index": index, "values": values, "name": value.name}
        case list() | range():
            return [describe(item) for item in value]
        case tuple():
            return tuple(describe(item) for item in value)
    to_json(value, {})  # to refuse it now, while the caller knows which parameter this is
    return value


def restore(data: Any) -> Any:
    """The inverse of `describe`."""
    match data:
        case {"type": "dict"}:
            return dict(restore(data["items"]))
        case {"type": "Series"}:
            return pd.Series(data["values"], data["index"], name=data["name"])
        case {"type": name}:
            cls, fields = TYPES[name]
            return cls(**{key: restore(data[key]) for key in fields.split() if key in data})
        case list() | tuple():
            return type(data)(restore(item) for item in data)
    return data


def record_of(source: object, fields: str) -> Record:
    """Some attributes of an object, whose names are also their keys in the schema."""
    return {field: getattr(source, field) for field in fields.split()}
