"""Both stages as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._files import PathLike
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.points import Schema
from mkl_cvx.kernels.bank import KernelBank, Kernels
from mkl_cvx.learn.machine import Machine
from mkl_cvx.learn.selection import calibrate
from mkl_cvx.learn.stage_one import StageOne
from mkl_cvx.learn.storage import archive
from mkl_cvx.learn.task import Method
from mkl_cvx.learn.training import Training
from mkl_cvx.model import Program


def _calibrated(classifier: "MKLClassifier") -> bool:
    if not classifier.probability:
        raise AttributeError("predict_proba needs MKLClassifier(probability=True).")
    return True


class MKLClassifier(ClassifierMixin, StageOne):
    """Learn kernel weights mu, then train an SVM on the kernel sum_k mu_k K_k.

    That kernel is rescaled to a mean training diagonal of 1, so C means the same for every method.

    Parameters
    ----------
    kernels : None, list of kernels, KernelBank or "precomputed"
        None is `default_kernels` on standardised columns. A list is centred and normalised, but
        its columns are not standardised; pass a KernelBank to choose. With "precomputed", X is an
        (n, n, p) stack in `fit` and an (n_new, n_train, p) stack afterwards.
    method : str, Program or Method, default "l2"
        "l2", "l1", "weighted", "uniform", "best", "align", "alignf", "easymkl" or "simplemkl".
    lam : float or "auto"
        The regularisation of the method, if it has one. "auto" cross-validates it, except that a
        Program keeps its own penalty and a Method keeps a lam that it was given.
    C : float or "auto"
        The SVM's parameter. "auto" cross-validates 0.1, 1, 10 and 100.
    random_state : int, RandomState or None
        Shuffles the folds, which are otherwise in order, and seeds the pair sample.
    cv : int or splitter, default 5
        Splits the points for "auto" and for calibration. The weights are relearned in each fold.
    class_weight : dict, "balanced" or None
        Scales C for each class, and the accuracy that "auto" maximises.
    n_pairs : int, optional
        Learn TS-MKL weights on a sample of so many pairs.
    probability : bool, default False
        Offer `predict_proba`, calibrated by one temperature on held-out scores.

    Attributes
    ----------
    kernel_weights_ : array of shape (p,)
        mu. It can be indexed by kernel name too, prints by name, and has ``to_dict()``.
    kernel_names_ : list of p str
    kernel_scale_ : float
        The factor that gives the combined kernel a mean diagonal of 1.
    solution_ : Solution or None
        Stage one, for the TS-MKL methods.
    pairs_ : SpaceInfo
        What is known of the training pairs and their kernels, such as ``kappa``.
    gap_ : float or None
        The method's duality gap, if it has one.
    lam_, C_ : float
        The values in use; ``lam_`` is None for a method without one.
    cv_results_ : dict of lists, or None
        The cross-validated accuracy of each choice.
    classes_ : array of shape (n_classes,)
    support_ : array
        The positions of the support vectors among the training points.
    """

    def __init__(
        self,
        kernels: KernelBank | Kernels = None,
        method: str | Program | Method = "l2",
        lam: float | str = "auto",
        C: float | str = "auto",
        random_state: Any = None,
        *,
        cv: Any = 5,
        class_weight: Any = None,
        n_pairs: int | None = None,
        probability: bool = False,
    ) -> None:
        super().__init__(
            kernels, method, lam, C, random_state, cv=cv, class_weight=class_weight, n_pairs=n_pairs
        )
        self.probability = probability

    def fit(self, X: Data, y: Any) -> Self:
        """Fit both stages on points X of shape (n, d), or a stack, with n labels y."""
        return self._fit(*self._prepare(X, y))

    def decision_function(self, X: Data) -> Floats:
        """Shape (m,) for two classes, positive for ``classes_[1]``; else (m, n_classes)."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Data) -> Any:
        """The class of each point, shape (m,)."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(_calibrated)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """softmax(scores / T), shape (m, n_classes). The likeliest class is the predicted one."""
        scores = self._scores(X)
        if self._temperature is None:
            raise ValueError("This model was fitted with probability=False; fit it again.")
        return np.asarray(softmax(scores / self._temperature, axis=1))

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one .npz file, atomically and without pickle; see `load`."""
        check_is_fitted(self)
        archive.write(self, path)

    def _fit(self, training: Training, y: Any) -> Self:
        K, choice = self._learn(training, y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self._machine = Machine.fit(K, codes, self.C_, choice.task.sample_weight)
        self._temperature = calibrate(choice) if self.probability else None
        self.support_ = self._machine.support
        return self

    def _scores(self, X: Data) -> Floats:
        self._check_new(X)
        return np.vstack(
            [self._machine.scores(K) for K in self._combination.blocks(X, self.support_)]
        )


def fit_prepared(classifier: MKLClassifier, training: Training, y: Any) -> MKLClassifier:
    """Fit on kernels that are already computed, so that several classifiers can share them."""
    return classifier._fit(training, y)


def schema_of(classifier: MKLClassifier) -> Schema | None:
    """The columns that a fitted model was trained on; None for a stack."""
    return getattr(classifier._combination.basis, "schema", None)


def load(path: PathLike) -> MKLClassifier:
    """Read a model that `MKLClassifier.save` wrote. Nothing in the file is unpickled or run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    MKLClassifier
    """
    parameters, fitted = archive.read(path)
    classifier = MKLClassifier(**parameters)
    vars(classifier).update(fitted)
    return classifier
