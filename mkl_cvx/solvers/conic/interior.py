"""Mehrotra's interior-point method, for a sparse cone program with one dense block.

It adds u'Hu / 2 to the form, where u is some of the variables. Clarabel would treat H as sparse, at
dozens of times the cost. The cones may be equalities, inequalities and second-order cones, with
Nesterov and Todd's scaling. No proof rests on what it returns.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetrs, dpotrf, dpotrs

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.execution import Deadline
from mkl_cvx.solvers.conic.elimination import Elimination
from mkl_cvx.solvers.conic.forms import ConicForm, Iterate, times

# A factorisation of this side takes about a second, for which a deadline or Ctrl-C must wait.
_LARGEST_SIDE = 4500
_MOST_STEPS = 70

Direction = Callable[[Floats], tuple[Floats, Floats, Floats, Floats]]


def supports(form: ConicForm) -> bool:
    """Whether the method knows all cones of a form."""
    return all(run.kind in ("zero", "nonneg", "soc") for run in form.cones.runs)


class WarmStarted:
    """Solves one program after another, and plans anew only when their pattern changes."""

    def __init__(self) -> None:
        self._pattern: tuple[bytes, _Pattern] | None = None

    @np.errstate(all="ignore")
    def minimize(
        self,
        form: ConicForm,
        columns: Ints,
        H: Floats,
        goal: float,
        guess: Iterate | None,
        expected: float,
        deadline: Deadline,
    ) -> Iterate | None:
        """The iterate whose gap meets a goal; None if the steps stall far from it.

        A ``guess`` is ``expected`` to be about so far from optimal.
        """
        key = b"".join(a.tobytes() for a in (columns, form.P.row, form.A.row, form.A.col))
        if self._pattern is None or self._pattern[0] != key:
            self._pattern = key, _Pattern(form, columns)
        system = _System(self._pattern[1], form, H)
        v, y, s, z = system.start(guess, expected)
        degree, left, begun, restarts = system.pattern.degree, 1.0, 0, 0
        for steps in range(_MOST_STEPS):
            if steps - begun >= 2 and left > 0.7 ** (steps - begun) and restarts < 3:
                # Short steps mean a start that is too near the boundary for how far off it is.
                v, y, s, z = system.start(guess, max(100 * float(s @ z), 1e-3))
                left, begun, restarts = 1.0, steps, restarts + 1
            gap = float(s @ z)
            if (gap < goal and left < 1e-6) or deadline.remaining <= 0:
                break
            if (newton := system.linearized(v, y, s, z)) is None:
                break
            direction, cones = newton
            dv, dy, ds, dz = direction(-z)
            t = min(1.0, cones.reach(ds, dz))
            if degree:
                centering = (float((s + t * ds) @ (z + t * dz)) / gap) ** 2
                dv, dy, ds, dz = direction(cones.correction(centering * gap / degree, ds, dz) - z)
                t = min(1.0, (0.95 + 0.045 * t) * cones.reach(ds, dz))
            if not np.isfinite(ds @ dz + dv.sum()) or (t < 1e-6 and left < 0.5):
                break
            v, y, s, z, left = v + t * dv, y + t * dy, s + t * ds, z + t * dz, left * (1 - t)
        if not (s @ z < 1e3 * goal and left < 1e-4):
            return None
        return Iterate(v, system.joined(y, z), system.joined(0 * y, s), iterations=steps)


class _Cones:
    """The scaling W at a pair (s, z), for which W z = W^-1 s.

    On an inequality, W^-2 is z / s. On a second-order cone it is (2 w w' - J) / eta^2, where J
    changes the sign of all entries but the head.
    """

    def __init__(self, s: Floats, z: Floats, n_linear: int, heads: Ints) -> None:
        self.s, self.z, self.n, self.heads = s, z, n_linear, heads
        self.ratios = z[:n_linear] / s[:n_linear]
        if not len(heads):
            return
        s, z = s[n_linear:], z[n_linear:]
        self.cone, self.J = _layout(heads, len(s))
        self.dets = self._dot(s, self.J * s), self._dot(z, self.J * z)
        s, z = s / np.sqrt(self.dets[0])[self.cone], z / np.sqrt(self.dets[1])[self.cone]
        self.w = (self.J * s + z) / np.sqrt(2 + 2 * self._dot(s, z))[self.cone]
        self.eta = (self.dets[0] / self.dets[1]) ** 0.25

    def weigh(self, d: Floats) -> Floats:
        """W^-2 d."""
        linear = self.ratios * d[: self.n]
        if not len(self.heads):
            return linear
        d = d[self.n :]
        curved = 2 * self._dot(self.w, d)[self.cone] * self.w - self.J * d
        return np.concatenate([linear, curved / (self.eta**2)[self.cone]])

    def correction(self, target: float, ds: Floats, dz: Floats) -> Floats:
        """What to add to dz for products s z at a target, allowing for those of a trial step."""
        n, heads = self.n, self.heads
        linear = (target - ds[:n] * dz[:n]) / self.s[:n]
        if not len(heads):
            return linear
        a, b, mean = self._scale(ds[n:], -1), self._scale(dz[n:], 1), self._scale(self.z[n:], 1)
        wanted = -(a[heads][self.cone] * b + b[heads][self.cone] * a)
        wanted[heads] = target - self._dot(a, b)
        head = self._dot(self.J * mean, wanted) / np.sqrt(self.dets[0] * self.dets[1])
        divided = (wanted - head[self.cone] * mean) / mean[heads][self.cone]
        divided[heads] = head
        return np.concatenate([linear, self._scale(divided, -1)])

    def reach(self, ds: Floats, dz: Floats) -> float:
        """How far s and z can go along a step and stay in their cones."""
        n, rate = self.n, 1e-9
        for side, (x, dx) in enumerate(((self.s, ds), (self.z, dz))):
            rate = max(rate, -float((dx[:n] / x[:n]).min(initial=0)))
            if len(self.heads):
                a, b = self._dot(dx[n:], self.J * dx[n:]), self._dot(x[n:], self.J * dx[n:])
                root = np.sqrt(np.maximum(b * b - a * self.dets[side], 0))
                rate = max(rate, float(np.max((root - b) / self.dets[side])))
        return 1 / rate

    def expanded(self) -> tuple[Floats, Floats, Floats]:
        """d, u and v with 2 w w' - J = diag(d) + u u' - v v', where diag(d) - v v' is definite."""
        heads, length = self.heads, 2 * self.w[self.heads] ** 2 - 1
        d, first = np.ones(len(self.w)), np.sqrt(length - 0.5 / length)
        u = (2 * self.w[heads] / first)[self.cone] * self.w
        v = (np.sqrt(2 + 1 / length) / first)[self.cone] * self.w
        d[heads], u[heads], v[heads] = 0.5 / length, first, 0
        return d, u, v

    def _scale(self, d: Floats, power: int) -> Floats:
        """W d or W^-1 d, on the second-order cones."""
        w, heads = self.w if power < 0 else self.J * self.w, self.heads
        head = self._dot(w, d)
        scaled = d + ((head + d[heads]) / (1 + w[heads]))[self.cone] * w
        scaled[heads] = head
        return np.asarray(scaled * (self.eta**power)[self.cone])

    def _dot(self, a: Floats, b: Floats) -> Floats:
        return np.add.reduceat(a * b, self.heads)


class _Pattern:
    """Where the entries of Newton's equations stand.

    The unknowns are v, the form's rows, and two for each second-order cone.
    """

    def __init__(self, form: ConicForm, columns: Ints) -> None:
        A, P, n, self.columns = form.A, form.P, len(form.q), columns
        self.equal, linear, curved = (
            np.flatnonzero(form.cones.rows_of(kind)) for kind in ("zero", "nonneg", "soc")
        )
        self.cone_rows, self.n_linear = np.concatenate([linear, curved]), len(linear)
        self.heads = np.flatnonzero(np.diff(form.cones.of_row[curved], prepend=-1))
        self.degree = self.n_linear + len(self.heads)

        place = np.full(len(form.b), -1)
        place[curved] = np.arange(len(curved))
        self.bent = np.flatnonzero(place[A.row] >= 0)
        self.places = place[A.row[self.bent]]
        start, k = n + len(form.b), len(self.heads)
        cone = start + _layout(self.heads, len(curved))[0][self.places]
        below = np.concatenate([n + A.row, cone, cone + k])
        beside = np.concatenate([A.col, A.col[self.bent], A.col[self.bent]])
        diagonal = np.concatenate([n + self.cone_rows, start + np.arange(2 * k)])
        i, j = (
            np.concatenate(parts).astype(np.intp)
            for parts in ([P.row, below, beside, diagonal], [P.col, beside, below, diagonal])
        )
        self.sparse = Elimination(i, j, columns, np.arange(start + 2 * k) >= n)
        i, j, w = self.sparse.i, self.sparse.j, len(columns)
        self.inner, self.border = np.flatnonzero((i < w) & (j < w)), np.flatnonzero(j >= w)


class _System:
    """Newton's equations for one program."""

    def __init__(self, pattern: _Pattern, form: ConicForm, H: Floats) -> None:
        self.pattern, self.form, self.H = pattern, form, H

    def start(
        self, guess: Iterate | None, expected: float
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """A point near a guess at which the products of slacks and multipliers are about equal."""
        form, rows, (product, ratio) = self.form, self.pattern.cone_rows, (1.0, 1.0)
        if guess is None:
            guess = Iterate(np.zeros(len(form.q)), np.zeros(len(form.b)), form.b)
        else:
            product, ratio = 10 * expected / max(len(rows), 1), 10.0
        lead, products = guess.s[rows] - ratio * guess.y[rows], np.full(len(rows), ratio * product)
        s, z = (self._positive_part(side, products) for side in (lead, -lead))
        return guess.v, guess.y[self.pattern.equal], s, z / ratio

    def joined(self, y: Floats, z: Floats) -> Floats:
        """Values for all rows of the form, from those of the equalities and of the cones."""
        joined = np.empty(len(self.form.b))
        joined[self.pattern.equal], joined[self.pattern.cone_rows] = y, z
        return joined

    def linearized(
        self, v: Floats, y: Floats, s: Floats, z: Floats
    ) -> tuple[Direction, _Cones] | None:
        """A function from t to the steps of v, y, s and z for which dz = t - W^-2 ds."""
        form, pattern, n, A = self.form, self.pattern, len(v), self.form.A
        cones, sparse = _Cones(s, z, pattern.n_linear, pattern.heads), pattern.sparse
        if (solve := self._factored(cones)) is None:
            return None

        def transposed(multipliers: Floats) -> Floats:
            return np.bincount(A.col, A.data * multipliers[A.row], n).astype(float)

        dual = times(form.P, v) + form.q + transposed(self.joined(y, z))
        dual[pattern.columns] += self.H @ v[pattern.columns]
        primal = times(A, v) - form.b
        residual = primal[pattern.cone_rows] + s
        weighed, linear = cones.weigh(residual), pattern.cone_rows[: (m := pattern.n_linear)]

        def direction(t: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            # An inequality's dz is an unknown: from ds, it would lose its digits as z / s grows.
            right, pulls = np.zeros(sparse.size), t + weighed
            pulls[:m] = 0
            right[:n] = -dual - transposed(self.joined(0 * y, pulls))
            right[n + pattern.equal] = -primal[pattern.equal]
            right[n + linear] = -residual[:m] - t[:m] / cones.ratios
            right = sparse.forward(right)
            found = sparse.backward(right, solve(right[sparse.core]))
            ds = -residual - times(A, found[:n])[pattern.cone_rows]
            dz = t - cones.weigh(ds)
            dz[:m] = found[n + linear]
            ds[:m] = np.where(cones.ratios > 1, (t[:m] - dz[:m]) / cones.ratios, ds[:m])
            return found[:n], found[n + pattern.equal], ds, dz

        return direction, cones

    def _factored(self, cones: _Cones) -> Callable[[Floats], Floats] | None:
        """Eliminate the sparse part. The core that is left is H with a border."""
        pattern, A, w = self.pattern, self.form.A, len(self.H)
        links, diagonal, sparse = [A.data], [-1 / cones.ratios], pattern.sparse
        if len(pattern.heads):
            d, u, v = cones.expanded()
            links += [A.data[pattern.bent] * part[pattern.places] for part in (u, v)]
            diagonal += [-(cones.eta**2)[cones.cone] / d, -(cones.eta**2), cones.eta**2]
        if (side := len(sparse.core)) > _LARGEST_SIDE:
            return None
        entries = sparse.factor(np.concatenate([self.form.P.data, *links, *links, *diagonal]))
        i, j, inner, rest = sparse.i, sparse.j, pattern.inner, pattern.border
        for ridge in (1e-15, 1e-11):  # the second is for a matrix that rounding made singular
            M = self.H.copy().T
            M[i[inner], j[inner]] += entries[inner]
            M.flat[:: w + 1] = M.diagonal() * (1 + ridge) + 1e-30
            factor, failed = dpotrf(M, overwrite_a=True, clean=False)
            if not failed:
                break
        else:
            return None
        if side == w:
            return lambda f: dpotrs(factor, f)[0]
        border = np.zeros((side, side - w), order="F")
        border[i[rest], j[rest] - w] = entries[rest]
        solved = dpotrs(factor, border[:w])[0]
        corner = border[w:] - border[:w].T @ solved
        corner.flat[:: side - w + 1] += np.where(corner.diagonal() == 0, 1e-12, 0)
        lu, pivots, _ = dgetrf(corner)

        def solve(f: Floats) -> Floats:
            x = dpotrs(factor, f[:w])[0]
            others = dgetrs(lu, pivots, f[w:] - x @ border[:w])[0]
            return np.concatenate([x - solved @ others, others])

        return solve

    def _positive_part(self, lead: Floats, products: Floats) -> Floats:
        """The x in the cones with x - products / x = lead."""

        def smoothed(lead: Floats, products: Floats) -> Floats:
            larger = (np.abs(lead) + np.sqrt(lead**2 + 4 * products)) / 2
            return np.asarray(np.where(lead > 0, larger, products / larger))

        n, heads, x = self.pattern.n_linear, self.pattern.heads, smoothed(lead, products)
        if len(heads):  # each cone has two eigenvalues, along and against its tail
            cone, signs = _layout(heads, len(lead) - n)
            tail = lead[n:] * (signs < 0)
            norms = np.sqrt(np.add.reduceat(tail * tail, heads))
            high, low = (
                smoothed(lead[n + heads] + d, products[n + heads]) for d in (norms, -norms)
            )
            x[n:] = tail * ((high - low) / (2 * norms + 1e-300))[cone]
            x[n + heads] = (high + low) / 2
        return x


def _layout(heads: Ints, size: int) -> tuple[Ints, Floats]:
    """For each entry of some second-order cones: its cone, and +1 for a head or else -1."""
    signs = np.full(size, -1.0)
    signs[heads] = 1
    return np.cumsum(signs > 0) - 1, signs
