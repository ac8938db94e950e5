"""A saved file back to its estimator."""

from mkl_cvx._files import PathLike
from mkl_cvx.learn.classifier import MKLClassifier
from mkl_cvx.learn.regressor import MKLRegressor
from mkl_cvx.learn.storage import archive


def load(path: PathLike) -> MKLClassifier | MKLRegressor:
    """Read a model that ``save`` wrote. Nothing in the file is unpickled or run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    MKLClassifier or MKLRegressor
    """
    classes = {archive.CLASSIFIER: MKLClassifier, archive.REGRESSOR: MKLRegressor}
    model: MKLClassifier | MKLRegressor = archive.read(path, classes)
    return model
