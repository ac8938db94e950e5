"""Plots. Each takes optional matplotlib axes, and returns the axes that it drew on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mkl_cvx._checks import integer
from mkl_cvx.kspace import KSpace
from mkl_cvx.solvers import Path, Solution

__all__ = ["comparison", "convergence", "kspace", "path", "weights"]

_BLUE, _ORANGE = "#0072B2", "#D55E00"


def weights(result: Any, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Bars for the largest kernel weights.

    Parameters
    ----------
    result : Solution, or a fitted MKLClassifier or MKLTransformer
    ax : Axes, optional
    top : int, default 20
    """
    named = result.weights if isinstance(result, Solution) else result.kernel_weights_.to_dict()
    used = sorted((name for name in named if named[name] > 0), key=lambda name: -named[name])
    shown, ax = used[: integer("top", top)], _axes(ax)
    ax.barh(range(len(shown)), [named[name] for name in shown], color=_BLUE)
    ax.set_yticks(range(len(shown)), [_literal(name) for name in shown])
    ax.yaxis.set_inverted(True)
    note = f"; the largest {len(shown)}" if len(shown) < len(used) else ""
    ax.set(xlabel="weight", title=f"{len(used)} of {len(named)} kernels in use{note}")
    return ax


def path(solutions: Sequence[Solution], ax: Axes | None = None, *, top: int = 8) -> Axes:
    """Each kernel's weight against lam.

    Parameters
    ----------
    solutions : the result of `solve_path`
    ax : Axes, optional
    top : int, default 8
        So many kernels, those that reach the largest weights, are named; the rest are grey.
    """
    ordered, ax = Path(sorted(solutions, key=lambda s: s.program.penalty.lam)), _axes(ax)
    lams, mu = ordered.lams, ordered.mu
    used = np.argsort(-mu.max(axis=0))[: np.count_nonzero(mu.any(axis=0))]
    lines = [ax.plot(lams, mu[:, k], marker=".")[0] for k in used[: integer("top", top)]]
    for k in used[top:]:
        ax.plot(lams, mu[:, k], color="0.8", linewidth=0.8, zorder=1)
    ax.legend(
        lines,
        [_literal(ordered[0].names[k]) for k in used[:top]],
        fontsize="small",
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    ax.set(xscale="log", xlabel="lam", ylabel="weight")
    return ax


def kspace(
    space: KSpace,
    solution: Solution,
    ax: Axes | None = None,
    *,
    kernels: Sequence[int | str] | None = None,
    max_pairs: int = 3000,
) -> Axes:
    """The pairs in the plane of two kernels, with the learned boundary and margins.

    With more than two kernels in use, the lines are a slice: the others are held at their means.

    Parameters
    ----------
    space : KSpace
    solution : Solution
    ax : Axes, optional
    kernels : two positions or names, optional
        By default the two of largest weight.
    max_pairs : int, default 3000
        A larger space is sampled.
    """
    chosen = np.argsort(-solution.mu)[:2].tolist() if kernels is None else kernels
    pair: list[Any] = [space.names.index(k) if k in space.names else k for k in chosen]
    if len(set(pair)) != 2 or not all(k in range(space.n_kernels) for k in pair):
        raise ValueError(
            f"kernels must be two different positions or names of the space, got {chosen}."
        )
    if space.n_pairs > integer("max_pairs", max_pairs):
        space = space.sample(max_pairs, random_state=0)
    signs = np.concatenate([block.signs for block in space.blocks()])
    z, ax = space.rows()[0] * signs[:, None], _axes(ax)
    plane, mu = z[:, pair], solution.mu[pair]
    for sign, color, label in ((1, _BLUE, "same class"), (-1, _ORANGE, "different classes")):
        x, y = plane[signs == sign].T
        ax.scatter(x, y, s=7, alpha=0.4, color=color, linewidths=0, label=label)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    if mu.any():
        offset = solution.intercept + z.mean(axis=0) @ solution.mu - plane.mean(axis=0) @ mu
        margin = solution.program.loss.kink or 1.0
        for level, style, name in (
            (0, "-", "boundary"),
            (margin, "--", "margins"),
            (-margin, "--", None),
        ):
            x, y = (level - offset) * mu / (mu @ mu)
            ax.axline(
                (x, y),
                (x - mu[1], y + mu[0]),
                color="0.15",
                linestyle=style,
                linewidth=1.2,
                label=name,
            )
    ax.set(xlabel=_literal(space.names[pair[0]]), ylabel=_literal(space.names[pair[1]]))
    ax.legend(fontsize="small", markerscale=2)
    return ax


def convergence(
    solutions: Solution | Sequence[Solution] | Mapping[str, Solution],
    optimum: Solution,
    ax: Axes | None = None,
) -> Axes:
    """The excess of each solver's best objective over a certified optimum, against time.

    Parameters
    ----------
    solutions : a Solution, a sequence of them, or a mapping from labels to them
    optimum : Solution
        Excess is measured from its lower bound, so it is never understated.
    ax : Axes, optional
    """
    if optimum.status != "optimal":
        raise ValueError(f"optimum must be certified, but its status is {optimum.status!r}.")
    listed = [solutions] if isinstance(solutions, Solution) else solutions
    labelled = listed.items() if isinstance(listed, Mapping) else [(s.solver, s) for s in listed]
    floor, ax = max(optimum.gap, 1e-12), _axes(ax)
    for label, solution in labelled:
        seconds, objective = solution.history[:, 1], solution.history[:, 2]
        excess = np.maximum(objective - optimum.lower_bound, floor)
        ax.plot(seconds, excess, marker="o", markevery=[-1], label=_literal(label))
    ax.axhline(floor, color="0.4", linestyle=":", label="certified optimum")
    ax.set(xscale="log", yscale="log", xlabel="seconds", ylabel="objective above the optimum")
    ax.legend(fontsize="small")
    return ax


def comparison(result: Any, ax: Axes | None = None) -> Axes:
    """Each method's score on each split, with the mean and standard deviation.

    Parameters
    ----------
    result : the result of `compare`, or rows of its ``results``
    ax : Axes, optional
    """
    results, ax, labels = getattr(result, "results", result), _axes(ax), []
    datasets = list(results["dataset"].unique())
    for row, ((dataset, method), runs) in enumerate(
        results.groupby(["dataset", "method"], sort=False)
    ):
        scores, color = runs["score"].dropna(), f"C{datasets.index(dataset) % 10}"
        label = str(method) if len(datasets) == 1 else f"{dataset}: {method}"
        labels.append(_literal(label) + ("" if len(scores) else " (failed)"))
        ax.scatter(
            scores, row + np.linspace(-0.15, 0.15, len(scores)), s=14, alpha=0.35, color=color
        )
        if len(scores):
            spread = scores.std() if len(scores) > 1 else 0
            ax.errorbar(scores.mean(), row, xerr=spread, fmt="D", color=color, capsize=3)
    ax.set_yticks(range(len(labels)), labels)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlabel="held-out score")
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only here, so that drawing on given axes needs no back end

    return pyplot.subplots(layout="constrained")[1]


def _literal(name: str) -> str:
    """A user's name as a label: short, and never read as mathematics."""
    return (name if len(name) <= 50 else f"{name[:32]}...{name[-15:]}").replace("$", r"\$")
