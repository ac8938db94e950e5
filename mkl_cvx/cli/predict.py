"""``mkl-cvx predict``: a row of CSV for each new point."""

import warnings
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.metrics import r2_score

from mkl_cvx._checks import listing
from mkl_cvx._files import opens_with, write_text
from mkl_cvx._typing import Ints
from mkl_cvx.cli import output
from mkl_cvx.cli.inputs import check_output, inputs, options
from mkl_cvx.comparison.tables import to_csv
from mkl_cvx.data.files import Inputs, as_known, read_points
from mkl_cvx.data.outcomes import Labels
from mkl_cvx.learn import MKLClassifier, MKLRegressor, load
from mkl_cvx.learn.shared import basis_of

# The header that we write: perhaps an ID, then the predictions, then any probabilities.
_PREDICTIONS = opens_with(
    r'(("[^"]*")+,|[^,\n]*,)?prediction( 1(,prediction \d+)*|,"?p\(.*\)"?)?\n'
)


def run(args: Namespace) -> bool:
    """Write each point's ID, its prediction, and probabilities if the model has them."""
    if args.output:
        check_output(args.output, _PREDICTIONS, [inputs(args, args.data), Inputs(args.model)])
    model = load(args.model)
    how = replace(
        options(args),
        regression=is_regressor(model),
        classes=[*map(str, getattr(model, "classes_", ()))],
        annotation=getattr(model, "annotation_", ()),
    )
    basis = basis_of(model)
    data = read_points(inputs(args, args.data), how, basis.points, basis.needs())
    X = data.X
    if isinstance(X, pd.DataFrame) and (trained := basis.points.table) and trained.names is None:
        X = X.to_numpy()
    predicted = model.predict(X)
    if predicted.ndim == 1:
        table = pd.DataFrame({"prediction": predicted})
    else:
        table = pd.DataFrame(predicted).rename(columns=lambda k: f"prediction {k + 1}")
    if isinstance(model, MKLClassifier) and model.probability:
        table[[f"p({label})" for label in model.classes_]] = model.predict_proba(X)
    if data.ids is not None and (args.id or args.data is None or how.samples_across):
        table.insert(0, data.ids.name or next(iter(args.id), "id"), data.ids, allow_duplicates=True)
    if args.output:
        write_text(args.output, to_csv(table), _PREDICTIONS)
    else:
        output.emit(to_csv(table))
    output.note(*data.notes, *basis.notes(X))
    if data.y is not None:
        output.note(_score(model, predicted, data.y))
    return True


def _score(model: MKLClassifier | MKLRegressor, predicted: Labels, y: Labels) -> str:
    known = ~pd.isna(y).reshape(len(y), -1).any(axis=1)
    if not known.any():
        return "No score: none of the points is in the file of labels"
    if is_regressor(model):
        score = f"r2 {r2_score(y[known].astype(float), predicted[known]):.3f}"
    else:
        truth = _as_classes(y[known], model.classes_)
        if (new := truth < 0).any():
            warnings.warn(
                f"The labels {listing(pd.unique(y[known][new]))} count as errors, as the model's "
                f"classes are {listing(model.classes_)}.",
                stacklevel=1,
            )
        score = f"accuracy {np.mean(truth == _as_classes(predicted[known], model.classes_)):.3f}"
    return f"{score} on the {known.sum()} of {len(y)} points that have labels"


def _as_classes(labels: Labels, classes: Labels) -> Ints:
    """The position of each label among the classes, or -1.

    A spreadsheet may have turned True into TRUE. But in a file that has both, they are two classes.
    """
    codes, written = pd.factorize(labels.astype(str))
    names = [*map(str, classes)]
    absent = [name for name in names if name not in written]
    found = [cell if cell in names else as_known([cell], absent)[0] for cell in written]
    return np.asarray(pd.Index(names).get_indexer(found)[codes])
