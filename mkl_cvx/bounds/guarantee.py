"""Which guarantees hold for a given result, and what they are worth."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, listing, vector
from mkl_cvx._typing import Bools, Data, Floats
from mkl_cvx.bounds.goodness import kernel_goodness
from mkl_cvx.bounds.held_out import held_out_bound
from mkl_cvx.bounds.uniform import generalization_gap, log_odds, minimizer_radius, sampled_pairs_gap
from mkl_cvx.kspace import KSpace, SpaceInfo
from mkl_cvx.kspace.ustatistic import has_training_points
from mkl_cvx.model import Program
from mkl_cvx.solvers import Solution

# Each sentence with whether it holds, or None if that cannot be checked.
_Assumptions: TypeAlias = dict[str, bool | None]

_MARKS = {True: "holds  ", False: "FAILS  ", None: "assumed"}
_IID = "the points are independent draws from one distribution"
_UNSEEN = "the held-out points played no part in fitting the bank or the weights, or in tuning"
_UNIFORM, _HELD_OUT, _GOODNESS = "Uniform bound", "Held-out certificate", "Kernel goodness"


@dataclass(frozen=True)
class Guarantee:
    """One bound.

    Attributes
    ----------
    name : str
    value : float or None
        The bound on a risk; None if it could not be computed.
    statement : str
        What the bound says, or what is needed to compute it.
    assumptions : dict from a sentence to True, False, or None if it cannot be checked
    """

    name: str
    value: float | None
    statement: str
    assumptions: dict[str, bool | None]

    @property
    def applies(self) -> bool:
        """Whether it has a value and no assumption is known to fail."""
        return self.value is not None and False not in self.assumptions.values()

    @property
    def vacuous(self) -> bool:
        """Whether it is 1 or more, which the zero kernel already achieves."""
        return self.value is not None and self.value >= 1

    def __str__(self) -> str:
        verdicts = ["does not apply here"] if False in self.assumptions.values() else []
        verdicts += ["not computed"] if self.value is None else ["vacuous"] if self.vacuous else []
        lines = [f"{self.name}: {', '.join(verdicts) or 'informative'}", f"  {self.statement}"]
        lines += [f"  {_MARKS[ok]}  {text}" for text, ok in self.assumptions.items()]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Report:
    """The guarantees by key: "uniform", "goodness" and "held_out". Each spends its own delta."""

    guarantees: dict[str, Guarantee]
    delta: float

    def __repr__(self) -> str:
        confidence = 1 - self.delta
        title = f"Guarantees, each with probability {confidence:g}. A risk of 1 or more is vacuous."
        advice = "These hold at every n. Solution.risk_interval is far narrower, but asymptotic."
        return "\n\n".join([title, *map(str, self.guarantees.values()), advice])


class _Classifier(Protocol):
    """What a report reads of a fitted MKLClassifier, which lies in a later package."""

    lam: float | ArrayLike
    kernel_weights_: Floats
    kernel_names_: list[str]
    pairs_: SpaceInfo
    solution_: Solution | None
    cv_results_: dict[str, list[object]] | None

    def pair_risk(self, X: Data, y: ArrayLike) -> float: ...


@dataclass(frozen=True)
class _Hypothesis:
    """Learned weights. Their lam is one of ``grid_size`` values, perhaps ``fixed`` beforehand."""

    mu: Floats
    names: list[str]
    info: SpaceInfo
    solution: Solution | None
    grid_size: int
    fixed: bool | None


def report(
    result: Solution | _Classifier,
    kappa: ArrayLike | None = None,
    delta: float = 0.05,
    *,
    held_out: KSpace | tuple[Data, ArrayLike] | None = None,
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

    Raises
    ------
    ValueError
        For signed weights and for regression. Also for a Solution on anything but labelled pairs
        of points, unless ``held_out`` is given: the held-out certificate does not
        depend on how the weights were found.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> bank = mkl.KernelBank([mkl.kernels.RBF(1.0)], center=False, normalize=None)
    >>> space = mkl.KSpace.from_data([[0.0], [0.1], [3.0], [3.1]], [0, 0, 1, 1], bank)
    >>> uniform = report(mkl.solve(mkl.Program(penalty=mkl.L2(0.1)), space)).guarantees["uniform"]
    >>> uniform.applies, uniform.vacuous
    (True, True)
    """
    log_odds(delta)
    learned = _of_solution(result, grid_size) if isinstance(result, Solution) else _of_model(result)
    if (learned.mu < 0).any() or not (learned.solution is None or learned.solution.program.nonneg):
        raise ValueError(
            "The bounds do not cover signed weights: their theorems assume mu >= 0, and a "
            "positive semi-definite K_mu. Solve with nonneg=True."
        )
    if isinstance(result, Solution) and not _ungrouped(learned.info).plain and held_out is None:
        raise ValueError(
            "The theorems are for labelled pairs, all or sampled, and do not cover "
            f"{learned.info}. Pass held_out= for the certificate on fresh points, which holds for "
            "any weights."
        )
    bounds, valid = _kappa(learned, kappa)
    uniform = _uniform(learned, bounds, valid, delta)
    if held_out is None:
        certificate = Guarantee(_HELD_OUT, None, "Pass held_out= with fresh points to get it.", {})
    else:
        certificate = _certificate(learned, result, held_out, bounds, valid, delta)
    goodness = _goodness(learned, uniform if held_out is None else certificate, bounds)
    return Report({"uniform": uniform, "held_out": certificate, "goodness": goodness}, delta)


def _of_solution(solution: Solution, grid_size: int | None) -> _Hypothesis:
    size, fixed = (1, None) if grid_size is None else (integer("grid_size", grid_size), True)
    return _Hypothesis(solution.mu, solution.names, solution.pairs, solution, size, fixed)


def _of_model(model: _Classifier) -> _Hypothesis:
    if not hasattr(model, "kernel_weights_"):
        raise TypeError("report needs a Solution or a fitted MKLClassifier; call fit first.")
    if model.pairs_.targets:
        raise ValueError("The bounds are for classification; none covers a regressor.")
    solution, tried = model.solution_, model.cv_results_
    size = len(set(tried["lam"])) if tried else 1
    # Our own grids depend on the sample: through lam_max, or by going on past their end.
    fixed = None if size == 1 else not isinstance(model.lam, str)
    info = model.pairs_ if solution is None else solution.pairs
    mu = np.asarray(model.kernel_weights_)
    return _Hypothesis(mu, model.kernel_names_, info, solution, size, fixed)


def _ungrouped(info: SpaceInfo) -> SpaceInfo:
    """The same rows, but for groups, which `_independent` reports as a failed assumption."""
    return replace(info, n_groups=None)


def _independent(info: SpaceInfo) -> _Assumptions:
    return {_IID: False if info.n_groups else None}


def _ball(solution: Solution | None) -> str | None:
    """The penalty of the theorems that cover this program, if any do."""
    if solution is None:
        return None
    program = solution.program
    form = program.penalty.bind(solution.names).quadratic()
    if form is None or program.loss.kink != 1 or program.intercept or solution.V is not None:
        return None
    if form.l2 == 0:
        return "l1"
    return None if np.any(form.linear) else "l2"


def _kappa(learned: _Hypothesis, given: ArrayLike | None) -> tuple[Floats, _Assumptions]:
    """A bound on each kernel, inf where none is known; and what can be said of them."""
    p, info, solution = len(learned.mu), learned.info, learned.solution
    holds: bool | None = None
    if given is None:
        kappa, holds = np.full(p, np.inf) if info.kappa is None else info.kappa, True
    else:
        kappa = vector("kappa", np.full(p, given) if np.ndim(given) == 0 else given, p)
        # The hinge is within the largest margin of 1, so a risk further off refutes kappa.
        if solution is not None and info.plain and _ball(solution):
            largest = info.w_max * (solution.mu @ kappa)
            holds = False if abs(solution.risk - 1) > largest + 1e-9 else None
    return kappa, {"kappa bounds the kernels on the whole domain": holds}


def _uniform(learned: _Hypothesis, kappa: Floats, valid: _Assumptions, delta: float) -> Guarantee:
    """The sample risk plus the gap that holds on the minimiser's whole ball."""
    solution, info, grid = learned.solution, _ungrouped(learned.info), learned.grid_size
    penalty = _ball(solution)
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
    assumptions: _Assumptions = {
        **_independent(learned.info),
        "the kernels were not standardised, centred or scaled on the sample": unfitted,
        tuning: learned.fixed,
        "pairs count equally: not balanced, reweighted, linked or with the diagonal": info.uniform,
        "mu lies in the ball of its lam": bool(size <= minimizer_radius(penalty, lam)),
    }
    if info.weighted:
        assumptions["w was fixed beforehand, not fitted"] = None if solution.w is None else False
    theorems = f"Theorems {'4 and 5' if penalty == 'l2' else '7 and 8'}, corrected"
    name = f"{_UNIFORM} ({'sampled pairs' if info.sampled_from else theorems})"
    if np.isinf(kappa).any():
        return Guarantee(name, None, _ask_for_kappa(learned.names, np.isinf(kappa)), assumptions)
    sampled = partial(sampled_pairs_gap, n_pairs=info.n_pairs)
    gap = (sampled if info.sampled_from else partial(generalization_gap))(
        penalty, lam, kappa=kappa * info.w_max, n=info.n_points, delta=delta, grid_size=grid
    )
    statement = f"true pair risk <= {solution.risk:.4f} + {gap:.4f} = {solution.risk + gap:.4f}"
    return Guarantee(name, solution.risk + gap, statement, assumptions | valid)


def _certificate(
    learned: _Hypothesis,
    result: Solution | _Classifier,
    fresh: KSpace | tuple[Data, ArrayLike],
    kappa: Floats,
    valid: _Assumptions,
    delta: float,
) -> Guarantee:
    """The bound from the risk on fresh points."""
    assumptions: _Assumptions = {_IID: None}
    if np.any(unknown := np.isinf(kappa) & (learned.mu > 0)):
        return Guarantee(_HELD_OUT, None, _ask_for_kappa(learned.names, unknown), assumptions)
    if isinstance(result, Solution) and isinstance(fresh, KSpace):
        _check_all_pairs(fresh, learned.names)
        assumptions |= _independent(fresh.info)
        risk, n = Program().risk(fresh, learned.mu), fresh.n_points
        assumptions[_UNSEEN] = (
            False if fresh.info.fitted_kernels or has_training_points(fresh, learned.info) else None
        )
    elif not isinstance(result, Solution) and not isinstance(fresh, KSpace):
        risk, n = result.pair_risk(*fresh), np.size(fresh[1])
        assumptions[_UNSEEN] = None
    else:
        raise TypeError("held_out must be a KSpace for a Solution, and (X, y) for a classifier.")
    bound = held_out_bound(risk, learned.mu, kappa, n, delta)
    statement = f"true pair risk <= {bound:.4f}, from {risk:.4f} on {n:,} fresh points"
    return Guarantee(_HELD_OUT, bound, statement, assumptions | valid)


def _check_all_pairs(fresh: KSpace, names: list[str]) -> None:
    if fresh.info.sampled_from or fresh.info.weighted or not _ungrouped(fresh.info).uniform:
        raise ValueError(
            "held_out must hold all pairs of the fresh points, with labels and equal weights; "
            f"got {fresh.info}."
        )
    if fresh.names != names:
        raise ValueError(
            "held_out has other kernels than the solution; build it with the same fitted bank."
        )


def _goodness(learned: _Hypothesis, source: Guarantee, kappa: Floats) -> Guarantee:
    """What a bound on the risk says about the combined kernel."""
    mu, names, info = learned.mu, learned.names, learned.info
    if source.value is None:
        return Guarantee(_GOODNESS, None, "It follows from a bound on the risk; see above.", {})
    w_bound = 1.0 if source.name == _HELD_OUT else info.w_max or 1.0  # the held-out risk has no w
    epsilon, gamma = kernel_goodness(source.value, mu, kappa, w_bound=w_bound)
    indefinite = [names[k] for k in np.flatnonzero(mu) if names[k] in info.indefinite]
    semi_definite = "the kernels in use are positive semi-definite"
    if indefinite:
        semi_definite += f" (indefinite: {listing(indefinite, 3)})"
    assumptions: _Assumptions = {
        f"the {source.name[0].lower()}{source.name[1:]} applies": None if source.applies else False,
        "there are two classes": info.n_classes == 2 if info.n_classes else None,
        semi_definite: False if indefinite else None,
    }
    statement = f"K_mu is (epsilon = {epsilon:.4f}, gamma = {gamma:.4g})-good"
    return Guarantee(_GOODNESS, epsilon, statement, assumptions)


def _ask_for_kappa(names: list[str], unknown: Bools) -> str:
    return (
        f"No bound is known for {listing([names[k] for k in np.flatnonzero(unknown)], 3)}. Pass "
        'kappa=sup |K| over the whole domain, or use bounded kernels or normalize="diagonal".'
    )
