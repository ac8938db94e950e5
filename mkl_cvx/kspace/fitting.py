"""From points and a bank to the kernels of a space."""

from dataclasses import replace

import numpy as np

from mkl_cvx._typing import Data
from mkl_cvx.execution import Resources, spans
from mkl_cvx.kernels.bank import KernelBank, fit_copy, is_precomputed
from mkl_cvx.kernels.grams import Grams, ScaledGrams, Shifts
from mkl_cvx.kernels.grams.scaling import LazyShifts
from mkl_cvx.kspace.info import SpaceInfo


def kernels_among(
    X: Data, bank: KernelBank, resources: Resources
) -> tuple[Grams, KernelBank, bool | None]:
    """The kernels among some points, the fitted bank, and whether it was fitted on those."""
    on_sample: bool | None = True
    if hasattr(bank, "names_"):
        grams, on_sample = bank.state_.among(X)
    else:
        bank, raw = fit_copy(bank, X, 0, resources)
        grams = bank.state_.scaled(raw)
    if resources.client is not None:
        grams = _centred_at_once(grams, resources)
    return grams, bank, on_sample


def with_bank(info: SpaceInfo, bank: KernelBank, on_sample: bool | None) -> SpaceInfo:
    """Add what a bank knows about the kernels."""
    fitted = on_sample if bank.state_.has_statistics else None if is_precomputed(bank) else False
    return replace(
        info, fitted_kernels=fitted, kappa=bank.kappa_, indefinite=tuple(bank.indefinite_)
    )


def _centred_at_once(grams: Grams, resources: Resources) -> Grams:
    """Share out the shifts that are computed on first use, or every worker would do them all."""
    if not (isinstance(grams, ScaledGrams) and isinstance(grams.left, LazyShifts)):
        return grams
    p, parts = len(grams.names), spans(grams.shape[0], 128)
    executor = resources.executor(p, grams.size, [grams.raw, grams.left], grams.width)
    tables = resources.map(grams.left.at, parts, len(parts), "centring", executor)
    shifts = Shifts(np.concatenate(list(tables), axis=2))
    return ScaledGrams(grams.raw, shifts, shifts)
