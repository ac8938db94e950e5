"""The records of runs as long DataFrames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mkl_cvx.comparison.datasets import Dataset
from mkl_cvx.comparison.runs import RunId
from mkl_cvx.comparison.splits import Split
from mkl_cvx.comparison.store import Record

Records = Mapping[RunId, Record]
Splits = Mapping[str, list[Split]]

_RUN = ("dataset", "method", "split")
_MEASURES = ("score", "kernels", "lam", "C", "gap", "seconds")
COLUMNS = (*_RUN, *_MEASURES, "n_train", "n_test", "seed", "error")


def results(records: Records, splits: Splits, seed: int, scorers: Sequence[str]) -> Any:
    """A row for each run, with a further column for each of ``scorers``."""
    rows = []
    for run, record in records.items():
        train, test = splits[run.dataset][run.split]
        scores = record.get("scores", {})
        row = vars(run) | record | {"n_train": len(train), "n_test": len(test), "seed": seed}
        first = scores.get(scorers[0]) if scorers else next(iter(scores.values()), None)
        rows.append(row | {name: scores.get(name) for name in scorers} | {"score": first})
    frame = pd.DataFrame(rows, columns=[*COLUMNS, *scorers])
    return frame.astype(dict.fromkeys([*_MEASURES, *scorers], float))


def weights(records: Records) -> Any:
    """A row for each run and kernel."""

    def columns(named: Mapping[str, float]) -> dict[str, Any]:
        mu = np.array(list(named.values()))
        return {"kernel": list(named), "weight": mu, "share": mu / np.abs(mu).sum()}

    parts = ((run, columns(r["weights"])) for run, r in records.items() if "weights" in r)
    return _joined(parts, ["kernel", "weight", "share"])


def view_weights(records: Records) -> Any:
    """A row for each run and view."""
    shares = {run: r["view_weights"] for run, r in records.items() if "view_weights" in r}
    parts = ((run, {"view": list(s), "share": list(s.values())}) for run, s in shares.items())
    return _joined(parts, ["view", "share"])


def predictions(records: Records, splits: Splits, data: Mapping[str, Dataset]) -> Any:
    """A row for each run and test row; for each output too, if y has several."""

    def columns(run: RunId) -> dict[str, Any]:
        test = splits[run.dataset][run.split].test
        truth = data[run.dataset].y[test]
        width = truth.size // len(test)
        found = {"row": np.repeat(test, width), "truth": truth.ravel()}
        found["prediction"] = data[run.dataset].from_plain(records[run]["predictions"])
        return found | ({"output": np.tile(range(width), len(test))} if outputs else {})

    outputs = any(dataset.y.ndim == 2 for dataset in data.values())
    parts = ((run, columns(run)) for run, record in records.items() if "predictions" in record)
    return _joined(parts, ["row", *["output"] * outputs, "truth", "prediction"])


def _joined(parts: Iterable[tuple[RunId, dict[str, Any]]], names: list[str]) -> Any:
    if not (listed := list(parts)):
        return pd.DataFrame(columns=[*_RUN, *names])
    frames = [pd.DataFrame(part, columns=names) for _, part in listed]
    runs = pd.DataFrame([vars(run) for run, _ in listed])
    runs = runs.loc[runs.index.repeat([len(frame) for frame in frames])].reset_index(drop=True)
    return runs.join(pd.concat(frames, ignore_index=True))
