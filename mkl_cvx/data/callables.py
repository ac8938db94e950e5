"""The one probe of whether a user's function takes many points at once, or one at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import issparse

from mkl_cvx._typing import Data, Floats
from mkl_cvx.data.tables import count_points, take_points


def takes_many(function: Callable[..., Any], *groups: Data) -> bool:
    """Call a function once on groups of points, to see whether it is vectorised.

    It is if it returns one value for each point of one group, or a matrix with one value for each
    pair from two groups. Any other shape, and any exception, means that it takes single points.

    A kernel cannot depend on the other points of a group. So a function of two groups that also
    returns a number for their first points takes single points, unless the two answers agree:
    ``x @ z.T / norm(x) / norm(z)`` is not a matrix function, though it returns a matrix. If the
    points are objects, such as graphs, that number decides, and the function never sees a group.
    """
    one = _attempt(function, *(take_points(g, 0) for g in groups)) if len(groups) == 2 else None
    number = None if one is None or one.ndim > 0 else float(one)
    if number is not None and groups[0].ndim == 1 and groups[0].dtype == object:
        return False
    many = _attempt(function, *groups)
    if many is None or many.shape != tuple(map(count_points, groups)):
        return False
    return number is None or bool(abs(number - many[0, 0]) <= 1e-6 * abs(number))


def on_points(function: Callable[[Any], Any], X: Data, vectorized: bool | None = None) -> Any:
    """A function's value at each point of X. ``vectorized`` skips the probe, `takes_many`."""
    n = count_points(X)
    if vectorized is None:
        # On a square table, a function of one point can return n values by accident.
        square = n > 1 and getattr(X, "shape", ())[1:2] == (n,)
        vectorized = takes_many(function, take_points(X, slice(-1)) if square else X)
    return function(X) if vectorized else [function(take_points(X, i)) for i in range(n)]


def _attempt(function: Callable[..., Any], *arguments: Data) -> Floats | None:
    try:
        with np.errstate(all="ignore"):
            values = function(*arguments)
            return np.asarray(values.toarray() if issparse(values) else values, dtype=float)
    except Exception:  # a real fault is raised again when the function is put to use
        return None
