"""Stage two: machines that are fitted on a kernel and kept as plain arrays."""

from mkl_cvx.learn.machines.base import Machine, TrainingKernel
from mkl_cvx.learn.machines.calibration import fit_temperature
from mkl_cvx.learn.machines.exact import ExactKernel
from mkl_cvx.learn.machines.nystrom import NystromKernel
from mkl_cvx.learn.machines.ridge import Ridge
from mkl_cvx.learn.machines.svm import OneVsOne, OneVsRest

__all__ = [
    "MACHINES",
    "ExactKernel",
    "Machine",
    "NystromKernel",
    "OneVsOne",
    "OneVsRest",
    "Ridge",
    "TrainingKernel",
    "fit_temperature",
]

MACHINES: dict[str, type[Machine]] = {"ovo": OneVsOne, "ovr": OneVsRest, "ridge": Ridge}
