"""Machines for new points that lack a view.

Such a point gets a machine that is fitted on the kernels of the views that it has. The kernel
weights are not learned again, and nothing is kept afterwards, so predicting never changes a model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mkl_cvx._typing import Bools, Data, Floats, Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.data.views import Views
from mkl_cvx.kernels.basis import Basis
from mkl_cvx.learn.calibration import Calibration, Temperature
from mkl_cvx.learn.machines import ExactKernel, Machine
from mkl_cvx.learn.plan import Values
from mkl_cvx.learn.scoring import Scorer
from mkl_cvx.learn.search import Trial, calibrate, fit_machine, validate
from mkl_cvx.learn.splits import Split
from mkl_cvx.learn.task import Task
from mkl_cvx.learn.training import STACK_BYTES, Training

# If the lacking views hold more of the weight than this, the tuned C and calibration do not apply.
_MINOR_SHARE = 0.5


class Tuned(NamedTuple):
    """What the whole model chose, and the values that C may take.

    C is None if the machine was a method's own, so that nothing was tuned for this one.
    """

    mu: Floats
    machine: str
    C: float | Floats | None
    calibration: Calibration | Temperature | None
    values: Values


class Refit(NamedTuple):
    """The model for some new points: its weights, its machine and its calibration."""

    rows: Ints
    mu: Floats
    machine: Machine
    calibration: Calibration | Temperature | None


@dataclass(frozen=True)
class Reserve:
    """The points of stage one under every kernel, in use or not, with their outcomes and folds.

    ``unit`` is the mean sample weight, by which C was divided. ``label_free`` marks the kernels
    that were built without the labels.
    """

    basis: Basis
    outcomes: Outcomes
    splits: list[Split]
    unit: float
    label_free: Bools

    @classmethod
    def of(cls, task: Task, unit: float) -> "Reserve | None":
        """None unless the kernels read several views."""
        basis = task._training.basis
        if basis.points.form != "views" or len(basis.needs()) < 2:
            return None
        whole = basis.select(np.arange(len(basis.kernels)), matrices=True)
        return cls(whole, task._outcomes, task._splits or [], unit, task._label_free)

    def patterns(self, X: Data, mu: Floats) -> list[tuple[Ints, Bools]]:
        """The new points that lack a kernel in use and have another, by the kernels they have."""
        # Any other X is complete, or is refused when it is read.
        allowed = isinstance(X, Views) and X.missing == "allow" and len(X)
        if not (allowed and set(X.names) <= set(self.basis.points.views)):
            return []
        lacking = self.basis.lacking(X)
        reads = np.array([[view in k.views for k in self.basis.kernels] for view in lacking])
        masks, which = np.unique(np.transpose([*lacking.values()]), axis=0, return_inverse=True)
        kept = ~(masks @ reads)
        return [
            (np.flatnonzero(which == number), has)
            for number, has in enumerate(kept)
            if mu[~has].any() and has.any()
        ]

    def refits(
        self, training: Training, patterns: list[tuple[Ints, Bools]], tuned: Tuned
    ) -> Iterator[Refit]:
        """A model for each pattern, from the `Training` of these points."""
        groups, n = self.basis.groups, len(self.outcomes)
        sizes = np.abs(tuned.mu * training.traces)
        every = np.arange(len(sizes))

        # There can be a pattern for each point, so each view's sum of kernels is computed once.
        @lru_cache(maxsize=int(2 * STACK_BYTES / (8 * n * n)))
        def view_sum(view: str, uniform: bool) -> Floats:
            weights = self.label_free * 1.0 if uniform else tuned.mu
            return training.grams.combine(weights * np.isin(every, groups[view]))

        def total(has: Bools, uniform: bool) -> Floats:
            views = (view for view, members in groups.items() if has[members[0]])
            return sum((view_sum(view, uniform) for view in views), np.zeros((n, n)))

        for rows, has in patterns:
            mu, K = tuned.mu * has, total(has, uniform=False)
            C, calibration = tuned.C, tuned.calibration
            lost = sizes[~has].sum() / (sizes.sum() or 1)
            if C is None or lost > _MINOR_SHARE:
                # The lost share goes to the uniform average of the rest. Only that is fit to
                # validate on, as the learned weights have seen every training point.
                uniform, average = (self.label_free & has).astype(float), total(has, uniform=True)
                C, calibration = self._tune(training.scale(uniform) * average, tuned)
                share = lost * sizes.sum() * training.scale(uniform)
                mu, K = mu + share * uniform, K + share * average
            scale = training.scale(mu)
            machine = fit_machine(tuned.machine, C, ExactKernel(scale * K), self.outcomes)
            yield Refit(rows, scale * mu, machine, calibration)

    def _tune(self, K: Floats, tuned: Tuned) -> tuple[float | Floats, Calibration | None]:
        trials = [
            Trial(ExactKernel(K[np.ix_(a, a)]), self.outcomes[a], K[np.ix_(b, a)], b)
            for a, b in self.splits
        ]
        C: float | Floats = tuned.values.middle
        if trials and len(tuned.values.usual) > 1:
            found = validate(trials, tuned.machine, tuned.values, Scorer(None, self.outcomes))
            C = max(found, key=lambda entry: entry[1])[0]
        if tuned.calibration is None:
            return C, None
        return C, calibrate(trials, tuned.machine, float(C), self.outcomes)
