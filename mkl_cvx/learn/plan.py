"""An estimator's parameters, checked before any work."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer

from mkl_cvx._checks import choice, integer, positive
from mkl_cvx.learn.machines import MACHINES, OneVsOne
from mkl_cvx.learn.methods import Auto, resolve
from mkl_cvx.learn.outcomes import Outcomes
from mkl_cvx.learn.selection import Scorer, Setting
from mkl_cvx.learn.task import Method


@dataclass(frozen=True)
class Plan:
    """What a fit chooses among: the method at each given lam, machines, and any given Cs."""

    methods: list[Method]
    machines: list[str]
    Cs: list[float] | None
    scoring: Any

    def settings(self) -> list[Setting]:
        """Each machine with each of its values of C."""
        # A method that reads C solves SVMs with it, whatever the machine.
        Cs = self.Cs or (OneVsOne.grid if self.methods[0].uses_C else None)
        return [Setting(name, C) for name in self.machines for C in Cs or MACHINES[name].grid]

    def scorer(self, outcomes: Outcomes) -> Scorer:
        """What the tuning maximises."""
        return Scorer(self.scoring, outcomes, smooth=isinstance(self.methods[0], Auto))


def plan(estimator: Any) -> Plan:
    """Check an estimator's parameters, and raise for the first that is wrong."""
    for name, least in (("n_pairs", 1), ("n_landmarks", 2)):
        if getattr(estimator, name) is not None:
            integer(name, getattr(estimator, name), least)
    if not (isinstance(estimator.scoring, str | None) or callable(estimator.scoring)):
        raise TypeError(f"scoring must be one name or one scorer, got {estimator.scoring!r}.")
    get_scorer(estimator.scoring)
    lams, Cs = _grid("lam", estimator.lam), _grid("C", estimator.C)
    methods = [resolve(estimator.method, lam) for lam in lams[::-1]] if lams else []
    if not (methods and hasattr(methods[0], "lam")):
        methods = [resolve(estimator.method, None)]
    if is_regressor(estimator) and methods[0]._needs_classes:
        raise ValueError(
            f'{methods[0]!r} needs classes. For regression use "l2", "l1", "auto", "uniform", '
            '"best", "align", "alignf" or a Program.'
        )
    machine = estimator.machine
    choice("machine", machine, [None, "auto", *MACHINES])
    if machine is None:
        machine = "auto" if isinstance(methods[0], Auto) else "ovo"
    return Plan(
        methods, ["ridge", "ovo"] if machine == "auto" else [machine], Cs, estimator.scoring
    )


def _grid(name: str, value: Any) -> list[float] | None:
    """Rising values, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    values = list(value) if np.ndim(value) == 1 else [value]
    if isinstance(value, str) or not values:
        raise ValueError(
            f'{name} must be a positive number, a list of them, or "auto"; got {value!r}.'
        )
    return sorted({positive(name, item) for item in values})
