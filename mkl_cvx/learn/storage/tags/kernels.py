"""Stored kernels, banks and training points."""

from mkl_cvx.data.pairwise_points import MatrixPoints, MatrixSchema
from mkl_cvx.data.points import Points, Schema
from mkl_cvx.data.view_points import ViewPoints, ViewsSchema
from mkl_cvx.kernels import KernelBank
from mkl_cvx.kernels.basis import DataBasis, StackBasis
from mkl_cvx.kernels.functions import algebra, counts, given, standard, strings
from mkl_cvx.kernels.grams import Scaling
from mkl_cvx.learn.storage.tags.tag import Tag

TAGS = {
    "kernel.Linear": Tag(standard.Linear, "columns name view"),
    "kernel.Polynomial": Tag(standard.Polynomial, "columns name view degree gamma coef0"),
    "kernel.RBF": Tag(standard.RBF, "columns name view gamma"),
    "kernel.Laplacian": Tag(standard.Laplacian, "columns name view gamma"),
    "kernel.Sigmoid": Tag(standard.Sigmoid, "columns name view gamma coef0"),
    "kernel.Overlap": Tag(standard.Overlap, "columns name view"),
    "kernel.Cosine": Tag(counts.Cosine, since_2="columns name view sqrt idf weights"),
    "kernel.ChiSquared": Tag(counts.ChiSquared, since_2="columns name view gamma"),
    "kernel.Intersection": Tag(counts.Intersection, since_2="columns name view"),
    "kernel.Spectrum": Tag(strings.Spectrum, since_2="columns name view k match_case vocabulary"),
    "kernel.Precomputed": Tag(given.Precomputed, since_2="columns name view"),
    "kernel.FromDistances": Tag(given.FromDistances, since_2="columns name view gamma power scale"),
    "kernel.Sum": Tag(algebra.Sum, "columns name view parts"),
    "kernel.Product": Tag(algebra.Product, "columns name view parts"),
    "kernel.Tensor": Tag(algebra.Tensor, "columns name view parts"),
    "kernel.Scaled": Tag(algebra.Scaled, "columns name view parts factor"),
    "kernel.Power": Tag(algebra.Power, "columns name view parts degree"),
    "kernel.Series": Tag(algebra.Series, "columns name view parts coefficients"),
    "kernel.Normalized": Tag(algebra.Normalized, "columns name view parts"),
    "KernelBank": Tag(KernelBank, "center kernels normalize standardize"),
    "DataBasis": Tag(DataBasis, "kernels schema points"),
    "StackBasis": Tag(StackBasis, "names n_train used", since_2="labels"),
    "Points": Tag(Points, "numbers", since_2="cells units"),
    "Schema": Tag(Schema, "names kinds categories flat mean scale", since_2="sparse"),
    "ViewPoints": Tag(ViewPoints, since_2="parts rows"),
    "ViewsSchema": Tag(ViewsSchema, since_2="views kinds"),
    "MatrixPoints": Tag(MatrixPoints, since_2="numbers diagonal"),
    "MatrixSchema": Tag(MatrixSchema, since_2="kind has labels columns signature"),
    "Scaling": Tag(Scaling, "center normalize grand_mean trace_factor floor"),
}
