"""MATLAB's MAT files: up to version 7 through SciPy, and 7.3, which is HDF5, through h5py."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat, whosmat

from mkl_cvx.data.files.formats.content import File, Matrix, Variable, Variables

_HDF5 = b"\x89HDF\r\n\x1a\n"


def read(file: File) -> Variables:
    """The variables, with MATLAB's order of axes. Objects are left out.

    So are structs, unless one is all that the file holds; its fields are then the variables.
    """
    with file.path.open("rb") as stream:
        start = stream.read(520)
    if _HDF5 in (start[:8], start[512:]):  # MATLAB puts a header of its own first
        import h5py

        with h5py.File(file.path, "r") as root:
            values = {name: _from_hdf5(file, node) for name, node in _hdf5_variables(root).items()}
    else:
        values = {name: _from_scipy(value) for name, value in _scipy_variables(file).items()}
    return Variables({name: value for name, value in values.items() if value is not None})


def _scipy_variables(file: File) -> dict[str, Matrix]:
    for _, shape, kind in whosmat(file.path):
        if kind not in ("sparse", "logical"):  # a logical matrix may be sparse too
            file.check_shape(*shape)
    found = {name: value for name, value in loadmat(file.path).items() if name[0] != "_"}
    match list(found.values()):
        case [struct] if struct.dtype.names and struct.size == 1:
            return dict(zip(struct.dtype.names, struct.item(), strict=True))
    return found


def _hdf5_variables(root: Any) -> dict[str, Any]:
    found = {name: root[name] for name in root if name[0] != "#"}
    match list(found.values()):
        case [struct] if "MATLAB_sparse" not in struct.attrs and isinstance(struct, Mapping):
            return dict(struct)
    return found


def _from_scipy(value: Matrix) -> Variable | None:
    if sparse.issparse(value):
        return value
    if value.dtype.names:
        return None
    if value.dtype == object:
        return _cell([_from_scipy(item) for item in value.ravel(order="F")])
    return np.strings.strip(value) if value.dtype.kind == "U" else value  # MATLAB pads text


def _from_hdf5(file: File, node: Any) -> Variable | None:
    """HDF5 lists the axes in the reverse of MATLAB's order."""
    if "MATLAB_sparse" in node.attrs:
        starts = node["jc"][()]
        entries = (node.get("data", [])[:], node.get("ir", [])[:], starts)
        matrix = sparse.csc_array(entries, (int(node.attrs["MATLAB_sparse"]), len(starts) - 1))
        matrix.check_format()
        return matrix
    if isinstance(node, Mapping) or "MATLAB_object_decode" in node.attrs:
        return None
    if "MATLAB_empty" in node.attrs:
        return np.empty((0, 0))
    file.check_shape(*node.shape)
    value = np.asarray(node[()])
    if value.dtype == object:  # references to the cells
        return _cell([_from_hdf5(file, node.file[reference]) for reference in value.ravel()])
    if node.attrs.get("MATLAB_class") in (b"char", "char"):
        rows = (row.astype("<u2").tobytes().decode("utf-16-le") for row in value.T)
        return np.array([row.strip(" \0") for row in rows])
    if value.dtype.kind == "f" and 1 in value.shape and (np.abs(value) < 2**31).all():
        return value.T if (value % 1).any() else value.T.astype(int)  # as SciPy gives labels
    return value.T


def _cell(items: list[Variable | None]) -> Variable | None:
    """A cell array of single words or numbers is a vector, in which '' and [] are blanks."""
    known = [item for item in items if item is not None]
    if not items or len(known) < len(items):
        return None
    single = [item for item in known if isinstance(item, np.ndarray) and item.size <= 1]
    if len(single) < len(known):
        return known
    blank = "" if any(item.size and item.dtype.kind == "U" for item in single) else np.nan
    return np.array([item.item() if item.size else blank for item in single])
