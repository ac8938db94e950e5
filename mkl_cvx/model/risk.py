"""The risk: the weighted mean of a loss over the rows of a space."""

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.execution import Deadline
from mkl_cvx.kspace import Block, KSpace, PointSpace
from mkl_cvx.model.loss import Loss


def shifted(block: Block, products: Floats, intercept: float) -> Floats:
    """The margins a_t.mu + offset_t + s_t b, from the products a_t.mu."""
    margins = products if block.offsets is None else products + block.offsets
    return margins + intercept * block.signs if intercept and block.signs is not None else margins


def all_margins(
    space: KSpace, mu: Floats, intercept: float, deadline: Deadline | None = None
) -> tuple[Floats, Floats]:
    """The margins and the weights, in the order of `KSpace.rows`."""
    parts = space.sweeps.map_margins(
        lambda block, products: (shifted(block, products, intercept), block.weights),
        mu,
        "margins",
        deadline,
    )
    margins, weights = map(np.concatenate, zip(*parts, strict=True))
    order = space.sweeps.order()
    return margins[order], weights[order]


def risk_over(
    space: KSpace,
    loss: Loss,
    mu: Floats,
    intercept: float,
    deadline: Deadline | None = None,
    shift: float = 0.0,
) -> float:
    """The risk on every row, with a shift of all margins, by a sweep over the kernels in use."""
    if not loss.separable:  # it may couple the rows, so it sees all margins at once
        return loss.risk_value(*all_margins(space, mu, intercept, deadline))
    if not (mu.any() or intercept or shift or space.sweeps.has_offsets):
        return float(loss.value(np.zeros(1))[0])

    def risk(block: Block, products: Floats) -> float:
        return loss.risk_value(
            shifted(block, products + shift if shift else products, intercept), block.weights
        )

    return sum(space.sweeps.map_margins(risk, mu, "objective", deadline))


def check_space(space: KSpace, intercept: float = 0.0) -> None:
    """Require a space; and for an intercept, rows that have a sign to multiply it by."""
    if isinstance(space, PointSpace):
        raise TypeError("This works on pairs, so space must be a KSpace, and not a PointSpace.")
    if not isinstance(space, KSpace):
        raise TypeError("space must be a KSpace; build one with KSpace.from_data or from_grams.")
    if intercept and not space.sweeps.has_signs:
        raise ValueError(
            "An intercept adds s b to each margin, but given rows and triplets have no sign s. "
            "Use intercept=False; for given rows, a column of your own can stand in for it."
        )


def check_targets(loss: Loss, targets: Floats) -> None:
    """Require a loss for regression to be least at the margin 1, and to grow on both sides."""
    n, reach = len(targets), 1e3 * max(float(np.ptp(targets)), 1.0)
    loss, errors = loss.traced(n), (0, -1e-3, 1e-3, -reach, reach)
    with np.errstate(all="ignore"):
        best, *others = (loss.risk_value(np.full(n, 1.0 + e), np.full(n, 1 / n)) for e in errors)
    if min(others[2:]) > best and min(others) >= best - 1e-12 * abs(best):
        return
    fault = (
        "is not least at the margin 1" if min(others[2:]) > best else "ignores errors on one side"
    )
    raise ValueError(
        f"The loss {loss!r} {fault}, so it cannot fit regression targets. Use Squared(), or a loss "
        "of the margin m = 1 + f(x) - y such as abs(1 - m)."
    )
