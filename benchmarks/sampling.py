"""Plot the accuracy lost and the time saved by sampling the pairs of the magic data."""

import time

import matplotlib.pyplot as plt
import numpy as np

import mkl_cvx as mkl
from common import bank, load, parser, show

SIZES = [10**3, 10**4, 10**5, 10**6, 10**7]


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--output", default="sampling.png")
    args = arguments.parse_args()
    program = mkl.Program(penalty=mkl.L2(0.01))
    space = mkl.KSpace.from_data(*load("magic", args.data), bank())
    exact = mkl.solve(program, space)

    def trial(size, seed):
        start = time.perf_counter()
        solution = mkl.solve(program, space.sample(size, random_state=seed))
        seconds = time.perf_counter() - start
        moved = np.linalg.norm(solution.mu - exact.mu) / np.linalg.norm(exact.mu)
        return solution.evaluate(space) - exact.lower_bound, moved, exact.seconds / seconds

    trials = np.array([[trial(size, seed) for seed in range(3)] for size in SIZES])
    titles = [
        "objective on all pairs, above the optimum",
        "relative error of the weights",
        "times faster than all pairs",
    ]
    figure, axes = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
    for ax, title, values in zip(axes, titles, trials.T, strict=True):
        ax.loglog(SIZES, values.T, "o", color="C0", alpha=0.35)
        ax.loglog(SIZES, np.median(values, axis=0), color="C0")
        ax.set(title=title, xlabel=f"pairs sampled, of {space.n_pairs:,}")
    figure.savefig(args.output, dpi=100)
    medians = zip(SIZES, np.median(trials, axis=1), strict=True)
    show(
        [
            {"pairs": size} | {t: f"{v:.2g}" for t, v in zip(titles, row, strict=True)}
            for size, row in medians
        ],
        "Medians of three samples",
    )


if __name__ == "__main__":
    main()
