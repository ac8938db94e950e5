"""Stand-ins for names that the packages below will offer."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from mkl_cvx.errors import ZeroWeightsWarning
from mkl_cvx.kernels import default_kernels
from mkl_cvx.kernels.bank import is_precomputed
from mkl_cvx.kernels.grams import read_square


@contextmanager
def zero_weights_expected() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every kernel weight is zero", ZeroWeightsWarning)
        yield


def count_kernels(bank: Any, X: Any) -> int:
    if is_precomputed(bank):
        return len(read_square(X).names)
    return len(default_kernels(X)) if bank.kernels is None else int(np.size(bank.kernels))


class Views:
    kinds: dict[str, str]
