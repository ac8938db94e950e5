"""Both stages as a scikit-learn regressor."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from mkl_cvx._typing import Data, Floats
from mkl_cvx.kernels.bank import KernelBank, Kernels
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.learn.estimator import RandomState
from mkl_cvx.learn.methods import MethodLike
from mkl_cvx.learn.plan import Grid
from mkl_cvx.learn.predictor import MKLPredictor
from mkl_cvx.learn.scoring import Scoring
from mkl_cvx.learn.splits import CV


class MKLRegressor(MultiOutputMixin, RegressorMixin, MKLPredictor):
    """Learn kernel weights mu, then fit kernel ridge on sum_k mu_k K_k.

    With z the standardised outputs, stage one minimises the penalty plus the mean over pairs of
    (T_ij - K_mu(x_i, x_j))^2, where T_ij = z_i.z_j / n_outputs. The attributes are those of
    `MKLClassifier`, without ``classes_``.

    Parameters
    ----------
    kernels : None, list of kernels, KernelBank or "precomputed"
        As for `MKLClassifier`.
    method : str, Program, Method, Solution, weights, or a list of those, optional
        As for `MKLClassifier`, but for "weighted" and "easymkl". A Program keeps its own loss,
        and `OneStage` takes one output.
    lam : float, list of float or "auto"
        The regularisation of the method.
    C : float, list of float or "auto"
        1 / alpha of the ridge, whose intercept is free. "auto" cross-validates 0.01 to 10,000,
        and goes further if an end is best.
    random_state : int, RandomState or None
        Shuffles the folds and seeds the samples. None is 0.
    cv : int or splitter, default 5
    n_pairs : int, optional
        Learn TS-MKL weights on a sample of so many pairs.
    scoring : str or scorer, optional
        What the tuning maximises; by default R^2.
    n_landmarks : int, optional
        Approximate both stages; see `MKLClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, random_state=0)
    >>> MKLRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.7
    True
    """

    def __init__(
        self,
        kernels: KernelBank | Kernels = None,
        method: MethodLike = None,
        lam: Grid = "auto",
        C: Grid = "auto",
        random_state: RandomState = None,
        *,
        cv: CV = 5,
        n_pairs: int | None = None,
        scoring: Scoring = None,
        n_landmarks: int | None = None,
    ) -> None:
        self.kernels = kernels
        self.method = method
        self.lam = lam
        self.C = C
        self.random_state = random_state
        self.cv = cv
        self.n_pairs = n_pairs
        self.scoring = scoring
        self.n_landmarks = n_landmarks

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit on outputs y of shape (n,) or (n, n_outputs); else as `MKLClassifier.fit`."""
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: Data) -> Floats:
        """The outputs, of shape (m,) or (m, n_outputs), as y was."""
        scores = self._scores(X)
        return scores[:, 0] if self._flat_output else scores

    def score(
        self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """R^2, averaged over the outputs."""
        X, y = self._new_points(X, y)
        return float(super().score(X, y, sample_weight))  # type: ignore[no-untyped-call]

    def _record_input(self, X: Data, y: ArrayLike | None, basis: Basis) -> None:
        super()._record_input(X, y, basis)
        self._flat_output = np.asarray(y).ndim == 1
