"""What a solver returns."""

from dataclasses import dataclass, field

import numpy as np

from mkl_cvx._typing import Floats
from mkl_cvx.kspace import KSpace, SpaceInfo
from mkl_cvx.model import Program

_SHOWN = 10
_CERTIFICATES = {
    "formula": "our dual formula",
    "clarabel": "Clarabel's dual objective",
    "trivial": "the terms being non-negative",
    "none": "nothing",
}


@dataclass(frozen=True, repr=False, eq=False)
class Solution:
    """Feasible weights, with proof of how far they can be from the optimum.

    lower_bound <= optimum <= objective, on the pairs that were solved.

    Attributes
    ----------
    mu : array of shape (p,)
        The kernel weights, exactly zero for unused kernels.
    names : list of p str
    objective, risk : float
        Penalty plus pair risk, and the pair risk alone, both recomputed from ``mu``.
    lower_bound : float
    status : str
        "optimal" only if the gap meets the tolerance. Otherwise why the solver stopped:
        "time_limit", "iteration_limit", "inaccurate", or "stationary" for the alternating method.
    certificate : str
        What the lower bound rests on: "formula" (our dual formula at feasible multipliers),
        "clarabel" (Clarabel's dual objective, good to its tolerance), "trivial" (0) or "none".
    solver : str
    program : Program
    pairs : SpaceInfo
        The pairs that were solved. On a sample, "optimal" means optimal for that sample.
    intercept : float
    iterations : int
    timings : dict from a phase to its seconds, with the key "total"
    history : array of shape (records, 4)
        Iteration, seconds, best objective and best lower bound, as the solver went.
    w : array of shape (n,), or None
        The point weights of the weighted variant.
    V : array of shape (n, p), or None
        The lifted variables, which stand for w_j mu_k.
    """

    mu: Floats
    names: list[str]
    objective: float
    risk: float
    lower_bound: float
    status: str
    certificate: str
    solver: str
    program: Program
    pairs: SpaceInfo
    intercept: float = 0.0
    iterations: int = 0
    timings: dict[str, float] = field(default_factory=dict)
    history: Floats = field(default_factory=lambda: np.empty((0, 4)))
    w: Floats | None = None
    V: Floats | None = None

    @property
    def gap(self) -> float:
        """Objective - lower_bound: the most that any other weights could gain."""
        return self.objective - self.lower_bound

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each kernel, by name."""
        return dict(zip(self.names, self.mu.tolist(), strict=True))

    @property
    def seconds(self) -> float:
        """The time that the solve took."""
        return self.timings["total"]

    def evaluate(self, space: KSpace) -> float:
        """The objective of these weights on other pairs, such as all pairs after a sample."""
        if self.w is not None and not space.info.weighted:
            raise ValueError(
                "This solution has point weights: pass space.weighted(solution.w), or use "
                "program.objective(space, solution.mu) for the objective without them."
            )
        return self.program.objective(space, self.mu, self.intercept)

    def __repr__(self) -> str:
        used = sorted(np.flatnonzero(self.mu), key=lambda k: -self.mu[k])
        width = max((len(self.names[k]) for k in used[:_SHOWN]), default=0)
        lines = [
            f"Solution: {self.status} for {self.pairs}",
            f"  program      {self.program}",
            f"  objective    {self.objective:.8f}  (pair risk {self.risk:.6f})",
            f"  lower bound  {self.lower_bound:.8f}  (gap {self.gap:.1e}, "
            f"from {_CERTIFICATES[self.certificate]})",
            f"  solver       {self.solver}, {self.seconds:.3g} s",
            *([f"  intercept    {self.intercept:.6g}"] if self.program.intercept else []),
            f"  weights      {len(used)} of {len(self.mu)} kernels in use",
            *(f"    {self.names[k]:<{width}}  {self.mu[k]:.6g}" for k in used[:_SHOWN]),
            *([f"    and {len(used) - _SHOWN} smaller"] if used[_SHOWN:] else []),
        ]
        return "\n".join(lines)
