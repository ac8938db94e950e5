"""A sweep over twenty values of lam, against twenty separate comparisons."""

import time

import numpy as np

import mkl_cvx as mkl
from common import load, parser, show

SETS = ["sonar", "liver", "pima"]
LAMS = np.geomspace(0.02, 1e-4, 20)  # below lam_max on each set, so that L1 gives weights


def timed(data, **options):
    start = time.process_time()
    found = mkl.compare(data, ["l2", "l1"], cv=2, **options)
    return time.process_time() - start, found


def table(folder):
    for name in SETS:
        data = {name: load(name, folder)}
        for C in (1, "auto"):
            timed(data, lam=LAMS[0], C=C)  # loads what the first call needs
            together, swept = timed(data, grid={"lam": LAMS}, C=C)
            seconds, alone = zip(*(timed(data, lam=lam, C=C) for lam in LAMS), strict=True)
            differences = swept.scores.to_numpy() - np.vstack([found.scores for found in alone])
            yield {
                "data": name,
                "C": C,
                "sweep, s": f"{together:.1f}",
                "separate, s": f"{sum(seconds):.1f}",
                "speed-up": f"{sum(seconds) / together:.1f}",
                "largest difference in a score": f"{np.abs(differences).max():.3f}",
            }


if __name__ == "__main__":
    show(table(parser(__doc__).parse_args().data), __doc__)
