"""The guarantees of TS-MKL and of kernel machines, as pure functions; see docs/theory.md."""

from mkl_cvx.bounds.balls import generalization_gap, sampled_pairs_gap
from mkl_cvx.bounds.goodness import kernel_goodness, measure_goodness
from mkl_cvx.bounds.held_out import held_out_bound
from mkl_cvx.bounds.oracle import lam_without_oracle, oracle_plan, sample_size
from mkl_cvx.bounds.rademacher import margin_bound, rademacher_bound, rademacher_estimate
from mkl_cvx.bounds.reporting import report

__all__ = [
    "generalization_gap",
    "held_out_bound",
    "kernel_goodness",
    "lam_without_oracle",
    "margin_bound",
    "measure_goodness",
    "oracle_plan",
    "rademacher_bound",
    "rademacher_estimate",
    "report",
    "sample_size",
    "sampled_pairs_gap",
]
