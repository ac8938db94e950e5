"""The outcomes live in the data layer."""

from mkl_cvx.data.outcomes import ClassWeight, Labels, Outcomes

__all__ = ["ClassWeight", "Labels", "Outcomes"]
