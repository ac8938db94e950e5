"""The command's options. This module imports nothing heavy."""

import argparse
from typing import NoReturn

from mkl_cvx._version import __version__

BUNDLED = ("breast_cancer", "digits", "iris", "wine")
_METHODS = "l2, l1, weighted, uniform, best, align, alignf, easymkl, simplemkl"
_DATA = f"a CSV, TSV or LIBSVM file, an .npz or .mat kernel stack, or one of {', '.join(BUNDLED)}"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of ``mkl-cvx`` and its four commands."""
    parser = _Parser(
        prog="mkl-cvx", description="Two-stage multiple kernel learning, solved exactly."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary.capitalize() + ".")

    solve = command("solve", "learn kernel weights, and prove them optimal")
    solve.add_argument("data", help=_DATA)
    solve.add_argument(
        "--penalty", choices=("l2", "l1"), default="l2", type=str.lower, help="default: l2"
    )
    solve.add_argument(
        "--lam", type=float, default=0.01, help="the penalty's strength (default: 0.01)"
    )
    solve.add_argument(
        "--solver", choices=("auto", "direct", "subgradient"), default="auto", help="default: auto"
    )
    solve.add_argument("--tol", type=float, default=1e-7, help="the gap to reach (default: 1e-7)")
    solve.add_argument(
        "--time-limit", type=float, metavar="SECONDS", help="then return the best point"
    )
    solve.add_argument(
        "--balanced", action="store_true", help="weigh same and different pairs alike"
    )
    solve.add_argument("--json", action="store_true", help="print the result as JSON")

    fit = command("fit", "train a classifier and save it")
    fit.add_argument("data", help=_DATA)
    fit.add_argument(
        "--output", "-o", required=True, metavar="MODEL", help="the .npz file to write"
    )
    fit.add_argument(
        "--method", default="l2", type=str.lower, help=f"one of {_METHODS} (default: l2)"
    )
    fit.add_argument("--probability", action="store_true", help="calibrate class probabilities")
    fit.add_argument("--class-weight", choices=("balanced",), help="weigh rare classes up")

    predict = command("predict", "classify new points with a saved model")
    predict.add_argument("model", help="a file written by fit")
    predict.add_argument("data", help=f"{_DATA}; columns are matched by name")
    predict.add_argument("--output", "-o", metavar="CSV", help="write here, not to standard output")

    compare = command("compare", "score methods on shared splits, and write a report")
    compare.add_argument("data", nargs="+", help=_DATA)
    compare.add_argument(
        "--output",
        "-o",
        metavar="FOLDER",
        help="write results.csv and report.html here, and resume from it",
    )
    compare.add_argument(
        "--methods",
        nargs="+",
        action="extend",
        type=str.lower,
        help=f"from {_METHODS} (default: l2 l1 uniform)",
    )
    compare.add_argument("--cv", type=int, default=5, metavar="FOLDS", help="default: 5")
    compare.add_argument(
        "--scoring",
        default="accuracy",
        help="a scikit-learn scorer, such as f1_macro (default: accuracy)",
    )
    compare.add_argument(
        "--jobs", type=int, default=1, help="splits run at once; -1 for every core"
    )

    for tuned in (fit, compare):
        tuned.add_argument(
            "--lam", type=_auto_or_number, default="auto", help="a number, or auto (default)"
        )
        tuned.add_argument(
            "--C", type=_auto_or_number, default="auto", help="a number, or auto (default)"
        )
    for learner in (solve, fit, compare):
        _add_learning(learner)
    for reader in (solve, fit, predict, compare):
        _add_reading(reader)
    return parser


def _add_learning(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("labels, kernels and pairs")
    group.add_argument(
        "--target", metavar="COLUMN", help="the column, or a stack's variable, of labels"
    )
    group.add_argument(
        "--drop", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns to ignore"
    )
    group.add_argument(
        "--categorical",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="columns whose cells are categories as written, even numbers and NA",
    )
    group.add_argument(
        "--bank",
        choices=("default", "standard", "per-feature", "rbf"),
        help="default: six kernels and one for each column; standard: ten Gaussians and three "
        "polynomials; per-feature: those 13 on each column too; rbf: the ten Gaussians",
    )
    group.add_argument(
        "--view",
        action="append",
        default=[],
        metavar="NAME=COL,COL",
        help="put the bank on this group of columns; repeat for each view",
    )
    group.add_argument("--pairs", type=int, metavar="N", help="learn from a sample of N pairs")
    group.add_argument("--seed", type=int, default=0, help="for samples and folds (default: 0)")


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files")
    group.add_argument(
        "--format", choices=("csv", "libsvm", "npz", "mat"), help="default: from the file's name"
    )
    group.add_argument("--sep", help="default: the comma, semicolon or tab in the header")
    group.add_argument(
        "--decimal", choices=(".", ","), default=".", metavar="MARK", help="default: ."
    )
    group.add_argument(
        "--encoding", default="utf-8-sig", help="such as cp1252 or utf-16 (default: UTF-8)"
    )
    group.add_argument(
        "--skip-rows", type=int, default=0, metavar="N", help="lines above the header"
    )


def _auto_or_number(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number or auto, got {text!r}") from None
