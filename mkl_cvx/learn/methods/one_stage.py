"""One-stage MKL: the weights and the SVM are learned together."""

import warnings
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mkl_cvx._checks import integer, number, positive
from mkl_cvx._typing import Floats
from mkl_cvx.learn.machine import fit_svc
from mkl_cvx.learn.task import Learned, Method, Task
from mkl_cvx.solvers.qp import nonnegative_qp


@dataclass(frozen=True)
class _State:
    """The SVMs at some weights. ``pulls[c, k]`` is K_k Y alpha for class c."""

    mu: Floats
    kernel: Floats
    signed: Floats
    pulls: Floats
    squares: Floats
    dual: float
    primal: float


class OneStage(Method):
    """Minimise the SVM's optimal value J(mu) over mu >= 0 with ||mu||_p = 1.

    J(mu) = max sum(alpha) - sum_k mu_k q_k / 2, where q_k = alpha'Y K_k Y alpha, over the SVM's
    multipliers; for several classes, the sum over one-vs-rest SVMs. p = 1 is SimpleMKL's
    objective, solved here by Newton's method; p > 1 uses the closed-form update of the weights.
    The gap is the SVM's primal value minus sum(alpha) - ||q||_p* / 2, relative to the former. It
    assumes positive semi-definite kernels.

    Parameters
    ----------
    p : float, at least 1, default 1
    tol : float, default 0.01
        The relative duality gap to stop at.
    max_iter : int, default 500
    """

    uses_C: ClassVar[bool] = True

    def __init__(self, p: float = 1.0, tol: float = 0.01, max_iter: int = 500) -> None:
        self.p = p
        self.tol = tol
        self.max_iter = max_iter

    def learn(self, task: Task) -> Learned:
        p, tol, count = number("p", self.p, 1), positive("tol", self.tol), len(task.names)
        K = np.moveaxis(task.K, -1, 0)
        warm = task.start is not None and p == 1
        state = self._solve(
            K, task, task.start.mu if warm and task.start else np.full(count, count ** (-1 / p))
        )
        lower = -np.inf
        for _ in range(integer("max_iter", self.max_iter)):
            squares = np.maximum(state.squares, 0)
            top = squares.max() or 1.0
            norm = top * np.linalg.norm(squares / top, np.inf if p == 1 else p / (p - 1))
            lower = max(lower, np.abs(state.signed).sum() - norm / 2)
            if (gap := max(0.0, float(1 - lower / state.primal))) <= tol:
                return Learned(state.mu, gap)
            if p > 1:
                mu = (state.mu**2 * squares / top) ** (1 / (p + 1))
                state = self._solve(K, task, mu / np.linalg.norm(mu, p))
            elif state is (state := self._newton(K, task, state)):
                break
        warnings.warn(
            f"One-stage MKL stopped at a gap of {gap:.2g}. Raise max_iter or tol, and check that "
            "the kernels are positive semi-definite.",
            ConvergenceWarning,
            stacklevel=2,
        )
        return Learned(state.mu, gap)

    def _solve(self, K: Floats, task: Task, mu: Floats) -> _State:
        kernel, labels = np.tensordot(mu, K, 1), task.one_vs_rest()
        signed, hinge = np.zeros(labels.shape), 0.0
        for y, row in zip(labels, signed, strict=True):
            svc = fit_svc(kernel, y, task.C, task.sample_weight, tol=min(1e-5, self.tol / 1e3))
            row[svc.support_] = svc.dual_coef_[0]
            hinge += task.sample_weight @ np.maximum(1 - y * (kernel @ row + svc.intercept_), 0)
        pulls = np.array([K @ row for row in signed])
        squares = np.einsum("ckn,cn->k", pulls, signed)
        half = float(mu @ squares) / 2
        return _State(
            mu, kernel, signed, pulls, squares, np.abs(signed).sum() - half, half + task.C * hinge
        )

    def _newton(self, K: Floats, task: Task, state: _State) -> _State:
        """A damped Newton step on the simplex; the same state if none makes progress."""
        mu, slopes = state.mu, -state.squares / 2
        keenest = np.argsort(slopes)[:20]
        chosen = np.union1d(np.flatnonzero(mu), keenest)
        H = np.zeros((len(chosen), len(chosen)))
        for signed, pulls in zip(state.signed, state.pulls, strict=True):
            # Only the multipliers strictly inside their box respond to mu, and they keep their sum.
            free = np.flatnonzero(
                (signed != 0) & (np.abs(signed) < task.C * task.sample_weight * (1 - 1e-9))
            )
            if len(free) > 1:
                inner = state.kernel[np.ix_(free, free)]
                inner = inner - inner.mean(axis=0)
                values, vectors = np.linalg.eigh(inner - inner.mean(axis=1, keepdims=True))
                keep = values > 1e-9 * abs(values[-1])
                root = pulls[np.ix_(chosen, free)] @ (vectors[:, keep] / np.sqrt(values[keep]))
                H += root @ root.T
        # A common slope moves no point on the simplex; without it, a stiff term holds the sum.
        reduced, size = slopes[chosen] - mu @ slopes, np.abs(slopes).max()
        for damping in 10.0 ** np.arange(-2, 7):
            model = H + damping * size * np.eye(len(H))
            trial = np.zeros_like(mu)
            trial[chosen] = nonnegative_qp(
                model + 1e3 * model.diagonal().mean(), reduced, mu[chosen]
            )
            if (following := self._solve(K, task, trial / trial.sum())).dual < state.dual:
                return following
        return state
