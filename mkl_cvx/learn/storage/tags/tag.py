"""How one class is stored."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tag:
    """A class, and the constructor arguments that a file holds for it, separated by spaces.

    Files outlive code, so these names never change. ``since_2`` lists those that format 1 lacks;
    the constructor must have defaults for them that mean what a format 1 file meant.
    """

    cls: Any
    fields: str = ""
    since_2: str = ""

    @property
    def names(self) -> list[str]:
        return f"{self.fields} {self.since_2}".split()
