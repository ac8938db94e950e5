"""A fitted classifier or regressor, to and from the schema."""

import warnings
from collections.abc import Callable
from typing import Any

from sklearn.base import is_regressor

from mkl_cvx._version import __version__
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.learn.calibration import Calibration, Temperature
from mkl_cvx.learn.combination import Weights
from mkl_cvx.learn.machines import Machine, Mean, OneVsOne, OneVsRest, Ridge
from mkl_cvx.learn.missing_views import Reserve
from mkl_cvx.learn.storage import bank, settings
from mkl_cvx.learn.storage.archive import VERSION, CannotSaveError, Record
from mkl_cvx.learn.storage.settings import record_of

# The keys of the summary. Each is a public attribute, less its last "_".
_SUMMARY = (
    "classes n_features_in feature_names_in kernel_names kernel_weights kernel_scale view_weights "
    "method machine lam C support gap converged pairs solution solutions cv_results report "
    "annotation"
)
# These may hold a user's code, and predictions do not need them; then they are null.
_OPTIONAL = ("method", "solution", "solutions")
_MACHINES: dict[str, type[Machine]] = {
    "ovo": OneVsOne,
    "ovr": OneVsRest,
    "ridge": Ridge,
    "mean": Mean,
}
_CALIBRATIONS: dict[str, tuple[type, str]] = {
    "piecewise": (Calibration, "slopes intercepts knots gains log_class_weights"),
    "temperature": (Temperature, "T"),
}
_OUTCOMES = "y labels index point_weights groups class_weights"


def describe(model: Any) -> Record:
    """The document of a fitted model. A parameter that holds code is left out, with a warning."""
    document = {
        "format": "mkl_cvx.MKLRegressor" if is_regressor(model) else "mkl_cvx.MKLClassifier",
        "version": VERSION,
        "written_by": __version__,
        "kernel": bank.describe_kernel(model._combination),
        "machine": _describe_machine(model._machine),
        "flat_output": getattr(model, "_flat_output", None),
        "calibration": _describe_calibration(model._calibration),
        "refit": None if model._reserve is None else _describe_refit(model._reserve),
        "summary": _describe_summary(model),
    }
    return document | {"parameters": _describe_parameters(model)}


def restore(cls: Callable[..., Any], document: Record) -> Any:
    """The inverse of `describe`, for the class that the document names."""
    model, given = cls(), document["parameters"]
    for name in given.keys() & model.get_params().keys():  # a subclass may have saved more
        setattr(model, name, settings.restore(given[name]))
    model._combination = bank.restore_kernel(document["kernel"])
    model._machine = _restore_machine(document["machine"], document["kernel"]["offsets"].shape[1])
    if document["flat_output"] is not None:
        model._flat_output = document["flat_output"]
    model._calibration = _restore_calibration(document["calibration"])
    model._reserve = None
    if (refit := document["refit"]) is not None:
        basis, outcomes = bank.restore_bank(refit["bank"]), Outcomes(**refit["outcomes"])
        splits = [(split["train"], split["held_out"]) for split in refit["splits"]]
        model._reserve = Reserve(basis, outcomes, splits, refit["weight_unit"], refit["label_free"])
    for key in _SUMMARY.split():
        if key in document["summary"]:
            setattr(model, f"{key}_", settings.restore(document["summary"][key]))
    model.kernel_weights_ = Weights(model.kernel_weights_, model.kernel_names_)
    if model.view_weights_ is None:
        model.view_weights_ = bank.view_shares(model._combination)
    return model


def _describe_parameters(model: Any) -> Record:
    parameters = {}
    for name, value in model.get_params(deep=False).items():
        try:
            parameters[name] = settings.describe(value)
        except CannotSaveError as error:
            if name == "kernels":
                raise
            parameters[name] = "not saved"
            warnings.warn(
                f"The saved model omits {name}, which holds {error.value!r}. It predicts the "
                f"same, but set {name} again before a refit.",
                stacklevel=4,
            )
    return parameters


def _describe_summary(model: Any) -> Record:
    summary = {}
    for key in (key for key in _SUMMARY.split() if hasattr(model, f"{key}_")):
        try:
            summary[key] = settings.describe(getattr(model, f"{key}_"))
        except CannotSaveError:
            if key not in _OPTIONAL:
                raise
            summary[key] = None
    return summary


def _describe_machine(machine: Machine) -> Record:
    name = next((name for name, cls in _MACHINES.items() if type(machine) is cls), None)
    if name is None:
        raise CannotSaveError(type(machine))
    return {"type": name} | record_of(machine, "classes support coefficients intercepts")


def _restore_machine(record: Record, n_points: int) -> Machine:
    support, coefficients = record["support"], record["coefficients"]
    inside = ((support >= 0) & (support < n_points)).all()
    if not inside or coefficients.shape != (len(support), len(record["intercepts"])):
        raise ValueError("its machine does not fit its training points")
    return _MACHINES[record["type"]](record["classes"], support, coefficients, record["intercepts"])


def _describe_calibration(calibration: object) -> Record | None:
    if calibration is None:
        return None
    name = next(name for name, (cls, _) in _CALIBRATIONS.items() if type(calibration) is cls)
    return {"type": name} | record_of(calibration, _CALIBRATIONS[name][1])


def _restore_calibration(record: Record | None) -> Any:
    if record is None:
        return None
    cls, fields = _CALIBRATIONS[record["type"]]
    return cls(**{field: record[field] for field in fields.split()})


def _describe_refit(reserve: Reserve) -> Record:
    """What it takes to fit a model for points that lack a view."""
    return {
        "bank": bank.describe_bank(reserve.basis),
        "outcomes": record_of(reserve.outcomes, _OUTCOMES),
        "splits": [{"train": train, "held_out": rest} for train, rest in reserve.splits],
        "label_free": reserve.label_free,
        "weight_unit": reserve.unit,
    }
