"""The built-in methods, and what an estimator's ``method`` may be."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np

from mkl_cvx._checks import choice
from mkl_cvx.learn.methods.auto import Auto
from mkl_cvx.learn.methods.baselines import Align, AlignF, BestKernel, EasyMKL, Fixed, Uniform
from mkl_cvx.learn.methods.baselines import GivenWeights as GivenWeights
from mkl_cvx.learn.methods.mixture import Mixture
from mkl_cvx.learn.methods.one_stage import OneStage
from mkl_cvx.learn.methods.two_stage import TwoStage
from mkl_cvx.learn.task import Method, lam_of
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution

__all__ = [
    "Align",
    "AlignF",
    "Auto",
    "BestKernel",
    "EasyMKL",
    "Fixed",
    "Mixture",
    "OneStage",
    "TwoStage",
    "Uniform",
]

_One: TypeAlias = str | Program | Method | GivenWeights
MethodLike: TypeAlias = _One | Sequence[_One] | None

NAMED: dict[str, Callable[[], Method]] = {
    "auto": Auto,
    "l2": lambda: TwoStage("l2"),
    "l1": lambda: TwoStage("l1"),
    "weighted": lambda: TwoStage("l2", weighted=True),
    "uniform": Uniform,
    "best": BestKernel,
    "align": Align,
    "alignf": AlignF,
    "easymkl": EasyMKL,
    "simplemkl": OneStage,
}


def as_methods(given: object, lams: list[float] | None) -> list[list[Method]]:
    """New objects for each method that is given: one for each of the rising lams, falling."""
    if isinstance(given, list | tuple) and not given:
        raise ValueError("method is an empty list; list the methods to choose from.")
    listed = given if isinstance(given, list | tuple) and not _is_weights(given) else [given]
    return [_at_each(_as_method(item, keeps_lam=lams is None), lams) for item in listed]


def _is_weights(given: object) -> bool:
    if isinstance(given, list | tuple):
        return all(isinstance(item, Real) for item in given)
    return isinstance(given, Solution | Mapping) or np.ndim(given) == 1  # type: ignore[arg-type]


def _as_method(given: object, keeps_lam: bool) -> Method:
    if isinstance(given, Method):
        return given
    if isinstance(given, str):
        choice("method", given, NAMED)
        return NAMED[given]()
    if isinstance(given, Program):
        return TwoStage(given, given.penalty.lam if keeps_lam and given.penalty.parts else None)
    if _is_weights(given):
        return Fixed(given)  # type: ignore[arg-type]
    hint = " Wrap a function of the task in TwoStage." if callable(given) else ""
    raise TypeError(
        "method must be a name, a Program, a Method object, a Solution, weights, or a list of "
        f"those; got {given!r}.{hint}"
    )


def _at_each(method: Method, lams: list[float] | None) -> list[Method]:
    if lams is None or not method.uses_lam:
        return [method.but()]
    if [own := lam_of(method)] != lams and own is not None:
        raise ValueError(f'Both the estimator and {method!r} set lam; leave the first at "auto".')
    return [method.but(lam=lam) for lam in lams[::-1]]
