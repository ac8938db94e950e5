import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

import mkl_cvx as mkl
from mkl_cvx.cli import main
from problems import blobs, stack

X, Y = blobs(24, shift=3)
FRAME = pd.DataFrame(X.round(3), columns=["a", "b", "größe"])
FRAME = FRAME.assign(kind=["x", "None", "True"] * 8, label=np.array(["007", "=bad"])[Y])
CLEAN = FRAME.to_csv(index=False)
LINES = CLEAN.splitlines()
SOLVE = ("solve", "data.csv", "--target", "label", "--json")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, content=CLEAN, status=0):
        (tmp_path / "data.csv").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        found = main(arguments)
        out, err = capsys.readouterr()
        assert found == status, err
        if status:
            assert (out, err.count("\n")) == ("", 1)
        return err if status else out

    return call


def objective(space):
    return pytest.approx(mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), space).objective, abs=1e-9)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, []),
        (CLEAN.replace(",", ";"), []),
        (CLEAN.replace(",", "\t"), []),
        (CLEAN.replace(",", " , "), []),
        (CLEAN.replace(",", "|"), ["--sep", "|"]),
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), []),
        ("\n,,,,\n" + CLEAN.replace("\n", "\n\n,,,,\n"), []),
        (CLEAN.replace("\n", ",,\n"), []),
        (CLEAN.replace("label", "Label"), []),
        (FRAME.to_csv(), []),
        (CLEAN.replace(",", "\t").replace("a\tb", "a,,,\tb,,,", 1), []),
        (FRAME.assign(c=1, d=2).to_csv(index=False), ["--drop", "c", "--drop", "D"]),
        (CLEAN.replace(",", ";").replace(".", ","), ["--decimal", ","]),
        ("My data\n\n" + CLEAN, ["--skip-rows", "1"]),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"]),
    ],
    ids=range(15),
)
def test_files_as_users_save_them(run, content, options):
    result = json.loads(run(*SOLVE, *options, content=content))
    assert result["objective"] == objective(mkl.KSpace.from_data(FRAME.iloc[:, :4], Y))
    assert result["status"] == "optimal"
    assert result["gap"] <= 1e-7
    assert "rbf(gamma=0.5)[größe]" in result["weights"]


def with_row(text):
    return "\n".join([*LINES[:3], "", text, *LINES[3:]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "--decimal ,"),
        ("My data\n" + CLEAN, "--skip-rows"),
        ("My data,,,,\n" + CLEAN, "--skip-rows"),
        (CLEAN.encode("cp1252"), "--encoding"),
        (CLEAN.replace(",", "|"), "--sep"),
        (with_row("1,,3,x,007"), "row 5, column 'b': the value is missing"),
        (with_row("1,2,3"), "row 5, column 'kind': the value is missing"),
        (with_row("1,NaN,3,x,007"), "row 5, column 'b': 'NaN' is missing"),
        (with_row("1,two,3,x,007"), "row 5, column 'b': 'two' is not a finite number"),
        (with_row("1,2,inf,x,007"), "row 5, column 'größe'"),
        (with_row("1,2,3,x,007,9"), "row 5"),
        (with_row("1,2,3,x,=BAD"), "differ only in spelling"),
        (FRAME.assign(b="5%").to_csv(index=False), "row 2, column 'b'"),
        (FRAME.assign(label=X[:, 0]).to_csv(index=False), "continuous"),
        (with_row("1,2,3,x,#N/A"), "row 5, column 'label': '#N/A' is missing"),
        (with_row("1,2,3,NA,007"), "--categorical"),
        (with_row("1,2,3,X,007"), "'X' and 'x' differ only in spelling"),
        (FRAME.assign(b="2.8 kg").to_csv(index=False), "row 2, column 'b'"),
        ("1 1:0.5 2:3\n", "--format libsvm"),
        (CLEAN.replace("label", "class"), "'a', 'b', 'größe', 'kind', 'class'"),
        (CLEAN.replace("a,b", "a,a", 1), "repeats 'a'"),
        (LINES[0], "no rows"),
        ("", "empty"),
    ],
    ids=range(23),
)
def test_a_bad_file_gets_one_line_with_the_cause(run, content, message):
    assert message in run(*SOLVE, content=content, status=1)


def test_options_choose_the_bank_views_and_sample(run):
    views = ["--view", "one=a", "--view", "two=b,kind"]
    result = json.loads(run(*SOLVE, "--bank", "rbf", *views, "--pairs", "50", "--penalty", "l1"))
    assert len(result["weights"]) == 21
    assert "overlap[two]" in result["weights"]
    assert "sample of 50" in result["pairs"]
    result = json.loads(run(*SOLVE, "--bank", "per-feature", "--drop", "a", "--categorical", "b"))
    assert len(result["weights"]) == 14 + 13 + 2


def test_other_formats(run):
    K, y = stack()
    np.savez("k.npz", K=K, y=y)
    savemat("k.mat", {"grams": K, "labels": y})
    dump_svmlight_file(X, Y, "d.libsvm", zero_based=False)
    for arguments, space in [
        (["k.npz"], mkl.KSpace.from_grams(K, y)),
        (["k.mat", "--target", "labels"], mkl.KSpace.from_grams(K, y)),
        (["d.libsvm"], mkl.KSpace.from_data(X, Y)),
    ]:
        assert json.loads(run("solve", *arguments, "--json"))["objective"] == objective(space)
        run("fit", *arguments, "-o", "m.npz", "--lam", "1", "--C", "1")
        assert run("predict", "m.npz", arguments[0]).count("\n") == space.n_points + 1
    assert "optimal for all 11,175 pairs" in run("solve", "iris")
    np.savez("k.npz", K=np.array([{}], dtype=object), y=y)
    assert "without object arrays" in run("solve", "k.npz", status=1)


def test_predict_matches_columns_by_name_and_keeps_labels_as_text(run):
    run(
        "fit",
        "data.csv",
        "--target",
        "label",
        "--output",
        "m.npz",
        "--probability",
        "--method",
        "align",
    )
    shuffled = FRAME[FRAME.columns[::-1]].assign(note="").to_csv(index=False, sep=";")
    table = pd.read_csv(
        io.StringIO(run("predict", "m.npz", "data.csv", content=shuffled)), dtype=str
    )
    expected = mkl.load("m.npz").predict(FRAME.iloc[:, :4])
    assert table["prediction"].tolist() == [label.replace("=", "'=") for label in expected]
    assert list(table) == ["prediction", "p(007)", "p(=bad)"]
    short = FRAME.drop(columns="b").to_csv(index=False)
    assert "no column 'b'" in run("predict", "m.npz", "data.csv", content=short, status=1)
    assert "overwrite" in run("predict", "m.npz", "data.csv", "-o", "data.csv", status=1)
    assert "not a saved" in run("predict", "data.csv", "data.csv", status=1)


def test_predict_recognises_respelled_categories_and_refuses_other_features(run):
    frame = FRAME.assign(kind=Y == 1, b=Y + 1)[["b", "kind", "label"]]
    options = ["--target", "label", "--categorical", "b", "-o", "m.npz"]
    run("fit", "data.csv", *options, content=frame.to_csv(index=False))
    resaved = frame.astype({"b": float}).to_csv(index=False).upper()
    assert run("predict", "m.npz", "data.csv", content=resaved).split()[1:] == [
        ["007", "'=bad"][k] for k in Y
    ]
    dump_svmlight_file(X, Y, "zero.libsvm")
    dump_svmlight_file(X, Y, "one.libsvm", zero_based=False)
    assert "not trained on a LIBSVM" in run("predict", "m.npz", "one.libsvm", status=1)
    run("fit", "one.libsvm", "-o", "m.npz", "--method", "uniform")
    assert "training file lacked: 0" in run("predict", "m.npz", "zero.libsvm", status=1)


def test_compare_writes_results_and_a_report(run, tmp_path):
    options = ["--methods", "l2", "uniform", "--cv", "2", "--C", "1", "--output", "report/"]
    assert "vs uniform" in run("compare", "data.csv", "--target", "label", *options)
    assert len(pd.read_csv(tmp_path / "report/results.csv")) == 4
    assert "<img" in (tmp_path / "report/report.html").read_text(encoding="utf-8")


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mkl_cvx", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "compare" in result.stdout
    assert "numpy" not in result.stderr
