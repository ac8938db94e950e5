"""The formats that one call to a library reads."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.io import mminfo, mmread
from sklearn import datasets

from mkl_cvx.data.files.formats.content import File, Grid, Variables

_INTEGER = rb"[-+]?\d++"
_REAL = rb"[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?)"


def read_bundled(file: File) -> Variables:
    """One of the small sets that scikit-learn ships, with its classes by name."""
    bunch = getattr(datasets, f"load_{file}")(as_frame=True)
    return Variables({"X": bunch.data, "target": bunch.target_names[bunch.target]}, "target", "X")


def read_parquet(file: File) -> Grid:
    """A table with typed columns. An index that pandas saved names the rows."""
    from pyarrow import parquet

    with parquet.ParquetFile(file.path) as stored:
        groups = map(stored.metadata.row_group, range(stored.num_row_groups))
        file.check_shape(stored.metadata.num_rows, stored.metadata.num_columns)
        file.check_shape(sum(group.total_byte_size for group in groups) // 8)
        frame = stored.read().to_pandas(date_as_object=False, integer_object_nulls=True)
        declared = (stored.schema_arrow.pandas_metadata or {}).get("columns", ())
    # Arrow restores categories only if they are text.
    categorical = {column["name"] for column in declared if column["pandas_type"] == "categorical"}
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column)
        if kind in ("mixed", "unknown-array"):  # lists or records, which no kernel reads
            frame[name] = column.map(str, na_action="ignore")
        elif kind in ("string", "interval", "period") or str(name) in categorical:
            frame[name] = column.astype("category")
    return Grid.of_frame(frame)


def read_matrix_market(file: File) -> Variables:
    """One matrix, sparse if the file lists coordinates."""
    content = file.unpacked()
    n, d, entries, form, kind, _ = mminfo(io.BytesIO(content))
    file.check_shape(*((n, d) if form == "array" else (n + d + 2 * entries,)))
    # SciPy reads a number as far as it can and ignores the rest of the line, so 3,5 would be 3.
    values = {"pattern": [], "integer": [_INTEGER], "complex": [_REAL] * 2}.get(kind, [_REAL])
    entry = rb"[ \t]++".join([_INTEGER] * 2 * (form != "array") + values)
    valid = re.match(
        rb"(?:\s*%.*)*+\s*.*(?:\s*+" + entry + rb"[ \t\r]*+$)*+\s*", content, re.I | re.M
    )
    if valid and (end := valid.end()) < len(content):
        line, text = content.count(b"\n", 0, end) + 1, content[end : end + 60].splitlines()[0]
        raise ValueError(
            f"{file}, line {line}: {text.decode(errors='replace')!r} is no entry of this {kind} "
            "matrix. Write one on each line, with numbers such as 3.5 or 1.5e+02."
        )
    return Variables({"X": mmread(io.BytesIO(content), spmatrix=False)})


def read_npy(file: File) -> Variables:
    """One array, which stays on disk until it is used."""
    try:
        return Variables({"array": np.lib.format.open_memmap(file.path, mode="r")})
    except ValueError as error:
        raise _not_plain(file, error) from None


def read_npz(file: File) -> Variables:
    """Named arrays, or a SciPy sparse matrix."""
    file.check_shape(unzipped_size(file) // 8)
    with np.load(file.path, allow_pickle=False) as arrays:
        try:
            if not {"format", "shape", "data"} <= set(arrays):
                return Variables(dict(arrays))
        except ValueError as error:
            raise _not_plain(file, error) from None
    matrix = sparse.load_npz(file.path)
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    return Variables({"X": matrix})


def unzipped_size(file: File) -> int:
    """The bytes that the members of a zip archive hold."""
    with zipfile.ZipFile(file.path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _not_plain(file: File, error: ValueError) -> ValueError:
    return ValueError(
        f"{file.path} is not a readable NumPy file ({error}); write it with np.save or np.savez, "
        "without object arrays."
    )
