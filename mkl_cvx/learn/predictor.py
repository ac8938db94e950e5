"""What the classifier and the regressor share: stage two, and new points that lack a view."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._checks import integer
from mkl_cvx._files import PathLike
from mkl_cvx._typing import Data, Floats, Index
from mkl_cvx.data.views import Views
from mkl_cvx.execution import check_dense, serial_blas
from mkl_cvx.kernels.bank import as_bank
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.learn.attribution import Parts, in_order, permuted_scores
from mkl_cvx.learn.calibration import Calibration, Temperature
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.estimator import SAMPLE_PAIRS, MKLEstimator, NoWeightsError, RandomState, Study
from mkl_cvx.learn.machines import ExactKernel, Machine, NystromKernel, TrainingKernel
from mkl_cvx.learn.outcomes import Outcomes
from mkl_cvx.learn.scoring import Scorer, Scoring, score_of
from mkl_cvx.learn.search import fit_machines, own_machine
from mkl_cvx.learn.splits import Split, within
from mkl_cvx.learn.storage import archive, estimator
from mkl_cvx.learn.training import Training, check_count
from mkl_cvx.solvers import quiet_solves

# New points that lack views with more of the weight than this get a model that is tuned anew.
_MINOR_SHARE = 0.5


@dataclass(frozen=True)
class Reserve:
    """The points of stage one with all their views, from which to fit models that lack some."""

    basis: Basis
    outcomes: Outcomes
    splits: list[Split]
    seed: int
    unit: float
    _X: Data = None
    _models: dict[tuple[str, ...], Any] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study) -> "Reserve | None":
        basis, sample = study.training.bank.state_.basis, study.sample
        if basis.schema.form != "views" or len(basis.needs()) < 2:
            return None
        whole = basis.select(np.arange(len(basis.kernels)), matrices=True)
        splits = [within(split, sample) for split in study.splits]
        return cls(whole, study.outcomes[sample], splits, study.seed, study.unit, study.training.X)


class MKLPredictor(MKLEstimator):
    """Learn the kernel, then fit a machine on it."""

    probability: bool = False

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one .npz file, atomically and without pickle; see `load`."""
        check_is_fitted(self)
        archive.write(estimator.describe(self), path)

    def view_contributions(self, X: Data) -> pd.DataFrame:
        """Each view's part of each point's decision value, or of its predicted output.

        With f(x) = b + sum_i a_i K_mu(x, x_i), a view's part is that sum over its own kernels.
        Votes and calibrated scores are not linear in the parts; a view then gets its Shapley
        value, from 24 orders of the views if there are more than four. A view that a point lacks
        has the part 0.

        Parameters
        ----------
        X : new points

        Returns
        -------
        DataFrame
            A column for each view of ``view_weights_``, and "intercept". It has a row for each
            point or, with more than two classes or several outputs, for each (point, class) or
            (point, output). The rows sum to ``decision_function(X).ravel()``, or to the outputs.

        Examples
        --------
        >>> import mkl_cvx as mkl
        >>> a, b = np.random.default_rng(0).normal(size=(2, 60, 2))
        >>> X = mkl.Views({"a": a, "b": b})
        >>> model = mkl.MKLClassifier(lam=0.01, C=1).fit(X[:50], a[:50, 0] > 0)
        >>> parts = model.view_contributions(X[50:])
        >>> list(parts), np.allclose(parts.sum(axis=1), model.decision_function(X[50:]))
        (['a', 'b', 'intercept'], True)
        """
        X, _ = self._new_points(X)
        views, labels = list(self.view_weights_), getattr(self, "classes_", None)
        models = [(rows, model._parts(some, slice(None))) for rows, some, model in self._models(X)]
        table = in_order([(rows, parts.shapley(views)) for rows, parts in models])
        if labels is not None and len(labels) == 2:
            table = table[:, 1:] - table[:, :1]
        index = X.index if isinstance(X, Views | pd.DataFrame) else None
        index = pd.RangeIndex(len(table)) if index is None else index
        if (width := table.shape[1]) > 1:
            name, inner = ("output", range(width)) if labels is None else ("class", labels)
            index = pd.MultiIndex.from_product([index, inner], names=[index.name or "point", name])
        return pd.DataFrame(table.reshape(len(index), -1), index, [*views, "intercept"])

    def view_importance(
        self,
        X: Data,
        y: ArrayLike | None = None,
        *,
        scoring: Scoring = None,
        n_repeats: int = 20,
        random_state: RandomState = None,
    ) -> pd.DataFrame:
        """How far the score on held-out points falls when a view is shuffled among them.

        This says what the fitted model relies on. Of two views that tell the same, either could
        be left out, though both show a drop. Points that lack a view go on lacking it.

        Parameters
        ----------
        X, y : points that the model was not fitted on, and their outcomes
        scoring : str or scorer, optional
            By default accuracy, or R^2.
        n_repeats : int, default 20
            The shuffles of each view.
        random_state : int, RandomState or None
            None is 0.

        Returns
        -------
        DataFrame
            By view, the mean ``drop`` and its standard deviation over the shuffles, ``std``.

        References
        ----------
        Breiman, "Random forests", Machine Learning 45 (2001), for single features.

        Examples
        --------
        >>> import mkl_cvx as mkl
        >>> a, b = np.random.default_rng(0).normal(size=(2, 200, 2))
        >>> X, y = mkl.Views({"a": a, "b": b}), a[:, 0] > 0
        >>> model = mkl.MKLClassifier(lam=0.01, C=1).fit(X[:100], y[:100])
        >>> (model.view_importance(X[100:], y[100:])["drop"] > 0.1).to_dict()
        {'a': True, 'b': False}
        """
        X, y = self._new_points(X, y)
        if y is None:
            raise ValueError("view_importance needs y, the outcomes of the held-out points.")
        n_repeats, labels = integer("n_repeats", n_repeats, 2), getattr(self, "classes_", None)
        scorer = get_scorer(scoring or ("r2" if labels is None else "accuracy"))
        models = [model._parts(X, rows) for rows, _, model in self._models(X)]
        scores = in_order([(parts.rows, parts.rule(parts.total)) for parts in models])
        check_count(len(scores), len(np.asarray(y)))

        def score(scores: Floats) -> float:
            return score_of(scorer, y, scores, partial(self._probabilities, scores), labels)

        whole, rng = score(scores), check_random_state(random_state or 0)
        drops = defaultdict(list)
        for view, shuffled in permuted_scores(models, n_repeats, rng):
            drops[view].append(whole - score(shuffled))
        table = pd.DataFrame(drops).reindex(columns=list(self.view_weights_), fill_value=0.0)
        return pd.DataFrame({"drop": table.mean(), "std": table.std()}).rename_axis("view")

    def _fit_study(self, study: Study) -> None:
        self._fit_stages(study)
        self._reserve = Reserve.of(study)

    def _fit_stages(self, study: Study) -> None:
        with serial_blas():
            search, learned, splits = self._learn(study)
        outcomes, sample, own = study.outcomes, study.sample, search.best.setting.machine == "own"
        approximate = self.n_landmarks is not None and not own
        with quiet_solves():
            if splits and not own and (approximate or search.folds.thinned):
                if not approximate:  # exact ridge costs n^3, and keeps every point
                    search.settle(cheaper="ovo")
                scorer = Scorer(self.scoring, outcomes)
                search.retune(partial(self._split_kernel, study), splits, scorer, self.probability)
            self._calibration: Calibration | Temperature | None = (
                search.calibration() if self.probability else None
            )
        name, C = search.best.setting
        notes = search.task.notes
        if own:
            self._machine = own_machine(learned, self.kernel_scale_)
        else:
            search.release()
            mu, every = self.kernel_scale_ * learned.mu, np.arange(len(outcomes))
            kernel = self._split_kernel(study, mu, (every, every[:0]))[0]
            self._machine = kernel.on_points(next(fit_machines(name, [C], kernel, outcomes)))
        self.support_ = outcomes.index[sample[self._machine.support]]
        if approximate:
            notes.append(
                "Both stages are approximations: the weights come from at most "
                f"{self.n_pairs or SAMPLE_PAIRS:,} pairs of {len(sample):,} points, and the "
                f"machine sees all {len(outcomes):,} points through {len(self.support_):,} "
                "landmarks."
            )
        self._record_choice(search, study)
        if outcomes.labels is not None:
            self.classes_ = outcomes.labels

    def _split_kernel(
        self, study: Study, mu: Floats, split: Split
    ) -> tuple[TrainingKernel, Floats]:
        """K_mu on some of all the points, and the rows by which its machines score some others."""
        (train, held_out), training = split, study.training
        if self.n_landmarks is None:
            if not len(held_out):
                return ExactKernel(K := training.grams.combine(mu)), K[:0]
            if training.refits:  # blanks are filled from the fold alone
                part, others = training.split(train, held_out)
                own = part.grams
            else:
                own, others = (training.grams.take(rows, train) for rows in split)
            return ExactKernel(own.combine(mu)), others.combine(mu)
        pool = np.flatnonzero(~np.isin(study.sample, held_out))
        if len(held_out) and training.refits:
            training = training.split(pool, pool[:0])[0]
            pool = np.arange(len(pool))
        landmarks = np.sort(np.random.default_rng(study.seed).permutation(pool)[: self.n_landmarks])
        points = training.views[study.outcomes.index[np.concatenate(split)]]
        combination = Combination.of(training, mu)
        blocks = combination.blocks(combination.grams(points), landmarks, up_to_constant=True)
        W = training.grams.take(landmarks, landmarks).combine(mu)
        kernel = NystromKernel.of(W, landmarks, blocks, len(points))
        features, rest = np.split(kernel.features, [len(train)])
        return replace(kernel, features=features), np.asarray(rest, float)

    def _scores(self, X: Data) -> Floats:
        """A column for each class or output."""
        X, _ = self._new_points(X)
        return in_order([(rows, model._own_scores(some)) for rows, some, model in self._models(X)])

    def _probabilities(self, scores: Floats) -> Floats:
        if self._calibration is None:
            raise ValueError("Probabilities need a classifier fitted with probability=True.")
        return self._calibration.probabilities(scores)

    def _own_scores(self, X: Data) -> Floats:
        machine, kernel = self._machine, self._combination
        blocks = kernel.blocks(kernel.grams(X), machine.support, _sums_to_zero(machine))
        return np.vstack([self._rule(machine, K) for K in blocks])

    def _rule(self, machine: Machine, K: Floats) -> Floats:
        calibration = self._calibration
        return machine.scores(K) if calibration is None else calibration.scores(machine, K)

    def _parts(self, X: Data, rows: Index) -> Parts:
        machine, kernel = self._machine, self._combination
        grams, views, width = kernel.grams(X), kernel.by_view(), len(machine.intercepts)
        check_dense((len(views), grams.shape[0], width))
        present = grams.present
        present = np.ones((len(kernel.mu), grams.shape[0]), bool) if present is None else present
        values, has = {}, {}
        for view, own in views.items():
            blocks = own.blocks(grams, machine.support, _sums_to_zero(machine))
            values[view] = np.vstack([K @ machine.coefficients for K in blocks])
            has[view] = present[own.mu != 0].all(axis=0)
        # The machine's rule alone, for values that are summed already.
        summed = replace(machine, coefficients=sparse.eye_array(width, format="csr"))
        return Parts(rows, values, has, partial(self._rule, summed))

    def _models(self, X: Data) -> Iterator[tuple[Index, Data, Self]]:
        """Some positions, their points, and the model for the views that those points have."""
        reserve, used = self._reserve, self._combination.basis
        # Any other X is complete, or is refused when it is read.
        allowed = isinstance(X, Views) and X.missing == "allow" and len(X)
        if reserve is None or not (allowed and set(X.names) <= set(used.schema.views)):
            yield slice(None), X, self
            return
        lacking = reserve.basis.lacking(X)
        affected = np.any(list(used.lacking(X).values()), axis=0)
        masks = np.transpose(list(lacking.values())) & affected[:, None]
        patterns, which = np.unique(masks, axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            rows = np.flatnonzero(which == number)
            views = tuple(view for view, lacks in zip(lacking, pattern, strict=True) if lacks)
            if 0 < len(views) < len(lacking) and views not in reserve._models:
                reserve._models[views] = self._without(views, reserve)
            yield rows, X[rows], reserve._models.get(views) or self

    def _without(self, views: tuple[str, ...], reserve: Reserve) -> Self | None:
        """The model that this fit gives if the kernels of some views are zero; None if none."""
        model: Self = clone(self)
        model._positions = self._positions
        if _is_not_saved(self.method):
            model.method, model.lam = np.asarray(self.kernel_weights_), "auto"
        if _is_not_saved(self.scoring):
            model.scoring = None
        # One kind of machine keeps the scores of all points on one scale.
        model.machine, model.probability = self.machine_, self._calibration is not None
        if self.machine_ == "own" and _is_not_saved(self.method):
            model.machine = "ridge" if is_regressor(self) else "ovr"
        if self.n_landmarks is not None:
            model.n_landmarks, model.n_pairs = None, self.n_pairs or SAMPLE_PAIRS
        attempts = [model]
        # There can be many patterns. One that leaves most of the kernel keeps the tuned choices.
        lost = sum(self.view_weights_.get(view, 0) for view in views)
        if lost <= _MINOR_SHARE and self.method_ is not None:
            attempts.insert(0, quick := copy.copy(model))
            quick.method, quick.lam, quick.C = self.method_, "auto", self.C_ * reserve.unit

        basis, outcomes = reserve.basis.without(list(views)), reserve.outcomes
        training = Training.of_fitted(reserve._X, as_bank(self.kernels), basis)
        every = np.arange(len(outcomes))
        study = Study(training, outcomes, reserve.splits, every, reserve.seed, reserve.unit)
        for model in attempts:
            with suppress(NoWeightsError):  # the views that are left tell nothing
                model._fit_stages(study)
                return model
        return None


def _is_not_saved(parameter: object) -> bool:
    return isinstance(parameter, str) and parameter == "not saved"


def _sums_to_zero(machine: Machine) -> bool:
    sums, sizes = (abs(a.sum(axis=0)) for a in (machine.coefficients, abs(machine.coefficients)))
    return bool((sums <= 1e-9 * sizes).all())
