"""An offer is a fact about one formula, so a subclass with another formula does not inherit it."""

from collections.abc import Iterable


def drop_inherited_offers(cls: type, base: type, formula: str, offers: Iterable[str]) -> None:
    """Give a class the base's defaults for the offers that a parent made for its own formula."""
    for name in offers:
        maker = next(parent for parent in cls.__mro__ if name in vars(parent))
        described = getattr(maker, formula, getattr(base, formula))
        if described not in (getattr(cls, formula), getattr(base, formula)):
            setattr(cls, name, vars(base)[name])
