from . import bounds, errors, kernels, learn, plots
from ._version import __version__
from .comparison import compare
from .kernels import KernelBank
from .kspace import KSpace
from .learn import MKLClassifier, MKLTransformer, load
from .model import (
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
from .solvers import (
    Solution,
    cross_check,
    lam_max,
    similarity_goodness,
    solve,
    solve_path,
    solve_weighted,
    svm_dual,
)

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
