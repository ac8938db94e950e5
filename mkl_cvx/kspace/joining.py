"""What spaces must share to be concatenated, and what is known of the result."""

from collections.abc import Sequence

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx.kernels.grams import Grams
from mkl_cvx.kspace.info import SpaceInfo


def default_names(p: int) -> list[str]:
    """The names of kernels that were given none."""
    return [f"K{k}" for k in range(p)]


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


def same_points(one: Grams, other: Grams) -> bool:
    """Whether two sets of kernels agree on a few pairs, spread over all of the points."""
    if one is other or one.shape != other.shape:
        return one is other
    i = np.linspace(0, one.shape[0] - 1, min(one.shape[0], 64)).astype(np.intp)
    a, b = (grams.pairs(i, np.roll(i, 1)) for grams in (one, other))
    return bool((np.abs(a - b).max(axis=1) <= 1e-6 * np.abs(a).max(axis=1)).all())


def joined_info(infos: Sequence[SpaceInfo]) -> SpaceInfo:
    """The facts about the spaces together."""
    kappas = [info.kappa for info in infos if info.kappa is not None]
    return SpaceInfo(
        n_points=max(info.n_points for info in infos),
        n_pairs=sum(info.n_pairs for info in infos),
        kappa=np.max(kappas, axis=0) if len(kappas) == len(infos) else None,
        indefinite=tuple(dict.fromkeys(name for info in infos for name in info.indefinite)),
        kind="concatenated",
    )
