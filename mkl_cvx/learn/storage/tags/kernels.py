"""Stored kernels, banks and training points."""

from mkl_cvx.data.points import Points, Schema
from mkl_cvx.kernels import KernelBank
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.functions import algebra, standard
from mkl_cvx.kernels.grams import Scaling
from mkl_cvx.learn.storage.tags.tag import Tag

TAGS = {
    "kernel.Linear": Tag(standard.Linear, "columns name view"),
    "kernel.Polynomial": Tag(standard.Polynomial, "columns name view degree gamma coef0"),
    "kernel.RBF": Tag(standard.RBF, "columns name view gamma"),
    "kernel.Laplacian": Tag(standard.Laplacian, "columns name view gamma"),
    "kernel.Sigmoid": Tag(standard.Sigmoid, "columns name view gamma coef0"),
    "kernel.Overlap": Tag(standard.Overlap, "columns name view"),
    "kernel.Sum": Tag(algebra.Sum, "columns name view parts"),
    "kernel.Product": Tag(algebra.Product, "columns name view parts"),
    "kernel.Tensor": Tag(algebra.Tensor, "columns name view parts"),
    "kernel.Scaled": Tag(algebra.Scaled, "columns name view parts factor"),
    "kernel.Power": Tag(algebra.Power, "columns name view parts degree"),
    "kernel.Series": Tag(algebra.Series, "columns name view parts coefficients"),
    "kernel.Normalized": Tag(algebra.Normalized, "columns name view parts"),
    "KernelBank": Tag(KernelBank, "center kernels normalize standardize"),
    "DataBasis": Tag(DataBasis, "kernels schema points"),
    "StackBasis": Tag(StackBasis, "names n_train used"),
    "Points": Tag(Points, "numbers"),
    "Schema": Tag(Schema, "names kinds categories flat mean scale"),
    "Scaling": Tag(Scaling, "center normalize grand_mean trace_factor floor"),
}
