import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

import mkl_cvx as mkl
from marks import STOPS_EARLY
from mkl_cvx.kernels import Overlap, per_feature
from mkl_cvx.kernels.grams import base as grams
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.conic import interior
from mkl_cvx.solvers.risks import rows
from mkl_cvx.solvers.risks.band import Band, Screen
from problems import (
    KERNELS,
    blobs,
    by_hand,
    highs_l1,
    plain_objective,
    plain_rows,
    stack,
    watched_space,
)

L2, L1 = mkl.Program(penalty=mkl.L2(0.01)), mkl.Program(penalty=mkl.L1(1e-6))


@pytest.fixture(autouse=True)
def _small_tables(monkeypatch):
    """So that a few thousand rows need a sample and a band, as millions do."""
    monkeypatch.setattr(rows, "_CHEAP_VALUES", 0)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("program", [L2, L1, mkl.Program(mkl.Logistic(), mkl.L1(1e-3))])
def test_the_optimum_ignores_budget_tiles_and_threads(program, weighted):
    X, y = blobs(260, classes=3, shift=2)
    found = []
    for options in (
        {},
        {"memory": 1e5, "tile": 37, "n_threads": 3},
        {"memory": 1e6, "n_threads": 1},
    ):
        space = mkl.KSpace.from_data(X, y, KERNELS, **options)
        found.append(
            mkl.solve(program, space.weighted(np.linspace(0, 1, 260)) if weighted else space)
        )
    assert {(s.status, s.certificate) for s in found} == {("optimal", "formula")}
    assert max(s.lower_bound for s in found) <= min(s.objective for s in found) + 1e-12


@pytest.mark.parametrize("discrete", [False, True])
def test_a_streamed_solve_matches_highs(discrete):
    X, y = blobs(170, shift=2)
    bank = mkl.KernelBank(per_feature(Overlap(), 3) if discrete else KERNELS)
    X = np.round(X / 3) if discrete else X  # thousands of pairs tie on the kink
    A = plain_rows(bank.fit_transform(X), y)
    s = mkl.solve(L1, mkl.KSpace.from_data(X, y, bank, memory=1e4, tile=64))
    assert s.status == "optimal"
    assert s.objective == pytest.approx(highs_l1(A, 1e-6), abs=1e-7)
    assert s.objective == pytest.approx(plain_objective(A, s.mu, mkl.L1, 1e-6), abs=1e-12)


def peak_bytes(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_stays_within_the_budget():
    space = mkl.KSpace.from_data(*blobs(2000), KERNELS, memory=1.5e7)  # the rows take 8e7
    s, peak = peak_bytes(lambda: mkl.solve(L2, space))
    assert s.status == "optimal"
    assert peak < 1.5e7


def test_a_mapped_float32_stack_is_not_copied(tmp_path):
    K, y = stack(1600)
    np.save(tmp_path / "K.npy", np.ascontiguousarray(K, dtype=np.float32))
    expected = mkl.solve(L2, mkl.KSpace.from_grams(K, y))
    mapped = np.load(tmp_path / "K.npy", mmap_mode="r")
    s, peak = peak_bytes(lambda: mkl.solve(L2, mkl.KSpace.from_grams(mapped, y)))
    assert s.status == "optimal"
    assert s.objective == pytest.approx(expected.objective, abs=1e-6)
    assert peak < mapped.nbytes / 2


def test_the_objective_skips_kernels_of_zero_weight():
    calls = []
    space = watched_space(calls.append)
    s = mkl.solve(L2, space)
    calls.clear()
    assert s.evaluate(space) == pytest.approx(s.objective)
    assert calls == []


@STOPS_EARLY
def test_a_time_limit_during_a_sweep_leaves_a_valid_gap():
    space = watched_space(lambda _: None)
    s = mkl.solve(L2, space, time_limit=1e-6)
    assert s.status == "time_limit"
    assert s.lower_bound <= mkl.solve(L2, space).objective <= s.objective
    assert s.objective == pytest.approx(s.evaluate(space), abs=1e-12)


@pytest.mark.parametrize("normalize", ["trace", "diagonal"])
@pytest.mark.parametrize("weighted", [False, True])
def test_compiled_sweeps_match_highs(weighted, normalize, monkeypatch):
    X, y = blobs(170, shift=2)
    bank, w = mkl.KernelBank(KERNELS, normalize=normalize), np.linspace(0.5, 1, 170)

    def build(**options):
        space = mkl.KSpace.from_data(X, y, bank, **options)
        return space.weighted(w) if weighted else space

    A, _ = build().rows()
    monkeypatch.setattr(grams, "COMPILE_FROM", 0)
    s = mkl.solve(L1, build(memory=1e4, tile=45))
    assert s.status == "optimal"
    assert s.objective == pytest.approx(highs_l1(A, 1e-6), abs=1e-7)
    assert s.objective == pytest.approx(plain_objective(A, s.mu, mkl.L1, 1e-6), abs=1e-12)


@pytest.mark.parametrize("lam", [1e-4, 0.01, 0.1])
@pytest.mark.parametrize("discrete", [False, True])
def test_l1_matches_highs_on_tied_rows_too(discrete, lam):
    X, y = blobs(70, shift=2)
    K = mkl.KernelBank(KERNELS).fit_transform(np.round(X / 2) if discrete else X)
    s = mkl.solve(mkl.Program(penalty=mkl.L1(lam)), mkl.KSpace.from_grams(K, y))
    assert s.status == "optimal"
    assert s.objective == pytest.approx(highs_l1(plain_rows(K, y), lam), abs=1e-7)


@pytest.mark.parametrize("kink", [0.0, -0.5])
def test_a_kink_need_not_be_positive(kink):
    class Shifted(mkl.Loss):
        def expression(self, margins):
            return cp.pos(kink - margins)

    Shifted.kink = kink
    rng = np.random.default_rng(0)
    A, offsets = rng.normal(size=(1500, 4)) + 0.3, rng.normal(size=1500)
    program, mu = mkl.Program(Shifted(), mkl.L2(0.01)), cp.Variable(4, nonneg=True)
    risk = cp.sum(cp.pos(kink - A @ mu - offsets)) / 1500
    (s,) = mkl.solve_path(program, space := mkl.KSpace.from_rows(A, offsets=offsets), [0.01])
    for found in (s, mkl.solve(program, space)):
        assert found.status == "optimal"
        assert found.objective == pytest.approx(
            by_hand(0.005 * cp.sum_squares(mu) + risk), abs=1e-7
        )


@pytest.mark.parametrize("capacity", [np.inf, 60])
@pytest.mark.parametrize("kinks", [[0.5], [-0.2, 1.0]])
def test_a_band_lies_below_the_risk_and_equals_it_near_its_center(kinks, capacity):
    rng, kinks = np.random.default_rng(0), np.array(kinks)
    A, offsets = np.tile(rng.normal(size=(500, 4)), (3, 1)), np.tile(rng.normal(size=500), 3)
    table, x, jumps = Block(A, rng.random(1500), offsets), rng.random(4), rng.random(len(kinks))
    screen = Screen(kinks, jumps, x, 0.3, rng.normal(size=4))
    parts = (screen.split(table.take(slice(k, k + 300))) for k in range(0, 1500, 300))
    band = Band.gathered(screen, parts, capacity)
    assert 0 < len(band.kept) <= min(capacity, 700)

    def risk(t, y):
        return jumps @ np.maximum(kinks[:, None] - t.margins(y), 0) @ t.weights

    for size in np.geomspace(1e-4, 3, 12):
        y = x + size * rng.normal(size=4)
        screened = risk(band.kept, y) + band.others.at(y)
        assert screened <= risk(table, y) + 1e-9
        if np.abs(A @ (y - x)).max() < band.screen.radius:
            assert screened == pytest.approx(risk(table, y), rel=1e-12)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "loss",
    [
        lambda m: cp.maximum(1 - m, 0.3 * (m - 1)),
        lambda m: cp.pos(1 - m) + cp.pos(0.2 - m),
        lambda m: cp.pos(1 - m) + cp.square(m) / 9,
        mkl.CVaR(0.9),
    ],
)
def test_any_kinked_loss_is_proved_on_a_band(loss, intercept):
    (K, y), program = stack(110, shift=2), mkl.Program(loss, mkl.L1(0.01), intercept=intercept)
    space = mkl.KSpace.from_grams(K, y, memory=1e5, tile=40)
    s, problem = mkl.solve(program, space, "newton"), program.to_cvxpy(space)[0]
    assert s.status == "optimal"
    assert s.lower_bound - 1e-8 <= by_hand(problem.objective.expr) <= s.objective + 1e-8
    assert (s.duals(space) @ space.rows()[0]).max() <= 0.005 + 1e-9


def test_clarabel_takes_the_steps_if_our_interior_point_method_fails(monkeypatch):
    monkeypatch.setattr(interior.WarmStarted, "minimize", lambda *_: None)
    X, y = blobs(24, d=60)
    space = mkl.KSpace.from_data(X, y, per_feature(mkl.kernels.Linear(), 60))
    s = mkl.solve(mkl.Program(None, mkl.L1(0.01), mkl.Bounds(upper=1e3)), space, "newton")
    assert s.status == "optimal"
    assert s.objective == pytest.approx(highs_l1(space.rows()[0], 0.01), abs=1e-7)
