"""The progress of solvers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes

from mkl_cvx._checks import choice
from mkl_cvx.plots.canvas import axes, light_grid, literal, plain_log_ticks
from mkl_cvx.solvers import Solution, Trace

Run = Solution | Trace

# An iterate that breaks a constraint by more than this is not drawn.
_FEASIBLE = 1e-6
# A smaller excess is rounding, and would only stretch the axis.
_LEAST_EXCESS = 1e-9


def convergence(
    solutions: Run | Sequence[Run] | Mapping[str, Run],
    optimum: Solution | None = None,
    ax: Axes | None = None,
    *,
    x: str = "seconds",
) -> Axes:
    """Each solver's excess over the proved optimum, against time or iterations.

    A `Solution` shows its ``history``, and a `Trace` each iterate. Infeasible iterates can lie
    below the optimum, so they are left out, and the legend counts them.

    Parameters
    ----------
    solutions : a Solution or a Trace, a sequence of them, or a mapping from labels to them
        All of one program on one space.
    optimum : Solution, optional
        Excess is measured from its lower bound, so it is never understated. By default it is the
        optimum of a trace, or a proved one among the solutions.
    ax : Axes, optional
    x : "seconds" or "iteration", default "seconds"

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> space = mkl.KSpace.from_data(mkl.read_data("iris"))
    >>> program = mkl.Program(penalty=mkl.L2(0.01))
    >>> exact = mkl.solve(program, space)
    >>> mine = mkl.trace([exact.mu / 3, exact.mu / 2], program, space)
    >>> ax = mkl.plots.convergence({"exact": exact, "mine": mine}, x="iteration")
    """
    choice("x", x, ("seconds", "iteration"))
    runs = _labelled(solutions)
    optimum = _optimum([run for _, run in runs], optimum)
    floor, ax = max(optimum.gap, _LEAST_EXCESS), axes(ax)
    for label, run in runs:
        steps = _steps(run)
        feasible = steps["violation"] <= _FEASIBLE
        excess = (steps["objective"] - optimum.lower_bound).clip(lower=floor).where(feasible)
        note = "" if feasible.all() else f" ({(~feasible).sum():,} infeasible, not drawn)"
        ax.plot(steps[x], excess, marker="o", markevery=[-1], label=literal(label) + note)
    ax.axhline(floor, color="0.4", linestyle=":", label="certified optimum")
    ax.set(xscale="log", yscale="log", xlabel=x, ylabel="objective above the optimum")
    plain_log_ticks(ax.xaxis)
    ax.legend(fontsize="small")
    light_grid(ax)
    return ax


def _labelled(given: Run | Sequence[Run] | Mapping[str, Run]) -> list[tuple[str, Run]]:
    listed = given if isinstance(given, Sequence | Mapping) else [given]
    if isinstance(listed, Mapping):
        runs = list(listed.items())
    else:
        runs = [(getattr(run, "solver", "trace"), run) for run in listed]
    if not runs or not all(isinstance(run, Run) for _, run in runs):
        raise TypeError("solutions must be results of mkl.solve(program, space) or of mkl.trace.")
    return runs


def _optimum(runs: list[Run], given: Solution | None) -> Solution:
    """The proved optimum that is given, or else one that lies within every run's own bounds."""
    solved = [run.optimum if isinstance(run, Trace) else run for run in runs]
    optimum = min(solved, key=lambda s: (s.status != "optimal", s.gap)) if given is None else given
    if optimum.status != "optimal":
        raise ValueError(
            f"optimum must be certified, but its status is {optimum.status!r}; pass "
            "optimum=mkl.solve(program, space)."
        )
    slack = 1e-6 * max(1.0, abs(optimum.objective))
    agree = (s.lower_bound - slack <= optimum.objective <= s.objective + slack for s in solved)
    if given is None and not all(agree):
        raise ValueError("These runs have different optima; draw those of one program and space.")
    return optimum


def _steps(run: Run) -> pd.DataFrame:
    if isinstance(run, Trace):
        return run.to_frame()
    steps = pd.DataFrame(run.history[:, :3], columns=["iteration", "seconds", "objective"])
    # A logarithmic axis has no place for the starting point, at iteration 0.
    return steps.assign(iteration=steps["iteration"].clip(lower=1), violation=0.0)
