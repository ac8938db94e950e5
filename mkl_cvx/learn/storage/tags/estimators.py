"""Stored methods, splitters and machines."""

from sklearn import model_selection

from mkl_cvx.learn import methods
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.machine import Machine
from mkl_cvx.learn.storage.tags.tag import Tag

TAGS = {
    "method.Align": Tag(methods.Align),
    "method.AlignF": Tag(methods.AlignF),
    "method.BestKernel": Tag(methods.BestKernel, "index"),
    "method.EasyMKL": Tag(methods.EasyMKL, "lam"),
    "method.OneStage": Tag(methods.OneStage, "max_iter p tol"),
    "method.TwoStage": Tag(methods.TwoStage, "balanced lam program weighted"),
    "method.Uniform": Tag(methods.Uniform),
    "cv.KFold": Tag(model_selection.KFold, "n_splits shuffle random_state"),
    "cv.StratifiedKFold": Tag(model_selection.StratifiedKFold, "n_splits shuffle random_state"),
    "cv.LeaveOneOut": Tag(model_selection.LeaveOneOut),
    "Combination": Tag(Combination, "basis scaling shifts mu"),
    "Machine": Tag(Machine, "classes support coefficients intercepts"),
}
