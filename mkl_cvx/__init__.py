"""Two-stage multiple kernel learning, solved exactly and with proof."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from mkl_cvx._version import __version__

if TYPE_CHECKING:
    from mkl_cvx import bounds, errors, kernels, learn, plots
    from mkl_cvx.compare import compare
    from mkl_cvx.kernels import KernelBank
    from mkl_cvx.kspace import KSpace
    from mkl_cvx.learn import MKLClassifier, MKLTransformer, load
    from mkl_cvx.model import (
        L1,
        L2,
        Bounds,
        Budget,
        GroupLasso,
        Hinge,
        Logistic,
        Lp,
        NormBall,
        Prior,
        Program,
        Simplex,
        Squared,
        SquaredHinge,
    )
    from mkl_cvx.solvers import (
        Solution,
        cross_check,
        lam_max,
        similarity_goodness,
        solve,
        solve_path,
        solve_weighted,
        svm_dual,
    )

# Names load on first use, so that the command line starts without cvxpy and scikit-learn.
_MODULES = ("bounds", "errors", "kernels", "learn", "plots")
_HOMES = {
    "kernels": "KernelBank",
    "kspace": "KSpace",
    "model": "Program Hinge SquaredHinge Logistic Squared L1 L2 Lp GroupLasso Prior "
    "Simplex NormBall Bounds Budget",
    "solvers": "Solution solve solve_path solve_weighted cross_check lam_max similarity_goodness "
    "svm_dual",
    "learn": "MKLClassifier MKLTransformer load",
    "compare": "compare",
}

__all__ = [
    "L1",
    "L2",
    "Bounds",
    "Budget",
    "GroupLasso",
    "Hinge",
    "KSpace",
    "KernelBank",
    "Logistic",
    "Lp",
    "MKLClassifier",
    "MKLTransformer",
    "NormBall",
    "Prior",
    "Program",
    "Simplex",
    "Solution",
    "Squared",
    "SquaredHinge",
    "__version__",
    "bounds",
    "compare",
    "cross_check",
    "errors",
    "kernels",
    "lam_max",
    "learn",
    "load",
    "plots",
    "similarity_goodness",
    "solve",
    "solve_path",
    "solve_weighted",
    "svm_dual",
]


class _Package(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the subpackage `compare` must not hide the function of that name.
        if not (name == "compare" and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return list(__all__)


sys.modules[__name__].__class__ = _Package
