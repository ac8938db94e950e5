"""Names of kernels, views and data sets."""

from collections import Counter
from collections.abc import Sequence


def distinct(names: Sequence[str]) -> list[str]:
    """Number the repeats among names, so that each can be a key."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        unique = name
        while unique in seen:
            seen[name] += 1
            unique = f"{name} #{seen[name]}"
        seen[unique] += 1
        result.append(unique)
    return result
