"""Both stages as a scikit-learn regressor."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.settled import scored_part
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.learn.predictor import MKLPredictor


class MKLRegressor(MultiOutputMixin, RegressorMixin, MKLPredictor):
    """Learn kernel weights mu, then fit kernel ridge on sum_k mu_k K_k.

    With z the standardised outputs, stage one minimises the penalty plus the mean over pairs of
    (T_ij - K_mu(x_i, x_j))^2, where T_ij = z_i.z_j / n_outputs. The parameters and attributes
    are those of `MKLClassifier`, without ``class_weight``, ``probability``, ``machine`` and
    ``classes_``. These differ:

    Parameters
    ----------
    method : str, Program, Method, Solution, weights, or a list of those, optional
        "weighted" and "easymkl" need classes. A Program keeps its own loss, and `OneStage` takes
        one output.
    C : float, list of float or "auto"
        1 / alpha of the ridge, whose intercept is free. Under the default score each output gets
        its own, and ``C_`` then has shape (n_outputs,).
    scoring : str or scorer, optional
        What the tuning maximises; by default R^2.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(200, random_state=0)
    >>> MKLRegressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.7
    True
    """

    def predict(self, X: Data) -> Floats:
        """The outputs, of shape (m,) or (m, n_outputs), as y was."""
        scores = self._scores(X)
        return scores[:, 0] if self._flat_output else scores

    def score(
        self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """R^2, averaged over the outputs."""
        return float(super().score(*scored_part(X, y, sample_weight)))  # type: ignore[no-untyped-call]

    def _record_input(self, X: Data, y: ArrayLike | None, basis: Basis) -> None:
        super()._record_input(X, y, basis)
        self._flat_output = np.asarray(y).ndim == 1
