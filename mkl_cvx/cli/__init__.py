"""The ``mkl-cvx`` command: arguments in, text out.

Each command is a module with a function ``run(args)``, which returns whether every solve behind
its result was proved.
"""

import io
import os
import sys
import time
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module

from mkl_cvx.cli.arguments import build_parser

__all__ = ["main"]

_FAILED, _UNPROVED, _INTERRUPTED, _BROKEN_PIPE = 1, 3, 130, 141
_MOST_ALIKE = 3
_LESS_MEMORY = {
    "solve": "Lower --memory, sample the pairs with --n-pairs, or choose a smaller --bank.",
    "fit": "Approximate with --n-landmarks 1000, or choose a smaller --bank.",
    "predict": "Predict a part of the rows at a time.",
    "compare": "Lower --n-jobs, sample the pairs with --n-pairs, or choose a smaller --bank.",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    with (
        # Without a console a stream is None, and print would send messages to the other one.
        redirect_stdout(sys.stdout or io.StringIO()),
        redirect_stderr(sys.stderr or io.StringIO()),
        # Warnings wait for the result, so that an error stands alone.
        warnings.catch_warnings(record=True) as caught,
    ):
        status = _run(build_parser().parse_args(argv, Namespace(started=time.perf_counter())))
        for message in _summarized(caught) if status in (0, _UNPROVED) else ():
            print(f"mkl-cvx: warning: {message}", file=sys.stderr)
        return status


def _run(args: Namespace) -> int:
    try:
        # Imported only now, so that --help answers at once.
        proved = import_module(f"mkl_cvx.cli.{args.command}").run(args)
        sys.stdout.flush()
        return 0 if proved else _UNPROVED
    except KeyboardInterrupt:
        print("mkl-cvx: interrupted", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except MemoryError as error:
        detail = f" ({_one_line(error)})" if str(error) else ""
        message = f"Out of memory{detail}. {_LESS_MEMORY[args.command]}"
    except (ValueError, TypeError, OSError, ImportError) as error:
        message = _one_line(error)
    except Exception as error:
        message = f"{type(error).__name__}: {_one_line(error)}"
    print(f"mkl-cvx: error: {message}", file=sys.stderr)
    return _FAILED


def _summarized(caught: list[warnings.WarningMessage]) -> Iterator[str]:
    """Each warning once, and only the first few from one place, as every fold may warn anew."""
    places: dict[tuple[str, int], list[str]] = {}
    for message, warning in {_one_line(warning.message): warning for warning in caught}.items():
        places.setdefault((warning.filename, warning.lineno), []).append(message)
    for messages in places.values():
        yield from messages[:_MOST_ALIKE]
        if len(messages) > _MOST_ALIKE:
            yield f"and {len(messages) - _MOST_ALIKE} more like that."


def _one_line(message: object) -> str:
    if isinstance(message, OSError) and message.filename:
        return f"{message.filename}: {message.strerror}."
    return " ".join(" ".join([str(message), *getattr(message, "__notes__", ())]).split())
