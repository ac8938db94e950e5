"""``mkl-cvx fit``: a saved model."""

import warnings
from argparse import Namespace
from typing import Any

from mkl_cvx._checks import integer
from mkl_cvx._files import check_writable
from mkl_cvx.cli import output
from mkl_cvx.cli.banks import bank_for, has_views
from mkl_cvx.cli.inputs import inputs, protect, training_data
from mkl_cvx.cli.programs import signed_methods
from mkl_cvx.learn import MKLClassifier, MKLRegressor


def run(args: Namespace) -> int:
    """Train a model, save it, and print what it learned."""
    check_writable(args.output)  # fail before the work, not after it
    protect([inputs(args, args.data)], args.output)
    model = _estimator(args)
    data = training_data(args, args.data)
    if args.normalize == "diagonal" and (args.gram or data.kernels):
        warnings.warn(
            "With --normalize diagonal, a Gram matrix of new points needs its diagonal too, which "
            "predict does not take. Use this model from Python, or train with --normalize trace.",
            stacklevel=1,
        )
    model.set_params(kernels=bank_for(data, args))
    model.fit(data.X, data.y, groups=data.groups).save(args.output)
    if "auto" in (args.method, args.machine):
        output.show(model.report_)
    else:
        lam = "" if model.lam_ is None else f" and lam = {model.lam_:g}"
        output.show(f"{args.method} with C = {model.C_:g}{lam}")
        if model.cv_results_:
            score = args.inner_scoring or ("r2" if args.regression else "accuracy")
            best = max(model.cv_results_["mean_test_score"])
            output.show(f"best {score} while tuning: {best:.3f}")
    output.show(model.kernel_weights_)
    if has_views(data, args):
        output.show(output.by_view(model.view_weights_, data.X))
    output.note(f"Wrote {args.output}")
    return 0


def _estimator(args: Namespace) -> Any:
    (method,) = signed_methods([args.method], args).values() if args.signed else [args.method]
    shared = {
        "method": method,
        "lam": args.lam,
        "C": args.C,
        "random_state": integer("--seed", args.seed, 0),
        "cv": integer("--inner-cv", args.inner_cv, 2),
        "n_pairs": args.pairs,
        "scoring": args.inner_scoring,
        "n_landmarks": args.landmarks,
    }
    if not args.regression:
        own = {name: getattr(args, name) for name in ("machine", "class_weight", "probability")}
        return MKLClassifier(**shared, **own)
    if args.class_weight or args.probability or args.machine not in (None, "ridge"):
        raise ValueError(
            "A regression is kernel ridge, without classes; drop --machine, --class-weight and "
            "--probability."
        )
    return MKLRegressor(**shared)
