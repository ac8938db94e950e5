"""The ``mkl-cvx`` command: arguments in, text out."""

import io
import os
import re
import sys
import time
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

from mkl_cvx.cli.arguments import build_parser

__all__ = ["main"]

_MOST_ALIKE = 3
# Options, and how the library's messages name them in Python.
_IN_PYTHON = {
    "pairs": r"space\.sample\(\w*\)|KSpace\.sample|\bn_pairs(=\w*|(?= must))",
    "landmarks": r"\bn_landmarks(=\w*|(?= must))",
    "batch_size": r"^batch_size\b",
    "max_iter": r"^max_iter\b",
    "max_work": r"\bmax_work=",
    "memory": r"\bmemory=",
    "scheduler": r"\bclient=",
    "jobs": r"^n_jobs\b",
    "regression": r'\btask="regression"',
    "gram": r"\bGram\(K\)( as a view)?",
    "distances": r"\bDistances\(D\)( as a view)?",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    # Without a console a stream is None, and print would send messages to the other one.
    with redirect_stdout(sys.stdout or io.StringIO()), redirect_stderr(sys.stderr or io.StringIO()):
        return _run(argv)


def _run(argv: Sequence[str] | None) -> int:
    args = build_parser().parse_args(argv, Namespace(started=time.perf_counter()))
    try:
        # Imported only now, so that --help answers at once.
        command = import_module(f"mkl_cvx.cli.commands.{args.command}")
        # Warnings wait for success, so that an error stands alone.
        with warnings.catch_warnings(record=True) as caught:
            status: int = command.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("mkl-cvx: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        expected = isinstance(error, ValueError | TypeError | OSError)
        kind = "" if expected else f"{type(error).__name__}: "
        print(f"mkl-cvx: error: {kind}{_with_flags(_one_line(error), args)}", file=sys.stderr)
        return 1
    for message in _summarized(caught):
        print(f"mkl-cvx: warning: {_with_flags(message, args)}", file=sys.stderr)
    return status


def _summarized(caught: list[warnings.WarningMessage]) -> Iterator[str]:
    """Each warning once, and only the first few from one place, as every fold may warn anew."""
    places: dict[tuple[str, int], dict[str, None]] = {}
    for warning in caught:
        places.setdefault((warning.filename, warning.lineno), {})[_one_line(warning.message)] = None
    for messages in places.values():
        yield from list(messages)[:_MOST_ALIKE]
        if len(messages) > _MOST_ALIKE:
            yield f"and {len(messages) - _MOST_ALIKE} more like that."


def _with_flags(message: str, args: Namespace) -> str:
    for name, python in _IN_PYTHON.items():
        if hasattr(args, name):
            message = re.sub(python, f"--{name.replace('_', '-')}", message)
    return message


def _one_line(message: object) -> str:
    if isinstance(message, OSError) and message.filename:
        return f"{message.filename}: {message.strerror}."
    return " ".join(str(message).split())
