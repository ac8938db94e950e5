"""Every speed and memory figure of docs/performance.md, as ratios within this run."""

import subprocess
import sys
import time
import warnings

import cvxpy as cp
import numpy as np
import peers
import scale
from sklearn.datasets import load_breast_cancer

import mkl_cvx as mkl
from common import bank, grams, in_new_process, load, parser, show

PENALTIES = {"L2": mkl.L2, "L1": mkl.L1}
SMALL = [("pima", 200, True), ("pima", 768, False)]
LARGER = [("pima", 768, True), ("sonar", 208, True)]


def timed(function, repeats=1):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def from_grams(program, K, y, repeats=5):
    seconds, solution = timed(lambda: mkl.solve(program, mkl.KSpace.from_grams(K, y)), repeats)
    assert solution.status == "optimal"
    return seconds, solution


def workloads(specs, args):
    for name, n, singles in specs:
        K, y = grams(name, n, singles, args.data)
        yield f"{name} {n} x {K.shape[2]}", K, y


def race(label, penalty, lam, A, ours, peer):
    (seconds, solution), (peer_seconds, mu) = ours, peer
    excess = None if mu is None else peers.objective(A, mu, penalty, lam) - solution.lower_bound
    return {
        "workload": label,
        "program": f"{penalty}, {lam:g}",
        "auto, s": f"{seconds:.3f}",
        "our gap": f"{solution.gap:.0e}",
        "peer, s": f"{peer_seconds:.2f}",
        "peer's excess": "no answer" if excess is None else f"{excess:.0e}",
        "ratio": f"{'> ' if excess is None or excess > 1e-6 else ''}{peer_seconds / seconds:.1f}",
    }


def against_cvxpy(args):
    """Against hand-written cvxpy + Clarabel, both from Gram matrices."""
    for label, K, y in workloads(SMALL, args):
        for penalty, term in PENALTIES.items():
            ours = from_grams(mkl.Program(penalty=term(0.01)), K, y)
            yield race(
                label,
                penalty,
                0.01,
                peers.rows(K, y),
                ours,
                peers.hand_written(K, y, penalty, 0.01),
            )


def against_peers(args):
    """Against ReHLine (L2) and HiGHS (L1), which are handed their rows ready built."""
    for label, K, y in workloads(SMALL + LARGER, args):
        A = peers.rows(K, y)
        for lam in (1e-2, 1e-4):
            ours = from_grams(mkl.Program(penalty=mkl.L2(lam)), K, y, 3)
            yield race(
                label, "L2", lam, A, ours, peers.rehline(A, lam, ours[1].lower_bound, args.timeout)
            )
            ours = from_grams(mkl.Program(penalty=mkl.L1(lam)), K, y, 3)
            yield race(label, "L1", lam, A, ours, peers.highs(A, lam, args.timeout))


def out_of_core(args):
    """All pairs of magic x 13 kernels, from raw data, against one bare sweep."""
    n = len(load("magic", args.data)[1])
    # Two-core timings vary a lot on a shared machine, so repeated runs report their best.
    bare = [
        min(in_new_process(scale.bare_sweep, args.data, n, compiled) for _ in range(3))
        for compiled in (True, False)
    ]
    print(f"\nOne bare sweep: {bare[0]:.2f} s compiled, {bare[1]:.2f} s in NumPy.")
    jobs = [(size, term(0.01), True) for size in (n, n // 10) for term in PENALTIES.values()]
    jobs += [(n, mkl.L1(lam), True) for lam in (1e-4, 1e-6)]
    jobs += [(n, term(0.01), False) for term in PENALTIES.values()]
    for size, penalty, compiled in jobs:
        runs = [
            in_new_process(scale.solve, args.data, size, penalty, compiled)
            for _ in range(1 + compiled)
        ]
        (seconds, solution, _), peak = (
            min(runs, key=lambda run: run[0]),
            max(run[2] for run in runs),
        )
        yield {
            "rows": f"{size:,}" + ("" if compiled else ", NumPy only"),
            "program": f"{type(penalty).__name__}, {penalty.lam:g}",
            "seconds": f"{seconds:.2f}",
            "gap": f"{solution.gap:.0e}",
            "peak, MB": f"{peak / 1e6:.0f}",
            "ns a pair": f"{1e9 * seconds / solution.pairs.n_pairs:.0f}",
            "compiled sweeps": f"{seconds / bare[0]:.1f}" if size == n and compiled else "",
            "NumPy sweeps": f"{seconds / bare[1]:.1f}" if size == n else "",
        }


def phases(args):
    """Where the time goes for L2 at lam = 0.01, in % of the whole."""
    program = mkl.Program(penalty=mkl.L2(0.01))
    runs = [(label, *from_grams(program, K, y)) for label, K, y in workloads(SMALL + LARGER, args)]
    n = len(load("magic", args.data)[1])
    runs.append(("magic", *in_new_process(scale.solve, args.data, n, program.penalty)[:2]))
    for label, seconds, solution in runs:
        parts = {
            key: solution.timings.get(key, 0) for key in ("pilot", "sweeps", "newton", "clarabel")
        }
        parts = {"checking or centring": seconds - solution.seconds} | parts
        yield {"workload": label} | {
            key: f"{100 * part / sum(parts.values()):.0f}" for key, part in parts.items()
        }


def variants(args):
    """The fast path against direct on pima 768 x 13."""
    space = mkl.KSpace.from_grams(*grams("pima", 768, False, args.data))
    L2 = mkl.L2(0.01)
    programs = {
        "own penalty, 0.01 norm(mu, 3)": mkl.Program(penalty=lambda mu: 0.01 * cp.norm(mu, 3)),
        "own constraint, sum(mu) = 1": mkl.Program(
            penalty=L2, constraints=lambda mu: [cp.sum(mu) == 1]
        ),
        "hinge, margin 0.5": mkl.Program(mkl.Hinge(0.5), L2),
        "squared hinge": mkl.Program(mkl.SquaredHinge(), L2),
        "logistic": mkl.Program(mkl.Logistic(), L2),
        "squared": mkl.Program(mkl.Squared(), L2),
    }
    for label, program in programs.items():
        fast, direct = (mkl.solve(program, space, solver) for solver in ("auto", "direct"))
        yield {
            "variant": label,
            "auto, s": f"{fast.seconds:.3f}",
            "our gap": f"{fast.gap:.0e}",
            "direct, s": f"{direct.seconds:.1f}",
            "direct minus auto": f"{direct.objective - fast.objective:.0e}",
            "ratio": f"{direct.seconds / fast.seconds:.0f}",
        }


def paths(args):
    """Twenty certified points against one cold solve at lam = 0.01, both from Gram matrices."""
    for label, K, y in workloads(SMALL + LARGER[:1], args):
        for name, term in PENALTIES.items():
            program = mkl.Program(penalty=term(0.01))
            cold, _ = from_grams(program, K, y)
            seconds, path = timed(
                lambda p=program, K=K, y=y: mkl.solve_path(p, mkl.KSpace.from_grams(K, y)), 5
            )
            yield {
                "workload": label,
                "penalty": name,
                "path, s": f"{seconds:.2f}",
                "largest gap": f"{max(s.gap for s in path):.0e}",
                "cold solves": f"{seconds / cold:.1f}",
            }


def other_jobs(args):
    """Other jobs, in seconds."""
    program = mkl.Program(penalty=mkl.L2(0.01))
    pima = mkl.KSpace.from_grams(*grams("pima", 500, False, args.data))
    X, y = load("magic", args.data)
    chosen = np.linspace(0, len(y) - 1, 2000).astype(int)
    magic = mkl.KSpace.from_data(X[chosen], y[chosen], bank())
    sonar, million = load("sonar", args.data), np.random.default_rng(0).normal(size=(10**6, 10))
    jobs = {
        "lifted, pima 500 x 13": lambda: mkl.solve_weighted(program, pima, "lifted"),
        "alternating, magic 2,000 x 13": lambda: mkl.solve_weighted(program, magic),
        "10,000 pairs drawn from a million points": lambda: mkl.KSpace.from_data(
            million, million[:, 0] > 0, bank()
        ).sample(10_000),
        "MKLClassifier().fit, breast cancer": lambda: mkl.MKLClassifier().fit(
            *load_breast_cancer(return_X_y=True)
        ),
        "one-stage MKL to a gap of 0.01, sonar 208 x 793": lambda: mkl.MKLClassifier(
            bank(60), "simplemkl", C=100
        ).fit(*sonar),
        "mkl-cvx --help": lambda: subprocess.run(
            [sys.executable, "-m", "mkl_cvx", "--help"], capture_output=True, check=True
        ),
    }
    for label, job in jobs.items():
        yield {"job": label, "seconds": f"{timed(job)[0]:.2f}"}


TABLES = {
    t.__name__: t
    for t in (against_cvxpy, against_peers, out_of_core, phases, variants, paths, other_jobs)
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    arguments.add_argument("--timeout", type=float, default=20, help="seconds for a peer (20)")
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", module="rehline")  # it is stopped early on purpose
    for name in args.only:
        show(TABLES[name](args), TABLES[name].__doc__)


if __name__ == "__main__":
    main()
