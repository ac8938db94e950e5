"""The commands give what the library gives. Reading itself is tested in test_files.py."""

import inspect
import io
import json
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from files import CLEAN, FRAME, IDS, LABELS, NAMED, D, K, X, Y, cell, write_views
from numpy.testing import assert_allclose
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

import mkl_cvx as mkl
from mkl_cvx.cli import main
from mkl_cvx.cli import solve as solve_command
from mkl_cvx.cli.arguments import build_parser
from problems import stack

# A command prints warnings as notes, and the tests read them there.
pytestmark = pytest.mark.filterwarnings("default")

TABLE = "data.csv --target label"
QUICK = "--lam 0.01 --C 1 -o m.npz"
VIEWS = "--features one=one.csv two=two.csv --gram k=k.csv --distances d=d.csv --id sample"
SHOWN = [label.replace("=", "'=") for label in LABELS]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line. Return its output, or its one line of error; keep its notes."""
    monkeypatch.chdir(tmp_path)

    def call(line, content=CLEAN, status=0):
        Path("data.csv").write_text(content, encoding="utf-8")
        found = main(shlex.split(line))
        out, call.notes = capsys.readouterr()
        assert found == status, call.notes
        if status == 1:
            assert (out, call.notes.count("\n")) == ("", 1)
        return call.notes if status == 1 else out

    return call


def solved(run, options, **more):
    return json.loads(run(f"solve --json {options}", **more))


def objective(space):
    return pytest.approx(mkl.solve(mkl.Program(penalty=mkl.L2(0.01)), space).objective, abs=1e-7)


def table(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


def test_solve_gives_the_optimum(run):
    result = solved(run, TABLE)
    assert result["objective"] == objective(mkl.KSpace.from_data(FRAME.iloc[:, :4], Y))
    assert (result["status"], result["gap"] <= 1e-7) == ("optimal", True)
    assert "rbf(gamma=0.5)[größe]" in result["weights"]
    assert "view_weights" not in result
    assert "optimal for all 11,175 pairs" in run("solve iris")
    rough = solved(run, f"{TABLE} --solver pegasos --max-iter 20 --batch-size 5", status=3)
    assert rough["objective"] > result["objective"]


@pytest.mark.filterwarnings("default:The signed weights")
def test_signed_weights(run):
    program = mkl.Program(penalty=mkl.L2(0.01), nonneg=False)
    expected = mkl.solve(program, mkl.KSpace.from_data(FRAME.iloc[:, :4], Y))
    assert expected.mu.min() < 0
    assert solved(run, f"{TABLE} --signed")["objective"] == pytest.approx(expected.objective)
    run(f"fit {TABLE} {QUICK} --signed")
    assert "indefinite" in run.notes
    assert np.min(mkl.load("m.npz").kernel_weights_) < 0
    assert "l2 signed" in run(f"compare {TABLE} --methods l2 --signed --cv 2 --lam 0.01 --C 1")
    assert "l2 and l1" in run(f"fit {TABLE} {QUICK} --signed --method align", status=1)


def test_messages_name_the_flags(run):
    commas = CLEAN.replace(",", ";").replace(".", ",")
    assert "--decimal ," in run(f"solve {TABLE}", commas, status=1)
    assert "--skip-rows" in run(f"solve {TABLE}", "My data\n" + CLEAN, status=1)
    assert "--no-header" in run("solve data.csv", "1.5,2\n2.5,1\n", status=1)
    assert "--regression" in run("solve data.csv --target a", status=1)
    assert "--target" in run("solve data.csv", status=1)
    assert "max_work" in run(f"solve {TABLE} --max-work 100", status=1)


def test_options_choose_the_bank_views_and_sample(run):
    views = "--view one=a --view 'two=b,k*'"
    result = solved(run, f"{TABLE} --bank rbf {views} --pairs 50 --penalty l1")
    assert len(result["weights"]) == 21
    assert "overlap[two]" in result["weights"]
    assert "sample of 50" in result["pairs"]
    assert list(result["view_weights"]) == ["one", "two"]
    result = solved(run, f"{TABLE} --bank per-feature --drop a --categorical b")
    assert len(result["weights"]) == 14 + 13 + 2


def test_options_for_centring_and_normalising(run):
    bank = mkl.KernelBank(mkl.kernels.rbf_grid(), standardize=False, center=False, normalize=None)
    raw = "--bank rbf --drop kind --no-standardize --no-center --normalize none"
    assert solved(run, f"{TABLE} {raw}")["objective"] == objective(mkl.KSpace.from_data(X, Y, bank))
    grams, y = stack()
    np.savez("k.npz", K=grams + 1, y=y)
    scaled = mkl.KernelBank("precomputed").fit_transform(grams + 1)
    for options, values in [("", grams + 1), ("--center --normalize trace", scaled)]:
        found = solved(run, f"k.npz {options}")["objective"]
        assert found == objective(mkl.KSpace.from_grams(values, y))


def test_the_time_limit_counts_reading(run, monkeypatch):
    clock, read = time.perf_counter, solve_command.training_data

    def slowly(*arguments):
        monkeypatch.setattr(time, "perf_counter", lambda: clock() + 1000)
        return read(*arguments)

    monkeypatch.setattr(solve_command, "training_data", slowly)
    found = solved(run, f"{TABLE} --time-limit 500 --solver subgradient", status=3)
    assert found["status"] == "time_limit"


def test_views_from_files_to_weights_and_predictions(run):
    write_views()
    views = {"one": NAMED[["a", "b"]], "two": NAMED[["größe", "kind"]]}
    views = mkl.Views(views | {"k": mkl.Gram(K), "d": mkl.Distances(D)})
    result = solved(run, f"{VIEWS} --labels y.csv")
    assert result["objective"] == objective(mkl.KSpace.from_data(views, Y))
    model = mkl.MKLClassifier(lam=0.01, C=1).fit(views, LABELS)
    assert result["view_weights"] == pytest.approx(dict(model.view_weights_), abs=1e-3)
    assert f"{model.view_weights_['one']:.1%}" in run(f"fit {VIEWS} --labels y.csv {QUICK}")
    write_views(seed=1)
    for name in ("one", "two", "k", "d"):
        pd.read_csv(f"{name}.csv", index_col=0, na_filter=False).drop(IDS[5:]).to_csv(f"{name}.csv")
    found = table(run(f"predict m.npz {VIEWS} --labels y.csv"))
    assert list(found["sample"]) == list(pd.read_csv("one.csv")["sample"])
    assert list(found.set_index("sample").loc[IDS[:5], "prediction"]) == SHOWN[:5]
    assert "accuracy 1.000 on the 5 of 5" in run.notes
    assert "--distances" in run(f"predict m.npz {VIEWS.replace('distances', 'gram')}", status=1)
    assert "no view 'e'" in run(f"predict m.npz {VIEWS.replace('d=', 'e=')}", status=1)


def test_missing_views_need_their_option_and_are_counted(run):
    write_views()
    NAMED[["a", "b"]].drop(["s3", "s7"]).to_csv("one.csv")
    fit = f"fit {VIEWS} --labels y.csv {QUICK} --method uniform"
    assert re.search("'s3', 's7'.*--allow-missing", run(fit, status=1))
    assert "missing for 2 of 24" in run(f"{fit} --allow-missing")
    assert "--allow-missing" in run(f"predict m.npz {VIEWS}", status=1)
    found = table(run(f"predict m.npz {VIEWS} --allow-missing")).set_index("sample")
    assert sorted(found.index) == sorted(IDS)
    NAMED[["a", "b"]].drop(["s3", "s7"]).reindex(IDS).to_csv("one.csv", na_rep="NA")
    again = table(run(f"predict m.npz {VIEWS} --allow-missing")).set_index("sample")
    assert again.equals(found.loc[IDS])
    assert "Of the 24 points, 2 lack 'one'" in run.notes


def test_predict_needs_only_what_the_model_uses(run):
    frame = FRAME.assign(a=Y + X[:, 0] / 100, b=np.arange(24) // 2 % 3)
    run(f"fit {TABLE} {QUICK} --method best --view u=a --view v=b", frame.to_csv(index=False))
    assert run("predict m.npz data.csv", frame[["a"]].assign(b="?").to_csv()).split()[1:] == SHOWN
    for name in "ab":
        frame[[name]].to_csv(f"{name}.csv", index=False)
    run(f"fit --features a.csv b.csv --labels data.csv --target label {QUICK} --method best")
    assert run("predict m.npz --features a.csv").split()[1:] == SHOWN
    assert "No file is given for 'a'" in run("predict m.npz --features b.csv", status=1)


def test_a_first_point_is_never_taken_for_a_header(run):
    cells = FRAME[["a", "kind"]]
    mkl.MKLClassifier(lam=0.01, C=1).fit(cells.to_numpy(), Y).save("m.npz")
    bare = cells.to_csv(index=False, header=False)
    assert "--no-header" in run("predict m.npz data.csv", bare, status=1)
    assert len(table(run("predict m.npz data.csv --no-header", bare))) == 24

    dna = [f"{'acgt'[k % 4] * (k // 4 + 1)}{['tataat', 'gcgcgg'][y]}" for k, y in enumerate(Y)]
    mkl.MKLClassifier(lam=0.01, C=1).fit(mkl.Views({"dna": dna}), Y).save("m.npz")
    line = "predict m.npz --features dna=data.csv"
    assert "--no-header" in run(line, "\n".join(dna), status=1)
    assert run(line, "\n".join(["sequence", *dna])).split()[1:] == list(map(str, Y))

    ids = [f"{5 * k:03}" for k in range(24)]
    numbered = K.set_axis(ids).set_axis(ids, axis=1)
    mkl.MKLClassifier(lam=0.01, C=1).fit(mkl.Views({"k": mkl.Gram(numbered)}), Y).save("m.npz")
    line, text = "predict m.npz --gram data.csv", numbered[:5].iloc[:, ::-1].to_csv(index=False)
    assert "--header" in run(line, text, status=1)
    assert run(f"{line} --header", text).split()[1:] == list(map(str, Y[:5]))
    np.save("point.npy", K.to_numpy()[1])
    assert run("predict m.npz --gram point.npy").split()[1:] == [str(Y[1])]


def test_predict_drops_columns_of_arrays_and_points_out_new_labels(run):
    np.save("x.npy", np.c_[np.ones(24), X])
    np.save("y.npy", Y)
    np.save("signs.npy", 2 * Y - 1)
    run(f"fit x.npy --labels y.npy --drop 1 {QUICK}")
    np.save("kept.npy", X)
    expected = run("predict m.npz kept.npy")
    assert run("predict m.npz x.npy --drop 1 --labels signs.npy") == expected
    assert "The labels -1 count as errors" in run.notes


def test_a_square_view_is_turned_like_the_others(run):
    savemat("train.mat", {"X": cell(X.T, X.T[:2]), "y": Y})
    savemat("new.mat", {"X": cell(X[:3].T, X[:3, :2].T)})
    run(f"fit train.mat {QUICK} --method uniform --probability")
    found, whole = (table(run(f"predict m.npz {name}.mat")) for name in ("new", "train"))
    assert_allclose(found.astype(float), whole[:3].astype(float))
    np.save("view1.npy", X)
    run("predict m.npz --features view1.npy --allow-missing")
    assert "24 lack 'view2'" in run.notes


def test_options_for_one_file_and_ids_in_the_report(run):
    write_views()
    text = "Plate 7\n" + NAMED[["a", "b"]].to_csv(sep=";", decimal=",")
    line = "compare --features u=data.csv --labels y.csv --id sample --decimal u=, --C 1 --cv 2"
    assert "--skip-rows u=" in run(line, text, status=1)
    assert "--skip-rows labels=" in run(f"{line} --skip-rows 1", text, status=1)
    run(f"{line} --skip-rows u=1 --methods uniform -o report", text)
    found = pd.read_csv("report/predictions.csv", index_col="id", dtype=str)
    assert list(found.loc[IDS, "truth"]) == SHOWN


def test_every_format_goes_from_fit_to_predict(run):
    grams = np.dstack([K, X @ X.T])
    dna = [f"{'acgt'[k % 4] * (k // 4 + 1)}{['tataat', 'gcgcgg'][y]}" for k, y in enumerate(Y)]
    lines = [
        f"{y} 0:? " + " ".join(f"{j}:{v}" for j, v in enumerate(k, 1))
        for y, k in zip(Y, K.values, strict=True)
    ]
    for name, rows in {"old": slice(None), "new": slice(5)}.items():
        np.savez(f"{name}.npz", K=np.moveaxis(grams[rows], -1, 0), y=Y[rows])
        savemat(f"{name}.mat", {"X": cell(X[rows].T, X[rows, :2].T), "classes": Y[rows]})
        dump_svmlight_file(X[rows], Y[rows], f"{name}.svm", zero_based=False)
        np.savetxt(f"{name}.txt", np.c_[Y, X][rows])
        pd.DataFrame({"gene": dna, "y": Y})[rows].to_csv(f"{name}.csv", index=False)
    dump_svmlight_file(np.c_[1:25, K], Y, "old.libsvm")
    Path("new.libsvm").write_text("\n".join(lines[:5]))
    for files in [
        "{}.npz",
        "{}.mat --target classes",
        "{}.svm",
        "--features w={}.svm",
        "{}.libsvm",
        "--gram k={}.libsvm",
        "{}.txt --no-header --target 1",
        "{}.csv --sequences gene --target y",
        "--features dna={}.csv --sequences gene --target y",
    ]:
        run(f"fit {files.format('old')} {QUICK} --method uniform")
        assert run(f"predict m.npz {files.format('new')}").split()[1:] == [*map(str, Y[:5])], files


def test_predict_matches_columns_by_name_and_keeps_labels_as_text(run):
    run(f"fit {TABLE} --output m.npz --probability --method uniform --C 1")
    shuffled = FRAME[FRAME.columns[::-1]].assign(note="").to_csv(index=False, sep=";")
    found = table(run("predict m.npz data.csv", shuffled))
    assert list(found["prediction"]) == SHOWN
    assert list(found) == ["prediction", "p(007)", "p(=bad)"]
    expected = mkl.load("m.npz").predict_proba(FRAME.iloc[:, :4])
    assert_allclose(found.iloc[:, 1:].astype(float), expected)
    short = FRAME.drop(columns="b").to_csv(index=False)
    assert "no column 'b'" in run("predict m.npz data.csv", short, status=1)
    assert "overwrite" in run("predict m.npz -o data.csv data.csv", status=1)
    assert "not a saved" in run("predict data.csv data.csv", status=1)
    run("predict m.npz data.csv", CLEAN.replace("\n", "\n,,,,\n", 2))
    assert "empty rows 2, 4 get no prediction" in run.notes


def test_predict_recognises_respelled_categories_and_refuses_other_features(run):
    frame = FRAME.assign(kind=Y == 1, b=Y + 1)[["b", "kind", "label"]]
    run(f"fit {TABLE} --categorical b {QUICK}", frame.to_csv(index=False))
    resaved = frame.astype({"b": float}).to_csv(index=False).upper()
    assert run("predict m.npz data.csv", resaved).split()[1:] == SHOWN
    dump_svmlight_file(X, Y, "zero.libsvm")
    dump_svmlight_file(X, Y, "one.libsvm", zero_based=False)
    assert "not trained on a LIBSVM" in run("predict m.npz one.libsvm", status=1)
    run(f"fit one.libsvm {QUICK} --method uniform")
    assert "training file lacked: 0" in run("predict m.npz zero.libsvm", status=1)


def test_output_is_utf8_in_any_locale_and_needs_no_standard_error(run, monkeypatch):
    Path("greek.csv").write_text(CLEAN.replace("007", "βήτα"), encoding="utf-8")
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        patch.setattr(sys, "stdout", stream)
        assert main(shlex.split(f"fit greek.csv --target label {QUICK} --method uniform")) == 0
        assert main(["predict", "m.npz", "greek.csv"]) == 0
        assert main(["predict", "m.npz", "absent.csv"]) == 1
    text = stream.buffer.getvalue().decode()
    assert "βήτα" in text
    assert not re.search("Wrote|error", text)


def test_fit_passes_its_options_on(run):
    grouped = FRAME.assign(patient=np.arange(24) // 2)
    options = "--machine ridge --landmarks 12 --inner-cv 2 --inner-scoring f1_macro --C 1,10"
    out = run(f"fit {TABLE} {QUICK} {options} --groups patient", grouped.to_csv(index=False))
    assert mkl.load("m.npz").report_ in out
    same = {"machine": "ridge", "n_landmarks": 12, "cv": 2, "scoring": "f1_macro"}
    model = mkl.MKLClassifier(lam=0.01, C=[1, 10], random_state=0, **same)
    model.fit(FRAME.iloc[:, :4], LABELS, groups=grouped["patient"])
    found = mkl.load("m.npz").decision_function(FRAME.iloc[:, :4])
    assert_allclose(found, model.decision_function(FRAME.iloc[:, :4]), atol=1e-6)


def test_regression(run):
    data = "data.csv --target a --regression --drop label"
    run(f"fit {data} {QUICK}")
    points = FRAME.drop(columns=["a", "label"])
    model = mkl.MKLRegressor(lam=0.01, C=1).fit(points, X[:, 0])
    found = table(run("predict m.npz data.csv --target a"))["prediction"].astype(float)
    assert_allclose(found, model.predict(points), atol=1e-6)
    assert f"r2 {model.score(points, X[:, 0]):.3f}" in run.notes
    assert solved(run, data)["objective"] == pytest.approx(model.solution_.objective, abs=1e-7)
    run(f"compare {data} --methods uniform --C 1 --cv 2")


def test_compare_writes_results_and_a_report(run):
    grouped = FRAME.assign(patient=np.arange(24) // 2).to_csv(index=False)
    options = "--methods l2 uniform --cv 2 --lam 0.01 --C 1 --scoring accuracy,f1_macro"
    options += " --view u=a --view v=b,kind --groups patient -o report/"
    out = run(f"compare {TABLE} {options}", grouped)
    assert re.search("accuracy.*vs uniform.*f1_macro.*vs uniform.*by view", out, re.DOTALL)
    shares = pd.read_csv("report/view_weights.csv").groupby(["view", "method"])["share"].mean()
    assert re.search(rf"\nu +{shares['u', 'l2']:.1%} +{shares['u', 'uniform']:.1%}", out)
    results = pd.read_csv("report/results.csv")
    assert (len(results), "f1_macro" in results) == (4, True)
    assert "<img" in Path("report/report.html").read_text(encoding="utf-8")
    rows = pd.read_csv("report/predictions.csv")
    assert (rows.groupby(rows["row"] // 2)["split"].nunique() == 1).all()


def test_compare_on_a_fixed_split(run):
    options = "--methods align --baseline best --C 1 --table markdown"
    FRAME[16:].to_csv("test.csv", index=False)
    out = run(f"compare {TABLE} --test test.csv {options}", FRAME[:16].to_csv(index=False))
    model = mkl.MKLClassifier(method="align", C=1).fit(FRAME.iloc[:16, :4], Y[:16])
    assert f"{model.score(FRAME.iloc[16:, :4], Y[16:]):.3f}" in out
    marked = FRAME.assign(part=["train"] * 16 + ["test"] * 8).to_csv(index=False)
    assert run(f"compare {TABLE} --split part {options}", marked) == out


def test_repeated_and_random_splits(run, monkeypatch):
    monkeypatch.setattr(
        "mkl_cvx.comparison.Comparison.save", lambda *a, **_: kept.append(a[0]) or []
    )
    kept, grouped = [], FRAME.assign(patient=np.arange(24) // 2).to_csv(index=False)
    line = f"compare {TABLE} --methods uniform --C 1 -o out --repeats 2"
    run(f"{line} --cv 3")
    run(f"{line} --test-size 0.25")
    run(f"{line} --test-size 0.5 --groups patient", grouped)
    assert [list(found.results["n_test"]) for found in kept] == [[8] * 6, [6] * 2, [12] * 2]
    run(f"{line} --cv 3 --groups patient", grouped)
    rows = kept[-1].predictions
    assert rows.groupby(rows["row"] // 2)["split"].nunique().tolist() == [2] * 12
    assert "such as 0.3" in run(f"{line} --test-size 30", status=1)


def test_a_cluster_gives_the_same_optimum(run):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None, "processes": False}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        found = solved(run, f"{TABLE} --memory 1e4 --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > 0
    assert found["objective"] == objective(mkl.KSpace.from_data(FRAME.iloc[:, :4], Y))


def test_data_files_may_stand_anywhere():
    parse = build_parser().parse_args
    assert parse(shlex.split("compare a --target y --bank rbf b")).data == ["a", "b"]
    args = parse(shlex.split("predict m --decimal , -o out -- -new"))
    assert (args.model, args.data, args.decimal) == ("m", "-new", ",")


@pytest.mark.parametrize(
    ("line", "function"),
    [("solve d", mkl.solve), ("fit d -o m", mkl.MKLClassifier), ("compare d", mkl.compare)],
)
def test_flags_have_the_names_of_the_arguments(line, function, capsys):
    with pytest.raises(SystemExit):
        main([line.split()[0], "--help"])
    flags = {flag.replace("-", "_") for flag in re.findall(r"--([\w-]+)", capsys.readouterr().out)}
    objects = {"program", "space", "warm_start", "kernels", "datasets", "path"}
    implied = {"cache_dir", "cache_key", "progress_bar", "task", "probability"}
    assert set(inspect.signature(function).parameters) - flags <= objects | implied
    if function is mkl.compare:
        assert set(inspect.signature(mkl.read_data).parameters) - flags <= objects


def test_fit_is_auto_unless_a_lam_or_signs_ask_for_l2(run):
    for options, kind in [("", mkl.learn.Auto), ("--lam 0.1", mkl.learn.TwoStage)]:
        run(f"fit {TABLE} -o m.npz --C 1 --machine ovo --cv 2 {options}")
        assert ("--cv has no effect" in run.notes) == bool(options)
        expected = mkl.MKLClassifier(method=kind(), lam=0.1 if options else "auto", C=1, cv=2)
        expected.set_params(random_state=0).fit(FRAME.iloc[:, :4], LABELS)
        assert_allclose(mkl.load("m.npz").kernel_weights_, expected.kernel_weights_, atol=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"fit {TABLE} {QUICK} --scoring f1", "--scoring has no effect"),
        (f"fit {TABLE} {QUICK} --cv 5", "--cv has no effect"),
        (f"fit {TABLE} {QUICK} --lam 0.1", "--lam takes one value, so 0.1 replaces 0.01"),
        (f"compare {TABLE} --methods uniform --C 1 --cv 2 --lam 1", "lam has no effect"),
        ("solve --gram k.csv --labels y.csv --id sample --standardize", "--standardize has no"),
    ],
)
def test_no_flag_is_ignored_in_silence(run, line, message):
    write_views()
    run(line)
    assert message in run.notes


@pytest.mark.parametrize("command", ["solve", f"fit {QUICK}", "compare --lam 0.01 --C 1 --cv 2"])
def test_an_unproved_solve_gives_its_result_and_status_3(run, monkeypatch, command):
    def unproved(self, *arguments, **fields):
        create(self, *arguments, **fields)
        object.__setattr__(self, "status", "inaccurate")

    create = mkl.Solution.__init__
    monkeypatch.setattr(mkl.Solution, "__init__", unproved)
    assert run(f"{command} {TABLE}", status=3)
    assert "warning" in run.notes


def test_running_out_of_memory_names_the_remedy(run, monkeypatch):
    monkeypatch.setattr(mkl.MKLClassifier, "fit", lambda *_, **__: np.empty(2**55))
    assert re.search("Out of memory.*--n-landmarks", run(f"fit {TABLE} {QUICK}", status=1))


def test_no_output_replaces_a_file_of_the_users(run):
    np.savez("mine.npz", X=X)
    Path("results.csv").write_text("id,prediction,my notes\n")
    before = [Path(name).read_bytes() for name in ("mine.npz", "results.csv")]
    for _ in range(2):
        run(f"fit {TABLE} {QUICK} --probability")
        run("predict m.npz data.csv -o p.csv")
    for line in (
        f"fit {TABLE} -o mine.npz",
        "predict m.npz data.csv -o results.csv",
        f"compare {TABLE} -o .",
    ):
        assert "did not write it" in run(line, status=1)
    assert before == [Path(name).read_bytes() for name in ("mine.npz", "results.csv")]
    assert not Path(".runs").exists()


def test_a_patient_is_never_on_both_sides(run):
    rows = FRAME.assign(patient=[f"p{k // 2}" for k in range(24)])
    rows[1::2].to_csv("test.csv", index=False)
    for flag in ("--groups", "--id"):
        line = f"compare {TABLE} {flag} patient --methods uniform --C 1"
        assert "both sides" in run(f"{line} --test test.csv", rows[::2].to_csv(), status=1)
    run(f"{line} --cv 3 -o out", rows.to_csv(index=False))
    assert pd.read_csv("out/predictions.csv").groupby("id")["split"].nunique().max() == 1


def test_numbers_that_name_rows_on_both_sides_are_refused(run):
    rows = FRAME.set_axis(7000 + 13 * np.arange(24))
    rows.assign(a=rows["a"] + 0.1).to_csv("test.csv")
    line = f"compare {TABLE} --test test.csv --methods uniform --C 1"
    assert "named in the training file too" in run(line, rows.to_csv(), status=1)
    assert "uniform" in run(f"{line} --drop index", rows.to_csv())


def test_an_id_in_two_spellings_is_refused(run):
    rows = FRAME.assign(who=[f"{'pP'[k % 2]}{k // 2}" for k in range(24)]).to_csv(index=False)
    assert "differ only in spelling" in run(f"fit {TABLE} --id who {QUICK}", rows, status=1)


def test_a_column_that_was_blank_in_training_may_hold_words(run):
    run(f"fit {TABLE} {QUICK}", FRAME.assign(smoker=None).to_csv(index=False))
    blank = run("predict m.npz data.csv", FRAME.assign(smoker=None).to_csv(index=False))
    assert run("predict m.npz data.csv", FRAME.assign(smoker="yes").to_csv(index=False)) == blank


def test_commands_in_the_manual(run):
    write_views()
    for old, new in {"one": "rna", "k": "k", "d": "d"}.items():
        content = Path(f"{old}.csv").read_bytes()
        for name in (new, f"new_{new}", "new"):
            Path(f"{name}.csv").write_bytes(content)
    FRAME.to_csv("new.csv", index=False)
    named = NAMED.set_axis(NAMED.index.astype(object))
    test = {"mrna": named[["a"]], "mirna": named[["b"]], "subtype": pd.Categorical(LABELS)}
    train = test | {"protein": named[["größe"]]}
    rdata.write_rda("study.rda", {"s": {"train": train, "test": test}})
    page = (Path(__file__).parents[2] / "docs/cli.md").read_text(encoding="utf-8")
    lines = re.findall(r"^mkl-cvx (.*)", page.replace("\\\n", ""), re.MULTILINE)
    assert len(lines) == 11
    for line in lines:
        assert run(line.replace("$TRAIN", "study.rda:s/train").replace("$TEST", "study.rda:s/test"))


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "mkl_cvx", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "default: auto" in " ".join(result.stdout.split())
    assert "numpy" not in result.stderr


def two_views(n=60):
    """A view with signal and one without; each patient has two rows."""
    rng, y = np.random.default_rng(0), np.arange(n) // 2 % 2
    frame = pd.DataFrame({"u": rng.normal(2 * y), "v": rng.normal(size=n), "label": y})
    return frame.assign(patient=[f"p{k // 2}" for k in range(n)])


def test_intervals_and_tests_are_those_of_the_library(run):
    frame = two_views()
    line = f"solve {TABLE} --view signal=u --view noise=v --groups patient --lam 0.1 --seed 3"
    line += " --bootstrap 10 --level 0.8 --permutations 9"
    found = json.loads(run(f"{line} --json", frame.to_csv(index=False)))
    kernels = mkl.kernels.default_kernels(frame[["u", "v"]], {"signal": ["u"], "noise": ["v"]})
    bank = mkl.KernelBank(kernels, standardize=True)
    space = mkl.KSpace.from_data(frame[["u", "v"]], frame["label"], bank, groups=frame["patient"])
    program = mkl.Program(penalty=mkl.L2(0.1))
    resampled = mkl.bootstrap(program, space, 10, 3)
    for shown, expected in [
        (found["bootstrap"]["by_view"], resampled.by_view(0.8)),
        (found["bootstrap"]["by_kernel"], resampled.by_kernel(0.8)),
        (found["permutation_test"]["by_view"], mkl.permutation_test(program, space, 9, 3)),
    ]:
        assert_allclose(pd.DataFrame(shown).T.loc[expected.index, expected.columns], expected)
    text, row = run(line, frame.to_csv(index=False)), resampled.by_view(0.8).loc["signal"]
    assert re.search(" +".join(["80% intervals.*signal", *map("{:.1%}".format, row)]), text, re.S)
    assert re.search(r"9 permutations.*signal +\S+ +0\.1 +0\.2\n", text, re.S)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--level 0.9", "add --bootstrap"),
        ("--n-jobs 2", "--n-jobs is for"),
        ("--bootstrap 1", "--bootstrap must"),
        ("--bootstrap 9 --level 95", "--level must"),
        ("--permutations 9 --time-limit 5", "drop --solver"),
        ("--bootstrap 9 --solver pegasos", "drop --solver"),
    ],
)
def test_flags_of_resampling_that_cannot_apply_are_refused(run, flags, message):
    assert message in run(f"solve absent.csv {flags}", status=1)


@pytest.mark.filterwarnings("default:Slightly")
@pytest.mark.parametrize(
    "command", ["solve", f"fit {QUICK}", "compare --lam 0.01 --C 1 --cv 2 -o report"]
)
def test_every_change_to_the_data_is_said_once(run, command):
    write_views()
    one = NAMED[["a", "b"]].drop(["s3", "s7"])
    one.iloc[:3, 0] = np.nan
    one.to_csv("one.csv")
    uneven = K.copy()
    uneven.iloc[0, 1] += 0.02
    uneven.to_csv("k.csv")
    line = "--features one.csv --gram k.csv --labels y.csv --id sample --drop-missing"
    said = run(f"{command} {line}") + run.notes
    assert said.count("2 of 24 samples") == 1
    for text in [said, *(page.read_text("utf-8") for page in Path().glob("report/*.html"))]:
        assert (text.count("filled: 3 in"), text.count("averaged with its transpose")) == (1, 1)
    if command == "solve":
        assert solved(run, line)["n_blank"] == {"one": 3}
    np.savez("k.npz", K=np.dstack([uneven, K]), y=Y)
    assert (run(f"{command} k.npz") + run.notes).count("averaged with its transpose") == 1


@pytest.mark.parametrize(
    "line", [f"compare {TABLE} -o data.csv/report", f"fit {TABLE} -o nowhere/m.npz"]
)
def test_an_error_on_writing_names_the_users_path(run, line):
    assert re.search(f"write (in )?{line.split()[-1]}: ", run(line, status=1))


def test_fit_says_that_the_model_holds_training_points(run):
    run(f"fit {TABLE} {QUICK}")
    assert "Wrote m.npz. It holds training points" in run.notes


@pytest.mark.parametrize("classes", [["hid", "hId"], ["1", "1.0"], ["NA", "Unknown"], ["7", "07"]])
def test_the_accuracy_is_that_of_the_predictions_that_are_written(run, classes):
    truth = np.array(classes)[np.where(np.arange(24) % 5, Y, 1 - Y)]
    text = FRAME.assign(label=truth).to_csv(index=False)
    run(f"fit {TABLE} {QUICK} --categorical label --method uniform", text)
    written = run("predict m.npz data.csv --target label", text).split()[1:]
    assert 0.5 < np.mean(written == truth) < 1
    assert f"accuracy {np.mean(written == truth):.3f} on the 24 of 24" in run.notes


def test_across_every_column_is_predicted_but_for_text_and_the_annotation_of_training(run):
    genes = pd.DataFrame(X.T, pd.Index([101.2, 88.1, 93.7], name="mz"), IDS)
    genes.insert(0, "RT", [1.5, 2.5, 4.5])
    NAMED[["label"]][1:-2].to_csv("y.csv")
    fit = f"fit --features data.csv --labels y.csv --id sample --samples-across {QUICK}"
    run(f"{fit} --method uniform", genes.to_csv())
    assert "left out as no samples: 'mz', 'RT', 's0', 's22', 's23'" in run.notes
    new = genes[::-1].rename(columns={"s1": "Start", "s2": "Chr"}).assign(note="a lipid")
    found = table(run("predict m.npz --features data.csv --samples-across", new.to_csv()))
    assert list(found["id"]) == ["s0", "Start", "Chr", *IDS[3:]]
    assert list(found["prediction"]) == SHOWN
