"""A saved file of any format back to its estimator."""

from mkl_cvx._files import PathLike
from mkl_cvx._version import __version__
from mkl_cvx.learn.classifier import MKLClassifier
from mkl_cvx.learn.regressor import MKLRegressor
from mkl_cvx.learn.storage import archive, estimator, older

_CLASSES = {"mkl_cvx.MKLClassifier": MKLClassifier, "mkl_cvx.MKLRegressor": MKLRegressor}


def load(path: PathLike) -> MKLClassifier | MKLRegressor:
    """Read a model that ``save`` wrote, in this release or an earlier one.

    Nothing in the file is unpickled or run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    MKLClassifier or MKLRegressor

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import mkl_cvx as mkl
    >>> X, y = [[0.0], [0.2], [1.0], [1.2]], ["a", "a", "b", "b"]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "model.npz")
    ...     mkl.MKLClassifier(method="uniform", C=1).fit(X, y).save(path)
    ...     mkl.load(path).predict([[1.1]]).tolist()
    ['b']
    """
    with open(path, "rb") as file:
        try:
            data, arrays = archive.read(file)
            if data.get("format") not in _CLASSES:
                raise ValueError("it holds something else")
            if (version := data["version"]) <= archive.VERSION:
                document = (older.converted if version < 4 else archive.from_json)(data, arrays)
                cls = _CLASSES[data["format"]]
                model: MKLClassifier | MKLRegressor = estimator.restore(cls, document)
                return model
        except MemoryError:
            raise
        except Exception as error:  # damaged bytes can raise anything, in any parser
            cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is not a saved mkl_cvx model, or is truncated or damaged ({cause}). "
                "Write it again with the model's save method."
            ) from error
    raise ValueError(
        f"{path} has format version {version}, which is newer than the version "
        f"{archive.VERSION} that mkl_cvx {__version__} reads. Upgrade mkl_cvx."
    )
