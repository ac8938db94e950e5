"""The learned kernel alone, for any kernel machine."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from mkl_cvx._typing import Data, Floats
from mkl_cvx.kernels.bank import KernelBank, Kernels
from mkl_cvx.learn.estimator import MKLEstimator
from mkl_cvx.learn.selection import point_splits
from mkl_cvx.learn.task import Method, Task
from mkl_cvx.model import Program


class MKLTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MKLEstimator):
    """Learn kernel weights, and map points to their combined kernel with the training points.

    Follow it with any estimator that takes ``kernel="precomputed"``. The parameters, and the
    attributes of stage one, are those of `MKLClassifier`; ``machine`` and C describe the machine
    by which the choices of lam are scored.
    """

    def __init__(
        self,
        kernels: KernelBank | Kernels = None,
        method: str | Program | Method = "l2",
        lam: float | Sequence[float] | str = "auto",
        C: float | Sequence[float] | str = "auto",
        random_state: Any = None,
        *,
        cv: Any = 5,
        class_weight: Any = None,
        n_pairs: int | None = None,
        machine: str | None = None,
        scoring: Any = None,
    ) -> None:
        self.kernels = kernels
        self.method = method
        self.lam = lam
        self.C = C
        self.random_state = random_state
        self.cv = cv
        self.class_weight = class_weight
        self.n_pairs = n_pairs
        self.machine = machine
        self.scoring = scoring

    def fit(self, X: Data, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the weights; the arguments are those of `MKLClassifier.fit`."""
        outcomes, seed = self._outcomes(X, y, sample_weight, groups), self._seed()
        splits = point_splits(self.cv, outcomes, seed)
        task = Task(self._prepare(X, outcomes), outcomes, _n_pairs=self.n_pairs, _seed=seed)
        self._record_choice(self._learn(task, splits))
        self._n_features_out = len(outcomes)
        return self

    def transform(self, X: Data) -> Floats:
        """kernel_scale_ sum_k mu_k K_k(x, z), for x in X and training points z: (m, n_train)."""
        self._check_new(X)
        return self._combination.matrix(X)
