"""Cut ranges and matrices into pieces."""

from collections.abc import Iterator


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most ``step`` that cover [start, stop)."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def tiles(
    shape: tuple[int, int], side: int, upper: bool
) -> tuple[Iterator[tuple[slice, slice]], int]:
    """The tiles of a matrix, or just those that reach its upper triangle; and their number."""
    strips = spans(shape[0], side)
    count = len(strips) * (len(strips) + 1) // 2 if upper else len(strips) * -(-shape[1] // side)
    pieces = (
        (rows, cols)
        for rows in strips
        for cols in spans(shape[1], side, rows.start if upper else 0)
    )
    return pieces, count
