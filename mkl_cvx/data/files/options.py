"""How to read, and what to call each option in a message."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

# The options that may differ from file to file.
PER_FILE = ("format", "sep", "decimal", "encoding", "skip_rows")


@dataclass(frozen=True)
class Options:
    """The options of `read_data`, which documents them.

    ``per_file`` maps an option to its values for single files, by their names. With ``flags``,
    messages name the options as the command line does; with ``file``, as for that file alone.
    """

    target: str | None = None
    id: Sequence[str] = ()
    groups: str | None = None
    split: str | None = None
    regression: bool = False
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    sequences: Sequence[str] = ()
    allow_missing: bool = False
    labelled_only: bool = False
    samples_across: bool | Sequence[str] = False
    header: bool | None = None
    format: str | None = None
    sep: str | None = None
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip_rows: int = 0
    per_file: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    flags: bool = False
    file: str | None = None

    def of_file(self, name: str, alone: bool) -> "Options":
        """The options for one file. A format that is forced on all leaves out the labels."""
        own = {option: values[name] for option, values in self.per_file.items() if name in values}
        common: dict[str, Any] = {"format": None} if name == "labels" else {}
        return replace(self, **(common | own), file=None if alone else name)

    def option(self, name: str, value: Any = None) -> str:
        """An option as this caller writes it: ``--decimal ,`` or ``decimal=','``."""
        file = self.file if name in PER_FILE else None
        if not self.flags:
            text = "" if value is None else repr(value)
            return f"{name}={{{file!r}: {text or '...'}}}" if file else f"{name}={text}"
        flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
        if file:
            return f"{flag} {file}={value or '...'}"
        return f"{flag} {value}" if isinstance(value, str) else flag
