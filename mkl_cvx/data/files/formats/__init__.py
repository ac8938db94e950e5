"""A reader for each format. Each turns a `File` into a `Grid` of cells or into `Variables`.

To add a format, write its reader and enter it in `READERS`, under the ending of its files.
"""

import os
from collections.abc import Callable
from importlib import import_module

from mkl_cvx._checks import choice
from mkl_cvx._files import PathLike
from mkl_cvx.data.files.formats.content import COMPRESSED, File, Grid, Variables
from mkl_cvx.data.files.options import Options, Role, split_name

Reader = Callable[[File], Grid | Variables]


def _from(module: str, function: str = "read") -> Reader:
    """A reader in this package. Its libraries are imported when a file needs them."""
    return lambda file: getattr(import_module(f"{__name__}.{module}"), function)(file)


READERS: dict[str, Reader] = {
    "csv": _from("delimited"),
    "xlsx": _from("workbook"),
    "parquet": _from("libraries", "read_parquet"),
    "arff": _from("arff"),
    "libsvm": _from("libsvm"),
    "npy": _from("libraries", "read_npy"),
    "npz": _from("libraries", "read_npz"),
    "mtx": _from("libraries", "read_matrix_market"),
    "mat": _from("matlab"),
    "rda": _from("r"),
    "rds": _from("r"),
}
_OTHER_ENDINGS = {
    "xls": "xlsx",  # which is refused as a workbook, and not as text
    "xlsm": "xlsx",
    "pq": "parquet",
    "svm": "libsvm",
    "svmlight": "libsvm",
    "rdata": "rda",
}
_BUNDLED = ("breast_cancer", "digits", "iris", "wine")


def locate(name: PathLike, how: Options, role: Role, view: str, training: bool) -> File:
    """The file that a name stands for. FILE:PART picks a sheet, a variable or an object."""
    path, part = split_name(name)
    if not (os.path.exists(path) or str(name) in _BUNDLED):
        raise FileNotFoundError(
            f"{name}: no such file, and not a bundled set ({', '.join(_BUNDLED)})."
        )
    how.check()
    return File(path, part, how, role, view, training)


def read(file: File) -> Grid | Variables:
    """The content of a file, in the format that its name or the options give."""
    if str(file) in _BUNDLED and not file.path.is_file():
        return _from("libraries", "read_bundled")(file)
    ending = _OTHER_ENDINGS.get(file.suffix[1:], file.suffix[1:])
    kind = file.use("format") or (ending if ending in READERS else "csv")
    choice(file.how.option("format"), kind, READERS)
    try:
        found = READERS[kind](file)
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise ModuleNotFoundError(
            f"{file.path} needs the package {package}. Run: pip install {package} (or, in a clone "
            'of mkl_cvx, pip install ".[files]" for every format).',
            name=package,
        ) from None
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{file.path} has text that is not {error.encoding}: {error.object[:40]!r}. Name its "
            f"encoding with {file.how.option('encoding')}, such as cp1252."
        ) from None
    except Exception as error:  # in a library, a damaged file can raise almost anything
        ours = isinstance(error, ValueError) and str(error).startswith(str(file.path))
        if ours or isinstance(error, MemoryError | ImportError) or getattr(error, "filename", None):
            raise
        packed = file.path.suffix.lower() in COMPRESSED
        raise ValueError(
            f"{file.path} is not a readable {kind} file ({str(error).rstrip('.') or 'damaged'}). "
            f"{'Unpack it, save' if packed else 'Save'} it again, or name its format with "
            f"{file.how.option('format')}."
        ) from None
    if file.part and isinstance(found, Grid) and kind != "xlsx":
        raise ValueError(f"{file.path} holds one table, so leave out :{file.part}.")
    return found
