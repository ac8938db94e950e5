"""What a program and its terms share: parameters for a search, and a rule of inheritance."""

from collections.abc import Iterable
from copy import copy
from dataclasses import fields, is_dataclass, replace
from typing import Any, Self

from mkl_cvx._checks import listing


class Parameters:
    """scikit-learn's protocol for a dataclass, whose fields are its parameters.

    Those of a part are reached as ``penalty__lam``, and of one in a list as ``constraints__0__p``.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name; if ``deep``, also those of the parts."""
        names: list[str] = [field.name for field in fields(self)] if is_dataclass(self) else []
        own = {name: getattr(self, name) for name in names}
        inner = {
            f"{prefix}__{name}": value
            for prefix, part in (_parts(own) if deep else {}).items()
            for name, value in part.get_params().items()
        }
        return own | inner

    def set_params(self, **params: Any) -> Self:
        """Change parameters, with the constructor's checks. Parts are replaced, never changed."""
        own = self.get_params(deep=False)
        changes = {name: value for name, value in params.items() if name in own}
        changed = self._with(changes) if changes else self
        for name in sorted(params.keys() - own.keys()):
            changed = changed._with_inner(name, params[name])
        state = dict(vars(changed))
        vars(self).clear()  # with whatever was cached
        vars(self).update(state)
        return self

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def __deepcopy__(self, memo: object) -> Self:
        # Functions are not copied, and would still refer to the original of a cvxpy variable.
        return copy(self)

    def _with(self, changes: dict[str, Any]) -> Self:
        return replace(self, **changes)  # type: ignore[type-var]

    def _with_inner(self, name: str, value: Any) -> Self:
        own = self.get_params(deep=False)
        for prefix, part in _parts(own).items():
            if name.startswith(f"{prefix}__"):
                new = copy(part).set_params(**{name.removeprefix(f"{prefix}__"): value})
                field, _, place = prefix.partition("__")
                if not place:
                    return self._with({field: new})
                items = list(own[field])
                items[int(place)] = new
                return self._with({field: tuple(items)})
        raise ValueError(
            f"{self!r} has no parameter {name!r}; it has {listing(self.get_params()) or 'none'}."
        )


def _parts(params: dict[str, Any]) -> dict[str, Parameters]:
    listed = {
        f"{name}__{place}": item
        for name, value in params.items()
        if isinstance(value, tuple)
        for place, item in enumerate(value)
    }
    return {name: part for name, part in (params | listed).items() if isinstance(part, Parameters)}


def reset_closed_forms(cls: type, base: type, formula: str, names: Iterable[str]) -> None:
    """Reset to the base's default each closed form that was written for another formula.

    A subclass of `Hinge` with its own ``expression`` must not inherit the hinge's conjugate.
    """
    for name in names:
        owner = next(parent for parent in cls.__mro__ if name in vars(parent))
        described = getattr(owner, formula, getattr(base, formula))
        if described not in (getattr(cls, formula), getattr(base, formula)):
            setattr(cls, name, vars(base)[name])
