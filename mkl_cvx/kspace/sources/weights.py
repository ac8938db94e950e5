"""Scale weights to sum to 1, whatever their range."""

import numpy as np

from mkl_cvx._typing import Floats


def unit_sum(weights: Floats, name: str) -> Floats:
    """Non-negative weights scaled to sum to 1."""
    if not (largest := weights.max()) > 0:
        raise ValueError(f"Every one of the {name} is zero; at least one must be positive.")
    scaled: Floats = weights / largest  # so that the sum cannot overflow
    return scaled / float(scaled.sum())


def divisors(same: float, different: float, balanced: bool) -> tuple[float, float]:
    """What to divide same-class and different-class weights by, given their totals."""
    if not np.isfinite(2 * (float(same) + float(different))):
        raise ValueError("The weights of the pairs overflow when added; scale them down.")
    if same + different <= 0:
        raise ValueError(
            "Every pair has weight zero; give more points or pairs a positive weight, or take a "
            "larger sample."
        )
    if balanced and min(same, different) <= 0:
        kind = "same-class" if same <= 0 else "different-class"
        raise ValueError(
            f"There is no {kind} pair of positive weight to balance; use balanced=False."
        )
    return (2 * same, 2 * different) if balanced else (same + different,) * 2


@np.errstate(over="ignore")
def totals(signs: Floats, weights: Floats) -> Floats:
    """The total weight of the same-class pairs, and of the others."""
    return np.array([weights[signs > 0].sum(), weights[signs < 0].sum()])
