"""How large the solvers' tables and matrices may grow, for the sake of memory and of time."""

from mkl_cvx.solvers.core import conic
from mkl_cvx.solvers.core.job import Job

# A smaller budget counts as this one, which is slight beside the interpreter's own memory.
_LEAST_BYTES = 4e7
# Newton's step solves a quadratic program. Past these sides it is slow to finish, and to interrupt.
_FEW_COLUMNS, _MOST_COLUMNS, _MOST_CONIC_COLUMNS = 250, 1200, 1000
# Clarabel cannot be interrupted while it sets up, which takes a second for so many entries.
_MOST_CONIC_ENTRIES = 4e6


class TooWide(Exception):
    """So many kernels are in play that the job must go to the method of `solvers.wide`."""


def spare_bytes(job: Job) -> float:
    """What a solver may take, beside the rows that the space keeps and its tiles in flight."""
    return max(0.8 * job.space.sweeps.memory - _kept_bytes(job) / 2, _LEAST_BYTES)


def table_rows(job: Job) -> float:
    """The rows that one table may hold; a solver works with a few tables at a time."""
    row = 8 * 5 * (job.program.columns + 2)
    least = min(1000 + 10 * job.program.columns, _LEAST_BYTES / row)
    return max((job.space.sweeps.memory - _kept_bytes(job) / 2) / row, least)


def conic_rows(job: Job, columns: int) -> int:
    """The dense rows of some length that Clarabel may be given."""
    by_memory = spare_bytes(job) / conic.bytes_needed(1, columns)
    return int(min(by_memory, _MOST_CONIC_ENTRIES / max(columns, 1)))


def check_newton(job: Job, columns: int) -> None:
    """Raise `TooWide` unless Newton's steps on so many columns are the better method, and fit."""
    if job.program.quadratic is None:  # its steps take in every column
        columns = job.program.columns
        fits = columns <= min(_MOST_CONIC_COLUMNS, 2 * conic_rows(job, columns))
    else:
        fits = columns <= _MOST_COLUMNS and 8 * 8 * columns**2 <= spare_bytes(job)
        if job.program.loss.kink is not None:  # its many steps pay only where the rows are many
            fits &= columns <= max(_FEW_COLUMNS, len(job.rows) / 40)
    if not fits:
        raise TooWide


def _kept_bytes(job: Job) -> int:
    return 8 * len(job.rows) * job.program.p if job.space.sweeps.in_memory else 0
