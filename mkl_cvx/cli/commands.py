"""The four commands. Results go to standard output, and everything else to standard error."""

import json
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

import mkl_cvx as mkl
from mkl_cvx._checks import integer
from mkl_cvx._files import check_writable, write_text
from mkl_cvx.cli.banks import bank_for
from mkl_cvx.cli.sources import new_points, training_data
from mkl_cvx.comparison import tables
from mkl_cvx.data.names import distinct
from mkl_cvx.learn.classifier import schema_of


def solve(args: Namespace) -> int:
    """Learn weights. A stack is used exactly as given."""
    program = mkl.Program(penalty=(mkl.L2 if args.penalty == "l2" else mkl.L1)(args.lam))
    source = training_data(args.data, args)
    bank = bank_for(source, args)
    if source.is_stack:
        space = mkl.KSpace.from_grams(source.X, source.y, balanced=args.balanced)
    else:
        space = mkl.KSpace.from_data(source.X, source.y, bank, balanced=args.balanced)
    if args.pairs is not None and integer("--pairs", args.pairs) < space.n_pairs:
        space = space.sample(args.pairs, args.balanced, integer("--seed", args.seed, 0))
    found = mkl.solve(program, space, args.solver, args.tol, time_limit=args.time_limit)
    if args.json:
        keys = ("objective", "gap", "status", "weights", "lower_bound", "risk", "seconds")
        print(
            json.dumps(
                {key: getattr(found, key) for key in keys} | {"pairs": str(found.pairs)}, indent=2
            )
        )
    else:
        print(found)
    return 0


def fit(args: Namespace) -> int:
    """Train and save a classifier."""
    _check_output(args.output, args.data)
    source = training_data(args.data, args)
    options = {
        "class_weight": args.class_weight,
        "n_pairs": args.pairs,
        "probability": args.probability,
    }
    model = mkl.MKLClassifier(
        bank_for(source, args), args.method, args.lam, args.C, args.seed, **options
    )
    model.fit(source.X, source.y).save(args.output)
    print(
        f"{args.method} with C = {model.C_:g}"
        + ("" if model.lam_ is None else f" and lam = {model.lam_:g}")
    )
    if model.cv_results_:
        print(f"best accuracy while tuning: {max(model.cv_results_['mean_test_score']):.3f}")
    print(model.kernel_weights_)
    print(f"Wrote {args.output}", file=sys.stderr)
    return 0


def predict(args: Namespace) -> int:
    """Print a class for each row, and probabilities if the model has them."""
    if args.output:
        _check_output(args.output, args.data, args.model)
    model = mkl.load(args.model)
    X = new_points(args.data, args, schema_of(model))
    if isinstance(X, pd.DataFrame) and not hasattr(model, "feature_names_in_"):
        X = X.to_numpy()
    table = pd.DataFrame({"prediction": model.predict(X)})
    if model.probability:
        table[[f"p({label})" for label in model.classes_]] = model.predict_proba(X)
    if args.output:
        write_text(args.output, tables.to_csv(table))
    else:
        sys.stdout.write(tables.to_csv(table))
    return 0


def compare(args: Namespace) -> int:
    """Compare methods. The status is 1 only if every run failed."""
    sources = [training_data(name, args) for name in args.data]
    names = distinct([Path(name).stem for name in args.data])
    datasets = {n: (s.X, s.y, bank_for(s, args)) for n, s in zip(names, sources, strict=True)}
    folder = None if args.output is None else Path(args.output)
    if folder is not None:
        if folder.is_file():
            raise ValueError(f"--output {folder} is a file; give a folder.")
        for name in ("results.csv", "report.html"):
            _check_distinct(folder / name, *args.data)
    found = mkl.compare(
        datasets,
        [method for listed in args.methods or ["l2,l1,uniform"] for method in listed.split(",")],
        args.cv,
        args.seed,
        lam=args.lam,
        C=args.C,
        n_pairs=args.pairs,
        scoring=args.scoring,
        n_jobs=args.jobs,
        cache_dir=None if folder is None else folder / ".runs",
    )
    found.settings["kernels"] = " ".join([f"{args.bank or 'default'} bank", *args.view])
    print(found)
    if folder is not None:
        found.to_csv(folder / "results.csv")
        found.to_html(folder / "report.html")
        print(f"Wrote {folder / 'results.csv'} and {folder / 'report.html'}", file=sys.stderr)
    errors = found.results["error"].dropna()
    if len(errors):
        print(f"mkl-cvx: {len(errors)} runs failed; the first: {errors.iloc[0]}", file=sys.stderr)
    return int(len(errors) == len(found.results))


def _check_output(output: str, *inputs: str) -> None:
    """Fail before the work, not after it."""
    check_writable(output)
    _check_distinct(Path(output), *inputs)


def _check_distinct(output: Path, *inputs: str) -> None:
    for name in inputs:
        if output.exists() and Path(name).exists() and output.samefile(name):
            raise ValueError(f"--output would overwrite the input {name}; choose another name.")
