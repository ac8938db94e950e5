"""Cross-validation inside a fit: of the method's candidates, the machine and C."""

from mkl_cvx.learn.selection.scoring import Scorer
from mkl_cvx.learn.selection.search import Screening, Search, middle
from mkl_cvx.learn.selection.splits import Splits, point_splits, splits_within, thinned
from mkl_cvx.learn.selection.validation import Setting, Validation

__all__ = [
    "Scorer",
    "Screening",
    "Search",
    "Setting",
    "Splits",
    "Validation",
    "middle",
    "point_splits",
    "splits_within",
    "thinned",
]
