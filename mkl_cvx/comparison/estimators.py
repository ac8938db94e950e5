"""The estimator of a run: a method under the shared arguments, at one combination of the grid."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from inspect import signature
from numbers import Integral, Real
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import StackingClassifier, StackingRegressor

from mkl_cvx._typing import Data
from mkl_cvx.comparison.cases import Case
from mkl_cvx.comparison.methods import Rival, learns_weights
from mkl_cvx.comparison.splits import asks_for_groups, folds
from mkl_cvx.learn import Fixed, MKLClassifier, MKLRegressor, MKLTransformer
from mkl_cvx.learn.methods import NAMED
from mkl_cvx.learn.shared import plan

Ours = MKLClassifier | MKLRegressor | MKLTransformer
# The arguments of `compare` that the estimators know by another name.
PARAMETERS = {"inner_cv": "cv", "inner_scoring": "scoring"}


@dataclass
class Tuning:
    """The arguments that were ``given`` for all methods. Each method gets those that it uses.

    ``used`` gathers the arguments that some method uses, and ``reached`` the factors of the grid
    that name some parameter.
    """

    given: dict[str, Any]
    seed: int
    used: set[str] = field(default_factory=set)
    reached: set[str] = field(default_factory=set)

    def estimator(self, method: Rival, case: Case, calibrated: bool) -> BaseEstimator:
        """An unfitted estimator for a method. Mistakes in its parameters are raised here."""
        if not learns_weights(method):
            return self._whole(clone(method), case)
        kind = MKLRegressor if case.regression else MKLClassifier
        own: dict[str, Any] = {"kernels": case.kernels, "method": method}
        own |= {"probability": True} if calibrated and not case.regression else {}
        known = {name: PARAMETERS.get(name, name) for name in self.given}
        known = {name: key for name, key in known.items() if key in signature(kind).parameters}
        offered = {key: self.given[name] for name, key in known.items()}
        idle = plan(kind(**own | offered)).unused
        self.used |= {"kernels", *(name for name, key in known.items() if key not in idle)}
        wanted = {key: value for key, value in offered.items() if key not in idle}
        return kind(**own | wanted, random_state=self.seed)

    def varied(
        self, estimator: BaseEstimator, values: Mapping[str, Any]
    ) -> tuple[BaseEstimator, list[str]]:
        """An estimator with the factors that it has a use for, and those that changed it."""
        trial = _with_method_object(estimator)
        before = trial.get_params()
        paths = {name: _paths(PARAMETERS.get(name, name), before) for name in values}
        self.reached |= {name for name in values if paths[name]}
        changes = {
            path: name
            for name, value in values.items()
            for path in paths[name]
            if not _is_same(before[path], value)
        }
        if not changes:
            return estimator, []

        def changed() -> BaseEstimator:
            settings = {path: clone(values[name], safe=False) for path, name in changes.items()}
            # An estimator refuses a lam if its method has one too, so the factor replaces that.
            own = (f"{path[:-3]}method__lam" for path, name in changes.items() if name == "lam")
            settings |= {path: None for path in own if path in before}
            return self._seeded(clone(trial).set_params(**settings))

        for prefix, part in _parts(changed()):
            for idle in plan(part).unused if isinstance(part, Ours) else ():
                changes.pop(prefix + idle, None)
        return changed(), list(dict.fromkeys(changes.values()))

    def _whole(self, model: BaseEstimator, case: Case) -> BaseEstimator:
        """Our estimators inside it get the data set's kernels, and its searches keep its groups."""
        if not isinstance(model, Ours):  # ours refuse it only if a kernel reads it
            _refuse_label_column(case.X)
        for _, part in list(_parts(model)):
            if isinstance(part, Ours):
                if part.kernels is None and case.kernels is not None:
                    part.kernels = case.kernels
                    self.used.add("kernels")
            elif case.groups is not None and routes_to_ours(model) and routes_to_ours(part):
                count = part.get_params(deep=False).get("cv", "no folds")
                if count is None or isinstance(count, Integral):
                    part.set_params(cv=folds(int(count or 5), case.regression, True, self.seed))
        return self._seeded(model)

    def _seeded(self, model: BaseEstimator) -> BaseEstimator:
        parameters = model.get_params()
        unseeded = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        model.set_params(**dict.fromkeys(unseeded, self.seed))
        return model


def routes_to_ours(model: BaseEstimator) -> bool:
    """Whether scikit-learn's routing takes groups to an estimator of ours, as in a pipeline."""
    parts = [part for _, part in _parts(model)]
    # Stacking would hand them to its final estimator too, unasked.
    stacks = any(isinstance(part, StackingClassifier | StackingRegressor) for part in parts)
    holds_ours = any(isinstance(part, Ours) for part in parts)
    return holds_ours and not stacks and asks_for_groups(model, "fit")


def takes_given_weights(model: BaseEstimator) -> bool:
    """Whether it is, or holds, an estimator of ours whose weights are given and not learned."""
    plans = [plan(part) for _, part in _parts(model) if isinstance(part, Ours)]
    return any(isinstance(family.methods[0], Fixed) for own in plans for family in own.families)


def _refuse_label_column(X: Data) -> None:
    marks = getattr(X, "attrs", {})
    if found := [name for name in marks.get("labels", ()) if name not in marks.get("features", ())]:
        raise ValueError(f"Column {found[0]!r} of X holds y itself; drop it.")


def _parts(model: BaseEstimator) -> Iterator[tuple[str, BaseEstimator]]:
    """An estimator and those inside it, each with the prefix of its parameters."""
    yield "", model
    for path, value in model.get_params().items():
        if isinstance(value, BaseEstimator):
            yield f"{path}__", value


def _with_method_object(model: BaseEstimator) -> BaseEstimator:
    """A method that is given by its name has no parameters for a factor to reach."""
    if isinstance(model, Ours) and isinstance(model.method, str) and model.method in NAMED:
        named: BaseEstimator = clone(model).set_params(method=NAMED[model.method]())
        return named
    return model


def _paths(factor: str, parameters: Mapping[str, Any]) -> list[str]:
    """The outermost parameters of a factor's name: "C" is ``svc__C`` in a pipeline."""
    paths = [path for path in parameters if f"__{path}".endswith(f"__{factor}")]
    depth = min((path.count("__") for path in paths), default=0)
    return [path for path in paths if path.count("__") == depth]


def _is_same(a: object, b: object) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, str | Real) and a == b)
