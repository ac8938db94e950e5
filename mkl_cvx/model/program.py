"""The program of stage one: a loss, a penalty and constraints."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import number, vector
from mkl_cvx.kspace import KSpace, PointSpace
from mkl_cvx.model.constraints import Constraint, CustomConstraint, as_constraints
from mkl_cvx.model.convexity import checked_constraints, checked_penalty
from mkl_cvx.model.literal import literal_risk
from mkl_cvx.model.loss import Loss, as_loss
from mkl_cvx.model.losses import Hinge
from mkl_cvx.model.penalty import Penalty, as_penalty
from mkl_cvx.model.risk import check_space, check_targets, risk_over
from mkl_cvx.model.term import Parameters
from mkl_cvx.model.trace import Function, Trace


@dataclass(frozen=True, init=False, repr=False)
class Program(Parameters):
    """Minimise penalty(mu) + sum_t c_t loss(a_t.mu + offset_t) over mu >= 0 and constraints.

    Parameters
    ----------
    loss : Loss or callable, default Hinge()
        A callable maps the cvxpy vector of margins to a convex loss for each. If it returns a
        scalar, that is taken as the whole risk, and the pairs must have equal weights.
    penalty : Penalty or callable, optional
        A callable maps the cvxpy vector mu to a convex scalar. It may use cvxpy variables of
        your own, which are minimised over too and may be shared with the constraints.
    constraints : Constraint, callable, or a sequence of them, optional
        A callable maps mu to a list of DCP constraints.
    intercept : bool, default False
        Add a free bias b in K-space, so that the margins are a_t.mu + s_t b.
    nonneg : bool, default True
        False allows negative weights. `L1`, `L2`, `Lp`, `GroupLasso` and `NormBall` then measure
        ``abs(mu)``, and every other term gets mu with its signs.

    Examples
    --------
    >>> from mkl_cvx import L2
    >>> Program(penalty=L2(0.01)).set_params(penalty__lam=0.1, loss__margin=2)
    Program(loss=Hinge(margin=2), penalty=L2(lam=0.1))
    """

    loss: Loss
    penalty: Penalty
    constraints: tuple[Constraint, ...]
    intercept: bool
    nonneg: bool

    def __init__(
        self,
        loss: Loss | Function | None = None,
        penalty: Penalty | Function | None = None,
        constraints: Constraint | Function | Sequence[Constraint | Function] | None = None,
        intercept: bool = False,
        nonneg: bool = True,
    ) -> None:
        object.__setattr__(self, "loss", Hinge() if loss is None else as_loss(loss))
        object.__setattr__(self, "penalty", as_penalty(penalty))
        object.__setattr__(self, "constraints", as_constraints(constraints))
        object.__setattr__(self, "intercept", bool(intercept))
        object.__setattr__(self, "nonneg", bool(nonneg))

    def with_lam(self, lam: float) -> "Program":
        """The same program with its penalty rescaled to strength lam.

        A sum keeps its proportions, and its lams add up to lam. A callable is multiplied by lam.
        """
        if not self.penalty.parts:
            raise ValueError("The program has no penalty for lam to scale; give it one.")
        return replace(self, penalty=self.penalty.with_lam(lam))

    def to_cvxpy(self, space: KSpace | PointSpace) -> tuple[cp.Problem, cp.Variable]:
        """The literal cvxpy problem on every row of a space, and its variable mu of shape (p,).

        An intercept is ``problem.var_dict["intercept"]``. On a `PointSpace` it is the second-order
        cone program of one-stage MKL, whose last constraint defines the machines' ``values``.
        There, cvxpy's ``problem.value`` can be infinite when a weight is 0; read
        ``problem.solution.opt_val``.
        """
        self.check(space)
        mu, intercept = cvxpy_variables(self, space)
        risk, links = literal_risk(space, mu, self.loss, intercept)
        penalty, constraints = cvxpy_terms(self, space, mu)
        return cp.Problem(cp.Minimize(penalty + risk), constraints + links), mu

    def check(self, space: KSpace | PointSpace) -> None:
        """Raise if the program has no meaning on a space."""
        if isinstance(space, PointSpace):
            self._check_on_points(space)
        else:
            check_space(space, self.intercept)
        for constraint in self.constraints:
            constraint.check(space.names)
            if self.nonneg and constraint.allows_negative:
                raise ValueError(
                    f"{constraint!r} allows negative weights, but the program keeps mu >= 0. Pass "
                    "nonneg=False to the Program, or raise the lower bound to 0."
                )

    def risk(self, space: KSpace, mu: ArrayLike, intercept: float = 0.0) -> float:
        """sum_t c_t loss(a_t.mu + offset_t + s_t intercept), for mu of shape (p,)."""
        check_space(space, number("intercept", intercept))
        weights = vector("mu", mu, space.n_kernels, signed=not self.nonneg)
        return risk_over(space, self.loss.traced(space.n_rows), weights, float(intercept))

    def objective(self, space: KSpace, mu: ArrayLike, intercept: float = 0.0) -> float:
        """The penalty plus the risk, for mu of shape (p,). Constraints are not checked."""
        risk = self.risk(space, mu, intercept)
        return self.penalty.bind(space.names).value(np.asarray(mu, dtype=float)) + risk

    def _check_on_points(self, space: PointSpace) -> None:
        if self.intercept:
            raise ValueError(
                "An intercept belongs to pairs. On a PointSpace each machine has its bias already; "
                "use intercept=False."
            )
        if not self.nonneg:
            raise ValueError(
                "Signed weights can make the combined kernel indefinite, and then it has no RKHS. "
                "On a PointSpace, use nonneg=True."
            )
        if not (self.penalty.parts or self.constraints):
            raise ValueError(
                "On a PointSpace, larger weights always lower the objective, so there is no "
                "optimum. Add a penalty, or a constraint such as Simplex()."
            )
        if space.targets is not None:
            check_targets(self.loss, space.margins.offsets)

    def __repr__(self) -> str:
        shown = [f"loss={self.loss!r}", f"penalty={self.penalty!r}"]
        shown += [f"constraints={list(self.constraints)!r}"] if self.constraints else []
        shown += ["intercept=True"] if self.intercept else []
        shown += [] if self.nonneg else ["nonneg=False"]
        return f"Program({', '.join(shown)})"


def cvxpy_variables(
    program: Program, space: KSpace | PointSpace
) -> tuple[cp.Variable, cp.Variable | None]:
    """New variables for mu, and for the intercept if there is one."""
    mu = cp.Variable(space.n_kernels, nonneg=program.nonneg, name="mu")
    return mu, cp.Variable(name="intercept") if program.intercept else None


def cvxpy_terms(
    program: Program, space: KSpace | PointSpace, mu: cp.Expression
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """The penalty and the constraints, checked for convexity."""
    parts = [checked_penalty(t, t.expression(mu)) for t in program.penalty.bind(space.names).parts]
    constraints = [
        c for t in program.constraints for c in checked_constraints(t, t.expressions(mu))
    ]
    return reduce(add, parts) if parts else cp.Constant(0.0), constraints


def frozen_program(program: Program, space: KSpace | PointSpace) -> Program:
    """A snapshot of a program, which later changes to its terms or their data do not reach."""
    if not isinstance(program, Program):
        raise TypeError(f"program must be a mkl.Program, got {type(program).__name__}.")
    program.check(space)
    mu = cvxpy_variables(program, space)[0]
    constraints = [
        CustomConstraint(Trace.of(c.function, mu)) if isinstance(c, CustomConstraint) else copy(c)
        for c in program.constraints
    ]
    loss, penalty = program.loss.traced(space.n_rows), program.penalty.traced(mu)
    return replace(program, loss=loss, penalty=penalty, constraints=tuple(constraints))
