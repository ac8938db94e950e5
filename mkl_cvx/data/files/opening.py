"""Open the files of a data set, and see that every option has been applied to one of them."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx.data.files import formats
from mkl_cvx.data.files.arrays import Arrays
from mkl_cvx.data.files.formats.content import File
from mkl_cvx.data.files.grid import Grid
from mkl_cvx.data.files.indexed import Indexed
from mkl_cvx.data.files.labels import Labels
from mkl_cvx.data.files.names import selected
from mkl_cvx.data.files.options import PER_FILE, Inputs, Options
from mkl_cvx.data.files.sheet import Sheet
from mkl_cvx.data.files.source import Source

# Where each option applies, for the message.
_APPLIES = {
    "format": "files, and not bundled sets",
    "sep": "delimited text",
    "decimal": "delimited text and workbooks",
    "skip_rows": "delimited text and workbooks",
    "header": "delimited text and workbooks",
    "encoding": "text and R's files",
    "drop_rows": "tables",
    "samples_across": "features, but not in ARFF or LIBSVM's format, and labels that it names",
}


def open_files(inputs: Inputs, how: Options, training: bool) -> list[Source]:
    """Read every file. The labels come last."""
    inputs.check(how)
    alone = len(list(inputs)) == 1
    files = [
        formats.locate(path, how.of_file(name, alone), role, name, training)
        for role, name, path in inputs
    ]
    # In training, the labels say which columns are samples, so their file is read before those.
    found: dict[str, Source] = {}
    listed: Collection[str] = ()
    for file in sorted(files, key=lambda file: (file.role != "labels", file.across)):
        source = found[file.role + file.name] = _open(file, listed)
        has_labels = file.role == "labels" or selected([how.target or ""], source.columns)
        if training and has_labels and source.ids is not None and not len(listed):
            listed = source.ids
    return [found[file.role + file.name] for file in files]


def _open(file: File, listed: Collection[str]) -> Source:
    content = formats.read(file)
    if isinstance(content, Grid):
        return Sheet(file, content, None, listed)
    if content.omits_zeros:
        return Indexed(file, content)
    values = dict(content.values)
    chosen = content.data or file.part or (next(iter(values)) if len(values) == 1 else "")
    if not isinstance(values.get(chosen), pd.DataFrame):
        return Arrays(file, content)
    grid = replace(Grid.of_frame(values.pop(chosen)), target=content.target)
    return Sheet(file, grid, values, listed)


def refuse_unused_options(sources: list[Source], how: Options, names: Collection[str] = ()) -> None:
    """An option must apply to each file that it names, or else to some file.

    ``names`` are those by which the options know the files, if not their own.
    """
    files = dict(zip(names or [s.name for s in sources], sources, strict=True))
    across = () if isinstance(how.samples_across, bool) else how.samples_across
    named = {"samples_across": across, **how.per_file}
    for option in () if how.several else (*PER_FILE, "header", "samples_across"):
        idle = [name for name, source in files.items() if option not in source.file.used]
        value, default = getattr(how, option), getattr(Options, option)
        everywhere = value not in (default, []) and len(idle) == len(files) and not how.test
        if ignoring := idle if everywhere else [k for k in idle if k in named.get(option, ())]:
            raise ValueError(
                f"{how.option(option)} does not apply to {listing(str(files[k]) for k in ignoring)}"
                f"; it is for {_APPLIES[option]}. Leave it out."
            )


def refuse_unused_names(sources: list[Source], labels: Labels | None, how: Options) -> None:
    """Each name in an option must have picked a column that it can apply to."""
    used = {option for source in sources for option in source.file.used}
    for option in ("drop", "categorical", "numeric", "sequences"):
        if unknown := [name for name in getattr(how, option) if f"{option}={name}" not in used]:
            columns = dict.fromkeys(name for source in sources for name in source.columns)
            raise ValueError(
                f"{how.option(option)} names {listing(unknown)}, which is no feature of a table. "
                + (f"The columns are {listing(columns, 40)}." if columns else "Leave it out.")
            )
    if labels and how.target and not how.several:
        names = [c.name for c in (*labels.source.targets, *(own for _, own, _ in labels.repeats))]
        if not selected([how.target, *how.target.split(",")], names):
            raise ValueError(
                f"{how.option('target')} names {how.target!r}, but the labels of {labels.source} "
                f"are {listing(names)}. Leave it out."
            )
