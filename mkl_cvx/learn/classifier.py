"""Both stages as a scikit-learn classifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.outcomes import ClassWeight, Labels
from mkl_cvx.data.settled import scored_part
from mkl_cvx.learn.predictor import MKLPredictor


def _calibrated(classifier: MKLClassifier) -> bool:
    if not classifier.probability:
        raise AttributeError("predict_proba needs MKLClassifier(probability=True).")
    return True


@dataclass(repr=False, eq=False, kw_only=True)
class MKLClassifier(ClassifierMixin, MKLPredictor):
    """Learn kernel weights mu, then train a machine on the kernel sum_k mu_k K_k.

    That kernel is rescaled to a mean training diagonal of 1, so C means the same for every method
    that learns its weights before the machine.

    Parameters
    ----------
    kernels : None, list of kernels, KernelBank or "precomputed"
        None is `default_kernels`; for `Views`, a dict replaces the defaults of the views that it
        names. A list is centred and normalised; pass a KernelBank to choose. With "precomputed", X
        is an (n, n, p) stack in `fit` and an (n_new, n_train, p) stack afterwards.
    method : str, Program, Method, Solution, weights, or a list of those, optional
        "auto", "l2", "l1", "weighted", "uniform", "best", "align", "alignf", "easymkl" or
        "simplemkl". By default "auto", or "l2" if lam is given. A Solution or an array is used as
        it is. Validation chooses among a list.
    lam : float, list of float or "auto"
        The regularisation of the method. A list is cross-validated. So is "auto", except that a
        Program keeps its own penalty and a Method keeps a lam that it was given.
    C : float, list of float or "auto"
        The machine's parameter; for ridge, 1 / alpha. "auto" cross-validates 0.1 to 100 for an
        SVM and 0.01 to 10,000 for ridge, and larger values while the score rises.
    random_state : int, RandomState or None
        Shuffles the folds and seeds the samples. None is 0, so a fit can always be repeated.
    cv : int or splitter, default 5
        Splits the points for tuning and calibration. The weights are relearned in each fold.
    class_weight : dict, "balanced" or None
        Scales C for each class, and the score that the tuning maximises. If C is tuned or the
        method is "auto", the decision is calibrated too, and favours each class by its weight.
    n_pairs : int, optional
        Learn TS-MKL weights on a sample of so many pairs.
    probability : bool, default False
        Calibrate the machine on held-out points, offer `predict_proba`, and decide by it.
    machine : {"ovo", "ovr", "ridge", "auto", "mean", "own"}, optional
        One-vs-one SVMs, one-vs-rest SVMs, kernel ridge on one-hot labels, whichever of ridge and
        "ovo" validates better, the difference of the class means, or the machine that the method
        learned. By default "auto" for that method, "own" for `OneStage`, and otherwise "ovo".
    scoring : str or scorer, optional
        What the tuning maximises, as a name or from ``make_scorer``; by default accuracy minus
        the Brier score.
    n_landmarks : int, optional
        Approximate both stages, in memory linear in n: learn the weights on sampled pairs, and
        the machine on the Nyström features of so many random training points.

    Attributes
    ----------
    kernel_weights_ : array of shape (p,)
        mu. It can be indexed by kernel name too, prints by name, and has ``to_dict()``.
    kernel_names_ : list of p str
    kernel_scale_ : float
        The factor that gives the combined kernel a mean diagonal of 1; for `OneStage`, 1.
    view_weights_ : dict from a view's name to float
        Each view's share of sum_k abs(mu_k) trace(K_k). The shares sum to 1.
    column_weights_ : dict from the name of a table to a Series by column
        Each column's share of the kernel weights. A plain table is "all".
    solution_ : Solution or None
        Stage one, if the weights are the solution of one program.
    solutions_ : dict from a name to a Solution
        The solutions that "auto" averaged; empty for other methods.
    pairs_ : SpaceInfo
        What is known of the training pairs and their kernels, such as ``kappa``.
    gap_ : float or None
        The method's duality gap, if it has one; the largest among ``solutions_``.
    converged_ : bool
        False if a solve behind the weights stopped short of its tolerance, which also warns.
    method_ : Method
    machine_ : str
    lam_, C_ : float
        The choices in use; ``lam_`` is None for a method without one.
    report_ : str
        What was chosen, and why.
    cv_results_ : dict of lists, or None
        The cross-validated score of each choice.
    classes_ : array of shape (n_classes,)
    support_ : array
        The positions of the support vectors, or of the landmarks, among the training points.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = MKLClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    class_weight: ClassWeight = None
    probability: bool = False
    machine: str | None = None
    n_landmarks: int | None = None

    def decision_function(self, X: Data) -> Floats:
        """Shape (m,) for two classes, positive for ``classes_[1]``; else (m, n_classes)."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Data) -> Labels:
        """The class of each point, shape (m,)."""
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(
        self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The share of points that are classified rightly; of data with a test part, in that."""
        return float(super().score(*scored_part(X, y, sample_weight)))  # type: ignore[no-untyped-call]

    @available_if(_calibrated)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Shape (m, n_classes). The likeliest class, times any class weight, is predicted."""
        return self._probabilities(self._scores(X))
