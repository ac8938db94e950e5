"""The arrays of an .npz archive, read without trusting the sizes that it declares."""

import io
import zipfile
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

# Our files are not compressed. One that someone has compressed may grow so much, and no more.
_MOST_GROWTH, _ANY_SIZE = 100, 1e8
_HEADERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def read_members(file: BinaryIO) -> dict[str, Any]:
    """Each array by its name. Every checksum is verified before a header is parsed."""
    size = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        if (total := sum(m.file_size for m in members)) > max(_MOST_GROWTH * size, _ANY_SIZE):
            raise ValueError(f"its {size:,} bytes would unpack to {total:,}")
        if {m.compress_type for m in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise ValueError("its compression is not NumPy's")
        return {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    with archive.open(member) as stream:
        data = stream.read(member.file_size + 1)
    header = io.BytesIO(data)
    shape, fortran, dtype = _HEADERS[npy.read_magic(header)](header)
    # Unlike np.load, this takes its size from the bytes that are there.
    values = np.frombuffer(data, dtype, offset=header.tell()).copy()
    return values.reshape(shape, order="F" if fortran else "C")
