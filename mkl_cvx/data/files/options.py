"""How to read, and what to call each option in a message."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Options:
    """The options of `read_data`, which documents them.

    With ``flags``, messages name the options as the command line does.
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
    flags: bool = False

    def option(self, name: str, value: Any = None) -> str:
        """An option as this caller writes it: ``--decimal ,`` or ``decimal=','``."""
        if not self.flags:
            return f"{name}={'' if value is None else repr(value)}"
        flag = f"--{'no-' if value is False else ''}{name.replace('_', '-')}"
        return f"{flag} {value}" if isinstance(value, str) else flag
