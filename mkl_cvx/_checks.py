"""Checks on arguments, with messages that name the argument."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from mkl_cvx._typing import Floats


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return a finite float in [low, high], or in (low, high) if strict."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    x = float(value)
    if math.isfinite(x) and (low < x < high if strict else low <= x <= high):
        return x
    if high < math.inf:
        wanted = f"in ({low:g}, {high:g})" if strict else f"in [{low:g}, {high:g}]"
    elif low == 0:
        wanted = "positive and finite" if strict else "non-negative and finite"
    else:
        wanted = "finite" if low == -math.inf else f"{'above' if strict else 'at least'} {low:g}"
    raise ValueError(f"{name} must be {wanted}, got {x:g}.")


def positive(name: str, value: Any) -> float:
    """Return a finite float above zero."""
    return number(name, value, 0, strict=True)


def integer(name: str, value: Any, low: int = 1) -> int:
    """Return an int that is at least ``low``."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if int(value) < low:
        raise ValueError(f"{name} must be at least {low}, got {value}.")
    return int(value)


def vector(name: str, values: Any, size: int | None = None, *, signed: bool = False) -> Floats:
    """Return a copy as a finite 1-D array, non-negative unless signed."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; fill them in.")
    try:
        array = np.array(values, dtype=float, ndmin=1)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a sequence of numbers: {error}.") from None
    if array.ndim != 1 or array.size == 0 or size not in (None, array.size):
        raise ValueError(f"{name} must have shape ({size or 'n'},), got {array.shape}.")
    bad = ~np.isfinite(array) if signed else ~np.isfinite(array) | (array < 0)
    if bad.any():
        wanted = "finite" if signed else "finite and non-negative"
        raise ValueError(f"{name} must be {wanted}, but entry {bad.argmax()} is {array[bad][0]:g}.")
    return array


def choice(name: str, value: Any, options: Collection[Any]) -> None:
    """Require one of a few fixed values."""
    if not (value is None or isinstance(value, str)) or value not in options:
        raise ValueError(f"{name} must be one of {listing(options, 12)}; got {value!r}.")


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if shown[most:] else "")
