import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import saved_models
from sklearn.model_selection import StratifiedKFold

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, Laplacian, Linear, Overlap, Polynomial
from mkl_cvx.learn.machines import MACHINES, Ridge
from mkl_cvx.learn.methods import NAMED
from mkl_cvx.learn.storage import older
from mkl_cvx.learn.storage.settings import TYPES
from problems import KERNELS, blobs, stack

X, Y = blobs(30, classes=3, shift=2)
FRAME = pd.DataFrame(X, columns=["a", "b", "é"]).assign(kind=np.array(["x", "y"])[Y % 2])
NAMES = np.array(["cat", "=dog", "eel"], dtype=object)[Y]
FIXTURES = Path(__file__).parents[2] / "fixtures"
OLD = (FIXTURES / "model_v1.npz").read_bytes()


def elaborate():
    a, b = RBF(0.5, columns=slice(0, 2)), Polynomial(2, columns=["é"], name="mine")
    kernels = [a, b, a @ b, (2 * a + b**2).normalized(), a.series([1, 2]) * Overlap(columns="kind")]
    kernels += [Linear(columns=0), Laplacian(columns=[1])]
    penalty = mkl.Prior(0.1) + mkl.GroupLasso(0.01, {"g": [0, "mine"]})
    program = mkl.Program(mkl.Hinge(0.5), penalty, [mkl.Simplex(), mkl.Bounds(0.01)], True)
    bank = mkl.KernelBank(kernels, standardize=True, normalize="diagonal")
    options = {"cv": StratifiedKFold(2), "class_weight": {"cat": 2}, "probability": True}
    return mkl.MKLClassifier(bank, program, **options).fit(FRAME, NAMES)


def round_trip(model, folder):
    model.save(folder / "model")
    assert [path.name for path in folder.iterdir()] == ["model"]
    return mkl.load(folder / "model")


def test_everything_survives(tmp_path):
    model = elaborate()
    loaded = round_trip(model, tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(FRAME), model.predict_proba(FRAME))
    assert vars(loaded).keys() == vars(model).keys()
    assert repr(loaded) == repr(model)
    assert repr(loaded.solution_) == repr(model.solution_)
    assert loaded.kernel_weights_.to_dict() == model.kernel_weights_.to_dict()


@pytest.mark.parametrize("method", NAMED)
def test_every_method_on_a_stack(method, tmp_path):
    K, y = stack(20)
    lam = 0.01 if NAMED[method]().uses_lam else "auto"
    model = mkl.MKLClassifier("precomputed", NAMED[method](), lam, 1, cv=2).fit(K, y)
    np.testing.assert_array_equal(
        round_trip(model, tmp_path).decision_function(K), model.decision_function(K)
    )


def test_a_new_process_predicts_the_same(tmp_path):
    model = mkl.MKLClassifier(lam=1, C=1).fit(X, Y)
    model.save(tmp_path / "m.npz")
    np.save(tmp_path / "X.npy", X)
    code = "import mkl_cvx, numpy; model = mkl_cvx.load('m.npz'); "
    code += "numpy.save('d', model.decision_function(numpy.load('X.npy')))"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "d.npy"), model.decision_function(X))


def test_a_version_1_file_opens():
    """The file was saved from `elaborate`, and the table holds what that model predicted."""
    model, table = mkl.load(FIXTURES / "model_v1.npz"), pd.read_csv(FIXTURES / "model_v1.csv")
    np.testing.assert_allclose(model.predict_proba(table), table[model.classes_], atol=1e-9)
    assert model.solution_.program.constraints[0] == mkl.Simplex()
    assert model.kernel_weights_["mine"] > 0


def test_a_version_1_file_gains_todays_attributes_and_can_be_saved_again(tmp_path):
    model, table = mkl.load(FIXTURES / "model_v1.npz"), pd.read_csv(FIXTURES / "model_v1.csv")
    assert vars(model).keys() == vars(elaborate()).keys()
    assert (model.machine_, sum(model.view_weights_.values())) == ("ovo", pytest.approx(1))
    again = round_trip(model, tmp_path)
    np.testing.assert_array_equal(again.predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize("name", saved_models.MODELS)
def test_every_kind_of_model_survives(name, tmp_path):
    model, new = saved_models.fitted(name), saved_models.new_points(name)
    loaded = round_trip(model, tmp_path)
    np.testing.assert_array_equal(
        saved_models.outputs(loaded, new), saved_models.outputs(model, new)
    )
    assert vars(loaded).keys() == vars(model).keys()
    for attribute in ("report_", "view_weights_", "method_", "solution_", "solutions_"):
        assert repr(getattr(loaded, attribute)) == repr(getattr(model, attribute))


@pytest.mark.parametrize(
    ("version", "name"), [(v, name) for v in (2, 3, 4) for name in saved_models.expected(v)]
)
def test_a_released_file_gives_the_same_scores_and_can_be_saved_again(version, name, tmp_path):
    model = mkl.load(saved_models.folder(version) / f"{name}.npz")
    expected, new = saved_models.expected(version)[name], saved_models.new_points(name)
    for each in (model, round_trip(model, tmp_path)):
        np.testing.assert_allclose(saved_models.outputs(each, new), expected["outputs"], atol=1e-9)
        assert (each.machine_, each.view_weights_) == (
            expected["machine"],
            expected["view_weights"],
        )


def test_every_setting_of_format_3_is_still_known():
    for line in (saved_models.folder(3) / "tags.txt").read_text().splitlines():
        tag, *fields = line.split()
        if tag.split(".")[0] in ("kernel", "model", "method", "cv", "KernelBank", "Solution"):
            assert set(fields) - learned(tag) <= set(TYPES[tag][1].split()), tag


def learned(tag):
    """The arguments of a kernel that a fit sets, and not a user."""
    return {"source", "weights", "vocabulary", "scale"} if tag.startswith("kernel.") else set()


@pytest.mark.parametrize("tag", TYPES)
def test_no_argument_of_a_setting_is_left_out_of_the_schema(tag):
    cls, fields = TYPES[tag]
    arguments = {name for name in inspect.signature(cls).parameters if name[0] != "_"}
    assert arguments - learned(tag) == set(fields.split())


def test_a_callable_kernel_is_refused_and_the_old_file_kept(tmp_path):
    (tmp_path / "m.npz").write_bytes(OLD)
    with pytest.raises(ValueError, match="callable kernel"):
        mkl.MKLClassifier([np.dot], lam=1, C=1).fit(X, Y).save(tmp_path / "m.npz")
    assert (tmp_path / "m.npz").read_bytes() == OLD


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fail(file, **_):
        file.write(b"half")
        raise OSError("disk full")

    (tmp_path / "m.npz").write_bytes(OLD)
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="disk full"):
        mkl.MKLClassifier(lam=1, C=1).fit(X, Y).save(tmp_path / "m.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [OLD]


def test_saving_replaces_only_a_saved_model(tmp_path):
    model, path = mkl.load(FIXTURES / "model_v1.npz"), tmp_path / "m.npz"
    path.write_bytes(OLD)
    model.save(path)
    model.save(path)
    np.savez(path, model=X)
    with pytest.raises((ValueError, OSError), match=r"m\.npz"):
        model.save(path)
    np.testing.assert_array_equal(np.load(path)["model"], X)


def test_a_callable_penalty_is_left_out_with_a_warning(tmp_path):
    program = mkl.Program(penalty=lambda mu: 0.01 * cp.norm(mu, 3))
    model = mkl.MKLClassifier(KERNELS, program, C=1).fit(X, Y)
    with pytest.warns(UserWarning, match="omits method"):
        loaded = round_trip(model, tmp_path)
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_a_machine_of_ones_own_is_refused(tmp_path, monkeypatch):
    class Mine(Ridge):
        pass

    monkeypatch.setitem(MACHINES, "mine", Mine)
    model = mkl.MKLClassifier(KERNELS, "uniform", C=1, machine="mine").fit(X, Y)
    with pytest.raises(ValueError, match="Mine.*no machine"):
        model.save(tmp_path / "m.npz")


def test_a_subclass_comes_back_as_its_base_class(tmp_path):
    class Mine(mkl.MKLClassifier):
        def __init__(self, label="mine", C=1):
            super().__init__(method="uniform", C=C)
            self.label = label

    model = Mine().fit(X, Y)
    loaded = round_trip(model, tmp_path)
    assert type(loaded) is mkl.MKLClassifier
    np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))


def test_the_conversions_know_none_of_our_classes():
    imports = re.findall(r"(?:from|import) (mkl_cvx\S*)", inspect.getsource(older))
    assert imports == ["mkl_cvx.learn.storage.archive"]


def test_a_damaged_byte_gives_a_clear_error_or_the_same_model(tmp_path):
    path, new = tmp_path / "m.npz", saved_models.new_points("regressor")
    whole = (saved_models.folder(4) / "regressor.npz").read_bytes()
    expected = mkl.load(saved_models.folder(4) / "regressor.npz").predict(new)
    # The first array's header, whose parser raises errors of its own, and then anywhere.
    places = [*range(60, 190, 3), *np.random.default_rng(0).integers(len(whole), size=100)]
    outcomes = []
    for k in places:
        path.write_bytes(whole[:k] + bytes([whole[k] ^ 0x55]) + whole[k + 1 :])
        try:
            outcomes.append(np.array_equal(mkl.load(path).predict(new), expected))
        except ValueError as error:
            outcomes.append("truncated or damaged" in str(error))
    assert all(outcomes)


def test_damaged_foreign_and_newer_files(tmp_path):
    path, whole = tmp_path / "m.npz", (FIXTURES / "model_v1.npz").read_bytes()
    for content in (
        b"",
        b"a,b\n1,2\n",
        whole[:100],
        whole[:-30],
        whole[:900] + b"junk" + whole[904:],
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            mkl.load(path)

    def document(**fields):
        return {"model": np.frombuffer(json.dumps(fields).encode(), np.uint8)}

    for arrays, message in [
        ({"K": X}, "something else"),
        ({"model": np.array([{}], dtype=object)}, "not a saved"),
        (
            document(
                format="mkl_cvx.MKLClassifier",
                version=1,
                fitted={"combination": {"type": "os.system", "value": {}}},
            ),
            "not a saved",
        ),
        (document(format="mkl_cvx.MKLClassifier", version=4), "'parameters' is missing"),
        (
            document(
                format="mkl_cvx.MKLRegressor", version=4, parameters={"cv": {"type": "os.system"}}
            ),
            "'os.system' is missing or unknown",
        ),
        (document(format="mkl_cvx.MKLClassifier", version=5), "newer.*Upgrade"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ValueError, match=message):
            mkl.load(path)
