"""What the estimators share: their parameters, and learning the kernel."""

from __future__ import annotations

import copy
import re
import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mkl_cvx._typing import Data, Floats, Ints
from mkl_cvx.data.outcomes import ClassWeight, Outcomes
from mkl_cvx.data.settled import Settled, real_outputs, scored_part, settle
from mkl_cvx.data.views import unpack
from mkl_cvx.errors import IndefiniteKernelWarning
from mkl_cvx.execution import check_dense, serial_blas
from mkl_cvx.kernels.bank import KernelBank, Kernels, is_precomputed
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.kernels.grams.screening import indefinite
from mkl_cvx.kspace import KSpace
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.learn.combination import Combination, Weights
from mkl_cvx.learn.methods import Auto, MethodLike, TwoStage
from mkl_cvx.learn.plan import Grid, plan
from mkl_cvx.learn.scoring import Scorer, Scoring
from mkl_cvx.learn.search import Choice, best_of, search
from mkl_cvx.learn.splits import CV, Split, point_splits, repeats, thinned, usable, within
from mkl_cvx.learn.task import Learned, Method, Sweep, Task, lam_of, run
from mkl_cvx.learn.training import Training, check_held
from mkl_cvx.model import Program, Squared
from mkl_cvx.solvers import quiet_solves

RandomState: TypeAlias = int | np.random.RandomState | None

# With landmarks, stage one sees so many points (fewer if it holds their stack) and pairs.
_SAMPLE_POINTS, _STACK_POINTS, SAMPLE_PAIRS = 5_000, 2_000, 200_000
_PROBE_POINTS = 2000
_SHOWN_COLUMNS = 5


@dataclass(frozen=True)
class Study:
    """What a fit works on: the points that count, their splits, and the task of stage one.

    The task has a ``sample`` of the points, which is all of them unless there are landmarks. When C
    is tuned, the sample weights have been divided by their mean, which is ``unit``.
    """

    outcomes: Outcomes
    splits: list[Split]
    sample: Ints
    task: Task
    unit: float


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
        if sweep is None or sweep.prepared is None:
            data = settle(
                X,
                y,
                task="regression" if is_regressor(self) else "classification",
                sample_weight=sample_weight,
                groups=groups,
                stack=is_precomputed(self.kernels),
            )
            study = self._study(data, training)
        if sweep is not None:
            data, study = sweep.prepared = sweep.prepared or (data, study)
            task = replace(study.task, notes=list(study.task.notes))
            study = replace(study, task=replace(task, _sweep=sweep if _has_path(self) else None))
        # On a copy, so that a fit that fails never leaves new weights beside the old machine.
        twin = copy.copy(self)
        with quiet_solves():
            twin._fit_study(study, release=sweep is None)
        twin._record_input(data.X, data.y if y is None else y, study.task._training.basis)
        self.__dict__ = vars(twin)
        return self

    def _study(self, data: Settled, training: Training | None) -> Study:
        """Check all that is known of the points, and only then compute their kernels."""
        given, choices = data.outcomes(), plan(self)
        outcomes, unit = given.counted(self.class_weight), 1.0
        if outcomes.point_weights is not None and choices.tunes_C:
            unit = float(outcomes.point_weights.mean())
            outcomes = replace(outcomes, point_weights=outcomes.point_weights / unit)
        seed = int(check_random_state(self.random_state or 0).randint(2**31 - 1))
        auto = any(isinstance(family.methods[0], Auto) for family in choices.families)
        splits = point_splits(self.cv, data, outcomes, seed, repeats(outcomes) if auto else 1)

        sample = np.arange(n := len(outcomes))
        if self.n_landmarks is not None:
            check_dense((n, min(self.n_landmarks, n)))
            size = _STACK_POINTS if choices.uses_K else _SAMPLE_POINTS
            sample = thinned(sample, max(size, 2 * self.n_landmarks), outcomes, seed)
        if training is None or len(sample) < len(given):
            rows, some = (outcomes.index if n < len(given) else None), len(sample) < n
            training = Training.prepare(self.kernels, data.X, given, rows, sample if some else None)
        if choices.uses_K:
            check_held(len(sample), len(sample), len(training.kernels))

        splits = [split for split in splits if usable(within(split, sample), outcomes[sample])]
        task = Task(
            training,
            outcomes[sample],
            notes=list(data.notes),
            _n_pairs=self.n_pairs or (SAMPLE_PAIRS if self.n_landmarks else None),
            _seed=seed,
            _splits=[within(split, sample) for split in splits],
            _positions=self._positions,
        )
        if outcomes.groups is not None:
            task.notes.append(f"Each of {len(set(outcomes.groups)):,} groups stays in one fold.")
        return Study(outcomes, splits, sample, task, unit)

    def _fit_study(self, study: Study, release: bool) -> None:
        raise NotImplementedError

    def _learn(self, study: Study) -> tuple[Choice, Learned, list[Choice]]:
        """The best choice, its weights on all points of the task, and every choice tried."""
        families, scorer = plan(self).families, Scorer(self.scoring, study.task._outcomes)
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
        describe_scores(choices, scorer, study.task.notes)
        if unproved := sum(len(x.unproved) for x in {x for c in choices for x in c.learned}):
            study.task.notes.append(f"{unproved} of the solves behind those scores are not proved.")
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
        rows = [c for c in choices if c.n_train and np.ndim(c.C) == 0]
        results = {
            "method": [repr(c.method) for c in rows],
            "lam": [lam_of(c.method) for c in rows],
            "n_train": [c.n_train for c in rows],
            "machine": [c.machine for c in rows],
            "C": [c.C / study.unit for c in rows],
            "mean_test_score": [-np.inf if c.merit[0] < best.merit[0] else c.score for c in rows],
        }
        self.cv_results_ = results if rows else None
        C = " to ".join(dict.fromkeys(f"{end(self.C_):g}" for end in (np.min, np.max)))
        chosen = f"Chose {_one_line(best.method)}, with the {best.machine} machine at C = {C}."
        self.report_ = "\n".join([chosen, *study.task.notes])

    def _record_input(self, X: Data, y: ArrayLike | None, basis: Basis) -> None:
        notes = [*_largest_columns(self.column_weights_), *basis.notes(X)]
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


def describe_scores(choices: list[Choice], scorer: Scorer, notes: list[str]) -> None:
    """Note the best score of each machine."""
    if not (choices := [choice for choice in choices if choice.n_train]):
        return
    machines = dict.fromkeys(choice.machine for choice in choices)
    best = [best_of([c for c in choices if c.machine == machine]) for machine in machines]
    count = len(choices[0].learned)
    notes.append(
        f"Best {scorer.name} among {len(choices)} choices, over {count} fold{'s' * (count > 1)} "
        f"with {choices[0].n_train:,} training points: "
        + ", ".join(f"{choice.score:.4f} with {choice.machine}" for choice in best)
        + "."
    )


def _has_path(estimator: MKLEstimator) -> bool:
    """Whether its only method is one that `solve_path` solves, at one lam."""
    (method, *others) = (m for family in plan(estimator).families for m in family.methods)
    is_plain = type(method) is TwoStage and method.solver == "auto" and not method.weighted
    return is_plain and not others and lam_of(method) is not None


def _largest_columns(column_weights: dict[str, pd.Series]) -> Iterator[str]:
    for view, shares in column_weights.items():
        if np.ptp(shares) > 0:
            largest = shares[shares > 0].nlargest(_SHOWN_COLUMNS)
            listed = ", ".join(f"{column} {share:.1%}" for column, share in largest.items())
            yield f"Largest column weights in {view!r}: {listed}."


def _one_line(method: Method) -> str:
    """A method as a report names it, with its numbers rounded."""
    text = " ".join(repr(method).split())
    return re.sub(r"\d+\.\d{5,}", lambda number: f"{float(number[0]):.3g}", text)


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
