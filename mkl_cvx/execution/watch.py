"""Deadlines and progress bars."""

import math
import sys
import time
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm


class OutOfTime(Exception):
    """A sweep met its deadline before its last tile."""


@dataclass
class Watch:
    """The deadline of a job on `time.perf_counter`, and the text that its progress bars carry."""

    deadline: float = math.inf
    note: str = ""

    @property
    def remaining(self) -> float:
        return self.deadline - time.perf_counter()


def progress(total: int, label: str, *, unit: str, show: bool = True) -> Any:
    """A bar on standard error, drawn only on a terminal and only once the job proves slow."""
    # Under pythonw there is no standard error, which tqdm would take for a terminal.
    shown = show and hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return tqdm(total=total, desc=label, unit=unit, delay=0.5, leave=False, disable=not shown)
