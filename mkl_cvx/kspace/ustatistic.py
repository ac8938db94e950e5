"""An interval for the true pair risk, from the variance of a U-statistic."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import stdtrit

from mkl_cvx._checks import number
from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace.base_kernels import FEWEST_UNITS
from mkl_cvx.kspace.block import Block
from mkl_cvx.kspace.info import SpaceInfo
from mkl_cvx.kspace.space import KSpace

_SEEN = (
    "held_out has the very points that the weights were learned from, on which the risk is too "
    "low. Keep some points out of the solve, and pass a space of those, with a bank that was "
    "fitted on the training points."
)


def risk_interval(
    held_out: KSpace,
    loss: Callable[[Floats], Floats],
    mu: Floats,
    intercept: float,
    level: float,
    trained_on: SpaceInfo,
) -> tuple[float, float]:
    """R -+ t se, for the mean loss R = sum_t c_t l_t of fixed weights on fresh points.

    Pairs share points, so the variance is that of the projection on single points: the sum over
    points, or over groups, of phi^2, where phi adds up c_t (l_t - R) over a point's pairs. For all
    pairs of n points, se is 2 sd(h) / sqrt(n), with h a point's mean loss. The jackknife's factor
    and Student's t, with Satterthwaite's degrees of freedom, allow for few or skewed terms.
    """
    level, info = number("level", level, 0, 1, strict=True), held_out.info
    _check_rows(held_out)
    if has_training_points(held_out, trained_on):
        raise ValueError(_SEEN)
    units = held_out.kernels.units()
    work = partial(_sums, loss, intercept, units, info.balanced)
    parts = held_out.sweeps.map_margins(work, mu, "risk")
    weights, losses = sum(parts, np.zeros((2, 2, len(units))))
    risk = float(losses.sum() / 2)  # each pair was added for both of its points
    counted = weights.sum(axis=0) > 0
    if (n := int(counted.sum())) < FEWEST_UNITS:
        raise ValueError(
            f"An interval needs at least {FEWEST_UNITS} independent points or groups, and "
            f"held_out has {n}. Hold out more."
        )
    # A balanced risk is the mean of two means, one for each sign.
    kinds = weights.sum(axis=1) > 0
    means = losses[kinds].sum(axis=1) / weights[kinds].sum(axis=1)
    squares = (losses[kinds] - means[:, None] * weights[kinds]).sum(axis=0)[counted] ** 2
    if not squares.any():
        return risk, risk
    error = math.sqrt(squares.sum() * n * (n - 1)) / (n - 2)
    freedom = 2 * n / max(float(np.var(squares / squares.mean())), 2 * n / (n - 1))
    half = float(stdtrit(freedom, (1 + level) / 2)) * error
    return max(risk - half, 0.0 if losses.min() >= 0 else -math.inf), risk + half


def _check_rows(held_out: KSpace) -> None:
    info = held_out.info
    if info.kind != "pairs" or info.neighbors or info.links or info.diagonal:
        raise ValueError(
            "The true risk is a mean over random pairs of distinct points, so held_out needs all "
            f"pairs of the fresh points or a sample of them; it has {info}."
        )
    if held_out.kernels.own_bank:
        raise ValueError(
            "The kernels of held_out were centred and scaled on its own points, so they are those "
            "of the solve only if the points are. Fit a bank on the training points, "
            "bank = KernelBank(...).fit(X), and pass it to from_data for both spaces."
        )


def has_training_points(held_out: KSpace, trained_on: SpaceInfo) -> bool:
    """Whether a space has more of the points of a solve than chance would explain."""
    kernels, mark = held_out.kernels, trained_on._fingerprint
    if mark is not None and len((lookup := mark.lookup()).values):
        matches = np.concatenate(
            list(held_out.sweeps.map_margins(lookup.matches, mark.mu, "overlap"))
        )
        if lookup.overlaps(matches, held_out.n_points):
            return True
    if kernels.bank is None or kernels.X is None or trained_on.subset or held_out.info.subset:
        return False
    # A bank that was fitted on both parts, and so on more points, tells nothing.
    n = len(kernels.bank.state_.basis.points)
    tells = n == trained_on.n_points or (n == held_out.n_points and held_out.info.fitted_kernels)
    return bool(tells and kernels.bank.state_.repeats(kernels.X))


def _sums(
    loss: Callable[[Floats], Floats],
    intercept: float,
    units: Ints,
    by_sign: bool,
    block: Block,
    products: Floats,
) -> Floats:
    """Each unit's sum of c_t and of c_t l_t, for each sign if ``by_sign``: shape (2, 2, n)."""
    assert block.signs is not None
    n, counted = len(units), block.weights > 0
    margins = products + intercept * block.signs + (0 if block.offsets is None else block.offsets)
    sums = np.zeros((2, 2 * n))
    if counted.any():
        weights = block.weights[counted]
        columns = (weights, weights * loss(margins[counted]))
        for points in block.points:
            bins = units[points[counted]] + n * (by_sign & (block.signs[counted] < 0))
            sums += [np.bincount(bins, column, 2 * n) for column in columns]
    return sums.reshape(2, 2, n)
