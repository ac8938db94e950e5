"""An exact test of whether a view carries signal."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer
from mkl_cvx._typing import Bools, Floats, Ints, Seed
from mkl_cvx.errors import InfeasibleError
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution, quiet_solves, solve
from mkl_cvx.solvers.problem import Space
from mkl_cvx.uncertainty import resampling
from mkl_cvx.uncertainty.resampling import KernelsByView

# With fewer ways to permute, no p-value can reach 0.05.
_FEWEST_ORDERS = 20


def permutation_test(
    program: Program,
    space: Space,
    n_permutations: int = 199,
    random_state: Seed = None,
    *,
    groups: ArrayLike | None = None,
    views: KernelsByView | None = None,
    tol: float = 1e-7,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """For each view, shuffle its points, solve again, and count the optima that are as low.

    The null hypothesis is that the view is independent of the labels and of the other views. So a
    small p-value says that the view carries signal, not that it adds to the others. A large one
    does not say that it has none: the program may just have no need of it.

    p = (1 + the number that are as low) / (1 + n_permutations), which is exact at any sample
    size. A permutation counts unless its proved lower bound is above the real objective, so
    neither a tie nor an unproved solve can make p smaller.

    Parameters
    ----------
    program : Program
        Fix its lam beforehand: one that was tuned on these labels makes the test inexact.
    space : KSpace or PointSpace
        As for `bootstrap`. Points that lack the view, or have weight 0, stay where they are.
    n_permutations : int, default 199
    random_state : int or generator, optional
    groups : n labels, optional
        Whole groups change places, with those of the same size. By default the groups of the space.
    views : dict from a name to a list of kernels, by name or position, optional
        The views to test, each with every kernel that reads it. By default those of the data; if
        they overlap, as the default kernels of one table do, the data is one view named "all".
    tol : float, default 1e-7
        The gap to which every solve is proved.
    n_jobs : int, optional
        joblib's workers. The result does not depend on it.

    Returns
    -------
    DataFrame
        A row for each view. ``gain`` is how much higher the optimum is with the view's weights held
        at 0, or NaN if the constraints forbid that. ``pvalue`` is for that view alone, and
        ``adjusted`` is Holm's, over all the views. ``unproved`` counts solves that missed ``tol``.

    References
    ----------
    S. Holm. A simple sequentially rejective multiple test procedure. Scandinavian Journal of
    Statistics 6(2), 1979.

    Examples
    --------
    >>> import numpy as np
    >>> import mkl_cvx as mkl
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> X = mkl.Views({"signal": rng.normal(2 * y)[:, None], "noise": rng.normal(size=(60, 1))})
    >>> program, space = mkl.Program(penalty=mkl.L2(0.1)), mkl.KSpace.from_data(X, y)
    >>> tests = mkl.permutation_test(program, space, 39, random_state=0)
    >>> (tests.adjusted <= 0.05).to_dict()
    {'signal': True, 'noise': False}
    """
    n_permutations = integer("n_permutations", n_permutations)
    space, units = resampling.prepared(space, groups, views)
    kernels, rng = space.kernels, np.random.default_rng(random_state)
    whole = {"all": list(range(len(kernels.names)))}
    tested = kernels.views if kernels.separate else whole
    strata = {
        view: _strata(units, kernels.grams.present, view, own) for view, own in tested.items()
    }
    real, rows, total = solve(program, space, tol=tol), {}, 0
    for view, own in tested.items():
        seeds = resampling.seeds(rng, n_permutations)
        if not real.mu[own].any():  # then the same weights do as well on every permutation
            rows[view] = (0.0, 1.0, int(real.status != "optimal"))
            continue
        without = _without(program, space, own, tol)
        work = partial(_permute, program, space, own, strata[view], without or real, tol)
        found = resampling.repeat(work, seeds, f"permuting {view}", n_jobs)
        as_low = sum(bound <= real.objective + 1e-12 * abs(real.objective) for bound, _ in found)
        proved = [ok for _, ok in found] + [s.status == "optimal" for s in (real, without) if s]
        gain = math.nan if without is None else max(without.objective - real.objective, 0.0)
        rows[view] = (gain, (1 + as_low) / (1 + n_permutations), proved.count(False))
        total += len(proved)
    index = pd.Index(list(rows), name="view")
    table = pd.DataFrame(list(rows.values()), index, ["gain", "pvalue", "unproved"])
    table.insert(2, "adjusted", holm(table["pvalue"].to_numpy()))
    unproved = int(table["unproved"].sum())
    resampling.warn_unproved(unproved, max(total, unproved), "the p-values may be too large")
    return table


def _strata(units: Ints, present: Bools | None, view: str, own: list[int]) -> list[Ints]:
    """The groups that may change places, as arrays of points of shape (n_groups, size).

    They have the same size, and lack the view at the same places.
    """
    has = np.ones(len(units), bool)
    if present is not None:
        has &= present[own].any(axis=0)
    points = np.flatnonzero(units >= 0)
    points = points[units[points].argsort(kind="stable")]
    alike = defaultdict(list)
    for members in np.split(points, np.flatnonzero(np.diff(units[points])) + 1):
        if has[members].any():
            alike[has[members].tobytes()].append(members)
    if sum(math.lgamma(len(same) + 1) for same in alike.values()) < math.log(_FEWEST_ORDERS):
        raise ValueError(
            f"The points of {view!r} can be shuffled in fewer than {_FEWEST_ORDERS} ways, so no "
            "p-value could reach 0.05. A group changes places only with one of its own size: keep "
            "equally many points of each group, or use more points."
        )
    return [np.array(same) for same in alike.values()]


def _without(program: Program, space: Space, view: list[int], tol: float) -> Solution | None:
    """The optimum with some weights held at 0, if the constraints allow it."""

    def unused(mu: cp.Expression) -> cp.Constraint:
        return mu[view] == 0

    held = Program(constraints=unused).constraints
    try:
        with quiet_solves():
            return solve(replace(program, constraints=program.constraints + held), space, tol=tol)
    except InfeasibleError:
        return None


def _permute(
    program: Program,
    space: Space,
    view: list[int],
    strata: list[Ints],
    start: Solution,
    tol: float,
    rng: np.random.Generator,
) -> tuple[float, bool]:
    """A lower bound on the optimum of one permutation, and whether it is within ``tol``."""
    order = np.arange(space.kernels.n_points)
    for stratum in strata:
        order[stratum] = rng.permutation(stratum)
    shuffled = space.with_kernels(space.kernels.permuted(view, order))
    solution = solve(program, shuffled, tol=tol, warm_start=start)
    return solution.lower_bound, solution.status == "optimal"


def holm(pvalues: Floats) -> Floats:
    """The k-th least of m p-values times m - k + 1, and never below an earlier one."""
    order, adjusted = np.argsort(pvalues), np.empty(len(pvalues))
    adjusted[order] = np.maximum.accumulate(pvalues[order] * np.arange(len(pvalues), 0, -1))
    return np.minimum(adjusted, 1)
