"""What the classifier and the transformer share: their parameters, and learning the kernel."""

import warnings
from dataclasses import is_dataclass, replace
from typing import Any, Self, cast

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, validate_data

from mkl_cvx._checks import integer, positive, vector
from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.labels import class_labels
from mkl_cvx.kernels.bank import KernelBank, Kernels, is_precomputed
from mkl_cvx.kernels.basis import StackBasis
from mkl_cvx.kspace import KSpace
from mkl_cvx.learn.combination import Combination, Weights
from mkl_cvx.learn.methods import resolve
from mkl_cvx.learn.selection import C_GRID, Choice, choose, lam_of, point_splits
from mkl_cvx.learn.task import Method, Task
from mkl_cvx.learn.training import Training
from mkl_cvx.model import Program


class StageOne(BaseEstimator):
    """The parameters are documented on `MKLClassifier`."""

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
    ) -> None:
        self.kernels = kernels
        self.method = method
        self.lam = lam
        self.C = C
        self.random_state = random_state
        self.cv = cv
        self.class_weight = class_weight
        self.n_pairs = n_pairs

    def pair_risk(self, X: Data, y: Any) -> float:
        """The mean of max(0, 1 - s_ij K_mu(x_i, x_j)) over all pairs of X, with labels y."""
        self._check_new(X)
        kernel = self._combination
        if isinstance(kernel.basis, StackBasis):
            raise ValueError(
                "The pair risk needs kernels among the new points, which a precomputed stack "
                "lacks; use Program().risk on a KSpace of them."
            )
        space = KSpace(kernel.basis.among(kernel.basis.schema.encode(X), kernel.scaling), y)
        return Program().risk(space, kernel.mu / self.kernel_scale_)

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of a Program too, such as ``method__penalty__lam``."""
        method = params.get("method", self.method)
        if isinstance(method, Program):  # immutable, so it is rebuilt
            for key in [key for key in params if key.startswith("method__")]:
                method = params["method"] = _rebuilt(method, key.split("__")[1:], params.pop(key))
        super().set_params(**params)  # type: ignore[no-untyped-call]
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.pairwise = is_precomputed(self.kernels)
        tags.target_tags.required = True
        return tags

    def _prepare(self, X: Data, y: Any) -> tuple[Training, Any]:
        """Check the arguments, cheapest first, and compute the kernels."""
        plan(self)
        y = class_labels(y, type(self).__name__)
        training = Training.prepare(self.kernels, X, y)
        basis = training.bank.state_.basis
        vars(self).pop("feature_names_in_", None)
        if isinstance(basis, StackBasis):
            self.n_features_in_ = basis.n_train
        elif not basis.schema.flat:
            validate_data(self, X, skip_check_array=True)
        return training, y

    def _learn(self, training: Training, y: Any) -> tuple[Floats, Choice]:
        """Learn the kernel; return its training matrix and the choice behind it."""
        method, Cs = plan(self)
        weights = vector("class_weight", compute_sample_weight(self.class_weight, y))
        if self.class_weight is not None:
            training = replace(training, weights=weights)
        seed = self.random_state
        if seed is not None:
            seed = int(check_random_state(seed).randint(2**31 - 1))
        splits = point_splits(self.cv, training.y, seed)
        choice = choose(method, Task(training, _n_pairs=self.n_pairs, _seed=seed), Cs, splits)
        learned = choice.learned
        if learned.solution and learned.solution.status == "inaccurate":
            message = f"Stage one stopped at a gap of {learned.solution.gap:.1e}; see solution_."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        K, self.kernel_scale_ = training.combined(learned.mu)
        self._combination = Combination.of(training, self.kernel_scale_ * learned.mu)
        self.kernel_names_ = list(training.raw.names)
        self.kernel_weights_ = Weights(learned.mu, self.kernel_names_)
        self.pairs_ = Task(training).space().info
        self.solution_, self.gap_ = learned.solution, learned.gap
        self.lam_, self.C_, self.cv_results_ = (
            lam_of(choice.method),
            choice.task.C,
            choice.cv_results,
        )
        return K, choice

    def _check_new(self, X: Data) -> None:
        """Check new points against the training columns. Named columns may come in any order."""
        check_is_fitted(self)
        basis = self._combination.basis
        if isinstance(basis, StackBasis):
            single = len(basis.names) == 1 and len(getattr(X, "shape", ())) == 2
        else:
            by_name = basis.schema.names is not None and isinstance(X, pd.DataFrame)
            single = not (basis.schema.flat or by_name) and len(getattr(X, "shape", ())) == 2
        if single:
            validate_data(self, X, skip_check_array=not isinstance(basis, StackBasis), reset=False)


def plan(estimator: StageOne) -> tuple[Method, tuple[float, ...]]:
    """Check an estimator's parameters; return its method and its grid of C."""
    if estimator.n_pairs is not None:
        integer("n_pairs", estimator.n_pairs)
    lam, C = _number_or_auto("lam", estimator.lam), _number_or_auto("C", estimator.C)
    return resolve(estimator.method, lam), C_GRID if C is None else (C,)


def _rebuilt(term: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    if not is_dataclass(term) or name not in vars(term):
        raise ValueError(f"Invalid parameter {name!r} for {term!r}.")
    if name == "lam":
        return cast(Any, term).with_lam(value)
    part = _rebuilt(getattr(term, name), rest, value) if rest else value
    return replace(cast(Any, term), **{name: part})


def _number_or_auto(name: str, value: Any) -> float | None:
    if isinstance(value, str) and value != "auto":
        raise ValueError(f'{name} must be a positive number or "auto", got {value!r}.')
    return None if isinstance(value, str) else positive(name, value)
