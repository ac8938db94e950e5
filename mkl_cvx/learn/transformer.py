"""The learned kernel alone, for any kernel machine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.outcomes import ClassWeight, Outcomes
from mkl_cvx.data.settled import settle
from mkl_cvx.data.views import as_views, unpack
from mkl_cvx.kernels.bank import is_precomputed
from mkl_cvx.learn.estimator import MKLEstimator
from mkl_cvx.learn.methods import Fixed, Uniform, as_methods
from mkl_cvx.learn.study import Study
from mkl_cvx.learn.task import Method, Task, run
from mkl_cvx.learn.training import Training


@dataclass(repr=False, eq=False, kw_only=True)
class MKLTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MKLEstimator):
    """Learn kernel weights, and map points to their combined kernel with the training points.

    Follow it with any estimator that takes ``kernel="precomputed"``. The parameters, and the
    attributes of stage one, are those of `MKLClassifier`; ``machine`` and C describe the machine
    by which the choices of lam are scored. With given weights or "uniform", ``fit`` needs no y.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> MKLTransformer(lam=0.1, C=1).fit(X[::2], y[::2]).transform(X[:5]).shape
    (5, 75)
    """

    class_weight: ClassWeight = None
    machine: str | None = None

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the weights; the arguments are those of `MKLClassifier.fit`."""
        if unpack(X, y)[1] is not None or (method := self._given_weights()) is None:
            return self._fit(X, y, sample_weight, groups)
        stack = is_precomputed(self.kernels)
        data = settle(X, task=None, sample_weight=sample_weight, groups=groups, stack=stack)
        n = len(as_views(data.X, stack))
        rows = np.arange(n) if data.weights is None else np.flatnonzero(data.weights)
        training = Training.prepare(self.kernels, data.X, range(n), rows if len(rows) < n else None)
        task = Task(training, Outcomes(np.zeros((len(rows), 1)), None, rows))
        self._record_weights(method, task, run(method, task))
        self._counted, self._n_features_out = rows, n
        self.report_, self.pairs_, self.cv_results_ = "The weights were given.", None, None
        self._record_input(data.X, None, training.basis)
        return self

    def transform(self, X: Data) -> Floats:
        """kernel_scale_ sum_k mu_k K_k(x, z), for x in X and training points z: (m, n_train).

        The column of a training point of weight 0 is zero.
        """
        return self._kernel(X)

    def fit_transform(self, X: Data, y: ArrayLike | None = None, **arguments: ArrayLike) -> Floats:
        """Fit, and return the symmetric matrix of the training points, shape (n, n)."""
        K = self.fit(X, y, **arguments)._kernel(X)
        K[np.setdiff1d(np.arange(len(K)), self._counted)] = 0
        return K

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.target_tags.required = self._given_weights() is None
        return tags

    def _given_weights(self) -> Method | None:
        """The method, if there is one and it reads no labels."""
        (method, *_), *others = as_methods("auto" if self.method is None else self.method, None)
        return method if isinstance(method, Fixed | Uniform) and not others else None

    def _fit_study(self, study: Study, release: bool) -> None:
        best, _, choices = self._learn(study)
        self._record_choice(best, choices, study)
        self._counted, self._n_features_out = study.outcomes.index, len(study.task._training.views)

    def _kernel(self, X: Data) -> Floats:
        X = self._new_points(X)
        K = self._combination.matrix(X)
        if K.shape[1] == self._n_features_out:
            return K
        padded = np.zeros((len(K), self._n_features_out))
        padded[:, self._counted] = K
        return padded
