"""From the options about files to what `data.files` takes."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path

from mkl_cvx._files import Ours, check_writable
from mkl_cvx.data.files import Dataset, Inputs, Options, read_dataset


def options(args: Namespace) -> Options:
    """How to read. The options have the same names on both sides."""
    given = {f.name: getattr(args, f.name) for f in fields(Options) if hasattr(args, f.name)}
    across = args.samples_across
    given["samples_across"] = across == [] or across or False
    several = isinstance(args.data, list) and len(args.data) > 1
    return Options(**given, flags=True, several=several)


def inputs(args: Namespace, data: str | None) -> Inputs:
    """The files of one data set."""
    views = {role: _named(role, getattr(args, role)) for role in ("features", "gram", "distances")}
    return Inputs(data, labels=args.labels, **views)


def training_data(args: Namespace, data: str | None) -> Dataset:
    """A data set, which must have labels."""
    return read_dataset(inputs(args, data), options(args), need_labels=True)


def check_output(output: str, ours: Ours, files: Iterable[Inputs]) -> None:
    """Before the work: refuse to write over an input, or any other file of the user's."""
    for path in (path for group in files for path in group.paths() if path.exists()):
        if Path(output).exists() and path.samefile(output):
            raise ValueError(f"--output would overwrite the input {path}; choose another name.")
    check_writable(output, ours)


def stem(path: str) -> str:
    """A short name for a file: its sheet or variable, or else its name without the endings."""
    name = Path(path)
    if not name.exists() and ":" in path.removeprefix(name.drive):
        return name.name.rpartition(":")[2]
    return Path(name.stem).stem if name.suffix in (".gz", ".bz2", ".xz", ".zip") else name.stem


def _named(role: str, items: list[str]) -> dict[str, str]:
    files = {}
    for item in items:
        name, _, path = item.partition("=")
        if "=" not in item or Path(item).exists():
            name, path = stem(item), item
        if not (name and path) or name in files:
            raise ValueError(f"--{role} takes a new name and a file, as NAME=FILE; got {item!r}.")
        files[name] = path
    return files
