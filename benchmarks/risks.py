"""Problems with several risks: `mkl.solve(problem)` against plain cvxpy, and at scale.

Every solve of ours is proved to a gap of 1e-7. The first table is CPU time on one thread.
"""

import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import combinations_with_replacement

import cvxpy as cp
import numpy as np
from grid import tables
from peers import rows, within
from scale import _peak
from threadpoolctl import threadpool_limits

import mkl_cvx as mkl
from common import bank, in_new_process, load, parser, show

LAM = 0.01
L2 = mkl.Program(penalty=mkl.L2(LAM))


@dataclass
class Facts:
    """What the problems know of a table. Working it out is timed for neither side."""

    p: int
    rare: np.ndarray  # which points are of the smallest class
    site: np.ndarray  # 0, 1, 2 in turn
    cluster: np.ndarray  # the thirds of the mean kernel's first principal component
    l2_risk: float
    rare_limit: float

    @classmethod
    def of(cls, K, y):
        space, rare = mkl.KSpace.from_grams(K, y), in_smallest_class(y)
        order = np.linalg.eigh(K.mean(axis=2))[1][:, -1].argsort().argsort()
        site, cluster = np.arange(len(y)) % 3, 3 * order // len(y)
        return cls(K.shape[2], rare, site, cluster, *limits(space, rare))


def in_smallest_class(y):
    classes, counts = np.unique(y, return_counts=True)
    return y == classes[counts.argmin()]


def limits(space, rare):
    """L2's risk; and a limit on the rare class's, halfway from L2's to what it gets alone."""
    plain, part = mkl.solve(L2, space), space.where(rare)
    return plain.risk, (L2.risk(part, plain.mu) + mkl.solve(L2, part).risk) / 2


def both(mask):
    """The pairs of which both points are marked."""
    return lambda i, j: mask[i] & mask[j]


def between(labels, a, b):
    """The pairs with one point labelled a, and one labelled b >= a."""

    def chosen(i, j):
        return (np.minimum(labels[i], labels[j]) == a) & (np.maximum(labels[i], labels[j]) == b)

    return chosen


# Each problem gets risk(x, pairs=None), which is either our atom or the hinge written out.


def budget(risk, facts):
    """The least sum(mu) whose risk is within 0.01 of L2's."""
    mu = cp.Variable(facts.p, nonneg=True)
    return cp.Problem(cp.Minimize(cp.sum(mu)), [risk(mu) <= facts.l2_risk + 0.01])


def limited(risk, facts):
    """L2, under a limit on the risk of the pairs within the smallest class."""
    mu = cp.Variable(facts.p, nonneg=True)
    objective = risk(mu) + LAM / 2 * cp.sum_squares(mu)
    return cp.Problem(cp.Minimize(objective), [risk(mu, both(facts.rare)) <= facts.rare_limit])


def worst(risk, facts):
    """The worst of six groups of pairs: within each of three sites, and between each two."""
    mu = cp.Variable(facts.p, nonneg=True)
    groups = [between(facts.site, a, b) for a, b in combinations_with_replacement(range(3), 2)]
    largest = cp.maximum(*(risk(mu, group) for group in groups))
    return cp.Problem(cp.Minimize(largest + LAM / 2 * cp.sum_squares(mu)))


def tasks(risk, facts):
    """Weights for each of three sites, coupled by the L2,1 norm."""
    M = cp.Variable((3, facts.p), nonneg=True)
    mean = sum(risk(M[t], both(facts.site == t)) for t in range(3)) / 3
    return cp.Problem(cp.Minimize(mean + LAM * cp.sum(cp.norm(M, axis=0))))


def clusters(risk, facts):
    """Weights for each of three clusters. A pair gets the mean of its two points' weights."""
    M = cp.Variable((3, facts.p), nonneg=True)
    every, total = np.triu_indices(len(facts.cluster), 1), 0
    for a, b in combinations_with_replacement(range(3), 2):
        pairs = between(facts.cluster, a, b)
        total += pairs(*every).mean() * risk((M[a] + M[b]) / 2, pairs)
    return cp.Problem(cp.Minimize(total + LAM / 6 * cp.sum_squares(M)))


PROBLEMS = {each.__name__: each for each in (budget, limited, worst, tasks, clusters)}


def atoms(space):
    return lambda x, pairs=None: mkl.risk(space if pairs is None else space.where(pairs), x)


def written_out(K, y):
    A, every = rows(K, y), np.triu_indices(len(y), 1)
    return lambda x, pairs=None: cp.mean(cp.pos(1 - (A if pairs is None else A[pairs(*every)]) @ x))


def race(problem, K, y, facts, args):
    """One problem from Gram matrices: our median seconds, and cvxpy's time over ours."""
    seconds = []
    for _ in range(args.repeats):
        start = time.process_time()
        found = mkl.solve(problem(atoms(mkl.KSpace.from_grams(K, y)), facts))
        seconds.append(time.process_time() - start)
    ours = float(np.median(seconds))
    row = {"seconds": f"{ours:.3f}", "status": found.status, "gap": f"{found.gap:.0e}"}
    if not args.patience:
        return row, None

    def literal():
        plain = problem(written_out(K, y), facts)
        try:
            plain.solve(cp.CLARABEL, max_threads=1)
        except cp.SolverError:
            return "failed"
        return plain.solution.opt_val

    theirs, optimum = within(max(args.patience * ours, 0.5), literal, cpu=True)
    both_solved = isinstance(optimum, float) and found.status == "optimal"
    if both_solved and abs(optimum - found.objective) > 1e-5 * max(1, abs(optimum)):
        raise SystemExit(f"cvxpy found {optimum}, which disagrees with ours:\n{found}")
    mark = {None: "> ", "failed": "failed after "}.get(optimum, "")
    ratio = theirs / ours if found.status == "optimal" else 0.0  # no proof, no credit
    return row | {"speed-up": f"{mark}{ratio:.{int(ratio < 10)}f}"}, ratio


def several(args):
    """Five problems on five tables: our seconds, and plain cvxpy's time over ours."""
    ratios = []
    with threadpool_limits(1):
        for label, K, y in tables(args.data):
            if args.tables and label.split()[0] not in args.tables:
                continue
            facts = Facts.of(K, y)
            for name in args.problems:
                row, ratio = race(PROBLEMS[name], K, y, facts, args)
                ratios.append(ratio)
                yield {"table": label, "problem": name} | row
    if args.patience:
        print(f"\nAgainst cvxpy: worst {min(ratios):.0f}, median at least {np.median(ratios):.0f}.")


def magic(args, n, **options):
    """The space of n points from all over magic, and which of them are of the smaller class."""
    X, y = load("magic", args.data)
    some = np.linspace(0, len(y) - 1, n).astype(int)
    space = mkl.KSpace.from_data(X[some], y[some], bank(), groups=range(n), **options)
    return space, in_smallest_class(y[some])


def large_limit(args):
    return limits(*magic(args, args.points))[1]


def large_run(args, rare_limit, on_cluster):
    """From raw data, L2 alone if there is no limit. It runs in a process of its own."""

    def solve(n, limit, **options):
        space, rare = magic(args, n, memory=args.memory, **options)
        if rare_limit is None:
            return space, mkl.solve(L2, space)
        facts = Facts(space.n_kernels, rare, None, None, None, limit)
        return space, mkl.solve(limited(atoms(space), facts))

    with ExitStack() as stack:
        options = {"n_threads": args.workers}
        if on_cluster:
            from distributed import LocalCluster

            local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
            cluster = LocalCluster(n_workers=args.workers, threads_per_worker=1, **local)
            options = {"client": stack.enter_context(stack.enter_context(cluster).get_client())}
        solve(200, 1.0, tile=50, **options)  # loads the compiled loops in every process
        before, start = _peak(), time.perf_counter()
        space, found = solve(args.points, rare_limit, **options)
        return time.perf_counter() - start, _peak() - before, space.n_pairs, found.status, found.gap


def large(args):
    """Two risks against one, on rows that do not fit in memory. The peak is the caller's."""
    rare_limit = in_new_process(large_limit, args)
    for where in args.on:
        one = None
        for limit in (None, rare_limit):
            seconds, peak, pairs, *end = in_new_process(large_run, args, limit, where == "cluster")
            one = one or seconds
            yield {
                "on": where,
                "pairs": f"{pairs:.2g}",
                "risks": 1 if limit is None else 2,
                "seconds": f"{seconds:.1f}",
                "over one risk": f"{seconds / one:.1f}",
                "peak / memory": f"{peak / args.memory:.2f}",
                "status": end[0],
                "gap": f"{end[1]:.0e}",
            }


TABLES = {"several": several, "large": large}


def main():
    arguments = parser(__doc__)
    add, places = arguments.add_argument, ["threads", "cluster"]
    add("--only", nargs="+", choices=TABLES, default=list(TABLES))
    add("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    add("--tables", nargs="+", choices=["pima", "crx", "ionosphere", "sonar", "binary"])
    add("--repeats", type=int, default=3, help="of each of our solves (3)")
    add(
        "--patience",
        type=float,
        default=100,
        help="stop cvxpy at so many times our time (100); with 0 it is not run",
    )
    add("--points", type=int, default=4473, help="of the large runs (4,473: ten million pairs)")
    add("--memory", type=float, default=2e8, help="the budget of the large runs (2e8)")
    add("--workers", type=int, default=2, help="their threads, or their workers (2)")
    add("--on", nargs="+", choices=places, default=places)
    args = arguments.parse_args()
    warnings.simplefilter("ignore")  # the peer's; ours show in the status
    for name in args.only:
        show(TABLES[name](args), TABLES[name].__doc__)


if __name__ == "__main__":
    main()
