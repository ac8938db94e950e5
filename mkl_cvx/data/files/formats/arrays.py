"""NumPy's .npy and .npz, and the .npz of a SciPy sparse matrix."""

import zipfile

import numpy as np
from scipy import sparse

from mkl_cvx.data.files.formats.content import File, Variables
from mkl_cvx.execution import check_dense


def read_npy(file: File) -> Variables:
    """One array, which stays on disk until it is used."""
    try:
        return Variables({"array": np.lib.format.open_memmap(file.path, mode="r")})
    except Exception as error:  # a damaged header can raise almost anything
        raise _unreadable(file, error, "np.save") from None


def read_npz(file: File) -> Variables:
    """Named arrays."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile:
        raise _unreadable(file, "it is not a complete archive", "np.savez") from None
    check_dense((size // 8,))
    try:
        with np.load(file.path, allow_pickle=False) as arrays:
            if not {"format", "shape", "data"} <= set(arrays):
                return Variables(dict(arrays))
        matrix = sparse.load_npz(file.path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return Variables({"X": matrix})
    except Exception as error:
        raise _unreadable(file, error, "np.savez") from None


def _unreadable(file: File, cause: object, writer: str) -> ValueError:
    return ValueError(
        f"{file.path} is not a readable NumPy file ({cause}); "
        f"write it with {writer}, without object arrays."
    )
