"""`read_data`: files in, a data set out."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence

from mkl_cvx._files import PathLike
from mkl_cvx.data.files.dataset import Dataset, read_dataset
from mkl_cvx.data.files.new_points import with_test_file
from mkl_cvx.data.files.options import PER_FILE, Inputs, Options

Names = str | Sequence[str]
_LISTS = ("id", "drop", "categorical", "numeric", "sequences", "samples_across")


def read_data(
    path: PathLike | None = None,
    *,
    features: Mapping[str, PathLike] | None = None,
    gram: Mapping[str, PathLike] | None = None,
    distances: Mapping[str, PathLike] | None = None,
    labels: PathLike | None = None,
    target: str | None = None,
    id: Names = (),
    groups: str | None = None,
    split: str | None = None,
    test: PathLike | None = None,
    regression: bool = False,
    drop: Names = (),
    categorical: Names = (),
    numeric: Names = (),
    sequences: Names = (),
    allow_missing: bool = False,
    drop_missing: bool = False,
    labelled_only: bool = False,
    samples_across: bool | Names = False,
    header: bool | None = None,
    format: str | Mapping[str, str] | None = None,
    sep: str | Mapping[str, str] | None = None,
    decimal: str | Mapping[str, str] = ".",
    encoding: str | Mapping[str, str] = "utf-8-sig",
    skip_rows: int | Mapping[str, int] = 0,
    drop_rows: Sequence[int] | Mapping[str, Sequence[int]] = (),
) -> Dataset:
    """Read a data set from one file, or from a file for each view, as the command line does.

    The formats are delimited text, ARFF, LIBSVM and Matrix Market, each perhaps compressed, and
    .xlsx, .parquet, .npy, .npz, .mat, .rda and .rds. A path may end in ``:NAME`` to pick a sheet or
    a variable, or in ``:list/item`` for R. Nothing is unpickled or evaluated. Blank cells are NaN.

    Parameters
    ----------
    path : str or path, optional
        A table, a stack of Gram matrices, a cell array of views, or the name of a bundled set.
    features, gram, distances : mappings from the name of a view to its file, optional
    labels : str or path, optional
        A file of labels, if they are in none of the others.
    target : str, optional
        The column or variable of labels. In a regression, ``"a,b"`` or ``"y*"`` gives several.
    id : str or list of str, optional
        The column that names the samples; each file uses the first of these names that it has, or
        else its row names. Files are then matched by ID, and the samples are sorted by it.
        Without IDs, files are matched by position. Rows that share an ID are one group.
    groups : str, optional
        A column to return as ``groups``, such as the patient.
    split : str, optional
        A column that says "train" or "test", to return as the mask ``test``.
    test : str or path, optional
        Or a second table, whose rows follow those of ``path`` and are the ``test`` part.
    regression : bool, default False
        The labels are numbers to predict, and not classes.
    drop, categorical, numeric, sequences : str or list of str, optional
        Columns to ignore, to take as categories exactly as written, to take as measurements though
        they look like IDs, and to make views of strings.
        Names may hold the wildcards ``*``, ``?`` and ``[...]``.
    allow_missing : bool, default False
        Let a sample lack a view: it is absent from that file, or all its cells are missing.
    drop_missing : bool, default False
        Or keep only the samples that every view has, with a warning that counts the others.
    labelled_only : bool, default False
        Leave out the samples whose label is missing, or that the file of labels does not list.
    samples_across : bool, or names of views, default False
        These files have a column for each sample; True means every file of features. Columns that
        the labels do not list are left out, with a note.
    header : bool, optional
        False for files of bare numbers, whose columns are then named "1", "2", ... By default a
        header is expected, and one that looks like data is an error; True accepts it.
    format : str, optional
        "csv", "xlsx", "parquet", "arff", "libsvm", "npy", "npz", "mtx", "mat", "rda" or "rds"; by
        default, from each file's name. This and the options below hold for every file, or map the
        names of some to their values: a view's name, "table" for ``path``, "labels" or "test".
    sep : str, optional
        By default the comma, semicolon, tab or space that cuts the first rows alike.
    decimal : {".", ","}, default "."
    encoding : str, default UTF-8
    skip_rows : int, default 0
        Lines above the header.
    drop_rows : list of int, optional
        Rows that are no samples, such as units or totals, by their numbers in the file, from 1.

    Returns
    -------
    Dataset
        With ``X``, ``y``, ``ids``, ``groups``, ``test``, and ``kernels``, which is
        "precomputed" for a stack.

    Raises
    ------
    ValueError
        If a file could mean two things, or an option applies to none of the files.

    Examples
    --------
    >>> data = read_data("wine")
    >>> data.X.shape, data.y.shape
    ((178, 13), (178,))
    """
    given = {name: value for name, value in locals().items() if hasattr(Options, name)}
    per_file = {name: given.pop(name) for name in PER_FILE if isinstance(given[name], Mapping)}
    for name, value in given.items():
        if name in ("target", "groups", "split") and value is not None:
            given[name] = str(value)
        elif name in _LISTS and not isinstance(value, bool):
            given[name] = [*map(str, [value] if isinstance(value, str | int) else value or ())]
    how = Options(**given, per_file=per_file)
    data = read_dataset(Inputs(path, features or {}, gram or {}, distances or {}, labels), how)
    if test is not None:
        data = with_test_file(data, Inputs(test), how)
    if drop_missing and (gone := [note for note in data.notes if note.startswith("Left out")]):
        warnings.warn(" ".join(gone), stacklevel=2)
    return data
