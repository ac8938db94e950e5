"""Try to refute the lower bounds of random programs, with points found without the package."""

import argparse
import sys
import time
import warnings

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd

import mkl_cvx as mkl
from common import show
from soak_cases import Numeric, case

# A bound is false if it exceeds a feasible objective by this much, relative to the objective or 1.
ROUNDING = 1e-9
STEPS = np.concatenate([sign * np.geomspace(1e-6, 1e3, 19) for sign in (1, -1)])


class Judge:
    """The objective of a case in NumPy, and the least value of it that can be found."""

    def __init__(self, case):
        self.case, space = case, case.space
        (self.A, self.c), self.offsets = space.rows(), space.offsets()
        self.signs = np.zeros(len(self.c))
        if case.program.intercept:
            for block, places in zip(space.blocks(), space.sweeps.source.places(), strict=True):
                self.signs[places] = block.signs
        self.best, self.point = np.inf, np.zeros(space.n_kernels + 1)

    def objectives(self, mu, b):
        margins = self.A @ mu + self.offsets[:, None] + np.outer(self.signs, b)
        penalty = sum(term.twin(Numeric, mu) for term in self.case.penalties)
        return penalty + self.c @ self.case.loss.twin(Numeric, margins)

    def violations(self, mu):
        amounts = [term.twin(Numeric, mu) for term in self.case.constraints]
        amounts += [-mu.min(axis=0)] if self.case.program.nonneg else []
        return np.max([np.zeros(mu.shape[1]), *amounts], axis=0)

    def offer(self, points):
        """Repair some columns (mu, b), and keep the best that is feasible with no tolerance."""
        mu = np.maximum(points[:-1], 0) if self.case.program.nonneg else points[:-1]
        for term in self.case.constraints:
            mu = term.repair(mu)
        values = self.objectives(mu, points[-1])
        values[~((self.violations(mu) == 0) & np.isfinite(values))] = np.inf
        if values[k := np.argmin(values)] < self.best:
            self.best, self.point = values[k], np.append(mu[:, k], points[-1, k])

    def solve(self):
        """By hand in cvxpy, with each kernel in units of 1."""
        case, p = self.case, len(self.case.units)
        nu, b = cp.Variable(p, nonneg=case.program.nonneg), cp.Variable()
        mu = cp.multiply(1 / case.units, nu)
        margins = self.A / case.units @ nu + self.offsets + self.signs * b
        objective = self.c @ case.loss.twin(cp, margins)
        objective += sum(term.twin(cp, mu) for term in case.penalties)
        limits = [term.twin(cp, mu) <= 0 for term in case.constraints]
        try:
            cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL)
        except cp.SolverError:
            nu.value = None
        self.offer(np.column_stack([np.zeros(p + 1), np.ones(p + 1)]))
        if nu.value is not None:
            self.offer(np.append(mu.value, b.value)[:, None])

    def search(self, point):
        """Along each kernel, in its own unit and in its weight's, and along the point itself."""
        moves = [np.diag(np.append(1 / self.case.units, 1)), np.diag(point), point[:, None]]
        moves = np.kron(np.hstack(moves), np.append(STEPS, 0))
        self.offer(point[:, None] + moves)


def solutions(case, seed, tol):
    """The solution that should be proved, and then others whose bounds must hold all the same."""
    program, space = case.program, case.space
    if case.solver == "path":
        lams = program.penalty.lam * np.array([30, 3, 1])
        yield mkl.solve_path(program, space, lams, tol=tol, progress_bar=False)[-1]
    else:
        yield mkl.solve(program, space, case.solver, tol)
    if seed % 8 == 0:
        yield mkl.solve(program, space, ("auto", "direct")[seed % 16 == 0], tol, max_iter=2)
    plain = not (program.constraints or program.intercept or "own" in str(case.facts.values()))
    if plain and (program.nonneg or "Prior" not in case.facts["penalty"]):
        batch = (None, 20)[seed % 2]
        yield mkl.solve(program, space, "subgradient", tol, max_iter=200, batch_size=batch)


def trial(seed):
    """Solve one program and judge every solution."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        judge = Judge(problem := case(seed))
        judge.solve()
        judge.search(judge.point)
        row = {"seed": seed} | problem.facts | {"proved": False, "false": False, "wrong": False}
        start = time.process_time()
        try:
            found = list(solutions(problem, seed, 1e-7 * min(_size(judge, problem), 1e300)))
        except Exception as error:
            caught = isinstance(error, mkl.errors.FalseBoundError)
            return row | {"false": caught, "error": f"{type(error).__name__}: {error}"}
        row["seconds"] = time.process_time() - start
        for solution in found:
            mu, b = solution.mu[:, None], solution.intercept
            value, size = judge.objectives(mu, [b])[0], max(1, abs(solution.objective))
            # A variable of the user's own may be left with slack, which its twin has none of.
            slack = any(term.constraints for term in problem.penalties)
            error = value - solution.objective
            row["wrong"] |= bool((error if slack else abs(error)) > 1e-7 * size or np.isnan(value))
            row["wrong"] |= not judge.violations(mu)[0] <= 1e-8 * max(1, np.abs(mu).max() / 100)
            judge.search(np.append(mu, b))
        excess = max(solution.lower_bound for solution in found) - judge.best
        row["false"] = bool(excess > ROUNDING * max(1, abs(judge.best)))
        return row | {"proved": found[0].status == "optimal", "gap": found[0].gap, "excess": excess}


def _size(judge, problem):
    """What to scale the tolerance by. The judge's own point may be far too poor to tell."""
    if judge.best <= 1:
        return 1.0
    rough = mkl.solve(problem.program, problem.space, tol=1e-3 * min(judge.best, 1e100))
    judge.search(np.append(rough.mu, rough.intercept))
    return max(1.0, min(judge.best, rough.objective))


def summary(results, by):
    for name, part in results.groupby(by):
        yield {by: name, "programs": len(part), "proved, %": f"{100 * part.proved.mean():.1f}"}


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--programs", type=int, default=20_000)
    arguments.add_argument("--first", type=int, default=0, help="the first seed")
    arguments.add_argument("--jobs", type=int, default=-1)
    arguments.add_argument("--csv", help="write a row for each program to this file")
    args = arguments.parse_args()
    seeds = range(args.first, args.first + args.programs)
    results = pd.DataFrame(joblib.Parallel(args.jobs)(map(joblib.delayed(trial), seeds)))
    results["error"] = results.get("error")
    if args.csv:
        results.to_csv(args.csv, index=False)
    for by in ("solver", "loss", "units"):
        show(summary(results, by), f"By {by}")
    failed = results[results.false | results.wrong | results.error.notna()]
    print(
        f"\n{len(results):,} programs: {100 * results.proved.mean():.2f}% proved, "
        f"{results.false.sum()} false bounds, {results.wrong.sum()} wrong points, "
        f"{results.error.notna().sum()} errors. Seeds to look at: {failed.seed.tolist()}"
    )
    sys.exit(1 if len(failed) or results.proved.mean() < 0.95 else 0)


if __name__ == "__main__":
    main()
