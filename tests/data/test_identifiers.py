"""A column that identifies or numbers the rows never enters a fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.model_selection import cross_val_score

import mkl_cvx as mkl
from mkl_cvx import kernels as k

N, RNG = 100, np.random.default_rng(0)
NOISE, Y = pd.DataFrame(RNG.normal(size=(N, 3)), columns=list("abc")), np.arange(N) // 50
ENROLLED = np.sort(RNG.choice(9000, N, replace=False))
IDS = {
    "patient_id": RNG.permutation(ENROLLED),
    "SubjectID": np.arange(N) // 5 * 1.0,
    "donor": pd.Categorical([f"d{i // 5}" for i in range(N)]),
    "Unnamed: 0": np.arange(N),
    "from_3001": np.arange(N) + 3001,
    "shuffled": RNG.permutation(N) + 1,
    "with_blanks": pd.array([None, *range(1, N)], dtype="Int64"),
    "PTID": [f"p{i % 20}" for i in range(N)],
    "text": [f"TCGA-{i}" for i in ENROLLED],
}


@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: mkl.Views({"v": X})], ids=["bare", "view"])
@pytest.mark.parametrize("name", IDS)
def test_it_is_refused_by_name_unless_declared(name, wrap):
    X = NOISE.assign(**{name: IDS[name]})
    with pytest.raises(ValueError, match=f"'{name}' of X seems to identify.*set_index.*attrs"):
        mkl.MKLClassifier().fit(wrap(X), Y)
    X.attrs["features"] = [name]
    assert mkl.KernelBank().fit(wrap(X)).transform(wrap(X[:2])).shape[:2] == (2, N)


@pytest.mark.parametrize("kernels", [k.standard_kernels(), k.per_feature(k.RBF(), 4)])
def test_it_is_refused_whatever_the_kernels(kernels):
    with pytest.raises(ValueError, match="'id' of X"):
        mkl.KSpace.from_data(NOISE.assign(id=ENROLLED), Y, kernels)


def test_the_declaration_follows_the_rows_into_folds():
    X = NOISE.assign(year=np.arange(N) + 1900)
    X.attrs["features"] = ["year"]
    model = mkl.MKLClassifier(method="uniform", C=1)
    assert cross_val_score(model, X, Y, cv=2, error_score="raise").shape == (2,)


def test_it_may_stand_by_unread_and_then_fills_no_blank():
    X = NOISE.assign(a=np.where(np.arange(N) % 4, NOISE.a + Y, np.nan))
    bank = mkl.KernelBank([k.RBF(columns=["a", "b"])])
    found = bank.fit_transform(X.assign(id=ENROLLED))
    np.testing.assert_array_equal(found, bank.fit_transform(X))


def test_a_function_may_look_its_points_up():
    similarity = np.cov(NOISE)
    kernel = k.Custom(lambda i, j: similarity[int(i), int(j)], False, columns="id")
    bank = mkl.KernelBank([kernel], center=False, normalize=None)
    np.testing.assert_array_equal(bank.fit_transform(NOISE.assign(id=range(N)))[..., 0], similarity)


@pytest.mark.parametrize(
    "X",
    [
        datasets.load_wine(as_frame=True).data.sort_values("proline"),
        datasets.load_digits(as_frame=True).data[:200],
        pd.DataFrame(RNG.negative_binomial(2, 1e-4, (10, 5000))),
        NOISE.rank(),
        NOISE.assign(time=np.linspace(0, 1, N), case=Y, no=RNG.integers(50, size=N)),
        pd.DataFrame({"dose": np.arange(N)}),
        NOISE.assign(income=ENROLLED, temperature=20 * np.arange(N)[::-1]),
        NOISE.assign(day=np.arange(N) // 4 + 1, score=RNG.choice(120, N, replace=False)),
    ],
    ids=["ties", "pixels", "few counts", "ranks", "names", "alone", "sorted", "blocks and close"],
)
def test_measurements_pass(X):
    assert mkl.KernelBank([k.Linear()]).fit(X).names_ == ["linear"]


def test_measurements_in_order_and_hours_of_the_day_pass():
    X = NOISE.assign(age=np.sort(RNG.integers(20, 60, N)), hour=np.arange(N) % 24)
    assert mkl.KernelBank(k.Linear()).fit_transform(X).shape == (N, N, 1)


@pytest.mark.parametrize("order", [["patient", "visit"], ["visit", "patient"], ["who", "visit"]])
@pytest.mark.parametrize("wrap", [lambda X: X, lambda X: mkl.Views({"v": X})], ids=["bare", "view"])
def test_the_individuals_among_the_levels_of_an_index_are_groups(order, wrap):
    levels = {"patient": np.arange(N) // 4, "who": np.arange(N) // 4, "visit": np.arange(N) % 4}
    X = NOISE.assign(**{name: levels[name] for name in order}).set_index(order)
    model = mkl.MKLClassifier(method="uniform", C=1).fit(wrap(X), Y)
    assert "Each of 25 groups stays in one fold" in model.report_


def test_the_keys_of_a_concatenation_are_no_groups():
    X = pd.concat([NOISE[:50], NOISE[:50] + 1], keys=["first", "second"])
    assert "groups" not in mkl.MKLClassifier(method="uniform", C=1).fit(X, Y).report_


def test_a_frame_with_a_row_of_totals_is_refused():
    X = NOISE.abs()
    X.loc["all"] = X.sum()
    with pytest.raises(ValueError, match="Row 'all' of X seems to hold totals"):
        mkl.MKLRegressor().fit(X[["a", "b"]], X["c"])
    with pytest.raises(ValueError, match="Row 'all' of X seems to hold totals"):
        mkl.compare({"d": (X[["a", "b"]], X["c"])}, ["uniform"], task="regression")
