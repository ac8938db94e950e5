"""Variants at the kernel counts that papers use, against plain L2 and against plain cvxpy.

Everything is CPU time on one thread, and every solve of ours is proved to a gap of 1e-7.
"""

import time
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
from optima import HINGE, LOGISTIC, ONE_STAGE_TERMS, SQUARED
from peers import within
from scale import genes
from threadpoolctl import threadpool_limits

import mkl_cvx as mkl
from common import bank, grams, parser, show

L2 = mkl.L2(0.01)


def two_slopes(m):
    return cp.maximum(1 - m, 0.3 * (m - 1))


def variants(p):
    """The grid's programs, for kernels that come in groups of 13."""
    groups = {k: list(range(k, min(k + 13, p))) for k in range(0, p, 13)}
    costs, cap = np.random.default_rng(0).uniform(0.5, 1.5, p), cp.Variable()
    return {
        "simplex": mkl.Program(constraints=mkl.Simplex()),
        "box": mkl.Program(None, L2, mkl.Bounds(upper=0.05)),
        "budget": mkl.Program(None, L2, mkl.Budget(costs, 0.5)),
        "intercept": mkl.Program(None, L2, intercept=True),
        "signed L1": mkl.Program(None, mkl.L1(0.01), nonneg=False),
        "signed L2": mkl.Program(None, L2, nonneg=False),
        "group lasso": mkl.Program(None, mkl.GroupLasso(0.01, groups)),
        "own penalty": mkl.Program(None, lambda mu: 0.01 * cp.norm(mu, 3)),
        "own variable": mkl.Program(None, lambda mu: 0.1 * cap, lambda mu: [mu <= cap]),
        "own kinked loss": mkl.Program(two_slopes, None, mkl.Simplex()),
    }


def coded(name, rows, folder):
    """Some rows of a table, with its categories as integer codes."""
    X = pd.read_csv(folder / f"{name}.csv").iloc[rows]
    y = X.pop("label").to_numpy(str)
    X = X.apply(lambda c: c if c.dtype.kind in "fi" else pd.factorize(c, sort=True)[0])
    return X.loc[:, X.nunique() > 1].to_numpy(float), y


def binary(n, d):
    """Columns of 0 and 1. The label is the first, with a fifth of it flipped."""
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(n, d))
    return X.astype(float), X[:, 0] ^ (rng.random(n) < 0.2)


def tables(folder):
    """The label, the Gram matrices and the classes of each table of the grid."""
    found = {
        "pima": coded("pima", slice(200), folder),
        "crx": coded("more/crx", slice(0, 600, 5), folder),
        "ionosphere": coded("ionosphere", slice(150), folder),
        "sonar": coded("sonar", slice(150), folder),
        "binary": binary(150, 12),
    }
    for name, (X, y) in found.items():
        K = bank(X.shape[1]).fit_transform(X).copy(order="C")
        yield f"{name} {len(y)} x {K.shape[2]}", K, y


def ours(program, build, repeats=3):
    """The median seconds to build a space and prove the optimum, and the solution."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        solution = mkl.solve(program, build())
        seconds.append(time.process_time() - start)
        if solution.status != "optimal":
            raise SystemExit(f"Not proved:\n{solution}")
    return float(np.median(seconds)), solution


def race(program, build, patience, repeats=3):
    """Our seconds and solution; and how many times as long cvxpy takes, up to ``patience``."""
    seconds, solution = ours(program, build, repeats)

    def literal():
        problem = program.to_cvxpy(build())[0]
        try:
            problem.solve(cp.CLARABEL, max_threads=1)
        except cp.SolverError:
            return "failed"
        return problem.solution.opt_val

    theirs, optimum = within(max(patience * seconds, 0.5), literal, cpu=True)
    if isinstance(optimum, float) and optimum < solution.lower_bound - 1e-5 * max(1, optimum):
        raise SystemExit(f"cvxpy found {optimum}, below our bound:\n{solution}")
    mark = {None: "> ", "failed": "failed after "}.get(optimum, "")
    return (
        seconds,
        solution,
        theirs / seconds,
        f"{mark}{theirs / seconds:.{int(theirs < 10 * seconds)}f}",
    )


def grid(args):
    """Plain cvxpy's time over ours, both from Gram matrices."""
    columns, ratios, slower = {}, [], []
    for label, K, y in tables(args.data):
        build = partial(mkl.KSpace.from_grams, K, y)
        plain = ours(mkl.Program(penalty=L2), build, 5)[0]
        columns[label] = {}
        for name, program in variants(K.shape[2]).items():
            seconds, _, ratio, columns[label][name] = race(program, build, args.patience)
            ratios.append(ratio)
            slower.append(seconds / plain)
        print(f"{label}: plain L2 takes {plain:.3f} s.", flush=True)
    for name in variants(1):
        yield {"variant": name} | {label: column[name] for label, column in columns.items()}
    print(f"\nOur time over plain L2's: worst {max(slower):.1f}, median {np.median(slower):.1f}.")
    print(f"Against cvxpy: worst {min(ratios):.0f}, median at least {np.median(ratios):.0f}.")


def few_rows(args):
    """Few rows and hundreds of kernels: cvxpy's time over ours."""
    K, y = grams("sonar", 208, True, args.data)
    some = slice(None, None, 7)
    spaces = {
        "270 triplets x 300": lambda: mkl.KSpace.from_grams(K[some, some, :300], y[some]).triplets(
            3
        ),
        "45 pairs x 793": lambda: mkl.KSpace.from_grams(K[::21, ::21], y[::21]),
    }
    for label, build in spaces.items():
        space, row = build(), {"rows": label}
        for name, program in variants(space.n_kernels).items():
            usable = space.sweeps.has_signs or not program.intercept
            row[name] = race(program, lambda s=space: s, args.patience)[3] if usable else ""
        yield row


def thousands(_):
    """100 points x 4,000 linear kernels, from raw data."""
    build, plain = partial(mkl.KSpace.from_data, *genes(4000)), None
    programs = {"L2": mkl.Program(penalty=L2)} | variants(4000)
    for name in ("L2", "simplex", "box", "budget", "group lasso"):
        seconds, solution = ours(programs[name], build, 1)
        plain = plain or seconds
        yield {
            "program": name,
            "in use": f"{np.count_nonzero(solution.mu):,}",
            "seconds": f"{seconds:.1f}",
            "over L2": f"{seconds / plain:.1f}",
        }


def thirteen(args):
    """Plain programs on 13 kernels: cvxpy's time over ours."""
    found = {name: coded(name, slice(600), args.data) for name in ("pima", "german", "more/wdbc")}
    found |= {"more/tic-tac-toe": coded("more/tic-tac-toe", slice(None, None, 2), args.data)}
    for name, (X, y) in (found | {"binary": binary(500, 6)}).items():
        build = partial(mkl.KSpace.from_grams, bank().fit_transform(X).copy(order="C"), y)
        row = {"table": f"{name.removeprefix('more/')} {len(y)} x 13"}
        for penalty in (L2, mkl.L1(0.01)):
            seconds, _, _, text = race(mkl.Program(penalty=penalty), build, 4 * args.patience, 9)
            name = type(penalty).__name__
            row |= {f"{name}, s": f"{seconds:.3f}", f"{name}, speed-up": text}
        yield row


def points(args):
    """One-stage MKL from Gram matrices: the literal program's time over ours."""
    for spec in [("sonar", 208, False), ("pima", 300, False)]:
        K, y = grams(*spec, args.data)
        for loss, C in (HINGE, SQUARED, LOGISTIC):
            row = {"table": f"{spec[0]} {spec[1]} x 13", "loss": type(loss).__name__}
            for name, terms in ONE_STAGE_TERMS.items():
                build = partial(mkl.PointSpace.from_grams, K, y, C=C)
                row[name] = race(mkl.Program(loss, *terms), build, args.patience)[3]
            yield row
    build = partial(mkl.PointSpace.from_grams, *grams("sonar", 208, True, args.data))
    seconds = ours(mkl.Program(constraints=mkl.Simplex()), build)[0]
    print(f"\nSimpleMKL on sonar 208 x 793: {seconds:.2f} s.")
    build = partial(mkl.PointSpace.from_grams, *grams("pima", 400, False, args.data))
    hinge, own = (ours(mkl.Program(f, None, mkl.Simplex()), build)[0] for f in (None, two_slopes))
    print(f"On pima 400 x 13: {hinge:.3f} s for the hinge, {own:.3f} s for an own kinked loss.")


def tails(args):
    """CVaR with L2(0.01) on the 19,900 pairs of pima 200 x 13: cvxpy's time over ours."""
    build = partial(mkl.KSpace.from_grams, *grams("pima", 200, False, args.data))
    for level in (0.95, 0.9, 0.5):
        seconds, _, _, text = race(mkl.Program(mkl.CVaR(level), L2), build, args.patience)
        yield {"level": level, "seconds": f"{seconds:.3f}", "speed-up": text}


TABLES = {each.__name__: each for each in (grid, few_rows, thousands, thirteen, points, tails)}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    arguments.add_argument(
        "--patience", type=float, default=100, help="stop cvxpy at so many times our time (100)"
    )
    args = arguments.parse_args()
    warnings.simplefilter("ignore")  # the peer's, and ours of a CVaR whose optimum is 0
    with threadpool_limits(1):
        for name in args.only:
            show(TABLES[name](args), TABLES[name].__doc__)


if __name__ == "__main__":
    main()
