"""Cross-check the solvers on one program."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mkl_cvx.kspace import KSpace
from mkl_cvx.model import Program
from mkl_cvx.solvers.api import CHECKED, quiet_solves, solve
from mkl_cvx.solvers.problem import Space
from mkl_cvx.solvers.solution import Solution
from mkl_cvx.solvers.weighted.alternating import solve_weighted


@dataclass(frozen=True, repr=False)
class Agreement:
    """The solutions of one program, by solver."""

    solutions: dict[str, Solution]

    @property
    def objective_spread(self) -> float:
        """The largest difference between two objectives."""
        return float(np.ptp([s.objective for s in self.solutions.values()]))

    @property
    def weight_spread(self) -> float:
        """The largest difference in one weight. Similar kernels can trade weight at no cost."""
        return float(np.ptp([s.mu for s in self.solutions.values()], axis=0).max())

    @property
    def consistent(self) -> bool:
        """Whether no solver's lower bound exceeds another's objective by over 1e-8 of its size."""
        found = self.solutions.values()
        best = min(s.objective for s in found)
        return max(s.lower_bound for s in found) <= best + 1e-8 * max(1.0, abs(best))

    def __repr__(self) -> str:
        lines = [
            f"{'solver':<12}{'objective':>12}{'lower bound':>13}{'gap':>10}{'seconds':>9}  status"
        ]
        lines += [
            f"{name:<12}{s.objective:>12.8f}{s.lower_bound:>13.8f}{s.gap:>10.1e}{s.seconds:>9.3f}"
            f"  {s.status}"
            for name, s in self.solutions.items()
        ]
        verdict = "are consistent" if self.consistent else "CONTRADICT each other"
        lines.append(f"The objectives agree to {self.objective_spread:.1e}; the bounds {verdict}.")
        return "\n".join(lines)


def cross_check(
    program: Program,
    space: Space,
    solvers: Sequence[str] = CHECKED,
    tol: float = 1e-7,
    *,
    lifted: bool = False,
) -> Agreement:
    """Solve one program with several solvers and report how they agree.

    "auto" is Newton's method, "direct" is Clarabel on the literal problem, and "subgradient" is
    `mkl_cvx.reference`. They share the rows and the check of a proof, but no step.

    Parameters
    ----------
    program : Program
    space : KSpace or PointSpace
    solvers : sequence of str, default all three
        Leave out "direct" on a large space, and "subgradient" for terms that it cannot handle.
    tol : float, default 1e-7
    lifted : bool, default False
        Check the lifted relaxation of the weighted variant. For a given w, pass
        ``space.weighted(w)``.

    Returns
    -------
    Agreement
        With ``solutions``, ``objective_spread``, ``weight_spread`` and ``consistent``.
    """
    if isinstance(solvers, str) or len(set(solvers)) < 2:
        raise ValueError(f"solvers must name at least two of {CHECKED}, got {solvers!r}.")
    with quiet_solves():  # the reference is expected to stop short, and the table says so
        if not lifted:
            return Agreement({name: solve(program, space, name, tol) for name in solvers})
        if not isinstance(space, KSpace):
            raise TypeError("The lifted program is one on pairs. Give a KSpace, or lifted=False.")
        found = (solve_weighted(program, space, "lifted", tol, solver=name) for name in solvers)
        return Agreement(dict(zip(solvers, found, strict=True)))
