"""What `compare` runs: the splits, the scorers, the methods, and what it keeps of each run."""

import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier, StackingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mkl_cvx as mkl
from mkl_cvx.errors import MKLWarning
from mkl_cvx.kernels import RBF, Custom, Linear
from mkl_cvx.learn import EasyMKL, Learned, Method
from problems import KERNELS, blobs, stack

X, Y = blobs(48)
DATA = {"blobs": (X, Y)}
QUICK = {"cv": 3, "kernels": KERNELS, "lam": 0.01, "C": 1.0}
FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)

# QUICK sets more than some tests use.
pytestmark = pytest.mark.filterwarnings("ignore:(lam|kernels) has no effect")


class Broken(Method):
    def learn(self, task):
        raise ArithmeticError("no")


class Forbidden(Method):
    def learn(self, task):
        pytest.fail("The work started.")


def by_method(found, column="score"):
    return {name: rows.to_numpy() for name, rows in found.results.groupby("method")[column]}


def test_scores_are_those_of_plain_cross_validation():
    methods = {"l2": "l2", "uniform": "uniform", "easy": EasyMKL(0.5), "lr": LogisticRegression()}
    scoring = ["roc_auc", "accuracy", "neg_log_loss"]
    found = mkl.compare(DATA, methods, 3, 7, inner_cv=2, C=[0.3, 3], scoring=scoring)
    assert found.settings["seed"] == 7
    assert found.settings["numpy"] == np.__version__
    assert found.results["score"].equals(found.results["roc_auc"])
    folds = StratifiedKFold(3, shuffle=True, random_state=7)
    for name, method in methods.items():
        ours = mkl.MKLClassifier(None, method, C=[0.3, 3], random_state=7, cv=2, probability=True)
        expected = cross_validate(method if name == "lr" else ours, X, Y, cv=folds, scoring=scoring)
        for scorer in scoring:
            np.testing.assert_allclose(by_method(found, scorer)[name], expected[f"test_{scorer}"])
    assert found.results.loc[0, ["kernels", "lam", "C", "gap", "seconds"]].notna().all()
    accuracy = by_method(found, "accuracy")
    difference = found.by("accuracy").summary["difference"][0]
    assert difference == pytest.approx(np.mean(accuracy["l2"] - accuracy["uniform"]))


def test_the_columns():
    found = mkl.compare(DATA, ["uniform"], **QUICK)
    assert " ".join(found.results) == (
        "dataset method split score kernels lam C gap seconds n_train n_test seed error unproved"
    )
    assert " ".join(found.summary) == (
        "dataset method mean std difference p_value p_holm kernels seconds splits failed unproved"
    )


def test_names_need_not_be_text():
    found = mkl.compare({("blobs", 1): (X, Y)}, {("align", 2): "align"}, **QUICK)
    assert set(found.predictions["dataset"]) == {("blobs", 1)}
    assert found.ranks.to_dict() == {("align", 2): 1}


def test_weights_and_predictions_are_those_of_the_fitted_models():
    found = mkl.compare(DATA, ["l2"], **QUICK)
    model = mkl.MKLClassifier(KERNELS, "l2", 0.01, 1.0)
    predictions = found.predictions.sort_values("row")
    assert predictions["truth"].tolist() == Y.tolist()
    assert predictions["prediction"].tolist() == cross_val_predict(model, X, Y, cv=FOLDS).tolist()
    train = list(FOLDS.split(X, Y))[1][0]
    mu, kept = model.fit(X[train], Y[train]).kernel_weights_, found.weights.query("split == 1")
    assert kept["kernel"].tolist() == model.kernel_names_
    np.testing.assert_allclose(kept[["weight", "share"]].T, [mu, mu / mu.sum()], atol=1e-9)


def test_views():
    K = np.exp(-((X[:, 1, None] - X[:, 1]) ** 2))
    views = mkl.Views({"signal": X[:, :1], "noise": mkl.Gram(K)})
    found = mkl.compare({"v": (views, Y)}, ["l2"], 3, lam=0.01, C=1)
    expected = cross_val_score(mkl.MKLClassifier(lam=0.01, C=1), views, Y, cv=FOLDS)
    np.testing.assert_allclose(found.results["score"], expected)
    shares = found.view_weights.groupby("view")["share"].mean()
    assert shares.sum() == pytest.approx(1)
    assert shares["signal"] > shares["noise"]
    labelled = mkl.Views({"a": pd.DataFrame(X, [f"s{k}" for k in range(48)])})
    with pytest.raises(ValueError, match="order differs"):
        mkl.compare({"v": (labelled, pd.Series(Y, labelled.index[::-1]))}, [Forbidden()])


def test_a_stack_and_the_unlisted_baseline():
    found = mkl.compare({"stack": (*stack(48), "precomputed")}, ["l1"], **QUICK)
    both = mkl.compare(DATA, ["l1", "uniform"], **QUICK).summary
    assert set(found.results["method"]) == set(found.weights["method"]) == {"l1"}
    assert found.summary["difference"][0] == pytest.approx(both["mean"][0] - both["mean"][1])


def test_a_memory_mapped_stack_is_not_copied(tmp_path):
    n, p = 400, 25
    Z, y = blobs(n, d=p)
    np.save(tmp_path / "K.npy", Z[:, None] * Z[None])
    K, split = np.load(tmp_path / "K.npy", mmap_mode="r"), (range(60), range(60, 120))
    options = {"cv": split, "C": 1, "cache_dir": tmp_path}
    tracemalloc.start()
    found = mkl.compare({"K": (K, y, "precomputed")}, ["uniform"], **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < K.nbytes / 3
    model = mkl.MKLClassifier("precomputed", "uniform", C=1).fit(np.array(K[:60, :60]), y[:60])
    assert found.results["score"][0] == model.score(np.array(K[60:120, :60]), y[60:120])


def test_training_kernels_are_computed_once_a_split():
    sizes = []
    kernel = Custom(lambda A, B: sizes.append((len(A), len(B))) or A @ B.T, vectorized=True)
    mkl.compare(DATA, ["l2", "alignf"], 3, kernels=[kernel], lam=1, inner_cv=2)
    assert sizes.count((32, 32)) == 3


@pytest.mark.parametrize("kind", ["table", "stack"])
def test_a_scorer_gets_the_fitted_estimator_and_the_test_rows(kind):
    seen, (K, _) = [], stack(48)
    frame, (train, test) = pd.DataFrame(X, columns=list("abc")), next(FOLDS.split(X, Y))
    entry = (frame, Y) if kind == "table" else (K, Y, "precomputed")
    options = QUICK | {"cv": (train, test), "scoring": lambda *given: seen.append(given) or 1}
    mkl.compare({kind: entry}, ["uniform"], probability=True, **options)
    ((model, rows, y),) = seen
    assert type(model) is mkl.MKLClassifier
    assert type(rows) is type(entry[0])
    np.testing.assert_array_equal(rows, X[test] if kind == "table" else K[np.ix_(test, train)])
    assert y.tolist() == Y[test].tolist()
    assert model.predict_proba(rows).shape == (16, 2)
    assert kind == "stack" or model.feature_names_in_.tolist() == list("abc")


@pytest.mark.parametrize(
    ("scoring", "y"),
    [
        ("roc_auc", np.arange(48) % 3),
        (["accuracy", "f1"], np.array(["a", "b"])[Y]),
        ("f1_macro", X[:, 0]),
        ("neg_mean_squared_log_error", X[:, 0] - 5),
    ],
)
def test_a_scorer_that_cannot_apply_is_refused_before_any_work(scoring, y):
    with pytest.raises(ValueError, match=r"Data set 'last'.*cannot score"):
        mkl.compare({"first": (X, Y), "last": (X, y)}, [Forbidden()], scoring=scoring)


def test_the_inner_scorer_and_the_grids_decide():
    def prefers_errors(y, predicted):
        return np.mean(y != predicted)

    options = {"lam": [0.003, 0.3], "C": [1e-4, 2], "machine": "ovr"}
    split, chosen = (range(36), range(36, 48)), set()
    for scoring in (None, make_scorer(prefers_errors)):
        found = mkl.compare(
            DATA, ["easymkl"], split, kernels=KERNELS, inner_cv=2, inner_scoring=scoring, **options
        )
        model = mkl.MKLClassifier(
            KERNELS, "easymkl", random_state=0, cv=2, scoring=scoring, **options
        )
        model.fit(X[:36], Y[:36])
        assert found.results.loc[0, ["lam", "C"]].tolist() == [model.lam_, model.C_]
        chosen.add((model.lam_, model.C_))
    assert len(chosen) == 2


def test_groups_stay_whole_in_outer_and_inner_folds():
    groups, seen = np.array(list("abcdefghijkl")).repeat(4), []

    class Watched(GroupKFold):
        def split(self, X, y, groups):
            seen.append(np.unique(groups, return_counts=True)[1].tolist())
            return super().split(X, y, groups)

    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=Watched(2))
    options = {"kernels": KERNELS, "inner_cv": Watched(2), "groups": {"blobs": groups}}
    found = mkl.compare(DATA, ["uniform", search], 3, **options)
    assert len(seen) >= 6
    assert all(set(counts) == {4} and len(counts) < 12 for counts in seen)
    assert found.predictions.groupby(groups[found.predictions["row"]])["split"].nunique().max() == 1
    with pytest.raises(ValueError, match="one group on both sides"):
        mkl.compare(DATA, [Forbidden()], (range(22), range(22, 48)), groups=groups)


def test_our_estimator_gets_the_groups_and_kernels_however_it_is_wrapped():
    seen = []

    class Watched(Method):
        def learn(self, task):
            seen.append((*set(np.unique(task.groups, return_counts=True)[1]), len(task.names)))
            return np.ones(len(task.names))

    model = mkl.MKLClassifier(method=Watched(), C=1)
    piped = make_pipeline(StandardScaler(), model)
    methods = {
        "bare": model,
        "pipeline": piped,
        "search": GridSearchCV(model, {"C": [1]}, cv=2),
        "both": GridSearchCV(piped, {"mklclassifier__C": [1]}, cv=GroupKFold(2)),
    }
    mkl.compare(DATA, methods, 2, kernels=KERNELS, C=1, groups=np.arange(48) // 4)
    assert seen == [(4, len(KERNELS))] * 2 * (1 + 1 + 3 + 3)
    assert model.kernels is None


def test_an_ensemble_that_cannot_route_groups_still_runs():
    model = mkl.MKLClassifier(KERNELS, "uniform", C=100)
    methods = [AdaBoostClassifier(model, n_estimators=1), StackingClassifier([("a", model)], cv=2)]
    found = mkl.compare(DATA, methods, 2, C=1, groups=np.arange(48) // 4)
    assert found.results["score"].notna().all()


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True), GroupKFold(3)], ids=str)
def test_no_copy_of_a_test_row_is_trained_on(cv):
    noise = np.random.default_rng(0).normal(size=(48, 8))
    data, nearest = {"d": (np.r_[noise, noise], np.r_[Y, Y])}, KNeighborsClassifier(1)
    found = mkl.compare(data, [nearest], cv, baseline=nearest)
    assert found.scores.iloc[0, 0] < 0.7
    assert "48 of the rows repeat" in found.notes["d"][0]


def patients(seed):
    """Twenty patients with four near-equal rows each, labelled at random."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(20), 4)
    values = rng.normal(size=(20, 6))[who] + rng.normal(size=(80, 6)) / 50
    frame = pd.DataFrame(values).add_prefix("x").assign(label=who % 2)
    return frame.set_axis(pd.Index([f"p{k}" for k in who], name="patient"))


@pytest.mark.parametrize("source", ["file", "index"])
def test_rows_that_share_an_id_stay_in_one_fold(tmp_path, source):
    frame = patients(0)
    frame.to_csv(tmp_path / "d.csv")
    data = mkl.read_data(tmp_path / "d.csv", target="label", id="patient")
    entry = data if source == "file" else (frame.drop(columns="label"), frame["label"])
    found = mkl.compare({"d": entry}, ["uniform"], C=100)
    who = (data.ids if source == "file" else frame.index)[found.predictions["row"]]
    assert found.predictions.groupby(who)["split"].nunique().max() == 1
    assert found.scores.iloc[0, 0] < 0.8
    assert source == "index" or found.predictions["id"].tolist() == list(who)
    with pytest.raises(ValueError, match=r"one group on both sides, such as 'p\d+'"):
        mkl.compare({"d": entry}, [Forbidden()], ([*range(0, 80, 2)], [*range(1, 80, 2)]))
    with pytest.raises(ValueError, match="groups parts the rows of 'p0'"):
        mkl.compare({"d": entry}, [Forbidden()], groups=np.arange(80) % 7)


def test_the_row_numbers_of_joined_frames_are_no_ids():
    joined = pd.concat([pd.DataFrame(X[:24]), pd.DataFrame(X[24:])])
    assert mkl.compare({"d": (joined, Y)}, ["uniform"], 2, C=1).settings["groups"] == []


def test_what_read_data_returns_brings_its_split_task_and_stack(tmp_path):
    frame = pd.DataFrame(X).add_prefix("x").assign(count=Y * 3 + np.arange(48) % 3)
    frame.assign(part=["train"] * 30 + ["test"] * 18).to_csv(tmp_path / "d.csv", index=False)
    data = mkl.read_data(tmp_path / "d.csv", target="count", split="part", regression=True)
    found = mkl.compare(data, [Ridge()], C=1)
    expected = Ridge().fit(X[:30], frame["count"][:30]).score(X[30:], frame["count"][30:])
    assert found.results["score"].tolist() == [pytest.approx(expected)]
    with pytest.warns(UserWarning, match="cv splits only the training part of 'data'"):
        inner = mkl.compare(data, [Ridge()], 2, C=1)
    assert sorted(inner.predictions["row"]) == list(range(30))
    assert inner.results["n_train"].tolist() == [15, 15]
    with pytest.raises(ValueError, match="trains on the fixed test part"):
        mkl.compare(data, [Ridge()], (range(10, 40), range(10)))
    with pytest.raises(ValueError, match="no labels"):
        mkl.compare(replace(data, y=None))

    np.savez(tmp_path / "k.npz", K=stack(48)[0], y=Y)
    sets = {"stack": mkl.read_data(tmp_path / "k.npz"), "arrays": (*stack(48), "precomputed")}
    scores = mkl.compare(sets | DATA, ["alignf"], 2, kernels=KERNELS, C=1).scores
    assert scores.loc["stack", "alignf"] == scores.loc["arrays", "alignf"]


def test_each_data_set_can_have_its_own_splits():
    data = {"fixed": (X, Y), "mask": (X[:40], Y[:40]), "folds": (X[:30], Y[:30])}
    cv = {"fixed": (range(30), range(30, 48)), "folds": 2}
    cv["mask"] = [(np.arange(40) < 25, np.arange(40) >= 25)]
    found = mkl.compare(data, ["uniform"], **QUICK | {"cv": cv})
    sizes = found.results[["n_train", "n_test"]].to_numpy().tolist()
    assert sizes == [[30, 18], [25, 15], [15, 15], [15, 15]]


def test_any_splitter_is_seeded_and_serves_every_data_set():
    options, data = QUICK | {"methods": {"average": "uniform"}}, {"a": blobs(), "b": blobs(seed=1)}
    once = mkl.compare(data, **options | {"cv": StratifiedKFold(2).split(*data["a"])})
    assert once.summary["splits"].tolist() == [2, 2]
    assert once.summary["p_value"].isna().all()
    options |= {"cv": ShuffleSplit(2, test_size=0.4), "scoring": "neg_log_loss", "inner_cv": 2}
    first, second = (mkl.compare(data, **options).results["score"].tolist() for _ in range(2))
    assert first == second
    assert max(first) < 0


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        ([(range(0, 30, 2), range(1, 30, 2))], "same splits to 'small', of 30 rows"),
        (PredefinedSplit(np.arange(30) % 2), "same splits to 'small', of 30 rows"),
        ([(range(30), range(30, 48))], "'small': split 0 names row 47"),
        ([(range(20), range(19, 30))], "both trains and tests on the rows 19"),
        ([(range(20), [-30])], "both trains and tests on the rows 0"),
        ([(range(20), [])], "positions of some rows"),
        ([], "no splits"),
        ({"small": 2}, "no entry for the data sets 'large'"),
        ({"small": 2, "large": 2, "huge": 2}, "cv names 'huge'"),
    ],
)
def test_wrong_splits_are_refused(cv, message):
    with pytest.raises(ValueError, match=message):
        mkl.compare({"small": (X[:30], Y[:30]), "large": (X, Y)}, [Forbidden()], cv)


def test_any_method_can_be_the_baseline():
    rival = KNeighborsClassifier()
    listed = mkl.compare(DATA, {"l2": "l2", "knn": rival}, baseline="knn", **QUICK)
    scores = by_method(listed)
    assert listed.summary["difference"][0] == pytest.approx(np.mean(scores["l2"] - scores["knn"]))
    assert "vs knn" in repr(listed)
    unlisted = mkl.compare(DATA, ["l2"], baseline=rival, **QUICK)
    assert unlisted.summary["p_value"].tolist() == [listed.summary["p_value"][0]]


def test_regression():
    A, t = (part[:90] for part in load_diabetes(return_X_y=True))  # whole numbers, as floats
    data, kernels = {"one": (A, t), "two": (A, np.c_[t, A[:, 2]]), **DATA}, [Linear(), RBF(1.0)]
    options = QUICK | {"kernels": kernels}
    found = mkl.compare(data, ["l2"], **options)
    model, folds = mkl.MKLRegressor(kernels, lam=0.01, C=1), KFold(3, shuffle=True, random_state=0)
    expected = [cross_val_score(model, *data[name], cv=folds).mean() for name in ("one", "two")]
    np.testing.assert_allclose(found.summary["mean"][:2], expected)
    second = found.predictions.query("dataset == 'two' and output == 1").sort_values("row")
    assert second["truth"].tolist() == A[:, 2].tolist()
    tuned = mkl.compare({"two": data["two"]}, ["uniform"], 2, kernels=kernels, inner_cv=2)
    assert tuned.results["C"].notna().all()
    counts = mkl.compare({"c": (A, t.astype(int) // 100)}, [Ridge()], task="regression", **options)
    assert counts.settings["score"] == "r2"


def test_a_shared_lam_never_replaces_that_of_a_program_in_silence():
    programs = {str(lam): mkl.Program(penalty=mkl.L2(lam)) for lam in (10, 0.001)}
    own = mkl.compare(DATA, programs, **QUICK | {"lam": "auto"})
    assert own.results["lam"].tolist() == [10, 0.001] * 3
    for lam in (1, [0.1, 1]):
        with pytest.raises(ValueError, match="'10' and '0.001' the same"):
            mkl.compare(DATA, programs, lam=lam)
    with pytest.warns(UserWarning, match="replaces the own lam of '10'"):
        found = mkl.compare(DATA, {"10": programs["10"]}, **QUICK)
    assert set(found.results["lam"]) == {0.01}
    on_points = {name: mkl.learn.OneStage(program=program) for name, program in programs.items()}
    with pytest.raises(ValueError, match="'10' and '0.001' the same"):
        mkl.compare(DATA, on_points, lam=1)


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0.1},
        {"n_pairs": 100},
        {"machine": "ovr", "task": "regression"},
        {"probability": True, "task": "regression"},
        {"C": 2, "methods": {"a": DummyClassifier()}, "baseline": "a"},
        {"kernels": KERNELS, "datasets": {"own": (X, Y, KERNELS[:1])}},
        {"cache_key": "v1"},
        {"inner_scoring": "f1"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_no_argument_is_ignored_in_silence(options):
    with pytest.warns(UserWarning, match=f"^{next(iter(options))} has no effect") as caught:
        mkl.compare(**{"datasets": DATA, "methods": ["uniform"], "cv": 2, "C": 1} | options)
    assert len(caught) == 1


def test_an_argument_that_one_method_uses_is_not_ignored():
    with warnings.catch_warnings(action="error"):
        found = mkl.compare(DATA, ["l2", "uniform"], n_pairs=100, **QUICK)
    assert found.results["lam"].count() == 3


class Hasty(Method):
    def learn(self, task):
        solution = mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), task.space())
        return replace(solution, status="inaccurate")


def test_unproved_runs_are_counted_also_when_they_are_kept(tmp_path):
    piped = make_pipeline(mkl.MKLClassifier(KERNELS, Hasty(), C=1))
    methods = {"hasty": Hasty(), "piped": piped, "l2": "l2"}
    for _ in range(2):
        with pytest.warns(ConvergenceWarning) as caught:
            found = mkl.compare(DATA, methods, cache_dir=tmp_path, cache_key="v1", **QUICK)
        assert str(caught[-1].message).startswith("6 of 12 runs, of 'hasty', 'piped'")
    assert found.summary["unproved"].tolist() == [3, 3, 0]
    assert "unproved" in repr(found)
    assert "| unproved runs | 3 | 3 | 0 |" in found.to_markdown(wide=True)
    assert found.to_latex(wide=True).count(r"\dagger}$") == 2


def test_failures_are_recorded_and_announced_once():
    with pytest.warns(MKLWarning, match="3 of 9 runs failed.*ArithmeticError: no") as caught:
        found = mkl.compare(DATA, {"bad": Broken(), "l2": "l2"}, **QUICK)
    assert len(caught) == 1
    assert found.summary["failed"].tolist() == [3, 0]
    assert found.ranks.dropna().to_dict() == {"l2": 1}
    with pytest.warns(MKLWarning, match="scorer odd gave nan"):
        found = mkl.compare(
            DATA, ["uniform"], scoring={"odd": lambda *_: np.nan, "f": "f1"}, **QUICK
        )
    assert found.results["score"].isna().all()
    assert found.results["f"].notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["l3"]}, "'l3'"),
        ({"datasets": {"short": (np.ones((5, 2)), [0, 1])}}, "Data set 'short'"),
        ({"baseline": "l3"}, "baseline must be one of the methods"),
        ({"groups": {"blob": Y}}, "groups names 'blob'"),
        ({"groups": Y[1:]}, "groups must hold one label for each of the 48"),
        ({"groups": [None, *Y[1:]]}, "no label at row 0"),
        ({"scoring": {"seconds": "f1"}}, "already have the columns 'seconds'"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"inner_scoring": "acuracy"}, "acuracy"),
        ({"machine": "tree"}, "machine"),
        ({"task": "ranking"}, "task"),
    ],
)
def test_mistakes_are_refused_before_any_work(options, message):
    with pytest.raises(ValueError, match=message):
        mkl.compare(**{"datasets": DATA, "methods": [Forbidden()]} | options)


@pytest.mark.parametrize("wrap", [np.array, pd.DataFrame, lambda X: mkl.Views({"a": X})])
@pytest.mark.parametrize("value", [-np.inf, np.inf])
def test_unreadable_points_are_refused_before_any_work(wrap, value):
    holed = X.copy()
    holed[47, 1] = value
    with pytest.raises(ValueError, match="row 47"):
        mkl.compare({"holed": (wrap(holed), Y)}, [Forbidden()])


def test_missing_values_may_be_imputed_or_left_out():
    holed = X.copy()
    holed[47, 1] = np.nan
    data = {"holed": (holed, Y)}
    own = {"own": make_pipeline(SimpleImputer(), DummyClassifier())}
    assert mkl.compare(data, own, cv=2, baseline="own").results["error"].isna().all()
    found = mkl.compare(data, ["uniform"], cv=(range(24), range(24, 47)), kernels=KERNELS, C=1.0)
    assert found.results["error"].isna().all()


def test_weights_that_may_have_seen_the_test_rows_are_refused():
    program = mkl.Program(penalty=mkl.L2(0.01))
    solution = mkl.solve(program, mkl.KSpace.from_data(X, Y, KERNELS))
    fixed, plain = mkl.learn.Fixed(solution), mkl.MKLClassifier(KERNELS, "uniform", C=1)
    for method in (
        solution,
        fixed,
        ["l2", fixed],
        mkl.MKLClassifier(KERNELS, solution),
        make_pipeline(mkl.MKLTransformer(KERNELS, fixed), DummyClassifier()),
        GridSearchCV(plain, {"method": ["l2", solution]}),
        clone(plain).fit(X, Y).kernel_weights_,
        FrozenEstimator(clone(plain).fit(X, Y)),
    ):
        with pytest.raises(ValueError, match=r"'mine' has weights.*\.program"):
            mkl.compare(DATA, {"mine": method}, **QUICK)
    with pytest.raises(ValueError, match="solved already"):
        mkl.compare(DATA, [mkl.learn.Fixed(solution.mu)], grid={"weights": {"seen": solution}})

    class Remembers(Method):
        def learn(self, task):
            return Learned(solution.mu, solution.gap, solution)

    with pytest.warns(MKLWarning, match="solved already"):
        assert mkl.compare(DATA, [Remembers()], **QUICK).results["score"].isna().all()
    fitted_before = mkl.compare(DATA, [plain.fit(X, Y), "uniform"], **QUICK).scores
    assert fitted_before.iloc[0, 0] == fitted_before.iloc[0, 1]
    trusted = mkl.compare(DATA, {"mine": solution.mu}, **QUICK)
    np.testing.assert_allclose(trusted.weights["weight"], np.tile(solution.mu, 3))
    assert "weights of 'mine' were given" in trusted.notes["blobs"][0]


def test_no_estimator_gets_the_column_of_labels():
    frame = pd.DataFrame(X).add_prefix("x").assign(label=Y)
    with pytest.raises(ValueError, match="Column 'label' of X holds y itself"):
        mkl.compare({"d": (frame, frame["label"])}, [LogisticRegression()])


def test_zero_weights_are_an_error_in_their_row():
    with pytest.warns(MKLWarning, match="lam_max"):
        found = mkl.compare(DATA, {"none": mkl.Program(penalty=mkl.L1(1e3))}, 3, C=1)
    assert found.results["error"].str.contains("lam_max").all()
    assert found.results["score"].isna().all()
    assert found.predictions.empty


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_splitter_that_parts_a_group_is_refused():
    groups = np.arange(48) % 12
    with pytest.raises(ValueError, match="one group on both sides"):
        mkl.compare(DATA, [Forbidden()], KFold(3), groups=groups)
    with pytest.warns(MKLWarning, match="4 of 4 runs failed.*one group on both sides"):
        mkl.compare(DATA, [Forbidden()], 2, groups=groups, inner_cv=KFold(3))


def test_a_program_for_each_fold_finds_its_rows_in_the_data_set():
    def program(task):
        np.testing.assert_array_equal(X[task.index], task.X)
        return mkl.Program(penalty=mkl.L2(len(task.index) ** (-1 / 3)))

    method = mkl.learn.TwoStage(program)
    methods = {"method": method, "estimator": mkl.MKLClassifier(KERNELS, method, cv=2)}
    found = mkl.compare(DATA, methods, 3, kernels=KERNELS, inner_cv=2)
    assert found.results["lam"].tolist() == [pytest.approx(32 ** (-1 / 3))] * 6


def test_one_program_on_pairs_and_on_points():
    program = mkl.Program(penalty=mkl.L1(0.02) + mkl.L2(0.02))
    methods = {"one": mkl.learn.OneStage(program=program), "two": program}
    found = mkl.compare(DATA, methods, 3, kernels=KERNELS, C=2)
    for name, method in methods.items():
        expected = cross_val_score(mkl.MKLClassifier(KERNELS, method, C=2), X, Y, cv=FOLDS)
        np.testing.assert_allclose(by_method(found)[name], expected)
    train = next(FOLDS.split(X, Y))[0]
    exact = mkl.solve(program, mkl.PointSpace.from_data(X[train], Y[train], KERNELS, C=2))
    learned = found.weights.query("method == 'one' and split == 0")["weight"]
    np.testing.assert_allclose(learned, exact.mu, atol=1e-4)
    assert not found.results["unproved"].any()


def test_the_records_of_a_numbered_individual_stay_in_one_fold():
    who = np.arange(48) // 4
    views = mkl.Views({"a": X}, index=who)
    assert views.groups is not None
    rows = mkl.compare({"v": (views, Y)}, ["uniform"], 3, C=1).predictions
    assert rows.groupby(who[rows["row"]])["split"].nunique().max() == 1
