"""The records of runs as long DataFrames."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from mkl_cvx.comparison.cache import Record
from mkl_cvx.comparison.cases import Case
from mkl_cvx.comparison.grid import stacked
from mkl_cvx.comparison.runs import RunId, predicted
from mkl_cvx.comparison.splits import TrainTest

Records = Mapping[RunId, Record]

_MEASURES = ("score", "kernels", "lam", "C", "gap", "seconds")
_FACTS = (*_MEASURES, "n_train", "n_test", "seed", "error", "unproved")
COLUMNS = ("dataset", "method", "split", *_FACTS)


def results(records: Records, seed: int, scorers: Sequence[str]) -> pd.DataFrame:
    """A row for each run, with a further column for each of ``scorers``."""

    def row(run: RunId, record: Record) -> pd.DataFrame:
        scores = record.get("scores", {})
        first = scores.get(scorers[0]) if scorers else next(iter(scores.values()), None)
        facts = {"unproved": False, "seed": seed} | record | scores | {"score": first}
        facts |= {name: float(np.nan if facts.get(name) is None else facts[name]) for name in real}
        return pd.DataFrame({name: [facts.get(name, np.nan)] for name in (*_FACTS, *scorers)})

    real = (*_MEASURES, *scorers)
    return stacked((run.labels, row(run, record)) for run, record in records.items())


def weights(records: Records) -> pd.DataFrame:
    """A row for each run and kernel."""

    def columns(run: RunId, named: Mapping[str, float]) -> Mapping[str, object]:
        mu = np.array(list(named.values()))
        return {"kernel": list(named), "weight": mu, "share": mu / np.abs(mu).sum()}

    return _long(records, "weights", columns, ["kernel", "weight", "share"])


def view_weights(records: Records) -> pd.DataFrame:
    """A row for each run and view."""

    def columns(run: RunId, shares: Mapping[str, float]) -> Mapping[str, object]:
        return {"view": list(shares), "share": list(shares.values())}

    return _long(records, "view_weights", columns, ["view", "share"])


def predictions(
    records: Records, splits: Mapping[str, list[TrainTest]], cases: Mapping[str, Case]
) -> pd.DataFrame:
    """A row for each run and test row; for each output too, if y has several."""

    def columns(run: RunId, values: list[object]) -> Mapping[str, object]:
        case, test = cases[run.dataset], splits[run.dataset][run.split].test
        width = case.y.size // len(case.y)
        rows = np.repeat(test, width)
        return {
            "row": rows,
            "id": "" if case.ids is None else case.ids.to_numpy()[rows],
            "output": np.tile(range(width), len(test)),
            "truth": case.y[test].ravel(),
            "prediction": predicted(values, case.y),
        }

    ids = any(case.ids is not None for case in cases.values())
    outputs = any(case.y.ndim == 2 for case in cases.values())
    names = ["row", *["id"] * ids, *["output"] * outputs, "truth", "prediction"]
    return _long(records, "predictions", columns, names)


def _long(
    records: Records, entry: str, columns: Callable[..., Mapping[str, object]], names: list[str]
) -> pd.DataFrame:
    """The columns that a function makes of one entry, for the runs that have that entry."""
    parts = [
        (run.labels, pd.DataFrame(columns(run, record[entry]), columns=names))
        for run, record in records.items()
        if entry in record
    ]
    return stacked(parts or [(next(iter(records)).labels, pd.DataFrame(columns=names))])
