"""The methods of a comparison: their names, the baseline, and what would make them unfair."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from numbers import Real
from types import ModuleType
from typing import TypeAlias

from sklearn.base import BaseEstimator

from mkl_cvx._checks import listing
from mkl_cvx.comparison.cache import hashed
from mkl_cvx.data.names import distinct
from mkl_cvx.learn import Learned, OneStage, Uniform
from mkl_cvx.learn.combination import Weights
from mkl_cvx.learn.methods import NAMED, MethodLike
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution

# Whatever the estimators take as ``method``, or a whole estimator of any library.
Rival: TypeAlias = MethodLike | BaseEstimator

SOLVED_ALREADY = (
    "has weights that are solved already, perhaps on the rows that it is tested on. Give the "
    "method or the solution's .program, to solve it on each training part. Weights from other "
    "data can go as a plain array, such as solution.mu or np.array of kernel_weights_."
)


def learns_weights(method: Rival) -> bool:
    """Whether a method gives kernel weights, rather than being a whole estimator."""
    return not hasattr(method, "fit")


def named_methods(methods: Sequence[Rival] | Mapping[str, Rival]) -> dict[str, Rival]:
    """The methods by name; those in a list are named as they print."""
    if not isinstance(methods, Mapping | list | tuple) or not methods:
        raise TypeError(
            f'methods must be a non-empty list, such as ["l2", "uniform"]; got {methods!r}.'
        )
    if not isinstance(methods, Mapping):
        methods = dict(zip(distinct([_name(m) for m in methods]), methods, strict=True))
    return {name: _checked(name, method) for name, method in methods.items()}


def find_baseline(baseline: Rival, listed: Mapping[str, Rival]) -> tuple[str, Rival]:
    """The name and method of the baseline: one of those listed, or else one more to run."""
    by_name = isinstance(baseline, str)
    if isinstance(baseline, str) and baseline != "uniform" and baseline in listed:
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


def check_keyed_names(methods: Sequence[Rival] | Mapping[str, Rival]) -> None:
    """A user's code is kept under its method's name, so that must not go by a place in a list."""
    if isinstance(methods, Mapping):
        return
    names = Counter(_name(method) for method in methods if hashed(method).has_user_code)
    if shared := [name for name, count in names.items() if count > 1]:
        raise ValueError(
            f"Several methods print as {listing(shared)}, so a cache_key cannot tell them apart. "
            "Name them, as methods={name: method}."
        )


def check_lam(methods: Mapping[str, Rival], lam: float | str | Sequence[float]) -> None:
    """A shared lam replaces that of each Program, which must not happen in silence."""
    inner = {n: m.program if isinstance(m, OneStage) else m for n, m in methods.items()}
    programs = {n: m for n, m in inner.items() if isinstance(m, Program) and m.penalty.parts}
    if isinstance(lam, str) or not programs:
        return
    for (first, a), (second, b) in combinations(programs.items(), 2):
        alike = type(methods[first]) is type(methods[second]) and a.with_lam(1) == b.with_lam(1)
        if alike and a.penalty.lam != b.penalty.lam:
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


def refuse_solved(name: str, unfitted: BaseEstimator) -> None:
    """Refuse weights that are learned already, anywhere inside an estimator that is yet to be fit.

    A fitted estimator of ours holds some if it survives cloning, as in a `FrozenEstimator`.
    """
    for part in _contents(unfitted):
        if isinstance(part, Solution | Learned | Weights):
            raise ValueError(f"Method {name!r} {SOLVED_ALREADY}")


def _name(method: Rival) -> str:
    if isinstance(method, Solution):
        return "Solution"
    return method if isinstance(method, str) else " ".join(repr(method).split())


def _checked(name: str, method: Rival) -> Rival:
    if isinstance(method, type):
        raise TypeError(f"Method {name} is a class; give an object, such as {method.__name__}().")
    return method


def _contents(value: object) -> Iterator[object]:
    """An object, and all that its containers and attributes lead to."""
    seen: dict[int, object] = {}
    waiting = [value]
    while waiting:
        if id(item := waiting.pop()) in seen or isinstance(item, type | ModuleType):
            continue
        seen[id(item)] = item
        yield item
        if isinstance(item, dict | list | tuple | set):
            waiting += item.values() if isinstance(item, dict) else item
        elif isinstance(item, partial):
            waiting += [item.func, item.args, item.keywords]
        else:
            waiting += getattr(item, "__dict__", {}).values()
