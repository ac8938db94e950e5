"""Turn a cone solver's multipliers into a proof.

They satisfy Pv + q + A'y = 0 only to about 1e-10. Times a variable that can reach 1e8, that is
an error of 0.01 in the bound. So they are moved, within their cones, until the equation holds to
rounding in every column, judged by the size of that column's own terms. No unit can hide an
error from that test; multipliers that cannot pass it prove nothing.
"""

from dataclasses import replace

import numpy as np
import qdldl
from scipy import linalg, sparse

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers.conic.cones import side_of, unpacked
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate, Sparse, matrix, times
from mkl_cvx.solvers.conic.scaling import ConicScaling

# A sum counts as zero within this part of its terms' total size: some dozens of roundings.
ROUNDING = 1e-14
# Moving v lowers the bound. A loss of this size is weighed like moving y to the edge of its cone.
_PRICE = 1e-10
_ROUNDS = 8
_MOST_DENSE_WORK = 3e8


def restored(
    form: ConicForm,
    scaling: ConicScaling,
    point: Iterate,
    deadline: Deadline,
    sizes: Floats | None = None,
    allowance: float = ROUNDING,
    thorough: bool = True,
) -> Iterate | None:
    """A dual feasible iterate near a solver's; None if none is found.

    ``sizes`` holds the total size of any terms that were summed into the first entries of q.
    """
    extra = _padded(form, sizes) * scaling.variables / scaling.objective
    scaled, start, share = scaling.apply(form), scaling.scaled(point), allowance / ROUNDING
    with np.errstate(all="ignore"):
        for dense in (False, True)[: 1 + thorough]:
            if (found := _restore(scaled, start, extra, share, dense, deadline)) is not None:
                return scaling.unscaled(found)
    return None


def lower_bound(
    form: ConicForm,
    scaling: ConicScaling,
    point: Iterate,
    deadline: Deadline,
    sizes: Floats | None = None,
    thorough: bool = True,
) -> tuple[float, Iterate] | None:
    """The bound that an iterate proves once it is restored, less rounding; and that iterate.

    This is the one place where multipliers of cones become a number. The scaling only guides the
    search for them.
    """
    if point.unbounded or point.infeasible:
        return None
    if (exact := restored(form, scaling, point, deadline, sizes, thorough=thorough)) is None:
        return None
    v, y = exact.v, exact.y
    error = _residual(form, v, y, _padded(form, sizes))[1] @ np.abs(v)
    error += ROUNDING * (np.abs(form.b) @ np.abs(y) + abs(form.constant))
    return float(form.constant - v @ times(form.P, v) / 2 - form.b @ y - error), exact


def _padded(form: ConicForm, sizes: Floats | None) -> Floats:
    extra = np.zeros(len(form.q))
    if sizes is not None:
        extra[: len(sizes)] = sizes
    return extra


def _residual(form: ConicForm, v: Floats, y: Floats, extra: Floats) -> tuple[Floats, Floats]:
    """Pv + q + A'y, and how far rounding alone could put each entry from 0."""
    P, A, n = form.P, form.A, len(v)
    terms = np.concatenate([P.data * v[P.col], A.data * y[A.row]])
    where = np.concatenate([P.row, A.col])
    size = np.bincount(where, np.abs(terms), n) + np.abs(form.q) + extra
    # Split each term at a power of 2. The high parts then add exactly, however many they are.
    grid = np.exp2(np.ceil(np.log2(size + 1e-300)) + 2)[where]
    large = (terms + grid) - grid
    residual = np.bincount(where, large, n) + form.q + np.bincount(where, terms - large, n)
    return residual, ROUNDING * size


def _restore(
    form: ConicForm, point: Iterate, extra: Floats, share: float, dense: bool, deadline: Deadline
) -> Iterate | None:
    """Alternate cheap exact corrections with a least-squares step, until the residual passes."""
    cones, v, y = form.cones, point.v, point.y
    rows, columns, entries = _simple_bounds(form)
    squares = form.P.diagonal() * (np.bincount(form.P.row, minlength=len(v)) == 1)
    pinned, values = _pinned(form)
    for _ in range(_ROUNDS):
        y, noise = y.copy(), 1e-14 * cones.norms(y)[cones.of_row[pinned]]
        y[pinned] = np.where(np.abs(y[pinned] - values) <= noise, values, y[pinned])
        y = cones.into_dual(y)
        # The multiplier of a bound on one variable takes up what it can of that one's residual.
        y[rows] = np.maximum(y[rows] - _residual(form, v, y, extra)[0][columns] / entries, 0)
        residual, allowed = _residual(form, v, y, extra)
        # So does a variable with a square of its own, where that is cheap.
        shift = np.nan_to_num(residual / squares, posinf=0, neginf=0)
        v = v - shift * (np.abs(residual * (v - shift / 2)) <= _PRICE / 100)
        residual, allowed = _residual(form, v, y, extra)
        allowed *= share
        if np.all(np.abs(residual) <= allowed):
            return replace(point, v=v, y=y)
        if deadline.remaining <= 0:
            return None
        if (change := _least_change(form, y, point.s, residual, allowed, dense)) is None:
            return None
        v, y = v + change[0], _moved(form, y, change[1])
    return None


def _pinned(form: ConicForm) -> tuple[Ints, Floats]:
    """The multipliers that are alone in a column's equation, and the values that it forces.

    If such a value is 0, the equation allows no rounding at all, so it must be set exactly.
    """
    A, n = form.A, len(form.q)
    alone = (np.bincount(A.col, minlength=n) == 1) & (np.bincount(form.P.row, minlength=n) == 0)
    found = np.flatnonzero(alone[A.col] & (A.data != 0) & ~form.cones.rows_of("nonneg")[A.row])
    return A.row[found], -form.q[A.col[found]] / A.data[found]


def _simple_bounds(form: ConicForm) -> tuple[Ints, Ints, Floats]:
    """For each variable that has one, an inequality on it alone: its row, column and entry."""
    A = form.A
    alone = (np.bincount(A.row, minlength=len(form.b)) == 1) & form.cones.rows_of("nonneg")
    found = np.flatnonzero((alone & (form.b == 0))[A.row] & (A.data != 0))
    found = found[np.unique(A.col[found], return_index=True)[1]]
    return A.row[found], A.col[found], A.data[found]


def _moved(form: ConicForm, y: Floats, change: Floats) -> Floats:
    """Add a change to y, shortened to stay in each cone. Where it nearly cancels y, return 0."""
    cones = form.cones
    size, free = cones.norms(y), cones.sums(cones.rows_of("zero").astype(float)) > 0
    inside = cones.dual_contains(y + change)
    spent = (cones.norms(y + change) < 1e-6 * size) | (~inside & (cones.norms(change) > size / 2))
    share = np.ones(len(size))
    for _ in range(8):
        if (inside | spent).all():
            break
        share[~inside] /= 2
        inside = cones.dual_contains(y + share[cones.of_row] * change)
    spent &= ~free | (cones.norms(y + change) < 1e-9 * size)
    share[~inside] = 1  # it is on the edge already, and will be pushed back in
    return np.where(spent[cones.of_row], 0.0, y + share[cones.of_row] * change)


def _least_change(
    form: ConicForm, y: Floats, s: Floats, residual: Floats, allowed: Floats, dense: bool
) -> tuple[Floats, Floats] | None:
    """The changes of v and y that cancel a residual, each measured against how far it may go.

    A cone's multiplier can grow or shrink freely, slide some way along the cone's edge, and hardly
    move across it. The slack s is normal to that edge.
    """
    cones, A, m = form.cones, form.A, len(y)
    cone, size, normal = cones.of_row, cones.norms(y), s / (cones.norms(s) + 1e-300)[cones.of_row]
    depth = np.clip(cones.sums(y * normal), 1e-16 * size, size)
    matrices = cones.rows_of("psd")
    curved = np.flatnonzero((cones.dims > 1) & (cones.sums(matrices.astype(float)) == 0))
    reach = np.full(m, np.inf)
    np.fmin.at(reach, A.row, (allowed[A.col] / ROUNDING + 1e-300) / np.abs(A.data))
    reach = np.clip(reach, 1e-30, np.maximum(np.abs(y), 1))
    slide = np.where(cones.rows_of("zero"), reach, np.sqrt(depth * size)[cone])
    slide = np.where(cones.rows_of("nonneg"), y, slide)
    slide[matrices] = 0
    # Far more freedom than the residual needs would only spoil the sparse system's condition.
    most = np.inf if dense else 1e4 * np.abs(residual).max()
    slide, radial = np.minimum(slide, most), y * np.minimum(1, most / (size + 1e-300))[cone]
    number = np.full(len(size), -1)
    number[curved] = np.arange(len(curved))
    bent, k = np.flatnonzero(number[cone] >= 0), len(curved)
    # y moves by `moves @ z`: a column for each row, and one for each curved cone.
    moves = matrix(
        np.r_[slide, radial[bent]],
        np.r_[np.arange(m), bent],
        np.r_[np.arange(m), m + number[cone[bent]]],
        (m, m + k),
    )
    if matrices.any():
        moves = (moves + _congruences(form, radial, moves.shape)).tocoo()
    across = matrix((slide * normal)[bent], number[cone[bent]], bent, (k, m + k))
    root, whitening = _root(form.P)
    n, r = A.shape[1], root.shape[1]
    slack = np.arange(n + k)
    blocks = [  # each with the row and the column that it starts at
        ((A.T @ moves).tocoo(), 0, 0),
        (across, n, 0),
        (root.tocoo(), 0, m + k),
        (matrix(np.r_[allowed, depth[curved]] / 2, slack, slack, (n + k, n + k)), 0, m + k + r),
    ]
    entries = [(block.data, block.row + i, block.col + j) for block, i, j in blocks]
    data, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    G = matrix(data, rows, columns, (n + k, m + r + n + 2 * k))
    z = _least_norm(G, np.r_[-residual, np.zeros(k)], dense)
    return None if z is None else (times(whitening, z[m + k :]), times(moves, z))


def _congruences(form: ConicForm, y: Floats, shape: tuple[int, int]) -> Sparse:
    """A semidefinite multiplier Y = R R' moves by R Z R', and stays so while Z is below I."""
    cones, entries = form.cones, []
    semidefinite = cones.rows_of("psd")
    for cone in np.unique(cones.of_row[semidefinite]):
        rows = np.flatnonzero(cones.of_row == cone)
        values, vectors = np.linalg.eigh(unpacked(y[None, rows])[0])
        R = vectors * np.sqrt(np.maximum(values, 0))
        i, j = np.tril_indices(side_of(len(rows)))
        weights = np.where(i == j, 1, np.sqrt(2))
        block = (R[i][:, i] * R[j][:, j] + R[i][:, j] * R[j][:, i]) * np.outer(weights, weights / 2)
        entries.append(np.reshape(np.broadcast_arrays(block, rows[:, None], rows), (3, -1)))
    data, rows, columns = np.hstack(entries)
    return matrix(data, rows.astype(np.intp), columns.astype(np.intp), shape)


def _root(P: Sparse) -> tuple[Sparse, Sparse]:
    """R and L with P L = R, and L'PL = _PRICE I."""
    if not P.nnz:
        return (none := sparse.coo_array((P.shape[0], 0))), none
    P = sparse.csr_array(P)
    diagonal, n = P.diagonal(), P.shape[0]
    coupled = np.flatnonzero((np.diff(P.indptr) > 1) & (diagonal > 0))
    single = np.setdiff1d(np.flatnonzero(diagonal > 0), coupled)
    sizes = np.sqrt(diagonal[coupled])
    values, vectors = np.linalg.eigh(P[coupled][:, coupled].toarray() / np.outer(sizes, sizes))
    kept = values > 1e-13
    mixed = vectors[:, kept] / np.sqrt(values[kept]) / sizes[:, None]
    i, j = np.indices(mixed.shape)
    whitening = matrix(
        np.sqrt(_PRICE) * np.r_[mixed.ravel(), diagonal[single] ** -0.5],
        np.r_[coupled[i.ravel()], single],
        np.r_[j.ravel(), mixed.shape[1] + np.arange(len(single))],
        (n, mixed.shape[1] + len(single)),
    )
    return P @ whitening, whitening


def _least_norm(G: Sparse, target: Floats, dense: bool) -> Floats | None:
    """The shortest z with G z = target. The sparse way is quick, but has half the digits."""
    (n, m), lengths = G.shape, np.sqrt(np.bincount(G.row, G.data**2, G.shape[0]))
    used = lengths > 0
    lengths[~used] = 1
    G, target = matrix(G.data / lengths[G.row], G.row, G.col, G.shape), target / lengths * used
    if not (used.any() and np.isfinite(G.data).all() and np.isfinite(target).all()):
        return None
    if dense:
        if n * n * m > _MOST_DENSE_WORK:
            return None
        Q, R = linalg.qr(G.toarray()[used].T, mode="economic", check_finite=False)
        R.flat[:: len(R) + 1] += np.where(R.diagonal() < 0, -1e-18, 1e-18)
        half = linalg.solve_triangular(R, target[used], trans="T", check_finite=False)
        return np.asarray(Q @ half)
    every, data = np.arange(m + n), np.r_[np.ones(m), np.full(n, -1e-13), G.data]
    places = np.r_[every, G.col], np.r_[every, m + G.row]
    try:
        solver = qdldl.Solver(sparse.csc_matrix((data, places), shape=(m + n, m + n)), upper=True)
    except (ValueError, RuntimeError):  # a pivot rounded to zero
        return None
    z = np.zeros(m)
    for _ in range(3):
        z += solver.solve(np.r_[np.zeros(m), target - times(G, z)])[:m]
    return z
