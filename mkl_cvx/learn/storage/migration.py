"""What today's models have and older files lack."""

from collections import defaultdict
from typing import Any

import numpy as np

from mkl_cvx.kernels.basis import StackBasis
from mkl_cvx.kernels.grams import ScaledGrams, Shifts


def from_format_1(fitted: dict[str, Any]) -> dict[str, Any]:
    """The attributes that came with format 2, as far as a format 1 file determines them."""
    return {
        "machine_": "ovo",
        "support_": fitted["_machine"].support,
        "view_weights_": _view_shares(fitted["_combination"]),
        "method_": None,
        "solutions_": {},
        "report_": f"The ovo machine at C = {fitted['C_']:g}, from a file of format 1.",
    }


def _view_shares(kernel: Any) -> dict[str, float]:
    """Over the views in use, which are the only ones that the file names."""
    if isinstance(kernel.basis, StackBasis):
        return {"all": 1.0}
    shifts = Shifts(kernel.shifts)
    grams = ScaledGrams(kernel.basis.training(), shifts, shifts)
    sizes = np.abs(kernel.mu * grams.diagonal(np.arange(grams.shape[0])).sum(axis=1))
    shares: dict[str, float] = defaultdict(float)
    for part, size in zip(kernel.basis.kernels, sizes / (sizes.sum() or 1), strict=True):
        shares[part.view or "all"] += float(size)
    return dict(shares)
