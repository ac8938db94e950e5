"""Every entry point agrees on labels, groups and test rows, so that noise does not score."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold

import mkl_cvx as mkl
from mkl_cvx.cli import main
from mkl_cvx.data.settled import settle
from mkl_cvx.kernels import RBF, Linear

RNG = np.random.default_rng(0)
WHO = RNG.permutation(np.arange(72) % 24)
Y = WHO % 2
COPIED = RNG.normal(size=(24, 6))[WHO]
ALIKE = COPIED + 0.01 * RNG.normal(size=(72, 6))
NAMES = pd.Index([f"p{k}" for k in WHO], name="patient")
L2 = mkl.Program(penalty=mkl.L2(0.1))


def frame(values, *levels):
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else levels[0]
    return pd.DataFrame(values, index).add_prefix("x")


# Noise on 24 individuals, with three rows each.
DEPENDENT = {
    "index": frame(ALIKE, NAMES),
    "level below the label": frame(ALIKE, np.where(Y, "ill", "well"), NAMES),
    "views": mkl.Views({"a": ALIKE[:, :3], "b": ALIKE[:, 3:]}, index=NAMES),
    "copies": COPIED,
    "copies with blanks and text": frame(COPIED.round(2), range(72))
    .mask(lambda table: table > 2)
    .assign(arm=np.where(WHO % 3, "a", "b")),
    "copies in views": mkl.Views({"a": COPIED, "k": mkl.Gram(rbf_kernel(COPIED))}),
}
INDEPENDENT = {
    "label as index": frame(ALIKE, pd.Index(Y, name="class")),
    "label as first level": frame(ALIKE, pd.Index(Y, name="case"), np.arange(72)),
    "unnamed numbers": frame(ALIKE, WHO),
    "discrete": RNG.integers(3, size=(72, 3)),
}


def tuning_score(model, *data, **options):
    return max(model.fit(*data, **options).cv_results_["mean_test_score"])


def memorising(**options):
    return mkl.MKLClassifier(method="uniform", C=[100, 1000], scoring="accuracy", **options)


@pytest.mark.parametrize("name", DEPENDENT)
def test_every_entry_point_finds_the_individuals(name):
    X = DEPENDENT[name]
    i, j = (space := mkl.KSpace.from_data(X, Y)).pairs()
    np.testing.assert_array_equal(space.rows()[1] > 0, WHO[i] != WHO[j])
    assert mkl.bootstrap(L2, space, 2, 0).n_units == 24
    assert mkl.PointSpace.from_data(X, Y).kernels.units().max() == 23
    assert (
        tuning_score(memorising(), X, Y) < 0.8 < tuning_score(memorising(), X, Y, groups=range(72))
    )
    assert "24 groups" in mkl.MKLRegressor(method="uniform", C=1).fit(X, Y * 1.0).report_
    rows = mkl.compare({"d": (X, Y)}, ["uniform"], cv=3, C=100).predictions
    assert rows.groupby(WHO[rows["row"]])["split"].nunique().max() == 1


@pytest.mark.parametrize("name", INDEPENDENT)
def test_no_entry_point_invents_groups(name):
    X = INDEPENDENT[name]
    assert mkl.KSpace.from_data(X, Y).info.n_groups is None
    assert mkl.PointSpace.from_data(X, Y).kernels.groups is None
    assert mkl.MKLClassifier(method="uniform", C=1).fit(X, Y).pairs_.n_groups is None
    found = [mkl.compare({"d": (Z, Y)}, ["uniform"], cv=2, C=1) for Z in (X, np.asarray(X))]
    pd.testing.assert_frame_equal(found[0].scores, found[1].scores)


def test_copies_are_found_in_gram_matrices_and_sparse_views():
    K = np.stack([rbf_kernel(COPIED), COPIED @ COPIED.T], axis=-1)
    space = mkl.KSpace.from_grams(K, Y)
    assert space.rows()[1].all()  # the program is the published one
    assert mkl.bootstrap(L2, space, 2, 0).n_units == 24
    assert tuning_score(memorising(kernels="precomputed"), K, Y) < 0.8
    words = mkl.Views({"words": sparse.random(24, 900, 0.02, "csr", rng=0)[WHO]})
    np.testing.assert_array_equal(settle(words, Y).groups, pd.factorize(WHO)[0])


@pytest.mark.parametrize("seed", range(3))
def test_rows_that_are_equal_by_chance_are_no_copies(seed):
    rng = np.random.default_rng(seed)
    trait = rng.normal(size=(600, 1))
    tables = [
        rng.integers(30, size=(600, 2)),
        np.clip(np.round(2 * trait + rng.normal(size=(600, 8)) / 2), -3, 3),  # a questionnaire
        rng.normal(size=(600, 2)).round(1),
        rng.normal(size=(600, 5)) * (trait > 0),  # half of the rows are all zeros
        np.where(trait > 0, 0.123, rng.normal(size=(600, 5))),  # or imputed
        load_iris().data,
        load_digits().data[:, 18:22],
    ]
    for table in tables:
        assert pd.DataFrame(table).duplicated().any()
        assert settle(table, task=None).groups is None
    for width in (3, 500):
        table = rng.normal(size=(100, width))[[*range(100), 7]]
        assert settle(table, task=None).groups.tolist() == [*range(100), 7]


def test_an_oversampled_class_keeps_the_copies_of_each_row_together():
    rows = np.r_[:100, np.arange(100) % 4 + 100]
    groups = settle(RNG.normal(size=(104, 6))[rows], rows >= 100).groups
    np.testing.assert_array_equal(groups, rows)


def test_a_splitter_that_parts_copies_does_not_train_on_them():
    cv = KFold(6, shuffle=True, random_state=0)
    assert tuning_score(memorising(cv=cv), COPIED, Y) < 0.8
    assert mkl.compare({"d": (COPIED, Y)}, ["uniform"], cv=cv, C=100).scores.iloc[0, 0] < 0.8


def test_given_groups_are_joined_with_those_of_the_data():
    sites = np.arange(72)
    sites[[np.argmax(WHO == 0), np.argmax(WHO == 1)]] = -1
    for X in (DEPENDENT["index"], COPIED):
        np.testing.assert_array_equal(
            settle(X, Y, groups=sites).groups, pd.factorize(WHO.clip(1))[0]
        )
    assert mkl.bootstrap(L2, mkl.KSpace.from_data(COPIED, Y), 2, 0, groups=sites).n_units == 23
    with pytest.raises(ValueError, match="groups parts the rows of 'p"):
        settle(DEPENDENT["index"], Y, groups=np.arange(72) % 3)


def test_an_output_for_each_patient_leaves_the_patients_as_groups():
    age = 40 + 1.5 * WHO
    assert settle(DEPENDENT["index"], age, task="regression").groups.max() == 23
    assert settle(frame(ALIKE, pd.Index(age, name="age")), age, task="regression").groups is None


@pytest.mark.parametrize("labels", [Y, np.where(Y, "ill", "well")], ids=["numbers", "text"])
def test_the_labels_own_column_is_never_read(labels):
    table = frame(ALIKE, range(72)).assign(outcome=labels)
    model = mkl.MKLClassifier(method="uniform", C=1)
    for learn in (model.fit, mkl.KSpace.from_data, mkl.PointSpace.from_data):
        for X in (table, mkl.Views({"clinic": table})):
            with pytest.raises(ValueError, match=r"'outcome' of .* holds y itself"):
                learn(X, table.outcome)
    model.set_params(kernels=[RBF(columns=["x0", "x1"])]).fit(table, table.outcome)
    assert not table.attrs


@pytest.fixture
def split(tmp_path):
    rng = np.random.default_rng(1)
    table = frame(rng.normal(size=(60, 8)), range(60)).assign(y=rng.choice(["a", "b"], 60))
    table.assign(part=["train", "train", "test"] * 20).to_csv(tmp_path / "t.csv", index=False)
    return mkl.read_data(tmp_path / "t.csv", target="y", split="part")


def test_nothing_trains_on_a_fixed_test_part(split):
    fits = [kind().fit for kind in (mkl.MKLClassifier, mkl.MKLRegressor)]
    for learn in (*fits, mkl.KSpace.from_data, mkl.PointSpace.from_data):
        with pytest.raises(ValueError, match="test part"):
            learn(split)
    rows = mkl.compare(split, ["uniform"], C=1).predictions["row"]
    np.testing.assert_array_equal(rows, np.flatnonzero(split.test))


def test_no_score_includes_the_training_part(split):
    X, y, test = split.X, split.y, split.test
    model = mkl.MKLClassifier([RBF(), Linear()], "uniform", C=1000).fit(X[~test], y[~test])
    assert model.score(split) == model.score(X[test], y[test]) < model.score(X, y)
    assert model.pair_risk(split) == model.pair_risk(X[test], y[test])


def test_the_command_line_keeps_copies_together(tmp_path, capsys):
    frame(COPIED, range(72)).assign(y=Y).to_csv(path := tmp_path / "t.csv", index=False)
    data, quick = [str(path), "--target", "y"], ["--method", "uniform", "--C", "1"]
    assert main(["solve", *data]) == 0
    assert "between 24 groups" in capsys.readouterr().out
    assert main(["fit", *data, *quick, "-o", str(tmp_path / "m.npz")]) == 0
    assert "24 groups" in capsys.readouterr().out


def test_the_individuals_may_be_a_middle_level_of_the_index():
    line = np.arange(60) // 3
    index = pd.MultiIndex.from_arrays([line % 3, [f"L{k}" for k in line], np.arange(60) % 3])
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), index)
    assert mkl.KSpace.from_data(X, line % 2).info.n_groups == 20
