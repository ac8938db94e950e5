"""`risk`: the risk on a space as a cvxpy atom, and its literal form for cvxpy's own solvers."""

from contextlib import suppress
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms import EXP_ATOMS, NONNEG_ATOMS, SOC_ATOMS
from cvxpy.atoms.atom import Atom
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS
from cvxpy.reductions.dcp2cone.canonicalizers.quad import QUAD_CANON_METHODS
from cvxpy.reductions.dcp2cone.dcp2cone import Dcp2Cone
from numpy.typing import ArrayLike
from scipy import sparse

from mkl_cvx._typing import Floats
from mkl_cvx.kspace import KSpace, PointSpace
from mkl_cvx.model import Hinge, Loss
from mkl_cvx.model.convexity import checked_loss
from mkl_cvx.model.literal import literal_risk
from mkl_cvx.model.loss import as_loss
from mkl_cvx.model.risk import check_space, check_targets, risk_over
from mkl_cvx.model.trace import Function
from mkl_cvx.solvers.conic import backend
from mkl_cvx.solvers.limits import Limits
from mkl_cvx.solvers.risks.pairs import RowRisk
from mkl_cvx.solvers.risks.points import PointRisk
from mkl_cvx.solvers.risks.rows import RowLayout

Space = KSpace | PointSpace


def risk(
    space: Space,
    x: cp.Expression | ArrayLike,
    loss: Loss | Function | None = None,
    intercept: cp.Expression | float = 0.0,
) -> cp.Expression:
    """The risk sum_t c_t loss(a_t.x + offset_t + s_t intercept), as a convex cvxpy expression.

    A problem may hold any number of them, wherever the DCP rules allow a convex function.
    `solve` and ``problem.solve(method="mkl")`` solve it quickly, with a proof. Any other solver
    of cvxpy's gets each risk written out row by row.

    Parameters
    ----------
    space : KSpace or PointSpace
        On a `PointSpace`, the risk is the optimum of the machines on the kernel sum_k x_k K_k,
        and x must be non-negative by its signs, as ``cp.Variable(p, nonneg=True)`` is.
    x : affine cvxpy expression or array of shape (p,)
    loss : Loss or callable, default Hinge()
        As for `Program`.
    intercept : affine scalar expression or float, default 0
        For pairs only.

    Returns
    -------
    cvxpy.Expression
        A scalar.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> space, mu = mkl.KSpace.from_rows([[1.0, 0.0], [0.0, 2.0]]), cp.Variable(2, nonneg=True)
    >>> found = mkl.solve(cp.Problem(cp.Minimize(cp.sum(mu)), [risk(space, mu) <= 0.25]))
    >>> found.status, mu.value.round(5)
    ('optimal', array([0.5, 0.5]))
    """
    loss = Hinge() if loss is None else as_loss(loss)
    if not isinstance(space, KSpace | PointSpace):
        raise TypeError(
            f"The first argument must be a KSpace or a PointSpace, not {type(space).__name__}. "
            "Build one with from_data, from_grams or KSpace.from_rows."
        )
    if intercept is True:
        raise TypeError("intercept is the intercept itself. To learn one, pass cp.Variable().")
    x, b = _expression("x", x), _expression("intercept", intercept)
    has_intercept = isinstance(intercept, cp.Expression) or bool(np.any(intercept))
    if isinstance(space, PointSpace):
        _check_on_points(space, x, loss, has_intercept)
    else:
        check_space(space, has_intercept)
    if x.shape != (space.n_kernels,):
        raise ValueError(
            f"x must have shape ({space.n_kernels},), a weight for each kernel; got {x.shape}."
        )
    if b.size != 1:
        raise ValueError(f"intercept must be a scalar, got shape {b.shape}.")
    if not (x.is_affine() and b.is_affine()):
        raise ValueError("x and intercept must be affine, or the risk is not known to be convex.")
    margins = cp.Variable(space.n_rows)
    sample = checked_loss(loss, loss.expression(margins), margins)
    if set(sample.atoms()) & set(EXP_ATOMS):
        kind: type[RiskAtom] = ExponentialRisk
    elif isinstance(space, PointSpace) or not sample.is_qpwa():
        kind = ConicRisk
    else:
        kind = PolyhedralRisk if sample.is_pwl() else QuadraticRisk
    arguments = [x, cp.reshape(b, (), order="F")] if has_intercept else [x]
    return kind(arguments, space, loss, loss.nonnegative or sample.is_nonneg(), sample.parameters())


class RiskAtom(Atom):  # type: ignore[misc]
    """The atom that `risk` returns. Its arguments are the weights, and any intercept.

    The loss is read when the atom is used, so that it follows the ``Parameter``s inside it. While
    ``known`` is set, that is the atom's value, and no row is read.
    """

    known: float | None = None

    def __init__(
        self,
        arguments: list[cp.Expression],
        space: Space,
        loss: Loss,
        nonneg: bool,
        parameters: list[cp.Parameter],
    ) -> None:
        self.space, self.loss, self._nonneg, self.loss_parameters = space, loss, nonneg, parameters
        super().__init__(*arguments)

    def get_data(self) -> list[Any]:
        return [self.space, self.loss, self._nonneg, self.loss_parameters]

    def copy(self, args: Any = None, id_objects: dict[int, Any] | None = None) -> "RiskAtom":
        if id_objects and id(self) in id_objects:
            return id_objects[id(self)]  # type: ignore[no-any-return]
        return type(self)(list(self.args if args is None else args), *self.get_data())

    def name(self) -> str:
        return f"risk({self.space!r}, {self.args[0].name()}, {self.loss!r})"

    def parameters(self) -> list[cp.Parameter]:
        return list({p.id: p for p in (*super().parameters(), *self.loss_parameters)}.values())

    def shape_from_args(self) -> tuple[int, ...]:
        return ()

    def sign_from_args(self) -> tuple[bool, bool]:
        return self._nonneg, False

    def is_atom_convex(self) -> bool:
        return True

    def is_atom_concave(self) -> bool:
        return False

    def is_incr(self, idx: int) -> bool:
        return False

    def is_decr(self, idx: int) -> bool:
        return False

    def numeric(self, values: list[Floats]) -> np.float64:
        if self.known is not None:
            return np.float64(self.known)
        loss, x = self.loss.traced(self.space.n_rows), np.asarray(values[0], dtype=float)
        if isinstance(self.space, PointSpace):
            found = PointRisk(self.space, loss, Limits(1e-7)).evaluate(np.maximum(x, 0)).value
        else:
            found = risk_over(self.space, loss, x, float(sum(values[1:])))
        return np.float64(found)

    def _grad(self, values: list[Floats]) -> list[Any]:
        loss, limits, p = self.loss.traced(self.space.n_rows), Limits(1e-7), len(values[0])
        if not loss.separable:
            return [None] * len(values)
        if isinstance(self.space, PointSpace):
            gradient = PointRisk(self.space, loss, limits).gradient(values[0])
        else:
            layout = RowLayout(intercept=len(values) > 1)
            gradient = RowRisk(self.space, loss, limits, layout).gradient(np.hstack(values))
        return [sparse.csc_array(part[:, None]) for part in (gradient[:p], gradient[p:])]

    def written_out(self, args: list[cp.Expression]) -> tuple[cp.Expression, list[cp.Constraint]]:
        """The literal form on some arguments. A space that is too large for it is refused."""
        check_literal_size(self.space, "Writing the risk out", 'or use solve(method="mkl")')
        intercept = args[1] if len(args) > 1 else None
        return literal_risk(self.space, args[0], self.loss, intercept)


# cvxpy chooses a solver by the classes of the atoms, so there is one for each kind of cone.
class PolyhedralRisk(RiskAtom):
    """Its literal form is a linear program."""

    def is_pwl(self) -> bool:
        return True


class QuadraticRisk(RiskAtom):
    """Its literal form is a quadratic program."""

    def has_quadratic_term(self) -> bool:
        return True

    def is_qpwa(self) -> bool:
        return True


class ConicRisk(RiskAtom):
    """Its literal form has second-order or power cones."""


class ExponentialRisk(RiskAtom):
    """Its literal form has exponential cones."""


def check_literal_size(space: Space, job: str, remedy: str) -> None:
    """Refuse a space whose literal form cvxpy and a cone solver could not hold."""
    fewer = "Use fewer points or kernels" if isinstance(space, PointSpace) else _SAMPLE
    backend.check_size(*literal_shape(space), job, f"{fewer}, {remedy}.")


_SAMPLE = "Sample the pairs with space.sample(...)"


def literal_shape(space: Space) -> tuple[int, int]:
    """The number of dense rows in a risk's literal form, and their length."""
    if isinstance(space, PointSpace):
        return space.margins.signs.size, space.n_rows * space.n_kernels
    return space.n_rows, space.n_kernels


def _expression(name: str, given: cp.Expression | ArrayLike) -> cp.Expression:
    if isinstance(given, cp.Expression):
        return given
    with suppress(TypeError, ValueError):
        if np.isfinite(values := np.array(given, dtype=float)).all():
            return cp.Constant(values)
    raise ValueError(
        f"{name} must be finite numbers or one cvxpy expression; join several with cp.hstack."
    )


def _check_on_points(space: PointSpace, x: cp.Expression, loss: Loss, intercept: bool) -> None:
    if intercept:
        raise ValueError("On a PointSpace each machine has its bias already; leave out intercept.")
    if not x.is_nonneg():
        raise ValueError(
            "On a PointSpace, x must be non-negative by its signs, or the combined kernel could "
            "be indefinite. Build it from cp.Variable(..., nonneg=True)."
        )
    if space.targets is not None:
        check_targets(loss, space.margins.offsets)


def _canonical(
    atom: RiskAtom, args: list[cp.Expression], solver_context: Any = None, quadratic: bool = False
) -> tuple[cp.Expression, list[cp.Constraint]]:
    expression, links = atom.written_out(args)
    # cvxpy keeps this form between solves, and fills in the parameters that it finds there.
    if atom.loss_parameters and not expression.is_dpp():
        raise ValueError(
            "cvxpy's solvers take a Parameter in a loss only if the loss follows the DPP rules. "
            'Give it a number, or use solve(method="mkl").'
        )
    reduction = Dcp2Cone(quad_obj=quadratic, solver_context=solver_context)
    expression, constraints = reduction.canonicalize_tree(expression, quadratic)
    return expression, constraints + links


for _kind in (PolyhedralRisk, QuadraticRisk, ConicRisk, ExponentialRisk):
    CANON_METHODS[_kind] = _canonical
    NONNEG_ATOMS.append(_kind)
QUAD_CANON_METHODS[QuadraticRisk] = partial(_canonical, quadratic=True)
SOC_ATOMS += [QuadraticRisk, ConicRisk]
EXP_ATOMS.append(ExponentialRisk)
