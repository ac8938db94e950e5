"""What the classifier and the regressor share: stage two, and predicting with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mkl_cvx._checks import integer
from mkl_cvx._files import PathLike
from mkl_cvx._typing import Data, Floats, Index, Ints
from mkl_cvx.data.settled import scored_part
from mkl_cvx.data.views import Views
from mkl_cvx.execution import check_dense, serial_blas
from mkl_cvx.kernels.bank import as_bank
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.learn import report
from mkl_cvx.learn.attribution import Parts, in_order, permuted_scores
from mkl_cvx.learn.calibration import Calibration, Temperature
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.estimator import MKLEstimator
from mkl_cvx.learn.machines import Machine
from mkl_cvx.learn.missing_views import Reserve, Tuned
from mkl_cvx.learn.plan import RandomState, values_of
from mkl_cvx.learn.retuning import finalists, retuned, whole_trials
from mkl_cvx.learn.scoring import Scoring, score_of
from mkl_cvx.learn.search import (
    Choice,
    Trial,
    best_of,
    calibrate,
    fit_machine,
    fold_trials,
    require_own,
)
from mkl_cvx.learn.storage import archive, estimator
from mkl_cvx.learn.study import SAMPLE_PAIRS, Study
from mkl_cvx.learn.training import Training, check_count


class _Model(NamedTuple):
    """What predicts the new points at some positions; ``raw`` has the rows of all new points."""

    rows: Index
    kernel: Combination
    raw: Grams
    machine: Machine
    calibration: Calibration | Temperature | None

    def scores(self) -> Floats:
        machine = self.machine
        blocks = self.kernel.blocks(self.raw, machine.support, _sums_to_zero(machine), self.rows)
        return np.vstack([self._rule(machine, K) for K in blocks])

    def parts(self) -> Parts:
        kernel, grams, machine = self.kernel, self.raw, self.machine
        views = {view: own for view, own in kernel.by_view().items() if own.mu.any()}
        check_dense((len(views), grams.shape[0], width := len(machine.intercepts)))
        present = grams.present
        present = np.ones((len(kernel.mu), grams.shape[0]), bool) if present is None else present
        values, has = {}, {}
        for view, own in views.items():
            blocks = own.blocks(grams, machine.support, _sums_to_zero(machine))
            values[view] = np.vstack([K @ machine.coefficients for K in blocks])
            has[view] = present[own.mu != 0].all(axis=0)
        # The machine's rule alone, for values that are summed already.
        summed = replace(machine, coefficients=sparse.eye_array(width, format="csr"))
        return Parts(self.rows, values, has, partial(self._rule, summed))

    def _rule(self, machine: Machine, K: Floats) -> Floats:
        calibration = self.calibration
        return machine.scores(K) if calibration is None else calibration.scores(machine, K)


@dataclass(repr=False, eq=False, kw_only=True)
class MKLPredictor(MKLEstimator):
    """Learn the kernel, then fit a machine on it."""

    n_landmarks: int | None = None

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
        X = self._new_points(X)
        views, labels = list(self.view_weights_), getattr(self, "classes_", None)
        table = in_order([(model.rows, model.parts().shapley(views)) for model in self._models(X)])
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
        X, y, _ = scored_part(X, y)
        X = self._new_points(X)
        if y is None:
            raise ValueError("view_importance needs y, the outcomes of the held-out points.")
        n_repeats, labels = integer("n_repeats", n_repeats, 2), getattr(self, "classes_", None)
        scorer = get_scorer(scoring or ("r2" if labels is None else "accuracy"))
        models = [model.parts() for model in self._models(X)]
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

    def _fit_study(self, study: Study, release: bool) -> None:
        best, learned, choices = self._learn(study)
        best, choices = self._tune_machine(study, best, choices)
        self._record_choice(best, choices, study)
        outcomes, task = study.outcomes, best.task
        if release:  # the folds' kernels, before the final machine needs the memory
            task.cache.clear()

        if best.machine == "own":
            self._machine = require_own(learned.own(self.kernel_scale_))
        else:
            mu, every = self.kernel_scale_ * learned.mu, np.arange(len(outcomes))
            kernel = study.kernel(task._training, mu, (every, every[:0]))[0]
            self._machine = fit_machine(best.machine, best.C, kernel, outcomes)
        self.support_ = outcomes.index[study.sample[self._machine.support]]
        self._reserve = Reserve.of(task, study.unit)
        if outcomes.labels is not None:
            self.classes_ = outcomes.labels
        if self.n_landmarks is not None:
            self.report_ += (
                "\nBoth stages are approximations: the weights come from at most "
                f"{self.n_pairs or SAMPLE_PAIRS:,} pairs of {len(study.sample):,} points, and the "
                f"machine sees all {len(outcomes):,} points through {len(self.support_):,} "
                "landmarks."
            )

    def _tune_machine(
        self, study: Study, best: Choice, choices: list[Choice]
    ) -> tuple[Choice, list[Choice]]:
        """Choose C again if the search saw only samples of the folds, and calibrate if need be."""
        calibrates = self.probability or self._weighs_decision
        sampled = study.splits and (self.n_landmarks is not None or best.task._thins)
        trials: list[Trial] = []
        if sampled and best.machine != "own" and (calibrates or best.n_train):
            trials, scorer = whole_trials(study, best, calibrates), self._scorer(study.outcomes)
            last = finalists(study, best, choices)
            more = [c for choice in last for c in retuned(choice, trials, self.C, scorer)]
            study.task.notes.extend(report.scores(more, scorer.name))
            best, choices = best_of(more or last), choices + more
        elif calibrates:
            trials = fold_trials(best.task, best.in_folds())

        self._calibration: Calibration | Temperature | None = None
        if calibrates:
            self._calibration = calibrate(trials, best.machine, float(best.C), study.outcomes)
        if self.probability and self._calibration is None:
            raise ValueError(
                "probability=True needs at least two points of each class to calibrate on."
            )
        return best, choices

    def _scores(self, X: Data) -> Floats:
        """A column for each class or output."""
        X = self._new_points(X)
        return in_order([(model.rows, model.scores()) for model in self._models(X)])

    def _probabilities(self, scores: Floats) -> Floats:
        if self._calibration is None or not self.probability:
            raise ValueError("Probabilities need a classifier fitted with probability=True.")
        return self._calibration.probabilities(scores)

    def _models(self, X: Data) -> Iterator[_Model]:
        """The fitted model, and one for each set of views that some of the new points lack."""
        kernel, reserve = self._combination, self._reserve
        mu = self.kernel_scale_ * np.asarray(self.kernel_weights_)
        raw = kernel.basis.against(X)
        whole = _Model(slice(None), kernel, raw, self._machine, self._calibration)
        if reserve is None or not (patterns := reserve.patterns(X, mu)):
            yield whole
            return
        others: Ints = np.concatenate([rows for rows, _ in patterns])
        if len(rows := np.setdiff1d(np.arange(len(X)), others)):
            yield whole._replace(rows=rows)

        machine, C = self.machine_, self.C_ * reserve.unit
        if own := machine == "own":
            machine = "ridge" if is_regressor(self) else "ovr"
        calibration, values = self._calibration, values_of(machine, self.C)
        tuned = Tuned(mu, machine, None if own else C, calibration, values)
        training = Training.of_fitted(None, as_bank(self.kernels), reserve.basis)
        kernel = Combination.of(training, np.ones(len(mu)))
        raw = kernel.basis.against(X)
        with serial_blas():
            refits = list(reserve.refits(training, patterns, tuned))
        for rows, mu, fitted, calibration in refits:
            yield _Model(rows, replace(kernel, mu=mu), raw, fitted, calibration)


def _sums_to_zero(machine: Machine) -> bool:
    sums, sizes = (abs(a.sum(axis=0)) for a in (machine.coefficients, abs(machine.coefficients)))
    return bool((sums <= 1e-9 * sizes).all())
