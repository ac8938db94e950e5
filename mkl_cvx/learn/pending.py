"""Stand-ins for names that the packages below will offer."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from mkl_cvx.errors import ZeroWeightsWarning


@contextmanager
def zero_weights_expected() -> Iterator[None]:
    """Silence the solvers' warning of zero weights."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Every kernel weight is zero", ZeroWeightsWarning)
        yield
