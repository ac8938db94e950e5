"""Name the scorers, and try scikit-learn's on a stand-in model before any work."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from mkl_cvx._typing import Data, Floats
from mkl_cvx.comparison.cases import Case
from mkl_cvx.data.names import distinct
from mkl_cvx.data.outcomes import Labels

# It gets a fitted estimator, the test rows and their y, and nothing else.
Metric = Callable[[BaseEstimator, Data, Labels], float]
Scoring = str | Metric | Sequence[str | Metric] | Mapping[str, str | Metric] | None


def reads_only_predictions(scorer: Metric) -> bool:
    """Whether a scorer came from `make_scorer`, and so leaves X and the model's insides alone."""
    return isinstance(scorer, type(get_scorer("accuracy")))


def is_several(scoring: Scoring) -> bool:
    """Whether the results get a column for each scorer."""
    return isinstance(scoring, Mapping | list | tuple)


def named_scorers(scoring: Scoring, case: Case) -> dict[str, Metric]:
    """The scorers of a data set by name. The default is accuracy, or R^2 in regression."""
    if scoring is None:
        scoring = "r2" if case.regression else "accuracy"
    if not isinstance(scoring, Mapping):
        listed: Any = scoring if is_several(scoring) else [scoring]
        scoring = dict(zip(distinct([_name(scorer) for scorer in listed]), listed, strict=True))
    if not scoring or not all(isinstance(s, str) or callable(s) for s in scoring.values()):
        raise TypeError(
            'scoring must be a name such as "accuracy", a function of (model, X, y), or a list or '
            "dict of those."
        )
    return {str(name): get_scorer(scorer) for name, scorer in scoring.items()}


def needs_probabilities(scorers: Mapping[str, Metric], case: Case) -> bool:
    """Whether a scorer asks for `predict_proba`. One that cannot apply to the data is refused."""
    needed = False
    for name, scorer in scorers.items():
        if not reads_only_predictions(scorer):
            continue  # a function of the user's own may need the real model
        try:
            try:
                _try(scorer, case, probability=False)
            except AttributeError:
                _try(scorer, case, probability=True)
                needed = True
        except (AttributeError, TypeError, ValueError) as error:
            kind = "real targets" if case.regression else f"{case.strata.max() + 1} classes"
            raise ValueError(
                f"the scorer {name} cannot score its {kind} ({error}). Choose another; for more "
                'than two classes there are "f1_macro" and "roc_auc_ovr". '
                'A regression needs task="regression" (--regression), and a scorer such as "r2".'
            ) from None
    return needed


class _Guess(DummyClassifier):
    """Has the methods of an `MKLClassifier`, and knows only the classes."""

    probability = False

    def predict(self, X: Floats) -> Labels:
        return np.resize(self.classes_, len(X))

    def decision_function(self, X: Floats) -> Floats:
        return np.zeros(len(X) if len(self.classes_) == 2 else (len(X), len(self.classes_)))

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Floats) -> Floats:
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))


def _try(scorer: Metric, case: Case, probability: bool) -> None:
    X = np.zeros((len(case.y), 1))
    model: Any = DummyRegressor() if case.regression else _Guess()  # type: ignore[no-untyped-call]
    model.probability = probability
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        scorer(model.fit(X, case.y), X, case.y)


def _name(scorer: str | Metric) -> str:
    return scorer if isinstance(scorer, str) else getattr(scorer, "__name__", None) or repr(scorer)
