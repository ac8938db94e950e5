"""``mkl-cvx compare``: sweeps, and its status."""

from pathlib import Path

import pandas as pd
import pytest

from mkl_cvx.cli import main
from problems import blobs


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        X, y = blobs(32, seed=seed)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(f"{name}.csv", index=False)

    def compare(line):
        status = main(f"compare {line} --target y --cv 2 --C 1".split())
        return status, *capsys.readouterr()

    return compare


def test_a_sweep_and_its_report(compare):
    line = (
        "a.csv --methods align uniform --grid n_train=8,all --rows method --columns n_train -o out"
    )
    status, out, _ = compare(line)
    assert (status, out.splitlines()[0]) == (0, "| method | n\\_train = 8 | n\\_train = all |")
    assert Path("out/table.md").read_text(encoding="utf-8") == out
    assert pd.read_csv("out/results.csv")["n_train_"].tolist() == [8, 8, 16, 16] * 2
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert ("Against n_train" in page, page.count("<img")) == (True, 3)
    assert Path("out/curves.pdf").read_bytes().startswith(b"%PDF")


def test_ranks_are_printed_for_each_combination(compare):
    status, out, _ = compare("a.csv b.csv --methods l2 uniform --grid lam=1,1e-2")
    ranks = out.partition("Mean ranks:\n")[2].splitlines()
    assert (status, [line.split()[2] for line in ranks[1:]]) == (0, ["1", "0.01"])


@pytest.mark.parametrize("options", ["--grid lam", "--grid lam=1 --grid lam=2", "--rows lam"])
def test_a_wrong_sweep_is_refused(compare, options):
    status, out, err = compare(f"a.csv {options}")
    assert (status, out, "lam" in err) == (1, "", True)


@pytest.mark.filterwarnings("ignore::mkl_cvx.errors.MKLWarning")
def test_a_failed_run_is_a_failure_but_the_others_are_reported(compare):
    status, out, err = compare("a.csv --methods l1 uniform --lam 1000")
    assert (status, "uniform" in out, "Runs of 'l1' failed" in err) == (1, True, True)
