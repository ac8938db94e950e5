"""The points of a fit with their folds, and the kernel that stage two trains on."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.utils import check_random_state

from mkl_cvx._typing import Floats, Ints
from mkl_cvx.data.outcomes import Outcomes
from mkl_cvx.data.settled import Settled
from mkl_cvx.execution import check_dense
from mkl_cvx.learn.combination import Combination
from mkl_cvx.learn.machines import ExactKernel, NystromKernel, TrainingKernel
from mkl_cvx.learn.plan import Settings, plan
from mkl_cvx.learn.splits import Split, point_splits, thinned, usable, within
from mkl_cvx.learn.task import Task
from mkl_cvx.learn.training import Training, check_held

# With landmarks, stage one sees so many points (fewer if it holds their stack) and pairs.
_SAMPLE_POINTS, _STACK_POINTS, SAMPLE_PAIRS = 5_000, 2_000, 200_000


@dataclass(frozen=True)
class Study:
    """What a fit works on: the points that count, their splits, and the task of stage one.

    The task has a ``sample`` of the points, which is all of them unless there are landmarks. When C
    is tuned, the sample weights have been divided by their mean, which is ``unit``.
    """

    data: Settled
    outcomes: Outcomes
    splits: list[Split]
    sample: Ints
    task: Task
    unit: float
    n_landmarks: int | None

    @classmethod
    def of(cls, estimator: Settings, data: Settled, training: Training | None) -> "Study":
        """Check all that is known of the points, and only then read them for the kernels."""
        given, choices, landmarks = data.outcomes(), plan(estimator), estimator.n_landmarks
        outcomes, unit = given.counted(estimator.class_weight), 1.0
        if outcomes.point_weights is not None and choices.tunes_C:
            unit = float(outcomes.point_weights.mean())
            outcomes = replace(outcomes, point_weights=outcomes.point_weights / unit)
        seed = int(check_random_state(estimator.random_state or 0).randint(2**31 - 1))
        splits = point_splits(estimator.cv, data, outcomes, seed, choices.has_auto)

        sample = np.arange(n := len(outcomes))
        if landmarks is not None:
            check_dense((n, min(landmarks, n)))
            size = _STACK_POINTS if choices.uses_K else _SAMPLE_POINTS
            sample = thinned(sample, max(size, 2 * landmarks), outcomes, seed)
        if training is None or len(sample) < len(given):
            rows = outcomes.index if n < len(given) else None
            some = sample if len(sample) < n else None
            training = Training.prepare(estimator.kernels, data.X, given, rows, some)
        if choices.uses_K:
            check_held(len(sample), len(sample), len(training.kernels))

        splits = [split for split in splits if usable(within(split, sample), outcomes[sample])]
        task = Task(
            training,
            outcomes[sample],
            notes=list(data.notes),
            _n_pairs=estimator.n_pairs or (SAMPLE_PAIRS if landmarks else None),
            _seed=seed,
            _splits=[within(split, sample) for split in splits],
            _positions=estimator._positions,
        )
        if outcomes.groups is not None:
            task.notes.append(f"Each of {len(set(outcomes.groups)):,} groups stays in one fold.")
        return cls(data, outcomes, splits, sample, task, unit, landmarks)

    def kernel(self, training: Training, mu: Floats, split: Split) -> tuple[TrainingKernel, Floats]:
        """K_mu on some of all the points, and the rows by which its machines score some others."""
        train, held_out = split
        if self.n_landmarks is not None:
            return self._on_landmarks(training, mu, split)
        if not len(held_out):
            return ExactKernel(K := training.grams.combine(mu)), K[:0]
        if training.refits:  # blanks are filled from the fold alone
            part, others = training.split(train, held_out, memory=0)
            own = part.grams
        else:
            own, others = (training.grams.take(rows, train) for rows in split)
        return ExactKernel(own.combine(mu)), others.combine(mu)

    def _on_landmarks(
        self, training: Training, mu: Floats, split: Split
    ) -> tuple[TrainingKernel, Floats]:
        train, held_out = split
        pool = np.flatnonzero(~np.isin(self.sample, held_out))
        if len(held_out) and training.refits:
            training = training.split(pool, pool[:0], memory=0)[0]
            pool = np.arange(len(pool))
        rng = np.random.default_rng(self.task._seed)
        landmarks = np.sort(rng.permutation(pool)[: self.n_landmarks])
        points = training.views[self.outcomes.index[np.concatenate(split)]]
        combination = Combination.of(training, mu)
        raw = combination.basis.against(points)
        blocks = combination.blocks(raw, landmarks, up_to_constant=True)
        W = training.grams.take(landmarks, landmarks).combine(mu)
        kernel = NystromKernel.of(W, landmarks, blocks, len(points))
        features, rest = np.split(kernel.features, [len(train)])
        return replace(kernel, features=features), np.asarray(rest, float)
