"""Which files to read and how, and what to call each option in a message."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from mkl_cvx._checks import choice, integer, listing
from mkl_cvx._files import PathLike

Role = Literal["data", "features", "gram", "distances", "labels"]
MATRICES = ("gram", "distances")
# The name of the main file, and of its view where it is one among others.
MAIN_VIEW = "table"
# The options that may differ from file to file.
PER_FILE = ("format", "sep", "decimal", "encoding", "skip_rows", "drop_rows")


@dataclass(frozen=True)
class Options:
    """The options of `read_data`, which documents them.

    ``per_file`` maps an option to its values for single files, by their names. With ``flags``,
    messages name the options as the command line does; with ``file``, as for that file alone.
    ``several`` data sets share the options, so some may not apply to this one.

    For new points, the model adds its ``classes``, the ``annotation`` that stood among its samples,
    and patterns for the columns to read ``as_text``.
    """

    target: str | None = None
    id: Sequence[str] = ()
    groups: str | None = None
    split: str | None = None
    test: object = None
    regression: bool = False
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    sequences: Sequence[str] = ()
    allow_missing: bool = False
    drop_missing: bool = False
    labelled_only: bool = False
    samples_across: bool | Sequence[str] = False
    header: bool | None = None
    format: str | None = None
    sep: str | None = None
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip_rows: int = 0
    drop_rows: Sequence[int] = ()
    per_file: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    flags: bool = False
    file: str | None = None
    several: bool = False
    classes: Sequence[str] = ()
    annotation: Sequence[str] = ()
    as_text: Sequence[str] = ()

    @property
    def missing(self) -> str:
        """What becomes of a sample that lacks a view, as `Views` takes it."""
        return "drop" if self.drop_missing else "allow" if self.allow_missing else "error"

    def check(self) -> None:
        """Refuse values that no file could be read with."""
        choice(self.option("decimal"), self.decimal, (".", ","))
        integer(self.option("skip_rows"), self.skip_rows, 0)
        if not isinstance(self.drop_rows, list | tuple | range):
            raise TypeError(f"drop_rows must list row numbers, as [2]; got {self.drop_rows!r}.")
        for row in self.drop_rows:
            integer(self.option("drop_rows"), row)

    def of_file(self, name: str, alone: bool) -> "Options":
        """The options for one file. A format that is forced on all leaves out the labels."""
        own = {option: values[name] for option, values in self.per_file.items() if name in values}
        common: dict[str, Any] = {"format": None} if name == "labels" else {}
        return replace(self, **(common | own), file=self.file if alone else name)

    def option(self, name: str, value: object = None) -> str:
        """An option as this caller writes it: ``--decimal ,`` or ``decimal=','``."""
        file = self.file if name in PER_FILE else None
        if not self.flags:
            text = "" if value is None else repr(value)
            return f"{name}={{{file!r}: {text or '...'}}}" if file else f"{name}={text}"
        flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        if file:
            return f"{flag} {file}={'...' if value is None else text}"
        return flag if isinstance(value, bool | None) else f"{flag} {text}"

    def if_missing(self) -> str:
        """The remedies for a sample that lacks a view."""
        return (
            f"To let a sample lack a view, use {self.option('allow_missing', True)}; to keep only "
            f"the samples that every view has, {self.option('drop_missing', True)}."
        )


@dataclass(frozen=True)
class Inputs:
    """The paths that `read_data` takes."""

    data: PathLike | None = None
    features: Mapping[str, PathLike] = field(default_factory=dict)
    gram: Mapping[str, PathLike] = field(default_factory=dict)
    distances: Mapping[str, PathLike] = field(default_factory=dict)
    labels: PathLike | None = None

    def __iter__(self) -> Iterator[tuple[Role, str, PathLike]]:
        """The role, the view's name and the path of each file; the labels come last."""
        if self.data is not None:
            yield "data", MAIN_VIEW, self.data
        yield from (("features", name, path) for name, path in self.features.items())
        yield from (("gram", name, path) for name, path in self.gram.items())
        yield from (("distances", name, path) for name, path in self.distances.items())
        if self.labels is not None:
            yield "labels", "labels", self.labels

    def paths(self) -> list[Path]:
        """The files, without the names of sheets or variables."""
        return [split_name(name)[0] for _, _, name in self]

    def check(self, how: Options) -> None:
        """Find the mistakes that need no reading."""
        for role in ("features", "gram", "distances"):
            if not isinstance(getattr(self, role), Mapping):
                raise TypeError(f'{role} must map names to paths, such as {{"rna": "rna.csv"}}.')
        for role, _, path in self:
            if not isinstance(path, str | os.PathLike):
                raise TypeError(f"{role} must give the path of a file, got {type(path).__name__}.")
        views = [name for role, name, _ in self if role != "labels"]
        if not views:
            options = ", ".join(map(how.option, ("features", "gram", "distances")))
            raise ValueError(f"Give a data file, or views with any of {options}.")
        if twice := {name for name in views if views.count(name) > 1}:
            raise ValueError(f"Two files have the name {listing(twice)}; give each view its own.")
        if how.allow_missing and how.drop_missing:
            raise ValueError(f"Choose one of the two. {how.if_missing()}")
        across = () if isinstance(how.samples_across, bool) else how.samples_across
        files = [name for _, name, _ in self] + ["test"] * (how.test is not None)
        for option, names in {"samples_across": across, **how.per_file}.items():
            if unknown := [name for name in names if name not in files]:
                raise ValueError(
                    f"{how.option(option)} names {listing(unknown)}, but the files go by "
                    f"{listing(files)}."
                )


def split_name(name: PathLike) -> tuple[Path, str | None]:
    """The path in FILE or FILE:PART, and the part, which may hold colons itself."""
    text = str(name)
    if not os.path.exists(text):
        for colon in (k for k, letter in enumerate(text[:-1]) if letter == ":"):
            if os.path.isfile(text[:colon]):
                return Path(text[:colon]), text[colon + 1 :]
    return Path(name), None
