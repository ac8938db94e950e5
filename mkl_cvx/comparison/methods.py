"""The methods of a comparison: their names, the baseline, and the estimator that runs each."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import Any

from sklearn.base import clone

from mkl_cvx._checks import listing
from mkl_cvx.comparison.datasets import Dataset
from mkl_cvx.comparison.fingerprints import fingerprint
from mkl_cvx.data.names import distinct
from mkl_cvx.learn import Method, MKLClassifier, MKLRegressor, Uniform
from mkl_cvx.learn.methods import NAMED
from mkl_cvx.learn.shared import plan
from mkl_cvx.model import Program


@dataclass(frozen=True)
class Tuning:
    """The arguments that the estimators of all methods share."""

    lam: Any
    C: Any
    cv: Any
    scoring: Any
    n_pairs: int | None
    machine: str | None
    random_state: int

    def estimator(self, method: Any, dataset: Dataset, probability: bool) -> Any:
        """An unfitted estimator for a method. Mistakes in its parameters are raised here."""
        if not learns_weights(method):
            return self._seeded(method)
        shared = vars(self) | {"kernels": dataset.kernels, "method": method}
        machine = shared.pop("machine")
        model = (
            MKLRegressor(**shared)
            if dataset.regression
            else MKLClassifier(**shared, machine=machine, probability=probability)
        )
        plan(model)
        return model

    def _seeded(self, estimator: Any) -> Any:
        model = clone(estimator)
        parameters = model.get_params()
        unseeded = [k for k, v in parameters.items() if k.endswith("random_state") and v is None]
        return model.set_params(**dict.fromkeys(unseeded, self.random_state))


def learns_weights(method: Any) -> bool:
    """Whether a method learns kernel weights, rather than being a whole estimator."""
    return isinstance(method, str | Program | Method)


def named_methods(methods: Any) -> dict[str, Any]:
    """The methods by name; those in a list are named as they print."""
    if not isinstance(methods, Mapping | list | tuple) or not methods:
        raise TypeError(
            f'methods must be a non-empty list, such as ["l2", "uniform"]; got {methods!r}.'
        )
    if not isinstance(methods, Mapping):
        methods = dict(zip(distinct([_name(m) for m in methods]), methods, strict=True))
    return {name: _checked(name, method) for name, method in methods.items()}


def find_baseline(baseline: Any, listed: Mapping[str, Any]) -> tuple[str, Any]:
    """The name and method of the baseline: one of those listed, or else one more to run."""
    by_name = isinstance(baseline, str)
    if by_name and baseline != "uniform" and baseline in listed:
        return baseline, listed[baseline]
    for name, method in listed.items():
        spelled = "uniform" if isinstance(method, Uniform) else method
        if method is baseline or (by_name and isinstance(spelled, str) and spelled == baseline):
            return name, method
    if by_name and baseline not in NAMED:
        raise ValueError(
            f"baseline must be one of the methods, {listing(listed)}, or a built-in one such as "
            f'"uniform"; got {baseline!r}.'
        )
    return distinct([*listed, _name(baseline)])[-1], _checked("baseline", baseline)


def check_keyed_names(methods: Any) -> None:
    """A user's code is kept under its method's name, so that must not go by a place in a list."""
    if isinstance(methods, Mapping):
        return
    names = Counter(_name(method) for method in methods if fingerprint(method).has_user_code)
    if shared := [name for name, count in names.items() if count > 1]:
        raise ValueError(
            f"Several methods print as {listing(shared)}, so a cache_key cannot tell them apart. "
            "Name them, as methods={name: method}."
        )


def check_lam(methods: Mapping[str, Any], lam: Any) -> None:
    """A shared lam replaces that of each Program, which must not happen in silence."""
    programs = {n: m for n, m in methods.items() if isinstance(m, Program) and m.penalty.parts}
    if isinstance(lam, str) or not programs:
        return
    for (first, a), (second, b) in combinations(programs.items(), 2):
        if a.penalty.lam != b.penalty.lam and a.with_lam(1) == b.with_lam(1):
            raise ValueError(
                f"lam={lam!r} would make the methods {first!r} and {second!r} the same, as it "
                'replaces the lam of each. Leave it at "auto", so that each keeps its own.'
            )
    # A penalty that is a bare function has a lam of 1, which nobody chose.
    replaced = [
        n for n, m in programs.items() if isinstance(lam, Real) and m.penalty.lam not in (1, lam)
    ]
    if replaced:
        warnings.warn(
            f'lam={lam!r} replaces the own lam of {listing(replaced)}. Leave it at "auto", so '
            "that each Program keeps its own.",
            stacklevel=3,
        )


def _name(method: Any) -> str:
    return method if isinstance(method, str) else " ".join(repr(method).split())


def _checked(name: str, method: Any) -> Any:
    if not learns_weights(method) and (isinstance(method, type) or not hasattr(method, "fit")):
        raise TypeError(
            f"Method {name} must be a name, a Program, a Method or an estimator object."
        )
    return method
