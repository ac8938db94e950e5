"""Kernel weights that know their names."""

from typing import Any

import numpy as np

from mkl_cvx._typing import Floats

_SHOWN = 15


class Weights(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of shape (p,) that can also be indexed by kernel name.

    Whatever is computed from it is a plain array.
    """

    names: list[str]

    def __new__(cls, values: Floats, names: list[str]) -> "Weights":
        weights = np.array(values, dtype=float).view(cls)
        weights.names = list(names)
        return weights

    def __array_finalize__(self, source: Any) -> None:
        self.names = []  # a copy may be reordered, so names do not follow it

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return self.to_dict()[key] if isinstance(key, str) else np.asarray(self)[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (np.asarray(self), self.names)

    def copy(self, order: Any = "C") -> "Weights":
        return Weights(self, self.names)

    __deepcopy__ = __copy__ = copy

    def to_dict(self) -> dict[str, float]:
        """The weight of each kernel, by name."""
        return dict(zip(self.names, self.tolist(), strict=True))

    def __repr__(self) -> str:
        if not self.names:
            return repr(np.asarray(self))
        used = sorted(
            ((w, name) for name, w in self.to_dict().items() if w), key=lambda item: -abs(item[0])
        )
        lines = [f"{len(used)} of {len(self)} kernels in use"]
        lines += [f"  {w:<10.4g}  {name}" for w, name in used[:_SHOWN]]
        return "\n".join(lines + [f"  and {len(used) - _SHOWN} smaller"] * (len(used) > _SHOWN))

    __str__ = __repr__
