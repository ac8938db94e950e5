"""``mkl-cvx solve``: the weights, their certificate, and how sure they are."""

import json
import time
from argparse import Namespace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from mkl_cvx._checks import integer, number, positive
from mkl_cvx.cli import output
from mkl_cvx.cli.banks import bank_for, has_views, program_for
from mkl_cvx.cli.cluster import connected
from mkl_cvx.cli.inputs import training_data
from mkl_cvx.data.settled import Settled, settle
from mkl_cvx.data.views import Views, as_views
from mkl_cvx.kernels import KernelBank
from mkl_cvx.kspace import KSpace
from mkl_cvx.kspace.options import SpaceOptions
from mkl_cvx.model import Program
from mkl_cvx.solvers import solve
from mkl_cvx.uncertainty import bootstrap, permutation_test

if TYPE_CHECKING:
    from distributed import Client

_KEYS = ("objective", "gap", "status", "weights", "lower_bound", "risk", "seconds")
# Centring has no best point to return, so it may overrun the limit by so many seconds.
_GRACE = 0.7
# However long the imports took, the work gets so many seconds, if the limit is as long.
_LEAST = 1.0


class _Finding(NamedTuple):
    """A part of the output, as JSON's entries and as text, and whether its solves were proved."""

    entries: dict[str, object]
    text: str
    proved: bool = True


def run(args: Namespace) -> bool:
    """Learn weights. A stack is used exactly as given, unless options say otherwise."""
    deadline = _deadline(args)

    def remaining(least: float) -> float | None:
        return None if deadline is None else max(deadline - time.perf_counter(), least)

    _check_resampling(args)
    program = program_for(args.penalty, args.lam, args)
    seed = integer("--random-state", args.random_state, 0)
    data = training_data(args, args.data)
    task = "regression" if args.regression else "classification"
    named = data.groups if args.groups else None
    settled = settle(data, task=task, groups=named, stack=bool(data.kernels))
    with connected(args.scheduler) as client:
        space = _space(
            settled,
            bank_for(data, args, as_given=bool(data.kernels)),
            args,
            client,
            remaining(_GRACE),
        )
        if args.n_pairs is not None and integer("--n-pairs", args.n_pairs) < space.n_pairs:
            space = space.sample(args.n_pairs, args.balanced, seed)
        found = solve(
            program,
            space,
            args.solver,
            args.tol,
            max_iter=args.max_iter,
            time_limit=remaining(1e-3),
            batch_size=args.batch_size,
            random_state=seed,
        )
        entries = {key: getattr(found, key) for key in _KEYS} | {"pairs": str(found.pairs)}
        findings = [_Finding(entries, str(found), found.status == "optimal")]
        if has_views(data, args):
            shares = space.view_weights(found.mu)
            findings.append(_Finding({"view_weights": shares}, output.by_view(shares, data.X)))
        if args.bootstrap is not None:
            findings.append(_intervals(program, space, args))
        if args.permutations is not None:
            findings.append(_tests(program, space, args))
    blank = {view: count for view, count in as_views(data).n_blank.items() if count}
    if args.json:
        entries = {key: value for finding in findings for key, value in finding.entries.items()}
        output.show(_json(entries | ({"n_blank": blank} if blank else {})))
    else:
        output.show("\n".join(finding.text for finding in findings))
    plain = not isinstance(data.X, Views)
    filled = [f"{count:,}" if plain else f"{count:,} in {view!r}" for view, count in blank.items()]
    output.note(*settled.notes, *(f"Blank cells were filled: {where}." for where in filled))
    return all(finding.proved for finding in findings)


def _deadline(args: Namespace) -> float | None:
    if args.time_limit is None:
        return None
    limit = positive("--time-limit", args.time_limit)
    return max(float(args.started) + limit, time.perf_counter() + min(limit, _LEAST))


def _check_resampling(args: Namespace) -> None:
    number("--level", args.level, 0, 1, strict=True)
    if args.bootstrap is not None:
        integer("--bootstrap", args.bootstrap, 2)
    elif "level" in args.given:
        raise ValueError("--level is that of the intervals; add --bootstrap 200, or drop it.")
    if args.permutations is not None:
        integer("--permutations", args.permutations)
    if args.bootstrap is None and args.permutations is None:
        if args.n_jobs is not None:
            raise ValueError("--n-jobs is for --bootstrap and --permutations; add one, or drop it.")
    elif args.solver != "auto" or args.given.keys() & {"max_iter", "time_limit", "batch_size"}:
        raise ValueError(
            "--bootstrap and --permutations take every solve to its optimum; drop --solver, "
            "--max-iter, --time-limit and --batch-size."
        )


def _space(
    data: Settled, bank: KernelBank, args: Namespace, client: "Client | None", seconds: float | None
) -> KSpace:
    options = SpaceOptions(balanced=args.balanced, groups=data.declared, client=client)
    if data.groups is None:
        options["groups"] = np.arange(len(data.y))  # they are settled, so seek no copies again
    if args.max_work is not None:
        options["max_work"] = args.max_work
    if args.memory is not None:
        options["memory"] = args.memory
    if data.regression:
        options["targets"] = data.outcomes().targets()
    y = None if data.regression else data.y
    if isinstance(data.X, np.ndarray) and not (bank.center or bank.normalize):
        return KSpace.from_grams(data.X, y, **options)
    return KSpace.from_data(data.X, y, bank, time_limit=seconds, **options)


def _intervals(program: Program, space: KSpace, args: Namespace) -> _Finding:
    found = bootstrap(
        program, space, args.bootstrap, args.random_state, tol=args.tol, n_jobs=args.n_jobs
    )
    views, kernels = found.by_view(args.level), found.by_kernel(args.level)
    entries = {"n_resamples": found.n_resamples, "level": args.level, "unproved": found.n_unproved}
    entries |= {"saturated": found.saturated}
    entries |= {"by_view": _by_name(views), "by_kernel": _by_name(kernels)}
    shown = views if len(views) > 1 else kernels[kernels["high"] > 0]
    shown = shown.sort_values(["share", "high"], ascending=False).map("{:.1%}".format)
    title = f"shares with {100 * args.level:g}% intervals, from {found.n_resamples:,} resamples"
    title += f", of which {found.n_unproved:,} are unproved" if found.n_unproved else ""
    if found.saturated:
        title += "\nNo share is known, as more kernels are in use than there are samples or groups."
        title += " Raise --lam under L1, or use fewer kernels"
    return _Finding({"bootstrap": entries}, _text(title, shown), not found.n_unproved)


def _tests(program: Program, space: KSpace, args: Namespace) -> _Finding:
    table = permutation_test(
        program, space, args.permutations, args.random_state, tol=args.tol, n_jobs=args.n_jobs
    )
    entries = {"n_permutations": args.permutations, "by_view": _by_name(table)}
    proved = not table["unproved"].any()
    shown = table.drop(columns="unproved" if proved else []).map("{:.3g}".format)
    title = f"whether each view carries signal, from {args.permutations:,} permutations"
    return _Finding({"permutation_test": entries}, _text(title, shown), proved)


def _json(entries: dict[str, object]) -> str:
    """JSON has no infinity, so a bound that is missing is null."""
    return json.dumps(json.loads(json.dumps(entries), parse_constant=lambda _: None), indent=2)


def _by_name(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    return {str(name): row for name, row in zip(table.index, table.to_dict("records"), strict=True)}


def _text(title: str, table: pd.DataFrame) -> str:
    return "\n  ".join([title, *table.rename_axis(None).to_string().splitlines()])
