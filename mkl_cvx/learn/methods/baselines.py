"""Given weights, and the baselines that need no program of the user's."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mkl_cvx._checks import integer, listing, number, positive, vector
from mkl_cvx._typing import Floats
from mkl_cvx.kspace import KSpace
from mkl_cvx.learn.machines.exact import fit_svc
from mkl_cvx.learn.task import Learned, Method, Task
from mkl_cvx.solvers import Solution, solve
from mkl_cvx.solvers.qp import nonnegative_qp

GivenWeights: TypeAlias = Solution | Mapping[str, float] | ArrayLike

# EasyMKL's lam / (1 - lam), for each kernel in the sum.
_ODDS = (10.0, 1.0, 0.1, 0.01)


class Uniform(Method):
    """mu_k = 1 / p: the baseline that every method must beat.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> model = mkl.MKLClassifier(method=Uniform(), C=1).fit(*load_iris(return_X_y=True))
    >>> set(model.kernel_weights_.tolist())
    {0.1}
    """

    uses_pairs = False

    def learn(self, task: Task) -> Floats:
        return np.full(len(task.names), 1 / len(task.names))


class Fixed(Method):
    """Exactly the weights that are given, which is what ``method=solution`` or an array means.

    Parameters
    ----------
    weights : Solution, array of shape (p,), or dict from a kernel's name to its weight
        A solution's kernels are matched by name, unless one side's are only numbered. It may have
        seen the points that tuning holds out, so each fold solves its program again: on pairs,
        neighbours or triplets as it was, or on points at C = 1. Bare weights are taken on trust.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> solution = mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), mkl.KSpace.from_data(X, y))
    >>> model = mkl.MKLClassifier(method=solution, C=1).fit(X, y)
    >>> model.kernel_weights_.to_dict() == solution.weights
    True
    """

    uses_pairs = False

    def __init__(self, weights: GivenWeights) -> None:
        self.weights = weights

    def candidates(self, task: Task) -> list[Method]:
        if not _repeatable(self.weights, task):
            task.notes.append("The weights were given: scores are fair if other points gave them.")
        return [self]

    def learn(self, task: Task) -> Learned:
        given, p = self.weights, len(task.names)
        if isinstance(given, Solution):
            if task.in_fold and _repeatable(given, task) and (own := _again(given, task)).mu.any():
                return Learned(own.mu, own.gap, own)
            numbered = _numbered(given.names) or _numbered(task.names)
            mu = given.mu if numbered else _by_name(given.weights, task)
            return Learned(vector("The solution's mu", mu, p, signed=True), given.gap, given)
        values = _by_name(given, task) if isinstance(given, Mapping) else given
        return Learned(vector("The weights given as method", values, p))


class BestKernel(Method):
    """All weight on the one kernel whose machine has the best cross-validated score.

    If C is tuned too, the kernel is chosen at the middle C, and C is then tuned for it.

    Parameters
    ----------
    index : int, optional
        Take this kernel, and skip the choice.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> model = mkl.MKLClassifier(method=BestKernel(), C=1).fit(*load_iris(return_X_y=True))
    >>> int(np.count_nonzero(model.kernel_weights_))
    1
    """

    uses_pairs = False
    tunes_C_last = True  # libsvm is very slow on a useless kernel at a large C

    def __init__(self, index: int | None = None) -> None:
        self.index = index

    def candidates(self, task: Task) -> list[Method]:
        return [BestKernel(k) for k in range(len(task.names))] if self.index is None else [self]

    def learn(self, task: Task) -> Floats:
        p = len(task.names)
        if integer("index", self.index, 0) >= p:
            raise ValueError(f"index must be below the number of kernels, {p}; got {self.index}.")
        return np.where(np.arange(p) == self.index, 1.0, 0.0)


class Align(Method):
    """mu_k proportional to <K_k, Y>_F / ||K_k||_F, with K_k centred, and 0 if that is negative.

    Y_ij is 1 for the same class and 0 otherwise; in regression, the product of the standardised
    outputs. The weights have unit L2 norm.

    References
    ----------
    Cortes, Mohri and Rostamizadeh, "Algorithms for learning kernels based on centered alignment",
    JMLR 13 (2012), where it is "align".

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> model = mkl.MKLClassifier(method=Align(), C=1).fit(*load_iris(return_X_y=True))
    >>> round(float(np.linalg.norm(model.kernel_weights_)), 9)
    1.0
    """

    uses_K, uses_pairs = True, False

    def learn(self, task: Task) -> Floats:
        kernels, target = _centered_problem(task)
        sizes = np.sqrt(np.einsum("kt,kt->k", kernels, kernels))
        return _unit(np.maximum(kernels @ target, 0) / np.where(sizes > 0, sizes, 1))


class AlignF(Method):
    """Minimise v'Mv - 2 v'a over v >= 0, with M_kl = <K_k, K_l>_F and a_k = <K_k, Y>_F.

    The kernels are centred, and Y is that of `Align`. The weights are v at unit L2 norm.

    References
    ----------
    Cortes, Mohri and Rostamizadeh, "Algorithms for learning kernels based on centered alignment",
    JMLR 13 (2012), where it is "alignf".

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> model = mkl.MKLClassifier(method=AlignF(), C=1).fit(*load_iris(return_X_y=True))
    >>> bool(np.count_nonzero(model.kernel_weights_) < 10)
    True
    """

    uses_K, uses_pairs = True, False

    def learn(self, task: Task) -> Floats:
        kernels, target = _centered_problem(task)
        M = kernels @ kernels.T
        sizes = np.sqrt(np.where(M.diagonal() > 0, M.diagonal(), 1))
        # The ridge lets duplicate kernels share a weight.
        M = M / np.outer(sizes, sizes) + 1e-12 * np.eye(len(M))
        return _unit(nonnegative_qp(M, -(kernels @ target) / sizes, np.zeros(len(M))) / sizes)


class EasyMKL(Method):
    """Weigh each kernel by the distance that it puts between the classes' convex hulls.

    gamma minimises (1 - lam) gamma'YKY gamma + lam ||gamma||^2 over a distribution on each class,
    where K is the sum of the kernels and Y = diag(y). Then mu_k is proportional to
    gamma'Y K_k Y gamma. The weights sum to 1, and are averaged one-vs-rest for several classes.
    Sample weights w turn ||gamma||^2 into the sum of gamma_i^2 / w_i.

    Parameters
    ----------
    lam : float in (0, 1], optional
        By default it is cross-validated: 1, and where lam / (1 - lam) is 10, 1, 0.1 and 0.01 times
        the number of kernels.

    References
    ----------
    Aiolli and Donini, "EasyMKL: a scalable multiple kernel learning algorithm", Neurocomputing
    (2015), and its authors' code.

    Examples
    --------
    >>> import mkl_cvx as mkl
    >>> from sklearn.datasets import load_iris
    >>> model = mkl.MKLClassifier(method=EasyMKL(0.5), C=1).fit(*load_iris(return_X_y=True))
    >>> round(float(model.kernel_weights_.sum()), 9)
    1.0
    """

    uses_K, uses_pairs, needs_classes = True, False, True

    def __init__(self, lam: float | None = None) -> None:
        self.lam = lam

    def candidates(self, task: Task) -> list[Method]:
        odds = len(task.names) * np.array(_ODDS)
        lams = [1.0, *(odds / (1 + odds)).tolist()]
        return [self.but(lam=lam) for lam in lams] if self.lam is None else [self]

    def learn(self, task: Task) -> Floats:
        lam = number("EasyMKL's lam", positive("lam", self.lam), 0, 1)
        K, n = np.moveaxis(task.K, -1, 0), len(task.y)
        w = np.ones(n) if task.point_weights is None else task.point_weights
        ridged, mu = (1 - lam) * K.sum(axis=0) + np.diag(lam / w), np.zeros(len(K))
        for y in task.one_vs_rest():
            # The nearest points of two hulls are a hard-margin SVM; no multiplier reaches its C.
            svc = fit_svc(ridged, y, w.sum() / lam, np.ones(n), tol=1e-7)
            signed = np.zeros(n)
            signed[svc.support_] = svc.dual_coef_[0]
            distances = np.maximum(K @ signed @ signed, 0)
            mu += distances / (distances.sum() or 1)
        return mu / float(mu.sum() or 1)


def _repeatable(given: GivenWeights, task: Task) -> bool:
    """Whether it solves a program that can be stated on this task's kernels and points."""
    if not isinstance(given, Solution) or len(given.names) != len(task.names):
        return False
    same = given.names == task.names or _numbered(given.names) or _numbered(task.names)
    known = given.pairs.kind in ("pairs", "triplets", "points") and not given.pairs.subset
    return same and known and given.pairs.targets == task.regression


def _again(solution: Solution, task: Task) -> Solution:
    info = solution.pairs
    if info.kind == "points":
        return solve(solution.program, replace(task, C=1.0).points())

    def rows(space: KSpace) -> KSpace:
        if (k := info.neighbors) is not None:
            return space.triplets(k) if info.kind == "triplets" else space.neighbors(k)
        return space

    return solve(solution.program, task.space(rows, balanced=info.balanced))


def _numbered(names: list[str]) -> bool:
    return all(re.fullmatch(r"K\d+", name) for name in names)


def _by_name(weights: Mapping[str, float], task: Task) -> list[float]:
    if unknown := [name for name in weights if name not in task.names]:
        raise ValueError(
            f"The weights given as method are for the kernels {listing(unknown)}, but the "
            f"estimator has {listing(task.names)}. Pass the same kernels to both, or an array."
        )
    return [weights.get(name, 0.0) for name in task.names]


def _centered_problem(task: Task) -> tuple[Floats, Floats]:
    """The centred kernels as rows of shape (p, n^2), and the flat target.

    Each entry is multiplied by the root of its pair's weight, which is 0 within a group.
    """
    K, z, w, groups = np.moveaxis(task.K, -1, 0), task.targets, task.point_weights, task.groups
    plain, w = w is None and groups is None, np.ones(len(z)) if w is None else w
    shares, roots = w / w.sum(), np.sqrt(np.outer(w, w))
    means = shares @ K
    if plain and (np.abs(means).max(axis=1) <= 1e-12 * np.abs(task.traces)).all():
        return K.reshape(len(K), -1), (z @ z.T).ravel()  # centred already, so spare a copy
    if groups is not None:
        roots *= groups[:, None] != groups
    K, z = K - means[:, None], z - shares @ z
    K -= (K @ shares)[..., None]
    K *= roots
    return K.reshape(len(K), -1), (z @ z.T * roots).ravel()


def _unit(mu: Floats) -> Floats:
    return mu / float(np.linalg.norm(mu) or 1)
