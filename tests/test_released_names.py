"""Programs written against a release keep working: its names, parameters and defaults stay."""

import argparse
import importlib
import inspect
import json
from pathlib import Path

import pytest

from mkl_cvx.cli.arguments import build_parser

RELEASED = json.loads((Path(__file__).parent / "fixtures/released_names.json").read_text())


def find(dotted):
    module, _, members = dotted.partition(":")
    found = importlib.import_module(module)
    for member in members.split("."):
        found = getattr(found, member)
    return found


def parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def flags():
    (commands,) = [a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return {
        name: {flag for action in parser._actions for flag in action.option_strings}
        for name, parser in commands.choices.items()
    }


@pytest.mark.parametrize("module", sorted({name.split(":")[0] for name in RELEASED["python"]}))
def test_released_calls_still_bind(module):
    for name, before in RELEASED["python"].items():
        if not name.startswith(f"{module}:"):
            continue
        found = find(name)
        if before is None:
            continue
        now = parameters(found)
        positional = [p for p in before if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert [p[:2] for p in now[: len(positional)]] == [p[:2] for p in positional], name
        defaults = {p[0]: p[2] for p in now}
        for parameter, kind, default in before:
            if not kind.startswith("VAR"):
                assert parameter in defaults, (name, parameter)
                assert default in (None, defaults[parameter]), (name, parameter)
        added = [p for p in now if p[0] not in [b[0] for b in before] and "VAR" not in p[1]]
        assert all(p[2] is not None for p in added), name


def test_released_flags_remain():
    now = flags()
    assert all(set(before) <= now[command] for command, before in RELEASED["flags"].items())
