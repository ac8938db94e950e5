"""A risk written out row by row in ordinary cvxpy, as any solver takes it."""

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import Wrap
from cvxpy.reductions.dcp2cone.canonicalizers import CANON_METHODS

from mkl_cvx._typing import Floats
from mkl_cvx.execution import check_dense
from mkl_cvx.kspace import Block, KSpace, PointSpace
from mkl_cvx.model.loss import Loss, is_elementwise


class Margins(Wrap):  # type: ignore[misc]
    """The identity. It marks a risk's margins, so that their multipliers can be found."""


CANON_METHODS[Margins] = lambda _, args, solver_context=None: (args[0], [])


def literal_risk(
    space: KSpace | PointSpace, mu: cp.Expression, loss: Loss, intercept: cp.Expression | None
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """An expression whose minimum over its own variables, under the constraints, is the risk."""
    if isinstance(space, PointSpace):
        return literal_machines(space, space.stack, mu, loss)
    check_dense((space.n_rows, space.n_kernels))
    rows = Block.join(space.blocks()).take(space.sweeps.order())
    margins = rows.values @ mu if rows.offsets is None else rows.values @ mu + rows.offsets
    if intercept is not None:
        margins = margins + rows.signs * intercept
    margins, weights = Margins(margins), rows.weights
    if not weights.all() and is_elementwise(loss.traced(len(weights))):
        # Rows of weight 0 are left out, since their loss may be infinite.
        margins, weights = margins[weights > 0], weights[weights > 0]
    return loss.risk(margins, weights), []


def literal_machines(
    space: PointSpace, stack: Floats, mu: cp.Expression | Floats, loss: Loss
) -> tuple[cp.Expression, list[cp.Constraint]]:
    """The one-stage risk: sum_k ||v_k||^2 / (2 mu_k) + sum_i cost_i loss(m_i).

    With K_k = L_k L_k', the machines' values on the points are f = sum_k L_k v_k, and the margins
    are m = signs (f + bias) + offsets. The one constraint defines f. Its multipliers are the
    machines' dual coefficients.
    """
    signs, offsets, costs = space.margins
    values = cp.Variable(signs.shape, name="values")
    biases = cp.Variable(signs.shape[1], name="biases")
    norms, f = [], []
    for k, K in enumerate(stack):
        eigenvalues, vectors = np.linalg.eigh(K)
        kept = eigenvalues >= min(1e-14 * eigenvalues[-1], eigenvalues[-1])
        v = cp.Variable((int(kept.sum()), signs.shape[1]))
        norms.append(cp.quad_over_lin(v, mu[k]))
        f.append((vectors[:, kept] * np.sqrt(np.maximum(eigenvalues[kept], 0))) @ v)
    margins = [cp.multiply(s, values[:, c] + biases[c]) + offsets for c, s in enumerate(signs.T)]
    losses = [loss.risk(Margins(column), costs / costs.sum()) for column in margins]
    return sum(norms) / 2 + costs.sum() * sum(losses), [values == sum(f)]
