"""From the ``kernels`` that a user gives, to a list in which each knows its view."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import Any, TypeAlias

from mkl_cvx._checks import listing
from mkl_cvx.data.points import Points
from mkl_cvx.data.views import Views
from mkl_cvx.kernels.defaults import for_view
from mkl_cvx.kernels.functions.algebra import Kernel
from mkl_cvx.kernels.functions.custom import as_kernels

Listed: TypeAlias = Sequence[Kernel | Callable[[Any, Any], Any]] | Kernel
Kernels: TypeAlias = Listed | Mapping[str, Listed] | str | None


def place(kernels: Kernels, X: Views, points: Points) -> list[Kernel]:
    """The kernels of a bank on X; `KernelBank` gives the rules."""
    if isinstance(kernels, str) and kernels == "precomputed":
        if X.form != "stack":
            raise ValueError('Views need no kernels="precomputed": wrap each matrix in Gram.')
        kernels = None
    if kernels is not None and X.form != "views":
        if isinstance(kernels, Mapping):
            raise ValueError(
                "A dict of kernels by view needs X to be Views. For groups of a table's columns, "
                "use per_view."
            )
        return as_kernels(kernels)
    if kernels is None or isinstance(kernels, Mapping):
        placed = _by_view(kernels or {}, X, points)
    else:
        placed = _from_list(as_kernels(kernels), X, points)
    if not placed:
        raise ValueError(
            f"kernels gives no kernel to any view that the points have, {listing(points.views)}; "
            "give one of them some."
        )
    return placed


def _from_list(listed: list[Kernel], X: Views, points: Points) -> list[Kernel]:
    named = [kernel for kernel in listed if _names_a_view(kernel)]
    # A fold may hold no point that has some rare view; that view's kernels are then left out.
    absent = set(X.names) - set(points.views)
    named = [k for k in named if not absent & {k.view or leaf.view for leaf in k.leaves()}]
    if not (free := [kernel for kernel in listed if not _names_a_view(kernel)]):
        return named
    fitting = {view: [k for k in free if not _refusal(k, view, points)] for view in points.views}
    taken = {id(kernel) for kept in fitting.values() for kernel in kept}
    for kernel in (kernel for kernel in free if id(kernel) not in taken and not absent):
        reasons = [f"In {view!r}: {_refusal(kernel, view, points)}" for view in points.views]
        raise ValueError(
            f"Kernel {kernel.name} can read none of the views. {' '.join(reasons[:3])}"
        )
    served = {leaf.view or kernel.view for kernel in named for leaf in kernel.leaves()}
    chosen = {view: kept for view, kept in fitting.items() if kept or view in served}
    return named + _by_view(chosen, X, points)


def _by_view(chosen: Mapping[str, Listed], X: Views, points: Points) -> list[Kernel]:
    if unknown := [view for view in chosen if view not in X.names]:
        raise ValueError(
            f"kernels names the views {listing(unknown)}, but X has {listing(X.names)}."
        )
    kernels: list[Kernel] = []
    for view in points.views:
        if (own := chosen.get(view)) is None:
            kernels += for_view(X, view, points)
        elif not isinstance(own, Sized) or len(own):
            kernels += [k if k.view == view else k.within(view) for k in as_kernels(own)]
    return kernels


def _names_a_view(kernel: Kernel) -> bool:
    return kernel.view is not None or any(leaf.view is not None for leaf in kernel.leaves())


def _refusal(kernel: Kernel, view: str, points: Points) -> str:
    """Why a kernel cannot read a view; empty if it can."""
    try:
        kernel.bind(points.views[view])
    except ValueError as error:
        return str(error)
    return ""
