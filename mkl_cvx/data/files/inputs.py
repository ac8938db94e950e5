"""The files of one data set, each in its role."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from mkl_cvx._checks import choice, listing
from mkl_cvx._files import PathLike
from mkl_cvx.data.files import formats
from mkl_cvx.data.files.options import Options
from mkl_cvx.data.files.sheet import Sheet
from mkl_cvx.data.files.source import MAIN_VIEW, Role, Source
from mkl_cvx.data.files.variables import Arrays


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
        return [formats.locate(path, Options()).path for _, _, path in self]

    def check(self, how: Options) -> None:
        """Find the mistakes that need no reading."""
        for role in ("features", "gram", "distances"):
            if not isinstance(getattr(self, role), Mapping):
                raise TypeError(f'{role} must map names to paths, such as {{"rna": "rna.csv"}}.')
        names = [name for role, name, _ in self if role != "labels"]
        if not names:
            options = ", ".join(map(how.option, ("features", "gram", "distances")))
            raise ValueError(f"Give a data file, or views with any of {options}.")
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"Two files have the name {listing(twice)}; give each view its own.")
        across = () if isinstance(how.samples_across, bool) else how.samples_across
        if unknown := [name for name in across if name not in names]:
            raise ValueError(
                f"{how.option('samples_across')} names {listing(unknown)}, but the views are "
                f"{listing(names)}."
            )
        files = [name for _, name, _ in self]
        for option, values in how.per_file.items():
            if unknown := [name for name in values if name not in files]:
                raise ValueError(
                    f"{how.option(option)} names {listing(unknown)}, but the files go by "
                    f"{listing(files)}."
                )
        for role, _, path in self:
            if not isinstance(path, str | os.PathLike):
                raise TypeError(f"{role} must give the path of a file, got {type(path).__name__}.")
            formats.locate(path, how)

    def open(self, how: Options) -> list[Source]:
        """Read every file."""
        self.check(how)
        alone = len(list(self)) == 1
        return [_open(path, role, name, how.of_file(name, alone)) for role, name, path in self]


def _open(path: PathLike, role: Role, name: str, how: Options) -> Source:
    choice(how.option("decimal"), how.decimal, (".", ","))
    file = formats.locate(path, how)
    content = formats.read(file)
    if isinstance(content, formats.Grid):
        return Sheet(file, role, name, content)
    return Arrays(file, role, name, content)
