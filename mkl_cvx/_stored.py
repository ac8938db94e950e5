"""A decorator that does nothing. This file goes when its last use has."""

from collections.abc import Callable
from typing import TypeVar

C = TypeVar("C", bound=type)


def stored(name: str, omit: tuple[str, ...] = ()) -> Callable[[C], C]:
    """Return the class as it is."""
    return lambda cls: cls
