"""The saved-model file: an .npz archive of arrays and one JSON document."""

import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from mkl_cvx._files import PathLike, replacing
from mkl_cvx._version import __version__
from mkl_cvx.learn.storage.codec import Unstorable, decode, encode
from mkl_cvx.learn.storage.members import read_members
from mkl_cvx.learn.storage.migration import from_format_1
from mkl_cvx.learn.weights import Weights

CLASSIFIER, REGRESSOR, VERSION = "mkl_cvx.MKLClassifier", "mkl_cvx.MKLRegressor", 2

# The keys under "fitted", and the attributes that they fill.
_FITTED = {
    "combination": "_combination",
    "machine": "_machine",
    "temperature": "_temperature",
    "classes": "classes_",
    "kernel_names": "kernel_names_",
    "kernel_weights": "kernel_weights_",
    "kernel_scale": "kernel_scale_",
    "lam": "lam_",
    "C": "C_",
    "gap": "gap_",
    "pairs": "pairs_",
    "cv_results": "cv_results_",
    "n_features": "n_features_in_",
}
_SINCE_2 = {
    "flat_output": "_flat_output",
    "machine_name": "machine_",
    "support": "support_",
    "view_weights": "view_weights_",
    "report": "report_",
}
# These say how the model was trained, and may hold a user's code; then they are null.
_RECORDS = {"solution": "solution_", "solutions": "solutions_", "method": "method_"}
# A model may lack these altogether.
_OPTIONAL = ("classes_", "_flat_output", "n_features_in_", "feature_names_in_")


def write(model: Any, path: PathLike) -> None:
    """Save a fitted classifier or regressor."""
    arrays: dict[str, Any] = {}
    kind = REGRESSOR if is_regressor(model) else CLASSIFIER
    document: dict[str, Any] = {"format": kind, "version": VERSION, "written_by": __version__}
    parameters = model.get_params(deep=False)
    try:
        document["parameters"] = {"kernels": encode(parameters.pop("kernels"), arrays)}
        document["fitted"] = {
            key: encode(getattr(model, name, None), arrays)
            for key, name in (_FITTED | _SINCE_2).items()
        }
    except Unstorable as error:
        raise ValueError(
            f"Cannot save a model that holds {error}: the file holds no code, so no callable "
            "kernel, and its labels and categories must be numbers or text. Use built-in kernels "
            'or kernels="precomputed", or pickle the model yourself.'
        ) from None
    document["feature_names"] = encode(getattr(model, "feature_names_in_", None), arrays)
    for name, value in parameters.items():
        try:
            document["parameters"][name] = encode(value, arrays)
        except Unstorable as error:
            message = f"The saved model predicts the same, but omits {name}, which holds {error}."
            warnings.warn(message, stacklevel=3)
            document["parameters"][name] = "not saved"
    for key, name in _RECORDS.items():
        try:
            document[key] = encode(getattr(model, name), arrays)
        except Unstorable:
            document[key] = None
    text = np.frombuffer(json.dumps(document, allow_nan=False).encode(), dtype=np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, model=text, **arrays)


def read(path: PathLike, classes: Mapping[str, Any]) -> Any:
    """Rebuild a saved model, as the class that ``classes`` gives for its format."""
    with open(path, "rb") as file:
        try:
            arrays = read_members(file)
            document = json.loads(arrays["model"].tobytes()) if "model" in arrays else {}
            if document.get("format") not in classes:
                raise ValueError("it holds something else")
            if document["version"] <= VERSION:
                return _rebuild(classes[document["format"]], document, arrays)
        except Exception as error:  # damaged bytes can raise anything, in any parser
            raise ValueError(
                f"{path} is not a saved mkl_cvx model, or is truncated or damaged ({error}). "
                "Write it again with the model's save method."
            ) from error
    raise ValueError(
        f"{path} has format version {document['version']}, which is newer than the version "
        f"{VERSION} that mkl_cvx {__version__} reads. Upgrade mkl_cvx."
    )


def _rebuild(cls: Any, document: dict[str, Any], arrays: dict[str, Any]) -> Any:
    def decoded(part: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
        return {name: decode(part[key], arrays) for key, name in names.items()}

    model = cls(**{name: decode(value, arrays) for name, value in document["parameters"].items()})
    fitted = decoded(document["fitted"], _FITTED)
    fitted |= decoded(document, {"solution": "solution_", "feature_names": "feature_names_in_"})
    _check_shapes(fitted["_combination"], fitted["_machine"])
    if document["version"] == 1:
        fitted |= from_format_1(fitted)
    else:
        fitted |= decoded(document["fitted"], _SINCE_2) | decoded(document, _RECORDS)
    fitted["kernel_weights_"] = Weights(fitted["kernel_weights_"], fitted["kernel_names_"])
    vars(model).update({k: v for k, v in fitted.items() if v is not None or k not in _OPTIONAL})
    return model


def _check_shapes(kernel: Any, machine: Any) -> None:
    _, p, n = kernel.shifts.shape
    if (
        kernel.mu.shape != (p,)
        or machine.coefficients.shape != (len(machine.support), len(machine.intercepts))
        or not ((machine.support >= 0) & (machine.support < n)).all()
    ):
        raise ValueError("its arrays do not fit together")
