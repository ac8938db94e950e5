"""Peak memory and time of a classifier on one sparse view, by default 2,000 x 100,000."""

import argparse
import resource
import sys
import time

import numpy as np
from scipy import sparse

import mkl_cvx as mkl

CLASSES, TOPIC_WORDS = 4, 2_000


def documents(n, words, length, rng):
    """Counts of Zipf-distributed words; a tenth of each document comes from its class's topic."""
    y = rng.integers(CLASSES, size=n)
    frequency = 1 / np.arange(10, words + 10)
    tokens = rng.choice(words, (n, length), p=frequency / frequency.sum())
    topics = rng.integers(words, size=(CLASSES, TOPIC_WORDS))
    tokens[:, : length // 10] = topics[
        y[:, None], rng.integers(TOPIC_WORDS, size=(n, length // 10))
    ]
    rows = np.repeat(np.arange(n), length)
    return sparse.csr_array((np.ones(tokens.size), (rows, tokens.ravel())), (n, words)), y


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=2_000)
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--length", type=int, default=300, help="words in each document")
    args = parser.parse_args()
    n = args.points
    counts, y = documents(n + 500, args.words, args.length, np.random.default_rng(0))
    X, model = mkl.Views({"words": counts}), mkl.MKLClassifier()
    start = time.process_time()
    accuracy = model.fit(X[:n], y[:n]).score(X[n:], y[n:])
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    dense = 8e-9 * n * args.words
    print(f"{n:,} x {args.words:,}, {counts[:n].nnz:,} counts; {dense:.1f} GB if dense")
    print(f"peak {peak / 1e9:.2f} GB, {seconds:.0f} CPU-seconds, held-out accuracy {accuracy:.3f}")


if __name__ == "__main__":
    main()
