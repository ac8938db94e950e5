"""The saved-model file: an .npz archive of arrays and one JSON document."""

import json
import warnings
import zipfile
import zlib
from typing import Any

import numpy as np

from mkl_cvx._files import PathLike, replacing
from mkl_cvx._version import __version__
from mkl_cvx.learn.combination import Weights
from mkl_cvx.learn.storage.codec import Unstorable, decode, encode

FORMAT, VERSION = "mkl_cvx.MKLClassifier", 2

# The keys of the file, and the attributes that they fill.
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
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    NotImplementedError,
)


def write(classifier: Any, path: PathLike) -> None:
    """Save a fitted classifier."""
    arrays: dict[str, Any] = {}
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    parameters = classifier.get_params(deep=False)
    try:
        kernels = encode(parameters.pop("kernels"), arrays)
        document["fitted"] = {
            key: encode(getattr(classifier, name, None), arrays) for key, name in _FITTED.items()
        }
    except Unstorable as error:
        raise ValueError(
            f"Cannot save a model that holds {error}: the file holds no code, so no callable "
            "kernel, and its labels and categories must be numbers or text. Use built-in kernels "
            'or kernels="precomputed", or pickle the model yourself.'
        ) from None
    document["parameters"] = {"kernels": kernels}
    document["feature_names"] = encode(getattr(classifier, "feature_names_in_", None), arrays)
    # These say how the model was trained. Predictions do not need them, so code is left out.
    for name, value in parameters.items():
        try:
            document["parameters"][name] = encode(value, arrays)
        except Unstorable as error:
            message = f"The saved model predicts the same, but omits {name}, which holds {error}."
            warnings.warn(message, stacklevel=3)
            document["parameters"][name] = "not saved"
    try:
        document["solution"] = encode(classifier.solution_, arrays)
    except Unstorable:
        document["solution"] = None
    text = np.frombuffer(json.dumps(document, allow_nan=False).encode(), dtype=np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, model=text, **arrays)


def read(path: PathLike) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a saved classifier's parameters and fitted attributes."""
    with open(path, "rb") as file:
        try:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is not a complete .npz archive")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                document = json.loads(bytes(arrays["model"])) if "model" in arrays else {}
                if document.get("format") != FORMAT:
                    raise ValueError("it holds something else")
                if document["version"] <= VERSION:
                    return _unpack(document, arrays)
        except _DAMAGE as error:
            raise ValueError(
                f"{path} is not a saved mkl_cvx model, or is truncated or damaged ({error}). "
                "Write it again with MKLClassifier.save."
            ) from None
    raise ValueError(
        f"{path} has format version {document['version']}, which is newer than the version "
        f"{VERSION} that mkl_cvx {__version__} reads. Upgrade mkl_cvx."
    )


def _unpack(document: dict[str, Any], arrays: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    fitted = {name: decode(document["fitted"][key], arrays) for key, name in _FITTED.items()}
    fitted["kernel_weights_"] = Weights(fitted["kernel_weights_"], fitted["kernel_names_"])
    fitted["solution_"] = decode(document["solution"], arrays)
    fitted["support_"] = fitted["_machine"].support
    if document["feature_names"] is not None:
        fitted["feature_names_in_"] = decode(document["feature_names"], arrays)
    return {name: decode(value, arrays) for name, value in document["parameters"].items()}, fitted
