"""Both stages as a scikit-learn regressor."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.matching import check_index
from mkl_cvx.kernels.bank import KernelBank, Kernels
from mkl_cvx.learn.predictor import MKLPredictor
from mkl_cvx.learn.task import Method
from mkl_cvx.model import Program


class MKLRegressor(MultiOutputMixin, RegressorMixin, MKLPredictor):
    """Learn kernel weights mu, then fit kernel ridge on sum_k mu_k K_k.

    With z the standardised outputs, stage one minimises the penalty plus the mean over pairs of
    (T_ij - K_mu(x_i, x_j))^2, where T_ij = z_i.z_j / n_outputs. The attributes are those of
    `MKLClassifier`, without ``classes_``.

    Parameters
    ----------
    kernels : None, list of kernels, KernelBank or "precomputed"
        As for `MKLClassifier`.
    method : str, Program or Method, default "l2"
        "l2", "l1", "auto", "uniform", "best", "align" or "alignf". A Program keeps its own loss.
    lam : float, list of float or "auto"
        The regularisation of the method, if it has one.
    C : float, list of float or "auto"
        1 / alpha of the ridge, whose intercept is free. "auto" cross-validates 0.01 to 10,000.
    random_state : int, RandomState or None
        Shuffles the folds, which are otherwise in order, and seeds the samples.
    cv : int or splitter, default 5
    n_pairs : int, optional
        Learn TS-MKL weights on a sample of so many pairs.
    scoring : str or scorer, optional
        What the tuning maximises; by default R^2.
    n_landmarks : int, optional
        Approximate both stages; see `MKLClassifier`.
    """

    machine = "ridge"

    def __init__(
        self,
        kernels: KernelBank | Kernels = None,
        method: str | Program | Method = "l2",
        lam: float | Sequence[float] | str = "auto",
        C: float | Sequence[float] | str = "auto",
        random_state: Any = None,
        *,
        cv: Any = 5,
        n_pairs: int | None = None,
        scoring: Any = None,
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

    def fit(self, X: Data, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit on outputs y of shape (n,) or (n, n_outputs); else as `MKLClassifier.fit`."""
        return self._fit(X, y, sample_weight, groups)

    def predict(self, X: Data) -> Floats:
        """The outputs, of shape (m,) or (m, n_outputs), as y was."""
        scores = self._scores(X)
        return scores[:, 0] if self._flat_output else scores

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """R^2, averaged over the outputs."""
        check_index(X, y)
        return float(super().score(X, y, sample_weight))  # type: ignore[no-untyped-call]

    def _fit(self, X: Data, y: Any, *rest: Any) -> Self:
        super()._fit(X, y, *rest)
        self._flat_output = np.asarray(y).ndim == 1
        return self
