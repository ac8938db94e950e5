"""Finished runs on disk: one JSON file each, named by everything that determines it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mkl_cvx._files import write_text
from mkl_cvx.comparison.fingerprints import ENVIRONMENT, fingerprint

Record = dict[str, Any]


@dataclass(frozen=True)
class Store:
    """A folder of records. A key of None stands for a run that cannot be kept."""

    folder: Path | None
    environment: str = ENVIRONMENT

    def get(self, key: str | None) -> Record | None:
        """The record of a finished run, if there is an intact one."""
        if self.folder is None or key is None:
            return None
        try:
            record = json.loads((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return record if isinstance(record, dict) and self._is_sound(record) else None

    def put(self, key: str | None, record: Record) -> None:
        """Keep a run, unless this machine of a cluster cannot see the folder."""
        if self.folder is None or key is None or not self.folder.is_dir():
            return
        if self._is_sound(record) and self.get(key) is None:
            write_text(self.folder / f"{key}.json", json.dumps(record, default=str))

    def _is_sound(self, record: Record) -> bool:
        # A worker may have loaded other source or libraries than the process that made the keys.
        return "error" not in record and record.get("environment") == self.environment


@dataclass
class Keys:
    """Makes the keys of runs from their parts, and notes which parts lack a user's key."""

    given: str | Mapping[str, str] | None
    enabled: bool
    lacking: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not (self.given is None or isinstance(self.given, str | Mapping)):
            raise TypeError(
                f'cache_key must be text, such as "v1", or map names to text; got {self.given!r}.'
            )

    def part(self, name: str, value: Any) -> str | None:
        """The hash of a method, a data set or an argument; None if nothing vouches for it."""
        if not self.enabled:
            return None
        digest, has_user_code = fingerprint(value)
        key = self.given.get(name) if isinstance(self.given, Mapping) else self.given
        if not has_user_code:
            return digest
        if key is None:
            self.lacking.append(name)
            return None
        return fingerprint((digest, name, key)).digest

    def run(self, parts: list[str | None], *split: Any) -> str | None:
        """The key of one run."""
        return None if None in parts else fingerprint((ENVIRONMENT, parts, split)).digest

    def notice(self) -> str:
        """How to have the other runs kept too."""
        example = dict.fromkeys(self.lacking, "v1")
        return (
            f"Runs that involve your own code ({', '.join(map(str, example))}) are not kept in "
            "cache_dir, because no hash can tell when it changes. To keep them, pass "
            f"cache_key={example!r}, and change a key whenever that code or what it reads changes."
        )
