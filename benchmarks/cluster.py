"""A local Dask cluster against threads, and the projection in docs/cluster.md."""

import math
import os
import signal
import threading
import time
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
from distributed import LocalCluster

import mkl_cvx as mkl
from common import bank, load, parser, show
from mkl_cvx.execution.cluster import Cluster

PROGRAM = mkl.Program(penalty=mkl.L2(0.01))
PROJECTED_PAIRS, PROJECTED_WORKERS = 1e11, 100


@dataclass
class Run:
    """A solve from raw data. The solver's sweeps on a cluster leave out centring."""

    solution: mkl.Solution
    seconds: float
    sent: int
    received: int
    sweeps: list  # the seconds of each, and this process's CPU seconds in it

    def row(self, data, where, against=None):
        """A row of the table of runs."""
        return {
            "data": data,
            "pairs": f"{self.solution.pairs.n_pairs:.2g}",
            "on": where,
            "seconds": f"{self.seconds:.1f}",
            "against threads": f"{self.seconds / against.seconds:.2f}" if against else "",
            "objective": f"{self.solution.objective:.8f}",
            "gap": f"{self.solution.gap:.0e}",
            "solver's sweeps": len(self.sweeps) or "",
            "sent, MB": f"{self.sent / 1e6:.1f}" if self.sent else "",
            "received, MB": f"{self.received / 1e6:.0f}" if self.sent else "",
        }


def run(X, y, **limits):
    sweeps, untimed = [], Cluster.map

    def timed(*arguments):
        wall, cpu = time.perf_counter(), time.process_time()
        yield from untimed(*arguments)
        sweeps.append((time.perf_counter() - wall, time.process_time() - cpu))

    start = time.perf_counter()
    space = mkl.KSpace.from_data(X, y, bank(), groups=range(len(y)), **limits)
    with patch.object(Cluster, "map", timed):
        solution = mkl.solve(PROGRAM, space)
    link = space.sweeps.resources.client
    moved = (link.bytes_sent, link.bytes_received) if link else (0, 0)
    return Run(solution, time.perf_counter() - start, *moved, sweeps)


def resampled(X, y, n):
    """Random points of the data, each moved by a tenth of a standard deviation."""
    rng = np.random.default_rng(0)
    chosen = rng.integers(len(y), size=n)
    return X[chosen] + 0.1 * X.std(axis=0) * rng.normal(size=(n, X.shape[1])), y[chosen]


def runs(args, client, large):
    X, y = load("magic", args.data)
    some = np.linspace(0, len(y) - 1, args.points or len(y)).astype(int)
    places = [{"n_threads": args.workers}, {"client": client}]
    for limits in places:  # load the compiled loops in every process
        run(*resampled(X, y, 4000), **limits)
    threads, cluster = (
        min((run(X[some], y[some], **limits) for _ in range(2)), key=lambda r: r.seconds)
        for limits in places
    )
    workers = f"{args.workers} workers"
    yield threads.row("magic", f"{args.workers} threads", threads)
    yield cluster.row("magic", workers, threads)

    n = math.ceil(math.sqrt(2 * args.pairs)) + 1
    large.append(run(*resampled(X, y, n), client=client, memory=args.memory))
    yield large[0].row(f"{n:,} points resampled from magic", workers)

    victim = min(client.run(os.getpid).values())
    threading.Timer(cluster.seconds / 2, os.kill, (victim, signal.SIGKILL)).start()
    yield run(X[some], y[some], client=client).row("magic", f"{workers}, one killed", threads)


def projection(measured, workers):
    """Sweeps grow as the pairs N; the pilot and the band, and so the rest, as N^(2/3)."""
    growth = PROJECTED_PAIRS / measured.solution.pairs.n_pairs
    (wall, cpu), band = np.sum(measured.sweeps, axis=0), growth ** (2 / 3)
    terms = [
        ("sweeps on the workers, s", wall, "N / workers", growth * workers / PROJECTED_WORKERS),
        ("client and scheduler during sweeps, CPU s", cpu, "N, at most", growth),
        ("client between sweeps, s", measured.solution.seconds - wall, "N^(2/3)", band),
        ("received, GB", measured.received / 1e9, "N^(2/3)", band),
    ]
    for term, value, law, factor in terms:
        yield {
            "term": term,
            "measured": f"{value:.3g}",
            "grows as": law,
            "projected": f"{value * factor:,.0f}",
        }
    there, during, between, _ = (value * factor for _, value, _, factor in terms)
    total = f"{max(there, during) + between:,.0f}"
    yield {"term": "the whole solve, s", "measured": "", "grows as": "", "projected": total}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--workers", type=int, default=2, help="each has one thread")
    arguments.add_argument("--points", type=int, help="use only so many of magic's points")
    arguments.add_argument("--pairs", type=float, default=1e9, help="the size of the large run")
    arguments.add_argument("--memory", type=float, default=5e9, help="the large run's budget")
    args, large = arguments.parse_args(), []
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=args.workers, threads_per_worker=1, **local) as cluster,
        cluster.get_client() as client,
    ):
        show(runs(args, client, large), "Measured")
    show(projection(large[0], args.workers), "Projected for 10^11 pairs on 100 workers")


if __name__ == "__main__":
    main()
