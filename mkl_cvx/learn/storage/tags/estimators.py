"""Stored methods, splitters and machines."""

from sklearn import model_selection

from mkl_cvx.learn import machines, methods
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.storage.tags.tag import Tag

_MACHINE = "classes support coefficients intercepts"
_FOLDS = "n_splits shuffle random_state"

TAGS = {
    "method.Align": Tag(methods.Align),
    "method.AlignF": Tag(methods.AlignF),
    "method.Auto": Tag(methods.Auto),
    "method.Mixture": Tag(methods.Mixture, "shares"),
    "method.BestKernel": Tag(methods.BestKernel, "index"),
    "method.EasyMKL": Tag(methods.EasyMKL, "lam"),
    "method.OneStage": Tag(methods.OneStage, "max_iter p tol"),
    "method.TwoStage": Tag(methods.TwoStage, "balanced lam program weighted", since_2="rows"),
    "method.Uniform": Tag(methods.Uniform),
    "cv.KFold": Tag(model_selection.KFold, _FOLDS),
    "cv.StratifiedKFold": Tag(model_selection.StratifiedKFold, _FOLDS),
    "cv.GroupKFold": Tag(model_selection.GroupKFold, _FOLDS),
    "cv.StratifiedGroupKFold": Tag(model_selection.StratifiedGroupKFold, _FOLDS),
    "cv.LeaveOneGroupOut": Tag(model_selection.LeaveOneGroupOut),
    "cv.LeaveOneOut": Tag(model_selection.LeaveOneOut),
    "Combination": Tag(Combination, "basis scaling shifts mu"),
    "Machine": Tag(machines.OneVsOne, _MACHINE),
    "machine.OneVsRest": Tag(machines.OneVsRest, _MACHINE),
    "machine.Ridge": Tag(machines.Ridge, _MACHINE),
}
