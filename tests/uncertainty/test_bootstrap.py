import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.exceptions import ConvergenceWarning

import mkl_cvx as mkl
from mkl_cvx.kernels import Linear, per_feature
from problems import blobs

L1, L2 = (mkl.Program(penalty=term(0.05)) for term in (mkl.L1, mkl.L2))
X, Y = blobs(40, shift=2)
VIEWS = mkl.Views({"signal": X[:, :1], "noise": X[:, 1:]})
SPACE = mkl.KSpace.from_data(VIEWS, Y, [Linear()])


def test_the_tables_hold_the_shares_of_the_solution():
    space = mkl.KSpace.from_data(VIEWS, Y)
    found = mkl.bootstrap(L2, space, 12, random_state=0)
    views, kernels = found.by_view(), found.by_kernel(level=0.5)
    assert views.share.to_dict() == pytest.approx(space.view_weights(mkl.solve(L2, space).mu))
    assert (list(kernels.index), found.n_unproved) == (space.names, 0)
    assert list(kernels) == ["share", "low", "high", "used"]
    for table in (views, kernels):
        assert ((table.low >= 0) & (table.low <= table.share) & (table.share <= table.high)).all()
    assert (found.by_kernel(0.99).high >= kernels.high).all()
    assert views.used["signal"] == 1
    assert "12 resamples" in repr(found)


def test_resamples_vary_as_those_made_by_hand_do():
    """Repeating points by hand also pairs a point with itself, which is why those are left out."""
    K, rng = mkl.KernelBank([Linear()]).fit_transform(VIEWS), np.random.default_rng(1)
    by_hand = []
    for points in rng.integers(40, size=(40, 40)):
        space = mkl.KSpace.from_grams(K[points][:, points], Y[points], groups=points)
        by_hand.append(40 * mkl.solve(L2, space).mu[0])
    found = mkl.bootstrap(L2, SPACE, 40, random_state=0).resamples[:, 0]
    assert found.mean() == pytest.approx(np.mean(by_hand), abs=np.std(by_hand))
    assert found.std() == pytest.approx(np.std(by_hand), rel=0.5)


def test_a_group_is_one_draw():
    """Copies of each point, as one group, tell no more than the point does."""
    thrice = np.repeat(np.arange(40), 3)
    grouped = mkl.KSpace.from_data(VIEWS[thrice], Y[thrice], [Linear()], groups=thrice)
    tables = [mkl.bootstrap(L2, space, 10, 0).by_view() for space in (SPACE, grouped)]
    pd.testing.assert_frame_equal(*tables, atol=2e-3)
    assert mkl.bootstrap(L2, SPACE, 2, groups=np.arange(40) // 2).n_units == 20


def test_a_point_of_weight_zero_changes_nothing():
    more = mkl.Views({"signal": np.r_[X[:, :1], [[99]]], "noise": np.r_[X[:, 1:], [[9, 9]]]})
    space = mkl.KSpace.from_data(more, [*Y, 0], [Linear()], point_weights=[1] * 40 + [0])
    tables = [mkl.bootstrap(L2, space, 10, 0).by_view() for space in (SPACE, space)]
    pd.testing.assert_frame_equal(*tables, atol=2e-3)


def test_l1_cannot_choose_between_copies_but_l2_shares_equally():
    space = mkl.KSpace.from_data(mkl.Views({"a": X[:, :1], "b": X[:, :1]}), Y)
    sparse, even = (mkl.bootstrap(program, space, 15, 0).by_view(0.9) for program in (L1, L2))
    np.testing.assert_allclose(sparse[["low", "high"]], [[0, 1], [0, 1]], atol=0.01)
    np.testing.assert_allclose(even[["low", "high"]], 0.5, atol=0.02)


def test_many_kernels_on_noise_get_a_share_but_not_a_sure_one():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = mkl.Views({"signal": rng.normal(2 * y)[:, None], "noise": rng.normal(size=(60, 40))})
    space = mkl.KSpace.from_data(X, y, {"signal": [Linear()], "noise": per_feature(Linear(), 40)})
    noise = mkl.bootstrap(L2, space, 20, 0).by_view(0.9).loc["noise"]
    assert (noise.share > 0.2, noise.used, noise.low) == (True, 1, 0)


def test_no_share_is_known_when_the_kernels_in_use_outnumber_the_points():
    rng, y = np.random.default_rng(0), np.arange(12) % 2
    X = mkl.Views({"signal": rng.normal(2 * y)[:, None], "noise": rng.normal(size=(12, 150))})
    space = mkl.KSpace.from_data(X, y, {"signal": [Linear()], "noise": per_feature(Linear(), 150)})
    found = mkl.bootstrap(L2, space, 3, 0)
    assert found.by_view().share["noise"] > 0.8
    assert found.by_view()[["low", "high"]].to_numpy().tolist() == [[0, 1], [0, 1]]
    assert "no share is known" in repr(found)


def test_the_result_does_not_depend_on_the_workers():
    alone = mkl.bootstrap(L2, SPACE, 25, 3)
    with parallel_config("threading"):
        shared = mkl.bootstrap(L2, SPACE, 25, 3, n_jobs=3)
    np.testing.assert_array_equal(alone.resamples, shared.resamples)
    assert not np.array_equal(alone.resamples[:2], mkl.bootstrap(L2, SPACE, 2, 4).resamples)


@pytest.mark.parametrize(
    "space",
    [
        SPACE.sample(300, balanced=True, random_state=0),
        SPACE.weighted(np.linspace(0.5, 1, 40)),
        mkl.KSpace.from_data(VIEWS, Y, [Linear()], memory=1e4, tile=20),
        mkl.KSpace.from_data(VIEWS, bank=[Linear()], targets=np.outer(X[:, 0] - 1, X[:, 0] - 1)),
        mkl.KSpace.from_data(VIEWS, np.r_[1, 1, 0 * Y[2:]], [Linear()], balanced=True),
    ],
    ids=["sample", "weighted", "recomputed", "targets", "rare class"],
)
def test_any_program_on_any_pairs(space):
    program = mkl.Program(mkl.Logistic(), lambda mu: 0.01 * cp.norm(mu, 3), mkl.Simplex(), True)
    found = mkl.bootstrap(program, space, 4, 0)
    assert found.n_unproved == 0
    np.testing.assert_allclose(found.resamples.sum(axis=1), 40, rtol=0.01)  # the trace of each is n


@pytest.mark.parametrize(("loss", "y"), [(mkl.Hinge(), Y), (mkl.Squared(), X[:, 0] + X[:, 1] / 9)])
def test_one_stage_mkl_for_classes_and_for_regression(loss, y):
    program = mkl.Program(loss, constraints=mkl.Simplex())
    points = mkl.PointSpace.from_data(VIEWS, y, [Linear()])
    found = mkl.bootstrap(program, points, 8, 0, groups=np.arange(40) // 2)
    shares = points.view_weights(mkl.solve(program, points).mu)
    assert found.by_view().share.to_dict() == pytest.approx(shares, abs=1e-4)
    assert (found.n_units, found.n_unproved, found.by_view().used["signal"]) == (20, 0, 1)
    assert found.resamples.std(axis=0).min() > 0.1


def test_unproved_solves_are_counted_and_kept():
    with pytest.warns(ConvergenceWarning) as caught:
        found = mkl.bootstrap(mkl.Program(mkl.Logistic(), mkl.Lp(0.1, 3)), SPACE, 3, 0, tol=1e-30)
    assert found.n_resamples == 3
    assert f"{found.n_unproved} of 3 solves" in str(caught[-1].message)
    assert f"{found.n_unproved} not proved" in repr(found)


@pytest.mark.parametrize("function", [mkl.bootstrap, mkl.permutation_test])
@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        (SPACE.triplets(1), {}, "triplets.*cannot be resampled"),
        (SPACE.neighbors(3), {}, "other points would have chosen other rows"),
        (mkl.KSpace.from_rows(X), {}, "do not say which points"),
        (mkl.KSpace.concat([SPACE, SPACE]), {}, "cannot be resampled"),
        (X, {}, "must be a KSpace or a PointSpace"),
        (SPACE, {"groups": [0, 1]}, "each of the 40 points"),
        (SPACE, {"groups": np.arange(40) % 2}, "at least 10 independent|fewer than 20 ways"),
        (SPACE, {"views": {"a": [7]}}, "by position from 0 to 1"),
    ],
)
def test_what_cannot_be_resampled_is_refused(function, space, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(L2, space, **options)


def test_what_would_be_misread_is_refused():
    rng, ids = np.random.default_rng(0), [f"s{k}" for k in range(40)]
    y = np.arange(40) % 2
    X = mkl.Views({"a": pd.DataFrame(rng.normal(size=(40, 2)) + 9 * y[:, None], ids)})
    space, penalty = mkl.KSpace.from_data(X, y), mkl.L2(0.1)
    backwards, mask = pd.Series(np.arange(40) // 2, ids)[::-1], np.arange(space.n_kernels) < 2
    for resample in (mkl.bootstrap, mkl.permutation_test):
        with pytest.raises(ValueError, match="index of groups disagrees"):
            resample(mkl.Program(None, penalty), space, groups=backwards)
        with pytest.raises(ValueError, match="by position from 0"):
            resample(mkl.Program(None, penalty), space, views={"some": mask[1:]})
    with pytest.raises(ValueError, match="index of groups disagrees"):
        mkl.PointSpace.from_data(X, y, groups=backwards)
    kinks = np.linspace(0.5, 1, space.n_rows)
    for loss in (lambda m: cp.pos(kinks - m), lambda m: cp.max(cp.pos(1 - m))):
        with pytest.raises(ValueError, match="A resample repeats some rows"):
            mkl.bootstrap(mkl.Program(loss, penalty), space)
