"""Reproduce SimpleMKL's published accuracies, and score every method under our defaults."""

import numpy as np
from sklearn.model_selection import ShuffleSplit

import mkl_cvx as mkl
from common import bank, load, parser, show

# Rakotomamonjy, Bach, Canu and Grandvalet, "SimpleMKL", JMLR 9 (2008), Table 1:
# accuracy, its standard deviation, and the kernels kept.
PUBLISHED = {
    "liver": (65.9, 2.3, 11.2),
    "pima": (76.5, 2.6, 14.7),
    "ionosphere": (91.5, 2.5, 23.6),
    "sonar": (80.6, 5.1, 36.7),
}
METHODS = ["uniform", "l2", "l1", "weighted", "best", "align", "alignf", "easymkl", "simplemkl"]
NOISE_COLUMNS = 200


def cell(row):
    if row.failed:
        return f"{row.failed} failed"
    star = "*" if row.p_holm < 0.05 else ""
    return f"{100 * row.mean:.1f} ± {100 * row.std:.1f}{star} ({row.kernels:.0f})"


def published_protocol(X, y, splits, **options):
    # Our kernels have mean diagonal 1, which is n times trace 1; so C = 100 becomes 100 / n.
    n_train = len(splits[0][0])
    kernels = bank(X.shape[1], center=False)
    found = mkl.compare(
        {"": (X, y)}, ["simplemkl"], splits, kernels=kernels, C=100 / n_train, **options
    )
    return cell(next(found.summary.assign(p_holm=1.0).itertuples()))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--splits", type=int, default=20, help="splits for our defaults (20)")
    arguments.add_argument("--cache", help="keep finished runs in this folder, and resume from it")
    arguments.add_argument("--jobs", type=int, default=-1)
    args = arguments.parse_args()
    options = {"n_jobs": args.jobs, "cache_dir": args.cache}

    table = {}
    for name, (mean, spread, kept) in PUBLISHED.items():
        X, y = load(name, args.data)
        splits = list(ShuffleSplit(20, test_size=0.3, random_state=0).split(X))
        table.setdefault("SimpleMKL, published", {})[name] = f"{mean} ± {spread} ({kept:.0f})"
        table.setdefault("simplemkl, same protocol", {})[name] = published_protocol(
            X, y, splits, **options
        )
        noise = np.random.default_rng(0).normal(size=(len(X), NOISE_COLUMNS))
        datasets = {"clean": (X, y), "noisy": (np.hstack([X, noise]), y)}
        for row in mkl.compare(
            datasets, METHODS, splits[: args.splits], **options
        ).summary.itertuples():
            table.setdefault(f"{row.method}, {row.dataset}", {})[name] = cell(row)
    show(
        [{"method": label} | cells for label, cells in table.items()],
        "Accuracy in % ± its deviation (kernels kept); * differs from uniform at Holm p < 0.05",
    )


if __name__ == "__main__":
    main()
