"""A bound with its assumptions, and how a list of them prints."""

from dataclasses import dataclass

_MARKS = {True: "holds  ", False: "FAILS  ", None: "assumed"}
_EXPERIENCE = (
    "The held-out certificate is the tightest of these. Even so, with a few hundred fresh points\n"
    "it was vacuous (1.006 to 1.41) on all six UCI sets tried."
)


@dataclass(frozen=True)
class Guarantee:
    """One bound.

    Attributes
    ----------
    name : str
    value : float or None
        The bound on a risk; None if it could not be computed.
    statement : str
        What the bound says, or what is needed to compute it.
    assumptions : dict from a sentence to True, False, or None if it cannot be checked
    """

    name: str
    value: float | None
    statement: str
    assumptions: dict[str, bool | None]

    @property
    def applies(self) -> bool:
        """Whether it has a value and no assumption is known to fail."""
        return self.value is not None and False not in self.assumptions.values()

    @property
    def vacuous(self) -> bool:
        """Whether it is 1 or more, which the zero kernel already achieves."""
        return self.value is not None and self.value >= 1

    def __str__(self) -> str:
        verdicts = ["does not apply here"] if False in self.assumptions.values() else []
        verdicts += ["not computed"] if self.value is None else ["vacuous"] if self.vacuous else []
        lines = [f"{self.name}: {', '.join(verdicts) or 'informative'}", f"  {self.statement}"]
        lines += [f"  {_MARKS[ok]}  {text}" for text, ok in self.assumptions.items()]
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Report:
    """The guarantees by key: "uniform", "goodness" and "held_out". Each spends its own delta."""

    guarantees: dict[str, Guarantee]
    delta: float

    def __repr__(self) -> str:
        confidence = 1 - self.delta
        title = f"Guarantees, each with probability {confidence:g}. A risk of 1 or more is vacuous."
        return "\n\n".join([title, *map(str, self.guarantees.values()), _EXPERIENCE])
