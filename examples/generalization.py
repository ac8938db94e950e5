"""The measured generalisation gap beside its bounds, as n and p grow.

The kernels are fixed beforehand and bounded by 1, so the theorems apply.
"""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np

import mkl_cvx as mkl
from mkl_cvx.kernels import Linear, per_feature

LAM, TRIALS = 0.1, 4
rng = np.random.default_rng(0)


def draw(n, p):
    """Signs of p features, of which the first few tend to agree with the label."""
    y = rng.choice([-1, 1], n)
    X = np.sign(rng.normal(size=(n, p)) + y[:, None] * 0.5 ** np.arange(p))
    bank = mkl.KernelBank(per_feature(Linear(), p), center=False, normalize=None)
    return mkl.KSpace.from_data(X, y, bank)


@cache
def population(p):
    return draw(10_000, p).sample(20_000, random_state=0)


def measure(penalty, n, p):
    """The mean |true - sample risk|, the uniform bound, and the held-out bound's slack."""
    program = mkl.Program(penalty={"l2": mkl.L2, "l1": mkl.L1}[penalty](LAM))
    kappa, gaps, slacks = np.ones(p), [], []
    for _ in range(TRIALS):
        s = mkl.solve(program, draw(n, p))
        gaps.append(abs(program.risk(population(p), s.mu) - s.risk))
        fresh = program.risk(draw(n, p), s.mu)
        slacks.append(mkl.bounds.held_out_bound(fresh, s.mu, kappa, n) - fresh)
    uniform = mkl.bounds.generalization_gap(penalty, LAM, kappa=kappa, n=n)
    return np.mean(gaps), uniform, np.mean(slacks)


figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
sweeps = [
    ("points n, at p = 8", {n: (n, 8) for n in (25, 50, 100, 200, 400)}),
    ("kernels p, at n = 100", {p: (100, p) for p in (2, 8, 32, 128)}),
]
for ax, (label, settings) in zip(axes, sweeps, strict=True):
    for penalty, color in (("l2", "C0"), ("l1", "C1")):
        curves = np.transpose([measure(penalty, *setting) for setting in settings.values()])
        names = {"measured gap": "o-", "uniform bound": "--", "held-out bound": ":"}
        for curve, (name, style) in zip(curves, names.items(), strict=True):
            ax.loglog(list(settings), curve, style, color=color, label=f"{penalty.upper()} {name}")
    ax.axhline(1, color="0.6", linewidth=0.8, label="vacuous above")
    ax.set_xticks(list(settings), map(str, settings))
    ax.set_xticks([], minor=True)
    ax.set_xlabel(label)
axes[0].set_ylabel("difference in pair risk")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center")
figure.savefig("generalization.png")
print("Wrote generalization.png")
