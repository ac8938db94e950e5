"""Row sources: the ways to list rows, offsets and weights in blocks."""

from mkl_cvx.kspace.sources.all_pairs import AllPairs
from mkl_cvx.kspace.sources.base import RowSource
from mkl_cvx.kspace.sources.concatenated import Concatenated
from mkl_cvx.kspace.sources.given import GivenRows
from mkl_cvx.kspace.sources.kernel_rows import KernelRows, Supply
from mkl_cvx.kspace.sources.listed_pairs import ListedPairs
from mkl_cvx.kspace.sources.rule import PairRule
from mkl_cvx.kspace.sources.triplets import Triplets
from mkl_cvx.kspace.sources.weighted import Weighted

__all__ = [
    "AllPairs",
    "Concatenated",
    "GivenRows",
    "KernelRows",
    "ListedPairs",
    "PairRule",
    "RowSource",
    "Supply",
    "Triplets",
    "Weighted",
]
