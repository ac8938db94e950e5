"""How well and for how long to solve, and what has been spent."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mkl_cvx._checks import integer, positive
from mkl_cvx._typing import Seed
from mkl_cvx.execution import Deadline


class Limits:
    """The tolerance, the clock and the count of iterations of one solve, and any batches."""

    def __init__(
        self,
        tol: float,
        max_iter: int | None = None,
        time_limit: float | None = None,
        batch_size: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.batch_size = None if batch_size is None else integer("batch_size", batch_size)
        self.random_state = random_state
        self.started = time.perf_counter()
        self.tol = positive("tol", tol)
        self.max_iter = None if max_iter is None else integer("max_iter", max_iter)
        seconds = math.inf if time_limit is None else positive("time_limit", time_limit)
        self.deadline = Deadline(self.started + seconds)
        self.iterations = 0
        self.timings: dict[str, float] = {}

    @property
    def reached(self) -> str | None:
        """The limit that has been reached, if any."""
        if self.deadline.remaining <= 0:
            return "time_limit"
        return "iteration_limit" if self.iterations >= (self.max_iter or math.inf) else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    def count(self, iterations: int = 1) -> None:
        self.iterations += iterations

    def default_to(self, max_iter: int) -> None:
        """Limit the iterations, unless the caller did."""
        self.max_iter = self.max_iter or max_iter

    def part(self, max_iter: int | None = None) -> "Limits":
        """Limits for a solve within this one, which shares its deadline."""
        limits = Limits(self.tol, max_iter)
        limits.deadline.at = self.deadline.at
        return limits

    def overtime(self) -> Deadline:
        """A deadline that allows a moment for a last small job."""
        return Deadline(max(self.deadline.at, time.perf_counter() + 0.3))

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.timings[phase] = self.timings.get(phase, 0.0) + time.perf_counter() - start

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Leave some work out of `seconds`. The deadline still counts it."""
        start = time.perf_counter()
        yield
        self.started += time.perf_counter() - start
