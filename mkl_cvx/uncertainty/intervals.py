"""The bootstrap: intervals for each kernel's and each view's share."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri, stdtrit

from mkl_cvx._checks import integer, number
from mkl_cvx._typing import Floats, Ints, Seed
from mkl_cvx.kspace.base_kernels import FEWEST_UNITS
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution, solve
from mkl_cvx.solvers.problem import Space
from mkl_cvx.uncertainty import resampling
from mkl_cvx.uncertainty.resampling import KernelsByView

# Kernels are rescaled at random by about this much: far less than a sample can tell, but enough
# for a solve to choose between kernels that are equally good.
_TIE_BREAK = 5e-3
# A share below this is a solver's rounding of 0.
_ROUNDING = 1e-6
# Resamples are shifted back by so many times their bias: once to the sample, once to the
# population, and once more because resamples understate the bias, as the gain of noise levels off.
_BIAS_CORRECTION = 3
_MOST_DRAWS = 100


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """The sizes of the kernels in a solution, and in each resample; see `bootstrap`.

    Attributes
    ----------
    solution : Solution
        On the points as they are.
    sizes : array of shape (p,)
        abs(mu_k) trace(K_k) in that solution. A share is a size divided by the sum of them all.
    resamples : array of shape (n_resamples, p)
        The sizes in each resample.
    views : dict from a view to the positions of its kernels
    n_units : int
        How many independent points or groups were resampled.
    n_unproved : int
        How many of the resamples were not proved optimal. They count like the others.
    """

    solution: Solution
    sizes: Floats
    resamples: Floats
    views: dict[str, list[int]]
    n_units: int
    n_unproved: int

    @property
    def n_resamples(self) -> int:
        """The number of resamples."""
        return len(self.resamples)

    @property
    def saturated(self) -> bool:
        """Whether more kernels are in use than there are units, so that every interval is 0 to 1.

        The weights can then fit the pairs of single points. Noise has gained all that it can, and
        resamples no longer show how much that is.
        """
        on_pairs = self.solution.pairs.kind == "pairs"
        return on_pairs and bool(np.count_nonzero(self.sizes) > self.n_units)

    def by_kernel(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each kernel, with its ``share``, ``low``, ``high`` and ``used``.

        ``used`` is the fraction of the resamples that give it any weight.

        Parameters
        ----------
        level : float in (0, 1), default 0.95
            How often each interval, on its own, should hold the true share; see `bootstrap`.
        """
        kernels = {name: [k] for k, name in enumerate(self.solution.names)}
        return self._table(kernels, level).rename_axis("kernel")

    def by_view(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each view, whose share is the sum of its kernels'; see `by_kernel`.

        Parameters
        ----------
        level : float in (0, 1), default 0.95
        """
        return self._table(self.views, level).rename_axis("view")

    def _table(self, parts: dict[str, list[int]], level: float) -> pd.DataFrame:
        def shares(sizes: Floats) -> Floats:
            sums = np.stack([sizes[:, kernels].sum(axis=1) for kernels in parts.values()], axis=1)
            totals = np.maximum(sizes.sum(axis=1, keepdims=True), 1e-200)
            return np.asarray(np.clip(sums / totals, 0, 1))

        # Noise gains weight in a sample, and about as much again in a resample of that.
        bias = self.resamples.mean(axis=0) - self.sizes
        share, resampled = shares(self.sizes[None])[0], shares(self.resamples)
        level = number("level", level, 0, 1, strict=True)
        plain = _percentiles(resampled, level, self.n_units)
        corrected = _percentiles(
            shares(self.resamples - _BIAS_CORRECTION * bias), level, self.n_units
        )
        ends = np.clip([share, *plain, *corrected], 0, 1)
        if self.saturated:
            ends[1], ends[2] = 0, 1
        columns = {"share": share, "low": ends.min(axis=0), "high": ends.max(axis=0)}
        return pd.DataFrame(columns | {"used": (resampled > 0).mean(axis=0)}, list(parts))

    def __repr__(self) -> str:
        table = self.by_view() if len(self.views) > 1 else self.by_kernel()
        unproved = f", {self.n_unproved:,} not proved optimal" if self.n_unproved else ""
        title = f"Shares with 95% intervals, from {self.n_resamples:,} resamples{unproved}"
        if self.saturated:
            title += (
                f"\nMore kernels are in use than the {self.n_units:,} points or groups support, "
                "so no share is known. Raise lam under L1, or use fewer kernels."
            )
        if self.solution.pairs.kind == "points":
            title += (
                "\nThey are for the mean over samples of this size, in which noise has a share."
            )
        return f"{title}\n{table.round(3)}"


def bootstrap(
    program: Program,
    space: Space,
    n_resamples: int = 200,
    random_state: Seed = None,
    *,
    groups: ArrayLike | None = None,
    views: KernelsByView | None = None,
    tol: float = 1e-7,
    n_jobs: int | None = None,
) -> Bootstrap:
    """Solve again on resampled points, to see how far the kernels' shares could be off.

    Pairs share points, so it is points that are drawn with replacement: if point i comes v_i times,
    a pair's weight is multiplied by v_i v_j. The intervals are for the shares that the same
    program, with the same lam, has on the whole population. Each spans the percentiles of the
    resamples, both as they are and corrected for the weight that noise gains in any sample. Where
    a program cannot choose between kernels, as L1 cannot between copies, the resamples choose at
    random, and the intervals span the choices. If more kernels are in use than there are points
    or groups, no share is known, and every interval is 0 to 1.

    One-stage MKL gives noise a large share at any practical size. So on a `PointSpace` the
    intervals are for the mean share over samples of this size: they say whether a share would
    repeat, and `permutation_test` says whether it is signal.

    Parameters
    ----------
    program : Program
    space : KSpace or PointSpace
        All pairs, a sample or links, with any weights or targets. Neighbours, triplets, given rows
        and concatenations cannot be resampled.
    n_resamples : int, default 200
    random_state : int or generator, optional
    groups : n labels, optional
        Points that depend on each other, such as one patient's, are drawn together. By default the
        groups of the space.
    views : dict from a name to a list of kernels, by name or position, optional
        By default the views of the data.
    tol : float, default 1e-7
        The gap to which every solve is proved.
    n_jobs : int, optional
        joblib's workers. The result does not depend on it.

    Returns
    -------
    Bootstrap

    References
    ----------
    B. Efron. Bootstrap methods: another look at the jackknife. The Annals of Statistics 7(1), 1979.

    Examples
    --------
    >>> import numpy as np
    >>> import mkl_cvx as mkl
    >>> rng, y = np.random.default_rng(0), np.arange(60) % 2
    >>> X = mkl.Views({"signal": rng.normal(2 * y)[:, None], "noise": rng.normal(size=(60, 1))})
    >>> program, space = mkl.Program(penalty=mkl.L2(0.1)), mkl.KSpace.from_data(X, y)
    >>> shares = mkl.bootstrap(program, space, 40, random_state=0).by_view(level=0.9)
    >>> (shares.low > 0.5).to_dict()
    {'signal': True, 'noise': False}
    """
    n_resamples = integer("n_resamples", n_resamples, 2)
    space, units = resampling.prepared(space, groups, views)
    kernels, rng = space.kernels, np.random.default_rng(random_state)
    if (n_units := int(units.max()) + 1) < FEWEST_UNITS:
        raise ValueError(
            f"A bootstrap needs at least {FEWEST_UNITS} independent points or groups, and there "
            f"are {n_units}. With so few, report the weights without intervals."
        )
    solution = solve(program, space, tol=tol)
    try:
        program.loss.risk(cp.Variable(3), np.array([0.2, 0.3, 0.5]))
    except ValueError:
        raise ValueError(
            "A resample repeats some rows and drops others, which a loss cannot follow if it "
            "returns a scalar or holds an array over the rows. Return one loss for each margin, "
            "and give such an array to the space, as its weights; for a tail, use mkl.CVaR."
        ) from None
    work = partial(_resample, program, space, units, solution, tol)
    found = resampling.repeat(work, resampling.seeds(rng, n_resamples), "bootstrap", n_jobs)
    n_unproved = sum(not proved for _, proved in found)
    resampling.warn_unproved(n_unproved, n_resamples, "their weights count like the others")
    sizes = kernels.sizes(np.array([solution.mu, *(mu for mu, _ in found)]))
    sizes[sizes < _ROUNDING * sizes.sum(axis=1, keepdims=True)] = 0
    return Bootstrap(solution, sizes[0], sizes[1:], kernels.views, n_units, n_unproved)


def _resample(
    program: Program,
    space: Space,
    units: Ints,
    start: Solution,
    tol: float,
    rng: np.random.Generator,
) -> tuple[Floats, bool]:
    """The weights on one resample, and whether they are proved."""
    kernels = space.kernels
    # A view moves more than its kernels do, so that a copy of a whole view wins or loses whole.
    scales = 1 + _TIE_BREAK * rng.uniform(-0.1, 0.1, len(kernels.names))
    for view in kernels.views.values():
        scales[view] += _TIE_BREAK * rng.uniform(-1, 1)
    resample = _drawn(space.with_kernels(kernels.rescaled(scales)), units, rng)
    solution = solve(program, resample, tol=tol, warm_start=start)
    return solution.mu * scales, solution.status == "optimal"


def _drawn(space: Space, units: Ints, rng: np.random.Generator) -> Space:
    """As many units as there are, with replacement. A draw that makes no space is repeated."""
    n = int(units.max()) + 1
    for _ in range(_MOST_DRAWS):
        counts = np.bincount(rng.integers(n, size=n), minlength=n)
        with suppress(ValueError):  # it has lost every link, or a class that it needs
            return space.reweighted(np.where(units < 0, 0, counts[units]))
    raise ValueError(
        f"{_MOST_DRAWS} resamples in a row lacked a class or a kind of pair that the space needs. "
        "Merge or drop the classes that have very few points."
    )


def _percentiles(resamples: Floats, level: float, n_units: int) -> Floats:
    """The two ends of each column's interval.

    Resamples of n units vary less than new samples would, and their spread is only an estimate. So
    the percentiles move out as far as Student's interval lies beyond the normal one. Past the
    outermost resample, the range is stretched as a normal tail would be.
    """
    count, n = len(resamples), n_units
    quantile = math.sqrt(n / (n - 1)) * float(stdtrit(n - 1, (1 + level) / 2))
    tail = float(ndtr(-quantile))
    ends: Floats = np.quantile(resamples, [tail, 1 - tail], axis=0, method="weibull")
    if tail * (count + 1) < 1:
        middle = np.median(resamples, axis=0)
        ends = middle + (ends - middle) * quantile / float(ndtri(count / (count + 1)))
    return ends
