"""Which guarantees hold for a given result, and what they are worth."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, listing, vector
from mkl_cvx._typing import Floats
from mkl_cvx.bounds.balls import generalization_gap, log_odds, minimizer_radius, sampled_pairs_gap
from mkl_cvx.bounds.goodness import kernel_goodness
from mkl_cvx.bounds.guarantee import Guarantee, Report
from mkl_cvx.bounds.held_out import held_out_bound
from mkl_cvx.kspace import KSpace, SpaceInfo
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution

_IID = "the points are independent draws from one distribution"
_UNIFORM, _HELD_OUT, _GOODNESS = "Uniform bound", "Held-out certificate", "Kernel goodness"


def report(
    result: Any,
    kappa: ArrayLike | None = None,
    delta: float = 0.05,
    *,
    held_out: Any = None,
    grid_size: int | None = None,
) -> Report:
    """Each bound for a result, its assumptions, whether they hold, and whether it is vacuous.

    Parameters
    ----------
    result : Solution, or a fitted MKLClassifier
    kappa : float or array of shape (p,), optional
        sup |K_k| over the whole domain, after centring and normalising. It is known for bounded
        kernels, and asked for otherwise: the largest value in a sample is not a bound.
    delta : float in (0, 1), default 0.05
    held_out : optional
        Fresh points: ``KSpace.from_data(X_new, y_new, fitted_bank)`` for a Solution, and
        ``(X_new, y_new)`` for a classifier.
    grid_size : int, optional
        For a Solution: how many values, fixed beforehand, you picked lam from.

    Returns
    -------
    Report
        It prints as text, and has the numbers in ``guarantees``.
    """
    log_odds(delta)
    if isinstance(result, Solution):
        solution, mu, names, info = result, result.mu, result.names, result.pairs
        grid, fixed = (
            integer("grid_size", 1 if grid_size is None else grid_size),
            None if grid_size is None else True,
        )
    elif hasattr(result, "kernel_weights_"):
        solution, mu, names = (
            result.solution_,
            np.asarray(result.kernel_weights_),
            result.kernel_names_,
        )
        info = result.pairs_ if solution is None else solution.pairs
        grid = len(set(result.cv_results_["lam"])) if result.cv_results_ else 1
        # A tuned L1 penalty is a fraction of lam_max, which the sample determines.
        fixed = None if grid == 1 else solution is not None and _ball_of(solution) == "l2"
    else:
        raise TypeError("report needs a Solution or a fitted MKLClassifier; call fit first.")
    if kappa is not None:
        bounds = vector("kappa", np.full(len(mu), kappa) if np.ndim(kappa) == 0 else kappa, len(mu))
    else:
        bounds = np.full(len(mu), np.inf) if info.kappa is None else info.kappa
    holds = None if kappa is not None else True
    if kappa is not None and solution is not None and _ball_of(solution):
        # The hinge is within the largest margin of 1, so a risk further off refutes kappa.
        holds = (
            False if abs(solution.risk - 1) > info.w_max * (solution.mu @ bounds) + 1e-9 else None
        )
    valid = {"kappa bounds the kernels on the whole domain": holds}

    uniform = _uniform(solution, bounds, valid, delta, grid, fixed)
    certificate = _held_out(result, held_out, mu, names, bounds, valid, delta)
    goodness = _goodness(uniform if held_out is None else certificate, mu, names, bounds, info)
    return Report({"uniform": uniform, "held_out": certificate, "goodness": goodness}, delta)


def _ball_of(solution: Solution) -> str | None:
    """The penalty of the theorems that cover this program, if any do."""
    program = solution.program
    form = program.penalty.bind(solution.names).quadratic()
    if form is None or program.loss.kink != 1 or program.intercept or solution.V is not None:
        return None
    return "l1" if form.l2 == 0 else None if np.any(form.linear) else "l2"


def _ask_for_kappa(names: list[str], unknown: Any) -> str:
    return (
        f"No bound is known for {listing([names[k] for k in np.flatnonzero(unknown)], 3)}. Pass "
        'kappa=sup |K| over the whole domain, or use bounded kernels or normalize="diagonal".'
    )


def _uniform(
    solution: Solution | None,
    kappa: Floats,
    valid: dict[str, Any],
    delta: float,
    grid: int,
    fixed: bool | None,
) -> Guarantee:
    penalty = None if solution is None else _ball_of(solution)
    if solution is None or penalty is None:
        needs = {"the program is TS-MKL's hinge with an L2 or an L1 penalty": False}
        return Guarantee(
            _UNIFORM, None, "Only the held-out certificate covers this method.", {**needs}
        )
    info, lam = solution.pairs, solution.program.penalty.lam
    size = np.linalg.norm(solution.mu, 2 if penalty == "l2" else 1)
    unfitted = None if info.fitted_kernels is None else not info.fitted_kernels
    tuning = "lam was fixed beforehand, not tuned"
    if grid > 1:
        tuning = f"lam was tuned on {grid} values fixed beforehand, which costs delta / {grid}"
    assumptions: dict[str, bool | None] = {
        _IID: None,
        "the kernels were not standardised, centred or scaled on the sample": unfitted,
        tuning: fixed,
        "pairs count equally: not balanced, reweighted, linked or with the diagonal": info.uniform,
        "mu lies in the ball of its lam": bool(size <= minimizer_radius(penalty, lam)),
    }
    if info.weighted:
        assumptions["w was fixed beforehand, not fitted"] = None if solution.w is None else False
    theorems = f"Theorems {'4 and 5' if penalty == 'l2' else '7 and 8'}, corrected"
    name = f"{_UNIFORM} ({'sampled pairs' if info.sampled_from else theorems})"
    if np.isinf(kappa).any():
        return Guarantee(name, None, _ask_for_kappa(solution.names, np.isinf(kappa)), assumptions)
    shared: dict[str, Any] = {
        "kappa": kappa * info.w_max,
        "n": info.n_points,
        "delta": delta,
        "grid_size": grid,
    }
    if info.sampled_from:
        gap = sampled_pairs_gap(penalty, lam, n_pairs=info.n_pairs, **shared)
    else:
        gap = generalization_gap(penalty, lam, **shared)
    statement = f"true pair risk <= {solution.risk:.4f} + {gap:.4f} = {solution.risk + gap:.4f}"
    return Guarantee(name, solution.risk + gap, statement, assumptions | valid)


def _held_out(
    result: Any,
    fresh: Any,
    mu: Floats,
    names: list[str],
    kappa: Floats,
    valid: dict[str, Any],
    delta: float,
) -> Guarantee:
    assumptions: dict[str, bool | None] = {_IID: None}
    unseen = "the held-out points played no part in fitting the bank or the weights, or in tuning"
    if fresh is None:
        return Guarantee(
            _HELD_OUT, None, "Pass held_out=... to get the one bound that informs at small n.", {}
        )
    if np.any(unknown := np.isinf(kappa) & (mu > 0)):
        return Guarantee(_HELD_OUT, None, _ask_for_kappa(names, unknown), assumptions)
    if isinstance(result, Solution) != isinstance(fresh, KSpace):
        raise TypeError("held_out must be a KSpace for a Solution, and (X, y) for a classifier.")
    if isinstance(fresh, KSpace):
        info = fresh.info
        if info.sampled_from or info.weighted or not info.uniform:
            raise ValueError(
                "held_out must hold all pairs of the fresh points, with equal weights."
            )
        if fresh.names != names:
            raise ValueError(
                "held_out has other kernels than the solution; build it with the same fitted bank."
            )
        risk, n = Program().risk(fresh, mu), fresh.n_points
        assumptions[unseen] = False if info.fitted_kernels else None
    else:
        risk, n = result.pair_risk(*fresh), len(fresh[1])
        assumptions[unseen] = None
    bound = held_out_bound(risk, mu, kappa, n, delta)
    statement = f"true pair risk <= {bound:.4f}, from {risk:.4f} on {n:,} fresh points"
    return Guarantee(_HELD_OUT, bound, statement, assumptions | valid)


def _goodness(
    source: Guarantee, mu: Floats, names: list[str], kappa: Floats, info: SpaceInfo
) -> Guarantee:
    if source.value is None:
        return Guarantee(_GOODNESS, None, "It follows from a bound on the risk; see above.", {})
    # The held-out risk has no w.
    w_bound = 1.0 if source.name == _HELD_OUT else info.w_max or 1.0
    epsilon, gamma = kernel_goodness(source.value, mu, kappa, w_bound=w_bound)
    indefinite = [
        name for name, weight in zip(names, mu, strict=True) if weight and name in info.indefinite
    ]
    semi_definite = "the kernels in use are positive semi-definite"
    assumptions: dict[str, bool | None] = {
        f"the {source.name[0].lower()}{source.name[1:]} applies": None if source.applies else False,
        "there are two classes": info.n_classes == 2 if info.n_classes else None,
        semi_definite + (f" (indefinite: {listing(indefinite, 3)})" if indefinite else ""): False
        if indefinite
        else None,
    }
    return Guarantee(
        _GOODNESS,
        epsilon,
        f"K_mu is (epsilon = {epsilon:.4f}, gamma = {gamma:.4g})-good",
        assumptions,
    )
