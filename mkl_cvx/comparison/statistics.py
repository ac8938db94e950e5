"""Within one data set: summarise the scores, and test their differences from a baseline."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from mkl_cvx._typing import Floats

LEVEL = 0.05


def summarize(results: Any, baseline: Any) -> Any:
    """One row for each data set and method; ``baseline`` holds the runs to pair with."""
    rows = []
    for (dataset, method), runs in results.groupby(["dataset", "method"], sort=False):
        reference = baseline[baseline["dataset"] == dataset].set_index("split")["score"]
        differences = (runs.set_index("split")["score"] - reference).dropna().to_numpy()
        tested = method not in set(baseline["method"])
        ratio = (runs["n_test"] / runs["n_train"]).mean()
        rows.append(
            {
                "dataset": dataset,
                "method": method,
                "mean": runs["score"].mean(),
                "std": runs["score"].std(),
                "difference": differences.mean() if tested and len(differences) else np.nan,
                "p_value": corrected_t_test(differences, ratio) if tested else np.nan,
                "kernels": runs["kernels"].mean(),
                "seconds": runs["seconds"].mean(),
                "splits": int(runs["score"].count()),
                "failed": int(runs["error"].count()),
            }
        )
    summary = pd.DataFrame(rows)
    adjusted = summary.groupby("dataset")["p_value"].transform(lambda p: holm(p.to_numpy()))
    summary.insert(summary.columns.get_loc("p_value") + 1, "p_holm", adjusted)
    return summary


def corrected_t_test(differences: Floats, test_to_train: float) -> float:
    """The two-sided p-value of t = mean / sqrt((1/k + n_test/n_train) variance), on k splits.

    Splits share training points, so the plain t-test would be far too sure (Nadeau and Bengio).
    """
    k = len(differences)
    if k < 2:
        return np.nan
    error = np.sqrt((1 / k + test_to_train) * differences.var(ddof=1))
    if error == 0:
        return float(not differences.any())
    return float(2 * stats.t.sf(abs(differences.mean()) / error, k - 1))


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment; NaN entries are not counted as tests."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(
        max=1
    )
    return adjusted
