"""TS-MKL beside the uniform average, when most columns are noise."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import mkl_cvx as mkl
from mkl_cvx.kernels import RBF, per_feature

X, y = load_wine(return_X_y=True, as_frame=True)
noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 100))).add_prefix("noise ")
X = X.join(noise)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
bank = mkl.KernelBank(per_feature(RBF(0.5), X.columns), standardize=True)

for method in ("uniform", "l2", "l1"):
    model = mkl.MKLClassifier(bank, method, cv=3).fit(X_train, y_train)
    weights = model.kernel_weights_
    on_noise = weights[-100:].sum() / weights.sum()
    score = model.score(X_test, y_test)
    print(f"{method:<8} held-out accuracy {score:.3f}, {on_noise:.0%} of the weight on noise")
print("\nThe L1 model:", weights)
