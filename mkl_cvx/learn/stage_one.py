"""The former home of `plan`."""

from mkl_cvx.learn.plan import plan

__all__ = ["plan"]
