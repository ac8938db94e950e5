"""The sizes past which a job is refused."""

import math

from mkl_cvx.errors import TooLargeError

DEFAULT_MEMORY = 1e9
DEFAULT_MAX_WORK = 2e11
MAX_DENSE_BYTES = 8e9


def check_work(values: float, limit: float = DEFAULT_MAX_WORK) -> None:
    """Refuse a sweep over more kernel values than the limit."""
    if values > limit:
        raise TooLargeError(
            f"One pass needs {values:.3g} kernel values, about {values / 2e10:,.0f} minutes of one "
            f"core; the limit is {limit:.3g}. Sample the pairs with space.sample(1_000_000), use "
            "fewer points or kernels, raise max_work=, or run on a cluster with client=."
        )


def check_dense(shape: tuple[int, ...]) -> None:
    """Refuse to build an array of kernel values past the limit."""
    if (needed := 8 * math.prod(shape)) > MAX_DENSE_BYTES:
        raise TooLargeError(
            f"{' x '.join(f'{n:,}' for n in shape)} kernel values need {needed / 1e9:,.1f} GB of "
            f"memory; the limit is {MAX_DENSE_BYTES / 1e9:g} GB. Use fewer points or kernels."
        )
