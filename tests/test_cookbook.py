"""Each recipe of the cookbook against the same program written out in cvxpy."""

from itertools import combinations, combinations_with_replacement, pairwise

import cvxpy as cp
import numpy as np
import pytest
from test_docs import ROOT, script

import mkl_cvx as mkl
from problems import by_hand, one_stage, plain_rows

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")


@pytest.fixture(scope="module")
def page():
    names = {}
    exec(script(ROOT / "docs/cookbook.md"), names)
    return names


@pytest.fixture(scope="module")
def A(page):
    return plain_rows(page["bank"].fit_transform(page["X"]), page["y"])


def written_out(page):
    """From each recipe's name to its objective and constraints, straight from the Gram matrices."""
    y, K = page["y"], page["bank"].fit_transform(page["X"])
    i, j = np.triu_indices(len(y), 1)
    mu, free = cp.Variable(13, nonneg=True), cp.Variable(13)
    s, kernel, ridge = np.where(y[i] == y[j], 1, -1), K[i, j] @ mu, 0.005 * cp.sum_squares(mu)
    slack = cp.pos(1 - cp.multiply(s, kernel))

    def reaching(T):
        return cp.mean(cp.pos(np.abs(T) - cp.multiply(np.sign(T), kernel)))

    diagonal = np.einsum("iik->ik", K)
    D, triplets = diagonal[:, None] + diagonal - 2 * K, []
    for a in range(len(y)):
        order = [b for b in np.argsort(D[a].mean(axis=1), kind="stable") if b != a]
        near, far = ([b for b in order if (y[b] == y[a]) == same][:3] for same in (True, False))
        triplets += [D[a, c] - D[a, b] for b in near for c in far]
    V, mask = cp.Variable((3, 13)), np.ones((3, 13))
    mask[0, :6] = mask[1, 4:10] = mask[2, 8:] = 0
    known, links = (i % 2 == 0) & (j % 2 == 0), K[[1, 13, 27], [3, 15, 29]]
    agreement = (page["tags"][i] == page["tags"][j]).mean(axis=1) * 2 - 1
    tasks = [
        cp.mean(cp.pos(1 - plain_rows(page["bank"].fit_transform(X), labels) @ mu))
        for X, labels in page["tasks"]
    ]
    spread = page["X"].std(axis=0) / page["X"].mean(axis=0)
    prior = len(y) ** (-1 / 3) / 2 * cp.sum_squares(mu - spread / spread.sum())
    squared = one_stage(K, y, mu, lambda m: cp.square(cp.pos(1 - m)))
    return {
        "shared": (ridge + sum(tasks) / 2, []),
        "informed": (prior + cp.mean(slack), []),
        "elastic": (one_stage(K, y, mu), [cp.sum(mu) + cp.sum_squares(mu) <= 2]),
        "grouped": (
            one_stage(K, y, mu),
            [cp.norm(mu[:5]) + cp.norm(mu[5:9]) + cp.norm(mu[9:]) <= 1],
        ),
        "on_pairs": (cp.mean(cp.square(slack)), [cp.sum(mu) == 1]),
        "on_points": (squared, [cp.sum(mu) == 1]),
        "huber": (ridge + cp.mean(cp.huber(slack, 0.5)), []),
        "worst": (ridge + cp.sum_largest(slack, 378) / 378, []),
        "asymmetric": (ridge + reaching(np.where(s > 0, 1, -0.2)), []),
        "hierarchy": (ridge + reaching(np.where(y[i] + y[j] == 1, 0.3, s)), []),
        "multilabel": (ridge + cp.mean(cp.square(agreement - kernel)), []),
        "triplets": (ridge + cp.mean(cp.pos(1 - np.array(triplets) @ mu)), []),
        "overlapping": (
            0.1 * cp.sum(cp.norm(V, axis=1)) + cp.mean(slack),
            [cp.sum(V, axis=0) == mu, cp.multiply(mask, V) == 0],
        ),
        "capped": (0.5 * cp.max(mu) + cp.mean(slack), []),
        "signed": (0.005 * cp.norm1(free) + cp.mean(cp.pos(1 - (s[:, None] * K[i, j]) @ free)), []),
        "linked": (ridge + 0.8 * cp.mean(slack[known]) + 0.2 * cp.mean(cp.pos(1 - links @ mu)), []),
    }


def test_every_recipe_is_proved_and_matches_cvxpy(page):
    for name, problem in written_out(page).items():
        solution, optimum = page[name], by_hand(*problem)
        assert (solution.status, solution.certificate) == ("optimal", "formula"), name
        assert solution.objective == pytest.approx(optimum, abs=1e-7, rel=1e-7), name
        assert solution.mu.any(), name
    assert page["signed"].mu.min() < 0
    assert page["capped"].value(page["cap"]) == pytest.approx(page["capped"].mu.max())


def hinge(margins):
    return cp.mean(cp.pos(1 - margins))


def assert_solves(found, *problem):
    assert found.status == "optimal"
    assert found.objective == pytest.approx(optimum := by_hand(*problem), abs=2e-7, rel=2e-7)
    assert found.lower_bound <= optimum + 1e-9


def test_the_problems_with_several_risks_match_cvxpy(page, A):
    y, cluster, K = page["y"], page["cluster"], page["bank"].fit_transform(page["X"])
    i, j = np.triu_indices(len(y), 1)
    mu, M = cp.Variable(13, nonneg=True), cp.Variable((3, 13), nonneg=True)
    ridge = 0.005 * cp.sum_squares(mu)
    assert_solves(page["lightest"], cp.sum(mu), [hinge(A @ mu) <= 0.4])

    limit = hinge(A[(y[i] == 1) & (y[j] == 1)] @ mu) <= 0.1
    assert_solves(page["limited"], hinge(A @ mu) + ridge, [limit])
    assert limit.dual_value > 0.01
    assert page["limit"].dual_value == pytest.approx(limit.dual_value, rel=1e-2)

    top, six = cp.Variable(), combinations_with_replacement(range(3), 2)
    groups = [hinge(A[(y[i] == a) & (y[j] == b)] @ mu) <= top for a, b in six]  # y is sorted
    assert_solves(page["robust"], top + ridge, groups)

    tasks = sum(hinge(plain_rows(K, y == t) @ M[t]) for t in range(3)) / 3
    assert_solves(page["coupled"], tasks + 0.05 * sum(cp.norm(M[:, k]) for k in range(13)))

    of_pair = (np.eye(3)[cluster[i]] + np.eye(3)[cluster[j]]) / 2
    margins = cp.sum(cp.multiply(A @ M.T, of_pair), axis=1)
    assert_solves(page["local"], hinge(margins) + 0.01 / 6 * cp.sum_squares(M))


def assert_descends(steps, objective):
    values = [objective(weights) for _, weights in steps]
    assert all(found.status == "optimal" for found, _ in steps)
    assert all(after <= before + 1e-6 for before, after in pairwise(values))
    assert values[-1] < values[0] - 1e-3


def test_the_ramp_loss_falls_at_each_step(page, A):
    steps, mu = page["ramp"], cp.Variable(13, nonneg=True)
    assert_descends(steps, lambda w: np.clip(1 - A @ w, 0, 1).mean() + 0.005 * w @ w)
    tangent = cp.sum(A[A @ steps[-2][1] < 0] @ mu) / len(A)
    assert_solves(steps[-1][0], hinge(A @ mu) + tangent + 0.005 * cp.sum_squares(mu))


def test_the_logarithmic_penalty_falls_at_each_step_and_drops_kernels(page, A):
    steps, mu = page["logarithmic"], cp.Variable(13, nonneg=True)
    assert_descends(steps, lambda w: np.maximum(1 - A @ w, 0).mean() + np.log1p(10 * w).sum() / 100)
    assert_solves(steps[-1][0], hinge(A @ mu) + cp.sum(mu / (0.1 + steps[-2][1])) / 100)
    assert 0 < np.sum(steps[-1][1] > 1e-6) < np.sum(steps[0][1] > 1e-6)


def test_the_cuts_find_the_set_that_enumeration_finds(page, A):
    def solved(kernels):
        return mkl.solve(page["ridge"], mkl.KSpace.from_rows(A[:, kernels]), tol=1e-3)

    sets, mu = combinations(range(13), 3), cp.Variable(3, nonneg=True)
    (winner,) = [each for each in sets if solved(each).lower_bound <= page["best"].objective]
    assert page["best"].names == [page["space"].names[k] for k in winner]
    assert_solves(page["best"], hinge(A[:, winner] @ mu) + 0.005 * cp.sum_squares(mu))
    assert len(page["cuts"]) < 286 / 2
    assert page["by_l1"].names == page["best"].names  # as the page says


def test_kernel_pca_embeds_by_the_kernel_of_the_neighbours(page):
    X, K = page["X"], page["bank"].fit_transform(page["X"])
    distances = np.square((X[:, None] - X) / X.std(axis=0)).sum(axis=2)
    near = distances <= np.sort(distances)[:, 5, None]
    i, j = np.triu_indices(len(X), 1)
    alike, mu = (near | near.T)[i, j], cp.Variable(13, nonneg=True)
    risk = (hinge(K[i, j][alike] @ mu) + hinge(-K[i, j][~alike] @ mu)) / 2
    assert_solves(page["unsupervised"], risk + 0.005 * cp.sum_squares(mu))
    values, vectors = np.linalg.eigh(K @ mu.value)
    expected = (vectors * np.sqrt(np.abs(values)))[:, [-1, -2]]
    np.testing.assert_allclose(np.abs(page["embedding"]), np.abs(expected), atol=5e-3)
