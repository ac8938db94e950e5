"""What the bootstrap and the permutation test share: the space, the views, and many solves."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from mkl_cvx._typing import Ints
from mkl_cvx.data.groups import group_labels, joined
from mkl_cvx.data.matching import check_index
from mkl_cvx.execution import progress, serial_blas, spans
from mkl_cvx.kspace import KSpace, PointSpace
from mkl_cvx.kspace.selected import positions
from mkl_cvx.solvers import quiet_solves
from mkl_cvx.solvers.problem import Space

R = TypeVar("R")

# Each view's kernels, by name or by position.
KernelsByView: TypeAlias = Mapping[str, Sequence[str | int]]

# A worker is sent the space once for so many solves.
_TASK = 10


def prepared(
    space: Space, groups: ArrayLike | None, views: KernelsByView | None
) -> tuple[Space, Ints]:
    """The space with these views, its kernels computed once; and the `units` of these groups."""
    if not isinstance(space, KSpace | PointSpace):
        raise TypeError(f"space must be a KSpace or a PointSpace, got {type(space).__name__}.")
    info = space.info
    if info.kind not in ("pairs", "points") or info.neighbors:
        why = {
            "given": "given rows do not say which points they come from",
            "concatenated": "its parts may share points or not",
        }.get(info.kind, "other points would have chosen other rows")
        raise ValueError(
            f"A space of {info} cannot be resampled: {why}. Use all pairs of one set of points, "
            "a sample of them, or links."
        )
    kernels = space.kernels
    check_index(kernels.X, groups, "groups")
    if views is not None:
        kernels = replace(kernels, views=_positions(views, kernels.names), separate=True)
    if isinstance(space, PointSpace) or 4 * info.n_pairs >= kernels.n_points**2:
        kernels = replace(kernels, grams=kernels.grams.stored(space.resources.memory / 2))
    codes = kernels.groups
    if groups is not None:
        given = group_labels(groups, kernels.n_points)
        codes = joined(given, codes) if given.has_duplicates else None
    return space.with_kernels(kernels), replace(kernels, groups=codes).units()


def _positions(views: KernelsByView, names: list[str]) -> dict[str, list[int]]:
    if not isinstance(views, Mapping) or not views:
        raise TypeError('views must map names to kernels, such as {"rna": [0, 1], "dna": [2]}.')
    found = {view: positions(own, names, f"views[{view!r}]") for view, own in views.items()}
    return {view: np.unique(own).tolist() for view, own in found.items()}


def repeat(
    solve_one: Callable[[np.random.Generator], R],
    seeds: Sequence[int],
    label: str,
    n_jobs: int | None,
) -> list[R]:
    """A result for each seed, in order."""
    results: list[R] = []
    tasks = (delayed(_task)(solve_one, seeds[part]) for part in spans(len(seeds), _TASK))
    with progress(len(seeds), label, unit="solve") as bar:
        for found in Parallel(n_jobs, return_as="generator")(tasks):
            results += found
            bar.update(len(found))
    return results


def _task(solve_one: Callable[[np.random.Generator], R], seeds: Sequence[int]) -> list[R]:
    """On one thread of BLAS, whose rounding is then the same in every process."""
    with serial_blas(), quiet_solves():
        return [solve_one(np.random.default_rng(seed)) for seed in seeds]


def seeds(rng: np.random.Generator, count: int) -> list[int]:
    """One for each solve, so that no result depends on where it runs."""
    return [int(seed) for seed in rng.integers(2**63, size=count)]


def warn_unproved(count: int, total: int, consequence: str) -> None:
    """Say once how many solves missed the tolerance."""
    if count:
        warnings.warn(
            f"{count:,} of {total:,} solves were not proved optimal; {consequence}. Raise tol, or "
            "rescale the kernels.",
            ConvergenceWarning,
            stacklevel=3,
        )
