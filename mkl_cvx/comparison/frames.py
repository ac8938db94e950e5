"""The records of runs as long DataFrames."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mkl_cvx.comparison.cache import Record
from mkl_cvx.comparison.cases import Case
from mkl_cvx.comparison.grid import labelled
from mkl_cvx.comparison.runs import RunId, predicted
from mkl_cvx.comparison.splits import TrainTest

Records = Mapping[RunId, Record]

_MEASURES = ("score", "kernels", "lam", "C", "gap", "seconds")
_FACTS = (*_MEASURES, "n_train", "n_test", "seed", "error", "unproved")
COLUMNS = ("dataset", "method", "split", *_FACTS)


def results(records: Records, seed: int, scorers: Sequence[str]) -> pd.DataFrame:
    """A row for each run, with a further column for each of ``scorers``."""
    rows = []
    for record in records.values():
        scores = record.get("scores", {})
        first = scores.get(scorers[0]) if scorers else next(iter(scores.values()), None)
        listed = {name: scores.get(name) for name in scorers}
        rows.append({"unproved": False, "seed": seed} | record | listed | {"score": first})
    frame = pd.DataFrame(rows, columns=[*_FACTS, *scorers])
    frame = frame.astype(dict.fromkeys([*_MEASURES, *scorers], float))
    return labelled(frame, [run.labels for run in records])


def weights(records: Records) -> pd.DataFrame:
    """A row for each run and kernel."""

    def columns(run: RunId, named: Mapping[str, float]) -> Mapping[str, Any]:
        mu = np.array(list(named.values()))
        return {"kernel": list(named), "weight": mu, "share": mu / np.abs(mu).sum()}

    return _long(records, "weights", columns, ["kernel", "weight", "share"])


def view_weights(records: Records) -> pd.DataFrame:
    """A row for each run and view."""

    def columns(run: RunId, shares: Mapping[str, float]) -> Mapping[str, Any]:
        return {"view": list(shares), "share": list(shares.values())}

    return _long(records, "view_weights", columns, ["view", "share"])


def predictions(
    records: Records, splits: Mapping[str, list[TrainTest]], cases: Mapping[str, Case]
) -> pd.DataFrame:
    """A row for each run and test row; for each output too, if y has several."""

    def columns(run: RunId, values: list[object]) -> Mapping[str, Any]:
        case, test = cases[run.dataset], splits[run.dataset][run.split].test
        width = case.y.size // len(case.y)
        rows = np.repeat(test, width)
        return {
            "row": rows,
            "id": [""] * len(rows) if case.ids is None else case.ids.to_numpy()[rows],
            "output": np.tile(range(width), len(test)),
            "truth": case.y[test].ravel(),
            "prediction": predicted(values, case.y),
        }

    ids = any(case.ids is not None for case in cases.values())
    outputs = any(case.y.ndim == 2 for case in cases.values())
    names = ["row", *["id"] * ids, *["output"] * outputs, "truth", "prediction"]
    return _long(records, "predictions", columns, names)


def _long(
    records: Records, entry: str, columns: Callable[..., Mapping[str, Any]], names: list[str]
) -> pd.DataFrame:
    """The columns that a function makes of one entry, for the runs that have that entry."""
    parts = {run: columns(run, record[entry]) for run, record in records.items() if entry in record}
    if not parts:
        return labelled(pd.DataFrame(columns=names), [next(iter(records)).labels], 0)
    frame = pd.DataFrame({name: _joined([part[name] for part in parts.values()]) for name in names})
    sizes = [len(part[names[0]]) for part in parts.values()]
    return labelled(frame, [run.labels for run in parts], sizes)


def _joined(pieces: list[Any]) -> NDArray[Any]:
    """End to end. NumPy alone would turn one data set's numbers into text to match another's."""
    arrays = [np.asarray(piece) for piece in pieces]
    kinds = {array.dtype.kind for array in arrays}
    return np.concatenate(arrays, dtype=None if len(kinds) == 1 or kinds <= set("iuf") else object)
