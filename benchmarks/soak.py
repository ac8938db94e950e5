"""Try to refute the bounds of random problems, with points found without the package.

Of every ten seeds, five are programs on pairs, two are programs on points (one-stage MKL), and
three are cvxpy problems with several risks.
"""

import argparse
import json
import os
import sys
import time
import warnings
from pathlib import Path

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
from soak_problems import Problem

import mkl_cvx as mkl
from common import show
from soak_cases import Numeric, case, features, mean_of_worst, row_signs, solved

KINDS = ["pairs"] * 5 + ["points"] * 2 + ["risks"] * 3
# A bound is false if it exceeds a feasible objective by this much, as a share of `size_of` it.
ROUNDING = 1e-9
STEPS = np.concatenate([sign * np.geomspace(1e-6, 1e3, 19) for sign in (1, -1)])


class Judge:
    """The objective of a case in NumPy, and the least value of it that can be found."""

    def __init__(self, case):
        self.case, self.best, self.point = case, np.inf, np.zeros(len(case.units) + 1)

    def penalties(self, mu):
        return sum(term.twin(Numeric, mu) for term in self.case.penalties)

    def violations(self, mu):
        amounts = [term.twin(Numeric, mu) for term in self.case.constraints]
        amounts += [term.violation(mu) for term in self.case.penalties if term.violation]
        amounts += [-mu.min(axis=0)] if self.case.program.nonneg else []
        return np.max([np.zeros(mu.shape[1]), *amounts], axis=0)

    def offer(self, points):
        """Repair some columns (mu, b), and keep the best that is feasible with no tolerance."""
        mu = np.maximum(points[:-1], 0) if self.case.program.nonneg else points[:-1]
        for term in self.case.constraints + self.case.penalties:
            mu = term.repair(mu)
        values = self.objectives(mu, points[-1])
        values[~((self.violations(mu) == 0) & np.isfinite(values))] = np.inf
        if values[k := np.argmin(values)] < self.best:
            self.best, self.point = values[k], np.append(mu[:, k], points[-1, k])

    def literal(self):
        """Offer plain cvxpy's point."""
        problem, mu = self.case.program.to_cvxpy(self.case.space)
        if solved(problem):
            b = problem.var_dict.get("intercept")
            self.offer(np.append(mu.value, 0.0 if b is None else b.value)[:, None])


class PairJudge(Judge):
    """It has the rows, and searches around the points that it is given."""

    def __init__(self, case):
        super().__init__(case)
        space = case.space
        (self.A, self.c), self.offsets = space.rows(), space.offsets()
        self.signs = row_signs(space) if case.program.intercept else np.zeros(len(self.c))

    def objectives(self, mu, b):
        margins = self.A @ mu + self.offsets[:, None] + np.outer(self.signs, b)
        losses = self.case.loss.twin(Numeric, margins)
        return self.penalties(mu) + mean_of_worst(losses, self.c, self.case.level)

    def value(self, solution):
        return self.objectives(solution.mu[:, None], [solution.intercept])[0]

    def by_hand(self):
        """In cvxpy, with each kernel in units of 1."""
        case, p = self.case, len(self.case.units)
        self.offer(np.column_stack([np.zeros(p + 1), np.ones(p + 1)]))
        if case.facts["units"] == "one" or p > 100 or any(t.violation for t in case.penalties):
            return  # the literal program has said all that this one would
        nu, b, t = cp.Variable(p, nonneg=case.program.nonneg), cp.Variable(), cp.Variable()
        mu = cp.multiply(1 / case.units, nu)
        losses = case.loss.twin(cp, self.A / case.units @ nu + self.offsets + self.signs * b)
        objective = t + self.c @ cp.pos(losses - t) / case.level if case.level else self.c @ losses
        objective += sum(term.twin(cp, mu) for term in case.penalties)
        limits = [term.twin(cp, mu) <= 0 for term in case.constraints]
        if solved(cp.Problem(cp.Minimize(objective), limits)):
            self.offer(np.append(mu.value, b.value)[:, None])

    def search(self, point):
        """Along some kernels, in their own units and in their weights', and along the point."""
        some = np.eye(len(point))[:, :: 1 + len(point) // 10]
        moves = [
            some / np.append(self.case.units, 1)[:, None],
            some * point[:, None],
            point[:, None],
        ]
        self.offer(point[:, None] + np.kron(np.hstack(moves), np.append(STEPS, 0)))


class PointJudge(Judge):
    """At any weights, it fits the machines on explicit features."""

    def machines(self, squares, values, x=Numeric):
        signs, offsets, costs = self.case.machines
        margins = [
            x.multiply(s, values[:, c : c + 1] if x is Numeric else values[:, c])
            for c, s in enumerate(signs.T)
        ]
        shift = offsets[:, None] if x is Numeric else offsets
        return squares / 2 + sum(costs @ self.case.loss.twin(x, m + shift) for m in margins)

    def objectives(self, mu, _):
        n, count = self.case.machines[0].shape
        w, b = cp.Variable((n, count)), cp.Variable((1, count))
        K, values = self.case.K @ mu[:, 0], cp.Variable((n, count))
        link = (fitted := features(K) @ w + np.ones((n, 1)) @ b) == values
        objective = self.machines(cp.sum_squares(w), values, cp)
        if not solved(cp.Problem(cp.Minimize(objective), [link])):
            return np.array([np.inf])
        # The features give K only to rounding, which moves the value by the coefficients squared.
        rounding = np.finfo(float).eps * np.trace(K) * np.sum(link.dual_value**2)
        return self.penalties(mu) + self.machines(np.sum(w.value**2), fitted.value) + rounding

    def value(self, solution):
        f = self.case.K.astype(np.longdouble) @ solution.mu @ solution.coefficients
        risk = self.machines(np.sum(f * solution.coefficients), f + solution.biases)
        return float((self.penalties(solution.mu[:, None]) + risk)[0])

    def by_hand(self):
        self.offer(np.ones((len(self.point), 1)))

    def search(self, point):
        self.offer(point[:, None])


def judge_of(case):
    """A judge that has done its own solving, and the objective at plain cvxpy's point."""
    judge = (PairJudge if case.machines is None else PointJudge)(case)
    judge.literal()
    plain = judge.best
    judge.by_hand()
    judge.search(judge.point)
    return judge, plain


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
    special = program.constraints or program.intercept or case.level or case.machines
    plain = not (special or "own" in str(case.facts.values()))
    if plain and (program.nonneg or "Prior" not in case.facts["penalty"]):
        batch = (None, 20)[seed % 2]
        yield mkl.solve(program, space, "subgradient", tol, max_iter=200, batch_size=batch)
    elif case.machines and "own" not in case.facts["loss"] and seed % 3 == 0:
        yield mkl.solve(program, space, "subgradient", tol, max_iter=5)
    elif not case.machines and seed % 20 == 0:
        yield mkl.solve(program, space, "primal_dual", tol, max_iter=2)


def size_of(objective, on_points):
    """What errors are measured against. On points, the tolerance is relative."""
    return max(abs(objective), 0 if on_points else 1)


def program_trial(seed, row):
    """Solve one program and judge every solution."""
    problem = case(seed, on_points := row["kind"] == "points")
    row |= problem.facts
    judge, plain = judge_of(problem)
    found = list(solutions(problem, seed, tolerance(judge, problem)))
    for solution in found:
        mu, error = solution.mu[:, None], judge.value(solution) - solution.objective
        # A variable of the user's own may be left with slack, which its twin has none of.
        slack = any(term.constraints for term in problem.penalties)
        allowed = max(1e-7 * size_of(solution.objective, on_points), on_points * solution.gap)
        row["wrong"] |= bool((error if slack else abs(error)) > allowed)
        row["wrong"] |= bool(np.isnan(error) and solution.objective < np.inf)
        row["wrong"] |= not judge.violations(mu)[0] <= 1e-8 * max(1, np.abs(mu).max() / 100)
        judge.search(np.append(mu, solution.intercept))
    excess = max(solution.lower_bound for solution in found) - judge.best
    row["excess"] = excess / size_of(judge.best, on_points)
    row["worse"] = bool(found[0].objective > plain + 1.01e-7 * max(1, abs(plain)))
    return found[0]


def risks_trial(seed, row):
    """Solve one problem with several risks, to the end and with an early stop."""
    problem = Problem(seed)
    row |= problem.facts | {"solver": "direct" if seed % 70 < 10 else "auto"}
    sign, on_points = -1 if problem.maximize else 1, row["rows"] == "with points"

    def judged(values):
        """The objective to minimise, and the most by which a constraint is broken."""
        stated = problem.at(values)[0]
        excesses = [np.max(constraint.expr.value) for constraint in stated.constraints]
        return sign * float(stated.objective.value), max([0.0, *excesses])

    def least_near(values):
        """The objective at the first point on the way to the anchor that is exactly feasible."""
        for t in (0, 1e-9, 1e-7, 1e-5, 1e-3, 1):
            mixed = [v + t * (a - v) for v, a in zip(values, problem.anchor, strict=True)]
            if (found := judged(mixed))[1] == 0:
                break
        return found[0]

    written, variables = problem.by_hand()
    plain = least_near([v.value for v in variables] if solved(written) else problem.anchor)
    best, bound, found = plain, -np.inf, []
    tol = 1e-7 * (1 if on_points else max(1, min(abs(plain), 1e300)))
    for max_iter in (None, 2)[: 1 + (seed % 40 < 10)]:
        ours, variables = problem.with_atoms()
        found.append(end := mkl.solve(ours, solver=row["solver"], tol=tol, max_iter=max_iter))
        last = -end.upper_bound if problem.maximize else end.lower_bound
        bound = max([bound, last, *sign * end.history[:, 3]])  # `last` is capped at the objective
        row["wrong"] |= end.status == "unbounded"
        if np.isfinite(end.objective):
            value, violation = judged(values := [v.value for v in variables])
            allowed = (1e-5 if on_points else 1e-8) * max(1, abs(value), *problem.limits)
            row["wrong"] |= not max(abs(value - sign * end.objective), violation) <= allowed
            best = min(best, least_near(values))
    row["excess"] = (bound - best) / size_of(best, False)
    row["worse"] = bool(sign * found[0].objective > plain + 1.01e-7 * size_of(plain, False))
    return found[0]


def trial(seed):
    """What became of the problem of one seed."""
    row = {"seed": seed, "kind": KINDS[seed % len(KINDS)]}
    row |= dict.fromkeys(("proved", "false", "wrong", "worse"), False)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        start = time.process_time()
        try:
            found = (risks_trial if row["kind"] == "risks" else program_trial)(seed, row)
        except Exception as error:
            caught = isinstance(error, mkl.errors.FalseBoundError)
            return row | {"false": caught, "error": f"{type(error).__name__}: {error}"}
    return row | {
        "proved": found.status == "optimal",
        "false": bool(row["excess"] > ROUNDING),
        "ran": found.solver,
        "gap": found.gap,
        "seconds": time.process_time() - start,
    }


def tolerance(judge, problem):
    """1e-7 of the objective or of 1. The judge's own point may be far too poor to tell."""
    if judge.best <= 1 or problem.machines:
        return 1e-7
    rough = mkl.solve(problem.program, problem.space, tol=1e-3 * min(judge.best, 1e100))
    judge.search(np.append(rough.mu, rough.intercept))
    return 1e-7 * max(1.0, min(judge.best, rough.objective, 1e300))


def summary(results, by):
    for name, part in results.groupby(by):
        yield {
            by: name,
            "problems": len(part),
            "proved, %": f"{100 * part.proved.mean():.1f}",
            "direct after newton, %": f"{100 * part.fell_back.mean():.1f}",
        }


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument(
        "--seeds", type=int, nargs=2, default=(0, 20_000), metavar=("FROM", "TO")
    )
    arguments.add_argument("--kind", choices=sorted(set(KINDS)), help="only the seeds of one kind")
    arguments.add_argument("--jobs", type=int, default=-1)
    arguments.add_argument("--log", type=Path, help="keep a line for each seed here, and resume")
    args = arguments.parse_args()
    lines = args.log.read_text().splitlines() if args.log and args.log.exists() else []
    rows = {row["seed"]: row for row in map(json.loads, lines)}
    seeds = [seed for seed in range(*args.seeds) if args.kind in (None, KINDS[seed % len(KINDS)])]
    jobs = (joblib.delayed(trial)(seed) for seed in seeds if seed not in rows)
    with open(args.log or os.devnull, "a", buffering=1) as log:
        for row in joblib.Parallel(args.jobs, return_as="generator_unordered")(jobs):
            rows[row["seed"]] = row
            print(json.dumps(row, default=lambda value: value.item()), file=log)
    results = pd.DataFrame([rows[seed] for seed in seeds])
    results["error"] = results.get("error")
    results["fell_back"] = results.ran.str.contains("+ direct", regex=False, na=False)
    for by in ("kind", "solver", "loss", "rows", "size", "units", "C", "layout", "shape"):
        if by in results:
            show(summary(results, by), f"By {by}")
    failed = results[results.false | results.wrong | results.worse | results.error.notna()]
    print(
        f"\n{len(results):,} problems: {100 * results.proved.mean():.2f}% proved, "
        f"{100 * results.fell_back.mean():.2f}% ran direct after newton, "
        f"{results.false.sum()} false bounds, {results.wrong.sum()} wrong points, "
        f"{results.worse.sum()} worse than plain cvxpy, {results.error.notna().sum()} errors.\n"
        f"Seeds that failed: {failed.seed.tolist()}\n"
        f"Seeds not proved: {results.seed[~results.proved].tolist()}"
    )
    sys.exit(1 if len(failed) or results.proved.mean() < 0.995 else 0)


if __name__ == "__main__":
    main()
