"""scikit-learn estimators, the baselines, selection of lam and C, and saved models."""

from mkl_cvx.learn.classifier import MKLClassifier, load
from mkl_cvx.learn.methods import (
    Align,
    AlignF,
    BestKernel,
    EasyMKL,
    OneStage,
    TwoStage,
    Uniform,
)
from mkl_cvx.learn.task import Learned, Method, Task
from mkl_cvx.learn.transformer import MKLTransformer

__all__ = [
    "Align",
    "AlignF",
    "BestKernel",
    "EasyMKL",
    "Learned",
    "MKLClassifier",
    "MKLTransformer",
    "Method",
    "OneStage",
    "Task",
    "TwoStage",
    "Uniform",
    "load",
]
