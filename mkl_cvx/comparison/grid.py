"""The factors of a sweep: their levels and combinations, and their columns in a DataFrame."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from mkl_cvx._checks import listing

# The user's argument: each factor's values, as a list or by name.
Grid: TypeAlias = Mapping[str, Iterable[Any] | Mapping[Hashable, Any]]
# A level is what stands for a value in the results: a number, text or None.
Levels: TypeAlias = Mapping[str, Hashable]


def factors_of(grid: Grid | None) -> dict[str, dict[Hashable, Any]]:
    """For each factor, its values by their levels."""
    if grid is None:
        return {}
    if not (isinstance(grid, Mapping) and all(isinstance(name, str) for name in grid)):
        raise TypeError(f'grid must map names to values, as {{"lam": [0.1, 0.01]}}; got {grid!r}.')
    return {name: _by_level(name, values) for name, values in grid.items()}


def combinations(factors: Mapping[str, Collection[Hashable]]) -> list[Levels]:
    """Every choice of one level for each factor. With no factors there is one, the empty choice."""
    return [dict(zip(factors, levels, strict=True)) for levels in product(*factors.values())]


def labelled(
    frame: pd.DataFrame, labels: Sequence[Levels], sizes: Sequence[int] | int = 1
) -> pd.DataFrame:
    """A frame after a column for each level, where each of the labels covers so many rows.

    A column that has a factor's name gets a trailing underscore, as the chosen ``lam_`` does.
    """
    which = np.repeat(range(len(labels)), sizes)
    keys = {name: _column([own[name] for own in labels]).iloc[which] for name in labels[0]}
    columns = {f"{name}_" if name in keys else name: frame[name] for name in frame}
    return pd.DataFrame({k: v.reset_index(drop=True) for k, v in (keys | columns).items()})


def stacked(parts: Iterable[tuple[Levels, pd.DataFrame]]) -> pd.DataFrame:
    """Frames joined end to end, and labelled by their levels."""
    labels, frames = zip(*parts, strict=True)
    return labelled(pd.concat(frames), labels, [len(frame) for frame in frames])


def select(frame: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """The inverse of `labelled`: the rows at some levels, without the columns of those factors."""
    for name, level in levels.items():
        frame = frame[frame[name].isna() if level is None else frame[name] == level]
        frame = frame.drop(columns=name).rename(columns={f"{name}_": name})
    return frame.reset_index(drop=True)


def _by_level(name: str, values: Iterable[Any]) -> dict[Hashable, Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"grid[{name!r}] must be a list of values, such as [{values!r}].")
    if isinstance(values, Mapping):
        pairs = [(_level(key), value) for key, value in values.items()]
    else:
        pairs = [(_level(value), _plain(value)) for value in values]
    if not pairs or len(dict(pairs)) < len(pairs):
        raise ValueError(
            f"grid[{name!r}] must have values that differ, got [{listing(k for k, _ in pairs)}]. "
            "Values that print alike can be named, as {name: value}."
        )
    return dict(pairs)


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _level(value: object) -> Hashable:
    value = _plain(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__name__", None) or " ".join(repr(value).split())


def _column(levels: Sequence[Hashable]) -> pd.Series:
    """Pandas would turn [1000, None] into floats."""
    return pd.Series(levels, dtype=object if None in levels else None)
