"""The built-in methods, and their short names."""

from collections.abc import Callable

from mkl_cvx._checks import choice
from mkl_cvx.learn.methods.align import Align
from mkl_cvx.learn.methods.alignf import AlignF
from mkl_cvx.learn.methods.auto import Auto
from mkl_cvx.learn.methods.best import BestKernel
from mkl_cvx.learn.methods.easymkl import EasyMKL
from mkl_cvx.learn.methods.mixture import Mixture
from mkl_cvx.learn.methods.one_stage import OneStage
from mkl_cvx.learn.methods.two_stage import TwoStage
from mkl_cvx.learn.methods.uniform import Uniform
from mkl_cvx.learn.task import Method
from mkl_cvx.model import Program

__all__ = [
    "Align",
    "AlignF",
    "Auto",
    "BestKernel",
    "EasyMKL",
    "Mixture",
    "OneStage",
    "TwoStage",
    "Uniform",
]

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


def resolve(method: str | Program | Method, lam: float | None) -> Method:
    """A new method object for an estimator's ``method`` and, unless it is "auto", its lam."""
    if isinstance(method, Program):
        own = method.penalty.lam if method.penalty.parts else None
        return TwoStage(method, lam or own)
    if isinstance(method, str):
        choice("method", method, NAMED)
    elif not isinstance(method, Method):
        raise TypeError(f"method must be a name, a Program or a Method object, got {method!r}.")
    chosen = NAMED[method]() if isinstance(method, str) else method
    parameters = chosen.get_params(deep=False)  # type: ignore[no-untyped-call]
    if lam is None or "lam" not in parameters:
        return chosen._with()
    if parameters["lam"] not in (None, lam):
        raise ValueError(f'Both the estimator and {chosen!r} set lam; leave the first at "auto".')
    return chosen._with(lam=lam)
