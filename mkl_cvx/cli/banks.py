"""From the options --bank and --view to a kernel bank."""

from argparse import Namespace
from typing import Any

from mkl_cvx.cli.sources import Source, columns_of
from mkl_cvx.kernels import (
    Kernel,
    KernelBank,
    Overlap,
    default_kernels,
    per_feature,
    rbf_grid,
    standard_kernels,
)


def bank_for(source: Source, args: Namespace) -> KernelBank:
    """The bank, on standardised columns. Categorical columns get overlap kernels."""
    if source.is_stack:
        if args.bank or args.view or args.drop or args.categorical:
            raise ValueError(
                "A kernel stack has no columns; drop --bank, --view, --drop and --categorical."
            )
        return KernelBank("precomputed")
    X, views = source.X, _views(source.X, args.view)
    if args.bank in (None, "default"):
        return KernelBank(default_kernels(X, views or None), standardize=True)
    family = rbf_grid() if args.bank == "rbf" else standard_kernels()
    kernels: list[Kernel] = []
    for view, columns in views.items() or [(None, list(X.columns))]:
        words = [column for column in columns if X[column].dtype == "category"]
        numbers = [column for column in columns if column not in words]
        if numbers:
            kernels += (
                [kernel.on(numbers, view or "numeric") for kernel in family]
                if view or words
                else family
            )
        if words:
            kernels.append(Overlap().on(words, view or "categorical"))
        if args.bank == "per-feature":
            kernels += per_feature(family, numbers) + per_feature(Overlap(), words)
    return KernelBank(kernels, standardize=True)


def _views(X: Any, options: list[str]) -> dict[str, list[str]]:
    views = {}
    for option in options:
        name, _, columns = option.partition("=")
        if not (name and columns) or name in views:
            raise ValueError(
                f"--view takes a new name and its columns, as NAME=COL,COL; got {option!r}."
            )
        views[name] = columns_of(
            X, [column.strip() for column in columns.split(",")], f"--view {name}"
        )
    return views
