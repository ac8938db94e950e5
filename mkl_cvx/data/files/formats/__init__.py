"""A reader for each format. Each turns a `File` into a `Grid` of text or into `Variables`.

To add a format, write its reader and enter it in the two tables here.
"""

from collections.abc import Callable
from pathlib import Path

from mkl_cvx._checks import choice
from mkl_cvx._files import PathLike
from mkl_cvx.data.files.formats import arff, arrays, bundled, delimited, libsvm, matlab, workbook
from mkl_cvx.data.files.formats.content import COMPRESSED, TEXT, File, Grid, Variables
from mkl_cvx.data.files.options import Options

__all__ = ["READERS", "TEXT", "File", "Grid", "Variables", "locate", "read"]

READERS: dict[str, Callable[[File], Grid | Variables]] = {
    "csv": delimited.read,
    "xlsx": workbook.read,
    "arff": arff.read,
    "libsvm": libsvm.read,
    "npy": arrays.read_npy,
    "npz": arrays.read_npz,
    "mat": matlab.read,
}
_SUFFIXES = {f".{name}": name for name in READERS} | {
    ".xls": "xlsx",  # for its message
    ".xlsm": "xlsx",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
}
_TEXT_FORMATS = ("csv", "arff", "libsvm")


def locate(name: PathLike, how: Options) -> File:
    """The file that a name stands for. FILE:PART picks a sheet or a variable."""
    path, (head, _, part) = Path(name), str(name).rpartition(":")
    if path.exists() or str(name) in bundled.NAMES:
        return File(path, None, how)
    if part and Path(head).is_file():
        return File(Path(head), part, how)
    raise FileNotFoundError(
        f"{name}: no such file, and not a bundled set ({', '.join(bundled.NAMES)})."
    )


def read(file: File) -> Grid | Variables:
    """The content of a file, in the format that its name or the options give."""
    if str(file) in bundled.NAMES and not file.path.is_file():
        return bundled.read(file)
    kind = file.how.format or _SUFFIXES.get(file.suffix, "csv")
    choice(file.how.option("format"), kind, READERS)
    if kind in _TEXT_FORMATS and file.part:
        raise ValueError(f"{file.path} has no sheets or variables; leave out :{file.part}.")
    if kind not in _TEXT_FORMATS and file.path.suffix.lower() in COMPRESSED and not file.how.format:
        raise ValueError(f"{file} is compressed, which only text files may be; unpack it first.")
    return READERS[kind](file)
