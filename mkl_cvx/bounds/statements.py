"""The three guarantees of a report, each with its assumptions checked."""

from typing import Any, TypeAlias

import numpy as np

from mkl_cvx._checks import listing
from mkl_cvx._typing import Floats
from mkl_cvx.bounds.balls import generalization_gap, minimizer_radius, sampled_pairs_gap
from mkl_cvx.bounds.goodness import kernel_goodness
from mkl_cvx.bounds.guarantee import Guarantee
from mkl_cvx.bounds.held_out import held_out_bound
from mkl_cvx.bounds.subject import Subject, ball_of
from mkl_cvx.kspace import KSpace
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution

Assumptions: TypeAlias = dict[str, bool | None]

_IID = "the points are independent draws from one distribution"
_UNIFORM, _HELD_OUT, _GOODNESS = "Uniform bound", "Held-out certificate", "Kernel goodness"


def uniform(subject: Subject, kappa: Floats, valid: Assumptions, delta: float) -> Guarantee:
    """The sample risk plus the gap that holds on the minimiser's whole ball."""
    solution, info, grid = subject.solution, subject.info, subject.grid
    penalty = ball_of(solution)
    if solution is None or penalty is None or not info.plain:
        needed = "the program is TS-MKL's hinge with an L2 or an L1 penalty"
        if not info.plain:
            needed = "the rows are labelled pairs, all or uniformly sampled"
        statement = "Only the held-out certificate covers this method."
        return Guarantee(_UNIFORM, None, statement, {needed: False})
    lam = solution.program.penalty.lam
    size = np.linalg.norm(solution.mu, 2 if penalty == "l2" else 1)
    unfitted = None if info.fitted_kernels is None else not info.fitted_kernels
    tuning = "lam was fixed beforehand, not tuned"
    if grid > 1:
        tuning = f"lam was tuned on {grid} values fixed beforehand, which costs delta / {grid}"
    assumptions: Assumptions = {
        _IID: None,
        "the kernels were not standardised, centred or scaled on the sample": unfitted,
        tuning: subject.fixed,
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


def held_out(
    subject: Subject, result: Any, fresh: Any, kappa: Floats, valid: Assumptions, delta: float
) -> Guarantee:
    """The certificate from the risk on fresh points."""
    mu, names = subject.mu, subject.names
    assumptions: Assumptions = {_IID: None}
    unseen = "the held-out points played no part in fitting the bank or the weights, or in tuning"
    if fresh is None:
        return Guarantee(_HELD_OUT, None, "Pass held_out=... with fresh points to get it.", {})
    if np.any(unknown := np.isinf(kappa) & (mu > 0)):
        return Guarantee(_HELD_OUT, None, _ask_for_kappa(names, unknown), assumptions)
    if isinstance(result, Solution) != isinstance(fresh, KSpace):
        raise TypeError("held_out must be a KSpace for a Solution, and (X, y) for a classifier.")
    if isinstance(fresh, KSpace):
        info = fresh.info
        if info.sampled_from or info.weighted or not info.uniform:
            raise ValueError(
                "held_out must hold all pairs of the fresh points, with labels and equal weights; "
                f"got {info}."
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


def goodness(subject: Subject, source: Guarantee, kappa: Floats) -> Guarantee:
    """What a bound on the risk says about the combined kernel."""
    mu, names, info = subject.mu, subject.names, subject.info
    if source.value is None:
        return Guarantee(_GOODNESS, None, "It follows from a bound on the risk; see above.", {})
    # The held-out risk has no w.
    w_bound = 1.0 if source.name == _HELD_OUT else info.w_max or 1.0
    epsilon, gamma = kernel_goodness(source.value, mu, kappa, w_bound=w_bound)
    indefinite = [names[k] for k in np.flatnonzero(mu) if names[k] in info.indefinite]
    semi_definite = "the kernels in use are positive semi-definite"
    if indefinite:
        semi_definite += f" (indefinite: {listing(indefinite, 3)})"
    assumptions: Assumptions = {
        f"the {source.name[0].lower()}{source.name[1:]} applies": None if source.applies else False,
        "there are two classes": info.n_classes == 2 if info.n_classes else None,
        semi_definite: False if indefinite else None,
    }
    statement = f"K_mu is (epsilon = {epsilon:.4f}, gamma = {gamma:.4g})-good"
    return Guarantee(_GOODNESS, epsilon, statement, assumptions)


def _ask_for_kappa(names: list[str], unknown: Any) -> str:
    return (
        f"No bound is known for {listing([names[k] for k in np.flatnonzero(unknown)], 3)}. Pass "
        'kappa=sup |K| over the whole domain, or use bounded kernels or normalize="diagonal".'
    )
