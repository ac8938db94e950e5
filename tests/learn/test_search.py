"""The tuning inside a fit: folds, groups, weights, scorers, and method="auto"."""

import io

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.metrics import get_scorer, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_score,
    cross_validate,
)
from tqdm import tqdm

import mkl_cvx as mkl
from mkl_cvx import MKLClassifier
from mkl_cvx.data.settled import settle
from mkl_cvx.execution import executors
from mkl_cvx.kernels import RBF, Linear, per_feature
from mkl_cvx.learn import Auto, Method, Mixture, TwoStage
from mkl_cvx.learn.splits import folds
from problems import KERNELS, blobs

X, Y = blobs(45, classes=3, shift=2)
GROUPS = np.random.default_rng(0).integers(12, size=45)
K = mkl.KernelBank(KERNELS).fit_transform(X)
L2 = mkl.Program(penalty=mkl.L2(0.01))


def test_folds_are_those_of_a_shuffled_stratified_k_fold():
    y = np.random.default_rng(1).choice(4, 57, p=[0.1, 0.2, 0.3, 0.4])
    found = folds(4, settle(y[:, None], y, groups=range(57)).outcomes(), 3)
    expected = StratifiedKFold(4, shuffle=True, random_state=3).split(y, y)
    assert [b.tolist() for _, b in found] == [b.tolist() for _, b in expected]


def test_sorted_outputs_are_tuned_on_shuffled_folds():
    x = np.linspace(0, 12, 60)[:, None]
    model = mkl.MKLRegressor([RBF(2)], "uniform").fit(x, np.sin(2 * x[:, 0]))
    assert max(model.cv_results_["mean_test_score"]) > 0.99


def test_scores_are_those_of_refitting_in_each_fold():
    cv = StratifiedKFold(3)
    model = MKLClassifier(KERNELS, "l2", cv=cv, scoring="accuracy").fit(X, Y)
    results = pd.DataFrame(model.cv_results_)
    for row in results[::7].itertuples():
        scores = cross_val_score(MKLClassifier(KERNELS, lam=row.lam, C=row.C), X, Y, cv=cv)
        assert row.mean_test_score == pytest.approx(scores.mean())
    order = ["mean_test_score", "lam", "C"]
    best = results.round(9).sort_values(order, ascending=[False, False, True]).iloc[0]
    assert (model.lam_, model.C_) == (best["lam"], best["C"])


def test_the_default_score_ranks_a_rare_class_where_accuracy_ties():
    rng = np.random.default_rng(0)
    y = rng.random(2200) < 0.1
    points = rng.normal(size=(2200, 6)) + 0.49 * y[:, None]
    model = MKLClassifier(cv=3).fit(points[:200], y[:200])
    assert roc_auc_score(y[200:], model.decision_function(points[200:])) > 0.73  # at best 0.80


def test_a_search_goes_on_past_its_grid_but_not_past_the_users():
    points = np.random.default_rng(0).uniform(-1, 1, size=(100, 2))
    y = points[:, 0] * points[:, 1] > 0
    model = MKLClassifier([RBF(0.01)], "uniform", cv=3)
    assert model.fit(points, y).C_ > 100
    assert model.score(points, y) > 0.9
    assert model.set_params(C=[1, 10, 100]).fit(points, y).cv_results_["C"] == [1, 10, 100]


@pytest.mark.parametrize("method", ["uniform", "easymkl"])
def test_the_unit_of_sample_weight_does_not_matter_when_c_is_tuned(method):
    weights = np.linspace(0.5, 2, 45)
    a, b = (MKLClassifier(KERNELS, method, cv=2).fit(X, Y, weights * u) for u in (1, 2.0**-20))
    np.testing.assert_allclose(a.decision_function(X), b.decision_function(X), atol=1e-9)
    assert pytest.approx(a.C_ * 2**20) == b.C_


def test_a_candidate_without_weights_loses():
    model = MKLClassifier(KERNELS, "l1", lam=[0.01, 100], C=1).fit(X, Y)
    assert (model.lam_, model.cv_results_["mean_test_score"][0]) == (0.01, -np.inf)


def test_validation_chooses_among_a_list_of_programs():
    blind = mkl.Program(penalty=mkl.L2(1), constraints=mkl.Bounds(0, [0, 1]))
    kernels, empty = (
        [RBF(0.5, columns=[0]), RBF(0.5, columns=[1, 2])],
        mkl.Program(penalty=mkl.L1(99)),
    )
    model = MKLClassifier(kernels, [empty, blind, L2], C=1).fit(X, Y)
    assert model.solution_.program == L2
    assert len(model.cv_results_["method"]) == 3


@pytest.mark.parametrize("landmarks", [None, 150])
def test_no_score_or_probability_comes_from_points_that_the_weights_have_seen(landmarks):
    rng = np.random.default_rng(0)
    points, y = rng.normal(size=(300, 150)), rng.integers(2, size=300)
    model = MKLClassifier(per_feature(Linear(), 150), lam=0.001, C=[0.1, 1], cv=3)
    model.set_params(scoring="accuracy", probability=True, n_landmarks=landmarks)
    assert max(model.fit(points[:120], y[:120]).cv_results_["mean_test_score"]) < 0.63
    assert model.predict_proba(points[120:]).max(axis=1).mean() < 0.62


def test_a_group_stays_in_one_fold():
    splits = folds(4, settle(X, Y, groups=GROUPS.astype(str)).outcomes(), 0)
    assert sorted(np.concatenate([b for _, b in splits])) == list(range(45))
    assert not any(set(GROUPS[a]) & set(GROUPS[b]) for a, b in splits)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_users_splitter_may_not_put_a_group_or_a_row_on_both_sides():
    model, rows = MKLClassifier(KERNELS, "uniform", cv=GroupKFold(3)), np.arange(45)
    assert "over 3 folds" in model.fit(X, Y, groups=GROUPS).report_
    with pytest.raises(ValueError, match="one group on both sides"):
        model.set_params(cv=KFold(3)).fit(X, Y, groups=GROUPS)
    with pytest.raises(ValueError, match="both trains and tests on the rows 29"):
        model.set_params(cv=[(rows[:30], rows[29:])]).fit(X, Y)


def test_groups_stop_repeated_measurements_from_flattering_the_score():
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(90) % 30)
    points, y = rng.normal(size=(30, 5))[patient] + 0.01 * rng.normal(size=(90, 5)), patient % 2
    model = MKLClassifier([RBF(1)], "uniform", scoring="accuracy")
    assert max(model.fit(points, y).cv_results_["mean_test_score"]) > 0.95
    assert max(model.fit(points, y, groups=patient).cv_results_["mean_test_score"]) < 0.7
    named = pd.DataFrame(points, pd.Index(patient, name="patient"))
    assert max(model.fit(named, y).cv_results_["mean_test_score"]) < 0.7
    assert "Each of 30 groups" in model.report_
    assert max(model.fit(named, y, groups=range(90)).cv_results_["mean_test_score"]) > 0.95
    assert "groups" not in model.fit(named.rename_axis(None), y).report_  # as after pd.concat


def test_stage_one_weighs_pairs_by_their_points_and_skips_those_within_a_group():
    weights, (i, j) = np.linspace(0.1, 2, 45), np.triu_indices(45, 1)
    rows = np.where(Y[i] == Y[j], 1, -1)[:, None] * K[i, j]
    space = mkl.KSpace.from_rows(rows, weights[i] * weights[j] * (GROUPS[i] != GROUPS[j]))
    model = MKLClassifier(KERNELS, L2, C=1).fit(X, Y, weights, GROUPS)
    assert model.solution_.objective == pytest.approx(mkl.solve(L2, space).objective, abs=2e-7)


def test_metadata_is_routed():
    weights, cv = np.linspace(0.1, 2, 45), GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        model = MKLClassifier(KERNELS, L2, C=1).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        params = {"groups": GROUPS, "sample_weight": weights}
        found = cross_validate(model, X, Y, cv=cv, params=params, return_estimator=True)
    for routed, (a, _) in zip(found["estimator"], cv.split(X, Y, GROUPS), strict=True):
        direct = model.fit(X[a], Y[a], weights[a], GROUPS[a])
        np.testing.assert_array_equal(routed.decision_function(X), direct.decision_function(X))


@pytest.mark.parametrize(
    ("scoring", "classes"),
    [("f1_macro", 3), ("roc_auc", 2), (make_scorer(recall_score, pos_label="b"), 2)],
)
def test_a_scorer_gives_what_cross_val_score_gives(scoring, classes):
    points, y = blobs(36, classes)
    y = np.array(["c", "b", "a"])[y]
    options = {"lam": 0.1, "machine": "ridge", "cv": StratifiedKFold(3)}
    results = MKLClassifier(KERNELS, C=[0.1, 100], scoring=scoring, **options).fit(points, y)
    expected = [
        cross_val_score(MKLClassifier(KERNELS, C=C, **options), points, y, scoring=scoring, cv=3)
        for C in (0.1, 100)
    ]
    np.testing.assert_allclose(results.cv_results_["mean_test_score"], np.mean(expected, axis=1))


def test_a_scorer_gets_the_sample_weights_by_name():
    weights, (train, test) = np.linspace(0.1, 3, 45), np.split(np.arange(45), [25])
    model = MKLClassifier(KERNELS, "uniform", C=[1, 2], cv=[(train, test)], scoring="f1_macro")
    found = model.fit(X, Y, weights).cv_results_["mean_test_score"][0]
    model.set_params(C=1, cv=2).fit(X[train], Y[train], weights[train])
    assert found == get_scorer("f1_macro")(model, X[test], Y[test], sample_weight=weights[test])
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        model.set_params(C=[1, 2], scoring=lambda model, X, y: 0.0).fit(X, Y, weights)


@pytest.mark.parametrize("scoring", [lambda m, X, y: len(X), lambda m, X, y: len(m.support_)])
def test_a_scorer_that_needs_more_than_predictions_is_told_so(scoring):
    with pytest.raises((TypeError, AttributeError), match="use GridSearchCV"):
        MKLClassifier(KERNELS, "uniform", scoring=scoring).fit(X, Y)


def test_few_groups_give_a_fold_each_and_too_few_are_reported():
    model = MKLClassifier(KERNELS, "uniform")
    assert "over 4 folds" in model.fit(X, Y, groups=np.arange(45) % 4).report_
    assert "Too few points or groups" in model.fit(X, Y, groups=np.arange(45) % 2).report_


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample_weight": -np.ones(45)}, "sample_weight"),
        ({"sample_weight": np.ones(44)}, "sample_weight"),
        ({"sample_weight": 1.0 * (Y == 0)}, "Only one class"),
        ({"groups": GROUPS[1:]}, "one label for each of the 45 points"),
        ({"groups": np.where(GROUPS, GROUPS, np.nan)}, "groups has no label at row"),
        ({"groups": 0 * GROUPS}, "one group"),
    ],
)
def test_bad_weights_and_groups_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        MKLClassifier().fit(X, Y, **arguments)


def test_large_folds_are_thinned_but_the_final_solve_is_exact():
    (points, y), kernels = blobs(1100, shift=2), KERNELS[2:4]
    model = MKLClassifier(kernels, lam=[0.01, 1], C=[0.1, 1]).fit(points, y)
    results = pd.DataFrame(model.cv_results_)
    assert results["n_train"].unique().tolist() == [600, 880]
    second = results[results["n_train"] == 880]
    assert second["C"][second["mean_test_score"].idxmax()] == model.C_
    fixed = MKLClassifier(kernels, lam=model.lam_, C=model.C_).fit(points, y)
    assert model.solution_.pairs.n_pairs == 1100 * 1099 / 2
    np.testing.assert_array_equal(model.decision_function(X), fixed.decision_function(X))


def test_the_second_round_scores_with_weights_that_never_saw_the_points():
    class Telltale(Method):
        """Picks the kernel that knows the labels only if it is given all the points."""

        def learn(self, task):
            return [1, 0] if len(task.y) < 1100 else [0, 1]

    y = np.arange(1100) % 2
    points = np.c_[np.random.default_rng(0).normal(size=1100), y]
    model = MKLClassifier(per_feature(Linear(), 2), Telltale(), C=[0.1, 1], machine="ridge")
    results = model.set_params(scoring="accuracy").fit(points, y).cv_results_
    assert max(results["n_train"]) == 880
    assert max(results["mean_test_score"]) < 0.6


def test_other_rows_reach_the_classifier_and_are_cross_validated():
    model = MKLClassifier(KERNELS, TwoStage(rows=lambda s: s.triplets(2)), C=1, cv=2).fit(X, Y)
    expected = mkl.solve(L2.with_lam(model.lam_), mkl.KSpace.from_grams(K, Y).triplets(2))
    assert model.solution_.objective == pytest.approx(expected.objective, abs=2e-7)
    assert len(model.cv_results_["lam"]) >= 6
    for rows, message in [("triplets", "must be a function"), (lambda s: 3, "return a KSpace")]:
        with pytest.raises(TypeError, match=message):
            MKLClassifier(KERNELS, TwoStage(rows=rows)).fit(X, Y)


def test_a_mixture_averages_weights_that_each_sum_to_one():
    shares = {"uniform": 0.2, "pairs, lam=0.01": 0.3, "triplets, lam=1": 0.5}
    model, space = (
        MKLClassifier(KERNELS, Mixture(shares), C=1).fit(X, Y),
        mkl.KSpace.from_grams(K, Y),
    )
    a, b = mkl.solve(L2, space).mu, mkl.solve(L2.with_lam(1), space.triplets(3)).mu
    expected = 0.2 / 5 + 0.3 * a / a.sum() + 0.5 * b / b.sum()
    np.testing.assert_allclose(model.kernel_weights_, expected, atol=1e-3)


def test_the_report_rounds_its_numbers():
    model = MKLClassifier(KERNELS, Mixture({"uniform": 1 / 3}), C=1).fit(X, Y)
    assert model.report_.startswith("Chose Mixture(shares={'uniform': 0.333}), with the ovo")


def test_auto_finds_the_signal_among_noise_and_says_why():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(500, 15))
    y = np.abs(points[:, 0]) > 0.67
    kernels = per_feature(RBF(0.5), 15)
    auto, uniform = (
        MKLClassifier(kernels, m).fit(points[:60], y[:60]) for m in ("auto", "uniform")
    )
    assert auto.score(points[60:], y[60:]) > 0.9 > uniform.score(points[60:], y[60:])
    assert auto.kernel_weights_.argmax() == 0
    assert {s.status for s in auto.solutions_.values()} == {"optimal"}
    assert auto.gap_ == max(s.gap for s in auto.solutions_.values())
    assert 0 < auto.method_.shares["uniform"] < 0.3
    assert "20 of the 20 solves in the folds are proved optimal" in auto.report_
    again = MKLClassifier(kernels, auto.method_, C=auto.C_, machine=auto.machine_)
    np.testing.assert_allclose(
        again.fit(points[:60], y[:60]).decision_function(points), auto.decision_function(points)
    )


def test_auto_keeps_a_given_machine_and_scorer():
    model = MKLClassifier(KERNELS, "auto", machine="ovr", scoring="f1_macro", cv=2).fit(X, Y)
    assert set(model.cv_results_["machine"]) == {"ovr"}
    assert "Best f1_macro" in model.report_


def test_auto_inside_another_method_chooses_as_it_does_alone():
    class Wrapped(Method):
        def learn(self, task):
            return Auto().learn(task)

    a, b = (MKLClassifier(KERNELS, m, C=1, machine="ovo").fit(X, Y) for m in ("auto", Wrapped()))
    np.testing.assert_array_equal(a.kernel_weights_, b.kernel_weights_)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ([0, 1], {}),
        ([0, 1, 2, 3], {}),
        ([0, 0, 1], {}),
        ([0, 0, 0, 1, 1, 1, 2], {}),
        ([0, 0, 1, 1], {"cv": LeaveOneOut()}),
    ],
)
def test_auto_copes_with_classes_of_one_or_two_points(y, options):
    points = 10.0 * np.eye(4)[y] + 0.01 * np.arange(len(y))[:, None]
    model = MKLClassifier([Linear(), RBF(0.1)], "auto", **options).fit(points, y)
    assert model.score(points, y) > 0.8


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_a_slow_fit_shows_progress_on_a_terminal_only(stream, monkeypatch):
    monkeypatch.setattr(executors, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    monkeypatch.setattr("sys.stderr", shown := stream())
    MKLClassifier(KERNELS, "uniform").fit(X, Y)
    assert ("tuning" in shown.getvalue()) == (stream is Terminal)


@pytest.mark.parametrize("machine", ["ovo", "ridge"])
def test_classes_of_one_point_do_not_stop_the_calibration(machine):
    y = np.r_[3:9, Y[6:]]
    model = MKLClassifier(KERNELS, "uniform", C=1, machine=machine, probability=True).fit(X, y)
    assert model.predict_proba(X[6:])[:, :3].sum(axis=1).mean() > 0.8


@pytest.mark.parametrize("kind", ["pairs", "points"])
def test_a_solution_on_the_same_points_does_not_flatter_the_folds(kind):
    points, y = np.random.default_rng(0).normal(size=(60, 100)), np.arange(60) % 2
    kernels = per_feature(Linear(), 100)
    space = (mkl.PointSpace if kind == "points" else mkl.KSpace).from_data(points, y, kernels)
    program = mkl.Program(penalty=mkl.L2(10 if kind == "points" else 0.1))
    solution = mkl.solve(program, space)
    fair, trusting = (
        MKLClassifier(kernels, given, C=[1, 10], cv=3, scoring="accuracy").fit(points, y)
        for given in (solution, solution.mu)
    )
    assert fair.kernel_weights_.tolist() == solution.mu.tolist()
    assert max(fair.cv_results_["mean_test_score"]) < 0.6
    assert max(trusting.cv_results_["mean_test_score"]) > 0.65


def test_a_solutions_own_rows_are_rebuilt_in_each_fold():
    solution = mkl.solve(L2, mkl.KSpace.from_grams(K, Y).triplets(2))
    a, b = (
        MKLClassifier(KERNELS, method, C=[1, 10], cv=2).fit(X, Y).cv_results_["mean_test_score"]
        for method in (solution, TwoStage(lam=0.01, rows=lambda space: space.triplets(2)))
    )
    assert a == pytest.approx(b)


@pytest.mark.parametrize(("scores", "chosen"), [((0.801, 0.8), "ovo"), ((0.85, 0.8), "ridge")])
def test_on_large_folds_ridge_must_win_clearly(scores, chosen):
    points, y = blobs(1100, shift=2)

    def scorer(model, X, y):  # only ridge keeps its values within the labels' range
        return scores[int(np.abs(model.decision_function(X)).max() > 2.5)]

    model = MKLClassifier([Linear()], "uniform", C=[1, 2], machine="auto", scoring=scorer)
    results = pd.DataFrame(model.fit(points, y).cv_results_)
    assert set(results["machine"][results["n_train"] == 880]) == {model.machine_} == {chosen}


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc_ovr"])
@pytest.mark.parametrize("rare", [1, 3])
def test_a_scorer_that_needs_every_class_copes_with_a_rare_one(scoring, rare):
    y = np.r_[[3] * rare, Y[rare:]]
    model = MKLClassifier(KERNELS, "uniform", scoring=scoring).fit(X, y)
    assert np.isfinite(model.cv_results_["mean_test_score"]).all()


def test_roc_auc_is_weighted():
    weights, (train, test) = np.linspace(0.1, 3, 45), np.split(np.arange(45), [25])
    model = MKLClassifier(KERNELS, "uniform", C=[1, 2], cv=[(train, test)], scoring="roc_auc")
    found = model.fit(X, y := Y == 1, weights).cv_results_["mean_test_score"][0]
    values = (
        model.set_params(C=1, cv=2).fit(X[train], y[train], weights[train]).decision_function(X)
    )
    assert found == pytest.approx(roc_auc_score(y[test], values[test], sample_weight=weights[test]))


@pytest.mark.parametrize("seed", range(4))
def test_probabilities_on_a_few_points_of_noise_stay_near_the_frequencies(seed):
    points, y = np.random.default_rng(seed).normal(size=(230, 2)), np.arange(30) % 3 == 0
    model = MKLClassifier(method="uniform", probability=True).fit(points[:30], y)
    assert np.abs(model.predict_proba(points[30:])[:, 1] - 1 / 3).mean() < 0.08


def test_class_weight_moves_the_decision_of_a_machine_that_separates_its_points():
    y = np.arange(600) % 8 == 0
    points = np.random.default_rng(0).normal(size=(600, 200)) + 0.25 * y[:, None]
    model = MKLClassifier([Linear()], "uniform")
    plain, balanced = (
        model.set_params(class_weight=weight).fit(points[:120], y[:120]).predict(points[120:])
        for weight in (None, "balanced")
    )
    assert recall_score(y[120:], balanced) > 0.75 > recall_score(y[120:], plain)
    assert not hasattr(model, "predict_proba")
