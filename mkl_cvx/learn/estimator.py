"""What the estimators share: their parameters, and learning the kernel."""

from __future__ import annotations

import copy
import warnings
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.outcomes import ClassWeight, Outcomes
from mkl_cvx.data.settled import real_outputs, scored_part, settle
from mkl_cvx.data.views import unpack
from mkl_cvx.errors import IndefiniteKernelWarning
from mkl_cvx.execution import serial_blas
from mkl_cvx.kernels.bank import KernelBank, Kernels, is_precomputed
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.kernels.grams.screening import indefinite
from mkl_cvx.kspace import KSpace
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.learn import report
from mkl_cvx.learn.combination import Combination, Weights
from mkl_cvx.learn.methods import MethodLike, TwoStage
from mkl_cvx.learn.plan import Grid, RandomState, plan
from mkl_cvx.learn.scoring import Scorer, Scoring
from mkl_cvx.learn.search import Choice, best_of, search
from mkl_cvx.learn.splits import CV
from mkl_cvx.learn.study import Study
from mkl_cvx.learn.task import Learned, Method, Sweep, Task, lam_of, run
from mkl_cvx.learn.training import Training
from mkl_cvx.model import Program, Squared
from mkl_cvx.solvers import quiet_solves

_PROBE_POINTS = 2000


class _Unset(BaseEstimator):
    """The values of the parameters that only some of the estimators have."""

    machine: str | None = None
    class_weight: ClassWeight = None
    n_landmarks: int | None = None
    probability: bool = False
    _positions: Ints | None = None  # of its rows in the data of a comparison


@dataclass(repr=False, eq=False)
class MKLEstimator(_Unset):
    """The parameters and attributes are documented on `MKLClassifier`."""

    kernels: KernelBank | Kernels = None
    method: MethodLike = None
    lam: Grid = "auto"
    C: Grid = "auto"
    random_state: RandomState = None
    _: KW_ONLY
    cv: CV = 5
    n_pairs: int | None = None
    scoring: Scoring = None

    # As for scikit-learn's group splitters, groups that are given are never ignored.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(
        self,
        X: Data,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the kernel weights, and then the machine if the estimator has one.

        Parameters
        ----------
        X : table of shape (n, d), Views, a stack, or what `read_data` returns
            The last brings its own y and groups.
        y : n labels; in regression, outputs of shape (n,) or (n, n_outputs)
            Every label is a class, -1 too.
        sample_weight : non-negative array of shape (n,), optional
            Weighs each point in the machine and the tuning score, and each pair by the product.
            A point of weight 0 is left out.
        groups : n labels, optional
            A group stays in one fold, and the pairs within it are left out of stage one. Rows that
            share a name in the index of X are a group too, and so are exact copies.
        """
        return self._fit(X, y, sample_weight, groups)

    @property
    def column_weights_(self) -> dict[str, pd.Series]:
        """For each view that is a table, each column's share of the learned kernel."""
        check_is_fitted(self, "_combination")
        return self._combination.column_weights()

    def pair_risk(self, X: Data, y: ArrayLike | None = None) -> float:
        """The mean loss over all pairs of X: max(0, 1 - s_ij K_mu(x_i, x_j)) for labels y.

        In regression it is (T_ij - K_mu(x_i, x_j))^2, with the targets T of these outputs.
        """
        X, y, _ = scored_part(X, y)
        X = self._new_points(X)
        basis, scaling = self._combination.basis, self._combination.scaling
        if basis.points.stack:
            raise ValueError(
                "The pair risk needs kernels among the new points, which a precomputed stack "
                "lacks; use Program().risk on a KSpace of them."
            )
        grams, mu = basis.among(basis.encode(X), scaling), self._combination.mu / self.kernel_scale_
        if not is_regressor(self):
            return Program().risk(KSpace(grams, y), mu)
        Y = real_outputs(y, n := grams.shape[0]).reshape(n, -1)
        targets = Outcomes(Y, None, np.arange(n)).targets()
        return Program(Squared()).risk(KSpace(grams, targets=targets), mu)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.pairwise = is_precomputed(self.kernels)
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        tags.target_tags.required = True
        return tags

    def _fit(
        self,
        X: Data,
        y: ArrayLike | None,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        training: Training | None = None,
        sweep: Sweep | None = None,
    ) -> Self:
        """Fit, on the kernels of ``training`` if they are computed already.

        Fits that differ only in lam or C can share their folds and solves through a ``sweep``.
        """
        for name in sorted(plan(self).unused):
            warnings.warn(
                f"{name}={getattr(self, name)!r} has no effect with method="
                f"{self.method or 'auto'!r} and its machine; leave it out, or choose another.",
                stacklevel=3,
            )
        study: Study | None = None if sweep is None else sweep.study
        if study is None:
            task = "regression" if is_regressor(self) else "classification"
            stack = is_precomputed(self.kernels)
            data = settle(X, y, task=task, sample_weight=sample_weight, groups=groups, stack=stack)
            study = Study.of(self, data, training)
        if sweep is not None:
            sweep.study, path = study, sweep if plan(self).is_on_a_path else None
            study = replace(study, task=replace(study.task, notes=[*study.task.notes], _sweep=path))
        # On a copy, so that a fit that fails never leaves new weights beside the old machine.
        twin = copy.copy(self)
        with quiet_solves():
            twin._fit_study(study, release=sweep is None)
        y = study.data.y if y is None else y
        twin._record_input(study.data.X, y, study.task._training.basis)
        self.__dict__ = vars(twin)
        return self

    @property
    def _weighs_decision(self) -> bool:
        """Whether class weights act through a calibration, as they do in a fit that has folds.

        A machine that separates its training points is blind to their weights.
        """
        choices = plan(self)
        return self.class_weight is not None and (choices.tunes_C or choices.has_auto)

    def _scorer(self, outcomes: Outcomes) -> Scorer:
        return Scorer(self.scoring, outcomes, calibrates=self._weighs_decision)

    def _fit_study(self, study: Study, release: bool) -> None:
        raise NotImplementedError

    def _learn(self, study: Study) -> tuple[Choice, Learned, list[Choice]]:
        """The best choice, its weights on all points of the task, and every choice tried."""
        families, scorer = plan(self).families, self._scorer(study.task._outcomes)
        with serial_blas():
            choices = []
            for family in families:
                choices += search(family, study.task, scorer, has_rivals=len(families) > 1)
            # A method that gives no weights on all the points loses to the next best.
            left = choices
            while left:
                best = best_of(left)
                learned = run(best.method, replace(best.task, C=float(np.mean(best.C))))
                left = [] if learned.mu.any() else [c for c in left if c.method is not best.method]
            self._record_weights(best.method, best.task, learned)
        self.pairs_: SpaceInfo | None = replace(best.task, _n_pairs=None).space().info
        study.task.notes.extend(report.scores(choices, scorer.name))
        return best, learned, choices

    def _record_weights(self, method: Method, task: Task, learned: Learned) -> None:
        _check(learned, method, task)
        mu, solution, training = learned.mu, learned.solution, task._training
        self.kernel_names_ = list(task.names)
        self.kernel_weights_ = Weights(mu, self.kernel_names_)
        self.kernel_scale_ = learned.scale(task)
        self.view_weights_ = training.view_shares(mu)
        self._combination = Combination.of(training, self.kernel_scale_ * mu)
        self.solution_, self.solutions_, self.gap_ = solution, learned.parts, learned.gap
        self.converged_ = not learned.unproved
        self.method_, self.lam_ = method, lam_of(method)
        if self.lam_ is None and solution is not None and solution.program.penalty.parts:
            self.lam_ = solution.program.penalty.lam
        if (mu < 0).any():
            _warn_if_indefinite(training, mu)

    def _record_choice(self, best: Choice, choices: list[Choice], study: Study) -> None:
        self.machine_, self.C_ = best.machine, best.C / study.unit
        self.cv_results_ = report.results(choices, best, study.unit)
        self.report_ = "\n".join([report.chosen(best, self.C_), *study.task.notes])

    def _record_input(self, X: Data, y: ArrayLike | None, basis: Basis) -> None:
        notes = [*report.largest_columns(self.column_weights_), *basis.notes(X)]
        self.report_, schema = "\n".join([self.report_, *notes]), basis.points
        for name in ("feature_names_in_", "n_features_in_"):
            vars(self).pop(name, None)
        if schema.stack:
            self.n_features_in_ = schema.stack[0]
        elif schema.table and not schema.table.flat:
            validate_data(self, X, skip_check_array=True)

    def _new_points(self, X: Data) -> Data:
        """X, checked against the training columns. Named columns may come in any order."""
        check_is_fitted(self)
        X, schema = unpack(X, None)[0], self._combination.basis.points
        if len(getattr(X, "shape", ())) == 2:
            if schema.stack and schema.stack[1] == 1:
                validate_data(self, X, reset=False)
            elif table := schema.table:
                by_name = table.names is not None and isinstance(X, pd.DataFrame)
                if not (table.flat or by_name):
                    validate_data(self, X, skip_check_array=True, reset=False)
        return X


def _check(learned: Learned, method: Method, task: Task) -> None:
    """Refuse weights that are all zero, and warn of those that are not proved optimal."""
    if not learned.mu.any():
        top = method.lam_max(task) if isinstance(method, TwoStage) else np.inf
        if 0 < top < np.inf:
            remedy = f"Lower lam below lam_max, which is {top:.4g} here."
        elif method.uses_C:
            remedy = "Its penalty is past lam_max at this C: lower lam, or raise C."
        else:
            remedy = (
                "Its lam_max is 0 here: no kernel is larger on alike points than on the others. "
                'Centre the kernels, add some that fit the data, or use method="auto".'
            )
        raise ValueError(
            f"{method!r} gave every kernel zero weight, which leaves no model. {remedy}"
        )
    if unproved := learned.unproved:
        warnings.warn(
            f"Stage one ended as {unproved[0].status!r}, at a gap of {unproved[0].gap:.1e}, so its "
            "weights are not proved optimal; see gap_ and converged_.",
            ConvergenceWarning,
            stacklevel=7,
        )


def _warn_if_indefinite(training: Training, mu: Floats) -> None:
    """Warn if a principal submatrix proves that sum_k mu_k K_k is indefinite."""
    n = len(training)
    points = np.arange(0, n, -(-n // _PROBE_POINTS))
    if indefinite(training.grams.take(points, points).combine(mu)[None])[0]:
        warnings.warn(
            "The signed weights make the combined kernel indefinite (not positive semi-definite), "
            "so the machine's problem is not convex. Use nonneg=True, or a stronger penalty.",
            IndefiniteKernelWarning,
            stacklevel=7,
        )
