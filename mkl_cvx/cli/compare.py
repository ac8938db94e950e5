"""``mkl-cvx compare``: methods on shared splits, and a report."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn import model_selection as splitters

from mkl_cvx._checks import integer, listing
from mkl_cvx.cli import output
from mkl_cvx.cli.banks import bank_for, has_views, signed_methods
from mkl_cvx.cli.cluster import connected
from mkl_cvx.cli.inputs import options, stem, training_data
from mkl_cvx.comparison import Comparison, compare
from mkl_cvx.comparison.cases import Case, prepare
from mkl_cvx.comparison.grid import Grid, combinations
from mkl_cvx.comparison.result import check_report_folder
from mkl_cvx.comparison.splits import CV, folds
from mkl_cvx.comparison.tables import Numbers, arrange, long_table
from mkl_cvx.data.files import Dataset, Inputs, with_test_file
from mkl_cvx.data.names import distinct
from mkl_cvx.plots.curves import combination_name

_WORDS = {"all": None, "none": None, "true": True, "false": False}


def run(args: Namespace) -> bool:
    """Compare methods. A failed run is an error, once the results of the others are out."""
    integer("--inner-cv", args.inner_cv, 2)
    numbers = Numbers(args.digits, args.percent)
    grid = _grid(args.grid)
    rows, columns = (text and text.split(",") for text in (args.rows, args.columns))
    arrange(rows, columns, dict.fromkeys(["dataset", "method", *grid], 2))  # to fail early
    style = {"rows": rows, "columns": columns} | vars(numbers)
    folder = None if args.output is None else Path(args.output)
    if folder is not None:
        check_report_folder(folder, bool(args.grid))
    sets = _datasets(args)
    found = _compare(sets, grid, args, folder)
    if (errors := found.results["error"]).notna().all():
        raise ValueError(f"Every run failed; the first with {errors[0]}")
    found.settings["kernels"] = " ".join([f"{args.bank or 'default'} bank", *args.view])
    if args.table or args.rows or args.columns:
        table = found.to_latex if args.table == "latex" else found.to_markdown
        output.emit(table(wide=True, **style))
    else:
        with_views = [name for name, data in sets.items() if has_views(data, args) and not grid]
        output.show("\n\n".join([*_scores(found, numbers), *_by_view(found, with_views)]))
    output.note(*(f"{name}: {note}" for name, notes in found.notes.items() for note in notes))
    if folder is not None:
        written = found.save(folder, **style)
        output.note(f"Wrote {', '.join(path.name for path in written)} in {folder}")
    runs = pd.concat([found.results, found.baseline_results])
    if len(failed := runs[runs["error"].notna()]):
        raise ValueError(
            f"Runs of {listing(failed['method'].unique())} failed; the first with "
            f"{failed['error'].iloc[0]}"
        )
    return not runs["unproved"].any()


def _grid(options: list[str]) -> dict[str, list[object]]:
    """The factors of ``--grid NAME=V,V``."""
    grid: dict[str, list[object]] = {}
    for option in options:
        name, _, values = option.partition("=")
        name = name.strip().replace("-", "_")
        if not (name and values) or name in grid:
            raise ValueError(f"--grid takes each factor once, as lam=0.1,0.01; got {option!r}.")
        grid[name] = [_value(text.strip()) for text in values.split(",")]
    return grid


def _value(text: str) -> object:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return _WORDS.get(text.lower(), text)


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


def _compare(
    sets: dict[str, Dataset], grid: Grid, args: Namespace, folder: Path | None
) -> Comparison:
    names = [name for listed in args.methods or ["l2,l1,uniform"] for name in listed.split(",")]
    scorers = [name.strip() for name in (args.scoring or "").split(",")]
    if args.scheduler and args.n_jobs is not None:
        warnings.warn("--n-jobs has no effect, as the cluster sets the workers.", stacklevel=1)
    entries = {name: (data, bank_for(data, args)) for name, data in sets.items()}
    cv = args.cv
    if args.repeats is not None or args.test_size is not None:
        cases = prepare(entries, None, None, "auto")
        cv = {name: _repeated(case, args) for name, case in cases.items()}
    with (
        connected(args.scheduler) as client,
        joblib.parallel_config(backend="dask") if client else nullcontext(),
    ):
        return compare(
            entries,
            {name: name for name in names} | signed_methods(names, args) if args.signed else names,
            cv,
            args.random_state,
            grid=grid,
            lam=args.lam,
            C=args.C,
            inner_cv=args.inner_cv,
            n_pairs=args.n_pairs,
            scoring=scorers if len(scorers) > 1 else args.scoring,
            n_jobs=-1 if client else args.n_jobs,
            cache_dir=None if folder is None else folder / ".runs",
            baseline=args.baseline,
            inner_scoring=args.inner_scoring,
            machine=args.machine,
        )


def _repeated(data: Case, args: Namespace) -> CV:
    """Random splits or repeated folds, each with whole groups."""
    if data.test is not None:
        raise ValueError("A fixed split cannot be repeated; drop --repeats.")
    repeats = 10 if args.repeats is None else integer("--repeats", args.repeats)
    if args.test_size is not None:
        if not 0 < args.test_size < 1:
            raise ValueError(f"--test-size must be a share, such as 0.3; got {args.test_size:g}.")
        plain = splitters.ShuffleSplit if data.regression else splitters.StratifiedShuffleSplit
        kind = plain if data.declared is None else splitters.GroupShuffleSplit
        return kind(repeats, test_size=args.test_size)
    count = integer("--cv", 5 if args.cv is None else args.cv, 2)
    if data.groups is None:
        again = splitters.RepeatedKFold if data.regression else splitters.RepeatedStratifiedKFold
        return again(n_splits=count, n_repeats=repeats)
    # scikit-learn has no splitter that repeats folds of groups.
    each = (folds(count, data.regression, True, args.random_state + k) for k in range(repeats))
    return [split for one in each for split in one.split(data.y, data.strata, data.groups)]


def _scores(found: Comparison, numbers: Numbers) -> Iterator[str]:
    """The summary under each scorer, and the tests across data sets."""
    scorers = found.settings["scorers"]
    for scored in [found.by(name) for name in scorers] if scorers else [found]:
        table = long_table(scored.summary, scored.grid, scored.settings["baseline"], numbers)
        yield f"{scored.settings['score']}\n{table}" if scorers else str(table)
        if min(scored.summary[["dataset", "method"]].nunique()) < 2:
            continue
        if scored.grid:
            tests = scored.ranks.assign(**{"Friedman's p": np.asarray(scored.friedman.pvalue)})
            names = [combination_name(at) for at in combinations(scored.grid)]
            yield f"Mean ranks:\n{tests.set_axis(names).to_string(float_format='{:.3g}'.format)}"
        elif len(ranks := scored.ranks.dropna().sort_values()) > 1:
            listed = ", ".join(f"{method} {rank:.2f}" for method, rank in ranks.items())
            pairs = scored.pairwise.to_string(index=False, float_format="{:.3g}".format)
            friedman = f"Friedman's test: p = {scored.friedman.pvalue:.3g}"
            yield f"Mean ranks: {listed}\n{friedman}\n{pairs}"


def _by_view(found: Comparison, names: list[str]) -> Iterator[str]:
    """For each of these data sets, a table of views by methods."""
    for name, runs in found.view_weights.groupby("dataset", sort=False):
        if name in names and runs["view"].nunique() > 1:
            shares = runs.pivot_table("share", "view", "method", sort=False)
            table = shares.rename_axis(index=None, columns=None).map("{:.1%}".format).to_string()
            yield f"weights by view on {name}, the mean over the splits\n{table}"
