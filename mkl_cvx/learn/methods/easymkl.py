"""EasyMKL, of Aiolli and Donini."""

import numpy as np

from mkl_cvx._checks import number, positive
from mkl_cvx._typing import Floats
from mkl_cvx.learn.machines.exact import fit_svc
from mkl_cvx.learn.task import Method, Task

_GRID = (1.0, 0.9, 0.5, 0.1, 0.01)


class EasyMKL(Method):
    """Weigh each kernel by the distance that it puts between the classes' convex hulls.

    gamma minimises (1 - lam) gamma'YKY gamma + lam ||gamma||^2 over a distribution on each class,
    where K is the mean of the kernels and Y = diag(y). Then mu_k is proportional to
    gamma'Y K_k Y gamma. The weights sum to 1, and are averaged one-vs-rest for several classes.
    Sample weights w turn ||gamma||^2 into the sum of gamma_i^2 / w_i.

    Parameters
    ----------
    lam : float in (0, 1], optional
        Cross-validated by default.
    """

    _reads_stack = _needs_classes = True

    def __init__(self, lam: float | None = None) -> None:
        self.lam = lam

    def candidates(self, task: Task) -> list[Method]:
        return [self._with(lam=lam) for lam in _GRID] if self.lam is None else [self]

    def learn(self, task: Task) -> Floats:
        lam = number("EasyMKL's lam", positive("lam", self.lam), 0, 1)
        K, n, p = np.moveaxis(task.K, -1, 0), len(task.y), len(task.names)
        given = task._outcomes.point_weights
        kept = np.arange(n) if given is None else np.flatnonzero(given)
        w = np.ones(n) if given is None else given[kept]
        mean = np.tensordot(np.full(p, 1 / p), K, 1)[np.ix_(kept, kept)]
        ridged, mu = (1 - lam) * mean + np.diag(lam / w), np.zeros(p)
        for y in filter(np.ptp, task.one_vs_rest()[:, kept]):
            # The nearest points of two hulls are a hard-margin SVM; no multiplier reaches its C.
            svc = fit_svc(ridged, y, w.sum() / lam, np.ones(len(kept)), tol=1e-7)
            signed = np.zeros(n)
            signed[kept[svc.support_]] = svc.dual_coef_[0]
            distances = np.maximum(K @ signed @ signed, 0)
            mu += distances / (distances.sum() or 1)
        return mu / float(mu.sum() or 1)
