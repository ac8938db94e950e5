"""What a solver returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np
import pandas as pd

from mkl_cvx._typing import Floats
from mkl_cvx.execution import check_dense
from mkl_cvx.kspace import KSpace, PointSpace, SpaceInfo, ustatistic
from mkl_cvx.model import Program
from mkl_cvx.model.risk import all_margins, check_space
from mkl_cvx.solvers import inspection
from mkl_cvx.solvers.problem import ProgramProblem, Space
from mkl_cvx.solvers.risks.pairs import RowRisk

_SHOWN = 10
_CERTIFICATES = {
    "formula": "our dual formula",
    "clarabel": "Clarabel's dual objective",  # only in models saved in format 1
    "trivial": "the terms being non-negative",
    "none": "nothing",
}


@dataclass(frozen=True)
class Proof:
    """The token of a solve's space, and how to rebuild any multipliers of its rows."""

    token: str
    duals: Callable[[Any], Floats] | None
    lifted: bool = False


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
        Penalty plus pair risk, and the pair risk alone, both recomputed from ``mu``. On a
        `PointSpace`, the risk is the machines' objective.
    lower_bound : float
    status : str
        "optimal" only if the gap meets the tolerance. Otherwise why the solver stopped:
        "time_limit", "iteration_limit", "inaccurate", or "stationary" for the alternating method.
    certificate : str
        What the lower bound rests on: "formula" (multipliers whose feasibility we checked),
        "trivial" (0, as no term is ever negative) or "none".
    solver : str
        The algorithms that ran, such as "newton", or "newton + direct".
    program : Program
        As it was solved: later changes to what its functions read do not reach it.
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
    reduced_costs : array of shape (p,), or None
        The multipliers of mu >= 0: how fast the objective would rise if an unused kernel were
        given weight. About 0 for the kernels in use; None if the solver found no multipliers.
    constraint_duals : list, or None if the solver found no multipliers
        The ``dual_value`` of each cvxpy constraint of the program, in the order and with the signs
        of ``program.to_cvxpy(space)``: how fast the optimum falls as that constraint is loosened.
    coefficients, biases : arrays of shape (n, machines) and (machines,), or None
        On a `PointSpace`, the machines: their values are ``K_mu @ coefficients + biases``.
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
    reduced_costs: Floats | None = None
    constraint_duals: list[Any] | None = None
    coefficients: Floats | None = None
    biases: Floats | None = None
    _proof: Proof | None = None
    _own: dict[int, Floats] = field(default_factory=dict)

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
        self._check(space)
        return self.objective - self.risk + self.program.risk(space, self.mu, self.intercept)

    def value(self, variable: Any) -> Any:
        """The value of a cvxpy variable of your own: a float, or an array of its shape."""
        if not isinstance(variable, cp.Variable) or variable.id not in self._own:
            raise ValueError(
                f"{variable} is not a cvxpy Variable that this program's terms use. Create it "
                "outside their functions, and pass that very object."
            )
        value = self._own[variable.id]
        return value.copy() if value.ndim else float(value)

    def margins(self, space: KSpace) -> Floats:
        """a_t.mu + offset_t + s_t intercept, shape (n_rows,), in the order of ``space.rows()``."""
        self._check(space)
        check_dense((space.n_rows, 1))
        return all_margins(space, self.mu, self.intercept)[0]

    def duals(self, space: Space) -> Floats:
        """The multipliers alpha that prove ``lower_bound``, in the order of ``space.rows()``.

        With g = A'alpha and f* the conjugate of the loss, the optimum is at least
        -sum_t c_t f*(-alpha_t / c_t) - alpha.offsets + min_mu (penalty(mu) - g.mu).
        For the hinge, 0 <= alpha <= c and the first sum is margin * sum(alpha). They are rebuilt by
        a sweep, so only for the space that was solved.

        On a `PointSpace` the same holds for each machine, with c_i = C w_i and
        g_k = alpha'Y K_k Y alpha / 2, and y.alpha = 0. For regression, Y = I and the offsets are
        1 - y.

        Returns
        -------
        array of shape (n_rows,)
            After a lifted solve, for the rows of ``space.weighted(w)``. On a `PointSpace`, of
            shape (n,), or (n, classes) for more than two.
        """
        proof = self._proof
        if not isinstance(space, PointSpace):
            check_space(space)
        if proof is None or proof.token != token_of(space):
            raise ValueError(
                "Duals exist only for the very space object that was solved, and are not saved "
                "with a model. Pass that space, or solve again on this one."
            )
        if isinstance(space, PointSpace):
            alpha = proof.duals(space) if proof.duals else space.scattered(0 * space.margins.signs)
            return alpha[:, 0] if alpha.shape[1] == 1 else alpha
        check_dense((rows := space.n_rows * (1 + proof.lifted), 1))
        return proof.duals(space) if proof.duals else np.zeros(rows)

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each kernel: its ``weight`` and its ``reduced_cost``."""
        costs = np.nan if self.reduced_costs is None else self.reduced_costs
        index = pd.Index(self.names, name="kernel")
        return pd.DataFrame({"weight": self.mu, "reduced_cost": costs}, index)

    def kink_pairs(self, space: KSpace) -> pd.DataFrame:
        """The rows on the hinge's kink, which alone fix the weights, as support vectors do.

        Returns
        -------
        DataFrame
            Indexed by position in ``space.rows()``, with the points ``i`` and ``j`` (and ``l`` for
            triplets), the ``margin`` and the ``dual``.
        """
        if (kink := self.program.loss.kink) is None:
            raise ValueError(f"Only a hinge has one kink, not {self.program.loss!r}; see margins.")
        if self.w is not None:
            raise ValueError(
                "The multipliers of a solve that learned w are not those of its pairs. Solve on "
                "space.weighted(solution.w), and ask that solution."
            )
        self._check(space)
        duals = self.duals(space)
        margins, weights = all_margins(space, self.mu, self.intercept)
        # Within the gap, a row may lie a little off the kink; its multiplier gives it away.
        distance = np.abs(margins - kink) / (abs(kink) or 1)
        inside = np.abs(duals - weights / 2) < 0.4999 * weights
        chosen = (weights > 0) & (distance <= np.where(inside, 1e-3, 1e-7))
        return inspection.describe_rows(space, chosen, {"margin": margins, "dual": duals})

    def point_losses(self, space: KSpace) -> Floats:
        """Each point's share of the risk, shape (n,). A large one suggests a wrong label.

        Each row's c_t loss(m_t) is split equally between its points, so the shares sum to the risk.
        """
        self._check(space)
        loss = self.program.loss.traced(space.n_rows)
        return inspection.point_losses(space, loss, self.mu, self.intercept)

    def risk_interval(self, held_out: KSpace, level: float = 0.95) -> tuple[float, float]:
        """An interval for the true pair risk of these weights, from one sweep over fresh points.

        It is R -+ t se, where R is the risk on ``held_out``. Pairs share points, so R is a
        U-statistic, and se is 2 sd(h) / sqrt(n), with h each point's mean loss. The level is
        asymptotic: it holds as n grows, not at every n.

        Parameters
        ----------
        held_out : KSpace
            All pairs, or a sample, of points that the solve has not seen, with a bank that was
            fitted on the training points.
        level : float in (0, 1), default 0.95

        Returns
        -------
        low, high : float
        """
        self._check(held_out)
        if list(held_out.names) != list(self.names):
            raise ValueError("held_out has other kernels than the solution; use the same bank.")
        loss = self.program.loss.traced(held_out.n_rows)
        if not loss.separable or self.w is not None:
            raise ValueError(
                "The interval is for a mean of one loss over pairs, which neither a loss that "
                "couples the margins nor learned point weights give."
            )
        return ustatistic.risk_interval(
            held_out, loss.value, self.mu, self.intercept, level, self.pairs
        )

    def _check(self, space: KSpace) -> None:
        if self.coefficients is not None:
            raise ValueError(
                "This solution is on points, and has no pairs. Its machines' values are "
                "K_mu @ coefficients + biases; for pairs, use program.risk(space, solution.mu)."
            )
        check_space(space, self.intercept)
        if space.n_kernels != len(self.mu):
            raise ValueError(
                f"The space has {space.n_kernels} kernels and the solution {len(self.mu)}; build "
                "the space with the same bank."
            )
        if self.w is not None and not space.info.weighted:
            raise ValueError(
                "This solution has point weights: pass space.weighted(solution.w), or use "
                "program.objective(space, solution.mu) for the objective without them."
            )

    def __repr__(self) -> str:
        used = sorted(np.flatnonzero(self.mu), key=lambda k: -abs(self.mu[k]))
        width = max((len(self.names[k]) for k in used[:_SHOWN]), default=0)
        part = "pair risk" if self.coefficients is None else "machine"
        lines = [
            f"Solution: {self.status} for {self.pairs}",
            f"  program      {self.program}",
            f"  objective    {self.objective:.8f}  ({part} {self.risk:.6f})",
            f"  lower bound  {self.lower_bound:.8f}  (gap {self.gap:.1e}, "
            f"from {_CERTIFICATES[self.certificate]})",
            f"  solver       {self.solver}, {self.seconds:.3g} s",
            *([f"  intercept    {self.intercept:.6g}"] if self.program.intercept else []),
            f"  weights      {len(used)} of {len(self.mu)} kernels in use",
            *(f"    {self.names[k]:<{width}}  {self.mu[k]:.6g}" for k in used[:_SHOWN]),
            *([f"    and {len(used) - _SHOWN} smaller"] if used[_SHOWN:] else []),
        ]
        return "\n".join(lines)


def solution_of(problem: ProgramProblem, solver: str) -> Solution:
    """Close a problem's certificate, and report what it holds."""
    statement, certificate, limits, space = (
        problem.statement,
        problem.certificate,
        problem.limits,
        problem.space,
    )
    (term, *_), (risk, *_) = statement.risks, problem.risks
    if isinstance(risk, RowRisk) and term.layout.level and not certificate.proved:
        x = certificate.best.x.copy()
        if risk.space.sweeps.in_memory and len(statement.risks) == 1:
            x[term.columns[-1]] = risk.best_threshold(term.at(x))
            certificate.add_point(x, late=True)
    certificate.close()
    (x, objective, risks, _), bound, weights = (
        certificate.best,
        certificate.bound,
        statement.places[problem.mu.id],
    )
    problem.check_closed_forms(x[weights])
    coefficients = biases = None
    if isinstance(space, PointSpace) and risks and (machines := risks[0].machines) is not None:
        coefficients, biases = space.scattered(machines[0]), machines[1] + space.level
    values, duals = statement.values(x), None
    if bound.constraint_duals is not None or certificate.proved:
        duals = problem.dual_values()[: problem.n_constraints]
    costs = bound.reduced_costs if problem.program.nonneg and bound.duals else None
    return Solution(
        mu=x[weights],
        names=list(space.names),
        objective=objective,
        risk=problem.data_risk(),
        lower_bound=certificate.lower_bound,
        status=certificate.status,
        certificate=certificate.kind,
        solver=solver,
        program=problem.program,
        pairs=space.info,
        intercept=0.0 if problem.intercept is None else float(values[problem.intercept.id]),
        iterations=limits.iterations,
        timings=limits.timings | {"total": limits.seconds},
        history=np.array(certificate.history),
        reduced_costs=None if costs is None else costs[weights],
        constraint_duals=duals,
        coefficients=coefficients,
        biases=biases,
        _proof=Proof(token_of(space), bound.duals[0] if bound.duals else None),
        _own={key: value for key, value in values.items() if key in problem.own_variables},
    )


def token_of(space: Space) -> str:
    """What tells a space from all others."""
    return space.token if isinstance(space, PointSpace) else space.sweeps.token
