"""The ``mkl-cvx`` command: arguments in, text out."""

import os
import sys
import warnings
from collections.abc import Sequence

from mkl_cvx.cli.arguments import build_parser

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    args = build_parser().parse_args(argv)
    try:
        from mkl_cvx.cli import commands  # only now, so that --help answers at once

        # Warnings wait for success, so that an error stands alone.
        with warnings.catch_warnings(record=True) as caught:
            status: int = getattr(commands, args.command)(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("mkl-cvx: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        kind = (
            ""
            if isinstance(error, ValueError | TypeError | OSError)
            else f"{type(error).__name__}: "
        )
        print(f"mkl-cvx: error: {kind}{_one_line(error)}", file=sys.stderr)
        return 1
    for message in dict.fromkeys(_one_line(warning.message) for warning in caught):
        print(f"mkl-cvx: warning: {message}", file=sys.stderr)
    return status


def _one_line(message: object) -> str:
    if isinstance(message, OSError) and message.filename:
        return f"{message.filename}: {message.strerror}."
    return " ".join(str(message).split())
