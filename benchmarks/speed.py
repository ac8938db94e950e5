"""Speed and memory against peers, at scale and under limits, as ratios within this run."""

import subprocess
import sys
import time
import warnings

import cvxpy as cp
import numpy as np
import peers
import scale

import mkl_cvx as mkl
from common import bank, grams, in_new_process, load, parser, show

PENALTIES = {"L2": mkl.L2, "L1": mkl.L1}
SMALL = [("pima", 200, True), ("pima", 768, False)]
LARGER = [("pima", 768, True), ("sonar", 208, True)]
L2 = mkl.L2(0.01)


def huber(m):
    return cp.huber(cp.pos(1 - m), 0.5)


OWN_LOSSES = {
    "pos(1 - m)": lambda m: cp.pos(1 - m),
    "huber(pos(1 - m), 0.5)": huber,
    "max(1 - m, 0.3 (m - 1))": lambda m: cp.maximum(1 - m, 0.3 * (m - 1)),
    "exp(-m)": lambda m: cp.exp(-m),
    "pos(1 - m)^1.5": lambda m: cp.power(cp.pos(1 - m), 1.5),
}


def timed(function, repeats=1):
    """The median seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def from_grams(program, K, y, repeats=9):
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
        "speed-up": "> " * bool(excess is None or excess > 1e-6) + f"{peer_seconds / seconds:.1f}",
    }


def against_peers(args):
    """Against ReHLine (L2) and HiGHS (L1), which are handed their rows ready built."""
    for number, (label, K, y) in enumerate(workloads(SMALL + LARGER, args)):
        A, small = peers.rows(K, y), number < len(SMALL)
        for lam in (1e-2, 1e-4) if small else (1e-2,):
            ours = from_grams(mkl.Program(penalty=mkl.L2(lam)), K, y, 9 if small else 3)
            peer = peers.rehline(A, lam, ours[1].lower_bound, args.timeout)
            yield race(label, "L2", lam, A, ours, peer)
        if small:
            ours = from_grams(mkl.Program(penalty=mkl.L1(0.01)), K, y)
            yield race(label, "L1", 0.01, A, ours, peers.highs(A, 0.01, args.timeout))


def wide(_):
    """100 points with a linear kernel for each feature, from raw data, at lam = 0.01."""
    for p, correlated in [(4000, False), (4000, True), (20_000, False)]:
        for name, term in PENALTIES.items():
            program = mkl.Program(penalty=term(0.01))
            run, one_pass = in_new_process(scale.wide, program, p, correlated)
            yield {
                "kernels": f"{p:,}" + ", correlated" * correlated,
                "penalty": name,
                "in use": f"{run.used:,}",
                "seconds": f"{run.seconds:.1f}",
                "gap": f"{run.gap:.0e}",
                "passes": f"{run.seconds / one_pass:.0f}",
                "peak / memory": f"{(run.peak - run.before) / 1e9:.2f}",
            }


def limits(_):
    """The same data with memory=2e8 and time_limit=5."""
    programs = [
        (2000, "L2", mkl.Program(penalty=L2)),
        (10_000, "L2", mkl.Program(penalty=L2)),
        (10_000, "L1, Simplex(30)", mkl.Program(None, mkl.L1(0.01), mkl.Simplex(30))),
        (20_000, "logistic, L2", mkl.Program(mkl.Logistic(), L2)),
    ]
    for p, label, program in programs:
        run, wait = in_new_process(scale.limited, program, p, 2e8, 5, (0.4, 1.0, 2.5))
        yield {
            "kernels": f"{p:,}",
            "program": label,
            "status": run.status,
            "gap": f"{run.gap:.0e}",
            "solve, s": f"{run.solving:.2f}",
            "peak / memory": f"{(run.peak - run.before) / 2e8:.2f}",
            "Ctrl-C, s": "done before" if wait is None else f"{wait:.2f}",
        }


def out_of_core(args):
    """All pairs of magic x 13 kernels, from raw data, against one bare sweep."""
    bare = in_new_process(scale.bare_sweep, args.data)
    # Two-core timings vary a lot on a shared machine, so the main jobs report their best of two.
    programs = {
        "hinge, L2(0.01)": (mkl.Program(penalty=L2), 2),
        "hinge, L1(0.01)": (mkl.Program(penalty=mkl.L1(0.01)), 2),
        "hinge, L1(1e-6)": (mkl.Program(penalty=mkl.L1(1e-6)), 1),
        "own loss huber(pos(1 - m), 0.5), L2(0.01)": (mkl.Program(huber, L2), 1),
    }
    for label, (program, repeats) in programs.items():
        runs = [in_new_process(scale.magic, args.data, program) for _ in range(repeats)]
        seconds = min(run.seconds for run in runs)
        yield {
            "program": label,
            "seconds": f"{seconds:.2f}",
            "gap": f"{max(run.gap for run in runs):.0e}",
            "peak, MB": f"{max(run.peak for run in runs) / 1e6:.0f}",
            "bare sweep, s": f"{bare:.2f}",
            "bare sweeps": f"{seconds / bare:.1f}",
        }


def against_hinge(programs, build, repeats):
    """Each program's seconds, gap, and time over that of the first, with the space's building."""
    first = None
    for label, program in programs.items():
        seconds, solution = timed(lambda p=program: mkl.solve(p, build()), repeats)
        first = first or seconds
        yield label, f"{seconds:.3f}", f"{solution.gap:.0e}", f"{seconds / first:.1f}"


def own_losses(args):
    """Losses written as cvxpy functions, against the built-in hinge, with L2(0.01)."""
    losses = {"built-in hinge": mkl.Hinge()} | OWN_LOSSES
    programs = {label: mkl.Program(loss, L2) for label, loss in losses.items()}
    pima, spambase = grams("pima", 768, False, args.data), load("spambase", args.data)
    for workload, build, repeats in [
        ("pima 768 x 13", lambda: mkl.KSpace.from_grams(*pima), 3),
        (
            "spambase 4,597 x 13",
            lambda: mkl.KSpace.from_data(*spambase, bank(), groups=range(4597)),
            1,
        ),
    ]:
        for row in against_hinge(programs, build, repeats):
            columns = ("workload", "loss", "seconds", "gap", "hinges")
            yield dict(zip(columns, (workload, *row), strict=True))


def paths(args):
    """Twenty certified points against one cold solve at lam = 0.01, both from Gram matrices."""
    for label, K, y in workloads(SMALL, args):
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
    million = np.random.default_rng(0).normal(size=(10**6, 10))
    jobs = {
        "lifted, pima 500 x 13": lambda: mkl.solve_weighted(program, pima, "lifted"),
        "alternating, magic 2,000 x 13": lambda: mkl.solve_weighted(program, magic),
        "10,000 pairs drawn from a million points": lambda: mkl.KSpace.from_data(
            million, million[:, 0] > 0, bank()
        ).sample(10_000),
        "mkl-cvx --help": lambda: subprocess.run(
            [sys.executable, "-m", "mkl_cvx", "--help"], capture_output=True, check=True
        ),
    }
    for label, job in jobs.items():
        yield {"job": label, "seconds": f"{timed(job)[0]:.2f}"}


TABLES = {
    table.__name__: table
    for table in (
        against_peers,
        wide,
        limits,
        out_of_core,
        own_losses,
        paths,
        other_jobs,
    )
}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    arguments.add_argument(
        "--timeout",
        type=float,
        default=10,
        help="seconds for a peer (10)",
    )
    args = arguments.parse_args()
    warnings.filterwarnings("ignore", module="rehline")  # it is stopped early on purpose
    for name in args.only:
        show(TABLES[name](args), TABLES[name].__doc__)


if __name__ == "__main__":
    main()
