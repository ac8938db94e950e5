"""The "subgradient" and "pegasos" solvers on pairs: thin adapters to `mkl_cvx.reference`.

They hand it the rows and the terms' slopes. The certificate then judges its iterates, and turns
the average of the slopes that it has seen into a bound.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from mkl_cvx import reference
from mkl_cvx._typing import Floats
from mkl_cvx.execution import check_dense, spans
from mkl_cvx.kspace import Block
from mkl_cvx.solvers.problem import Outcome, Problem, ProgramProblem, Solver
from mkl_cvx.solvers.risks.pairs import RowRisk
from mkl_cvx.solvers.risks.row_bounds import Listed

# Scoring an iterate costs a few steps, so the scored ones lie this factor apart.
_SPACING = 1.25


def subgradient(problem: Problem, start: Floats | None) -> Outcome:
    """Projected subgradient on all rows, or with variance reduction on batches."""
    assert isinstance(problem, ProgramProblem)
    certificate, limits, loss, p = (
        problem.certificate,
        problem.limits,
        problem.program.loss,
        problem.mu.size,
    )
    risks = [risk for risk in problem.risks if isinstance(risk, RowRisk)]
    check_dense((sum(risk.space.n_rows for risk in risks), p))
    tables, terms = [Block.join([risk.rows]) for risk in risks], problem.statement.risks
    rows = tables[0] if len(tables) == 1 else Block.join(tables)
    c = np.concatenate([t.weight * table.weights for t, table in zip(terms, tables, strict=True)])
    A: Any = rows.values
    scales, project = reference.column_scales(A, c, problem.penalty.lam), _projection(problem)
    places = problem.statement.places[problem.mu.id]
    if problem.statement.size > p:  # the lifted program, whose x is mu and then each V_j
        blocks = sparse.block_diag([table.values for table in tables])
        A = sparse.hstack([sparse.csr_array((len(c), p)), blocks], format="csr")
        scales = np.concatenate([scales, np.tile(scales / len(tables), len(tables))])
        project, places = (
            partial(reference.project_lifted, p=p),
            np.r_[places, *(t.columns for t in terms)],
        )
    # Few rows make a rougher objective, which needs more steps, but cheaper ones.
    limits.default_to(20_000 if limits.batch_size else int(np.clip(1e9 / A.size, 1500, 10_000)))
    smooth = loss.offers("curvature")
    iterates = reference.projected_subgradient(
        A,
        c,
        _penalty_gradient(problem),
        scales,
        offsets=rows.offsets,
        loss_slope=loss.slope,
        curvature=float(loss.curvature(np.zeros(1))[0]) if smooth else 1 / abs(loss.kink or 1),
        project=project,
        batch_size=limits.batch_size,
        seed=np.random.default_rng(limits.random_state),
    )
    ends = np.cumsum([len(table) for table in tables])[:-1]
    for last, average, slopes in _scored(problem, iterates):
        x = np.zeros(problem.statement.size)
        # The average never returns to zero, so also try it on the last iterate's kernels alone.
        for values in (np.where(last != 0, average, 0), average):
            x[places] = values
            certificate.add_point(x, late=True)
        parts = zip(np.split(-slopes, ends), tables, terms, strict=True)
        multipliers = [Listed(u, table.margins(term.at(x))) for u, table, term in parts]
        certificate.add_multipliers(multipliers, x, quick=not limits.reached)
    return Outcome.DONE


def pegasos(problem: Problem, start: Floats | None) -> Outcome:
    """The published method. It proves nothing."""
    assert isinstance(problem, ProgramProblem)
    (risk,), limits, form = problem.risks, problem.limits, problem.penalty.quadratic()
    assert isinstance(risk, RowRisk)
    limits.default_to(10_000)
    iterates = reference.pegasos(
        _batches(risk, limits.batch_size or 100),
        _penalty_gradient(problem),
        0.0 if form is None else float(form.l2),
        loss_slope=problem.program.loss.slope,
        project=_projection(problem),
    )
    # Scoring is a sweep, which only rows in memory can afford more than once.
    for mu in _scored(problem, iterates, risk.space.sweeps.in_memory):
        if not np.abs(mu).max() < 1e100:
            raise ValueError(
                "The pegasos solver diverged, as its steps can on a loss that grows faster than "
                'the hinge. Raise lam, normalise the kernels, or use solver="auto".'
            )
        if limits.reached:  # its result is its last iterate, even if an earlier one was better
            problem.certificate.add_point(mu, late=True)
        else:
            problem.certificate.record(problem.certificate.evaluate(mu, None).objective)
    return Outcome.DONE


def _scored(problem: Problem, iterates: Iterator[Any], often: bool = True) -> Iterator[Any]:
    """Count the iterates, and yield those that are to be scored, off the clock."""
    limits, due = problem.limits, 1.0 if often else np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        for iterate in iterates:
            limits.count()
            if (last := limits.reached) or limits.iterations >= due:
                due, recorded = _SPACING * limits.iterations, len(problem.certificate.history)
                with limits.untimed():
                    yield iterate
                if len(problem.certificate.history) == recorded:
                    problem.certificate.record()
                if last or problem.certificate.proved:
                    return


def _batches(risk: RowRisk, size: int) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Endless random batches whose weights sum to about 1, drawn a million values at a time."""
    rng = np.random.default_rng(risk.limits.random_state)
    count = max(1, min(risk.limits.max_iter or 1, 10**6 // (size * risk.columns)))
    while True:
        drawn = risk.sample(count * size, int(rng.integers(2**31)))
        order, offsets = rng.permutation(len(drawn)), drawn.margins(np.zeros(risk.columns))
        for batch in (order[span] for span in spans(len(drawn), size)):
            yield drawn.values[batch], drawn.weights[batch] * (len(drawn) / size), offsets[batch]


def _penalty_gradient(problem: ProgramProblem) -> Callable[[Floats], Floats]:
    p, gradient = problem.mu.size, problem.penalty.gradient

    def on_weights(x: Floats) -> Floats:
        slope = np.zeros_like(x)
        slope[:p] = gradient(x[:p])
        return slope

    return on_weights


def _projection(problem: ProgramProblem) -> Callable[[Floats], Floats]:
    return reference.nonnegative if problem.program.nonneg else np.asarray


def _refusal(problem: Problem) -> str | None:
    if not isinstance(problem, ProgramProblem):
        return "a cvxpy problem: it takes a Program"
    program, penalty = problem.program, problem.penalty
    signs_known = program.nonneg or all(part.symmetric for part in penalty.parts)
    lacking = {
        "a PointSpace": problem.statement.on_points,
        f"the loss {program.loss!r}": not program.loss.offers("slope"),
        f"the penalty {program.penalty!r}": not signs_known
        or penalty.gradient(np.ones(problem.mu.size)) is None,
        "constraints": bool(program.constraints),
        "an intercept": program.intercept,
    }
    what = " or ".join(filter(lacking.get, lacking))
    return f"{what}: it takes pairs, and terms that give a slope or a gradient" if what else None


SUBGRADIENT = Solver("subgradient", subgradient, _refusal, stochastic=True)
PEGASOS = Solver("pegasos", pegasos, _refusal, stochastic=True)
