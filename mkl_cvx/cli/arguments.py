"""The four commands and their flags. Nothing heavy is imported here.

A flag has the name of the argument that it sets, so the library's messages serve here too:
``n_pairs`` is ``--n-pairs``.
"""

import sys
import warnings
from argparse import (
    Action,
    ArgumentError,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
)
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from mkl_cvx._version import __version__

_METHODS = "auto, l2, l1, weighted, uniform, best, align, alignf, easymkl, simplemkl"
_DATA = (
    "a table (CSV, .xlsx, Parquet, ARFF, LIBSVM), arrays (.npy, .npz, .mat, .rda, .rds, .mtx), "
    "or one of breast_cancer, digits, iris, wine"
)


def build_parser() -> ArgumentParser:
    """The parser of ``mkl-cvx`` and its four commands."""
    parser = _Parser(
        prog="mkl-cvx", description="Two-stage multiple kernel learning, solved exactly."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary, usage, add_options in [
        ("solve", "learn kernel weights, and prove them optimal", "[DATA]", _solve),
        ("fit", "train a classifier or a regressor and save it", "[DATA] -o MODEL", _fit),
        ("predict", "predict for new points with a saved model", "MODEL [DATA]", _predict),
        ("compare", "score methods on shared splits, and write a report", "[DATA ...]", _compare),
    ]:
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            usage=f"%(prog)s {usage} [options]",
        )
        command.register("action", None, _Once)
        command.set_defaults(per_file={}, given={})
        add_options(command)
        _files(command, training=name != "predict")
        if name != "predict":
            _kernels(command)
        _reading(command)
    return parser


def _solve(command: ArgumentParser) -> None:
    add = command.add_argument
    add("data", nargs="?", metavar="DATA", help=_DATA)
    add("--penalty", choices=("l2", "l1"), default="l2", type=str.lower, help="default: l2")
    add("--lam", type=float, default=0.01, help="the penalty's strength (default: 0.01)")
    add("--signed", action="store_true", help="allow negative weights")
    add(
        "--solver",
        default="auto",
        help="such as auto (default), direct, subgradient, or pegasos, the published stochastic "
        "method, which proves nothing",
    )
    add("--tol", type=float, default=1e-7, help="the gap to reach (default: 1e-7)")
    add("--max-iter", type=int, metavar="N", help="then return the best point")
    add("--batch-size", type=int, metavar="N", help="pairs in a step of pegasos or subgradient")
    add(
        "--time-limit",
        type=float,
        metavar="SECONDS",
        help="for starting, reading, centring and solving; then return the best point",
    )
    add("--balanced", action="store_true", help="weigh same and different pairs alike")
    add("--json", action="store_true", help="print the result as JSON")
    add("--max-work", type=float, metavar="N", help="kernel values in one pass (default: 2e11)")
    add("--memory", type=float, metavar="BYTES", help="the budget for rows (default: 1e9)")
    _scheduler(command, "centring and every pass")
    add = command.add_argument_group("how sure the weights are").add_argument
    add("--bootstrap", type=int, metavar="N", help="intervals for the shares, from N resamples")
    add("--level", type=float, default=0.95, help="of those intervals (default: 0.95)")
    add("--permutations", type=int, metavar="N", help="test each view by shuffling it N times")
    add("--groups", metavar="COLUMN", help="samples that depend on each other, as a patient's do")
    add("--n-jobs", type=int, metavar="N", help="resamples solved at once; -1 for every core")


def _fit(command: ArgumentParser) -> None:
    add = command.add_argument
    add("data", nargs="?", metavar="DATA", help=_DATA)
    add("--output", "-o", required=True, metavar="MODEL", help="the .npz file to write")
    add(
        "--method",
        type=str.lower,
        help=f"one of {_METHODS} (default: auto, or l2 with --lam or --signed)",
    )
    add("--signed", action="store_true", help="allow negative weights in l2 or l1")
    add("--probability", action="store_true", help="calibrate class probabilities")
    add("--class-weight", choices=("balanced",), help="weigh rare classes up")
    add(
        "--n-landmarks",
        "--landmarks",
        type=int,
        metavar="N",
        help="for large data: approximate the kernel with N points, and sample the pairs",
    )
    _tuning(command, cv=["--cv"], scoring=["--scoring"])


def _predict(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="a file written by fit")
    add("data", nargs="?", metavar="DATA", help=f"{_DATA}; columns are matched by name")
    add("--output", "-o", metavar="CSV", help="write here, not to standard output")


def _compare(command: ArgumentParser) -> None:
    add = command.add_argument
    add("data", nargs="*", metavar="DATA", help=_DATA)
    add(
        "--output",
        "-o",
        metavar="FOLDER",
        help="write the report, tables, weights and predictions here, and resume from it",
    )
    add(
        "--methods",
        nargs="+",
        action="extend",
        type=str.lower,
        help=f"from {_METHODS} (default: l2 l1 uniform)",
    )
    add("--signed", action="store_true", help="also run l2 and l1 with negative weights allowed")
    add(
        "--baseline",
        default="uniform",
        type=str.lower,
        metavar="METHOD",
        help="the method that the others are tested against (default: uniform)",
    )
    add(
        "--scoring",
        metavar="NAME,NAME",
        help="scikit-learn's scorers, such as f1_macro; the first ranks the methods "
        "(default: accuracy, or r2)",
    )
    add(
        "--grid",
        action="append",
        default=[],
        metavar="NAME=V,V",
        help="run every method at each value, such as lam=0.1,0.01 or n_train=50,all; repeat for "
        "more factors",
    )
    add("--rows", metavar="NAME,NAME", help="of the table: dataset, method or factors of --grid")
    add("--columns", metavar="NAME,NAME", help="of the table (default: method)")
    add("--table", choices=("markdown", "latex"), help="print only this table, sets by methods")
    add("--digits", type=int, default=3, metavar="N", help="decimals of a score (default: 3)")
    add("--percent", action="store_true", help="write 0.953 as 95.3")
    add("--n-jobs", "--jobs", type=int, metavar="N", help="splits run at once; -1 for every core")
    _scheduler(command, "the splits")
    splits = command.add_argument_group("splits")
    split = splits.add_mutually_exclusive_group().add_argument
    split("--cv", type=int, metavar="FOLDS", help="default: 5")
    split("--test-size", type=float, metavar="SHARE", help="random splits that test on this share")
    split("--split", metavar="COLUMN", help="one fixed split: this column says train or test")
    split(
        "--test",
        action="append",
        metavar="FILE",
        help="one fixed split: train on DATA and test on this table; repeat for each DATA",
    )
    splits.add_argument(
        "--repeats", type=int, metavar="N", help="of --cv (default: 1) or --test-size (default: 10)"
    )
    _tuning(command, cv=[], scoring=[])


def _files(command: ArgumentParser, training: bool) -> None:
    """Which file and which column is what."""
    add = command.add_argument_group("views, labels and columns").add_argument
    views = _several("NAME=FILE")
    add("--features", **views, help="a view with a row of features for each sample")
    add("--gram", **views, help="a view that is a kernel matrix")
    add("--distances", **views, help="a view that is a matrix of distances")
    scored = "" if training else ", to score the predictions"
    add("--labels", metavar="FILE", help=f"a file of labels{scored}")
    add("--target", metavar="COLUMN", help=f"the column or variable of labels{scored}")
    add(
        "--id",
        action="append",
        default=[],
        metavar="COLUMN",
        help="match the files by this column, not by position; repeat if its name varies",
    )
    add("--allow-missing", action="store_true", help="let a sample lack a view")
    add("--drop-missing", action="store_true", help="keep only the samples that every view has")
    columns = _several("COLUMN")
    add("--drop", **columns, help="columns to ignore; names may hold the wildcards * and ?")
    add("--sequences", **columns, help="columns of strings, such as DNA, for k-mer kernels")
    if training:
        add("--categorical", **columns, help="columns of categories, even numbers and NA")
        add("--numeric", **columns, help="columns of measurements, though they look like IDs")
        add("--labelled-only", action="store_true", help="leave out samples that have no label")
        add("--regression", action="store_true", help="the labels are numbers to predict")


def _kernels(command: ArgumentParser) -> None:
    """The bank and the pairs."""
    add = command.add_argument_group("kernels and pairs").add_argument
    add(
        "--bank",
        choices=("default", "standard", "per-feature", "rbf"),
        help="for tables. default: six kernels on each view, or six and one for each column; "
        "standard: ten Gaussians and three polynomials; per-feature: those 13 on each column "
        "too; rbf: the ten Gaussians",
    )
    add(
        "--view",
        action="append",
        default=[],
        metavar="NAME=COL,COL",
        help="put the bank on this group of one table's columns, such as 'rna=gene*'; "
        "repeat for each view",
    )
    add("--standardize", action=BooleanOptionalAction, help="the columns of tables (default: yes)")
    stack = "solve takes a stack as given"
    add("--center", action=BooleanOptionalAction, help=f"each kernel (default: yes, but {stack})")
    add(
        "--normalize",
        choices=("trace", "diagonal", "none"),
        help=f"each kernel, to a mean or a constant diagonal of 1 (default: trace, but {stack})",
    )
    add("--n-pairs", "--pairs", type=int, metavar="N", help="learn from a sample of N pairs")
    add(
        "--random-state",
        "--seed",
        type=int,
        default=0,
        metavar="N",
        help="for samples and folds (default: 0)",
    )


def _tuning(command: ArgumentParser, cv: list[str], scoring: list[str]) -> None:
    """What the inner cross-validation chooses, and how. The lists are further names of flags."""
    add = command.add_argument_group("tuning").add_argument
    grid = "a number, a grid such as 0.1,1,10, or auto (default)"
    add("--lam", type=_auto_or_numbers, default="auto", help=f"the penalty's strength: {grid}")
    add("--C", type=_auto_or_numbers, default="auto", help=f"the machine's parameter: {grid}")
    add(
        "--machine",
        type=str.lower,
        help="stage two: ovo or ovr (SVMs), ridge, auto, mean, or the method's own (default: ovo, "
        "but auto for auto, and own for simplemkl)",
    )
    add("--groups", metavar="COLUMN", help="keep each group, such as a patient, in one fold")
    add(*cv, "--inner-cv", dest="inner_cv", type=int, default=5, metavar="FOLDS", help="default: 5")
    add(
        *scoring,
        "--inner-scoring",
        dest="inner_scoring",
        metavar="NAME",
        help="the scorer to tune by (default: accuracy minus the Brier score, or r2)",
    )


def _reading(command: ArgumentParser) -> None:
    """How the files are written."""
    add = command.add_argument_group(
        "reading files",
        "The last six hold for every file, or for one, as in --skip-rows rna=2. A file goes by "
        "its view's name, DATA by table, and that of --labels by labels.",
    ).add_argument
    add(
        "--header",
        action=BooleanOptionalAction,
        help="--no-header for files of bare numbers, whose columns are then 1, 2, ...; "
        "--header if a header of numbers is meant",
    )
    add(
        "--samples-across",
        nargs="*",
        action="extend",
        metavar="NAME",
        help="these views, or all files of features, have a column for each sample",
    )
    add(
        "--format",
        action=_PerFile,
        help="csv, xlsx, arff, libsvm, npy, npz, mat, rda, rds, mtx or parquet (default: from the "
        "file's name). FILE:PART picks a sheet, a variable, or a path inside nested lists",
    )
    add("--sep", action=_PerFile, help="default: the comma, semicolon, tab or space in the header")
    add(
        "--decimal",
        action=_PerFile,
        default=".",
        help="a point (default) or a comma",
    )
    add("--encoding", action=_PerFile, default="utf-8-sig", help="such as cp1252 (default: UTF-8)")
    add(
        "--skip-rows",
        action=_PerFile,
        kind=int,
        default=0,
        metavar="N",
        help="lines above the header",
    )
    add(
        "--drop-rows",
        action=_PerFile,
        kind=lambda text: [int(row) for row in text.split(",")],
        default=(),
        metavar="N,N",
        help="rows that are no samples, such as units or totals, by their number in the file",
    )


def _scheduler(command: ArgumentParser, work: str) -> None:
    """The address of a cluster."""
    command.add_argument(
        "--scheduler", metavar="ADDRESS", help=f"run {work} on the Dask cluster at this address"
    )


def _several(metavar: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "default": [], "metavar": metavar}


def _auto_or_numbers(text: str) -> str | float | list[float]:
    if text == "auto":
        return text
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        raise ArgumentTypeError(f"expected a number, a list or auto, got {text!r}") from None
    return numbers if len(numbers) > 1 else numbers[0]


class _Parser(ArgumentParser):
    """Errors take one line, and the data files may stand anywhere among the options."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        found, rest = super().parse_known_args(words, namespace)
        if self.get_default("given") is None:  # this parser only picks the command
            return found, rest
        end = words.index("--") if "--" in words else len(words)
        # argparse gives an optional positional nothing, if an option stands between it and another.
        for word in [word for word in rest if word[:1] != "-" or word in words[end + 1 :]]:
            if found.data is None or isinstance(found.data, list):
                found.data = word if found.data is None else [*found.data, word]
                rest.remove(word)
        if not (found.data or found.features or found.gram or found.distances):
            self.error("give a data file, or views with --features, --gram or --distances")
        return found, [word for word in rest if word != "--"]


class _Once(Action):
    """A flag that takes one value. As usual the last counts, but not in silence."""

    def __call__(self, parser: Any, args: Namespace, value: Any, flag: str | None = None) -> None:
        self.note(args, self.dest, value)
        setattr(args, self.dest, value)

    def note(self, args: Namespace, key: object, value: object) -> None:
        """Remember in ``args.given`` that the user has set this."""
        if (earlier := args.given.get(key, value)) != value:
            message = f"{self.option_strings[0]} takes one value, so {value} replaces {earlier}."
            warnings.warn(message, stacklevel=1)
        args.given = args.given | {key: value}


class _PerFile(_Once):
    """A flag that holds for every file, or, as NAME=VALUE, goes into ``per_file`` for one."""

    def __init__(self, kind: Callable[[str], object] = str, **options: Any) -> None:
        super().__init__(**options)
        self.kind = kind

    def __call__(self, parser: Any, args: Namespace, text: Any, flag: str | None = None) -> None:
        name, _, value = text.partition("=")
        if not (name and value):  # a lone = is a separator
            name, value = None, text
        try:
            value = self.kind(value)
        except ValueError:
            raise ArgumentError(self, f"expected a number, got {value!r}") from None
        if name is None:
            super().__call__(parser, args, value)
        else:
            self.note(args, (self.dest, name), value)
            named = args.per_file.get(self.dest, {}) | {name: value}
            args.per_file = args.per_file | {self.dest: named}
