"""What the commands need beyond argparse. New options break no older script."""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

_READING = "help format sep decimal encoding skip-rows "
_LEARNING = _READING + "target drop categorical bank view pairs seed lam "
# An abbreviation that was unambiguous among these options keeps its meaning.
_FIRST_OPTIONS = {
    "solve": _LEARNING + "penalty solver tol time-limit balanced json",
    "fit": _LEARNING + "output method probability class-weight C",
    "predict": _READING + "output",
    "compare": _LEARNING + "output methods cv scoring jobs C",
}


class Parser(argparse.ArgumentParser):
    """Errors take one line, and the data files may stand anywhere among the options."""

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        if (first := _FIRST_OPTIONS.get(self.prog.split()[-1])) is None:
            return super().parse_known_args(words, namespace)
        end = words.index("--") if "--" in words else len(words)
        words[:end] = [_spelled_out(word, first.split()) for word in words[:end]]
        found, rest = super().parse_known_args(words, namespace)
        # argparse gives an optional positional nothing, if an option stands between it and another.
        for word in [word for word in rest if word[:1] != "-" or word in words[end + 1 :]]:
            if found.data is None or isinstance(found.data, list):
                found.data = word if found.data is None else [*found.data, word]
                rest.remove(word)
        if not (found.data or found.features or found.gram or found.distances):
            self.error("give a data file, or views with --features, --gram or --distances")
        return found, [word for word in rest if word != "--"]


class PerFile(argparse.Action):
    """An option that holds for every file, or, as NAME=VALUE, goes into ``per_file`` for one."""

    def __init__(
        self, kind: Callable[[str], Any] = str, allowed: Sequence[str] = (), **options: Any
    ) -> None:
        super().__init__(**options)
        self.kind, self.allowed = kind, allowed

    def __call__(self, parser: Any, args: Any, text: Any, option: str | None = None) -> None:
        name, _, value = text.partition("=")
        if not (name and value):  # a lone = is a separator
            name, value = None, text
        if self.allowed and value not in self.allowed:
            raise argparse.ArgumentError(self, f"choose from {self.allowed}, not {value!r}")
        try:
            value = self.kind(value)
        except ValueError:
            raise argparse.ArgumentError(self, f"expected a number, got {value!r}") from None
        if name is None:
            setattr(args, self.dest, value)
        else:
            named = args.per_file.get(self.dest, {}) | {name: value}
            args.per_file = args.per_file | {self.dest: named}


def _spelled_out(word: str, options: list[str]) -> str:
    start, equals, value = word.partition("=")
    found = [name for name in options if start.startswith("--") and name.startswith(start[2:])]
    return f"--{found[0]}{equals}{value}" if len(found) == 1 else word
