"""The four commands and their own options. Nothing heavy is imported here."""

from argparse import ArgumentParser
from typing import Any

from mkl_cvx._version import __version__
from mkl_cvx.cli import shared
from mkl_cvx.cli.parser import Parser

_METHODS = "auto, l2, l1, weighted, uniform, best, align, alignf, easymkl, simplemkl"
_DATA = (
    "a table (CSV, .xlsx, ARFF, LIBSVM), arrays (.npy, .npz, .mat), or one of breast_cancer, "
    "digits, iris, wine"
)


def build_parser() -> ArgumentParser:
    """The parser of ``mkl-cvx`` and its four commands."""
    parser = Parser(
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
        add_options(command)
        shared.add_files(command, training=name != "predict")
        if name != "predict":
            shared.add_kernels(command)
        shared.add_reading(command)
    return parser


def _solve(command: ArgumentParser) -> None:
    add: Any = command.add_argument
    add("data", nargs="?", metavar="DATA", help=_DATA)
    add("--penalty", choices=("l2", "l1"), default="l2", type=str.lower, help="default: l2")
    add("--lam", type=float, default=0.01, help="the penalty's strength (default: 0.01)")
    add("--signed", action="store_true", help="allow negative weights")
    add(
        "--solver",
        choices=("auto", "direct", "subgradient", "pegasos"),
        default="auto",
        help="pegasos is the published stochastic method, which is not exact (default: auto)",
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
    shared.add_scheduler(command, "centring and every pass")


def _fit(command: ArgumentParser) -> None:
    add: Any = command.add_argument
    add("data", nargs="?", metavar="DATA", help=_DATA)
    add("--output", "-o", required=True, metavar="MODEL", help="the .npz file to write")
    add(
        "--method",
        default="l2",
        type=str.lower,
        help=f"one of {_METHODS}; auto is recommended for prediction (default: l2)",
    )
    add("--signed", action="store_true", help="allow negative weights in l2 or l1")
    add("--probability", action="store_true", help="calibrate class probabilities")
    add("--class-weight", choices=("balanced",), help="weigh rare classes up")
    add(
        "--landmarks",
        type=int,
        metavar="N",
        help="for large data: approximate the kernel with N points, and sample the pairs",
    )
    shared.add_tuning(command)


def _predict(command: ArgumentParser) -> None:
    add: Any = command.add_argument
    add("model", metavar="MODEL", help="a file written by fit")
    add("data", nargs="?", metavar="DATA", help=f"{_DATA}; columns are matched by name")
    add("--output", "-o", metavar="CSV", help="write here, not to standard output")


def _compare(command: ArgumentParser) -> None:
    add: Any = command.add_argument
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
        help=f"from {_METHODS}; auto is recommended for prediction (default: l2 l1 uniform)",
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
        default="accuracy",
        metavar="NAME,NAME",
        help="scikit-learn's scorers, such as f1_macro; the first ranks the methods "
        "(default: accuracy, or r2)",
    )
    add("--table", choices=("markdown", "latex"), help="print only this table, sets by methods")
    add("--digits", type=int, default=3, metavar="N", help="decimals in --table (default: 3)")
    add("--percent", action="store_true", help="write 0.953 as 95.3 in --table")
    add("--jobs", type=int, default=1, help="splits run at once; -1 for every core")
    shared.add_scheduler(command, "the splits")
    splits = command.add_argument_group("splits")
    split: Any = splits.add_mutually_exclusive_group().add_argument
    split("--cv", type=int, default=5, metavar="FOLDS", help="default: 5")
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
    shared.add_tuning(command)
