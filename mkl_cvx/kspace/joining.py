"""The names by which spaces are matched, and what is known of their concatenation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx.data.names import distinct
from mkl_cvx.kspace.info import SpaceInfo


def default_names(p: int) -> list[str]:
    """The names of kernels that were given none."""
    return [f"K{k}" for k in range(p)]


def column_names(A: Any, names: Sequence[str] | None, p: int) -> list[str]:
    """The names of the p columns of given rows."""
    given = getattr(A, "columns", default_names(p)) if names is None else names
    if isinstance(given, str) or len(given) != p:
        raise ValueError(f"names must have one entry for each of the {p} columns of A.")
    return distinct([str(name) for name in given])


def common_names(names: Sequence[list[str]], infos: Sequence[SpaceInfo]) -> list[str]:
    """The kernels of all the spaces. Given rows without names take those of the others."""
    unnamed = [
        info.kind == "given" and own == default_names(len(own))
        for own, info in zip(names, infos, strict=True)
    ]
    first = int(np.argmin(unnamed))
    for k, own in enumerate(names):
        if len(own) != len(names[first]) or not (unnamed[k] or own == names[first]):
            raise ValueError(
                f"The spaces have different kernels: space {first} has {listing(names[first], 4)} "
                f"and space {k} has {listing(own, 4)}. Build them with the same bank, or with the "
                "same names= in the same order."
            )
    return list(names[first])


def joined_info(infos: Sequence[SpaceInfo]) -> SpaceInfo:
    """The facts about the spaces together."""
    kappas = [info.kappa for info in infos if info.kappa is not None]
    return SpaceInfo(
        n_points=max(info.n_points for info in infos),
        n_pairs=sum(info.n_pairs for info in infos),
        kappa=np.max(kappas, axis=0) if len(kappas) == len(infos) else None,
        indefinite=tuple(dict.fromkeys(name for info in infos for name in info.indefinite)),
        kind="concatenated",
        n_incomplete=max(info.n_incomplete for info in infos),
    )
