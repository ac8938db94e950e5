"""Names for the array types used throughout."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Index: TypeAlias = slice | Ints
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
# An array, a DataFrame, or a sequence of objects such as strings.
Data: TypeAlias = Any
