"""``mkl-cvx fit``: a saved model."""

import warnings
from argparse import Namespace
from dataclasses import replace
from typing import Any

from mkl_cvx._checks import integer
from mkl_cvx.cli import output
from mkl_cvx.cli.banks import bank_for, has_views, signed_methods
from mkl_cvx.cli.inputs import check_output, inputs, training_data
from mkl_cvx.learn import MKLClassifier, MKLRegressor
from mkl_cvx.learn.methods import Mixture
from mkl_cvx.learn.shared import plan
from mkl_cvx.learn.storage.archive import is_saved_model


def run(args: Namespace) -> bool:
    """Train a model, save it, and print what it learned."""
    check_output(args.output, is_saved_model, [inputs(args, args.data)])
    plan(model := _estimator(args))
    data = training_data(args, args.data)
    if args.normalize == "diagonal" and (args.gram or data.kernels):
        warnings.warn(
            "With --normalize diagonal, a Gram matrix of new points needs its diagonal too, which "
            "predict does not take. Use this model from Python, or train with --normalize trace.",
            stacklevel=1,
        )
    model.kernels = bank_for(data, args)
    model.fit(replace(data, notes=()))  # the notes go to standard error, and not into the model
    if data.annotation:
        vars(model)["annotation_"] = list(data.annotation)  # so that predict leaves them out too
    model.save(args.output)
    if not model.cv_results_ and args.inner_scoring:
        warnings.warn("--scoring has no effect, as nothing is tuned.", stacklevel=1)
    validated = model.cv_results_ or args.probability or isinstance(model.method_, Mixture)
    if not validated and "inner_cv" in args.given:
        warnings.warn("--cv has no effect, as nothing is tuned or calibrated.", stacklevel=1)
    output.show(model.report_)
    output.show(model.kernel_weights_)
    if has_views(data, args):
        output.show(output.by_view(model.view_weights_, data.X))
    output.note(
        *data.notes,
        f"Wrote {args.output}. It holds training points, so share it as you would the data.",
    )
    return model.converged_


def _estimator(args: Namespace) -> MKLClassifier | MKLRegressor:
    method = args.method
    if args.signed:
        (method,) = signed_methods([method or "l2"], args).values()
    shared: dict[str, Any] = {
        "method": method,
        "random_state": integer("--random-state", args.random_state, 0),
        "cv": integer("--cv", args.inner_cv, 2),
        "scoring": args.inner_scoring,
    }
    shared |= {name: getattr(args, name) for name in ("lam", "C", "n_pairs", "n_landmarks")}
    if not args.regression:
        own = {name: getattr(args, name) for name in ("machine", "class_weight", "probability")}
        return MKLClassifier(**shared, **own)
    if args.class_weight or args.probability or args.machine not in (None, "ridge"):
        raise ValueError(
            "A regression is kernel ridge, without classes; drop --machine, --class-weight and "
            "--probability."
        )
    return MKLRegressor(**shared)
