"""A linear SVM on many rows, by Newton's method on a smoothed hinge."""

import warnings
from typing import Any

import numpy as np
from scipy.optimize import brentq
from sklearn.exceptions import ConvergenceWarning

from mkl_cvx._typing import Floats
from mkl_cvx.execution import progress, spans

# The half-widths of the hinge's rounded corner, each with the relative gain at which to move on.
_SCHEDULE = ((1.0, 1e-2), (0.3, 1e-3), (0.1, 1e-5))
_MAX_STEPS = 200
_HESSIAN_ROWS = 20_000


def primal_svm(F: Any, signs: Floats, costs: Floats, start: Floats | None = None) -> Floats:
    """Minimise ||w||^2 / 2 + sum_i costs_i loss(signs_i (F_i.w + b)), and return (w, b).

    The loss is max(0, 1 - m), with a parabola in place of its corner where |m - 1| < 0.1.
    F, of shape (n, r), may be in single precision, and is never copied whole.
    """
    x = np.zeros(F.shape[1] + 1) if start is None else start.copy()
    with progress(len(_SCHEDULE), "SVM", unit="stage") as bar:
        for width, tol in _SCHEDULE:
            margins = signs * _values(F, x)
            for _ in range(_MAX_STEPS):
                if _newton_step(F, signs, costs, x, margins, width) <= tol:
                    break
                bar.update(0)
            else:
                message = "The SVM on the landmarks did not converge; lower C."
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
            bar.update()
    return x


def _newton_step(
    F: Any, signs: Floats, costs: Floats, x: Floats, margins: Floats, width: float
) -> float:
    """Move x and its margins in place; return the gain that was predicted, relatively."""

    def multipliers(margins: Floats) -> Floats:
        return costs * np.clip((1 + width - margins) / (2 * width), 0, 1)

    signed, w = signs * multipliers(margins), x[:-1]
    expansion = sum((signed[part].astype(F.dtype) @ F[part] for part in spans(len(F), 4096)), 0 * w)
    gradient = np.append(w - expansion, -signed.sum())
    curvature = costs * (np.abs(margins - 1) < width) / (2 * width)
    direction = -np.linalg.solve(_hessian(F, curvature), gradient)
    change = signs * _values(F, direction)

    def slope(t: float) -> float:
        penalty = (w + t * direction[:-1]) @ direction[:-1]
        return float(penalty - multipliers(margins + t * change) @ change)

    if slope(0) >= 0:
        return 0.0
    objective = w @ w / 2 + costs @ np.maximum(1 - margins, 0)
    step = 1.0 if slope(1) <= 0 else brentq(slope, 0, 1, rtol=1e-3, disp=False)
    x += step * direction
    margins += step * change
    return float(-gradient @ direction / 2 / objective)


def _values(F: Any, x: Floats) -> Floats:
    return np.asarray(F @ x[:-1].astype(F.dtype) + x[-1:], float)


def _hessian(F: Any, curvature: Floats) -> Floats:
    """From the rows at the corner; if they are many, from a sample of them."""
    rows = np.flatnonzero(curvature)
    stride = max(1, -(-len(rows) // _HESSIAN_ROWS))
    rows, H = rows[::stride], np.eye(F.shape[1] + 1)
    for part in spans(len(rows), 4096):
        block = np.hstack([F[rows[part]], np.ones((len(rows[part]), 1))])
        block *= np.sqrt(stride * curvature[rows[part]])[:, None]
        H += block.T @ block
    return H
