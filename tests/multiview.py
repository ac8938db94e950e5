"""One seeded set of points, seen through a view of every kind."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist

import mkl_cvx as mkl

N = 36
_rng = np.random.default_rng(0)
Y = np.arange(N) % 2
IDS = pd.Index([f"s{i}" for i in range(N)])
TRAIN, TEST = np.split(_rng.permutation(N), [26])

TABLE, _HIDDEN = _rng.normal(size=(2, N, 3)) + Y[:, None]
GRAM, DISTANCES = _HIDDEN @ _HIDDEN.T, cdist(_HIDDEN, _HIDDEN)
COUNTS = _rng.poisson(0.1 + 0.8 * Y[:, None] * (np.arange(40) < 4), (N, 40)).astype(float)
GENES = ["".join(_rng.choice(list("acgt"), 12)) + "ggcc" * label for label in Y]

FRAME = pd.DataFrame(TABLE, IDS, list("abc"))
LABELS = pd.Series(Y, IDS)


def labelled(matrix):
    return pd.DataFrame(matrix, IDS, IDS)


def every_kind(rows=slice(None), against=slice(None)):
    """Views of some points, whose matrices have columns for the points ``against``."""
    return mkl.Views(
        {
            "table": TABLE[rows],
            "words": sparse.csr_array(COUNTS[rows]),
            "gene": list(np.array(GENES)[rows]),
            "network": mkl.Gram(GRAM[rows][:, against]),
            "shape": mkl.Distances(DISTANCES[rows][:, against]),
        }
    )


def classifier(kernels=None, **options):
    return mkl.MKLClassifier(kernels, **{"lam": 0.01, "C": 1} | options)


def raw(kernels):
    return mkl.KernelBank(kernels, center=False, normalize=None)
