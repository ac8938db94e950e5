"""Data sets in files.

A reader in ``formats`` returns a file's content: a `Grid` of cells, or named `Variables`. A
`Source` finds IDs, labels and views in it: `Sheet` in a grid, and `Arrays` in variables.
`Samples.match` pairs the rows of the files, and `matched` puts them together as a `Dataset`.
"""

from mkl_cvx.data.files.api import read_data
from mkl_cvx.data.files.dataset import Dataset, read_dataset
from mkl_cvx.data.files.names import as_known, selected
from mkl_cvx.data.files.new_points import read_points, with_test_file
from mkl_cvx.data.files.options import Inputs, Options

__all__ = [
    "Dataset",
    "Inputs",
    "Options",
    "as_known",
    "read_data",
    "read_dataset",
    "read_points",
    "selected",
    "with_test_file",
]
