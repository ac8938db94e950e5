import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.base import clone

import mkl_cvx as mkl
from problems import KERNELS, blobs

L2 = mkl.Program(penalty=mkl.L2(0.05), intercept=True)
TRAIN, (X, Y) = blobs(40, shift=2), blobs(60, seed=1, shift=2)
BANK = mkl.KernelBank(KERNELS).fit(TRAIN[0])
SOLVED = mkl.KSpace.from_data(*TRAIN, BANK)


@pytest.fixture(scope="module")
def solution():
    return mkl.solve(L2, SOLVED)


@pytest.mark.parametrize(
    "options",
    [{}, {"tile": 7, "memory": 1e3}, {"balanced": True}, {"groups": np.arange(60) // 2}],
)
def test_the_interval_is_the_jackknifes(solution, options):
    def risk(v):
        space = mkl.KSpace.from_grams(K, Y, point_weights=v, **options | {"tile": None})
        return L2.risk(space, solution.mu, solution.intercept)

    K = mkl.KSpace.from_data(X, Y, BANK).kernels.grams.stack().T
    options, units = options | {"memory": 1e9}, options.get("groups", np.arange(60))
    left_out, n = [risk(units != unit) for unit in set(units)], len(set(units))
    low, high = solution.risk_interval(mkl.KSpace.from_data(X, Y, BANK, **options), level=0.9)
    assert (low + high) / 2 == pytest.approx(risk(None))
    expected = stats.t.ppf(0.95, n - 1) * np.sqrt(n - 1) * np.std(left_out)
    assert (high - low) / 2 == pytest.approx(expected, rel=0.08)


def test_it_covers_a_known_risk_at_about_its_level():
    """Each feature is the label, flipped with a known chance; kernel k is x_k z_k."""
    rng, flips = np.random.default_rng(0), np.array([0.1, 0.3])

    def draw():
        y = rng.choice([-1, 1], 60)
        X = y[:, None] * np.where(rng.random((60, 2)) < flips, -1.0, 1.0)
        return mkl.KSpace.from_grams(X[:, None] * X, y)

    solution = mkl.solve(mkl.Program(penalty=mkl.L2(0.5)), draw())
    patterns, agree = np.array([*itertools.product([1, -1], repeat=2)]), flips**2 + (1 - flips) ** 2
    chances = np.where(patterns > 0, agree, 1 - agree).prod(axis=1)
    true = chances @ np.maximum(1 - patterns @ solution.mu, 0)
    low, high = np.transpose([solution.risk_interval(draw(), 0.8) for _ in range(200)])
    assert np.mean((low <= true) & (true <= high)) == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize(
    ("held_out", "message"),
    [
        (lambda: SOLVED, "the very points"),
        (lambda: mkl.KSpace.from_data(TRAIN[0][::-1], TRAIN[1][::-1], BANK), "the very points"),
        (lambda: SOLVED.sample(500, random_state=0), "the very points"),
        (lambda: mkl.KSpace.from_data(TRAIN[0][1:], TRAIN[1][1:], BANK), "the very points"),
        (
            lambda: mkl.KSpace.from_data(
                *map(np.concatenate, zip(TRAIN, (X, Y), strict=True)), BANK
            ),
            "the very",
        ),
        (lambda: mkl.KSpace.from_data(X, Y, clone(BANK).fit(X)), "fitted on the training points"),
        (lambda: mkl.KSpace.from_data(X, Y, KERNELS), "Fit a bank on the training points"),
        (lambda: mkl.KSpace.from_data(X[:9], Y[:9], BANK), "at least 10"),
        (lambda: mkl.KSpace.from_data(X, Y, BANK).neighbors(3), "all pairs of the fresh points"),
    ],
)
def test_points_that_would_flatter_are_refused(solution, held_out, message):
    with pytest.raises(ValueError, match=message):
        solution.risk_interval(held_out())


@pytest.mark.parametrize("kernel", ["linear", "gaussian", "single precision"])
@pytest.mark.parametrize("seed", range(2))
def test_training_points_are_recognised_among_gram_matrices(kernel, seed):
    rng, y = np.random.default_rng(seed), np.arange(400) % 2
    Z = rng.normal(size=(400, 3)) + y[:, None] - 0.5
    K = Z[:, None] * Z if kernel == "linear" else np.exp(-((Z[:, None] - Z) ** 2))
    K = K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean(axis=(0, 1))
    K = K[..., :1].astype(np.float32) if kernel == "single precision" else K

    def space(rows):
        return mkl.KSpace.from_grams(K[np.ix_(rows, rows)], y[rows])

    program, every, first = mkl.Program(penalty=mkl.L2(0.1)), np.arange(400), np.arange(400) < 80
    whole = space(every)
    for trained in (space(every[:80]), whole.where(first), whole.where(lambda i, j: j < 80)):
        solution = mkl.solve(program, trained)
        for rows in (every[1:80], rng.permutation(80)[:30], every[60:], every):
            with pytest.raises(ValueError, match="the very points"):
                solution.risk_interval(space(rows))
        fresh = solution.risk_interval(space(every[80:]))
        assert solution.risk_interval(whole.where(~first)) == pytest.approx(fresh)


def test_fresh_points_of_a_discrete_table_are_not_taken_for_training_points():
    rng = np.random.default_rng(0)
    for levels in (2, 4, 8):
        draws = (rng.integers(levels, size=(2, 150, 3)) - levels / 2.3) * [1, 1.37, 0.59]
        old, new = (mkl.KSpace.from_grams(Z[:, None] * Z, Z[:, 0] > 0) for Z in draws)
        program = mkl.Program(penalty=mkl.L2(0.1))
        solution = mkl.solve(program, old)
        assert np.mean(solution.risk_interval(new)) == pytest.approx(program.risk(new, solution.mu))
