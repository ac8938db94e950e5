"""Errors and warnings that a script may want to catch or filter."""


class NotConvexError(ValueError):
    """A term of a program breaks the rules of disciplined convex programming."""


class InfeasibleError(ValueError):
    """No weights satisfy the constraints."""


class UnboundedError(ValueError):
    """The objective falls without limit."""


class TooLargeError(ValueError):
    """The job is past a stated limit of memory or work, and was not started."""


class FalseBoundError(RuntimeError):
    """A lower bound lies above a feasible objective, so a term or a solver is at fault."""


class MKLWarning(UserWarning):
    """Base of the warnings about a result."""


class ZeroWeightsWarning(MKLWarning):
    """Every kernel weight, or every point weight of a class, is zero."""


class IndefiniteKernelWarning(MKLWarning):
    """A kernel is not positive semi-definite."""
