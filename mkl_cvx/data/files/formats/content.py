"""What a reader is given, a `File`, and what it returns: a `Grid` or `Variables`."""

import bz2
import gzip
import io
import lzma
import math
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from mkl_cvx._checks import listing
from mkl_cvx._typing import Bools, Floats, Ints
from mkl_cvx.data.files.grid import Grid
from mkl_cvx.data.files.names import selected
from mkl_cvx.data.files.options import Options, Role
from mkl_cvx.errors import TooLargeError
from mkl_cvx.execution import check_dense

__all__ = ["COMPRESSED", "File", "Grid", "Matrix", "Variable", "Variables"]

MAX_BYTES = 2e9
# An array of numbers, or a sparse matrix.
Matrix: TypeAlias = NDArray[Any] | sparse.sparray
# What a format calls by one name. A list stands for one of MATLAB's cell arrays.
Variable: TypeAlias = Matrix | pd.DataFrame | list["Variable"]


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise zipfile.BadZipFile(f"it holds {len(names)} files, not one")
        return archive.open(names[0])


COMPRESSED: dict[str, Callable[[Path], IO[bytes] | io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


@dataclass(frozen=True)
class File:
    """A path, perhaps with the name of one sheet or variable in it, and how to read it.

    It has a ``role`` in the data set, and the ``name`` of its view. ``used`` collects the options
    that were applied to it, so that one that no file has used can be refused.
    """

    path: Path
    part: str | None
    how: Options
    role: Role
    name: str
    training: bool
    used: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return str(self.path) if self.part is None else f"{self.path}:{self.part}"

    @property
    def suffix(self) -> str:
        """The ending of the name, before any for compression."""
        packed = self.path.suffix.lower() in COMPRESSED
        return (Path(self.path.stem) if packed else self.path).suffix.lower()

    @property
    def across(self) -> bool:
        """Whether each column is a sample. Labels are so only if the option names them."""
        asked, features = self.how.samples_across, self.role in ("data", "features")
        if isinstance(asked, bool):
            return asked and features
        return self.name in asked and (features or self.role == "labels")

    def use(self, option: str) -> Any:
        """The value of an option that the caller applies."""
        self.used.add(option)
        return getattr(self.how, option)

    def pick(self, option: str, names: Collection[str]) -> list[str]:
        """The names that the patterns of an option pick, which the caller applies it to."""
        found = {pattern: selected([pattern], names) for pattern in getattr(self.how, option)}
        self.used.update(f"{option}={pattern}" for pattern, picked in found.items() if picked)
        return list(dict.fromkeys(name for picked in found.values() for name in picked))

    def kept(self, rows: Ints) -> Bools:
        """Which of the rows with these numbers ``drop_rows`` leaves."""
        if beyond := [row for row in self.use("drop_rows") if row > rows.max(initial=0)]:
            option = self.how.option("drop_rows")
            raise ValueError(f"{self} has no row {listing(beyond)}; see {option}.")
        return ~np.isin(rows, self.how.drop_rows)

    def unpacked(self, ending: str | None = None) -> bytes:
        """The content, of at most `MAX_BYTES`. The name's ending tells the compression."""
        unpack = COMPRESSED.get(ending or self.path.suffix.lower())
        if unpack is None and self.path.is_file():
            self.check_bytes(self.path.stat().st_size)
            return self.path.read_bytes()
        content = io.BytesIO()
        try:
            with unpack(self.path) if unpack else self.path.open("rb") as stream:
                while chunk := stream.read(2**22):
                    self.check_bytes(content.tell() + len(chunk))
                    content.write(chunk)
        except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"{self} cannot be unpacked ({error}); pack it again.") from None
        return content.getvalue()

    def text(self) -> str:
        """The content of a text file, decoded, with plain line ends and composed accents."""
        encoding, option = self.use("encoding"), self.how.option
        try:
            text = self.unpacked().decode(encoding)
        except UnicodeError as error:
            raise ValueError(
                f"{self} is not in the encoding {encoding.removesuffix('-sig')} ({error}). Name "
                f"it with {option('encoding')}, such as cp1252 or utf-16, or save it as UTF-8 CSV."
            ) from None
        except LookupError:
            raise ValueError(
                f"{self}: {option('encoding', encoding)} is unknown; try cp1252 or utf-16."
            ) from None
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if (zero := text.find("\0")) >= 0:
            line = text.count("\n", 0, zero) + 1
            wide = f", or, if the file is UTF-16, use {option('encoding', 'utf-16-le')}"
            raise ValueError(
                f"{self}, line {line}: there is a NUL character (a zero byte) in the text. "
                f"Remove it{wide * (line == 1)}."
            )
        return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))

    def check_bytes(self, size: int) -> None:
        """Refuse content past the limit, before it is unpacked."""
        if size > MAX_BYTES:
            raise TooLargeError(
                f"{self} holds more than {MAX_BYTES / 1e9:g} GB; save it with np.save instead."
            )

    def check_shape(self, *shape: int) -> None:
        """Refuse an array past the limit of memory, before it is made."""
        try:
            check_dense(shape)
        except TooLargeError:
            raise TooLargeError(
                f"{self} holds {' x '.join(f'{n:,}' for n in shape)} values, which need "
                f"{8 * math.prod(shape) / 1e9:,.1f} GB, past the limit of memory. Save a part of "
                f"it; or a .npy file, which is mapped from disk; or a sparse matrix, and give that "
                f"as {self.how.option('features')}."
            ) from None

    def dense(self, matrix: Matrix) -> Floats:
        """A matrix as an array, within the limit of memory."""
        if sparse.issparse(matrix):
            self.check_shape(*matrix.shape)
            matrix = sparse.csr_array(matrix).toarray()
        return np.asarray(matrix)

    def choose(self, shapes: Mapping[str, Sequence[int]], problem: str) -> ValueError:
        """The error that lists the parts of a file with their shapes."""
        if not shapes:
            return ValueError(f"{self.path} holds no table, matrix or vector.")
        largest = sorted(shapes, key=lambda name: -math.prod(shapes[name]))[:40]
        parts = [f"{k} ({' x '.join(map(str, shapes[k]))})" for k in shapes if k in largest]
        more = f" and {len(shapes) - len(parts)} smaller ones" if len(shapes) > len(parts) else ""
        return ValueError(
            f"{self.path} {problem}. It holds {', '.join(parts)}{more}. Choose one, as "
            f"{self.path}:{largest[0]}."
        )


@dataclass(frozen=True)
class Variables:
    """Arrays, sparse matrices and DataFrames by name.

    ``data``, ``target`` and ``groups`` name the variables in these roles, if the format fixes
    them. A format that ``omits_zeros`` does not know how many columns its matrix has.
    """

    values: dict[str, Variable]
    target: str | None = None
    data: str | None = None
    groups: str | None = None
    omits_zeros: bool = False
