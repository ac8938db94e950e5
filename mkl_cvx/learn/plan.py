"""An estimator's parameters, checked before any work."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from sklearn.base import is_regressor
from sklearn.metrics import get_scorer

from mkl_cvx._checks import choice, integer, positive
from mkl_cvx._typing import Ints
from mkl_cvx.data.outcomes import ClassWeight
from mkl_cvx.kernels.bank import KernelBank, Kernels
from mkl_cvx.learn.machines import MACHINES, Machine
from mkl_cvx.learn.methods import Auto, MethodLike, TwoStage, as_methods
from mkl_cvx.learn.scoring import Scoring
from mkl_cvx.learn.splits import CV
from mkl_cvx.learn.task import Method, lam_of

Grid: TypeAlias = float | Sequence[float] | Literal["auto"]
RandomState: TypeAlias = int | np.random.RandomState | None


class Settings(Protocol):
    """An estimator's parameters."""

    kernels: KernelBank | Kernels
    method: MethodLike
    lam: Grid
    C: Grid
    machine: str | None
    scoring: Scoring
    n_pairs: int | None
    n_landmarks: int | None
    class_weight: ClassWeight
    cv: CV
    random_state: RandomState
    _positions: Ints | None


class Values(NamedTuple):
    """Rising values of C: those that are all tried, and those that follow while the score rises."""

    usual: Sequence[float]
    larger: Sequence[float] = ()

    @property
    def middle(self) -> float:
        return self.usual[(len(self.usual) - 1) // 2]


@dataclass(frozen=True)
class Family:
    """One method at each given lam, and each machine's values of C."""

    methods: list[Method]
    grids: dict[str, Values]

    @property
    def n_settings(self) -> int:
        return sum(len(values.usual) for values in self.grids.values())


@dataclass(frozen=True)
class Plan:
    """What a fit chooses among, and the arguments that none of it has a use for."""

    families: list[Family]
    unused: set[str]
    tunes_C: bool

    @property
    def uses_K(self) -> bool:
        return any(family.methods[0].uses_K for family in self.families)

    @property
    def has_auto(self) -> bool:
        return any(isinstance(family.methods[0], Auto) for family in self.families)

    @property
    def is_on_a_path(self) -> bool:
        """Whether its only method is one that `solve_path` solves, at one lam."""
        method, *others = (method for family in self.families for method in family.methods)
        is_plain = type(method) is TwoStage and method.solver == "auto" and not method.weighted
        return is_plain and not others and lam_of(method) is not None


def plan(estimator: Settings) -> Plan:
    """Check an estimator's parameters, and raise for the first that is wrong."""
    for name, least in (("n_pairs", 1), ("n_landmarks", 2)):
        if getattr(estimator, name) is not None:
            integer(name, getattr(estimator, name), least)
    if not (isinstance(estimator.scoring, str | None) or callable(estimator.scoring)):
        raise TypeError(f"scoring must be one name or one scorer, got {estimator.scoring!r}.")
    get_scorer(estimator.scoring)
    choice("machine", estimator.machine, [None, "auto", *MACHINES, "own"])
    if estimator.machine == "own" and estimator.n_landmarks is not None:
        raise ValueError(
            'With n_landmarks a method sees only a sample, and so would machine="own". Leave out '
            "one of the two."
        )
    lams, Cs = _grid("lam", estimator.lam), _grid("C", estimator.C)
    default = "auto" if lams is None else "l2"
    families, used = [], set()
    for methods in as_methods(default if estimator.method is None else estimator.method, lams):
        method = methods[0]
        own = {name: _own_grid(name, method) for name in _machines(estimator, method)}
        tunable = [name for name, values in own.items() if len(values.usual) > 1]
        families.append(Family(methods, own | {name: Values(Cs) for name in tunable if Cs}))
        uses_C = bool(tunable)
        uses = {"lam": method.uses_lam, "C": uses_C, "n_pairs": method.uses_pairs}
        used |= {name for name, does in uses.items() if does}
    given = {"lam": lams, "C": Cs, "n_pairs": estimator.n_pairs}
    unused = {name for name, value in given.items() if value is not None} - used
    return Plan(families, unused, tunes_C=Cs is None)


def values_of(machine: str, C: Grid) -> Values:
    """The values of C for a machine, under an estimator's C."""
    cls, given = MACHINES[machine], _grid("C", C)
    return Values(cls.grid, cls.larger) if given is None else Values(given)


def _machines(estimator: Settings, method: Method) -> list[str]:
    name = estimator.machine or method.machine
    if estimator.machine is None and name == "own" and estimator.n_landmarks is not None:
        name = "ovr"  # its own would have seen only the sample that the weights come from
    if not is_regressor(estimator):
        return ["ridge", "ovo"] if name == "auto" else [name]
    if method.needs_classes:
        raise ValueError(f'{method!r} needs classes. For regression use "auto", "l2" or another.')
    return ["own" if name == "own" else "ridge"]


def _own_grid(machine: str, method: Method) -> Values:
    """A method that reads C is solved again for each value, so it gets few."""
    if method.uses_C:
        return Values((0.01, *Machine.grid, 1000.0))
    return Values([1.0]) if machine == "own" else values_of(machine, "auto")


def _grid(name: str, value: Grid) -> list[float] | None:
    """Rising values, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    values = np.array(value, object, ndmin=1)
    if isinstance(value, str) or not values.size:
        raise ValueError(
            f'{name} must be a positive number, a list of them, or "auto"; got {value!r}.'
        )
    return sorted({positive(name, item) for item in values})
