"""A slice of the soak in benchmarks/, and proof that it can fail."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import mkl_cvx as mkl
import soak
from mkl_cvx.solvers import certificate
from mkl_cvx.solvers.conic import duality


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_no_bound_is_false_and_nearly_all_programs_are_proved(first):
    rows = [soak.trial(seed) for seed in range(first, first + 20)]
    assert [row for row in rows if row["false"] or row["wrong"] or "error" in row] == []
    assert sum(row["proved"] for row in rows) >= 18


def test_the_soak_catches_a_bound_that_is_a_millionth_too_high(monkeypatch):
    def raised(*arguments):
        found = honest(*arguments)
        return found and (found[0] + 1e-6, found[1])

    honest = duality.lower_bound
    monkeypatch.setattr(duality, "lower_bound", raised)
    assert any("FalseBoundError" in soak.trial(seed).get("error", "") for seed in range(10))
    # With the certificate's own audit and clipping off, the independent judge must notice.
    monkeypatch.setattr(certificate.Certificate, "_audit", lambda *_: None)
    monkeypatch.setattr(
        certificate.Certificate, "lower_bound", property(lambda self: self.bound.value)
    )
    assert any(soak.trial(seed)["false"] for seed in range(5))
    assert any(soak.trial(seed)["false"] for seed in range(7, 10))


def test_an_own_variable_gives_way_before_the_weight_of_a_huge_kernel():
    row = soak.trial(15681)
    assert (row["penalty"], row["proved"], row["worse"]) == ("own cap", True, False)


def test_a_bound_under_a_large_c_is_no_more_than_its_multipliers_prove_in_long_arithmetic():
    case = soak.case(1665, on_points=True)  # the hinge with L1, at C above 1e4
    with pytest.warns(ConvergenceWarning):
        found = mkl.solve(case.program, case.space, tol=1e-9)
    signs = case.machines[0]
    alpha = found.duals(case.space).reshape(signs.shape).astype(np.longdouble)
    g = np.einsum("ic,ijk,jc->k", alpha * signs, case.K, alpha * signs) / 2
    shrink = min(1, np.sqrt(case.program.penalty.lam / 2 / g.max()))
    bound = found.history[:, 3].max()
    assert found.objective * (1 - 1e-4) < bound <= shrink * alpha.sum()


def test_the_rounding_of_an_own_losss_kinks_does_not_lift_the_bound_for_tiny_targets():
    row = soak.trial(3646)
    assert (row["rows"], row["false"], row.get("error")) == ("targets on points", False, None)
