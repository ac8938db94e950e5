"""From the flags about kernels and stage one to a bank, a program or a method."""

import warnings
from argparse import Namespace

import pandas as pd

from mkl_cvx._checks import listing
from mkl_cvx._typing import Data
from mkl_cvx.data.files import Dataset, selected
from mkl_cvx.data.views import Views
from mkl_cvx.kernels import (
    Kernel,
    KernelBank,
    Overlap,
    default_kernels,
    per_feature,
    rbf_grid,
    standard_kernels,
)
from mkl_cvx.kernels.bank import Kernels
from mkl_cvx.learn import TwoStage
from mkl_cvx.model import L1, L2, Hinge, Program, Squared

_PENALTIES = {"l2": L2, "l1": L1}


def program_for(penalty: str, lam: float, args: Namespace) -> Program:
    """The program that the estimators mean by the name of a penalty."""
    loss = Squared() if args.regression else Hinge()
    return Program(loss, _PENALTIES[penalty](lam), nonneg=not args.signed)


def signed_methods(names: list[str], args: Namespace) -> dict[str, TwoStage]:
    """Those of the methods that can take negative weights, in that form. Their lam is tuned."""
    if not (penalties := [name for name in names if name in _PENALTIES]):
        raise ValueError("--signed applies to the methods l2 and l1; choose one of them.")
    return {f"{name} signed": TwoStage(program_for(name, 1.0, args)) for name in penalties}


def bank_for(data: Dataset, args: Namespace, as_given: bool = False) -> KernelBank:
    """The bank. It centres and normalises unless told otherwise, or ``as_given``."""
    normalize = args.normalize or ("none" if as_given else "trace")
    return KernelBank(
        data.kernels or _kernels(data.X, args),
        standardize=_standardize(data, args),
        center=not as_given if args.center is None else args.center,
        normalize=None if normalize == "none" else normalize,
    )


def has_views(data: Dataset, args: Namespace) -> bool:
    """Whether the user has named sources, and so will ask which of them matter."""
    return isinstance(data.X, Views) or bool(args.view)


def _standardize(data: Dataset, args: Namespace) -> bool:
    if data.kernels and (args.bank or args.view or args.standardize):
        raise ValueError("A kernel stack has no columns; drop --bank, --view and --standardize.")
    tables = "table" in data.X.kinds.values() if isinstance(data.X, Views) else not data.kernels
    if args.standardize is not None and not tables:
        flag = "--standardize" if args.standardize else "--no-standardize"
        warnings.warn(f"{flag} has no effect, as there is no table of measurements.", stacklevel=1)
    return not data.kernels and args.standardize is not False


def _kernels(X: Data, args: Namespace) -> Kernels:
    default = args.bank in (None, "default")
    if not isinstance(X, Views):
        views = _views(X, args.view)
        if default:
            return default_kernels(X, views) if views else None
        groups = views.items() or [(None, list(X.columns))]
        return [k for view, columns in groups for k in _family(X[columns], view, args.bank)]
    if args.view:
        raise ValueError(
            "--view groups the columns of one table, but these data are views already."
        )
    if default:
        return None
    if not (tables := [name for name, kind in X.kinds.items() if kind == "table"]):
        raise ValueError(f"--bank applies to tables, but there is none among {X!r}.")
    return {name: _family(pd.DataFrame(X.view(name)), name, args.bank) for name in tables}


def _family(table: pd.DataFrame, view: str | None, bank: str) -> list[Kernel]:
    """A bank's kernels on the numeric columns, and overlap kernels on the categorical ones."""
    family = rbf_grid() if bank == "rbf" else standard_kernels()
    words = list(table.select_dtypes("category"))
    numbers = list(table.select_dtypes(exclude="category"))
    kernels: list[Kernel] = []
    if numbers:
        kernels += [k.on(numbers, view or "numeric") for k in family] if view or words else family
    if words:
        kernels.append(Overlap().on(words, view or "categorical"))
    if bank == "per-feature":
        kernels += per_feature(family, numbers) + per_feature(Overlap(), words)
    return kernels


def _views(X: pd.DataFrame, options: list[str]) -> dict[str, list[str]]:
    views = {}
    for option in options:
        name, _, columns = option.partition("=")
        if not (name and columns) or name in views:
            raise ValueError(
                f"--view takes a new name and its columns, as NAME=COL,COL; got {option!r}."
            )
        patterns = [column.strip() for column in columns.split(",")]
        if unknown := [pattern for pattern in patterns if not selected([pattern], list(X))]:
            raise ValueError(
                f"--view {name} names {listing(unknown)}, but the columns are {listing(X, 40)}."
            )
        views[name] = selected(patterns, list(X))
    return views
