"""A convex problem with risks, in the one form that every solver takes:

    minimise    penalty(x) + sum_j weight_j R_j(argument_j(x))
    subject to  the constraints, and R_j(argument_j(x)) <= x[epigraph_j] if R_j has an epigraph.

Each argument is affine. A risk that is simply added to the objective gets a weight. Anywhere else,
a new variable takes its place and bounds it from above, which the DCP rules make an exact
restatement. What is left, the penalty and the constraints, is called the *terms*. It holds no rows.
"""  # noqa: D400

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.binary_operators import DivExpression, MulExpression
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.affine.wraps import nonneg_wrap, nonpos_wrap, symmetric_wrap
from cvxpy.constraints import Equality, Inequality

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.kspace import KSpace, PointSpace
from mkl_cvx.model import Loss, Quadratic, expressions
from mkl_cvx.model.expressions import Node
from mkl_cvx.solvers.arguments import Argument
from mkl_cvx.solvers.atom import RiskAtom, Space
from mkl_cvx.solvers.conic.backend import Compiled
from mkl_cvx.solvers.risks.rows import RowLayout

# A constraint counts as met within this, in the units of `Statement.relative_violation`.
FEASIBLE = 1e-8

_UNSUPPORTED = ("boolean", "integer", "complex", "imag", "hermitian", "diag", "sparsity")


class RiskTerm(NamedTuple):
    """One risk. Its argument is the weights, then any intercept, then any threshold of CVaR."""

    space: Space
    loss: Loss
    layout: RowLayout
    argument: Argument
    weight: float
    epigraph: int | None

    @property
    def columns(self) -> Ints:
        """The entries of x that it reads."""
        return self.argument.columns

    def at(self, x: Floats) -> Floats:
        """Its argument. On points, a solver's noise must not make the kernel indefinite."""
        found = self.argument.at(x)
        return found if isinstance(self.space, KSpace) else np.maximum(found, 0)


class Statement:
    """A cvxpy objective and constraints, as functions of one flat vector x.

    Parameters are read, and arrays copied, when it is made. The caller's variables are left alone.

    Attributes
    ----------
    risks : list of RiskTerm
    atoms : list of RiskAtom
        The caller's atom for each risk.
    columns : int
        The number of entries that the risks read. They come first in x.
    size : int
        The number of all entries.
    places : dict from the id of each of the caller's variables to where its entries stand in x
    nonneg : array of size bools
        The entries that are declared non-negative.
    domain : list of constraints
        The conditions under which the penalty is finite.
    nonnegative : bool
        Whether the signs show that the objective is never below 0.
    """

    def __init__(
        self,
        objective: cp.Expression,
        constraints: Sequence[cp.Constraint],
        quadratic: Quadratic | None = None,
    ) -> None:
        self._given_quadratic, self._n_given = quadratic, len(constraints)
        found = _Risks()
        objective, limits = expressions.without_indicators(found.split(objective, 1.0))
        constraints = [found.replaced(constraint) for constraint in constraints] + limits
        nodes = [
            *(a for use in found.uses.values() for a in use.arguments),
            objective,
            *constraints,
        ]
        declared = {v.id: v for node in nodes for v in node.variables()}
        bounds = [expressions.frozen(c) for v in declared.values() for c in v.domain]
        self.variables: list[cp.Variable] = list(declared.values())
        self.atoms = [use.atom for use in found.uses.values()]

        # Plain copies, as cvxpy replaces a variable that has attributes, and so hides its columns.
        self._copies = [_plain_copy(variable) for variable in self.variables]
        pairs = list(zip(self.variables, self._copies, strict=True))
        self._plain = {id(variable): _symmetric(variable, copy) for variable, copy in pairs}
        self._objective = self._copied(objective)
        self._constraints = [self._copied(constraint) for constraint in constraints + bounds]
        self.domain = expressions.domain(self._objective)
        self._lay_out(list(found.uses.values()))
        signed = all(risk.loss.nonnegative for risk in self.risks if risk.weight)
        self.nonnegative = signed and bool(objective.is_nonneg())

    @cached_property
    def on_points(self) -> bool:
        """Whether some risk is on a `PointSpace`."""
        return any(isinstance(risk.space, PointSpace) for risk in self.risks)

    @property
    def has_one_plain_risk(self) -> bool:
        """Whether the only risk is added to the objective, and its argument is the start of x."""
        return [(r.epigraph, r.argument.matrix is None) for r in self.risks] == [(None, True)]

    @cached_property
    def quadratic(self) -> Quadratic | None:
        """The penalty's coefficients, if it is a sum of parabolas and x >= 0 is all else."""
        if self._given_quadratic is not None and self.size == self.columns:
            return self._given_quadratic
        signs_only = self.nonneg.all() and len(self._constraints) == len(self.variables)
        if not (signs_only and self.size == self.columns):
            return None
        form = self.compiled.form
        if form.A.shape != (self.size, self.size) or (form.P.row != form.P.col).any():
            return None
        return Quadratic(form.P.diagonal(), form.q, form.constant)

    @cached_property
    def compiled(self) -> Compiled:
        """The terms as a cone program, in x and then cvxpy's own variables."""
        return self._compile(self._objective)

    @cached_property
    def feasible_set(self) -> Compiled:
        """The same without the penalty."""
        return self._compile(cp.Constant(0.0))

    def penalty(self, x: Floats) -> float:
        """The terms' objective; infinite outside its domain."""
        if (form := self.quadratic) is not None:
            return float(x @ (form.l2 / 2 * x + form.linear) + form.constant)
        self._assign(x)
        return float(expressions.extended_value(self._objective, self.domain).sum())

    def violation(self, x: Floats) -> float:
        """The most by which x breaks a constraint of the terms."""
        if self.quadratic is not None:
            return max(0.0, -float(x.min()))
        self._assign(x)
        return expressions.violation(self._constraints)

    def relative_violation(self, x: Floats) -> float:
        """The same, with each constraint measured in a unit of its own.

        That unit is 1, with two exceptions. It is less if all of the constraint's coefficients are
        small. It is more if its summands total over 1,000 at x, as their rounding then needs room.
        """
        if self.quadratic is not None:
            return self.violation(x)
        self._assign(x)
        return max(map(_relative_violation, self._constraints), default=0.0)

    def feasible(self, x: Floats) -> bool:
        signs = bool(x[self.nonneg].min(initial=0) >= 0)
        return signs and self.relative_violation(x) <= FEASIBLE and self.penalty(x) < np.inf

    def clipped(self, x: Floats) -> Floats:
        """A solver's point without the slightly negative entries that it leaves."""
        return np.where(self.nonneg, np.maximum(x[: self.size], 0), x[: self.size])

    def values(self, x: Floats) -> dict[int, Floats]:
        """The value of each variable, by its id."""
        self._assign(x.copy())
        return {v.id: np.array(self._plain[id(v)].value) for v in self.variables}

    def point(self, values: Mapping[int, Floats]) -> Floats:
        """The x in which variables have these values, and the others are 0."""
        x = np.zeros(self.size)
        for key in self.places.keys() & values.keys():
            x[self.places[key]] = np.ravel(values[key], order="F")
        return self.clipped(x)

    def duals(self, y: Floats) -> list[Any]:
        """The multipliers of `compiled`, as those of the given constraints, in cvxpy's format."""
        return self.compiled.duals(y, self._constraints[: self._n_given])

    def _lay_out(self, uses: list["_Use"]) -> None:
        """Number the entries of the variables, with those that the risks read first."""
        ends = np.cumsum([0] + [variable.size for variable in self.variables])
        entries = {copy.id: np.arange(*ends[k : k + 2]) for k, copy in enumerate(self._copies)}
        for copy in self._copies:
            copy.save_value(np.zeros(copy.shape))
        parts = ([expressions.substituted(a, self._plain) for a in use.arguments] for use in uses)
        arguments = [Argument.of(each, entries) for each in parts]
        listed = np.concatenate([*(each.columns for each in arguments), np.arange(ends[-1])])
        order = listed[np.sort(np.unique(listed, return_index=True)[1])]
        place = np.argsort(order)
        self.size, self.columns = len(order), len(np.unique(listed[: len(listed) - len(order)]))
        self.places = {
            v.id: place[own] for v, own in zip(self.variables, entries.values(), strict=True)
        }
        self.nonneg = np.zeros(self.size, bool)
        for variable in self.variables:
            self.nonneg[self.places[variable.id]] = variable.is_nonneg()
        held = {v.id for node in (self._objective, *self._constraints) for v in node.variables()}
        reads = [each.columns for each in arguments] + [entries[key] for key in held]
        readers = np.bincount(np.concatenate([np.zeros(0, np.intp), *reads]))

        def is_free(use: _Use, argument: Argument) -> bool:
            p = use.atom.space.n_kernels
            return argument.matrix is None and bool(readers[argument.columns[p]] == 1)

        self.risks = [
            RiskTerm(
                use.atom.space,
                use.loss,
                replace(use.layout, free=use.layout.intercept and is_free(use, argument)),
                argument._replace(columns=place[argument.columns]),
                use.weight,
                None if use.epigraph is None else int(self.places[use.epigraph.id][0]),
            )
            for use, argument in zip(uses, arguments, strict=True)
        ]

    def _copied(self, node: Node) -> Node:
        """A copy in the plain variables. Their signs are marked only if the DCP rules need it."""
        plain = expressions.substituted(node, self._plain)
        if plain.is_dcp() and (isinstance(node, cp.Constraint) or plain.is_convex()):
            return plain
        signed = {id(v): _signed(v, self._plain[id(v)]) for v in self.variables}
        return expressions.substituted(node, signed)

    def _assign(self, x: Floats) -> None:
        for variable, copy in zip(self.variables, self._copies, strict=True):
            copy.save_value(x[self.places[variable.id]].reshape(copy.shape, order="F"))

    def _compile(self, objective: cp.Expression) -> Compiled:
        for copy in self._copies:
            copy.save_value(None)  # cvxpy would work out a start from it, which some atoms fail at
        # Every variable must appear, and some atoms' cones are wider than their domains.
        constraints = self._constraints + expressions.linear(self.domain)
        present = {v.id for node in (objective, *constraints) for v in node.variables()}
        objective = sum((0 * cp.sum(v) for v in self._copies if v.id not in present), objective)
        places = [self.places[variable.id] for variable in self.variables]
        problem = cp.Problem(cp.Minimize(objective), constraints)
        return Compiled(problem, list(zip(self._copies, places, strict=True)))


class _Use:
    """How a problem uses one atom."""

    def __init__(self, atom: RiskAtom, arguments: list[cp.Expression]) -> None:
        self.atom, self.arguments, self.weight = atom, arguments, 0.0
        self.loss, self.layout = atom.loss.traced(atom.space.n_rows), RowLayout(len(arguments) > 1)
        self.epigraph: cp.Variable | None = None
        # CVaR is the least over t of t + mean max(0, kink - m - t) / level: a hinge on one more
        # column. A hinge is never negative, so neither is the best t.
        self.threshold, self.factor = cp.Constant(0.0), 1.0
        if isinstance(atom.space, KSpace) and (tail := self.loss.tail) is not None:
            self.threshold, self.factor, self.loss = cp.Variable(nonneg=True), 1 / tail[0], tail[1]
            self.layout = RowLayout(self.layout.intercept, level=tail[0])
            self.arguments = [*arguments, self.threshold]


class _Risks:
    """Takes the risks out of expressions, and freezes the rest."""

    def __init__(self) -> None:
        self.uses: dict[int, _Use] = {}

    def split(self, node: cp.Expression, factor: float) -> cp.Expression:
        """Give a weight to each risk that is a summand of factor * node, and return the rest."""
        if node.is_constant() or node.size > 1 or not _holds_risk(node):
            rest = self.replaced(node)
        elif isinstance(node, RiskAtom):
            use = self._use(node)
            use.weight += factor * use.factor
            rest = use.threshold
        elif isinstance(node, AddExpression):
            parts = [self.split(arg, factor) for arg in node.args]
            return AddExpression([part for part in parts if not part.is_zero()] or parts[:1])
        elif isinstance(node, NegExpression):
            return self.split(node.args[0], -factor)
        elif isinstance(node, MulExpression | DivExpression) and node.args[0].size == 1:
            inner, constant = sorted(node.args, key=lambda arg: arg.is_constant())
            scale = float(np.sum(expressions.frozen(constant).value))
            scale = 1 / scale if isinstance(node, DivExpression) else scale
            return self.split(inner, factor * scale)
        else:
            rest = self.replaced(node)
        return rest if factor == 1 else factor * rest

    def replaced(self, node: Node) -> Node:
        """A frozen copy in which each risk is replaced by its epigraph variable."""

        def epigraph(part: Node) -> Node | None:
            if not isinstance(part, RiskAtom):
                return None
            if part.is_constant():
                return cp.Constant(part.value)
            use = self._use(part)
            if use.epigraph is None:
                use.epigraph = cp.Variable(nonneg=part.is_nonneg())
            return (
                use.epigraph
                if use.layout.level is None
                else use.threshold + use.factor * use.epigraph
            )

        return expressions.frozen(
            expressions.rebuilt(node, epigraph) if _holds_risk(node) else node
        )

    def _use(self, atom: RiskAtom) -> _Use:
        if id(atom) not in self.uses:
            self.uses[id(atom)] = _Use(atom, [expressions.frozen(each) for each in atom.args])
        return self.uses[id(atom)]


@np.errstate(all="ignore")
def _relative_violation(constraint: cp.Constraint) -> float:
    if not (amount := expressions.violation([constraint])):
        return 0.0
    if isinstance(constraint, Equality | Inequality):  # each entry is a constraint of its own
        amount, (small, large) = constraint.residual, (_total(constraint.expr, k) for k in (1, 0))
    else:
        small, large = (max(np.max(_total(arg, k)) for arg in constraint.args) for k in (1, 0))
    unit = np.maximum(np.clip(small, 1e-300, 1), large / 1000)
    return float(np.nan_to_num(np.max(np.abs(amount) / unit), nan=np.inf))


def _total(node: cp.Expression, least: float) -> Any:
    """The sum of the absolute values of an expression's summands.

    Each variable, and each function that is not affine, counts as at least ``least``.
    """
    if isinstance(node, AffAtom):
        return abs(node.numeric([_total(arg, least) for arg in node.args]))
    return abs(node.value) if node.is_constant() else np.maximum(np.abs(node.value), least)


def _holds_risk(node: Node) -> bool:
    return isinstance(node, RiskAtom) or any(map(_holds_risk, node.args))


def _plain_copy(variable: cp.Variable) -> cp.Variable:
    if kinds := [kind for kind in _UNSUPPORTED if variable.attributes[kind]]:
        raise ValueError(
            f"The variable {variable} is declared {kinds[0]}, but this solver takes only real, "
            "continuous and dense variables. Hand the problem, or Program.to_cvxpy, to one of "
            'cvxpy\'s own solvers, as in problem.solve(solver="HIGHS").'
        )
    return cp.Variable(variable.shape)


def _is_symmetric(variable: cp.Variable) -> bool:
    return bool(variable.ndim == 2 and variable.size > 1 and variable.is_symmetric())


def _symmetric(variable: cp.Variable, copy: cp.Variable) -> cp.Expression:
    return symmetric_wrap((copy + copy.T) / 2) if _is_symmetric(variable) else copy


def _signed(variable: cp.Variable, copy: cp.Expression) -> cp.Expression:
    if variable.is_nonneg():
        return nonneg_wrap(copy)
    return nonpos_wrap(copy) if variable.is_nonpos() else copy
