"""What a reader is given, and the two things that it can return."""

import bz2
import gzip
import io
import lzma
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mkl_cvx.data.files.options import Options
from mkl_cvx.errors import TooLargeError

MAX_TEXT_BYTES = 2e9
# A quarter of the room that Python's strings take for a table of numbers.
TEXT = np.dtypes.StringDType()


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise zipfile.BadZipFile(f"it holds {len(names)} files, not one")
        return archive.open(names[0])


COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


@dataclass(frozen=True)
class File:
    """A path, perhaps with the name of one sheet or variable in it, and how to read it."""

    path: Path
    part: str | None
    how: Options

    def __str__(self) -> str:
        return str(self.path) if self.part is None else f"{self.path}:{self.part}"

    @property
    def suffix(self) -> str:
        """The ending of the name, before any for compression."""
        packed = self.path.suffix.lower() in COMPRESSED
        return (Path(self.path.stem) if packed else self.path).suffix.lower()

    def _unpacked(self) -> bytes:
        unpack = COMPRESSED.get(self.path.suffix.lower())
        content = io.BytesIO()
        try:
            with unpack(self.path) if unpack else self.path.open("rb") as stream:
                while chunk := stream.read(2**22):
                    if content.tell() + len(chunk) > MAX_TEXT_BYTES:
                        raise TooLargeError(
                            f"{self} holds more than {MAX_TEXT_BYTES / 1e9:g} GB of text; "
                            "save it with np.save instead."
                        )
                    content.write(chunk)
        except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            if getattr(error, "errno", None):
                raise
            raise ValueError(f"{self} cannot be unpacked ({error}); pack it again.") from None
        return content.getvalue()

    def text(self) -> str:
        """The content of a text file, decoded, with plain line ends and composed accents."""
        encoding, option = self.how.encoding, self.how.option
        try:
            text = io.TextIOWrapper(io.BytesIO(self._unpacked()), encoding).read()
        except UnicodeError as error:
            raise ValueError(
                f"{self} is not in the encoding {encoding.removesuffix('-sig')} ({error}). Name "
                f"it with {option('encoding')}, such as cp1252 or utf-16, or save it as UTF-8 CSV."
            ) from None
        except LookupError:
            raise ValueError(
                f"{option('encoding', encoding)} is unknown; try cp1252 or utf-16."
            ) from None
        if "\0" in text:
            raise ValueError(
                f"{self} holds zero bytes; if it is text, try {option('encoding', 'utf-16-le')}."
            )
        return unicodedata.normalize("NFC", text.removeprefix("\ufeff"))


@dataclass(frozen=True)
class Grid:
    """Cells of text, shape (rows, columns), of which the first stands in row ``first_row``.

    A format that declares its columns sets ``nominal`` to the names of the categorical ones; its
    first row is then a header for certain. ``target`` is the column of labels, if it has a rule.
    """

    cells: Any
    first_row: int
    nominal: Collection[str] | None = None
    target: str | None = None


@dataclass(frozen=True)
class Variables:
    """Named arrays, sparse matrices, DataFrames, and lists of these for MATLAB's cell arrays.

    ``target`` is the variable of labels, if the format fixes it. A format that ``omits_zeros``
    does not know how many columns its matrix has.
    """

    values: dict[str, Any]
    target: str | None = None
    omits_zeros: bool = False
