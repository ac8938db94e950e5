"""The promises that every row source keeps, whether its rows are kept or computed in tiles."""

import copy
import pickle

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
from mkl_cvx.kspace import Block, ListedRows
from problems import KERNELS, blobs, by_hand

N = 23
X, Y = blobs(N, classes=3)
RNG = np.random.default_rng(0)
V, T = RNG.uniform(0.5, 2, N), X[:, :2] @ X[:, :2].T
A0, C0, O0 = RNG.normal(size=(40, 5)), RNG.uniform(size=40), RNG.normal(size=40)
MEMBERS = RNG.integers(N, size=(3, N))
LINKS = {"must_link": [(k, k + 1) for k in range(9)], "cannot_link": [(k, 20) for k in range(9)]}


def like(pairs, y=None, **options):
    """Other pairs of the same points, under the same limits."""
    limits = {name: getattr(pairs.resources, name) for name in ("memory", "tile", "n_threads")}
    return mkl.KSpace(pairs.kernels, y, **options, **limits)


def given(pairs):
    limits = pairs.resources
    return mkl.KSpace.from_rows(A0, C0, O0, memory=limits.memory, tile=limits.tile)


class Differences(ListedRows):
    def values(self, grams, members):
        return grams.pairs(members[0], members[1]) - grams.pairs(members[0], members[2])


def own(pairs, members=MEMBERS, weights=V):
    source = Differences(pairs.kernels.grams, pairs.resources, members, weights)
    return pairs.with_rows(source, kind="differences")


# Each source, made from all pairs of the points.
SPACES = {
    "pairs": lambda s: s,
    "groups": lambda s: like(s, Y, groups=np.arange(N) // 2, balanced=True),
    "targets": lambda s: like(s, targets=T, pair_weights=np.outer(V, V)),
    "links": lambda s: like(s, **LINKS),
    "weighted": lambda s: like(s, targets=T).weighted(V),
    "reweighted": lambda s: like(s, Y, balanced=True).reweighted(V * (V > 1)),
    "neighbors": lambda s: like(s, targets=T).neighbors(3),
    "triplets": lambda s: s.triplets(2),
    "most": lambda s: like(s, targets=T, diagonal=True).where(lambda i, j: (i + j) % 3 > 0),
    "masked": lambda s: s.where(V > 1),
    "selected": lambda s: s.where(lambda i, j: j - i > 2).select([3, 0, 4, 1, 2]),
    "given": given,
    "own": own,
    "mixed": lambda s: mkl.KSpace.concat([given(s), s.triplets(1), s.weighted(V)], [1, 2, 3]),
    "joined, weighted": lambda s: mkl.KSpace.concat([like(s, **LINKS), s]).weighted(V),
}
LIMITS = {
    "kept": {},
    "tiled": {"tile": 7},
    "recomputed": {"tile": 9, "memory": 1e3, "n_threads": 2},
}


@pytest.fixture(scope="module", params=SPACES)
def make(request):
    return lambda **limits: SPACES[request.param](mkl.KSpace.from_data(X, Y, KERNELS, **limits))


@pytest.fixture(scope="module", params=LIMITS)
def space(make, request):
    return make(**LIMITS[request.param])


def numbers(space):
    return np.column_stack([*space.rows(), space.offsets()])


def test_the_rows_do_not_depend_on_the_limits(space, make):
    np.testing.assert_allclose(numbers(space), numbers(make()), atol=1e-12)
    assert (len(numbers(space)), space.rows()[1].sum()) == (space.n_rows, pytest.approx(1))


def test_a_sweep_has_every_row_once_and_what_it_says_it_has(space):
    sweeps = space.sweeps
    block = Block.join(space.blocks()).take(sweeps.order())
    swept = np.column_stack([block.rows, block.weights, block.margins(np.zeros(5))])
    np.testing.assert_allclose(swept, numbers(space), atol=1e-12)
    assert sweeps.has_offsets == (block.offsets is not None)
    assert sweeps.has_signs == (block.signs is not None)
    assert not sweeps.has_pairs or len(block.points) == 2


@pytest.mark.parametrize("mu", [[0, 0, 0, 0, 0], [1, 0, -2, 0, 0.5], [0, 0, 0, 1, 0]])
def test_margins_are_those_of_the_rows(space, mu):
    found = np.concatenate(list(space.sweeps.map_margins(lambda _, m: m, np.array(mu, float), "")))
    np.testing.assert_allclose(found[space.sweeps.order()], space.rows()[0] @ mu, atol=1e-12)


def test_it_can_go_to_another_process(space):
    np.testing.assert_array_equal(numbers(pickle.loads(pickle.dumps(space))), numbers(space))
    assert copy.deepcopy(space).sweeps.token == space.sweeps.token


def test_samples_and_pilots_hold_true_rows_with_weights_that_sum_to_one(space):
    whole, sample = np.delete(numbers(space), -2, axis=1), space.sample(12, random_state=1)
    assert sample.n_pairs == 12
    for part in (Block.join(sample.blocks()), Block.join(space.sweeps.pilot(30, seed=1))):
        rows = np.column_stack([part.rows, part.margins(np.zeros(5))])
        assert np.abs(rows[:, None] - whole).max(axis=2).min(axis=1).max() < 1e-12
        assert part.weights.sum() == pytest.approx(1)


@pytest.mark.parametrize("limits", [{}, {"tile": 12, "memory": 2e4}])
def test_it_is_solved_and_proved(make, limits):
    space, mu = make(**limits), cp.Variable(5, nonneg=True)
    (A, c), offsets = space.rows(), space.offsets()
    optimum = by_hand(c @ cp.pos(1 - A @ mu - offsets) + 0.005 * cp.sum_squares(mu))
    found = mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), space)
    assert (found.status, found.objective) == ("optimal", pytest.approx(optimum, abs=1e-7))
    alpha = found.duals(space)
    bound = alpha @ (1 - offsets) - np.sum(np.maximum(alpha @ A, 0) ** 2) / 0.02
    assert bound == pytest.approx(optimum, abs=1e-7)


@pytest.mark.parametrize(
    ("members", "weights", "message"),
    [
        (MEMBERS + N, V, "from 0 to 22"),
        (MEMBERS - N, V, "from 0 to 22"),
        (MEMBERS.T, V, "transpose"),
        (1.0 * MEMBERS, V, "integers"),
        (MEMBERS, -V, "non-negative"),
    ],
)
def test_a_list_that_does_not_fit_the_points_is_refused(members, weights, message):
    with pytest.raises(ValueError, match=message):
        own(mkl.KSpace.from_data(X, Y, KERNELS), members, weights)
