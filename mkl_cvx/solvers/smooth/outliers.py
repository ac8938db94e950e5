"""A pilot that holds the largest rows. Under a steep loss, a few of them decide the optimum."""

from dataclasses import replace

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.kspace import Block
from mkl_cvx.model import Loss
from mkl_cvx.solvers.smooth.passes import Sweep


def is_heavy_tailed(loss: Loss, pilot: Block, scale: Floats) -> bool:
    """Whether the largest rows are so large, and the loss so steep, that a sample misleads."""
    sizes = _sizes(pilot, scale)
    reach = sizes.max() / (sizes.mean() or 1)
    with np.errstate(over="ignore"):
        near, far = (np.abs(loss.value(np.array([-m, m]))).max() for m in (1.0, reach))
    return bool(far > near * reach**2.5)


def with_largest_rows(pilot: Block, sweep: Sweep, scale: Floats, n_rows: int) -> Block:
    """The pilot, with its largest rows replaced by all such rows, at the price of a sweep."""
    sizes = _sizes(pilot, scale)
    least = np.quantile(sizes, 1 - 0.2 * len(pilot) / n_rows)
    parts, count = [pilot.take(np.flatnonzero(sizes <= least))], 0
    for part in sweep(lambda block: block.take(np.flatnonzero(_sizes(block, scale) > least))):
        if (count := count + len(part)) > len(pilot):
            break
        parts.append(part)
    joined = Block.join(parts)
    return replace(joined, weights=joined.weights / (joined.weights.sum() or 1))


def _sizes(block: Block, scale: Floats) -> Floats:
    sizes = np.abs(block.values) @ (1 / scale)
    return sizes if block.factors is None else sizes * np.abs(block.factors)
