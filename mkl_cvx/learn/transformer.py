"""The learned kernel alone, for any kernel machine."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mkl_cvx._typing import Data, Floats
from mkl_cvx.learn.stage_one import StageOne


class MKLTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, StageOne):
    """Learn kernel weights, and map points to their combined kernel with the training points.

    Follow it with any estimator that takes ``kernel="precomputed"``. The parameters, and the
    attributes of stage one, are those of `MKLClassifier`; C is that of the SVM by which
    ``lam="auto"`` scores its choices.
    """

    def fit(self, X: Data, y: Any) -> Self:
        """Learn the weights on points X of shape (n, d), or a stack, with n labels y."""
        self._learn(*self._prepare(X, y))
        self._n_features_out = self.pairs_.n_points
        return self

    def transform(self, X: Data) -> Floats:
        """kernel_scale_ sum_k mu_k K_k(x, z), for x in X and training points z: (m, n_train)."""
        self._check_new(X)
        return self._combination.matrix(X)
