"""``mkl-cvx compare``: methods on shared splits, and a report."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import joblib

from mkl_cvx._checks import integer
from mkl_cvx.cli import output
from mkl_cvx.cli.banks import bank_for, has_views
from mkl_cvx.cli.cluster import connected
from mkl_cvx.cli.inputs import inputs, options, protect, stem, training_data
from mkl_cvx.cli.programs import signed_methods
from mkl_cvx.cli.splits import splits_for
from mkl_cvx.comparison import FILES, Comparison, compare
from mkl_cvx.data.files import Dataset, Inputs, with_test_file
from mkl_cvx.data.names import distinct


def run(args: Namespace) -> int:
    """Compare methods. The status is 1 only if every run failed."""
    integer("--inner-cv", args.inner_cv, 2)
    integer("--digits", args.digits, 2 if args.percent else 0)
    folder = None if args.output is None else Path(args.output)
    if folder is not None:
        if folder.is_file():
            raise ValueError(f"--output {folder} is a file; give a folder.")
        paths = [*(args.data or [None]), *(args.test or [])]
        protect([inputs(args, path) for path in paths], *(folder / name for name in FILES))
    sets = _datasets(args)
    found = _compare(sets, args, folder)
    found.settings["kernels"] = " ".join([f"{args.bank or 'default'} bank", *args.view])
    if args.table:
        output.emit(
            getattr(found, f"to_{args.table}")(wide=True, digits=args.digits, percent=args.percent)
        )
    else:
        with_views = [name for name, data in sets.items() if has_views(data, args)]
        output.show("\n\n".join([*_scores(found), *_by_view(found, with_views)]))
    if folder is not None:
        _name_the_rows(found.predictions, sets)
        written = found.save(folder)
        output.note(f"Wrote {', '.join(path.name for path in written)} in {folder}")
    return int(found.results["error"].notna().all())


def _name_the_rows(predictions: Any, sets: dict[str, Dataset]) -> None:
    """Samples that are matched by ID are sorted, so their numbers are rows of no file."""
    ids = {name: list(data.ids) for name, data in sets.items() if data.ids is not None}
    if ids:
        rows = zip(predictions["dataset"], predictions["row"], strict=True)
        column = [ids[name][row] if name in ids else "" for name, row in rows]
        predictions.insert(predictions.columns.get_loc("row") + 1, "id", column)


def _scores(found: Comparison) -> Iterator[str]:
    """The summary under each scorer, and the tests across data sets."""
    scorers = found.settings["scorers"]
    for scored in [found.by(name) for name in scorers] if scorers else [found]:
        yield f"{scored.settings['score']}\n{scored}" if scorers else str(scored)
        if len(scored.scores) > 1 and len(scored.ranks) > 1:
            yield _across_sets(scored)


def _by_view(found: Comparison, names: list[str]) -> Iterator[str]:
    """For each of these data sets, a table of views by methods."""
    for name, runs in found.view_weights.groupby("dataset", sort=False):
        if name in names and runs["view"].nunique() > 1:
            shares = runs.pivot_table("share", "view", "method", sort=False)
            table = shares.rename_axis(index=None, columns=None).map("{:.1%}".format).to_string()
            yield f"weights by view on {name}, the mean over the splits\n{table}"


def _across_sets(found: Comparison) -> str:
    ranks = ", ".join(f"{method} {rank:.2f}" for method, rank in found.ranks.sort_values().items())
    lines = [f"Mean ranks: {ranks}", f"Friedman's test: p = {found.friedman.pvalue:.3g}"]
    return "\n".join([*lines, found.pairwise.to_string(index=False, float_format="{:.3g}".format)])


def _datasets(args: Namespace) -> dict[str, Dataset]:
    if len(args.data) > 1 and (args.features or args.gram or args.distances or args.labels):
        raise ValueError(
            "--features, --gram, --distances and --labels describe one data set, but "
            f"{len(args.data)} are given; give one at a time."
        )
    if args.test and len(args.test) != len(args.data):
        raise ValueError("Give --test once for each data file, in their order; or use --split.")
    sets = [training_data(args, path) for path in args.data or [None]]
    if args.test:
        pairs = zip(sets, args.test, strict=True)
        sets = [with_test_file(train, Inputs(test), options(args)) for train, test in pairs]
    return dict(zip(distinct([*map(stem, args.data)] or ["views"]), sets, strict=True))


def _methods(args: Namespace) -> Any:
    names = [name for listed in args.methods or ["l2,l1,uniform"] for name in listed.split(",")]
    return {name: name for name in names} | signed_methods(names, args) if args.signed else names


def _compare(sets: dict[str, Dataset], args: Namespace, folder: Path | None) -> Comparison:
    scorers = [name.strip() for name in args.scoring.split(",")]
    with (
        connected(args.scheduler) as client,
        joblib.parallel_config(backend="dask") if client else nullcontext(),
    ):
        return compare(
            {name: (data.X, data.y, bank_for(data, args)) for name, data in sets.items()},
            _methods(args),
            splits_for(sets, args),
            args.seed,
            lam=args.lam,
            C=args.C,
            inner_cv=args.inner_cv,
            n_pairs=args.pairs,
            scoring=scorers if len(scorers) > 1 else scorers[0],
            n_jobs=-1 if client else args.jobs,
            cache_dir=None if folder is None else folder / ".runs",
            groups={name: data.groups for name, data in sets.items()} if args.groups else None,
            baseline=args.baseline,
            inner_scoring=args.inner_scoring,
            machine=args.machine,
            task="regression" if args.regression else "classification",
        )
