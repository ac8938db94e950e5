"""One open file, as the rest of the package sees it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from mkl_cvx.data.files.formats import File
from mkl_cvx.data.points import Schema

Role = Literal["data", "features", "gram", "distances", "labels"]
MATRICES = ("gram", "distances")
# The name of the view that the main file holds, where it is one among others.
MAIN_VIEW = "table"


class Source(ABC):
    """A file in one role. Columns that are taken for another use are no longer features.

    Attributes
    ----------
    name : str
        The name of the view that it holds.
    columns : list of str
        The names of its columns of features, if it has any.
    annotations : list of str
        The columns that were dropped from among the samples, where those run across.
    ids : Index of str, or None
        The names of its samples.
    """

    def __init__(self, file: File, role: Role, name: str) -> None:
        self.file, self.role, self.name, self.how = file, role, name, file.how
        self.columns: list[str] = []
        self.annotations: list[str] = []
        self.ids: Any = None
        across = self.how.samples_across
        self.across = role in ("data", "features") and (
            across if isinstance(across, bool) else name in across
        )

    def __str__(self) -> str:
        return str(self.file)

    @abstractmethod
    def take(self, name: str) -> Any:
        """The values of a column or variable, such as the groups; None if there is none."""

    @abstractmethod
    def lacks(self, name: str, purpose: str) -> ValueError:
        """The error for a column or variable that is not here."""

    @abstractmethod
    def labels(self) -> Any:
        """The labels or targets, or None if the file does not hold them."""

    @abstractmethod
    def unlabelled(self) -> ValueError:
        """The error for labels that are needed and were not found."""

    @abstractmethod
    def views(self, n: int | None) -> dict[str, Any]:
        """The features by view, a row for each sample; n is their number if labels tell it."""

    @abstractmethod
    def matrices(self, n: int | None) -> dict[str, Any]:
        """The Gram or distance matrices by view; n is their number of columns, if known."""

    @abstractmethod
    def table(self, schema: Schema, needed: Sequence[Any], view: str) -> Any:
        """New points with a model's columns, of which only the ``needed`` must be there."""

    @abstractmethod
    def holds(self, view: str) -> bool:
        """Whether this is the name of one of several views in the file."""

    def stack(self, n: int | None, p: int | None = None) -> Any:
        """The (m, n, p) stack of kernels that the file holds, or None."""
        return None

    def sequences(self, column: str | None) -> Any:
        """A Series of the sequences in a column, or in the only one; None if there is none."""
        return None

    def keys(self, names: Sequence[str]) -> dict[str, Any]:
        """Those of these columns that could name the samples, and under "" the row names."""
        return {}

    def leave_out(self, other: "Source") -> None:  # noqa: B027
        """Keep the other file's columns of labels out of the features, should they recur here."""

    def warn_of_skipped_rows(self) -> None:  # noqa: B027
        """Say which rows of the file are not samples."""


def numbered(values: Any) -> Any:
    """A matrix as a DataFrame whose columns are named as in a file without a header."""
    names = [str(k + 1) for k in range(values.shape[1])]
    return pd.DataFrame(np.asarray(values, dtype=float), columns=names, copy=False)
