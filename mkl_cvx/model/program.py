"""The program of stage one: a loss, a penalty and constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import number, vector
from mkl_cvx._typing import Floats
from mkl_cvx.execution import Watch
from mkl_cvx.kspace import Block, KSpace
from mkl_cvx.model.callables import as_constraints, as_loss, as_penalty
from mkl_cvx.model.constraints import Constraint
from mkl_cvx.model.losses import Hinge, Loss
from mkl_cvx.model.penalty import Penalty

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Statement:
    """A program in cvxpy, with the constraint whose multipliers give the hinge's certificate."""

    problem: Any
    hinge: Any


@dataclass(frozen=True, init=False, repr=False)
class Program:
    """Minimise penalty(mu) + sum_t c_t loss(a_t.mu) over mu >= 0, subject to constraints.

    Parameters
    ----------
    loss : Loss or callable, default Hinge()
        A callable maps the cvxpy vector of margins to a convex loss for each. If it returns a
        scalar, that is taken as the whole risk, and the pairs must have equal weights.
    penalty : Penalty or callable, optional
        A callable maps the cvxpy vector mu to a convex scalar.
    constraints : Constraint, callable, or a sequence of them, optional
        A callable maps mu to a list of DCP constraints.
    intercept : bool, default False
        Add a free bias b in K-space, so that the margins are a_t.mu + s_t b.
    """

    loss: Loss
    penalty: Penalty
    constraints: tuple[Constraint, ...]
    intercept: bool

    def __init__(
        self,
        loss: Loss | Function | None = None,
        penalty: Penalty | Function | None = None,
        constraints: Constraint | Function | Sequence[Constraint | Function] | None = None,
        intercept: bool = False,
    ) -> None:
        object.__setattr__(self, "loss", Hinge() if loss is None else as_loss(loss))
        object.__setattr__(self, "penalty", as_penalty(penalty))
        object.__setattr__(self, "constraints", as_constraints(constraints))
        object.__setattr__(self, "intercept", bool(intercept))

    def with_lam(self, lam: float) -> "Program":
        """The same program with its penalty rescaled to strength lam.

        A sum keeps its proportions, and its lams add up to lam. A callable is multiplied by lam.
        """
        if not self.penalty.parts:
            raise ValueError("The program has no penalty for lam to scale; give it one.")
        return Program(self.loss, self.penalty.with_lam(lam), self.constraints, self.intercept)

    def to_cvxpy(self, space: KSpace) -> tuple[cp.Problem, cp.Variable]:
        """The literal cvxpy problem on every row of a space, and its variable mu of shape (p,).

        An intercept is ``problem.var_dict["intercept"]``.
        """
        program = self._bind(space.names)
        A, c = space.rows()
        mu = cp.Variable(space.n_kernels, nonneg=True, name="mu")
        margins = A @ mu
        if self.intercept:
            signs = np.concatenate([block.signs for block in space.blocks()])
            margins = margins + signs * cp.Variable(name="intercept")
        return program._state(mu, margins, c).problem, mu

    def risk(self, space: KSpace, mu: ArrayLike, intercept: float = 0.0) -> float:
        """sum_t c_t loss(a_t.mu + s_t intercept), for mu of shape (p,)."""
        weights = vector("mu", mu, space.n_kernels)
        return self._risk(space, weights, number("intercept", intercept))

    def objective(self, space: KSpace, mu: ArrayLike, intercept: float = 0.0) -> float:
        """The penalty plus the risk, for mu of shape (p,). Constraints are not checked."""
        penalty = self.penalty.bind(space.names).value(vector("mu", mu, space.n_kernels))
        return penalty + self.risk(space, mu, intercept)

    def __repr__(self) -> str:
        shown = [f"loss={self.loss!r}", f"penalty={self.penalty!r}"]
        shown += [f"constraints={list(self.constraints)!r}"] if self.constraints else []
        shown += ["intercept=True"] if self.intercept else []
        return f"Program({', '.join(shown)})"

    # The methods below serve the solvers.

    def _bind(self, names: Sequence[str]) -> "Program":
        """Check the terms against the kernels, and resolve what depends on them."""
        for constraint in self.constraints:
            constraint.check(names)
        return Program(self.loss, self.penalty.bind(names), self.constraints, self.intercept)

    def _state(self, mu: Any, margins: Any, weights: Floats, gain: float = 1.0) -> Statement:
        """State the bound program for affine mu and margins, its objective times ``gain``."""
        constraints = self._constraints(mu)
        hinge = None
        if self.loss.kink is None:
            losses = self.loss.expression(margins)
        else:  # what cp.pos would build, spelled out so that the multipliers can be read
            losses = cp.Variable(len(weights), nonneg=True, name="hinge")
            constraints.append(hinge := losses >= self.loss.kink - margins)
        objective = self.penalty.expression(mu) + _average(losses, weights)
        return Statement(cp.Problem(cp.Minimize(gain * objective), constraints), hinge)

    def _constraints(self, mu: Any) -> list[Any]:
        return [c for constraint in self.constraints for c in constraint.expressions(mu)]

    def _violation(self, mu: Floats) -> float:
        return max((constraint.violation(mu) for constraint in self.constraints), default=0.0)

    def _risk_at(self, margins: Floats, weights: Floats) -> float:
        losses = self.loss.value(margins)
        return (
            np.inf
            if not self.loss.has_dual and np.isinf(losses).any()
            else float(_average(losses, weights))
        )

    def _risk(
        self, space: KSpace, mu: Floats, intercept: float, watch: Watch | None = None
    ) -> float:
        def terms(block: Block, margins: Floats) -> tuple[Floats, Floats]:
            return (margins + intercept * block.signs if intercept else margins), block.weights

        def risk(block: Block, margins: Floats) -> float:
            return self._risk_at(*terms(block, margins))

        if self.loss.has_dual:
            return sum(space.sweeps.map_margins(risk, mu, "objective", watch))
        # A user's loss may couple the pairs, so it sees all margins at once.
        parts = space.sweeps.map_margins(terms, mu, "objective", watch)
        return self._risk_at(*map(np.concatenate, zip(*parts, strict=True)))


def _average(losses: Any, weights: Floats) -> Any:
    if losses.shape != ():
        return weights @ losses
    if np.ptp(weights) > 1e-9 * weights.max():
        raise ValueError(
            "The loss returned a scalar, which would ignore this space's pair weights; "
            "return one loss for each margin."
        )
    return losses
